"""The report for a terminal or a CI log."""

from textwrap import indent

from wavecheck.harness.gate.compare import RunComparison
from wavecheck.harness.gate.reports.text import printable


def render(comparison: RunComparison) -> str:
    lines = []
    for finding in comparison.findings:
        lines.append(f"{finding.kind.label}: {finding.test}: {finding.summary}\n")
        if finding.evidence:
            lines.append(indent(finding.evidence.rstrip(), "    ") + "\n")
    return printable("".join(lines))
