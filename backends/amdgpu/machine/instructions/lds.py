"""The DS instructions that access LDS, or GDS."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from wavecheck.backends.amdgpu.isa.model import M0
from wavecheck.backends.amdgpu.machine.access import MemoryLocation, Segment
from wavecheck.backends.amdgpu.machine.alu.atomics import ATOMICS
from wavecheck.backends.amdgpu.machine.binding import WORDS, Reader, Site, defines
from wavecheck.backends.amdgpu.machine.instructions.transfer import (
    Transfer,
    Width,
    atomic_transfer,
    load,
    store,
    with_halves,
)
from wavecheck.backends.amdgpu.machine.instructions.vector_memory import transposed
from wavecheck.backends.amdgpu.machine.registers import uniform
from wavecheck.backends.amdgpu.machine.wave_set import Action, WaveSet
from wavecheck.backends.simt.cross_lane import lane_numbers, shuffle
from wavecheck.backends.simt.terms import Value, known

_DWORDS = {f"b{32 * count}": Width(4, count) for count in (1, 2, 3, 4)}
_NARROW = {"u8": Width(1), "i8": Width(1, signed=True), "u16": Width(2), "i16": Width(2, signed=True)}
_STORES = {**_DWORDS, "b8": Width(1), "b16": Width(2), "b8_d16_hi": Width(1, half=1), "b16_d16_hi": Width(2, half=1)}
# The name in `ATOMICS`, for the stem of a mnemonic and the letter of its type.
_ATOMIC_NAMES = {
    **{(name, "u"): name for name in ("add", "sub", "rsub", "inc", "dec", "cond_sub")},
    **{(name, "b"): name for name in ("and", "or", "xor", "mskor", "wrap")},
    **{(name, kind): sign + name for name in ("min", "max") for kind, sign in zip("iuf", "suf", strict=True)},
    **{(name, kind): sign + "cmpswap" for name in ("cmpst", "cmpstore") for kind, sign in (("b", ""), ("f", "f"))},
    ("write", "b"): "swap",
    ("wrxchg", "b"): "swap",
    ("add", "f"): "fadd",
    ("sub_clamp", "u"): "csub",
}


def _atomics(*infixes: str) -> dict[str, tuple[str, int]]:
    return {
        f"{stem}{infix}_{kind}{8 * size}": (name, size)
        for (stem, kind), name in _ATOMIC_NAMES.items()
        for infix in infixes
        for size in (4, 8)
        if stem + infix != "write"
    }


def _locate(site: Site, waves: WaveSet, base: Value, offset: int, size: int) -> MemoryLocation:
    """The high half of M0 is where the launch's part of GDS starts. Before gfx9, M0 is a limit for LDS."""
    addresses, has = base + np.uint32(offset) if offset else base, site.processor.has
    if site.modifier("gds"):
        return MemoryLocation(Segment.GDS, (waves.registers[M0] >> 16) + addresses, waves.lanes)
    if has("lds-requires-m0-init"):
        if known(limit := waves.registers[M0]) != 0xFFFF_FFFF:
            waves.require(addresses.astype(np.uint64) + size <= limit, waves.lanes, "LDS access beyond the limit in M0")
        if offset and not has("usable-ds-offset") and not has("unsafe-ds-offset-folding"):
            waves.require(base >> 31 == 0, waves.lanes, "a negative LDS address is out of range, whatever is added")
    return MemoryLocation(Segment.LDS, addresses, waves.lanes)


def _bind_accesses(site: Site, parts: Sequence[tuple[Transfer, int]], base: Reader | None = None) -> Action:
    """Each part is a transfer and its offset from the address. No register changes until all have succeeded."""
    read_base = base or site.reader("addr")

    def run(waves: WaveSet) -> None:
        start = read_base(waves)
        found = [each.access(waves, _locate(site, waves, start, at, each.size * each.count)) for each, at in parts]
        for (transfer, _), values in zip(parts, found, strict=True):
            if transfer.deliver:
                transfer.deliver(waves, values)

    return run


@defines("ds_read_{width}", width=_DWORDS | _NARROW | with_halves(**_NARROW))
def read(site: Site, width: Width) -> Action:
    return _bind_accesses(site, [(load(site, width), site.modifier("offset"))])


@defines("ds_write_{width}", width=_STORES)
def write(site: Site, width: Width) -> Action:
    return _bind_accesses(site, [(store(site, width, "data0"), site.modifier("offset"))])


@defines("ds_{action}2{stride}_{dwords}", action=("read", "write"), stride={"": 1, "st64": 64}, dwords=WORDS)
@defines("ds_wrxchg2{stride}_rtn_{dwords}", action="swap", stride={"": 1, "st64": 64}, dwords=WORDS)
def access_two(site: Site, action: str, stride: int, dwords: int) -> Action:
    def part(index: int) -> Transfer:
        if action == "read":
            return load(site, Width(4, dwords), index * dwords)
        if action == "write":
            return store(site, Width(4, dwords), f"data{index}")
        return atomic_transfer(
            action, 4 * dwords, [site.register(f"data{index}")], site.register("vdst") + index * dwords
        )

    return _bind_accesses(site, [(part(n), site.modifier(f"offset{n}") * 4 * dwords * stride) for n in (0, 1)])


@defines("ds_{reads}_addtid_b32", reads={"read": True, "write": False})
def access_by_lane(site: Site, reads: bool) -> Action:
    transfer = load(site, Width(4)) if reads else store(site, Width(4), "data0")
    places = lane_numbers(site.processor.wave_size) * 4
    return _bind_accesses(
        site, [(transfer, site.modifier("offset"))], lambda waves: (waves.registers[M0] & 0xFFFF) + places
    )


@defines("ds_read_b64_tr_b{width} ds_read_b96_tr_b{width}", width=(4, 6, 8, 16))
def read_transposed(site: Site, width: int) -> Action:
    """Each 16 lanes load a matrix of 16 columns, row after row, and each gets a column."""
    transfer, lane = load(site, Width(4, site.operand("vdst").dwords)), lane_numbers(site.processor.wave_size)
    count, deliver = 32 * transfer.count // width, transfer.deliver
    sources = [(lane & 48) + (16 * row + (lane & 15)) // count for row in range(count)]
    assert deliver
    turned = replace(
        transfer,
        deliver=lambda waves, rows: deliver(waves, transposed(rows, waves.lanes, width, sources, lane % count)),
    )
    return _bind_accesses(site, [(turned, site.modifier("offset"))])


@defines("ds_{atomic}", atomic=_atomics("", "_rtn"))
@defines("ds_pk_add_{atomic} ds_pk_add_rtn_{atomic}", atomic={kind: (f"pk_add_{kind}", 4) for kind in ("f16", "bf16")})
def update(site: Site, atomic: tuple[str, int]) -> Action:
    operands = [site.register(slot) for slot in ("data0", "data1") if site.has(slot)]
    operands = operands[::-1] if site.instruction.opcode.has("new-value-first") else operands
    transfer = atomic_transfer(*atomic, operands, site.register("vdst") if site.has("vdst") else None)
    return _bind_accesses(site, [(transfer, site.modifier("offset"))])


@defines("ds_{atomic}", atomic=_atomics("_src2"))
def update_from_lds(site: Site, atomic: tuple[str, int]) -> Action:
    """The operand is in LDS too. Its distance, in dwords, is in the offset or else in the top of the address."""
    if site.modifier("gds"):
        raise site.unsupported("for GDS")
    address, offset, (name, size) = site.reader("addr"), site.modifier("offset"), atomic

    def own_address(waves: WaveSet) -> Value:
        return address(waves) & 0xFFFF if offset & 0x8000 else address(waves)

    def operand(waves: WaveSet) -> Value:
        packed = address(waves) if offset & 0x8000 else uniform(offset << 17)
        other = own_address(waves) + (packed.view(np.int32) >> 17 << 2).view(np.uint32)
        return waves.load(MemoryLocation(Segment.LDS, other, waves.lanes), size)[0]

    return _bind_accesses(site, [(Transfer(size, 1, [operand], ATOMICS[name]), 0)], own_address)


@defines("ds_{name}", name={"append": "add", "consume": "sub"})
def count_lanes(site: Site, name: str) -> Action:
    """Adds or subtracts the number of active lanes. All of them get the old value."""
    target, in_gds = site.register("vdst"), site.modifier("gds")

    def run(waves: WaveSet) -> None:
        start = (waves.registers[M0] >> 16 * in_gds & 0xFFFF) + site.modifier("offset")
        location = MemoryLocation(Segment.GDS if in_gds else Segment.LDS, start, waves.lanes)
        waves.write_active(target, shuffle(waves.update(location, ATOMICS[name], [uniform(1)]), waves.lanes.first))

    return run
