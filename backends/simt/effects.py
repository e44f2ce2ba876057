"""What a record holds besides values: its accesses to memory, and the conditions on which it is right."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

from wavecheck.backends.simt.memory import UNSIGNED
from wavecheck.backends.simt.terms import Primitive, Term, Value


@dataclass(frozen=True, eq=False)
class RecordedAccess:
    """`count` consecutive little-endian elements of `size` bytes, at each active lane's address, in lane order.

    A load has no `data`. A store has each element there, as an unsigned value. An atomic has its operands there, and
    stores `combine(old, *data)`, which is a definition on unsigned values.
    """

    instruction: int  # its address
    segment: str  # as the target names them. An address counts bytes from the start of the segment
    address: Term
    active: Term | None  # None for an access that the wave makes once, whichever lanes are active
    size: int
    count: int = 1
    data: tuple[Term, ...] = ()
    combine: Callable[..., Value] | None = None
    is_private: bool = False  # each lane has its own memory there

    @cached_property
    def loaded(self) -> list[Term]:
        """What a load or an atomic finds. It is open in the lanes that are not active."""
        varies = self.address.varies or self.is_private or (self.combine is not None and self.active is not None)
        return [
            Term(Primitive.LOADED, UNSIGNED[self.size], parameter=(self, element), varies=varies)
            for element in range(self.count)
        ]


@dataclass(frozen=True, eq=False)
class Guard:
    """Unless the condition holds in every lane, the instruction faults or does what only the interpreter can."""

    instruction: int
    condition: Term
