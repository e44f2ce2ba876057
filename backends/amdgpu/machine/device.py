"""What all the work-groups of a launch share, besides memory: the global data share and its wave synchronisation."""

from collections import defaultdict
from dataclasses import dataclass, field

from wavecheck.backends.simt.memory import Memory
from wavecheck.backends.simt.segments import Segments

GDS_SIZE = 1 << 16


@dataclass
class SyncResource:
    """One of the 64 counters of global wave sync (GWS), which serves as a barrier or a semaphore."""

    counter: int = 0
    waiting: list[int] = field(default_factory=list)  # waves of the batch, the earliest first


class Device:
    def __init__(self, seed: int) -> None:
        self.gds: Memory = Segments("GDS", 1, GDS_SIZE, seed)
        self.resources = defaultdict[int, SyncResource](SyncResource)
        self.released: set[int] = set()  # waves that may pass the instruction at which they wait
