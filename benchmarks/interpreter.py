"""Time the AMDGPU interpreter beside Oclgrind and PoCL, each on one core, and check that all three agree.

It needs clang, and for the other two, pyopencl and Debian's oclgrind and pocl-opencl-icd.
Our time covers loading and launching, with the default checks on. Theirs covers the launch alone.
"""

import argparse
import os
import pickle
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from statistics import geometric_mean
from typing import Any

import numpy as np
from numpy.typing import NDArray

from wavecheck.harness import load

SOURCE = Path(__file__).with_suffix(".cl")
BLOCK = 256
KERNELS = {  # the type of the elements, and the number of work-groups
    "blur": (np.float32, 2048),
    "scan": (np.uint32, 384),
    "collatz": (np.uint32, 96),
    "xorshift": (np.uint32, 128),
    "newton": (np.float32, 512),
    "tally": (np.uint32, 4096),
    "deal": (np.uint32, 48),
    "wander": (np.uint32, 1),
    "contend": (np.uint32, 64),
}
PEERS = {"Oclgrind": ["oclgrind", "--num-threads", "1"], "PoCL": ["env", "POCL_MAX_PTHREAD_COUNT=1"]}

Array = NDArray[Any]
Results = dict[str, tuple[float, Array]]  # by kernel: CPU seconds, and the output
Launcher = Callable[[str, Array, Array], float]


def measure(launch: Launcher) -> Results:
    """The better of two runs, as the first may compile or import something."""
    results = {}
    for name, (dtype, groups) in KERNELS.items():
        data = (np.random.default_rng(0).random(groups * BLOCK) * 1e6).astype(dtype)
        outputs = [np.zeros_like(data) for _ in range(2)]
        results[name] = min(launch(name, data, output) for output in outputs), outputs[0]
    return results


def on_wavecheck(code: Path) -> Launcher:
    def launch(name: str, data: Array, output: Array) -> float:
        start = time.process_time()
        load(code).launch(name, len(data) // BLOCK, BLOCK, [data, output, np.uint32(len(data))])
        return time.process_time() - start

    return launch


def on_opencl() -> Launcher:
    import pyopencl as cl

    context = cl.Context(cl.get_platforms()[0].get_devices()[:1])
    queue, program = cl.CommandQueue(context), cl.Program(context, SOURCE.read_text()).build(cache_dir=False)

    def launch(name: str, data: Array, output: Array) -> float:
        buffers = [cl.Buffer(context, cl.mem_flags.COPY_HOST_PTR, hostbuf=array) for array in (data, output)]
        kernel = cl.Kernel(program, name)
        kernel.set_args(*buffers, np.uint32(len(data)))
        start = time.process_time()
        cl.enqueue_nd_range_kernel(queue, kernel, (len(data),), (BLOCK,)).wait()
        seconds = time.process_time() - start
        cl.enqueue_copy(queue, output, buffers[1])
        return seconds

    return launch


def run_peer(prefix: list[str], folder: Path) -> Results:
    subprocess.run([*prefix, sys.executable, __file__, "--as-peer", folder / "results"], check=True)
    results: Results = pickle.loads((folder / "results").read_bytes())
    return results


def report(ours: Results, peers: dict[str, Results]) -> None:
    print(f"{'CPU seconds':<12}{'wavecheck':>10}", *(f"{peer:>10}{'ratio':>8}" for peer in peers))
    for name, (seconds, output) in ours.items():
        for results in peers.values():
            np.testing.assert_allclose(output, results[name][1], rtol=1e-5 * (output.dtype.kind == "f"), err_msg=name)
        theirs = (results[name][0] for results in peers.values())
        print(f"{name:<12}{seconds:>10.3f}", *(f"{each:>10.4f}{each / seconds:>8.3g}" for each in theirs))
    means = (geometric_mean(results[name][0] / ours[name][0] for name in ours) for results in peers.values())
    print(f"{'geometric mean':<22}", *(f"{mean:>18.3g}" for mean in means))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--mcpu", default="gfx900")
    parser.add_argument("--clang", default="clang-22")
    parser.add_argument("--peers", nargs="*", choices=PEERS, default=list(PEERS))
    parser.add_argument("--as-peer", type=Path, help=argparse.SUPPRESS)
    options = parser.parse_args()
    if options.as_peer:
        options.as_peer.write_bytes(pickle.dumps(measure(on_opencl())))
        return
    os.sched_setaffinity(0, {min(os.sched_getaffinity(0))})
    with tempfile.TemporaryDirectory() as name:
        code, target = Path(name, "kernels.o"), ("--target=amdgcn-amd-amdhsa", f"-mcpu={options.mcpu}", "-nogpulib")
        subprocess.run([options.clang, *target, "-O2", "-w", "-c", SOURCE, "-o", code], check=True)
        report(measure(on_wavecheck(code)), {peer: run_peer(PEERS[peer], Path(name)) for peer in options.peers})


if __name__ == "__main__":
    main()
