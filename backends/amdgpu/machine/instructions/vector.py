"""Vector ALU instructions with one result for each lane: plain, SDWA, DPP, true16 and mixed precision."""

from collections.abc import Callable
from functools import partial

import numpy as np

from wavecheck.backends.amdgpu.isa import model
from wavecheck.backends.amdgpu.isa.model import EXEC, NULL, VCC, Kind, Operand
from wavecheck.backends.amdgpu.machine import operands
from wavecheck.backends.amdgpu.machine.alu import DataType, Definition
from wavecheck.backends.amdgpu.machine.alu.registry import F16
from wavecheck.backends.amdgpu.machine.binding import Reader, Site
from wavecheck.backends.amdgpu.machine.instructions.dpp import Permutation
from wavecheck.backends.amdgpu.machine.lanes import LaneMask
from wavecheck.backends.amdgpu.machine.operands import INLINE_REALS, SDWA_DWORD, SDWA_FIELDS, Filter, chain, filtered
from wavecheck.backends.amdgpu.machine.wave_set import Action, WaveSet, settled
from wavecheck.backends.simt import cross_lane, floats
from wavecheck.backends.simt.terms import Value

Merge = Callable[[Value, Value], Value]  # the destination's new value, from the result's bits and its old value

_SDWA_PAD, _SDWA_SIGN_EXTEND, _SDWA_PRESERVE = range(3)
_DESTINATION = 3  # its bit of op_sel


def bind_arithmetic(site: Site, definition: Definition) -> Action:
    if site.instruction.opcode.extension.startswith("dpp"):
        return settled(_bind(site, definition, Permutation(site)))
    return _bind(site, definition, None)


def _bind(site: Site, definition: Definition, permutation: Permutation | None) -> Action:
    written = permutation.written if permutation else _executing
    compute = _computation(site, definition, permutation)
    if definition.result is None:
        targets = [site.register("sdst")] if site.has("sdst") else []
        return _comparison(targets + [EXEC] * definition.writes_exec, compute, written)

    target, merge = site.register("vdst"), _merge(site, definition)
    filters = list(operands.result_filters(site, definition, definition.result))
    if not (definition.sets_flag or merge or permutation):
        compute_bits = chain(compute, filters)
        return lambda waves: waves.write_active(target, compute_bits(waves))
    carry = site.register("sdst") if definition.sets_flag else None

    def run(waves: WaveSet) -> None:
        value, lanes = compute(waves), written(waves)
        if carry is not None:
            value, flags = value
            waves.write_flags(carry, flags, lanes)
        for each in filters:
            value = each(value)
        waves.write_active(target, merge(value, waves.registers[target]) if merge else value, lanes)

    return run


def _executing(waves: WaveSet) -> LaneMask:
    return waves.lanes


def _comparison(targets: list[int], compute: Reader, written: Callable[[WaveSet], LaneMask]) -> Action:
    def run(waves: WaveSet) -> None:
        flags, lanes = compute(waves), written(waves)
        for target in targets:
            waves.write_flags(target, flags, lanes)

    return run


def _computation(site: Site, definition: Definition, permutation: Permutation | None) -> Reader:
    inputs = site.instruction.sources
    values = [operand for slot, operand in inputs if slot.type != model.Type.MASK]
    sources = [
        _source(site, definition, index, kind, operand, permutation if index == 0 else None)
        for index, (kind, operand) in enumerate(zip(definition.sources, values, strict=False))
    ]
    extras: dict[str, Reader] = {}
    if "flag" in definition.context:
        mask = next((operand for slot, operand in inputs if slot.type == model.Type.MASK), Operand(Kind.SGPR, VCC))
        extras["flag"] = _flags_reader(site, mask)
    if definition.result and "old" in definition.context:
        half = _half(site, site.operand("vdst"), _DESTINATION)
        extras["old"] = operands.plain_source(site, definition, definition.result, site.operand("vdst"), half)
    return operands.call(site, definition, sources, extras)


def _flags_reader(site: Site, mask: Operand) -> Reader:
    if mask.kind != Kind.SGPR or mask.value == NULL:
        return filtered(site, mask, site.processor.wave_size // 32, [cross_lane.lane_bit])
    register = mask.value
    return lambda waves: waves.registers.flags(register, waves.lanes)


def _half(site: Site, operand: Operand, index: int) -> int:
    return site.modifier("op_sel") >> index & 1 if operand.half is None else operand.half


def _source(
    site: Site, definition: Definition, index: int, kind: DataType, operand: Operand, permutation: Permutation | None
) -> Reader:
    selector, half = site.instruction.modifiers.get(f"src{index}_sel", SDWA_DWORD), _half(site, operand, index)
    operand = operands.as_packed(site, definition, operand) if kind.is_pair else operand
    before: list[Filter] = []
    after: list[Filter] = []
    if selector < SDWA_DWORD:
        before.append(partial(operands.extract_field, *SDWA_FIELDS[selector], operand.sext))
    elif definition.mixed:
        if site.modifier("op_sel_hi") >> index & 1:
            kind, after = F16, [partial(floats.convert, dtype=np.float32)]
        if operand.kind == Kind.CONSTANT and operand.code in INLINE_REALS:
            operand = operand._replace(value=int(floats.to_bits(np.array(INLINE_REALS[operand.code], kind.dtype))))
    elif site.instruction.opcode.encoding == "VOP3P":  # a dot product
        if kind.is_pair:
            before += _arrange_halves(site, index)
        elif kind.is_float:
            negate, absolute = (bool(site.modifier(name) >> index & 1) for name in ("neg_lo", "neg_hi"))
            operand = operand._replace(neg=negate, abs=absolute and definition.absolute_addend)
    elif half and kind.bits == 32 and operand.half is not None:
        before.append(partial(operands.extract_field, 16, 16, False))
    if not (before or after or permutation):
        return operands.plain_source(site, definition, kind, operand, half)
    filters = [*before, *operands.source_filters(site, definition, kind, operand, half), *after]
    if permutation:
        return chain(permutation.reader(site.reader_of(operand, operands.dwords_of(kind))), filters)
    return filtered(site, operand, operands.dwords_of(kind), filters)


def _arrange_halves(site: Site, index: int) -> list[Filter]:
    low, high = (operands.half_selectors(site, half) >> index & 1 for half in (0, 1))
    signs = (site.modifier("neg_lo") >> index & 1) << 15 | (site.modifier("neg_hi") >> index & 1) << 31
    if (low, high, signs) == (0, 1, 0):
        return []
    return [lambda word: (word >> 16 * low & 0xFFFF | word >> 16 * high << 16) ^ signs]


def _merge(site: Site, definition: Definition) -> Merge | None:
    """How a result that is narrower than its register goes in; None if it replaces the whole."""
    if site.instruction.opcode.extension == "sdwa":
        selector = site.instruction.modifiers.get("dst_sel", SDWA_DWORD)
        return partial(_insert, *SDWA_FIELDS[selector], site.modifier("dst_unused")) if selector < SDWA_DWORD else None
    if not (definition.result and definition.result.bits == 16 and _keeps_other_half(site, definition)):
        return None
    half = definition.high_half if definition.mixed else _half(site, site.operand("vdst"), _DESTINATION)
    return partial(_insert, 16 * half, 16, _SDWA_PRESERVE)


def _keeps_other_half(site: Site, definition: Definition) -> bool:
    """LLVM's GCNSubtarget::zeroesHigh16BitsOfDest."""
    processor = site.processor
    if processor.has("16-bit-insts") and not processor.has("zeroes-high-16-bits"):
        return True
    return "op_sel" in site.instruction.modifiers or (definition.keeps_half and processor.has("gfx9-insts"))


def _insert(offset: int, width: int, unused: int, value: Value, old: Value) -> Value:
    field = operands.extract_field(0, width, unused == _SDWA_SIGN_EXTEND, value) << offset
    return field | old & ~np.uint32((1 << width) - 1 << offset) if unused == _SDWA_PRESERVE else field
