"""Mutate the compiler's output, keep the mutants that change behaviour, and see how many the CHECK lines catch.

Exits 1 if a file scores below --min-score, or has no such mutant.
"""

import json
import sys
from collections.abc import Iterator
from typing import Any

from tqdm import tqdm

from wavecheck.backends.errors import Place, Refusal, diagnostic
from wavecheck.harness.author.audit import DEFAULT_MUTANTS, Audit, Survivor, audit_file
from wavecheck.harness.author.testfile import find_test_files
from wavecheck.tools.flags import Flags
from wavecheck.tools.target_flags import TOOLCHAINS

JSON_VERSION = 1
LINES_SHOWN = 5  # of advice, for each file
SURVIVORS_SHOWN = 3  # for each of those


def share(text: str) -> float:
    """0.8, 80 and 80% are the same."""
    value = float(text.removesuffix("%"))
    if not 0 <= value <= 100:
        raise ValueError(text)
    return value / 100 if value > 1 or text.endswith("%") else value


def main(argv: list[str]) -> int:
    flags = Flags("audit", __doc__)
    add = flags.add_argument
    add("files", nargs="+", metavar="FILE", help="tests, or folders of them")
    add("--toolchain", default="builtin", metavar="T", help=TOOLCHAINS)
    add("--min-score", type=share, default=0.0, metavar="S", help="the least share to be caught: 0.8, 80 or 80%%")
    add("--mutants", type=int, default=DEFAULT_MUTANTS, metavar="N", help="to try for each file (default: %(default)s)")
    add("--seed", type=int, default=0, help="chooses the mutants and the inputs (default: 0)")
    add("--all", action="store_true", help="show every survivor, and not just those that matter most")
    add("--json", action="store_true", help="print the counts and the survivors as JSON")
    given = flags.parse_intermixed_args(argv)
    if given.seed < 0 or given.mutants < 1:
        flags.error("--seed must not be negative, and --mutants must be positive")
    audits, status = {}, 0
    for file in find_test_files(given.files, {"toolchain": given.toolchain}):
        try:
            with tqdm(desc=file.path, total=given.mutants, unit=" mutants", disable=None, leave=False, delay=1) as bar:
                audit = audits[file.path] = audit_file(file, given.mutants, given.seed, bar.update)
        except Refusal as refusal:
            print(refusal, file=sys.stderr)
            status = 2
            continue
        if not given.json:
            print(*_describe(file.path, audit, given.all), sep="\n", flush=True)
        if complaint := _complaint(audit, given.min_score):
            print(diagnostic("error", complaint, Place(file.path)), file=sys.stderr)
            status = status or 1
    if given.json and audits:
        print(json.dumps(_as_json(audits), indent=1))
    return status


def _complaint(audit: Audit, least: float) -> str | None:
    if audit.errors:
        return audit.errors[0]
    if not audit.mutants:
        return "nothing was measured: no mutant was seen to change behaviour"
    score = audit.caught / audit.mutants
    return f"the score of {score:.1%} is below {least:.1%}" if score < least else None


def _describe(path: str, audit: Audit, everything: bool) -> Iterator[str]:
    groups = audit.ranked()
    for survivors in groups if everything else groups[:LINES_SHOWN]:
        yield from _describe_survivors(path, survivors, None if everything else SURVIVORS_SHOWN)
    if rest := sum(map(len, () if everything else groups[LINES_SHOWN:])):
        yield f"{path}: {rest} more survive; --all shows them"
    for run, function, reason in audit.unaudited:
        yield f"{path}:{run}: not audited: {f'@{function}' if function else 'this RUN line'}: {reason}"
    score = f" ({audit.caught / audit.mutants:.1%})" if audit.mutants else ""
    unrunnable = audit.tried - audit.mutants - audit.equivalent
    yield f"{path}: caught {audit.caught} of {audit.mutants} mutants that change behaviour{score}"
    yield f"  {audit.tried} tried: {audit.equivalent} changed nothing, and {unrunnable} could not be assembled or run"


def _describe_survivors(path: str, survivors: list[Survivor], most: int | None) -> Iterator[str]:
    """Those that the same line would catch."""
    first, count = survivors[0], len(survivors)
    subject = f"{count} mutants survive" if count > 1 else "a mutant survives"
    yield f"{path}:{first.line}: {subject} in @{first.function} (RUN line {first.run})"
    for survivor in survivors[:most]:
        original = " / ".join(survivor.original)
        change = {"drop": f"without {original}", "swap": f"{original} swapped"}
        yield f"  {change.get(survivor.kind) or f'{original} -> {survivor.mutated[0]}'}  ({survivor.effect})"
    if advice := first.advice:
        where = f"{'replace line' if advice.replaces else 'add after line'} {advice.line}"
        proviso = f", under a prefix that only RUN line {first.run} has" * advice.needs_own_prefix
        yield f"  to catch {'them' if count > 1 else 'it'}, {where}{proviso}:"
        yield from (f"    {line}" for line in advice.text.split("\n"))
    else:
        yield "  no one more directive helps here; `wavecheck update --force` checks every instruction"


def _as_json(audits: dict[str, Audit]) -> dict[str, Any]:
    def counts(*audits: Audit) -> dict[str, Any]:
        totals = {
            name: sum(getattr(each, name) for each in audits) for name in ("mutants", "caught", "tried", "equivalent")
        }
        return {**totals, "score": totals["caught"] / totals["mutants"] if totals["mutants"] else None}

    return {
        "version": JSON_VERSION,
        **counts(*audits.values()),
        "files": [{"path": path, **counts(audit)} for path, audit in audits.items()],
        "survivors": [
            {"path": path, **survivor._asdict(), "advice": survivor.advice and survivor.advice._asdict()}
            for path, audit in audits.items()
            for survivor in audit.survivors
        ],
        "unaudited": [{"path": path, **each._asdict()} for path, audit in audits.items() for each in audit.unaudited],
    }
