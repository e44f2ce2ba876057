"""A subject's entry and return, for the prover. What does not depend on the inputs is taken from a real entry."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import cache, partial
from itertools import count

from wavecheck.backends.accesses import Access
from wavecheck.backends.amdgpu.abi import driver, launch
from wavecheck.backends.amdgpu.abi.call_state import CallState
from wavecheck.backends.amdgpu.abi.callee import LEFT_OUTSTANDING, CalleeSubject
from wavecheck.backends.amdgpu.abi.history import situation_of
from wavecheck.backends.amdgpu.abi.implicit import GROUP_IDS, ITEM_IDS
from wavecheck.backends.amdgpu.abi.kernel import KernelSubject
from wavecheck.backends.amdgpu.abi.lds import LDS_POINTER
from wavecheck.backends.amdgpu.abi.releases import STACK_ALIGNMENT
from wavecheck.backends.amdgpu.abi.run import CALL_SITE, CALLER, TrialRun
from wavecheck.backends.amdgpu.abi.shader import ShaderSubject
from wavecheck.backends.amdgpu.abi.signature import Passed
from wavecheck.backends.amdgpu.abi.stand_ins.code import NEEDS_STAND_INS, CodeWithStandIns
from wavecheck.backends.amdgpu.abi.subject import AmdgpuSubject
from wavecheck.backends.amdgpu.abi.symbolic.asm import stand_in
from wavecheck.backends.amdgpu.abi.symbolic.calls import Callees
from wavecheck.backends.amdgpu.abi.symbolic.passing import cut, joined
from wavecheck.backends.amdgpu.abi.symbolic.stand_ins import RecordedLanes
from wavecheck.backends.amdgpu.isa.model import EXEC, SCC
from wavecheck.backends.amdgpu.machine import layout
from wavecheck.backends.amdgpu.machine.checkers.memory_model import LaneAccess, WaveHistory
from wavecheck.backends.amdgpu.machine.code import Step
from wavecheck.backends.amdgpu.machine.entry import hidden_block, queue_structure
from wavecheck.backends.amdgpu.machine.exploration import MISSING_WAIT, Exploration, LazyRecorder
from wavecheck.backends.amdgpu.machine.recorder import holding
from wavecheck.backends.amdgpu.machine.registers import VGPR, uniform
from wavecheck.backends.amdgpu.machine.scoreboard import IDLE, PendingOperation
from wavecheck.backends.amdgpu.machine.wave_set import END
from wavecheck.backends.errors import Unsupported
from wavecheck.backends.history import Event, History
from wavecheck.backends.integers import align_up
from wavecheck.backends.ir.packing import leaf_fields
from wavecheck.backends.proofs import Behaviour, CodesMemory, CodesStandIns, SymbolicInputs, TrialsFor
from wavecheck.backends.simt.cross_lane import ballot
from wavecheck.backends.simt.one_lane import ACTIVE_AT_ENTRY, Lane, Wave
from wavecheck.backends.simt.terms import Value
from wavecheck.backends.smt.formulas import TRUE, Formula, bytes_of, concat, constant, unknown
from wavecheck.backends.smt.premises import Case, Premises
from wavecheck.backends.trials import Space, Trials

_LAUNCH = range(0x4000 << 32, 0x4500 << 32)
_SCRATCH = range(0x6000 << 32, 0x6100 << 32)
_SEGMENT_END = 1 << 31
_MOST_STACKS = 16
_APERTURES = slice(192, 208)  # with the queue's address, among the hidden arguments
_PROBES = (((1, 2, 3), (0x1111, 0x2222, 0x3333)), ((3, 1, 2), (0x4444, 0x5555, 0x6666)))  # item and group ids
_ORDINARY = ("ccc", "fastcc", "coldcc", "amdgpu_gfx")


def _ways_to_pass(item: Sequence[Value], group: Sequence[Value]) -> list[Value]:
    """Each that hardware or a convention has for ids, on numbers or on formulas."""
    x, y, z = item
    return [*item, *group, x | y << 10, x | y << 10 | z << 20, group[1] | group[2] << 16]


def _entered(subject: AmdgpuSubject, trials: Trials) -> TrialRun:
    run = subject.start(trials)
    subject.enter(run)
    return run


class AmdgpuProof:
    reserved = (_LAUNCH, _SCRATCH)

    def __init__(
        self, subject: AmdgpuSubject, inputs: SymbolicInputs, premises: Premises, trials_for: TrialsFor
    ) -> None:
        self.subject, self.inputs, self.premises = subject, inputs, premises
        self.arguments, unit = list(inputs.arguments), subject.unit
        self._initial = cache(self._unknown_register)
        self._registers: dict[int, Value] = {}
        self._bytes: dict[tuple[Space, int], Formula] = {}
        zeros = [[0] * len(each) for each in inputs.arguments]
        runs = [_entered(subject, trials_for(zeros, *probe)) for probe in _PROBES]
        self._run, self._entry = runs[0], unit.extent(subject.function).start
        self._copy_registers(runs)
        self._driver_bytes = self._place_driver_bytes()
        self._fix(Space.GLOBAL, launch.QUEUE_ADDRESS, queue_structure())
        hidden = hidden_block((1, 1, 1), (1, 1, 1), launch.QUEUE_ADDRESS)
        self._passed: Sequence[Passed] = ()
        self._kernarg = range(0)
        self._events: list[tuple[Formula, Step]] = []
        self.paths: Sequence[Formula] = ()
        if isinstance(subject, KernelSubject):
            self._place_kernel_arguments(subject)
        elif isinstance(subject, ShaderSubject):
            self._passed = subject.arguments
        elif isinstance(subject, CalleeSubject) and subject.function.convention in _ORDINARY and subject.result:
            self._passed = subject.signature.arguments
        else:
            raise Unsupported("a special calling convention, or a result in memory")
        if not isinstance(subject, ShaderSubject):
            self._fix(Space.GLOBAL, subject.hidden_address + _APERTURES.start, hidden[_APERTURES])
        for passed, leaves in zip(self._passed, self.arguments, strict=False):
            self._pass(passed, leaves)

    # The entry

    def other_seeds(self) -> list[int]:
        """A function that realigns its frame lays it out differently for each remainder of its caller's SP."""
        subject, trials = self.subject, self._run.trials
        if not isinstance(subject, CalleeSubject):
            return []
        allocas = (each.align for each in subject.reach.instructions if each.opcode == "alloca")
        stated = (int(each.attributes.get("alignstack", 0)) for each in subject.reach.definitions)
        step = max(STACK_ALIGNMENT, subject.signature.stack_alignment)
        if (alignment := max(step, *allocas, *stated)) > _MOST_STACKS * step:
            raise Unsupported("a frame with a large alignment")
        seeds, candidates = {int(self._run.frame_start[0]) % alignment: trials.seed}, count(trials.seed + 1)
        while len(seeds) < alignment // step:
            run = _entered(subject, replace(trials, seed=next(candidates)))
            seeds.setdefault(int(run.frame_start[0]) % alignment, run.trials.seed)
        return list(seeds.values())[1:]

    def _unknown_register(self, register: int) -> Value:
        return holding(register, unknown(f"register {register}", 1 if register == SCC else 32))

    def _copy_registers(self, runs: Sequence[TrialRun]) -> None:
        """Two entries that differ only in their ids show which registers are constant, and which hold an id."""
        ids = zip(*(_ways_to_pass(*probe) for probe in _PROBES), strict=True)
        formulas = dict(zip(ids, _ways_to_pass(self.inputs.item_id, self.inputs.group_id), strict=True))
        for register in sorted(runs[0].batch.registers.keys() - {EXEC, EXEC + 1}):
            values = tuple(int(run.batch.get(register)[(0, run.lane[0]) if register >= VGPR else 0]) for run in runs)
            if values in formulas:
                self._registers[register] = holding(register, formulas[values])
            elif len(set(values)) == 1 and register < VGPR and values[0] != runs[0].batch.garbage(register).item(0):
                self._registers[register] = uniform(values[0])

    def _fix(self, space: Space, address: int, data: bytes | Sequence[Formula]) -> None:
        formulas = [constant(byte, 8) for byte in data] if isinstance(data, bytes) else data
        self._bytes |= {(space, address + offset): byte for offset, byte in enumerate(formulas)}

    def _place_driver_bytes(self) -> range:
        """A graphics driver leaves the scratch descriptor in memory."""
        run, memory = self._run, self._run.memory[Space.GLOBAL]
        if not run.driver_bytes or not self.subject.resources.get("scratch"):
            return range(0)
        start, data = int(memory.places(run.driver_bytes.indices[0])[1][0]), run.driver_bytes.get(memory.data)[0]
        self._fix(Space.GLOBAL, start, data.tobytes())
        if run.unit.system == "amdpal":
            register = driver.table_register(run.unit, self.subject.function)
            self._registers[register] = uniform(run.batch.get(register).item(0))
        return range(start, start + len(data))

    def _place_kernel_arguments(self, subject: KernelSubject) -> None:
        if subject.descriptor.user_sgpr_kernarg_preload_length:
            raise Unsupported("preloaded arguments")
        data_layout, start = subject.unit.module.layout, subject.kernarg.address
        self._entry, self._kernarg = subject.entry, range(start, subject.hidden_address + 64)
        for index, (argument, offset, _, _) in enumerate(subject.kernarg.slots):
            if "byref" in argument.attributes:
                self.arguments[index] = [constant(start + offset, 64)]
                continue
            if argument.type == LDS_POINTER and not subject.unit.processor.has("ci-insts"):
                self.premises.assume(self.arguments[index][0].below(layout.MAX_LDS))  # as SIISelLowering.cpp asserts
            # Leaves that fill no whole bytes are those of one vector, and follow each other.
            pending: list[Formula] = []
            for (first_bit, _), leaf in zip(
                leaf_fields(data_layout, argument.type), self.arguments[index], strict=True
            ):
                if first_bit % 8 == 0:
                    pending, address = [], start + offset + first_bit // 8
                pending.append(leaf)
                packed = concat(*pending)
                self._fix(Space.GLOBAL, address, bytes_of(packed.resized(align_up(packed.width, 8))))

    def _pass(self, passed: Passed, leaves: list[Formula]) -> None:
        for home, word in cut(passed, leaves, lambda home: unknown(f"garbage above {home}", 32)):
            if home.on_stack:
                self._fix(Space.PRIVATE, int(self._run.frame_start[0]) + home.number, bytes_of(word))
            else:
                self._registers[home.number] = holding(home.number, word)

    def _launch_value(self, intrinsic: str) -> Formula | None:
        value = self.subject.launch_value(self._run.trials, intrinsic)
        ids = dict(zip(ITEM_IDS, self.inputs.item_id, strict=True))
        ids |= {each.intrinsic: formula for each, formula in zip(GROUP_IDS, self.inputs.group_id, strict=True)}
        return constant(value, 64) if isinstance(value, int) else None if value is None else ids.get(intrinsic)

    def launch_value(self, intrinsic: str) -> Formula | None:
        if intrinsic.endswith(".ptr"):
            self.premises.exclude(TRUE)  # a replay has a launch of its own
        value = self._launch_value(intrinsic)
        is_one_trials = value is not None and value.width == 64 and not intrinsic.endswith(".ptr")
        return None if is_one_trials else value

    def fixed_byte(self, space: Space, address: int) -> Formula | None:
        if (space, address) in self._bytes or not self.is_read_only(space, address):
            return self._bytes.get((space, address))
        if segment := self.subject.unit.image.segment_at(address):
            return constant(segment.data[address - segment.address], 8)
        self.premises.exclude(constant(address not in self._kernarg, 1))
        return None

    def is_read_only(self, space: Space, address: int) -> bool:
        """The launch's records, and all of the image but the IR's variables."""
        if space is Space.GLOBAL and address in self._driver_bytes:
            return True
        if space is not Space.GLOBAL or address < layout.IMAGE_BASE:
            return space is Space.GLOBAL and address in _LAUNCH
        subject, size = self.subject, self.subject.unit.module.layout.size
        offsets = ((address - subject.setting.addresses.get(each.name, 0), each) for each in subject.reach.variables)
        is_variable = any(0 <= offset < size(each.value_type) for offset, each in offsets)
        return subject.unit.image.segment_at(address) is not None and not is_variable

    # The run

    def run(self, memory: CodesMemory, stand_ins: CodesStandIns) -> Behaviour:
        subject, processor, lanes = self.subject, self.subject.unit.processor, self.inputs.lanes
        self.premises.exclude(~lanes.active.equals(lanes.own_bit))  # a replay has one lane
        exploration = Exploration(subject.unit.code, Wave(lanes), self.premises, memory, self._run.batch.forbidden)
        self._place_stand_ins(exploration, stand_ins)
        is_called, board = isinstance(subject, CalleeSubject), IDLE
        for queue, registers in LEFT_OUTSTANDING.items() if is_called else ():
            board = board.issue(queue, PendingOperation(registers, CALL_SITE))
        recorder = LazyRecorder(processor, self._run.batch.mode, self._initial).start(self._registers, {board})
        recorder.write(EXEC, ballot(ACTIVE_AT_ENTRY, processor.wave_size))
        before = dict(recorder.registers)
        exits = {CALLER} if is_called else {END}
        exits |= {subject.unit.extent(subject.function).stop} if isinstance(subject, ShaderSubject) else set()
        after = exploration.run(recorder, self._entry, exits)
        self._events, self.paths = exploration.events, [condition for condition, _ in exploration.events]
        if isinstance(subject, CalleeSubject):
            self._keep_convention(subject, exploration, before, after)
        own = exploration.wave.own
        returned = joined(subject.result, lambda home: own(after.registers[home.number])) if subject.result else []
        run, bottom = self._run, int(self._run.frame_start[0])
        frame = range(bottom, min(bottom + run.frame_size + run.argument_size, _SEGMENT_END))
        lds = range(min(run.lds_size, _SEGMENT_END))
        return Behaviour(returned, exploration.duties, exploration.duties_to_others, frame, lds)

    def _place_stand_ins(self, exploration: Exploration, stand_ins: CodesStandIns) -> None:
        subject, run = self.subject, self._run
        if any(map(NEEDS_STAND_INS.match, subject.reach.intrinsics)):
            recorded = RecordedLanes(exploration, stand_ins, self._helper_lane(exploration.wave))
            exploration.code = CodeWithStandIns(subject.unit.code, recorded)
        for block in subject.inline_asm.readings:
            exploration.hooks[block.start] = partial(stand_in, exploration, stand_ins, subject.inline_asm, block)
        state = CallState(run, subject.reach, partial(subject.launch_value, run.trials))
        saved = subject.preserved_registers() if isinstance(subject, CalleeSubject) else frozenset()
        callees = Callees(subject, state, exploration, stand_ins, self._launch_value, saved)
        for name in {site.callee.name for site in subject.signatures if site.callee} & subject.setting.addresses.keys():
            exploration.hooks[subject.setting.addresses[name]] = partial(callees.call, name)

    def _keep_convention(
        self, subject: CalleeSubject, exploration: Exploration, before: Mapping[int, Value], after: LazyRecorder
    ) -> None:
        if any(any(board.outstanding()) for board in after.boards):
            raise Unsupported(MISSING_WAIT)
        own, idle, preserved = exploration.wave.own, exploration.wave.idle, subject.preserved_registers()
        exploration.duties.append(constant(after.mode == self._run.batch.mode, 1))
        for register, new in sorted(after.registers.items()):
            old = before[register] if register in before else self._initial(register)
            if register in preserved and new is not old:
                exploration.duties.append(own(new).equals(own(old)))
            if register in subject.kept_when_inactive and new is not old:
                exploration.duties_to_others.append(~idle.is_idle | idle(new).equals(idle(old)))

    def _helper_lane(self, wave: Wave) -> Lane | None:
        if self.subject.function.convention != "amdgpu_ps":
            return None
        helper = wave.idle_lane(concat(wave.anything(2), wave.own.number[2:]))
        for value in (each for register, each in self._registers.items() if register >= VGPR):
            helper.give(value, wave.own(value))
        return helper

    def history(self, case: Case, events: Sequence[tuple[Access, Event]]) -> History:
        def accesses_of(index: int) -> list[LaneAccess]:
            return [LaneAccess(event, access.is_scalar) for access, event in events if access.source == index]

        steps = ((step, accesses_of(at)) for at, (condition, step) in enumerate(self._events) if case.holds(condition))
        return WaveHistory(steps, situation_of(self.subject.unit, self.subject.function))
