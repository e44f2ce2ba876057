"""What a hazard rule can see of an instruction. A set of registers is an integer with one bit for each."""

from dataclasses import dataclass

from wavecheck.backends.amdgpu.isa import model
from wavecheck.backends.amdgpu.isa.model import Instruction, Kind, Operand
from wavecheck.backends.amdgpu.isa.registers import find_name
from wavecheck.backends.amdgpu.isa.units import Unit, unit_of
from wavecheck.backends.amdgpu.processors import Processor

FIRST_BIT = {Kind.SGPR: 0, Kind.VGPR: 256, Kind.AGPR: 512}


def run_of(first: int, count: int) -> int:
    return (1 << count) - 1 << first


VCC, M0, EXEC = run_of(model.VCC, 2), run_of(model.M0, 1), run_of(model.EXEC, 2)
SGPRS = run_of(0, model.M0)  # with VCC
SCALARS = SGPRS | M0 | EXEC
VGPRS, AGPRS = run_of(FIRST_BIT[Kind.VGPR], 256), run_of(FIRST_BIT[Kind.AGPR], 256)
VECTORS = VGPRS | AGPRS
ANYTHING = run_of(0, 769)  # with a bit that is no register's

_SWAPS = ("v_swap_b32", "v_swap_b16", "v_permlane16_swap_b32", "v_permlane32_swap_b32")
_DUAL_SELECT = "VOPD", "v_cndmask_b32"  # which does not spell its mask


@dataclass(eq=False, slots=True)
class Facts:
    instruction: Instruction
    operation: str
    unit: Unit
    slots: dict[str, int]  # the registers in each
    reads: int  # without EXEC where it only masks lanes
    writes: int
    wait_states: int  # that it puts between its neighbours

    def value(self, slot: str) -> int:
        """Of an immediate operand."""
        operand = self.instruction.operand(slot)
        return operand.value if operand else 0

    def has(self, trait: str) -> bool:
        return self.instruction.opcode.has(trait)

    def modifier(self, name: str, default: int = 0) -> int:
        return self.instruction.modifiers.get(name, default)


def _registers(operand: Operand) -> int:
    first = FIRST_BIT.get(operand.kind)
    return (
        0 if first is None or operand[:2] == (Kind.SGPR, model.NULL) else run_of(first + operand.value, operand.dwords)
    )


def facts_of(instruction: Instruction, processor: Processor) -> Facts:
    opcode, slots, reads, writes = instruction.opcode, {}, 0, 0
    operation, unit = opcode.operation, unit_of(opcode)
    for slot, operand in zip(opcode.slots, instruction.operands, strict=True):
        registers = slots[slot.name] = _registers(operand)
        if slot.is_destination:
            writes |= registers
        else:
            reads |= registers
    if operation in _SWAPS:
        reads = writes = reads | writes
    elif opcode.has("accumulates"):
        reads |= slots.get("vdst", 0)
    elif opcode.has("reads-vcc") or (opcode.encoding, operation) == _DUAL_SELECT:
        reads |= run_of(model.VCC, processor.wave_size // 32)
    elif opcode.has("cmpx"):
        writes |= EXEC
    elif opcode.has("updates-exec"):
        reads, writes = reads | EXEC, writes | EXEC
    if instruction.dual:
        other = facts_of(instruction.dual, processor)
        reads, writes = reads | other.reads, writes | other.writes
    wait_states = 1
    if operation == "s_nop":  # its count has three bits, and four from gfx8 on
        wait_states += instruction.operands[0].value & (15 if processor.has("gfx8-insts") else 7)
    return Facts(instruction, operation, unit, slots, reads, writes, wait_states)


def name_of(registers: int, processor: Processor) -> str:
    """The first run of registers in a set, as assembly writes it; empty if the set stands for none in particular."""
    if registers == ANYTHING:
        return ""
    first = (registers & -registers).bit_length() - 1
    count = ((registers >> first) + 1 & ~(registers >> first)).bit_length() - 1
    kind = max((kind for kind in FIRST_BIT if FIRST_BIT[kind] <= first), key=FIRST_BIT.__getitem__)
    return find_name(processor, Operand(kind, first - FIRST_BIT[kind], count)) or ""
