"""What the `mc`, `objdump` and `readobj` commands ask of a target, and the table of those that answer."""

from __future__ import annotations

import importlib
from abc import ABC, abstractmethod
from collections.abc import Mapping
from typing import TYPE_CHECKING, NamedTuple

from wavecheck.backends.errors import Place, Unsupported
from wavecheck.backends.mc.fixups import RelocationType
from wavecheck.backends.mc.objects import EM_AMDGPU, EM_RISCV, Note, ObjectFile

if TYPE_CHECKING:
    from wavecheck.backends.mc.assembler import Options
    from wavecheck.backends.mc.elf_file import ElfFile, Header, SymbolEntry


class Row(NamedTuple):
    module: str  # which defines ARCHITECTURE
    name: str  # the first part of its triples
    elf_machine: int
    processors: tuple[str, ...] = ()  # how the values of -mcpu start that choose it where there is no triple


# The first is the default.
ARCHITECTURES = (
    Row("wavecheck.backends.amdgpu.assembler.architecture", "amdgcn", EM_AMDGPU),
    Row("wavecheck.backends.vortex.assembler.architecture", "riscv32", EM_RISCV, ("vortex",)),
)


class Selection(NamedTuple):
    """The flags that choose a target. Any may be empty."""

    triple: str = ""
    mcpu: str = ""
    mattr: str = ""
    abi_version: int | None = None


class Location(NamedTuple):
    """Where an instruction is, in an object file."""

    address: int
    labels: Mapping[int, str]  # the symbols of its section that have no type, by address


class Decoded(NamedTuple):
    size: int
    text: str  # with no leading tab
    encoding: bytes  # what the text assembles to, which may lack bits that the hardware ignores
    branch_target: int | None = None  # from the start of the instruction, unless the text names a label


class Columns(NamedTuple):
    """What `objdump` shows beside an instruction."""

    address: bool = True
    raw: bool = True


class Disassembler(ABC):
    comment: str
    longest = 4  # bytes in an instruction

    @abstractmethod
    def decode(self, data: bytes, location: Location | None = None) -> Decoded | None:
        """The instruction that the data starts with. There is a location for `objdump`, and none for `mc`."""

    def invalid_size(self, data: bytes) -> int:
        """How much to pass over where `decode` fails."""
        return min(4, len(data))

    def line(self, address: int, raw: bytes, decoded: Decoded | None, columns: Columns) -> str:
        """A line of `objdump -d`, up to the branch target."""
        size = 4 if len(raw) % 4 == 0 else 2 if len(raw) % 2 == 0 else 1
        words = (raw[start : start + size][::-1].hex() for start in range(0, len(raw), size))
        start = f"{address:8x}:" * columns.address + f" {' '.join(words)}" * columns.raw
        return f"{start:<{23 if columns.raw else 15}}\t{decoded.text if decoded else '<unknown>'}"

    def describe(self, symbol: SymbolEntry, data: bytes) -> tuple[str, int] | None:
        """The text and the size of a record that a symbol's data starts with, in place of instructions."""
        return None


class NoteText(NamedTuple):
    type: str
    heading: str = ""  # empty to have the bytes dumped
    text: str = ""


class Architecture(ABC):
    name: str  # as `readobj` has it under `Arch`
    format: str  # as in `elf64-amdgpu`
    machine: str  # as in `EM_AMDGPU`
    relocation_types: Mapping[int, RelocationType]
    os_abis: Mapping[int, str] = {}
    section_types: Mapping[int, str] = {}
    segment_types: Mapping[int, str] = {}
    symbol_types: Mapping[int, str] = {}

    @abstractmethod
    def assemble(self, text: str, path: str, selection: Selection, options: Options) -> ObjectFile: ...

    @abstractmethod
    def disassembler(self, selection: Selection, file: ElfFile | None = None) -> Disassembler: ...

    @abstractmethod
    def header_flags(self, header: Header) -> Mapping[str, int]:
        """The names and values of what `e_flags` holds."""

    def describe_note(self, note: Note) -> NoteText | None:
        return None

    def relocation_name(self, number: int) -> str:
        return self.relocation_types[number].name if number in self.relocation_types else "Unknown"


def _load(row: Row) -> Architecture:
    architecture: Architecture = importlib.import_module(row.module).ARCHITECTURE
    return architecture


def architecture_for(selection: Selection) -> Architecture:
    name = selection.triple.partition("-")[0]
    for row in ARCHITECTURES:
        if row.name == name or (not name and selection.mcpu.startswith(row.processors)):
            return _load(row)
    if name:
        raise Unsupported(f"target '{name}' is not supported: use {' or '.join(row.name for row in ARCHITECTURES)}")
    return _load(ARCHITECTURES[0])


def architecture_of(file: ElfFile) -> Architecture:
    for row in ARCHITECTURES:
        if row.elf_machine == file.header.machine:
            return _load(row)
    names = " or ".join(row.name for row in ARCHITECTURES)
    raise Unsupported(f"not an object for {names}: its ELF machine is {file.header.machine}", Place(file.path))
