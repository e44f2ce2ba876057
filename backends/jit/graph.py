"""What a target hands over to be compiled: the records of its instructions, as blocks that a whole wave runs.

A register is an INPUT term whose parameter is its name, and stands for what it held at the start of the block. A block
runs whole or not at all: if anything in it is unusual, the wave stops at its start, and the interpreter runs it. So
only its last instruction may change memory.
"""

from collections.abc import Callable, Iterable, Iterator, Sequence, Set
from dataclasses import dataclass, field
from enum import IntEnum
from typing import NamedTuple

from wavecheck.backends.simt.access_log import Role
from wavecheck.backends.simt.effects import Guard, RecordedAccess
from wavecheck.backends.simt.memory import AccessKind
from wavecheck.backends.simt.terms import OutsideVocabulary, Primitive, Term


class Shadow(NamedTuple):
    """A register that `garbage` adds, with a bit for each lane. All are set when a wave comes from the interpreter."""

    of: object


Name = int | str | Shadow  # of a register
Label = tuple[int, ...]  # of a block: where the interpreter would go on


class NotCompiled(OutsideVocabulary):
    """The host has no quick way to the interpreter's very bits."""


class State(IntEnum):
    ENDED = 0
    AT_BARRIER = 1
    READY = 2
    STUCK = 3  # its block is for the interpreter


class SpaceAccess(NamedTuple):
    record: RecordedAccess
    space: int  # its place among the `HostSpace`s of a run
    role: Role | None = None  # None if the race detector need not hear of it


class WaveBarrier:
    """For the race detector: where the lanes of a wave are independent, they have met."""


class GarbageUse(NamedTuple):
    """If the condition holds, the wave has used garbage."""

    condition: Term


Effect = SpaceAccess | Guard | WaveBarrier | GarbageUse


class RecordedInstruction(NamedTuple):
    effects: Sequence[Effect]  # in their order
    results: Sequence[Term]  # what it puts in registers, before any masking
    lanes: Term | None  # those in which its results count; None for all

    @property
    def stores(self) -> bool:
        return any(each.record.data for each in self.effects if isinstance(each, SpaceAccess))


@dataclass(eq=False)
class RecordedBlock:
    operations: list[RecordedInstruction] = field(default_factory=list)
    writes: dict[Name, Term] = field(default_factory=dict)  # the registers that it changes, as it leaves them
    steps: int = 0  # what it counts toward the step limit
    branches: list[tuple[Term, Label]] = field(default_factory=list)  # the first is taken whose uniform condition holds
    following: Label | None = None  # where a wave goes if none does
    state: State = State.READY  # after it. A STUCK block is not compiled, and says only where a wave may go from it
    needs: Set[Name] | None = frozenset()  # what the interpreter may read besides, if it runs the block. None is all

    @property
    def successors(self) -> list[Label]:
        return [label for _, label in self.branches] + ([] if self.following is None else [self.following])

    @property
    def accesses(self) -> list[SpaceAccess]:
        return [each for operation in self.operations for each in operation.effects if isinstance(each, SpaceAccess)]

    def observed(self) -> Iterator[Term]:
        """The terms that matter, whichever registers do."""
        yield from (condition for condition, _ in self.branches)
        for operation in self.operations:
            for effect in operation.effects:
                yield from observed_by(effect)


class Graph(NamedTuple):
    lanes: int  # 32 or 64
    blocks: dict[Label, RecordedBlock]  # the kernel starts with the first
    register: Callable[[Name], Term]  # gives the type of each, and whether it varies
    entries: Set[Label] = frozenset()  # where waves may start, besides loops, barriers and what follows a STUCK block
    keeps_registers: bool = False  # somebody looks at those of a wave that has ended
    holds_garbage: Callable[[Name], bool] = lambda name: True  # at the start of the kernel


def kind_of(access: RecordedAccess) -> AccessKind:
    return AccessKind.ATOMIC if access.combine else AccessKind.STORE if access.data else AccessKind.LOAD


def observed_by(effect: Effect) -> list[Term]:
    if not isinstance(effect, SpaceAccess):
        return [] if isinstance(effect, WaveBarrier) else [effect.condition]
    record = effect.record
    return [record.address, *record.data] + ([] if record.active is None else [record.active])


def reach(terms: Iterable[Term], found: set[Term]) -> set[Name]:
    """Add to `found` all that the terms are made of. The result is the registers among what is new."""
    pending, names = list(terms), set()
    while pending:
        if (term := pending.pop()) not in found:
            found.add(term)
            pending += term.operands
            if term.primitive is Primitive.INPUT:
                names.add(term.parameter)
    return names
