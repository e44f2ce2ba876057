"""Threads that are at one place in the code, with their registers.

A strand has registers of its own, so an instruction need not spare the lanes that are inactive. Values
are shared and never changed, so splitting costs nothing, and merging only as much as the strands differ.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

from wavecheck.backends.ptx.machine.code import Block, Registers, Routine, slots_in
from wavecheck.backends.ptx.machine.lanes import Crowd, Lanes, Subset
from wavecheck.backends.ptx.types import Value, bits_of, select

if TYPE_CHECKING:
    from wavecheck.backends.ptx.machine.batch import Batch


@dataclass(eq=False)
class Frame:
    """One activation of a function. Only strands of one frame merge."""

    routine: Routine
    path: tuple[int, ...] = ()  # sorts after the call that made it, and before what follows that call
    caller: "Strand | None" = None  # as it stood at the call


@dataclass(eq=False, slots=True)
class Strand:
    """In a `Subset`, a register that is None has the value that it had before the strand moved there."""

    batch: "Batch"
    frame: Frame
    block: Block
    crowd: Crowd
    registers: Registers
    steps: int = 0  # the most instructions that any of its threads has run

    @property
    def position(self) -> tuple[int, ...]:
        return (*self.frame.path, self.block.rank)

    def fork(self, crowd: Crowd) -> "Strand":
        return Strand(self.batch, self.frame, self.block, crowd, self.registers.copy(), self.steps)

    def read(self, slot: int) -> Value:
        value = self.registers[slot]
        return _left_behind(self.crowd.lanes, slot) if value is None else value

    def compact(self) -> None:
        """Drop the inactive lanes. Registers follow when they are needed."""
        assert self.crowd.mask is not None
        lanes = Subset(self.crowd.lanes, self.crowd.mask)
        lanes.left_behind, self.registers = self.registers, self.frame.routine.blank.copy()
        self.crowd = Crowd(lanes)

    def lift(self, live: Sequence[int]) -> None:
        """Undo the last `compact`."""
        lanes = self.crowd.lanes
        assert isinstance(lanes, Subset)
        own, self.registers = self.registers, lanes.left_behind.copy()
        for slot in live:
            if own[slot] is not None and own[slot] is not lanes.fetched.get(slot):
                self.registers[slot] = lanes.put(own[slot])
        self.crowd = self.crowd.lifted()

    def absorb(self, other: "Strand") -> None:
        live = slots_in(self.block.live)
        while self.crowd.lanes is not other.crowd.lanes:
            (self if self.crowd.lanes.depth > other.crowd.lanes.depth else other).lift(live)
        ours, theirs = self.crowd.mask, other.crowd.mask
        assert ours is not None and theirs is not None
        for slot in live:
            if self.registers[slot] is not other.registers[slot]:
                one, another = self.read(slot), other.read(slot)
                if one is not another:
                    one, another = bits_of(one), bits_of(another)
                    if one.ndim or another.ndim or one != another:
                        self.registers[slot] = select(another, one, theirs if theirs.size <= ours.size else ~ours)
        self.crowd = Crowd(self.crowd.lanes, ours | theirs, self.crowd.count + other.crowd.count)
        self.steps = max(self.steps, other.steps)


def _left_behind(lanes: Lanes, slot: int) -> Value:
    assert isinstance(lanes, Subset)
    if slot not in lanes.fetched:
        value = lanes.left_behind[slot]
        lanes.fetched[slot] = lanes.take(_left_behind(lanes.parent, slot) if value is None else value)
    return lanes.fetched[slot]
