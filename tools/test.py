"""Run lit tests. A file or a folder with no lit configuration works too."""

import argparse
import os
import sys
from typing import Any

from lit import Test

from wavecheck.backends.errors import diagnostic
from wavecheck.harness.suite import summary
from wavecheck.harness.suite.discovery import run_afresh
from wavecheck.harness.suite.run import SuiteRun, clear_report, run_lit
from wavecheck.harness.suite.toolbox import Toolbox
from wavecheck.harness.toolchain import find_toolchain
from wavecheck.tools.target_flags import TOOLCHAINS


def main(argv: list[str]) -> int:
    flags = argparse.ArgumentParser(
        "wavecheck test",
        usage="%(prog)s [PATH...] [FLAG...]",
        description=__doc__,
        epilog="Every other flag is lit's: -j, --filter, -a, --num-shards, --run-shard, ... (see `lit --help`).",
        allow_abbrev=False,
    )
    add = flags.add_argument
    add("--toolchain", help=TOOLCHAINS)
    add("--filecheck", help="builtin (the default), pypi, or the path of LLVM's FileCheck")
    add("--verify", action="store_true", help="also execute what each llc command produces")
    add("--strict", action="store_true", help="verify, and fail a test in which anything is skipped or not compared")
    add("--prove", action="store_true", help="verify, and then try to prove each function right for every input")
    add("--no-cache", action="store_true", dest="no-cache", help="neither read nor keep verdicts of other runs")
    add("--update", action="store_true", help="refresh the CHECK lines of the tests that fail")
    add("-o", "--output", metavar="FILE", help="write the results, for `wavecheck gate`")
    options, lit_arguments = flags.parse_known_args(argv)
    if options.output:
        clear_report(options.output)
        lit_arguments.insert(0, f"--output={options.output}")
    Toolbox(find_toolchain(options.toolchain or "builtin"), options.filecheck or "builtin")  # refuse bad choices early
    params = {name: str(value) for name, value in vars(options).items() if value and name not in ("update", "output")}
    display = ["--succinct", "--verbose"] if sys.stdout.isatty() else ["--verbose"]
    run = run_lit([*display, *lit_arguments], params)
    sys.stdout.writelines(summary.unsupported(run.tests))
    if run.verify and run.tests:
        sys.stdout.writelines(summary.verdicts(run.tests))
    status = _update_failures(run.tests) if options.update and run.status == 1 else run.status
    if status == 0 and _verified_nothing(run):
        sys.stdout.flush()
        print(diagnostic("error", "no function was verified"), file=sys.stderr)
        return 1
    return status


def _verified_nothing(run: SuiteRun) -> bool:
    """A shard may well have no llc test."""
    verdicts = {function["verdict"] for _, function in summary.functions_of(run.tests)}
    return run.verify and bool(verdicts if run.is_shard else run.tests) and not verdicts & {"verified", "mismatch"}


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
