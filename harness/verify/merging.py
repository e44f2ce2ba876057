"""One record for each function, from those of several compilations."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace

from wavecheck.harness.verify.records import Record

_GRAVEST_FIRST = ("error", "mismatch", "verified", "skipped")


def merged(runs: Mapping[str, Sequence[Record]]) -> Iterator[Record]:
    """The gravest verdict stands. A verified function lists, as unchecked, each run that left something out."""
    by_name: defaultdict[str, dict[str, Record]] = defaultdict(dict)
    for heading, records in runs.items():
        for record in records:
            by_name[record.name][heading] = record
    for own in by_name.values():
        gravest = min(own.values(), key=lambda record: _GRAVEST_FIRST.index(record.verdict))
        gaps = [
            f"{heading}: {gap}"
            for heading, record in own.items()
            for gap in ([record.reason] if record.verdict == "skipped" else record.unchecked)
        ]
        yield replace(gravest, unchecked=gaps) if gravest.verdict == "verified" and len(own) > 1 else gravest
