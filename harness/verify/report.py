"""Records as the terminal and `--json` show them."""

import json
from collections import Counter
from collections.abc import Sequence
from dataclasses import asdict

from wavecheck.harness.verify.records import Record

JSON_VERSION = 1


def as_json(records: Sequence[Record]) -> str:
    return json.dumps({"version": JSON_VERSION, "functions": [asdict(record) for record in records]}, indent=1)


def describe(record: Record, path: str) -> str:
    if record.verdict == "mismatch":
        return record.witness
    start = f"{path}:{record.line}: {record.verdict} @{record.name}"
    if record.verdict == "skipped":
        return f"{start}: {record.reason}"
    trials = f"{record.trials} trial{'s' * (record.trials != 1)}"
    if not record.compared:
        return f"{start}: {trials}, no result and no store, so only its return to the caller was checked"
    return f"{start}: {trials}, {'compared exactly' if record.exact else 'floats within what the IR allows'}"


def summary(records: Sequence[Record]) -> str:
    counts = Counter(record.verdict for record in records)
    mismatches = f"{counts['mismatch']} mismatch{'es' * (counts['mismatch'] != 1)}"
    return f"{counts['verified']} verified, {mismatches}, {counts['skipped']} skipped"
