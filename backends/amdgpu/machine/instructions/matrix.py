"""MFMA and WMMA. They work on all lanes whatever EXEC says, round to nearest even, and ignore MODE."""

from functools import partial

import numpy as np

from wavecheck.backends.amdgpu.isa.constants import is_inline_real
from wavecheck.backends.amdgpu.machine.alu import matrices
from wavecheck.backends.amdgpu.machine.alu.convert import byte_float
from wavecheck.backends.amdgpu.machine.alu.matrices import MFMA_LANES, Element, Tiling, elements
from wavecheck.backends.amdgpu.machine.binding import Reader, Site, defines
from wavecheck.backends.amdgpu.machine.operands import INLINE_REALS, float_mode
from wavecheck.backends.amdgpu.machine.register_file import split
from wavecheck.backends.amdgpu.machine.registers import FIRST_OF_KIND
from wavecheck.backends.amdgpu.machine.wave_set import Action, WaveSet
from wavecheck.backends.simt import bits, floats, minifloats
from wavecheck.backends.simt.items import Arrange, Items, Multiply, each
from wavecheck.backends.simt.terms import Value

_LANE = np.arange(MFMA_LANES)
# The lane from which each lane takes its part of B, by blgp.
_LANE_PATTERNS = (_LANE, _LANE % 32, _LANE % 32 + 32, (_LANE + 16) % 64, *(_LANE % 16 + 16 * n for n in range(4)))
_SMALL_FLOATS = (minifloats.E4M3, minifloats.E5M2, minifloats.E2M3, minifloats.E3M2, minifloats.E2M1)  # by cbsz, blgp
_HALVES = ("f16", "bf16")
_BYTE_FLOATS = ("fp8_fp8", "fp8_bf8", "bf8_fp8", "bf8_bf8")


def _shapes(shapes: str) -> dict[str, int]:
    """The size of D, for each shape as a mnemonic spells it."""
    return {shape: int(shape.partition("x")[0]) for shape in shapes.split()}


def _kinds(site: Site, factors: str) -> tuple[Element, Element]:
    """A's and B's."""
    if factors in _BYTE_FLOATS:
        return byte_float(factors[:3], float_mode(site)), byte_float(factors[4:], float_mode(site))
    if factors.startswith("iu"):  # neg_lo says which are signed
        return "ui"[site.modifier("neg_lo") & 1] + factors[2:], "ui"[site.modifier("neg_lo") >> 1 & 1] + factors[2:]
    return factors, factors


def _words(site: Site, slot: str, constant_dwords: int = 1) -> Reader:
    """Reads an operand as `[wave, lane, register]`. A constant stands for every element."""
    operand = site.operand(slot)
    if constant_dwords == 2 and operand.kind not in FIRST_OF_KIND:
        read = site.reader_of(operand, 2)
        return lambda waves: _stacked(waves, list(split(read(waves))) * (operand.dwords // 2))
    readers = site.word_readers(operand)
    return lambda waves: _stacked(waves, [read(waves) for read in readers])


def _stacked(waves: WaveSet, registers: list[Value]) -> Value:
    if waves.records_matrices:
        return Items(registers)
    words = np.empty((*waves.shape, len(registers)), np.uint32)
    for index, register in enumerate(registers):
        words[..., index] = register
    return words


def _writer(site: Site, compute: Reader) -> Action:
    first = site.register("vdst")

    def run(waves: WaveSet) -> None:
        if isinstance(items := compute(waves), Items):
            words: list[Value] = items.view(np.uint32).terms
        else:
            words = list(np.ascontiguousarray(np.ascontiguousarray(items).view(np.uint32).transpose(2, 0, 1)))
        for register, value in enumerate(words, first):
            waves.write(register, value)

    return run


def _sparse_factor(site: Site, waves: WaveSet, items: Value, key: int) -> Value:
    """A register may hold several sets of indices, among which `key` chooses."""
    width = 2 * items.shape[-1]
    return matrices.expand_sparse(items, _words(site, "src2")(waves)[..., 0] >> key * width % 32)


_IN_BLOCKS = "32x32x4_2b 16x16x4_4b 4x4x4_16b"
_mfma = partial(defines, "v_mfma_{result}_{size}_{factors}")


@_mfma(result=["f32"], factors=["f32"], size=_shapes("32x32x1_2b 16x16x1_4b 4x4x1_16b 32x32x2 16x16x4"))
@_mfma(result=["f32"], factors=["xf32"], size=_shapes("32x32x4 16x16x8"))
@_mfma(result=["f32"], factors=_HALVES, size=_shapes(f"{_IN_BLOCKS} 32x32x8 16x16x16 32x32x16 16x16x32"))
@_mfma(result=["f32"], factors=_BYTE_FLOATS, size=_shapes("32x32x16 16x16x32"))
@_mfma(result=["i32"], factors=["i8"], size=_shapes(f"{_IN_BLOCKS} 32x32x16 16x16x32 32x32x32 16x16x64"))
@_mfma(result=["f64"], factors=["f64"], size=_shapes("16x16x4 4x4x4_4b"))
@defines("v_mfma_f32_{size}bf16", result="f32", factors="bf16", size=_shapes("32x32x2 16x16x2 4x4x2 32x32x4 16x16x8"))
@defines("v_mfma_i32_{size}i8", result="i32", factors="i8", size=_shapes("32x32x8 16x16x16"))
def multiply_blocks(site: Site, result: str, factors: str, size: int) -> Action:
    is_double = result == "f64"
    items = site.operand("vdst").dwords // (1 + is_double)
    tiling = Tiling(size, items * MFMA_LANES // size**2, band=1 if is_double else 4)
    group, chosen, pattern = 1 << site.modifier("cbsz"), site.modifier("abid"), site.modifier("blgp")
    negations = pattern if site.instruction.opcode.has("negates") else 0
    if is_double:
        group, chosen, pattern = 1, 0, 0
    if group > tiling.blocks or (group > 1 and chosen >= group):
        raise site.unsupported("with a cbsz or abid beyond its blocks")
    a_blocks = np.arange(tiling.blocks) // group * group + chosen % group
    flushes = factors in _HALVES and site.processor.has("gfx90a-insts") and not site.processor.has("gfx940-insts")
    readers = _words(site, "src0"), _words(site, "src1"), _words(site, "src2", 1 + is_double)
    kinds = (*_kinds(site, factors), result)

    def arrange(a: Value, b: Value, c: Value, multiply: Multiply) -> Value:
        a, b = tiling.factor(a)[:, a_blocks], tiling.factor(b[:, _LANE_PATTERNS[pattern]]).swapaxes(2, 3)
        return tiling.scatter(multiply(a, b, tiling.gather(c)))

    def compute(waves: WaveSet) -> Value:
        operands = enumerate(elements(read(waves), kind) for read, kind in zip(readers, kinds, strict=True))
        a, b, c = (each(floats.flush, its) if flushes else -its if negations >> n & 1 else its for n, its in operands)
        d = matrices.multiply_items(arrange, a, b, c, MFMA_LANES, is_fused=factors == result).astype(c.dtype)
        return each(floats.flush, d) if flushes else d

    return _writer(site, compute)


@defines("v_mfma_f32_{size}_f8f6f4 v_mfma_scale_f32_{size}_f8f6f4", size=_shapes("16x16x128 32x32x64"))
def multiply_small_floats(site: Site, size: int) -> Action:
    """A lane's scale, a byte that is an exponent, is for a run of 32 along K. Bytes themselves lie in runs of 16."""
    tiling, formats = Tiling(size, 1, band=4), (site.modifier("cbsz"), site.modifier("blgp"))
    if max(formats) >= len(_SMALL_FLOATS):
        raise site.unsupported("with this format")

    def factor(waves: WaveSet, index: int) -> Value:
        form = _SMALL_FLOATS[formats[index]]
        items = elements(_words(site, f"src{index}")(waves), form)[..., :32]
        matrix = tiling.factor(items, 16 if form.bits == 8 else 32).astype(np.float64)
        if not site.has(f"scale{index}"):
            return matrix
        byte = (site.modifier("op_sel") >> index & 1) + 2 * (site.modifier("op_sel_hi") >> index & 1)
        scales = tiling.factor(_words(site, f"scale{index}")(waves) >> 8 * byte & 0xFF).repeat(32, axis=-1)
        return np.where(scales == 0xFF, np.nan, np.ldexp(matrix, scales.astype(np.int32) - 127))

    def compute(waves: WaveSet) -> Value:
        c = tiling.gather(elements(_words(site, "src2")(waves), "f32"))
        d = matrices.multiply_add(factor(waves, 0), factor(waves, 1).swapaxes(2, 3), c)
        return tiling.scatter(d).astype(np.float32)

    return _writer(site, compute)


_smfmac = partial(defines, "v_smfmac_{result}_{size}_{factors}")


@_smfmac(result=["f32"], factors=_HALVES, size=_shapes("16x16x32 32x32x16 16x16x64 32x32x32"))
@_smfmac(result=["f32"], factors=_BYTE_FLOATS, size=_shapes("16x16x64 32x32x32 16x16x128 32x32x64"))
@_smfmac(result=["i32"], factors=["i8"], size=_shapes("16x16x64 32x32x32 16x16x128 32x32x64"))
def multiply_sparse_blocks(site: Site, result: str, factors: str, size: int) -> Action:
    """B lies in runs of 16 bytes."""
    tiling, kinds = Tiling(size, 1, band=4), (*_kinds(site, factors), result)
    readers = [_words(site, slot) for slot in ("src0", "src1", "vdst")]
    key = 0 if site.modifier("cbsz") & 3 else site.modifier("abid")

    def compute(waves: WaveSet) -> Value:
        a, b, c = (elements(read(waves), kind) for read, kind in zip(readers, kinds, strict=True))
        a, b = tiling.factor(_sparse_factor(site, waves, a, key)), tiling.factor(b, 8 if factors in _HALVES else 16)
        return tiling.scatter(matrices.multiply_add(a, b.swapaxes(2, 3), tiling.gather(c))).astype(c.dtype)

    return _writer(site, compute)


_wmma = partial(defines, "{sparse}_{result}_16x16x{depth}_{factors}", sparse={"v_wmma": False, "v_swmmac": True})


@_wmma(result=["f32"], factors=(*_HALVES, *_BYTE_FLOATS), depth=(16, 32))
@_wmma(result=["f16"], factors=["f16"], depth=(16, 32))
@_wmma(result=["bf16"], factors=["bf16"], depth=(16, 32))
@_wmma(result=["i32"], factors=("iu8", "iu4"), depth=(16, 32, 64))
def multiply_tiles(site: Site, sparse: bool, result: str, depth: int, factors: str) -> Action:
    """On gfx11 a 16-bit C and D take one half of each register, which op_sel chooses."""
    is_shared, kinds = site.processor.has("gfx12-insts"), _kinds(site, factors)
    arrange: Arrange = partial(matrices.shared_wmma, depth=depth) if is_shared else matrices.replicated_wmma
    a, b, c, old = (_words(site, slot) for slot in ("src0", "src1", "vdst" if sparse else "src2", "vdst"))
    low, high = site.modifier("neg_lo"), site.modifier("neg_hi")
    a_signs, b_signs = (np.uint32((low >> n & 1) << 15 | (high >> n & 1) << 31) * (factors in _HALVES) for n in (0, 1))
    part = slice(None) if is_shared else slice(site.modifier("op_sel") >> 2 & 1, None, 2)

    def addend(waves: WaveSet) -> Value:
        items = elements(c(waves), result)
        if result in _HALVES and is_inline_real(site.operand("src2")):
            items = INLINE_REALS[site.operand("src2").code] + np.zeros(items.shape)
        items = items[..., part] if result in _HALVES else items
        items = np.abs(items) if high & 4 else items
        return -items if low & 4 else items

    def compute(waves: WaveSet) -> Value:
        rows = elements(a(waves) ^ a_signs, kinds[0])
        rows = _sparse_factor(site, waves, rows, site.modifier("index_key")) if sparse else rows
        columns = elements(b(waves) ^ b_signs, kinds[1])
        d = matrices.multiply_items(arrange, rows, columns, addend(waves), waves.shape[1])
        if result == "i32":
            return each(partial(bits.saturate, dtype=np.int32), d) if site.modifier("clamp") else d.astype(np.int32)
        if result == "f32":
            return d.astype(np.float32)
        halves = old(waves).view(np.uint16)
        halves[..., part] = (
            floats.to_bits(d.astype(np.float16)) if result == "f16" else floats.to_bfloat16(d.astype(np.float32))
        )
        return halves

    return _writer(site, compute)
