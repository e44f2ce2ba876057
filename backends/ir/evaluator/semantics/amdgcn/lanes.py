"""Votes, reductions and moves between the lanes of a wave."""

from collections.abc import Callable
from functools import partial

import numpy as np

from wavecheck.backends.errors import Unsupported
from wavecheck.backends.ir.evaluator.frame import Frame, Function, any_open, elementwise, immediate, operation
from wavecheck.backends.ir.evaluator.intervals import Interval
from wavecheck.backends.ir.evaluator.semantics import floats, integers, waves
from wavecheck.backends.ir.evaluator.semantics.latitude import float_operand, float_result
from wavecheck.backends.ir.evaluator.values import NOWHERE, Datum, Lanes, choose, each_member, undefined, union, zeros
from wavecheck.backends.ir.types import FloatType
from wavecheck.backends.simt.sparse import Array

# These switch lanes on for the computation of their operand, and the IR says nothing of the values in those lanes.
_WIDER_MODES = {f"amdgcn.{name}" for name in ("wwm", "strict.wwm", "strict.wqm", "softwqm")}
_INTEGER_PREDICATES = dict(enumerate(("eq", "ne", "ugt", "uge", "ult", "ule", "sgt", "sge", "slt", "sle"), 32))
_REDUCTIONS = {"add": np.add, "and": np.bitwise_and, "or": np.bitwise_or, "xor": np.bitwise_xor}
_EXTREMA = {"min": np.minimum, "max": np.maximum}
ROW = 16


def across_lanes(*names: str) -> Callable[[Function], Function]:
    """Register an operation whose result depends on which lanes are active."""

    def register(function: Function) -> Function:
        @operation(*(f"llvm.amdgcn.{name}" for name in names))
        def semantics(frame: Frame, *operands: Datum) -> Datum:
            result: Datum = function(frame, *operands)
            unsure = frame.has_unsure_company[None]
            if not frame.run.reach.intrinsics.isdisjoint(_WIDER_MODES):
                unsure = unsure | ~waves.is_whole_wave(frame)
            return each_member(lambda part: part.open_where(unsure), result)

        return function

    return register


@operation(*(f"llvm.{name}" for name in _WIDER_MODES), "llvm.amdgcn.set.inactive")
def in_active_lanes(frame: Frame, value: Datum, *_: Datum) -> Datum:
    return value


def _lanes_below(first: int, frame: Frame, mask: Lanes, addend: Lanes) -> Lanes:
    """Counts the bits of the mask, which stands for 32 lanes from `first`, that are below this lane."""
    below = (1 << np.clip(frame.run.threads.lane - first, 0, 32)) - 1
    count = Lanes.of(32, np.bitwise_count(mask.bits & below.astype(np.uint64))).open_where(any_open(mask))
    return integers.wrapping(np.add, count, addend)


elementwise("llvm.amdgcn.mbcnt.lo")(partial(_lanes_below, 0))
elementwise("llvm.amdgcn.mbcnt.hi")(partial(_lanes_below, 32))


@across_lanes("ballot")
def ballot(frame: Frame, condition: Lanes) -> Lanes:
    return waves.ballot(frame, condition, frame.width)


@across_lanes("icmp", "fcmp")
def compare(frame: Frame, left: Lanes, right: Lanes, predicate: Lanes) -> Datum:
    """The number is that of LLVM's predicate. Any other gives an undefined result."""
    number, is_float = immediate(predicate), isinstance(frame.operand_type(0), FloatType)
    if is_float and 0 < number < len(floats.PREDICATES) - 1:
        condition = floats.compared(frame, number, left, right)
    elif not is_float and number in _INTEGER_PREDICATES:
        condition = integers.compared(_INTEGER_PREDICATES[number], left, right)
    else:
        return undefined(frame.layout, frame.instruction.type)
    return waves.ballot(frame, condition.poison_where(union((left.poison, right.poison))), frame.width)


@elementwise("llvm.amdgcn.inverse.ballot")
def own_bit(frame: Frame, mask: Lanes) -> Lanes:
    frame.require_uniform(mask)
    return integers.moved(mask, 1, lambda bits: bits >> frame.run.threads.lane.astype(np.uint64) & 1)


def _reduce(combine: np.ufunc, signed: bool, frame: Frame, value: Lanes, strategy: Lanes) -> Lanes:
    return waves.reduce_lanes(frame, combine, value, signed)


for _name, _combine in (_REDUCTIONS | _EXTREMA).items():
    across_lanes(f"wave.reduce.{_name}")(partial(_reduce, _combine, True))
for _name, _combine in _EXTREMA.items():
    across_lanes(f"wave.reduce.u{_name}")(partial(_reduce, _combine, False))


@across_lanes("wave.reduce.sub")
def negated_sum(frame: Frame, value: Lanes, strategy: Lanes) -> Lanes:
    return integers.wrapping(np.subtract, Lanes.of(value.width, 0), waves.reduce_lanes(frame, np.add, value))


def _float_extremum(combine: np.ufunc, frame: Frame, value: Lanes, strategy: Lanes) -> Lanes:
    numbers = float_operand(frame, 0, value)
    low, high = (waves.over_active_lanes(frame, combine, end) for end in (numbers.low, numbers.high))
    result = (Interval.point(numbers.format, low) | Interval.point(numbers.format, high)).or_either_zero()
    return float_result(frame, result.or_anything(waves.in_any_lane(frame, numbers.nan)))


def _float_sum(sign: int, frame: Frame, value: Lanes, strategy: Lanes) -> Lanes:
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
    mask = waves.ballot(frame, Lanes.of(1, 1), 64)
    return Lanes.of(frame.width, mask.bits >> 32 * (name == ["exec_hi"]))


@across_lanes("readfirstlane")
def read_first_lane(frame: Frame, value: Datum) -> Datum:
    return each_member(lambda part: part.of_threads(frame.leaders), value)


@across_lanes("wave.shuffle")
def shuffle(frame: Frame, value: Lanes, lane: Lanes) -> Lanes:
    return waves.read_lanes(frame, value, waves.numbers_of(frame, lane)).open_where(any_open(lane))


@across_lanes("readlane")
def read_lane(frame: Frame, value: Lanes, lane: Lanes) -> Lanes:
    frame.require_uniform(lane)
    return shuffle(frame, value, lane)


@operation("llvm.amdgcn.writelane")
def write_lane(frame: Frame, value: Lanes, lane: Lanes, old: Lanes) -> Lanes:
    """The instruction ignores the mask, so aimed at an inactive lane it would destroy a caller's value."""
    frame.require_uniform(value)
    frame.require_uniform(lane)
    lanes = waves.numbers_of(frame, lane) % frame.run.threads.wave_size
    frame.stop_where(waves.fetch(frame, lane, lanes)[1] | lane.is_open, "write to an inactive lane")
    return choose((lanes == frame.run.threads.lane)[None], value, old)


def _addressed_lanes(frame: Frame, address: Lanes) -> tuple[Array, Array]:
    """The lanes that byte addresses name, and where that is unsure: from gfx10 a half wave cannot reach the other."""
    threads = frame.run.threads
    lanes = waves.numbers_of(frame, address) // 4 % threads.wave_size
    has_halves = len(frame.run.environment.processor) > len("gfx900")
    return lanes, address.is_open | has_halves & (lanes // 32 != threads.lane // 32)


@across_lanes("ds.bpermute")
def gather(frame: Frame, address: Lanes, value: Lanes) -> Lanes:
    lanes, unsure = _addressed_lanes(frame, address)
    return waves.read_lanes(frame, value, lanes).open_where(unsure)


@across_lanes("ds.permute")
def scatter(frame: Frame, address: Lanes, value: Lanes) -> Lanes:
    """Of lanes that aim at one place the highest wins, and a lane at which none aims gets 0."""
    (lanes, unsure), threads = _addressed_lanes(frame, address), frame.run.threads
    targets, senders = threads.in_lane(lanes), np.full(threads.count, -1)
    sending = np.flatnonzero(frame.active & (targets >= 0))
    np.maximum.at(senders, targets[sending], sending)
    received = choose(senders[None] >= 0, value.of_threads(senders), Lanes.of(32, 0))
    return received.open_where(waves.in_any_lane(frame, unsure))


def _within_quad(lane: Array, selectors: int) -> Array:
    return np.asarray(lane & ~3 | selectors >> 2 * (lane & 3) & 3)


@across_lanes("ds.swizzle")
def swizzle(frame: Frame, value: Lanes, control: Lanes) -> Lanes:
    lane, pattern = frame.run.threads.lane, immediate(control) & 0xFFFF
    if pattern >= 0xC000:
        raise Unsupported("the rotating and FFT modes of ds.swizzle")
    keep, add, flip = (pattern >> shift & 31 for shift in (0, 5, 10))
    sources = _within_quad(lane, pattern) if pattern & 0x8000 else (lane & (keep | 32) | add) ^ flip
    return waves.read_lanes(frame, value, sources)


def _dpp_sources(lane: Array, control: int) -> tuple[Array, Array]:
    """The lane that each reads, or -1 for none, and where sources disagree on that."""
    row, column, (kind, count) = lane - lane % ROW, lane % ROW, divmod(control, 16)
    if control < 0x100:
        return _within_quad(lane, control), NOWHERE
    columns = {
        0x10: column + count,
        0x11: column - count,
        0x12: (column - count) % ROW,
        0x15: count,
        0x16: column ^ count,
    }
    if kind in columns:
        return np.where((columns[kind] >= 0) & (columns[kind] < ROW), row + columns[kind], -1), NOWHERE
    across_rows = {0x130: lane + 1, 0x134: (lane + 1) % 64, 0x138: lane - 1, 0x13C: (lane - 1) % 64}
    across_rows |= {0x140: lane ^ 15, 0x141: lane ^ 7, 0x142: row - 1, 0x143: np.where(lane < 32, -1, 31)}
    if control not in across_rows:
        raise Unsupported("an unknown DPP control")
    return across_rows[control], (across_rows[control][None] < 0) & (control >= 0x142)


@across_lanes("update.dpp")
def update_dpp(
    frame: Frame, old: Lanes, value: Lanes, control: Lanes, rows: Lanes, banks: Lanes, zeroes: Lanes
) -> Lanes:
    lane = frame.run.threads.lane
    sources, unsure = _dpp_sources(lane, immediate(control))
    fetched, missing = waves.fetch(frame, value, sources)
    substitute = zeros(frame.layout, frame.instruction.type) if immediate(zeroes) else old
    assert isinstance(substitute, Lanes)
    enabled = immediate(rows) >> lane // ROW & immediate(banks) >> lane % ROW // 4 & 1
    return choose(enabled[None] != 0, choose(missing, substitute, fetched).open_where(unsure), old)


@across_lanes("mov.dpp")
def move_dpp(frame: Frame, value: Lanes, *controls: Lanes) -> Lanes:
    return update_dpp(frame, value.open_where(~NOWHERE), value, *controls)


@across_lanes("mov.dpp8")
def move_within_eight(frame: Frame, value: Lanes, selectors: Lanes) -> Lanes:
    lane = frame.run.threads.lane
    return waves.read_lanes(frame, value, lane & ~7 | immediate(selectors) >> 3 * (lane & 7) & 7)


def _permute_rows(flip: int, frame: Frame, old: Lanes, value: Lanes, low: Lanes, high: Lanes, *_: Lanes) -> Lanes:
    frame.require_uniform(low)
    frame.require_uniform(high)
    lane = frame.run.threads.lane
    column = waves.numbers_of(frame, choose(lane[None] & 8 != 0, high, low)) >> 4 * (lane & 7) & 15
    return waves.read_lanes(frame, value, (lane & ~15 ^ flip) + column).open_where(any_open(low, high))


across_lanes("permlane16")(partial(_permute_rows, 0))
across_lanes("permlanex16")(partial(_permute_rows, ROW))


@across_lanes("permlane64")
def swap_halves(frame: Frame, value: Lanes) -> Lanes:
    threads = frame.run.threads
    return waves.read_lanes(frame, value, (threads.lane ^ 32) % threads.wave_size)
