"""AMDGPU under the `mc`, `objdump` and `readobj` commands."""

from __future__ import annotations

import struct
from collections.abc import Mapping
from typing import TYPE_CHECKING

from wavecheck.backends.amdgpu.assembler import metadata, notes
from wavecheck.backends.amdgpu.assembler.disassembler import AmdgpuDisassembler
from wavecheck.backends.amdgpu.assembler.identity import OS_ABIS, flag_names, processor_for_object
from wavecheck.backends.amdgpu.assembler.metadata_text import format_yaml
from wavecheck.backends.amdgpu.assembler.relocations import RELOCATION_TYPES
from wavecheck.backends.amdgpu.assembler.sources import assemble_selected
from wavecheck.backends.amdgpu.processors import default_mcpu, find_processor
from wavecheck.backends.mc.architecture import Architecture, Disassembler, NoteText, Selection
from wavecheck.backends.mc.assembler import AssemblyOptions
from wavecheck.backends.mc.objects import Note, ObjectFile, SymbolType

if TYPE_CHECKING:
    from wavecheck.backends.mc.elf_file import ElfFile, Header

_AMD_NOTES = {
    notes.NT_CODE_OBJECT_VERSION: ("NT_AMD_HSA_CODE_OBJECT_VERSION", "AMD HSA Code Object Version"),
    notes.NT_ISA_VERSION: ("NT_AMD_HSA_ISA_VERSION", "AMD HSA ISA Version"),
    notes.NT_HSA_METADATA: ("NT_AMD_HSA_METADATA", "AMD HSA Metadata"),
    notes.NT_ISA_NAME: ("NT_AMD_HSA_ISA_NAME", "AMD HSA ISA Name"),
    notes.NT_PAL_METADATA: ("NT_AMD_PAL_METADATA", "AMD PAL Metadata"),
}


class Amdgpu(Architecture):
    name, format, machine = "amdgcn", "elf64-amdgpu", "EM_AMDGPU"
    relocation_types = RELOCATION_TYPES
    os_abis: Mapping[int, str] = {
        number: f"AMDGPU_{system.removeprefix('amd').upper()}" for system, number in OS_ABIS.items()
    }
    symbol_types: Mapping[int, str] = {SymbolType.OS_SPECIFIC: "AMDGPU_HSA_KERNEL"}

    def assemble(self, text: str, path: str, selection: Selection, options: AssemblyOptions) -> ObjectFile:
        return assemble_selected(text, path, selection, options)

    def disassembler(self, selection: Selection, file: ElfFile | None = None) -> Disassembler:
        if file is None:
            return AmdgpuDisassembler(find_processor(selection.mcpu or default_mcpu(selection.triple), selection.mattr))
        header = file.header
        stub = ObjectFile(file.path, header.machine, file.bits, header.flags, header.os_abi, header.abi_version)
        return AmdgpuDisassembler(processor_for_object(stub, selection.mcpu, selection.mattr), header.abi_version + 2)

    def header_flags(self, header: Header) -> Mapping[str, int]:
        return flag_names(header.flags, header.os_abi, header.abi_version)

    def describe_note(self, note: Note) -> NoteText | None:
        if (note.owner, note.type) == ("AMDGPU", metadata.NT_AMDGPU_METADATA):
            return _describe_metadata(note.description)
        if note.owner != "AMD" or note.type not in _AMD_NOTES:
            return None
        name, heading = _AMD_NOTES[note.type]
        try:
            return NoteText(f"{name} ({heading})", heading, _amd_note_text(note))
        except struct.error:
            return NoteText(f"{name} ({heading})", heading, f"Invalid {heading}")


def _describe_metadata(data: bytes) -> NoteText:
    document, name = metadata.unpack(data), "NT_AMDGPU_METADATA (AMDGPU Metadata)"
    if not isinstance(document, dict):
        return NoteText(name)
    invalid = "amdpal.pipelines" not in document and metadata.hsa_problem(document)
    return NoteText(name, "AMDGPU Metadata", ("Invalid AMDGPU Metadata\n" if invalid else "") + format_yaml(document))


def _amd_note_text(note: Note) -> str:
    data = note.description
    match note.type:
        case notes.NT_CODE_OBJECT_VERSION:
            return "[Major: {}, Minor: {}]".format(*struct.unpack("<2I", data))
        case notes.NT_ISA_VERSION:
            version, names = struct.unpack_from("<4x3I", data), [*data[16:].decode(errors="replace").split("\0"), ""]
            return "[Vendor: {}, Architecture: {}, Major: {}, Minor: {}, Stepping: {}]".format(*names[:2], *version)
        case notes.NT_PAL_METADATA:
            return "".join(f"[{register}: {value}]" for register, value in struct.iter_unpack("<2I", data))
        case notes.NT_HSA_METADATA:
            data = data[:-1]
    return data.decode(errors="replace")


ARCHITECTURE = Amdgpu()
