"""Driving lit from `wavecheck test`, and adding to what it reports."""

import contextlib
import io
import json
import os
import signal
import sys
import tempfile
import time
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple, TextIO

import lit.cl_arguments
import lit.main
from lit import Test

from wavecheck.backends.files import write_output
from wavecheck.harness.suite.config import suite_paths
from wavecheck.harness.suite.format import DISCOVERED
from wavecheck.harness.suite.results import RESULTS_VERSION, Results, Shard, TestResult

INTERRUPTED = 130


class SuiteRun(NamedTuple):
    status: int
    tests: list[Any]  # lit's, of this shard, with their results


class _Word(str):
    """An argument that stays distinct from an equal one, so that a path can be told from a flag's value."""


class _Display:
    """A closed pipe interrupts the run. lit prints from a thread, and would wait for ever if that died."""

    def __init__(self, stream: TextIO) -> None:
        self.stream = stream

    def __getattr__(self, name: str) -> Any:
        return getattr(self.stream, name)

    def write(self, text: str) -> int:
        try:
            self.stream.write(text)
            self.stream.flush()
        except BrokenPipeError:
            os.dup2(os.open(os.devnull, os.O_WRONLY), self.stream.fileno())
            os.kill(os.getpid(), signal.SIGINT)
        return len(text)

    def flush(self) -> None:
        self.write("")


def run_lit(arguments: Sequence[str], params: Mapping[str, str]) -> SuiteRun:
    """Run lit with its own command line. `params` are what `-D NAME=VALUE` would set."""
    words, options = _parse(arguments)
    located = dict(zip(map(id, options.test_paths), suite_paths(options.test_paths), strict=True))
    argv = [located.get(id(word), str(word)) for word in words]
    if options.shard:
        argv.insert(
            0, "--order=lexical"
        )  # by default lit sorts by past timings, and so machines would shard differently
    discovered: list[Any] = []
    started = time.monotonic()
    with tempfile.TemporaryDirectory() as folder:
        stock_report = Path(folder, "results.json")
        status = _call_lit([*argv, *(["-o", str(stock_report)] if options.output else [])], params, discovered)
        stock_tests = json.loads(stock_report.read_bytes())["tests"] if stock_report.exists() else []
    tests = [test for test in discovered if test.result and test.result.code is not Test.EXCLUDED]
    if status == 0 and not options.timeout and any(test.result.code is Test.SKIPPED for test in tests):
        status = INTERRUPTED
    if options.output and (tests or stock_tests or status == 0):
        records = {record["name"]: record for record in stock_tests} | {
            test.getFullName(): _record(test) for test in tests
        }
        settings = lit.main.create_params(params, options.user_params)
        results = Results(
            version=RESULTS_VERSION,
            shard=Shard(index=options.shard[0], count=options.shard[1]) if options.shard else Shard(index=1, count=1),
            selected=sum(_is_selected(test, options) for test in discovered) if options.shard else len(records),
            toolchain=settings.get("toolchain", "builtin"),
            verify="verify" in settings,
            elapsed=time.monotonic() - started,
            tests=[records[name] for name in sorted(records)],
        )
        text = json.dumps({"__version__": lit.__versioninfo__, **results}, indent=1)
        write_output(options.output.output_file, f"{text}\n")
    return SuiteRun(status, tests)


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
    environment = dict(os.environ)
    try:
        with contextlib.redirect_stdout(_Display(sys.stdout)):
            lit.main.main({**params, DISCOVERED: discovered})
    except SystemExit as request:
        return int(request.code or 0)
    finally:  # lit points TMPDIR at a folder that it then deletes
        os.environ.clear()
        os.environ.update(environment)
    return 0


def _is_selected(test: Any, options: Any) -> bool:
    return bool(options.filter.search(test.getFullName())) and not options.filter_out.search(test.getFullName())


def _record(test: Any) -> TestResult:
    result = test.result
    record = TestResult(name=test.getFullName(), code=result.code.name, output=result.output, elapsed=result.elapsed)
    if failed_check := getattr(result, "failed_check", None):
        record["failed_check"] = failed_check
    if functions := getattr(result, "functions", None):
        record["functions"] = functions
    return record
