"""The share of a suite's functions that get a verdict, by kind of processor.

    wavecheck test llvm/test/CodeGen/{AMDGPU,NVPTX} --toolchain build/bin --verify [--prove] -o results.json
    python benchmarks/verdict_shares.py results.json

A function counts once for each RUN line that compiles it. A few generated tests hold most functions, so the share is
also given with each test weighing the same. Lines that read or print MIR, or run single passes, are counted apart.
"""

import re
import sys
from collections import Counter, defaultdict
from statistics import fmean

from wavecheck.harness.gate.shards import read_run
from wavecheck.harness.suite.compilation import READS_MIR, RUNS_SOME_PASSES

GROUPS = {  # by the first pattern that llc's flags match
    "NVPTX": r"nvptx|-mcpu=sm_",
    "R600, gfx1250 and later": r"r600|-mcpu=(gfx12[5-9]|gfx13)",
    "gfx950, gfx11.5, gfx12, generic": r"-mcpu=(gfx950|gfx115|gfx120|\S*-generic)",
    "gfx8 to gfx11": r"-mcpu=(gfx[89]|gfx1[01]\d\d|tonga|fiji|iceland|carrizo|stoney|polaris)",
    "gfx6, gfx7, no -mcpu": r"",
}


def group_of(test: str, flags: str) -> str:
    return "NVPTX" if "NVPTX/" in test else next(name for name, pattern in GROUPS.items() if re.search(pattern, flags))


def judged(counts: Counter[str]) -> float:
    return (counts["verified"] + counts["mismatch"]) / counts["functions"]


def main(paths: list[str]) -> None:
    run, compiler = read_run(paths)
    by_test: dict[str, dict[str, Counter[str]]] = {group: defaultdict(Counter) for group in (*GROUPS, "All")}
    left_out: Counter[str] = Counter()
    for name, test in run.items():
        for function in test.get("functions", ()):
            if function["reason"] in (READS_MIR, RUNS_SOME_PASSES):
                left_out[function["reason"]] += 1
                continue
            marks = ["functions", function["verdict"], *function.keys() & {"unchecked", "proved"}]
            for group in (group_of(name, function["run"]), "All"):
                by_test[group][name].update(marks)

    print(f"{compiler}, {len(run)} tests, {sum(not test.get('functions') for test in run.values())} with no function")
    print("| Processors | Functions | Verified | In part | Proved | Mismatched | With a verdict | By test |")
    for group, tests in by_test.items():
        if total := sum(tests.values(), Counter()):
            counts = (f"{total[mark]:,}" for mark in ("functions", "verified", "unchecked", "proved", "mismatch"))
            print(
                f"| {group} | {' | '.join(counts)} | {judged(total):.1%} | {fmean(map(judged, tests.values())):.1%} |"
            )
    for reason, count in left_out.items():
        print(f"Left out, because {reason}: {count:,}")


if __name__ == "__main__":
    main(sys.argv[1:])
