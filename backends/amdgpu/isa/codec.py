"""Turns instructions into bytes and back."""

from collections.abc import Iterator
from functools import cache
from typing import NamedTuple

from wavecheck.backends.amdgpu.isa import fields, images
from wavecheck.backends.amdgpu.isa.constants import LITERAL
from wavecheck.backends.amdgpu.isa.fields import Field
from wavecheck.backends.amdgpu.isa.model import Instruction, Kind, Opcode, Operand, SymbolicField
from wavecheck.backends.amdgpu.isa.modifiers import is_printable, source_count
from wavecheck.backends.amdgpu.isa.opcodes import Opcodes
from wavecheck.backends.amdgpu.isa.operand_fields import OperandFields, operand_fields
from wavecheck.backends.amdgpu.processors import Processor
from wavecheck.backends.integers import signed

_LONGEST = 20
_WORD = 0xFFFF_FFFF
_SECOND_HALF = "y_"  # begins the names of the fields of VOPD's second instruction
# Fields that mean nothing to an opcode that does not use them, and that assemblers fill in different ways. These are
# the ones that llvm-mc's disassembler ignores; `scripts/isa/sweep.py --bits` finds them.
_IGNORED = {
    "SOP1": ("sdst", "src0"),
    "SOP2": ("sdst",),
    "SOPK": ("sdst",),
    "SMEM": ("sdata", "sbase", "offset", "soffset", "glc", "dlc", "scope", "th"),
    **dict.fromkeys(("VOP1", "VOP2", "VOPC"), ("omod", "clamp", "dst_sel", "dst_unused", "fi")),
    "VOP3": ("vdst", "src1", "src2", "op_sel"),
    "VOP3P": ("op_sel_hi", "src1", "src2", "vdst_acc"),
    "MUBUF": ("vaddr", "vdata", "format"),
    "MTBUF": ("vaddr",),
    "MIMG": tuple(f"vaddr{n}" for n in range(1, 13)),
    "LDSDIR": ("attr",),
    **dict.fromkeys(fields.SEGMENTS, ("vaddr", "vdata", "vdst")),
}
_IGNORED_WITHOUT_SOURCES = ("src0", "srsrc", "soffset", "soffset_enable", "offset", "slc")
_MERELY_FILLED = {"vdst", "format", "op_sel_hi"}  # where these are fixed, they do not select a form


def _ignored(processor: Processor, opcode: Opcode, layout: fields.Layout) -> int:
    names = {*_IGNORED.get(opcode.encoding, ())}
    if all(slot.is_destination for slot in opcode.slots):
        names.update(_IGNORED_WITHOUT_SOURCES)
    if opcode.has("16-bit") and processor.has("gfx10-insts"):
        names.discard("op_sel")  # llvm-mc hides it, but the hardware would take high halves
    return fields.mask_of(layout[name] for name in names & layout.keys())


class _Plan(NamedTuple):
    """Where everything is in the instructions of one form."""

    opcode: Opcode
    bits: int  # with every operand and modifier zero
    telling: int  # the bits that must be just so
    operands: tuple[OperandFields, ...]
    modifiers: tuple[tuple[str, Field], ...]
    size: int


class Codec:
    def __init__(self, processor: Processor, opcodes: Opcodes) -> None:
        self._processor, self._opcodes = processor, opcodes
        self._plan, self._plans_numbered = cache(self._make_plan), cache(self._list_plans)
        self._encodings = cache(self._find_encodings)

    def _make_plan(self, opcode: Opcode, half: str) -> _Plan:
        processor, encoding, extension = self._processor, opcode.layout, opcode.extension
        layout = fields.layout(processor, encoding, extension)
        bits = sum(layout[name].insert(value) for name, value in opcode.fixed.items())
        if half:
            bits |= layout["y_op"].insert(opcode.number)
        else:
            bits |= fields.identifying_bits(processor, encoding, opcode.number)
        if extension:
            bits |= layout["marker"].insert(fields.MARKERS[extension])
        operands = tuple(operand_fields(processor, slot, encoding, extension, half) for slot in opcode.slots)
        modifiers = {
            name: layout[opcode.moved.get(name, name)] for name in opcode.modifiers if name not in opcode.fixed
        }
        free = fields.mask_of([*operands, *modifiers.values()]) | _ignored(processor, opcode, layout)
        free &= ~fields.mask_of(layout[name] for name in opcode.fixed.keys() - _MERELY_FILLED)
        size = fields.size_without_literal(processor, opcode)
        telling = fields.mask_of(layout.values()) & ~free & (1 << 8 * size) - 1
        return _Plan(opcode, bits, 0 if encoding == "VOPD" else telling, operands, tuple(modifiers.items()), size)

    def _bits(self, instruction: Instruction, plan: _Plan) -> int:
        bits, values = plan.bits, instruction.modifiers
        for place, operand in zip(plan.operands, instruction.operands, strict=True):
            bits |= place.encode(operand)
        for name, field in plan.modifiers:
            bits |= field.insert(values[name])
        return bits

    def encode(self, instruction: Instruction) -> bytes:
        plan = self._plan(instruction.opcode, "")
        bits, operands = self._bits(instruction, plan), instruction.operands
        if instruction.dual:
            bits |= self._bits(instruction.dual, self._plan(instruction.dual.opcode, _SECOND_HALF))
            operands += instruction.dual.operands
        if instruction.size > plan.size:
            bits |= next((operand.literal for operand in operands if operand.code == LITERAL), 0) << 8 * plan.size
        return bits.to_bytes(instruction.size, "little")

    def encode_as_shown(self, instruction: Instruction) -> bytes:
        """An inline constant that is shown as a literal becomes one, even where there is no room for its word."""
        if all(operand.code == LITERAL or not operand.literal for operand in instruction.operands):
            return self.encode(instruction)
        operands = tuple(each._replace(code=LITERAL) if each.literal else each for each in instruction.operands)
        size = self._plan(instruction.opcode, "").size
        has_room = size == 4 or (size == 8 and self._processor.has("vop3-literal"))
        return self.encode(instruction._replace(operands=operands, size=size + 4 * has_room))

    def _find_encodings(self, leading_bits: int) -> list[tuple[str, fields.Layout]]:
        text, prefixes = f"{leading_bits:0{fields.LONGEST_PREFIX}b}", fields.prefixes(self._processor)
        return [(name, fields.layout(self._processor, name)) for name in prefixes if text.startswith(prefixes[name])]

    def _list_plans(self, encoding: str, number: int, half: str) -> list[_Plan]:
        """SDWA and DPP come first, as v_nop ignores the field that holds their markers."""
        opcodes = sorted(self._opcodes.numbered(encoding, number), key=lambda opcode: not opcode.extension)
        return [self._plan(opcode, half) for opcode in opcodes]

    def decode(self, data: bytes) -> Instruction | None:
        bits = int.from_bytes(data[:_LONGEST], "little")
        for encoding, layout in self._encodings((bits & _WORD) >> 32 - fields.LONGEST_PREFIX):
            instruction = self._decode(self._plans_numbered(encoding, layout["op"].extract(bits), ""), bits)
            if instruction and encoding == "VOPD":
                second = self._decode(self._plans_numbered(encoding, layout["y_op"].extract(bits), _SECOND_HALF), bits)
                instruction = second and _paired(instruction, second)
            if instruction and instruction.size <= len(data):
                return instruction
        return None

    def _decode(self, plans: list[_Plan], bits: int) -> Instruction | None:
        for plan in plans:
            if plan.opcode.encoding == "MIMG":
                plan = self._plan(images.form_in(self._processor, plan.opcode, bits), "")
            if not (bits ^ plan.bits) & plan.telling and (instruction := self._decode_as(plan, bits)):
                return instruction
        return None

    def _decode_as(self, plan: _Plan, bits: int) -> Instruction | None:
        opcode, size = plan.opcode, plan.size
        operands: list[Operand] = []
        for place in plan.operands:
            operand = place.decode(bits & place.mask)
            if operand and operand.code == LITERAL:
                operand, size = place.decode(bits & place.mask, bits >> 8 * plan.size & _WORD), plan.size + 4
            if operand is None:
                return None
            operands.append(operand)
        modifiers = dict(opcode.modifiers)
        for name, field in plan.modifiers:
            value = modifiers[name] = field.extract(bits)
            if opcode.extension and not is_printable(self._processor, name, value):
                return None
            if name == "offset" and fields.offsets(self._processor, opcode.encoding).start < 0:
                modifiers[name] = signed(value, field.width)
            elif name == "op_sel_hi" and source_count(opcode) < 3:
                modifiers[name] |= 4
        return Instruction(opcode, tuple(operands), modifiers, size)


def _paired(first: Instruction, second: Instruction) -> Instruction:
    """The second destination is odd where the first is even."""
    destination, *sources = second.operands
    destination = destination._replace(value=destination.value | ~first.operands[0].value & 1)
    size = max(first.size, second.size)
    return first._replace(size=size, dual=second._replace(operands=(destination, *sources), size=size))


def fixups(instruction: Instruction) -> Iterator[SymbolicField]:
    for half in filter(None, (instruction, instruction.dual)):
        for slot, operand in zip(half.opcode.slots, half.operands, strict=True):
            if operand.kind is Kind.SYMBOLIC:
                offset, kind = (0, "branch") if slot.syntax else (instruction.size - 4, "literal")
                yield SymbolicField(offset, kind, operand.expression)
