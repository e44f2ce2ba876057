"""Votes, shuffles and reductions in a warp, and the barriers that reduce."""

from functools import partial

import numpy as np

from wavecheck.backends.ir.evaluator.frame import Frame, any_open, operation
from wavecheck.backends.ir.evaluator.semantics import waves
from wavecheck.backends.ir.evaluator.semantics.integers import compared
from wavecheck.backends.ir.evaluator.semantics.system import barrier
from wavecheck.backends.ir.evaluator.values import Datum, Elements
from wavecheck.backends.simt.sparse import Array

_EVERYWHERE = Elements.of(1, 1)
_LANE_MASKS = {"eq": np.equal, "lt": np.less, "le": np.less_equal, "gt": np.greater, "ge": np.greater_equal}


def _require_members(frame: Frame, members: Elements) -> None:
    """Elements that the mask names must run the instruction together, unless they do not exist."""
    active, arrived = waves.ballot(frame, _EVERYWHERE, 32), frame.arrived
    frame.arrived = np.ones_like(arrived)
    existing = waves.ballot(frame, _EVERYWHERE, 32)
    frame.arrived = arrived
    frame.stop_where(
        (members.bits & existing.bits != active.bits) | members.is_open, "member mask is not the active lanes"
    )


@operation("llvm.nvvm.activemask")
def active_mask(frame: Frame) -> Elements:
    """Threads that the IR has together may be scheduled apart once any have diverged."""
    return waves.ballot(frame, _EVERYWHERE, 32).open_where(np.array([[len(frame.function.blocks) > 1]]))


def _lane_mask(relation: np.ufunc, frame: Frame) -> Elements:
    lanes = np.arange(32)[:, None]
    return Elements.of(32, (relation(lanes, frame.run.threads.lane) << lanes).sum(axis=0))


def _vote(kind: str, frame: Frame, *operands: Elements) -> Elements:
    if len(operands) > 1:
        _require_members(frame, operands[0])
    votes = waves.ballot(frame, operands[-1], 32)
    everyone, nobody = compared("eq", votes, waves.ballot(frame, _EVERYWHERE, 32)), votes.bits == 0
    answers = {"all": everyone.bits, "any": ~nobody, "uni": everyone.bits | nobody}
    return votes if kind == "ballot" else Elements.of(1, answers[kind]).open_where(any_open(votes))


def _shuffle_sources(mode: str, lane: Array, offset: Array, bounds: Array) -> tuple[Array, Array]:
    segment = bounds >> 8 & 31
    limit = lane & segment | bounds & 31 & ~segment
    sources = {
        "up": lane - offset,
        "down": lane + offset,
        "bfly": lane ^ offset,
        "idx": lane & segment | offset & ~segment,
    }
    inside = sources[mode] >= limit if mode == "up" else sources[mode] <= limit
    return np.where(inside, sources[mode], lane), inside


def _shuffle(mode: str, tells_inside: bool, frame: Frame, *operands: Elements) -> Datum:
    *members, value, offset, bounds = operands
    if members:
        _require_members(frame, members[0])
    lane, unsure = frame.run.threads.lane, any_open(offset, bounds)
    sources, inside = _shuffle_sources(
        mode, lane, waves.numbers_of(frame, offset) & 31, waves.numbers_of(frame, bounds)
    )
    result = waves.read_lanes(frame, value, sources).open_where(unsure)
    return (result, Elements.of(1, inside).open_where(unsure)) if tells_inside else result


def _reduce(name: str, frame: Frame, value: Elements, members: Elements) -> Elements:
    _require_members(frame, members)
    return waves.reduce_lanes(frame, name, value)


def _reducing_barrier(kind: str, frame: Frame, _: Elements, condition: Elements) -> Elements:
    barrier(frame)
    threads = frame.run.threads

    def count(holds: Array) -> Array:
        return np.bincount(threads.trial, waves.by_thread(frame, holds) & frame.active)[threads.trial].astype(int)

    answers = {
        "popc": count(condition.bits != 0),
        "or": count(condition.bits != 0) > 0,
        "and": count(condition.bits == 0) == 0,
    }
    return Elements.of(frame.width, answers[kind]).open_where(count(condition.is_open)[None] > 0)


for _name, _relation in _LANE_MASKS.items():
    operation(f"llvm.nvvm.read.ptx.sreg.lanemask.{_name}")(partial(_lane_mask, _relation))
for _name in ("all", "any", "uni", "ballot"):
    operation(f"llvm.nvvm.vote.{_name}", f"llvm.nvvm.vote.{_name}.sync")(partial(_vote, _name))
for _name in ("up", "down", "bfly", "idx"):
    for _type in ("i32", "f32", "i32p", "f32p"):
        _names = (f"llvm.nvvm.shfl{sync}.{_name}.{_type}" for sync in ("", ".sync"))
        operation(*_names)(partial(_shuffle, _name, _type.endswith("p")))
for _name in waves.REDUCTIONS:
    operation(f"llvm.nvvm.redux.sync.{_name}")(partial(_reduce, _name))
for _name in ("and", "or", "popc"):
    _names = (f"llvm.nvvm.barrier.cta.red.{_name}{aligned}.all" for aligned in ("", ".aligned"))
    operation(*_names)(partial(_reducing_barrier, _name))
