"""Floats of 8, 6 and 4 bits: conversions with and without a scale, and dot products."""

from dataclasses import replace
from functools import partial, reduce

import numpy as np

from wavecheck.backends.ir.evaluator.formats import BFLOAT, FLOAT, HALF, Format
from wavecheck.backends.ir.evaluator.frame import Frame, any_open, immediate, operation
from wavecheck.backends.ir.evaluator.intervals import Interval
from wavecheck.backends.ir.evaluator.semantics.amdgcn.conversions import inserted
from wavecheck.backends.ir.evaluator.semantics.floats import sum_in_any_order
from wavecheck.backends.ir.evaluator.semantics.latitude import float_result
from wavecheck.backends.ir.evaluator.values import Elements, concatenate, either, reinterpret
from wavecheck.backends.simt.sparse import Array

WIDTHS = {"fp8": 8, "bf8": 8, "fp6": 6, "bf6": 6, "fp4": 4}
_FRACTION_BITS = {"fp8": 3, "bf8": 2, "fp6": 3, "bf6": 2, "fp4": 1}
_BEYOND_THE_NUMBERS = {"fp8": [np.nan], "bf8": [np.inf, np.nan, np.nan, np.nan]}
_WIDE = {"f32": FLOAT, "f16": HALF, "bf16": BFLOAT}


def _has_no_minus_zero(frame: Frame) -> bool:
    """gfx942's formats have a NaN in its place, no infinity, and a bias that is larger by one."""
    traits = frame.run.environment.traits
    return "gfx940-insts" in traits and "gfx950-insts" not in traits


def _magnitudes(frame: Frame, kind: str) -> Array:
    """Of each code without its sign."""
    steps, count = 1 << _FRACTION_BITS[kind], 1 << WIDTHS[kind] - 1
    exponent, fraction = np.divmod(np.arange(count), steps)
    sizes = np.ldexp(fraction / steps + (exponent > 0), np.maximum(exponent, 1) - count // steps // 2)
    last = _BEYOND_THE_NUMBERS.get(kind, [])
    return sizes if _has_no_minus_zero(frame) else np.concatenate([2 * sizes[: count - len(last)], last])


def small_floats(frame: Frame, kind: str, codes: Array) -> Array:
    sizes = _magnitudes(frame, kind)
    numbers = np.concatenate([sizes, -sizes])
    numbers[len(sizes)] = np.nan if _has_no_minus_zero(frame) else -0.0
    return np.asarray(numbers[codes.astype(np.int64)])


def _power_of_two(scale: Elements) -> tuple[Array, Array]:
    """A scale counts by its exponent alone. Also where that is unsure: the manual does not cover its two ends."""
    exponent = (scale.bits >> 23 & 0xFF).astype(np.int32)
    return np.ldexp(1.0, exponent - 127), scale.is_open | (exponent == 0) | (exponent == 0xFF)


def _widened(frame: Frame, kind: str, wide: Format, codes: Elements, scale: Elements | None = None) -> Elements:
    numbers, unsure = small_floats(frame, kind, codes.bits), codes.is_open
    if scale:
        factor, unsure_scale = _power_of_two(scale)
        numbers, unsure = numbers * factor, unsure | unsure_scale
    return Elements.of_floats(Interval.point(wide, wide.round(numbers)).or_flushed()).open_where(unsure)


def _part(word: Elements, kind: str, count: int, index: Elements) -> Elements:
    codes = reinterpret(word, WIDTHS[kind])
    return codes.rearranged(lambda part: part[immediate(index) * count % len(part) :][:count])


def _narrowed(
    frame: Frame, kind: str, wide: Format, values: Elements, scale: Elements | None = None, at_random: bool = False
) -> Elements:
    """What an overflow gives depends on a mode bit. Stochastic rounding may take either neighbour."""
    numbers, sizes = values.floats(wide), _magnitudes(frame, kind)
    size, sizes, unsure = numbers.magnitude, sizes[np.isfinite(sizes)], numbers.is_wide
    if scale:
        factor, unsure_scale = _power_of_two(scale)
        size, unsure = size / factor, unsure | unsure_scale | (size > 0) & (size < wide.smallest_normal)

    def with_sign(codes: Array) -> Elements:
        is_negative = np.signbit(numbers.low) & ((codes > 0) | (not _has_no_minus_zero(frame)))
        return Elements.of(WIDTHS[kind], codes + is_negative * (1 << WIDTHS[kind] - 1))

    if at_random:
        result = either(with_sign(sizes.searchsorted(size, "right") - 1), with_sign(sizes.searchsorted(size, "left")))
    else:
        below, above = (((sizes[:-1] + sizes[1:]) / 2).searchsorted(size, side) for side in ("left", "right"))
        result = with_sign(np.where(below % 2, above, below))
    return result.open_where(unsure | ~(size <= sizes[-1])).poison_where(values.poison)


def _into(frame: Frame, old: Elements, codes: Elements, index: Elements) -> Elements:
    part = reinterpret(codes, codes.width * len(codes.bits))
    return reinterpret(inserted(reinterpret(old, 32), part, index), frame.width)


def _widen(kind: str, count: int, frame: Frame, word: Elements, index: Elements) -> Elements:
    return _widened(frame, kind, FLOAT, _part(word, kind, count, index))


def _narrow(kind: str, frame: Frame, low: Elements, high: Elements, old: Elements, index: Elements) -> Elements:
    return _into(frame, old, _narrowed(frame, kind, FLOAT, concatenate([low, high])), index)


def _narrow_at_random(
    kind: str, frame: Frame, value: Elements, _: Elements, old: Elements, index: Elements
) -> Elements:
    return _into(frame, old, _narrowed(frame, kind, FLOAT, value, at_random=True), index)


def _scaled_part(
    kind: str, wide: Format, count: int, frame: Frame, word: Elements, scale: Elements, index: Elements
) -> Elements:
    return _widened(frame, kind, wide, _part(word, kind, count, index), scale)


def _scaled_into_half(kind: str, frame: Frame, old: Elements, *rest: Elements) -> Elements:
    return _into(frame, old, _scaled_part(kind, HALF, 1, frame, *rest[:3]), rest[3])


def _scaled_whole(kind: str, wide: Format, frame: Frame, words: Elements, scale: Elements) -> Elements:
    return _widened(frame, kind, wide, reinterpret(words, WIDTHS[kind]), scale)


def _narrow_part(kind: str, wide: Format, at_random: bool, frame: Frame, old: Elements, *rest: Elements) -> Elements:
    *values, scale, index = rest
    codes = _narrowed(frame, kind, wide, concatenate(values[: len(values) - at_random]), scale, at_random)
    return _into(frame, old, codes, index)


def _narrow_whole(kind: str, wide: Format, at_random: bool, frame: Frame, *operands: Elements) -> Elements:
    """Two vectors take turns."""
    vectors = operands[: -1 - at_random]
    values = concatenate(vectors).rearranged(lambda part: part[np.arange(32).reshape(len(vectors), -1).T.ravel()])
    return reinterpret(_narrowed(frame, kind, wide, values, operands[-1], at_random), 32)


def _half_at_random(
    wide: Format, frame: Frame, old: Elements, value: Elements, _: Elements, index: Elements
) -> Elements:
    numbers = value.floats(FLOAT).or_flushed()
    low, high = wide.round(numbers.low, np.floor), wide.round(numbers.high, np.ceil)
    result = replace(numbers, format=wide, low=low, high=high).or_flushed().or_anything(numbers.nan)
    return _into(frame, old, Elements.of_floats(result), index)


def _dot(kinds: tuple[str, str], frame: Frame, left: Elements, right: Elements, addend: Elements) -> Elements:
    a, b = (
        small_floats(frame, kind, reinterpret(each, 8).bits) for kind, each in zip(kinds, (left, right), strict=True)
    )
    terms = [*(a * b)[:, None], FLOAT.decode(addend.bits)]
    total, scale = reduce(np.add, terms), reduce(np.add, map(np.abs, terms))
    return float_result(frame, sum_in_any_order(FLOAT, total, total, scale, 5)).open_where(
        any_open(left, right, addend)
    )


_SCALED = "llvm.amdgcn.cvt.scalef32"
for _kind in ("fp8", "bf8"):
    operation(f"llvm.amdgcn.cvt.f32.{_kind}")(partial(_widen, _kind, 1))
    operation(f"llvm.amdgcn.cvt.pk.f32.{_kind}")(partial(_widen, _kind, 2))
    operation(f"llvm.amdgcn.cvt.pk.{_kind}.f32")(partial(_narrow, _kind))
    operation(f"llvm.amdgcn.cvt.sr.{_kind}.f32")(partial(_narrow_at_random, _kind))
    operation(f"{_SCALED}.f32.{_kind}")(partial(_scaled_part, _kind, FLOAT, 1))
    operation(f"{_SCALED}.f16.{_kind}")(partial(_scaled_into_half, _kind))
    for _other in ("fp8", "bf8"):
        operation(f"llvm.amdgcn.dot4.f32.{_kind}.{_other}")(partial(_dot, (_kind, _other)))
for _name, _wide in _WIDE.items():
    operation(f"llvm.amdgcn.cvt.sr.{_name}.f32")(partial(_half_at_random, _wide))
    for _kind in ("fp8", "bf8", "fp4"):
        operation(f"{_SCALED}.pk.{_name}.{_kind}")(partial(_scaled_part, _kind, _wide, 2))
        operation(f"{_SCALED}.pk.{_kind}.{_name}")(partial(_narrow_part, _kind, _wide, False))
        _at_random = partial(_narrow_part, _kind, _wide, True)
        operation(f"{_SCALED}.sr.{_kind}.{_name}", f"{_SCALED}.sr.pk.{_kind}.{_name}")(_at_random)
    for _kind in ("fp6", "bf6"):
        operation(f"{_SCALED}.pk32.{_name}.{_kind}")(partial(_scaled_whole, _kind, _wide))
        _nearest = partial(_narrow_whole, _kind, _wide, False)
        operation(f"{_SCALED}.pk32.{_kind}.{_name}", f"{_SCALED}.2xpk16.{_kind}.{_name}")(_nearest)
        operation(f"{_SCALED}.sr.pk32.{_kind}.{_name}")(partial(_narrow_whole, _kind, _wide, True))
