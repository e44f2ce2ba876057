"""The DS instructions that access LDS, or GDS."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from wavecheck.backends.amdgpu.isa.model import M0
from wavecheck.backends.amdgpu.machine.binding import Reader, Site, binds
from wavecheck.backends.amdgpu.machine.device import Device
from wavecheck.backends.amdgpu.machine.instructions.cross_lane import from_lanes
from wavecheck.backends.amdgpu.machine.instructions.transfer import (
    ATOMICS,
    Target,
    Transfer,
    atomic_transfer,
    plain_transfer,
)
from wavecheck.backends.amdgpu.machine.registers import uniform
from wavecheck.backends.amdgpu.machine.wave_set import Action, WaveSet
from wavecheck.backends.simt.faults import Fault, FaultKind
from wavecheck.backends.simt.masks import Array
from wavecheck.backends.simt.memory import AccessKind

_KINDS = {"read": AccessKind.LOAD, "write": AccessKind.STORE}
_ATOMIC_NAMES = {"write": "swap", "wrxchg": "swap", "cmpst": "cmpswap", "cmpstore": "cmpswap"}


def _check_m0(waves: WaveSet, addresses: Array, size: int) -> None:
    """Before gfx9, M0 is a limit too."""
    limit = waves.registers[M0]
    if limit.size > 1 or limit.item() != 0xFFFF_FFFF:
        beyond = waves.lanes.where(addresses.astype(np.uint64) + size > limit)
        if not beyond.empty:
            row, lane = divmod(int(beyond.indices[0]), waves.shape[1])
            message = f"LDS access beyond the limit of {limit.item(row % limit.size):#x} bytes in M0"
            raise Fault(FaultKind.BOUNDS, message, row, lane)


def device_of(site: Site, waves: WaveSet) -> Device:
    if waves.batch.device is None:
        raise site.unsupported("for GDS outside a launch")
    return waves.batch.device


def _in_gds(site: Site, waves: WaveSet, offsets: Array) -> Target:
    """The high half of M0 is where the launch's part of GDS starts."""
    addresses = (waves.registers[M0] >> 16) + offsets
    return Target(device_of(site, waves).gds, waves.trial_ids, addresses, waves.lanes)


def _bind_accesses(site: Site, parts: Sequence[tuple[Transfer, int]], base: Reader | None = None) -> Action:
    """Each part is a transfer and its offset from the address."""
    read_base, limited = base or site.reader("addr"), site.processor.has("lds-requires-m0-init")
    offsets = [(transfer, np.uint32(offset)) for transfer, offset in parts]

    def run_in_gds(waves: WaveSet) -> None:
        start = read_base(waves)
        for transfer, offset in offsets:
            transfer.run(waves, [_in_gds(site, waves, start + offset)])

    def run(waves: WaveSet) -> None:
        start, lanes, memory = read_base(waves), waves.lanes, waves.batch.lds
        results = []
        for transfer, offset in offsets:
            target = Target(memory, waves.groups, start + offset if offset else start, lanes)
            if limited:
                _check_m0(waves, target.addresses, transfer.size * transfer.count)
            whole = transfer.load_all_lanes(waves, target)
            results.append((transfer, whole, [] if whole else transfer.perform(waves, target)))
        for transfer, whole, taken in results:
            if whole:
                transfer.deliver_active(waves, whole)
            else:
                transfer.deliver(waves, lanes, taken)

    return run_in_gds if site.modifier("gds") else run


@binds(r"ds_(read|write)_([biu]\d+(?:_d16)?(?:_hi)?)")
def access_one(site: Site, direction: str, width: str) -> Action:
    transfer = plain_transfer(site, _KINDS[direction], width, "vdst" if direction == "read" else "data0")
    return _bind_accesses(site, [(transfer, site.modifier("offset"))])


@binds(r"ds_(read|write|wrxchg)2(st64)?(?:_rtn)?_b(32|64)")
def access_two(site: Site, direction: str, strided: str | None, bits: str) -> Action:
    size, parts = int(bits) // 8, []
    for index in (0, 1):
        if direction == "read":
            transfer = plain_transfer(site, AccessKind.LOAD, f"b{bits}", "vdst", index * size // 4)
        elif direction == "write":
            transfer = plain_transfer(site, AccessKind.STORE, f"b{bits}", f"data{index}")
        else:
            destination = site.register("vdst") + index * size // 4
            transfer = atomic_transfer(site, "swap", size, [site.register(f"data{index}")], destination)
        parts.append((transfer, site.modifier(f"offset{index}") * size * (64 if strided else 1)))
    return _bind_accesses(site, parts)


@binds(r"ds_(read|write)_addtid_b32")
def access_by_lane(site: Site, direction: str) -> Action:
    transfer = plain_transfer(site, _KINDS[direction], "b32", "vdst" if direction == "read" else "data0")
    places = np.arange(site.processor.wave_size, dtype=np.uint32)[None, :] * 4
    return _bind_accesses(
        site, [(transfer, site.modifier("offset"))], lambda waves: (waves.registers[M0] & 0xFFFF) + places
    )


def _atomic_name(stem: str, kind: str, bits: str) -> str:
    name = _ATOMIC_NAMES.get(stem, stem)
    if stem == "pk_add":
        return f"pk_add_{kind}{bits}"
    return kind.replace("i", "s") + name if kind == "f" or stem in ("min", "max") else name


@binds(r"ds_(pk_add|add|r?sub|inc|dec|wrap|min|max|and|x?or|mskor|wrxchg|cmpst|cmpstore)(?:_rtn)?_([biuf]|bf)(\d+)")
def update(site: Site, stem: str, kind: str, bits: str) -> Action:
    name, size = _atomic_name(stem, kind, bits), 4 if stem == "pk_add" else int(bits) // 8
    operands = [site.register(slot) for slot in ("data0", "data1") if site.has(slot)]
    destination = site.register("vdst") if site.has("vdst") else None
    transfer = atomic_transfer(site, name, size, operands[:: -1 if stem == "cmpstore" else 1], destination)
    return _bind_accesses(site, [(transfer, site.modifier("offset"))])


@binds(r"ds_(\w+)_src2_([biuf])(\d+)")
def update_from_lds(site: Site, stem: str, kind: str, bits: str) -> Action:
    """The operand is in LDS too. Its distance, in dwords, is in the offset or else in the top of the address."""
    if site.modifier("gds"):
        raise site.unsupported("for GDS")
    address, offset, size = site.reader("addr"), site.modifier("offset"), int(bits) // 8
    load = Transfer(AccessKind.LOAD, size)

    def own_address(waves: WaveSet) -> Array:
        return address(waves) & 0xFFFF if offset & 0x8000 else address(waves)

    def operand(waves: WaveSet) -> Array:
        packed = address(waves) if offset & 0x8000 else uniform(offset << 17)
        other = own_address(waves) + (packed.view(np.int32) >> 17 << 2).view(np.uint32)
        (values,) = load.perform(waves, Target(waves.batch.lds, waves.groups, other, waves.lanes))
        return waves.lanes.spread(values)

    transfer = replace(atomic_transfer(site, _atomic_name(stem, kind, bits), size, (), None), data=[operand])
    return _bind_accesses(site, [(transfer, 0)], own_address)


@binds(r"ds_(append|consume)")
def count_lanes(site: Site, direction: str) -> Action:
    """Adds or subtracts the number of active lanes. All of them get the old value."""
    atomic, register = ATOMICS["add" if direction == "append" else "sub"], site.register("vdst")
    transfer = Transfer(AccessKind.ATOMIC, 4, 1, [lambda waves: uniform(1)], atomic, register)

    def run(waves: WaveSet) -> None:
        lanes, offset = waves.lanes, uniform(site.modifier("offset"))
        in_lds = Target(waves.batch.lds, waves.groups, (waves.registers[M0] & 0xFFFF) + offset, lanes)
        transfer.run(waves, [_in_gds(site, waves, offset) if site.modifier("gds") else in_lds])
        waves.write_active(register, from_lanes(waves.registers[register], lanes.first))

    return run
