"""One self-contained page: a chart of resource changes and a filterable table of tests."""

import heapq
from typing import NamedTuple

from jinja2 import Environment, PackageLoader, StrictUndefined

from wavecheck.harness.gate.compare import Finding, ResourceChange, RunComparison
from wavecheck.harness.gate.reports.text import headline, printable
from wavecheck.harness.suite.results import TestResult

CHART_BARS = 20
LONGEST_BAR = 200.0  # percent; growth from zero has no percentage, and would hide every other bar


class ReportRow(NamedTuple):
    name: str
    group: str
    before: str
    test: TestResult | None
    findings: list[Finding]


class Bar(NamedTuple):
    change: ResourceChange
    length: float  # as a share of the longest


def render(comparison: RunComparison) -> str:
    environment = Environment(
        loader=PackageLoader(__package__, "page"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    rows = [
        ReportRow(
            name,
            _group(comparison, name, found),
            comparison.baseline["tests"].get(name, ""),
            comparison.run.get(name),
            found,
        )
        for name, found in comparison.findings_by_test().items()
    ]
    template = environment.get_template("report.jinja")
    page = template.render(comparison=comparison, headline=headline(comparison), rows=rows, bars=_bars(comparison))
    return printable(page)


def _group(comparison: RunComparison, name: str, findings: list[Finding]) -> str:
    if findings:
        return "blocking" if findings[0].kind.blocks else "noted"
    return "known" if name in comparison.known_failures else "quiet"


def _bars(comparison: RunComparison) -> list[Bar]:
    def size(change: ResourceChange) -> float:
        return min(abs(change.percent), LONGEST_BAR)

    largest = heapq.nlargest(CHART_BARS, comparison.changes, key=size)
    bars = [Bar(change, size(change) / size(largest[0])) for change in largest]
    return sorted(bars, key=lambda bar: -bar.change.percent)
