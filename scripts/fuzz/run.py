"""Compiles random programs with the built-in code generator, and verifies each by execution."""

import argparse
import sys
from collections import Counter

from programs import TRIPLE, program

from wavecheck.harness.toolchain import Builtin, CompileOptions
from wavecheck.harness.verify.module import verify_source
from wavecheck.harness.verify.records import Effort

# A seed picks one of these.
TARGETS = (("gfx803", ""), ("gfx900", ""), ("gfx1030", ""), ("gfx1030", "+wavefrontsize64"))


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--first", type=int, default=0, help="the first seed")
    parser.add_argument("--count", type=int, default=100)
    parser.add_argument("--trials", type=int, help="for each program; by default, as many as verify picks")
    parser.add_argument("--check", action="store_true", help="compile with -verify-machineinstrs")
    parser.add_argument("--show", type=int, metavar="SEED", help="print one program and its llc flags")
    asked = parser.parse_args()
    if asked.show is not None:
        print(f"; {' '.join(options_for(asked.show, False).arguments())}\n{program(asked.show)}")
        return 0
    verdicts: Counter[str] = Counter()
    for seed in range(asked.first, asked.first + asked.count):
        effort = Effort([f"p{seed}"], trials=asked.trials)
        try:
            (record,) = verify_source(program(seed), f"p{seed}.ll", Builtin(), options_for(seed, asked.check), effort)
        except Exception as error:
            verdicts["crashed"] += 1
            print(f"seed {seed}: crashed: {error!r}", flush=True)
            continue
        verdicts[record.verdict] += 1
        if record.verdict != "verified":
            print(f"seed {seed}: {record.verdict}: {record.reason}", flush=True)
    print(", ".join(f"{verdicts[each]} {each}" for each in ("verified", "mismatch", "skipped", "crashed")))
    return 1 if verdicts["mismatch"] or verdicts["crashed"] or not verdicts["verified"] else 0


def options_for(seed: int, check: bool) -> CompileOptions:
    flags = ["-verify-machineinstrs"] * check + ["-O0"] * (seed % 13 == 0)
    return CompileOptions(TRIPLE, *TARGETS[seed % len(TARGETS)], tuple(flags))


if __name__ == "__main__":
    sys.exit(main())
