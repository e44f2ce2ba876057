"""The shape of each trial: its work-group, and which of the group's lanes are active."""

from typing import NamedTuple

import numpy as np

from wavecheck.backends.ir.group_sizes import MAX_GROUP, sizes_within
from wavecheck.backends.simt.sparse import Array
from wavecheck.harness.verify.aims import GroupAims

THREADS_A_TRIAL = 12  # on average, where an attribute forbids small groups
_LINES = [(64, 1, 1), (128, 1, 1), (37, 1, 1), (64, 1, 1), (70, 1, 1), (32, 1, 1), (64, 1, 1), (256, 1, 1), (17, 1, 1)]
_BOXES = [(8, 8, 1), (4, 4, 4), (5, 3, 2), (16, 4, 2), (1, 64, 1), (1, 2, 33), (64, 2, 1), (3, 1, 7)]
_HUGE = [(1024, 1, 1), (1, 520, 1), (1, 1, 520)]  # for the top bit of each id
MOST_LARGE = 112  # groups in one batch
ROOM_FOR_HUGE = 128  # trials
_SMALL_LINES = [(1, 1, 1), (1, 1, 1), (2, 1, 1), (1, 1, 1), (3, 1, 1)]
_SMALL_BOXES = [(1, 1, 1), (1, 2, 1), (2, 1, 1), (1, 1, 2), (2, 2, 1)]
_WHOLE_WAVES = [(64, 1, 1), (64, 1, 1), (8, 8, 1), (64, 1, 1), (128, 1, 1)]
_KINDS = 9  # of EXEC mask that callers take in turn. The last has two waves.
_CALLERS = [(64, 1, 1), (256, 1, 1), (16, 8, 4), (1024, 1, 1), (4, 32, 8), (2, 8, 64), (128, 1, 1)]


class Groups(NamedTuple):
    size: Array  # [3, trial]
    trial: Array  # [thread]
    item: Array


def kernel_groups(aims: GroupAims, trial_count: int) -> Groups:
    """Whole groups. Most are tiny, as a kernel's arguments vary only from one group to the next."""
    boxes = aims.has_boxes
    small = _SMALL_BOXES if boxes else _SMALL_LINES
    large = [size for pair in zip(_LINES, _BOXES, strict=False) for size in pair] if boxes else _LINES
    differ = aims.tells_items_apart or aims.has_barriers
    sizes = np.resize(small if differ else [*small, *[(1, 1, 1)] * 10], (trial_count, 3))
    # An odd stride, so that large groups meet every mix of inputs.
    chosen = np.arange(
        2, trial_count, max(9, trial_count // MOST_LARGE | 1) if differ else max(101, trial_count // 10 | 1)
    )
    sizes[chosen] = np.resize(large, (len(chosen), 3))
    # A compare-and-swap loop serves one work-item at a time.
    has_huge = aims.tells_items_apart and trial_count >= ROOM_FOR_HUGE and not aims.contends
    huge = _HUGE[: 3 if boxes else 1] if has_huge else []
    sizes[7 : 7 + len(huge)] = np.reshape(huge, (-1, 3))
    if aims.needs_whole_waves:
        sizes = np.resize(_WHOLE_WAVES, (trial_count, 3))
    if aims.has_barriers and (most := aims.size_limits[1]) < MAX_GROUP:
        # Triton states no other size, and its kernels exchange every value only in groups of that size.
        sizes[slice(None, None, 2) if aims.needs_whole_waves else chosen[::2]] = most, 1, 1
    sizes = sizes_within(aims.required_size, aims.size_limits, sizes)
    affordable = int(
        np.searchsorted(sizes.prod(axis=1).cumsum(), trial_count * THREADS_A_TRIAL + len(huge) * MAX_GROUP)
    )
    sizes = sizes[: max(affordable, 8)]
    totals = sizes.prod(axis=1)
    trial = np.repeat(np.arange(len(sizes)), totals)
    return Groups(sizes.T, trial, np.arange(len(trial)) - (totals.cumsum() - totals)[trial])


def caller_groups(aims: GroupAims, trial_count: int, random: np.random.Generator) -> Groups:
    """One or two waves of a caller's group, most with some lanes switched off."""
    sizes = sizes_within(aims.required_size, aims.size_limits, np.resize(_CALLERS, (trial_count, 3)))
    totals = sizes.prod(axis=1)[:, None]
    wave_size = aims.wave_size
    lanes = np.arange(2 * wave_size)
    lane = lanes % wave_size
    chance = random.random((trial_count, len(lanes)))
    some = random.integers(wave_size, size=(trial_count, 1))
    active = np.ones(chance.shape, bool)
    if not aims.needs_whole_waves:
        active[1::_KINDS] = chance[1::_KINDS] < 0.5
        active[2::_KINDS] = lane == some[2::_KINDS]
        active[3::_KINDS] = lane >= 2
        active[4::_KINDS] = chance[4::_KINDS] < 0.1
        active[5::_KINDS] = lane >= wave_size // 2
        active[6::_KINDS] = lane <= some[6::_KINDS]
        active[7::_KINDS] = lane == 0
    active[np.arange(trial_count) % _KINDS != _KINDS - 1, wave_size:] = False
    if (mask := aims.exec_mask) is not None:
        active = np.tile([mask >> each & 1 == 1 and each < wave_size for each in lanes.tolist()], (trial_count, 1))
    elif aims.sets_exec:
        active = lanes <= some
    firsts = wave_size * random.integers(np.maximum(totals // wave_size - 1, 1))
    active &= lanes < totals - firsts
    active[~active.any(axis=1), 0] = True
    places = np.flatnonzero(active)
    trial = places // len(lanes)
    return Groups(sizes.T, trial, firsts.take(trial) + places - trial * len(lanes))


def grid(aims: GroupAims, trial_count: int, random: np.random.Generator, tame: bool) -> tuple[Array, Array]:
    """Each trial's group id and group count, `[3, trial]`."""
    if aims.limits_grid:
        return np.zeros((3, trial_count), int), np.ones((3, trial_count), int)
    ids = random.integers(random.choice([1, 3] if tame else [1, 4, 4, 300, 65000], trial_count), size=(3, trial_count))
    return ids, ids + random.integers(1, 4, size=ids.shape)
