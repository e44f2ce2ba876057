"""AMDGPU code and kernel descriptors, as llvm-mc and llvm-objdump print them."""

from __future__ import annotations

from typing import TYPE_CHECKING

from wavecheck.backends.amdgpu.assembler.descriptor import DESCRIPTOR_SIZE, KernelDescriptor
from wavecheck.backends.amdgpu.assembler.hsa_kernel import descriptor_directives
from wavecheck.backends.amdgpu.assembler.identity import CODE_OBJECT_VERSIONS
from wavecheck.backends.amdgpu.assembler.kernel_code import HEADER_SIZE
from wavecheck.backends.amdgpu.isa.instruction_set import instruction_set
from wavecheck.backends.amdgpu.processors import Processor
from wavecheck.backends.mc.architecture import Columns, Decoded, Disassembler, Location
from wavecheck.backends.mc.expressions import format_name
from wavecheck.backends.mc.objects import SymbolType

if TYPE_CHECKING:
    from wavecheck.backends.mc.elf_file import SymbolEntry

_TEXT_WIDTH = 60


class AmdgpuDisassembler(Disassembler):
    comment, longest = ";", 20

    def __init__(self, processor: Processor, code_object_version: int = CODE_OBJECT_VERSIONS[-1]) -> None:
        self._processor, self._version, self._isa = processor, code_object_version, instruction_set(processor)

    def decode(self, data: bytes, location: Location | None = None) -> Decoded | None:
        isa = self._isa
        instruction = isa.decode(data)
        if instruction is None:
            return None
        text, target = isa.format(instruction), isa.branch_offset(instruction)
        if location and target is not None and (label := location.labels.get(location.address + target)):
            text, target = f"{text.rpartition(' ')[0]} {format_name(label)}", None
        return Decoded(instruction.size, text, b"" if location else isa.encode_as_shown(instruction), target)

    def line(self, address: int, raw: bytes, decoded: Decoded | None, columns: Columns) -> str:
        if len(raw) < 4:
            text, digits = ".byte " + ", ".join(f"{byte:#04x}" for byte in raw), raw.hex(" ")
        else:
            digits = " ".join(_words(raw))
            text = decoded.text if decoded else f".long 0x{digits}"
        return f"\t{text:<{_TEXT_WIDTH - 1}}// {address:012X}: {digits.upper()}"

    def describe(self, symbol: SymbolEntry, data: bytes) -> tuple[str, int] | None:
        if symbol.type == SymbolType.OS_SPECIFIC:
            return _as_bytes(symbol.name, "code object v2 is not supported", data[:HEADER_SIZE])
        if symbol.type != SymbolType.OBJECT or not symbol.name.endswith(".kd"):
            return None
        if len(data) < DESCRIPTOR_SIZE or symbol.value % DESCRIPTOR_SIZE:
            return _as_bytes(symbol.name, "kernel descriptor must be 64-byte aligned", data[:DESCRIPTOR_SIZE])
        lines = descriptor_directives(KernelDescriptor(data[:DESCRIPTOR_SIZE]), self._processor, self._version)
        body = "".join(f"\t{line}\n" for line in lines)
        return f".amdhsa_kernel {symbol.name.removesuffix('.kd')}\n{body}.end_amdhsa_kernel", DESCRIPTOR_SIZE


def _words(data: bytes) -> list[str]:
    return [data[start : start + 4][::-1].hex() for start in range(0, len(data), 4)]


def _as_bytes(name: str, reason: str, data: bytes) -> tuple[str, int]:
    heading = [f"; error decoding {name}: {reason}", "; decoding failed region as bytes"]
    return "\n".join([*heading, *(f"\t.byte\t 0x{byte:X}" for byte in data)]), len(data)
