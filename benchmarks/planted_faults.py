"""The share of planted faults that `verify` catches in the code of a folder's tests.

    python benchmarks/planted_faults.py llvm/test/CodeGen/AMDGPU build/bin [--every N] [--functions N]

It takes one RUN line of each file and a few functions that verify, and plants one fault of each kind in each of them.
Not every fault changes behaviour, since compilers emit instructions that nothing needs. The survivors are listed.
"""

import argparse
import re
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import suppress
from pathlib import Path
from random import Random

from wavecheck.backends.errors import Refusal
from wavecheck.backends.files import read_text
from wavecheck.backends.trials import ILLEGAL_CODE
from wavecheck.harness.author.amdgpu import Reader
from wavecheck.harness.author.assembly import find_bodies
from wavecheck.harness.author.audit.mutations import Mutant, mutants_of, mutate
from wavecheck.harness.author.run_flags import options_in_run_lines
from wavecheck.harness.toolchain import Toolchain, find_toolchain
from wavecheck.harness.verify.isolation import with_only
from wavecheck.harness.verify.module import verifier_for
from wavecheck.harness.verify.records import Effort

FAULTS = {  # a kind of mutant, and the instructions that it is planted in
    "Another opcode": ("opcode", r"[sv]_(?!cbranch)"),
    "Another register": ("operand", r"v_"),
    "Deleted arithmetic": ("drop", r"v_(?!nop|mov|accvgpr|readfirstlane)"),
    "A deleted store": ("drop", r"\w+_(store|write)"),
    "A deleted wait": ("drop", r"s_wait(cnt\b|cnt_vscnt|_\w+cnt)"),
    "A deleted s_nop": ("drop", r"s_nop"),
    "Deleted cache control": ("drop", r"(buffer|global)_(gl\d_)?(inv|wb)"),
}


def trials_of(path: Path, toolchain: Toolchain, function_count: int) -> Iterator[tuple[str, bool, str]]:
    """The kind of each fault, whether it was caught, and what it was."""
    rng = Random(path.name)
    if not (ways := list(options_in_run_lines(str(path), toolchain.name))):
        return
    options = rng.choice(ways)
    whole = verifier_for(read_text(str(path)), str(path), toolchain, options)
    for function in rng.sample(whole.functions, min(function_count, len(whole.functions))):
        source = with_only(whole.module, [function])
        verifier = verifier_for(source, str(path), toolchain, options, Effort([function.name], explain=False))
        lines = toolchain.compile(source, str(path), options).assembly.split("\n")
        if verifier.check("\n".join(lines))[0].verdict != "verified":
            continue
        for body in find_bodies(lines, {function.name}):
            mutants = mutants_of(body, lines, Reader(options.mcpu or "gfx600", options.mattr), 0)
            for name, mutant in one_of_each(mutants, lambda each, lines=lines: lines[each.lines.start].strip()):
                with suppress(Refusal):
                    (record,) = verifier.check(mutate(lines, [mutant]))
                    if record.reason != ILLEGAL_CODE:  # which says nothing of the trials
                        change = f"{lines[mutant.lines.start].strip()} -> {''.join(mutant.replacement).strip()}"
                        place = f"{path.name} {' '.join(options.arguments())} @{function.name}"
                        yield name, record.verdict == "mismatch", f"{place}: {change}"


def one_of_each(mutants: list[Mutant], original: Callable[[Mutant], str]) -> Iterator[tuple[str, Mutant]]:
    for name, (kind, pattern) in FAULTS.items():
        if mutant := next((each for each in mutants if each.kind == kind and re.match(pattern, original(each))), None):
            yield name, mutant


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("tests", type=Path)
    parser.add_argument("toolchain", type=find_toolchain)
    parser.add_argument("--every", type=int, default=1, help="take every Nth file")
    parser.add_argument("--functions", type=int, default=2, help="from each file")
    given = parser.parse_args()
    planted, caught = Counter[str](), Counter[str]()
    for path in sorted(given.tests.rglob("*.ll"))[:: given.every]:
        with suppress(Refusal):
            for name, is_caught, fault in trials_of(path, given.toolchain, given.functions):
                planted[name] += 1
                caught[name] += is_caught
                if not is_caught:
                    print(f"survived: {fault}", flush=True)
    for name in filter(planted.get, FAULTS):
        print(f"| {name} | {caught[name] / planted[name]:.1%} of {planted[name]} |")


if __name__ == "__main__":
    main()
