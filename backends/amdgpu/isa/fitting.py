"""Whether a slot takes a written operand, and what the operand then is."""

from wavecheck.backends.amdgpu.isa import constants
from wavecheck.backends.amdgpu.isa.constants import LITERAL, WrittenNumber
from wavecheck.backends.amdgpu.isa.model import (
    LDS_DIRECT,
    M0,
    NULL,
    PRIVATE_LIMIT,
    SHARED_BASE,
    VCC,
    Kind,
    Operand,
    Slot,
    Type,
)
from wavecheck.backends.amdgpu.isa.registers import fits_any_width
from wavecheck.backends.amdgpu.isa.scanner import Written
from wavecheck.backends.amdgpu.processors import Processor

INVALID = "invalid operand for instruction"
_IMMEDIATE_WIDTHS = {"simm16": 16, "src0": 8, "sdata": 7}
_UNSIGNED_WIDTHS = {"short_offset": 8, "long_offset": 32}


def fit(processor: Processor, slot: Slot, written: Written) -> Operand | str:
    """The operand, or what is wrong with it."""
    if isinstance(written, WrittenNumber):
        return _fit_immediate(slot, written) if slot.syntax and slot.field else _fit_constant(slot, written)
    if not _is_modified_within(slot.input_modifiers, written):
        return INVALID
    if fits_any_width(written):
        return written._replace(dwords=slot.dwords) if _takes_special(slot, written.value) else INVALID
    if not _takes_kind(slot, written):
        return INVALID
    if (
        written.kind in (Kind.VGPR, Kind.AGPR)
        and written.dwords > 1
        and written.value % 2
        and processor.has("gfx90a-insts")
        and "x" not in slot.accepts
    ):
        return "invalid register class: vgpr tuples must be 64 bit aligned"
    return written


def _takes_kind(slot: Slot, operand: Operand) -> bool:
    accepts = slot.accepts
    match operand.kind:
        case Kind.OFF:
            return "o" in accepts
        case Kind.SYMBOLIC:
            return slot.syntax == "branch" or "l" in accepts or "k" in accepts
        case _ if operand.dwords != slot.dwords:
            return False
        case Kind.SGPR:
            return "s" in accepts or {VCC: "c", M0: "m"}.get(operand.value, "s") in accepts
        case Kind.AGPR:
            return "a" in accepts
    return ("v" if operand.half is None else "h") in accepts and (operand.value < 128 or "u" not in accepts)


def _is_modified_within(taken: str, written: Written) -> bool:
    return all(name in taken for name in ("neg", "abs", "sext") if getattr(written, name))


def _takes_special(slot: Slot, number: int) -> bool:
    """The read-only sources go wherever an inline constant does, and in a few slots that take only registers."""
    if number == NULL:
        return "s" in slot.accepts or "n" in slot.accepts
    if number == LDS_DIRECT:
        return "d" in slot.accepts and slot.dwords == 1
    is_aperture = SHARED_BASE <= number <= PRIVATE_LIMIT
    is_register = (slot.dwords == 1 and not is_aperture) or slot.type is Type.MASK
    return "s" in slot.accepts and ("i" in slot.accepts or (slot.field.startswith("src") and is_register))


def _fit_immediate(slot: Slot, number: WrittenNumber) -> Operand | str:
    if number != WrittenNumber(number.value, lit=number.lit):
        return INVALID
    width = _IMMEDIATE_WIDTHS.get(slot.field)
    if width and not constants.fits(number.value, width):
        return f"invalid immediate: only {width}-bit values are legal"
    if (width := _UNSIGNED_WIDTHS.get(slot.field)) and number.value >> width:
        return f"expected a {width}-bit unsigned offset"
    return Operand(Kind.IMMEDIATE, number.value)


def _fit_constant(slot: Slot, number: WrittenNumber) -> Operand | str:
    keeps_modifiers = _is_modified_within(slot.input_modifiers, number)
    can_fold = _is_modified_within(slot.folded_modifiers, number)
    if not set("ilk") & set(slot.accepts) or not (keeps_modifiers or can_fold):
        return INVALID
    operand = constants.constant_for(slot, number._replace(neg=False, abs=False) if keeps_modifiers else number)
    is_modified_high_word = slot.type is Type.F64 and not number.is_real and (number.neg or number.abs)
    if operand is None or (is_modified_high_word and (operand.code == LITERAL or not keeps_modifiers)):
        return INVALID
    if operand.code == LITERAL and not set("lk") & set(slot.accepts):
        return "literal operands are not supported"
    return operand._replace(neg=number.neg, abs=number.abs, sext=number.sext) if keeps_modifiers else operand
