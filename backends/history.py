"""What a target shows `verify` of the order of one thread's accesses, and what it is then asked.

`verify` knows which accesses the IR orders. The target knows what its hardware needs for that.
"""

from collections.abc import Sequence
from enum import Enum
from typing import NamedTuple, Protocol

from wavecheck.backends.simt.ordering import Ordering


class Act(Enum):
    LOAD = "load"
    STORE = "store"
    ATOMIC = "atomic"
    ARRIVE = "arrival at a barrier"
    PASS = "barrier"


class Event(NamedTuple):
    """Something that the machine code did, outside private memory."""

    time: int
    act: Act
    memory: str = ""  # global, local or gds
    address: int = 0
    size: int = 0

    def overlaps(self, other: "Event") -> bool:
        return self.memory == other.memory and -other.size < other.address - self.address < self.size


class Policy(NamedTuple):
    """The cache policy of an access through a buffer descriptor, or of one that loads into LDS."""

    event: Event
    bits: int  # as the intrinsics number them
    mask: int  # those that the instruction has, and that mean nothing else in it
    is_scalar: bool


class Promise(NamedTuple):
    """What an instruction of the IR says of order."""

    ordering: Ordering
    memories: frozenset[str]  # whose accesses it orders
    crosses: bool  # it orders those of one memory with those of the other


class History(Protocol):
    """Each check gives the lines of a complaint, or none. In place of an event, None is the function's end."""

    @property
    def events(self) -> Sequence[Event]:
        """In the order of time."""

    @property
    def policies(self) -> Sequence[Policy]: ...

    def cite(self, event: Event) -> str: ...

    def check_access(self, event: Event, promise: Promise) -> list[str]:
        """It must be atomic, or volatile, for all the threads in its scope."""

    def check_release(self, earlier: Sequence[Event], signal: Event | None, promise: Promise) -> list[str]:
        """Whoever sees the signal must see the earlier accesses, and all that the thread had seen."""

    def check_acquire(self, sources: Sequence[Event], later: Sequence[Event], promise: Promise) -> list[str]:
        """The later accesses, and whatever follows the function, must see all that the sources' writers released."""

    def check_sequence(self, earlier: Sequence[Event], later: Event | None, promise: Promise) -> list[str]:
        """Accesses that are all volatile, or all `seq_cst`, must take effect in their order."""
