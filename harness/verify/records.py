"""What `verify` is asked, and what it answers."""

from collections.abc import Callable, Collection
from dataclasses import dataclass, field
from typing import Literal

Verdict = Literal["verified", "mismatch", "skipped", "error"]  # an error is a failure of ours


@dataclass(frozen=True)
class Effort:
    """Which functions to try, and how."""

    functions: Collection[str] | None = None  # None for all
    seed: int = 0
    trials: int | None = None  # None to choose by the size of the code
    explain: bool = True  # False leaves `witness` empty, which makes a mismatch cheaper
    replay: str = ""  # the command that a witness extends with `--function` and `--seed`
    trace: Callable[[str], None] | None = None  # takes each instruction of a witness
    prove: bool = False  # ask a solver about each function that the trials verify


@dataclass
class Record:
    """The verdict on one function."""

    name: str
    verdict: Verdict
    reason: str = ""  # the kind of mismatch or obstacle; equal kinds have equal reasons
    line: int = 0  # of the definition
    witness: str = ""  # a mismatch, ready to print
    trials: int = 0  # that counted
    compared: int = 0  # results, arguments of calls and bytes of memory, in all those trials
    exact: bool = True  # False if the IR left some float open and a range was accepted
    # Those known of: vgprs, sgprs, scratch, code_size, instructions, and executed (by a wave, on average).
    resources: dict[str, int] = field(default_factory=dict)
    unchecked: list[str] = field(default_factory=list)  # the parts of a verified function that were not compared
    warnings: list[str] = field(default_factory=list)  # requests of the IR that the compiler openly missed
    proved: bool = False  # it agrees for every input. If a proof was tried and failed, `reason` says why
