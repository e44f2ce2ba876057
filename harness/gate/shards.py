"""Joins the results of a run's shards, and refuses a run with any part missing."""

from collections.abc import Sequence
from typing import cast

from wavecheck.backends.errors import InputError, Place
from wavecheck.harness.gate.outcomes import OUTCOMES, VERDICTS
from wavecheck.harness.gate.stored import read_stored
from wavecheck.harness.suite.results import RESULTS_VERSION, Results, TestResult

Run = dict[str, TestResult]


def read_run(paths: Sequence[str]) -> tuple[Run, str]:
    """Every test of the run, in order of name, and its compiler."""
    shards = [(path, read_stored(path, Results, RESULTS_VERSION, "results file")) for path in paths]
    _check_shards(shards)
    run: Run = {}
    for path, results in shards:
        for test in results["tests"]:
            if problem := "appears twice in the run" if test["name"] in run else _problem_with(test):
                raise InputError(f"test '{test['name']}' {problem}", Place(path))
            run[test["name"]] = test
    selected = shards[0][1]["selected"]
    if not run:
        raise InputError("the run has no tests", Place(paths[0]))
    if len(run) != selected:
        raise InputError(f"the run selected {selected} tests, but its results hold {len(run)}", Place(paths[0]))
    if not any(map(_ran, run.values())):
        raise InputError("no test ran: all are unsupported or unresolved", Place(paths[0]))
    return dict(sorted(run.items())), _compiler_of(shards[0][1])


def _ran(test: TestResult) -> bool:
    return test["code"] not in ("UNSUPPORTED", "UNRESOLVED") or bool(test.get("functions"))


def _compiler_of(results: Results) -> str:
    """Version 1 has only the folder of an LLVM, and not its release."""
    toolchain = results["toolchain"]
    return results.get("compiler", toolchain if toolchain in ("builtin", "llvmlite") else "LLVM")


def _check_shards(shards: list[tuple[str, Results]]) -> None:
    def settings(results: Results) -> dict[str, object]:
        return {
            "number of shards": results["shard"]["count"],
            "number of tests": results["selected"],
            "toolchain": results.get("compiler", results["toolchain"]),
            "--verify setting": results["verify"],
            "version of the results": results["version"],
            **results.get("fingerprints", {}),
        }

    first_path, first = shards[0]
    count = first["shard"]["count"]
    seen: set[int] = set()
    for path, results in shards:
        for name in settings(first) | settings(results):
            if settings(results).get(name) != settings(first).get(name):
                raise InputError(f"not from the same run as {first_path}: the {name} differs", Place(path))
        index = results["shard"]["index"]
        if not 1 <= index <= count:
            raise InputError(f"damaged results file: there is no shard {index} of {count}", Place(path))
        if index in seen:
            raise InputError(f"shard {index} of {count} was given twice", Place(path))
        seen.add(index)
    if len(seen) < count:
        missing = next(index for index in range(1, count + 1) if index not in seen)
        others = count - len(seen) - 1
        raise InputError(f"shard {missing} of {count} is missing" + (f", and {others} more" if others else ""))


def _problem_with(test: TestResult) -> str:
    if test["code"] == "SKIPPED":
        return "never ran: the run was cut short, or executed nothing"
    if test["code"] not in OUTCOMES:
        return f"has the unknown status '{test['code']}'"
    for function in test.get("functions", ()):
        if function["verdict"] not in VERDICTS:
            return f"has the unknown verdict '{function['verdict']}'"
        if any(figure < 0 for figure in cast(dict[str, int], function["resources"]).values()):
            return f"is damaged: @{function['name']} has a negative resource"
    return ""
