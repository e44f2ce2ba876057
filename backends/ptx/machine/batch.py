"""Runs some blocks of a launch together."""

import itertools
import sys
import weakref
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple, Protocol

import numpy as np

from wavecheck.backends.ptx.machine.access import Access
from wavecheck.backends.ptx.machine.code import STACK_TOP, Block, Routine, slots_in
from wavecheck.backends.ptx.machine.faults import ThreadFault
from wavecheck.backends.ptx.machine.geometry import Geometry
from wavecheck.backends.ptx.machine.lanes import Crowd, Lanes
from wavecheck.backends.ptx.machine.meetings import Meetings
from wavecheck.backends.ptx.machine.queue import Queue
from wavecheck.backends.ptx.machine.spaces import Spaces
from wavecheck.backends.ptx.machine.strand import Frame, Strand
from wavecheck.backends.ptx.syntax.model import Function, Instruction, Variable
from wavecheck.backends.ptx.types import PRED, Type, Value, constant, unsigned
from wavecheck.backends.simt.faults import FaultKind
from wavecheck.backends.simt.garbage import garbage
from wavecheck.backends.simt.masks import Array

DEFAULT_MAX_STEPS = 2_000_000
MAX_CALL_DEPTH = 1024
# Trips around a loop, with no thread leaving it, after which the other threads get a turn.
_PATIENCE_WHILE_POLLING, _PATIENCE = 256, 16384
_FEW_LANES = 1024  # below which Python's cost is all that counts
_SPARSE = 16  # when fewer than one lane in this many is active, even a short block drops the others

Words = Sequence[Sequence[Value]]  # of each argument or result
Outside = Callable[[Strand, Function | int, Words], Words]  # stands in for what the module does not define


class Observer(Protocol):
    def stored(self, access: Access, lanes: Lanes, addresses: Value, values: Sequence[Value]) -> None: ...

    def ran(self, strand: Strand, instruction: Instruction, written: Mapping[int, str]) -> None:
        """An instruction has run, and written the slots of these registers. One that jumps is about to."""


class Linked(NamedTuple):
    """What the names in the code stand for."""

    routines: Mapping[Function, Routine]
    addresses: Mapping[Variable | Function, int]  # each in its own state space


@dataclass
class _Loop:
    count: int = 0
    polls: int = 0
    trips: int = 0
    has_yielded: bool = False


class Crash(Exception):
    def __init__(self, fault: ThreadFault, instruction: Instruction | None) -> None:
        self.fault, self.instruction = fault, instruction


class Batch:
    def __init__(self, linked: Linked, geometry: Geometry, spaces: Spaces, outside: Outside, seed: int) -> None:
        self.linked, self.geometry, self.spaces, self.seed = linked, geometry, spaces, seed
        self.lanes = Lanes(*geometry.shape)
        self.functions = {address: name for name, address in linked.addresses.items() if isinstance(name, Function)}
        self.meetings = Meetings(weakref.proxy(self))  # with no cycle, its memory is freed as soon as it ends
        self.max_steps = DEFAULT_MAX_STEPS
        self.executed = 0  # instructions, summed over warps
        self.polls = 0  # reads of memory that other threads are expected to change
        self.observers: list[Observer] = []  # of routines that were bound to be observed
        self.outside = outside
        self.on_return: Callable[[Strand, Words], object] | None = None  # from the routine that was started
        self.alive: Value = np.True_
        self._queue = Queue()
        self._yielded: list[Strand] = []
        self._loops: dict[Block, _Loop] = {}
        self._serials = itertools.count()

    def run(self, routine: Routine, arguments: Words, lanes: Lanes, stack_top: int, late: Array | None = None) -> None:
        """Run some of the threads, or all, to their end. Raises `Crash`.

        Those that are `late` run only while the others wait, so that the lack of a barrier shows.
        """
        strand = Strand(self, Frame(routine), routine.entry, Crowd(lanes), [])
        self.alive = strand.crowd.in_root
        self._enter(strand, arguments, np.uint64(stack_top))
        if late is not None and 0 < (held := strand.crowd.where(late)).count < lanes.size:
            self._queue.add(replace(strand.fork(held), frame=Frame(routine, path=(sys.maxsize,))))
            strand.crowd = strand.crowd.without(held)
        self._queue.add(strand)
        with np.errstate(all="ignore"):
            while self._queue.positions:
                self._advance(self._queue.take())
                if not self._queue.positions:
                    self._wake()

    def _wake(self) -> None:
        self.meetings.convene()
        while self._yielded:
            self._queue.add(self._yielded.pop())
        if self.meetings.waiting and not self._queue.positions:
            strand, message = self.meetings.deadlock()
            raise Crash(ThreadFault(FaultKind.DEADLOCK, message, strand.crowd.exact), strand.block.end.instruction)

    def _advance(self, strand: Strand) -> None:
        """Run a strand until it stops, or passes another."""
        others = self._queue.positions
        while True:
            block, run = strand.block, None
            registers = self._prepare(strand, block)
            try:
                for run, dead in block.program:
                    run(strand, registers)
                    for slot in dead:
                        registers[slot] = None
                run = None
                if strand.steps > self.max_steps:
                    message = f"a thread has run more than {self.max_steps} instructions"
                    raise ThreadFault(FaultKind.STEP_LIMIT, message, strand.crowd.exact)
                following = block.end.run(strand, registers)
            except ThreadFault as fault:
                step = next((step for step in block.steps if step.run is run), block.end)
                raise Crash(fault, step.instruction) from None
            if following is None:
                return
            strand.block = following
            if others and others[0] <= strand.position:
                self._queue.add(strand)
                return

    def _prepare(self, strand: Strand, block: Block) -> list[Value]:
        crowd = strand.crowd
        if block.length:
            self.executed += block.length * crowd.warps
            strand.steps += block.length
        if block.steps and crowd.lanes.size >= max(crowd.count * (2 if block.is_costly else _SPARSE), _FEW_LANES):
            strand.compact()
        if strand.crowd.lanes.depth:
            for slot in block.inputs:
                if strand.registers[slot] is None:
                    strand.registers[slot] = strand.read(slot)
        return strand.registers

    @property
    def is_alone(self) -> bool:
        """Whether the strand that is running has all the threads that are left."""
        return not (self._queue.positions or self._yielded or self.meetings.waiting)

    def send(self, strand: Strand, block: Block) -> None:
        """Let a strand other than the running one go on from a block."""
        strand.block = block
        self._queue.add(strand)

    def branch(self, strand: Strand, condition: Value, taken: Block, otherwise: Block) -> Block:
        if not condition.ndim:
            return taken if condition else otherwise
        leaving = strand.crowd.where(condition)
        if leaving.count in (0, strand.crowd.count):
            return taken if leaving.count else otherwise
        self.send(strand.fork(leaving), taken)
        strand.crowd = strand.crowd.without(leaving)
        return otherwise

    def parted(self, strand: Strand, selector: Value) -> list[tuple[int, Strand]]:
        """Each value that a selector has, with a strand of the threads that have it."""
        values = np.unique(strand.crowd.narrow(selector))
        crowds = [strand.crowd.where(selector == value) for value in values] if len(values) > 1 else [strand.crowd]
        return [(int(value), strand.fork(crowd)) for value, crowd in zip(values, crowds, strict=True)]

    def repeat(self, strand: Strand) -> Block | None:
        """Go around a loop again. One that may be waiting for other threads steps aside for them."""
        header = strand.block.successors[0]
        if self.is_alone:
            return header
        loop = self._loops.get(header) or self._loops.setdefault(header, _Loop())
        loop.trips = loop.trips + 1 if loop.count == strand.crowd.count else 0
        polling, loop.count, loop.polls = loop.polls != self.polls, strand.crowd.count, self.polls
        if loop.trips < (1 if loop.has_yielded else _PATIENCE_WHILE_POLLING if polling else _PATIENCE):
            return header
        strand.block, loop.has_yielded = header, True
        self._yielded.append(strand)
        return None

    def call(self, strand: Strand, callee: Function | int, arguments: Words) -> Block:
        """The step that ends the strand's block writes the result."""
        routine = self.linked.routines.get(callee) if isinstance(callee, Function) else None
        if routine is None:
            return self._resume(strand, self.outside(strand, callee, arguments))
        path = strand.frame.path
        if len(path) >= 2 * MAX_CALL_DEPTH:
            raise ThreadFault(FaultKind.BOUNDS, f"calls are nested more than {MAX_CALL_DEPTH} deep", strand.crowd.exact)
        if list(map(len, arguments)) != list(map(len, routine.parameters)):
            message = f"the arguments do not fit the parameters of {routine.function.name}"
            raise ThreadFault(FaultKind.ILLEGAL, message, strand.crowd.exact)
        stack_top = strand.registers[STACK_TOP]
        strand.frame = Frame(routine, (*path, strand.block.rank, next(self._serials)), strand.fork(strand.crowd))
        self._enter(strand, arguments, stack_top)
        return routine.entry

    def _enter(self, strand: Strand, arguments: Words, stack_top: Value) -> None:
        routine = strand.frame.routine
        registers = strand.registers = routine.blank.copy()
        registers[STACK_TOP] = stack_top
        for slot, word in zip(itertools.chain(*routine.parameters), itertools.chain(*arguments), strict=True):
            registers[slot] = word
        for slot in slots_in(routine.entry.live):
            if registers[slot] is None:
                type = routine.types[slot]
                registers[slot] = (
                    constant(0, type) if routine.starts_zeroed else self._garbage(strand.crowd.lanes, slot, type)
                )

    def _garbage(self, lanes: Lanes, name: int, type: Type) -> Value:
        words = garbage(self.seed, name, 2 * lanes.size)
        if type is PRED:
            return (words[: lanes.size] >= 1 << 31).reshape(lanes.shape)
        return words.view(unsigned(min(type.bits, 64)))[: lanes.size].reshape(lanes.shape)

    def leave(self, strand: Strand) -> Block | None:
        frame, caller = strand.frame, strand.frame.caller
        while caller and strand.crowd.lanes is not caller.crowd.lanes:
            strand.lift(strand.block.end.reads)
        results = [[strand.read(slot) for slot in result] for result in frame.routine.results]
        if not caller:
            if self.on_return:
                self.on_return(strand, results)
            return self.exit(strand)
        strand.frame, strand.block, strand.registers = caller.frame, caller.block, caller.registers.copy()
        return self._resume(strand, results)

    def _resume(self, strand: Strand, results: Words) -> Block:
        slots, words = strand.block.end.writes, list(itertools.chain(*results))
        if slots and len(slots) != len(words):
            raise ThreadFault(
                FaultKind.ILLEGAL, "the result is not of the size that the call expects", strand.crowd.exact
            )
        for slot, word in zip(slots, words, strict=False):
            strand.registers[slot] = word
        return strand.block.successors[0]

    def exit(self, strand: Strand) -> Block | None:
        if not self.is_alone:
            self.alive = self.alive & ~strand.crowd.in_root
        return None
