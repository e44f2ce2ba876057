"""The lit test format."""

import re
from collections.abc import Iterator
from typing import Any

from lit import Test, TestRunner
from lit.formats import ShTest

from wavecheck.backends.errors import InputError, Refusal, Unsupported
from wavecheck.backends.files import read_bytes, read_text
from wavecheck.harness.suite.results import FailedCheck, FunctionResult
from wavecheck.harness.suite.script import RunLine, call_of, expand_script
from wavecheck.harness.suite.shell import OUTPUT_LIMIT, Shell, TimedOut
from wavecheck.harness.suite.toolbox import Toolbox
from wavecheck.harness.suite.verification import Verification

DISCOVERED = "wavecheck-discovered"  # a lit parameter: a list that receives each test found
_SOMETIMES_TESTS = (".txt", ".yaml", ".c", ".cl")  # only with a RUN line


class Result(Test.Result):  # type: ignore[misc]
    """lit's result, with what `wavecheck test -o` adds to it."""

    failed_check: FailedCheck | None = None
    functions: list[FunctionResult] | None = None


class WavecheckTest(ShTest):  # type: ignore[misc]
    def __init__(self, toolbox: Toolbox, warm: bool, verify: bool, guess_tests: bool) -> None:
        super().__init__()
        self.toolbox, self.warm, self.verify, self.guess_tests = toolbox, warm, verify, guess_tests

    def getTestsForPath(self, suite: Any, path: tuple[str, ...], lit_config: Any, config: Any) -> Iterator[Any]:
        tests = list(super().getTestsForPath(suite, path, lit_config, config))
        guessed = self.guess_tests and path[-1].endswith(_SOMETIMES_TESTS) and path[-1] not in config.excludes
        if guessed and not tests and b"RUN:" in read_bytes(suite.getSourcePath(path)):
            tests = [Test.Test(suite, path, config)]
        lit_config.params.get(DISCOVERED, []).extend(tests)
        return iter(tests)

    def execute(self, test: Any, lit_config: Any) -> Any:
        if test.config.unsupported:
            return Result(Test.UNSUPPORTED, "Test is unsupported")
        directives = TestRunner.parseIntegratedTestScript(test)
        if isinstance(directives, Test.Result):
            return directives
        if lit_config.noExecute:
            return Result(Test.PASS)
        try:
            lines = expand_script(test, directives)
        except InputError as error:
            return Result(Test.UNRESOLVED, f"{error}\n")
        output_limit = int(lit_config.params.get("output_limit", OUTPUT_LIMIT))
        for attempt in range(1, test.allowed_retries + 2):
            result = self._run(test, lines, Shell(test, self.toolbox, self.warm, output_limit))
            result.attempts, result.max_allowed_attempts = attempt, test.allowed_retries + 1
            if result.code is not Test.FAIL:
                break
        if result.attempts > 1 and result.code is Test.PASS:
            result.code = Test.FLAKYPASS
        return result

    def _run(self, test: Any, lines: list[RunLine], shell: Shell) -> Result:
        verification = Verification(test, shell) if self.verify else None
        result = _run_lines(lines, shell, verification)
        if result.code is Test.FAIL:
            result.failed_check = _failed_check(test.getSourcePath(), shell.results)
        if verification and result.code not in (Test.TIMEOUT, Test.UNRESOLVED):
            _finish_verification(verification, lines, result)
        return result


def _run_lines(lines: list[RunLine], shell: Shell, verification: Verification | None) -> Result:
    status = 0
    try:
        for line in lines:
            if status := shell.run_line(line, verification.after_pipeline if verification else None):
                break
    except Refusal as refusal:
        return Result(_code_for(refusal), f"{refusal.message}\n\n{_transcript(shell)}")
    return Result(Test.FAIL if status else Test.PASS, f"Exit Code: {status}\n\n{_transcript(shell)}")


def _finish_verification(verification: Verification, lines: list[RunLine], result: Result) -> None:
    """Behaviour is judged even where the text was not as expected."""
    try:
        for line in lines:
            for pipeline in line.pipelines():
                verification.after_pipeline(line, pipeline)
    except Refusal as refusal:
        result.code, result.output = _code_for(refusal), f"{refusal.message}\n\n{result.output}"
    result.functions = verification.functions
    if witnesses := [function["witness"] for function in result.functions if function["verdict"] == "mismatch"]:
        result.code = result.code if result.code.isFailure else Test.FAIL
        result.output += "".join(f"\n{witness}\n" for witness in witnesses)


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
