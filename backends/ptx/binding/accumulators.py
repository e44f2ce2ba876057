"""Adds steps that report a read of a sum whose `wgmma` has not been waited for.

Each register that may hold such a sum gets a shadow: the group that writes it, or 0. A `mov` hands that on and is no
read, because LLVM copies the operands of Triton's inline asm while they are in flight, and ptxas removes the copies.
"""

from collections.abc import Iterator, Mapping, Sequence
from functools import reduce

import numpy as np

from wavecheck.backends.ptx.binding.builder import Builder
from wavecheck.backends.ptx.binding.flow import reachable
from wavecheck.backends.ptx.machine.code import Registers, Step
from wavecheck.backends.ptx.machine.products import AsyncProducts
from wavecheck.backends.ptx.machine.thread_set import ThreadSet
from wavecheck.backends.ptx.types import U32, Value

_NO_GROUP = np.uint32(0)


def products_of(threads: ThreadSet) -> AsyncProducts:
    return AsyncProducts.of(threads.batch.spaces, threads.batch.lanes)


def _is(step: Step, name: str) -> bool:
    return step.instruction is not None and step.instruction.mnemonic.startswith(name)


def _latest(registers: Registers, shadows: Sequence[int]) -> Value:
    distinct = {id(registers[slot]): registers[slot] for slot in shadows}
    return reduce(np.maximum, distinct.values()) if distinct else _NO_GROUP


def _handing_on(step: Step | None, reads: Sequence[int], writes: Sequence[int]) -> Step:
    starts = step is not None and _is(step, "wgmma.")

    def run(threads: ThreadSet, registers: Registers) -> None:
        group = products_of(threads).open_group(threads.active) if starts else _latest(registers, reads)
        for slot in writes:
            registers[slot] = group

    return Step(run, reads, writes, step.instruction if step else None)


def _checking(step: Step, reads: Sequence[int]) -> Step:
    def run(threads: ThreadSet, registers: Registers) -> None:
        products_of(threads).require_finished(threads.active, _latest(registers, reads))

    return Step(run, reads, (), step.instruction)


def _watched(step: Step, shadows: Mapping[int, int]) -> Iterator[Step]:
    # The next wgmma may add to sums that are still in flight.
    read = set(step.reads).difference(step.writes) if _is(step, "wgmma.") else step.reads
    reads, writes = ([shadows[slot] for slot in slots if slot in shadows] for slots in (read, step.writes))
    moves = _is(step, "mov.") or (_is(step, "wgmma.") and not step.writes)  # or only shows it to a tracer
    if reads and not moves:
        yield _checking(step, reads)
    yield step
    if writes:
        yield _handing_on(step, reads if moves else (), writes)


def watch_accumulators(builder: Builder) -> None:
    blocks = reachable(builder.routine.entry)
    steps = [step for block in blocks for step in block.steps]
    holders = {slot for step in steps if _is(step, "wgmma.") for slot in step.writes}
    moves = [step for step in steps if _is(step, "mov.")]
    while more := {slot for step in moves if holders.intersection(step.reads) for slot in step.writes} - holders:
        holders |= more
    shadows = {slot: builder.slot(U32) for slot in holders}
    for block in blocks:
        block.steps = [each for step in block.steps for each in _watched(step, shadows)]
    builder.routine.entry.steps.insert(0, _handing_on(None, (), list(shadows.values())))
