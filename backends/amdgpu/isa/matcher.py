"""Chooses the form of an instruction that takes the written operands and modifiers."""

from collections.abc import Sequence
from functools import cache, lru_cache

from wavecheck.backends.amdgpu.isa import constants, fields
from wavecheck.backends.amdgpu.isa.codec import needs_literal
from wavecheck.backends.amdgpu.isa.constants import LITERAL, Number
from wavecheck.backends.amdgpu.isa.model import (
    LDS_DIRECT,
    PRIVATE_LIMIT,
    SHARED_BASE,
    VCC,
    Instruction,
    Kind,
    Opcode,
    Operand,
    Slot,
    Type,
)
from wavecheck.backends.amdgpu.isa.modifiers import (
    CACHE_POLICY,
    DESTINATION_BIT,
    Modifier,
    flag_spelling,
    has_destination_bit,
    source_count,
)
from wavecheck.backends.amdgpu.isa.registers import fits_any_width
from wavecheck.backends.amdgpu.isa.rules import Fault, check
from wavecheck.backends.amdgpu.isa.scanner import Written
from wavecheck.backends.amdgpu.processors import Processor

_INVALID = "invalid operand for instruction"
_IMMEDIATE_WIDTHS = {"simm16": 16, "src0": 8, "sdata": 7}


class Matcher:
    def __init__(self, processor: Processor) -> None:
        self._processor = processor
        self._needs_even_tuples = processor.has("gfx90a-insts")
        self._fit = lru_cache(maxsize=1 << 15)(self._fit_operand)

    def match(self, forms: Sequence[Opcode], written: Sequence[Written], modifiers: Sequence[Modifier]) -> Instruction:
        """Raises the `Fault` of the form that got furthest."""
        furthest = (-1, _INVALID)
        for opcode in forms:
            complete = written if len(written) == len(opcode.slots) else _with_omitted(opcode, written)
            operands = []
            for slot, each in zip(opcode.slots, complete, strict=False):
                operand = self._fit(slot, each)
                if isinstance(operand, str):
                    furthest = max(furthest, (len(operands), operand), key=_progress)
                    break
                operands.append(operand)
            else:
                if len(complete) != len(opcode.slots):
                    is_short = len(complete) < len(opcode.slots)
                    fault = (len(operands), "too few operands for instruction" if is_short else _INVALID)
                    furthest = max(furthest, fault, key=_progress)
                    continue
                values = self._apply(opcode, modifiers) if modifiers or opcode.required else opcode.modifiers
                if isinstance(values, tuple):
                    furthest = max(furthest, (len(written) + values[0], values[1]), key=_progress)
                    continue
                return self._finish(opcode, tuple(operands), values, modifiers)
        raise Fault(furthest[1], furthest[0])

    def _finish(self, opcode, operands, values, modifiers) -> Instruction:  # type: ignore
        size = fields.size_without_literal(opcode.encoding, opcode.extension)
        if any(map(needs_literal, opcode.slots, operands)):
            size += 4
        if "op_sel" in values and any(operand.half is not None for operand in operands):
            values = {**values, "op_sel": _with_halves(opcode, operands, values["op_sel"], modifiers)}
        instruction = Instruction(opcode, operands, values, size)
        check(self._processor, instruction)
        return instruction

    def _fit_operand(self, slot: Slot, written: Written) -> Operand | str:
        """The operand, or what is wrong with it."""
        if isinstance(written, Number):
            return (
                _fit_immediate(slot, written)
                if slot.syntax and "c" not in slot.accepts
                else _fit_constant(slot, written)
            )
        if not _is_modified_within(slot.input_modifiers, written):
            return _INVALID
        kind, number, dwords = written[:3]
        accepts = slot.accepts
        if kind is Kind.OFF:
            return written if "o" in accepts else _INVALID
        if kind is Kind.SYMBOLIC:
            return written if slot.syntax == "branch" or "l" in accepts or "k" in accepts else _INVALID
        if fits_any_width(written):
            is_taken = _takes_special(slot, number) if kind is Kind.SPECIAL else "s" in accepts or "n" in accepts
            return written._replace(dwords=slot.dwords) if is_taken else _INVALID
        if dwords != slot.dwords:
            return _INVALID
        if kind is Kind.SGPR:
            return written if "s" in accepts or ("c" in accepts and number == VCC) else _INVALID
        if self._needs_even_tuples and dwords > 1 and number % 2:
            return "invalid register class: vgpr tuples must be 64 bit aligned"
        if kind is Kind.AGPR:
            return written if "a" in accepts else _INVALID
        is_taken = ("v" if written.half is None else "h") in accepts and (number < 128 or "u" not in accepts)
        return written if is_taken else _INVALID

    def _apply(self, opcode: Opcode, modifiers: Sequence[Modifier]) -> dict[str, int] | tuple[int, str]:
        """Every modifier's value; or the index of the one that the form does not take, and why."""
        values, ranks, seen, reached = dict(opcode.modifiers), _ranks(opcode), set(), 0
        for index, (name, value, spelling) in enumerate(modifiers):
            if name in ("dfmt", "nfmt") and "format" in values and self._processor.generation < 10:
                kept = values["format"] & (0x70 if name == "dfmt" else 0xF)
                values["format"] = kept | value << 4 * (name == "nfmt")
            elif name in ranks:
                if ranks[name] < reached or not self._is_spelt_right(opcode, name, spelling):
                    return index, _INVALID
                reached, field = ranks[name], "blgp" if name == "neg" else name
                if field in opcode.fixed and opcode.fixed[field] != value:
                    return index, f"instruction must {'not ' * value}use {spelling}"
                if name == "op_sel" and value > 3 and opcode.operation.startswith("v_permlane"):
                    return index, "invalid op_sel operand"
                values[field] = _spread(opcode, name, value)
            else:
                return index, f"{spelling} modifier is not supported by this instruction"
            if name in seen:
                return index, f"duplicate {spelling} modifier"
            seen.add(name)
        if missing := opcode.required - seen:
            return len(modifiers), f"instruction must use {flag_spelling(self._processor, opcode, min(missing))}"
        return values

    def _is_spelt_right(self, opcode: Opcode, name: str, spelling: str) -> bool:
        if name in CACHE_POLICY:
            return spelling == flag_spelling(self._processor, opcode, name)
        if spelling == "inst_offset":
            return opcode.encoding in fields.SEGMENTS
        return spelling != "swizzle" or opcode.operation == "ds_swizzle_b32"


def _progress(fault: tuple[int, str]) -> int:
    return fault[0]


@cache
def _ranks(opcode: Opcode) -> dict[str, int]:
    """Modifiers are written in the order in which they are printed."""
    names = ["neg" if name == "blgp" and "negates" in opcode.traits else name for name in opcode.modifiers]
    first_policy = next((rank for rank, name in enumerate(names) if name in CACHE_POLICY), 0)
    return {name: first_policy if name in CACHE_POLICY else rank for rank, name in enumerate(names)}


def _spread(opcode: Opcode, name: str, value: int) -> int:
    """A written list has no elements for the sources that the opcode lacks."""
    if name not in ("op_sel", "op_sel_hi", "neg_lo", "neg_hi"):
        return value
    count = source_count(opcode)
    sources = value % (1 << count)
    if name == "op_sel" and has_destination_bit(opcode):
        sources &= 0b11 if "accumulates" in opcode.traits else 0b111  # the accumulator is the destination
        return sources | (value >> count & (opcode.slots[0].name == "vdst")) << DESTINATION_BIT
    return sources | 4 * (name == "op_sel_hi" and count < 3)


def _with_halves(opcode: Opcode, operands: Sequence[Operand], op_sel: int, modifiers: Sequence[Modifier]) -> int:
    written = next((index for index, modifier in enumerate(modifiers) if modifier.name == "op_sel"), None)
    halves = 0
    for slot, operand in zip(opcode.slots, operands, strict=True):
        if operand.half is not None:
            bit = DESTINATION_BIT if slot.is_destination else int(slot.name[-1])
            if written is not None and op_sel and op_sel >> bit & 1 != operand.half:
                raise Fault("op_sel operand conflicts with 16-bit operand suffix", len(operands) + written)
            halves |= operand.half << bit
    return op_sel | halves


def _with_omitted(opcode: Opcode, written: Sequence[Written]) -> Sequence[Written]:
    """VCC may go unsaid in most short forms, as may a last immediate that is zero."""
    slots, missing = opcode.slots, len(opcode.slots) - len(written)
    if missing == 1 and slots[-1].syntax in ("offset", "optional"):
        return [*written, Number(0)]
    if "optional-vcc" not in opcode.traits or missing != sum(slot.accepts == "c" for slot in slots):
        return written
    rest = iter(written)
    return [Operand(Kind.SGPR, VCC, slot.dwords) if slot.accepts == "c" else next(rest) for slot in slots]


def _is_modified_within(taken: str, written: Written) -> bool:
    return all(name in taken for name in ("neg", "abs", "sext") if getattr(written, name))


def _takes_special(slot: Slot, number: int) -> bool:
    """The read-only sources go wherever an inline constant does, and in a few slots that take only registers."""
    if number == LDS_DIRECT:
        return "d" in slot.accepts and slot.dwords == 1
    is_aperture = SHARED_BASE <= number <= PRIVATE_LIMIT
    is_register = (slot.dwords == 1 and not is_aperture) or slot.type is Type.MASK
    return "i" in slot.accepts or ("s" in slot.accepts and slot.field.startswith("src") and is_register)


def _fit_immediate(slot: Slot, number: Number) -> Operand | str:
    if number != Number(number.value, lit=number.lit):
        return _INVALID
    width = _IMMEDIATE_WIDTHS.get(slot.field)
    if width and not constants.fits(number.value, width):
        return f"invalid immediate: only {width}-bit values are legal"
    return Operand(Kind.IMMEDIATE, number.value)


def _fit_constant(slot: Slot, number: Number) -> Operand | str:
    keeps_modifiers = _is_modified_within(slot.input_modifiers, number)
    can_fold = _is_modified_within(slot.folded_modifiers, number)
    if not set("ilk") & set(slot.accepts) or not (keeps_modifiers or can_fold):
        return _INVALID
    operand = constants.constant_for(slot, number._replace(neg=False, abs=False) if keeps_modifiers else number)
    is_modified_high_word = slot.type is Type.F64 and not number.is_real and (number.neg or number.abs)
    if operand is None or (is_modified_high_word and (operand.code == LITERAL or not keeps_modifiers)):
        return _INVALID
    if operand.code == LITERAL and not set("lk") & set(slot.accepts):
        return "literal operands are not supported"
    return operand._replace(neg=number.neg, abs=number.abs, sext=number.sext) if keeps_modifiers else operand
