"""Execute each function's machine code and compare it with what the IR means.

With no target flags, it takes those of each RUN line of the file.
Other flags that start with one dash, such as -O0 or -global-isel, go to the compiler.
Exits 1 on a mismatch or an error, or if nothing was verified.
"""

import argparse
import os
import shlex
import sys
from dataclasses import replace
from functools import partial

from wavecheck.backends.errors import InputError, Place, Refusal, diagnostic
from wavecheck.backends.files import display_name, read_text, refuse_to_overwrite, write_output
from wavecheck.backends.ir.bitcode import read_ir
from wavecheck.harness.llc_call import defined_in
from wavecheck.harness.toolchain import CompileOptions, find_toolchain
from wavecheck.harness.verify import report
from wavecheck.harness.verify.merging import merged
from wavecheck.harness.verify.module import Verifier, replay_command, verifier_for
from wavecheck.harness.verify.records import Effort, Record
from wavecheck.tools.flags import Flags
from wavecheck.tools.target_flags import TOOLCHAINS, add_target_flags, parse_with_llc_flags, ways_to_compile

MAX_TRIALS = 4096


def _flags() -> Flags:
    flags = Flags("verify", __doc__)
    flags.add_argument("file", metavar="FILE.ll", help="LLVM IR, or - for standard input")
    add_target_flags(flags)
    flags.add_argument("--toolchain", metavar="T", help=TOOLCHAINS)
    flags.add_argument("--asm", metavar="FILE.s", help="verify this assembly, and compile nothing")
    flags.add_argument("--save-asm", metavar="FILE.s", help="keep the assembly; for several RUN lines, as FILE.LINE.s")
    flags.add_argument("--llvm-release", type=int, metavar="N", help="the LLVM release that made the assembly")
    flags.add_argument("--function", action="append", metavar="NAME", help="only this function; may be repeated")
    flags.add_argument("--seed", type=int, default=0, help="chooses the inputs (default: 0)")
    flags.add_argument("--trials", type=int, metavar="N", help="trials for each function (default: by its size)")
    flags.add_argument("--trace", action="store_true", help="print each instruction of a witness")
    flags.add_argument("--prove", action="store_true", help="then ask a solver whether it holds for every input")
    flags.add_argument("--strict", action="store_true", help="fail on a skip too, and on a part not compared")
    flags.add_argument("--json", action="store_true", help="print one record for each function")
    return flags


def _parse(argv: list[str]) -> tuple[argparse.Namespace, CompileOptions]:
    flags = _flags()
    given, options = parse_with_llc_flags(flags, argv)
    if (given.asm is None) != (given.llvm_release is None):
        flags.error("--asm and --llvm-release go together")
    if given.asm and (given.toolchain or given.save_asm):
        flags.error("--asm excludes --toolchain and --save-asm")
    if given.seed < 0 or not 1 <= (1 if given.trials is None else given.trials) <= MAX_TRIALS:
        flags.error(f"--seed must not be negative, and --trials must be from 1 to {MAX_TRIALS}")
    return given, options


def _verify(given: argparse.Namespace, source: str, options: CompileOptions, save_as: str) -> list[Record]:
    path = display_name(given.file)
    trace = partial(print, file=sys.stderr if given.json else sys.stdout) if given.trace else None
    effort = Effort(given.function, given.seed, given.trials, trace=trace, prove=given.prove)
    if not given.asm:
        toolchain = find_toolchain(given.toolchain or "builtin")
        verifier = verifier_for(source, path, toolchain, options, effort)
        if not save_as:
            return verifier.compile_and_check(toolchain)
        refuse_to_overwrite([given.file], save_as, "--save-asm")
        compiled = toolchain.compile(source, path, verifier.options)
        write_output(save_as, compiled.assembly)
        return verifier.check(compiled.assembly, save_as, compiled.refused)
    if unknown := [flag for flag in options.flags if flag.startswith("--")]:
        raise InputError(f"unknown flag '{unknown[0]}' (see `wavecheck verify --help`)")
    replay = replay_command(path, options, "--asm", given.asm, "--llvm-release", str(given.llvm_release))
    verifier = Verifier(source, path, options, given.llvm_release, replace(effort, replay=replay))
    return verifier.check(read_text(given.asm), display_name(given.asm))


def _verify_each(given: argparse.Namespace, options: CompileOptions) -> dict[str, list[Record]]:
    """By the heading of each RUN line, if the flags come from those. One that cannot be compiled is skipped."""
    source = read_ir(given.file)
    if given.asm:
        return {"": _verify(given, source, options.for_module(source), "")}
    ways = ways_to_compile(given.file, source, options, given.toolchain or "builtin")
    runs, refusals = {}, []
    for way, line in ways.items():
        heading = f"RUN line {line}: {shlex.join(way.arguments())}" if line else ""
        stem, suffix = os.path.splitext(given.save_asm or "")
        try:
            runs[heading] = _verify(given, source, way, stem and f"{stem}{f'.{line}' * (len(ways) > 1)}{suffix}")
        except Refusal as refusal:
            refusals.append(refusal)
            runs[heading] = [Record(name, "skipped", refusal.message) for name in given.function or defined_in(source)]
    if len(refusals) == len(ways):
        raise refusals[0]
    return runs


def main(argv: list[str]) -> int:
    given, options = _parse(argv)
    runs, path = _verify_each(given, options), display_name(given.file)
    records = [record for run in runs.values() for record in run]
    if not records:
        print(diagnostic("error", "no function is defined", Place(path)), file=sys.stderr)
    if given.json:
        print(report.as_json(list(merged(runs))))
    else:
        for heading, run in runs.items():
            for text in filter(None, [heading, *(report.describe(record, path) for record in run)]):
                print(text)
        print(report.summary(records))
    if errors := [record.reason for record in records if record.verdict == "error"]:
        sys.stdout.flush()
        raise RuntimeError(errors[0])  # ends as any fault of ours does, in a way that does not satisfy `not`
    return int(not report.passes(records, strict=given.strict))
