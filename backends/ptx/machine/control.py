"""What the step that ends a block does to its threads: branches, loops, calls and returns."""

import itertools

import numpy as np

from wavecheck.backends.ptx.machine.code import STACK_TOP, Block, Routine, Words
from wavecheck.backends.ptx.machine.thread_set import Frame, LoopHistory, ThreadSet
from wavecheck.backends.ptx.syntax.model import Function
from wavecheck.backends.ptx.types import PRED, Value, constant
from wavecheck.backends.simt.faults import FaultKind
from wavecheck.backends.simt.garbage import garbage

MAX_CALL_DEPTH = 1024
_HEARTBEAT = 4096  # instructions
# Trips around a loop, with no thread leaving it, after which the other threads get a turn.
PATIENCE_WHILE_POLLING, PATIENCE = 256, 16384


def branch(threads: ThreadSet, condition: Value, taken: Block, otherwise: Block) -> Block:
    if not condition.ndim:
        return taken if condition else otherwise
    leaving = threads.active.where(condition)
    if leaving.count in (0, threads.active.count):
        return taken if leaving.count else otherwise
    threads.fork(leaving).send(taken)
    threads.active = threads.active.without(leaving)
    return otherwise


def partition(threads: ThreadSet, selector: Value) -> list[tuple[int, ThreadSet]]:
    """Each value that a selector has, with a thread set of the threads that have it."""
    values = np.unique(threads.active.narrow(selector))
    masks = [threads.active.where(selector == value) for value in values] if len(values) > 1 else [threads.active]
    return [(int(value), threads.fork(active)) for value, active in zip(values, masks, strict=True)]


def repeat(threads: ThreadSet) -> Block | None:
    """Go around a loop again. One that may be waiting for other threads steps aside for them."""
    batch, header = threads.batch, threads.block.successors[0]
    if batch.heartbeat and threads.steps >= batch.next_heartbeat:
        batch.next_heartbeat = threads.steps + _HEARTBEAT
        batch.heartbeat()
    if batch.is_alone:
        return header
    loop = batch.loops.get(header) or batch.loops.setdefault(header, LoopHistory())
    loop.trips = loop.trips + 1 if loop.count == threads.active.count else 0
    polling, loop.count, loop.polls = loop.polls != batch.polls, threads.active.count, batch.polls
    if loop.trips < (1 if loop.has_yielded else PATIENCE_WHILE_POLLING if polling else PATIENCE):
        return header
    threads.block, loop.has_yielded = header, True
    batch.yielded.append(threads)
    return None


def call(threads: ThreadSet, callee: Function | int, arguments: Words) -> Block:
    """The step that ends the thread set's block writes the result."""
    batch = threads.batch
    routine = batch.linked.routines.get(callee) if isinstance(callee, Function) else None
    if routine is None:
        return _resume(threads, batch.outside(threads, callee, arguments))
    path = threads.frame.path
    if len(path) >= 2 * MAX_CALL_DEPTH:
        raise threads.active.exact.fault(FaultKind.BOUNDS, f"calls are nested more than {MAX_CALL_DEPTH} deep")
    if list(map(len, arguments)) != list(map(len, routine.parameters)):
        message = f"the arguments do not fit the parameters of {routine.function.name}"
        raise threads.active.exact.fault(FaultKind.ILLEGAL, message)
    stack_top = threads.registers[STACK_TOP]
    threads.frame = Frame(routine, (*path, threads.block.end_rank, next(batch.serials)), threads.fork(threads.active))
    enter(threads, arguments, stack_top)
    return routine.entry


def enter(threads: ThreadSet, arguments: Words, stack_top: Value) -> None:
    routine = threads.frame.routine
    registers = threads.registers = routine.blank.copy()
    for slot, value in zip(routine.passed, itertools.chain([stack_top], *arguments), strict=True):
        registers[slot] = value
    for slot in routine.unwritten:
        registers[slot] = unwritten(threads, routine, slot)


def unwritten(threads: ThreadSet, routine: Routine, slot: int) -> Value:
    lanes, type = threads.active.lanes, routine.types[slot]
    if routine.starts_zeroed:
        return constant(0, type)
    words = garbage(threads.batch.seed, slot, 2 * lanes.size)
    if type is PRED:
        return (words[: lanes.size] >= 1 << 31).reshape(lanes.shape)
    return words.view(type.unsigned.dtype)[: lanes.size].reshape(lanes.shape)


def leave(threads: ThreadSet) -> Block | None:
    batch, frame, caller = threads.batch, threads.frame, threads.frame.caller
    while caller and threads.active.lanes is not caller.active.lanes:
        threads.lift(threads.block.end.reads)
    results = [[threads.read(slot) for slot in result] for result in frame.routine.results]
    if not caller:
        if batch.on_return:
            batch.on_return(threads, results)
        return retire(threads)
    threads.frame, threads.block, threads.registers = caller.frame, caller.block, caller.registers.copy()
    return _resume(threads, results)


def _resume(threads: ThreadSet, results: Words) -> Block:
    slots, words = threads.block.end.writes, list(itertools.chain(*results))
    if slots and len(slots) != len(words):
        raise threads.active.exact.fault(FaultKind.ILLEGAL, "the result is not of the size that the call expects")
    for slot, word in zip(slots, words, strict=False):
        threads.registers[slot] = word
    return threads.block.successors[0]


def retire(threads: ThreadSet) -> Block | None:
    batch = threads.batch
    if not batch.is_alone:
        batch.alive = batch.alive & ~threads.active.in_root
    return None
