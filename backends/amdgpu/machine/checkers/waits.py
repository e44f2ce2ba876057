"""Keeps the scoreboards, and finds a register that is touched before the wait that covers it."""

from collections.abc import Iterator

from wavecheck.backends.amdgpu.machine.access import MemoryAccess, Segment
from wavecheck.backends.amdgpu.machine.code import Step
from wavecheck.backends.amdgpu.machine.registers import lowest_member, name_of
from wavecheck.backends.amdgpu.machine.scoreboard import CACHE_CONTROL, SILENT, PendingOperation, Queue, spell_wait
from wavecheck.backends.amdgpu.machine.wave_set import WaveSet
from wavecheck.backends.simt.memory import AccessKind


def count(step: Step, waves: WaveSet) -> None:
    """Note what an instruction has issued, or waited for."""
    if step.usage.waits:
        waves.wait(step.usage.waits)
    elif step.usage.is_flat:
        _count_flat(step, waves)
    else:
        for queue, operation in step.operations:
            if queue is not Queue.STORE:  # no register waits for these
                waves.issue(queue, _with_lds_stores(operation, waves) if step.touches else CACHE_CONTROL)


def _with_lds_stores(operation: PendingOperation, waves: WaveSet) -> PendingOperation:
    stores: tuple[MemoryAccess, ...] = ()
    for access in waves.accesses:
        if access.kind is not AccessKind.LOAD and access.segment is Segment.LDS:
            stores += (access,)
    return PendingOperation(operation.writes, waves.pc, operation.reads, stores) if stores else operation


def _count_flat(step: Step, waves: WaveSet) -> None:
    """Before gfx10, the counter of a space that the wave did not touch may fall at once (GCNSubtarget.h,
    `hasFlatLgkmVMemCountInOrder`). So there the instruction does not stand in line behind earlier ones.
    """
    batch, everyone = waves.batch, sum(members for _, members in waves.scoreboards)
    in_lds, elsewhere = 0, 0 if any(each.segment is Segment.LDS for each in waves.accesses) else everyone
    for access in () if elsewhere else waves.accesses:
        members = batch.members(access.listed(access.waves))
        if access.segment is Segment.LDS:
            in_lds |= members
        else:
            elsewhere |= members
    for queue, operation in step.operations:
        touching = in_lds if queue is Queue.LDS else elsewhere | everyone & ~in_lds
        if touching and queue is not Queue.STORE:
            waves.issue(queue, _with_lds_stores(operation, waves) if queue is Queue.LDS else operation, touching)
        if touching != everyone and queue is not Queue.STORE and batch.processor.has("gfx10-insts"):
            waves.issue(queue, SILENT, everyone & ~touching)


def conflicts(step: Step, waves: WaveSet) -> Iterator[tuple[int, str]]:
    """The sets of waves that may not run an instruction yet, each with the reason."""
    usage, processor = step.usage, waves.batch.processor
    for board, members in waves.scoreboards:
        if conflict := usage.conflict_in(board):
            registers, queue, operation, later = conflict
            name = name_of(lowest_member(registers), processor)
            use = "read" if registers & usage.reads & operation.writes else "written"
            wait, covered = spell_wait(processor, queue, later), waves.batch.code.cite(operation.address)
            yield members, f"{name} is {use} before the {wait} that covers {covered}"
