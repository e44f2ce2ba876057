"""MFMA and WMMA. They work on all lanes whatever EXEC says, round to nearest even, and ignore MODE."""

from collections.abc import Callable

import numpy as np

from wavecheck.backends.amdgpu.isa.constants import is_inline_real
from wavecheck.backends.amdgpu.machine.alu import matrices
from wavecheck.backends.amdgpu.machine.alu.matrices import MFMA_LANES, Mfma, elements
from wavecheck.backends.amdgpu.machine.binding import Reader, Site, binds
from wavecheck.backends.amdgpu.machine.register_file import split
from wavecheck.backends.amdgpu.machine.registers import FIRST_OF_KIND
from wavecheck.backends.amdgpu.machine.wave_set import Action, WaveSet
from wavecheck.backends.simt import floats
from wavecheck.backends.simt.masks import Array

_LANE = np.arange(MFMA_LANES)
# The lane from which each lane takes its part of B, by blgp.
_LANE_PATTERNS = (_LANE, _LANE % 32, _LANE % 32 + 32, (_LANE + 16) % 64, *(_LANE % 16 + 16 * n for n in range(4)))
_INT32 = np.iinfo(np.int32)


def _words(site: Site, slot: str, constant_dwords: int = 1) -> Reader:
    """Reads an operand as `[wave, lane, register]`. A constant stands for every element."""
    operand = site.operand(slot)
    if operand.kind in FIRST_OF_KIND:
        first = site.register(slot)
        return lambda waves: _stacked(waves, [waves.registers[first + n] for n in range(operand.dwords)])
    read = site.reader_of(operand, constant_dwords)
    if constant_dwords == 2:
        return lambda waves: _stacked(waves, list(split(read(waves))) * (operand.dwords // 2))
    return lambda waves: _stacked(waves, [read(waves)] * operand.dwords)


def _stacked(waves: WaveSet, registers: list[Array]) -> Array:
    words = np.empty((*waves.shape, len(registers)), np.uint32)
    for index, register in enumerate(registers):
        words[..., index] = register
    return words


def _writer(site: Site, compute: Callable[[WaveSet], Array]) -> Action:
    first = site.register("vdst")

    def run(waves: WaveSet) -> None:
        words = np.ascontiguousarray(compute(waves)).view(np.uint32)
        for register, value in enumerate(np.ascontiguousarray(words.transpose(2, 0, 1)), first):
            waves.write(register, value)

    return run


@binds(r"v_mfma_([fi]\d\d)_(\d+)x\d+x\d+(?:_\d+b)?_?(f64|f32|b?f16|i8|[fb][pf]8)(?:_([fb][pf]8))?")
def multiply_blocks(site: Site, result: str, size: str, a_kind: str, b_kind: str | None) -> Action:
    is_double = result == "f64"
    items = site.operand("vdst").dwords // (1 + is_double)
    layout = Mfma(int(size), items * MFMA_LANES // int(size) ** 2, band=1 if is_double else 4)
    group, chosen, pattern = 1 << site.modifier("cbsz"), site.modifier("abid"), site.modifier("blgp")
    negations = pattern if "negates" in site.instruction.opcode.traits else 0
    if is_double:
        group, chosen, pattern = 1, 0, 0
    if group > layout.blocks or (group > 1 and chosen >= group):
        raise site.unsupported("with a cbsz or abid beyond its blocks")
    a_blocks = np.arange(layout.blocks) // group * group + chosen % group
    flushes = site.processor.name == "gfx90a" and a_kind.endswith("f16")
    readers = _words(site, "src0"), _words(site, "src1"), _words(site, "src2", 1 + is_double)
    multiply = matrices.fused_multiply_add if a_kind == result else matrices.multiply_add

    def compute(waves: WaveSet) -> Array:
        operands = (
            elements(read(waves), kind) for read, kind in zip(readers, (a_kind, b_kind or a_kind, result), strict=True)
        )
        a, b, c = (
            floats.flush(each) if flushes else -each if negations >> n & 1 else each for n, each in enumerate(operands)
        )
        a, b = layout.factor(a)[:, a_blocks], layout.factor(b[:, _LANE_PATTERNS[pattern]]).swapaxes(2, 3)
        d = layout.scatter(multiply(a, b, layout.gather(c))).astype(c.dtype)
        return floats.flush(d) if flushes else d

    return _writer(site, compute)


@binds(r"v_wmma_i32_16x16x16_iu([48])")
def multiply_integer_tiles(site: Site, bits: str) -> Action:
    """neg_lo says which of A and B are signed."""
    a, b, c = (_words(site, f"src{index}") for index in range(3))
    a_kind, b_kind = ("ui"[site.modifier("neg_lo") >> index & 1] + bits for index in (0, 1))

    def compute(waves: WaveSet) -> Array:
        d = matrices.wmma(elements(a(waves), a_kind), elements(b(waves), b_kind), elements(c(waves), "i32"))
        return (d.clip(_INT32.min, _INT32.max) if site.modifier("clamp") else d).astype(np.int32)

    return _writer(site, compute)


@binds(r"v_wmma_(f32|b?f16)_16x16x16_(b?f16)")
def multiply_float_tiles(site: Site, result: str, kind: str) -> Action:
    """A 16-bit C and D take one half of each register, which op_sel chooses."""
    a, b, c, old = (_words(site, slot) for slot in ("src0", "src1", "src2", "vdst"))
    low, high, half = site.modifier("neg_lo"), site.modifier("neg_hi"), site.modifier("op_sel") >> 2 & 1
    a_signs, b_signs = (np.uint32((low >> n & 1) << 15 | (high >> n & 1) << 31) for n in (0, 1))
    addend_kind = "f32" if is_inline_real(site.operand("src2")) else result

    def compute(waves: WaveSet) -> Array:
        addend = elements(c(waves), addend_kind)
        addend = addend if addend_kind == "f32" else addend[..., half::2]
        addend = np.abs(addend) if high & 4 else addend
        d = matrices.wmma(
            elements(a(waves) ^ a_signs, kind), elements(b(waves) ^ b_signs, kind), -addend if low & 4 else addend
        )
        if result == "f32":
            return d.astype(np.float32)
        halves = old(waves).view(np.uint16)
        halves[..., half::2] = (
            floats.to_bits(d.astype(np.float16)) if result == "f16" else floats.to_bfloat16(d.astype(np.float32))
        )
        return halves

    return _writer(site, compute)
