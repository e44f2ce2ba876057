"""Turns instructions into bytes and back."""

from collections.abc import Callable, Sequence
from functools import cache, lru_cache
from typing import NamedTuple

from wavecheck.backends.amdgpu.isa import constants, fields, registers
from wavecheck.backends.amdgpu.isa.constants import LITERAL, signed
from wavecheck.backends.amdgpu.isa.fields import Field, Layout
from wavecheck.backends.amdgpu.isa.immediates import describe_version
from wavecheck.backends.amdgpu.isa.model import LDS_DIRECT, NULL, VCC, Fixup, Instruction, Kind, Opcode, Operand, Slot
from wavecheck.backends.amdgpu.isa.modifiers import is_printable, source_count
from wavecheck.backends.amdgpu.processors import Processor

_FIRST_VGPR = 256
_FIRST_CONSTANT = 128
_SCALED_FIELDS = {"sbase": 1, "srsrc": 2}  # they leave out the low bits of an aligned register
_LONGEST = 12


class _Site:
    """The fields that hold one slot's operand."""

    def __init__(self, processor: Processor, slot: Slot, layout: Layout, name: str) -> None:
        self.processor, self.slot, self.field = processor, slot, layout.get(name)
        self.shift = 1 if name == "y_vdst" else _SCALED_FIELDS.get(name, 0)
        wanted = [*slot.input_modifiers.split(), *["half"] * ("h" in slot.accepts), *["acc"] * ("va" in slot.accepts)]
        self.flags = {flag: layout[f"{name}_{flag}"] for flag in wanted if f"{name}_{flag}" in layout}
        self.mask = (self.field.mask if self.field else 0) | sum(field.mask for field in self.flags.values())
        self.encode = lru_cache(maxsize=4096)(self._encode)

    def _encode(self, operand: Operand) -> int:
        if self.field is None:
            return 0
        if operand.kind in (Kind.VGPR, Kind.AGPR):
            code = operand.value + _FIRST_VGPR
        elif operand.kind is Kind.SGPR:
            code = registers.scalar_code(self.processor, operand.value)
        elif operand.kind is Kind.SYMBOLIC:
            code = 0 if self.slot.syntax else LITERAL
        else:
            code = operand.code if operand.kind is Kind.CONSTANT else operand.value
        bits = self.field.insert(code >> self.shift & (0x7F if self.shift else -1))
        for flag, field in self.flags.items():
            bits |= field.insert(operand.kind is Kind.AGPR if flag == "acc" else bool(getattr(operand, flag)))
        return bits

    def decode(self, bits: int, literal: int) -> Operand | None:
        slot = self.slot
        if self.field is None:
            if "k" in slot.accepts:
                return constants.literal_constant(slot, literal)
            return Operand(Kind.SGPR, VCC, slot.dwords) if "c" in slot.accepts else Operand(Kind.OFF)
        code = self.field.extract(bits) << self.shift
        if slot.syntax == "version":
            return Operand(Kind.IMMEDIATE, code, expression=describe_version(code))
        if slot.syntax:
            is_signed = slot.syntax == "offset" and self.processor.generation > 8
            return Operand(Kind.IMMEDIATE, signed(code, self.field.width) if is_signed else code)
        flags = {flag: bool(field.extract(bits)) for flag, field in self.flags.items()}
        if slot.accepts == "n":
            return Operand(Kind.SGPR, NULL) if registers.scalar_code(self.processor, code) == NULL else None
        if code >= _FIRST_VGPR or (self.field.width < 9 and "s" not in slot.accepts):
            operand = self._vector(code % _FIRST_VGPR, flags)
        else:
            operand = self._scalar(code, literal)
        if operand is None or (operand.kind is not Kind.CONSTANT and not registers.find_name(self.processor, operand)):
            return None
        return operand._replace(neg=flags.get("neg", False), abs=flags.get("abs", False), sext=flags.get("sext", False))

    def _vector(self, number: int, flags: dict[str, bool]) -> Operand | None:
        assert self.field
        if "half" in flags:
            is_in_number = self.flags["half"].mask & self.field.mask
            return Operand(Kind.VGPR, number % 128 if is_in_number else number, half=int(flags["half"]))
        letters = set(self.slot.accepts) & set("va")
        if not letters or ("u" in self.slot.accepts and number >= 128):
            return None
        return Operand(Kind.AGPR if flags.get("acc") or letters == {"a"} else Kind.VGPR, number, self.slot.dwords)

    def _scalar(self, code: int, literal: int) -> Operand | None:
        slot = self.slot
        if (
            constant := constants.literal_constant(slot, literal)
            if code == LITERAL
            else constants.inline_constant(slot, code)
        ):
            return constants.as_disassembled(slot, constant) if "il"[code == LITERAL] in slot.accepts else None
        if code == LDS_DIRECT:
            return Operand(Kind.SPECIAL, code) if "d" in slot.accepts else None
        if "s" not in slot.accepts and ("i" not in slot.accepts or code < _FIRST_CONSTANT):
            return None
        if code >= _FIRST_CONSTANT:
            return Operand(Kind.SPECIAL, code, slot.dwords)
        operand = Operand(Kind.SGPR, registers.scalar_code(self.processor, code), slot.dwords)
        return (
            None
            if code % registers.scalar_alignment(slot.dwords) and not registers.fits_any_width(operand)
            else operand
        )


_site = cache(
    lambda processor, slot, encoding, extension, name: _Site(
        processor, slot, fields.layout(processor, encoding, extension), name
    )
)


class _Plan(NamedTuple):
    """Where everything in one opcode's instructions is."""

    bits: int  # with every operand and modifier zero
    variable: int  # the bits that operands and modifiers decide, or that do not matter
    sites: tuple[_Site, ...]
    modifiers: tuple[tuple[str, Field], ...]
    size: int


def has_signed_offset(opcode: Opcode) -> bool:
    return opcode.encoding in ("GLOBAL", "SCRATCH", "SMEM")


def needs_literal(slot: Slot, operand: Operand) -> bool:
    return operand.code == LITERAL or (operand.kind is Kind.SYMBOLIC and not slot.syntax)


class Codec:
    def __init__(self, processor: Processor, opcodes_numbered: Callable[[str, int], Sequence[Opcode]]) -> None:
        self._processor, self._opcodes_numbered = processor, opcodes_numbered
        self._plan = cache(self._make_plan)
        self._prefixes = [(name, 32 - len(bits), int(bits, 2)) for name, bits in fields.prefixes(processor).items()]

    def _make_plan(self, opcode: Opcode, half: str = "") -> _Plan:
        """`half` is `y_` for the second half of a VOPD instruction."""
        processor, encoding, extension = self._processor, opcode.encoding, opcode.extension
        layout = fields.layout(processor, encoding, extension)
        bits = (
            layout["y_op"].insert(opcode.number)
            if half
            else fields.identifying_bits(processor, encoding, opcode.number)
        )
        bits |= sum(layout[name].insert(value) for name, value in opcode.fixed.items())
        sites = tuple(
            _site(processor, slot, encoding, extension, slot.field and half + slot.field) for slot in opcode.slots
        )
        modifiers = tuple((name, layout[name]) for name in opcode.modifiers if name not in opcode.fixed)
        if extension:
            bits |= layout["marker"].insert(fields.MARKERS[extension] & (~1 if extension == "dpp8" else -1))
        variable = 0
        for mask in [site.mask for site in sites] + [field.mask for _, field in modifiers]:
            variable |= mask
        variable |= 1 << layout["marker"].mask.bit_length() - 9 if extension == "dpp8" else 0
        variable |= sum(layout[name].mask for name in ("op_sel_hi", "vdst") if name in opcode.fixed)
        return _Plan(bits, variable, sites, modifiers, fields.size_without_literal(encoding, extension))

    def _bits(self, instruction: Instruction, half: str = "") -> int:
        plan = self._plan(instruction.opcode, half)
        bits, values = plan.bits, instruction.modifiers
        for site, operand in zip(plan.sites, instruction.operands, strict=True):
            bits |= site.encode(operand)
        for name, field in plan.modifiers:
            if values[name]:
                bits |= field.insert(values[name])
        if instruction.opcode.extension == "dpp8" and not values["fi"]:
            bits |= 1 << (0 if plan.size == 8 else 32)
        return bits

    def encode(self, instruction: Instruction) -> bytes:
        bits, size = self._bits(instruction), self._plan(instruction.opcode, "").size
        operands = instruction.operands
        if instruction.dual:
            bits |= self._bits(instruction.dual, "y_")
            operands += instruction.dual.operands
        if instruction.size > size:
            bits |= next((operand.literal for operand in operands if operand.code == LITERAL), 0) << 8 * size
        return bits.to_bytes(instruction.size, "little")

    def encode_as_shown(self, instruction: Instruction) -> bytes:
        shown = [operand.literal for operand in instruction.operands if operand.literal and operand.code != LITERAL]
        if not shown:
            return self.encode(instruction)
        operands = tuple(each._replace(code=LITERAL) if each.literal else each for each in instruction.operands)
        size = self._plan(instruction.opcode, "").size
        has_room = size == 4 or (size == 8 and self._processor.has("vop3-literal"))
        return self.encode(instruction._replace(operands=operands, size=size + 4 * has_room))

    def fixups(self, instruction: Instruction) -> list[Fixup]:
        for half in filter(None, (instruction, instruction.dual)):
            for slot, operand in zip(half.opcode.slots, half.operands, strict=True):
                if operand.kind is Kind.SYMBOLIC:
                    offset, kind = (0, "branch") if slot.syntax else (instruction.size - 4, "literal")
                    return [Fixup(offset, kind, operand.expression)]
        return []

    def decode(self, data: bytes) -> Instruction | None:
        bits = int.from_bytes(data[:_LONGEST], "little")
        word = bits & 0xFFFF_FFFF
        encoding = next((name for name, shift, prefix in self._prefixes if word >> shift == prefix), None)
        if encoding is None:
            return None
        layout = fields.layout(self._processor, encoding)
        if encoding == "FLAT":
            segment = layout["segment"].extract(bits)
            encoding = next((name for name, each in fields.SEGMENTS.items() if each == segment), "")
        for opcode in self._opcodes_numbered(encoding, layout["op"].extract(bits)):
            if encoding == "VOPD":
                instruction = self._decode_dual(opcode, layout["y_op"].extract(bits), bits)
            else:
                plan = self._plan(opcode, "")
                is_match = not (bits ^ plan.bits) & ~plan.variable & (1 << 8 * plan.size) - 1
                instruction = self._decode_as(opcode, plan, bits) if is_match else None
            if instruction:
                return instruction if instruction.size <= len(data) else None
        return None

    def _decode_as(self, opcode: Opcode, plan: _Plan, bits: int) -> Instruction | None:
        operands, size = [], plan.size
        for site in plan.sites:
            operand = site.decode(bits, bits >> 8 * plan.size & 0xFFFF_FFFF)
            if operand is None:
                return None
            operands.append(operand)
            size = plan.size + 4 if operand.code == LITERAL else size
        modifiers = dict(opcode.modifiers)
        for name, field in plan.modifiers:
            value = field.extract(bits)
            if not is_printable(self._processor, name, value):
                return None
            modifiers[name] = signed(value, field.width) if name == "offset" and has_signed_offset(opcode) else value
        if opcode.extension == "dpp8" and modifiers["fi"] == bits >> (0 if plan.size == 8 else 32) & 1:
            return None
        if "op_sel_hi" in modifiers and source_count(opcode) < 3:
            modifiers["op_sel_hi"] |= 4
        return Instruction(opcode, tuple(operands), modifiers, size)

    def _decode_dual(self, opcode: Opcode, y_number: int, bits: int) -> Instruction | None:
        first = self._decode_as(opcode, self._plan(opcode, ""), bits)
        others = self._opcodes_numbered("VOPD", y_number)
        second = self._decode_as(others[0], self._plan(others[0], "y_"), bits) if others else None
        if first is None or second is None:
            return None
        destination, *sources = second.operands
        destination = destination._replace(value=destination.value | ~first.operands[0].value & 1)
        size = max(first.size, second.size)
        return first._replace(size=size, dual=second._replace(operands=(destination, *sources), size=size))
