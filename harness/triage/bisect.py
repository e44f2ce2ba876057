"""Finds the pass that brings a fault in, by a binary search over llc's `-opt-bisect-limit`."""

import re
from collections.abc import Callable
from dataclasses import replace
from typing import NamedTuple

from wavecheck.backends.errors import Place, Refusal, Unsupported
from wavecheck.backends.ir.reader import read_module
from wavecheck.harness.triage.faults import Case, CompilerOutcome, attempt, shows
from wavecheck.harness.verify.isolation import with_only

NO_LIMIT = 1_000_000_000
_RUN = re.compile(r"^BISECT: (?:NOT )?running pass \(\d+\) (.*?) on (.*)", re.MULTILINE)
_DUMP = re.compile(r"\*\*\* IR Dump After (.*) \(([-\w]+)\) \*\*\*")
_SELECTION = re.compile(r"isel$|^instruction-select$|Instruction ?Select")


class PassRun(NamedTuple):
    limit: int  # the least -opt-bisect-limit at which it runs
    name: str
    unit: str  # as llc says it: `function (f)`

    @property
    def selects_instructions(self) -> bool:
        return bool(_SELECTION.search(self.name))


class Blame(NamedTuple):
    """`suspects` is empty if the fault needs no optional pass. It has several if some limits gave no verdict."""

    suspects: list[PassRun]
    total: int
    is_whole_file: bool  # False if the limits count the passes of one function and its callees alone


def find_pass(case: Case, fault: CompilerOutcome, on_attempt: Callable[[], object] = lambda: None) -> Blame:
    alone = _alone(case, fault)
    runs = _pass_runs(alone, fault)

    def judge(limit: int) -> bool | None:
        on_attempt()
        outcome = attempt(alone.with_flags(f"-opt-bisect-limit={limit}"))
        if outcome.kind == fault.kind and (fault.kind == "mismatch" or outcome.symptom == fault.symptom):
            return True
        return False if outcome.kind == "right" or fault.kind == "crash" else None

    # A pipeline that is cut short may crash. As `git bisect skip` does, try the limits nearby.
    good, bad, unknown = -1, len(runs), set[int]()
    while untried := set(range(good + 1, bad)) - unknown:
        limit = min(untried, key=lambda each: each if good < 0 and not unknown else abs(2 * each - good - bad))
        verdict = judge(limit)
        if verdict is None:
            unknown.add(limit)
        else:
            good, bad = (good, limit) if verdict else (limit, bad)
    return Blame(runs[max(good, 0) : bad], len(runs), alone.source == case.source)


def _alone(case: Case, fault: CompilerOutcome) -> Case:
    """Other functions only add passes to search."""
    module = read_module(case.source, case.path, case.options.triple or None)
    case = replace(case, options=case.options.resolved(case.source))
    if case.function:
        alone = replace(case, source=with_only(module, [module.functions[case.function]]))
        if alone.source != case.source and shows(alone, fault):
            return alone
    return case


def _messages(case: Case, *flags: str) -> str | None:
    try:
        return case.toolchain.compile(case.source, case.path, case.with_flags(*flags).options).messages
    except Refusal:
        return None


def _pass_runs(case: Case, fault: CompilerOutcome) -> list[PassRun]:
    """Passes that are left out are listed too, so a limit that avoids a crash still gives nearly all of them."""
    for limit in (NO_LIMIT, 0):
        flag = f"-opt-bisect-limit={limit}"
        if (messages := _messages(case, flag)) is not None:
            runs = _RUN.findall(messages)
            # Before LLVM 22, this list has descriptions. The headings of dumps give the name that goes with each.
            described = any(" " in name for name, _ in runs)
            names = dict(_DUMP.findall(_messages(case, flag, "-print-after-all") or "")) if described else {}
            return [PassRun(at, names.get(name, name), unit) for at, (name, unit) in enumerate(runs, 1)]
    if shows(case.with_flags("-opt-bisect-limit=0"), fault):
        return []
    raise Unsupported(f"{case.compiler} does not take -opt-bisect-limit", Place(case.path))
