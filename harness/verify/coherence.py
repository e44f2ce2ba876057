"""The checks of ordering and caching, for the one thread that a proof follows."""

from collections.abc import Sequence

import numpy as np

from wavecheck.backends.history import History
from wavecheck.backends.ir.evaluator.ordering import LoggedStep
from wavecheck.backends.ir.reach import Reach
from wavecheck.harness.verify.cache_policies import policy_differences
from wavecheck.harness.verify.memory_model import MemoryModel


def is_coherent(reach: Reach, log: Sequence[LoggedStep], history: History) -> bool:
    """Whether all that thread 0 does was checked, and holds."""
    thread = np.zeros(1, int)
    model = MemoryModel(reach, log, thread, lambda _: history)
    differences = [*model.differences(thread), *policy_differences(log, thread, lambda _: history, thread)]
    return not differences and not model.unchecked
