"""What `load` takes in place of a file, and `launch` in place of an array."""

import array
import ctypes
from pathlib import Path

import numpy as np
import pytest

from wavecheck.harness import Fault, InputError, load
from wavecheck.harness.toolchain import Builtin, CompileOptions

SAXPY = (Path(__file__).parents[3] / "examples/passing/saxpy.ll").read_text()
X = np.arange(4, dtype=np.float32)


class Tensor:
    """Shares its memory by DLPack alone."""

    def __init__(self, values, device=1):
        self.values, self.device = values, device

    def __dlpack__(self, **options):
        return self.values.__dlpack__(**options)

    def __dlpack_device__(self):
        return self.device, 0


class OlderTensor(Tensor):
    def __dlpack__(self, stream=None):
        return self.values.__dlpack__()


@pytest.fixture(scope="module")
def program():
    return load(SAXPY, "gfx900")


def test_a_program_may_be_text_or_bytes():
    assembly = Builtin().compile(SAXPY, "saxpy.ll", CompileOptions("amdgcn-amd-amdhsa", "gfx900")).assembly
    for origin in (assembly, assembly.encode(), bytearray(assembly.encode())):
        load(origin).launch(block=4, args=[2.0, X, y := np.ones(4, np.float32)])
        assert y.tolist() == [1, 3, 5, 7]
    with pytest.raises(InputError, match="<text>:2:1: error"):
        load("s_nop 0\ns_bogus\n", "gfx900")


@pytest.mark.parametrize("wrap", [Tensor, OlderTensor, memoryview, lambda y: (ctypes.c_float * 4).from_buffer(y)])
def test_whatever_shares_its_memory_is_updated_in_place(program, wrap):
    y = np.ones(4, np.float32)
    program.launch(block=4, args=[ctypes.c_float(2), array.array("f", X), wrap(y)])
    assert y.tolist() == [1, 3, 5, 7]


@pytest.mark.parametrize("wrap", [Tensor, memoryview])
def test_read_only_memory_stays_so(program, wrap):
    with pytest.raises(Fault, match="read-only"):
        program.launch(block=4, args=[2.0, X, wrap(np.frombuffer(bytes(16), np.float32))])


def test_a_python_integer_for_a_float_is_its_value(program):
    program.launch(block=4, args=[2, X, y := np.ones(4, np.float32)])
    assert y.tolist() == [1, 3, 5, 7]


@pytest.mark.parametrize(
    ("arguments", "complaint"),
    [
        (lambda y: [np.int32(2), X, y], "the int32 2, which does not fit `float %a`"),
        (lambda y: [2.0, X, Tensor(y, device=2)], "argument 2 is on a device"),
        (lambda y: [2.0, X, Tensor(y[::2])], "argument 2 is not contiguous"),
        (lambda y: [2.0, y[::2], y], "argument 1 is not contiguous, and overlaps argument 2"),
        (lambda y: [2.0, X, np.lib.stride_tricks.as_strided(y, [4], [0])], "elements that share their memory"),
    ],
)
def test_what_would_go_wrong_in_silence_is_refused(program, arguments, complaint):
    with pytest.raises(InputError, match=complaint):
        program.launch(block=4, args=arguments(np.ones(8, np.float32)))


def test_a_missing_block_is_pointed_out(program):
    with pytest.warns(UserWarning, match="no block was given"):
        program.launch(args=[2.0, X, np.ones(4, np.float32)])
