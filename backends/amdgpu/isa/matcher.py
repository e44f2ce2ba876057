"""Chooses the form of an instruction that takes the written operands and modifiers."""

from collections.abc import Sequence
from functools import cache, lru_cache, partial
from operator import itemgetter
from typing import TypeAlias

from wavecheck.backends.amdgpu.isa import fields
from wavecheck.backends.amdgpu.isa.buffer_formats import merged_formats
from wavecheck.backends.amdgpu.isa.constants import WrittenNumber, needs_literal
from wavecheck.backends.amdgpu.isa.fitting import INVALID, fit
from wavecheck.backends.amdgpu.isa.hints import fault_in_hint
from wavecheck.backends.amdgpu.isa.model import (
    VCC,
    Instruction,
    Kind,
    Opcode,
    Operand,
)
from wavecheck.backends.amdgpu.isa.modifiers import (
    CACHE_POLICY,
    DESTINATION_BIT,
    Modifier,
    flag_spelling,
    has_destination_bit,
    source_count,
)
from wavecheck.backends.amdgpu.isa.rules import BrokenRule, check
from wavecheck.backends.amdgpu.isa.scanner import Written
from wavecheck.backends.amdgpu.processors import Processor

_Failure: TypeAlias = tuple[int, str]  # how many of the written operands and modifiers were taken, and why no more


class Matcher:
    def __init__(self, processor: Processor) -> None:
        self._processor = processor
        self._fit = lru_cache(maxsize=1 << 15)(partial(fit, processor))

    def match(self, forms: Sequence[Opcode], written: Sequence[Written], modifiers: Sequence[Modifier]) -> Instruction:
        """Raises the `BrokenRule` of the form that got furthest."""
        failures = []
        for opcode in forms:
            outcome = self._try(opcode, written, modifiers)
            if isinstance(outcome, Instruction):
                check(self._processor, outcome)
                return outcome
            failures.append(outcome)
        culprit, message = max(failures, key=itemgetter(0))
        raise BrokenRule(message, culprit)

    def _try(self, opcode: Opcode, written: Sequence[Written], modifiers: Sequence[Modifier]) -> Instruction | _Failure:
        slots = opcode.slots
        complete = written if len(written) == len(slots) else _with_omitted(opcode, written)
        operands: list[Operand] = []
        for operand in map(self._fit, slots, complete):
            if isinstance(operand, str):
                return len(operands), operand
            operands.append(operand)
        if len(complete) != len(slots):
            return len(operands), "too few operands for instruction" if len(complete) < len(slots) else INVALID
        values = self._apply(opcode, modifiers) if modifiers or opcode.required else opcode.modifiers
        if isinstance(values, tuple):
            return len(written) + values[0], values[1]
        if "op_sel" in values and any(operand.half is not None for operand in operands):
            values = {**values, "op_sel": _with_halves(opcode, operands, values["op_sel"], modifiers)}
        size = fields.size_without_literal(self._processor, opcode)
        return Instruction(opcode, tuple(operands), values, size + 4 * any(map(needs_literal, slots, operands)))

    def _apply(self, opcode: Opcode, modifiers: Sequence[Modifier]) -> dict[str, int] | _Failure:
        """Every modifier's value; or the index of the one that the form does not take, and why."""
        values, ranks, seen, reached = dict(opcode.modifiers), _ranks(opcode), set(), 0
        for index, (name, value, spelling) in enumerate(modifiers):
            if name in ("dfmt", "nfmt") and "format" in values and not merged_formats(self._processor):
                kept = values["format"] & (0x70 if name == "dfmt" else 0xF)
                values["format"] = kept | value << 4 * (name == "nfmt")
            elif name in ranks:
                if ranks[name] < reached or not self._is_spelt_right(opcode, name, spelling):
                    return index, INVALID
                reached, field = ranks[name], "blgp" if name == "neg" else name
                if field in opcode.fixed and opcode.fixed[field] != value:
                    if name in ("cbsz", "blgp"):
                        return index, f"wrong register tuple size for {name} value {value}"
                    return index, f"instruction must {'not ' * bool(value)}use {spelling}"
                if name == "op_sel" and value > 3 and opcode.has("permlane"):
                    return index, "invalid op_sel operand"
                values[field] = _spread(opcode, name, value)
            else:
                return index, f"{spelling} modifier is not supported by this instruction"
            if name in seen:
                return index, f"duplicate {spelling} modifier"
            seen.add(name)
        if missing := opcode.required - seen:
            return len(modifiers), f"instruction must use {flag_spelling(self._processor, opcode, min(missing))}"
        for index, (name, _, spelling) in enumerate(modifiers if "th" in seen else ()):
            if name == "th" and (fault := fault_in_hint(opcode, spelling, values)):
                return index, fault
        return values

    def _is_spelt_right(self, opcode: Opcode, name: str, spelling: str) -> bool:
        if name in CACHE_POLICY and name != "th":
            return spelling == flag_spelling(self._processor, opcode, name)
        if spelling == "inst_offset":
            return opcode.encoding in fields.SEGMENTS
        return spelling != "swizzle" or opcode.operation == "ds_swizzle_b32"


@cache
def _ranks(opcode: Opcode) -> dict[str, int]:
    """Modifiers are written in the order in which they are printed."""
    names = ["neg" if name == "blgp" and opcode.has("negates") else name for name in opcode.modifiers]
    first_policy = next((rank for rank, name in enumerate(names) if name in CACHE_POLICY), 0)
    return {name: first_policy if name in CACHE_POLICY else rank for rank, name in enumerate(names)}


def _spread(opcode: Opcode, name: str, value: int) -> int:
    """A written list has no elements for the sources that the opcode lacks."""
    if name not in ("op_sel", "op_sel_hi", "neg_lo", "neg_hi"):
        return value
    count = source_count(opcode)
    sources = value % (1 << count)
    if name == "op_sel" and has_destination_bit(opcode):
        sources &= 0b11 if opcode.has("accumulates") else 0b111  # the accumulator is the destination
        return sources | (value >> count & (opcode.slots[0].name == "vdst")) << DESTINATION_BIT
    return sources | 4 * (name == "op_sel_hi" and count < 3)


def _with_halves(opcode: Opcode, operands: Sequence[Operand], op_sel: int, modifiers: Sequence[Modifier]) -> int:
    written = next((index for index, modifier in enumerate(modifiers) if modifier.name == "op_sel"), None)
    halves = 0
    for slot, operand in zip(opcode.slots, operands, strict=True):
        if operand.half is not None:
            bit = DESTINATION_BIT if slot.is_destination else int(slot.name[-1])
            if written is not None and op_sel and op_sel >> bit & 1 != operand.half:
                raise BrokenRule("op_sel operand conflicts with 16-bit operand suffix", len(operands) + written)
            halves |= operand.half << bit
    return op_sel | halves


def _with_omitted(opcode: Opcode, written: Sequence[Written]) -> Sequence[Written]:
    """VCC may go unsaid in most short forms, as may a last immediate that is zero."""
    slots, missing = opcode.slots, len(opcode.slots) - len(written)
    if missing == 1 and slots[-1].syntax in ("offset", "optional"):
        return [*written, WrittenNumber(0)]
    if not opcode.has("optional-vcc") or missing != sum(slot.accepts == "c" for slot in slots):
        return written
    rest = iter(written)
    return [Operand(Kind.SGPR, VCC, slot.dwords) if slot.accepts == "c" else next(rest) for slot in slots]
