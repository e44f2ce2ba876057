"""The work-group sizes that a function's attributes allow."""

from math import prod

import numpy as np

from wavecheck.backends.ir.model import Function, Scalar
from wavecheck.backends.simt.masks import Array

MAX_GROUP = 1024


def _numbers(text: str) -> list[int]:
    return [min(max(int(each), 1), MAX_GROUP) for each in text.split(",") if each.strip().isdigit()]


def required_size(function: Function) -> tuple[int, ...] | None:
    if "nvvm.reqntid" in function.attributes:
        return (*_numbers(function.attributes["nvvm.reqntid"]), 1, 1, 1)[:3]
    sizes = function.metadata.get("reqd_work_group_size")
    if not isinstance(sizes, list):
        return None
    return tuple(each.bits for each in sizes if isinstance(each, Scalar))


def size_limits(function: Function) -> tuple[int, int]:
    low, _, high = function.attributes.get("amdgpu-flat-work-group-size", "").partition(",")
    if low.strip().isdigit() and high.strip().isdigit() and 0 < int(low) <= int(high) <= MAX_GROUP:
        return int(low), int(high)
    return 1, min(prod(_numbers(function.attributes.get("nvvm.maxntid", "")) or [MAX_GROUP]), MAX_GROUP)


def allowed_sizes(function: Function, sizes: Array) -> Array:
    """The wished sizes `[trial, 3]`, with those that the function's attributes forbid replaced."""
    return sizes_within(required_size(function), size_limits(function), sizes)


def sizes_within(required: tuple[int, ...] | None, limits: tuple[int, int], sizes: Array) -> Array:
    if required:
        return np.tile(required, (len(sizes), 1))
    low, high = limits
    totals = sizes.prod(axis=1)
    lines = np.stack([totals.clip(low, high), np.ones_like(totals), np.ones_like(totals)], axis=1)
    return np.where(((totals < low) | (totals > high))[:, None], lines, sizes)
