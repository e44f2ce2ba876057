"""Compare the results of a run with a baseline. Exits 1 if anything got worse, and 2 if the run is incomplete."""

import gc
import importlib
import os
from argparse import ArgumentTypeError, Namespace

from wavecheck.backends.errors import InputError, Place
from wavecheck.backends.files import is_stream, refuse_to_overwrite, write_output
from wavecheck.harness.gate.baseline import Baseline, empty_baseline, read_baseline, write_baseline
from wavecheck.harness.gate.compare import DEFAULT_THRESHOLD, RESOURCES, compare
from wavecheck.harness.gate.reports import terminal
from wavecheck.harness.gate.reports.text import headline
from wavecheck.harness.gate.shards import read_run
from wavecheck.tools.flags import Flags

REPORTS = {"junit": "JUnit XML", "markdown": "a summary for a pull request", "html": "a self-contained page"}


def threshold(text: str) -> dict[str, float]:
    resource, _, number = text.rpartition("=")
    if resource and resource not in RESOURCES:
        raise ArgumentTypeError(f"unknown resource '{resource}': choose from {', '.join(RESOURCES)}")
    percent = float(number.removesuffix("%"))
    if not percent >= 0:
        raise ArgumentTypeError(f"'{number}' is not a percentage of 0 or more")
    return {resource: percent}


def parse(argv: list[str]) -> Namespace:
    flags = Flags("gate", __doc__)
    flags.add_argument(
        "results", nargs="+", metavar="RESULTS.json", help="from `wavecheck test -o`, one for each shard"
    )
    flags.add_argument("--baseline", required=True, metavar="FILE")
    flags.add_argument("--accept", action="store_true", help="make this run the baseline")
    flags.add_argument("--any-toolchain", action="store_true", help="compare with a baseline of another toolchain")
    flags.add_argument(
        "--threshold",
        type=threshold,
        action="append",
        default=[],
        metavar="[RESOURCE=]PERCENT",
        help=f"growth allowed in a function's {', '.join(RESOURCES)} (default: {DEFAULT_THRESHOLD:g})",
    )
    for name, description in REPORTS.items():
        flags.add_argument(f"--{name}", metavar="FILE", help=f"write {description}")
    return flags.parse_intermixed_args(argv)


def previous_baseline(options: Namespace) -> Baseline:
    if os.path.exists(options.baseline):
        return read_baseline(options.baseline)
    if not options.accept:
        raise InputError("no such baseline: write the first one with --accept", Place(options.baseline))
    return empty_baseline()


def differ(accepted: str | None, compiler: str) -> bool:
    """Files of version 1 name no compiler, or an LLVM with no release."""
    if accepted is None:
        return False
    return any(ours != theirs for ours, theirs in zip(accepted.split(), compiler.split(), strict=False))


def main(argv: list[str]) -> int:
    gc.disable()  # results are a million small objects with no cycles, which it would scan again and again
    try:
        return gate(parse(argv))
    finally:
        gc.enable()


def gate(options: Namespace) -> int:
    reports = {name: path for name in REPORTS if (path := getattr(options, name))}
    for name, path in reports.items():
        refuse_to_overwrite([options.baseline, *options.results], path, f"--{name}")
    outputs = [os.path.realpath(path) for path in (options.baseline, *reports.values()) if not is_stream(path)]
    if len(set(outputs)) < len(outputs):
        raise InputError("the baseline and the reports must each have a file of their own")

    (run, compiler), baseline = read_run(options.results), previous_baseline(options)
    if not (options.accept or options.any_toolchain) and differ(accepted := baseline.get("compiler"), compiler):
        message = f"it was accepted with the toolchain {accepted}, and this run used {compiler}"
        raise InputError(f"{message}; --any-toolchain compares them all the same", Place(options.baseline))
    given = {resource: percent for choice in options.threshold for resource, percent in choice.items()}
    thresholds = {resource: given.get(resource, given.get("", DEFAULT_THRESHOLD)) for resource in RESOURCES}
    comparison = compare(run, baseline, thresholds)

    for name, path in reports.items():
        write_output(path, importlib.import_module(f"wavecheck.harness.gate.reports.{name}").render(comparison))
    if options.accept:
        write_baseline(options.baseline, run, compiler)
    verdict = f"Accepted as {options.baseline}" if options.accept else headline(comparison)
    write_output("-", f"{terminal.render(comparison)}{verdict} ({comparison.tally()})\n")
    return 0 if options.accept or comparison.holds else 1
