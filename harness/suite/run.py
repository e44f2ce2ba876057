"""Driving lit from `wavecheck test`, and adding to what it reports."""

import contextlib
import io
import json
import os
import sys
import tempfile
import time
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import lit.cl_arguments
import lit.main
import lit.run
from lit import Test

from wavecheck.backends.errors import InputError, Place
from wavecheck.backends.files import discard_output, is_stream, read_bytes, write_output
from wavecheck.harness.fingerprints import digest, own_source
from wavecheck.harness.suite.config import SUFFIXES, VERIFYING, suite_paths
from wavecheck.harness.suite.format import DISCOVERED
from wavecheck.harness.suite.results import RESULTS_VERSION, Results, Shard, TestResult
from wavecheck.harness.suite.runner import Runner
from wavecheck.harness.toolchain import Toolchain, find_toolchain

_CI_RUN = ("GITHUB_RUN_ID", "CI_PIPELINE_ID", "BUILDKITE_BUILD_ID")  # each stays the same when a job is retried


class SuiteRun(NamedTuple):
    status: int
    tests: list[Any]  # lit's, of this shard, with their results
    verify: bool
    is_shard: bool


class _Word(str):
    """An argument that stays distinct from an equal one, so that a path can be told from a flag's value."""


def run_lit(arguments: Sequence[str], params: Mapping[str, str]) -> SuiteRun:
    """Run lit with its own command line. `params` are what `-D NAME=VALUE` would set."""
    words, options = _parse(arguments)
    for report in options.reports:
        clear_report(report.output_file)
    located = dict(zip(map(id, options.test_paths), suite_paths(options.test_paths), strict=True))
    argv = [located.get(id(word), str(word)) for word in words]
    if options.shard:  # by default lit sorts by past timings, and so machines would shard differently
        argv.insert(0, "--order=lexical")
    discovered: list[Any] = []
    params = {"cores": str(options.workers), **params}
    started = time.monotonic()
    with tempfile.TemporaryDirectory() as folder:
        stock_report = Path(folder, "results.json")
        status = _call_lit([*argv, *(["-o", str(stock_report)] if options.output else [])], params, discovered)
        stock_tests = json.loads(stock_report.read_bytes())["tests"] if stock_report.exists() else []
    tests = [test for test in discovered if test.result and test.result.code is not Test.EXCLUDED]
    settings = lit.main.create_params(params, options.user_params)
    verify = not (VERIFYING.isdisjoint(settings) or options.noExecute)
    if options.output and status != 2 and (tests or stock_tests or status == 0):
        records = {record["name"]: record for record in stock_tests}
        records |= {test.getFullName(): _record(test, options.noExecute) for test in tests}
        selected = [test for test in discovered if _is_selected(test, options)]
        toolchain = find_toolchain(settings.get("toolchain", "builtin"))
        results = Results(
            version=RESULTS_VERSION,
            shard=Shard(index=options.shard[0], count=options.shard[1]) if options.shard else Shard(index=1, count=1),
            selected=len(selected) if options.shard else len(records),
            toolchain=settings.get("toolchain", "builtin"),
            compiler=toolchain.compiler,
            fingerprints=_fingerprints(selected, toolchain, settings) if options.shard else {},
            verify=verify,
            elapsed=time.monotonic() - started,
            tests=[records[name] for name in sorted(records)],
        )
        text = json.dumps({"__version__": lit.__versioninfo__, **results}, indent=1)
        write_output(options.output.output_file, f"{text}\n")
    return SuiteRun(status, tests, verify, bool(options.shard))


def clear_report(path: str) -> None:
    """Before a run, so that one which fails leaves no earlier report in its place. A test is never taken for one."""
    data = read_bytes(path) if os.path.exists(path) and not is_stream(path) else b""
    is_report = not data or data.startswith((b"{", b"<?xml"))
    if not is_report and (path.lower().endswith((*SUFFIXES, ".py", ".cfg")) or b"RUN:" in data):
        raise InputError("the report would overwrite this input", Place(path))
    discard_output(path)


def _fingerprints(tests: Sequence[Any], toolchain: Toolchain, settings: Mapping[str, str]) -> dict[str, str]:
    texts = sorted((test.getFullName(), digest(read_bytes(test.getSourcePath()))) for test in tests)
    return {
        "text of the tests": digest(texts),
        "llc": toolchain.fingerprint(),
        "build of wavecheck": own_source(),
        "choice of flags": " ".join(sorted(settings.keys() & VERIFYING)),
        "CI run": next((os.environ[name] for name in _CI_RUN if name in os.environ), ""),
    }


def _parse(arguments: Sequence[str]) -> tuple[list[_Word], Any]:
    words = [_Word(argument) for argument in arguments]
    with contextlib.suppress(SystemExit), contextlib.redirect_stderr(io.StringIO()):
        return words, _lit_options(words)
    words.insert(0, _Word("test" if os.path.isdir("test") else "."))  # lit needs a path; other errors recur below
    return words, _lit_options(words)


def _lit_options(words: Sequence[str]) -> Any:
    sys.argv = ["wavecheck test", *words]
    return lit.cl_arguments.parse_args()


def _call_lit(argv: Sequence[str], params: Mapping[str, str], discovered: list[Any]) -> int:
    sys.argv = ["wavecheck test", *argv]
    environment, stock_runner, runners = dict(os.environ), lit.run.Run, list[Runner]()

    def our_runner(*arguments: Any) -> Runner:
        runners.append(Runner(*arguments))
        return runners[-1]

    status, lit.run.Run = 0, our_runner
    try:
        lit.main.main({**params, DISCOVERED: discovered})
    except SystemExit as request:
        status = int(request.code or 0)
    finally:  # lit points TMPDIR at a folder that it then deletes
        lit.run.Run = stock_runner
        os.environ.clear()
        os.environ.update(environment)
    return next((128 + runner.stopped_by for runner in runners if runner.stopped_by), status)


def _is_selected(test: Any, options: Any) -> bool:
    return bool(options.filter.search(test.getFullName())) and not options.filter_out.search(test.getFullName())


def _record(test: Any, is_dry_run: bool) -> TestResult:
    result = test.result
    code = "SKIPPED" if is_dry_run else result.code.name  # lit calls a test PASS under --no-execute
    record = TestResult(name=test.getFullName(), code=code, output=result.output, elapsed=result.elapsed)
    if failed_check := getattr(result, "failed_check", None):
        record["failed_check"] = failed_check
    if functions := getattr(result, "functions", None):
        record["functions"] = functions
    return record
