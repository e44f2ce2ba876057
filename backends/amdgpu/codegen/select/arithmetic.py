"""Selects operations on words: the scalar unit's instruction if the result is in an SGPR, else the vector unit's."""

from collections.abc import Callable
from typing import NamedTuple

from wavecheck.backends.amdgpu.codegen.lower.simplify import possible_ones
from wavecheck.backends.amdgpu.codegen.mir import (
    ONES,
    Bank,
    Effect,
    MachineInstr,
    Operand,
    Register,
    Word,
    Words,
    copy,
    definition_of,
    fresh,
    is_vector,
    words_of,
)
from wavecheck.backends.amdgpu.codegen.select.selector import Selector
from wavecheck.backends.amdgpu.codegen.target import Subtarget
from wavecheck.backends.amdgpu.isa.units import Unit


class Choice(NamedTuple):
    scalar: str
    vector: str
    is_reversed: bool = False  # the vector instruction takes the operands the other way round


CHOICES = {
    "add": Choice("s_add_i32", "v_add_u32"),
    "sub": Choice("s_sub_i32", "v_sub_u32"),
    "mul": Choice("s_mul_i32", "v_mul_lo_u32"),
    "mul_u24": Choice("s_mul_i32", "v_mul_u32_u24"),
    "mul_i24": Choice("s_mul_i32", "v_mul_i32_i24"),
    "umulh": Choice("s_mul_hi_u32", "v_mul_hi_u32"),
    "smulh": Choice("s_mul_hi_i32", "v_mul_hi_i32"),
    "and": Choice("s_and_b32", "v_and_b32"),
    "or": Choice("s_or_b32", "v_or_b32"),
    "xor": Choice("s_xor_b32", "v_xor_b32"),
    "shl": Choice("s_lshl_b32", "v_lshlrev_b32", is_reversed=True),
    "lshr": Choice("s_lshr_b32", "v_lshrrev_b32", is_reversed=True),
    "ashr": Choice("s_ashr_i32", "v_ashrrev_i32", is_reversed=True),
    "shl64": Choice("s_lshl_b64", "v_lshlrev_b64", is_reversed=True),
    "lshr64": Choice("s_lshr_b64", "v_lshrrev_b64", is_reversed=True),
    "ashr64": Choice("s_ashr_i64", "v_ashrrev_i64", is_reversed=True),
    "smin": Choice("s_min_i32", "v_min_i32"),
    "smax": Choice("s_max_i32", "v_max_i32"),
    "umin": Choice("s_min_u32", "v_min_u32"),
    "umax": Choice("s_max_u32", "v_max_u32"),
    "reverse_bits": Choice("s_brev_b32", "v_bfrev_b32"),
    "find_high_bit": Choice("s_flbit_i32_b32", "v_ffbh_u32"),
    "find_low_bit": Choice("s_ff1_i32_b32", "v_ffbl_b32"),
}
# `outer(inner(a, b), c)` in one vector instruction.
FUSIONS = {
    "add": {
        "mul_u24": "v_mad_u32_u24",
        "mul_i24": "v_mad_i32_i24",
        "shl": "v_lshl_add_u32",
        "add": "v_add3_u32",
        "xor": "v_xad_u32",
    },
    "shl": {"add": "v_add_lshl_u32"},
    "or": {"shl": "v_lshl_or_b32", "and": "v_and_or_b32", "or": "v_or3_b32"},
    "xor": {"xor": "v_xor3_b32"},
    "smin": {"smin": "v_min3_i32"},
    "smax": {"smax": "v_max3_i32"},
    "umin": {"umin": "v_min3_u32"},
    "umax": {"umax": "v_max3_u32"},
}
WIDE_PRODUCTS = {"umul_wide": ("umulh", "v_mad_u64_u32"), "smul_wide": ("smulh", "v_mad_i64_i32")}
VECTOR_ONLY = ("div_fmas_f32", "div_fmas_f64", "dpp", "atomic", "frame")  # a stack address is only of use in a VGPR


def has_scalar_form(target: Subtarget, instruction: MachineInstr) -> bool:
    op = WIDE_PRODUCTS[instruction.op][0] if instruction.op in WIDE_PRODUCTS else instruction.op
    if op in CHOICES:
        return target.has(CHOICES[op].scalar)
    return op not in VECTOR_ONLY and target.unit(op) not in (Unit.VALU, Unit.LDS)


def _plain(s: Selector, instruction: MachineInstr) -> None:
    op, result, sources = instruction.op, instruction.defs[0], instruction.uses
    if not is_vector(result):
        s.scalar(CHOICES[op].scalar, result, *sources)
    elif not (_fuse(s, instruction) or _bit_field(s, instruction) or _bit_select(s, instruction)):
        on_vector_unit(s, op, result, *sources)


def on_vector_unit(s: Selector, op: str, result: Operand, *sources: Operand) -> None:
    name = CHOICES[op].vector
    if s.target.has(name):
        s.vector(name, [result], *(sources[::-1] if CHOICES[op].is_reversed else sources))
    elif op == "add" and not possible_ones(words_of(sources[0])[0]) & possible_ones(words_of(sources[1])[0]):
        s.vector("v_or_b32", [result], *sources)  # gfx8's addition would overwrite VCC
    else:
        s.vector(f"v_{op}_co_u32", [result, s.function.vcc], *sources)


def _either_way(instruction: MachineInstr) -> list[list[Operand]]:
    return [instruction.uses] if instruction.op == "shl" else [instruction.uses, instruction.uses[::-1]]


def _fuse(s: Selector, outer: MachineInstr) -> bool:
    for op, fused in FUSIONS.get(outer.op, {}).items():
        for first, other in _either_way(outer):
            if is_vector(first) and (inner := s.sole_source(first, op)) and s.target.has(fused):
                s.vector(fused, outer.defs, *inner.uses, other)
                return True
    return False


def _bit_field(s: Selector, instruction: MachineInstr) -> bool:
    """`x >> offset & (1 << width) - 1`"""
    mask = instruction.uses[-1]
    if instruction.op != "and" or not isinstance(mask, int) or mask & mask + 1 or mask == ONES:
        return False
    shift = s.sole_source(instruction.uses[0], "lshr")
    if shift:
        s.vector("v_bfe_u32", instruction.defs, *shift.uses, mask.bit_length())
    return shift is not None


def _bit_select(s: Selector, instruction: MachineInstr) -> bool:
    """`(x ^ y) & mask ^ y`, and `x & mask | y & ~mask`"""
    for first, other in _either_way(instruction) if instruction.op in ("xor", "or") else ():
        masked = s.sole_source(first, "and")
        for value, mask in _either_way(masked) if masked else ():
            if instruction.op == "xor" and (mixed := definition_of(value, "xor")) and other in mixed.uses:
                s.vector("v_bfi_b32", instruction.defs, mask, mixed.uses[mixed.uses[0] == other], other)
                return True
            rest = s.sole_source(other, "and")
            for kept, opposite in _either_way(rest) if rest else ():
                if (inverse := definition_of(opposite, "xor")) and inverse.uses == [mask, ONES]:
                    s.vector("v_bfi_b32", instruction.defs, mask, value, kept)
                    return True
    return False


def _sign_extend(s: Selector, instruction: MachineInstr) -> None:
    (result,), (source, bits) = instruction.defs, instruction.uses
    assert isinstance(bits, int)
    if is_vector(result):
        s.vector("v_bfe_i32", [result], source, 0, bits)
    elif bits in (8, 16):
        s.scalar(f"s_sext_i32_i{bits}", result, source)
    else:
        s.scalar("s_bfe_i32", result, source, bits << 16)


def _population(s: Selector, instruction: MachineInstr) -> None:
    if is_vector(instruction.defs[0]):
        s.vector("v_bcnt_u32_b32", instruction.defs, instruction.uses[0], 0)
    else:
        s.scalar("s_bcnt1_i32_b32", instruction.defs[0], instruction.uses[0])


def _funnel(s: Selector, instruction: MachineInstr) -> None:
    (result,), (high, low, count) = instruction.written(), instruction.uses
    if is_vector(result):
        s.vector("v_alignbit_b32", [result], high, low, count)
        return
    if not isinstance(count, int):
        s.scalar("s_and_b32", reduced := Register(), count, 31)
    pair = fresh(Bank.SCALAR, 2)
    s.scalar("s_lshr_b64", pair, words_of(low) + words_of(high), count % 32 if isinstance(count, int) else reduced)
    s.code.append(copy(result, pair[0]))


def wide_sum(s: Selector, stem: str, result: Words, left: Words, right: Words) -> None:
    """`stem` is add or sub."""
    with_carry = "addc" if stem == "add" else "subb"
    if is_vector(result):
        vcc = s.function.vcc
        s.vector(f"v_{stem}_co_u32", [result[0], vcc], left[0], right[0])
        s.vector(f"v_{with_carry}_co_u32", [result[1], vcc], left[1], right[1], vcc)
    else:
        s.scalar(f"s_{stem}_u32", result[0], left[0], right[0])
        s.scalar(f"s_{with_carry}_u32", result[1], left[1], right[1])


def _multiply_add(s: Selector, op: str, result: Words, *sources: Operand) -> None:
    s.vector(op, [result, s.new_mask()], *sources).early_clobber = s.target.processor.has("mad-intra-fwd-bug")


def _wide_sum(s: Selector, instruction: MachineInstr) -> None:
    result = words_of(instruction.defs[0])
    if len([word for word in result if word in s.needed]) == 1 and result[0] in s.needed:
        _plain(s, MachineInstr(instruction.op[:3], [result[0]], [words_of(use)[0] for use in instruction.uses]))
        return
    for first, other in _either_way(instruction) if instruction.op == "add64" and is_vector(result) else ():
        for op, (_, fused) in WIDE_PRODUCTS.items():
            if is_vector(first) and (product := s.sole_source(first, op)):
                _multiply_add(s, fused, result, *product.uses, other)
                return
    wide_sum(s, instruction.op[:3], result, *map(words_of, instruction.uses))


def _wide_product(s: Selector, instruction: MachineInstr) -> None:
    (low, high), (high_half, fused) = instruction.written(), WIDE_PRODUCTS[instruction.op]
    if is_vector(low) and low in s.needed and high in s.needed:
        _multiply_add(s, fused, (low, high), *instruction.uses, (0, 0))
        return
    for op, word in (("mul", low), (high_half, high)):
        if word in s.needed:
            _plain(s, MachineInstr(op, [word], instruction.uses))


def _copy(s: Selector, instruction: MachineInstr) -> None:
    (result,), source = instruction.written(), words_of(instruction.uses[0])[0]
    if is_vector(source) and not is_vector(result):
        s.emit("v_readfirstlane_b32", [result], [source])
    else:
        s.emit("copy", [result], [source], Effect.NONE if instruction.effect < Effect.ORDERED else instruction.effect)


def _read_lane(s: Selector, instruction: MachineInstr) -> None:
    source, lane = instruction.uses
    if is_vector(source):
        s.emit(
            "v_readlane_b32",
            instruction.defs,
            [source, lane % s.target.wave_size if isinstance(lane, int) else s.sgprs(lane)],
        )
    else:
        _copy(s, instruction)


def _dpp(s: Selector, instruction: MachineInstr) -> None:
    """Lanes that it does not write keep the old value."""
    (result,), (old, source) = instruction.written(), instruction.uses
    moved = s.vgprs(source)
    s.code.append(copy(result, words_of(old)[0]))
    s.code.append(
        MachineInstr(
            "v_mov_b32", [result], [moved], modifiers=instruction.modifiers, implicit_uses=(result,), is_dpp=True
        )
    )


def _division_fma(s: Selector, instruction: MachineInstr) -> None:
    *sources, flag = instruction.uses
    mask: Operand = s.mask(flag)
    words: tuple[Word, ...] = mask if isinstance(mask, tuple) else words_of(flag) * s.target.mask_words
    s.code += [copy(half, word) for half, word in zip(s.function.vcc, words, strict=True)]
    s.vector(f"v_{instruction.op}", instruction.defs, *sources, reads_vcc=True)


RULES: dict[str, Callable[[Selector, MachineInstr], None]] = {
    **dict.fromkeys(CHOICES, _plain),
    "sext": _sign_extend,
    "popcount": _population,
    "fshr": _funnel,
    **dict.fromkeys(("add64", "sub64"), _wide_sum),
    **dict.fromkeys(WIDE_PRODUCTS, _wide_product),
    **dict.fromkeys(("copy", "first_lane"), _copy),
    "read_lane": _read_lane,
    "dpp": _dpp,
    **dict.fromkeys(("div_fmas_f32", "div_fmas_f64"), _division_fma),
}
