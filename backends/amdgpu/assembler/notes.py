"""The directives that become ELF notes: metadata, and the processor's name in its older forms."""

import re
import struct
from collections.abc import Callable
from typing import Any

from wavecheck.backends.amdgpu.assembler import metadata
from wavecheck.backends.amdgpu.assembler.metadata import NT_AMDGPU_METADATA
from wavecheck.backends.amdgpu.assembler.metadata_text import format_yaml
from wavecheck.backends.errors import InputError
from wavecheck.backends.files import encode_text
from wavecheck.backends.mc.assembler import Assembler
from wavecheck.backends.mc.lexer import quote
from wavecheck.backends.mc.objects import SHF_ALLOC, SHT_NOTE, Note, Section
from wavecheck.backends.mc.parser import Operands

# The notes whose owner is "AMD".
NT_CODE_OBJECT_VERSION, NT_ISA_VERSION, NT_HSA_METADATA, NT_ISA_NAME, NT_PAL_METADATA = 1, 3, 10, 11, 12

METADATA_BLOCKS = r"^[ \t]*\.(?P<block_name>amdgpu_metadata|amdgpu_pal_metadata|amd_amdgpu_hsa_metadata)\b"
_NAMED_REGISTER = re.compile(r"(0x[0-9a-fA-F]{1,8})(?: \(\w+\))?")


class Notes:
    """Notes are made only when they are asked for: metadata is slow to parse, and execution seldom needs it."""

    def __init__(self, assembler: Assembler, loaded: bool) -> None:
        self._assembler, self._flags = assembler, SHF_ALLOC * loaded

    def add(self, owner: str, kind: int, describe: Callable[[], bytes]) -> None:
        assembler = self._assembler
        if assembler.listing:
            return
        section = assembler.sections.add(Section(".note", SHT_NOTE, self._flags))
        section.alignment = max(section.alignment, 4)
        assembler.object.deferred.append(lambda: section.data.extend(Note(owner, kind, describe()).encode()))

    def hsa_metadata(self, assembler: Assembler, operands: Operands) -> None:
        lines, place = assembler.source.take_body((), (".end_amdgpu_metadata",)), assembler.place

        def document() -> Any:
            parsed = metadata.parse_yaml(lines, place.path)
            if problem := metadata.hsa_problem(parsed):
                raise InputError(f"invalid HSA metadata: {problem}", place)
            return parsed

        self.add("AMDGPU", NT_AMDGPU_METADATA, lambda: metadata.pack(document()))
        if assembler.listing:
            assembler.show("\t.amdgpu_metadata\n{}\n\t.end_amdgpu_metadata\n", format_yaml(document()))

    def pal_metadata(self, assembler: Assembler, operands: Operands) -> None:
        lines, path = assembler.source.take_body((), (".end_amdgpu_pal_metadata",)), assembler.place.path
        self.add(
            "AMDGPU", NT_AMDGPU_METADATA, lambda: metadata.pack(_number_registers(metadata.parse_yaml(lines, path)))
        )
        assembler.show("\n\t.amdgpu_pal_metadata\n{}\n\t.end_amdgpu_pal_metadata", "\n".join(lines.texts))

    def pal_registers(self, assembler: Assembler, operands: Operands) -> None:
        """PAL's older metadata: pairs of a register and its value."""
        words = [operands.absolute() & 0xFFFF_FFFF for _ in operands.each()]
        if len(words) % 2:
            raise operands.error("expected an even number of values")
        pairs = sorted(dict(zip(words[::2], words[1::2], strict=True)).items())
        self.add("AMD", NT_PAL_METADATA, lambda: b"".join(struct.pack("<2I", *pair) for pair in pairs))
        assembler.show("\t.amd_amdgpu_pal_metadata {}", ",".join(hex(word) for pair in pairs for word in pair))

    def v2_metadata(self, assembler: Assembler, operands: Operands) -> None:
        text = "\n".join(assembler.source.take_body((), (".end_amd_amdgpu_hsa_metadata",)).texts) + "\n"
        self.add("AMD", NT_HSA_METADATA, lambda: encode_text(text))
        assembler.show("\t.amd_amdgpu_hsa_metadata\n{}\t.end_amd_amdgpu_hsa_metadata", text)

    def v2_version(self, assembler: Assembler, operands: Operands) -> None:
        version = _words(operands, 2)
        self.add("AMD", NT_CODE_OBJECT_VERSION, lambda: struct.pack("<2I", *version))
        assembler.show("\t.hsa_code_object_version {},{}", *version)

    def v2_isa(self, version: tuple[int, ...], assembler: Assembler, operands: Operands) -> None:
        names = [b"AMD", b"AMDGPU"]
        if not operands.at_end:
            version = _words(operands, 3)
            for index in range(2):
                operands.expect(",")
                names[index] = operands.string()[:0xFFFE]
        header = struct.pack("<2H3I", *(len(name) + 1 for name in names), *version)
        self.add("AMD", NT_ISA_VERSION, lambda: header + b"".join(name + b"\0" for name in names))
        assembler.show("\t.hsa_code_object_isa {},{},{},{},{}", *version, *map(quote, names))


def _words(operands: Operands, count: int) -> tuple[int, ...]:
    words = []
    for index in range(count):
        if index:
            operands.expect(",")
        words.append(operands.bounded(0, 0xFFFF_FFFF, "a version"))
    return tuple(words)


def _number_registers(node: Any, are_registers: bool = False) -> Any:
    """llc writes a key of `.registers` as `0x2e12 (COMPUTE_PGM_RSRC1)`."""
    if isinstance(node, list):
        return [_number_registers(item) for item in node]
    if not isinstance(node, dict):
        return node
    if are_registers:
        return {int(named[1], 16) if (named := _NAMED_REGISTER.fullmatch(str(key))) else key: node[key] for key in node}
    return {key: _number_registers(value, key == ".registers") for key, value in node.items()}
