"""Checks that volatile accesses outside the stack happen. Final memory shows only the last store to each byte."""

from collections.abc import Iterator

import numpy as np

from wavecheck.backends.ir.evaluator.interface import VolatileAccess
from wavecheck.backends.simt.sparse import Array, scramble
from wavecheck.backends.trials import Access, Execution, Space
from wavecheck.harness.verify.differences import Difference
from wavecheck.harness.verify.reference import Reference

MISSING = "a volatile access is missing or wrong"
MAX_BYTES = 1 << 17  # of the IR's accesses; beyond that, only some trials are checked


def _events(access: Access) -> Array:
    """A hash for each byte, `[access, byte]`. Code may split an access, and what a load gives is compared elsewhere."""
    kind = 2 * list(Space).index(access.space) + access.is_store
    starts = scramble(access.trial_ids.astype(np.uint64) * np.uint64(8) + np.uint64(kind + 1)) + access.addresses
    places = starts[:, None] + np.arange(access.data.shape[1], dtype=np.uint64)
    return np.asarray(places + (access.data.astype(np.uint64) << np.uint64(56)) if access.is_store else places)


def _in_trials(access: Access, chosen: Array) -> Access:
    rows = chosen[access.trial_ids]
    return access._replace(trial_ids=access.trial_ids[rows], addresses=access.addresses[rows], data=access.data[rows])


def volatile_differences(
    reference: Reference, execution: Execution, ran: Array, compared: Array
) -> Iterator[Difference]:
    """`ran` marks the trials that were run, and `compared` counts the accesses checked in each."""
    wanted, trial = reference.outcome.volatile_accesses, reference.trials.trial
    if not wanted or execution.accesses is None:
        return
    stride = sum(each.data.size for each in wanted) // MAX_BYTES | 1  # odd, to meet every mix of inputs
    chosen = ran & (np.cumsum(ran) % stride == 1 % stride)
    made = [_events(_in_trials(each, chosen)).ravel() for each in execution.accesses]
    events = np.sort(np.concatenate([np.zeros(1, np.uint64), *made]))
    for source in wanted:
        rows = np.flatnonzero(chosen[trial[source.threads]])
        trial_ids, addresses = trial[source.threads[rows]], source.addresses[rows]
        due = _events(Access(Space(source.memory), source.is_store, trial_ids, addresses, source.data[rows]))
        checked = (source.pinned[rows] == 0xFF) & ~execution.is_scratch(Space(source.memory), trial_ids, addresses)[
            :, None
        ]
        missing = checked & (events.take(events.searchsorted(due), mode="clip") != due)
        compared += np.bincount(trial_ids[checked.any(axis=1)], minlength=len(compared))
        if missing.any():
            row = rows[missing.any(axis=1).argmax()]
            thread = int(source.threads[row])
            yield Difference(MISSING, int(trial[thread]), thread, [_complaint(source, row)])


def _complaint(source: VolatileAccess, row: int) -> str:
    value = int.from_bytes(source.data[row], "little")
    action = f"stores {value:#x} to" if source.is_store else "loads from"
    place = f"{source.memory} {source.addresses[row]:#x}"
    return f"line {source.instruction.line} {action} {place}, and the machine code does not"
