"""The ways in which a test's own RUN lines compile it, for commands that are given no target flags."""

from collections.abc import Iterator
from dataclasses import replace

from wavecheck.backends.ir.llc_flags import split_flags
from wavecheck.harness.author.testfile import TestFile, find_test_files
from wavecheck.harness.llc_call import LlcCall
from wavecheck.harness.suite.script import call_of
from wavecheck.harness.toolchain import CompileOptions

_SHAPES_OUTPUT = ("stop-", "print-", "debug", "pass-remarks", "simplify-mir", "show-mc-encoding")
_STARTS_MIDWAY = ("run-pass", "start-", "passes")


def options_in_run_lines(path: str, toolchain: str = "builtin") -> dict[CompileOptions, int]:
    """Each distinct set of flags, in order, with the number of its first RUN line. No command is run.

    A line that stops between passes or writes an object gives the flags of the whole compilation to assembly.
    """
    (file,) = find_test_files([path], {"toolchain": toolchain})
    found: dict[CompileOptions, int] = {}
    for line, call in _llc_calls(file):
        flags = list(split_flags(call.options.flags))
        if not any(flag.name.startswith(_STARTS_MIDWAY) for flag in flags):
            kept = ("=".join(flag.words) for flag in flags if not flag.name.startswith(_SHAPES_OUTPUT))
            found.setdefault(replace(call.options.for_module(file.text), flags=tuple(kept)), line)
    return found


def _llc_calls(file: TestFile) -> Iterator[tuple[int, LlcCall]]:
    """Those that are meant to succeed."""
    for line in file.run_lines:
        for pipeline in line.pipelines():
            for call in map(call_of, pipeline.commands):
                if (llc := call.llc) and (not call.negated or call.tool == "verify"):
                    yield line.line, llc
