"""Integer instructions and intrinsics."""

import operator
from collections.abc import Callable
from dataclasses import replace
from functools import partial

from wavecheck.backends.errors import Unsupported
from wavecheck.backends.ir.symbolic.thread import Thread, elementwise, on_bits, operation, reduction
from wavecheck.backends.ir.symbolic.values import ADDRESS_OF_ALLOCA, Element, Value
from wavecheck.backends.smt.formulas import (
    FALSE,
    Formula,
    any_of,
    bytes_of,
    concat,
    constant,
    leading_zeros,
    population,
    select,
)

Binary = Callable[[Formula, Formula], Formula]
_ARITHMETIC: dict[str, Binary] = {"add": operator.add, "sub": operator.sub, "mul": operator.mul}
_SIGNS = {"s": True, "u": False}


def _exact(name: str, a: Formula, b: Formula, signed: bool) -> Formula:
    width = 2 * a.width if name == "mul" else a.width + 2
    return _ARITHMETIC[name](a.resized(width, signed=signed), b.resized(width, signed=signed))


def _fits(wide: Formula, width: int, signed: bool) -> Formula:
    return wide[:width].resized(wide.width, signed=signed).equals(wide)


def _wraps(name: str, thread: Thread, result: Formula, a: Formula, b: Formula) -> Formula:
    promised = [signed for sign, signed in _SIGNS.items() if f"n{sign}w" in thread.instruction.flags]
    return any_of(~_fits(_exact(name, a, b, signed), a.width, signed) for signed in promised)


def _limit(is_low: Formula, width: int, signed: bool) -> Formula:
    lowest = constant(-signed << width - 1, width)
    return select(is_low, lowest, ~lowest)


def _saturating(name: str, signed: bool, a: Formula, b: Formula) -> Formula:
    wide = _exact(name, a, b, signed)
    return select(_fits(wide, a.width, signed), wide[: a.width], _limit(wide[-1], a.width, signed))


def _with_overflow(name: str, signed: bool, thread: Thread, left: Value, right: Value) -> Value:
    results, flags = [], []
    for one, two in zip(left, right, strict=True):
        a, b, poison = thread.bits(one), thread.bits(two), one.poison | two.poison
        results.append(Element.of(_ARITHMETIC[name](a, b), poison))
        flags.append(Element.of(~_fits(_exact(name, a, b, signed), a.width, signed), poison))
    return results + flags


def _extreme(is_least: bool, signed: bool, a: Formula, b: Formula) -> Formula:
    return select(a.below(b, signed=signed), *((a, b) if is_least else (b, a)))


def _three_way(signed: bool, thread: Thread, one: Element, two: Element) -> Element:
    a, b = thread.bits(one), thread.bits(two)
    return Element.of(
        select(a.below(b, signed=signed), constant(-1, thread.width), (~a.equals(b)).resized(thread.width))
    )


def _magnitude(x: Formula) -> Formula:
    return select(x[-1], -x, x)


def _divide(signed: bool, is_remainder: bool, thread: Thread, dividend: Element, divisor: Element) -> Element:
    a, b = thread.bits(dividend), thread.bits(divisor)
    thread.assume(~divisor.poison & b.nonzero)
    if signed:
        thread.assume(~(b.equals(-1) & (dividend.poison | a.equals(1 << a.width - 1))))
    top, bottom = (_magnitude(a), _magnitude(b)) if signed else (a, b)
    result = top % bottom if is_remainder else top // bottom
    is_negative = (a[-1] if is_remainder else a[-1] ^ b[-1]) if signed else FALSE
    return Element.of(select(is_negative, -result, result), thread.has("exact") & (top % bottom).nonzero)


for _name, _function in _ARITHMETIC.items():
    on_bits(_name, _function, partial(_wraps, _name))
for _sign, _signed in _SIGNS.items():
    for _name in _ARITHMETIC:
        operation(f"{_sign}{_name}.with.overflow")(partial(_with_overflow, _name, _signed))
    for _name in ("add", "sub"):
        on_bits(f"{_sign}{_name}.sat", partial(_saturating, _name, _signed))
    on_bits(f"{_sign}min", partial(_extreme, True, _signed))
    on_bits(f"{_sign}max", partial(_extreme, False, _signed))
    elementwise(f"{_sign}cmp")(partial(_three_way, _signed))
    elementwise(f"{_sign}div")(partial(_divide, _signed, False))
    elementwise(f"{_sign}rem")(partial(_divide, _signed, True))


def _is_too_far(count: Formula) -> Formula:
    return count if count.width == 1 else ~count.below(count.width)


def _bad_left_shift(thread: Thread, result: Formula, x: Formula, count: Formula) -> Formula:
    lost = thread.has("nuw") & ~(result >> count).equals(x)
    return _is_too_far(count) | lost | thread.has("nsw") & ~result.shifted_with_sign(count).equals(x)


def _bad_right_shift(thread: Thread, result: Formula, x: Formula, count: Formula) -> Formula:
    return _is_too_far(count) | thread.has("exact") & ~(result << count).equals(x)


def _saturating_shift(signed: bool, x: Formula, count: Formula) -> Formula:
    result = x << count
    back = result.shifted_with_sign(count) if signed else result >> count
    return select(back.equals(x), result, _limit(x[-1] if signed else FALSE, x.width, signed))


def funnel(is_left: bool, high: Formula, low: Formula, count: Formula) -> Formula:
    width = high.width
    count = count & width - 1 if width.bit_count() == 1 else count % width
    both, count = concat(low, high), count.resized(2 * width)
    return (both << count)[width:] if is_left else (both >> count)[:width]


def _reversed(x: Formula) -> Formula:
    return concat(*(x[bit] for bit in reversed(range(x.width))))


def _zero_is_poison(thread: Thread, result: Formula, x: Formula, flag: Formula) -> Formula:
    return flag & x.equals(0)


on_bits("and", operator.and_)
on_bits("or", operator.or_, lambda thread, _, a, b: thread.has("disjoint") & (a & b).nonzero)
on_bits("xor", operator.xor)
on_bits("shl", operator.lshift, _bad_left_shift)
on_bits("lshr", operator.rshift, _bad_right_shift)
on_bits("ashr", Formula.shifted_with_sign, _bad_right_shift)
for _sign, _signed in _SIGNS.items():
    on_bits(f"{_sign}shl.sat", partial(_saturating_shift, _signed), lambda _, __, x, count: _is_too_far(count))
on_bits("fshl", partial(funnel, True))
on_bits("fshr", partial(funnel, False))
on_bits("abs", lambda x, flag: _magnitude(x), lambda _, result, x, flag: flag & result[-1])
on_bits("ctpop", population)
on_bits("ctlz", lambda x, flag: leading_zeros(x), _zero_is_poison)
on_bits("cttz", lambda x, flag: leading_zeros(_reversed(x)), _zero_is_poison)
on_bits("bitreverse", _reversed)
on_bits("bswap", lambda x: concat(*reversed(bytes_of(x))))


def compared(predicate: str, a: Formula, b: Formula) -> Formula:
    signed = predicate[0] == "s"
    relations = {"eq": a.equals(b), "lt": a.below(b, signed=signed), "gt": b.below(a, signed=signed)}
    opposite = {"ne": "eq", "ge": "lt", "le": "gt"}.get(predicate[-2:])
    return ~relations[opposite] if opposite else relations[predicate[-2:]]


@elementwise("icmp")
def compare(thread: Thread, left: Element, right: Element) -> Element:
    if (left.is_on_stack or right.is_on_stack) and left.origin is not right.origin:
        raise Unsupported(ADDRESS_OF_ALLOCA)
    a, b = thread.bits(left), thread.bits(right)
    return Element.of(compared(thread.instruction.operation, a, b), thread.has("samesign") & (a[-1] ^ b[-1]))


@elementwise("trunc", "zext", "sext", "ptrtoint", "ptrtoaddr", "inttoptr")
def resize(thread: Thread, x: Element) -> Element:
    if x.is_on_stack:
        raise Unsupported(ADDRESS_OF_ALLOCA)
    signed, width = thread.instruction.opcode == "sext", thread.width
    thread.doubt(x.open[-1] if signed else FALSE)
    result = replace(x, bits=x.bits.resized(width, signed=signed), open=x.open.resized(width), origin=None)
    broken = (thread.has(f"n{sign}w") & ~_fits(x.bits, min(width, x.bits.width), each) for sign, each in _SIGNS.items())
    return result.poisoned(any_of(broken) | thread.has("nneg") & x.bits[-1])


for _name in ("add", "mul", "and", "or", "xor", "smin", "smax", "umin", "umax"):
    operation(f"vector.reduce.{_name}")(partial(reduction, _name))
