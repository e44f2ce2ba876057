"""What real compilers emit runs, and gives the right results."""

import json
import math
import subprocess
from pathlib import Path

import numpy as np
import pytest

from wavecheck.harness import load

DATA = np.random.default_rng(1).integers(1000, size=256, dtype=np.int32)
WARPS, BLOCKS = DATA.reshape(-1, 32), DATA.reshape(2, -1)
EXPECTED = {
    "divide_128": np.uint32([((x << 90) // (0x123456789ABCDEF + x) >> 9) % 2**32 for x in DATA.tolist()]).view(
        np.int32
    ),
    "sine": [round(math.sin(x * 1e20) * 1e6) for x in DATA.tolist()],
    "halves": (DATA % 32) ** 2 + 3,
    "wide_tiles": DATA.reshape(-1, 64).sum(axis=1).repeat(64),
    "scan_of_odd": (WARPS * (WARPS & 1)).cumsum(axis=1) * (WARPS & 1),
    "ticket_lock": [256, DATA.sum(), 256],
    "virtual_calls": np.where(DATA & 1, DATA * 3, DATA + 1),
    "dynamic_stack": (DATA % (DATA % 7 + 1)) ** 2,
    "copy_async": (BLOCKS[:, ::-1] & 0xFF) + (BLOCKS & 1).sum(axis=1, keepdims=True),
}


@pytest.fixture(scope="module", params=["-arch=sm_75", "-arch=sm_90 -G"])
def from_nvcc(request, installed, tmp_path_factory):
    path, source = tmp_path_factory.mktemp("nvcc") / "kernels.ptx", Path(__file__).with_name("kernels.cu")
    subprocess.run([installed("nvcc"), "-ptx", *request.param.split(), source, "-o", path], check=True)
    return load(path)


@pytest.mark.parametrize("name", EXPECTED)
def test_nvcc(from_nvcc, name):
    out, expected = np.zeros_like(DATA), np.ravel(EXPECTED[name])
    from_nvcc.launch(name, 2, 128, [out, DATA], shared_bytes=512, races=True)
    np.testing.assert_array_equal(out[: len(expected)], expected)


def test_clang(corpus):
    launches = sorted(corpus.glob("kernels/*/launch.json"))
    assert launches
    for path in launches:
        launch, buffers = json.loads(path.read_text()), dict(np.load(path.with_name("data.npz")))
        args = [
            buffers[value] if kind == "buffer" else value for each in launch["args"] for kind, value in each.items()
        ]
        load(path.with_name("kernel.ptx")).launch(launch["kernel"], launch["grid"], launch["block"], args, races=True)
        for name, tolerance in launch["check"].items():
            found, expected = buffers[name], buffers[f"expected_{name}"]
            assert (
                np.allclose(found, expected, **tolerance) if found.dtype.kind == "f" else (found == expected).all()
            ), path


def test_the_sample_of_ptxplus(corpus):
    a, b = np.uint64([2**32 - 1, 2**64 - 1, 5]), np.uint64([1, 2**33 + 1, 6])
    expected = a + b
    load(corpus / "conformance" / "addp.ptxplus").launch(block=3, args=[a, b])
    np.testing.assert_array_equal(a, expected)
