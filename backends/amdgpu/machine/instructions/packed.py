"""Packed maths: one operation on the low halves of its operands, and again on the high ones."""

import numpy as np

from wavecheck.backends.amdgpu.isa.model import Kind, Operand
from wavecheck.backends.amdgpu.machine import operands
from wavecheck.backends.amdgpu.machine.alu import DataType, Definition
from wavecheck.backends.amdgpu.machine.alu.registry import OPERATIONS
from wavecheck.backends.amdgpu.machine.binding import Reader, Site, defines
from wavecheck.backends.amdgpu.machine.instructions.dpp import Permutation
from wavecheck.backends.amdgpu.machine.wave_set import Action, WaveSet, settled


def bind_packed(site: Site, definition: Definition) -> Action:
    assert definition.result
    extension = site.instruction.opcode.extension
    if extension == "sdwa":
        raise site.unsupported("with sdwa")
    permutation = Permutation(site) if extension else None
    low, high = (_half_of_result(site, definition, definition.result, half, permutation) for half in (0, 1))
    target = site.register("vdst")
    if permutation:
        written = permutation.written
        return settled(lambda waves: waves.write_active(target, low(waves) | high(waves) << 16, written(waves)))
    if definition.result.bits == 16:
        return lambda waves: waves.write_active(target, low(waves) | high(waves) << 16)
    return _write_both(target, low, high)


@defines("v_pk_mov_b32")
def move_pair(site: Site) -> Action:
    words = (_word(site.operand(f"src{index}"), site.modifier("op_sel") >> index & 1) for index in (0, 1))
    return _write_both(site.register("vdst"), *map(site.reader_of, words))


@defines("v_mqsad_u32_u8")
def sum_masked_differences(site: Site) -> Action:
    """v_msad_u8 at four offsets of the first source, into four registers."""
    window, reference, clamp = site.reader("src0", 2), site.reader("src1"), site.modifier("clamp")
    totals, target, msad = site.register("src2"), site.register("vdst"), OPERATIONS["v_msad_u8"].function

    def run(waves: WaveSet) -> None:
        words = [(window(waves) >> 8 * index).astype(np.uint32) for index in range(4)]
        sums = [msad(word, reference(waves), waves.registers[totals + n], clamp=clamp) for n, word in enumerate(words)]
        for register, value in enumerate(sums, target):
            waves.write_active(register, value)

    return run


def _write_both(target: int, low: Reader, high: Reader) -> Action:
    def run(waves: WaveSet) -> None:
        first, second = low(waves), high(waves)
        waves.write_active(target, first)
        waves.write_active(target + 1, second)

    return run


def _half_of_result(
    site: Site, definition: Definition, kind: DataType, half: int, permutation: Permutation | None
) -> Reader:
    selectors = operands.half_selectors(site, half)
    negations = site.modifier("neg_hi" if half else "neg_lo")
    sources = []
    for index, (source, (_, operand)) in enumerate(zip(definition.sources, site.instruction.sources, strict=False)):
        selected, operand = selectors >> index & 1, operand._replace(neg=bool(negations >> index & 1))
        operand = _word(operand, selected) if source.bits == 32 else operand
        if permutation and index == 0:
            filters = operands.source_filters(site, definition, source, operand, selected)
            sources.append(operands.chain(permutation.reader(site.reader_of(operand)), filters))
        else:
            sources.append(operands.plain_source(site, definition, source, operand, selected))
    extras = {}
    if "old" in definition.context:
        extras["old"] = operands.plain_source(site, definition, kind, site.operand("vdst"), half)
    return operands.chain(
        operands.call(site, definition, sources, extras), operands.result_filters(site, definition, kind)
    )


def _word(operand: Operand, index: int) -> Operand:
    """One half of a 64-bit operand."""
    if operand.kind == Kind.CONSTANT:
        return operand._replace(value=operand.value >> 32 * index & 0xFFFF_FFFF)
    return operand._replace(value=operand.value + index, dwords=1) if operand.kind != Kind.SPECIAL else operand
