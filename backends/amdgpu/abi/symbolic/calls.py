"""Stands in for an external function in a proof, as `stubs.py` does in a trial."""

from collections.abc import Callable

import numpy as np

from wavecheck.backends.accesses import Access, barrier
from wavecheck.backends.amdgpu.abi import releases
from wavecheck.backends.amdgpu.abi.call_state import CallState
from wavecheck.backends.amdgpu.abi.calling import CHAINS, WHOLE_WAVE
from wavecheck.backends.amdgpu.abi.signature import CallSignature, Home
from wavecheck.backends.amdgpu.abi.stubs import clobbered
from wavecheck.backends.amdgpu.abi.subject import AmdgpuSubject
from wavecheck.backends.amdgpu.abi.symbolic.passing import cut, joined
from wavecheck.backends.amdgpu.isa.model import SCC
from wavecheck.backends.amdgpu.machine.exploration import Exploration, LazyRecorder
from wavecheck.backends.amdgpu.machine.recorder import holding
from wavecheck.backends.amdgpu.machine.registers import VGPR
from wavecheck.backends.amdgpu.machine.scoreboard import EVERYTHING
from wavecheck.backends.errors import Unsupported
from wavecheck.backends.history import Act
from wavecheck.backends.ir.model import Instruction
from wavecheck.backends.ir.symbolic.calls import CALLS, result_leaves
from wavecheck.backends.proofs import CodesStandIns
from wavecheck.backends.simt.terms import Value
from wavecheck.backends.smt.formulas import Formula, concat, constant
from wavecheck.backends.trials import Space


class Callees:
    """`saved` are the registers that the function under test must itself preserve."""

    def __init__(
        self,
        subject: AmdgpuSubject,
        state: CallState,
        exploration: Exploration,
        stand_ins: CodesStandIns,
        launch_value: Callable[[str], Formula | None],
        saved: frozenset[int],
    ) -> None:
        self._subject, self._state, self._exploration, self._stand_ins = subject, state, exploration, stand_ins
        self._launch_value, self._saved, self._own = launch_value, saved, exploration.wave.own

    def call(self, name: str, recorder: LazyRecorder) -> int:
        exploration, site = self._exploration, self._stand_ins.due(CALLS)
        signature = self._subject.signatures[site] if site else None
        back, pointer = (self._own(each).value for each in self._links(recorder))
        if not site or not signature or back is None or pointer is None:
            raise Unsupported("a call that the IR does not make, or whose stack or return address varies")
        if signature.result_pointer or signature.convention.name in (*CHAINS, WHOLE_WAVE):
            raise Unsupported("a special calling convention, or a result in memory")
        recorder.settle()
        recorder.boards = {board.wait(EVERYTHING) for board in recorder.boards}
        exploration.forbid_idle_lanes(recorder.lanes.active)
        happens, stack = (
            exploration.condition & self._own(recorder.lanes.active),
            pointer // self._state.run.stack_scale,
        )
        self._require_state(recorder, site, signature, pointer, happens)

        def read(home: Home) -> Formula:
            if not home.on_stack:
                return self._own(recorder.registers[home.number])
            return exploration.memory.access(
                Access(happens, Act.LOAD, Space.PRIVATE, constant(stack + home.number, 32), 4)
            )

        arguments = [leaf for passed in signature.arguments for leaf in joined(passed, read)]
        key = self._stand_ins.perform(CALLS, name, happens, arguments)
        exploration.memory.accesses.append(barrier(happens))
        exploration.overwrite_stack(happens, stack, self._subject.private_room)
        anything, layout = exploration.wave.anything, self._subject.unit.module.layout
        live = {*recorder.registers, *self._saved}
        written = {each: anything(1 if each == SCC else 32) for each in clobbered(self._subject.unit, signature, live)}
        result = cut(signature.result, result_leaves(layout, site.type, key), lambda _: anything(32))
        for register, formula in (written | {home.number: word for home, word in result}).items():
            (recorder.write_active if register >= VGPR else recorder.write)(register, holding(register, formula))
        return back

    def _links(self, recorder: LazyRecorder) -> tuple[Value, Value]:
        return recorder.read_pair(releases.RETURN_ADDRESS), recorder.registers[releases.STACK_POINTER]

    def _require_state(
        self, recorder: LazyRecorder, site: Instruction, signature: CallSignature, pointer: int, happens: Formula
    ) -> None:
        state, duties = self._state, self._exploration.duties
        faults = state.stack_faults(np.array([pointer]), state.run.frame_start[:1], signature)
        duties.append(~happens | constant(not any(faults) and recorder.mode == state.run.batch.mode, 1))
        for demand in state.demands(site, signature):
            words = (self._own(recorder.registers[demand.register + each]) for each in range(demand.dwords))
            field = concat(*words)[demand.shift :]
            expected = self._launch_value(demand.value) if isinstance(demand.value, str) else constant(demand.value, 64)
            if expected is None:
                raise Unsupported("an implicit input of a call that the launch does not give")
            duties.append(~happens | ((field ^ expected.resized(field.width)) & demand.mask).equals(0))
