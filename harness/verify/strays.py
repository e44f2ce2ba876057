"""Accesses that the IR never makes: a load that can fault, and a store that other threads could notice."""

from collections.abc import Iterator

import numpy as np

from wavecheck.backends.ir.evaluator.interface import Dereferenceable, IrOutcome
from wavecheck.backends.simt.sparse import LINE, Array, SparseMemory, scramble
from wavecheck.backends.trials import Space
from wavecheck.harness.verify.differences import Difference

STRAY_LOAD = "a load that the IR does not make can fault"
EXTRA_LOADS = "some loads that the IR does not make, which speculation or lanes that are switched on may explain"
WIDENED_STORE = "a store covers bytes that the IR does not write"
PAGE = 4096  # the smallest that GPUs map


def marked_lines(memory: SparseMemory, plane: str) -> tuple[Array, Array]:
    """The trial and address of each line with a byte that the plane marks."""
    trial_ids, addresses = memory.lines()
    marked = memory.plane(plane)[: len(trial_ids) * LINE].reshape(-1, LINE).any(axis=1)
    return trial_ids[marked], addresses[marked]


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
    trial_ids, addresses = marked_lines(actual, "read")
    touched = np.concatenate([_pages(*marked_lines(expected, plane)) for plane in ("read", "written")])
    stray = ~np.isin(_pages(trial_ids, addresses), touched)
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
