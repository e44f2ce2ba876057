"""Asks whether a compiler gets some IR wrong, and says how in words that stay the same while the IR shrinks."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Literal, NamedTuple

from wavecheck.backends.errors import Refusal
from wavecheck.backends.ir.isolate import Crash
from wavecheck.backends.ir.reader import read_module
from wavecheck.harness.toolchain import CompileOptions, Toolchain
from wavecheck.harness.verify.module import verify_source
from wavecheck.harness.verify.records import Effort

# What differs between two reports of one crash: addresses, names, numbers, and the operands of a node.
_INCIDENTAL = re.compile(r"(?<== )(\w+).*|\(?in function.*|\b0x[0-9a-f]+\b|\bt?\d+\b|[%@][-\w$.]+")


@dataclass(frozen=True)
class Case:
    """IR, and how to compile and verify it."""

    source: str
    path: str
    toolchain: Toolchain
    options: CompileOptions
    function: str | None = None  # None for all
    seed: int = 0

    def with_flags(self, *flags: str) -> "Case":
        return replace(self, options=replace(self.options, flags=(*self.options.flags, *flags)))

    @property
    def compiler(self) -> str:
        return "the built-in compiler" if self.toolchain.name == "builtin" else f"LLVM {self.toolchain.release}"


class CompilerOutcome(NamedTuple):
    kind: Literal["mismatch", "crash", "right", "unknown", "error"]  # an error is a failure of ours
    reason: str = ""
    function: str | None = None  # that has the mismatch
    witness: str = ""

    @property
    def is_fault(self) -> bool:
        return self.kind in ("mismatch", "crash")

    @property
    def symptom(self) -> tuple[str, str]:
        """Equal for faults of the same kind."""
        return self.kind, _INCIDENTAL.sub(r"\1", self.reason) if self.kind == "crash" else self.reason

    def __str__(self) -> str:
        if self.kind == "mismatch":
            return f"mismatch in @{self.function}: {self.reason}"
        return {"crash": self.reason, "right": "verified"}.get(self.kind, f"no verdict: {self.reason}")


def examine(case: Case, *, explain: bool = False) -> CompilerOutcome:
    """Raises InputError if the text is not valid IR, or the compiler refuses the flags."""
    effort = Effort([case.function] if case.function else None, case.seed, explain=explain)
    records = verify_source(case.source, case.path, case.toolchain, case.options, effort)
    if wrong := [record for record in records if record.verdict == "mismatch"]:
        record = min(wrong, key=lambda each: each.resources.get("instructions", 0))
        return CompilerOutcome("mismatch", record.reason, record.name, record.witness)
    reasons = [record.reason for record in records if record.verdict != "verified"]
    # `verify` steps round a crash, to judge the other functions.
    if any("crashed" in reason for reason in reasons) and (crash := crash_of(case)):
        return crash
    if errors := [record.reason for record in records if record.verdict == "error"]:
        return CompilerOutcome("error", errors[0])
    if len(reasons) < len(records):
        return CompilerOutcome("right")
    return CompilerOutcome("unknown", reasons[0] if reasons else "no function is defined")


def crash_of(case: Case) -> CompilerOutcome | None:
    try:
        case.toolchain.compile(case.source, case.path, case.options.resolved(case.source))
    except Crash as crash:
        return CompilerOutcome("crash", crash.message)
    except Refusal:
        pass
    return None


def attempt(case: Case, *, explain: bool = False) -> CompilerOutcome:
    """For a case that we made ourselves, and that may well be invalid."""
    try:
        return examine(case, explain=explain)
    except Refusal as refusal:
        return CompilerOutcome("unknown", refusal.message)


def shows(case: Case, fault: CompilerOutcome) -> bool:
    """Whether the case is valid IR with a fault of the same kind."""
    if fault.kind == "mismatch":
        return attempt(case).symptom == fault.symptom
    try:
        read_module(case.source, case.path, case.options.triple or None)
    except Refusal:
        return False
    crash = crash_of(case)
    return crash is not None and crash.symptom == fault.symptom


def first_fault(cases: Sequence[Case]) -> tuple[Case, CompilerOutcome]:
    """The first case that has a fault, narrowed to the function to blame. Failing that, the first with a verdict."""
    seen = []
    for case in cases:
        outcome = examine(case)
        if outcome.is_fault:
            return replace(case, function=outcome.function), outcome
        seen.append((case, outcome))
    return min(seen, key=lambda pair: pair[1].kind != "right")
