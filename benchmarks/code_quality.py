"""Count the instructions that kernels execute, compiled by the built-in code generator and by a real LLVM.

    python benchmarks/code_quality.py KERNELS /usr/lib/llvm-22/bin gfx803 gfx900 gfx1030

Each folder in KERNELS has amdgcn.ll, launch.json and data.npz. Every instruction of every wave counts, waits too.
"""

import json
import sys
from pathlib import Path
from statistics import geometric_mean

import numpy as np

from wavecheck.harness import load

SCALARS = {"i32": np.int32, "u32": np.uint32, "i64": np.int64, "u64": np.uint64, "f32": np.float32, "f64": np.float64}


def executed(folder: Path, mcpu: str, toolchain: str) -> int:
    launch, buffers = json.loads((folder / "launch.json").read_text()), dict(np.load(folder / "data.npz"))
    pairs = [pair for argument in launch["args"] for pair in argument.items()]
    arguments = [buffers[value] if kind == "buffer" else SCALARS[kind](value) for kind, value in pairs]
    program = load(folder / "amdgcn.ll", mcpu, toolchain=toolchain, llc_flags=["-O2"])
    return program.launch(launch["kernel"], tuple(launch["grid"]), tuple(launch["block"]), arguments).instructions


def main(kernels: str, llvm: str, *processors: str) -> None:
    for mcpu in processors:
        print(f"{mcpu:12} {'built-in':>10} {'LLVM':>10}  ratio")
        ratios = []
        for folder in sorted(path.parent for path in Path(kernels).glob("*/launch.json")):
            ours, theirs = executed(folder, mcpu, "builtin"), executed(folder, mcpu, llvm)
            ratios.append(ours / theirs)
            print(f"{folder.name:12} {ours:10} {theirs:10}  {ratios[-1]:5.2f}")
        print(f"{mcpu}: geometric mean {geometric_mean(ratios):.2f}, worst {max(ratios):.2f}\n")


if __name__ == "__main__":
    main(*sys.argv[1:]) if len(sys.argv) > 3 else sys.exit(__doc__)
