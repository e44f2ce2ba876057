"""Flat, global, scratch and buffer instructions: from their operands to the memory and address that each lane means."""

from collections.abc import Callable
from functools import reduce

import numpy as np

from wavecheck.backends.amdgpu.isa.model import M0
from wavecheck.backends.amdgpu.machine import layout
from wavecheck.backends.amdgpu.machine.binding import Reader, Site, binds
from wavecheck.backends.amdgpu.machine.cohort import Action, Cohort, WaveFault
from wavecheck.backends.amdgpu.machine.instructions.lds import check_order
from wavecheck.backends.amdgpu.machine.instructions.transfer import (
    Target,
    Transfer,
    atomic_transfer,
    load_transfer,
    plain_transfer,
)
from wavecheck.backends.amdgpu.machine.lanes import Lanes
from wavecheck.backends.amdgpu.machine.registers import TRAP_STATUS, flat_scratch, uniform
from wavecheck.backends.amdgpu.machine.scoreboard import Queue
from wavecheck.backends.simt.faults import FaultKind
from wavecheck.backends.simt.masks import Array
from wavecheck.backends.simt.races import Access

Addressing = Callable[[Cohort], Target]

_FLOAT_ATOMICS = {"add_f32": "fadd", "add_f64": "fadd", "min_f64": "fmin", "max_f64": "fmax"}
_STAGING = TRAP_STATUS + 1  # a register that no instruction can name
_SHARED, _PRIVATE = layout.SHARED_APERTURE >> 32, layout.PRIVATE_APERTURE >> 32


def _loads_lds(site: Site) -> bool:
    return bool(site.modifier("lds")) or "_load_lds_" in site.operation


def _then_into_lds(site: Site, load: Action) -> Action:
    """A load that skips the VGPRs puts each lane's dword in LDS, from the address in M0 on."""
    if not _loads_lds(site):
        return load
    store = Transfer(Access.STORE, 4, 1, [lambda cohort: cohort.registers[_STAGING]])
    places = (np.arange(site.processor.wave_size)[None, :] * 4 + site.modifier("offset")).astype(np.uint32)

    def run(cohort: Cohort) -> None:
        load(cohort)
        target = Target(cohort.batch.lds, cohort.groups, (cohort.registers[M0] & 0xFFFF) + places, cohort.lanes)
        store.perform(cohort, target)
        check_order(cohort, store, target)
        cohort.settle()
        cohort.registers.pop(_STAGING, None)

    return run


def _transfer(site: Site, action: str, rest: str) -> Transfer:
    if site.modifier("tfe"):
        raise site.unsupported("with tfe")
    if action == "load" and _loads_lds(site):
        return load_transfer(site, rest.removeprefix("lds_"), _STAGING)
    if action == "load":
        return plain_transfer(site, Access.LOAD, rest.removesuffix("_addtid"), "vdst")
    if action == "store":
        return plain_transfer(site, Access.STORE, rest.removesuffix("_addtid"), "vdata")
    name, size, data = rest.removesuffix("_x2"), 8 if rest.endswith(("_x2", "_f64")) else 4, site.register("vdata")
    operands = [data + size // 4, data] if name.endswith("cmpswap") else [data]
    destination = site.register("vdst") if site.has("vdst") else data if site.modifier("glc") else None
    return atomic_transfer(site, _FLOAT_ATOMICS.get(name, name), size, operands, destination)


def _counts_in_vmcnt(site: Site, transfer: Transfer) -> bool:
    return transfer.destination is not None or not site.processor.has("vscnt")


def _in_one_space(site: Site, transfer: Transfer, addressing: Addressing) -> Action:
    counts = _counts_in_vmcnt(site, transfer)

    def run(cohort: Cohort) -> None:
        transfer.complete(cohort, addressing(cohort))
        if counts:
            cohort.issue(Queue.VECTOR, transfer.written)

    return run


def _plus(read: Reader, offset: int, dtype: type[np.unsignedinteger]) -> Reader:
    addend = np.array(offset).astype(dtype)
    return (lambda cohort: read(cohort) + addend) if offset else read


@binds(r"global_(load|store|atomic)_(\w+)")
def global_access(site: Site, action: str, rest: str) -> Action:
    pointer = site.operand("saddr" if site.has("saddr") or not site.has("vaddr") else "vaddr")
    base = _plus(site.reader_of(pointer, 2), site.modifier("offset"), np.uint64)
    places = np.arange(site.processor.wave_size, dtype=np.uint32)[None, :] * 4
    index: Reader | None = site.reader("vaddr") if site.has("saddr") and site.has("vaddr") else None
    if rest.endswith("_addtid"):
        index = lambda cohort: places  # noqa: E731

    def addressing(cohort: Cohort) -> Target:
        addresses = base(cohort) + index(cohort) if index else base(cohort)
        return Target(cohort.batch.memory, cohort.worlds, addresses, cohort.lanes)

    return _then_into_lds(site, _in_one_space(site, _transfer(site, action, rest), addressing))


@binds(r"scratch_(load|store)_(\w+)")
def scratch_access(site: Site, action: str, rest: str) -> Action:
    parts = [site.reader(slot) for slot in ("vaddr", "saddr") if site.has(slot)]
    offset = uniform(site.modifier("offset") % (1 << 32))
    parts += [lambda cohort: offset] * bool(offset or not parts)

    def addressing(cohort: Cohort) -> Target:
        return _through_flat_scratch(cohort, reduce(np.add, [read(cohort) for read in reversed(parts)]), cohort.lanes)

    return _then_into_lds(site, _in_one_space(site, _transfer(site, action, rest), addressing))


def _through_flat_scratch(cohort: Cohort, addresses: Array, lanes: Lanes) -> Target:
    processor = cohort.batch.processor
    size_bits = 32 if processor.generation == 8 else 0
    held, right = cohort.read_pair(flat_scratch(processor)), layout.flat_scratch_value(processor) >> size_bits
    is_right = held.size == 1 and held.item() >> size_bits == right
    if not is_right and not (failing := lanes.where(held >> size_bits != right)).empty:
        message = "FLAT_SCRATCH does not point at the wave's scratch"
        raise WaveFault(FaultKind.BOUNDS, message, *divmod(int(failing.indices[0]), cohort.shape[1]))
    return Target(cohort.batch.scratch, cohort.items, addresses, lanes)


@binds(r"flat_(load|store|atomic)_(\w+)")
def flat_access(site: Site, action: str, rest: str) -> Action:
    """The register alone picks the space, before the offset is added."""
    transfer, pointer, offset = _transfer(site, action, rest), site.register("vaddr"), site.modifier("offset")
    full_address, counts = _plus(site.reader("vaddr", 2), offset, np.uint64), _counts_in_vmcnt(site, transfer)
    segment_address = _plus(site.reader("vaddr"), offset, np.uint32)

    def route(cohort: Cohort) -> tuple[Target | None, list[Target]]:
        """The accesses to LDS, if any, and the others."""
        batch, lanes, high = cohort.batch, cohort.lanes, cohort.registers[pointer + 1]
        if lanes.empty or lanes.take(high).max() < _SHARED:
            return None, [Target(batch.memory, cohort.worlds, full_address(cohort), lanes)]
        shared, private = high == _SHARED, high == _PRIVATE
        others = [
            Target(batch.memory, cohort.worlds, full_address(cohort), lanes.where(~(shared | private))),
            _through_flat_scratch(cohort, segment_address(cohort), lanes.where(private)),
        ]
        lds = Target(batch.lds, cohort.groups, segment_address(cohort), lanes.where(shared))
        return None if lds.lanes.empty else lds, [target for target in others if not target.lanes.empty]

    def run(cohort: Cohort) -> None:
        lds, others = route(cohort)
        transfer.run(cohort, [lds, *others] if lds else others)
        store = check_order(cohort, transfer, lds) if lds else None
        cohort.issue(Queue.LDS, transfer.written if lds else 0, (store,) if store else ())
        if counts:
            cohort.issue(Queue.VECTOR, transfer.written if others else 0)

    return run


@binds(r"buffer_(load|store|atomic)_(\w+)")
def buffer_access(site: Site, action: str, rest: str) -> Action:
    transfer, buffer = _transfer(site, action, rest), _BufferOperands(site)
    to_scratch = _in_one_space(site, transfer, buffer.in_scratch)
    counts = _counts_in_vmcnt(site, transfer)

    def run(cohort: Cohort) -> None:
        flags = cohort.registers[buffer.descriptor + 3]
        if flags.item() & layout.ADD_THREAD_ID if flags.size == 1 else cohort.same(flags & layout.ADD_THREAD_ID):
            to_scratch(cohort)
        else:
            _access_in_range(cohort, transfer, *buffer.in_memory(cohort))
            if counts:
                cohort.issue(Queue.VECTOR, transfer.written)

    return _then_into_lds(site, run)


def _access_in_range(cohort: Cohort, transfer: Transfer, addresses: Array, room: Array) -> None:
    """Past the end of a buffer, by definition, loads give zero and stores vanish. Each dword is judged alone."""
    memory, lanes = cohort.batch.memory, cohort.lanes
    if (room >= transfer.size * transfer.count).all():
        transfer.complete(cohort, Target(memory, cohort.worlds, addresses, lanes))
        return
    results = []
    for index in range(transfer.count):
        element, inside = transfer.element(index), room >= transfer.size * (index + 1)
        target = Target(memory, cohort.worlds, addresses + 4 * index, lanes.where(inside))
        zeros = [np.zeros((1, 1), f"u{min(transfer.size, 4)}")] * -(-transfer.size // 4)
        outside = lanes.where(~inside)
        results += [
            (element, target.lanes, element.perform(cohort, target)),
            (element, outside, [*map(outside.take, zeros)]),
        ]
    for element, chosen, values in results:
        element.deliver(cohort, chosen, values)


class _BufferOperands:
    def __init__(self, site: Site) -> None:
        self.descriptor, self._scalar_offset = site.register("srsrc"), site.reader("soffset")
        indexed, self._immediate = site.modifier("idxen"), site.modifier("offset")
        self._index = site.register("vaddr") if indexed else None
        self._offset = site.register("vaddr") + indexed if site.modifier("offen") else None

    def _offsets(self, cohort: Cohort, more: int = 0) -> Array:
        constant = self._immediate + more
        if self._offset is None:
            return uniform(constant)
        return cohort.registers[self._offset] + constant if constant else cohort.registers[self._offset]

    def _base(self, cohort: Cohort) -> Array:
        return np.asarray((cohort.read_pair(self.descriptor) & (1 << 48) - 1) + self._scalar_offset(cohort))

    def in_scratch(self, cohort: Cohort) -> Target:
        """The lane's offset is swizzled and the scalar one is not, so that counts bytes of the whole wave."""
        lanes, base, scalar = cohort.shape[1], cohort.read_pair(self.descriptor), self._scalar_offset(cohort)
        if base.size == 1 == scalar.size:
            start, rest = divmod(base.item() % (1 << 48) + scalar.item() - layout.WAVE_SCRATCH, 4 * lanes)
            if not rest and 0 <= start < layout.MAX_SCRATCH:
                return Target(cohort.batch.scratch, cohort.items, self._offsets(cohort, 4 * start), cohort.lanes)
        skipped = self._base(cohort) - layout.WAVE_SCRATCH
        if not (skipped & ~np.uint64((1 << 32) - 4 * lanes)).any():
            addresses = (skipped >> lanes.bit_length() - 1).astype(np.uint32) + self._offsets(cohort)
            return Target(cohort.batch.scratch, cohort.items, addresses, cohort.lanes)
        offsets = self._offsets(cohort)
        physical = (
            skipped
            + (offsets & ~np.uint32(3)) * np.uint64(lanes)
            + (offsets & 3)
            + np.arange(0, 4 * lanes, 4, dtype=np.uint64)
        )
        owners = cohort.waves * lanes + (physical >> 2 & lanes - 1).astype(np.intp)
        addresses = np.minimum(physical // (4 * lanes) * 4 + (physical & 3), 0xFFFF_FFFC).astype(np.uint32)
        return Target(cohort.batch.scratch, owners, addresses, cohort.lanes)

    def in_memory(self, cohort: Cohort) -> tuple[Array, Array]:
        """Each lane's address, and how many bytes from there are in range."""
        control, records = cohort.registers[self.descriptor + 1], cohort.registers[self.descriptor + 2].astype(np.int64)
        offsets, stride = self._offsets(cohort), control >> 16 & 0x3FFF
        if self._index is None:
            return self._base(cohort) + offsets, np.where(stride, records * stride, records) - offsets
        index = cohort.registers[self._index].astype(np.uint64)
        room = np.where(stride, (index < records) * (1 << 32), records - offsets)
        return self._base(cohort) + index * stride + offsets, room
