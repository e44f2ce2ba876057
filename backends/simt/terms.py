"""The vocabulary in which instructions are defined, and the value that records what a definition does.

A definition is a function of `Value`s. The interpreter calls it on NumPy arrays. Any other engine calls it once on
`Term`s, gets a graph of `Primitive`s, and gives those a meaning of its own, as `replay.py` does. A definition may use:

- Python's operators but for `**`, with NumPy's rules for types; `//` and `%` only on unsigned values
- `.astype`, `.view` (at the same width), `.dtype` and `.itemsize`
- the NumPy functions in `_NUMPY` below
- `bits`, `floats`, `minifloats` and `cross_lane`, and `lookup`

It may not branch on data. `possibly` and `known` let it take a shorter way to the same bits where the data is at hand.
"""

from collections.abc import Callable, Iterable, Mapping
from enum import Enum, auto
from functools import partial, reduce
from typing import Any, NoReturn, TypeVar

import numpy as np
from numpy.lib.mixins import NDArrayOperatorsMixin
from numpy.typing import DTypeLike

Value = Any  # a NumPy array or scalar, or a Term; NumPy's stubs lose the dtype in nearly every operator
Meaning = TypeVar("Meaning")

BOOL = np.dtype(np.bool_)
_NEAREST_EVEN, _UP, _DOWN, _TOWARD_ZERO = range(4)  # as `floats.Rounding` numbers them


class OutsideVocabulary(TypeError):
    """Something was asked of a term that only an array can do."""


class Primitive(Enum):
    """Operands have the result's type, unless it says otherwise. A type is bool, an integer of 8 to 64 bits, or a
    float of 16 to 64. Where the sign matters, the type gives it. In brackets is a term's `parameter`."""

    INPUT = auto()  # [its name]
    CONSTANT = auto()  # [a NumPy scalar]
    SELECT = auto()  # a bool, the value if it holds, the value if not
    BITCAST = auto()  # from any type of the same width
    EQUAL = auto()  # two of any one type, to bool; false for a NaN
    LESS = auto()  # likewise
    LOOKUP = auto()  # [a NumPy vector]; an unsigned index, which is in range

    # Bit vectors. Arithmetic wraps. The first four are for bool too.
    AND = auto()
    OR = auto()
    XOR = auto()
    NOT = auto()
    ADD = auto()
    SUBTRACT = auto()
    MULTIPLY = auto()
    DIVIDE = auto()  # unsigned; by zero gives zero
    SHIFT_LEFT = auto()  # the count is taken as unsigned, and from the width up all bits are shifted out
    SHIFT_RIGHT = auto()  # likewise
    RESIZE = auto()  # from bool or any integer, which is cut, or extended by its own sign
    POPULATION = auto()
    LEADING_ZEROS = auto()

    # Floats, with subnormals. A NaN that arithmetic gives is quiet, and its other bits are open.
    FLOAT_ADD = auto()  # this and the next two round to nearest even; FMA serves for the other modes
    FLOAT_SUBTRACT = auto()
    FLOAT_MULTIPLY = auto()
    FLOAT_DIVIDE = auto()  # [a `floats.Rounding`], as for the next five
    SQUARE_ROOT = auto()
    FMA = auto()  # `a * b + c`; with a fourth operand, an int32, that times 2**scale, still rounded once
    SCALE = auto()  # a float times 2**exponent, which is an int32
    CONVERT = auto()  # from any float or integer
    ROUND = auto()  # to a whole number
    TO_INTEGER = auto()  # from any float: toward zero, saturating, and 0 for a NaN
    ELEMENTARY = auto()  # ["exp2", "log2", "sin", "cos" or "tanh"], to within the host's last place

    # Lanes. A mask is an unsigned integer as wide as the wave, in which bit 0 is for lane 0.
    LANE = auto()  # the lane's own number, as uint32
    BALLOT = auto()  # from each lane's bool to a mask
    LANE_BIT = auto()  # from a mask to each lane's bool
    SHUFFLE = auto()  # a value, as the lane whose number is the second operand holds it; that is a uint32 in range

    # Memory
    LOADED = auto()  # [an `effects.RecordedAccess`, and which of its elements]: what that access found


class Term(NDArrayOperatorsMixin):
    """A primitive applied to other terms. It has one value in each lane, which `varies` or is the same in all."""

    __slots__ = ("dtype", "operands", "parameter", "primitive", "varies")
    __hash__ = object.__hash__

    def __init__(
        self,
        primitive: Primitive,
        dtype: DTypeLike,
        *operands: Value,
        parameter: Any = None,
        varies: bool | None = None,
    ) -> None:
        self.primitive, self.parameter = primitive, parameter
        self.dtype: np.dtype[Any] = np.dtype(dtype)
        self.operands: tuple[Term, ...] = tuple(map(as_term, operands))
        self.varies: bool = any(each.varies for each in self.operands) if varies is None else varies

    def __repr__(self) -> str:
        return f"<{self.dtype} {self.primitive.name}{'' if self.parameter is None else f' {self.parameter}'}>"

    def __bool__(self) -> NoReturn:
        raise OutsideVocabulary("a definition may not branch on data")

    def __array__(self, *_: object, **__: object) -> NoReturn:
        raise OutsideVocabulary("a term is not an array")

    @property
    def itemsize(self) -> int:
        return self.dtype.itemsize

    def view(self, dtype: DTypeLike) -> "Term":
        if np.dtype(dtype).itemsize != self.itemsize or (self.dtype == BOOL) != (np.dtype(dtype) == BOOL):
            raise OutsideVocabulary(f"{self.dtype} cannot be viewed as {np.dtype(dtype)}")
        source = self.operands[0] if self.primitive is Primitive.BITCAST else self
        return source if source.dtype == dtype else Term(Primitive.BITCAST, dtype, source)

    def astype(self, dtype: DTypeLike, copy: bool = False) -> Value:
        target: np.dtype[Any] = np.dtype(dtype)
        if target == self.dtype:
            return self
        if target == BOOL:
            return self != 0
        if target.kind == "f":
            number = self.astype(np.uint8) if self.dtype == BOOL else self
            return Term(Primitive.CONVERT, target, number, parameter=_NEAREST_EVEN)
        return Term(Primitive.TO_INTEGER if self.dtype.kind == "f" else Primitive.RESIZE, target, self)

    def __array_ufunc__(self, ufunc: np.ufunc, method: str, *inputs: Value, **options: Any) -> Value:
        if method != "__call__" or ufunc not in _NUMPY:
            raise OutsideVocabulary(f"{ufunc.__name__} takes no terms")
        if ufunc is np.ldexp:
            return _NUMPY[ufunc](as_term(inputs[0]), cast(inputs[1], np.int32))
        return _NUMPY[ufunc](*_promoted(inputs, options.get("dtype")))

    def __array_function__(self, function: Any, _: object, arguments: Any, options: Mapping[str, Any]) -> Value:
        if function not in _NUMPY:
            raise OutsideVocabulary(f"{function.__name__} takes no terms")
        return _NUMPY[function](*arguments, **options)


def variable(name: object, dtype: DTypeLike, varies: bool = True) -> Term:
    return Term(Primitive.INPUT, dtype, parameter=name, varies=varies)


def as_term(value: Value) -> Term:
    """An array must have one element, or one for each lane."""
    if isinstance(value, Term):
        return value
    elements = np.ravel(value)
    if elements.tobytes() == elements[:1].tobytes() * len(elements):
        return Term(Primitive.CONSTANT, elements.dtype, parameter=elements[0])
    lane = Term(Primitive.LANE, np.uint32, varies=True)
    if np.array_equal(elements, np.arange(len(elements))):
        return as_term(lane.astype(elements.dtype))
    return Term(Primitive.LOOKUP, elements.dtype, lane, parameter=elements)


def cast(value: Value, dtype: DTypeLike) -> Term:
    """As `astype`, for a Python number too."""
    return as_term(value.astype(dtype) if hasattr(value, "dtype") else np.array(value, dtype))


def recording(*values: Value) -> bool:
    """Whether any is a term."""
    return Term in map(type, values)


def possibly(condition: Value) -> bool:
    """False only if the condition is seen to hold in no lane."""
    return type(condition) is Term or bool(np.count_nonzero(condition))


def known(value: Value) -> Any:
    """The Python number that the value is seen to be in every lane, or else None."""
    return value.item() if type(value) is not Term and value.size == 1 else None


def lookup(table: Value, index: Value) -> Value:
    return Term(Primitive.LOOKUP, table.dtype, index, parameter=table) if type(index) is Term else table.take(index)


def interpret(term: Term, apply: Callable[..., Meaning], meanings: dict[Term, Meaning]) -> Meaning:
    """Run an engine, `apply(term, *operands)`, on each term that this needs and that `meanings` lacks so far."""
    pending = [term]
    while pending:
        missing = [operand for operand in pending[-1].operands if operand not in meanings]
        if missing and pending[-1] not in meanings:
            pending += missing
        elif (ready := pending.pop()) not in meanings:
            meanings[ready] = apply(ready, *(meanings[operand] for operand in ready.operands))
    return meanings[term]


# NumPy's functions as primitives


def _promoted(values: Iterable[Value], dtype: DTypeLike | None = None) -> list[Term]:
    values = list(values)
    common = dtype or np.result_type(*(getattr(value, "dtype", value) for value in values))
    return [cast(value, common) for value in values]


def _by_kind(**primitives: Primitive) -> Callable[..., Term]:
    """Each keyword spells the kinds of dtype, in NumPy's letters, for which its primitive is."""

    def apply(first: Term, *others: Term) -> Term:
        for kinds, primitive in primitives.items():
            if first.dtype.kind in kinds:
                return Term(primitive, first.dtype, first, *others)
        raise OutsideVocabulary(f"{next(iter(primitives.values())).name} is not defined for {first.dtype}")

    return apply


def _on_floats(primitive: Primitive, parameter: object) -> Callable[..., Term]:
    def apply(first: Term, *others: Term) -> Term:
        if first.dtype.kind != "f":
            raise OutsideVocabulary(f"{primitive.name} is not defined for {first.dtype}")
        return Term(primitive, first.dtype, first, *others, parameter=parameter)

    return apply


def _bits(value: Value) -> Value:
    return value.view(f"u{value.itemsize}")


def _sign(value: Value) -> int:
    return 1 << 8 * int(value.itemsize) - 1


def _negative(value: Value) -> Value:
    return (_bits(value) ^ _sign(value)).view(value.dtype) if value.dtype.kind == "f" else 0 - value


def _absolute(value: Value) -> Value:
    if value.dtype.kind == "f":
        return (_bits(value) & _sign(value) - 1).view(value.dtype)
    return np.where(value < 0, -value, value)


def _at_most(a: Value, b: Value) -> Value:
    return (a < b) | (a == b) if a.dtype.kind == "f" else ~(b < a)


def _is_nan(value: Value) -> Value:
    return value != value


def _extreme(is_first: Value, a: Value, b: Value) -> Value:
    """NumPy leaves it open which of two zeros it takes."""
    return np.where(is_first | _is_nan(a) if a.dtype.kind == "f" else is_first, a, b)


def _where(condition: Value, if_set: Value, if_clear: Value) -> Term:
    choices = _promoted((if_set, if_clear))
    return Term(Primitive.SELECT, choices[0].dtype, cast(condition, BOOL), *choices)


def _select(conditions: Iterable[Value], choices: Iterable[Value], default: Value = 0) -> Value:
    cases = reversed(list(zip(conditions, choices, strict=True)))
    return reduce(lambda otherwise, case: np.where(case[0], case[1], otherwise), cases, default)


def _elementary(function: np.ufunc) -> Callable[..., Term]:
    return _on_floats(Primitive.ELEMENTARY, function.__name__)


_NUMPY: dict[Any, Callable[..., Value]] = {
    np.bitwise_and: _by_kind(biu=Primitive.AND),
    np.bitwise_or: _by_kind(biu=Primitive.OR),
    np.bitwise_xor: _by_kind(biu=Primitive.XOR),
    np.invert: _by_kind(biu=Primitive.NOT),
    np.logical_not: lambda a: ~a.astype(BOOL),
    np.left_shift: _by_kind(iu=Primitive.SHIFT_LEFT),
    np.right_shift: _by_kind(iu=Primitive.SHIFT_RIGHT),
    np.bitwise_count: lambda a: _by_kind(u=Primitive.POPULATION)(a).astype(np.uint8),
    np.add: _by_kind(iu=Primitive.ADD, f=Primitive.FLOAT_ADD, b=Primitive.OR),
    np.subtract: _by_kind(iu=Primitive.SUBTRACT, f=Primitive.FLOAT_SUBTRACT),
    np.multiply: _by_kind(iu=Primitive.MULTIPLY, f=Primitive.FLOAT_MULTIPLY, b=Primitive.AND),
    np.floor_divide: _by_kind(u=Primitive.DIVIDE),
    np.remainder: lambda a, b: np.where(b == 0, b, a - a // b * b),
    np.negative: _negative,
    np.absolute: _absolute,
    np.equal: partial(Term, Primitive.EQUAL, BOOL),
    np.not_equal: lambda a, b: ~(a == b),
    np.less: partial(Term, Primitive.LESS, BOOL),
    np.greater: lambda a, b: b < a,
    np.less_equal: _at_most,
    np.greater_equal: lambda a, b: _at_most(b, a),
    np.minimum: lambda a, b: _extreme(a < b, a, b),
    np.maximum: lambda a, b: _extreme(a > b, a, b),
    np.clip: lambda value, low, high: np.minimum(np.maximum(value, low), high),
    np.where: _where,
    np.select: _select,
    np.true_divide: _on_floats(Primitive.FLOAT_DIVIDE, _NEAREST_EVEN),
    np.sqrt: _on_floats(Primitive.SQUARE_ROOT, _NEAREST_EVEN),
    np.ldexp: _on_floats(Primitive.SCALE, _NEAREST_EVEN),
    np.rint: _on_floats(Primitive.ROUND, _NEAREST_EVEN),
    np.ceil: _on_floats(Primitive.ROUND, _UP),
    np.floor: _on_floats(Primitive.ROUND, _DOWN),
    np.trunc: _on_floats(Primitive.ROUND, _TOWARD_ZERO),
    np.isnan: _is_nan,
    np.isinf: lambda a: abs(a) == np.inf,
    np.isfinite: lambda a: abs(a) < np.inf,
    np.signbit: lambda a: _bits(a) >= _sign(a),
    np.copysign: lambda size, sign: (_bits(abs(size)) | _bits(sign) & _sign(sign)).view(size.dtype),
    **{function: _elementary(function) for function in (np.exp2, np.log2, np.sin, np.cos, np.tanh)},
}
