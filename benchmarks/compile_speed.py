"""Time the built-in code generator on functions of several shapes, at two sizes a factor of ten apart.

    python benchmarks/compile_speed.py [INSTRUCTIONS [FILE.ll...]]

Times are CPU seconds from IR text to assembly text, with LLVM's parser, and without starting Python.
"""

import os
import sys
from collections.abc import Callable
from pathlib import Path

from wavecheck.backends.amdgpu.codegen import CodegenOptions, compile_module
from wavecheck.backends.ir.reader import read_module

INNER = "<inner>"  # in a step: where the later steps go, if not after it


def arithmetic(n: int) -> str:
    """One block, with loads and stores."""
    return f"""
  %p{n} = getelementptr i32, ptr addrspace(1) %memory, i32 %x{n}
  %a{n} = load i32, ptr addrspace(1) %p{n}
  %b{n} = mul i32 %a{n}, %x{n}
  %c{n} = lshr i32 %b{n}, {n % 31 + 1}
  %d{n} = xor i32 %c{n}, {n}
  store i32 %d{n}, ptr addrspace(1) %p{n}
  %x{n + 1} = add i32 %d{n}, %a{n}"""


def pressure(n: int) -> str:
    """Each value is read again 150 steps later, so most spill."""
    return f"""
  %a{n} = mul i32 %x{n}, %x{max(n - 150, 0)}
  %x{n + 1} = xor i32 %a{n}, {n}"""


def branches(n: int) -> str:
    return f"""
  %c{n} = icmp ult i32 %x{n}, {7 * n}
  br i1 %c{n}, label %then{n}, label %else{n}
then{n}:
  %a{n} = mul i32 %x{n}, %x0
  br label %join{n}
else{n}:
  %b{n} = add i32 %x{n}, {n}
  br label %join{n}
join{n}:
  %x{n + 1} = phi i32 [%a{n}, %then{n}], [%b{n}, %else{n}]"""


def loops(n: int) -> str:
    return f"""
  br label %before{n}
before{n}:
  br label %loop{n}
loop{n}:
  %i{n} = phi i32 [%x{n}, %before{n}], [%x{n + 1}, %loop{n}]
  %p{n} = getelementptr i32, ptr addrspace(1) %memory, i32 %i{n}
  %x{n + 1} = load i32, ptr addrspace(1) %p{n}
  %c{n} = icmp ult i32 %x{n + 1}, %x0
  br i1 %c{n}, label %loop{n}, label %after{n}
after{n}:"""


def early_returns(n: int) -> str:
    return f"""
  %x{n + 1} = mul i32 %x{n}, %x0
  %c{n} = icmp eq i32 %x{n + 1}, {n}
  br i1 %c{n}, label %leave{n}, label %stay{n}
leave{n}:
  ret i32 %x{n}
stay{n}:"""


def calls(n: int) -> str:
    return f"""
  %a{n} = call i32 @other(i32 %x{n}, i32 {n})
  %x{n + 1} = add i32 %a{n}, %x{n}"""


def all_live(n: int) -> str:
    """Each value is needed until the end, across every branch."""
    return f"""
  %x{n + 1} = mul i32 %x{n}, %x0
  %c{n} = icmp ult i32 %x{n + 1}, {n}
  br i1 %c{n}, label %then{n}, label %join{n}
then{n}:
  store i32 %x{n}, ptr addrspace(1) %memory
  br label %join{n}
join{n}:{INNER}
  store volatile i32 %x{n}, ptr addrspace(1) %memory"""


def nested(n: int) -> str:
    return f"""
  %x{n + 1} = mul i32 %x{n}, %x0
  %c{n} = icmp ult i32 %x{n + 1}, {7 * n}
  br i1 %c{n}, label %then{n}, label %join{n}
then{n}:{INNER}
  br label %join{n}
join{n}:
  store volatile i32 %x{n}, ptr addrspace(1) %memory"""


def function(step: Callable[[int], str], instructions: int) -> str:
    steps = instructions // step(0).count("\n  ")
    parts = [step(n).partition(INNER) for n in range(steps)]
    body = "".join([*(before for before, _, _ in parts), *(after for _, _, after in reversed(parts))])
    heading = "declare i32 @other(i32, i32)\ndefine i32 @f(i32 %x0, ptr addrspace(1) %memory)"
    return f"{heading} {{{body}\n  ret i32 %x{1 if INNER in step(0) else steps}\n}}"


def measure(source: str) -> tuple[int, float]:
    """The IR instructions, and the seconds."""
    count = sum(1 for each in read_module(source, "-").definitions for _ in each.instructions())
    start = sum(os.times()[:4])
    compile_module(source, "-", CodegenOptions("amdgcn-amd-amdhsa", "gfx900"))
    return count, sum(os.times()[:4]) - start


def main(size: str = "2000", *files: str) -> None:
    measure(function(arithmetic, 10))  # loads the instruction table
    print(f"{'shape':14} {'instructions a second':>24} {'time at 10x':>12}")
    for step in (arithmetic, pressure, branches, loops, early_returns, calls, all_live, nested):
        (few, short), (many, long) = measure(function(step, int(size))), measure(function(step, 10 * int(size)))
        print(f"{step.__name__:14} {few / short:12.0f} {many / long:11.0f} {long / short:11.1f}x")
    if files:
        counts, seconds = zip(*(measure(Path(file).read_text(errors="replace")) for file in files), strict=True)
        print(f"{len(files)} files: {sum(counts)} instructions, {sum(counts) / sum(seconds):.0f} a second")


if __name__ == "__main__":
    main(*sys.argv[1:])
