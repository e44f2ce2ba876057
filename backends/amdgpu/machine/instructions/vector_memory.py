"""Flat, global, scratch and buffer instructions: from their operands to the memory and address that each lane means."""

from collections.abc import Callable
from functools import reduce

import numpy as np

from wavecheck.backends.amdgpu.isa.model import M0
from wavecheck.backends.amdgpu.machine import layout
from wavecheck.backends.amdgpu.machine.binding import Reader, Site, binds
from wavecheck.backends.amdgpu.machine.instructions.transfer import (
    Target,
    Transfer,
    atomic_transfer,
    load_transfer,
    plain_transfer,
)
from wavecheck.backends.amdgpu.machine.lanes import LaneMask
from wavecheck.backends.amdgpu.machine.registers import TRAP_STATUS, flat_scratch, uniform
from wavecheck.backends.amdgpu.machine.wave_set import Action, WaveSet
from wavecheck.backends.simt.faults import Fault, FaultKind
from wavecheck.backends.simt.masks import Array
from wavecheck.backends.simt.memory import AccessKind

Addressing = Callable[[WaveSet], Target]

_FLOAT_ATOMICS = {"add_f32": "fadd", "add_f64": "fadd", "min_f64": "fmin", "max_f64": "fmax"}
_STAGING = TRAP_STATUS + 1  # a register that no instruction can name
_SHARED, _PRIVATE = layout.SHARED_APERTURE >> 32, layout.PRIVATE_APERTURE >> 32


def _loads_lds(site: Site) -> bool:
    return bool(site.modifier("lds")) or "_load_lds_" in site.operation


def _then_into_lds(site: Site, load: Action) -> Action:
    """A load that skips the VGPRs puts each lane's dword in LDS, from the address in M0 on."""
    if not _loads_lds(site):
        return load
    store = Transfer(AccessKind.STORE, 4, 1, [lambda waves: waves.registers[_STAGING]])
    places = (np.arange(site.processor.wave_size)[None, :] * 4 + site.modifier("offset")).astype(np.uint32)

    def run(waves: WaveSet) -> None:
        load(waves)
        target = Target(waves.batch.lds, waves.groups, (waves.registers[M0] & 0xFFFF) + places, waves.lanes)
        store.perform(waves, target)
        waves.settle()
        waves.registers.pop(_STAGING, None)

    return run


def _transfer(site: Site, action: str, rest: str) -> Transfer:
    if site.modifier("tfe"):
        raise site.unsupported("with tfe")
    if action == "load" and _loads_lds(site):
        return load_transfer(site, rest.removeprefix("lds_"), _STAGING)
    if action == "load":
        return plain_transfer(site, AccessKind.LOAD, rest.removesuffix("_addtid"), "vdst")
    if action == "store":
        return plain_transfer(site, AccessKind.STORE, rest.removesuffix("_addtid"), "vdata")
    name, size, data = rest.removesuffix("_x2"), 8 if rest.endswith(("_x2", "_f64")) else 4, site.register("vdata")
    operands = [data + size // 4, data] if name.endswith("cmpswap") else [data]
    destination = site.register("vdst") if site.has("vdst") else data if site.modifier("glc") else None
    return atomic_transfer(site, _FLOAT_ATOMICS.get(name, name), size, operands, destination)


def _in_one_space(transfer: Transfer, addressing: Addressing) -> Action:
    return lambda waves: transfer.complete(waves, addressing(waves))


def _plus(read: Reader, offset: int, dtype: type[np.unsignedinteger]) -> Reader:
    addend = np.array(offset).astype(dtype)
    return (lambda waves: read(waves) + addend) if offset else read


@binds(r"global_(load|store|atomic)_(\w+)")
def global_access(site: Site, action: str, rest: str) -> Action:
    pointer = site.operand("saddr" if site.has("saddr") or not site.has("vaddr") else "vaddr")
    base = _plus(site.reader_of(pointer, 2), site.modifier("offset"), np.uint64)
    places = np.arange(site.processor.wave_size, dtype=np.uint32)[None, :] * 4
    index: Reader | None = site.reader("vaddr") if site.has("saddr") and site.has("vaddr") else None
    if rest.endswith("_addtid"):
        index = lambda waves: places  # noqa: E731

    def addressing(waves: WaveSet) -> Target:
        addresses = base(waves) + index(waves) if index else base(waves)
        return Target(waves.batch.memory, waves.trial_ids, addresses, waves.lanes)

    return _then_into_lds(site, _in_one_space(_transfer(site, action, rest), addressing))


@binds(r"scratch_(load|store)_(\w+)")
def scratch_access(site: Site, action: str, rest: str) -> Action:
    parts = [site.reader(slot) for slot in ("vaddr", "saddr") if site.has(slot)]
    offset = uniform(site.modifier("offset") % (1 << 32))
    parts += [lambda waves: offset] * bool(offset or not parts)

    def addressing(waves: WaveSet) -> Target:
        return _through_flat_scratch(waves, reduce(np.add, [read(waves) for read in reversed(parts)]), waves.lanes)

    return _then_into_lds(site, _in_one_space(_transfer(site, action, rest), addressing))


def _through_flat_scratch(waves: WaveSet, addresses: Array, lanes: LaneMask) -> Target:
    processor = waves.batch.processor
    size_bits = 0 if processor.has("flat-scratch-is-pointer") else 32
    held, right = waves.read_pair(flat_scratch(processor)), layout.flat_scratch_value(processor) >> size_bits
    is_right = held.size == 1 and held.item() >> size_bits == right
    if not is_right and not (failing := lanes.where(held >> size_bits != right)).empty:
        message = "FLAT_SCRATCH does not point at the wave's scratch"
        raise Fault(FaultKind.BOUNDS, message, *divmod(int(failing.indices[0]), waves.shape[1]))
    return Target(waves.batch.scratch, waves.items, addresses, lanes)


@binds(r"flat_(load|store|atomic)_(\w+)")
def flat_access(site: Site, action: str, rest: str) -> Action:
    """The register alone picks the space, before the offset is added."""
    transfer, pointer, offset = _transfer(site, action, rest), site.register("vaddr"), site.modifier("offset")
    full_address = _plus(site.reader("vaddr", 2), offset, np.uint64)
    segment_address = _plus(site.reader("vaddr"), offset, np.uint32)

    def route(waves: WaveSet) -> list[Target]:
        batch, lanes, high = waves.batch, waves.lanes, waves.registers[pointer + 1]
        if lanes.empty or lanes.take(high).max() < _SHARED:
            return [Target(batch.memory, waves.trial_ids, full_address(waves), lanes)]
        shared, private = high == _SHARED, high == _PRIVATE
        return [
            Target(batch.lds, waves.groups, segment_address(waves), lanes.where(shared)),
            Target(batch.memory, waves.trial_ids, full_address(waves), lanes.where(~(shared | private))),
            _through_flat_scratch(waves, segment_address(waves), lanes.where(private)),
        ]

    return lambda waves: transfer.run(waves, route(waves))


@binds(r"buffer_(load|store|atomic)_(\w+)")
def buffer_access(site: Site, action: str, rest: str) -> Action:
    transfer, buffer = _transfer(site, action, rest), _BufferOperands(site)
    to_scratch = _in_one_space(transfer, buffer.in_scratch)

    def run(waves: WaveSet) -> None:
        flags = waves.registers[buffer.descriptor + 3]
        if flags.item() & layout.ADD_THREAD_ID if flags.size == 1 else waves.same(flags & layout.ADD_THREAD_ID):
            to_scratch(waves)
        else:
            _access_in_range(waves, transfer, *buffer.in_memory(waves))

    return _then_into_lds(site, run)


def _access_in_range(waves: WaveSet, transfer: Transfer, addresses: Array, room: Array) -> None:
    """Past the end of a buffer, by definition, loads give zero and stores vanish. Each dword is judged alone."""
    memory, lanes = waves.batch.memory, waves.lanes
    if (room >= transfer.size * transfer.count).all():
        transfer.complete(waves, Target(memory, waves.trial_ids, addresses, lanes))
        return
    results = []
    for index in range(transfer.count):
        element, inside = transfer.element(index), room >= transfer.size * (index + 1)
        target = Target(memory, waves.trial_ids, addresses + 4 * index, lanes.where(inside))
        zeros = [np.zeros((1, 1), f"u{min(transfer.size, 4)}")] * -(-transfer.size // 4)
        outside = lanes.where(~inside)
        results += [
            (element, target.lanes, element.perform(waves, target)),
            (element, outside, [*map(outside.take, zeros)]),
        ]
    for element, chosen, values in results:
        element.deliver(waves, chosen, values)


class _BufferOperands:
    def __init__(self, site: Site) -> None:
        self.descriptor, self._scalar_offset = site.register("srsrc"), site.reader("soffset")
        indexed, self._immediate = site.modifier("idxen"), site.modifier("offset")
        self._index = site.register("vaddr") if indexed else None
        self._offset = site.register("vaddr") + indexed if site.modifier("offen") else None

    def _offsets(self, waves: WaveSet, more: int = 0) -> Array:
        constant = self._immediate + more
        if self._offset is None:
            return uniform(constant)
        return waves.registers[self._offset] + constant if constant else waves.registers[self._offset]

    def _base(self, waves: WaveSet) -> Array:
        return np.asarray((waves.read_pair(self.descriptor) & (1 << 48) - 1) + self._scalar_offset(waves))

    def in_scratch(self, waves: WaveSet) -> Target:
        """The lane's offset is swizzled and the scalar one is not, so that counts bytes of the whole wave."""
        lanes, base, scalar = waves.shape[1], waves.read_pair(self.descriptor), self._scalar_offset(waves)
        if base.size == 1 == scalar.size:
            start, rest = divmod(base.item() % (1 << 48) + scalar.item() - layout.WAVE_SCRATCH, 4 * lanes)
            if not rest and 0 <= start < layout.MAX_SCRATCH:
                return Target(waves.batch.scratch, waves.items, self._offsets(waves, 4 * start), waves.lanes)
        skipped = self._base(waves) - layout.WAVE_SCRATCH
        if not (skipped & ~np.uint64((1 << 32) - 4 * lanes)).any():
            addresses = (skipped >> lanes.bit_length() - 1).astype(np.uint32) + self._offsets(waves)
            return Target(waves.batch.scratch, waves.items, addresses, waves.lanes)
        offsets = self._offsets(waves)
        physical = (
            skipped
            + (offsets & ~np.uint32(3)) * np.uint64(lanes)
            + (offsets & 3)
            + np.arange(0, 4 * lanes, 4, dtype=np.uint64)
        )
        owners = waves.numbers * lanes + (physical >> 2 & lanes - 1).astype(np.intp)
        addresses = np.minimum(physical // (4 * lanes) * 4 + (physical & 3), 0xFFFF_FFFC).astype(np.uint32)
        return Target(waves.batch.scratch, owners, addresses, waves.lanes)

    def in_memory(self, waves: WaveSet) -> tuple[Array, Array]:
        """Each lane's address, and how many bytes from there are in range."""
        control, records = waves.registers[self.descriptor + 1], waves.registers[self.descriptor + 2].astype(np.int64)
        offsets, stride = self._offsets(waves), control >> 16 & 0x3FFF
        if self._index is None:
            return self._base(waves) + offsets, np.where(stride, records * stride, records) - offsets
        index = waves.registers[self._index].astype(np.uint64)
        room = np.where(stride, (index < records) * (1 << 32), records - offsets)
        return self._base(waves) + index * stride + offsets, room
