"""The lit test format."""

import re
from collections.abc import Iterator
from contextlib import nullcontext
from typing import Any, NamedTuple

from lit import Test, TestRunner
from lit.formats import ShTest

from wavecheck.backends.errors import InputError, Refusal, Unsupported
from wavecheck.backends.files import read_bytes, read_text
from wavecheck.harness.suite.results import FailedCheck, FunctionResult
from wavecheck.harness.suite.script import RunLine, call_of, expand_script, refuse_unreadable
from wavecheck.harness.suite.shell import OUTPUT_LIMIT, Shell, TimedOut
from wavecheck.harness.suite.toolbox import Toolbox
from wavecheck.harness.suite.verification import PipelineVerifier, VerifySettings, cores_of

DISCOVERED = "wavecheck-discovered"  # a lit parameter: a list that receives each test found
_SOMETIMES_TESTS = (".txt", ".yaml", ".c", ".cl")  # only with a RUN line


class Result(Test.Result):  # type: ignore[misc]
    """lit's result, with what `wavecheck test -o` adds to it."""

    failed_check: FailedCheck | None = None
    functions: list[FunctionResult] | None = None


class Mode(NamedTuple):
    warm: bool
    verify: bool
    strict: bool
    guess_tests: bool


class WavecheckTest(ShTest):  # type: ignore[misc]
    def __init__(self, toolbox: Toolbox, mode: Mode, settings: VerifySettings) -> None:
        super().__init__()
        self.toolbox, self.mode, self.settings = toolbox, mode, settings

    def getTestsForPath(self, suite: Any, path: tuple[str, ...], lit_config: Any, config: Any) -> Iterator[Any]:
        tests = list(super().getTestsForPath(suite, path, lit_config, config))
        may_be_one = path[-1].lower().endswith((*config.suffixes, *_SOMETIMES_TESTS))
        guessed = self.mode.guess_tests and may_be_one and path[-1] not in config.excludes and path[-1][0] != "."
        if guessed and not tests and b"RUN:" in read_bytes(suite.getSourcePath(path)):
            tests = [Test.Test(suite, path, config)]
        lit_config.params.get(DISCOVERED, []).extend(tests)
        return iter(tests)

    def execute(self, test: Any, lit_config: Any) -> Any:
        if test.config.unsupported:
            return Result(Test.UNSUPPORTED, "Test is unsupported")
        try:
            refuse_unreadable(read_bytes(test.getSourcePath()), test.getSourcePath())
            directives = TestRunner.parseIntegratedTestScript(test)
            if isinstance(directives, Test.Result):
                return directives
            if lit_config.noExecute:
                return Result(Test.PASS)
            lines = expand_script(test, directives)
        except InputError as error:
            return Result(Test.UNRESOLVED, f"{error}\n")
        output_limit = int(lit_config.params.get("output_limit", OUTPUT_LIMIT))
        # lit 23 moved this from the run to the suite.
        time_limit = getattr(test.config, "maxIndividualTestTime", lit_config.maxIndividualTestTime)
        for attempt in range(1, test.allowed_retries + 2):
            result = self._run(test, lines, Shell(test, self.toolbox, self.mode.warm, output_limit, time_limit))
            result.attempts, result.max_allowed_attempts = attempt, test.allowed_retries + 1
            if result.code is not Test.FAIL or _failing(result.functions or [], self.mode.strict):
                break
        if result.attempts > 1 and result.code is Test.PASS:
            result.code = Test.FLAKYPASS
        return result

    def _run(self, test: Any, lines: list[RunLine], shell: Shell) -> Result:
        verification = PipelineVerifier(test, shell, self.settings) if self.mode.verify else None
        with cores_of(self.settings).occupied() if verification else nullcontext():
            result = _run_lines(lines, shell, verification)
        if result.code is Test.FAIL:
            result.failed_check = _failed_check(test.getSourcePath(), shell.results)
        if verification and result.code not in (Test.TIMEOUT, Test.UNRESOLVED):
            _finish_verification(verification, lines, result)
        if failing := _failing(result.functions or [], self.mode.strict):
            test.xfail_not = True  # XFAIL is about the RUN lines, and excuses no verdict
            has_error = any(function["verdict"] == "error" for function in failing)
            result.code = Test.UNRESOLVED if has_error else result.code if result.code.isFailure else Test.FAIL
            result.output += "".join(dict.fromkeys(f"\n{_complaint(test, function)}\n" for function in failing))
        return result


def _run_lines(lines: list[RunLine], shell: Shell, verification: PipelineVerifier | None) -> Result:
    status = 0
    try:
        for line in lines:
            if status := shell.run_line(line, verification.after_pipeline if verification else None):
                break
    except Refusal as refusal:
        return Result(_code_for(refusal), f"{refusal.message}\n\n{_transcript(shell)}")
    return Result(Test.FAIL if status else Test.PASS, f"Exit Code: {status}\n\n{_transcript(shell)}")


def _finish_verification(verification: PipelineVerifier, lines: list[RunLine], result: Result) -> None:
    """Behaviour is judged even where the text was not as expected."""
    try:
        for line in lines:
            for pipeline in line.pipelines():
                verification.after_pipeline(line, pipeline)
        result.functions = verification.functions(apart=True)
    except Refusal as refusal:
        result.code, result.output = _code_for(refusal), f"{refusal.message}\n\n{result.output}"


def _failing(functions: list[FunctionResult], strict: bool) -> list[FunctionResult]:
    return [
        function
        for function in functions
        if function["verdict"] in ("mismatch", "error")
        or (strict and (function["verdict"] == "skipped" or "unchecked" in function))
    ]


def _complaint(test: Any, function: FunctionResult) -> str:
    if function["verdict"] == "mismatch":
        return function["witness"]
    start = f"{test.getSourcePath()}:{function['line']}: error:"
    if function["verdict"] == "error":
        return f"{start} {function['reason']}\n{function['witness'] or 'in @' + function['name']}"
    gaps = "; ".join(function.get("unchecked", [function["reason"]]))
    return f"{start} @{function['name']} was not {'wholly ' * ('unchecked' in function)}verified: {gaps}"


def _code_for(refusal: Refusal) -> Any:
    if isinstance(refusal, Unsupported):
        return Test.UNSUPPORTED
    return Test.TIMEOUT if isinstance(refusal, TimedOut) else Test.UNRESOLVED


def _transcript(shell: Shell) -> str:
    return f"Command Output (stdout):\n--\n{''.join(shell.log)}\n--\n"


def _failed_check(path: str, results: list[Any]) -> FailedCheck | None:
    failures = [result for result in results if result.exitCode and call_of(result.command).name == "FileCheck"]
    complaint = re.sub(r"\x1b\[[\d;]*m", "", failures[-1].stderr) if failures else ""
    found = re.search(rf"^{re.escape(path)}:(\d+):(?:\d+:)? error: (.*)", complaint, re.MULTILINE)
    if not found:
        return None
    line = int(found[1])
    return FailedCheck(line=line, text=read_text(path).split("\n")[line - 1], message=found[2])
