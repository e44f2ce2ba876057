"""What the prover and a target exchange. As in `trials.py`, the target never sees what the IR computes."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Protocol

from wavecheck.backends.smt.formulas import Formula
from wavecheck.backends.smt.memory import SymbolicMemory
from wavecheck.backends.trials import Space, Trials


@dataclass(frozen=True)
class SymbolicInputs:
    """Those of one work-item."""

    arguments: list[list[Formula]]  # the leaves of each
    item_id: Sequence[Formula]  # x, y and z, of 32 bits like the next two
    group_id: Sequence[Formula]
    lane: Formula


@dataclass
class Behaviour:
    """What the code does for that work-item, besides what it leaves in memory."""

    returned: list[Formula] = field(default_factory=list)  # leaves, with the extension that an attribute promises
    # The inline asm statements that have effects, in order: the name, the condition, and each operand's dwords.
    effects: list[tuple[str, Formula, list[Formula]]] = field(default_factory=list)
    duties: list[Formula] = field(default_factory=list)  # it does not fault, and keeps its calling convention
    duties_to_others: list[Formula] = field(default_factory=list)  # it leaves inactive lanes alone


# (space, address, the condition of the access) -> an address that is equal on that condition
Simplify = Callable[[Space, Formula, Formula], Formula]


class SymbolicSubject(Protocol):
    """A target's `open_proof(subject, inputs, premises, trials_for)` gives one, or raises Unsupported."""

    arguments: list[list[Formula]]  # as the inputs have them, but for pointers that the target chooses
    reserved: Sequence[range]  # global addresses that are the launch's own, in ascending order

    def launch_value(self, intrinsic: str) -> Formula | None: ...

    def fixed_byte(self, space: Space, address: int) -> Formula | None:
        """What the launch or the loader put there."""

    def is_read_only(self, space: Space, address: int) -> bool: ...

    def run(self, memories: Mapping[Space, SymbolicMemory], simplify: Simplify) -> Behaviour:
        """A cell of these memories is one byte."""


# (arguments' leaves, item id, group id) -> one trial with that one work-item
TrialsFor = Callable[[list[list[int]], Sequence[int], Sequence[int]], Trials]
