"""The text and the size of one machine instruction."""

import re

from wavecheck.backends.amdgpu.codegen.constants import is_inline, word_text
from wavecheck.backends.amdgpu.codegen.lower.inline_asm import PLACEHOLDER
from wavecheck.backends.amdgpu.codegen.mir import (
    FIRST_VGPR,
    MachineBlock,
    MachineFunction,
    MachineInstr,
    Operand,
    Register,
    is_vector,
    registers_in,
)
from wavecheck.backends.amdgpu.isa.model import Opcode, Type
from wavecheck.backends.amdgpu.isa.units import Unit, unit_of

NAMED_PAIRS = {106: "vcc", 126: "exec"}
WORD_ENCODINGS = ("SOP1", "SOP2", "SOPC", "SOPK", "SOPP", "VOP1", "VOP2", "VOPC")  # the others take two words
HAVE_LITERALS = ("SOP1", "SOP2", "SOPC", "VOP1", "VOP2", "VOPC", "VOP3")
LONGEST_INSTRUCTION = 12


class Printer:
    def __init__(self, function: MachineFunction, number: int) -> None:
        self.function, self.target, self.number = function, function.target, number
        self.pairs = (
            {**NAMED_PAIRS, 102: "flat_scratch", 104: "xnack_mask"}
            if self.target.processor.flat_scratch_sgpr
            else NAMED_PAIRS
        )

    def label(self, block: MachineBlock) -> str:
        return f".LBB{self.number}_{block.index}"

    def operand(self, operand: Operand) -> str:
        if isinstance(operand, str | int):
            return operand if isinstance(operand, str) else word_text(operand)
        registers = registers_in([operand])
        first, count = registers[0].number, len(registers)
        if first & ~1 in self.pairs:
            return self.pairs[first & ~1] + ("" if count == 2 else ("_lo", "_hi")[first % 2])
        if first == 124:
            return "m0"
        file, first = ("v", first - FIRST_VGPR) if first >= FIRST_VGPR else ("s", first)
        return f"{file}{first}" if count == 1 else f"{file}[{first}:{first + count - 1}]"

    def lines(self, instruction: MachineInstr) -> tuple[list[str], int]:
        """Its lines, and their size in bytes. That of inline asm is a generous guess."""
        if instruction.op == "address":
            return self._address(instruction)
        if template := instruction.template:
            body = self._fill_in(template.text, instruction).split("\n") if template.text else []
            statements = [line for line in body if line.partition(";")[0].strip()]
            return [";;#ASMSTART", *body, ";;#ASMEND"], LONGEST_INSTRUCTION * len(statements)
        opcode, is_dpp = self.encoding(instruction), instruction.is_dpp
        halves = iter(["h" in slot.accepts for slot in opcode.slots])
        operands = [self._part(each, next(halves, False)) for each in instruction.defs]
        operands += [self._source(instruction, index, next(halves, False)) for index in range(len(instruction.uses))]
        if instruction.destination:
            operands.append(self.label(instruction.destination))
        parts = (opcode.mnemonic + ("_dpp" if is_dpp else opcode.suffix), ", ".join(operands), instruction.modifiers)
        text = " ".join(filter(None, parts)) + (f" ; {instruction.comment}" if instruction.comment else "")
        has_literal = opcode.encoding in HAVE_LITERALS and any(map(_is_literal, instruction.uses))
        is_longer = has_literal or is_dpp or instruction.op == "s_setreg_imm32_b32"
        is_longer |= unit_of(opcode) is Unit.VMEM and self.target.processor.has("gfx12-insts")
        return [text], (4 if opcode.encoding in WORD_ENCODINGS else 8) + 4 * is_longer

    def _address(self, instruction: MachineInstr) -> tuple[list[str], int]:
        """Its relocations count from the end of s_getpc, so whatever waits it may need are part of it."""
        processor, symbol = self.target.processor, instruction.uses[0]
        low, high = (self.operand(word) for word in registers_in(instruction.defs))
        has_hazard = processor.has("gfx12-insts") or (processor.has("gfx11-insts") and processor.wave_size == 64)
        wait = [f"{self.target.require('s_waitcnt_depctr')} 0xfffe"] if has_hazard else []
        start = [*wait, f"s_sext_i32_i16 {high}, {high}"] if processor.has("gfx12-insts") else wait  # a PC of 48 bits
        lines = [
            f"s_getpc_b64 {self.operand(instruction.defs[0])}",
            *start,
            f"{self.target.require('s_add_u32')} {low}, {low}, {symbol}@lo+{4 + 4 * len(start)}",
            *wait,
            f"{self.target.require('s_addc_u32')} {high}, {high}, {symbol}@hi+{12 + 4 * len(start + wait)}",
        ]
        return lines, 4 * len(lines) + 8

    def _part(self, operand: Operand, is_half: bool) -> str:
        """A 16-bit value lies in the low half of its register."""
        return self.operand(operand) + ".l" * (is_half and is_vector(operand))

    def _source(self, instruction: MachineInstr, index: int, is_half: bool) -> str:
        text = self._part(instruction.uses[index], is_half)
        if instruction.absolute >> index & 1:
            text = f"|{text}|"
        if instruction.negated >> index & 1:
            return f"-{text}" if text[0] in "sv|" else f"neg({text})"
        return text

    def encoding(self, instruction: MachineInstr) -> Opcode:
        """The 32-bit one if the operands allow it."""
        forms = self.target.forms(instruction.op)
        if forms.short is None or instruction.negated or instruction.absolute:
            return forms.general
        for slot, operand in zip(forms.short.slots, (*instruction.defs, *instruction.uses), strict=True):
            if slot.type is Type.MASK and registers_in([operand]) != list(self.function.vcc):
                return forms.general
            if slot.name == "src1" and not is_vector(operand):
                return forms.general
            if "u" in slot.accepts and any(each.number >= FIRST_VGPR + 128 for each in registers_in([operand])):
                return forms.general
        return forms.short

    def _fill_in(self, text: str, asm: MachineInstr) -> str:
        operands = [*asm.defs, *asm.uses]

        def replace(found: re.Match[str]) -> str:
            return "$" if found[4] else self.operand(operands[int(found[1] or found[2])])

        return PLACEHOLDER.sub(replace, text)


def _is_literal(operand: Operand) -> bool:
    if isinstance(operand, Register | tuple):
        return False
    return operand.startswith(("0x", "SCRATCH_RSRC")) if isinstance(operand, str) else not is_inline(operand)
