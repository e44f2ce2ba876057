"""Lays object files out in memory and applies their relocations."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from wavecheck.backends.errors import InputError, Place, Refusal, Unsupported
from wavecheck.backends.integers import align_up
from wavecheck.backends.mc.fixups import RelocationSite, RelocationType
from wavecheck.backends.mc.objects import (
    ET_DYN,
    ET_REL,
    SHF_ALLOC,
    SHF_TLS,
    SHF_WRITE,
    SHN_ABS,
    SHN_COMMON,
    SHT_NOBITS,
    SHT_NOTE,
    Binding,
    ObjectFile,
    Relocation,
    Section,
    Symbol,
    SymbolType,
)


class ImageSegment(NamedTuple):
    """One section in memory, relocated."""

    address: int
    data: bytearray
    section: Section

    @property
    def end(self) -> int:
        return self.address + len(self.data)

    @property
    def writable(self) -> bool:
        return bool(self.section.flags & SHF_WRITE)

    @property
    def executable(self) -> bool:
        return self.section.executable


@dataclass(slots=True)
class Image:
    segments: list[ImageSegment] = field(default_factory=list)  # by rising address
    addresses: dict[str, int] = field(default_factory=dict)  # of named symbols; a global hides a local
    symbols: dict[str, Symbol] = field(default_factory=dict)  # the same names, for sizes and types
    entry: int | None = None  # of an executable

    def segment_at(self, address: int) -> ImageSegment | None:
        for segment in self.segments:  # a plain loop, as each instruction is looked up
            if 0 <= address - segment.address < len(segment.data):
                return segment
        return None

    def read(self, address: int, size: int) -> bytes:
        """Up to `size` bytes: fewer where the segment ends, none outside every segment."""
        segment = self.segment_at(address)
        return bytes(segment.data[address - segment.address : address - segment.address + size]) if segment else b""

    def place_of(self, address: int) -> Place | None:
        """The assembly line of the instruction that starts at an address, if we assembled it."""
        segment = self.segment_at(address)
        return segment.section.places.get(address - segment.address) if segment else None

    def label(self, address: int) -> str:
        """An address as `function+0x1c`, or by its section where no function precedes it."""
        segment = self.segment_at(address)
        if segment is None:
            return f"{address:#x}"
        functions = [
            (self.addresses[name], name)
            for name, symbol in self.symbols.items()
            if (symbol.type == SymbolType.FUNC or symbol.binding) and segment.address <= self.addresses[name] <= address
        ]
        start, name = max(functions, default=(segment.address, segment.section.name))
        return f"{name}+{address - start:#x}"


class Placement(NamedTuple):
    addresses: dict[Section, int]
    provided: dict[str, int]  # symbols that the layout defines, unless an object does


Layout = Callable[[Sequence[Section], int], Placement]
Resolver = Callable[[Symbol], int | None]


def pack_sections(sections: Sequence[Section], base: int) -> Placement:
    """Sections in their own order, each on a fresh 256-byte boundary, with a gap so that overruns show."""
    addresses, address = {}, base
    for section in sections:
        addresses[section] = address = align_up(address, max(section.alignment, 256))
        address += len(section.data) + 256
    return Placement(addresses, {})


def link(
    objects: Sequence[ObjectFile],
    relocation_types: Mapping[int, RelocationType],
    base: int,
    layout: Layout = pack_sections,
    resolve: Resolver = lambda symbol: None,
) -> Image:
    """Link relocatable objects, or load one linked file. The objects are left as they were.

    `resolve` gives the address of each used symbol that is undefined or lives in a target's special section.
    """
    linked = next((file for file in objects if file.type != ET_REL), None)
    if linked and len(objects) > 1:
        raise InputError("this file is already linked, and cannot be linked with others", Place(linked.path))
    linker = _Linker(objects, relocation_types, base, resolve)
    if linked:
        offset = base if linked.type == ET_DYN else 0
        image = linker.run(lambda sections, _: Placement({each: each.address + offset for each in sections}, {}))
        image.entry = linked.entry + offset
        return image
    return linker.run(layout)


class _Linker:
    def __init__(
        self, objects: Sequence[ObjectFile], types: Mapping[int, RelocationType], base: int, resolve: Resolver
    ) -> None:
        self.types, self.base, self.resolve = types, base, resolve
        self.objects = objects
        self.owners = _loaded_sections(objects)
        self.globals = self._choose_definitions()
        self.pointer_size = objects[0].bits // 8
        self.got = Section(".got", flags=SHF_ALLOC, alignment=self.pointer_size)
        self.got_offsets: dict[Symbol, int] = {}
        self.placement = Placement({}, {})
        self.resolved: dict[str, int] = {}
        self.pending: dict[int, tuple[Section, Relocation]] = {}

    def run(self, layout: Layout) -> Image:
        extras = [section for section in (self._allocate_commons(), self._allocate_got()) if section.data]
        self.placement = layout([*self.owners, *extras], self.base)
        segments = {
            section: ImageSegment(address, bytearray(section.data), section)
            for section, address in self.placement.addresses.items()
        }
        for section in self.owners:
            self._relocate(segments[section])
        for symbol, offset in self.got_offsets.items():
            entry = self._address_of(symbol).to_bytes(self.pointer_size, "little")
            segments[self.got].data[offset : offset + self.pointer_size] = entry
        image = Image(sorted((each for each in segments.values() if each.data), key=lambda each: each.address))
        self._name_addresses(image)
        return image

    def _is_loaded(self, symbol: Symbol) -> bool:
        return symbol.section in self.owners or symbol.special_index in (SHN_ABS, SHN_COMMON)

    def _choose_definitions(self) -> dict[str, Symbol]:
        chosen: dict[str, tuple[Symbol, ObjectFile]] = {}
        for file in self.objects:
            for symbol in file.symbols:
                if symbol.binding == Binding.LOCAL or not self._is_loaded(symbol):
                    continue
                rival, rival_file = chosen.setdefault(symbol.name, (symbol, file))
                if rival is not symbol and _strength(rival) == _strength(symbol) == _STRONG:
                    message = f"duplicate symbol '{symbol.name}', also defined in {rival_file.path}"
                    raise InputError(message, _place(file, symbol.section, symbol.value))
                if _strength(symbol) > _strength(rival):
                    chosen[symbol.name] = symbol, file
        return {name: symbol for name, (symbol, _) in chosen.items()}

    def _allocate_commons(self) -> Section:
        section = Section("COMMON", SHT_NOBITS, SHF_ALLOC | SHF_WRITE)
        for name, symbol in self.globals.items():
            if symbol.special_index == SHN_COMMON:
                if symbol.size + symbol.value > MAX_COMMON_BYTES:
                    raise InputError(f"common symbol '{name}' is past the limit of {MAX_COMMON_BYTES} bytes")
                offset = align_up(len(section.data), max(symbol.value, 1))
                section.alignment = max(section.alignment, symbol.value)
                section.data.extend(bytes(offset + symbol.size - len(section.data)))
                self.globals[name] = Symbol(name, section, offset, symbol.size, symbol.binding, symbol.type)
        return section

    def _allocate_got(self) -> Section:
        for section in self.owners:
            for _, kind, symbol, _ in section.relocations:
                if symbol and kind in self.types and self.types[kind].uses_got:
                    self.got_offsets.setdefault(symbol, len(self.got_offsets) * self.pointer_size)
        self.got.data = bytearray(len(self.got_offsets) * self.pointer_size)
        return self.got

    def _address_of(self, symbol: Symbol) -> int:
        if symbol.binding != Binding.LOCAL:
            symbol = self.globals.get(symbol.name, symbol)
        if symbol.section in self.placement.addresses and symbol.section.flags & SHF_TLS:  # an offset, by ELF's rule
            first = min(address for section, address in self.placement.addresses.items() if section.flags & SHF_TLS)
            return self.placement.addresses[symbol.section] + symbol.value - first
        if symbol.section in self.placement.addresses:
            return self.placement.addresses[symbol.section] + symbol.value
        if symbol.special_index == SHN_ABS:
            return symbol.value
        if symbol.name not in self.resolved:
            address = self.placement.provided.get(symbol.name)
            address = self.resolve(symbol) if address is None else address
            if address is None and symbol.binding != Binding.WEAK:
                raise InputError(f"undefined symbol '{symbol.name}'")
            self.resolved[symbol.name] = address or 0
        return self.resolved[symbol.name]

    def _relocate(self, segment: ImageSegment) -> None:
        section = segment.section
        self.pending = {segment.address + each.offset: (section, each) for each in reversed(section.relocations)}
        for relocation in section.relocations:
            try:
                kind = self._type_of(relocation)
                span = slice(relocation.offset, relocation.offset + kind.size)
                if span.stop > len(segment.data):
                    raise InputError(f"{kind.name} lies outside section {section.name}")
                word = kind.insert(int.from_bytes(segment.data[span], "little"), self._compute(section, relocation))
                segment.data[span] = (word % (1 << 8 * kind.size)).to_bytes(kind.size, "little")
            except Refusal as error:
                raise type(error)(error.message, _place(self.owners[section], section, relocation.offset)) from None

    def _type_of(self, relocation: Relocation) -> RelocationType:
        return self.types.get(relocation.type) or RelocationType(f"of type {relocation.type}")

    def _compute(self, section: Section, relocation: Relocation) -> int:
        offset, _, symbol, addend = relocation
        kind = self._type_of(relocation)
        if kind.compute is None or (kind.uses_got and symbol is None):
            raise Unsupported(f"relocation {kind.name} is not supported")
        if addend is None:
            addend = kind.addend_in(int.from_bytes(section.data[offset : offset + kind.size], "little", signed=True))

        def got_entry() -> int:
            assert symbol
            return self.placement.addresses[self.got] + self.got_offsets[symbol]

        target = self._address_of(symbol) if symbol else 0
        place = self.placement.addresses[section] + offset
        return kind.compute(RelocationSite(target, addend, place, self.base, got_entry, self._result_at))

    def _result_at(self, address: int) -> int:
        partner = self.pending.pop(address, None)  # absent while it is computed, so that a cycle is an error
        if partner is None:
            raise InputError("the low part of an address has no matching high part")
        result = self._compute(*partner)
        self.pending[address] = partner
        return result

    def _name_addresses(self, image: Image) -> None:
        symbols = [symbol for file in self.objects for symbol in file.symbols]
        local = [each for each in symbols if each.binding == Binding.LOCAL and self._is_loaded(each)]
        image.addresses = self.placement.provided | self.resolved
        image.symbols = {symbol.name: symbol for symbol in symbols if symbol.name in self.resolved}
        for symbol in (*local, *self.globals.values()):
            if symbol.type not in (SymbolType.SECTION, SymbolType.FILE):
                image.addresses[symbol.name] = self._address_of(symbol)
                image.symbols[symbol.name] = symbol


MAX_COMMON_BYTES = 1 << 28
_WEAK, _COMMON, _STRONG = (0, 0), 1, (2, 0)


def _strength(symbol: Symbol) -> tuple[int, int]:
    """Orders rival definitions: a strong one beats the largest common one, which beats a weak one."""
    if symbol.special_index == SHN_COMMON:
        return _COMMON, symbol.size
    return _STRONG if symbol.binding == Binding.GLOBAL else _WEAK


def _loaded_sections(objects: Sequence[ObjectFile]) -> dict[Section, ObjectFile]:
    """The sections that take memory, with only the first copy of each COMDAT group."""
    keepers: dict[str, ObjectFile] = {}
    return {
        section: file
        for file in objects
        for section in file.sections
        if section.flags & SHF_ALLOC and section.type != SHT_NOTE
        if not section.comdat or keepers.setdefault(section.group, file) is file
    }


def _place(file: ObjectFile, section: Section | None, offset: int) -> Place:
    """The line of the instruction that holds an offset, or failing that the file."""
    starts = [start for start in section.places if start <= offset] if section else []
    return section.places[max(starts)] if section and starts else Place(file.path)
