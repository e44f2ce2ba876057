"""Float instructions and intrinsics. Of the results that the IR allows, they give the one that hardware would."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial

from wavecheck.backends.errors import Unsupported
from wavecheck.backends.ir import model
from wavecheck.backends.ir.evaluator.semantics.latitude import flags_of
from wavecheck.backends.ir.symbolic.thread import SEMANTICS, Thread, elementwise, operation, reduction
from wavecheck.backends.ir.symbolic.values import Element, Value, chosen
from wavecheck.backends.ir.types import BFLOAT, FloatType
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


def _flushed(thread: Thread, x: Formula) -> Formula:
    mode = thread.attributes.get("denormal-fp-math", "ieee")
    mode = thread.attributes.get("denormal-fp-math-f32", mode) if x.width == 32 else mode
    if set(mode.split(",")) <= {"ieee", ""}:
        return x
    thread.doubt(ieee.is_subnormal(x))
    if set(mode.split(",")) != {"preserve-sign"}:
        return x
    return select(ieee.is_subnormal(x), ieee.with_sign(x & 0, x[-1]), x)


def _forbidden(thread: Thread, x: Formula) -> Formula:
    flags = _flags(thread)
    return (is_nan(x) if "nnan" in flags else FALSE) | (ieee.is_infinite(x) if "ninf" in flags else FALSE)


def loosened(thread: Thread, result: Element, *operands: Element) -> Element:
    """Under the instruction's fast-math flags. The operands are its floats."""
    type = thread.instruction.type.scalar
    numbers = [each.bits for each in (*operands, *[result] * isinstance(type, FloatType))]
    if not (flags := _flags(thread)) and "fpmath" not in thread.instruction.metadata:
        return result
    _check_formats(thread)
    thread.doubt(TRUE if flags & _INEXACT_FLAGS or "fpmath" in thread.instruction.metadata else FALSE)
    if "nsz" in flags:
        thread.doubt(any_of(map(is_zero, numbers)))
        if isinstance(type, FloatType):
            result = replace(result, open=result.open | concat(constant(0, type.bits - 1), is_zero(result.bits)))
    return result.poisoned(any_of(_forbidden(thread, each) for each in numbers))


def _check_formats(thread: Thread) -> None:
    for type in (each.type.scalar for each in (thread.instruction, *thread.instruction.operands)):
        if isinstance(type, FloatType) and (type == BFLOAT or type.bits > 64):
            raise Unsupported(f"arithmetic on {type}")


def _operand(thread: Thread, x: Element) -> Formula:
    """The open payload of a NaN does not matter to arithmetic. A signalling NaN may pass through it."""
    thread.doubt(x.open.nonzero & ~is_nan(x.bits) | ieee.is_signalling(x.bits))
    return _flushed(thread, x.bits)


def _result(thread: Thread, x: Formula) -> Element:
    x = _flushed(thread, x)
    return Element(x, FALSE, select(is_nan(x), ~ieee.quiet_nan(x.width), 0))


def floating(name: str, function: Callable[..., Formula]) -> None:
    """Register `function(thread, *operands) -> bits`."""

    @elementwise(name)
    def semantics(thread: Thread, *elements: Element) -> Element:
        _check_formats(thread)
        pairs = [(x, not (name == "ldexp" and index)) for index, x in enumerate(elements)]
        bits = function(thread, *(_operand(thread, x) if is_float else thread.bits(x) for x, is_float in pairs))
        result = _result(thread, bits) if isinstance(thread.instruction.type.scalar, FloatType) else Element.of(bits)
        return loosened(thread, result, *(x for x, is_float in pairs if is_float))


def _multiply_add(thread: Thread, a: Formula, b: Formula, c: Formula) -> Formula:
    thread.could_fuse = True
    thread.doubt(TRUE)
    return compute("fma", a, b, c) if thread.fuses else compute("add", _flushed(thread, compute("mul", a, b)), c)


def _compare(thread: Thread, a: Formula, b: Formula) -> Formula:
    predicate = thread.instruction.operation
    if predicate in ("true", "false"):
        return constant(predicate == "true", 1)
    less, equal, greater, unordered = ieee.less(a, b), ieee.equal(a, b), ieee.less(b, a), is_nan(a) | is_nan(b)
    relations = {"eq": equal, "lt": less, "gt": greater, "le": less | equal, "ge": greater | equal}
    relations |= {"ne": less | greater, "rd": ~unordered, "no": FALSE}
    return relations[predicate[1:]] | (unordered if predicate[0] == "u" else FALSE)


def _extreme(is_least: bool, nan_wins: bool, thread: Thread, a: Formula, b: Formula) -> Formula:
    number = select(ieee.precedes(a, b), *((a, b) if is_least else (b, a)))
    nan = ieee.quiet_nan(a.width)
    if nan_wins:
        return select(is_nan(a) | is_nan(b), nan, number)
    thread.doubt(is_zero(a) & is_zero(b) & (a[-1] ^ b[-1]))
    return select(is_nan(a), select(is_nan(b), nan, b), select(is_nan(b), a, number))


def _rounded(rounding: Rounding, thread: Thread, x: Formula) -> Formula:
    return compute("round", x, rounding=rounding)


floating("fadd", lambda thread, a, b: compute("add", a, b))
floating("fsub", lambda thread, a, b: compute("add", a, negated(b)))
floating("fmul", lambda thread, a, b: compute("mul", a, b))
floating("fdiv", lambda thread, a, b: compute("div", a, b))
floating("sqrt", lambda thread, x: compute("sqrt", x))
floating("fma", lambda thread, a, b, c: compute("fma", a, b, c))
floating("fmuladd", _multiply_add)
floating("fcmp", _compare)
floating("ldexp", lambda thread, x, exponent: ieee.scaled(x, exponent))
floating("canonicalize", lambda thread, x: select(is_nan(x), ieee.quiet_nan(x.width), x))
for _name in ("fpext", "fptrunc"):
    floating(_name, lambda thread, x: compute("convert", x, width=thread.width))
for _name, _rounding in _ROUNDINGS.items():
    floating(f"llvm.{_name}" if _name == "trunc" else _name, partial(_rounded, _rounding))
for _name, _is_least in (("min", True), ("max", False)):
    floating(f"{_name}imum", partial(_extreme, _is_least, True))
    floating(f"{_name}num", partial(_extreme, _is_least, False))
    floating(f"{_name}imumnum", partial(_extreme, _is_least, False))


def _subtract(plain: Callable[..., Value], thread: Thread, left: Value, right: Value) -> Value:
    """`-0.0 - x` may flip the sign alone, and leave a NaN as it is."""
    if all(each.bits.value == 1 << each.bits.width - 1 and each.poison is FALSE for each in left):
        for each in right:
            thread.doubt(is_nan(each.bits) | ~_flushed(thread, each.bits).equals(each.bits))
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
    a, b, c = (_operand(thread, each) for each in operands)
    a, c = (negated(a) if subtracts and index else a), (negated(c) if subtracts and not index else c)
    return loosened(thread, _result(thread, compute("fma", a, b, c))).poisoned(unfused.poison)


for _name in ("fadd", "fsub"):
    operation(_name)(partial(_contracting, _name, SEMANTICS[_name]))
operation("fsub")(partial(_subtract, SEMANTICS["fsub"]))
for _name in ("fadd", "fmul", "fminimum", "fmaximum", "fmin", "fmax"):
    _step = {"fmin": "minnum", "fmax": "maxnum", "fminimum": "minimum", "fmaximum": "maximum"}.get(_name, _name)
    operation(f"vector.reduce.{_name}")(partial(reduction, _step))


def _from_integer(signed: bool, thread: Thread, x: Element) -> Element:
    _check_formats(thread)
    bits = thread.bits(x)
    wide = bits.resized(max(bits.width, 32), signed=signed)
    result = compute("from signed" if signed else "from unsigned", wide, width=thread.width)
    return Element.of(result, thread.has("nneg") & bits[-1])


def _to_integer(signed: bool, saturates: bool, thread: Thread, x: Element) -> Element:
    _check_formats(thread)
    result, fits = ieee.to_integer(_operand(thread, x), thread.width, signed=signed)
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
    _check_formats(thread) if _flags(thread) else None
    # LLVM turns a select into a minimum, which may quiet a NaN or flush.
    for each in results if thread.instruction.type.scalar != BFLOAT and thread.width <= 64 else ():
        thread.doubt(is_nan(each.bits))
        _flushed(thread, each.bits)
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
    _check_formats(thread)
    return Element.of(in_classes(thread.bits(x), thread.bits(mask)))
