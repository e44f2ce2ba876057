"""A kernel as compiled code sees it: with its calls inlined, and its blocks cut into pieces.

A piece runs whole or not at all, so it ends after a store. What cannot be compiled is in pieces of its own.
"""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property, reduce
from itertools import chain, groupby, pairwise
from operator import or_

import numpy as np

from wavecheck.backends.jit import host
from wavecheck.backends.jit.graph import Label, NotCompiled
from wavecheck.backends.jit.probe import Probe
from wavecheck.backends.jit.tiers import MOST_INSTRUCTIONS
from wavecheck.backends.ptx.binding.builder import new_block
from wavecheck.backends.ptx.binding.flow import find_live
from wavecheck.backends.ptx.jit.questions import Questions
from wavecheck.backends.ptx.jit.recorder import Recorder
from wavecheck.backends.ptx.machine.code import STACK_TOP, Action, Block, Routine, Step, slot_bits
from wavecheck.backends.ptx.machine.collectives import Barrier
from wavecheck.backends.ptx.syntax.constants import WARP_SIZE
from wavecheck.backends.ptx.syntax.model import Function
from wavecheck.backends.simt.terms import OutsideVocabulary, variable

_DEEPEST_CALL = 16
_JUMPS = (Action.JUMP, Action.BRANCH, Action.RETURN, Action.EXIT)  # which can follow anything


@dataclass
class Statement:
    """The steps that one instruction has in one block."""

    steps: Sequence[Step]
    is_compiled: bool = False
    varies: bool = True  # its results may differ from lane to lane even if its sources do not
    stores: bool = False

    @cached_property
    def slots(self) -> tuple[int, int]:
        """A bit for each that it reads before it writes them, and for each that it writes."""
        reads = writes = 0
        for step in self.steps:
            reads, writes = reads | slot_bits(step.reads) & ~writes, writes | slot_bits(step.writes)
        return reads, writes


@dataclass(eq=False)
class Activation:
    """The kernel, or a function at one call. A slot of its routine is the register numbered `base` more."""

    routine: Routine
    base: int = 0
    call: "Piece | None" = None

    @cached_property
    def path(self) -> Label:
        return (*self.call.activation.path, self.call.block.end_rank) if self.call else ()

    def routines(self) -> Iterator[Routine]:
        """Its own, and those of its callers."""
        yield self.routine
        yield from self.call.activation.routines() if self.call else ()

    @cached_property
    def kept(self) -> int:
        """A bit for each register that its callers need afterwards."""
        return self.call.activation.kept | self.call.block.kept << self.call.activation.base if self.call else 0


@dataclass(eq=False)
class Piece:
    activation: Activation
    block: Block  # for the interpreter
    statements: Sequence[Statement]
    is_compiled: bool
    successors: list["Piece"] = field(default_factory=list)  # in the order of the block's, but for calls and returns
    moves: dict[int, int] = field(default_factory=dict)  # the source of each register that a call or a return sets
    unwritten: Sequence[int] = ()  # the registers that a call leaves so
    frontier: set["Piece"] = field(default_factory=set)  # where other lanes of the warp may wait while it runs

    @cached_property
    def label(self) -> Label:
        """Of the pieces that a warp's lanes wait at, the lowest runs first."""
        return (*self.activation.path, self.block.rank)

    @cached_property
    def live(self) -> int:
        return self.activation.kept | self.block.live << self.activation.base

    @cached_property
    def live_after(self) -> int:
        return reduce(or_, (each.live for each in self.successors), 0)

    @property
    def awaited(self) -> int:
        """A bit for each register that lanes in its frontier need."""
        return reduce(or_, (each.live for each in self.frontier), 0)

    @property
    def is_barrier(self) -> bool:
        return self.is_compiled and isinstance(self.block.end.action, Barrier)


def in_order(pieces: Iterable[Piece]) -> list[Piece]:
    return sorted(pieces, key=lambda piece: piece.label)


class Pieces:
    def __init__(self, root: Routine, routines: Mapping[Function, Routine], questions: Questions) -> None:
        self._routines, self.questions = routines, questions
        self._probe = Probe(WARP_SIZE, host.this_host().has_halves)
        self._cuts: dict[Routine, list[tuple[Block, list[Statement]]]] = {}
        self._room = MOST_INSTRUCTIONS - root.length  # for inlining
        if self._room < 0:
            raise NotCompiled("the kernel is too long")
        self.owners: list[Activation] = []  # of each register
        self.varying = slot_bits(root.unwritten)  # a bit for each register whose lanes may differ
        self.by_label: dict[Label, Piece] = {}
        self._expand(Activation(root))
        self.by_label = dict(sorted(self.by_label.items()))

    def barrier_before(self, piece: Piece) -> Piece:
        return next(each for each in self.by_label.values() if each.is_barrier and piece in each.successors)

    def polls_in(self, latch: Piece) -> bool:
        loop = (each for label, each in self.by_label.items() if latch.successors[0].label <= label < latch.label)
        return any(step.polls for piece in loop for step in piece.block.steps)

    def _expand(self, activation: Activation) -> list[Piece]:
        """The result is its own pieces, in order."""
        routine = activation.routine
        self.owners += [activation] * len(routine.blank)
        if routine not in self._cuts:
            self._cuts[routine] = [each for block in routine.blocks for each in self._cut(routine, block)]
        own = {
            block.rank: Piece(activation, block, statements, all(each.is_compiled for each in statements))
            for block, statements in self._cuts[routine]
        }
        for piece in own.values():
            self.by_label[piece.label] = piece
            piece.successors = [own[each.rank] for each in piece.block.successors]
        for piece in own.values():
            if piece.is_compiled and isinstance(callee := piece.block.end.action, Function):
                piece.is_compiled = self._inline(piece, self._routines[callee])
        return list(own.values())

    def _inline(self, call: Piece, routine: Routine) -> bool:
        caller, end, (following,) = call.activation, call.block.end, call.successors
        callers = list(caller.routines())
        if routine.length >= self._room or routine in callers or len(callers) > _DEEPEST_CALL:
            return False
        self._room -= routine.length + 1
        callee = Activation(routine, len(self.owners), call)
        passed = zip(routine.passed, [STACK_TOP, *end.reads[2:]], strict=True)
        call.moves = {callee.base + slot: caller.base + source for slot, source in passed}
        call.unwritten = [callee.base + slot for slot in routine.unwritten]
        pieces = self._expand(callee)
        call.successors = pieces[:1]
        results = zip(end.writes, chain(*routine.results), strict=False)
        moves = {caller.base + slot: callee.base + source for slot, source in results}
        for piece in pieces:
            if piece.block.end.action is Action.RETURN:
                piece.moves, piece.successors = moves, [following]
        return True

    def _cut(self, routine: Routine, block: Block) -> list[tuple[Block, list[Statement]]]:
        groups = (list(steps) for _, steps in groupby([*block.steps, block.end], lambda step: id(step.instruction)))
        parts: list[list[Statement]] = []
        for statement in (self._rehearse(routine, steps) for steps in groups):
            if not parts or _are_apart(parts[-1][-1], statement):
                parts.append([])
            parts[-1].append(statement)
        blocks, rank = [new_block() for _ in parts], block.rank
        for part, statements in zip(blocks, parts, strict=True):
            part.steps = [step for each in statements for step in each.steps if step is not block.end]
            part.rank, part.blank, part.is_costly, rank = rank, block.blank, block.is_costly, rank + len(part.steps)
        for part, following in pairwise(blocks):
            part.end, part.successors = part.end._replace(instruction=block.end.instruction), [following]
        blocks[0].length, blocks[-1].end, blocks[-1].successors = block.length, block.end, block.successors
        find_live(blocks)
        return list(zip(blocks, parts, strict=True))

    def _rehearse(self, routine: Routine, steps: Sequence[Step]) -> Statement:
        """With sources that are the same in all lanes."""
        if not self._can_end(routine, steps[-1]):
            return Statement(steps)
        mask = variable("mask", np.uint32, varies=False)
        recorder = Recorder(
            routine, self.questions, lambda slot: variable(slot, routine.types[slot].unsigned.dtype, False), mask, mask
        )
        try:
            self._probe.check(operation := recorder.run(steps))
        except OutsideVocabulary:
            return Statement(steps)
        return Statement(steps, True, any(each.varies for each in operation.results), operation.stores)

    def _can_end(self, routine: Routine, step: Step) -> bool:
        """A barrier must be the usual one, for the whole block."""
        if isinstance(step.action, Barrier):
            return step.action == Barrier("bar") and [routine.blank[slot] for slot in step.reads] == [0, 0, True]
        return not isinstance(step.action, Function) or step.action in self._routines


def _are_apart(first: Statement, second: Statement) -> bool:
    if second.steps[0].action in _JUMPS:
        return False
    stands_alone = isinstance(second.steps[-1].action, Barrier | Function)
    return first.stores or first.is_compiled != second.is_compiled or stands_alone
