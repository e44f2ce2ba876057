"""Name the pass that brings a fault in or, with several toolchains, the releases that have it.

With no target flags, the file's RUN lines give them. Other flags that start with one dash go to the compiler.
As `git bisect run` expects, exits 0 if the code is right, 1 if it is wrong, and 125 if there is no verdict.
"""

import argparse
from collections.abc import Iterator

from tqdm import tqdm

from wavecheck.backends.errors import Refusal
from wavecheck.backends.files import display_name
from wavecheck.backends.ir.bitcode import read_ir
from wavecheck.backends.ir.reader import read_module
from wavecheck.harness.toolchain import CompileOptions, find_toolchain
from wavecheck.harness.triage.bisect import Blame, find_pass
from wavecheck.harness.triage.faults import Case, CompilerOutcome, first_fault
from wavecheck.harness.verify.module import replay_command
from wavecheck.tools.flags import Flags, natural
from wavecheck.tools.target_flags import TOOLCHAINS, add_target_flags, parse_with_llc_flags, ways_to_compile

RIGHT, WRONG, NO_VERDICT = 0, 1, 125


def _flags() -> Flags:
    flags = Flags("bisect", __doc__)
    add_target_flags(flags)
    flags.add_argument("file", metavar="FILE.ll", help="LLVM IR, or - for standard input")
    flags.add_argument("--toolchain", metavar="T", action="append", help=f"{TOOLCHAINS}; may be repeated")
    flags.add_argument("--function", metavar="NAME", help="judge only this function")
    flags.add_argument("--seed", type=natural, default=0, metavar="N", help="chooses the inputs (default: 0)")
    return flags


def _judge(
    source: str, given: argparse.Namespace, ways: list[CompileOptions], name: str
) -> tuple[Case | None, CompilerOutcome]:
    """A build that failed, or that cannot read the IR, is one for git to skip."""
    try:
        toolchain, path = find_toolchain(name), display_name(given.file)
        return first_fault([Case(source, path, toolchain, way, given.function, given.seed) for way in ways])
    except Refusal as refusal:
        return None, CompilerOutcome("unknown", refusal.message)


def _describe(case: Case, blame: Blame) -> Iterator[str]:
    if not blame.suspects:
        yield "The fault stays with every optional pass left out."
        yield "It is in instruction selection, or in another pass that cannot be left out."
        return
    first, last = blame.suspects[0], blame.suspects[-1]
    if first is last:
        yield f"The fault comes in with {last.name}, on {last.unit}: pass {last.limit} of {blame.total}."
    else:
        names = ", ".join(dict.fromkeys(each.name for each in blame.suspects))
        yield f"The fault comes in with one of {names}. The limits between them give no verdict."
    if last.selects_instructions:
        yield "That is instruction selection, which works as at -O0 when it is left out."
    if blame.is_whole_file and first.limit > 1:
        for word, limit in (("right", first.limit - 1), ("wrong", last.limit)):
            options = case.with_flags(f"-opt-bisect-limit={limit}").options
            yield f"  {word}: {replay_command(case.path, options, '--toolchain', case.toolchain.name)}"


def main(argv: list[str]) -> int:
    given, options = parse_with_llc_flags(_flags(), argv)
    source, names = read_ir(given.file), given.toolchain or ["builtin"]
    ways = list(ways_to_compile(given.file, source, options, "llvmlite"))  # the same lines for every toolchain
    read_module(source, display_name(given.file), ways[0].triple or None)  # bad IR is the user's error, not a build's
    outcomes = []
    for name in names:
        case, outcome = _judge(source, given, ways, name)
        label = f"{case.compiler} ({name})" if case else name
        print(f"{label}: {'wrong: ' * outcome.is_fault}{outcome}", flush=True)
        outcomes.append(outcome)
        if case and outcome.is_fault and len(names) == 1:
            try:
                with tqdm(unit=" limits", leave=False, disable=None, delay=1) as progress:
                    blame = find_pass(case, outcome, progress.update)
                print(*_describe(case, blame), sep="\n")
            except Refusal as refusal:  # the verdict stands
                print(f"The pass is not known: {refusal.message}")
    if any(outcome.is_fault for outcome in outcomes):
        return WRONG
    return RIGHT if all(outcome.kind == "right" for outcome in outcomes) else NO_VERDICT
