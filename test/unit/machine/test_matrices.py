"""MFMA and WMMA equal NumPy's matrix product, with the matrices placed in lanes as AMD documents."""

import re

import numpy as np
import pytest

from wavecheck.backends.amdgpu.assembler import assemble
from wavecheck.backends.amdgpu.isa.instruction_set import instruction_set
from wavecheck.backends.amdgpu.isa.model import EXEC
from wavecheck.backends.amdgpu.machine.batch import Batch
from wavecheck.backends.amdgpu.machine.code import Code
from wavecheck.backends.amdgpu.machine.registers import AGPR, VGPR
from wavecheck.backends.amdgpu.machine.wave_set import END
from wavecheck.backends.amdgpu.processors import find_processor
from wavecheck.backends.errors import Unsupported
from wavecheck.backends.mc.link import Image, ImageSegment
from wavecheck.backends.mc.objects import SHF_EXECINSTR, Section
from wavecheck.backends.simt.memory import ByteMemory
from wavecheck.backends.simt.sparse import Contents, SparseMemory

WAVES = 2
A, B, C, D = 0, 16, 32, 64
# (lane, item) of D[block][i][j], by size and number of blocks.
RESULT_PLACES = {
    (32, 2): lambda block, i, j: (i // 4 % 2 * 32 + j, block * 16 + i // 8 * 4 + i % 4),
    (32, 1): lambda block, i, j: (i // 4 % 2 * 32 + j, i // 8 * 4 + i % 4),
    (16, 4): lambda block, i, j: (i // 4 * 16 + j, block * 4 + i % 4),
    (16, 1): lambda block, i, j: (i // 4 * 16 + j, i % 4),
    (4, 16): lambda block, i, j: (block * 4 + j, i),
}
DOUBLE_PLACES = {
    (16, 1): lambda block, i, j: (i % 4 * 16 + j, i // 4),
    (4, 4): lambda block, i, j: (i * 16 + block * 4 + j, 0 * i),
}
SMALL_FLOATS = {"fp8": [0x00, 0x40, 0x48, 0x4C, 0x50], "bf8": [0x00, 0x40, 0x44, 0x46, 0x48]}  # 0 to 4
DTYPES = {"xf32": "<f4", "f64": "<f8", "f32": "<f4", "f16": "<f2", "i32": "<i4", "i8": "i1", "iu8": "i1"}


OCP_FLOATS = {  # 0 to 4, and the width
    "e4m3": ([0x00, 0x38, 0x40, 0x44, 0x48], 8),
    "e5m2": ([0x00, 0x3C, 0x40, 0x42, 0x44], 8),
    "e2m3": ([0x00, 0x08, 0x10, 0x14, 0x18], 6),
    "e3m2": ([0x00, 0x0C, 0x10, 0x12, 0x14], 6),
    "e2m1": ([0, 2, 4, 5, 6], 4),
}
AS_OCP = {"fp8": "e4m3", "bf8": "e5m2"}


def packed(items, kind):
    """`[wave, lane, item]` numbers as `[wave, lane, register]` words."""
    if kind == "bf16":
        items = (items.astype(np.float32).view(np.uint32) >> 16).astype(np.uint16)
    elif kind in SMALL_FLOATS:
        items = (np.array(SMALL_FLOATS[kind])[abs(items).astype(int)] + 128 * (items < 0)).astype(np.uint8)
    elif kind in OCP_FLOATS:
        codes, width = OCP_FLOATS[kind]
        items = np.array(codes)[abs(items).astype(int)] + ((items < 0) << width - 1)
        bits = (items[..., None] >> np.arange(width) & 1).reshape(*items.shape[:2], -1)
        items = np.packbits(bits, axis=-1, bitorder="little")
    elif kind == "iu4":
        nibbles = items.astype(int) & 15
        items = (nibbles[..., ::2] | nibbles[..., 1::2] << 4).astype(np.uint8)
    else:
        items = (items if "f" in kind else items.astype(np.int64)).astype(DTYPES[kind])
    return np.ascontiguousarray(items).view(np.uint32)


def run(processor, line, inputs, result, dwords):
    """One instruction, with every lane off."""
    data = assemble(line, "matrix.s", processor).sections[0].data
    code = Code(processor, Image([ImageSegment(0x1000, bytearray(data), Section(".text", flags=SHF_EXECINSTR))]))
    batch = Batch(code, WAVES, *(ByteMemory(SparseMemory(Contents(1, np.zeros((1, 1), np.uint64)))) for _ in range(3)))
    batch.set(EXEC, 0, 2)
    for first, words in inputs.items():
        for index in range(words.shape[-1]):
            batch.registers[first + index] = words[..., index].copy()
    batch.outside = lambda waves: END
    batch.run(0x1000)
    assert not batch.faults
    return np.stack([batch.get(result + index) for index in range(dwords)], axis=-1)


def span(bank, first, words):
    return f"{bank}[{first}:{first + words.shape[-1] - 1}]"


class Mfma:
    def __init__(self, mcpu, mnemonic):
        self.processor, self.mnemonic = find_processor(mcpu), mnemonic
        (opcode,) = instruction_set(self.processor).opcodes(mnemonic)
        self.result, size, depth, kinds = re.fullmatch(
            r"v_mfma_(...)_(\d+)x\d+x(\d+)(?:_\d+b)?_?(.*?)(?:_1k)?", mnemonic
        ).groups()
        self.size, self.depth, self.kinds = int(size), int(depth), (kinds.split("_") * 2)[:2]
        self.kinds = [AS_OCP.get(kind, kind) for kind in self.kinds] if mcpu == "gfx950" else self.kinds
        self.blocks = opcode.slots[0].dwords * 64 // self.size**2 // (2 if self.result == "f64" else 1)

    def random(self, draw=lambda rng, shape: rng.integers(-4, 5, shape).astype(float)):
        rng, size, depth = np.random.default_rng(1), self.size, self.depth
        return [draw(rng, (WAVES, self.blocks, *shape)) for shape in ((size, depth), (depth, size), (size, size))]

    def factor(self, matrix):
        per_lane = self.depth * self.size * self.blocks // 64
        block, i, k = np.indices(matrix.shape[1:])
        items = np.zeros((WAVES, 64, per_lane))
        items[:, i + self.size * (block + self.blocks * (k // per_lane)), k % per_lane] = matrix
        return items

    def multiply(self, a, b, c, modifiers="", constant=None):
        places = (DOUBLE_PLACES if self.result == "f64" else RESULT_PLACES)[self.size, self.blocks]
        lanes, items = places(*np.indices(c.shape[1:]))
        addend = np.zeros((WAVES, 64, items.max() + 1))
        addend[:, lanes, items] = c
        a, b = packed(self.factor(a), self.kinds[0]), packed(self.factor(b.swapaxes(2, 3)), self.kinds[1])
        c = packed(addend, self.result)
        line = f"{self.mnemonic} {span('a', D, c)}, {span('v', A, a)}, {span('v', B, b)}, {constant or span('a', C, c)}"
        d = run(self.processor, f"{line} {modifiers}", {VGPR + A: a, VGPR + B: b, AGPR + C: c}, AGPR + D, c.shape[-1])
        return d.view(DTYPES[self.result])[:, lanes, items]


def dense_mfmas(mcpu):
    isa = instruction_set(find_processor(mcpu))
    names = {isa.opcodes(name)[0].mnemonic for name in isa.mnemonics if name.startswith("v_mfma")}
    return [(mcpu, name) for name in sorted(names) if "f8f6f4" not in name and "scale" not in name]


@pytest.mark.parametrize(
    ("mcpu", "mnemonic"),
    [*dense_mfmas("gfx908"), *dense_mfmas("gfx90a"), *dense_mfmas("gfx942"), *dense_mfmas("gfx950")],
)
def test_mfma(mcpu, mnemonic):
    mfma = Mfma(mcpu, mnemonic)
    a, b, c = mfma.random()
    assert np.array_equal(mfma.multiply(a, b, c), a @ b + c)


@pytest.mark.parametrize(
    ("mnemonic", "dtype"),
    [("v_mfma_f32_32x32x8_f16", np.float16), ("v_mfma_f32_16x16x4_f32", np.float32), ("v_mfma_f64_16x16x4_f64", float)],
)
def test_inexact_sums(mnemonic, dtype):
    mfma = Mfma("gfx942", mnemonic)
    a, b, c = mfma.random(lambda rng, shape: rng.random(shape).astype(dtype).astype(float))
    d = mfma.multiply(a, b, c)
    assert np.allclose(d, a @ b + c, rtol=4 * np.finfo(d.dtype).eps, atol=0)


def test_f32_steps_are_fused():
    mfma = Mfma("gfx942", "v_mfma_f32_4x4x1_16b_f32")
    a, b, c = mfma.random(lambda rng, shape: np.full(shape, 1 + 2.0**-12))
    assert (mfma.multiply(a, b, 0 * c - 1) == 2.0**-11 + 2.0**-24).all()


@pytest.mark.parametrize(("mcpu", "expected"), [("gfx908", 2.0**-18), ("gfx90a", 0), ("gfx942", 2.0**-18)])
def test_only_gfx90a_flushes_halves(mcpu, expected):
    mfma = Mfma(mcpu, "v_mfma_f32_4x4x4f16")
    a, b, c = mfma.random(lambda rng, shape: np.ones(shape))
    assert (mfma.multiply(a * 2.0**-20, b, 0 * c) == expected).all()


@pytest.mark.parametrize(
    ("mnemonic", "constant"),
    [("v_mfma_f32_32x32x2_f32", "-4.0"), ("v_mfma_f64_16x16x4_f64", "0.5"), ("v_mfma_i32_4x4x4_16b_i8", "-7")],
)
def test_constant_addend(mnemonic, constant):
    mfma = Mfma("gfx942", mnemonic)
    a, b, c = mfma.random()
    assert np.array_equal(mfma.multiply(a, b, c, constant=constant), a @ b + float(constant))


@pytest.mark.parametrize(
    ("modifiers", "a_blocks", "b_blocks"),
    [
        ("cbsz:1 abid:1", [1, 1, 3, 3], [0, 1, 2, 3]),
        ("cbsz:2 abid:2 blgp:1", [2, 2, 2, 2], [0, 1, 0, 1]),
        ("blgp:2", [0, 1, 2, 3], [2, 3, 2, 3]),
        ("blgp:3", [0, 1, 2, 3], [1, 2, 3, 0]),
        ("blgp:6", [0, 1, 2, 3], [2, 2, 2, 2]),
    ],
)
def test_broadcasts(modifiers, a_blocks, b_blocks):
    mfma = Mfma("gfx90a", "v_mfma_f32_16x16x4f16")
    a, b, c = mfma.random()
    assert np.array_equal(mfma.multiply(a, b, c, modifiers), a[:, a_blocks] @ b[:, b_blocks] + c)


def test_negated_doubles():
    mfma = Mfma("gfx942", "v_mfma_f64_4x4x4_4b_f64")
    a, b, c = mfma.random()
    assert np.array_equal(mfma.multiply(a, b, c, "neg:[1,0,1]"), -a @ b - c)


def test_a_broadcast_beyond_the_blocks_is_refused():
    with pytest.raises(Unsupported, match="v_mfma_f32_16x16x4_f32"):
        run(find_processor("gfx942"), "v_mfma_f32_16x16x4_f32 v[0:3], v4, v5, 0 cbsz:1", {}, VGPR, 4)


def test_xf32_drops_the_low_bits():
    mfma = Mfma("gfx942", "v_mfma_f32_16x16x8_xf32")
    a, b, c = mfma.random(lambda rng, shape: np.ones(shape))
    assert (mfma.multiply(a + 2.0**-10 + 3 * 2.0**-12, b, 0 * c) == 8 + 2.0**-7).all()


def in_runs(matrix, run):
    """`[wave, row, k]` as `[wave, lane, item]`, where each group of lanes in turn takes `run` along k."""
    size = matrix.shape[1]
    i, k = np.indices(matrix.shape[1:])
    items = np.zeros((WAVES, 64, matrix[0].size // 64), matrix.dtype)
    items[:, i + size * (k // run % (64 // size)), k // (run * 64 // size) * run + k % run] = matrix
    return items


def accumulate(mcpu, mnemonic, a, b, c, result, rest, more):
    """`rest` has `{c}` for the addend's registers, and `more` has words for v100 on."""
    lanes, items = RESULT_PLACES[c.shape[1], 1](0, *np.indices(c.shape[1:]))
    addend = np.zeros((WAVES, 64, items.max() + 1))
    addend[:, lanes, items] = c
    c = packed(addend, result)
    line = f"{mnemonic} {span('v', C, c)}, {span('v', A, a)}, {span('v', B, b)}, {rest.format(c=span('v', C, c))}"
    inputs = {VGPR + A: a, VGPR + B: b, VGPR + C: c, VGPR + 100: more.astype(np.uint32)}
    return run(find_processor(mcpu), line, inputs, VGPR + C, c.shape[-1]).view(DTYPES[result])[:, lanes, items]


@pytest.mark.parametrize(("size", "depth"), [(16, 128), (32, 64)])
@pytest.mark.parametrize("formats", [(0, 1), (0, 4), (2, 1), (4, 3)])
def test_scaled_small_floats(size, depth, formats):
    rng, kinds = np.random.default_rng(3), [list(OCP_FLOATS)[each] for each in formats]
    factors, c = rng.integers(-4, 5, (2, WAVES, size, depth)), rng.integers(-4, 5, (WAVES, size, size))
    powers = rng.integers(-2, 3, (2, WAVES, size, depth // 32))
    a, b = (
        packed(in_runs(each, 16 if OCP_FLOATS[kind][1] == 8 else 32), kind)
        for each, kind in zip(factors, kinds, strict=True)
    )
    scales = np.concatenate([in_runs(powers[0] + 127, 1) << 8, in_runs(powers[1] + 127, 1) << 16], axis=-1)
    rest = f"{{c}}, v100, v101 op_sel:[1,0,0] op_sel_hi:[0,1,0] cbsz:{formats[0]} blgp:{formats[1]}"
    d = accumulate("gfx950", f"v_mfma_scale_f32_{size}x{size}x{depth}_f8f6f4", a, b, c, "f32", rest, scales)
    scaled = factors * 2.0 ** powers.repeat(32, axis=-1)
    assert np.array_equal(d, scaled[0] @ scaled[1].swapaxes(1, 2) + c)


def sparse(rng, shape):
    """A matrix with two of each four along k, those two, and their places among the four."""
    places = np.sort(rng.random((*shape[:2], shape[2] // 4, 4)).argsort(axis=-1)[..., :2], axis=-1)
    values, dense = rng.integers(-4, 5, places.shape), np.zeros((*places.shape[:3], 4))
    np.put_along_axis(dense, places, values, axis=-1)
    return dense.reshape(shape), values.reshape(*shape[:2], -1), places.reshape(*shape[:2], -1)


def index_words(places):
    return (places << 2 * np.arange(places.shape[-1])).sum(axis=-1, keepdims=True)


@pytest.mark.parametrize(
    ("mcpu", "size", "depth", "kind", "key"),
    [
        ("gfx942", 16, 32, "f16", 2),
        ("gfx942", 32, 32, "i8", 1),
        ("gfx950", 16, 64, "bf16", 1),
        ("gfx950", 32, 64, "i8", 0),
    ],
)
def test_sparse_mfma(mcpu, size, depth, kind, key):
    rng, result, held = np.random.default_rng(4), "i32" if kind == "i8" else "f32", size * depth // 128
    dense, values, places = sparse(rng, (WAVES, size, depth))
    b, c = rng.integers(-4, 5, (WAVES, size, depth)), rng.integers(-4, 5, (WAVES, size, size))
    operands = packed(in_runs(values, held), kind), packed(in_runs(b, 16 if kind == "i8" else 8), kind)
    mnemonic, indices = f"v_smfmac_{result}_{size}x{size}x{depth}_{kind}", index_words(in_runs(places, held))
    d = accumulate(mcpu, mnemonic, *operands, c, result, f"v100 abid:{key}", indices << 2 * held * key)
    assert np.array_equal(d, dense @ b.swapaxes(1, 2) + c)


def as_gfx12(matrix, wave_size):
    """Each 16 lanes hold a run of each row. In wave64, the second and third runs change places."""
    runs = np.split(matrix, wave_size // 16, axis=-1)
    return np.concatenate(runs if wave_size == 32 else [runs[n] for n in (0, 2, 1, 3)], axis=1)


@pytest.mark.parametrize("wave_size", [32, 64])
@pytest.mark.parametrize(
    ("result", "kind", "depth"),
    [
        ("f32", "f16", 16),
        ("f16", "f16", 16),
        ("f32", "fp8_bf8", 16),
        ("i32", "iu8", 16),
        ("f32", "bf16", 32),
        ("i32", "iu4", 64),
    ],
)
def test_gfx12_wmma(wave_size, result, kind, depth):
    rng, kinds = np.random.default_rng(5), [AS_OCP.get(each, each) for each in (kind.split("_") * 2)[:2]]
    dense, values, places = sparse(rng, (WAVES, 16, depth))
    b, c = rng.integers(-4, 5, (WAVES, 16, depth)), rng.integers(-4, 5, (WAVES, 16, 16))
    matrices = values if depth > 16 else dense, b, c.swapaxes(1, 2)
    words = [packed(as_gfx12(each, wave_size), kind) for each, kind in zip(matrices, [*kinds, result], strict=True)]
    first, second, third = (span("v", *each) for each in zip((A, B, C), words, strict=True))
    line = f"{'v_swmmac' if depth > 16 else 'v_wmma'}_{result}_16x16x{depth}_{kind} {third}, {first}, {second}, "
    line += ("v100" if depth > 16 else third) + " neg_lo:[1,1,0]" * (result == "i32")
    indices = index_words(as_gfx12(places, wave_size)).astype(np.uint32)
    inputs = {VGPR + A: words[0], VGPR + B: words[1], VGPR + C: words[2], VGPR + 100: indices}
    d = run(find_processor("gfx1200", f"+wavefrontsize{wave_size}"), line, inputs, VGPR + C, words[2].shape[-1])
    assert np.array_equal(d.view(DTYPES[result]), as_gfx12(b @ dense.swapaxes(1, 2) + c.swapaxes(1, 2), wave_size))


def wmma(wave_size, result, kind, a, b, c, modifiers="", half=0, constant=None):
    """D, and the halves of its registers that it does not use."""
    processor = find_processor("gfx1100", f"+wavefrontsize{wave_size}")
    i, j = np.indices((16, 16))
    is_short = result.endswith("16")
    lanes, items = (16 * i + j) % wave_size, 16 * i // wave_size * (1 + is_short) + half
    addend = np.full((WAVES, wave_size, 256 // wave_size * (1 + is_short)), 3.0)
    addend[:, lanes, items] = c
    a, b = (packed(np.tile(matrix, (1, wave_size // 16, 1)), kind) for matrix in (a, b.swapaxes(1, 2)))
    c = packed(addend, result)
    operands = f"{span('v', C, c)}, {span('v', A, a)}, {span('v', B, b)}, {constant or span('v', C, c)}"
    line = f"v_wmma_{result}_16x16x16_{kind} {operands} {modifiers}"
    d = run(processor, line, {VGPR + A: a, VGPR + B: b, VGPR + C: c}, VGPR + C, c.shape[-1])
    d = (d.view(np.uint16).astype(np.uint32) << 16).view(np.float32) if result == "bf16" else d.view(DTYPES[result])
    assert not is_short or (d[..., 1 - half :: 2] == 3).all()
    return d[:, lanes, items]


def tiles(low, high):
    return np.random.default_rng(2).integers(low, high, (3, WAVES, 16, 16)).astype(float)


@pytest.mark.parametrize("wave_size", [32, 64])
@pytest.mark.parametrize(
    ("result", "kind", "half"), [("f32", "f16", 0), ("f32", "bf16", 0), ("f16", "f16", 1), ("bf16", "bf16", 0)]
)
def test_float_wmma(wave_size, result, kind, half):
    a, b, c = tiles(-3, 4)
    op_sel = "op_sel:[0,0,1]" * half
    assert np.array_equal(wmma(wave_size, result, kind, a, b, c, op_sel, half), a @ b + c)
    assert np.array_equal(wmma(wave_size, result, kind, a, b, c, op_sel, half, constant="2.0"), a @ b + 2)
    negated = wmma(wave_size, result, kind, a, b, c, f"{op_sel} neg_lo:[1,0,1] neg_hi:[1,0,1]", half)
    assert np.array_equal(negated, -a @ b - abs(c))


@pytest.mark.parametrize("wave_size", [32, 64])
@pytest.mark.parametrize("bits", [4, 8])
def test_integer_wmma(wave_size, bits):
    a, b, c = tiles(0, 1 << bits)
    assert np.array_equal(wmma(wave_size, "i32", f"iu{bits}", a, b, c), a @ b + c)
    signed = b - (1 << bits - 1)
    assert np.array_equal(wmma(wave_size, "i32", f"iu{bits}", a, signed, c, "neg_lo:[0,1,0]"), a @ signed + c)
    assert (wmma(wave_size, "i32", f"iu{bits}", a, b, 0 * c + 2**31 - 2, "clamp") == 2**31 - 1).all()
