"""Checks that an access through a buffer descriptor is cached as its intrinsic says. One thread shows that for each."""

from collections.abc import Callable, Iterator, Sequence

import numpy as np

from wavecheck.backends.history import Act, Event, History, Policy, Promise
from wavecheck.backends.ir.evaluator.amdgcn_names import VOLATILE_POLICY
from wavecheck.backends.ir.evaluator.ordering import LoggedStep, has_cache_policy
from wavecheck.backends.ir.model import Instruction, Scalar
from wavecheck.backends.simt.ordering import Ordering
from wavecheck.backends.simt.sparse import Array
from wavecheck.harness.verify.differences import Difference

WRONG_POLICY = "wrong cache policy"
_VOLATILE = Promise(Ordering(volatile=True), frozenset(), False)


def _witnesses(log: Sequence[LoggedStep], ran: Array) -> list[int]:
    """A few threads, among which each intrinsic reaches memory."""
    chosen, seen = list[int](), set[Instruction]()
    for step in (each for each in log if has_cache_policy(each.instruction)):
        if step.instruction not in seen and (threads := np.intersect1d(step.threads, ran, assume_unique=True)).size:
            seen.add(step.instruction)
            chosen += [] if np.isin(chosen, threads).any() else [int(threads[0])]
    return chosen


def _act(instruction: Instruction) -> Act | None:
    """None for what is not a call: an access through a fat pointer may be a loop of several kinds."""
    words = instruction.callee.name.split(".") if instruction.callee and has_cache_policy(instruction) else ()
    return next((act for act in (Act.LOAD, Act.STORE, Act.ATOMIC) if act.value in words), None)


def _complaint(history: History, made: Policy, source: Instruction) -> list[str]:
    flags = source.operands[-1]
    if not _act(source) or not isinstance(flags, Scalar) or "nontemporal" in source.metadata:
        return []
    if flags.bits & VOLATILE_POLICY:
        return [] if made.is_scalar or made.event.act is Act.ATOMIC else history.check_access(made.event, _VOLATILE)
    if not (flags.bits ^ made.bits) & made.mask:
        return []
    has, wants = made.bits & made.mask, flags.bits & made.mask
    return [history.cite(made.event), f"has the policy {has}, and line {source.line} asks for {wants}"]


def policy_differences(
    log: Sequence[LoggedStep], ran: Array, history_of: Callable[[int], History], trial_of: Array
) -> Iterator[Difference]:
    """The code may merge and drop accesses, so each of its own must fit some access of the IR to the same bytes."""
    for thread in _witnesses(log, ran):
        history, steps = history_of(int(ran.searchsorted(thread))), dict[tuple[Instruction, Event], None]()
        for step in log:
            for row in np.flatnonzero(step.threads == thread) if step.memory else ():
                place = Event(0, Act.LOAD, step.memory, int(step.addresses[row]), step.size)
                steps[step.instruction, place] = None
        for made in history.policies:
            sources = (each for each, at in steps if made.event.overlaps(at) and _act(each) in (None, made.event.act))
            complaints = [_complaint(history, made, each) for each in sources]
            if complaints and all(complaints):
                yield Difference(WRONG_POLICY, int(trial_of[thread]), thread, complaints[0])
