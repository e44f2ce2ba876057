"""The rule for each `llvm.amdgcn` intrinsic. Most name one instruction."""

from collections.abc import Callable
from functools import partial

from wavecheck.backends.amdgpu.codegen.convention import DEBUG_TRAP, TRAP
from wavecheck.backends.amdgpu.codegen.lower import integers, pointers
from wavecheck.backends.amdgpu.codegen.lower.context import Context
from wavecheck.backends.amdgpu.codegen.lower.floats import Floats
from wavecheck.backends.amdgpu.codegen.lower.rules import Elementwise, Rule, each_element
from wavecheck.backends.amdgpu.codegen.lower.values import Value, leaf_bits, length, pack, unpack
from wavecheck.backends.amdgpu.codegen.mir import LOCAL, ONES, PRIVATE, Effect, Register, Word, Words, operand_of
from wavecheck.backends.amdgpu.codegen.module_info import INPUT_INTRINSICS
from wavecheck.backends.errors import Unsupported
from wavecheck.backends.ir import model as ir
from wavecheck.backends.ir.types import DOUBLE, FLOAT, HALF

# Intrinsics on floats of any width: `v_{stem}_f{bits}`.
FLOAT_INSTRUCTIONS = {
    **{
        name: name
        for name in ("rcp", "rsq", "sqrt", "fract", "sin", "cos", "log", "cubeid", "cubesc", "cubetc", "cubema")
    },
    "exp2": "exp",
    "frexp.mant": "frexp_mant",
    "div.fixup": "div_fixup",
    "fmed3": "med3",
    "trig.preop": "trig_preop",
    "fmul.legacy": "mul_legacy",
}
# Intrinsics whose operands and result are each one word.
WORD_INSTRUCTIONS = {
    **{name: f"v_{name.replace('.', '_')}" for name in ("sad.u8", "sad.hi.u8", "sad.u16", "msad.u8")},
    "cvt.pk.u8": "v_cvt_pk_u8_f32",
    "cvt.off.f32.i4": "v_cvt_off_f32_i4",
    "alignbyte": "v_alignbyte_b32",
    "perm": "v_perm_b32",
    "lerp": "v_lerp_u8",
    "sffbh": "v_ffbh_i32",
    "ubfe": "v_bfe_u32",
    "sbfe": "v_bfe_i32",
    "mul.u24": "v_mul_u32_u24",
    "mul.i24": "v_mul_i32_i24",
    "mulhi.u24": "v_mul_hi_u32_u24",
    "mulhi.i24": "v_mul_hi_i32_i24",
    "cvt.pkrtz": "v_cvt_pkrtz_f16_f32",
    "cvt.pk.i16": "v_cvt_pk_i16_i32",
    "cvt.pk.u16": "v_cvt_pk_u16_u32",
    "cvt.pknorm.i16": "v_cvt_pknorm_i16_f32",
    "cvt.pknorm.u16": "v_cvt_pknorm_u16_f32",
}
# The same, with a last operand that asks for saturation.
DOT_PRODUCTS = {
    "fdot2": "v_dot2_f32_f16",
    **{f"{sign}dot{n}": f"v_dot{n}_{type}32_{type}{32 // n}" for sign, type in ("si", "uu") for n in (2, 4, 8)},
}
PER_LANE_INSTRUCTIONS = {
    "mbcnt.lo": "v_mbcnt_lo_u32_b32",
    "mbcnt.hi": "v_mbcnt_hi_u32_b32",
    "ds.bpermute": "ds_bpermute_b32",
    "ds.permute": "ds_permute_b32",
}
STATEMENTS = ("s.sleep", "s.setprio", "s.nop", "s.incperflevel", "s.decperflevel", "s.dcache.inv", "s.dcache.wb")
CACHE_CONTROL = ("buffer.wbinvl1", "buffer.wbinvl1.vol")
CLOCKS = {"s.memtime": "s_memtime", "s.memrealtime": "s_memrealtime", "readcyclecounter": "s_memtime"}
# LLVM's numbers for the predicates of `llvm.amdgcn.fcmp` and `llvm.amdgcn.icmp`.
FLOAT_PREDICATES = dict(
    enumerate(["oeq", "ogt", "oge", "olt", "ole", "one", "ord", "uno", "ueq", "ugt", "uge", "ult", "ule", "une"], 1)
)
INTEGER_PREDICATES = dict(enumerate(["eq", "ne", "ugt", "uge", "ult", "ule", "sgt", "sge", "slt", "sle"], 32))


def floats_of(site: Elementwise) -> Floats:
    if site.operand_type not in (HALF, FLOAT, DOUBLE):
        raise Unsupported(f"this operation on {site.operand_type}")
    return Floats(site.b, site.operand_bits)


def _as_words(context: Context, value: ir.Value) -> Words:
    leaf_bits(context.layout, value.type)
    return pack(context.b, context.get(value), context.bits(value.type))


def _result(context: Context, call: ir.Instruction, words: Words) -> Value:
    return unpack(context.b, words, context.bits(call.type), length(call.type))


def _word_instruction(op: str, context: Context, call: ir.Instruction) -> Value:
    if any(context.layout.bits(value.type) != 32 for value in (call, *call.operands)):
        raise Unsupported(f"{op} on {call.type}")
    b, operands = context.b, [_as_words(context, operand)[0] for operand in call.operands]
    return _result(
        context, call, (b.per_lane(op, *operands) if op in PER_LANE_INSTRUCTIONS.values() else b.op(op, *operands),)
    )


def _dot_product(op: str, context: Context, call: ir.Instruction) -> Value:
    if context.layout.bits(call.type) != 32:
        raise Unsupported(f"{op} on {call.type}")
    *operands, saturates = (_as_words(context, operand)[0] for operand in call.operands)
    context.b.target.require(op)
    registers = [context.b.compute("v_mov_b32", word)[0] if isinstance(word, int) else word for word in operands]
    result = Register()  # a packed operand would read a constant in its own way
    context.b.emit(op, [result], registers, modifiers="clamp" if saturates else "")
    return [(result,)]


def _statement(op: str, context: Context, call: ir.Instruction) -> Value:
    context.b.target.require(op)
    context.b.emit(op, uses=[str(context.word(operand)) for operand in call.operands], effect=Effect.ORDERED)
    return []


def _barrier(context: Context, _: ir.Instruction) -> Value:
    context.b.emit("drain", effect=Effect.ORDERED)
    if context.b.target.processor.has("split-barriers"):
        for op in ("s_barrier_signal", "s_barrier_wait"):
            context.b.emit(op, uses=["-1"], effect=Effect.ORDERED)
    else:
        context.b.emit("s_barrier", effect=Effect.ORDERED)
    return []


def _pseudo(op: str, context: Context, _: ir.Instruction) -> Value:
    context.b.emit(op, effect=Effect.ORDERED)
    return []


def _trap(number: str, context: Context, _: ir.Instruction) -> Value:
    context.b.emit("trap", uses=[number, context.inputs.get("queue.ptr", (0, 0))], effect=Effect.BOUNDARY)
    return []


def _ballot(context: Context, call: ir.Instruction, mask: Word) -> Value:
    b = context.b
    lanes = b.compute("ballot", mask, words=b.target.mask_words, effect=Effect.PINNED)
    return [integers.resize(b, lanes, b.target.wave_size, context.bits(call.type))]


def _compare_lanes(is_float: bool, context: Context, call: ir.Instruction) -> Value:
    site, (left, right, (code,)) = Elementwise(context, call), map(context.scalar, call.operands)
    predicate = (FLOAT_PREDICATES if is_float else INTEGER_PREDICATES).get(code if isinstance(code, int) else 0)
    if predicate is None:
        return context.zeros(call.type)  # undefined
    if is_float:
        return _ballot(context, call, floats_of(site).compare(predicate, left, right))
    return _ballot(context, call, integers.compare(site.b, predicate, left, right, site.operand_bits))


def _each_word(build: Callable[..., Word], values: int = 1) -> Rule:
    """For intrinsics that move any type between lanes: `build(context, *words, *other operands)`."""

    def rule(context: Context, call: ir.Instruction) -> Value:
        moved = [_as_words(context, operand) for operand in call.operands[:values]]
        others = [context.word(operand) for operand in call.operands[values:]]
        return _result(context, call, tuple([build(context, *words, *others) for words in zip(*moved, strict=True)]))

    return rule


def _read_lane(context: Context, word: Word, lane: Word) -> Word:
    return context.b.compute("read_lane", word, context.b.first_lane(lane), effect=Effect.PINNED)[0]


def _write_lane(context: Context, call: ir.Instruction) -> Value:
    b, (value, lane, old) = context.b, (_as_words(context, operand) for operand in call.operands)
    is_chosen = b.compare("eq", _lane_number(context), b.op("and", lane[0], b.target.wave_size - 1))
    return _result(context, call, b.select_words(is_chosen, value, old))


def _lane_number(context: Context) -> Word:
    low = context.b.per_lane("v_mbcnt_lo_u32_b32", ONES, 0)
    return low if context.b.target.wave_size == 32 else context.b.per_lane("v_mbcnt_hi_u32_b32", ONES, low)


def _own_bit(site: Elementwise, mask: Words) -> Words:
    return (integers.shift(site.b, "lshr", mask, (_lane_number(site.context),), site.operand_bits)[0],)


def _dpp(context: Context, old: Word, word: Word, control: int, rows: int, banks: int, zero_fills: int) -> Word:
    modifiers = f"{_dpp_control(context, control)} row_mask:{rows & 15:#x} bank_mask:{banks & 15:#x}"
    return context.b.per_lane("dpp", old, word, modifiers=modifiers + " bound_ctrl:1" * zero_fills)


def _dpp_control(context: Context, control: int) -> str:
    if control < 0x100:
        return f"quad_perm:[{','.join(str(control >> shift & 3) for shift in (0, 2, 4, 6))}]"
    names = {0x140: "row_mirror", 0x141: "row_half_mirror"}
    shifts = {0x100: "row_shl", 0x110: "row_shr", 0x120: "row_ror"}
    names |= {base + count: f"{name}:{count}" for base, name in shifts.items() for count in range(1, 16)}
    if not context.b.target.processor.has("dpp-broadcasts"):
        names |= {
            base + n: f"{name}:{n}" for base, name in ((0x150, "row_share"), (0x160, "row_xmask")) for n in range(16)
        }
    else:
        names |= {0x130: "wave_shl:1", 0x134: "wave_rol:1", 0x138: "wave_shr:1", 0x13C: "wave_ror:1"}
        names |= {0x142: "row_bcast:15", 0x143: "row_bcast:31"}
    if control not in names:
        raise Unsupported(f"the DPP control {control:#x} on this processor")
    return names[control]


def _swizzle(context: Context, word: Word, pattern: int) -> Word:
    return context.b.per_lane("ds_swizzle_b32", word, modifiers=f"offset:{pattern & 0xFFFF}")


def _is_in_segment(space: int, site: Elementwise, pointer: Words) -> Words:
    return (site.b.mask_to_word(site.b.compare("eq", pointer[1], pointers.aperture(site.context, space))),)


def _division_scale(context: Context, call: ir.Instruction) -> Value:
    numerator, denominator, (scales_numerator,) = map(context.scalar, call.operands)
    chosen = numerator if scales_numerator else denominator
    scaled, flag = floats_of(Elementwise(context, call)).division_scale(chosen, denominator, numerator)
    return [scaled, (context.b.mask_to_word(flag),)]


def _division_fma(site: Elementwise, x: Words, y: Words, z: Words, flag: Words) -> Words:
    operands = [*map(operand_of, (x, y, z)), site.b.word_to_mask(flag[0])]
    site.b.target.require(f"v_div_fmas_f{site.bits}")
    return site.b.compute(f"div_fmas_f{site.bits}", *operands, words=len(x))


def _clock(op: str, context: Context, _: ir.Instruction) -> Value:
    context.b.target.require(op)
    return [context.b.compute(op, words=2, effect=Effect.ORDERED)]


def _input(name: str, context: Context, _: ir.Instruction) -> Value:
    return [context.inputs[name]]


def _float_instruction(stem: str, site: Elementwise, *operands: Words) -> Words:
    return floats_of(site).op(stem, *operands)


def _exponent(site: Elementwise, x: Words) -> Words:
    return (floats_of(site).exponent(x),)


def _clamped_inverse_root(site: Elementwise, x: Words) -> Words:
    floats = floats_of(site)
    largest = {16: 65504.0, 32: float.fromhex("0x1.fffffep127"), 64: float.fromhex("0x1.fffffffffffffp1023")}[site.bits]
    return floats.op("max", floats.op("min", floats.op("rsq", x), largest), -largest)


RULES: dict[str, Rule] = {
    **{name: partial(_input, name) for name in INPUT_INTRINSICS.values()},
    "wavefrontsize": lambda context, _: [(context.b.target.wave_size,)],
    "groupstaticsize": lambda context, _: [(context.lds.size,)],
    "is.shared": each_element(partial(_is_in_segment, LOCAL)),
    "is.private": each_element(partial(_is_in_segment, PRIVATE)),
    **{name: each_element(partial(_float_instruction, stem)) for name, stem in FLOAT_INSTRUCTIONS.items()},
    **{name: partial(_word_instruction, op) for name, op in (WORD_INSTRUCTIONS | PER_LANE_INSTRUCTIONS).items()},
    **{name: partial(_dot_product, op) for name, op in DOT_PRODUCTS.items()},
    "frexp.exp": each_element(_exponent),
    "rsq.clamp": each_element(_clamped_inverse_root),
    "fdiv.fast": each_element(lambda site, x, y: floats_of(site).divide(x, y)),
    "div.scale": _division_scale,
    "div.fmas": each_element(_division_fma),
    # Other lanes
    "ballot": lambda context, call: _ballot(context, call, context.b.word_to_mask(context.word(call.operands[0]))),
    "fcmp": partial(_compare_lanes, True),
    "icmp": partial(_compare_lanes, False),
    "readfirstlane": _each_word(lambda context, word: context.b.first_lane(word)),
    "readlane": _each_word(_read_lane),
    "writelane": _write_lane,
    "inverse.ballot": each_element(_own_bit),
    "mov.dpp": _each_word(lambda context, word, *controls: _dpp(context, word, word, *controls)),
    "update.dpp": _each_word(_dpp, values=2),
    "ds.swizzle": _each_word(_swizzle),
    # The wave as a whole
    "s.barrier": _barrier,
    **dict.fromkeys(("wave.barrier", "sched.barrier", "sched.group.barrier", "unreachable"), partial(_pseudo, "order")),
    "s.waitcnt": partial(_pseudo, "drain"),
    **{name: partial(_statement, name.replace(".", "_")) for name in (*STATEMENTS, *CACHE_CONTROL)},
    **{name: partial(_clock, op) for name, op in CLOCKS.items()},
    "trap": partial(_trap, TRAP),
    "debugtrap": partial(_trap, DEBUG_TRAP),
}
