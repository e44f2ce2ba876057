"""The generic intrinsics on integers."""

import operator
from collections.abc import Callable
from functools import partial, reduce

import numpy as np

from wavecheck.backends.ir.evaluator.frame import (
    Frame,
    any_open,
    elementwise,
    immediate,
    in_any_element,
    opaque,
    operation,
)
from wavecheck.backends.ir.evaluator.semantics.integers import (
    BITWISE,
    WRAPPING,
    Arithmetic,
    bounds,
    broken_promise,
    compared,
    moved,
    overflows,
    unbounded,
    wrapping,
)
from wavecheck.backends.ir.evaluator.values import Datum, Elements, regroup, union, wrap
from wavecheck.backends.simt.sparse import Array

_KEEPS_LEFT = {"smin": "slt", "smax": "sgt", "umin": "ult", "umax": "ugt"}


def bit_length(bits: Array) -> Array:
    return np.frompyfunc(int.bit_length, 1, 1)(bits.astype(object)).astype(np.int64)  # type: ignore[no-any-return]


@opaque("llvm.ctpop")
def count_ones(value: Elements) -> Array:
    return np.asarray(np.bitwise_count(value.bits))


def _count_zeros(
    count: Callable[[Elements], Array], frame: Frame, value: Elements, zero_is_poison: Elements
) -> Elements:
    result = Elements.of(value.width, count(value)).open_where(any_open(value))
    return broken_promise(result, value.bits == 0, value) if immediate(zero_is_poison) else result


elementwise("llvm.ctlz")(partial(_count_zeros, lambda value: value.width - bit_length(value.bits)))
elementwise("llvm.cttz")(
    partial(_count_zeros, lambda value: bit_length(wrap(~value.bits & (value.bits - 1), value.width)))
)


def _reverse(unit: int, frame: Frame, value: Elements) -> Elements:
    def backwards(bits: Array) -> Array:
        units = regroup(bits, value.width, unit).reshape(len(bits), -1, bits.shape[1])
        return regroup(units[:, ::-1].reshape(-1, bits.shape[1]), unit, value.width)

    return moved(value, value.width, backwards)


elementwise("llvm.bswap")(partial(_reverse, 8))
elementwise("llvm.bitreverse")(partial(_reverse, 1))


def funnel_shift(leftward: bool, frame: Frame, high: Elements, low: Elements, amount: Elements) -> Elements:
    width = high.width
    distance = amount.bits % width
    dropped = width - distance if leftward else distance  # from the bottom of high:low

    def window(upper: Array, lower: Array) -> Array:
        return wrap(upper << (width - dropped) | lower >> dropped, width)

    result = Elements(width, window(high.bits, low.bits)).open_where(any_open(amount))
    return result if high.open is None and low.open is None else result.opened(window(high.open_bits, low.open_bits))


elementwise("llvm.fshl")(partial(funnel_shift, True))
elementwise("llvm.fshr")(partial(funnel_shift, False))


@elementwise("llvm.abs")
def absolute(frame: Frame, value: Elements, least_is_poison: Elements) -> Elements:
    result = Elements.of(value.width, abs(value.signed())).open_where(any_open(value))
    return broken_promise(result, value.bits == 1 << (value.width - 1), value) if immediate(least_is_poison) else result


def extremum(name: str, left: Elements, right: Elements) -> Elements:
    bits = np.where(compared(_KEEPS_LEFT[name], left, right).bits, left.bits, right.bits)
    return Elements(left.width, bits).open_where(any_open(left, right))


# Operations on two integers that atomics and reductions share.
COMBINERS: dict[str, Callable[[Elements, Elements], Elements]] = {
    **{name: partial(wrapping, arithmetic) for name, arithmetic in WRAPPING.items()},
    **{name: partial(extremum, name) for name in _KEEPS_LEFT},
    **BITWISE,
}


def _combine(name: str, frame: Frame, left: Elements, right: Elements) -> Elements:
    return COMBINERS[name](left, right)


def _reduce(name: str, frame: Frame, vector: Elements) -> Elements:
    result = reduce(COMBINERS[name], map(vector.element, range(len(vector.bits))))
    return result.poison_where(in_any_element(vector.is_poison))


def _with_overflow(arithmetic: Arithmetic, signed: bool, frame: Frame, left: Elements, right: Elements) -> Datum:
    overflow = Elements.of(1, overflows(unbounded(arithmetic, left, right, signed), left.width, signed))
    poison = union((left.poison, right.poison))
    result = wrapping(arithmetic, left, right).poison_where(poison)
    return result, overflow.open_where(any_open(left, right)).poison_where(poison)


def saturate(numbers: Array, width: int, signed: bool) -> Array:
    least, most = bounds(width, signed)
    return np.asarray(np.minimum(np.maximum(numbers, least), most))


def _saturating(arithmetic: Arithmetic, signed: bool, left: Elements, right: Elements) -> Array:
    return saturate(unbounded(arithmetic, left, right, signed), left.width, signed)


def _saturating_shift(signed: bool, frame: Frame, value: Elements, amount: Elements) -> Elements:
    numbers = value.numbers(signed, 2 * value.width)
    exact = numbers << np.minimum(amount.bits, value.width - 1).astype(numbers.dtype)
    result = Elements.of(value.width, saturate(exact, value.width, signed)).open_where(any_open(value))
    return broken_promise(result, amount.bits >= value.width, amount)


def _three_way(signed: bool, left: Elements, right: Elements) -> Array:
    return np.asarray(np.sign(unbounded(operator.sub, left, right, signed)))


def _fixed_point(
    divides: bool, signed: bool, saturates: bool, frame: Frame, left: Elements, right: Elements, scale: Elements
) -> Elements:
    """The direction of rounding is unspecified."""
    width, unit = left.width, 1 << immediate(scale)
    first, second = (each.numbers(signed, 2 * width) for each in (left, right))
    if divides:
        frame.stop_where((second == 0) | right.is_open, "division by zero")
    top, bottom = (first * unit, np.where(second == 0, 1, second)) if divides else (first * second, unit)
    down, up = top // bottom, -(-top // bottom)
    if not saturates:
        outside = overflows(down, width, signed) | overflows(up, width, signed)
        frame.stop_where(outside | left.is_open | right.is_open, "fixed-point overflow")
    down, up = (wrap(saturate(each, width, signed), width) for each in (down, up))
    return Elements(width, down).opened(down ^ up).open_where(any_open(left, right))


@opaque("llvm.clmul")
def carryless_product(left: Elements, right: Elements) -> Array:
    return reduce(operator.xor, ((left.bits << place) * (right.bits >> place & 1) for place in range(left.width)))


for _name in _KEEPS_LEFT:
    elementwise(f"llvm.{_name}")(partial(_combine, _name))
for _name in COMBINERS.keys() - {"sub"}:
    operation(f"llvm.vector.reduce.{_name}")(partial(_reduce, _name))
for _sign, _signed in (("s", True), ("u", False)):
    for _name, _arithmetic in WRAPPING.items():
        operation(f"llvm.{_sign}{_name}.with.overflow")(partial(_with_overflow, _arithmetic, _signed))
    for _name in ("add", "sub"):
        opaque(f"llvm.{_sign}{_name}.sat")(partial(_saturating, WRAPPING[_name], _signed))
    elementwise(f"llvm.{_sign}shl.sat")(partial(_saturating_shift, _signed))
    opaque(f"llvm.{_sign}cmp")(partial(_three_way, _signed))
    for _name in ("mul.fix", "mul.fix.sat", "div.fix", "div.fix.sat"):
        elementwise(f"llvm.{_sign}{_name}")(partial(_fixed_point, "div" in _name, _signed, "sat" in _name))
