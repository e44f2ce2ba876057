"""An object file in memory: what the assembler makes, the ELF reader returns and the linker takes."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from enum import IntEnum
from typing import NamedTuple

from wavecheck.backends.errors import InputError, Place, Refusal
from wavecheck.backends.integers import align_up

ELF_MAGIC = b"\x7fELF"
OFFLOAD_BUNDLE_MAGIC = b"__CLANG_OFFLOAD_BUNDLE__"
COMPRESSED_BUNDLE_MAGIC = b"CCOB"

ET_REL, ET_EXEC, ET_DYN = 1, 2, 3
EM_AMDGPU, EM_RISCV = 224, 243

SHT_PROGBITS, SHT_SYMTAB, SHT_STRTAB, SHT_RELA = 1, 2, 3, 4
SHT_DYNAMIC, SHT_NOTE, SHT_NOBITS, SHT_REL, SHT_DYNSYM = 6, 7, 8, 9, 11
SHT_INIT_ARRAY, SHT_FINI_ARRAY, SHT_PREINIT_ARRAY, SHT_GROUP = 14, 15, 16, 17
SHT_LLVM_ADDRSIG = 0x6FFF4C03

SHF_WRITE, SHF_ALLOC, SHF_EXECINSTR = 1, 2, 4
SHF_MERGE, SHF_STRINGS, SHF_INFO_LINK, SHF_LINK_ORDER = 0x10, 0x20, 0x40, 0x80
SHF_GROUP, SHF_TLS, SHF_GNU_RETAIN, SHF_EXCLUDE = 0x200, 0x400, 0x200000, 0x80000000

GRP_COMDAT = 1

SHN_LORESERVE, SHN_ABS, SHN_COMMON = 0xFF00, 0xFFF1, 0xFFF2
STV_DEFAULT, STV_INTERNAL, STV_HIDDEN, STV_PROTECTED = range(4)


def is_binary_object(data: bytes) -> bool:
    """Whether a file is for `elf_reader.read_elf`, as opposed to text."""
    return data.startswith((ELF_MAGIC, OFFLOAD_BUNDLE_MAGIC, COMPRESSED_BUNDLE_MAGIC))


class Binding(IntEnum):
    LOCAL = 0
    GLOBAL = 1
    WEAK = 2
    UNIQUE = 10


class SymbolType(IntEnum):
    NOTYPE = 0
    OBJECT = 1
    FUNC = 2
    SECTION = 3
    FILE = 4
    COMMON = 5
    TLS = 6
    OS_SPECIFIC = 10  # a GNU indirect function, or an AMDGPU kernel that starts with an amd_kernel_code_t


@dataclass(slots=True, eq=False)
class Section:
    name: str
    type: int = SHT_PROGBITS
    flags: int = 0
    alignment: int = 1
    entry_size: int = 0
    data: bytearray = field(default_factory=bytearray, repr=False)  # zeros for SHT_NOBITS
    address: int = 0  # in a linked file
    group: str = ""  # the signature of its section group
    comdat: bool = False
    linked_to: Section | None = None
    relocations: list[Relocation] = field(default_factory=list, repr=False)
    # Known only for what we assembled:
    places: dict[int, Place] = field(default_factory=dict, repr=False)  # offset of a statement's code -> its line

    @property
    def executable(self) -> bool:
        return bool(self.flags & SHF_EXECINSTR)


@dataclass(slots=True, eq=False)
class Symbol:
    name: str
    section: Section | None = None
    value: int = 0  # the offset in its section, in linked files too; a common symbol's alignment
    size: int = 0
    binding: Binding = Binding.LOCAL
    type: SymbolType = SymbolType.NOTYPE
    other: int = 0
    special_index: int = 0  # SHN_ABS, SHN_COMMON or a target's own, for a symbol in no section

    @property
    def defined(self) -> bool:
        return self.section is not None or self.special_index != 0


class Relocation(NamedTuple):
    offset: int
    type: int
    symbol: Symbol | None
    addend: int | None  # None where it is stored in the relocated bytes (SHT_REL)


class Note(NamedTuple):
    owner: str
    type: int
    description: bytes

    def encode(self) -> bytes:
        owner = self.owner.encode() + b"\0"
        header = b"".join(word.to_bytes(4, "little") for word in (len(owner), len(self.description), self.type))
        return header + b"".join(part.ljust(align_up(len(part), 4), b"\0") for part in (owner, self.description))


@dataclass(slots=True, eq=False)
class ObjectFile:
    path: str
    machine: int
    bits: int
    flags: int = 0
    os_abi: int = 0
    abi_version: int = 0
    type: int = ET_REL
    entry: int = 0
    sections: list[Section] = field(default_factory=list)
    symbols: list[Symbol] = field(default_factory=list)
    address_significant: list[Symbol] | None = None  # what `.addrsig_sym` listed, after `.addrsig`
    warnings: list[tuple[str, Place]] = field(default_factory=list)
    errors: list[Refusal] = field(default_factory=list)  # only when assembled with `keep_going`
    broken: dict[str, Refusal] = field(default_factory=dict)  # function or variable -> the first error inside it
    deferred: list[Callable[[], None]] = field(default_factory=list)  # what `complete` has yet to do

    def complete(self) -> None:
        """Fill in the sections that execution seldom needs and that are slow to make: notes, debug tables."""
        while self.deferred:
            self.deferred[0]()
            del self.deferred[0]

    def section(self, name: str) -> Section | None:
        return next((section for section in self.sections if section.name == name), None)

    def notes(self) -> Iterator[Note]:
        self.complete()
        for section in self.sections:
            if section.type == SHT_NOTE:
                yield from split_notes(bytes(section.data), self.path)


def split_notes(data: bytes, path: str) -> Iterator[Note]:
    position = 0
    while position + 12 <= len(data):
        owner_size, size, kind = (
            int.from_bytes(data[at : at + 4], "little") for at in range(position, position + 12, 4)
        )
        owner = data[position + 12 : position + 12 + owner_size].rstrip(b"\0").decode(errors="replace")
        position += 12 + align_up(owner_size, 4)
        if position + size > len(data):
            raise InputError("a note goes past the end of its section", Place(path))
        yield Note(owner, kind, data[position : position + size])
        position += align_up(size, 4)
