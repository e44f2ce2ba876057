"""Checks the prover against the trials: no mutant that the trials catch may be proved, and counterexamples must replay.

It takes the arguments of `wavecheck verify`, for several files. Each function that is proved gets some mutants, and the
prover is asked about each of them alone. Static checks, such as that of hazards, still come first.
"""

import sys
from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from itertools import chain, islice
from random import Random

from wavecheck.backends.errors import Refusal
from wavecheck.backends.files import read_text
from wavecheck.backends.ir.model import Function
from wavecheck.backends.trials import WrongCode
from wavecheck.harness.author.amdgpu import Reader
from wavecheck.harness.author.assembly import find_bodies
from wavecheck.harness.author.audit.mutations import mutants_of, mutate
from wavecheck.harness.prove.refinement import NOT_REPLAYED, counterexample
from wavecheck.harness.toolchain import Toolchain, find_toolchain
from wavecheck.harness.verify.isolation import with_only
from wavecheck.harness.verify.module import Verifier, verifier_for
from wavecheck.harness.verify.records import Effort
from wavecheck.tools.flags import Flags
from wavecheck.tools.target_flags import TOOLCHAINS, add_target_flags, parse_with_llc_flags, ways_to_compile

MOST_ALTERNATIVES = 3


def prover_alone(verifier: Verifier, function: Function, assembly: str) -> str:
    """The trials would settle the choices that a compiler has, such as a layout. Here a proof under any one counts."""
    answer = "no answer"
    with suppress(Refusal, WrongCode):
        first = verifier.open(assembly, "mutant.s").subject(function)
        for subject in chain([first], islice(first.alternatives(), MOST_ALTERNATIVES)):
            with suppress(Refusal):
                if counterexample(verifier.problem(function, subject)) is None:
                    return "proved"
                answer = "in doubt"
    return answer


def judge(
    whole: Verifier, function: Function, toolchain: Toolchain, count: int, kind: str
) -> Iterator[tuple[str, str, str]]:
    """For each mutant: what the trials say, what the prover says, and where it is."""
    path, options = whole.module.path, whole.options
    source = with_only(whole.module, [function])
    verifier = verifier_for(source, path, toolchain, options, Effort([function.name], explain=False))
    (function,), assembly = verifier.functions, toolchain.compile(source, path, options).assembly
    if prover_alone(verifier, function, assembly) != "proved":
        return
    lines = assembly.split("\n")
    for body in find_bodies(lines, {function.name}):
        mutants = mutants_of(body, lines, Reader(options.mcpu or "gfx600", options.mattr), 0)
        for mutant in [each for each in mutants if kind in ("", each.kind)][:count]:
            text = mutate(lines, [mutant])
            verifier.effort = replace(verifier.effort, prove=False)
            (tested,), proof = verifier.check(text), prover_alone(verifier, function, text)
            if tested.verdict == "verified" and proof == "in doubt":
                verifier.effort = replace(verifier.effort, prove=True)
                (replayed,) = verifier.check(text)
                proof = "refuted" if replayed.verdict == "mismatch" else replayed.reason
            change = f"{lines[mutant.lines.start].strip()} -> {' | '.join(each.strip() for each in mutant.replacement)}"
            yield f"{tested.verdict} {tested.reason}".strip(), proof, f"{path} @{function.name}: {change}"


def is_our_fault(tested: str, proof: str) -> bool:
    return proof == NOT_REPLAYED or (proof == "proved" and tested.startswith("mismatch"))


def main() -> int:
    flags = Flags("mutants", __doc__)
    add_target_flags(flags)
    flags.add_argument("files", nargs="+", metavar="FILE.ll")
    flags.add_argument("--toolchain", default="llvmlite", help=TOOLCHAINS)
    flags.add_argument("--functions", type=int, default=2, help="from each file")
    flags.add_argument("--mutants", type=int, default=5, help="of each function")
    flags.add_argument("--kind", default="", help="opcode, operand, constant, swap or drop; default: all in turn")
    given, options = parse_with_llc_flags(flags, sys.argv[1:])
    toolchain, counts = find_toolchain(given.toolchain), Counter[tuple[str, str]]()
    for path in given.files:
        rng = Random(0)
        try:
            source = read_text(path)
            way = rng.choice(list(ways_to_compile(path, source, options, given.toolchain)))
            whole = verifier_for(source, path, toolchain, way)
            for function in rng.sample(whole.functions, min(given.functions, len(whole.functions))):
                for tested, proof, where in judge(whole, function, toolchain, given.mutants, given.kind):
                    counts[tested, proof] += 1
                    if is_our_fault(tested, proof):
                        print(f"{proof}, {tested}: {where}", flush=True)
        except Refusal as refusal:
            print(f"{path}: {refusal.message}")
    for (tested, proof), times in sorted(counts.items()):
        print(f"{times:6}  trials: {tested}; prover: {proof}")
    return int(any(is_our_fault(*each) for each in counts))


if __name__ == "__main__":
    sys.exit(main())
