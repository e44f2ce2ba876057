"""A pipeline as lit's own shell would run it, except that Python tools are forked instead of started afresh."""

import os
import selectors
import subprocess
from collections.abc import Sequence
from typing import Any, NamedTuple

import lit.util
from lit.TestRunner import ShellCommandResult, TimeoutHelper, expand_glob_expressions, processRedirects

from wavecheck.harness.suite.fork import ForkedProgram, Program, load_tool
from wavecheck.harness.suite.toolbox import PythonTool, Toolbox

_LEFT_TO_LIT = {"!", "not", "--crash", "env", "cat", "diff", "cd", "export", "mkdir", "rm", "pushd", "popd", ":"}
_LEFT_TO_LIT |= {"ulimit", "umask", "@echo"}
_STARTS_LIT = {"test", "update", "lint", "audit"}  # which cannot run in a fork of one of its own workers


class Stage(NamedTuple):
    command: Any
    program: Program | list[str]  # to fork, or to execute
    negated: bool = False


def plan_stages(pipeline: Any, toolbox: Toolbox, shell: Any) -> list[Stage] | None:
    """None if the pipeline is unusual, or would gain nothing here."""
    path = shell.env.get("PATH", "")
    if shell.ulimit or shell.umask != -1 or pipeline.negate:
        return None
    stages = []
    for command in pipeline.commands:
        negated = command.args[0] == "not" and len(command.args) > 1
        name, *arguments = expand_glob_expressions(command.args[negated:], shell.cwd)
        if not isinstance(name, str) or name in _LEFT_TO_LIT or any("%{readfile:" in word for word in arguments):
            return None
        starts_lit = name == "wavecheck" and not _STARTS_LIT.isdisjoint(arguments[:1])
        if isinstance(tool := toolbox.tools.get(name), PythonTool) and not starts_lit:
            stages.append(Stage(command, load_tool(tool, arguments), negated))
        elif not name.startswith(".") and (executable := lit.util.which(name, path)):
            stages.append(Stage(command, [executable, name, *arguments], negated))
        else:
            return None
    return stages if any(callable(stage.program) for stage in stages) else None


def run_stages(stages: Sequence[Stage], shell: Any, seconds: float) -> list[Any]:
    """One of lit's ShellCommandResults for each stage. `seconds` is the time limit, or 0."""
    opened: list[Any] = []
    try:
        redirections = [processRedirects(stage.command, subprocess.PIPE, shell, opened) for stage in stages]
        running: list[_Running] = []
        for stage, redirection in zip(stages, redirections, strict=True):
            running.append(_Running(stage, redirection, running[-1].stdout if running else None, shell))
    finally:
        for _, _, file, _ in opened:
            file.close()
    timer = TimeoutHelper(seconds)
    timer.startTimer()
    for stage_run in running:
        timer.addProcess(stage_run.process)
    statuses = _wait(running)
    timer.cancel()
    return [
        stage_run.result(status, timer.timeoutReached()) for stage_run, status in zip(running, statuses, strict=True)
    ]


class _Running:
    def __init__(self, stage: Stage, redirection: Sequence[Any], upstream: int | None, shell: Any) -> None:
        self.stage = stage
        (self.stdout, out), (self.stderr, err) = os.pipe(), os.pipe()
        self.read = {self.stdout: bytearray(), self.stderr: bytearray()}
        with open(os.devnull, "rb") as nothing:
            defaults = (nothing.fileno() if upstream is None else upstream, out, err)
            streams = [
                default if chosen == subprocess.PIPE else out if chosen == subprocess.STDOUT else chosen.fileno()
                for chosen, default in zip(redirection, defaults, strict=True)
            ]
            self.process = _start(stage.program, streams, shell)
        os.close(out)
        os.close(err)

    def result(self, status: int, timed_out: bool) -> Any:
        out, err = (data.decode(errors="replace") for data in self.read.values())
        status = int(status <= 0) if self.stage.negated else status  # a crash does not satisfy `not`
        return ShellCommandResult(self.stage.command, out, err, status, timed_out)


def _start(program: Program | list[str], streams: list[int], shell: Any) -> ForkedProgram | subprocess.Popen[bytes]:
    if callable(program):
        return ForkedProgram(program, streams, shell.cwd, shell.env)
    (executable, *argv), (stdin, stdout, stderr) = program, streams
    return subprocess.Popen(argv, -1, executable, stdin, stdout, stderr, cwd=shell.cwd, env=shell.env)


def _wait(running: list[_Running]) -> list[int]:
    """Finish the stages from the last. As in lit, what one leaves unread is kept, so no pipe ever breaks."""
    statuses = []
    with selectors.PollSelector() as pending:
        for stage_run in running:
            pending.register(stage_run.stderr, selectors.EVENT_READ, stage_run)
        for stage_run in reversed(running):
            pending.register(stage_run.stdout, selectors.EVENT_READ, stage_run)
            while any(stream in pending.get_map() for stream in stage_run.read):
                for ready, _ in pending.select():
                    if data := os.read(ready.fd, 1 << 16):
                        ready.data.read[ready.fd] += data
                    else:
                        pending.unregister(ready.fd)
                        os.close(ready.fd)
            statuses.append(stage_run.process.wait())
    return statuses[::-1]
