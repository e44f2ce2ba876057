"""The memory operations that a wave has issued and not yet waited for.

The machine completes every access at once. A scoreboard only records what hardware would not have
promised yet. It is immutable, so waves with the same history share one, and the check costs nothing per lane.
"""

from enum import IntFlag
from typing import NamedTuple

from wavecheck.backends.amdgpu.machine.in_flight import LdsAccess

_LONGEST_QUEUE = 63  # hardware stalls rather than let a counter overflow


class Queue(IntFlag):
    NONE = 0
    VECTOR = 1  # vmcnt; in order
    LDS = 2  # lgkmcnt; in order
    SCALAR = 4  # lgkmcnt; in any order


class Operation(NamedTuple):
    registers: int  # the set that it will write
    address: int  # of its instruction
    lds_stores: tuple[LdsAccess, ...] = ()


_SILENT = Operation(0, 0)


class Scoreboard(NamedTuple):
    vector: tuple[Operation, ...] = ()
    lds: tuple[Operation, ...] = ()
    scalar: tuple[Operation, ...] = ()
    busy: int = 0  # all the registers that are yet to be written

    def issue(self, queue: Queue, operation: Operation) -> "Scoreboard":
        vector, lds, scalar, busy = self
        if queue is Queue.SCALAR:
            scalar = scalar if operation in scalar else (*scalar, operation)
        elif queue is Queue.LDS:
            lds = _append(lds, operation)
        else:
            vector = _append(vector, operation)
        return Scoreboard(vector, lds, scalar, busy | operation.registers)

    def wait(self, vmcnt: int, lgkmcnt: int) -> "Scoreboard":
        """What may be left once at most so many operations are outstanding."""
        if not (vmcnt and self.vector) and not (lgkmcnt and (self.lds or self.scalar)):
            return IDLE
        vector = self.vector[-vmcnt:] if vmcnt else ()
        lds, scalar = (self.lds[-lgkmcnt:], self.scalar) if lgkmcnt else ((), ())
        busy = 0
        for operation in vector + lds + scalar:
            busy |= operation.registers
        return Scoreboard(vector, lds, scalar, busy) if busy or lds else IDLE

    def conflict(self, reads: int, writes: int, ordered_after: Queue) -> tuple[int, Operation, str] | None:
        """The registers that an instruction may not touch yet, the operation in the way, and the wait that it needs."""
        for queue, operations in ((Queue.VECTOR, self.vector), (Queue.LDS, self.lds), (Queue.SCALAR, self.scalar)):
            touched = reads if queue & ordered_after else reads | writes
            for later, operation in enumerate(reversed(operations)):
                if operation.registers & touched:
                    count = 0 if queue is Queue.SCALAR else later
                    counter = "vmcnt" if queue is Queue.VECTOR else "lgkmcnt"
                    return operation.registers & touched, operation, f"s_waitcnt {counter}({count})"
        return None


IDLE = Scoreboard()


def _append(queue: tuple[Operation, ...], operation: Operation) -> tuple[Operation, ...]:
    if not operation.registers and not operation.lds_stores:
        if not queue:
            return queue  # it matters only as something that follows a load
        operation = _SILENT
    return (*queue[1 - _LONGEST_QUEUE :], operation)
