"""The machine IR as text, for -print-after. `%s1`, `%v1` and `%m1` are virtual registers: scalar, vector and mask."""

from wavecheck.backends.amdgpu.codegen.emit.instructions import Printer
from wavecheck.backends.amdgpu.codegen.mir import (
    ARGUMENT_BASE,
    FRAME_BASE,
    SCC,
    MachineBlock,
    MachineFunction,
    MachineInstr,
    Operand,
    Register,
    members,
)

NAMES = {FRAME_BASE: "frame_base", ARGUMENT_BASE: "argument_base", SCC: "scc"}


class Dumper:
    def __init__(self, function: MachineFunction) -> None:
        self.printer = Printer(function, 0)
        self.blocks = {block: f"bb.{index}" for index, block in enumerate(function.blocks)}
        self.numbers: dict[Register, int] = {}

    def operand(self, operand: Operand) -> str:
        if isinstance(operand, tuple):
            return self.operand(operand[0]) if len(operand) == 1 else f"[{' '.join(map(self.operand, operand))}]"
        if isinstance(operand, Register) and operand.number < 0:
            return f"%{operand.bank.value}{self.numbers.setdefault(operand, len(self.numbers))}"
        return NAMES[operand] if isinstance(operand, Register) and operand in NAMES else self.printer.operand(operand)

    def instruction(self, instruction: MachineInstr) -> str:
        results, operands = ", ".join(map(self.operand, instruction.defs)), list(map(self.operand, instruction.uses))
        for index, origin in enumerate(instruction.origins):
            operands[index] += f" from {self.blocks[origin]}"
        if access := instruction.access:
            operands.append(f"({f'{access.operation} '.lstrip()}{access.size} bytes in space {access.space})")
        if instruction.destination:
            operands.append(self.blocks[instruction.destination])
        text = " ".join(
            filter(None, (results and f"{results} =", instruction.op, ", ".join(operands), instruction.modifiers))
        )
        return (
            f"{text}  ; divergent"
            if any(each.divergent and each.number < 0 for each in instruction.written())
            else text
        )

    def heading(self, block: MachineBlock) -> str:
        notes = [f"%{block.name}"] if block.name else []
        if block.loop and block is block.loop.header:
            notes.append(f"heads a {'divergent ' * block.loop.divergent}loop")
        if block.successors:
            notes.append(f"to {' or '.join(self.blocks[successor] for successor in block.successors)}")
        if block.waiting:
            notes.append(f"lanes may wait at {', '.join(f'bb.{index}' for index in members(block.waiting))}")
        return f"{self.blocks[block]}:" + (f"  ; {'; '.join(notes)}" if notes else "")


def dump(function: MachineFunction) -> str:
    dumper, lines = Dumper(function), []
    for block in function.blocks:
        lines += [dumper.heading(block), *(f"  {dumper.instruction(each)}" for each in block.instructions)]
    return "\n".join(lines)
