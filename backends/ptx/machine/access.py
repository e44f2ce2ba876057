"""What an instruction asks of memory."""

from enum import IntEnum
from typing import NamedTuple

from wavecheck.backends.simt import atomics
from wavecheck.backends.simt.races import Access as Kind


class Strength(IntEnum):
    WEAK = 0
    VOLATILE = 1
    RELAXED = 2
    ORDERED = 3  # it acquires or releases


class Access(NamedTuple):
    kind: Kind
    space: str
    size: int  # of each element
    elements: int = 1
    site: int = 0  # the position of the instruction
    strength: Strength = Strength.WEAK
    atomic: atomics.Atomic | None = None
    returns: bool = True
