"""Bit-vector formulas. A truth value is one bit. Operators wrap, and take their operands as unsigned.

Equal formulas are one object, and slices and constant offsets have a normal form. Much of a proof is therefore done
before the solver sees it. Each formula also has a `sample`, its value on one made-up input, for guessing relations.
"""

import operator
from collections.abc import Callable, Container, Iterable, Iterator, Sequence
from functools import reduce
from hashlib import blake2b
from itertools import pairwise
from typing import Any, NoReturn, TypeAlias
from weakref import WeakValueDictionary

Operand: TypeAlias = "Formula | int"


class Formula:
    __slots__ = ("__weakref__", "operands", "operation", "parameter", "sample", "width")

    def __init__(
        self, operation: str, width: int, operands: tuple["Formula", ...], parameter: Any, sample: int
    ) -> None:
        self.operation, self.width, self.operands, self.parameter = operation, width, operands, parameter
        self.sample = sample & _ones(width)

    def __repr__(self) -> str:
        return f"<{self.operation} of {self.width} bits, {self.sample:#x}>"

    def __bool__(self) -> NoReturn:
        raise TypeError("a formula has no one truth value")

    @property
    def value(self) -> int | None:
        """That of a constant."""
        return self.sample if self.operation == "constant" else None

    def _like(self, other: Operand) -> "Formula":
        return other if isinstance(other, Formula) else constant(other, self.width)

    def __getitem__(self, bits: int | slice) -> "Formula":
        """`x[0:8]` is the low byte, and `x[-1]` the sign."""
        if isinstance(bits, int):
            return _extract(self, bits % self.width, 1)
        start, stop, _ = bits.indices(self.width)
        return _extract(self, start, stop - start)

    def __invert__(self) -> "Formula":
        return self.operands[0] if self.operation == "not" else _node("not", self.width, self)

    def __and__(self, other: Operand) -> "Formula":
        return _bitwise("and", self, self._like(other))

    def __or__(self, other: Operand) -> "Formula":
        return _bitwise("or", self, self._like(other))

    def __xor__(self, other: Operand) -> "Formula":
        return _bitwise("xor", self, self._like(other))

    def __add__(self, other: Operand) -> "Formula":
        (left, one), (right, two) = self.split(), self._like(other).split()
        if left is not None and right is not None:
            left = _commuting("add", left, right)
        base, offset = right if left is None else left, constant(one + two, self.width)
        return offset if base is None else base if not offset.value else _node("add", self.width, base, offset)

    def __sub__(self, other: Operand) -> "Formula":
        (left, one), (right, two) = self.split(), self._like(other).split()
        if left is right:
            return constant(one - two, self.width)
        left = constant(0, self.width) if left is None else left
        return (left if right is None else _node("sub", self.width, left, right)) + (one - two)

    def __neg__(self) -> "Formula":
        return constant(0, self.width) - self

    def __mul__(self, other: Operand) -> "Formula":
        for one, two in ((self, self._like(other)), (self._like(other), self)):
            if two.value is not None and two.value.bit_count() <= 1:
                return one << two.value.bit_length() - 1 if two.value else two
            if two.value == _ones(self.width):
                return -one
            if two.value is None and (choices := two.choices()):
                return select(choices[0], one * choices[1], one * choices[2])
        if self.width > _WORD and self.width % _WORD == 0:
            return _long_product(self, self._like(other))
        return _commuting("mul", self, self._like(other))

    def __floordiv__(self, other: Operand) -> "Formula":
        return _node("udiv", self.width, self, self._like(other))

    def __mod__(self, other: Operand) -> "Formula":
        return _node("urem", self.width, self, self._like(other))

    def __lshift__(self, count: Operand) -> "Formula":
        """From the width up, all bits are shifted out."""
        if (known := count if isinstance(count, int) else count.value) is None:
            return _node("shl", self.width, self, self._like(count))
        return concat(constant(0, min(known, self.width)), self)[: self.width] if known else self

    def __rshift__(self, count: Operand) -> "Formula":
        if (known := count if isinstance(count, int) else count.value) is None:
            return _node("lshr", self.width, self, self._like(count))
        return self[known:].resized(self.width) if known < self.width else self & 0

    def shifted_with_sign(self, count: Operand) -> "Formula":
        if (known := count if isinstance(count, int) else count.value) is None:
            return _node("ashr", self.width, self, self._like(count))
        return self[min(known, self.width - 1) :].resized(self.width, signed=True)

    def equals(self, other: Operand) -> "Formula":
        (left, one), (right, two) = self.split(), (other := self._like(other)).split()
        if left is right:
            return constant(one == two, 1)
        if self.width == 1:
            return ~(self ^ other)
        if left is not None and right is not None and (one or two):  # all such tests share one difference
            if left.sample > right.sample:
                left, right, one, two = right, left, two, one
            return _node("eq", 1, _node("sub", self.width, left, right), constant(two - one, self.width))
        return _commuting("eq", self, other, width=1)

    def below(self, other: Operand, *, signed: bool = False) -> "Formula":
        other = self._like(other)
        return FALSE if other is self else _node("slt" if signed else "ult", 1, self, other)

    def within(self, span: range) -> "Formula":
        return (self - span.start).below(len(span))

    @property
    def nonzero(self) -> "Formula":
        return ~self.equals(0)

    def resized(self, width: int, *, signed: bool = False) -> "Formula":
        if width <= self.width:
            return self[:width]
        above = width - self.width
        return concat(self, select(self[-1], constant(-1, above), 0) if signed else constant(0, above))

    def choices(self) -> tuple["Formula", ...] | None:
        """If it is plainly one of two constants: the condition, and those."""
        parts = _parts(self)
        varying = [each for each in parts if each.value is None]
        if not varying or (varying[0].width > 1 and varying[0].operation != "select"):
            return None
        condition = varying[0] if varying[0].width == 1 else varying[0].operands[0]

        def given(part: Formula, holds: bool) -> Formula:
            is_chosen = part.operation == "select" and part.operands[0] is condition
            return part.operands[2 - holds] if is_chosen else constant(holds, 1) if part is condition else part

        ways = [concat(*(given(part, holds) for part in parts)) for holds in (True, False)]
        return (condition, *ways) if all(each.value is not None for each in ways) else None

    def split(self) -> tuple["Formula | None", int]:
        """As a base plus a constant."""
        if self.operation == "add" and self.operands[1].value is not None:
            return self.operands[0], self.operands[1].sample
        return (self, 0) if self.value is None else (None, self.sample)


_WORD = 32


def _long_product(a: Formula, b: Formula) -> Formula:
    """By words, as machines do it. The solver then need not know what a product is."""
    total = constant(0, a.width)
    for one in range(0, a.width, _WORD):
        for two in range(0, a.width - one, _WORD):
            total += _product_of_words(a[one : one + _WORD], b[two : two + _WORD]).resized(a.width) << one + two
    return total


def _product_of_words(a: Formula, b: Formula) -> Formula:
    wide_a, wide_b = a.resized(2 * _WORD), b.resized(2 * _WORD)
    for one, two in ((wide_a, wide_b), (wide_b, wide_a)):
        if two.value is not None and two.value.bit_count() <= 1:
            return one * two
    return concat(a * b, _commuting("mul", wide_a, wide_b)[_WORD:])


def _ones(width: int) -> int:
    return (1 << width) - 1


def _signed(formula: Formula) -> int:
    return formula.sample - (formula.sample >> formula.width - 1 << formula.width)


def _on_samples(function: Callable[[int, int], int]) -> Callable[[Formula, Formula], int]:
    return lambda left, right: function(left.sample, right.sample)


# As SMT-LIB defines them.
_EVALUATE: dict[str, Callable[..., int]] = {
    **{name: _on_samples(getattr(operator, f"__{name}__")) for name in ("and", "or", "xor", "add", "sub", "mul", "eq")},
    "not": lambda a: ~a.sample,
    "udiv": _on_samples(lambda a, b: a // b if b else -1),
    "urem": _on_samples(lambda a, b: a % b if b else a),
    "shl": lambda a, b: a.sample << min(b.sample, a.width),
    "lshr": _on_samples(operator.rshift),
    "ashr": lambda a, b: _signed(a) >> b.sample,
    "ult": _on_samples(operator.lt),
    "slt": lambda a, b: _signed(a) < _signed(b),
    "select": lambda condition, a, b: (a if condition.sample else b).sample,
    "concat": lambda *parts: reduce(lambda high, part: high << part.width | part.sample, reversed(parts), 0),
}
_EXISTING: WeakValueDictionary[tuple[Any, ...], Formula] = WeakValueDictionary()


def _interned(operation: str, width: int, operands: tuple[Formula, ...], parameter: Any, sample: int) -> Formula:
    # A formula keeps its operands alive. With the sample in the key, no proof depends on what an earlier one left.
    key = operation, width, parameter, sample & _ones(width), *map(id, operands)
    if (formula := _EXISTING.get(key)) is None:
        formula = _EXISTING[key] = Formula(operation, width, operands, parameter, sample)
    return formula


def constant(value: int, width: int) -> Formula:
    return _interned("constant", width, (), value & _ones(width), value)


FALSE, TRUE = constant(0, 1), constant(1, 1)


def unknown(name: str, width: int, *operands: Formula, sample_mask: int = -1) -> Formula:
    """A variable or, with operands, a function of which nothing is known."""
    return opaque("unknown", name, width, *operands, sample_mask=sample_mask)


def opaque(operation: str, parameter: object, width: int, *operands: Formula, sample_mask: int = -1) -> Formula:
    """Something that only the solver can evaluate. Its sample is a hash."""
    digest = blake2b(repr((parameter, [each.sample for each in operands])).encode()).digest()
    return _interned(operation, width, operands, parameter, int.from_bytes(digest) & sample_mask)


def _node(operation: str, width: int, *operands: Formula) -> Formula:
    sample = int(_EVALUATE[operation](*operands))
    if all(each.operation == "constant" for each in operands):
        return constant(sample, width)
    return _interned(operation, width, operands, None, sample)


def rebuilt(formula: Formula, operands: Sequence[Formula]) -> Formula:
    """The same operation on other operands."""
    if formula.operation == "extract":
        return _extract(operands[0], formula.parameter, formula.width)
    if formula.operation == "eq":
        return operands[0].equals(operands[1]) if operands[0] is operands[1] else _node("eq", 1, *operands)
    if formula.operation in _EVALUATE:
        return _node(formula.operation, formula.width, *operands)
    return _interned(formula.operation, formula.width, tuple(operands), formula.parameter, formula.sample)


def parts_of(
    formula: Formula,
    known: Container[Formula] = (),
    operands_of: Callable[[Formula], Sequence[Formula]] = operator.attrgetter("operands"),
) -> Iterator[Formula]:
    """The formula and all that it is made of, each once and after its operands, but for what is known."""
    seen, pending = set[Formula](), [(formula, False)]
    while pending:
        part, is_ready = pending.pop()
        if is_ready:
            yield part
        elif part not in seen and part not in known:
            seen.add(part)
            pending += [(part, True), *((each, False) for each in operands_of(part))]


def _commuting(operation: str, left: Formula, right: Formula, width: int = 0) -> Formula:
    ordered = sorted((left, right), key=lambda each: (each.value is not None, each.sample, each.operation))
    return _node(operation, width or left.width, *ordered)


def _bitwise(operation: str, left: Formula, right: Formula) -> Formula:
    ones = constant(-1, left.width)
    for one, two in ((left, right), (right, left)):
        if two.value == 0:
            return two if operation == "and" else one
        if two is ones:
            return {"and": one, "or": two}[operation] if operation != "xor" else ~one
        if two.operation == "not" and two.operands[0] is one:
            return ~ones if operation == "and" else ones
    if left is right:
        return ~ones if operation == "xor" else left
    # Masks and fields become slices, if no piece needs the operation itself.
    one_bounds, two_bounds = _bounds(left), _bounds(right)
    bounds = sorted({0, *one_bounds, *two_bounds})
    if 2 < len(bounds) <= _MOST_FIELDS and None in (left.value, right.value):
        pieces = [(left[start:stop], right[start:stop]) for start, stop in pairwise(bounds)]
        if all(any(each.value in (0, _ones(each.width)) for each in pair) for pair in pieces):
            return concat(*(_bitwise(operation, *pair) for pair in pieces))
    return _commuting(operation, left, right)


_MOST_FIELDS = 12


def _bounds(formula: Formula) -> list[int]:
    """Where each part ends, or each run of equal bits in a constant."""
    if formula.value is not None:
        changes = (formula.sample ^ formula.sample >> 1) | 1 << formula.width - 1
        return [bit + 1 for bit in range(formula.width) if changes >> bit & 1]
    ends = [0]
    for part in _parts(formula):
        ends += [ends[-1] + end for end in (_bounds(part) if part.value is not None else [part.width])]
    return ends[1:]


def _parts(formula: Formula) -> tuple[Formula, ...]:
    return formula.operands if formula.operation == "concat" else (formula,)


def _extract(formula: Formula, start: int, width: int) -> Formula:
    operation, operands = formula.operation, formula.operands
    if width == formula.width:
        return formula
    if operation == "constant":
        return constant(formula.sample >> start, width)
    if operation == "extract":
        return _extract(operands[0], formula.parameter + start, width)
    if operation == "concat":
        pieces = []
        for part in operands:
            if start < part.width and start + width > 0:
                pieces.append(part[max(start, 0) : start + width])
            start -= part.width
        return concat(*pieces)
    if operation == "select" and operands[1].value is not None and operands[2].value is not None:
        return select(operands[0], *(_extract(each, start, width) for each in operands[1:]))
    return _interned("extract", width, (formula,), start, formula.sample >> start)


def concat(*formulas: Formula) -> Formula:
    """The least significant first."""
    parts: list[Formula] = []
    for part in (part for formula in formulas for part in _parts(formula)):
        if parts and (joined := _joined(parts[-1], part)) is not None:
            parts[-1] = joined
        else:
            parts.append(part)
    return parts[0] if len(parts) == 1 else _node("concat", sum(part.width for part in parts), *parts)


def _joined(low: Formula, high: Formula) -> Formula | None:
    if low.operation != high.operation:
        return None
    if low.operation == "constant":
        return constant(high.sample << low.width | low.sample, low.width + high.width)
    if low.operation == "extract" and low.operands[0] is high.operands[0]:
        is_adjacent = low.parameter + low.width == high.parameter
        return _extract(low.operands[0], low.parameter, low.width + high.width) if is_adjacent else None
    if low.operation == "select" and low.operands[0] is high.operands[0]:
        return select(low.operands[0], *map(concat, low.operands[1:], high.operands[1:]))
    return None


def select(condition: Formula, if_true: Formula, if_false: Operand) -> Formula:
    if_false = if_true._like(if_false)
    if condition.value is not None or if_true is if_false:
        return if_false if condition.value == 0 else if_true
    if condition.operation == "not":
        return select(condition.operands[0], if_false, if_true)
    if if_true.width == 1:
        return condition & if_true | ~condition & if_false
    if if_true.operation == "select" and if_true.operands[0] is condition:
        return select(condition, if_true.operands[1], if_false)
    if if_false.operation == "select" and if_false.operands[0] is condition:
        return select(condition, if_true, if_false.operands[2])
    return _node("select", if_true.width, condition, if_true, if_false)


def lookup(index: Formula, table: Iterable[Operand], width: int) -> Formula:
    """Zero beyond the table."""
    result = constant(0, width)
    for position, entry in enumerate(table):
        result = select(index.equals(position), result._like(entry), result)
    return result


def any_of(conditions: Iterable[Formula]) -> Formula:
    return reduce(operator.or_, conditions, FALSE)


def all_of(conditions: Iterable[Formula]) -> Formula:
    return reduce(operator.and_, conditions, TRUE)


def population(formula: Formula) -> Formula:
    """The number of bits that are set."""
    if formula.width == 1:
        return formula
    half, width = formula.width // 2, formula.width.bit_length()
    return (population(formula[:half]).resized(width) + population(formula[half:]).resized(width)).resized(
        formula.width
    )


def leading_zeros(formula: Formula) -> Formula:
    count = constant(formula.width, formula.width)
    for bit in range(formula.width):
        count = select(formula[bit], constant(formula.width - 1 - bit, formula.width), count)
    return count


def fields_of(formula: Formula, width: int) -> list[Formula]:
    """The lowest first. The last may be narrower."""
    return [formula[start : start + width] for start in range(0, formula.width, width)]


def bytes_of(formula: Formula) -> list[Formula]:
    return fields_of(formula, 8)
