"""A fault as a step raises it. The batch adds the instruction and the kernel."""

import numpy as np

from wavecheck.backends.ptx.machine.lanes import Crowd, Lanes
from wavecheck.backends.ptx.types import Value
from wavecheck.backends.simt.faults import FaultKind
from wavecheck.backends.simt.memory import flatten


class ThreadFault(Exception):
    """`index` counts through `lanes`."""

    def __init__(self, kind: FaultKind, message: str, lanes: Lanes, index: int = 0) -> None:
        super().__init__(message)
        self.kind, self.message = kind, message
        self.block, self.thread = divmod(int(lanes.numbers.flat[index]), lanes.root.shape[1])


def forbid(condition: Value, crowd: Crowd, kind: FaultKind, message: str, value: Value = np.False_) -> None:
    """Fault if a condition holds for an active thread. Its part of `value` is put into the message's `{}`."""
    wrong = crowd.narrow(condition)
    if wrong.any():
        index = int(flatten(np.asarray(wrong), crowd.exact.shape).argmax())
        raise ThreadFault(kind, message.format(int(crowd.listed(value)[index])), crowd.exact, index)
