"""200 small `llc | FileCheck` tests: `wavecheck test` against stock lit with native LLVM, in turns.

usage: python benchmarks/lit_speed.py [LLVM_FOLDER]
"""

import resource
import subprocess
import sys
import tempfile
import time
from pathlib import Path

BIN = Path(sys.executable).parent
TESTS, ROUNDS = 200, 2
OPERATIONS = {"add": "v_add_u32", "sub": "v_sub", "and": "v_and_b32", "or": "v_or_b32", "xor": "v_xor_b32"}
FUNCTION = """; RUN: llc -mtriple=amdgcn-amd-amdhsa -mcpu=gfx900 < %s | FileCheck %s
; CHECK-LABEL: f{number}:
; CHECK: {mnemonic}
; CHECK: v_mul_lo_u32
; CHECK: s_setpc_b64
define i32 @f{number}(i32 %a, i32 %b) {{
  %first = {operation} i32 {constant}, %a
  %second = mul i32 %first, %b
  ret i32 %second
}}
"""
KERNEL = """; RUN: llc -mtriple=amdgcn-amd-amdhsa -mcpu=gfx900 < %s | FileCheck %s
; CHECK-LABEL: f{number}:
; CHECK: global_load_dword [[VALUE:v[0-9]+]]
; CHECK: {mnemonic}{{{{.*}}}}[[VALUE]]
; CHECK: global_store_dword
define amdgpu_kernel void @f{number}(ptr addrspace(1) %data) {{
  %id = call i32 @llvm.amdgcn.workitem.id.x()
  %at = getelementptr i32, ptr addrspace(1) %data, i32 %id
  %old = load i32, ptr addrspace(1) %at
  %new = {operation} i32 {constant}, %old
  store i32 %new, ptr addrspace(1) %at
  ret void
}}
declare i32 @llvm.amdgcn.workitem.id.x()
"""
STOCK_CONFIG = """import lit.formats
config.test_format, config.suffixes = lit.formats.ShTest(), [".ll"]
config.environment["PATH"] = {!r} + ":" + config.environment["PATH"]
"""


def write_tests(folder: Path) -> None:
    folder.mkdir()
    for number in range(TESTS):
        operation, mnemonic = list(OPERATIONS.items())[number % len(OPERATIONS)]
        fields = {"number": number, "operation": operation, "mnemonic": mnemonic, "constant": 0x40101001 + 6 * number}
        (folder / f"{number}.ll").write_text((FUNCTION, KERNEL)[number % 2].format(**fields))


def measure(command: list[str | Path]) -> tuple[float, float]:
    """Seconds on the clock, and of processor time."""

    def clocks() -> tuple[float, float]:
        usage = resource.getrusage(resource.RUSAGE_CHILDREN)
        return time.perf_counter(), usage.ru_utime + usage.ru_stime

    before = clocks()
    output = subprocess.run(command, capture_output=True, text=True).stdout
    after = clocks()
    if f"Passed: {TESTS} " not in output:
        sys.exit(f"not all tests passed:\n{output[-3000:]}")
    return after[0] - before[0], after[1] - before[1]


def main(llvm: str = "/usr/lib/llvm-22/bin") -> None:
    with tempfile.TemporaryDirectory() as scratch:
        native, ours = Path(scratch, "native"), Path(scratch, "ours")
        write_tests(native)
        write_tests(ours)
        (native / "lit.cfg.py").write_text(STOCK_CONFIG.format(llvm))
        commands: dict[str, list[str | Path]] = {"lit, native LLVM": [BIN / "lit", native]}
        for toolchain in ("builtin", "llvmlite", llvm):
            commands[f"wavecheck test, {toolchain}"] = [BIN / "wavecheck", "test", ours, "--toolchain", toolchain]
        rounds = [[measure(command) for command in commands.values()] for _ in range(ROUNDS)]
    best = [[min(figures) for figures in zip(*runs, strict=True)] for runs in zip(*rounds, strict=True)]
    for name, (clock, processor) in zip(commands, best, strict=True):
        ratios = f"{clock / best[0][0]:.2f} and {processor / best[0][1]:.2f} times native"
        print(f"{name:40} {clock:5.2f} s, {processor:5.2f} s of processor time: {ratios}")


if __name__ == "__main__":
    main(*sys.argv[1:])
