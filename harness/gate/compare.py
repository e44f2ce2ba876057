"""Finds what changed between the baseline and a run."""

from collections import Counter
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from enum import Enum
from math import inf
from typing import NamedTuple, cast

from wavecheck.harness.gate.baseline import AcceptedFunction, Baseline, Compilations
from wavecheck.harness.gate.outcomes import OUTCOMES, LitOutcome
from wavecheck.harness.gate.shards import Run
from wavecheck.harness.suite.results import FunctionResult, TestResult

RESOURCES = ("vgprs", "sgprs", "scratch", "code_size", "executed")
DEFAULT_THRESHOLD = 5.0  # percent


class ChangeKind(Enum):
    """A kind of change, and whether it fails the gate. Reports list them in this order."""

    NEW_MISMATCH = "new mismatch", True
    INTERNAL_ERROR = "internal error", True
    NEW_FAILURE = "new failure", True
    NO_LONGER_VERIFIED = "no longer verified", True
    LESS_COMPARED = "less compared", True
    VANISHED = "vanished", True
    NOW_UNSUPPORTED = "now unsupported", True
    GREW = "grew", True
    FIXED = "fixed", False
    MISMATCH_UNCHECKED = "known mismatch no longer checked", False

    def __init__(self, label: str, blocks: bool) -> None:
        self.label = label
        self.blocks = blocks


class Finding(NamedTuple):
    kind: ChangeKind
    test: str
    summary: str
    evidence: str = ""  # a witness, or the CHECK line that failed


class ResourceChange(NamedTuple):
    test: str
    function: str
    resource: str
    before: int
    after: int

    @property
    def percent(self) -> float:
        return 100 * (self.after - self.before) / self.before if self.before else inf

    def __str__(self) -> str:
        share = f" ({self.percent:+.1f}%)" if self.before else ""
        return f"{self.resource} {self.before} -> {self.after}{share}"


@dataclass
class RunComparison:
    run: Run
    baseline: Baseline
    findings: list[Finding] = field(default_factory=list)
    changes: list[ResourceChange] = field(default_factory=list)
    known_failures: set[str] = field(default_factory=set)

    @property
    def holds(self) -> bool:
        return not any(finding.kind.blocks for finding in self.findings)

    def findings_by_test(self) -> dict[str, list[Finding]]:
        """Every test of the run or the baseline, those with the gravest findings first."""
        found: dict[str, list[Finding]] = {}
        for finding in self.findings:
            found.setdefault(finding.test, []).append(finding)
        return found | {name: [] for name in self.run if name not in found}

    def tally(self) -> str:
        counts = Counter(finding.kind.label for finding in self.findings)
        counts["known failure"] = len(self.known_failures)
        counts["new test"] = len(self.run.keys() - self.baseline["tests"].keys())
        return ", ".join(f"{label}: {count}" for label, count in {"tests": len(self.run), **+counts}.items())


def compare(run: Run, baseline: Baseline, thresholds: Mapping[str, float]) -> RunComparison:
    """`thresholds` gives the growth that each resource is allowed, in percent."""
    comparison = RunComparison(run, baseline)
    findings = comparison.findings
    findings += (
        Finding(ChangeKind.VANISHED, name, f"was {code}") for name, code in baseline["tests"].items() if name not in run
    )
    for name, test in run.items():
        before = baseline["tests"].get(name)
        kind = _status_change(before, test["code"])
        if kind:
            findings.append(Finding(kind, name, f"{before or 'new test'} -> {test['code']}", _evidence(test)))
        elif OUTCOMES[test["code"]] is LitOutcome.FAILED:
            comparison.known_failures.add(name)
        if kind is not ChangeKind.NOW_UNSUPPORTED:
            _compare_functions(comparison, test, baseline["functions"].get(name, {}), thresholds)
    order = {kind: rank for rank, kind in enumerate(ChangeKind)}
    findings.sort(key=lambda finding: (order[finding.kind], finding.test))
    return comparison


def _status_change(before: str | None, after: str) -> ChangeKind | None:
    was = OUTCOMES[before] if before else None
    match OUTCOMES[after]:
        case LitOutcome.FAILED if was is not LitOutcome.FAILED:
            return ChangeKind.NEW_FAILURE
        case LitOutcome.EXPECTED_FAILURE if was is LitOutcome.PASSED:
            return ChangeKind.NEW_FAILURE
        case LitOutcome.UNSUPPORTED if was not in (None, LitOutcome.UNSUPPORTED):
            return ChangeKind.NOW_UNSUPPORTED
        case LitOutcome.PASSED if was in (LitOutcome.FAILED, LitOutcome.EXPECTED_FAILURE):
            return ChangeKind.FIXED
    return None


def _evidence(test: TestResult) -> str:
    if check := test.get("failed_check"):
        return f"line {check['line']}: {check['message']}\n{check['text']}"
    return test["output"].strip() if test["code"] == "UNSUPPORTED" else ""


def _compare_functions(
    comparison: RunComparison, test: TestResult, accepted: Compilations, thresholds: Mapping[str, float]
) -> None:
    for flags, name, before, after in _pair_up(accepted, test.get("functions", [])):
        title = f"@{name} ({flags})" if flags else f"@{name}"
        if kind := _verdict_change(before["verdict"] if before else None, after["verdict"] if after else None):
            reason = after["reason"] or after["verdict"] if after else "not in this run"
            comparison.findings.append(
                Finding(kind, test["name"], f"{title}: {reason}", after["witness"] if after else "")
            )
        if before is None or after is None:
            continue
        gaps = [gap for gap in after.get("unchecked", ()) if gap not in before.get("unchecked", ())]
        if gaps and before["verdict"] == "verified" and comparison.baseline["version"] > 1:  # 1 did not list them
            comparison.findings.append(Finding(ChangeKind.LESS_COMPARED, test["name"], f"{title}: {'; '.join(gaps)}"))
        old, new = cast(dict[str, int], before), cast(dict[str, int], after["resources"])
        for resource in RESOURCES:
            if resource in old and resource in new and old[resource] != new[resource]:
                change = ResourceChange(test["name"], title, resource, old[resource], new[resource])
                comparison.changes.append(change)
                if change.percent > thresholds[resource]:
                    comparison.findings.append(Finding(ChangeKind.GREW, test["name"], f"{title}: {change}"))


def _pair_up(
    accepted: Compilations, functions: list[FunctionResult]
) -> Iterator[tuple[str, str, AcceptedFunction | None, FunctionResult | None]]:
    unmatched = {(flags, name): before for flags, by_name in accepted.items() for name, before in by_name.items()}
    for after in functions:
        flags, name = after["run"], after["name"]
        unmatched.pop((flags, name), None)
        yield flags, name, accepted.get(flags, {}).get(name), after
    for (flags, name), before in unmatched.items():
        yield flags, name, before, None


def _verdict_change(before: str | None, after: str | None) -> ChangeKind | None:
    if after == "error":  # nothing was judged, so there is nothing that a baseline could have accepted
        return ChangeKind.INTERNAL_ERROR
    if after == before:
        return None
    if after == "mismatch":
        return ChangeKind.NEW_MISMATCH
    if before == "verified":
        return ChangeKind.NO_LONGER_VERIFIED
    if before == "mismatch":
        return ChangeKind.FIXED if after == "verified" else ChangeKind.MISMATCH_UNCHECKED
    return None
