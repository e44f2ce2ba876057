"""RISC-V's fixups and ELF relocations."""

from collections.abc import Callable
from typing import NamedTuple

from wavecheck.backends.integers import signed
from wavecheck.backends.mc.fixups import FixupKind, RelocationSite, RelocationType
from wavecheck.backends.vortex.isa.fields import FIELDS, high_part, low_part

Insert = Callable[[int, int], int]


def _whole(value: int) -> int:
    return signed(value, 32)  # addresses wrap


def _into(field: str, part: Callable[[int], int] = _whole) -> Insert:
    return lambda old, value: FIELDS[field].insert(old, part(value))


_HIGH, _LOW, _LOW_OF_STORE = _into("upper", high_part), _into("imm", low_part), _into("offset", low_part)


def _into_call(old: int, value: int) -> int:
    return _HIGH(old & 0xFFFFFFFF, value) | _LOW(old >> 32, value) << 32


def _of_high_part(site: RelocationSite) -> int:
    return site.result_at(site.symbol)


_TYPES = {
    0: RelocationType("NONE", 0, RelocationSite.absolute),
    1: RelocationType("32", 4, RelocationSite.absolute),
    2: RelocationType("64", 8, RelocationSite.absolute),
    16: RelocationType("BRANCH", 4, RelocationSite.relative, _into("near")),
    17: RelocationType("JAL", 4, RelocationSite.relative, _into("far")),
    18: RelocationType("CALL", 8, RelocationSite.relative, _into_call),
    19: RelocationType("CALL_PLT", 8, RelocationSite.relative, _into_call),
    20: RelocationType("GOT_HI20", 4, RelocationSite.relative_got, _HIGH, uses_got=True),
    21: RelocationType("TLS_GOT_HI20", 4, RelocationSite.relative_got, _HIGH, uses_got=True),
    22: RelocationType("TLS_GD_HI20"),
    23: RelocationType("PCREL_HI20", 4, RelocationSite.relative, _HIGH),
    24: RelocationType("PCREL_LO12_I", 4, _of_high_part, _LOW),
    25: RelocationType("PCREL_LO12_S", 4, _of_high_part, _LOW_OF_STORE),
    26: RelocationType("HI20", 4, RelocationSite.absolute, _HIGH),
    27: RelocationType("LO12_I", 4, RelocationSite.absolute, _LOW),
    28: RelocationType("LO12_S", 4, RelocationSite.absolute, _LOW_OF_STORE),
    # A thread-local symbol's value is its offset in the block, and tp points to the block's start.
    29: RelocationType("TPREL_HI20", 4, RelocationSite.absolute, _HIGH),
    30: RelocationType("TPREL_LO12_I", 4, RelocationSite.absolute, _LOW),
    31: RelocationType("TPREL_LO12_S", 4, RelocationSite.absolute, _LOW_OF_STORE),
    32: RelocationType("TPREL_ADD", 0, RelocationSite.absolute),
    **{33 + n: RelocationType(f"ADD{8 << n}", 1 << n, RelocationSite.absolute, int.__add__) for n in range(4)},
    **{37 + n: RelocationType(f"SUB{8 << n}", 1 << n, RelocationSite.absolute, int.__sub__) for n in range(4)},
    43: RelocationType("ALIGN", 0, RelocationSite.absolute),  # done before the layout
    44: RelocationType("RVC_BRANCH"),
    45: RelocationType("RVC_JUMP"),
    51: RelocationType("RELAX", 0, RelocationSite.absolute),
    52: RelocationType("SUB6", 1, RelocationSite.absolute, lambda old, value: old & 0xC0 | (old - value) & 0x3F),
    53: RelocationType("SET6", 1, RelocationSite.absolute, lambda old, value: old & 0xC0 | value & 0x3F),
    **{54 + n: RelocationType(f"SET{8 << n}", 1 << n, RelocationSite.absolute) for n in range(3)},
    57: RelocationType("32_PCREL", 4, RelocationSite.relative),
    59: RelocationType("PLT32", 4, RelocationSite.relative),
    60: RelocationType("SET_ULEB128"),
    61: RelocationType("SUB_ULEB128"),
}
RELOCATION_TYPES = {number: kind._replace(name=f"R_RISCV_{kind.name}") for number, kind in _TYPES.items()}
RELOCATION_NUMBERS = {kind.name: number for number, kind in _TYPES.items()}


class FieldFixup(NamedTuple):
    kind: FixupKind
    insert: Insert
    relocation: int | None  # None where the value must be known by the end of the source


def _fixup(relocation: str, name: str = "", shown_bits: int = 0, pc_relative: bool = False) -> FieldFixup:
    number = RELOCATION_NUMBERS[relocation]
    name = f"fixup_riscv_{name}" if name else RELOCATION_TYPES[number].name
    kind = FixupKind(name, _TYPES[number].size or 4, pc_relative, shown_bits)
    return FieldFixup(kind, _TYPES[number].insert, number)


_UPPER_BITS, _IMMEDIATE_BITS = FIELDS["upper"].mask, FIELDS["imm"].mask
CALL = _fixup("CALL_PLT", "call_plt", -1, pc_relative=True)

# By the field, and the `%specifier` that its operand has.
FIELD_FIXUPS = {
    ("near", ""): _fixup("BRANCH", "branch", -1, pc_relative=True),
    ("far", ""): _fixup("JAL", "jal", _UPPER_BITS, pc_relative=True),
    ("upper", "hi"): _fixup("HI20", "hi20", _UPPER_BITS),
    ("upper", "pcrel_hi"): _fixup("PCREL_HI20", "pcrel_hi20", _UPPER_BITS, pc_relative=True),
    ("upper", "got_pcrel_hi"): _fixup("GOT_HI20", pc_relative=True),
    ("upper", "tls_ie_pcrel_hi"): _fixup("TLS_GOT_HI20", pc_relative=True),
    ("upper", "tls_gd_pcrel_hi"): _fixup("TLS_GD_HI20", pc_relative=True),
    ("upper", "tprel_hi"): _fixup("TPREL_HI20"),
    ("imm", ""): FieldFixup(FixupKind("fixup_riscv_12_i", 4, False, _IMMEDIATE_BITS), _into("imm", int), None),
    ("imm", "lo"): _fixup("LO12_I", "lo12_i", _IMMEDIATE_BITS),
    ("imm", "pcrel_lo"): _fixup("PCREL_LO12_I", "pcrel_lo12_i", _IMMEDIATE_BITS),
    ("imm", "tprel_lo"): _fixup("TPREL_LO12_I"),
    ("offset", ""): FieldFixup(FixupKind("fixup_riscv_12_s", 4), _into("offset", int), None),
    ("offset", "lo"): _fixup("LO12_S", "lo12_s", -1),
    ("offset", "pcrel_lo"): _fixup("PCREL_LO12_S", "pcrel_lo12_s", -1),
    ("offset", "tprel_lo"): _fixup("TPREL_LO12_S"),
    ("note", "tprel_add"): _fixup("TPREL_ADD"),
}
FIXUPS_BY_KIND = {fixup.kind: fixup for fixup in (CALL, *FIELD_FIXUPS.values())}
SPECIFIERS = frozenset(specifier for _, specifier in FIELD_FIXUPS if specifier)
