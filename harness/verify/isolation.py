"""Keeps a hang or a crash over one function, ours or the compiler's, from costing the others."""

import re
import signal
import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import NoReturn

from wavecheck.backends.errors import Refusal, Unsupported
from wavecheck.backends.ir.model import Function, Module
from wavecheck.backends.ir.reach import Reach
from wavecheck.harness.toolchain import Compiled, CompileOptions, Toolchain

FUNCTION_SECONDS = 60  # of processor time, so that a busy machine changes no verdict
_TOKEN = re.compile(r'"[^"]*"|;[^\n]*|[{}]')


@contextmanager
def time_limit(seconds: float) -> Iterator[None]:
    def expire(*_: object) -> NoReturn:
        raise Unsupported(f"took more than {seconds} s")

    if threading.current_thread() is not threading.main_thread():  # only that one gets signals
        yield
        return
    previous = signal.signal(signal.SIGPROF, expire)
    signal.setitimer(signal.ITIMER_PROF, seconds)
    try:
        yield
    finally:
        signal.setitimer(signal.ITIMER_PROF, 0)
        signal.signal(signal.SIGPROF, previous)


def _body(source: str, start: int) -> slice:
    """The text between the braces of the definition at `start`. Types in its signature have braces too."""
    depth = opening = 0
    for token in _TOKEN.finditer(source, start):
        if token[0] == "{":
            depth, opening = depth + 1, opening if depth else token.end()
        elif token[0] == "}":
            depth -= 1
            if not depth and re.search(r"\b(ret|br|switch|unreachable)\b", source[opening : token.start()]):
                return slice(opening, token.start())
    return slice(start, start)


def _blanked(source: str, part: slice, text: str = "") -> str:
    return source[: part.start] + text + "\n" * source[part].count("\n") + source[part.stop :]


def with_only(module: Module, kept: Sequence[Function]) -> str:
    """The user's text, line for line, without other functions. One that something may still name is only emptied."""
    needed = {each for function in kept for each in Reach(function).definitions}
    holders = (*module.variables.values(), *module.aliases.values())
    named = {each for holder in holders for each in Reach(holder).globals}
    in_metadata = "\n".join(re.findall(r"^!.*@.*", module.source, re.MULTILINE))
    source = module.source
    line_starts = [0, *(newline.end() for newline in re.finditer("\n", source))]
    for function in sorted(module.definitions, key=lambda each: -each.line):
        start = line_starts[function.line - 1]
        body = _body(source, start)
        if function in needed or not function.line or body.stop == body.start:
            continue
        if function in named or function.name in in_metadata or function.name.isdigit():
            source = _blanked(source, body, " unreachable ")
        else:
            source = _blanked(source, slice(start, body.stop + 1))
    return source


def compile_apart(
    module: Module, functions: Sequence[Function], toolchain: Toolchain, options: CompileOptions
) -> Iterator[tuple[Sequence[Function], Compiled | Refusal]]:
    """After the compiler failed on all these functions together: halves of them, until each compiles or is alone."""
    half = (len(functions) + 1) // 2
    for part in filter(None, (functions[:half], functions[half:])):
        try:
            yield part, toolchain.compile(with_only(module, part), module.path, options)
        except Refusal as refusal:
            yield from compile_apart(module, part, toolchain, options) if len(part) > 1 else [(part, refusal)]
