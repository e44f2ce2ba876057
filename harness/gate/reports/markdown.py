"""A summary for a pull request. Users' text only ever appears as code, so it cannot become markup or a mention."""

import re

from wavecheck.harness.gate.compare import Finding, RunComparison
from wavecheck.harness.gate.reports.text import headline, printable

SIZE_LIMIT = 60_000  # GitHub refuses comments of over 65,536 characters
TEXT_LIMIT = 2_000


def render(comparison: RunComparison) -> str:
    page = f"## {headline(comparison)}\n\n{comparison.tally()}\n"
    kind = None
    for shown, finding in enumerate(comparison.findings):
        heading = "" if finding.kind is kind else f"\n### {finding.kind.label.capitalize()}\n\n"
        kind = finding.kind
        item = heading + printable(_item(finding))
        if len(page) + len(item) > SIZE_LIMIT:
            return f"{page}\n{len(comparison.findings) - shown} more findings are in the other reports.\n"
        page += item
    return page


def _item(finding: Finding) -> str:
    item = f"- {_code(finding.test)}: {_code(finding.summary)}\n"
    if finding.evidence:
        evidence = finding.evidence[:TEXT_LIMIT].rstrip()
        fence = "``" + _longer_than_any_backticks(evidence)
        item += "".join(f"  {line}\n" for line in (fence, *evidence.split("\n"), fence))
    return item


def _code(text: str) -> str:
    ticks = _longer_than_any_backticks(text)
    line = text[:TEXT_LIMIT].replace("\n", " ")
    return f"{ticks} {line} {ticks}"


def _longer_than_any_backticks(text: str) -> str:
    return max(re.findall("`+", text), key=len, default="") + "`"
