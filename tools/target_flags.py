"""The flags that say how to compile a test, for the commands that take llc's."""

import argparse
import re
from dataclasses import replace

from wavecheck.backends.files import is_stream, read_bytes
from wavecheck.harness.toolchain import CompileOptions
from wavecheck.tools.flags import Flags

TOOLCHAINS = "builtin (the default), llvmlite, an llc, or a folder of LLVM binaries"
_NO_ASSEMBLY = re.compile(r"--?(o|filetype|run-pass|stop-after|stop-before)(=(?!asm$)|$)")


def add_target_flags(flags: Flags) -> None:
    flags.add_argument("--mtriple", default="", help="default: the module's, else amdgcn-amd-amdhsa")
    flags.add_argument("--march", default="", help="the architecture, as for llc")
    flags.add_argument("--mcpu", default="", help="the processor, such as gfx900")
    flags.add_argument("--mattr", action="append", default=[], help="features, as for llc")


def parse_with_llc_flags(flags: Flags, argv: list[str]) -> tuple[argparse.Namespace, CompileOptions]:
    """Flags that the command does not know go to the compiler."""
    given, others = flags.parse_known_args(argv)
    for word in others:
        if not word.startswith("-"):
            flags.error(f"unexpected argument '{word}'; give a compiler flag its value with =")
        if _NO_ASSEMBLY.match(word):
            flags.error(f"'{word}' would leave no assembly to verify")
    return given, CompileOptions(given.mtriple, given.mcpu, ",".join(given.mattr), tuple(others), given.march)


def ways_to_compile(path: str, source: str, options: CompileOptions, toolchain: str) -> dict[CompileOptions, int]:
    """With no target flags, those of each RUN line of the file, by its number. Else the options as given, by 0."""
    options = options.for_module(source)
    if options.triple or options.mcpu or options.mattr or is_stream(path) or b"RUN:" not in read_bytes(path):
        return {options: 0}
    from wavecheck.harness.author.run_flags import options_in_run_lines

    found = options_in_run_lines(path, toolchain)
    return {replace(own, flags=own.flags + options.flags): line for own, line in found.items()} or {options: 0}
