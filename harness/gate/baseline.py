"""The accepted state of a suite. It is written with one test or function a line, sorted, so that it diffs well."""

import json
from typing import Any, Literal, NotRequired, TypedDict

from wavecheck.backends.errors import InputError, Place
from wavecheck.backends.files import write_output
from wavecheck.harness.gate.outcomes import OUTCOMES
from wavecheck.harness.gate.shards import Run
from wavecheck.harness.gate.stored import read_stored
from wavecheck.harness.suite.results import Resources, TestResult

BASELINE_VERSION = 2  # which added `compiler`, `unchecked` and the verdict `error`


class AcceptedFunction(Resources):
    verdict: Literal["verified", "mismatch", "skipped", "error"]
    unchecked: NotRequired[list[str]]


Compilations = dict[str, dict[str, AcceptedFunction]]  # by llc's flags, then by function


class Baseline(TypedDict):
    version: int
    compiler: NotRequired[str]  # as results have it
    tests: dict[str, str]  # lit's status code
    functions: dict[str, Compilations]  # by test


def empty_baseline() -> Baseline:
    return Baseline(version=BASELINE_VERSION, tests={}, functions={})


def read_baseline(path: str) -> Baseline:
    baseline = read_stored(path, Baseline, BASELINE_VERSION, "baseline")
    for name, code in baseline["tests"].items():
        if code not in OUTCOMES:
            raise InputError(f"damaged baseline: test '{name}' has the unknown status '{code}'", Place(path))
    if not baseline["tests"]:
        raise InputError("damaged baseline: it has no tests", Place(path))
    if strays := baseline["functions"].keys() - baseline["tests"].keys():
        raise InputError(f"damaged baseline: test '{min(strays)}' has functions but no status", Place(path))
    return baseline


def write_baseline(path: str, run: Run, compiler: str) -> None:
    tests = {name: test["code"] for name, test in run.items()}
    functions = {name: _compilations(test) for name, test in run.items() if test.get("functions")}
    sections = (
        f'"version": {BASELINE_VERSION}',
        f'"compiler": {json.dumps(compiler)}',
        f'"tests": {_spread(tests, 1)}',
        f'"functions": {_spread(functions, 3)}',
    )
    write_output(path, "{\n  " + ",\n  ".join(sections) + "\n}\n")


def _compilations(test: TestResult) -> dict[str, dict[str, object]]:
    compilations: dict[str, dict[str, object]] = {}
    for function in test["functions"]:
        accepted: dict[str, object] = {"verdict": function["verdict"], **dict(sorted(function["resources"].items()))}
        accepted |= {"unchecked": function["unchecked"]} if "unchecked" in function else {}
        compilations.setdefault(function["run"], {})[function["name"]] = accepted
    return compilations


def _spread(value: Any, levels: int, indent: str = "  ") -> str:
    """JSON in which the outer `levels` of objects have one sorted member a line."""
    if not levels or not value:
        return json.dumps(value)
    inner = indent + "  "
    members = (f"{inner}{json.dumps(key)}: {_spread(value[key], levels - 1, inner)}" for key in sorted(value))
    return "{\n" + ",\n".join(members) + f"\n{indent}}}"
