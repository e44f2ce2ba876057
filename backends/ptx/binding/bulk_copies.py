"""Copies in which one thread moves many bytes: `cp.async.bulk`, and its form for tensors with their maps.

One into global memory is complete at once, so there is nothing to wait for.
"""

from collections.abc import Iterator
from functools import partial

import numpy as np

from wavecheck.backends.errors import Unsupported
from wavecheck.backends.ptx.binding import mbarriers
from wavecheck.backends.ptx.binding.binder import Binder
from wavecheck.backends.ptx.binding.matrices import by_warps
from wavecheck.backends.ptx.binding.memory import qualifiers
from wavecheck.backends.ptx.binding.operands import SHARED_SPELLINGS, SPACES
from wavecheck.backends.ptx.machine.access import MemoryOperation
from wavecheck.backends.ptx.machine.code import WORD
from wavecheck.backends.ptx.machine.copies import AsyncCopies, Repeated
from wavecheck.backends.ptx.machine.lanes import ActiveMask
from wavecheck.backends.ptx.machine.spaces import GENERIC, GLOBAL, SHARED
from wavecheck.backends.ptx.machine.thread_set import ThreadSet
from wavecheck.backends.ptx.semantics import tensor_maps
from wavecheck.backends.ptx.semantics.matrices import LANE
from wavecheck.backends.ptx.suffixes import Suffixes
from wavecheck.backends.ptx.syntax.model import Address, Group, Name, Number
from wavecheck.backends.ptx.types import S32, U32, Value
from wavecheck.backends.simt.faults import FaultKind
from wavecheck.backends.simt.masks import Array
from wavecheck.backends.simt.memory import AccessKind

_UNIT = 16  # bytes
_RANKS = ("1d", "2d", "3d", "4d", "5d")


def _each_thread(threads: ThreadSet, *values: Value) -> Iterator[tuple[int, ...]]:
    """Its number, and its part of each value."""
    active = threads.active
    return zip(active.exact.numbers.ravel().tolist(), *(active.listed(each).tolist() for each in values), strict=True)


def _load(threads: ThreadSet, thread: int, access: MemoryOperation, addresses: Array) -> list[Value]:
    lanes = Repeated(threads.batch.lanes, thread, len(addresses))
    return threads.batch.spaces.perform(access, ActiveMask(lanes), addresses[None])


def _store(
    threads: ThreadSet, thread: int, access: MemoryOperation, addresses: Array, values: list[Value], *mbarrier: int
) -> None:
    """With an mbarrier, that is told of the bytes, and they may be touched once it has been waited for."""
    batch, access = threads.batch, access._replace(kind=AccessKind.STORE)
    active = ActiveMask(Repeated(batch.lanes, thread, len(addresses)))
    if not mbarrier:
        batch.spaces.perform(access, active, addresses[None], values)
        return
    address, size = np.uint64(mbarrier[0]), len(addresses) * access.size * access.elements
    AsyncCopies.of(batch.spaces, batch.lanes).start(access, active, addresses[None], values, address)
    changes = [np.uint64(0), np.int64(-size).astype(np.uint64), np.uint64(0)]
    batch.spaces.perform(
        mbarriers.update_at(access.site), ActiveMask(Repeated(batch.lanes, thread, 1)), address, changes
    )


def bind_bulk_copy(binder: Binder, suffixes: Suffixes) -> None:
    if suffixes.optional(("commit_group", "wait_group", "prefetch")):
        suffixes.rest.clear()
        return
    if any(word.startswith(("im2col", "multicast", "cp_mask", "cta_group", "tile::")) for word in suffixes.rest):
        raise Unsupported("only the plain and tiled forms of cp.async.bulk are supported")
    to, source = (suffixes.one_of((*SHARED_SPELLINGS, "global")) for _ in range(2))
    suffixes.one_of(("bulk_group",) if to == "global" else ("mbarrier::complete_tx::bytes",))
    is_tensor, is_tracked = suffixes.flag("tensor"), to != "global"
    operands = binder.operands(3 - is_tensor + is_tracked + qualifiers(suffixes)[2])
    mbarrier = [binder.address(each, to) for each in operands[3 - is_tensor :][:is_tracked]]
    if is_tensor:
        _copy_tensor(binder, suffixes, mbarrier)
        return
    load = MemoryOperation(AccessKind.LOAD, SPACES[source], WORD, _UNIT // WORD, binder.instruction.at)

    def copy(threads: ThreadSet, size: Value, *addresses: Value) -> None:
        threads.active.forbid(size % _UNIT != 0, FaultKind.ILLEGAL, "{} bytes are no multiple of 16", size)
        threads.active.forbid(size >> 20 != 0, FaultKind.BOUNDS, "{} bytes are more than shared memory holds", size)
        for thread, count, target, origin, *tracker in _each_thread(threads, size, *addresses):
            if len(offsets := np.arange(0, count, _UNIT, dtype=np.uint64)):
                words = _load(threads, thread, load, origin + offsets)
                _store(threads, thread, load._replace(space=SPACES[to]), target + offsets, words, *tracker)

    places = binder.address(operands[0], to), binder.address(operands[1], source)
    binder.act(copy, binder.source(operands[2], U32), *places, *mbarrier)


def _copy_tensor(binder: Binder, suffixes: Suffixes, mbarrier: list[int]) -> None:
    """What lies outside the tensor is loaded as zero, and is not stored."""
    suffixes.flag("tile")
    rank, site = int(suffixes.one_of(_RANKS)[0]), binder.instruction.at
    tile, tensor = binder.instruction.operands[:2][:: 1 if mbarrier else -1]
    if not (isinstance(tensor, Group) and len(tensor.items) == 2 and isinstance(tensor.items[0], Name)):
        binder.fail("expected a tensor map and its coordinates, in brackets", tensor)
    map_words = MemoryOperation(AccessKind.LOAD, GENERIC, WORD, 1, site)

    def copy(threads: ThreadSet, *values: Value) -> None:
        for thread, map_address, start, *rest in _each_thread(threads, *values):
            offsets = np.arange(0, tensor_maps.FIELDS.itemsize, WORD, dtype=np.uint64)
            map = np.frombuffer(_load(threads, thread, map_words, map_address + offsets)[0], tensor_maps.FIELDS)[0]
            box = tensor_maps.box_at(map, np.array(rest[:rank], np.uint32).view(np.int32), start)
            shared, outer = (
                MemoryOperation(AccessKind.LOAD, each, box.element_size, 1, site) for each in (SHARED, GLOBAL)
            )
            inside, load = box.is_inside, partial(_load, threads, thread)
            if mbarrier:
                elements = np.zeros((1, len(inside)), f"u{box.element_size}")
                if inside.any():
                    elements[:, inside] = load(outer, box.in_global[inside])[0]
                _store(threads, thread, shared, box.in_shared, [elements], *rest[rank:])
            elif inside.any():
                _store(threads, thread, outer, box.in_global[inside], load(shared, box.in_shared[inside]))

    places = binder.address(Address(tensor.at, tensor.items[0]), ""), binder.address(tile, "shared")
    binder.act(copy, *places, *binder.vector(tensor.items[1], S32, rank), *mbarrier)


@Binder.handles("tensormap")
def _change_map(binder: Binder, suffixes: Suffixes) -> None:
    if suffixes.one_of(("replace", "cp_fenceproxy")) == "cp_fenceproxy":
        suffixes.rest.clear()
        _copy_map(binder)
        return
    suffixes.ignore(("tile", "b1024"))
    field, spelling = suffixes.one_of(tensor_maps.FIELDS.names or ()), suffixes.optional(("global", "shared::cta"))
    layout, offset = tensor_maps.FIELDS[field], tensor_maps.offset_of(field)
    type, (place, *index, value) = suffixes.type([f"b{8 * layout.base.itemsize}"]), binder.operands(2 + layout.ndim)
    for each in index:
        if not isinstance(each, Number) or each.value not in range(*layout.shape):
            binder.fail(f"expected a number below {layout.shape[0]}", each)
        offset += int(each.value) * type.size
    store = MemoryOperation(AccessKind.STORE, SPACES.get(spelling, GENERIC), type.size, 1, binder.instruction.at)
    binder.access(store, binder.address(place, spelling, offset), [binder.source(value, type)])
    mark = binder.constant(np.uint32(tensor_maps.MARK))
    binder.access(store._replace(size=WORD), binder.address(place, spelling, tensor_maps.offset_of("mark")), [mark])


def _copy_map(binder: Binder) -> None:
    """Each thread of a warp moves one word."""
    target, origin, _ = binder.operands(3)
    places, word = [binder.temporary(), binder.temporary()], [binder.temporary()]
    starts = [binder.address(target, "global"), binder.address(origin, "shared")]
    by_warps(binder, lambda _, *given: [each + WORD * LANE for each in given], starts, places)
    load = MemoryOperation(AccessKind.LOAD, SHARED, WORD, 1, binder.instruction.at)
    binder.access(load, places[1], (), word)
    binder.access(load._replace(kind=AccessKind.STORE, space=GLOBAL), places[0], word)
