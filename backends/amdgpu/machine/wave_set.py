"""The waves that stand at one address and step together.

Most instructions cannot see a lane that is off, so a write takes all lanes and sets the old value aside. `settle`
puts the inactive lanes back, once for each register: when EXEC changes, or before anything else looks at them.
"""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from wavecheck.backends.amdgpu.isa.model import EXEC, NULL
from wavecheck.backends.amdgpu.machine.access import MemoryAccess, MemoryLocation, Segment
from wavecheck.backends.amdgpu.machine.device import Device
from wavecheck.backends.amdgpu.machine.lanes import LaneMask
from wavecheck.backends.amdgpu.machine.register_file import Flag, LaneCondition, Registers, split
from wavecheck.backends.amdgpu.machine.registers import VGPR
from wavecheck.backends.amdgpu.machine.scoreboard import EVERYTHING, IDLE, Limits, PendingOperation, Queue, Scoreboard
from wavecheck.backends.amdgpu.machine.state import BatchState, Scoreboards
from wavecheck.backends.errors import Unsupported
from wavecheck.backends.simt import atomics
from wavecheck.backends.simt.atomics import Atomic
from wavecheck.backends.simt.buffers import Buffers
from wavecheck.backends.simt.faults import Fault, FaultKind
from wavecheck.backends.simt.masks import Array, collapse
from wavecheck.backends.simt.memory import UNSIGNED, AccessKind, Memory, expand
from wavecheck.backends.simt.segments import Segments
from wavecheck.backends.simt.terms import Value, possibly

_PLAIN_MEMORIES = (Buffers, Segments)  # a load leaves no trace in these


class Fork(NamedTuple):
    """A conditional branch that only some waves take."""

    taken: Array  # `[wave]`
    target: int
    idle: int | None  # for a branch on EXEC: the address that waves with no active lane go to


# Where waves go after an instruction: None for the next one, one address, an address for each wave, a fork, or:
END, BARRIER, BLOCKED = -1, -2, -3  # a blocked wave runs the instruction again once the device releases it
Jump = int | Array | Fork | None
Action = Callable[["WaveSet"], Jump]


class NotUniform(Exception):
    """The instruction must run apart for each of these values. It is raised before anything is written."""

    def __init__(self, values: Array) -> None:
        super().__init__()
        self.values = values


class WaveSet:
    """All the waves of a batch, or those in `rows`. Then it works on copies, made as needed, until `commit`."""

    records_matrices = False  # only the JIT has a use for such long records

    def __init__(self, batch: BatchState, rows: Array | None = None) -> None:
        self.batch, self.rows = batch, rows
        self.numbers = batch.wave_numbers if rows is None else rows[:, None]  # `[wave, 1]`
        self.shape = (len(self.numbers), batch.processor.wave_size)
        self.registers: Registers = batch.registers
        if rows is not None:
            self.registers = Registers(partial(_register_rows, batch.registers, rows))
        self.trial_ids, self.groups = self.pick(batch.trial_ids), self.pick(batch.groups)
        self.pc = 0
        self.mode = 0
        self.scoreboards: Scoreboards = []
        self.guarded = 0  # the set of registers that need a closer look: awaited, or beyond the budget
        self.accesses: list[MemoryAccess] = []  # those of the instruction that is running
        self._lanes: LaneMask | None = None
        self._items: Array | None = None
        self._unsettled: dict[int, Array] = {}  # the values whose inactive lanes are the true ones

    def pick(self, values: Array) -> Array:
        """Our rows of an array that has one for each wave of the batch, or one for all."""
        return values if self.rows is None else _rows_of(values, self.rows)

    def commit(self) -> None:
        self.settle()
        if self.rows is None:
            return
        self.registers.spell_out()
        first_values = self.registers.first_values
        for register, value in self.registers.items():
            if value is not first_values.get(register):
                self.batch.update(register, self.rows, value)

    @property
    def items(self) -> Array:
        """`wave * wave_size + lane`, which is what owns a piece of scratch."""
        if self._items is None:
            self._items = self.numbers * self.shape[1] + np.arange(self.shape[1])
        return self._items

    def same(self, values: Array) -> int:
        """The one value of a scalar, for an instruction that cannot do with many."""
        if values.size > 1 and (values != values.item(0)).any():
            raise NotUniform(values)
        return int(values.item(0))

    def assume(self, condition: Value) -> bool:
        """Whether what usually holds does so throughout. A record covers only that case."""
        return bool(condition.all())

    def expect(self, condition: Value) -> bool:
        """As `assume`, for a shorter way to the same result. Only the JIT's records leave out the other case."""
        return not possibly(~condition)

    def require(self, condition: Value, lanes: LaneMask, message: str) -> None:
        """An access is out of bounds in any of the lanes where this does not hold."""
        if not condition.all() and not (failing := lanes.where(~condition)).empty:
            raise Fault(FaultKind.BOUNDS, message, *divmod(int(failing.indices[0]), self.shape[1]))

    # Registers

    @property
    def lanes(self) -> LaneMask:
        """What EXEC chooses."""
        if self._lanes is None:
            self._lanes = LaneMask(self.read_mask(EXEC), self.shape)
        return self._lanes

    def read_pair(self, register: int) -> Array:
        """Two registers as uint64."""
        return self.registers.pair(register)

    def read_mask(self, register: int) -> Array:
        return self.registers.pair(register) if self.shape[1] == 64 else self.registers[register]

    def write(self, register: int, value: Array) -> None:
        """Write an SGPR, or all lanes of a VGPR. A uint64 value fills two registers."""
        if register == NULL:
            return
        if register == EXEC:
            value = collapse(value)
        if value.itemsize == 8:
            self.registers.set_pair(register, value)
        else:
            self.registers[register] = value
        if register >= EXEC:
            self._note_write(register, value.itemsize // 4)

    def write_flags(self, register: int, flag: Flag, lanes: LaneMask) -> None:
        """Write a lane mask, which is zero but for the given lanes."""
        if register < NULL:
            self.registers.set_condition(register, LaneCondition(flag, lanes))
        elif register != NULL:
            self.write(register, LaneCondition(flag, lanes).mask)

    def _note_write(self, register: int, dwords: int) -> None:
        if register >= VGPR:
            for number in range(register, register + dwords):
                self._unsettled.pop(number, None)
        elif register <= EXEC + 1 and self._lanes and self._lanes.bits != self.read_mask(EXEC).tobytes():
            self.settle()
            self._lanes = None

    def write_active(self, register: int, value: Array, lanes: LaneMask | None = None) -> None:
        """Write a VGPR in the lanes that EXEC chooses, or in those given. A uint64 value fills two registers."""
        executing, registers = self._lanes or self.lanes, self.registers
        if lanes is not None and lanes is not executing:
            for number, word in enumerate(split(value) if value.itemsize == 8 else [value], register):
                registers[number] = word if lanes.full else lanes.blend(word, registers[number])
            return
        if not executing.full and register not in self._unsettled:
            self._unsettled[register] = registers[register]
        if value.itemsize != 8:
            registers[register] = value
            return
        if not executing.full and register + 1 not in self._unsettled:
            self._unsettled[register + 1] = registers[register + 1]
        registers.set_pair(register, value)

    def settle(self) -> None:
        if self._unsettled:
            registers, blend = self.registers, (self._lanes or self.lanes).blend
            for register, old in self._unsettled.items():
                registers[register] = blend(registers[register], old)
            self._unsettled.clear()

    # Memory

    def load(self, location: MemoryLocation, size: int, count: int = 1) -> list[Value]:
        """Unsigned elements, which are right for the location's lanes."""
        lanes = location.lanes
        if lanes and lanes.empty:
            return [np.zeros((1, 1), UNSIGNED[size])] * count
        memory, owners = self._reach(AccessKind.LOAD, location, size * count)
        if lanes is None:
            return memory.load(owners, location.addresses, size, count)
        # Inactive lanes often hold valid addresses too, and then it is quicker not to leave them out.
        if isinstance(memory, _PLAIN_MEMORIES) and (lanes.full or not lanes.sparse):
            values = memory.try_load(owners, location.addresses, size, count)
            if values:
                return values
        found = _on_lanes(lanes, partial(memory.load, size=size, count=count), owners, location.addresses)
        return [lanes.spread(value) for value in found]

    def store(self, location: MemoryLocation, values: Sequence[Value]) -> None:
        if not (location.lanes and location.lanes.empty):
            memory, owners = self._reach(AccessKind.STORE, location, values[0].itemsize * len(values), values)
            addresses = location.addresses if location.lanes else expand(location.addresses, self.numbers.shape)
            _on_lanes(
                location.lanes, lambda who, where, *data: memory.store(who, where, data), owners, addresses, *values
            )

    def update(
        self, location: MemoryLocation, atomic: Atomic, operands: Sequence[Value], returns: bool = True
    ) -> Value:
        """An atomic. With `returns`, it gives what each lane found."""
        lanes = location.lanes
        if lanes and lanes.empty:
            return operands[0]
        memory, owners = self._reach(AccessKind.ATOMIC, location, operands[0].itemsize, operands)
        addresses = expand(location.addresses, self.shape if lanes else self.numbers.shape)

        def apply(who: Array, where: Array, *data: Array) -> Array:
            return atomics.apply(memory, who, where, atomic, data, returns)

        found = _on_lanes(lanes, apply, owners, addresses, *operands)
        return operands[0] if not returns else lanes.spread(found) if lanes else found

    def _reach(
        self, kind: AccessKind, location: MemoryLocation, size: int, values: Sequence[Array] = ()
    ) -> tuple[Memory, Array]:
        """Note an access, and find its memory and owners."""
        batch, segment = self.batch, location.segment
        self.accesses.append(
            MemoryAccess(kind, segment, self.numbers, location.lanes, location.addresses, size, values)
        )
        if segment is Segment.GLOBAL:
            return batch.memory, self.trial_ids
        if segment is Segment.LDS:
            return batch.lds, self.groups
        if segment is Segment.SCRATCH:
            return batch.scratch, self.items if location.owners is None else location.owners
        return self.device.gds, self.trial_ids

    @property
    def device(self) -> Device:
        if self.batch.device is None:
            raise Unsupported("GDS is not implemented outside a launch", self.batch.code.image.place_of(self.pc))
        return self.batch.device

    # Outstanding operations

    def issue(self, queue: Queue, operation: PendingOperation, members: int | None = None) -> None:
        """Have an operation outstanding, in all our waves or in a set of them."""
        boards, others = self.scoreboards, []
        if members is not None:
            boards, others = only(boards, members), only(boards, ~members)
        self.scoreboards = [(board.issue(queue, operation), each) for board, each in boards] + others
        self.guarded |= operation.writes | operation.reads

    def wait(self, limits: Limits = EVERYTHING) -> None:
        if len(self.scoreboards) > 1 or self.scoreboards[0][0] is not IDLE:
            self.regroup([(board.wait(limits), members) for board, members in self.scoreboards])

    def regroup(self, boards: Scoreboards) -> None:
        """Take these scoreboards, with equal ones merged."""
        if len(boards) > 1:
            merged: dict[Scoreboard, int] = {}
            for board, members in boards:
                merged[board] = merged.get(board, 0) | members
            boards = list(merged.items())
        self.scoreboards, self.guarded = boards, self.batch.forbidden
        for board, _ in boards:
            self.guarded |= board.busy


def _on_lanes(lanes: LaneMask | None, access: Callable[..., Any], *operands: Array) -> Any:
    """Access memory with the chosen lanes' operands. A fault learns its wave and lane."""
    if lanes is None:
        return access(*operands)
    taken = [lanes.take(each) for each in operands]
    try:
        return access(*taken)
    except Fault as error:
        raise Fault(error.kind, error.message, *lanes.locate(error.index or 0, np.broadcast(*taken).shape)) from None


def only(boards: Scoreboards, members: int) -> Scoreboards:
    return [(board, each & members) for board, each in boards if each & members]


def _rows_of(values: Array, rows: Array) -> Array:
    return values if len(values) == 1 else values.take(rows, axis=0)


def _register_rows(registers: Registers, rows: Array, register: int) -> Array:
    """A scalar that differs across the batch is often uniform in the waves that have kept together."""
    values = _rows_of(registers[register], rows)
    return collapse(values) if values.shape[1] == 1 else values


def settled(action: Action) -> Action:
    """For an action that may read or write lanes that are off."""

    def run(waves: WaveSet) -> Jump:
        waves.settle()
        jump = action(waves)
        waves.settle()
        return jump

    return run


def run_foreign(action: Action, waves: WaveSet) -> Jump:
    """Run a hook, which may look at the registers in any way."""
    waves.registers.spell_out()
    return settled(action)(waves)
