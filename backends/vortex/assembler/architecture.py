"""RISC-V under the `mc`, `objdump` and `readobj` commands."""

from __future__ import annotations

from collections.abc import Mapping
from typing import TYPE_CHECKING

from wavecheck.backends.integers import signed
from wavecheck.backends.mc.architecture import Architecture, Decoded, Disassembler, Location, Selection
from wavecheck.backends.mc.assembler import AssemblyOptions
from wavecheck.backends.mc.objects import ObjectFile
from wavecheck.backends.vortex.assembler import assemble
from wavecheck.backends.vortex.assembler.attributes import SHT_RISCV_ATTRIBUTES
from wavecheck.backends.vortex.assembler.relocations import RELOCATION_TYPES
from wavecheck.backends.vortex.isa.opcodes import Instruction, decode
from wavecheck.backends.vortex.isa.printer import format_instruction

if TYPE_CHECKING:
    from wavecheck.backends.mc.elf_file import ElfFile, Header

_FLAGS = {"RVC": 0x1, "FLOAT_ABI_SINGLE": 0x2, "FLOAT_ABI_DOUBLE": 0x4, "RVE": 0x8, "TSO": 0x10}


class RiscvDisassembler(Disassembler):
    """It shows the instructions of both dialects, since no word has a meaning in each."""

    comment = "#"

    def __init__(self) -> None:
        self._high_part: tuple[int, int, int] | None = None  # of the last `auipc`: its address, register and result

    def decode(self, data: bytes, location: Location | None = None) -> Decoded | None:
        instruction = decode(int.from_bytes(data, "little")) if len(data) == 4 else None
        if instruction is None:
            return None
        if location is None:
            return Decoded(4, format_instruction(instruction), data)
        distances = {field: value for field, value in instruction.operands.items() if field in ("near", "far")}
        targets = {field: hex((location.address + distance) % (1 << 32)) for field, distance in distances.items()}
        distance = next(iter(distances.values()), self._far_jump(instruction, location.address))
        return Decoded(4, format_instruction(instruction, hex, targets), data, distance)

    def _far_jump(self, instruction: Instruction, address: int) -> int | None:
        """How far a `jalr` jumps, where it follows its `auipc`."""
        (opcode, operands), high = instruction, self._high_part
        if opcode.name == "auipc":
            self._high_part = address, operands["rd"], address + signed(operands["upper"] << 12, 32)
        if opcode.name == "jalr" and high and high[:2] == (address - 4, operands["rs1"]):
            return high[2] + operands["imm"] - address
        return None

    def invalid_size(self, data: bytes) -> int:
        return min(4 if data[0] & 3 == 3 else 2, len(data))


class Riscv(Architecture):
    name, format, machine = "riscv32", "elf32-littleriscv", "EM_RISCV"
    relocation_types = RELOCATION_TYPES
    section_types: Mapping[int, str] = {SHT_RISCV_ATTRIBUTES: "SHT_RISCV_ATTRIBUTES"}
    segment_types: Mapping[int, str] = {SHT_RISCV_ATTRIBUTES: "PT_RISCV_ATTRIBUTES"}

    def assemble(self, text: str, path: str, selection: Selection, options: AssemblyOptions) -> ObjectFile:
        return assemble(text, path, selection.mcpu, selection.mattr, options)

    def disassembler(self, selection: Selection, file: ElfFile | None = None) -> Disassembler:
        return RiscvDisassembler()

    def header_flags(self, header: Header) -> Mapping[str, int]:
        return {f"EF_RISCV_{name}": bit for name, bit in _FLAGS.items() if header.flags & bit}


ARCHITECTURE = Riscv()
