"""Float instructions and intrinsics. Of the results that the IR allows, they give the one that hardware would."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial

from wavecheck.backends.errors import Unsupported
from wavecheck.backends.ir import model
from wavecheck.backends.ir.evaluator.semantics.latitude import flags_of
from wavecheck.backends.ir.symbolic.thread import SEMANTICS, Thread, elementwise, operation, reduction
from wavecheck.backends.ir.symbolic.values import Element, Value, chosen
from wavecheck.backends.ir.types import BFLOAT, FloatType, Type, members
from wavecheck.backends.smt import floats as ieee
from wavecheck.backends.smt.floats import Rounding, compute, is_nan, is_zero, negated
from wavecheck.backends.smt.formulas import FALSE, TRUE, Formula, any_of, concat, constant, select

_INEXACT_FLAGS = {"reassoc", "arcp", "afn"}
_ROUNDINGS = {
    "floor": Rounding.DOWN,
    "ceil": Rounding.UP,
    "trunc": Rounding.TOWARD_ZERO,
    "round": Rounding.NEAREST_AWAY,
}
_ROUNDINGS |= dict.fromkeys(("rint", "nearbyint", "roundeven"), Rounding.NEAREST_EVEN)


def _flags(thread: Thread) -> frozenset[str]:
    return flags_of(thread.instruction, thread.attributes)


def flushed(thread: Thread, x: Formula) -> Formula:
    mode = thread.attributes.get("denormal-fp-math", "ieee")
    mode = thread.attributes.get("denormal-fp-math-f32", mode) if x.width == 32 else mode
    if set(mode.split(",")) <= {"ieee", ""}:
        return x
    thread.doubt(ieee.is_subnormal(x))
    return ieee.flushed(x) if set(mode.split(",")) == {"preserve-sign"} else x


def widened(x: Formula, type: Type) -> Formula:
    """A bfloat is the high half of a float, and is computed as one."""
    if isinstance(type.scalar, FloatType) and type.scalar.bits > 64:
        raise Unsupported(f"arithmetic on {type.scalar}")
    return concat(constant(0, 16), x) if type.scalar == BFLOAT else x


def _computing_width(thread: Thread) -> int:
    return widened(constant(0, thread.width), thread.instruction.type).width


def _to_bfloat(x: Formula) -> Formula:
    is_up = x[15] & (x[:15].nonzero | x[16])
    return select(is_nan(x), ieee.quiet_nan(32)[16:], x[16:] + is_up.resized(16))


def _computed(thread: Thread, name: str, *operands: Formula) -> Formula:
    """At the result's width. For a bfloat it is a float, rounded to odd so that the second rounding is harmless."""
    if thread.instruction.type.scalar != BFLOAT:
        return compute(name, *operands, width=_computing_width(thread))
    down, up = (compute(name, *operands, rounding=each, width=32) for each in (Rounding.DOWN, Rounding.UP))
    return select(ieee.equal(down, up), up, select(down[0], down, up))


def _forbidden(thread: Thread, x: Formula) -> Formula:
    flags = _flags(thread)
    return (is_nan(x) if "nnan" in flags else FALSE) | (ieee.is_infinite(x) if "ninf" in flags else FALSE)


def loosened(thread: Thread, result: Element, *operands: Element) -> Element:
    """Under the instruction's fast-math flags. The operands are its floats."""
    instruction = thread.instruction
    if not (flags := _flags(thread)) and "fpmath" not in instruction.metadata:
        return result
    is_float = isinstance(instruction.type.scalar, FloatType)
    numbers = [widened(each.bits, _operand_type(thread)) for each in operands]
    numbers += [widened(result.bits, instruction.type)] if is_float else []
    thread.doubt(TRUE if flags & _INEXACT_FLAGS or "fpmath" in instruction.metadata else FALSE)
    if "nsz" in flags:
        thread.doubt(any_of(map(is_zero, numbers)))
        if is_float:
            sign = concat(constant(0, result.bits.width - 1), is_zero(result.bits))
            result = replace(result, open=result.open | sign)
    return result.poisoned(any_of(_forbidden(thread, each) for each in numbers))


def _operand_type(thread: Thread) -> Type:
    """That which all the instruction's float operands have."""
    return next(each.type for each in thread.instruction.operands if isinstance(each.type.scalar, FloatType))


def float_operand(thread: Thread, x: Element) -> Formula:
    """The open payload of a NaN does not matter to arithmetic. A signalling NaN may pass through it."""
    bits = widened(x.bits, _operand_type(thread))
    thread.doubt(x.open.nonzero & ~is_nan(bits) | ieee.is_signalling(bits))
    return flushed(thread, bits)


def float_result(thread: Thread, x: Formula) -> Element:
    x = flushed(thread, x)
    open = select(is_nan(x), ~ieee.quiet_nan(x.width), 0)
    if thread.instruction.type.scalar == BFLOAT:
        return Element(_to_bfloat(x), FALSE, open[16:])
    return Element(x, FALSE, open)


def floating(name: str, function: Callable[..., Formula], integers: int = 0) -> None:
    """Register `function(thread, *operands) -> bits`. The last operands may be integers."""

    @elementwise(name)
    def semantics(thread: Thread, *elements: Element) -> Element:
        floats, others = elements[: len(elements) - integers], elements[len(elements) - integers :]
        bits = function(thread, *(float_operand(thread, x) for x in floats), *map(thread.bits, others))
        is_float = isinstance(thread.instruction.type.scalar, FloatType)
        return loosened(thread, float_result(thread, bits) if is_float else Element.of(bits), *floats)


def _multiply_add(thread: Thread, a: Formula, b: Formula, c: Formula) -> Formula:
    thread.could_fuse = True
    thread.doubt(TRUE)
    if thread.fuses:
        return _computed(thread, "fma", a, b, c)
    product = float_result(thread, compute("mul", a, b))
    return compute("add", widened(product.bits, thread.instruction.type), c)


def compared(predicate: str, a: Formula, b: Formula) -> Formula:
    if predicate in ("true", "false"):
        return constant(predicate == "true", 1)
    less, equal, greater, unordered = ieee.less(a, b), ieee.equal(a, b), ieee.less(b, a), is_nan(a) | is_nan(b)
    relations = {"eq": equal, "lt": less, "gt": greater, "le": less | equal, "ge": greater | equal}
    relations |= {"ne": less | greater, "rd": ~unordered, "no": FALSE}
    return relations[predicate[1:]] | (unordered if predicate[0] == "u" else FALSE)


def extreme(is_least: bool, nan_wins: bool, thread: Thread, a: Formula, b: Formula) -> Formula:
    number = select(ieee.precedes(a, b), *((a, b) if is_least else (b, a)))
    nan = ieee.quiet_nan(a.width)
    if nan_wins:
        return select(is_nan(a) | is_nan(b), nan, number)
    thread.doubt(is_zero(a) & is_zero(b) & (a[-1] ^ b[-1]))
    return select(is_nan(a), select(is_nan(b), nan, b), select(is_nan(b), a, number))


def _converted(thread: Thread, x: Formula) -> Formula:
    return ieee.canonical(x) if x.width == _computing_width(thread) else _computed(thread, "convert", x)


def _rounded(rounding: Rounding, thread: Thread, x: Formula) -> Formula:
    return compute("round", x, rounding=rounding)


floating("fadd", lambda thread, a, b: compute("add", a, b))
floating("fsub", lambda thread, a, b: compute("add", a, negated(b)))
floating("fmul", lambda thread, a, b: compute("mul", a, b))
floating("fdiv", lambda thread, a, b: compute("div", a, b))
floating("sqrt", lambda thread, x: compute("sqrt", x))
floating("fma", lambda thread, a, b, c: _computed(thread, "fma", a, b, c))
floating("fmuladd", _multiply_add)
floating("fcmp", lambda thread, a, b: compared(thread.instruction.operation, a, b))
floating("ldexp", lambda thread, x, exponent: ieee.scaled(x, exponent), integers=1)
floating("canonicalize", lambda thread, x: ieee.canonical(x))
for _name in ("fpext", "fptrunc"):
    floating(_name, _converted)
for _name, _rounding in _ROUNDINGS.items():
    floating(f"llvm.{_name}" if _name == "trunc" else _name, partial(_rounded, _rounding))
for _name, _is_least in (("min", True), ("max", False)):
    floating(f"{_name}imum", partial(extreme, _is_least, True))
    floating(f"{_name}num", partial(extreme, _is_least, False))
    floating(f"{_name}imumnum", partial(extreme, _is_least, False))


def _subtract(plain: Callable[..., Value], thread: Thread, left: Value, right: Value) -> Value:
    """`-0.0 - x` may flip the sign alone, and leave a NaN as it is."""
    if all(each.bits.value == 1 << each.bits.width - 1 and each.poison is FALSE for each in left):
        for bits in (widened(each.bits, thread.instruction.type) for each in right):
            thread.doubt(is_nan(bits) | ~flushed(thread, bits).equals(bits))
        return SEMANTICS["fneg"](thread, right)
    return plain(thread, left, right)


def _contracting(name: str, plain: Callable[..., Value], thread: Thread, left: Value, right: Value) -> Value:
    """A sum may take in a product, where both say `contract`."""
    instruction = thread.instruction
    for index, product in enumerate(instruction.operands):
        match product:
            case model.Instruction(opcode="fmul") if "contract" in _flags(thread) & flags_of(
                product, thread.attributes
            ):
                thread.could_fuse = True
                thread.doubt(TRUE)
                if thread.fuses and all(each in thread.values for each in product.operands):
                    factors = (thread.values[each] for each in product.operands)
                    rows = zip(plain(thread, left, right), *factors, (right, left)[index], strict=True)
                    return [_fused(thread, name == "fsub", index, *row) for row in rows]
    thread.doubt(TRUE if "contract" in _flags(thread) else FALSE)
    return plain(thread, left, right)


def _fused(thread: Thread, subtracts: bool, index: int, unfused: Element, *operands: Element) -> Element:
    a, b, c = (float_operand(thread, each) for each in operands)
    a, c = (negated(a) if subtracts and index else a), (negated(c) if subtracts and not index else c)
    return loosened(thread, float_result(thread, _computed(thread, "fma", a, b, c))).poisoned(unfused.poison)


for _name in ("fadd", "fsub"):
    operation(_name)(partial(_contracting, _name, SEMANTICS[_name]))
operation("fsub")(partial(_subtract, SEMANTICS["fsub"]))
for _name in ("fadd", "fmul", "fminimum", "fmaximum", "fmin", "fmax"):
    _step = {"fmin": "minnum", "fmax": "maxnum", "fminimum": "minimum", "fmaximum": "maximum"}.get(_name, _name)
    operation(f"vector.reduce.{_name}")(partial(reduction, _step))


def split_exponent(x: Formula) -> tuple[Formula, Formula]:
    """As C's `frexp`. For an infinity or a NaN the exponent is 0."""
    significand, field = ieee.unpacked(x)
    half = ieee.power_of_two(-1, x.width)[significand.width - 1 : -1]
    is_special = is_zero(x) | ieee.is_infinite(x) | is_nan(x)
    exponent = select(is_special, constant(0, 16), field - half.sample)
    return select(is_special, ieee.canonical(x), concat(significand[:-1], half, x[-1])), exponent


@operation("frexp")
def frexp(thread: Thread, value: Value) -> Value:
    fractions, exponents, (float_type, integer_type) = [], [], members(thread.instruction.type)
    if float_type.scalar == BFLOAT:
        raise Unsupported("frexp of a bfloat")
    for x in value:
        fraction, exponent = split_exponent(bits := float_operand(thread, x))
        exponent = exponent.resized(thread.layout.bits(integer_type.scalar), signed=True)
        fractions.append(float_result(thread, fraction).poisoned(x.poison))
        exponents.append(Element(exponent, x.poison, select(is_nan(bits) | ieee.is_infinite(bits), exponent | -1, 0)))
    return fractions + exponents


def _from_integer(signed: bool, thread: Thread, x: Element) -> Element:
    bits = thread.bits(x)
    wide = bits.resized(max(bits.width, 32), signed=signed)
    result = _computed(thread, "from signed" if signed else "from unsigned", wide)
    return Element.of(
        _to_bfloat(result) if thread.instruction.type.scalar == BFLOAT else result, thread.has("nneg") & bits[-1]
    )


def _to_integer(signed: bool, saturates: bool, thread: Thread, x: Element) -> Element:
    result, fits = ieee.to_integer(float_operand(thread, x), thread.width, signed=signed)
    return Element.of(result, FALSE if saturates else ~fits)


for _sign, _signed in (("s", True), ("u", False)):
    elementwise(f"{_sign}itofp")(partial(_from_integer, _signed))
    elementwise(f"fpto{_sign}i")(partial(_to_integer, _signed, False))
    elementwise(f"fpto{_sign}i.sat")(partial(_to_integer, _signed, True))


# These only move bits.


def _signed_as(thread: Thread, x: Element, sign: Formula, is_open: Formula) -> Element:
    return loosened(thread, replace(x, bits=ieee.with_sign(x.bits, sign), open=concat(x.open[:-1], is_open)), x)


elementwise("fneg")(lambda thread, x: _signed_as(thread, x, ~x.bits[-1], x.open[-1]))
elementwise("fabs")(lambda thread, x: _signed_as(thread, x, FALSE, FALSE))
elementwise("copysign")(lambda thread, x, sign: _signed_as(thread, x, sign.bits[-1], sign.open[-1]))


@operation("select")
def choose(thread: Thread, conditions: Value, if_true: Value, if_false: Value) -> Value:
    rows = zip(conditions * (len(if_true) // len(conditions)), if_true, if_false, strict=True)
    results = [chosen(thread.bits(condition), one, two).poisoned(condition.poison) for condition, one, two in rows]
    if not isinstance(thread.instruction.type.scalar, FloatType):
        return results
    # LLVM turns a select into a minimum, which may quiet a NaN or flush.
    for bits in (widened(each.bits, thread.instruction.type) for each in results if thread.width <= 64):
        thread.doubt(is_nan(bits))
        flushed(thread, bits)
    return [loosened(thread, each) for each in results]


def in_classes(x: Formula, mask: Formula) -> Formula:
    """The mask is that of `llvm.is.fpclass`."""
    is_normal = ~(is_nan(x) | ieee.is_infinite(x) | ieee.is_subnormal(x) | is_zero(x))
    sizes = [is_zero(x), ieee.is_subnormal(x), is_normal, ieee.is_infinite(x)]
    negative, positive = ([each & sign for each in sizes] for sign in (x[-1], ~x[-1]))
    classes = [ieee.is_signalling(x), is_nan(x) & ~ieee.is_signalling(x), *reversed(negative), *positive]
    return any_of(each & mask[bit] for bit, each in enumerate(classes))


@elementwise("is.fpclass", "amdgcn.class")
def classify(thread: Thread, x: Element, mask: Element) -> Element:
    return Element.of(in_classes(widened(thread.bits(x), _operand_type(thread)), thread.bits(mask)))
