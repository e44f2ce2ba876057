"""Threads that are at one place in the code, with their registers, and the batch of blocks that they are part of.

A thread set has registers of its own, so an instruction need not spare the lanes that are inactive. Values
are shared and never changed, so splitting costs nothing, and merging only as much as the sets differ.
"""

import itertools
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple, Protocol

import numpy as np

from wavecheck.backends.ptx.machine.code import Block, Registers, Routine, Words, slots_in
from wavecheck.backends.ptx.machine.geometry import Geometry
from wavecheck.backends.ptx.machine.lanes import ActiveMask, LaneLayout, Subset
from wavecheck.backends.ptx.machine.spaces import Spaces
from wavecheck.backends.ptx.syntax.model import Function, Instruction, Variable
from wavecheck.backends.ptx.types import Value, bits_of, select
from wavecheck.backends.simt.scheduler import DEFAULT_MAX_STEPS, ReadyQueue

_MOST_APART = 16  # thread sets at one position, each of which keeps old registers alive

Position = tuple[int, ...]


@dataclass(eq=False)
class Frame:
    """One activation of a function. Only thread sets of one frame merge."""

    routine: Routine
    path: tuple[int, ...] = ()  # sorts after the call that made it, and before what follows that call
    caller: "ThreadSet | None" = None  # as it stood at the call


@dataclass(eq=False, slots=True)
class ThreadSet:
    """In a `Subset`, a register that is None has the value that it had before the thread set moved there."""

    batch: "Batch"
    frame: Frame
    block: Block
    active: ActiveMask
    registers: Registers
    steps: int = 0  # the most instructions that any of its threads has run

    @property
    def position(self) -> Position:
        return (*self.frame.path, self.block.rank)

    def fork(self, active: ActiveMask) -> "ThreadSet":
        return ThreadSet(self.batch, self.frame, self.block, active, self.registers.copy(), self.steps)

    def send(self, block: Block) -> None:
        """Wait for a turn to go on from a block."""
        self.block = block
        waiting = self.batch.ready.at(self.position)
        if waiting and waiting[-1].active.lanes is self.active.lanes:
            waiting[-1].absorb(self)
        else:
            waiting[:] = [merged(waiting), self] if len(waiting) >= _MOST_APART else [*waiting, self]

    def read(self, slot: int) -> Value:
        value = self.registers[slot]
        return _left_behind(self.active.lanes, slot) if value is None else value

    def compact(self) -> None:
        """Drop the inactive lanes. Registers follow when they are needed."""
        assert self.active.mask is not None
        lanes = Subset(self.active.lanes, self.active.mask)
        lanes.left_behind, self.registers = self.registers, self.frame.routine.blank.copy()
        self.active = ActiveMask(lanes)

    def lift(self, live: Sequence[int]) -> None:
        """Undo the last `compact`."""
        lanes = self.active.lanes
        assert isinstance(lanes, Subset)
        own, self.registers = self.registers, lanes.left_behind.copy()
        for slot in live:
            if own[slot] is not None and own[slot] is not lanes.fetched.get(slot):
                self.registers[slot] = lanes.put(own[slot])
        self.active = self.active.lifted()

    def absorb(self, other: "ThreadSet") -> None:
        live = slots_in(self.block.live)
        while self.active.lanes is not other.active.lanes:
            (self if self.active.lanes.depth > other.active.lanes.depth else other).lift(live)
        ours, theirs = self.active.mask, other.active.mask
        assert ours is not None and theirs is not None
        for slot in live:
            if self.registers[slot] is not other.registers[slot]:
                one, another = self.read(slot), other.read(slot)
                if one is not another:
                    one, another = bits_of(one), bits_of(another)
                    if one.ndim or another.ndim or one != another:
                        self.registers[slot] = select(another, one, theirs if theirs.size <= ours.size else ~ours)
        self.active = ActiveMask(self.active.lanes, ours | theirs, self.active.count + other.active.count)
        self.steps = max(self.steps, other.steps)


def _left_behind(lanes: LaneLayout, slot: int) -> Value:
    assert isinstance(lanes, Subset)
    if slot not in lanes.fetched:
        value = lanes.left_behind[slot]
        lanes.fetched[slot] = lanes.take(_left_behind(lanes.parent, slot) if value is None else value)
    return lanes.fetched[slot]


def merged(sets: list[ThreadSet]) -> ThreadSet:
    first, *others = sorted(sets, key=lambda threads: -threads.active.lanes.depth)
    for other in others:
        first.absorb(other)
    return first


Outside = Callable[[ThreadSet, Function | int, Words], Words]  # stands in for what the module does not define


class Observer(Protocol):
    def ran(self, threads: ThreadSet, instruction: Instruction, written: Mapping[int, str]) -> None:
        """An instruction has run, and written the slots of these registers. One that jumps is about to."""


class Linked(NamedTuple):
    """What the names in the code stand for."""

    routines: Mapping[Function, Routine]
    addresses: Mapping[Variable | Function, int]  # each in its own state space


@dataclass
class LoopHistory:
    count: int = 0
    polls: int = 0
    trips: int = 0
    has_yielded: bool = False


class Batch:
    """Some blocks of a launch, which run together."""

    def __init__(self, linked: Linked, geometry: Geometry, spaces: Spaces, outside: Outside, seed: int) -> None:
        self.linked, self.geometry, self.spaces, self.outside, self.seed = linked, geometry, spaces, outside, seed
        self.lanes = LaneLayout(*geometry.shape)
        self.functions = {address: name for name, address in linked.addresses.items() if isinstance(name, Function)}
        self.max_steps = DEFAULT_MAX_STEPS
        self.observers: list[Observer] = []  # of routines that were bound to be observed
        self.on_return: Callable[[ThreadSet, Words], object] | None = None  # from the routine that was started
        self.heartbeat: Callable[[], object] | None = None  # called now and then, while the batch runs

        self.executed = 0  # instructions, summed over warps
        self.failed_instruction: Instruction | None = None
        self.next_heartbeat = 0
        self.polls = 0  # reads of memory that other threads are expected to change
        self.alive: Value = np.True_
        self.ready = ReadyQueue[Position, ThreadSet]()
        self.yielded: list[ThreadSet] = []  # from loops, until nothing else can run
        self.waiting: dict[Any, list[ThreadSet]] = {}  # by collective
        self.arrived: dict[int, Value] = {}  # by barrier: the threads that came and did not wait
        self.loops: dict[Block, LoopHistory] = {}
        self.serials = itertools.count()

    @property
    def is_alone(self) -> bool:
        """Whether the thread set that is running has all the threads that are left."""
        return not (self.ready.positions or self.yielded or self.waiting)
