"""Accesses that the IR never makes: a load that can fault, and a store that other threads could notice."""

from collections.abc import Iterator

import numpy as np

from wavecheck.backends.ir.evaluator.interface import Dereferenceable, IrOutcome
from wavecheck.backends.simt.arrays import distinct, is_among
from wavecheck.backends.simt.sparse import Array, SparseMemory, scramble
from wavecheck.backends.trials import Space
from wavecheck.harness.verify.differences import Difference

STRAY_LOAD = "a load that the IR does not make can fault"
EXTRA_LOADS = "some loads that the IR does not make, which speculation or lanes that are switched on may explain"
WIDENED_STORE = "a store covers bytes that the IR does not write"
PAGE = 4096  # the smallest that GPUs map


def _pages(trial_ids: Array, addresses: Array) -> Array:
    return np.asarray(scramble(trial_ids.astype(np.uint64) + np.uint64(1)) + addresses // np.uint64(PAGE))


def _is_in(block: Dereferenceable, trial_ids: Array, addresses: Array) -> Array:
    """Whether the page of each address overlaps the block of some thread in its trial."""
    firsts = np.sort(_pages(block.trial_ids, block.starts))
    pages = _pages(trial_ids, addresses)
    distances = pages - firsts[firsts.searchsorted(pages, side="right") - 1]
    return np.asarray(distances <= -(-block.size // PAGE))


def stray_loads(outcome: IrOutcome, expected: SparseMemory, actual: SparseMemory) -> Iterator[Difference]:
    """A page is mapped if the IR touches it, if it holds what the launch set up, or if the IR promises so."""
    trial_ids, addresses = actual.lines(actual.marked("read"))
    if not addresses.size:
        return
    touched = _pages(*expected.lines(np.concatenate([expected.marked("read"), expected.marked("written")])))
    stray = ~is_among(_pages(trial_ids, addresses), distinct(touched))
    trial_ids, addresses = trial_ids[stray], addresses[stray]
    for start, data in actual.contents.presets:  # wide loads of kernel arguments run over their end
        stray = addresses - np.uint64((start - PAGE) % 2**64) >= data.shape[1] + 2 * PAGE
        trial_ids, addresses = trial_ids[stray], addresses[stray]
    for block in outcome.dereferenceable if addresses.size else ():
        stray = ~_is_in(block, trial_ids, addresses)
        trial_ids, addresses = trial_ids[stray], addresses[stray]
    for trial, address in zip(trial_ids[:1].tolist(), addresses[:1].tolist(), strict=True):
        complaint = f"machine code loads from {Space.GLOBAL} {address:#x}, and the IR touches nothing in that page"
        yield Difference(STRAY_LOAD, trial, None, [complaint])
