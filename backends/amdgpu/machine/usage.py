"""What an instruction uses, for the checks on waits, on the register budget and on endless loops."""

import re
from typing import NamedTuple

from wavecheck.backends.amdgpu.isa.model import NULL, VCC, Instruction
from wavecheck.backends.amdgpu.machine.registers import FIRST_OF_KIND, number_of, register_set
from wavecheck.backends.amdgpu.machine.scoreboard import Queue
from wavecheck.backends.amdgpu.processors import Processor

_ORDERED_AFTER = {
    "DS": Queue.LDS,
    "FLAT": Queue.VECTOR | Queue.LDS,
    **dict.fromkeys(("GLOBAL", "SCRATCH", "MUBUF", "MTBUF"), Queue.VECTOR),
}
_READS_VCC = ("v_div_fmas", "s_cbranch_vcc")
_INVALIDATES = re.compile(r"(buffer|s_dcache|s_gl1)_(?!gl0)\w*inv")
_MOVES_A_HALF = re.compile(r"(byte|short|[ui]8|u16)_d16|_store_(byte|short)|ds_write_b(8|16)")


class Usage(NamedTuple):
    reads: int
    writes: int
    ordered_after: Queue


def hears_other_groups(instruction: Instruction) -> bool:
    """Whether it is a way to wait for another work-group. A plain load may hit a stale cache for ever."""
    coherent = any(map(instruction.modifiers.get, ("glc", "slc", "scc", "dlc", "gds")))
    return coherent or bool(_INVALIDATES.match(instruction.opcode.operation))


def usage_of(instruction: Instruction, processor: Processor) -> Usage:
    opcode = instruction.opcode
    data_half = int(opcode.operation.endswith("_hi")) if _MOVES_A_HALF.search(opcode.operation) else None
    reads = register_set(VCC, processor.wave_size // 32) if opcode.operation.startswith(_READS_VCC) else 0
    writes = 0
    for slot, operand in zip(opcode.slots, instruction.operands, strict=True):
        if operand.kind in FIRST_OF_KIND and number_of(operand) != NULL:
            half = data_half if data_half is not None and slot.name in ("vdst", "vdata", "data0") else operand.half
            registers = register_set(number_of(operand), operand.dwords, half)
            if slot.is_destination:
                writes |= registers
            else:
                reads |= registers
    if instruction.dual:
        other = usage_of(instruction.dual, processor)
        reads, writes = reads | other.reads, writes | other.writes
    return Usage(reads, writes, _ORDERED_AFTER.get(opcode.encoding, Queue.NONE))
