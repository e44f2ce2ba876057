"""Execute each function's machine code and compare it with what the IR means.

Other flags that start with one dash, such as -O0 or -global-isel, go to the compiler.
Exits 1 on a mismatch or an error, or if nothing was verified.
"""

import argparse
import re
import sys
from dataclasses import replace
from functools import partial

from wavecheck.backends.errors import InputError, Place, diagnostic
from wavecheck.backends.files import display_name, read_text
from wavecheck.backends.ir.bitcode import read_ir
from wavecheck.harness.toolchain import CompileOptions, find_toolchain
from wavecheck.harness.verify import report
from wavecheck.harness.verify.module import Verifier, replay_command, verify_source
from wavecheck.harness.verify.records import Effort, Record
from wavecheck.tools.flags import Flags

MAX_TRIALS = 4096
_NO_ASSEMBLY = re.compile(r"--?(o|filetype|run-pass|stop-after|stop-before)(=(?!asm$)|$)")


def _flags() -> Flags:
    flags = Flags("verify", __doc__)
    flags.add_argument("file", metavar="FILE.ll", help="LLVM IR, or - for standard input")
    flags.add_argument("--mtriple", default="", help="default: the module's, else amdgcn-amd-amdhsa")
    flags.add_argument("--march", default="", help="the architecture, as for llc")
    flags.add_argument("--mcpu", default="", help="the processor, such as gfx900")
    flags.add_argument("--mattr", action="append", default=[], help="features, as for llc")
    flags.add_argument("--toolchain", metavar="T", help="builtin (the default), llvmlite, or a folder that holds llc")
    flags.add_argument("--asm", metavar="FILE.s", help="verify this assembly, and compile nothing")
    flags.add_argument("--llvm-release", type=int, metavar="N", help="the LLVM release that made the assembly")
    flags.add_argument("--function", action="append", metavar="NAME", help="only this function; may be repeated")
    flags.add_argument("--seed", type=int, default=0, help="chooses the inputs (default: 0)")
    flags.add_argument("--trials", type=int, metavar="N", help="trials for each function (default: by its size)")
    flags.add_argument("--trace", action="store_true", help="print each instruction of a witness")
    flags.add_argument("--strict", action="store_true", help="fail on a skip too, and on a part not compared")
    flags.add_argument("--json", action="store_true", help="print one record for each function")
    return flags


def _parse(argv: list[str]) -> tuple[argparse.Namespace, CompileOptions]:
    flags = _flags()
    given, others = flags.parse_known_args(argv)
    for word in others:
        if not word.startswith("-"):
            flags.error(f"unexpected argument '{word}'; give a compiler flag its value with =")
        if _NO_ASSEMBLY.match(word):
            flags.error(f"'{word}' would leave no assembly to verify")
    if (given.asm is None) != (given.llvm_release is None):
        flags.error("--asm and --llvm-release go together")
    if given.asm and given.toolchain:
        flags.error("--asm and --toolchain exclude each other")
    if given.seed < 0 or not 1 <= (1 if given.trials is None else given.trials) <= MAX_TRIALS:
        flags.error(f"--seed must not be negative, and --trials must be from 1 to {MAX_TRIALS}")
    triple = given.mtriple
    if given.march:
        triple = "-".join([given.march, *triple.split("-")[1:]])
    return given, CompileOptions(triple, given.mcpu, ",".join(given.mattr), tuple(others))


def _verify(given: argparse.Namespace, options: CompileOptions) -> list[Record]:
    source, path = read_ir(given.file), display_name(given.file)
    trace = partial(print, file=sys.stderr if given.json else sys.stdout) if given.trace else None
    effort = Effort(given.function, given.seed, given.trials, trace=trace)
    if not given.asm:
        return verify_source(source, path, find_toolchain(given.toolchain or "builtin"), options, effort)
    if unknown := [flag for flag in options.flags if flag.startswith("--")]:
        raise InputError(f"unknown flag '{unknown[0]}' (see `wavecheck verify --help`)")
    replay = replay_command(path, options, "--asm", given.asm, "--llvm-release", str(given.llvm_release))
    verifier = Verifier(source, path, options, given.llvm_release, replace(effort, replay=replay))
    return verifier.check(read_text(given.asm), display_name(given.asm))


def main(argv: list[str]) -> int:
    given, options = _parse(argv)
    records = _verify(given, options)
    if not records:
        print(diagnostic("error", "no function is defined", Place(display_name(given.file))), file=sys.stderr)
    if given.json:
        print(report.as_json(records))
    else:
        print(
            *(report.describe(record, display_name(given.file)) for record in records),
            report.summary(records),
            sep="\n",
        )
    if errors := [record.reason for record in records if record.verdict == "error"]:
        sys.stdout.flush()
        raise RuntimeError(errors[0])  # ends as any fault of ours does, in a way that does not satisfy `not`
    return int(not report.passes(records, strict=given.strict))
