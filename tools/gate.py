"""Compare the results of a run with a baseline. Exits 1 if anything got worse, and 2 if the run is incomplete."""

import gc
import importlib
import os
from argparse import ArgumentTypeError, Namespace

from wavecheck.backends.errors import InputError, Place
from wavecheck.backends.files import write_output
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


def main(argv: list[str]) -> int:
    gc.disable()  # results are a million small objects with no cycles, which it would scan again and again
    try:
        return gate(parse(argv))
    finally:
        gc.enable()


def gate(options: Namespace) -> int:
    reports = {name: path for name in REPORTS if (path := getattr(options, name))}
    inputs = {os.path.realpath(path) for path in (options.baseline, *options.results)}
    for name, path in reports.items():
        if os.path.realpath(path) in inputs:
            raise InputError(f"--{name} would overwrite this input", Place(path))

    run = read_run(options.results)
    given = {resource: percent for choice in options.threshold for resource, percent in choice.items()}
    thresholds = {resource: given.get(resource, given.get("", DEFAULT_THRESHOLD)) for resource in RESOURCES}
    comparison = compare(run, previous_baseline(options), thresholds)
    if (comparison.holds or options.accept) and all(test["code"] == "UNSUPPORTED" for test in run.values()):
        raise InputError("no test ran: all are unsupported", Place(options.results[0]))

    for name, path in reports.items():
        write_output(path, importlib.import_module(f"wavecheck.harness.gate.reports.{name}").render(comparison))
    if options.accept:
        write_baseline(options.baseline, run)
    verdict = f"Accepted as {options.baseline}" if options.accept else headline(comparison)
    write_output("-", f"{terminal.render(comparison)}{verdict} ({comparison.tally()})\n")
    return 0 if options.accept or comparison.holds else 1
