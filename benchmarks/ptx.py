"""Time the PTX interpreter on the kernels of interpreter.py, beside Oclgrind and PoCL, and check that all agree."""

import argparse
import os
import subprocess
import tempfile
from pathlib import Path

from interpreter import BLOCK, PEERS, SOURCE, measure, on_wavecheck, report, run_peer

BUILT_INS = {  # with no device library, these are ours to supply
    "get_local_id(axis)": "__nvvm_read_ptx_sreg_tid_x()",
    "get_global_id(axis)": f"(__nvvm_read_ptx_sreg_ctaid_x() * {BLOCK}u + get_local_id(axis))",
    "atomic_inc(cell)": "__atomic_fetch_add(cell, 1, __ATOMIC_RELAXED)",
    "atomic_cmpxchg": "__sync_val_compare_and_swap",
    "sqrt": "__builtin_sqrtf",
    "barrier(flags)": "__syncthreads()",
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--clang", default="clang-22")
    parser.add_argument("--peers", nargs="*", choices=PEERS, default=list(PEERS))
    options = parser.parse_args()
    os.sched_setaffinity(0, {min(os.sched_getaffinity(0))})
    with tempfile.TemporaryDirectory() as name:
        code, header = Path(name, "kernels.ptx"), Path(name, "built_ins.h")
        header.write_text("".join(f"#define {macro} {meaning}\n" for macro, meaning in BUILT_INS.items()))
        target = ("--target=nvptx64-nvidia-nvcl", "-march=sm_70", "-nogpulib")
        subprocess.run([options.clang, *target, "-include", header, "-O2", "-S", SOURCE, "-o", code], check=True)
        report(measure(on_wavecheck(code)), {peer: run_peer(PEERS[peer], Path(name)) for peer in options.peers})


if __name__ == "__main__":
    main()
