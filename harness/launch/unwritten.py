"""Finds results that depend on unwritten state: they change when the garbage in it does."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from wavecheck.backends.simt.buffers import Watch
from wavecheck.backends.simt.faults import Fault, FaultKind
from wavecheck.backends.simt.masks import Array
from wavecheck.backends.simt.program import Argument, Dimensions, Outcome, Program, Settings

# A result that hangs on one unwritten bit, in one lane, goes unnoticed once in 2 ** REHEARSALS times.
REHEARSALS = 3


def launch_rehearsed(
    program: Program,
    name: str | None,
    grid: Dimensions,
    block: Dimensions,
    args: Sequence[Argument],
    settings: Settings,
) -> Outcome:
    """Launch as usual, after rehearsals that must all give one result."""
    quiet = replace(
        settings, rehearsal=True, trace=None, dump=False, residue=False, progress=None, print=len, console=len
    )

    def rehearse(seed: int, watch: Watch | None = None, index: int = 0) -> list[Argument]:
        copies = {id(each): each.copy() for each in args if isinstance(each, np.ndarray)}
        own = [copies.get(id(each), each) for each in args]
        watch = watch and watch._replace(array=copies[id(args[index])])
        program.launch(name, grid, block, own, replace(quiet, seed=seed, watch=watch))
        return own

    first = rehearse(settings.seed)
    for seed in range(settings.seed + 1, settings.seed + 1 + REHEARSALS):
        for index, (ours, theirs) in enumerate(zip(first, rehearse(seed), strict=True)):
            if isinstance(ours, np.ndarray) and isinstance(theirs, np.ndarray):
                watch = _first_difference(index, ours, theirs)
                if watch:
                    rehearse(settings.seed, watch, index)  # raises the fault at the store, if this run makes one
                    rehearse(seed, watch._replace(value=int(_bytes(theirs)[watch.offset])), index)
                    raise Fault(watch.kind, watch.message)
    return program.launch(name, grid, block, args, settings)


def _bytes(array: Array) -> Array:
    return array.reshape(-1).view(np.uint8)


def _first_difference(index: int, ours: Array, theirs: Array) -> Watch | None:
    differs = _bytes(ours) != _bytes(theirs)
    if not differs.any():
        return None
    offset = int(differs.argmax())
    element = offset // ours.itemsize
    message = (
        f"element {element} of argument {index} is {ours.flat[element]} or {theirs.flat[element]}, "
        "according to what unwritten registers and memory hold"
    )
    return Watch(ours, offset, int(_bytes(ours)[offset]), FaultKind.UNWRITTEN, message)
