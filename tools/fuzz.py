"""Look for miscompiles and crashes in random programs, or in variations of the given tests.

Leaves one reduced test in DIR for each distinct fault. Other flags that start with one dash go to the compiler.
Exits 1 if it found a fault, or if no case got a verdict.
"""

import argparse
import contextlib
import os
import sys
from collections import Counter
from pathlib import Path

from tqdm import tqdm

from wavecheck.backends.errors import InputError, Place, Refusal, diagnostic
from wavecheck.backends.files import refuse_to_overwrite, write_output
from wavecheck.backends.ir.bitcode import read_ir
from wavecheck.backends.ir.reader import read_module
from wavecheck.backends.targets import backend_for_triple
from wavecheck.harness.fuzz.campaign import Campaign, CaseResult, Test, run
from wavecheck.harness.fuzz.findings import FaultSignature
from wavecheck.harness.processes import leaving_no_process
from wavecheck.harness.toolchain import CompileOptions, find_toolchain
from wavecheck.harness.triage.draft import Unreadable, read_draft
from wavecheck.harness.triage.faults import Case, examine
from wavecheck.tools.flags import Flags, natural
from wavecheck.tools.target_flags import TOOLCHAINS, add_target_flags, parse_with_llc_flags, ways_to_compile

DEFAULT_SECONDS = 60
_WORDS = {"right": "verified", "mismatch": "miscompiled", "crash": "crashed", "unknown": "skipped", "error": "errors"}
_SMALLEST = "define i32 @f(i32 %x) {\n  ret i32 %x\n}\n"


def _flags() -> Flags:
    flags = Flags("fuzz", __doc__)
    add_target_flags(flags)
    flags.add_argument(
        "tests", nargs="*", metavar="TEST.ll", help="to vary; with no target flags, as their RUN lines say"
    )
    flags.add_argument("-o", dest="output", metavar="DIR", required=True, help="where reduced tests go")
    flags.add_argument("--toolchain", metavar="T", default="builtin", help=TOOLCHAINS)
    flags.add_argument(
        "--seconds", type=natural, metavar="N", help=f"start no case after this (default: {DEFAULT_SECONDS})"
    )
    flags.add_argument("--cases", type=natural, metavar="N", help="stop after so many, however long they take")
    flags.add_argument("--seed", type=natural, default=0, metavar="N", help="chooses the cases (default: 0)")
    flags.add_argument(
        "-j", "--jobs", type=natural, default=0, metavar="N", help="workers (default: one for each core)"
    )
    return flags


def _can_verify(triple: str) -> bool:
    backend = backend_for_triple(triple)
    return backend is not None and bool(backend.verification)


def _read_test(path: str, options: CompileOptions, toolchain: str) -> Test:
    source = read_ir(path)
    ways = [way.resolved(source) for way in ways_to_compile(path, source, options, toolchain)]
    ways = [way for way in ways if _can_verify(way.triple)]  # many tests have RUN lines for R600 too
    if not ways:
        raise InputError("its architecture is not supported", Place(path))
    module = read_module(source, path, ways[0].triple)
    if not module.definitions:
        raise InputError("no function is defined", Place(path))
    with contextlib.suppress(Unreadable):
        return Test(read_draft(source, module), ways)
    return Test(read_draft(module.text, module), ways)


def _campaign(given: argparse.Namespace, options: CompileOptions) -> Campaign:
    toolchain, tests = find_toolchain(given.toolchain), []
    for path in given.tests:
        try:
            tests.append(_read_test(path, options, given.toolchain))
        except Refusal as refusal:  # a folder of LLVM's tests has some that are meant to be invalid
            if len(given.tests) == 1:
                raise
            print(diagnostic("warning", f"left out: {refusal.message}", refusal.place), file=sys.stderr)
    if given.tests and not tests:
        raise InputError("none of the tests can be used")
    if not tests:
        options = options.for_module("").resolved("")
        outcome = examine(Case(_SMALLEST, "<fuzz>", toolchain, options))  # refuses bad flags, and warms the workers up
        if outcome.kind == "unknown":
            raise InputError(outcome.reason)
    return Campaign(toolchain, options, given.seed, Path(given.output), tests)


def main(argv: list[str]) -> int:
    given, options = parse_with_llc_flags(_flags(), argv)
    campaign = _campaign(given, options)
    campaign.folder.mkdir(parents=True, exist_ok=True)
    seconds = given.seconds if given.seconds is not None else DEFAULT_SECONDS if given.cases is None else float("inf")
    kinds, skips, sightings = Counter[str](), Counter[str](), Counter[FaultSignature | None]()
    findings: list[CaseResult] = []
    try:
        with leaving_no_process(), tqdm(total=given.cases, unit=" cases", leave=False, disable=None) as progress:
            for result, is_new in run(campaign, seconds, given.cases, given.jobs or os.cpu_count() or 1):
                kinds[result.outcome.kind] += 1
                skips[result.outcome.reason] += result.outcome.kind == "unknown"
                sightings[result.signature] += 1
                if is_new and result.path:
                    refuse_to_overwrite(given.tests, result.path, "-o")
                    write_output(result.path, result.test)
                    findings.append(result)
                    progress.write(f"{result.path}: {result.outcome}")
                    if not result.is_reduced:
                        progress.write("  time ran out while it was reduced; `wavecheck reduce` goes on from there")
                elif result.outcome.kind == "error":
                    progress.write(f"case {result.number}: {result.outcome.reason}")
                progress.update()
    finally:
        for result in findings:
            print(f"{sightings[result.signature]:6} like {result.path}")
        for reason, times in (+skips).most_common(3):
            print(f"{times:6} skipped: {reason}")
        counts = ", ".join(f"{kinds[kind]} {word}" for kind, word in _WORDS.items() if kinds[kind] or kind != "error")
        print(f"{kinds.total()} cases: {counts}; {len(findings)} distinct fault{'s' * (len(findings) != 1)}")
    return int(bool(findings or kinds["error"] or not kinds["right"]))
