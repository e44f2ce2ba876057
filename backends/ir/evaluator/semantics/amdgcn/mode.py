"""The intrinsics that read and write the MODE register. The code must give it each value that the IR does."""

import numpy as np

from wavecheck.backends.errors import Unsupported
from wavecheck.backends.ir import types
from wavecheck.backends.ir.evaluator import amdgcn_names as names
from wavecheck.backends.ir.evaluator import outside
from wavecheck.backends.ir.evaluator.frame import Frame, immediate, operation
from wavecheck.backends.ir.evaluator.values import Elements, choose, concatenate, ones, reinterpret
from wavecheck.backends.ir.model import Instruction

_MODE, _ROUNDING_BITS, _ENVIRONMENT_BITS = 1, 4, 23
_FP16_OVERFLOW = 23  # the one bit whose effect on arithmetic is modelled, in `latitude`
_AT_ENTRY = Elements.of(32, 0).opened(np.array([[ones(32) ^ ones(_ROUNDING_BITS)]], np.uint64))
_ONLY_MOVE = ("load", "store", "select", "phi", "bitcast", "ret", "freeze", "insertelement", "extractelement")


def _rounding_numbers() -> list[int]:
    """By MODE's four bits: C's FLT_ROUNDS, or from 8 on a pair of different ones (SIModeRegisterDefaults.h)."""
    mixed = [single | other << 2 for single in range(4) for other in range(4) if single != other]
    return [8 + mixed.index(bits) if bits in mixed else (bits + 1) % 4 for bits in range(16)]


_ROUNDINGS = np.array(_rounding_numbers())


def _field(frame: Frame, offset: int, size: int) -> Elements:
    mode = frame.run.mode or _AT_ENTRY
    return Elements(32, mode.bits >> offset & ones(size), mode.open_bits >> offset & ones(size))


def _computes_floats(instruction: Instruction) -> bool:
    is_plain_call = instruction.call and not (instruction.callee and instruction.callee.is_intrinsic)
    has_floats = any(isinstance(each.type.scalar, types.FloatType) for each in (instruction, *instruction.operands))
    return has_floats and instruction.opcode not in _ONLY_MOVE and not is_plain_call


def _write(frame: Frame, offset: int, size: int, value: Elements) -> None:
    run, mask = frame.run, ones(size) << offset & ones(32)
    if offset != _FP16_OVERFLOW and any(map(_computes_floats, run.reach.instructions)):
        raise Unsupported("float arithmetic in a function that changes MODE")
    frame.require_uniform(value)
    is_partial = run.threads.across_wave(np.logical_or, run.threads.running & ~frame.active)
    frame.stop_where(is_partial[None], "MODE is set by part of a wave")
    old = _field(frame, 0, 32)
    parts = (old.bits, value.bits), (old.open_bits, outside.shared(frame, value).open_bits)
    bits, open = (kept & (ones(32) ^ mask) | given << offset & mask for kept, given in parts)
    new = Elements(32, bits, open)
    run.mode = choose(frame.active[None], new, old)
    outside.ask(frame, names.MODE, [run.mode], is_required=True)


def _register_field(selector: Elements) -> tuple[int, int, int]:
    """The register, the offset and the size, as `hwreg` encodes them."""
    return immediate(selector) & 63, immediate(selector) >> 6 & 31, (immediate(selector) >> 11 & 31) + 1


@operation("llvm.amdgcn.s.getreg")
def read_register(frame: Frame, selector: Elements) -> Elements:
    register, offset, size = _register_field(selector)
    return (
        _field(frame, offset, size)
        if register == _MODE
        else Elements.of(32, 0).opened(np.array([[ones(size)]], np.uint64))
    )


@operation("llvm.amdgcn.s.setreg")
def write_register(frame: Frame, selector: Elements, value: Elements) -> None:
    register, offset, size = _register_field(selector)
    if register != _MODE or offset + size > _FP16_OVERFLOW + 1:
        raise Unsupported("a write to a hardware register other than the float fields of MODE")
    _write(frame, offset, size, value)


@operation("llvm.get.rounding")
def get_rounding(frame: Frame) -> Elements:
    field = _field(frame, 0, _ROUNDING_BITS)
    return Elements.of(32, _ROUNDINGS[field.bits]).open_where(field.is_open)


@operation("llvm.set.rounding")
def set_rounding(frame: Frame, number: Elements) -> None:
    matches = number.bits[0][:, None] == _ROUNDINGS
    frame.stop_where(~matches.any(axis=1)[None], "no such rounding mode")
    _write(frame, 0, _ROUNDING_BITS, Elements.of(32, matches.argmax(axis=1)).open_where(number.is_open))


@operation("llvm.get.fpenv")
def get_environment(frame: Frame) -> Elements:
    """MODE, then the exceptions that have been raised, which are open."""
    return reinterpret(concatenate([_field(frame, 0, _ENVIRONMENT_BITS), outside.ANY_DWORD]), frame.width)


@operation("llvm.set.fpenv")
def set_environment(frame: Frame, environment: Elements) -> None:
    frame.run.unchecked.add("the exception flags that llvm.set.fpenv sets")
    _write(frame, 0, _ENVIRONMENT_BITS, reinterpret(environment, 32).element(0))
