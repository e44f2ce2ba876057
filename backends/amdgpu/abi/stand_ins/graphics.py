"""Exports and interpolation."""

import re

import numpy as np

from wavecheck.backends.amdgpu.abi.stand_ins.lanes import StandInPlayer
from wavecheck.backends.amdgpu.abi.stand_ins.operands import dwords_in, flags, one_register, read_all
from wavecheck.backends.amdgpu.isa.model import M0, Operand
from wavecheck.backends.amdgpu.machine import mode
from wavecheck.backends.amdgpu.machine.binding import Reader, Site
from wavecheck.backends.amdgpu.machine.wave_set import Action, WaveSet
from wavecheck.backends.ir.evaluator import amdgcn_names as names
from wavecheck.backends.simt.sparse import Array


def export(site: Site, lanes: StandInPlayer) -> Action:
    slots, channel = [f"src{number}" for number in range(4)], f"exp {site.instruction.operands[0].value}"
    enabled = "".join(str(int(site.has(slot))) for slot in slots)
    name = names.with_modifiers(channel, enabled=enabled, **flags(site, "done", "compr", "vm", "row_en"))
    operands = dwords_in(site, *slots) + [one_register(M0)] * site.modifier("row_en")

    def run(waves: WaveSet) -> None:
        lanes.perform_by_lane(waves, channel, name, read_all(waves, operands))

    return run


def _float_source(site: Site, operand: Operand, half: int | None = None) -> Reader:
    read, sign = site.reader_of(operand), np.uint32(1 << 31 if half is None else 1 << 15)
    return lambda waves: read(waves) >> 16 * (half or 0) & ~(sign * operand.abs) ^ sign * operand.neg


def _float_result(site: Site, lanes: StandInPlayer, name: str, operands: list[Reader], half: int | None) -> Action:
    """`half` is that of the register which gets a 16-bit result."""
    target, dtype = site.register("vdst"), np.float32 if half is None else np.float16
    keeps_nan = site.processor.has("ieee-mode") and not site.mode & mode.DX10_CLAMP

    def run(waves: WaveSet) -> None:
        (word,) = lanes.drawn(waves, lanes.ask(waves, name, read_all(waves, operands)))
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


def _from_attribute(site: Site, lanes: StandInPlayer) -> Action:
    """With 16 banks of LDS, `p1lv` gets from a register what `p1ll` reads itself."""
    mnemonic = re.sub(r"(?<=p1)l[lv]|_legacy", "", site.operation) if site.has("src1") else "lds_param_load"
    slots = {"v_interp_p2_f32": ["vdst", "src1"], "v_interp_p2_f16": ["src2", "src1"]}.get(mnemonic, ["src1"])
    operands = [_float_source(site, site.operand(slot)) for slot in slots if site.has(slot)]
    name = names.with_modifiers(mnemonic, attr=site.operand("attr").value & 0xFF, **flags(site, "high"))
    return _float_result(site, lanes, name, [*operands, one_register(M0)], 0 if mnemonic == "v_interp_p2_f16" else None)


def direct_load(site: Site, lanes: StandInPlayer) -> Action:
    return _float_result(site, lanes, "lds_direct_load", [one_register(M0)], None)


def _from_registers(site: Site, lanes: StandInPlayer) -> Action:
    def half(slot: str, bit: int) -> int:
        return site.operand(slot).half or site.modifier("op_sel") >> bit & 1

    is_narrow, is_first_step = map(site.instruction.opcode.has, ("16-bit", "first-step"))
    narrow_sources = () if not is_narrow else (0, 2) if is_first_step else (0,)
    operands = [
        _float_source(site, site.operand(f"src{n}"), half(f"src{n}", n) if n in narrow_sources else None)
        for n in range(3)
    ]
    return _float_result(
        site, lanes, site.operation, operands, half("vdst", 3) if is_narrow and not is_first_step else None
    )


def interpolate(site: Site, lanes: StandInPlayer) -> Action:
    return (_from_attribute if site.has("attr") else _from_registers)(site, lanes)
