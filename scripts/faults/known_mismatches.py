"""Writes a gate baseline that holds a run's mismatches and nothing else, so that it suits other builds of a release.

usage: python scripts/faults/known_mismatches.py BASELINE.json RESULTS.json...
"""

import sys

from wavecheck.harness.gate.baseline import write_baseline
from wavecheck.harness.gate.shards import Run, read_run


def main(baseline: str, *results: str) -> None:
    run, compiler = read_run(results)
    known: Run = {}
    for name, test in run.items():
        if mismatches := [each for each in test.get("functions", ()) if each["verdict"] == "mismatch"]:
            known[name] = {**test, "functions": [{**each, "resources": {}} for each in mismatches]}
    write_baseline(baseline, known, compiler)


if __name__ == "__main__":
    main(*sys.argv[1:])
