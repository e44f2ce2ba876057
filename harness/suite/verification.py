"""`--verify`: executing the code that each llc command of a test produces."""

import gc
import os
import re
import resource
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple, cast

from lit.ShUtil import ShParser

from wavecheck.backends.cache import Cache
from wavecheck.backends.errors import Refusal
from wavecheck.backends.files import read_text
from wavecheck.harness.processes import Cores, Died, Worker
from wavecheck.harness.suite.compilation import compilation_at
from wavecheck.harness.suite.results import FunctionResult, Resources
from wavecheck.harness.suite.script import ProgramCall, RunLine, call_of, pipelines_in, redirected_input
from wavecheck.harness.suite.shell import Crashed, Shell, TimedOut
from wavecheck.harness.verify.records import Effort, Record
from wavecheck.harness.verify.session import Job, Session, all_with

VERIFIER_MEMORY = 1 << 30  # bytes, past which the next test gets a new process
_LLC_AS_A_WORD = re.compile(r"(?:^|[\s/|;&(])llc(?:-\d+)?(?:\s|$)")
_SCRIPT = re.compile(r"(ba|da|z)?sh|python[\d.]*|.*\.(sh|py)|.*llc.*")
_ONLY_MENTION = ("echo", "grep", "sed", "FileCheck", "rm", "cp", "ln", "chmod")


class VerifySettings(NamedTuple):
    folder: Path  # for the locks on the cores
    cores: int
    cache: Path | None
    effort: Effort = Effort()


@dataclass
class _Run:
    line: int
    given_flags: str
    name: str  # those, with a number if others have them too
    job: Job | None
    settled: list[Record] | None  # the verdicts, where an obstacle decides them


class PipelineVerifier:
    def __init__(self, test: Any, shell: Shell, settings: VerifySettings, launches: bool = False) -> None:
        """With `launches`, the IR that `wavecheck run` compiles is verified too."""
        self.shell, self.path, self.settings = shell, test.getSourcePath(), settings
        self._tools = ("llc", "run") if launches else ("llc",)
        self._visited: set[int] = set()
        self._sources: dict[str, str] = {}
        self._runs: list[_Run] = []
        self._script: tuple[RunLine, str] | None = None  # one that is given the test
        shell.keeps_llc = True

    def after_pipeline(self, line: RunLine, pipeline: Any) -> None:
        """Note a pipeline's llc commands, unless that has been done."""
        if id(pipeline) not in self._visited:
            self._visited.add(id(pipeline))
            self._note(line, pipeline)

    def functions(self, apart: bool) -> list[FunctionResult]:
        """Verify what has been noted. `apart` does so in a child, to which the test's time limit applies."""
        if self._script and not self._runs:
            line, name = self._script
            self._skip(line, f"inside {name}", f"no llc command was seen, but `{name}` may run one")
        jobs = [run.job for run in self._runs if run.job and run.settled is None]
        verdicts = iter(self._verify_apart(jobs) if apart and jobs else _session(self.settings).verify(jobs))
        return [
            _result(run, record)
            for run in self._runs
            for record in (next(verdicts) if run.settled is None else run.settled)
        ]

    def _note(self, line: RunLine, pipeline: Any) -> None:
        for index, command in enumerate(pipeline.commands):
            call = call_of(command)
            if call.negated:
                continue
            if call.tool in self._tools and (llc := call.llc):
                self._note_llc(line, " ".join(llc.options.arguments()), pipeline, index)
            elif call.tool not in _ONLY_MENTION and any(map(_LLC_AS_A_WORD.search, call.arguments)):
                inner = list(_inner_pipelines(call))
                for each in inner:
                    self._note(line, each)
                if not inner and call.name != "wavecheck":
                    self._skip(line, f"inside {call.name}", f"llc runs inside `{call.name}`, out of sight")
            elif _SCRIPT.fullmatch(call.name) and self.path in (*call.arguments, redirected_input(command)):
                self._script = line, call.name

    def _note_llc(self, line: RunLine, flags: str, pipeline: Any, index: int) -> None:
        try:
            made = compilation_at(pipeline, index, self.shell)
        except (TimedOut, Crashed):
            raise
        except Refusal:
            self._skip(line, flags, "llc's input could not be made")
            return
        # As one object, a source that many RUN lines share is sent and hashed once.
        source = self._sources.setdefault(made.source, made.source)
        job = Job(source, made.path, made.toolchain, made.options, made.assembly, made.feed, made.object)
        alike = [run for run in self._runs if run.given_flags == flags]
        for run in alike:
            if run.job and (both := _as_one(run.job, job)):
                run.job = both
                return
        name = f"{flags} ({len(alike) + 1})" if alike else flags
        settled = all_with(made.source, "skipped", made.obstacle) if made.obstacle else None
        self._runs.append(_Run(line.line, flags, name, job, settled))

    def _skip(self, line: RunLine, flags: str, reason: str) -> None:
        if not any(run.given_flags == flags for run in self._runs):
            self._runs.append(_Run(line.line, flags, flags, None, all_with(read_text(self.path), "skipped", reason)))

    def _verify_apart(self, jobs: Sequence[Job]) -> list[list[Record]]:
        """The child lives on from test to test, with its tables warm, and the lit worker stays small."""
        if not _verifier().is_running:
            _verifier.cache_clear()
        verifier = _verifier()
        verifier.send((self.settings, jobs))
        if not verifier.connection.poll(self.shell.seconds_left() or None):
            verifier.kill()
            raise self.shell.timeout()
        try:
            verdicts, is_bloated = verifier.receive()
        except Died as death:
            raise Crashed(f"internal error: the process that verifies has died: {death}") from None
        if is_bloated:
            verifier.close()
        return verdicts


@cache
def _session(settings: VerifySettings) -> Session:
    return Session(settings.effort, Cache(settings.cache) if settings.cache else None, cores_of(settings))


@cache
def cores_of(settings: VerifySettings) -> Cores:
    return Cores(settings.folder, settings.cores)


@cache
def _verifier() -> Worker[tuple[VerifySettings, Sequence[Job]], tuple[list[list[Record]], bool]]:
    def answer(request: tuple[VerifySettings, Sequence[Job]]) -> tuple[list[list[Record]], bool]:
        gc.set_threshold(50_000)  # modules and assemblies are many small objects that live long
        verdicts = _session(request[0]).verify(request[1])
        unit = 1 if os.uname().sysname == "Darwin" else 1024
        return verdicts, resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * unit > VERIFIER_MEMORY

    return Worker(answer)


def _as_one(first: Job, second: Job) -> Job | None:
    """Two commands with the same flags are one compilation, unless their input or their output differs."""
    outputs = ((first.assembly, second.assembly), (first.object, second.object))
    if first.source != second.source or any(ours and theirs and ours != theirs for ours, theirs in outputs):
        return None
    return first._replace(assembly=first.assembly or second.assembly, object=first.object or second.object)


def _inner_pipelines(call: ProgramCall) -> Iterator[Any]:
    """Those of `sh -c SCRIPT`, if lit's shell reads it as a real one does and llc's input is inside it."""
    if (
        call.name not in ("sh", "bash", "dash")
        or len(call.arguments) != 2
        or re.search(r"[$`(]|\bcd ", call.arguments[1])
    ):
        return
    try:
        pipelines = list(pipelines_in(ShParser(call.arguments[1], False, True).parse()))
    except (ValueError, IndexError):
        return
    starts = [(call_of(each.commands[0]).llc, redirected_input(each.commands[0])) for each in pipelines]
    if not any(llc and llc.input == "-" and not source for llc, source in starts):
        yield from pipelines


def _result(run: _Run, record: Record) -> FunctionResult:
    known = {name: record.resources[name] for name in Resources.__annotations__ if name in record.resources}
    result = FunctionResult(
        name=record.name,
        run=run.name,
        line=run.line,
        verdict=record.verdict,
        reason=record.reason,
        witness=record.witness,
        resources=cast(Resources, known),
    )
    if record.unchecked:
        result["unchecked"] = record.unchecked
    if record.proved:
        result["proved"] = True
    return result
