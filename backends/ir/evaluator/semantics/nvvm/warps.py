"""What the threads of a warp do together, and the barriers."""

from collections.abc import Callable
from functools import partial, reduce

import numpy as np

from wavecheck.backends.ir import types
from wavecheck.backends.ir.evaluator.encoding import decode
from wavecheck.backends.ir.evaluator.formats import FLOAT
from wavecheck.backends.ir.evaluator.frame import Frame, any_open, operation
from wavecheck.backends.ir.evaluator.semantics import waves
from wavecheck.backends.ir.evaluator.semantics.accesses import encoded, read_bytes, write_bytes
from wavecheck.backends.ir.evaluator.semantics.float_functions import EXTREMA
from wavecheck.backends.ir.evaluator.semantics.integer_functions import COMBINERS
from wavecheck.backends.ir.evaluator.semantics.pointers import space_of
from wavecheck.backends.ir.evaluator.semantics.system import barrier, wave_barrier
from wavecheck.backends.ir.evaluator.values import (
    Datum,
    Elements,
    choose,
    concatenate,
    flatten,
    reinterpret,
)
from wavecheck.backends.simt.sparse import Array

_EVERYWHERE = Elements.of(1, 1)
_LANES = np.arange(32, dtype=np.uint64)
_LANE_MASKS = {"eq": np.equal, "lt": np.less, "le": np.less_equal, "gt": np.greater, "ge": np.greater_equal}
_BARRIERS = 16


def _peers(frame: Frame, value: Elements) -> Array:
    """`[1, thread]`: a bit for each active lane of the thread's warp that has the same value."""
    threads, own = frame.run.threads, waves.by_thread(frame, value.bits)
    table = np.zeros((len(threads.wave_starts), 32), np.uint64)
    table[threads.wave, threads.lane] = own
    same = ((table[threads.wave] == own[:, None]) << _LANES).sum(axis=1)
    return np.asarray(same & waves.ballot(frame, _EVERYWHERE, 32).bits)


def _members(frame: Frame, mask: Elements | None) -> Array:
    """The lanes that take part. All that a mask names must come with that same mask, unless they do not exist."""
    if mask is None:
        return waves.ballot(frame, _EVERYWHERE, 32).bits
    threads, peers = frame.run.threads, _peers(frame, mask)
    existing = threads.across_wave(np.bitwise_or, np.uint64(1) << threads.lane.astype(np.uint64))
    frame.stop_where((mask.bits & existing != peers) | mask.is_open, "member mask is not the active lanes")
    return peers


def _open_in_warp(frame: Frame, result: Elements, operand: Elements) -> Elements:
    return result.open_where(waves.in_any_lane(frame, operand.is_open))


@operation("llvm.nvvm.activemask")
def active_mask(frame: Frame) -> Elements:
    """Threads that the IR has together may be scheduled apart once any have diverged."""
    return waves.ballot(frame, _EVERYWHERE, 32).open_where(np.array([[len(frame.function.blocks) > 1]]))


def _lane_mask(relation: np.ufunc, frame: Frame) -> Elements:
    return Elements.of(32, (relation(_LANES[:, None], frame.run.threads.lane) << _LANES[:, None]).sum(axis=0))


def _vote(kind: str, frame: Frame, *operands: Elements) -> Elements:
    members, votes = _members(frame, operands[0] if operands[1:] else None), waves.ballot(frame, operands[-1], 32)
    ayes = Elements(32, votes.bits & members).opened(votes.open_bits & members)
    answers = {"all": ayes.bits == members, "any": ayes.bits != 0, "uni": (ayes.bits == members) | (ayes.bits == 0)}
    return ayes if kind == "ballot" else Elements.of(1, answers[kind]).open_where(any_open(ayes))


def _match_any(frame: Frame, mask: Elements, value: Elements) -> Elements:
    return _open_in_warp(frame, Elements(32, _members(frame, mask) & _peers(frame, value)), value)


def _match_all(frame: Frame, mask: Elements, value: Elements) -> Datum:
    """Whether the result names members that have exited is left open."""
    members = _members(frame, mask)
    agree = _peers(frame, value) & members == members
    results = Elements(32, members * agree).opened((mask.bits ^ members) * agree), Elements.of(1, agree)
    return tuple(_open_in_warp(frame, each, value) for each in results)


@operation("llvm.nvvm.elect.sync")
def elect(frame: Frame, mask: Elements) -> Datum:
    """PTX leaves the choice to the machine. Ours, as NVIDIA's, takes the lowest lane."""
    members = _members(frame, mask)
    leader = np.bitwise_count(~members & members - np.uint64(1))
    return Elements.of(32, leader), Elements.of(1, leader == frame.run.threads.lane)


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
    *mask, value, offset, bounds = operands
    members, unsure = _members(frame, mask[0] if mask else None), any_open(offset, bounds)
    sources, inside = _shuffle_sources(
        mode, frame.run.threads.lane, waves.numbers_of(frame, offset) & 31, waves.numbers_of(frame, bounds)
    )
    outsider = members >> sources.astype(np.uint64) & 1 == 0
    result = waves.read_lanes(frame, value, sources).open_where(outsider).open_where(unsure)
    return (result, Elements.of(1, inside).open_where(unsure)) if tells_inside else result


def _reduce(combine: Callable[[Elements, Elements], Elements], frame: Frame, value: Elements, mask: Elements) -> Datum:
    members, lane = _members(frame, mask), frame.run.threads.lane

    def with_lane(total: Elements, other: int) -> Elements:
        fetched, _ = waves.fetch(frame, value, np.full_like(lane, other))
        return choose((members >> other & 1 != 0) & (lane != other), combine(total, fetched), total)

    return reduce(with_lane, range(32), value)


def _reduce_floats(extremum: str, of_sizes: bool, frame: Frame, value: Elements, mask: Elements) -> Datum:
    def combine(left: Elements, right: Elements) -> Elements:
        return Elements.of_floats(EXTREMA[extremum](left.floats(FLOAT), right.floats(FLOAT)))

    numbers = value.floats(FLOAT)
    return _reduce(combine, frame, Elements.of_floats(abs(numbers) if of_sizes else numbers), mask)


def _tile_addresses(frame: Frame, pointer: Elements, tile: int, transposed: bool) -> list[Elements]:
    """Of the two halves that each thread holds of an 8x8 matrix. Lanes `8 * tile` and up point at its rows."""
    frame.stop_where(~waves.is_whole_wave(frame), "a matrix instruction in a part of a warp")
    lane, addresses = frame.run.threads.lane, []
    frame.stop_where((pointer.bits % 16 != 0) & (lane // 8 == tile), "misaligned access")
    for element in (2 * lane, 2 * lane + 1):
        row, column = divmod(element, 8)[:: -1 if transposed else 1]
        start = waves.read_lanes(frame, pointer, 8 * tile + row)
        addresses.append(Elements(start.width, start.bits + 2 * column.astype(np.uint64), start.open))
    return addresses


def _load_tiles(count: int, transposed: bool, frame: Frame, pointer: Elements) -> Datum:
    def load(address: Elements) -> Datum:
        found = read_bytes(frame, space_of(frame.operand_type(0)), address, 2, 2, frame.active)
        return decode(frame.layout, types.I16, found)

    halves = (tuple(map(load, _tile_addresses(frame, pointer, tile, transposed))) for tile in range(count))
    words = tuple(reinterpret(concatenate(list(flatten(pair))), 32) for pair in halves)
    return words if count > 1 else words[0]


def _store_tiles(transposed: bool, frame: Frame, pointer: Elements, *words: Elements) -> None:
    for tile, word in enumerate(words):
        for index, address in enumerate(_tile_addresses(frame, pointer, tile, transposed)):
            half = encoded(frame, types.I16, reinterpret(word, 16).element(index))
            write_bytes(frame, space_of(frame.operand_type(0)), address, half, 2, frame.active)


@operation("llvm.nvvm.bar.warp.sync")
def warp_barrier(frame: Frame, mask: Elements) -> None:
    _members(frame, mask)
    wave_barrier(frame)


@operation("llvm.nvvm.barrier.cta.sync.all", "llvm.nvvm.barrier.cta.sync.aligned.all")
def numbered_barrier(frame: Frame, number: Elements) -> None:
    trial = frame.run.threads.trial
    first = waves.by_thread(frame, number.bits)[trial.searchsorted(trial)]
    frame.stop_where((number.bits >= _BARRIERS) | (number.bits != first) | number.is_open, "no such barrier for all")
    barrier(frame)


def _reducing_barrier(kind: str, frame: Frame, number: Elements, condition: Elements) -> Elements:
    numbered_barrier(frame, number)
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
for _type in ("i32", "i64"):
    operation(f"llvm.nvvm.match.any.sync.{_type}")(_match_any)
    operation(f"llvm.nvvm.match.all.sync.{_type}p")(_match_all)
for _name in ("up", "down", "bfly", "idx"):
    for _type in ("i32", "f32", "i32p", "f32p"):
        _names = (f"llvm.nvvm.shfl{sync}.{_name}.{_type}" for sync in ("", ".sync"))
        operation(*_names)(partial(_shuffle, _name, _type.endswith("p")))
for _name in waves.REDUCTIONS:
    operation(f"llvm.nvvm.redux.sync.{_name}")(partial(_reduce, COMBINERS.get(f"s{_name}") or COMBINERS[_name]))
for _name in ("min", "max"):
    for _sizes in ("", ".abs"):
        operation(f"llvm.nvvm.redux.sync.f{_name}{_sizes}")(partial(_reduce_floats, f"{_name}imumnum", bool(_sizes)))
        operation(f"llvm.nvvm.redux.sync.f{_name}{_sizes}.NaN")(partial(_reduce_floats, f"{_name}imum", bool(_sizes)))
for _count in (1, 2, 4):
    for _form in ("", ".trans"):
        _name = f"matrix.sync.aligned.m8n8.x{_count}{_form}.b16"
        operation(f"llvm.nvvm.ld{_name}")(partial(_load_tiles, _count, bool(_form)))
        operation(f"llvm.nvvm.st{_name}")(partial(_store_tiles, bool(_form)))
for _name in ("and", "or", "popc"):
    _names = (f"llvm.nvvm.barrier.cta.red.{_name}{aligned}.all" for aligned in ("", ".aligned"))
    operation(*_names)(partial(_reducing_barrier, _name))
