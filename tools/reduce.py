"""Shrink IR that is miscompiled, or that crashes the compiler, to a lit test that shows the same fault.

With no target flags, the file's RUN lines give them. Other flags that start with one dash go to the compiler.
The output always holds the best test so far. Exits 1 if there is no fault to keep.
"""

import os
import sys

from tqdm import tqdm

from wavecheck.backends.errors import Place, diagnostic
from wavecheck.backends.files import display_name, refuse_to_overwrite, write_output
from wavecheck.backends.ir.bitcode import read_ir
from wavecheck.harness.toolchain import find_toolchain
from wavecheck.harness.triage.faults import Case, first_fault
from wavecheck.harness.triage.lit_test import lit_test
from wavecheck.harness.triage.reduce import Reducer
from wavecheck.tools.flags import Flags, natural
from wavecheck.tools.target_flags import TOOLCHAINS, add_target_flags, parse_with_llc_flags, ways_to_compile


def _flags() -> Flags:
    flags = Flags("reduce", __doc__)
    add_target_flags(flags)
    flags.add_argument("file", metavar="FILE.ll", help="LLVM IR, or - for standard input")
    flags.add_argument("-o", dest="output", metavar="OUT.ll", required=True, help="the test to write, or -")
    flags.add_argument("--toolchain", metavar="T", default="builtin", help=TOOLCHAINS)
    flags.add_argument("--function", metavar="NAME", help="keep this function's mismatch (default: the shortest's)")
    flags.add_argument("--seed", type=natural, default=0, metavar="N", help="chooses the inputs (default: 0)")
    return flags


def main(argv: list[str]) -> int:
    given, options = parse_with_llc_flags(_flags(), argv)
    refuse_to_overwrite([given.file], given.output, "-o")
    source, path, toolchain = read_ir(given.file), display_name(given.file), find_toolchain(given.toolchain)
    ways = ways_to_compile(given.file, source, options, given.toolchain)
    case, fault = first_fault([Case(source, path, toolchain, way, given.function, given.seed) for way in ways])
    if not fault.is_fault:
        print(diagnostic("error", f"{case.compiler} shows no fault to keep ({fault})", Place(path)), file=sys.stderr)
        return 1
    print(f"{path}: {fault}", file=sys.stderr)
    is_stream = given.output == "-" or (os.path.exists(given.output) and not os.path.isfile(given.output))

    def save(reducer: Reducer, *, explain: bool) -> None:
        name = "reduced.ll" if is_stream else given.output
        write_output(given.output, lit_test(reducer.case, fault, name, explain=explain))

    def on_attempt(reducer: Reducer, is_better: bool) -> None:
        progress.set_postfix_str(f"{reducer.draft.instruction_count} instructions, trying {reducer.stage}", False)
        progress.update()
        if is_better and not is_stream:
            save(reducer, explain=False)

    reducer = Reducer(case, fault, on_attempt)
    if not is_stream:
        save(reducer, explain=False)
    try:
        with tqdm(unit=" attempts", leave=False, mininterval=0.1 if sys.stderr.isatty() else 10) as progress:
            reducer.run()
    finally:
        save(reducer, explain=True)
        sizes = f"{reducer.original_size} instructions to {reducer.draft.instruction_count}"
        print(f"{path}: reduced from {sizes}", file=sys.stderr)
    return 0
