"""Verify, for NVPTX, the target-neutral functions of IR files that were written for another target.

A function is neutral if nothing that it reaches uses another target's intrinsics, synchronization scopes or
address spaces, inline assembly, or an alloca outside the generic address space.
"""

import argparse
from collections import Counter, defaultdict
from collections.abc import Iterator
from pathlib import Path

from wavecheck.backends.errors import Refusal
from wavecheck.backends.files import read_text
from wavecheck.backends.ir.evaluator.interface import NVPTX_SPACES
from wavecheck.backends.ir.model import Function, InlineAsm, Instruction
from wavecheck.backends.ir.reach import Reach
from wavecheck.backends.ir.reader import read_module
from wavecheck.backends.ir.types import PointerType
from wavecheck.harness.toolchain import CompileOptions, Toolchain, find_toolchain
from wavecheck.harness.verify.isolation import with_only
from wavecheck.harness.verify.module import verify_source
from wavecheck.harness.verify.records import Effort, Record

TRIPLE = "nvptx64-nvidia-cuda"


def is_foreign(instruction: Instruction) -> bool:
    types = [value.type.scalar for value in (instruction, *instruction.operands)]
    spaces = {type.space for type in types if isinstance(type, PointerType)}
    return (
        not spaces <= ({0} if instruction.opcode == "alloca" else set(NVPTX_SPACES))
        or instruction.scope not in ("", "singlethread")
        or bool(instruction.call and isinstance(instruction.call.callee, InlineAsm))
    )


def is_neutral(function: Function) -> bool:
    reach = Reach(function)
    foreign_intrinsics = any(name.startswith(("amdgcn.", "r600.")) for name in reach.intrinsics)
    return not foreign_intrinsics and not any(map(is_foreign, reach.instructions))


def verify_file(path: Path, toolchain: Toolchain, mcpu: str) -> Iterator[Record]:
    module = read_module(read_text(path), str(path), TRIPLE)
    if neutral := [function for function in module.definitions if is_neutral(function)]:
        effort = Effort([function.name for function in neutral])
        yield from verify_source(with_only(module, neutral), str(path), toolchain, CompileOptions(TRIPLE, mcpu), effort)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("files", nargs="+", type=Path)
    parser.add_argument("--mcpu", default="sm_70")
    parser.add_argument("--toolchain", default="llvmlite")
    options = parser.parse_args()
    toolchain, verdicts = find_toolchain(options.toolchain), Counter[str]()
    skips: dict[str, list[str]] = defaultdict(list)
    for path in options.files:
        try:
            records = list(verify_file(path, toolchain, options.mcpu))
        except Refusal as refusal:
            print(refusal)
            continue
        verdicts.update(record.verdict for record in records)
        for record in records:
            if record.verdict == "skipped":
                skips[record.reason].append(f"{path.name} @{record.name}")
            elif record.verdict == "mismatch":
                print(record.witness, flush=True)
    for reason, functions in sorted(skips.items(), key=lambda item: -len(item[1])):
        print(f"skipped {len(functions)}: {reason} (as in {functions[0]})")
    share = verdicts["verified"] / max(verdicts.total(), 1)
    print(f"{share:.1%} of {verdicts.total()} neutral functions verified, {verdicts['mismatch']} mismatches")


if __name__ == "__main__":
    main()
