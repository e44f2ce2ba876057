"""Finds results that depend on unwritten state: they change when the garbage in it does."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from math import prod

import numpy as np

from wavecheck.backends.errors import Unsupported
from wavecheck.backends.simt.buffers import Watch
from wavecheck.backends.simt.dispatch import sample_of
from wavecheck.backends.simt.faults import Fault, FaultKind
from wavecheck.backends.simt.garbage import Seed
from wavecheck.backends.simt.masks import Array
from wavecheck.backends.simt.program import (
    Argument,
    Dimensions,
    Outcome,
    Program,
    Settings,
    members_of,
    replace_members,
)

# A result that hangs on one unwritten bit, in one lane, goes unnoticed once in 2 ** RERUNS times.
RERUNS = 3
SHORT_LAUNCH = 2000  # instructions. By default, a longer one is run again only once
MAX_BYTES = 1 << 28  # of buffers that are copied by default


def launch_and_rerun(
    program: Program,
    name: str | None,
    grid: Dimensions,
    block: Dimensions,
    args: Sequence[Argument],
    settings: Settings,
) -> Outcome:
    """Launch as usual, then again with other garbage, on copies. By default that takes a sample of the work-groups."""
    buffers = {id(each): each for _, each in members_of(args) if isinstance(each, np.ndarray) and each.flags.writeable}
    if settings.unwritten and not buffers and name is None:
        raise Unsupported("the check for unwritten state compares buffers, and there is none")
    if settings.unwritten is False or not buffers:
        return program.launch(name, grid, block, args, settings)
    if not settings.unwritten and sum(each.nbytes for each in (*buffers.values(), *program.state)) > MAX_BYTES:
        note = f"buffers of over {MAX_BYTES >> 20} MiB were not checked for unwritten state; --unwritten does that"
        return _noting(program.launch(name, grid, block, args, settings), note)
    inputs = {key: each.copy() for key, each in buffers.items()}
    state = [each.copy() for each in program.state]
    seed = Seed(settings.seed)
    outcome = program.launch(name, grid, block, args, replace(settings, seed=seed))
    if not seed.is_used:
        return outcome

    groups, sampled = prod(grid), prod(grid) if settings.unwritten else len(sample_of(grid, block))
    progress = _still(settings) if outcome.instructions > SHORT_LAUNCH else None
    quiet = replace(settings, is_rerun=True, races=False, trace=None, dump=False, residue=False)
    quiet = replace(quiet, progress=progress, print=len, console=len)
    if sampled < groups:  # some may wait for a work-group that is left out
        quiet = replace(quiet, only_sample=True, max_steps=8 * outcome.instructions // groups + 20_000)
    rerun = _Rerun(program, name, grid, block, args, quiet, inputs, state)
    for step in range(RERUNS if settings.unwritten or outcome.instructions <= SHORT_LAUNCH else 1):
        if not rerun.compare(settings.seed + 1 + step):
            return _noting(outcome, "unwritten state was not looked for, as a sample of the grid cannot run alone")
    if sampled < groups:
        return _noting(outcome, f"unwritten state was looked for in {sampled} of {groups}; --unwritten takes all")
    return outcome


def _still(settings: Settings) -> Callable[[int, int], object] | None:
    """The launch has ended, but its progress bar should show signs of life."""
    progress = settings.progress
    return progress and (lambda _, total: progress(total, total))


def _noting(outcome: Outcome, note: str) -> Outcome:
    return outcome._replace(notes=(*outcome.notes, note))


@dataclass
class _Rerun:
    program: Program
    name: str | None
    grid: Dimensions
    block: Dimensions
    args: Sequence[Argument]  # as the launch has left them
    settings: Settings
    inputs: dict[int, Array]  # what the buffers held before, by the `id` of each
    state: list[Array]  # likewise, the program's own

    def compare(self, seed: int, is_repeated: bool = False) -> bool:
        """Raises `Fault` if another seed gives another result. False if a sample cannot tell."""
        launched = {id(each): each for _, each in members_of(self.args) if isinstance(each, np.ndarray)}
        theirs, fault = {}, None
        try:
            theirs = self._run(seed)
        except Fault as raised:
            fault = raised
        if not fault and all(self._agrees(self.inputs[key], launched[key], each) for key, each in theirs.items()):
            return True
        try:
            ours = self._run(self.settings.seed)  # the launch itself may have run its waves in another order
        except Fault:
            return False
        if fault:
            message = f"with other garbage there (--seed {seed}), the launch fails by {fault.kind}: {fault.message}"
            raise replace(fault, kind=FaultKind.UNWRITTEN, message=message)
        for index, key in ((index, id(each)) for index, each in members_of(self.args) if id(each) in theirs):
            if watch := _difference(index, ours[key], theirs[key]):
                if not is_repeated:  # if the kernel has just been compiled, a race may have had another winner
                    return self.compare(seed, is_repeated=True)
                self._run(self.settings.seed, watch, key)  # raises the fault at the store, if this run makes one
                self._run(seed, watch._replace(value=int(_bytes(theirs[key])[watch.offset])), key)
                raise Fault(watch.kind, watch.message)
        return True

    def _agrees(self, *arrays: Array) -> bool:
        """With the launch itself, wherever the rerun can speak for it."""
        before, launched, rerun = map(_words, arrays)
        if not self.settings.only_sample:
            return np.array_equal(rerun, launched)
        places = np.flatnonzero(rerun != before)
        before, launched, rerun = (_bytes(each[places]) for each in (before, launched, rerun))
        return bool(((rerun == before) | (rerun == launched)).all())

    def _run(self, seed: int, watch: Watch | None = None, watched: int = 0) -> dict[int, Array]:
        copies = {key: each.copy() for key, each in self.inputs.items()}
        settings = replace(self.settings, seed=seed, watch=watch and watch._replace(array=copies[watched]))
        with _holding(self.program.state, self.state):
            self.program.launch(self.name, self.grid, self.block, replace_members(self.args, copies), settings)
        return copies


@contextmanager
def _holding(arrays: Sequence[Array], contents: Sequence[Array]) -> Iterator[None]:
    saved = [each.copy() for each in arrays]
    try:
        for array, content in zip(arrays, contents, strict=True):
            array[...] = content
        yield
    finally:
        for array, content in zip(arrays, saved, strict=True):
            array[...] = content


def _bytes(array: Array) -> Array:
    return array.reshape(-1).view(np.uint8)


def _words(array: Array) -> Array:
    return _bytes(array) if array.nbytes % 8 else _bytes(array).view(np.uint64)


def _difference(index: int, ours: Array, theirs: Array) -> Watch | None:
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
