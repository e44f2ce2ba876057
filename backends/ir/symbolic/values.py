"""A value is a list of elements, one for each scalar in its type."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from wavecheck.backends.errors import Unsupported
from wavecheck.backends.ir import model
from wavecheck.backends.ir.packing import leaf_fields
from wavecheck.backends.ir.types import DataLayout, Type, leaves
from wavecheck.backends.smt.formulas import FALSE, TRUE, Formula, any_of, concat, constant, select

MOST_ELEMENTS = 256


@dataclass(frozen=True)
class Element:
    bits: Formula
    poison: Formula
    open: Formula  # a mask of the bits that may be anything, as those of `undef` and of a NaN's payload may
    origin: model.Value | None = None  # of a pointer: the argument, variable or alloca that it is based on

    @classmethod
    def of(cls, bits: Formula, poison: Formula = FALSE, origin: model.Value | None = None) -> "Element":
        return cls(bits, poison, constant(0, bits.width), origin)

    @classmethod
    def undefined(cls, width: int, *, poison: bool = False) -> "Element":
        return cls(constant(0, width), TRUE if poison else FALSE, constant(0 if poison else -1, width))

    @property
    def is_on_stack(self) -> bool:
        """Its bits are then an offset, since the address of an alloca is the compiler's choice."""
        return isinstance(self.origin, model.Instruction)

    def poisoned(self, condition: Formula) -> "Element":
        return replace(self, poison=self.poison | condition)

    def allows(self, bits: Formula) -> Formula:
        return self.poison | (self.bits & ~self.open).equals(bits & ~self.open)


Value = list[Element]
ADDRESS_OF_ALLOCA = "the address of an alloca is used as a value"


def chosen(condition: Formula, if_true: Element, if_false: Element) -> Element:
    if condition.value is not None or if_true is if_false:
        return if_false if condition.value == 0 else if_true
    origins = {each.origin for each in (if_true, if_false) if each.poison is not TRUE}
    if len(origins) > 1 and (if_true.is_on_stack or if_false.is_on_stack):
        raise Unsupported(ADDRESS_OF_ALLOCA)
    pairs = ((if_true.bits, if_false.bits), (if_true.poison, if_false.poison), (if_true.open, if_false.open))
    bits, poison, open = (select(condition, *pair) for pair in pairs)
    return Element(bits, poison, open, origins.pop() if len(origins) == 1 else None)


def regrouped(elements: Sequence[Element], fields: Sequence[tuple[int, int]]) -> Value:
    """Lay elements end to end, and cut out fields, each given by its first bit and its width."""
    if any(each.is_on_stack for each in elements):
        raise Unsupported(ADDRESS_OF_ALLOCA)
    if not fields:
        return []
    bits, open = concat(*(each.bits for each in elements)), concat(*(each.open for each in elements))
    poisons, end = [], 0
    for each in elements:
        start, end = end, end + each.bits.width
        poisons += [(start, end, each.poison)] * (each.poison is not FALSE)

    def cut(start: int, stop: int) -> Element:
        poison = any_of(poison for low, high, poison in poisons if low < stop and start < high)
        return Element(bits[start:stop], poison, open[start:stop])

    return [cut(start, start + width) for start, width in fields]


def to_bytes(layout: DataLayout, type: Type, value: Value) -> Value:
    """Padding is open."""
    pieces, end, size = [], 0, layout.store_size(type)
    for (start, width), element in zip(leaf_fields(layout, type), value, strict=True):
        pieces += [Element.undefined(start - end), element] if start > end else [element]
        end = start + width
    pieces += [Element.undefined(8 * size - end)] if end < 8 * size else []
    return regrouped(pieces, [(8 * index, 8) for index in range(size)])


def from_bytes(layout: DataLayout, type: Type, data: Value) -> Value:
    return regrouped(data, list(leaf_fields(layout, type)))


def widths_of(layout: DataLayout, type: Type) -> list[int]:
    if layout.size(type) > 8 * MOST_ELEMENTS or len(leaves(type)) > MOST_ELEMENTS:
        raise Unsupported("a value is too large")
    if not all(widths := [layout.bits(each) for each in leaves(type)]):
        raise Unsupported(f"values of type {type}")
    return widths
