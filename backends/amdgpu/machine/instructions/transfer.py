"""What a vector memory or LDS instruction does at its addresses, whichever segment they lie in."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from wavecheck.backends.amdgpu.isa.model import M0
from wavecheck.backends.amdgpu.machine.access import MemoryLocation, Segment
from wavecheck.backends.amdgpu.machine.alu.atomics import ATOMICS
from wavecheck.backends.amdgpu.machine.binding import Reader, Site
from wavecheck.backends.amdgpu.machine.wave_set import WaveSet
from wavecheck.backends.simt.atomics import Atomic
from wavecheck.backends.simt.cross_lane import lane_numbers
from wavecheck.backends.simt.memory import UNSIGNED
from wavecheck.backends.simt.terms import Value

Delivery = Callable[[WaveSet, list[Value]], None]


@dataclass(frozen=True)
class Width:
    size: int  # bytes in an element
    count: int = 1
    signed: bool = False
    half: int | None = None  # of the register, for a d16 access


@dataclass(frozen=True)
class Transfer:
    size: int
    count: int = 1
    data: Sequence[Reader] = ()  # each element of a store, or each operand of an atomic
    atomic: Atomic | None = None
    deliver: Delivery | None = None  # takes the elements that were found

    def access(self, waves: WaveSet, location: MemoryLocation, element: int | None = None) -> list[Value]:
        """Access all elements or one, and return what was there."""
        data = [read(waves) for read in self.data]
        if self.atomic:
            return [waves.update(location, self.atomic, data, returns=self.deliver is not None)]
        if not data:
            return waves.load(location, self.size, self.count if element is None else 1)
        waves.store(location, data if element is None else [data[element]])
        return []

    def run(self, waves: WaveSet, location: MemoryLocation) -> None:
        found = self.access(waves, location)
        if self.deliver:
            self.deliver(waves, found)


@dataclass(frozen=True)
class BlockTransfer(Transfer):
    """Of the VGPRs whose bits are set in M0. The others keep their places in memory (RDNA4 manual, 11.5)."""

    dwords: Sequence[Transfer] = ()

    def run(self, waves: WaveSet, location: MemoryLocation) -> None:
        chosen = waves.same(waves.registers[M0])
        for number, each in enumerate(self.dwords):
            if chosen >> number & 1:
                each.run(waves, location._replace(addresses=location.addresses + 4 * number))


def with_halves(**widths: Width) -> dict[str, Width]:
    """The d16 forms of some loads."""
    return {
        f"{name}_d16{suffix}": replace(width, half=half)
        for name, width in widths.items()
        for half, suffix in enumerate(("", "_hi"))
    }


def extended(value: Value, signed: bool) -> Value:
    return (value.view(f"i{value.itemsize}") if signed else value).astype(np.uint32)


def load(site: Site, width: Width, first_dword: int = 0) -> Transfer:
    if site.modifier("lds"):
        return load_into_lds(site, width)
    first = site.register("vdst") + first_dword

    def deliver(waves: WaveSet, values: list[Value]) -> None:
        for register, value in enumerate(values, first):
            waves.write_active(register, value if width.size == 4 else extended(value, width.signed))

    def deliver_half(waves: WaveSet, values: list[Value]) -> None:
        write_half(site, waves, extended(values[0], width.signed), width.half or 0)

    return Transfer(width.size, width.count, deliver=deliver if width.half is None else deliver_half)


def write_half(site: Site, waves: WaveSet, value: Value, half: int, first_dword: int = 0) -> None:
    register, shift = site.register("vdst") + first_dword, 16 * (half or site.operand("vdst").half or 0)
    kept = 0 if site.processor.sramecc else 0xFFFF_0000 >> shift  # ECC covers whole dwords
    waves.write_active(register, (value & 0xFFFF) << shift | waves.registers[register] & kept)


def load_into_lds(site: Site, width: Width) -> Transfer:
    """From the address in M0 on, each lane has a dword of LDS, or four if it loads several."""
    places = lane_numbers(site.processor.wave_size) * (16 if width.count > 1 else 4) + site.modifier("offset") % 2**32
    reach = (1 << (site.processor.lds_bytes - 1).bit_length()) - 1

    def deliver(waves: WaveSet, values: list[Value]) -> None:
        location = MemoryLocation(Segment.LDS, (waves.registers[M0] & reach) + places, waves.lanes)
        waves.store(location, [extended(value, width.signed) for value in values])

    return Transfer(width.size, width.count, deliver=deliver)


def store(site: Site, width: Width, slot: str = "vdata", first_dword: int = 0) -> Transfer:
    first, shift = site.register(slot) + first_dword, 16 * (width.half or site.operand(slot).half or 0)
    if width.size < 4:
        return Transfer(width.size, 1, [lambda waves: (waves.registers[first] >> shift).astype(UNSIGNED[width.size])])
    return Transfer(4, width.count, [_register_reader(first + element, 4) for element in range(width.count)])


def _register_reader(register: int, size: int) -> Reader:
    if size == 4:
        return lambda waves: waves.registers[register]
    return lambda waves: waves.registers.pair(register)


def atomic_transfer(name: str, size: int, operands: Sequence[int], destination: int | None) -> Transfer:
    """`operands` are the first registers of each, in the order that the entry of `ATOMICS` takes them."""
    data = [_register_reader(register, size) for register in operands]
    if destination is None:
        return Transfer(size, 1, data, ATOMICS[name])
    return Transfer(size, 1, data, ATOMICS[name], lambda waves, values: waves.write_active(destination, values[0]))


def atomic(site: Site, name: str, size: int, slot: str = "vdata") -> Transfer:
    """A compare-and-swap has the new value first. With no destination of its own, an atomic returns in its data."""
    data = site.register(slot)
    returns = site.instruction.returns_old_value
    destination = site.register("vdst") if site.has("vdst") else data if returns else None
    return atomic_transfer(name, size, [data + size // 4, data] if name.endswith("cmpswap") else [data], destination)


def _block(make: Callable[..., Transfer], site: Site) -> Transfer:
    return BlockTransfer(4, dwords=[make(site, Width(4), first_dword=number) for number in range(32)])


DWORDS = {"dword": Width(4), **{f"dwordx{count}": Width(4, count) for count in (2, 3, 4)}}
_BYTES = {"ubyte": Width(1), "sbyte": Width(1, signed=True)}
_LOADS = {**DWORDS, **_BYTES, "ushort": Width(2), "sshort": Width(2, signed=True)}
_STORES = {**DWORDS, "byte": Width(1), "short": Width(2)}
ATOMIC_SUFFIXES = {
    **{name + suffix: (name, size) for name in ATOMICS for suffix, size in (("", 4), ("_x2", 8))},
    **{f"{name}_f{8 * size}": (f"f{name}", size) for name in ("add", "min", "max") for size in (4, 8)},
    "cond_sub_u32": ("cond_sub", 4),
    "sub_clamp_u32": ("csub", 4),
}
# What follows `global_`, `scratch_`, `flat_` or `buffer_`.
TRANSFERS: dict[str, Callable[[Site], Transfer]] = {
    **{
        f"load_{name}": partial(load, width=each)
        for name, each in (_LOADS | with_halves(**_BYTES, short=Width(2))).items()
    },
    **{f"load_lds_{name}": partial(load_into_lds, width=each) for name, each in _LOADS.items()},
    **{f"store_{name}": partial(store, width=each) for name, each in _STORES.items()},
    **{f"store_{name}_d16_hi": partial(store, width=replace(_STORES[name], half=1)) for name in ("byte", "short")},
    **{f"atomic_{suffix}": partial(atomic, name=name, size=size) for suffix, (name, size) in ATOMIC_SUFFIXES.items()},
    "load_block": partial(_block, load),
    "store_block": partial(_block, store),
}
