"""Moves between the lanes of a wave."""

from functools import partial

import numpy as np

from wavecheck.backends.errors import Unsupported
from wavecheck.backends.ir.evaluator.frame import Frame, any_open, immediate, operation
from wavecheck.backends.ir.evaluator.semantics import waves
from wavecheck.backends.ir.evaluator.semantics.amdgcn.votes import across_lanes
from wavecheck.backends.ir.evaluator.values import NOWHERE, Datum, Elements, choose, each_member, zeros
from wavecheck.backends.simt.sparse import Array

ROW = 16


@across_lanes("readfirstlane")
def read_first_lane(frame: Frame, value: Datum) -> Datum:
    return each_member(lambda part: part.of_threads(frame.leaders), value)


@across_lanes("wave.shuffle")
def shuffle(frame: Frame, value: Elements, lane: Elements) -> Elements:
    return waves.read_lanes(frame, value, waves.numbers_of(frame, lane)).open_where(any_open(lane))


@across_lanes("readlane")
def read_lane(frame: Frame, value: Elements, lane: Elements) -> Elements:
    frame.require_uniform(lane)
    return shuffle(frame, value, lane)


@operation("llvm.amdgcn.writelane")
def write_lane(frame: Frame, value: Elements, lane: Elements, old: Elements) -> Elements:
    """The instruction ignores the mask, so aimed at an inactive lane it would destroy a caller's value."""
    frame.require_uniform(value)
    frame.require_uniform(lane)
    lanes = waves.numbers_of(frame, lane) % frame.run.threads.wave_size
    frame.stop_where(waves.fetch(frame, lane, lanes)[1] | lane.is_open, "write to an inactive lane")
    return choose((lanes == frame.run.threads.lane)[None], value, old)


def _addressed_lanes(frame: Frame, address: Elements) -> tuple[Array, Array]:
    """The lanes that byte addresses name, and where that is unsure: some half waves cannot reach the other."""
    threads = frame.run.threads
    lanes = waves.numbers_of(frame, address) // 4 % threads.wave_size
    has_halves = "wave-wide-bpermute" not in frame.run.environment.traits
    return lanes, address.is_open | has_halves & (lanes // 32 != threads.lane // 32)


@across_lanes("ds.bpermute", "ds.bpermute.fi.b32")
def gather(frame: Frame, address: Elements, value: Elements) -> Elements:
    lanes, unsure = _addressed_lanes(frame, address)
    return waves.read_lanes(frame, value, lanes).open_where(unsure)


@across_lanes("ds.permute")
def scatter(frame: Frame, address: Elements, value: Elements) -> Elements:
    """Of lanes that aim at one place the highest wins, and a lane at which none aims gets 0."""
    (lanes, unsure), threads = _addressed_lanes(frame, address), frame.run.threads
    targets, senders = threads.in_lane(lanes), np.full(threads.count, -1)
    sending = np.flatnonzero(frame.active & (targets >= 0))
    np.maximum.at(senders, targets[sending], sending)
    received = choose(senders[None] >= 0, value.of_threads(senders), Elements.of(32, 0))
    return received.open_where(waves.in_any_lane(frame, unsure))


def _within_quad(lane: Array, selectors: int) -> Array:
    return np.asarray(lane & ~3 | selectors >> 2 * (lane & 3) & 3)


@across_lanes("ds.swizzle")
def swizzle(frame: Frame, value: Elements, control: Elements) -> Elements:
    lane, pattern = frame.run.threads.lane, immediate(control) & 0xFFFF
    if pattern >= 0xC000:
        raise Unsupported("the rotating and FFT modes of ds.swizzle")
    keep, add, flip = (pattern >> shift & 31 for shift in (0, 5, 10))
    sources = _within_quad(lane, pattern) if pattern & 0x8000 else (lane & (keep | 32) | add) ^ flip
    return waves.read_lanes(frame, value, sources)


def dpp_sources(lane: Array, control: int) -> tuple[Array, Array]:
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
    frame: Frame, old: Elements, value: Elements, control: Elements, rows: Elements, banks: Elements, zeroes: Elements
) -> Elements:
    lane = frame.run.threads.lane
    sources, unsure = dpp_sources(lane, immediate(control))
    fetched, missing = waves.fetch(frame, value, sources)
    substitute = zeros(frame.layout, frame.instruction.type) if immediate(zeroes) else old
    assert isinstance(substitute, Elements)
    enabled = immediate(rows) >> lane // ROW & immediate(banks) >> lane % ROW // 4 & 1
    return choose(enabled[None] != 0, choose(missing, substitute, fetched).open_where(unsure), old)


@across_lanes("mov.dpp")
def move_dpp(frame: Frame, value: Elements, *controls: Elements) -> Elements:
    return update_dpp(frame, value.open_where(~NOWHERE), value, *controls)


@across_lanes("mov.dpp8")
def move_within_eight(frame: Frame, value: Elements, selectors: Elements) -> Elements:
    lane = frame.run.threads.lane
    return waves.read_lanes(frame, value, lane & ~7 | immediate(selectors) >> 3 * (lane & 7) & 7)


def _permute_rows(
    flip: int, frame: Frame, old: Elements, value: Elements, low: Elements, high: Elements, *_: Elements
) -> Elements:
    frame.require_uniform(low)
    frame.require_uniform(high)
    lane = frame.run.threads.lane
    column = waves.numbers_of(frame, choose(lane[None] & 8 != 0, high, low)) >> 4 * (lane & 7) & 15
    return waves.read_lanes(frame, value, (lane & ~15 ^ flip) + column).open_where(any_open(low, high))


def _permute_rows_by_lane(
    flip: int, frame: Frame, old: Elements, value: Elements, choice: Elements, *_: Elements
) -> Elements:
    lanes = (frame.run.threads.lane & ~15 ^ flip) + waves.numbers_of(frame, choice) % ROW
    return waves.read_lanes(frame, value, lanes).open_where(choice.is_open)


def _swap_runs(length: int, frame: Frame, first: Elements, second: Elements, *_: Elements) -> Datum:
    """The odd runs of lanes in the first value change places with the even ones in the second."""
    lane = frame.run.threads.lane
    is_odd, partners = (lane // length % 2 == 1)[None], lane ^ length
    from_first, from_second = (waves.read_lanes(frame, each, partners) for each in (first, second))
    return choose(is_odd, from_second, first), choose(is_odd, second, from_first)


across_lanes("permlane16.var")(partial(_permute_rows_by_lane, 0))
across_lanes("permlanex16.var")(partial(_permute_rows_by_lane, ROW))
across_lanes("permlane16.swap")(partial(_swap_runs, ROW))
across_lanes("permlane32.swap")(partial(_swap_runs, 2 * ROW))
across_lanes("permlane16")(partial(_permute_rows, 0))
across_lanes("permlanex16")(partial(_permute_rows, ROW))


@across_lanes("permlane64")
def swap_halves(frame: Frame, value: Elements) -> Elements:
    threads = frame.run.threads
    return waves.read_lanes(frame, value, threads.lane ^ 32)  # in wave32 the instruction writes nothing
