"""The shape of each trial: its work-group, and which of the group's lanes are active."""

from math import prod
from typing import NamedTuple

import numpy as np

from wavecheck.backends.ir.model import Function, Instruction, Scalar
from wavecheck.backends.simt.sparse import Array
from wavecheck.harness.verify.survey import ATOMIC_OPCODES, Survey

MAX_GROUP = 1024
THREADS_A_TRIAL = 12  # on average, where an attribute forbids small groups
_LINES = [(64, 1, 1), (128, 1, 1), (37, 1, 1), (64, 1, 1), (70, 1, 1), (32, 1, 1), (64, 1, 1), (256, 1, 1), (17, 1, 1)]
_BOXES = [(8, 8, 1), (4, 4, 4), (5, 3, 2), (16, 4, 2), (1, 64, 1), (1, 2, 33), (64, 2, 1), (3, 1, 7)]
_HUGE = [(1024, 1, 1), (1, 520, 1), (1, 1, 520)]  # for the top bit of each id
MOST_LARGE = 112  # groups in one batch
ROOM_FOR_HUGE = 128  # trials
_SMALL_LINES = [(1, 1, 1), (1, 1, 1), (2, 1, 1), (1, 1, 1), (3, 1, 1)]
_SMALL_BOXES = [(1, 1, 1), (1, 2, 1), (2, 1, 1), (1, 1, 2), (2, 2, 1)]
_WHOLE_WAVES = [(64, 1, 1), (64, 1, 1), (8, 8, 1), (64, 1, 1), (128, 1, 1)]
_CALLERS = [(64, 1, 1), (256, 1, 1), (16, 8, 4), (1024, 1, 1), (4, 32, 8), (2, 8, 64), (128, 1, 1)]


class Groups(NamedTuple):
    size: Array  # [3, trial]
    trial: Array  # [thread]
    item: Array


def _numbers(text: str) -> list[int]:
    return [min(max(int(each), 1), MAX_GROUP) for each in text.split(",") if each.strip().isdigit()]


def _required_size(function: Function) -> tuple[int, ...] | None:
    if "nvvm.reqntid" in function.attributes:
        return (*_numbers(function.attributes["nvvm.reqntid"]), 1, 1, 1)[:3]
    sizes = function.metadata.get("reqd_work_group_size")
    if not isinstance(sizes, list):
        return None
    return tuple(each.bits for each in sizes if isinstance(each, Scalar))


def _size_limits(function: Function) -> tuple[int, int]:
    low, _, high = function.attributes.get("amdgpu-flat-work-group-size", "").partition(",")
    if low.strip().isdigit() and high.strip().isdigit() and 0 < int(low) <= int(high) <= MAX_GROUP:
        return int(low), int(high)
    return 1, min(prod(_numbers(function.attributes.get("nvvm.maxntid", "")) or [MAX_GROUP]), MAX_GROUP)


def _allowed(function: Function, sizes: Array) -> Array:
    """The wished sizes `[trial, 3]`, with those that the function's attributes forbid replaced."""
    required = _required_size(function)
    if required:
        return np.tile(required, (len(sizes), 1))
    low, high = _size_limits(function)
    totals = sizes.prod(axis=1)
    lines = np.stack([totals.clip(low, high), np.ones_like(totals), np.ones_like(totals)], axis=1)
    return np.where(((totals < low) | (totals > high))[:, None], lines, sizes)


def kernel_groups(survey: Survey, trial_count: int) -> Groups:
    """Whole groups. Most are tiny, as a kernel's arguments vary only from one group to the next."""
    boxes = any(name.endswith((".y", ".z")) for name in survey.reach.intrinsics) or bool(survey.reach.open_calls)
    small = _SMALL_BOXES if boxes else _SMALL_LINES
    large = [size for pair in zip(_LINES, _BOXES, strict=False) for size in pair] if boxes else _LINES
    differ = survey.tells_items_apart or survey.has_barriers
    sizes = np.resize(small if differ else [*small, *[(1, 1, 1)] * 10], (trial_count, 3))
    # An odd stride, so that large groups meet every mix of inputs.
    chosen = np.arange(
        2, trial_count, max(9, trial_count // MOST_LARGE | 1) if differ else max(101, trial_count // 10 | 1)
    )
    sizes[chosen] = np.resize(large, (len(chosen), 3))
    contended = survey.reach.opcodes & ATOMIC_OPCODES  # a compare-and-swap loop serves one work-item at a time
    huge = (
        _HUGE[: 3 if boxes else 1]
        if survey.tells_items_apart and trial_count >= ROOM_FOR_HUGE and not contended
        else []
    )
    sizes[7 : 7 + len(huge)] = np.reshape(huge, (-1, 3))
    if survey.needs_whole_waves:
        sizes = np.resize(_WHOLE_WAVES, (trial_count, 3))
    sizes = _allowed(survey.function, sizes)
    affordable = int(
        np.searchsorted(sizes.prod(axis=1).cumsum(), trial_count * THREADS_A_TRIAL + len(huge) * MAX_GROUP)
    )
    sizes = sizes[: max(affordable, 8)]
    totals = sizes.prod(axis=1)
    trial = np.repeat(np.arange(len(sizes)), totals)
    return Groups(sizes.T, trial, np.arange(len(trial)) - (totals.cumsum() - totals)[trial])


def caller_groups(survey: Survey, trial_count: int, wave_size: int, random: np.random.Generator) -> Groups:
    """One or two waves of a caller's group, most with some lanes switched off."""
    sizes = _allowed(survey.function, np.resize(_CALLERS, (trial_count, 3)))
    totals = sizes.prod(axis=1)[:, None]
    lanes = np.arange(2 * wave_size)
    lane, kind = lanes % wave_size, np.arange(trial_count)[:, None] % 9
    chance = random.random((trial_count, len(lanes)))
    some = random.integers(wave_size, size=(trial_count, 1))
    masks = [
        lane >= 0,
        chance < 0.5,
        lane == some,
        lane >= 2,
        chance < 0.1,
        lane >= wave_size // 2,
        lane <= some,
        lane == 0,
    ]
    active = np.select([kind == index for index in range(len(masks))], masks, True) | survey.needs_whole_waves
    active &= (lanes < wave_size) | (kind == len(masks))
    match survey.initial_exec:
        case Instruction(operands=[Scalar(bits=mask)]):
            active = np.tile([mask >> each & 1 == 1 and each < wave_size for each in lanes.tolist()], (trial_count, 1))
        case Instruction():
            active = lanes <= some
    items = lanes + wave_size * random.integers(np.maximum(totals // wave_size - 1, 1))
    active &= items < totals
    active[~active.any(axis=1), 0] = True
    trial, column = np.nonzero(active)
    return Groups(sizes.T, trial, items[trial, column])


def grid(function: Function, trial_count: int, random: np.random.Generator, tame: bool) -> tuple[Array, Array]:
    """Each trial's group id and group count, `[3, trial]`."""
    if "amdgpu-max-num-workgroups" in function.attributes:
        return np.zeros((3, trial_count), int), np.ones((3, trial_count), int)
    ids = random.integers(random.choice([1, 3] if tame else [1, 4, 4, 300, 65000], trial_count), size=(3, trial_count))
    return ids, ids + random.integers(1, 4, size=ids.shape)
