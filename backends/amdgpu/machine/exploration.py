"""Runs one wave down all its paths at once, on terms, with formulas for its memory and its conditions."""

from collections.abc import Callable, Collection, Iterator, Mapping
from typing import cast

import numpy as np

from wavecheck.backends.amdgpu.isa.model import EXEC
from wavecheck.backends.amdgpu.machine.access import MemoryLocation, Segment
from wavecheck.backends.amdgpu.machine.code import Code, Step
from wavecheck.backends.amdgpu.machine.lanes import LaneMask
from wavecheck.backends.amdgpu.machine.recorder import Recorder
from wavecheck.backends.amdgpu.machine.scoreboard import CACHE_CONTROL, SILENT, Queue, Scoreboard
from wavecheck.backends.amdgpu.machine.wave_set import BARRIER, END, Fork
from wavecheck.backends.errors import Unsupported
from wavecheck.backends.simt.effects import Guard, RecordedAccess
from wavecheck.backends.simt.faults import Fault
from wavecheck.backends.simt.one_lane import Wave
from wavecheck.backends.simt.terms import BOOL, Value, recording, variable
from wavecheck.backends.smt.formulas import TRUE, Formula, bytes_of, concat, constant
from wavecheck.backends.smt.memory import Load, SymbolicMemory
from wavecheck.backends.smt.paths import Paths
from wavecheck.backends.smt.premises import Premises

MOST_STEPS = 3000
MISSING_WAIT = "a wait may be missing on some path"
_MOST_BOARDS = 256
_FINISH = 1 << 64


class LazyRecorder(Recorder):
    """As the interpreter does, it puts inactive lanes back only when EXEC changes. Formulas stay as the IR's are."""

    def start(self, registers: Mapping[int, Value], boards: set[Scoreboard]) -> "LazyRecorder":
        self.registers.update(registers)
        self.boards = boards  # one for each way in which it may have got here
        self._unsettled = {}
        self.has_stored = False
        return self

    def write(self, register: int, value: Value) -> None:
        if register in (EXEC, EXEC + 1):
            self.settle()
        for number in range(register, register + max(value.itemsize // 4, 1)):
            self._unsettled.pop(number, None)
        super().write(register, value)

    def write_active(self, register: int, value: Value, lanes: LaneMask | None = None) -> None:
        if lanes is None or lanes is self.lanes:
            for number in range(register, register + max(value.itemsize // 4, 1)):
                self._unsettled.setdefault(number, self.registers[number])
        else:
            value = lanes.blend(value, self.read_pair(register) if value.itemsize == 8 else self.registers[register])
        super().write(register, value)

    def settle(self) -> None:
        for register, old in self._unsettled.items():
            self.registers[register] = self.lanes.blend(self.registers[register], old)
        self._unsettled.clear()

    def load(self, location: MemoryLocation, size: int, count: int = 1) -> list[Value]:
        """Once lanes have stored, each has its own view of memory."""
        elements = super().load(location, size, count)
        for element in elements if location.lanes and (self.has_stored or location.segment is Segment.SCRATCH) else ():
            element.varies = True
        return elements


class Exploration:
    """`duties` must all hold, or the wave faults."""

    def __init__(
        self,
        code: Code,
        wave: Wave,
        premises: Premises,
        memories: Mapping[str, SymbolicMemory],
        simplify: Callable[[str, Formula, Formula], Formula],
        is_read_only: Callable[[str, int], bool],
    ) -> None:
        self.code, self.wave, self.memories = code, wave, memories
        self.duties: list[Formula] = []
        # By address: what stands in for the code there, given the condition. It says where to go on.
        self.hooks: dict[int, Callable[[LazyRecorder, Formula], int]] = {}
        self._simplify, self._is_read_only = simplify, is_read_only
        self._premises = premises
        self._paths: Paths[LazyRecorder] = Paths(self._merged, premises.allow)

    def run(self, recorder: LazyRecorder, entry: int, exits: Collection[int]) -> LazyRecorder:
        """The state at the exits, which may include END."""
        self._paths.go(_FINISH if entry in exits else entry, TRUE, recorder)
        for steps, (address, condition, recorder) in enumerate(self._paths):
            if address == _FINISH:
                recorder.settle()
                return recorder
            if steps > MOST_STEPS:
                raise Unsupported("the code is too long")
            try:
                ways = self._step(recorder, address, condition)
            except Fault:
                ways = [(END - 1, condition, recorder)]
            for target, taken, state in ways:
                if target in exits or target >= 0:
                    self._paths.go(_FINISH if target in exits else target, taken, state)
                else:
                    self.duties.append(~taken)
        raise Unsupported("the code never ends")

    def _step(
        self, recorder: LazyRecorder, address: int, condition: Formula
    ) -> list[tuple[int, Formula, LazyRecorder]]:
        if address in self.hooks:
            return [(self.hooks[address](recorder, condition), condition, recorder)]
        step = next(iter(self.code.block(address, recorder.mode)), None)
        if step is None or step.instruction is None:
            raise Unsupported("the wave may leave the code")
        recorder.has_stored = any(memory.stores for memory in self.memories.values())
        executing = self.wave.own(recorder.lanes.active)
        jump, following = recorder.run(step.instruction, address), step.next
        if recorder.is_approximate:
            raise Unsupported("an approximate instruction")
        segments = set()
        for effect in recorder.effects:
            if isinstance(effect, Guard):
                self.duties.append(~condition | self.wave.own(effect.condition))
            elif self._access(effect, condition, executing, is_flat=step.usage.is_flat):
                segments.add(effect.segment)
        recorder.effects.clear()
        recorder.boards = {after for board in recorder.boards for after in self._counted(board, step, segments)}
        if len(recorder.boards) > _MOST_BOARDS:
            raise Unsupported("too many orders of outstanding operations")
        if isinstance(jump, Fork):
            taken = self.wave.own(jump.taken)
            if taken.value is None:
                return [
                    (jump.target, condition & taken, self._copy(recorder)),
                    (following, condition & ~taken, recorder),
                ]
            jump = jump.target if taken.value else None
        target = following if jump is None else jump if isinstance(jump, int) else self.wave.own(jump).value
        if target is None or target == BARRIER:
            raise Unsupported("a barrier" if target else "a jump to an address that varies")
        return [(target, condition, recorder)]

    def _counted(self, board: Scoreboard, step: Step, segments: set[str]) -> Iterator[Scoreboard]:
        """As the interpreter counts, but for each set of segments that a flat instruction may reach."""
        usage = step.usage
        if usage.conflict_in(board):
            raise Unsupported(MISSING_WAIT)
        if usage.waits:
            yield board.wait(usage.waits)
            return
        passed_by = [{Queue.LDS}] * bool(segments != {Segment.LDS}) + [{Queue.LOAD}] * (Segment.LDS in segments)
        for idle in (*passed_by, *[set[Queue]()] * (len(passed_by) - 1)) if usage.is_flat else [set[Queue]()]:
            after = board
            for queue, operation in step.operations:
                if queue is not Queue.STORE and (queue not in idle or self.code.processor.has("gfx10-insts")):
                    after = after.issue(
                        queue, SILENT if queue in idle else operation if step.touches else CACHE_CONTROL
                    )
            yield after

    def _access(self, access: RecordedAccess, condition: Formula, executing: Formula, *, is_flat: bool) -> bool:
        """Whether it may happen."""
        if access.combine or access.segment not in self.memories:
            raise Unsupported("atomics" if access.combine else "GDS")
        own, memory = self.wave.own, self.memories[access.segment]
        happens = condition if access.active is None else condition & own(access.active)
        if is_flat and access.segment != Segment.GLOBAL and not self._premises.allow(happens):
            self.wave.loaded |= {(access, each): constant(0, 8 * access.size) for each in range(access.count)}
            return False
        address = own(access.address).resized(64 if access.segment == Segment.GLOBAL else 32)
        address = self._simplify(access.segment, address, happens)
        if access.data:
            memory.write(happens, address, [(byte,) for element in access.data for byte in bytes_of(own(element))])
            return True
        size = access.size * access.count
        if address.value is not None and self._is_read_only(access.segment, address.value):
            cells = [memory.initial(address + offset) for offset in range(size)]
        else:
            cells = memory.load(Load(happens & executing, address, size))
        for element in range(access.count):
            own_cells = cells[element * access.size : (element + 1) * access.size]
            self.wave.loaded[access, element] = concat(*(byte for (byte,) in own_cells))
        return True

    def _copy(self, recorder: LazyRecorder) -> LazyRecorder:
        recorder.settle()
        return LazyRecorder(recorder.processor, recorder.mode, recorder.registers.initial).start(
            recorder.registers, recorder.boards
        )

    def _merged(self, condition: Formula, one: LazyRecorder, other: LazyRecorder) -> LazyRecorder:
        if one.mode != other.mode:
            raise Unsupported("MODE depends on the path")
        one.settle()
        merged, choice = self._copy(other), variable(condition, BOOL, varies=False)
        merged.boards = one.boards | other.boards
        for register in sorted({*one.registers, *merged.registers}):
            ours, theirs = one.registers[register], merged.registers[register]
            if ours is not theirs and (recording(ours, theirs) or not np.array_equal(ours, theirs)):
                merged.registers[register] = np.where(cast(Value, choice), ours, theirs)
        return merged
