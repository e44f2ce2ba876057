"""What `wavecheck test` prints after lit's own summary. Each function gives pieces of text that end their lines."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

from lit import Test

from wavecheck.harness.suite.results import FunctionResult

CAUSES_SHOWN = 20
TESTS_SHOWN = 3  # for each cause
FUNCTIONS_SHOWN = 3  # for each of those
_CULPRIT = re.compile(r"\n.*\.s:\d+: +(?:@!?\S+ +)?([a-z][\w.]*)")  # the first instruction that a witness names
_ENCODING = re.compile(r"_(e32|e64|sdwa|dpp)$")

Entry = tuple[str, str, str]  # a cause, a test, and a function of it or nothing


def functions_of(tests: Sequence[Any]) -> Iterator[tuple[str, FunctionResult]]:
    """Each with the name of its test."""
    for test in tests:
        yield from ((_name(test), function) for function in getattr(test.result, "functions", None) or ())


def unsupported(tests: Sequence[Any]) -> Iterator[str]:
    left_out = (test for test in tests if test.result.code is Test.UNSUPPORTED)
    return _by_cause(
        "Unsupported tests", ((test.result.output.partition("\n")[0], _name(test), "") for test in left_out)
    )


def verdicts(tests: Sequence[Any]) -> Iterator[str]:
    functions = list(functions_of(tests))
    counts = Counter(function["verdict"] for _, function in functions)
    errors = f", {counts['error']} with an internal error" * bool(counts["error"])
    proofs = sum("proved" in function for _, function in functions)
    yield f"\nFunctions: {counts['verified']} verified, {counts['mismatch']} mismatched, {counts['skipped']} skipped"
    yield f"{errors}\n" + f"Proved for all inputs: {proofs}\n" * bool(proofs)
    for title, verdict in (("Skipped functions", "skipped"), ("Mismatches", "mismatch"), ("Internal errors", "error")):
        chosen = ((test, function) for test, function in functions if function["verdict"] == verdict)
        yield from _by_cause(title, ((_cause(function), test, function["name"]) for test, function in chosen))
    gaps = ((gap, test, function["name"]) for test, function in functions for gap in function.get("unchecked", ()))
    yield from _by_cause("Not compared, in verified functions", gaps)


def _name(test: Any) -> str:
    return "/".join(test.path_in_suite)


def _cause(function: FunctionResult) -> str:
    has_one = function["verdict"] == "mismatch" and function["reason"] != "endless loop"  # which is stopped anywhere
    culprit = _CULPRIT.search(function["witness"]) if has_one else None
    return f"{function['reason']}, at {_ENCODING.sub('', culprit[1])}" if culprit else function["reason"]


def _by_cause(title: str, entries: Iterable[Entry]) -> Iterator[str]:
    groups: defaultdict[str, list[Entry]] = defaultdict(list)
    for entry in entries:
        groups[entry[0]].append(entry)
    if groups:
        yield f"\n{title}:\n"
    ranked = sorted(groups.items(), key=lambda group: (-len(group[1]), group[0]))
    for cause, members in ranked[:CAUSES_SHOWN]:
        yield f"{len(members):6}  {cause}\n"
        names: dict[str, dict[str, None]] = {}
        for _, test, function in members:
            names.setdefault(test, {}).update({f"@{function}": None} if function else {})
        for test in sorted(names)[:TESTS_SHOWN]:
            yield f"{'':10}{test}{': ' * bool(names[test])}{listed(list(names[test]), FUNCTIONS_SHOWN)}\n"
        if len(names) > TESTS_SHOWN:
            yield f"{'':10}and {len(names) - TESTS_SHOWN} more tests\n"
    if rest := ranked[CAUSES_SHOWN:]:
        yield f"{sum(len(members) for _, members in rest):6}  for {len(rest)} other reasons (-o FILE lists them all)\n"


def listed(names: Sequence[str], most: int) -> str:
    return ", ".join(names[:most]) + (f" and {len(names) - most} more" if len(names) > most else "")
