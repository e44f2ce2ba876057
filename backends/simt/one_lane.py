"""Gives a record its meaning as formulas: for one lane, of any number, beside other lanes that may hold anything.

What is true of that lane is true of each. Where the wave has no other active lane, the formulas are exact.
"""

import operator
from collections.abc import Callable
from itertools import count

from wavecheck.backends.errors import Unsupported
from wavecheck.backends.simt.terms import BOOL, Primitive, Term, Value, as_term, interpret, variable
from wavecheck.backends.smt import floats
from wavecheck.backends.smt.floats import Rounding, compute
from wavecheck.backends.smt.formulas import (
    FALSE,
    TRUE,
    Formula,
    constant,
    leading_zeros,
    lookup,
    population,
    select,
    unknown,
)
from wavecheck.backends.smt.lanes import Lanes

ACTIVE_AT_ENTRY = variable("active at entry", BOOL)
_ROUNDINGS = (Rounding.NEAREST_EVEN, Rounding.UP, Rounding.DOWN, Rounding.TOWARD_ZERO, Rounding.NEAREST_AWAY)
_LARGEST_TABLE = 256

_LOGIC: dict[Primitive, Callable[..., Formula]] = {
    Primitive.AND: operator.and_,
    Primitive.OR: operator.or_,
    Primitive.XOR: operator.xor,
    Primitive.NOT: operator.invert,
}
_PLAIN: dict[Primitive, Callable[..., Formula]] = {
    **_LOGIC,
    Primitive.SELECT: select,
    Primitive.BITCAST: lambda a: a,
    Primitive.ADD: operator.add,
    Primitive.SUBTRACT: operator.sub,
    Primitive.MULTIPLY: operator.mul,
    Primitive.DIVIDE: lambda a, b: select(b.nonzero, a // b, 0),
    Primitive.SHIFT_LEFT: operator.lshift,
    Primitive.POPULATION: population,
    Primitive.LEADING_ZEROS: leading_zeros,
}
_FLOAT_NAMES = {
    Primitive.FLOAT_ADD: "add",
    Primitive.FLOAT_SUBTRACT: "add",
    Primitive.FLOAT_MULTIPLY: "mul",
    Primitive.FLOAT_DIVIDE: "div",
    Primitive.SQUARE_ROOT: "sqrt",
    Primitive.FMA: "fma",
    Primitive.ROUND: "round",
}


def _width(term: Term) -> int:
    return 1 if term.dtype == BOOL else 8 * term.itemsize


def _bits(number: Value, width: int) -> Formula:
    return constant(int.from_bytes(number.tobytes(), "little"), width)


def _within_a_lane(term: Term, *operands: Formula) -> Formula:
    width, kind = _width(term), term.operands[0].dtype.kind if operands else ""
    match term.primitive:
        case Primitive.CONSTANT:
            return _bits(term.parameter, width)
        case Primitive.EQUAL:
            return (floats.equal if kind == "f" else Formula.equals)(*operands)
        case Primitive.LESS:
            return floats.less(*operands) if kind == "f" else operands[0].below(operands[1], signed=kind == "i")
        case Primitive.SHIFT_RIGHT:
            return operands[0].shifted_with_sign(operands[1]) if kind == "i" else operands[0] >> operands[1]
        case Primitive.RESIZE:
            return operands[0].resized(width, signed=kind == "i")
        case Primitive.TO_INTEGER:
            return floats.to_integer(operands[0], width, signed=term.dtype.kind == "i")[0]
        case Primitive.LOOKUP if len(term.parameter) <= _LARGEST_TABLE:
            return lookup(operands[0], (_bits(entry, width) for entry in term.parameter), width)
    if term.primitive not in _PLAIN:
        raise Unsupported(f"an instruction needs the primitive {term.primitive.name}")
    return _PLAIN[term.primitive](*operands)


def _float_result(term: Term, *operands: Formula) -> Formula:
    rounding, kind = _ROUNDINGS[term.parameter or 0], term.operands[0].dtype.kind
    if term.primitive is Primitive.SCALE and rounding is Rounding.NEAREST_EVEN:
        return floats.scaled(*operands)
    if term.primitive is Primitive.CONVERT:
        name = {"f": "convert", "i": "from signed", "u": "from unsigned"}[kind]
        return compute(name, *operands, rounding=rounding, width=_width(term))
    if term.primitive is Primitive.FLOAT_SUBTRACT:
        operands = operands[0], floats.negated(operands[1])
    if len(operands) > 3 or term.primitive is Primitive.SCALE:
        raise Unsupported("a scaling within a multiply-add, or with directed rounding")
    return compute(_FLOAT_NAMES[term.primitive], *operands, rounding=rounding)


class Wave:
    """An input's parameter is its formula, and `loaded` has what each access found, both for our own lane."""

    def __init__(self, lanes: Lanes) -> None:
        self.lanes, self.size = lanes, lanes.size
        self.loaded: dict[object, Formula] = {}
        self.own = Lane(self, lanes.own, TRUE)
        self.leaf_masks: dict[Term, Formula] = {}  # the ballots of conditions that are not logic on others
        self._lanes = {lanes.own: self.own}
        self._masks: dict[Term, Formula] = {}
        self._own_bits = {lanes.active: TRUE}
        self._numbers = count()
        self.idle = self.idle_lane(self.anything(self.size.bit_length() - 1).resized(32))  # any that was off at entry

    def anything(self, width: int) -> Formula:
        return unknown(f"anything {next(self._numbers)}", width)

    def lane(self, number: Formula) -> "Lane":
        if number not in self._lanes:
            self._lanes[number] = Lane(self, number, self.lanes.bit(self.lanes.active, number))
        return self._lanes[number]

    def idle_lane(self, number: Formula) -> "Lane":
        """Its formulas are right where it `is_idle`."""
        return Lane(self, number, FALSE)

    def shuffled(self, value: Term, lane: Formula) -> Formula:
        return self.lanes.recognized(self.own(value), lane, self.lane(lane)(value))

    def ballot(self, condition: Term) -> Formula:
        if condition not in self._masks:
            self._masks[condition] = self._ballot(condition)
        return self._masks[condition]

    def _ballot(self, condition: Term) -> Formula:
        if condition is ACTIVE_AT_ENTRY:
            return self.lanes.active
        if (
            self.lanes.has_ballots
            and (mask := self.lanes.recognized_ballot(self.own(condition), self.idle(condition) & self.idle.is_idle))
            is not None
        ):
            self._own_bits[mask] = self.own(condition)
            return mask
        if not condition.varies:
            return select(self.own(condition), constant(-1, self.size), 0)
        if condition.primitive in _LOGIC:
            return _LOGIC[condition.primitive](*map(self.ballot, condition.operands))
        if condition.primitive is Primitive.LANE_BIT:
            return self.own(condition.operands[0])
        others, own = self.anything(self.size), self.own(condition)
        alike = self.lanes.active if self.lanes.is_uniform(own) else self.lanes.own_bit
        mask = self.leaf_masks[condition] = select(own, others | alike, others & ~alike)
        self._own_bits[mask] = own
        return mask

    def own_bit_of(self, mask: Formula) -> Formula:
        """It sees through logic on masks, so that the solver need not try each lane."""
        if mask not in self._own_bits:
            if mask.value in (0, (1 << self.size) - 1):
                bit = mask[0]
            elif mask.operation == "select":
                bit = select(mask.operands[0], *map(self.own_bit_of, mask.operands[1:]))
            elif mask.operation in ("and", "or", "xor", "not"):
                bit = _LOGIC[Primitive[mask.operation.upper()]](*map(self.own_bit_of, mask.operands))
            else:
                bit = (mask & self.lanes.own_bit).nonzero
            self._own_bits[mask] = bit
        return self._own_bits[mask]


class Lane:
    def __init__(self, wave: Wave, number: Formula, active_at_entry: Formula) -> None:
        self.wave, self.number = wave, number
        self._meanings: dict[Term, Formula] = {ACTIVE_AT_ENTRY: active_at_entry}
        self._was_off = active_at_entry is FALSE

    @property
    def is_idle(self) -> Formula:
        return ~self.wave.lanes.bit(self.wave.lanes.active, self.number)

    def give(self, term: Term, meaning: Formula) -> None:
        """Say what an input or a load holds in this lane."""
        self._meanings[term] = meaning

    def __call__(self, value: Value) -> Formula:
        return interpret(as_term(value), self._apply, self._meanings)

    def _apply(self, term: Term, *operands: Formula) -> Formula:
        wave, primitive = self.wave, term.primitive
        if self is not wave.own and (seen := self._as_seen_from_our_own(term)) is not None:
            return seen
        match primitive:
            case Primitive.INPUT:
                assert isinstance(term.parameter, Formula)
                return term.parameter
            case Primitive.LOADED:
                return wave.loaded[term.parameter]
            case Primitive.LANE:
                return self.number
            case Primitive.BALLOT:
                return wave.ballot(term.operands[0])
            case Primitive.LANE_BIT:
                return wave.own_bit_of(operands[0]) if self is wave.own else wave.lanes.bit(operands[0], self.number)
            case Primitive.SHUFFLE:
                return wave.shuffled(term.operands[0], operands[1])
        if primitive in _FLOAT_NAMES or primitive in (Primitive.SCALE, Primitive.CONVERT):
            result = _float_result(term, *operands)
            is_number = term.operands[0].dtype.kind != "f"
            return result if is_number else floats.with_any_nan(result, wave.anything(result.width))
        return _within_a_lane(term, *operands)

    def _as_seen_from_our_own(self, term: Term) -> Formula | None:
        wave = self.wave
        if not term.varies:
            return wave.own(term)
        if term in wave.leaf_masks:
            return wave.lanes.bit(wave.leaf_masks[term], self.number)
        if term.primitive in (Primitive.INPUT, Primitive.LOADED):
            theirs = wave.anything(_width(term))
            return theirs if self._was_off else select(self.number.equals(wave.own.number), wave.own(term), theirs)
        return None
