"""Moves between the lanes of a wave, and votes among them."""

from collections.abc import Iterable
from dataclasses import replace
from functools import partial

import numpy as np

from wavecheck.backends.errors import Unsupported
from wavecheck.backends.ir.evaluator.semantics.amdgcn.permutes import dpp_sources
from wavecheck.backends.ir.evaluator.semantics.amdgcn.votes import INTEGER_PREDICATES
from wavecheck.backends.ir.evaluator.semantics.floats import PREDICATES
from wavecheck.backends.ir.evaluator.semantics.wider_modes import switches_lanes
from wavecheck.backends.ir.symbolic import floats, integers
from wavecheck.backends.ir.symbolic.thread import Thread, elementwise, operation
from wavecheck.backends.ir.symbolic.values import ADDRESS_OF_ALLOCA, Element, Value, chosen
from wavecheck.backends.ir.types import FloatType
from wavecheck.backends.smt.formulas import FALSE, Formula, concat, constant, fields_of, lookup, population, select
from wavecheck.backends.smt.lanes import Lanes


def _together(thread: Thread) -> Lanes:
    """Formulas can speak of the other lanes only where just those are active that were at entry."""
    if switches_lanes(thread.reach) or not thread.lanes.is_uniform(thread.reached):
        raise Unsupported("a cross-lane intrinsic where lanes may have gone apart")
    return thread.lanes


def _bits_for_all(thread: Thread, x: Element) -> Formula:
    """What is undefined may be so in any lane. Its bits are taken as they happen to be."""
    if x.is_on_stack:
        raise Unsupported(ADDRESS_OF_ALLOCA)
    thread.doubt(x.poison)
    return thread.bits(x)


def _read(thread: Thread, value: Value, lane: Formula) -> Value:
    """If that lane is active. Elements of 16 bits travel in pairs."""
    lanes, bits = _together(thread), [_bits_for_all(thread, each) for each in value]
    if all(each.width == 16 for each in bits):
        return [Element.of(each) for each in fields_of(lanes.read(concat(*bits), lane), 16)]
    return [Element.of(lanes.read(each, lane)) for each in bits]


def _in_lane(thread: Thread, value: Value, lane: Formula) -> Value:
    """An inactive lane may hold anything."""
    is_active = thread.lanes.bit(thread.lanes.active, lane)
    return [replace(each, open=select(is_active, each.open, -1)) for each in _read(thread, value, lane)]


def _is_uniform(thread: Thread, value: Value) -> bool:
    return all(thread.lanes.is_uniform(concat(each.bits, each.poison, each.open)) for each in value)


@operation("amdgcn.readfirstlane")
def read_first_lane(thread: Thread, value: Value) -> Value:
    return value if _is_uniform(thread, value) else _read(thread, value, thread.lanes.first)


def _scalar(thread: Thread, value: Value) -> Formula:
    """An operand on which the lanes must agree."""
    return _bits_for_all(thread, read_first_lane(thread, value)[0])


@operation("amdgcn.readlane")
def read_lane(thread: Thread, value: Value, lanes: Value) -> Value:
    lane = _scalar(thread, lanes) & thread.lanes.size - 1
    return _in_lane(thread, value, lane)


@operation("amdgcn.writelane")
def write_lane(thread: Thread, value: Value, lanes: Value, old: Value) -> Value:
    """The instruction ignores the mask, so aimed at an inactive lane it would destroy a caller's value."""
    lane, together = _scalar(thread, lanes) & thread.lanes.size - 1, _together(thread)
    thread.assume(together.bit(together.active, lane))
    return [chosen(lane.equals(together.own), *pair) for pair in zip(read_first_lane(thread, value), old, strict=True)]


def _by_lane(thread: Thread, table: Iterable[int], width: int = 32) -> Formula:
    return lookup(thread.lanes.own, map(int, table), width)


@operation("amdgcn.update.dpp")
def update_dpp(thread: Thread, old: Value, value: Value, *controls: Value) -> Value:
    (control, rows, banks, zeroes), lanes = map(thread.immediate, controls), thread.lanes
    numbers = np.arange(lanes.size)
    sources, unsure = dpp_sources(numbers, control)
    source = _by_lane(thread, sources % lanes.size)
    is_there = _by_lane(thread, (sources >= 0) & (sources < lanes.size), 1) & lanes.bit(lanes.active, source)
    is_unsure = _by_lane(thread, np.broadcast_to(unsure[0], lanes.size), 1)
    is_enabled = _by_lane(thread, rows >> numbers // 16 & banks >> numbers % 16 // 4 & 1, 1)

    def updated(before: Element, x: Element) -> Element:
        fetched = chosen(is_there, x, Element.of(x.bits & 0) if zeroes else before)
        return chosen(is_enabled, chosen(is_unsure, Element.undefined(x.bits.width), fetched), before)

    return list(map(updated, old, _read(thread, value, source)))


@operation("amdgcn.mov.dpp")
def move_dpp(thread: Thread, value: Value, *controls: Value) -> Value:
    return update_dpp(thread, [Element.undefined(each.bits.width) for each in value], value, *controls)


@operation("amdgcn.mov.dpp8")
def move_within_eight(thread: Thread, value: Value, selectors: Value) -> Value:
    sources = (lane & ~7 | thread.immediate(selectors) >> 3 * (lane & 7) & 7 for lane in range(thread.lanes.size))
    source = _by_lane(thread, sources)
    return _in_lane(thread, value, source)


def _permute_rows(flip: int, thread: Thread, old: Value, value: Value, low: Value, high: Value, *_: Value) -> Value:
    own, selectors = thread.lanes.own, concat(_scalar(thread, low), _scalar(thread, high))
    column = (selectors >> (own[:4].resized(64) << 2))[:4]
    return _in_lane(thread, value, concat(column, own[4:] ^ flip))


operation("amdgcn.permlane16")(partial(_permute_rows, 0))
operation("amdgcn.permlanex16")(partial(_permute_rows, 1))


@operation("amdgcn.ds.bpermute")
def gather(thread: Thread, address: Value, value: Value) -> Value:
    """Some half waves cannot reach the other."""
    lanes = thread.lanes
    source = thread.bits(address[0]) >> 2 & lanes.size - 1
    is_unsure = FALSE if "wave-wide-bpermute" in thread.traits else source[5] ^ lanes.own[5]
    return [chosen(is_unsure, Element.undefined(32), *_in_lane(thread, value, source)).poisoned(address[0].poison)]


def _lanes_below(first: int, thread: Thread, mask: Element, addend: Element) -> Element:
    """Counts the bits of the mask, which stands for 32 lanes from `first`, that are below this lane."""
    below = (thread.lanes.own_bit.resized(64) - 1)[first : first + 32]
    return Element.of(population(thread.bits(mask) & below) + thread.bits(addend))


elementwise("amdgcn.mbcnt.lo")(partial(_lanes_below, 0))
elementwise("amdgcn.mbcnt.hi")(partial(_lanes_below, 32))


@operation("amdgcn.ballot")
def ballot(thread: Thread, condition: Value) -> Value:
    return [Element.of(_together(thread).ballot(_bits_for_all(thread, condition[0])).resized(thread.width))]


@operation("amdgcn.icmp", "amdgcn.fcmp")
def compare(thread: Thread, left: Value, right: Value, predicate: Value) -> Value:
    """The number is that of LLVM's predicate. Any other gives an undefined result."""
    number, is_float = thread.immediate(predicate), isinstance(thread.instruction.operands[0].type, FloatType)
    if is_float and 0 < number < len(PREDICATES) - 1:
        condition = floats.compared(PREDICATES[number], *(floats.float_operand(thread, *x) for x in (left, right)))
    elif not is_float and number in INTEGER_PREDICATES:
        condition = integers.compared(INTEGER_PREDICATES[number], thread.bits(*left), thread.bits(*right))
    else:
        return [Element.undefined(thread.width)]
    return ballot(thread, [Element.of(condition, left[0].poison | right[0].poison)])


@operation("amdgcn.inverse.ballot")
def own_bit(thread: Thread, mask: Value) -> Value:
    return [Element.of((_scalar(thread, mask).resized(thread.lanes.size) & thread.lanes.own_bit).nonzero)]


def _regrouped_mask(group: int, copies: int, thread: Thread, mask: Value) -> Value:
    """Each group of bits gives `copies` bits, set if any of it is."""
    bits = (each.nonzero for each in fields_of(_scalar(thread, mask), group) for _ in range(copies))
    return [Element.of(concat(*bits).resized(thread.width))]


operation("amdgcn.s.bitreplicate")(partial(_regrouped_mask, 1, 2))
operation("amdgcn.s.quadmask")(partial(_regrouped_mask, 4, 1))
operation("amdgcn.s.wqm")(partial(_regrouped_mask, 4, 4))


@operation(*(f"amdgcn.wave.reduce.{name}" for name in ("min", "max", "umin", "umax", "and", "or")))
def reduce_equal_values(thread: Thread, value: Value, strategy: Value) -> Value:
    if not _is_uniform(thread, value):
        raise Unsupported("a reduction over lanes that may differ")
    return value


@operation(
    "amdgcn.wqm", "amdgcn.softwqm", "amdgcn.strict.wqm", "amdgcn.wwm", "amdgcn.strict.wwm", "amdgcn.set.inactive"
)
def in_own_lane(thread: Thread, value: Value, *_: Value) -> Value:
    """Only a cross-lane intrinsic could tell that they switch other lanes on."""
    return value


operation("amdgcn.wavefrontsize")(lambda thread: [Element.of(constant(thread.lanes.size, 32))])
