"""What shaders exchange with the fixed-function hardware: exports, interpolation, messages and dead pixels."""

from functools import partial

import numpy as np

from wavecheck.backends.errors import Unsupported
from wavecheck.backends.ir.evaluator import amdgcn_names as names
from wavecheck.backends.ir.evaluator import outside
from wavecheck.backends.ir.evaluator.frame import Frame, immediate, name_of, operation
from wavecheck.backends.ir.evaluator.semantics import waves
from wavecheck.backends.ir.evaluator.values import Datum, Elements, concatenate, reinterpret, wrap
from wavecheck.backends.simt.sparse import Array

_PREFIX = "llvm.amdgcn."


def _export(
    frame: Frame, target: Elements, sources: list[Elements], enabled: list[bool], *row: Elements, **flags: bool
) -> None:
    """Exports to different targets may change places."""
    channel = f"exp {immediate(target)}"
    name = names.with_modifiers(channel, enabled="".join(str(int(each)) for each in enabled), **flags)
    dwords = [outside.packed(each) for each, is_on in zip(sources, enabled, strict=True) if is_on]
    outside.perform(frame, channel, name, [*dwords, *(outside.shared(frame, each) for each in row)])


@operation("llvm.amdgcn.exp")
def export(frame: Frame, target: Elements, enabled: Elements, *rest: Elements) -> None:
    *sources, done, valid_mask = rest
    has_mask = bool(immediate(valid_mask)) and "gfx11-insts" not in frame.run.environment.traits
    on = [bool(immediate(enabled) >> each & 1) for each in range(4)]
    _export(frame, target, sources, on, done=bool(immediate(done)), vm=has_mask)


@operation("llvm.amdgcn.exp.row")
def export_row(frame: Frame, target: Elements, enabled: Elements, *rest: Elements) -> None:
    *sources, done, row = rest
    on = [bool(immediate(enabled) >> each & 1) for each in range(4)]
    _export(frame, target, sources, on, row, done=bool(immediate(done)), row_en=True)


@operation("llvm.amdgcn.exp.compr")
def export_pairs(frame: Frame, target: Elements, enabled: Elements, *rest: Elements) -> None:
    low, high, done, valid_mask = rest
    on = [bool(immediate(enabled) >> each & 1) for each in range(4)]
    _export(
        frame,
        target,
        [low, low, high, high],
        on,
        done=bool(immediate(done)),
        compr=True,
        vm=bool(immediate(valid_mask)),
    )


def _interpolated(frame: Frame, name: str, operands: list[Elements]) -> Datum:
    return outside.drawn(frame, outside.ask(frame, name, [*map(outside.packed, operands)]), frame.instruction.type)


def _attribute(mnemonic: str, frame: Frame, *operands: Elements) -> Datum:
    """The values come first, then the channel, the attribute, for 16 bits which half, and M0."""
    has_half = mnemonic.endswith("f16")
    *values, channel, attribute = operands[: -1 - has_half]
    is_high = has_half and bool(immediate(operands[-2]))
    name = names.with_modifiers(mnemonic, attr=immediate(attribute) * 4 + immediate(channel), high=is_high)
    return _interpolated(frame, name, [*values, outside.shared(frame, operands[-1])])


FROM_ATTRIBUTES = {
    "interp.p1": "v_interp_p1_f32",
    "interp.p2": "v_interp_p2_f32",
    "interp.mov": "v_interp_mov_f32",
    "interp.p1.f16": "v_interp_p1_f16",
    "interp.p2.f16": "v_interp_p2_f16",
    "lds.param.load": "lds_param_load",
}
for _intrinsic, _mnemonic in FROM_ATTRIBUTES.items():
    operation(_PREFIX + _intrinsic)(partial(_attribute, _mnemonic))


@operation("llvm.amdgcn.lds.direct.load")
def load_direct(frame: Frame, m0: Elements) -> Datum:
    return _interpolated(frame, "lds_direct_load", [outside.shared(frame, m0)])


def _from_registers(mnemonic: str, halves: tuple[int, ...], frame: Frame, *operands: Elements) -> Datum:
    """`halves` are the operands of which the instruction reads 16 bits."""
    values = [
        reinterpret(each, 16).element(immediate(operands[-1])) if index in halves else each
        for index, each in enumerate(operands[:3])
    ]
    return _interpolated(frame, mnemonic, values)


FROM_REGISTERS = {
    "interp.inreg.p10": ("v_interp_p10_f32", ()),
    "interp.inreg.p2": ("v_interp_p2_f32", ()),
    "interp.inreg.p10.f16": ("v_interp_p10_f16_f32", (0, 2)),
    "interp.inreg.p2.f16": ("v_interp_p2_f16_f32", (0,)),
    "interp.p10.rtz.f16": ("v_interp_p10_rtz_f16_f32", (0, 2)),
    "interp.p2.rtz.f16": ("v_interp_p2_rtz_f16_f32", (0,)),
}
for _intrinsic, (_mnemonic, _halves) in FROM_REGISTERS.items():
    operation(_PREFIX + _intrinsic)(partial(_from_registers, _mnemonic, _halves))


@operation("llvm.amdgcn.s.sendmsg", "llvm.amdgcn.s.sendmsghalt")
def send_message(frame: Frame, message: Elements, m0: Elements) -> None:
    if immediate(message) != names.DEALLOCATE_VGPRS or "gfx11-insts" not in frame.run.environment.traits:
        mnemonic = name_of(frame.instruction).removeprefix(_PREFIX).replace(".", "_")
        outside.perform(frame, names.MESSAGES, f"{mnemonic} {immediate(message) & 0xFFFF}", [outside.shared(frame, m0)])


@operation("llvm.amdgcn.s.sendmsg.rtn")
def ask_the_system(frame: Frame, message: Elements) -> Datum:
    name = f"s_sendmsg_rtn_b{frame.width} {immediate(message) & 0xFF}"
    return outside.drawn(frame, outside.perform(frame, names.MESSAGES, name, []), frame.instruction.type)


@operation("llvm.amdgcn.s.ttracedata")
def trace(frame: Frame, m0: Elements) -> None:
    outside.perform(frame, names.MESSAGES, "s_ttracedata", [outside.shared(frame, m0)])


@operation("llvm.amdgcn.s.ttracedata.imm")
def trace_constant(frame: Frame, value: Elements) -> None:
    outside.perform(frame, names.MESSAGES, f"s_ttracedata_imm {immediate(value) & 0xFFFF}", [])


@operation("llvm.amdgcn.kill", "llvm.amdgcn.wqm.demote")
def kill(frame: Frame, lives: Elements) -> None:
    """A demoted pixel goes on as a helper, which has no effects and no result."""
    frame.stop_where(lives.is_open, "a pixel is killed on an undefined or inexact value")
    dead = np.flatnonzero(frame.active & (waves.by_thread(frame, lives.bits) == 0))
    frame.run.threads.end(dead)


@operation("llvm.amdgcn.ps.live", "llvm.amdgcn.live.mask")
def is_live(frame: Frame) -> Elements:
    return Elements.of(1, 1)


@operation("llvm.amdgcn.wqm.vote")
def any_in_quad(frame: Frame, condition: Elements) -> Elements:
    """Helper lanes may vote too."""
    lane = frame.run.threads.lane
    votes = concatenate([waves.read_lanes(frame, condition, lane & ~3 | each) for each in range(4)])
    is_carried = ((votes.bits != 0) & ~votes.is_open).any(axis=0, keepdims=True)
    return Elements.of(1, is_carried).open_where(~is_carried & votes.is_open.any(axis=0, keepdims=True))


def _require_lanes(frame: Frame, mask: Array) -> None:
    if not frame.function.convention.startswith("amdgpu_") or frame.function.is_kernel:
        raise Unsupported("llvm.amdgcn.init.exec outside a shader")
    present = waves.ballot(frame, Elements.of(1, 1), frame.run.threads.wave_size)
    frame.stop_where(present.bits != wrap(mask, present.width), "other lanes than llvm.amdgcn.init.exec switches on")


@operation("llvm.amdgcn.init.exec")
def switch_lanes_on(frame: Frame, mask: Elements) -> None:
    """The trials are made to have just those lanes."""
    _require_lanes(frame, mask.bits)


@operation("llvm.amdgcn.init.exec.from.input")
def switch_first_lanes_on(frame: Frame, value: Elements, shift: Elements) -> None:
    count = (value.bits >> shift.bits % 32 & 0x7F).astype(object)
    _require_lanes(frame, (1 << np.minimum(count, 64)) - 1)
