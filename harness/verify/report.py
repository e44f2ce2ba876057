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
    warnings = (f"{path}:{record.line}: warning: @{record.name} {warning}" for warning in record.warnings)
    return "\n".join([record.witness if record.verdict == "mismatch" else _outcome(record, path), *warnings])


def _outcome(record: Record, path: str) -> str:
    start = f"{path}:{record.line}: {'error in' if record.verdict == 'error' else record.verdict} @{record.name}"
    if record.verdict != "verified":
        return f"{start}: {record.reason}"
    if not record.compared:
        how = "no result and no store, so only its calling convention and its claims were checked"
    else:
        how = "compared exactly" if record.exact else "floats within what the IR allows"
    if record.proved or record.reason:
        how += "; proved for all inputs" if record.proved else f"; not proved: {record.reason}"
    unchecked = "".join(f"\n  not compared: {part}" for part in record.unchecked)
    return f"{start}: {record.trials} trial{'s' * (record.trials != 1)}, {how}{unchecked}"


def summary(records: Sequence[Record]) -> str:
    counts, partly = Counter(record.verdict for record in records), sum(bool(each.unchecked) for each in records)
    proved = sum(each.proved for each in records)
    parts = [
        f"{counts['verified']} verified" + f" ({proved} proved)" * bool(proved) + f" ({partly} in part)" * bool(partly),
        f"{counts['mismatch']} mismatch{'es' * (counts['mismatch'] != 1)}",
        f"{counts['skipped']} skipped",
    ]
    return ", ".join(parts + [f"{counts['error']} error{'s' * (counts['error'] != 1)}"] * bool(counts["error"]))


def passes(records: Sequence[Record], *, strict: bool = False) -> bool:
    """Whether something was verified and nothing failed. With `strict`, all of every function must be verified."""
    verdicts = {record.verdict for record in records}
    if strict:
        return verdicts == {"verified"} and not any(record.unchecked for record in records)
    return "verified" in verdicts and verdicts <= {"verified", "skipped"}
