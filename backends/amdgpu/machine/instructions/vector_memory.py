"""Flat, global and scratch instructions: from their operands to the segment and address that each lane means."""

from collections.abc import Callable
from functools import reduce

import numpy as np

from wavecheck.backends.amdgpu.machine import layout
from wavecheck.backends.amdgpu.machine.access import MemoryLocation, Segment
from wavecheck.backends.amdgpu.machine.binding import Reader, Site, defines
from wavecheck.backends.amdgpu.machine.instructions.transfer import TRANSFERS, Transfer, Width, load
from wavecheck.backends.amdgpu.machine.lanes import LaneMask
from wavecheck.backends.amdgpu.machine.registers import flat_scratch, uniform
from wavecheck.backends.amdgpu.machine.wave_set import Action, WaveSet
from wavecheck.backends.simt import bits
from wavecheck.backends.simt.cross_lane import lane_numbers, shuffle
from wavecheck.backends.simt.terms import Value, known, possibly

_SHARED, _PRIVATE = layout.SHARED_APERTURE >> 32, layout.PRIVATE_APERTURE >> 32


def _plus(read: Reader, offset: int, dtype: type[np.unsignedinteger]) -> Reader:
    addend = np.array(offset).astype(dtype)
    return (lambda waves: read(waves) + addend) if offset else read


def global_address(site: Site) -> Reader:
    """With no VGPR, each lane has the dword of its number."""
    pointer = site.operand("saddr" if site.has("saddr") or not site.has("vaddr") else "vaddr")
    base = _plus(site.reader_of(pointer, 2), site.modifier("offset"), np.uint64)
    if not site.has("vaddr"):
        places = lane_numbers(site.processor.wave_size) * 4
        return lambda waves: base(waves) + places
    index = site.reader("vaddr")
    return (lambda waves: base(waves) + index(waves)) if site.has("saddr") else base


@defines("global_{make} global_{make}_addtid", make=TRANSFERS)
def global_access(site: Site, make: Callable[[Site], Transfer]) -> Action:
    transfer, address = make(site), global_address(site)
    return lambda waves: transfer.run(waves, MemoryLocation(Segment.GLOBAL, address(waves), waves.lanes))


@defines("global_load_tr_b{bytes_each}", bytes_each={64: 1, 128: 2})
def load_transposed(site: Site, bytes_each: int) -> Action:
    """Each eight of 32 lanes load a square, and get its columns. In wave64 the other 32 get half of each."""
    lane, address = lane_numbers(site.processor.wave_size), global_address(site)
    width, count = 8 * bytes_each, 8 * 32 // site.processor.wave_size
    transfer = load(site, Width(4, 2 * bytes_each))
    sources = [(lane & 24) + lane // 32 * count + item for item in range(count)]

    def run(waves: WaveSet) -> None:
        loading = waves.lanes.where(lane < 32)
        rows = transfer.access(waves, MemoryLocation(Segment.GLOBAL, address(waves), loading))
        for register, word in enumerate(transposed(rows, loading, width, sources, lane & 7), site.register("vdst")):
            waves.write_active(register, word)

    return run


def transposed(words: list[Value], lanes: LaneMask, width: int, sources: list[Value], items: Value) -> list[Value]:
    """Words whose n-th field of `width` bits is one of lane `sources[n]`'s: the one that `items` counts.

    Only the chosen lanes have loaded any.
    """
    parts, starts, words = [], items * width, [word * lanes.active for word in words]
    for source in sources:
        row = [shuffle(word, source) for word in words]
        low, high = (np.select([starts >> 5 == n - up for n in range(len(row))], row, np.uint32(0)) for up in (0, 1))
        parts.append((low >> (starts & 31) | high << 32 - (starts & 31)) & (1 << width) - 1)
    return bits.pack_words(parts, width)


@defines("scratch_{make}", make=TRANSFERS)
def scratch_access(site: Site, make: Callable[[Site], Transfer]) -> Action:
    transfer, parts = make(site), [site.reader(slot) for slot in ("vaddr", "saddr") if site.has(slot)]
    offset = uniform(site.modifier("offset") % (1 << 32))
    parts += [lambda waves: offset] * bool(offset or not parts)

    def run(waves: WaveSet) -> None:
        addresses = reduce(np.add, [read(waves) for read in reversed(parts)])
        transfer.run(waves, _through_flat_scratch(site, waves, addresses, waves.lanes))

    return run


def _through_flat_scratch(site: Site, waves: WaveSet, addresses: Value, lanes: LaneMask) -> MemoryLocation:
    processor = site.processor
    size_bits = 0 if processor.has("flat-scratch-is-pointer") else 32
    held, right = waves.read_pair(flat_scratch(processor)), layout.flat_scratch_value(processor) >> size_bits
    if (known(held) or 0) >> size_bits != right:
        waves.require(held >> size_bits == right, lanes, "FLAT_SCRATCH does not point at the wave's scratch")
    return MemoryLocation(Segment.SCRATCH, addresses, lanes)


@defines("flat_{make}", make=TRANSFERS)
def flat_access(site: Site, make: Callable[[Site], Transfer]) -> Action:
    """The register alone picks the segment, before the offset is added."""
    transfer, pointer, offset = make(site), site.register("vaddr"), site.modifier("offset")
    full_address = _plus(site.reader("vaddr", 2), offset, np.uint64)
    segment_address = _plus(site.reader("vaddr"), offset, np.uint32)

    def run(waves: WaveSet) -> None:
        lanes, high = waves.lanes, waves.registers[pointer + 1]
        if not possibly(lanes.take(high) >= _SHARED):
            transfer.run(waves, MemoryLocation(Segment.GLOBAL, full_address(waves), lanes))
            return
        shared, private = high == _SHARED, high == _PRIVATE
        places = (
            MemoryLocation(Segment.LDS, segment_address(waves), lanes.where(shared)),
            MemoryLocation(Segment.GLOBAL, full_address(waves), lanes.where(~(shared | private))),
            _through_flat_scratch(site, waves, segment_address(waves), lanes.where(private)),
        )
        found = zip(*[transfer.access(waves, location) for location in places], strict=True)
        if transfer.deliver:
            transfer.deliver(waves, [np.where(shared, one, np.where(private, three, two)) for one, two, three in found])

    return run
