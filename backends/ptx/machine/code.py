"""A function in the form that runs: steps over numbered registers ("slots"), in basic blocks."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from enum import Enum, auto
from functools import cached_property, lru_cache, reduce
from itertools import chain
from operator import or_
from typing import Any, NamedTuple, Protocol

from wavecheck.backends.ptx.machine.access import MemoryOperation
from wavecheck.backends.ptx.syntax.model import Function, Instruction, Variable
from wavecheck.backends.ptx.types import Type, Value
from wavecheck.backends.simt.ordering import WEAK

Registers = list[Value]
Run = Callable[[Any, Registers], Any]  # takes the `ThreadSet` that runs it
Words = Sequence[Sequence[Value]]  # of each argument or result

STACK_TOP = 0  # the slot that holds the first free address of local memory
WORD = 4  # arguments and results pass as words of this many bytes


class Action(Enum):
    """What a step does, for a compiler that cannot look into its `run`."""

    COMPUTE = auto()  # it is a definition, and takes terms as well as arrays
    ASK = auto()  # for a value that depends on the launch and on the thread's place in it
    READ_CLOCK = auto()
    FENCE = auto()
    JUMP = auto()
    BRANCH = auto()
    REPEAT = auto()
    RETURN = auto()
    EXIT = auto()


class Switch(NamedTuple):
    values: Sequence[int]  # of the selector, for each successor


class Meeting(Protocol):
    @property
    def name(self) -> str:
        """Threads meet at instructions of the same name."""


AnyAction = Action | MemoryOperation | Switch | Meeting | Function | None  # a function is called; None is anything else


class Step(NamedTuple):
    """Part of an instruction. The step that ends a block returns the next block, or None if the thread set stops."""

    run: Run
    reads: Sequence[int]
    writes: Sequence[int]
    instruction: Instruction | None
    action: AnyAction = None

    @property
    def polls(self) -> bool:
        """Whether it shows that the thread may be waiting for another."""
        action = self.action
        return (
            action.ordering != WEAK and bool(self.writes)
            if isinstance(action, MemoryOperation)
            else action is Action.FENCE
        )


@dataclass(eq=False, repr=False)
class Block:
    end: Step
    steps: list[Step] = field(default_factory=list)
    successors: list["Block"] = field(default_factory=list)
    length: int = 0  # in instructions
    is_costly: bool = False  # it pays to leave inactive threads out first
    rank: int = 0  # how many steps come before it. Of the blocks that threads wait at, the lowest runs first
    inputs: Sequence[int] = ()  # slots that it reads before it writes them, but for constants
    live: int = 0  # a bit for each slot that matters when it starts
    blank: Registers = field(default_factory=list)  # the routine's

    @property
    def end_rank(self) -> int:
        return self.rank + len(self.steps)

    @cached_property
    def kept(self) -> int:
        """If it ends in a call, a bit for each slot that must outlast that."""
        return self.successors[0].live & ~slot_bits(self.end.writes)

    @cached_property
    def program(self) -> list[tuple[Run, list[int]]]:
        """Each step with the slots that then cease to matter. Freeing those keeps the rest in the cache."""
        blank, live = self.blank, reduce(or_, (block.live for block in self.successors), 0)
        needed, program = dict.fromkeys(self.end.reads, True), []
        for run, reads, writes, _, _ in reversed(self.steps):
            dead = [
                slot for slot in (*reads, *writes) if blank[slot] is None and not needed.get(slot, live >> slot & 1)
            ]
            program.append((run, dead))
            needed |= dict.fromkeys(writes, False) | dict.fromkeys(reads, True)
        return program[::-1]


def slot_bits(slots: Iterable[int]) -> int:
    return reduce(or_, (1 << slot for slot in slots), 0)


@lru_cache(maxsize=256)
def slots_in(bits: int) -> list[int]:
    return [slot for slot, digit in enumerate(reversed(f"{bits:b}")) if digit == "1"]


@dataclass(eq=False, repr=False)
class Routine:
    function: Function
    entry: Block
    blocks: list[Block] = field(default_factory=list, kw_only=True)  # by rank
    blank: Registers = field(default_factory=list)  # the constants, and None in all other slots
    types: dict[int, Type] = field(default_factory=dict)  # of the slots that may be read unwritten
    parameters: list[list[int]] = field(default_factory=list)  # the words of each
    results: list[list[int]] = field(default_factory=list)
    frame_size: int = 0  # of its local memory
    frame_alignment: int = 1
    starts_zeroed: bool = False  # an unwritten register holds 0, and not garbage
    grows_stack: bool = False
    calls_pointers: bool = False
    names: dict[Variable | Function, None] = field(default_factory=dict)  # all that it calls or takes the address of
    length: int = 0  # in instructions

    @cached_property
    def passed(self) -> list[int]:
        """The slots that a call sets."""
        return [STACK_TOP, *chain(*self.parameters)]

    @cached_property
    def unwritten(self) -> list[int]:
        """The others that may be read before they are written."""
        return sorted(set(slots_in(self.entry.live)).difference(self.passed))

    @cached_property
    def garbage_slots(self) -> list[int]:
        return [] if self.starts_zeroed else self.unwritten
