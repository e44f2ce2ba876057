"""`--verify`: executing the code that each llc command of a test produces."""

import json
import os
import re
import shlex
import sys
from collections.abc import Sequence
from typing import Any, NamedTuple, cast

from lit.ShCommands import Command

from wavecheck.backends.errors import Refusal
from wavecheck.backends.files import decode_text, read_bytes
from wavecheck.backends.ir.bitcode import decode_ir, read_ir
from wavecheck.backends.ir.llc_flags import split_flags
from wavecheck.backends.targets import backend_for_triple
from wavecheck.harness.llc_call import DEFINITION, LlcCall
from wavecheck.harness.suite.pipeline import Stage, run_stages
from wavecheck.harness.suite.results import FunctionResult, Resources
from wavecheck.harness.suite.script import RunLine, call_of, redirected_input
from wavecheck.harness.suite.shell import Crashed, Shell, TimedOut
from wavecheck.harness.toolchain import CompileOptions, LlvmFolder, Toolchain, find_toolchain

_PARTIAL_RUN = re.compile(r"--?(run-pass|(stop|start)-(after|before)|passes)(=|$)")


class Compilation(NamedTuple):
    """An llc command of a test, ready to be repeated."""

    source: str
    path: str
    toolchain: Toolchain
    call: LlcCall

    @property
    def options(self) -> CompileOptions:
        return self.call.options(self.source)

    @property
    def obstacle(self) -> str | None:
        if self.path.endswith(".mir") or self.source.startswith("BC\udcc0\udcde"):
            return "llc's input is not IR text"
        return "llc runs only some passes" if any(map(_PARTIAL_RUN.match, self.call.named.flags)) else None


def compilation_at(pipeline: Any, index: int, shell: Shell) -> Compilation:
    command = pipeline.commands[index]
    call = call_of(command)
    llc = call.llc
    assert llc
    if call.name == "wavecheck":
        toolchain = find_toolchain(_flag_values(call.arguments).get("toolchain", "builtin"))
    else:
        toolchain = (
            LlvmFolder(os.path.dirname(call.program)) if os.path.isabs(call.program) else shell.toolbox.toolchain
        )
    path = redirected_input(command) if llc.input == "-" else llc.input
    if path is not None:
        path = os.path.join(shell.state.cwd, path)
        return Compilation(read_ir(path), path, toolchain, llc)
    piped = shell.output_of(pipeline.commands[:index]) if index else b""
    return Compilation(decode_ir(piped, "<stdin>"), "<stdin>", toolchain, llc)


def _flag_values(words: Sequence[str]) -> dict[str, str]:
    return {flag.name: flag.value for flag in split_flags(words)}


class Verification:
    def __init__(self, test: Any, shell: Shell, launches: bool = False) -> None:
        """With `launches`, the IR that `wavecheck run` compiles is verified too."""
        self.shell, self.path, self.launches = shell, test.getSourcePath(), launches
        self.functions: list[FunctionResult] = []
        self._visited: set[int] = set()
        self._inputs: dict[str, list[str]] = {}  # the sources compiled under each set of flags

    def after_pipeline(self, line: RunLine, pipeline: Any) -> None:
        """Verify a pipeline's llc commands, unless that has been done."""
        if id(pipeline) in self._visited:
            return
        self._visited.add(id(pipeline))
        for index, call in enumerate(map(call_of, pipeline.commands)):
            if call.negated or not call.llc or call.tool not in ("llc", "run" * self.launches):
                continue
            run = call.llc.describe()
            try:
                compilation = compilation_at(pipeline, index, self.shell)
            except (TimedOut, Crashed):
                raise
            except Refusal:
                source = decode_text(read_bytes(self.path))
                self._record(line, run, _skipped(source, "llc's input could not be made"))
                continue
            sources = self._inputs.setdefault(run, [])
            if compilation.source not in sources:
                sources.append(compilation.source)
                self._record(line, run if len(sources) == 1 else f"{run} ({len(sources)})", self._verify(compilation))

    def _record(self, line: RunLine, run: str, records: list[dict[str, Any]]) -> None:
        self.functions += (
            FunctionResult(
                name=record["name"],
                run=run,
                line=line.line,
                verdict=record["verdict"],
                reason=record["reason"],
                witness=record.get("witness", ""),
                resources=_resources(record.get("resources", {})),
            )
            for record in records
        )

    def _verify(self, compilation: Compilation) -> list[dict[str, Any]]:
        """In a child, so that the test's time limit applies and the worker stays small."""
        from wavecheck.harness.verify.module import verify_source

        backend = backend_for_triple(compilation.options.triple or "amdgcn")
        if backend and backend.verification:
            backend.module(backend.verification)  # here, and so only once

        def program() -> int:
            try:
                records = verify_source(
                    compilation.source, compilation.path, compilation.toolchain, compilation.options
                )
                json.dump([vars(record) for record in records], sys.stdout)
            except Refusal as refusal:
                json.dump(_skipped(compilation.source, refusal.message), sys.stdout)
            return 0

        if compilation.obstacle:
            return _skipped(compilation.source, compilation.obstacle)
        (result,) = run_stages([Stage(Command(["verify"], []), program)], self.shell.state, self.shell.seconds_left())
        if result.timeoutReached:
            raise self.shell.timeout()
        if result.exitCode:
            raise Crashed(
                f"internal error in verifying `llc {shlex.join(compilation.options.arguments())}`\n{result.stderr}"
            )
        return cast(list[dict[str, Any]], json.loads(result.stdout))


def _skipped(source: str, reason: str) -> list[dict[str, Any]]:
    names = (quoted or plain for quoted, plain in DEFINITION.findall(source))
    return [{"name": name, "verdict": "skipped", "reason": reason} for name in names]


def _resources(known: dict[str, int]) -> Resources:
    return cast(Resources, {name: known[name] for name in Resources.__annotations__ if name in known})
