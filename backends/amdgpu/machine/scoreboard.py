"""The memory operations that a wave has issued and not yet waited for.

The machine completes every access at once. A scoreboard only records what hardware would not have
promised yet. It is immutable, so waves with the same history share one, and the check costs nothing per lane.
The rules are those of LLVM's SIInsertWaitcnts.cpp.
"""

from collections.abc import Collection, Iterator, Mapping
from enum import IntEnum
from typing import NamedTuple

from wavecheck.backends.amdgpu.machine.access import MemoryAccess
from wavecheck.backends.amdgpu.processors import Counter, Event, Processor

NO_WAIT = 63  # hardware stalls rather than let a counter overflow, so no queue is longer


class Queue(IntEnum):
    """The operations in one queue end in order, except in SCALAR. Queues that share a counter overtake each other."""

    LOAD = 0
    STORE = 1
    SAMPLE = 2
    BVH = 3
    LDS = 4
    GDS = 5
    SCALAR = 6
    EXPORT = 7
    STORE_DATA = 8  # on gfx6, a store that has yet to read its data
    GDS_DATA = 9  # likewise, everywhere


_EVENTS: tuple[Event, ...] = ("load", "store", "sample", "bvh", "lds", "lds", "smem", "export", "export", "export")
_DEPTHS = tuple(7 if event == "export" else NO_WAIT for event in _EVENTS)  # expcnt has three bits
_ENDS_WITH = {Queue.STORE_DATA: Queue.STORE, Queue.GDS_DATA: Queue.GDS}

Limits = tuple[int, ...]  # by queue: how many operations a wait may leave outstanding
EVERYTHING: Limits = (0,) * len(Queue)


def counter_of(processor: Processor, queue: Queue) -> Counter:
    return processor.counter_for(_EVENTS[queue])


def queue_on(processor: Processor, queue: Queue) -> Queue:
    """Vector memory operations that share the counter of loads share their queue."""
    return Queue.LOAD if counter_of(processor, queue) == counter_of(processor, Queue.LOAD) else queue


def limits_of(processor: Processor, counts: Mapping[str, int]) -> Limits:
    """What a wait for some counters, by name, means for each queue."""
    limits: list[int] = []
    for queue in Queue:
        counter = counter_of(processor, queue)
        count = counts.get(counter.name, counter.limit)
        if queue in _ENDS_WITH and limits[_ENDS_WITH[queue]] == 0:
            count = 0
        limits.append(NO_WAIT if count >= counter.limit or (count and queue is Queue.SCALAR) else count)
    return tuple(limits)


def spell_wait(processor: Processor, queue: Queue, count: int = 0) -> str:
    name = counter_of(processor, queue).name
    if processor.has("split-counters"):
        return f"s_wait_{name} {count}"
    return f"s_waitcnt_{name} null, {count}" if name == "vscnt" else f"s_waitcnt {name}({count})"


class PendingOperation(NamedTuple):
    writes: int = 0  # the set of registers that it will write
    address: int = 0  # of its instruction
    reads: int = 0  # those that it has yet to read
    lds_stores: tuple[MemoryAccess, ...] = ()


SILENT = PendingOperation()  # nothing depends on it but the counter
CACHE_CONTROL = PendingOperation(address=-1)  # nor need a function wait for it before it returns


class Scoreboard(NamedTuple):
    queues: tuple[tuple[PendingOperation, ...], ...] = ((),) * len(Queue)
    busy: int = 0  # all the registers that are yet to be written or read

    def issue(self, queue: Queue, operation: PendingOperation) -> "Scoreboard":
        queues, earlier = list(self.queues), self.queues[queue]
        if operation in earlier if queue is Queue.SCALAR else operation is SILENT and earlier == (SILENT,):
            return self
        queues[queue] = (*earlier, operation) if queue is Queue.SCALAR else (*earlier[1 - _DEPTHS[queue] :], operation)
        return Scoreboard(tuple(queues), self.busy | operation.writes | operation.reads)

    def wait(self, limits: Limits) -> "Scoreboard":
        queues, busy = list(self.queues), 0
        for queue, operations in enumerate(queues):
            if operations:
                if limits[queue] != NO_WAIT:
                    operations = queues[queue] = operations[-limits[queue] :] if limits[queue] else ()
                for operation in operations:
                    busy |= operation.writes | operation.reads
        return Scoreboard(tuple(queues), busy) if any(queues) else IDLE

    @property
    def stores_to_lds(self) -> bool:
        return any(operation.lds_stores for operations in self.queues for operation in operations)

    def outstanding(self) -> Iterator[tuple[Queue, PendingOperation, int]]:
        """Each operation, with its queue and the largest count that waits for it."""
        for queue in Queue:
            for later, operation in enumerate(reversed(self.queues[queue])):
                if operation is not CACHE_CONTROL:
                    yield queue, operation, 0 if queue is Queue.SCALAR else later

    def conflict(
        self, reads: int, writes: int, follows: Collection[Queue]
    ) -> tuple[int, Queue, PendingOperation, int] | None:
        """Registers that an instruction may not touch yet, and the entry of `outstanding` that is in the way.

        Earlier operations in the queues that it `follows` write their results before it does.
        """
        for queue, operation, count in self.outstanding():
            touched = reads if queue in follows else reads | writes
            if registers := operation.writes & touched | operation.reads & writes:
                return registers, queue, operation, count
        return None


IDLE = Scoreboard()
