"""Code objects from clang's HIP compiler run as they are."""

import struct
import subprocess
from pathlib import Path

import numpy as np
import pytest

from wavecheck.harness import Fault, InputError, load

SOURCE = Path(__file__).with_name("Inputs") / "kernels.hip"
BUILDS = {
    "gfx942": ["--offload-arch=gfx942:sramecc+:xnack-", "-O2", "-g"],
    "preloaded": ["--offload-arch=gfx942", "-O2", "-mllvm", "-amdgpu-kernarg-preload-count=8"],
    "gfx90a-O0": ["--offload-arch=gfx90a:xnack+", "-O0", "-mcode-object-version=5"],
    "gfx1101": ["--offload-arch=gfx1101", "-O2"],
    "gfx1030-wave64": ["--offload-arch=gfx1030", "-O2", "-mwavefrontsize64"],
}


@pytest.fixture(scope="module")
def build(llvm, tmp_path_factory):
    llvm("ld.lld")

    def compile_with(*flags):
        path = tmp_path_factory.getbasetemp() / f"hip{''.join(flags)}"
        command = [llvm("clang"), "-x", "hip", "-nogpulib", "-nogpuinc", "--offload-device-only", SOURCE, "-o", path]
        if not path.exists():
            subprocess.run([*command, *flags], check=True)
        return path

    return compile_with


@pytest.fixture(params=BUILDS)
def program(request, build):
    return load(build(*BUILDS[request.param], "--no-gpu-bundle-output"))


def test_ids_and_hidden_arguments(program):
    out = np.zeros((2 * 3, 4 * 2, 3 * 13), np.uint32)
    program.launch("coordinates", (3, 4, 2), (13, 2, 3), [out], unwritten=True)
    z, y, x = np.indices(out.shape)
    np.testing.assert_array_equal(out, z * 10000 + y * 100 + x)


def test_dynamic_lds_and_atomics(program):
    values, out = np.arange(5 * 128, dtype=np.float32), np.zeros(1)
    program.launch("total", 5, 128, [values, out], shared_bytes=4 * 128)
    assert out[0] == values.sum()
    with pytest.raises(Fault, match="LDS"):
        program.launch("total", 5, 128, [values, out], shared_bytes=4 * 127)


def test_recursion_and_indirect_calls(program):
    data = np.arange(140, dtype=np.int32) % 7
    want = np.where(np.arange(140) % 2, data * data, np.array([0, 1, 1, 2, 3, 5, 8])[data])
    program.launch("dispatch", 2, 70, [data])
    np.testing.assert_array_equal(data, want)


def test_flat_pointers(program):
    data = np.zeros(60, np.int32)
    program.launch("spaces", 1, 60, [data], races=True)
    assert data.tolist() == [5, 205, 105] * 20


def test_structures_variables_and_narrow_floats(program):
    halves, narrow, wide = np.arange(8, dtype=np.float16), np.zeros(8, np.uint16), np.zeros(8)
    products = halves.astype(np.float64) * np.resize([0.5, 1.5, -2, 4], 8)
    for launches in range(2):
        program.launch("weigh", 1, 8, [struct.pack("bd", -3, 7), halves, narrow, wide])
        np.testing.assert_array_equal(wide, products / 7 - 3 + launches)
    np.testing.assert_array_equal(narrow, products.astype(np.float32).view(np.uint32) >> 16)


def test_a_lock_among_work_groups(program):
    lock, count = np.zeros((2, 1), np.int32)
    program.launch("locked", 3, 5, [lock, count])
    assert (lock[0], count[0]) == (0, 15)


def test_a_load_into_lds(build):
    data = np.arange(64, dtype=np.int32)
    load(build(*BUILDS["gfx942"], "--no-gpu-bundle-output")).launch("staged", 1, 64, [data])
    assert data.tolist() == list(range(63, -1, -1))


def test_the_stack_has_a_size(build):
    program = load(build(*BUILDS["gfx1101"], "--no-gpu-bundle-output"), stack_bytes=16)
    with pytest.raises(Fault, match="scratch"):
        program.launch("dispatch", args=[np.array([9], np.int32)])


@pytest.mark.parametrize("form", [["--no-gpu-bundle-output"], ["-S"]], ids=["linked", "assembly"])
def test_a_fault_names_the_source_line(build, form):
    line = next(number for number, text in enumerate(SOURCE.read_text().splitlines(), 1) if "z * 10000" in text)
    with pytest.raises(Fault, match=rf"kernels\.hip:{line}:"):
        load(build(*BUILDS["gfx942"], *form)).launch("coordinates", 1, 2, [np.zeros(1, np.uint32)])


def test_an_offload_bundle(build, llvm):
    llvm("clang-offload-bundler")
    bundle, data = build("--offload-arch=gfx908", "--offload-arch=gfx1102", "-O1"), np.zeros(3, np.int32)
    with pytest.raises(InputError, match="choose one with -mcpu"):
        load(bundle)
    for mcpu in ("gfx908", "gfx1102"):
        load(bundle, mcpu).launch("spaces", 1, 3, [data])
    assert data.tolist() == [10, 205, 105]
