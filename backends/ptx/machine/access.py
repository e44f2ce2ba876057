"""What an instruction asks of memory, and the events that checkers and tracers observe."""

from collections.abc import Sequence
from typing import NamedTuple

from wavecheck.backends.ptx.machine.lanes import LaneLayout
from wavecheck.backends.ptx.types import Value
from wavecheck.backends.simt import atomics
from wavecheck.backends.simt.masks import Array
from wavecheck.backends.simt.memory import AccessKind
from wavecheck.backends.simt.ordering import WEAK, Ordering


class MemoryOperation(NamedTuple):
    kind: AccessKind
    space: str
    size: int  # of each element
    elements: int = 1
    site: int = 0  # the position of the instruction
    ordering: Ordering = WEAK
    atomic: atomics.Atomic | None = None
    returns: bool = True


class MemoryObserver:
    """Each event is ignored unless a subclass takes it. A checker raises `Fault`."""

    def accessed(self, access: MemoryOperation, lanes: LaneLayout, addresses: Array, values: Sequence[Value]) -> None:
        """The space is never generic. `values` are those of a store, or the operands of an atomic."""

    def lets_go(self) -> bool:
        """Whether compiled code, of which it would hear nothing, may run now."""
        return False

    def guards_shared(self) -> bool:
        """Whether it must hear of barriers and of accesses to shared memory, although it lets go."""
        return False

    def fenced(self, ordering: Ordering, lanes: LaneLayout, site: int) -> None: ...

    def passed_barrier(self, blocks: Array) -> None: ...

    def passed_warp_barrier(self, lanes: Array) -> None:
        """`lanes` is a mask `[block, warp, lane]`."""
