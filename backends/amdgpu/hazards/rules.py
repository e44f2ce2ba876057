"""The terms in which hazards are stated."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from enum import IntEnum
from typing import Self, TypeAlias

from wavecheck.backends.amdgpu.hazards.facts import ANYTHING, Facts
from wavecheck.backends.amdgpu.isa.model import Opcode
from wavecheck.backends.amdgpu.isa.units import Unit, unit_of

LONGEST_WAIT = 20  # wait states, after a matrix instruction of 16 passes on gfx950

Select: TypeAlias = Callable[[Facts], int]


class Certainty(IntEnum):
    PRECAUTION = 0  # only the built-in compiler keeps to it
    DISPUTED = 1  # every compiler must, but a program that does not may be run
    KNOWN = 2


@dataclass(frozen=True, eq=False)
class Occurrence:
    """Something that an instruction of some class does to a set of registers. If the set is empty, it does not."""

    applies_to: Callable[[Opcode], bool]
    registers: Select
    verb: str
    ended_by: tuple["Occurrence", ...] = ()  # each takes its own registers out of danger
    is_interlude: bool = False  # stands between two others, and leaves their registers as they are
    keeps_counting: bool = False  # the distance to the next event counts from the one before this
    joins: bool = False  # an interlude whose own registers are added to theirs
    may_coincide: bool = False  # one instruction may be both the event before and this one

    def until(self, *events: "Occurrence") -> Self:
        return replace(self, ended_by=events)

    def when(self, condition: Callable[[Facts], object]) -> Self:
        return replace(self, registers=lambda each: self.registers(each) if condition(each) else 0)

    def between(self, keeps_counting: bool = False, joins: bool = False) -> Self:
        return replace(self, is_interlude=True, keeps_counting=keeps_counting, joins=joins)

    def even_at_once(self) -> Self:
        return replace(self, may_coincide=True)


@dataclass(frozen=True)
class OpcodeClass:
    """A class of instructions. `|` joins two, and `-` takes one from another."""

    includes: Callable[[Opcode], bool]

    def __or__(self, other: Self) -> "OpcodeClass":
        return OpcodeClass(lambda opcode: self.includes(opcode) or other.includes(opcode))

    def __sub__(self, other: Self) -> "OpcodeClass":
        return OpcodeClass(lambda opcode: self.includes(opcode) and not other.includes(opcode))

    def does(self, verb: str, registers: Select) -> Occurrence:
        return Occurrence(self.includes, registers, verb)

    def reads(self, registers: int, slot: str = "") -> Occurrence:
        return self.does("reads", lambda each: (each.slots.get(slot, 0) if slot else each.reads) & registers)

    def writes(self, registers: int) -> Occurrence:
        return self.does("writes", lambda each: each.writes & registers)

    def touches(self, registers: int) -> Occurrence:
        return self.does("uses", lambda each: (each.reads | each.writes) & registers)

    def needs(self, registers: int) -> Occurrence:
        """It depends on registers that are not among its operands."""
        return self.does("reads", lambda _: registers)

    @property
    def runs(self) -> Occurrence:
        return self.does("", lambda _: ANYTHING)


def in_unit(unit: Unit) -> OpcodeClass:
    return OpcodeClass(lambda opcode: unit_of(opcode) is unit)


def encoded_as(*encodings: str) -> OpcodeClass:
    return OpcodeClass(lambda opcode: opcode.encoding in encodings)


def having(trait: str) -> OpcodeClass:
    return OpcodeClass(lambda opcode: opcode.has(trait))


def named(*stems: str) -> OpcodeClass:
    """The operations whose names start so."""
    return OpcodeClass(lambda opcode: opcode.operation.startswith(stems))


class Hazard:
    """Things that are dangerous if they come in this order on the same registers.

    The last two are the producer and the consumer. Distance is in wait states, unless `counts` says what each
    instruction adds to it. With no `wait_states`, no distance is enough, and only what ends the producer helps.
    `remedy` is such an instruction. `on` lists the features that a processor must have, or with `!` lack.
    """

    def __init__(
        self,
        name: str,
        *events: Occurrence,
        on: str,
        wait_states: int | Callable[[Facts, Facts], int] | None = None,
        counts: Select | None = None,
        within: int | None = None,  # the distance that ends each event before the producer
        remedy: str = "",
        overlap: int = 1,  # how many of the registers the consumer must use
        certainty: Certainty = Certainty.KNOWN,
    ) -> None:
        self.name, self.events, self.features, self.certainty = name, events, on.split(), certainty
        self.wait_states, self.counts, self.remedy, self.overlap = wait_states, counts, remedy, overlap
        longest = LONGEST_WAIT if callable(wait_states) else wait_states
        self.lifetimes = [longest if each.keeps_counting and not within else within for each in events[1:-1]] + [
            longest
        ]


@dataclass(frozen=True, eq=False)
class Restriction:
    """What one instruction must not do. No wait helps."""

    name: str
    opcodes: OpcodeClass
    is_broken_by: Callable[[Facts], object]
    on: str
    certainty: Certainty = Certainty.KNOWN
