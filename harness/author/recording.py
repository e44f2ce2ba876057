"""Running a test's RUN lines, with FileCheck's input kept instead of checked."""

import os
from collections.abc import Iterator
from itertools import pairwise
from typing import Any, NamedTuple

from lit.ShCommands import Command, Pipeline

from wavecheck.backends.errors import InputError, Place, Refusal
from wavecheck.backends.files import decode_text, read_bytes
from wavecheck.harness.author.testfile import CheckCall, TestFile, check_calls_in
from wavecheck.harness.filecheck import Options, Report, match_checks, read_checks
from wavecheck.harness.suite.compilation import LlcCompilation, compilation_at
from wavecheck.harness.suite.script import ProgramCall, RunLine, call_of
from wavecheck.harness.suite.shell import Observer, Shell

_FILTERS = ("cat", "sed", "grep", "tr", "tee", "head", "tail")


class Recording(NamedTuple):
    """What one FileCheck call would have read."""

    line: int
    options: Options
    output: str
    producer: ProgramCall | None  # the last command before any filters
    compilation: LlcCompilation | None  # where the producer is llc, and prints assembly or MIR
    reads_test: bool  # whether the producer's input is the test itself
    errors: str  # the producer's, wherever they were sent

    @property
    def prints_mir(self) -> bool:
        return bool(self.compilation and self.compilation.stops_early)

    def match(self, checks: str, path: str, output: str | None = None) -> Report:
        """Raises InputError where FileCheck refuses the checks."""
        text = self.output if output is None else output
        return match_checks(read_checks(checks, path, self.options), text.encode(errors="surrogateescape"))


class OutputRecorder:
    def __init__(self, file: TestFile) -> None:
        self.file, self.shell = file, file.open_shell()
        self._writers: dict[str, tuple[Any, int]] = {}  # the pipeline and stage that wrote each file

    def record(self, after_pipeline: Observer | None = None) -> list[Recording]:
        """Raises a refusal, placed at the RUN line, where a command other than FileCheck fails."""
        recordings: list[Recording] = []
        for line in self.file.run_lines:
            try:
                for pipeline in line.pipelines():
                    recordings += self._run(line, pipeline)
                    if after_pipeline:
                        after_pipeline(line, pipeline)
            except Refusal as refusal:
                raise type(refusal)(refusal.message, Place(self.file.path, line.line)) from None
        return recordings

    def _run(self, line: RunLine, pipeline: Any) -> Iterator[Recording]:
        check = next(check_calls_in(line, pipeline), None)
        if check is None:
            if self.shell.run_pipeline(pipeline) and "||" not in line.text:
                raise self.shell.failure()
            self._note_files(pipeline)
        elif self.file.is_at(check.options.check_file) and not check.call.negated:
            yield self._record(check)

    def _note_files(self, pipeline: Any) -> None:
        last = pipeline.commands[-1]
        words = call_of(last).arguments
        named = [word[3:] for word in words if word.startswith("-o=")]
        named += [word for flag, word in pairwise(words) if flag == "-o"]
        for name in (*named, *(target for operator, target in last.redirects if operator[0] in (">", "&>"))):
            self._writers[self._path(name)] = pipeline, len(pipeline.commands) - 1

    def _record(self, check: CheckCall) -> Recording:
        pipeline, stage = check.pipeline, check.stage - 1
        if check.input_file is not None:
            output = read_bytes(self._path(check.input_file))
            pipeline, stage = self._writers.get(self._path(check.input_file), (pipeline, -1))
        else:
            output = self.shell.output_of(check.upstream) if check.upstream else b""
        while stage > 0 and call_of(pipeline.commands[stage]).tool in _FILTERS:
            stage -= 1
        producer = call_of(pipeline.commands[stage]) if stage >= 0 else None
        reads_test = stage >= 0 and self.file.is_read_by(pipeline.commands[stage])
        compilation, errors = None, ""
        if producer and producer.tool == "llc" and not producer.negated:
            compilation = compilation_at(pipeline, stage, self.shell)
            compilation = compilation if compilation.call.filetype == "asm" else None
        elif producer and producer.tool == "llvm-mc":
            errors = _errors_of(pipeline.commands[: stage + 1], self.shell)
        return Recording(check.line.line, check.options, decode_text(output), producer, compilation, reads_test, errors)

    def _path(self, name: object) -> str:
        return os.path.normpath(os.path.join(self.shell.state.cwd, str(name)))


def _errors_of(commands: list[Any], shell: Shell) -> str:
    *earlier, last = commands
    inputs = [redirect for redirect in last.redirects if redirect[0] == ("<",)]
    shell.run_pipeline(Pipeline([*earlier, Command(last.args, inputs)]))
    return str(shell.results[-1].stderr)


def first_failure(report: Report) -> InputError:
    directive = report.failures()[0].directive
    return InputError(f"{directive.name} does not match the output", directive.place)
