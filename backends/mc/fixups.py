"""Fields whose values are not known when their instruction is encoded, and the relocations that they become."""

from collections.abc import Callable
from typing import NamedTuple

from wavecheck.backends.mc.expressions import Expression, Name
from wavecheck.backends.mc.objects import Section


class FixupKind(NamedTuple):
    name: str  # as llvm-mc -show-encoding prints it
    size: int  # in bytes
    pc_relative: bool = False
    shown_bits: int = -1  # the bits that -show-encoding marks as the fixup's


class Fixup(NamedTuple):
    offset: int  # from the start of the instruction
    kind: FixupKind
    expression: Expression


class PlacedFixup(NamedTuple):
    section: Section
    offset: int
    kind: FixupKind
    expression: Expression


DATA = {size: FixupKind(f"FK_Data_{size}", size) for size in (1, 2, 4, 8)}
PC_RELATIVE_4 = FixupKind("FK_PCRel_4", 4, pc_relative=True)


class RelocationSite(NamedTuple):
    """What a relocation is computed from, in the letters of the ELF ABIs."""

    symbol: int  # S
    addend: int  # A
    place: int  # P
    base: int  # B
    got_entry: Callable[[], int]  # G + GOT
    result_at: Callable[[int], int]  # what the relocation at another address computes

    def absolute(self) -> int:
        return self.symbol + self.addend

    def relative(self) -> int:
        return self.symbol + self.addend - self.place

    def relative_got(self) -> int:
        return self.got_entry() + self.addend - self.place


def replace_field(old: int, value: int) -> int:
    return value


class RelocationType(NamedTuple):
    name: str
    size: int = 0  # bytes changed
    compute: Callable[[RelocationSite], int] | None = None  # None where our linker does not support it
    insert: Callable[[int, int], int] = replace_field  # (old bytes, computed value) -> new bytes; checks the range
    uses_got: bool = False
    addend_in: Callable[[int], int] = int  # from the signed field, where the relocation holds no addend


class PendingRelocation(NamedTuple):
    section: Section
    offset: int
    type: int
    name: Name | None
    addend: int | None
