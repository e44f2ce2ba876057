"""Votes and reductions over the active lanes of a wave."""

from collections.abc import Callable
from functools import partial

import numpy as np

from wavecheck.backends.ir.evaluator.frame import Frame, Function, any_open, elementwise, immediate, operation
from wavecheck.backends.ir.evaluator.intervals import Interval
from wavecheck.backends.ir.evaluator.semantics import floats, integers, waves
from wavecheck.backends.ir.evaluator.semantics.latitude import float_operand, float_result
from wavecheck.backends.ir.evaluator.semantics.wider_modes import may_have_more_lanes
from wavecheck.backends.ir.evaluator.values import Datum, Elements, each_member, undefined, union
from wavecheck.backends.ir.types import FloatType

INTEGER_PREDICATES = dict(enumerate(("eq", "ne", "ugt", "uge", "ult", "ule", "sgt", "sge", "slt", "sle"), 32))


def across_lanes(*names: str) -> Callable[[Function], Function]:
    """Register an operation whose result depends on which lanes are active."""

    def register(function: Function) -> Function:
        @operation(*(f"llvm.amdgcn.{name}" for name in names))
        def semantics(frame: Frame, *operands: Datum) -> Datum:
            result: Datum = function(frame, *operands)
            unsure = frame.has_unsure_convergence[None] | may_have_more_lanes(frame)
            return each_member(lambda part: part.open_where(unsure), result)

        return function

    return register


def _lanes_below(first: int, frame: Frame, mask: Elements, addend: Elements) -> Elements:
    """Counts the bits of the mask, which stands for 32 lanes from `first`, that are below this lane."""
    below = (1 << np.clip(frame.run.threads.lane - first, 0, 32)) - 1
    count = Elements.of(32, np.bitwise_count(mask.bits & below.astype(np.uint64))).open_where(any_open(mask))
    return integers.wrapping(np.add, count, addend)


elementwise("llvm.amdgcn.mbcnt.lo")(partial(_lanes_below, 0))
elementwise("llvm.amdgcn.mbcnt.hi")(partial(_lanes_below, 32))


@across_lanes("ballot")
def ballot(frame: Frame, condition: Elements) -> Elements:
    return waves.ballot(frame, condition, frame.width)


@across_lanes("icmp", "fcmp")
def compare(frame: Frame, left: Elements, right: Elements, predicate: Elements) -> Datum:
    """The number is that of LLVM's predicate. Any other gives an undefined result."""
    number, is_float = immediate(predicate), isinstance(frame.operand_type(0), FloatType)
    if is_float and 0 < number < len(floats.PREDICATES) - 1:
        condition = floats.compared(frame, number, left, right)
    elif not is_float and number in INTEGER_PREDICATES:
        condition = integers.compared(INTEGER_PREDICATES[number], left, right)
    else:
        return undefined(frame.layout, frame.instruction.type)
    return waves.ballot(frame, condition.poison_where(union((left.poison, right.poison))), frame.width)


@elementwise("llvm.amdgcn.inverse.ballot")
def own_bit(frame: Frame, mask: Elements) -> Elements:
    frame.require_uniform(mask)
    return integers.moved(mask, 1, lambda bits: bits >> frame.run.threads.lane.astype(np.uint64) & 1)


def _reduce(name: str, frame: Frame, value: Elements, strategy: Elements) -> Elements:
    return waves.reduce_lanes(frame, name, value)


for _name in waves.REDUCTIONS:
    across_lanes(f"wave.reduce.{_name}")(partial(_reduce, _name))


@across_lanes("wave.reduce.sub")
def negated_sum(frame: Frame, value: Elements, strategy: Elements) -> Elements:
    return integers.wrapping(np.subtract, Elements.of(value.width, 0), waves.reduce_lanes(frame, "add", value))


def _float_extremum(combine: np.ufunc, frame: Frame, value: Elements, strategy: Elements) -> Elements:
    numbers = float_operand(frame, 0, value)
    low, high = (waves.over_active_lanes(frame, combine, end) for end in (numbers.low, numbers.high))
    result = (Interval.point(numbers.format, low) | Interval.point(numbers.format, high)).or_either_zero()
    return float_result(frame, result.or_anything(waves.in_any_lane(frame, numbers.nan)))


def _float_sum(sign: int, frame: Frame, value: Elements, strategy: Elements) -> Elements:
    numbers = float_operand(frame, 0, value)
    low, high, scale = (
        waves.over_active_lanes(frame, np.add, each) for each in (numbers.low, numbers.high, numbers.magnitude)
    )
    total = floats.sum_in_any_order(numbers.format, low, high, scale, frame.run.threads.wave_size)
    return float_result(frame, (total if sign > 0 else -total).or_anything(waves.in_any_lane(frame, numbers.nan)))


across_lanes("wave.reduce.fmin")(partial(_float_extremum, np.minimum))
across_lanes("wave.reduce.fmax")(partial(_float_extremum, np.maximum))
across_lanes("wave.reduce.fadd")(partial(_float_sum, 1))
across_lanes("wave.reduce.fsub")(partial(_float_sum, -1))


@operation("llvm.read_register")
def read_register(frame: Frame) -> Datum:
    """The execution mask is the only register whose value the IR decides, and only while no lane has branched."""
    (name,) = frame.metadata_arguments
    known = [["exec_lo"], ["exec_hi"], ["exec"]] if frame.run.threads.wave_size == 64 else [["exec_lo"]]
    if name not in known or len(frame.function.blocks) > 1:
        return undefined(frame.layout, frame.instruction.type)
    mask = waves.ballot(frame, Elements.of(1, 1), 64)
    return Elements.of(frame.width, mask.bits >> 32 * (name == ["exec_hi"]))
