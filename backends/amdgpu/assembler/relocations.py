"""AMDGPU's fixups and ELF relocations."""

from wavecheck.backends.errors import InputError
from wavecheck.backends.mc.expressions import Binary, Expression, RelocatableValue, SymbolReference, Unary
from wavecheck.backends.mc.fixups import DATA, PC_RELATIVE_4, FixupKind, RelocationSite, RelocationType

SHN_AMDGPU_LDS = 0xFF00
BRANCH = FixupKind("fixup_si_sopp_br", 2, pc_relative=True)


def branch_field(distance: int) -> int:
    """The field that reaches a distance in bytes from the start of the branch."""
    words, remainder = divmod(distance - 4, 4)
    if remainder:
        raise InputError("branch target is not a multiple of 4 bytes away")
    if not -(1 << 15) <= words < 1 << 15:
        raise InputError("branch size exceeds simm16")
    return words


RELOCATION_TYPES = {
    0: RelocationType("R_AMDGPU_NONE", 0, lambda site: 0),
    1: RelocationType("R_AMDGPU_ABS32_LO", 4, RelocationSite.absolute),
    2: RelocationType("R_AMDGPU_ABS32_HI", 4, lambda site: site.absolute() >> 32),
    3: RelocationType("R_AMDGPU_ABS64", 8, RelocationSite.absolute),
    4: RelocationType("R_AMDGPU_REL32", 4, RelocationSite.relative),
    5: RelocationType("R_AMDGPU_REL64", 8, RelocationSite.relative),
    6: RelocationType("R_AMDGPU_ABS32", 4, RelocationSite.absolute),
    7: RelocationType("R_AMDGPU_GOTPCREL", 4, RelocationSite.relative_got, uses_got=True),
    8: RelocationType("R_AMDGPU_GOTPCREL32_LO", 4, RelocationSite.relative_got, uses_got=True),
    9: RelocationType("R_AMDGPU_GOTPCREL32_HI", 4, lambda site: site.relative_got() >> 32, uses_got=True),
    10: RelocationType("R_AMDGPU_REL32_LO", 4, RelocationSite.relative),
    11: RelocationType("R_AMDGPU_REL32_HI", 4, lambda site: site.relative() >> 32),
    13: RelocationType("R_AMDGPU_RELATIVE64", 8, lambda site: site.base + site.addend),
    14: RelocationType(
        "R_AMDGPU_REL16", 2, lambda site: branch_field(site.relative()), addend_in=lambda field: 4 * field + 4
    ),
}
_NUMBERS = {kind.name.removeprefix("R_AMDGPU_"): number for number, kind in RELOCATION_TYPES.items()}

SPECIFIERS = {
    "gotpcrel": "GOTPCREL",
    "gotpcrel32@lo": "GOTPCREL32_LO",
    "gotpcrel32@hi": "GOTPCREL32_HI",
    "rel32@lo": "REL32_LO",
    "rel32@hi": "REL32_HI",
    "rel64": "REL64",
    "abs32@lo": "ABS32_LO",
    "abs32@hi": "ABS32_HI",
    "abs64": "ABS64",
}
_DRIVER_SYMBOLS = ("SCRATCH_RSRC_DWORD0", "SCRATCH_RSRC_DWORD1")


def literal_kind(expression: Expression) -> FixupKind:
    """A symbol in an instruction's literal counts from the literal, unless it is marked absolute or subtracted."""
    return PC_RELATIVE_4 if _counts_from_here(expression) else DATA[4]


def _counts_from_here(expression: Expression) -> bool:
    match expression:
        case SymbolReference(_, specifier):
            return not specifier.startswith("abs")
        case Binary(sign, left, right):
            return sign != "-" and (_counts_from_here(left) or _counts_from_here(right))
        case Unary(_, operand):
            return _counts_from_here(operand)
    return False


def relocation_type(kind: FixupKind, value: RelocatableValue, pc_relative: bool) -> int:
    name = value.plus
    if name and name.text in _DRIVER_SYMBOLS:
        return _NUMBERS["ABS32_LO"]
    if name and name.special_index == SHN_AMDGPU_LDS and value.specifier == "abs32@lo":
        return _NUMBERS["ABS32"]  # as up to LLVM 15: an LDS address has no high half
    if value.specifier:
        return _NUMBERS[SPECIFIERS[value.specifier]]
    if kind is BRANCH:
        if name and not name.defined:
            raise InputError(f"undefined label '{name.text}'")
        return _NUMBERS["REL16"]
    if kind.size not in (4, 8):
        raise InputError(f"no relocation fits {kind.size * 8} bits")
    return _NUMBERS[f"{'REL' if pc_relative else 'ABS'}{kind.size * 8}"]
