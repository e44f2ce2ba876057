"""Float arithmetic. Division and square root are correctly rounded, and the remainder is exact."""

import math
import struct
from collections.abc import Mapping
from typing import TypeAlias

from wavecheck.backends.amdgpu.codegen.lower.builder import MirBuilder
from wavecheck.backends.amdgpu.codegen.mir import (
    FALSE,
    ONES,
    TRUE,
    Bank,
    Effect,
    Register,
    Word,
    Words,
    fresh,
    operand_of,
    split_constant,
)

Number: TypeAlias = Words | float

# The bits of a v_cmp_class mask.
NAN, INFINITE, ZERO, POSITIVE_INFINITY = 0x003, 0x204, 0x060, 0x200
FINITE = 0x3FF ^ NAN ^ INFINITE

RELATIONS = {
    "oeq": "eq",
    "ogt": "gt",
    "oge": "ge",
    "olt": "lt",
    "ole": "le",
    "one": "lg",
    "ord": "o",
    "ueq": "nlg",
    "ugt": "nle",
    "uge": "nlt",
    "ult": "nge",
    "ule": "ngt",
    "une": "neq",
    "uno": "u",
}
QUIETING = {  # the operations whose result is never a signalling NaN, by width
    bits: {f"v_{stem}_f{bits}" for stem in ("add", "sub", "mul", "mul_legacy", "fma", "min", "max", "med3")}
    for bits in (16, 32, 64)
}
DENORMAL_MODE_32 = "hwreg(HW_REG_MODE, 4, 2)"


def denormal_modes(attributes: Mapping[str, str]) -> tuple[int, int]:
    """MODE's fields for f32 and for f16 and f64: bit 0 keeps subnormal inputs, and bit 1 subnormal results."""

    def field(text: str) -> int:
        results, _, inputs = text.partition(",")
        kept = ("ieee", "dynamic")
        return 2 * (results in kept) + ((inputs or results) in kept)

    general = attributes.get("denormal-fp-math", "ieee")
    return field(attributes.get("denormal-fp-math-f32", general)), field(general)


class Floats:
    """Builds operations in one format. Python floats stand for constants."""

    def __init__(self, b: MirBuilder, bits: int) -> None:
        self.b = b
        self.bits = bits
        self.words = 2 if bits == 64 else 1
        self.sign = 1 << (bits - 1) % 32  # in the top word
        self.keeps_subnormals = denormal_modes(b.function.attributes)[bits != 32] == 3

    def value(self, number: Number) -> Words:
        if isinstance(number, tuple):
            return number
        packed = struct.pack({16: "<e", 32: "<f", 64: "<d"}[self.bits], number)
        return split_constant(int.from_bytes(packed, "little"), self.words)

    def op(self, stem: str, *numbers: Number, effect: Effect = Effect.NONE) -> Words:
        """The instruction `v_{stem}_f{bits}`."""
        name = f"v_{stem}_f{self.bits}"
        if name in ("v_fma_f16", "v_div_fixup_f16") and not self.b.target.has(name):
            name = f"v_{stem}_legacy_f16"  # as gfx9 came to call gfx8's
        self.b.target.require(name)
        uses = [operand_of(self.value(number)) for number in numbers]
        return self.b.compute(name, *uses, words=self.words, effect=effect)

    def negate(self, x: Words) -> Words:
        return (*x[:-1], self.b.op("xor", x[-1], self.sign))

    def absolute(self, x: Words) -> Words:
        return (*x[:-1], self.b.op("and", x[-1], self.sign - 1))

    def copy_sign(self, magnitude: Number, sign: Words) -> Words:
        *low, top = self.absolute(self.value(magnitude))
        return (*low, self.b.op("or", top, self.b.op("and", sign[-1], self.sign)))

    def subtract(self, x: Number, y: Number) -> Words:
        return self.op("add", x, self.negate(self.value(y))) if self.bits == 64 else self.op("sub", x, y)

    def scale(self, x: Words, exponent: Word) -> Words:
        if self.bits == 16:  # its own instruction reads only 16 bits of the exponent
            wide = Floats(self.b, 32).scale((self.b.op("v_cvt_f32_f16", x[0]),), exponent)
            return (self.b.op("v_cvt_f16_f32", wide[0]),)
        return self.op("ldexp", x, (exponent,))

    def select(self, condition: Word, if_true: Number, if_false: Number) -> Words:
        return self.b.select_words(condition, self.value(if_true), self.value(if_false))

    def compare(self, predicate: str, x: Number, y: Number) -> Word:
        if predicate in ("true", "false"):
            return TRUE if predicate == "true" else FALSE
        return self.b.test(
            f"v_cmp_{RELATIONS[predicate]}_f{self.bits}", operand_of(self.value(x)), operand_of(self.value(y))
        )

    def is_class(self, x: Words, classes: Word) -> Word:
        return self.b.test(f"v_cmp_class_f{self.bits}", operand_of(x), classes)

    def canonicalize(self, x: Words) -> Words:
        return self.op("mul", 1.0, x)

    def quiet(self, x: Words) -> Words:
        """Min and max let a signalling NaN win, so quieten any that arithmetic has not."""
        source = x[-1].definition if isinstance(x[-1], Register) else None
        return x if source and source.op in QUIETING[self.bits] else self.canonicalize(x)

    def number_extremum(self, stem: str, x: Words, y: Words) -> Words:
        """minnum or maxnum: a NaN loses."""
        return self.op(stem, self.quiet(x), self.quiet(y))

    def extremum(self, stem: str, x: Words, y: Words) -> Words:
        """minimum or maximum: a NaN wins."""
        return self.select(self.compare("uno", x, y), math.nan, self.op(stem, x, y))

    def round_half_away(self, x: Words) -> Words:
        whole = self.op("trunc", x)
        step = self.select(self.compare("oge", self.absolute(self.subtract(x, whole)), 0.5), 1.0, 0.0)
        return self.op("add", whole, self.copy_sign(step, x))

    def split_fraction(self, x: Words) -> tuple[Words, Words]:
        whole = self.op("trunc", x)
        return self.copy_sign(self.select(self.is_class(x, INFINITE), 0.0, self.subtract(x, whole)), x), whole

    def integer_power(self, x: Words, exponent: Word) -> Words:
        """By repeated squaring."""
        b, size = self.b, self.words

        def step(state: Words) -> tuple[Words, Word]:
            product, square, rest = state[:size], state[size:-1], b.op("lshr", state[-1], 1)
            product = self.select(b.word_to_mask(state[-1]), self.op("mul", product, square), product)
            return (*product, *self.op("mul", square, square), rest), b.compare("ne", rest, 0)

        count = b.op("smax", exponent, b.op("sub", 0, exponent))
        product = b.repeat((*self.value(1.0), *x, count), step)[:size]
        is_negative = b.compare("lt", exponent, 0, is_signed=True)
        return (
            product
            if is_negative == FALSE
            else self.select(is_negative, self.divide(self.value(1.0), product), product)
        )

    def divide(self, numerator: Words, denominator: Words) -> Words:
        if self.bits == 16:  # 24 bits are enough for the second rounding to be harmless
            wide = [(self.b.op("v_cvt_f32_f16", x[0]),) for x in (numerator, denominator)]
            return (self.b.op("v_cvt_f16_f32", Floats(self.b, 32).divide(*wide)[0]),)
        bottom, _ = self.division_scale(denominator, denominator, numerator)
        top, rescale = self.division_scale(numerator, denominator, numerator)
        reciprocal, minus_bottom = self.op("rcp", bottom), self.negate(bottom)
        switches_mode = self.bits == 32 and not self.keeps_subnormals  # the residuals may be subnormal

        def fma(*numbers: Number) -> Words:
            return self.op("fma", *numbers, effect=Effect.READS if switches_mode else Effect.NONE)

        if switches_mode:
            self._set_denormal_mode(3)
        for _ in range(self.words):
            reciprocal = fma(fma(minus_bottom, reciprocal, 1.0), reciprocal, reciprocal)
        quotient = self.op("mul", top, reciprocal, effect=Effect.READS if switches_mode else Effect.NONE)
        if self.bits == 32:
            quotient = fma(fma(minus_bottom, quotient, top), reciprocal, quotient)
        residual = fma(minus_bottom, quotient, top)
        if switches_mode:
            self._set_denormal_mode(denormal_modes(self.b.function.attributes)[0])
        uses = [operand_of(x) for x in (residual, reciprocal, quotient)]
        rounded = self.b.compute(f"div_fmas_f{self.bits}", *uses, rescale, words=self.words)
        return self.op("div_fixup", rounded, denominator, numerator)

    def division_scale(self, *values: Words) -> tuple[Words, Word]:
        result, flag = fresh(Bank.SCALAR, self.words), Register(Bank.MASK)
        self.b.emit(f"v_div_scale_f{self.bits}", [operand_of(result), flag], [operand_of(x) for x in values])
        return result, flag

    def _set_denormal_mode(self, mode: int) -> None:
        self.b.emit("s_setreg_imm32_b32", uses=[DENORMAL_MODE_32, mode], effect=Effect.BOUNDARY)

    def square_root(self, x: Words) -> Words:
        if self.bits == 16:
            wide = Floats(self.b, 32).op("sqrt", (self.b.op("v_cvt_f32_f16", x[0]),))
            return (self.b.op("v_cvt_f16_f32", wide[0]),)
        limit, boost = (2.0**-96, 32) if self.bits == 32 else (2.0**-767, 256)  # keeps the residuals normal
        tiny = self.compare("olt", x, limit)
        x = self.scale(x, self.b.select(tiny, boost, 0))
        root = self._nearest_root(x) if self.bits == 32 else self._iterated_root(x)
        root = self.scale(root, self.b.select(tiny, -boost // 2 & ONES, 0))
        return self.select(self.is_class(x, ZERO | POSITIVE_INFINITY), x, root)

    def _nearest_root(self, x: Words) -> Words:
        """The hardware is within one unit in the last place: the residuals say which neighbour is right."""
        estimate = self.op("sqrt", x)
        below, above = ((self.b.op("add", estimate[0], step),) for step in (ONES, 1))
        root = self.select(self.compare("ole", self.op("fma", self.negate(below), estimate, x), 0.0), below, estimate)
        return self.select(self.compare("ogt", self.op("fma", self.negate(above), estimate, x), 0.0), above, root)

    def _iterated_root(self, x: Words) -> Words:
        """One step of Goldschmidt's method, then two of Newton's."""
        inverse = self.op("rsq", x)
        root, half_inverse = self.op("mul", x, inverse), self.op("mul", inverse, 0.5)
        error = self.op("fma", self.negate(half_inverse), root, 0.5)
        root, half_inverse = self.op("fma", root, error, root), self.op("fma", half_inverse, error, half_inverse)
        for _ in range(2):
            root = self.op("fma", self.op("fma", self.negate(root), root, x), half_inverse, root)
        return root

    def exponent(self, x: Words) -> Word:
        if self.bits == 16:
            return self.b.sign_extend(self.b.op("v_frexp_exp_i16_f16", x[0]), 16)
        return self.b.compute(f"v_frexp_exp_i32_f{self.bits}", operand_of(x))[0]

    def remainder(self, x: Words, y: Words) -> Words:
        """Long division. Each step takes a multiple of the divisor that is at least half the rest, so it is exact."""
        b, divisor = self.b, self.absolute(y)
        valid = b.op("mask_and", self.is_class(x, FINITE), self.compare("ogt", divisor, 0.0))

        def step(rest: Words) -> tuple[Words, Word]:
            gap = b.op("sub", self.exponent(rest), self.exponent(divisor))
            aligned = self.scale(divisor, gap)
            multiple = self.select(
                self.compare("ogt", aligned, rest), self.scale(divisor, b.op("sub", gap, 1)), aligned
            )
            rest = self.subtract(rest, multiple)
            return rest, self.compare("oge", rest, divisor)

        start = self.absolute(x)
        needed = b.op("mask_and", valid, self.compare("oge", start, divisor))
        rest = b.when(needed, lambda: b.repeat(start, step), start)
        return self.select(valid, self.copy_sign(rest, x), math.nan)
