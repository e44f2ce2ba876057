"""What the prover and a target exchange. As in `trials.py`, the target never sees what the IR computes."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Protocol

from wavecheck.backends.accesses import Access
from wavecheck.backends.history import Event, History
from wavecheck.backends.ir.model import Instruction
from wavecheck.backends.smt.formulas import Formula
from wavecheck.backends.smt.lanes import Lanes
from wavecheck.backends.smt.premises import Case
from wavecheck.backends.trials import Space, Trials

NO_USE = 0  # the key of a stand-in that the IR does not use


@dataclass(frozen=True)
class SymbolicInputs:
    """Those of one work-item."""

    arguments: list[list[Formula]]  # the leaves of each
    item_id: Sequence[Formula]  # x, y and z, of 32 bits like the next two
    group_id: Sequence[Formula]
    lanes: Lanes


@dataclass
class Behaviour:
    """What the code does for that work-item, besides what it leaves in memory."""

    returned: list[Formula]  # leaves, with the extension that an attribute promises
    duties: list[Formula]  # it does not fault, and keeps its calling convention
    duties_to_others: list[Formula]  # it leaves inactive lanes alone
    frame: range  # the private addresses that it may use for itself
    lds: range  # the local addresses that it has


class CodesMemory(Protocol):
    """A store or an atomic gives `change`, from the bytes that it finds to those that it leaves."""

    accesses: list[Access]  # so far. A target adds its barriers itself

    def access(self, access: Access, change: Callable[[Formula], Formula] | None = None) -> Formula:
        """What it finds."""

    def overwrite(self, space: Space, happens: Formula, address: Formula, data: Formula) -> None:
        """As others may, which is no access of the code's."""

    def aim(self, access: Access, executes: Formula) -> None:
        """Before a global access. If it is at an undefined pointer, it is assumed to happen wherever it executes."""


class CodesStandIns(Protocol):
    """As in the trials, a use gives a key, from which both sides draw its results."""

    def ask(self, name: str, happens: Formula, operands: Sequence[Formula]) -> int: ...

    def perform(self, channel: str, name: str, happens: Formula, operands: Sequence[Formula]) -> int: ...

    def due(self, channel: str) -> Instruction | None:
        """That of the IR's next effect, by the order in which both sides are laid out."""

    def fits(self, key: int, operands: Sequence[Formula]) -> Formula:
        """Whether they are those of the use that gave a key."""


class SymbolicSubject(Protocol):
    """A target's `open_proof(subject, inputs, premises, trials_for)` gives one, or raises Unsupported."""

    arguments: list[list[Formula]]  # as the inputs have them, but for pointers that the target chooses
    reserved: Sequence[range]  # global addresses that are the launch's own, in ascending order
    paths: Sequence[Formula]  # after a run: the conditions about which `history` asks

    def other_seeds(self) -> list[int]:
        """The seed of its trials places the stack. These give the other places that need a proof of their own."""

    def launch_value(self, intrinsic: str) -> Formula | None: ...

    def fixed_byte(self, space: Space, address: int) -> Formula | None:
        """What the launch or the loader put there."""

    def is_read_only(self, space: Space, address: int) -> bool: ...

    def run(self, memory: CodesMemory, stand_ins: CodesStandIns) -> Behaviour: ...

    def history(self, case: Case, events: Sequence[tuple[Access, Event]]) -> History:
        """Of the run, in one case. Each access that happens comes with an event, which has a made-up address."""


# (arguments' leaves, item id, group id) -> one trial with that one work-item
TrialsFor = Callable[[list[list[int]], Sequence[int], Sequence[int]], Trials]
