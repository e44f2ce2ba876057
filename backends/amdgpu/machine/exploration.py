"""Runs one wave down all its paths at once, on terms, with formulas for its memory and its conditions."""

from collections.abc import Callable, Collection, Iterator, Mapping
from functools import partial
from typing import cast

import numpy as np

from wavecheck.backends.accesses import Access, barrier
from wavecheck.backends.amdgpu.isa.model import EXEC
from wavecheck.backends.amdgpu.machine.access import MemoryLocation, Segment
from wavecheck.backends.amdgpu.machine.code import Code, Step
from wavecheck.backends.amdgpu.machine.lanes import LaneMask
from wavecheck.backends.amdgpu.machine.recorder import Recorder
from wavecheck.backends.amdgpu.machine.registers import uniform
from wavecheck.backends.amdgpu.machine.scoreboard import CACHE_CONTROL, SILENT, Queue, Scoreboard
from wavecheck.backends.amdgpu.machine.wave_set import BARRIER, END, Fork
from wavecheck.backends.errors import Unsupported
from wavecheck.backends.history import Act
from wavecheck.backends.proofs import CodesMemory
from wavecheck.backends.simt.effects import Guard, RecordedAccess
from wavecheck.backends.simt.faults import Fault
from wavecheck.backends.simt.one_lane import Wave
from wavecheck.backends.simt.terms import BOOL, Term, Value, recording, variable
from wavecheck.backends.smt.formulas import FALSE, TRUE, Formula, bytes_of, concat, constant, fields_of, unknown
from wavecheck.backends.smt.memory import SymbolicMemory
from wavecheck.backends.smt.paths import Paths
from wavecheck.backends.smt.premises import Premises
from wavecheck.backends.trials import Space

MOST_STEPS = 3000
MISSING_WAIT = "a wait may be missing on some path"
_MOST_BOARDS = 256
_FINISH = 1 << 64
_SPACES: dict[str, Space] = {Segment.GLOBAL: Space.GLOBAL, Segment.LDS: Space.LOCAL, Segment.SCRATCH: Space.PRIVATE}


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
    """`duties` must all hold, or the wave faults. `duties_to_others` are those of the lanes that were off at entry."""

    def __init__(self, code: Code, wave: Wave, premises: Premises, memory: CodesMemory, forbidden: int) -> None:
        self._forbidden = forbidden  # the set of registers that the wave does not have
        self.code, self.wave, self._premises, self.memory = code, wave, premises, memory
        self.duties: list[Formula] = []
        self.duties_to_others: list[Formula] = []
        self.condition = TRUE  # on which the current instruction runs
        self.events: list[tuple[Formula, Step]] = []  # the instructions that checkers see, in an order of all paths
        self.hooks: dict[int, Callable[[LazyRecorder], int]] = {}  # stand in for code, and say where to go on
        self._idle_scratch = SymbolicMemory(lambda address: (unknown("an idle lane's scratch", 8, address),))
        self._paths: Paths[LazyRecorder] = Paths(self._merged, premises.allow)

    def forbid_idle_lanes(self, active: Value) -> None:
        idle = self.wave.idle
        self.duties_to_others.append(~(self.condition & idle(active) & idle.is_idle))

    def overwrite_stack(self, happens: Formula, start: int, room: range) -> None:
        """As a callee may, from an address up, in any lane."""
        own = (each for each in self.memory.accesses if each.stored and each.space == Space.PRIVATE)
        for address, size in dict.fromkeys((each.address, each.size) for each in own if each.address is not None):
            is_above = ~(address + size - 1).below(start) & ~address.within(room)
            if happens & is_above is not FALSE:
                self.memory.overwrite(Space.PRIVATE, happens & is_above, address, self.wave.anything(8 * size))
        for address in dict.fromkeys(each.address for each in self._idle_scratch.stores):
            self._idle_scratch.write(self.condition & ~address.below(start), address, [(self.wave.anything(8),)])

    def run(self, recorder: LazyRecorder, entry: int, exits: Collection[int]) -> LazyRecorder:
        """The state at the exits, which may include END."""
        self._paths.go(_FINISH if entry in exits else entry, TRUE, recorder)
        for steps, (address, condition, recorder) in enumerate(self._paths):
            self.condition = condition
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
            return [(self.hooks[address](recorder), condition, recorder)]
        step = next(iter(self.code.block(address, recorder.mode)), None)
        if step is None or step.instruction is None:
            raise Unsupported("the wave may leave the code")
        if step.touches & self._forbidden:
            raise Unsupported("a register is beyond those that the wave has")
        recorder.has_stored = any(each.stored for each in self.memory.accesses)
        active = recorder.lanes.active
        executes = condition & self.wave.own(active)
        self.events += [(condition, step)] * step.is_event
        jump, following = recorder.run(step.instruction, address, step.run), step.next
        if recorder.is_approximate:
            raise Unsupported("an approximate instruction")
        guards = (each for each in recorder.effects if isinstance(each, Guard))
        accesses = [each for each in recorder.effects if isinstance(each, RecordedAccess)]
        if step.usage.is_flat:  # what is assumed of its global part may rule out the others
            accesses.sort(key=lambda each: each.segment != Segment.GLOBAL)
        segments = {each.segment for each in accesses if self._access(each, executes, is_flat=step.usage.is_flat)}
        for guard in guards:  # what an instruction does in other active lanes, it does for some input in our own
            is_vector = accesses and accesses[0].active is not None
            matters = executes | condition & self.wave.idle(active) if is_vector else condition
            self.duties.append(~matters | self.wave.own(guard.condition))
            self._premises.doubt(~self.duties[-1])  # the interpreter may have a way to go on
        recorder.effects.clear()
        if accesses and accesses[0].active is None:
            self._spell_out(recorder, set(accesses[0].loaded))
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
        if target is None:
            raise Unsupported("a jump to an address that varies")
        if target == BARRIER:
            self._meet(recorder)
        return [(following if target == BARRIER else target, condition, recorder)]

    def _spell_out(self, recorder: LazyRecorder, loaded: set[Term]) -> None:
        """Instructions must see the constants that a scalar load has found, such as a scratch descriptor."""
        for register, value in list(recorder.registers.items()):
            if recording(value) and value in loaded and (number := self.wave.own(value).value) is not None:
                recorder.write(register, uniform(number))

    def _meet(self, recorder: LazyRecorder) -> None:
        has_stored = any(each.stored and each.space == Space.LOCAL for each in self.memory.accesses)
        if has_stored and any(queue is Queue.LDS for board in recorder.boards for queue, *_ in board.outstanding()):
            raise Unsupported(MISSING_WAIT)
        self.memory.accesses.append(barrier(self.condition))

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

    def _access(self, recorded: RecordedAccess, executes: Formula, *, is_flat: bool) -> bool:
        """Whether it may happen."""
        own, is_scalar = self.wave.own, recorded.active is None
        if recorded.segment not in _SPACES or (is_scalar and recorded.data):
            raise Unsupported("a scalar store or atomic" if is_scalar else "GDS")
        happens = executes if is_scalar else self.condition & own(recorded.active)
        space, size = _SPACES[recorded.segment], recorded.size * recorded.count
        found = constant(0, 8 * size)
        if may_happen := not is_flat or space is Space.GLOBAL or self._premises.allow(happens):
            act = Act.ATOMIC if recorded.combine else Act.STORE if recorded.data else Act.LOAD
            address = own(recorded.address).resized(64 if space is Space.GLOBAL else 32)
            access = Access(happens, act, space, address, size, len(self.events) - 1, is_scalar)
            if space is Space.GLOBAL:
                self.memory.aim(access, executes)
            found = self.memory.access(access, partial(self._stored, recorded) if recorded.data else None)
        self.wave.loaded |= {(recorded, at): each for at, each in enumerate(fields_of(found, 8 * recorded.size))}
        if space is Space.PRIVATE and not is_flat:
            self._in_idle_scratch(recorded)
        elif recorded.data:
            self.forbid_idle_lanes(recorded.active)
        return may_happen

    def _stored(self, recorded: RecordedAccess, found: Formula) -> Formula:
        if not recorded.combine:
            return concat(*map(self.wave.own, recorded.data))
        with np.errstate(all="ignore"):
            return self.wave.own(recorded.combine(variable(found, recorded.data[0].dtype), *recorded.data))

    def _in_idle_scratch(self, recorded: RecordedAccess) -> None:
        """A function saves the inactive lanes of some registers there."""
        idle, scratch = self.wave.idle, self._idle_scratch
        if (happens := self.condition & idle(recorded.active)) is FALSE:
            return
        address = idle(recorded.address)
        scratch.write(happens, address, [(byte,) for each in recorded.data for byte in bytes_of(idle(each))])
        for index, element in enumerate(() if recorded.data else recorded.loaded):
            offsets = range(index * recorded.size, (index + 1) * recorded.size)
            idle.give(element, concat(*(scratch.read(address + at)[0] for at in offsets)))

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
