"""What the cross-lane intrinsics of all targets are made of."""

import numpy as np

from wavecheck.backends.ir.evaluator.frame import Frame
from wavecheck.backends.ir.evaluator.values import Elements, stretch, wrap
from wavecheck.backends.simt.sparse import Array

# For atomics too. Only `min` and `max` care that their operands are signed.
REDUCTIONS: dict[str, np.ufunc] = {"add": np.add, "and": np.bitwise_and, "or": np.bitwise_or, "xor": np.bitwise_xor}
REDUCTIONS |= {"min": np.minimum, "max": np.maximum, "umin": np.minimum, "umax": np.maximum}


def by_thread(frame: Frame, array: Array) -> Array:
    """A scalar's array, with one entry for each thread."""
    return np.asarray(stretch(array, (1, frame.run.threads.count))[0])


def numbers_of(frame: Frame, value: Elements) -> Array:
    return by_thread(frame, value.bits).astype(np.int64)


def in_any_lane(frame: Frame, condition: Array) -> Array:
    """`[1, thread]`: whether the condition holds in some active lane of the thread's wave."""
    return frame.run.threads.across_wave(np.logical_or, by_thread(frame, condition) & frame.active)[None]


def is_whole_wave(frame: Frame) -> Array:
    threads = frame.run.threads
    return np.asarray(threads.across_wave(np.add, frame.active.astype(np.int64)) == threads.wave_size)[None]


def require_whole_wave(frame: Frame, operation: str) -> None:
    frame.run.needs_whole_waves = True
    frame.stop_where(~is_whole_wave(frame), f"{operation} in part of a wave")


def fetch(frame: Frame, value: Elements, lanes: Array) -> tuple[Elements, Array]:
    """The value in a lane that each thread names, and where there is no such active lane."""
    sources = frame.run.threads.in_lane(lanes)
    return value.of_threads(sources), ((sources < 0) | ~frame.active[sources])[None]


def read_lanes(frame: Frame, value: Elements, lanes: Array) -> Elements:
    """The IR has no values in inactive lanes."""
    fetched, missing = fetch(frame, value, lanes)
    return fetched.open_where(missing)


def ballot(frame: Frame, condition: Elements, width: int) -> Elements:
    """A bit for each active lane in which the condition holds."""
    threads = frame.run.threads

    def gathered(bits: Array) -> Array:
        own = (by_thread(frame, bits) * frame.active) << threads.lane.astype(np.uint64)
        return wrap(threads.across_wave(np.bitwise_or, own)[None], width)

    return Elements(width, gathered(condition.bits), None if condition.open is None else gathered(condition.open))


def over_active_lanes(frame: Frame, combine: np.ufunc, values: Array) -> Array:
    """`[1, thread]`: the values of the active lanes in the thread's wave, combined."""
    active, waves = np.flatnonzero(frame.arrived), frame.run.threads.wave
    starts = np.flatnonzero(np.diff(waves[active], prepend=-1))
    totals = combine.reduceat(by_thread(frame, values)[active], starts)
    return np.asarray(totals.take(waves[active[starts]].searchsorted(waves), mode="clip"))[None]


def reduce_lanes(frame: Frame, name: str, value: Elements) -> Elements:
    total = over_active_lanes(frame, REDUCTIONS[name], value.bits if name[0] == "u" else value.signed())
    return Elements.of(value.width, total).open_where(in_any_lane(frame, value.is_open))


def single_converged_waves(frame: Frame) -> Array:
    """By trial: whether it is one wave, all of whose threads are here."""
    threads = frame.run.threads
    first_wave = threads.wave[threads.trial.searchsorted(threads.trial)]
    return ~threads.any_in_trial(~frame.active | (threads.wave != first_wave))
