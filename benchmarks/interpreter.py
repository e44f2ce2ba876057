"""Time launches beside Oclgrind and PoCL, each on one core, and check that all three agree.

It needs clang, and for the other two, pyopencl and Debian's oclgrind and pocl-opencl-icd. Their times cover the
launch alone. Ours have the default checks on, and start from an empty cache:

    first    loading and launching, with any compiling
    again    the same once more, which is compared with Oclgrind
    loaded   the best of ten launches of one loaded program, which is compared with PoCL

With --cores, it times larger launches on one core and on all instead.
"""

import argparse
import os
import pickle
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterable
from functools import partial
from pathlib import Path
from statistics import geometric_mean
from typing import Any

import numpy as np
from numpy.typing import NDArray

from wavecheck.harness import LoadedProgram, load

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
Clock = Callable[[], float]


def inputs(name: str, scale: int = 1) -> Array:
    dtype, groups = KERNELS[name]
    return (np.random.default_rng(0).random(scale * groups * BLOCK) * 1e6).astype(dtype)


def measure(launch: Launcher, runs: int, names: Iterable[str] = KERNELS, scale: int = 1) -> Results:
    """The best of some runs."""
    results = {}
    for name in names:
        data = inputs(name, scale)
        results[name] = min(launch(name, data, output := np.zeros_like(data)) for _ in range(runs)), output
    return results


def on_wavecheck(program: Callable[[], LoadedProgram], clock: Clock) -> Launcher:
    def launch(name: str, data: Array, output: Array) -> float:
        start = clock()
        program().launch(name, len(data) // BLOCK, BLOCK, [data, output, np.uint32(len(data))])
        return clock() - start

    return launch


def cpu_time() -> float:
    """With that of the child process that compiles."""
    return time.process_time() + sum(os.times()[2:4])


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


def compare(code: Path, peers: dict[str, Results]) -> None:
    loading, program = on_wavecheck(partial(load, code), cpu_time), load(code)
    ours = {"first": measure(loading, 1), "again": measure(loading, 2)}
    ours["loaded"] = measure(on_wavecheck(lambda: program, cpu_time), 10)
    columns = {title: [seconds for seconds, _ in results.values()] for title, results in (ours | peers).items()}
    for results in (*ours.values(), *peers.values()):
        for name, (_, output) in ours["first"].items():
            np.testing.assert_allclose(output, results[name][1], rtol=1e-5 * (output.dtype.kind == "f"), err_msg=name)
    ratios = [("Oclgrind", "again")] * ("Oclgrind" in peers) + [("loaded", "PoCL")] * ("PoCL" in peers)
    print_table("CPU seconds", KERNELS, columns, ratios)


def compare_cores(code: Path, cores: set[int]) -> None:
    """Kernel by kernel, as a machine's pace drifts."""
    names, program = [name for name in KERNELS if name != "contend"], load(code)
    columns: dict[str, list[float]] = {"one": [], "all": []}
    for name in names:
        for title, allowed in (("one", {min(cores)}), ("all", cores)):
            os.sched_setaffinity(0, allowed)
            seconds, _ = measure(on_wavecheck(lambda: program, time.perf_counter), 7, [name], scale=32)[name]
            columns[title].append(seconds)
    print_table(f"seconds, {len(cores)} cores", names, columns, [("one", "all")])


def print_table(title: str, names: Iterable[str], times: dict[str, list[float]], ratios: list[tuple[str, str]]) -> None:
    columns = times | {f"{top}/{bottom}": list(np.divide(times[top], times[bottom])) for top, bottom in ratios}
    print(f"{title:<17}", *(f"{heading:>15}" for heading in columns))
    rows = [*zip(*columns.values(), strict=True), tuple(map(geometric_mean, columns.values()))]
    for name, row in zip([*names, "geometric mean"], rows, strict=True):
        print(f"{name:<17}", *(f"{value:>15.3g}" for value in row))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--mcpu", default="gfx900", help="an AMDGPU processor, or one such as sm_70 for PTX")
    parser.add_argument("--clang", default="clang-22")
    parser.add_argument("--peers", nargs="*", choices=PEERS, default=list(PEERS))
    parser.add_argument("--cores", action="store_true")
    parser.add_argument("--as-peer", type=Path, help=argparse.SUPPRESS)
    options = parser.parse_args()
    if options.as_peer:
        options.as_peer.write_bytes(pickle.dumps(measure(on_opencl(), 2)))
        return
    cores = os.sched_getaffinity(0)
    os.sched_setaffinity(0, {min(cores)})
    with tempfile.TemporaryDirectory() as name:
        code, target = Path(name, "kernels"), ("--target=amdgcn-amd-amdhsa", f"-mcpu={options.mcpu}", "-c")
        if options.mcpu.startswith("sm_"):
            target = ("--target=nvptx64-nvidia-nvcl", f"-march={options.mcpu}", "-S")
        subprocess.run([options.clang, *target, "-nogpulib", "-O2", "-w", SOURCE, "-o", code], check=True)
        os.environ["XDG_CACHE_HOME"] = name
        if options.cores:
            compare_cores(code, cores)
        else:
            compare(code, {peer: run_peer(PEERS[peer], Path(name)) for peer in options.peers})


if __name__ == "__main__":
    main()
