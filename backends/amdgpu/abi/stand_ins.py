"""Under `verify`, these take the place of instructions that need hardware which we do not model.

Each hands its operands to a stand-in, in the form that `evaluator/semantics/amdgcn` gives the IR's.
"""

import re
from collections.abc import Callable, Sequence

import numpy as np

from wavecheck.backends.amdgpu.abi.stand_in_lanes import StandInLanes
from wavecheck.backends.amdgpu.isa.buffer_formats import merged_formats
from wavecheck.backends.amdgpu.isa.model import M0, Operand
from wavecheck.backends.amdgpu.machine import mode
from wavecheck.backends.amdgpu.machine.binding import Reader, Site
from wavecheck.backends.amdgpu.machine.code import Bound, Code
from wavecheck.backends.amdgpu.machine.instructions import bind
from wavecheck.backends.amdgpu.machine.registers import REGISTERS, number_of, uniform
from wavecheck.backends.amdgpu.machine.usage import usage_of
from wavecheck.backends.amdgpu.machine.wave_set import Action, Jump, WaveSet, settled
from wavecheck.backends.ir.evaluator import amdgcn_names as names
from wavecheck.backends.ir.evaluator.stand_ins import result_keys
from wavecheck.backends.simt.sparse import Array

NEEDS_STAND_INS = re.compile(
    r"amdgcn\.(image|exp\b|interp|lds\.(param|direct)|s\.sendmsg|s\.ttrace|kill|wqm\.demote|.*(tbuffer|buffer.*format))"
    rf"|amdgcn\.(ds\.gws|ds\.ordered|s\.setreg|{'|'.join(names.HINTS).replace('_', '.')})|set\.(rounding|fpenv)"
)
_LOW = np.uint32(0xFFFF)


def _constant(value: int) -> Reader:
    return lambda waves: uniform(value)


def _register(number: int) -> Reader:
    return lambda waves: waves.registers[min(number, REGISTERS - 1)]


def _read(waves: WaveSet, readers: Sequence[Reader]) -> list[Array]:
    return [read(waves) for read in readers]


def _dwords(site: Site, *slots: str) -> list[Reader]:
    return [read for slot in slots if site.has(slot) for read in site.word_readers(site.operand(slot))]


def _flags(site: Site, *wanted: str) -> dict[str, bool]:
    return {name: bool(site.modifier(name)) for name in wanted}


def _cache_policy(site: Site) -> Reader:
    """As the intrinsics number the bits."""
    places = {"glc": 0, "slc": 1, "dlc": 2, "scc": 4, "th": 0, "scope": 3}
    return _constant(sum(site.modifier(name) << place for name, place in places.items()))


def _is_packed(site: Site, is_d16: bool) -> bool:
    return is_d16 and not site.processor.has("unpacked-d16-vmem")


def _deliver(waves: WaveSet, first: int, parts: list[Array], is_packed: bool, status: Sequence[Array] = ()) -> None:
    if is_packed:
        halves = [*parts, waves.registers[first + len(parts) // 2] >> 16]
        parts = [low & _LOW | high << 16 for low, high in zip(halves[: len(parts) : 2], halves[1::2], strict=False)]
    for register, word in enumerate([*parts, *status], first):
        waves.write_active(register, word)


def _formatted(site: Site, lanes: StandInLanes, action: str, width: str) -> Action:
    is_d16, is_indexed = "d16" in width, bool(site.modifier("idxen"))
    is_packed, first = _is_packed(site, is_d16), number_of(site.instruction.operands[0])
    format = site.modifier("format") if site.operation.startswith("t") else None
    components = [
        names.component_of(action, merged_formats(site.processor), format, number, is_d16, is_indexed)
        for number in range(len(width.rpartition("_")[2]))
    ]
    address = _dwords(site, "vaddr")
    index, offset = address[0] if is_indexed else _constant(0), address[-1] if site.modifier("offen") else _constant(0)
    before, after = [*_dwords(site, "srsrc"), index], [site.reader("soffset"), _cache_policy(site)]

    def operands(waves: WaveSet, skipped: int) -> list[Array]:
        return [*_read(waves, before), offset(waves) + (site.modifier("offset") + skipped), *_read(waves, after)]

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
    def __init__(self, site: Site, lanes: StandInLanes) -> None:
        self._site, self._lanes, self._words = site, lanes, site.operation.split("_")
        self._first, self._dmask = number_of(site.instruction.operands[0]), site.modifier("dmask")
        slots = [slot.name for slot in site.instruction.opcode.slots if slot.name.startswith("vaddr")]
        address, last = _dwords(site, *slots), site.operand(slots[-1])
        beyond = range(number_of(last) + last.dwords, REGISTERS + names.ADDRESS_DWORDS)  # old encodings have no size
        self._address = [*address, *map(_register, beyond[: names.ADDRESS_DWORDS])][: names.ADDRESS_DWORDS]
        is_short, samples = bool(site.modifier("r128")), site.has("ssamp")
        self._resources = [
            *_dwords(site, "srsrc")[: 4 if is_short else 8],
            *_dwords(site, "ssamp"),
            _cache_policy(site),
        ]
        self._modifiers = {"dim": site.modifier("dim")} if site.processor.has("gfx10-insts") else _flags(site, "da")
        self._modifiers |= {"unorm": samples and bool(site.modifier("unorm"))} | _flags(site, "a16", "r128", "lwe")
        self._is_d16 = bool(site.modifier("d16"))

    def write(self, waves: WaveSet) -> None:
        site = self._site
        name = names.with_modifiers(site.operation, dmask=self._dmask, d16=self._is_d16, **self._modifiers)
        data = [_register(self._first + number) for number in range(names.DATA_DWORDS)]
        operands = _read(waves, [*data, *self._resources, *self._address])
        keys = self._lanes.perform_by_lane(waves, names.IMAGE_STORES, name, operands)
        if "atomic" in self._words and site.instruction.returns_old_value:
            dwords = self._dmask.bit_count() >> self._words[-1].endswith("cmpswap")
            _deliver(waves, self._first, self._lanes.drawn(waves, keys, dwords), is_packed=False)

    def _channels(self, waves: WaveSet) -> list[tuple[Array, int]]:
        site, lanes = self._site, self._lanes
        resources, address = _read(waves, self._resources), _read(waves, self._address)
        channels = [each for each in range(4) if self._dmask >> each & 1] or [0]
        if "msaa" in self._words and site.processor.has("gfx11-insts"):
            name = names.with_modifiers("image_load", d16=self._is_d16, **self._modifiers)
            dword, shift = names.sample_number(site.modifier("dim"), bool(site.modifier("a16")))
            samples = (address[dword] & ~np.uint32(3 << shift) | number << shift for number in range(4))
            addresses = ([*address[:dword], each, *address[dword + 1 :]] for each in samples)
            return [(lanes.ask(waves, name, [*resources, *each]), channels[0]) for each in addresses]
        gathers = self._words[1].startswith("gather4")
        name = names.with_modifiers(
            site.operation, dmask=self._dmask if gathers else None, d16=self._is_d16, **self._modifiers
        )
        keys = lanes.ask(waves, name, resources + address)
        if site.has("ssamp") and not {"l", "lz", "d", "cd"} & {*self._words}:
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


def _image(site: Site, lanes: StandInLanes, writes: str | None) -> Action:
    image = _Image(site, lanes)
    return image.write if writes else image.read


def _ray_test(site: Site, lanes: StandInLanes) -> Action:
    slots = [slot.name for slot in site.instruction.opcode.slots if slot.name.startswith("vaddr")]
    dwords = 11 + ("bvh64" in site.operation) - 3 * site.modifier("a16")
    operands, first = (
        [*_dwords(site, "srsrc")[:4], *_dwords(site, *slots)[:dwords]],
        number_of(site.instruction.operands[0]),
    )
    name = names.with_modifiers(site.operation, **_flags(site, "a16"))
    return lambda waves: _deliver(
        waves, first, lanes.drawn(waves, lanes.ask(waves, name, _read(waves, operands)), 4), False
    )


def _export(site: Site, lanes: StandInLanes) -> Action:
    slots, channel = [f"src{number}" for number in range(4)], f"exp {site.instruction.operands[0].value}"
    enabled = "".join(str(int(site.has(slot))) for slot in slots)
    name = names.with_modifiers(channel, enabled=enabled, **_flags(site, "done", "compr", "vm", "row_en"))
    operands = _dwords(site, *slots) + [_register(M0)] * site.modifier("row_en")

    def run(waves: WaveSet) -> None:
        lanes.perform_by_lane(waves, channel, name, _read(waves, operands))

    return run


def _float_source(site: Site, operand: Operand, half: int | None = None) -> Reader:
    read, sign = site.reader_of(operand), np.uint32(1 << 31 if half is None else 1 << 15)
    return lambda waves: read(waves) >> 16 * (half or 0) & ~(sign * operand.abs) ^ sign * operand.neg


def _float_result(site: Site, lanes: StandInLanes, name: str, operands: list[Reader], half: int | None) -> Action:
    """`half` is that of the register which gets a 16-bit result."""
    target, dtype = site.register("vdst"), np.float32 if half is None else np.float16
    keeps_nan = site.processor.has("ieee-mode") and not site.mode & mode.DX10_CLAMP

    def run(waves: WaveSet) -> None:
        (word,) = lanes.drawn(waves, lanes.ask(waves, name, _read(waves, operands)))
        value: Array = word.astype(f"u{np.dtype(dtype).itemsize}").view(dtype)
        if site.modifier("omod"):
            value = value * dtype((1, 2, 4, 0.5)[site.modifier("omod")])
        if site.modifier("clamp"):
            value = np.clip(value, 0, 1) + 0 if keeps_nan else np.where(value > 0, np.minimum(value, 1), 0)
        word = value.view(f"u{value.itemsize}").astype(np.uint32)
        if half is not None and not site.processor.has("zeroes-high-16-bits"):
            word = word << 16 * half | waves.registers[target] & np.uint32(0xFFFF_0000 >> 16 * half)
        waves.write_active(target, word)

    return run


def _attribute(site: Site, lanes: StandInLanes) -> Action:
    """With 16 banks of LDS, `p1lv` gets from a register what `p1ll` reads itself."""
    mnemonic = (
        re.sub(r"(?<=p1)l[lv]|_legacy", "", site.operation).replace("ds_param", "lds_param").replace("llds", "lds")
    )
    slots = {"v_interp_p2_f32": ["vdst", "src1"], "v_interp_p2_f16": ["src2", "src1"]}.get(mnemonic, ["src1"])
    operands = [_float_source(site, site.operand(slot)) for slot in slots if site.has(slot)]
    name = names.with_modifiers(mnemonic, attr=site.operand("attr").value & 0xFF, **_flags(site, "high"))
    return _float_result(site, lanes, name, [*operands, _register(M0)], 0 if mnemonic == "v_interp_p2_f16" else None)


def _direct_load(site: Site, lanes: StandInLanes) -> Action:
    return _float_result(site, lanes, "lds_direct_load", [_register(M0)], None)


def _from_registers(site: Site, lanes: StandInLanes, step: str, narrow: str | None) -> Action:
    def half(slot: str, bit: int) -> int:
        return site.operand(slot).half or site.modifier("op_sel") >> bit & 1

    narrow_sources = () if not narrow else (0, 2) if step == "10" else (0,)
    operands = [
        _float_source(site, site.operand(f"src{n}"), half(f"src{n}", n) if n in narrow_sources else None)
        for n in range(3)
    ]
    return _float_result(site, lanes, site.operation, operands, half("vdst", 3) if narrow and step == "2" else None)


def _message(site: Site, lanes: StandInLanes) -> Action:
    number = site.instruction.operands[-1].value & 0xFFFF if site.instruction.operands else None
    name = site.operation if number is None else f"{site.operation} {number}"
    operands = [_register(M0)] * (site.operation in ("s_sendmsg", "s_sendmsghalt", "s_ttracedata"))
    if (site.operation, number) == ("s_sendmsg", names.DEALLOCATE_VGPRS) and site.processor.has("gfx11-insts"):
        return lambda waves: None

    def run(waves: WaveSet) -> None:
        keys = lanes.perform(waves, names.MESSAGES, name, _read(waves, operands)).max(axis=1, keepdims=True)
        if site.has("sdst"):
            words = lanes.drawn(waves, keys.repeat(waves.shape[1], axis=1), site.operand("sdst").dwords)
            for register, word in enumerate(words, site.register("sdst")):
                waves.write(register, word[:, :1].copy())

    return run


def _wave_sync(site: Site, lanes: StandInLanes) -> Action:
    values = _dwords(site, "addr")

    def run(waves: WaveSet) -> None:
        resource = (waves.registers[M0] >> 16) + site.modifier("offset") & 63
        lanes.perform(waves, names.GDS, site.operation, [*_read(waves, values), resource])

    return run


def _ordered_count(site: Site, lanes: StandInLanes) -> Action:
    name, operands = f"{site.operation} offset:{site.modifier('offset')}", [site.reader("addr"), _register(M0)]

    def run(waves: WaveSet) -> None:
        keys = lanes.perform(waves, names.GDS, name, _read(waves, operands))
        waves.write_active(site.register("vdst"), lanes.drawn(waves, keys)[0])

    return run


def _hint(site: Site, lanes: StandInLanes) -> Action:
    name = " ".join([site.operation, *(str(each.value & 0xFFFF) for each in site.instruction.operands)])

    def run(waves: WaveSet) -> None:
        lanes.ask(waves, name, [])

    return run


def _mode_change(site: Site, lanes: StandInLanes) -> Action:
    change = bind(site)

    def run(waves: WaveSet) -> Jump:
        jump = change(waves)
        lanes.ask(waves, names.MODE, [uniform(waves.mode)])
        return jump

    return run


_BINDERS: dict[str, Callable[..., Action]] = {  # each gets the groups of its pattern
    r"t?buffer_(load|store)_(?:format_)?((?:d16_)?(?:format_)?xy?z?w?)": _formatted,
    r"image_bvh(?:64)?_intersect_ray": _ray_test,
    r"image_(?!bvh)(store|atomic)?\w*": _image,
    r"exp(?:ort)?": _export,
    r"v_interp_p(10|2)(?:_rtz)?(_f16)_f32": _from_registers,
    r"v_interp_p(10|2)()_f32_inreg": _from_registers,
    r"v_interp_\w+|l?ds_param_load": _attribute,
    r"l?ds_direct_load": _direct_load,
    r"s_(?:sendmsg|ttracedata)\w*": _message,
    r"ds_gws_\w+": _wave_sync,
    r"ds_ordered_count": _ordered_count,
    r"s_setreg\w+|s_(?:round|denorm)_mode": _mode_change,
    "|".join(names.HINTS): _hint,
}


class CodeWithStandIns(Code):
    """For one run."""

    def __init__(self, code: Code, lanes: StandInLanes) -> None:
        super().__init__(code.processor, code.image)
        self._lanes = lanes

    def bound(self, data: bytes, mode: int) -> Bound | None:
        instruction = self._isa.decode(data)
        for pattern, binder in _BINDERS.items():
            if instruction and (found := re.fullmatch(pattern, instruction.opcode.operation)):
                action = binder(Site(self.processor, mode, instruction), self._lanes, *found.groups())
                return instruction, settled(action), usage_of(instruction, self.processor)
        return super().bound(data, mode)
