"""Prints instructions as llvm-mc 22 does."""

from wavecheck.backends.amdgpu.isa.constants import format_constant
from wavecheck.backends.amdgpu.isa.immediates import SYNTAXES
from wavecheck.backends.amdgpu.isa.model import Instruction, Kind, Operand, Slot
from wavecheck.backends.amdgpu.isa.modifiers import format_modifiers
from wavecheck.backends.amdgpu.isa.registers import register_name
from wavecheck.backends.amdgpu.processors import Processor


def format_instruction(processor: Processor, instruction: Instruction) -> str:
    opcode = instruction.opcode
    pairs = zip(opcode.slots, instruction.operands, strict=True)
    operands = [_format_operand(processor, *pair) for pair in pairs if pair[0].syntax != "unwritten"]
    target = operands.pop(0) if opcode.encoding == "EXP" else ""  # no comma follows it
    if opcode.encoding == "MIMG" and (count := sum(slot.name.startswith("vaddr") for slot in opcode.slots)) > 1:
        operands[1 : 1 + count] = [f"[{', '.join(operands[1 : 1 + count])}]"]
    parts = [opcode.mnemonic + opcode.suffix, target, ", ".join(operands), *format_modifiers(processor, instruction)]
    if instruction.dual:
        parts += ["::", format_instruction(processor, instruction.dual)]
    return " ".join(filter(None, parts))


def _format_operand(processor: Processor, slot: Slot, operand: Operand) -> str:
    match operand.kind:
        case Kind.OFF:
            return "off"
        case Kind.SYMBOLIC:
            return str(operand.expression)
        case Kind.IMMEDIATE:
            return str(operand.expression or "") or SYNTAXES[slot.syntax].format(processor, operand.value)
        case Kind.CONSTANT:
            text = format_constant(slot, operand)
        case _:
            text = register_name(processor, operand)
    if operand.abs:
        text = f"|{text}|"
    if operand.neg:
        return f"neg({text})" if operand.kind is Kind.CONSTANT and not operand.abs else f"-{text}"
    return f"sext({text})" if operand.sext else text
