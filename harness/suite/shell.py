"""Running RUN lines, with lit's log of them."""

import shlex
import time
from collections.abc import Callable
from itertools import pairwise
from pathlib import Path
from typing import Any

from lit import TestRunner
from lit.ShCommands import Command, Pipeline, Seq
from lit.TestRunner import InternalShellError, ShellEnvironment

from wavecheck.backends.errors import InputError, Refusal, Unsupported
from wavecheck.backends.files import read_bytes
from wavecheck.harness import notices
from wavecheck.harness.suite.pipeline import plan_stages, run_stages
from wavecheck.harness.suite.script import RunLine, call_of
from wavecheck.harness.suite.toolbox import Toolbox

OUTPUT_LIMIT = 10240

Observer = Callable[[RunLine, Any], None]


class TimedOut(Refusal):
    """The test used up its time."""


class Crashed(Refusal):
    """One of our commands hit an internal error."""


class Shell:
    """The state of one test's run: its folder, its environment, its time limit and its log."""

    def __init__(
        self, test: Any, toolbox: Toolbox, warm: bool = True, output_limit: int = OUTPUT_LIMIT, time_limit: int = 0
    ) -> None:
        self.toolbox, self.warm, self.output_limit = toolbox, warm, output_limit
        self.scratch = Path(TestRunner.getTempPaths(test)[1])  # the stem of this test's temporary files
        self.scratch.parent.mkdir(parents=True, exist_ok=True)
        self.notice_file = Path(f"{self.scratch}.notices")
        self.notice_file.unlink(missing_ok=True)
        self.state = ShellEnvironment(str(self.scratch.parent.parent), test.config.environment)
        self.state.env |= {"LIT_CURRENT_TESTCASE": test.getFullName(), notices.NOTICE_FILE: str(self.notice_file)}
        self.time_limit = time_limit
        self.started = time.monotonic()
        self.log: list[str] = []
        self.results: list[Any] = []  # lit's, for each command so far
        self.keeps_llc = False  # whether to keep what is piped into llc and out of it
        self.kept: dict[int, bytes] = {}  # by the id of the command that wrote it, if that succeeded

    def run_line(self, line: RunLine, after_pipeline: Observer | None = None) -> int:
        """Raises Unsupported, Crashed, TimedOut, or InputError for a redirection that cannot be opened."""
        if line.tree is None:
            self.log.append(f"# {line.label} has no command after substitutions\n")
            return 0
        self.log.append(f"# {line.label}\n{line.text}\n")
        return self._run_tree(line, line.tree, after_pipeline)

    def output_of(self, commands: list[Any]) -> bytes:
        """What the start of a pipeline sends to the command after it."""
        if self.run_pipeline(Pipeline(commands, pipe_err=True), keep=True):
            raise self.failure()
        return self.kept[id(commands[-1])]

    def failure(self) -> InputError:
        """About the last command that failed."""
        failed = next(result for result in reversed(self.results) if result.exitCode)
        complaint = (
            failed.stderr.partition("PLEASE submit")[0].strip()[: self.output_limit] or f"exit status {failed.exitCode}"
        )
        return InputError(f"`{call_of(failed.command).tool}` failed: {complaint}")

    def run_pipeline(self, pipeline: Any, keep: bool = False) -> int:
        """With `keep`, what it prints is kept."""
        for command in pipeline.commands:
            if complaint := self.toolbox.complaint_about(call_of(command).program):
                raise Unsupported(complaint)
        try:
            status, results = self._execute_in_parts(pipeline, keep)
        except OSError as error:
            raise InputError(f"{error.filename}: {error.strerror}") from None
        except InternalShellError as error:
            raise InputError(error.message) from None
        self.results += results
        self.log += map(self._describe, results)
        self._heed_notices(pipeline)
        if any(result.timeoutReached for result in results):
            raise self.timeout()
        return status

    def seconds_left(self) -> float:
        """0 if there is no limit."""
        return self.time_limit and max(self.started + self.time_limit - time.monotonic(), 0.001)

    def timeout(self) -> TimedOut:
        return TimedOut(f"Reached timeout of {self.time_limit} seconds")

    def _run_tree(self, line: RunLine, tree: Any, after_pipeline: Observer | None) -> int:
        if not isinstance(tree, Seq):
            status = self.run_pipeline(tree)
            if after_pipeline:
                after_pipeline(line, tree)
            return status
        if tree.op == "&":
            self.log.append("# error: unsupported shell operator: '&'\n")
            return 127
        status = self._run_tree(line, tree.lhs, after_pipeline)
        decided = status == 0 if tree.op == "||" else status != 0 and tree.op == "&&"
        return status if decided else self._run_tree(line, tree.rhs, after_pipeline)

    def _execute_in_parts(self, pipeline: Any, keep: bool) -> tuple[int, list[Any]]:
        """A file takes the place of each pipe whose contents are kept. A command's own redirections win over it."""
        commands, last = pipeline.commands, len(pipeline.commands) - 1
        compiles = [self.keeps_llc and call.tool == "llc" and not call.negated for call in map(call_of, commands)]
        kept = [index for index in range(last + 1) if any(compiles[index : index + 2]) or (keep and index == last)]
        if not kept:
            return self._execute(pipeline)
        status, results, pipe = 0, list[Any](), None
        for start, end in pairwise([-1, *sorted({*kept, last})]):
            part = [Command(command.args, list(command.redirects)) for command in commands[start + 1 : end + 1]]
            part[0].redirects[:0] = [(("<",), str(pipe))] if pipe else []
            pipe = Path(f"{self.scratch}.pipe{end}")
            if end in kept:
                pipe.unlink(missing_ok=True)  # ext4 would write a file to disk that had been truncated
                part[-1].redirects.insert(0, ((">",), str(pipe)))
            own_status, own_results = self._execute(Pipeline(part, pipe_err=pipeline.pipe_err))
            status, results = own_status or status * pipeline.pipe_err, results + own_results
            if end in kept:
                pipe.touch()
            if end in kept and not own_status:
                self.kept[id(commands[end])] = read_bytes(pipe)
        return status, results

    def _execute(self, pipeline: Any) -> tuple[int, list[Any]]:
        stages = plan_stages(pipeline, self.toolbox, self.state) if self.warm else None
        if stages is None:
            results: list[Any] = []
            status, _ = TestRunner.executeShCmd(pipeline, self.state, results, self.seconds_left())
            if status is None:
                raise self.timeout()
            return int(status), results
        results = run_stages(stages, self.state, self.seconds_left())
        counted = results if pipeline.pipe_err else results[-1:]
        return next((result.exitCode for result in reversed(counted) if result.exitCode), 0), results

    def _heed_notices(self, pipeline: Any) -> None:
        posted = notices.collect(self.notice_file)
        if crashes := [notice.text for notice in posted if notice.kind == "internal error"]:
            raise Crashed(f"internal error: {crashes[0]}")
        if posted and not any(map(_tests_a_message, pipeline.commands)):
            raise Unsupported(posted[0].text)

    def _describe(self, result: Any) -> str:
        words = " ".join(word if word == "!" else shlex.quote(str(word)) for word in result.command.args)
        outputs = [
            (f"redirected output from '{name}'", data.decode(errors="replace")) for name, _, data in result.outputFiles
        ]
        outputs += [("command stdout", result.stdout), ("command stderr", result.stderr)]
        shown = "".join(TestRunner.formatOutput(title, text, self.output_limit) for title, text in outputs)
        failure = f"# error: command failed with exit status: {result.exitCode}\n" if result.exitCode else ""
        return f"# executed command: {words}\n{shown}{failure}"


def _tests_a_message(command: Any) -> bool:
    """A command that names wavecheck itself and redirects its errors is a test of what wavecheck refuses."""
    redirects_errors = any(operator[-1] in (2, "&>", ">&") for operator, _ in command.redirects)
    return redirects_errors and call_of(command).name == "wavecheck"
