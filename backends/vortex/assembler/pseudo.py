"""Pseudo-instructions that stand for several instructions, or for one that depends on the operands."""

from collections.abc import Callable
from functools import partial
from typing import NamedTuple

from wavecheck.backends.errors import InputError
from wavecheck.backends.mc.expressions import Expression, Specified, SymbolReference
from wavecheck.backends.mc.fixups import Fixup
from wavecheck.backends.vortex.assembler.emit import Emitter
from wavecheck.backends.vortex.assembler.relocations import CALL
from wavecheck.backends.vortex.isa.fields import high_part, low_part
from wavecheck.backends.vortex.isa.names import INTEGER_NAMES, RA, T1, TP, ZERO
from wavecheck.backends.vortex.isa.opcodes import STANDARD, encode


class Pseudo(NamedTuple):
    syntax: str
    expand: Callable[..., None]  # takes an `Emitter`, and the operands by name


def _load_constant(emit: Emitter, rd: int, constant: int) -> None:
    high, low = high_part(constant), low_part(constant)
    zeros = (constant & -constant).bit_length() - 1
    if not high:
        emit("addi", rd=rd, rs1=ZERO, imm=low)
    elif low and -32 <= constant >> zeros < 32:  # LLVM's choice, because both could be compressed
        emit("addi", rd=rd, rs1=ZERO, imm=constant >> zeros)
        emit("slli", rd=rd, rs1=rd, shift=zeros)
    else:
        emit("lui", rd=rd, upper=high)
        if low:
            emit("addi", rd=rd, rs1=rd, imm=low)


def _high_half(emit: Emitter, register: int, specifier: str, symbol: Expression) -> Expression:
    """Emit the `auipc` of a pair, and return the other's operand."""
    label = emit.assembler.here("pcrel_hi")
    emit("auipc", rd=register, upper=Specified(specifier, symbol))
    return Specified("pcrel_lo", SymbolReference(label))


def _load(specifier: str, name: str, emit: Emitter, rd: int, symbol: Expression) -> None:
    emit(name, rd=rd, rs1=rd, imm=_high_half(emit, rd, specifier, symbol))


def _access(name: str, field: str, emit: Emitter, rs1: int, symbol: Expression, **data: int) -> None:
    emit(name, rs1=rs1, **data, **{field: _high_half(emit, rs1, "pcrel_hi", symbol)})


def _far_jump(template: str, emit: Emitter, symbol: Expression, rd: int = ZERO, rs1: int | None = None) -> None:
    through = rd if rs1 is None else rs1
    if isinstance(symbol, SymbolReference):
        symbol = SymbolReference(symbol.name)  # `@plt` says nothing more
    words = encode(STANDARD["auipc"], rd=through) | encode(STANDARD["jalr"], rd=rd, rs1=through) << 32
    text = template.format(symbol=symbol, register=INTEGER_NAMES[through])
    emit.assembler.emit_instruction(words.to_bytes(8, "little"), text, [Fixup(0, CALL.kind, symbol)])


def _extend(shift_right: str, bits: int, emit: Emitter, rd: int, rs1: int) -> None:
    emit("slli", rd=rd, rs1=rs1, shift=32 - bits)
    emit(shift_right, rd=rd, rs1=rd, shift=32 - bits)


def _add_thread_pointer(emit: Emitter, **operands: Expression) -> None:
    if operands["rs2"] != TP:
        raise InputError("the second input operand must be tp when using %tprel_add")
    emit.emit(STANDARD["add"]._replace(syntax="rd, rs1, rs2, note"), operands)


_CONSTANT = Pseudo("rd, constant", _load_constant)
LOCAL_ADDRESS = Pseudo("rd, symbol", partial(_load, "pcrel_hi", "addi"))
GLOBAL_ADDRESS = Pseudo("rd, symbol", partial(_load, "got_pcrel_hi", "lw"))

PSEUDOS = {
    "li": [_CONSTANT],
    "la": [LOCAL_ADDRESS, _CONSTANT],
    "lla": [LOCAL_ADDRESS, _CONSTANT],
    "lga": [GLOBAL_ADDRESS],
    "la.tls.ie": [Pseudo("rd, symbol", partial(_load, "tls_ie_pcrel_hi", "lw"))],
    "la.tls.gd": [Pseudo("rd, symbol", partial(_load, "tls_gd_pcrel_hi", "addi"))],
    **{name: [Pseudo("rd, symbol", partial(_load, "pcrel_hi", name))] for name in ("lb", "lh", "lw", "lbu", "lhu")},
    **{name: [Pseudo("rs2, symbol, rs1", partial(_access, name, "offset"))] for name in ("sb", "sh", "sw")},
    "flw": [Pseudo("fd, symbol, rs1", partial(_access, "flw", "imm"))],
    "fsw": [Pseudo("fs2, symbol, rs1", partial(_access, "fsw", "offset"))],
    "call": [
        Pseudo("symbol", partial(_far_jump, "call\t{symbol}", rd=RA)),
        Pseudo("rd, symbol", partial(_far_jump, "call\t{register}, {symbol}")),
    ],
    "tail": [Pseudo("symbol", partial(_far_jump, "tail\t{symbol}", rs1=T1))],
    "jump": [Pseudo("symbol, rs1", partial(_far_jump, "jump\t{symbol}, {register}"))],
    "sext.b": [Pseudo("rd, rs1", partial(_extend, "srai", 8))],
    "sext.h": [Pseudo("rd, rs1", partial(_extend, "srai", 16))],
    "zext.h": [Pseudo("rd, rs1", partial(_extend, "srli", 16))],
    "add": [Pseudo("rd, rs1, rs2, note", _add_thread_pointer)],
}
