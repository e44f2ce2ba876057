"""What the `mc`, `objdump` and `readobj` commands ask of a target."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Mapping
from typing import TYPE_CHECKING, NamedTuple

from wavecheck.backends.errors import Place, Unsupported
from wavecheck.backends.mc.fixups import RelocationType
from wavecheck.backends.mc.objects import Note, ObjectFile
from wavecheck.backends.targets import BACKENDS, Backend, backend_for_processor, backend_for_triple

if TYPE_CHECKING:
    from wavecheck.backends.mc.assembler import AssemblyOptions
    from wavecheck.backends.mc.elf_file import ElfFile, Header, SymbolEntry

_WITH_BYTES = [backend for backend in BACKENDS if backend.assembler]
_NAMES = " or ".join(backend.triple.partition("-")[0] for backend in _WITH_BYTES)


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
    def assemble(self, text: str, path: str, selection: Selection, options: AssemblyOptions) -> ObjectFile: ...

    @abstractmethod
    def disassembler(self, selection: Selection, file: ElfFile | None = None) -> Disassembler: ...

    @abstractmethod
    def header_flags(self, header: Header) -> Mapping[str, int]:
        """The names and values of what `e_flags` holds."""

    def describe_note(self, note: Note) -> NoteText | None:
        return None

    def relocation_name(self, number: int) -> str:
        return self.relocation_types[number].name if number in self.relocation_types else "Unknown"


def _load(backend: Backend) -> Architecture:
    architecture: Architecture = backend.module(backend.assembler).ARCHITECTURE
    return architecture


def architecture_for(selection: Selection) -> Architecture:
    name = selection.triple.partition("-")[0]
    backend = backend_for_triple(name) if name else backend_for_processor(selection.mcpu)
    if backend and backend.assembler:
        return _load(backend)
    if name:
        raise Unsupported(f"target '{name}' is not supported: use {_NAMES}")
    return _load(BACKENDS[0])


def architecture_of(file: ElfFile) -> Architecture:
    for backend in _WITH_BYTES:
        if backend.elf_machine == file.header.machine:
            return _load(backend)
    raise Unsupported(f"not an object for {_NAMES}: its ELF machine is {file.header.machine}", Place(file.path))
