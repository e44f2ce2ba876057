"""Respells one SP3 instruction, whose operands have been evaluated, in LLVM's dialect."""

import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from wavecheck.backends.amdgpu.isa.instruction_set import InstructionSet
from wavecheck.backends.amdgpu.isa.model import VCC, Kind, Opcode, Operand, Slot, Type
from wavecheck.backends.amdgpu.isa.modifiers import CACHE_POLICY, FLAGS
from wavecheck.backends.amdgpu.isa.registers import find_name
from wavecheck.backends.amdgpu.sp3.values import Value, spelt
from wavecheck.backends.errors import Place, Refusal

_SUFFIX = re.compile(r"(?:_e32|_e64)?(?:_sdwa|_dpp)?$")
# LLVM wants modifiers in this order, and SP3 takes them in any. Those that are not here come first.
_ORDER = (
    *("format", "idxen", "offen", "offset", "offset0", "offset1", *CACHE_POLICY, "sc0", "nt", "sc1", "lds", "tfe"),
    *("gds", "op_sel", "op_sel_hi", "neg_lo", "neg_hi", "clamp", "mul", "div", "dst_sel", "dst_unused", "src0_sel"),
    *("src1_sel", "row_mask", "bank_mask", "bound_ctrl", "fi"),
)


class Evaluated(NamedTuple):
    mnemonic: str
    place: Place
    operands: Sequence[tuple[Value, Place]]
    modifiers: Sequence[tuple[str, Value | None, Place]]


def respell(isa: InstructionSet, halves: Sequence[Evaluated]) -> str:
    """The first spelling that the assembler takes. There are two halves for VOPD."""
    first_refusal = None
    for pieces in _spellings(isa, halves):
        text = "".join(piece for piece, _ in pieces)
        try:
            isa.parse(text)
        except Refusal as refusal:
            first_refusal = first_refusal or type(refusal)(refusal.message, _source_of(refusal, pieces))
        else:
            return text
    assert first_refusal
    raise first_refusal


def _source_of(refusal: Refusal, pieces: list[tuple[str, Place]]) -> Place:
    column = refusal.place.column if refusal.place else 0
    for piece, place in pieces:
        column -= len(piece)
        if column <= 0:
            return place
    return pieces[0][1]


def _spellings(isa: InstructionSet, halves: Sequence[Evaluated]) -> Iterator[list[tuple[str, Place]]]:
    first, *others = halves
    forms = isa.opcodes(_SUFFIX.sub("", first.mnemonic, count=1))
    fitting = [form for form in forms if len(form.slots) == len(first.operands) and _has_required(form, first)]
    rest = [piece for other in others for piece in [(" :: ", other.place), *_pieces(isa, other, None)]]
    yield from (_pieces(isa, first, form) + rest for form in fitting)
    yield _pieces(isa, first, None) + rest


def _has_required(form: Opcode, half: Evaluated) -> bool:
    """Whether the form has the addressing that the modifiers ask for."""
    written = {name for name, value, _ in half.modifiers if value != 0}
    return all(form.fixed.get(name, name in written) == (name in written) for name in ("offen", "idxen"))


def _pieces(isa: InstructionSet, half: Evaluated, form: Opcode | None) -> list[tuple[str, Place]]:
    pieces = [(half.mnemonic, half.place)]
    for index, (value, place) in enumerate(half.operands):
        fitted = _fitted(isa, form, form.slots[index], value) if form else value
        pieces.append(((", " if index else " ") + spelt(isa.processor, fitted), place))
    for name, setting, place in sorted(
        half.modifiers, key=lambda each: _ORDER.index(each[0]) if each[0] in _ORDER else -1
    ):
        if setting is None or (name in FLAGS and setting == 1):
            pieces.append((f" {name}", place))
        elif name not in FLAGS or setting != 0:
            pieces.append((f" {name}:{spelt(isa.processor, setting)}", place))
    return pieces


def _fitted(isa: InstructionSet, form: Opcode, slot: Slot, value: Value) -> Value:
    """A register stands for as many as the slot needs."""
    if not isinstance(value, Operand):
        return value
    if slot.accepts == "o" and form.encoding in ("MUBUF", "MTBUF") and value.kind is Kind.VGPR:
        return "off"  # SP3 always names an address register
    is_wave32_vcc = slot.type is Type.MASK and value[:2] == (Kind.SGPR, VCC)
    resized = value._replace(dwords=slot.dwords)
    return resized if (value.dwords == 1 or is_wave32_vcc) and find_name(isa.processor, resized) else value
