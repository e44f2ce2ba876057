"""What the texture unit does: images, ray tests, and buffer accesses that convert a format."""

from collections.abc import Sequence

import numpy as np

from wavecheck.backends.amdgpu.abi.stand_ins.lanes import StandInPlayer
from wavecheck.backends.amdgpu.abi.stand_ins.operands import constant, dwords_in, flags, one_register, read_all
from wavecheck.backends.amdgpu.caches import policy_of
from wavecheck.backends.amdgpu.isa.buffer_formats import merged_formats
from wavecheck.backends.amdgpu.isa.images import ray_parts
from wavecheck.backends.amdgpu.machine.binding import Site
from wavecheck.backends.amdgpu.machine.registers import REGISTERS, number_of, uniform
from wavecheck.backends.amdgpu.machine.wave_set import Action, WaveSet
from wavecheck.backends.ir.evaluator import amdgcn_names as names
from wavecheck.backends.ir.evaluator.stand_ins import result_keys
from wavecheck.backends.simt.sparse import Array

_LOW = np.uint32(0xFFFF)


def _is_packed(site: Site, is_d16: bool) -> bool:
    return is_d16 and not site.processor.has("unpacked-d16-vmem")


def _deliver(waves: WaveSet, first: int, parts: list[Array], is_packed: bool, status: Sequence[Array] = ()) -> None:
    if is_packed:
        halves = [*parts, waves.registers[first + len(parts) // 2] >> 16]
        parts = [low & _LOW | high << 16 for low, high in zip(halves[: len(parts) : 2], halves[1::2], strict=False)]
    for register, word in enumerate([*parts, *status], first):
        waves.write_active(register, word)


def formatted_buffer(site: Site, lanes: StandInPlayer, action: str, width: str) -> Action:
    is_d16, is_indexed = "d16" in width, bool(site.modifier("idxen"))
    is_packed, first = _is_packed(site, is_d16), number_of(site.instruction.operands[0])
    format = site.modifier("format") if site.instruction.opcode.encoding == "MTBUF" else None
    components = [
        names.component_of(action, merged_formats(site.processor), format, number, is_d16, is_indexed)
        for number in range(len(width.rpartition("_")[2]))
    ]
    address = dwords_in(site, "vaddr")
    index, offset = address[0] if is_indexed else constant(0), address[-1] if site.modifier("offen") else constant(0)
    before, after = [*dwords_in(site, "srsrc"), index], [site.reader("soffset"), constant(policy_of(site.instruction))]

    def operands(waves: WaveSet, skipped: int) -> list[Array]:
        return [*read_all(waves, before), offset(waves) + (site.modifier("offset") + skipped), *read_all(waves, after)]

    def load(waves: WaveSet) -> None:
        keys = [lanes.ask(waves, name, operands(waves, skipped)) for name, skipped in components]
        _deliver(
            waves, first, [lanes.drawn(waves, each)[0] for each in keys], is_packed, [uniform(0)] * site.modifier("tfe")
        )

    def store(waves: WaveSet) -> None:
        for number, (name, skipped) in enumerate(components):
            word = waves.registers[first + (number >> is_packed)] >> 16 * (number & is_packed)
            lanes.require(waves, name, [*operands(waves, skipped), word])

    return load if action == "load" else store


class _Image:
    def __init__(self, site: Site, lanes: StandInPlayer) -> None:
        self._site, self._lanes, self._has = site, lanes, site.instruction.opcode.has
        self._first, self._dmask = number_of(site.instruction.operands[0]), site.modifier("dmask")
        slots = [slot.name for slot in site.instruction.opcode.slots if slot.name.startswith("vaddr")]
        address, last = dwords_in(site, *slots), site.operand(slots[-1])
        beyond = range(number_of(last) + last.dwords, REGISTERS + names.ADDRESS_DWORDS)  # old encodings have no size
        self._address = [*address, *map(one_register, beyond[: names.ADDRESS_DWORDS])][: names.ADDRESS_DWORDS]
        is_short, samples = bool(site.modifier("r128")), site.has("ssamp")
        self._resources = [
            *dwords_in(site, "srsrc")[: 4 if is_short else 8],
            *dwords_in(site, "ssamp"),
            constant(policy_of(site.instruction)),
        ]
        self._modifiers = {"dim": site.modifier("dim")} if site.processor.has("gfx10-insts") else flags(site, "da")
        self._modifiers |= {"unorm": samples and bool(site.modifier("unorm"))} | flags(site, "a16", "r128", "lwe")
        self._is_d16 = bool(site.modifier("d16"))

    def write(self, waves: WaveSet) -> None:
        site = self._site
        name = names.with_modifiers(site.operation, dmask=self._dmask, d16=self._is_d16, **self._modifiers)
        data = [one_register(self._first + number) for number in range(names.DATA_DWORDS)]
        operands = read_all(waves, [*data, *self._resources, *self._address])
        keys = self._lanes.perform_by_lane(waves, names.IMAGE_STORES, name, operands)
        if self._has("atomic") and site.instruction.returns_old_value:
            dwords = self._dmask.bit_count() >> self._has("cmpswap")
            _deliver(waves, self._first, self._lanes.drawn(waves, keys, dwords), is_packed=False)

    def _channels(self, waves: WaveSet) -> list[tuple[Array, int]]:
        site, lanes = self._site, self._lanes
        resources, address = read_all(waves, self._resources), read_all(waves, self._address)
        channels = [each for each in range(4) if self._dmask >> each & 1] or [0]
        if self._has("msaa") and site.processor.has("gfx11-insts"):
            name = names.with_modifiers("image_load", d16=self._is_d16, **self._modifiers)
            dword, shift = names.sample_number(site.modifier("dim"), bool(site.modifier("a16")))
            samples = (address[dword] & ~np.uint32(3 << shift) | number << shift for number in range(4))
            addresses = ([*address[:dword], each, *address[dword + 1 :]] for each in samples)
            return [(lanes.ask(waves, name, [*resources, *each]), channels[0]) for each in addresses]
        gathers = self._has("gather") and not self._has("msaa")
        name = names.with_modifiers(
            site.operation, dmask=self._dmask if gathers else None, d16=self._is_d16, **self._modifiers
        )
        keys = lanes.ask(waves, name, resources + address)
        if site.has("ssamp") and self._has("derivatives"):
            lanes.check_helpers(waves, name, resources + address, keys)
        return [(keys, channel) for channel in (range(4) if gathers else channels)]

    def read(self, waves: WaveSet) -> None:
        channels = self._channels(waves)
        *parts, status = (
            self._lanes.drawn(waves, result_keys(keys, channel, 0))[0]
            for keys, channel in [*channels, (channels[0][0], names.STATUS)]
        )
        has_status = bool(self._site.modifier("tfe") or self._site.modifier("lwe"))
        _deliver(waves, self._first, parts, _is_packed(self._site, self._is_d16), [status] * has_status)


def image(site: Site, lanes: StandInPlayer, writes: str | None) -> Action:
    access = _Image(site, lanes)
    return access.write if writes else access.read


def ray_test(site: Site, lanes: StandInPlayer) -> Action:
    """Those that test several boxes also give back the origin and the direction, as an instance transforms them."""
    opcode = site.instruction.opcode
    slots = [slot.name for slot in opcode.slots if slot.name.startswith("vaddr")]
    dwords = sum(ray_parts(opcode, site.modifier("a16")))
    operands = [*dwords_in(site, "srsrc")[:4], *dwords_in(site, *slots)[:dwords]]
    results = ("vdst", "vaddr2", "vaddr3") if site.operand("vdst").dwords > 4 else ("vdst",)
    name = names.with_modifiers(site.operation, **flags(site, "a16"))
    return lambda waves: lanes.give(waves, lanes.ask(waves, name, read_all(waves, operands)), site, *results)
