"""A function in the form that runs: steps over numbered registers ("slots"), in basic blocks."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import TYPE_CHECKING, Any, NamedTuple

from wavecheck.backends.ptx.syntax.model import Function, Instruction, Variable
from wavecheck.backends.ptx.types import Type, Value

if TYPE_CHECKING:
    from wavecheck.backends.ptx.machine.strand import Strand

Registers = list[Value]
Run = Callable[["Strand", Registers], Any]

STACK_TOP = 0  # the slot that holds the first free address of local memory
WORD = 4  # arguments and results pass as words of this many bytes


class Step(NamedTuple):
    """Part of an instruction. The step that ends a block returns the next block, or None if the strand stops."""

    run: Run
    reads: Sequence[int]
    writes: Sequence[int]
    instruction: Instruction | None


@dataclass(eq=False, repr=False)
class Block:
    end: Step
    steps: list[Step] = field(default_factory=list)
    successors: list["Block"] = field(default_factory=list)
    length: int = 0  # in instructions
    is_costly: bool = False  # it pays to leave inactive threads out first
    rank: int = 0  # of the blocks that threads wait at, the lowest runs first
    constants: set[int] = field(default_factory=set)  # the routine's slots that never change
    inputs: set[int] = field(default_factory=set)  # slots that it reads before it writes them
    live: set[int] = field(default_factory=set)  # slots that matter when it starts

    @cached_property
    def program(self) -> list[tuple[Run, list[int]]]:
        """Each step with the slots that then cease to matter. Freeing those keeps the rest in the cache."""
        needed = self.constants.union(self.end.reads, *(block.live for block in self.successors))
        program = []
        for run, reads, writes, _ in reversed(self.steps):
            program.append((run, [slot for slot in (*reads, *writes) if slot not in needed]))
            needed.difference_update(writes)
            needed.update(reads)
        return program[::-1]


@dataclass(eq=False, repr=False)
class Routine:
    function: Function
    entry: Block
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
