"""Checks that the machine code orders what the IR's atomics, fences and volatile accesses order.

For a few threads, each access that the code made is traced to those of the IR that it may stand for, by its address.
The target is then asked about the accesses that surely lie before or after each ordering instruction.
"""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

from wavecheck.backends.history import Act, Event, History, Promise
from wavecheck.backends.ir.evaluator.interface import CONSTANT_SPACES
from wavecheck.backends.ir.evaluator.ordering import LoggedStep
from wavecheck.backends.ir.model import Instruction, intrinsic_name
from wavecheck.backends.ir.reach import Reach
from wavecheck.backends.simt.arrays import is_among
from wavecheck.backends.simt.ordering import Ordering, Scope
from wavecheck.backends.simt.sparse import Array
from wavecheck.harness.verify.differences import Difference

UNORDERED = "an ordering that the IR promises is not kept"
UNTRACED = "the ordering of an atomic that the code makes in another way"
UNMODELLED = "the ordering of atomics and fences, on a target that has no memory model"
MOST_THREADS = 8
MOST_REPEATS = 2  # of one instruction in one thread

_SCOPES = {
    "": Scope.SYSTEM,
    **dict.fromkeys(("agent", "device"), Scope.AGENT),
    "cluster": Scope.CLUSTER,
    **dict.fromkeys(("workgroup", "block"), Scope.WORKGROUP),
    "wavefront": Scope.WAVE,
}
_MEMORIES = frozenset(("global", "local", "gds"))
_SHARED_BY = {"local": Scope.WORKGROUP, "gds": Scope.AGENT}
_UPDATES = frozenset((Act.LOAD, Act.ATOMIC))  # a compare-and-swap loop begins with a load
_ACTS = {"load": frozenset([Act.LOAD]), "store": frozenset((Act.STORE, Act.ATOMIC)), "fence": frozenset[Act]()}
_BARRIER_ACTS = {"signal": [Act.ARRIVE], "isfirst": [Act.ARRIVE], "wait": [Act.PASS], "barrier": [Act.ARRIVE, Act.PASS]}


class _Step(NamedTuple):
    """Something that the IR does in one thread."""

    instruction: Instruction
    acts: frozenset[Act]  # those of the machine that may stand for it
    place: Event  # of which only the memory, address and size count


def promise_of(instruction: Instruction, memory: str) -> Promise:
    """`memory` is the one that it accesses, if any. The names of scopes are in AMDGPUUsage and NVPTXUsage."""
    name, orders = instruction.scope.removesuffix("one-as").removesuffix("-"), {instruction.ordering}
    orders.add(instruction.failure_ordering)
    scope = _SCOPES.get(name, Scope.THREAD) if instruction.ordering not in ("", "unordered") else Scope.THREAD
    ordering = Ordering(
        min(scope, _SHARED_BY.get(memory, scope)),
        instruction.opcode != "store" and bool(orders & {"acquire", "acq_rel", "seq_cst"}),
        instruction.opcode != "load" and bool(orders & {"release", "acq_rel", "seq_cst"}),
        "seq_cst" in orders,
        "volatile" in instruction.flags and not instruction.ordering,
    )
    crosses = not instruction.scope.endswith("one-as")
    tags = str(instruction.metadata.get("mmra", "")) if instruction.opcode == "fence" else ""
    named = frozenset(each for each in _MEMORIES if repr(each) in tags) or _MEMORIES
    return Promise(ordering, named if crosses or not memory else frozenset([memory]), crosses and len(named) > 1)


def _steps_of(log: Sequence[LoggedStep], thread: int) -> Iterator[_Step]:
    for instruction, threads, memory, addresses, size in log:
        row = threads.searchsorted(thread)
        if row == len(threads) or threads[row] != thread:
            continue
        if memory:
            acts = _ACTS.get(instruction.opcode) or (frozenset(Act) if instruction.call else _UPDATES)
            yield _Step(instruction, acts, Event(0, Act.LOAD, memory, int(addresses[row]), size))
        elif instruction.callee:
            for act in _BARRIER_ACTS[intrinsic_name(instruction.callee).rpartition(".")[2]]:
                yield _Step(instruction, frozenset([act]), Event(0, act))
        else:
            yield _Step(instruction, frozenset(), Event(0, Act.PASS))


def _words(event: Event) -> Iterator[tuple[str, int]]:
    return ((event.memory, word) for word in range(event.address >> 4, (event.address + max(event.size, 1) + 15) >> 4))


def _trace(events: Sequence[Event], steps: Sequence[_Step]) -> dict[Event, tuple[int, int]]:
    """For each event that has any, the first and last of the steps that it may stand for."""
    near, alike, spans = defaultdict(list), defaultdict(list), dict[Event, tuple[int, int]]()
    for index, step in enumerate(steps):
        for word in _words(step.place):
            near[word].append(index)
    for event in events:
        alike[event._replace(time=0)].append(event)
    for kind, same in alike.items():
        nearby = sorted({index for word in _words(kind) for index in near[word]})
        fitting = [i for i in nearby if kind.act in steps[i].acts and (not kind.size or kind.overlaps(steps[i].place))]
        direct = [i for i in fitting if steps[i].instruction.opcode == kind.act.value] or fitting
        if kind.act is Act.ATOMIC:
            direct = [i for i in fitting if steps[i].instruction.opcode != "store"] or fitting
        whole = all(steps[i].place.address <= kind.address and steps[i].place.size >= kind.size for i in fitting)
        # Atomic and volatile accesses are neither merged nor dropped, so their places tell them apart.
        exact = [i for i in direct if steps[i].place[2:] == kind[2:] and _is_ordered(steps[i].instruction)]
        choices = (fitting, direct, exact) if whole else [exact]
        matched = next((each for each in choices if len(each) == len(same)), None)
        if matched:
            spans |= {event: (index, index) for event, index in zip(same, matched, strict=True)}
        elif fitting:
            spans |= dict.fromkeys(same, (fitting[0], fitting[-1]))
    return dict(sorted(spans.items(), key=lambda pair: pair[0].time))


class _Thread:
    def __init__(self, history: History, steps: list[_Step], may_move: bool) -> None:
        self._history, self._steps, self._may_move = history, steps, may_move
        self._spans = _trace(history.events, steps)
        self._own: dict[int, list[Event]] = defaultdict(list)
        for event, (first, last) in self._spans.items():
            if first == last:
                self._own[first].append(event)
        self.traced: set[Instruction] = set()

    def complaints(self) -> Iterator[tuple[Instruction, list[str]]]:
        repeats: Counter[tuple[Instruction, str]] = Counter()
        volatile: list[Event] = []
        for index, (instruction, _, place) in enumerate(self._steps):
            if not _is_ordered(instruction):
                continue
            promise, own = promise_of(instruction, place.memory), self._own[index]
            if promise.ordering.volatile and own and place.memory == "global":
                yield from ((instruction, self._history.check_access(each, promise)) for each in own)
                if _is_in_constant_space(instruction):  # nothing changes it, so only the order of issue can be seen
                    continue
                # An access at an undefined pointer may hit the same bytes. `Volatiles` sees to the order of issue.
                earlier = [each for each in volatile if each.time < own[0].time]
                yield instruction, self._history.check_sequence(earlier, own[0], promise)
                volatile, last = own, (instruction, promise)
            repeats[instruction, place.memory] += 1
            if promise.ordering.scope and repeats[instruction, place.memory] <= MOST_REPEATS:
                check = self._fence if instruction.opcode == "fence" else self._atomic
                yield from ((instruction, lines) for lines in check(index, promise))
        if volatile:
            yield last[0], self._history.check_sequence(volatile, None, last[1])

    def _sides(self, index: int, promise: Promise) -> tuple[list[Event], list[Event]]:
        spans = [each for each in self._spans.items() if each[0].memory in promise.memories or not each[0].memory]
        spans = [(event, span) for event, span in spans if not self._is_invariant(span)]
        return [event for event, span in spans if span[1] < index], [event for event, span in spans if span[0] > index]

    def _is_invariant(self, span: tuple[int, int]) -> bool:
        instructions = (self._steps[index].instruction for index in span)
        return any(each.opcode == "load" and not each.ordering and _reads_constant(each) for each in instructions)

    def _atomic(self, index: int, promise: Promise) -> Iterator[list[str]]:
        history, ordering, instruction = self._history, promise.ordering, self._steps[index].instruction
        own = [each for each in self._own[index] if each.act is Act.ATOMIC] or self._own[index]
        if not own or (own[-1].act is Act.LOAD and instruction.opcode != "load" and self._has_other_atomic(own[-1])):
            return
        self.traced.add(instruction)
        event, (earlier, later) = own[-1], self._sides(index, promise)  # the last try of a loop is the one that counts
        yield history.check_access(event, promise)
        if ordering.releases:
            yield self._misplaced([each for each in earlier if each.time > event.time], "after", event)
            yield history.check_release([each for each in earlier if each.time < event.time], event, promise)
        elif ordering.sequential:
            total = (each for each in earlier if self._steps[self._spans[each][0]].instruction.ordering == "seq_cst")
            yield history.check_sequence([each for each in total if each.time < event.time], event, promise)
        if ordering.acquires:
            yield self._misplaced([each for each in later if each.time < event.time], "before", event)
            yield history.check_acquire([event], [each for each in later if each.time > event.time], promise)

    def _has_other_atomic(self, load: Event) -> bool:
        """If not, an update that changes nothing has become a load. Or another lane has made it."""
        return any(each.act is Act.ATOMIC and each.overlaps(load) for each in self._history.events)

    def _fence(self, index: int, promise: Promise) -> Iterator[list[str]]:
        self.traced.add(self._steps[index].instruction)
        earlier, later = self._sides(index, promise)
        if promise.ordering.releases:
            signal = next((each for each in later if self._synchronizes(each, Act.STORE, Act.ARRIVE)), None)
            if signal:
                yield self._misplaced([each for each in earlier if each.time > signal.time], "after", signal)
            before = [each for each in earlier if not signal or each.time < signal.time]
            yield self._history.check_release(before, signal, promise)
        if promise.ordering.acquires:
            sources = [each for each in earlier if self._synchronizes(each, Act.LOAD, Act.PASS)]
            start = sources[-1].time if sources else -1
            if sources:
                yield self._misplaced([each for each in later if each.time < start], "before", sources[-1])
            yield self._history.check_acquire(sources, [each for each in later if each.time > start], promise)

    def _synchronizes(self, event: Event, access: Act, barrier: Act) -> bool:
        first, last = self._spans[event]
        instruction = self._steps[first].instruction
        is_atomic = first == last and instruction.ordering not in ("", "unordered")
        is_direct = event.act is Act.ATOMIC or (event.act is access and instruction.opcode == access.value)
        return event.act is barrier or (is_atomic and is_direct)

    def _misplaced(self, events: list[Event], side: str, other: Event) -> list[str]:
        accesses = [each for each in events if each.memory and not self._may_move]
        cite = self._history.cite
        return [f"{cite(accesses[0])}", f"has moved to {side} {cite(other)}"] if accesses else []


def _is_ordered(instruction: Instruction) -> bool:
    return bool(instruction.ordering) or "volatile" in instruction.flags


def orders_other_accesses(log: Sequence[LoggedStep]) -> bool:
    orderings = (promise_of(step.instruction, step.memory).ordering for step in log if step.instruction.ordering)
    return any(each.scope > Scope.WAVE and (each.acquires or each.releases) for each in orderings)


def _reads_constant(load: Instruction) -> bool:
    return "invariant.load" in load.metadata or _is_in_constant_space(load)


def _is_in_constant_space(access: Instruction) -> bool:
    return access.opcode == "load" and getattr(access.operands[0].type, "space", 0) in CONSTANT_SPACES


class MemoryModel:
    """`threads` are those that ran. `history` takes a place among them."""

    def __init__(
        self, reach: Reach, log: Sequence[LoggedStep], threads: Array, history: Callable[[int], History]
    ) -> None:
        self._log, self._threads, self._history = log, threads, history
        arguments = (each for function in reach.definitions for each in function.arguments)
        # What no other thread can reach may be moved across any ordering.
        self._may_move = any("noalias" in each.attributes for each in arguments)
        self._may_move |= any("noalias" in each.metadata for each in reach.instructions)
        self.unchecked: set[str] = set()

    def differences(self, trial_of: Array) -> Iterator[Difference]:
        chosen, traced = self._choose(), set[Instruction]()
        for thread in list(dict.fromkeys(chosen.values()))[:MOST_THREADS]:
            history = self._history(int(self._threads.searchsorted(thread)))
            checked = _Thread(history, list(_steps_of(self._log, thread)), self._may_move)
            for instruction, lines in checked.complaints():
                if lines:
                    heading = f"for the {_describe(instruction)} at line {instruction.line}:"
                    yield Difference(UNORDERED, int(trial_of[thread]), thread, [heading, *lines])
            traced |= checked.traced
        if any(promise_of(*each).ordering.scope and each[0] not in traced for each in chosen):
            self.unchecked.add(UNTRACED)

    def _choose(self) -> dict[tuple[Instruction, str], int]:
        """A thread for each ordering instruction and memory. The first of a wave is the one that acts for all."""
        chosen: dict[tuple[Instruction, str], int] = {}
        for instruction, threads, memory, *_ in self._log:
            if _is_ordered(instruction) and (instruction, memory) not in chosen:
                for thread in threads[is_among(threads, self._threads)][:1].tolist():
                    chosen[instruction, memory] = thread
        return chosen


def _describe(instruction: Instruction) -> str:
    scope = f'syncscope("{instruction.scope}")' * bool(instruction.scope)
    return " ".join(filter(None, (scope, instruction.ordering or "volatile", instruction.opcode)))
