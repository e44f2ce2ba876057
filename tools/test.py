"""Run lit tests. A file or a folder with no lit configuration works too."""

import argparse
import os
import sys
from collections import Counter
from typing import Any

from lit import Test

from wavecheck.harness.suite.discovery import run_afresh
from wavecheck.harness.suite.run import run_lit
from wavecheck.harness.suite.toolbox import Toolbox
from wavecheck.harness.toolchain import find_toolchain

_REASONS_SHOWN = 20


def main(argv: list[str]) -> int:
    flags = argparse.ArgumentParser(
        "wavecheck test",
        usage="%(prog)s [PATH...] [FLAG...]",
        description=__doc__,
        epilog="Every other flag is lit's: -j, --filter, -a, --num-shards, --run-shard, -o, ... (see `lit --help`).",
        allow_abbrev=False,
    )
    flags.add_argument("--toolchain", help="builtin (the default), llvmlite, or a folder of LLVM binaries")
    flags.add_argument("--filecheck", help="builtin (the default), pypi, or the path of LLVM's FileCheck")
    flags.add_argument("--verify", action="store_true", help="also execute what each llc command produces")
    flags.add_argument("--update", action="store_true", help="refresh the CHECK lines of the tests that fail")
    options, lit_arguments = flags.parse_known_args(argv)
    Toolbox(find_toolchain(options.toolchain or "builtin"), options.filecheck or "builtin")  # refuse bad choices early
    params = {name: str(value) for name in ("toolchain", "filecheck", "verify") if (value := getattr(options, name))}
    display = ["--succinct", "--verbose"] if sys.stdout.isatty() else ["--verbose"]
    run = run_lit([*display, *lit_arguments], params)
    _print_unsupported(run.tests)
    if options.verify and run.tests:
        _print_verdicts(run.tests)
    if options.update and run.status == 1:
        return _update_failures(run.tests)
    return run.status


def _update_failures(tests: list[Any]) -> int:
    """0 if all of them pass afterwards."""
    from wavecheck.harness.author.testfile import TestFile
    from wavecheck.tools.update import update_file

    failures, mended = [test for test in tests if test.isFailure()], 0
    print("\nUpdating the tests that failed:", flush=True)
    for test in failures:
        path = os.path.relpath(test.getSourcePath())
        if test.result.code is Test.FAIL and update_file(TestFile(test, path)) == 0:
            passes = not run_afresh(test).code.isFailure
            mended += passes
            if not passes:
                print(f"{path}: still fails")
    print(f"{mended} of {len(failures)} pass now")
    return int(mended < len(failures))


def _print_unsupported(tests: list[Any]) -> None:
    reasons = Counter(test.result.output.partition("\n")[0] for test in tests if test.result.code is Test.UNSUPPORTED)
    _print_counts("Unsupported tests", reasons)


def _print_verdicts(tests: list[Any]) -> None:
    functions = [function for test in tests for function in getattr(test.result, "functions", None) or ()]
    verdicts = Counter(function["verdict"] for function in functions)
    counts = f"{verdicts['verified']} verified, {verdicts['mismatch']} mismatched, {verdicts['skipped']} skipped"
    print(f"\nFunctions: {counts}")
    _print_counts("Skipped functions", Counter(each["reason"] for each in functions if each["verdict"] == "skipped"))


def _print_counts(title: str, reasons: Counter[str]) -> None:
    if reasons:
        print(f"\n{title}:")
    ranked = sorted(reasons.items(), key=lambda entry: (-entry[1], entry[0]))
    for reason, count in ranked[:_REASONS_SHOWN]:
        print(f"{count:6}  {reason}")
    if rest := ranked[_REASONS_SHOWN:]:
        print(f"{sum(count for _, count in rest):6}  for {len(rest)} other reasons (-o FILE lists them all)")
