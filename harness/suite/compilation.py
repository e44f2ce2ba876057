"""What an llc command of a test read, and what it wrote."""

import os
import shlex
import shutil
from collections.abc import Iterator
from functools import cache
from typing import Any, NamedTuple

from wavecheck.backends.files import decode_text, is_stream, read_bytes
from wavecheck.backends.ir.bitcode import decode_ir, read_ir
from wavecheck.backends.ir.llc_flags import Flag, split_flags
from wavecheck.harness.llc_call import LlcCall
from wavecheck.harness.suite.script import ProgramCall, call_of, redirected_input
from wavecheck.harness.suite.shell import Shell
from wavecheck.harness.toolchain import CompileOptions, LlvmFolder, Toolchain, find_toolchain, stated_triple

READS_MIR = "llc's input is MIR"
RUNS_SOME_PASSES = "llc runs only some passes"
_STOPS_EARLY = ("run-pass", "passes", "stop-after", "stop-before")
_STARTS_LATE = ("start-after", "start-before")
_toolchain_named = cache(find_toolchain)


class LlcCompilation(NamedTuple):
    """An llc command of a test, ready to be repeated."""

    source: str
    path: str
    toolchain: Toolchain
    call: LlcCall
    output: bytes | None = None  # if the command has run, and wrote nothing else with it
    feed: str = ""  # the commands that piped the source to it

    @property
    def assembly(self) -> str | None:
        return decode_text(self.output) if self.output and self.call.filetype == "asm" else None

    @property
    def object(self) -> bytes:
        return self.output if self.output and self.call.filetype == "obj" else b""

    @property
    def options(self) -> CompileOptions:
        options = self.call.options.for_module(self.source)
        if isinstance(self.toolchain, LlvmFolder) and not (options.triple or stated_triple(self.source)):
            return CompileOptions(self.toolchain.default_triple, options.mcpu, options.mattr, options.flags)
        return options

    @property
    def stops_early(self) -> bool:
        """Then it prints MIR."""
        return any(flag.name in _STOPS_EARLY for flag in self._flags())

    @property
    def reads_mir(self) -> bool:
        return self.path.lower().endswith(".mir") or any(flag[:2] == ("x", "mir") for flag in self._flags())

    @property
    def obstacle(self) -> str | None:
        """Why its output cannot be compared with IR."""
        if self.reads_mir:
            return READS_MIR
        starts_late = any(flag.name in _STARTS_LATE for flag in self._flags())
        return RUNS_SOME_PASSES if starts_late or self.stops_early else None

    def _flags(self) -> Iterator[Flag]:
        return split_flags(self.call.options.flags)


def compilation_at(pipeline: Any, index: int, shell: Shell) -> LlcCompilation:
    """Runs the commands before it, unless the shell has kept their output."""
    command, upstream = pipeline.commands[index], pipeline.commands[:index]
    call = call_of(command)
    llc = call.llc
    assert llc
    toolchain, output = _toolchain_of(call, shell), _output_of(command, llc, shell)
    path = redirected_input(command) if llc.input == "-" else llc.input
    if path is not None:
        path = os.path.join(shell.state.cwd, path)
        return LlcCompilation(read_ir(path), path, toolchain, llc, output)
    kept = shell.kept.get(id(upstream[-1])) if upstream else b""
    piped = shell.output_of(upstream) if kept is None else kept
    return LlcCompilation(decode_ir(piped, "<stdin>"), "<stdin>", toolchain, llc, output, _spelling(upstream))


def _toolchain_of(call: ProgramCall, shell: Shell) -> Toolchain:
    if call.name == "wavecheck":
        named = {flag.name: flag.value for flag in split_flags(call.arguments)}
        return _toolchain_named(named.get("toolchain", "builtin"))
    if call.program == "llc":
        return shell.toolbox.toolchain
    on_path = shutil.which(call.program, path=shell.state.env.get("PATH")) if os.sep not in call.program else None
    return _toolchain_named(on_path or os.path.join(shell.state.cwd, call.program))


def _output_of(command: Any, llc: LlcCall, shell: Shell) -> bytes | None:
    written = shell.kept.get(id(command))
    operators = {operator: str(target) for operator, target in command.redirects if operator != ("<",)}
    operators.pop((">", 2), None)
    if written is None or call_of(command).tool != "llc" or operators.keys() - {(">",)}:
        return None
    if llc.output != "-" and (llc.output or llc.input != "-"):
        file = llc.output or ""
    elif (file := operators.get((">",), "")) == "":
        return written
    path = os.path.join(shell.state.cwd, file)
    return read_bytes(path) if os.path.isfile(path) and not is_stream(path) else None


def _spelling(commands: list[Any]) -> str:
    def spelt(command: Any) -> str:
        source = redirected_input(command)
        return shlex.join(map(str, command.args)) + (f" < {shlex.quote(source)}" if source else "")

    return " | ".join(map(spelt, commands))
