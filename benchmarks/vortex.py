"""Speed of the Vortex interpreter on a matrix product and a divergent loop, by CPU time: the best of three."""

import tempfile
import time
from pathlib import Path

import numpy as np

from wavecheck.harness import load

START = """
_start: csrr a0, 0xfc1;  la a1, 1f;  wspawn a0, a1
1:      li a0, -1;  tmc a0
        csrr t0, mscratch;  lw a1, 0(t0);  lw a2, 4(t0);  lw a3, 8(t0)
        csrr a0, mhartid;  csrr t0, 0xfc0;  csrr t1, 0xfc1;  mul a4, t0, t1
"""
# Each thread takes every a4-th element of the output at a2, which has a3 of them.
KERNELS = {
    "matrix product": """
    2:  srli t0, a0, 6;  slli t0, t0, 8;  add t0, t0, a1
        andi t1, a0, 63;  slli t1, t1, 2;  add t1, t1, a1
        addi t2, t0, 256;  fmv.w.x fa0, zero
    3:  flw fa1, 0(t0);  flw fa2, 0(t1);  fmadd.s fa0, fa1, fa2, fa0
        addi t0, t0, 4;  addi t1, t1, 256;  bne t0, t2, 3b
        slli t0, a0, 2;  add t0, t0, a2;  fsw fa0, 0(t0)
    """,
    "divergent loop": """
    2:  addi t0, a0, 1;  li t1, 24;  li t3, 3
    3:  split s0, t0;  andi t2, t0, 1;  beqz t2, 4f
        mul t0, t0, t3;  addi t0, t0, 1;  j 5f
    4:  srli t0, t0, 1
    5:  join s0;  addi t1, t1, -1;  bnez t1, 3b
        slli t1, a0, 2;  add t1, t1, a2;  sw t0, 0(t1)
    """,
}
END = "add a0, a0, a4;  bltu a0, a3, 2b;  tmc zero\n"


def expected(name: str, matrix: np.ndarray) -> np.ndarray:
    if name == "matrix product":
        return (matrix @ matrix[:64]).ravel()
    numbers = np.arange(1, matrix.size + 1, dtype=np.uint32)
    for _ in range(24):
        numbers = np.where(numbers & 1, 3 * numbers + 1, numbers >> 1)
    return numbers


def main() -> None:
    for warps, threads, rows in ((4, 4, 64), (32, 32, 512)):
        matrix = np.random.default_rng(0).integers(-8, 8, (rows, 64)).astype(np.float32)
        for name, kernel in KERNELS.items():
            with tempfile.TemporaryDirectory() as folder:
                Path(folder, "kernel.s").write_text(START + kernel + END)
                program = load(Path(folder, "kernel.s"), "vortex2", warps=warps, threads=threads)
            wanted = expected(name, matrix)
            output, rate = np.zeros_like(wanted), 0.0
            for _ in range(3):
                start = time.process_time()
                executed = program.launch(args=[matrix, output, output.size]).instructions
                rate = max(rate, executed / (time.process_time() - start))
            np.testing.assert_array_equal(output, wanted)
            all_active = f", {rate * threads:,.0f} thread instructions/s" * ("split" not in kernel)
            print(f"{warps} warps of {threads}, {name}: {rate:,.0f} warp instructions/s{all_active}")


if __name__ == "__main__":
    main()
