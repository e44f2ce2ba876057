"""The `wavecheck` executable: picks a command, and turns the ways in which it can end into exit statuses."""

import contextlib
import importlib
import io
import os
import signal
import sys
from collections.abc import Callable
from typing import NoReturn

from wavecheck.backends.errors import Place, Refusal, Unsupported, diagnostic, out_of_memory

# Each command is the module of that name, imported only when it runs. It has `main(argv) -> int`.
COMMANDS = {
    "test": "run lit tests",
    "verify": "execute machine code and compare it with the IR",
    "reduce": "shrink a test that shows a fault",
    "bisect": "find the pass or the releases that have a fault",
    "fuzz": "look for faults in random programs",
    "run": "launch a kernel and print its buffers",
    "update": "write or refresh CHECK lines",
    "lint": "find broken CHECK lines",
    "audit": "measure what CHECK lines would miss",
    "gate": "compare a run with a baseline",
    "llc": "compile LLVM IR, like llc",
    "mc": "assemble and disassemble, like llvm-mc",
    "objdump": "disassemble an object file, like llvm-objdump",
    "readobj": "describe an object file, like llvm-readobj",
    "filecheck": "match text against CHECK lines, like FileCheck",
}
# Commands that only RUN lines need, each with its module and function.
RUN_LINE_COMMANDS = {
    "llvmlite-llc": ("llvmlite_llc", "main"),
    "not": ("lit_utilities", "negate"),
    "count": ("lit_utilities", "count"),
    "split-file": ("lit_utilities", "split_file"),
    "refuse": ("lit_utilities", "refuse"),
}
# These exit 1 on bad input, as their LLVM namesakes do. The others exit 2.
LLVM_STAND_INS = {"llc", "mc", "objdump", "readobj", *RUN_LINE_COMMANDS}


def usage() -> str:
    rows = "".join(f"  {name:<10} {summary}\n" for name, summary in COMMANDS.items())
    return f"usage: wavecheck COMMAND [ARGUMENT...]\n\n{rows}\n`wavecheck COMMAND --help` describes one command."


def main(argv: list[str] | None = None) -> int:
    """With no `argv`, act as the whole process. With one, let unexpected exceptions reach the caller."""
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    if argv is not None:
        return _dispatch(argv)
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(encoding="utf-8", errors="surrogateescape")  # bytes of users' files pass through
    try:
        return _dispatch(sys.argv[1:])
    except BrokenPipeError:
        _die_of(signal.SIGPIPE)
    except KeyboardInterrupt:
        _die_of(signal.SIGINT)
    except Exception as error:
        _report_internal_error(error)


def warm_up(command: str) -> None:
    """Load what a command needs, in a process that will fork to run it."""
    if command in COMMANDS or command in RUN_LINE_COMMANDS:
        with contextlib.suppress(Exception):  # the command itself will meet it again, and report it
            getattr(sys.modules[_load(command).__module__], "warm_up", lambda: None)()


def _load(command: str) -> Callable[[list[str]], int]:
    module, function = RUN_LINE_COMMANDS.get(command, (command, "main"))
    entry: Callable[[list[str]], int] = getattr(importlib.import_module(f"wavecheck.tools.{module}"), function)
    return entry


def _dispatch(argv: list[str]) -> int:
    command, *arguments = argv or [""]
    if command not in COMMANDS and command not in RUN_LINE_COMMANDS:
        return _describe_program(command)
    try:
        status = _load(command)(arguments)
        sys.stdout.flush()
        return status
    except (Refusal, MemoryError) as cause:
        refusal = out_of_memory(cause) if isinstance(cause, MemoryError) else cause
        print(refusal, file=sys.stderr)
        if isinstance(refusal, Unsupported):
            from wavecheck.harness.notices import Notice, post

            post(Notice("unsupported", refusal.message))
    except BrokenPipeError:
        raise
    except OSError as error:  # a full disk, say
        place = Place(str(error.filename)) if error.filename else None
        print(diagnostic("error", error.strerror or str(error), place), file=sys.stderr)
        with contextlib.suppress(OSError):
            sys.stdout.flush()
        sys.stdout = io.StringIO()  # or Python would try again as it exits
    return 1 if command in LLVM_STAND_INS else 2


def _describe_program(flag: str) -> int:
    if flag in ("-h", "-help", "--help", "help"):
        print(usage())
    elif flag in ("-version", "--version"):
        from importlib.metadata import version

        print(f"wavecheck {version('wavecheck')} (lit {version('lit')}, llvmlite {version('llvmlite')})")
    else:
        complaint = diagnostic("error", f"unknown command '{flag}'") + "\n" if flag else ""
        print(complaint + usage(), file=sys.stderr)
        return 2
    return 0


def _report_internal_error(error: Exception) -> NoReturn:
    """End as a crashed LLVM tool does, by a signal, which no `not` takes for an ordinary failure."""
    import resource
    import traceback

    from wavecheck.harness.notices import Notice, post

    summary = f"{type(error).__name__}: {error}"
    traceback.print_exception(error)
    print(f"wavecheck: internal error: {summary}\nThis is a fault in wavecheck itself.", file=sys.stderr, flush=True)
    post(Notice("internal error", summary))
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    _die_of(signal.SIGABRT)


def _die_of(cause: signal.Signals) -> NoReturn:
    signal.signal(cause, signal.SIG_DFL)
    signal.raise_signal(cause)
    os._exit(128 + cause)  # the signal was blocked
