"""Replays one wave's run to learn when each access is known to be complete, and what its caches may then hold.

An access is in flight until a wait covers it. A cache may hold stale lines until it is invalidated, which helps only
once the caches beyond it are fresh. A store may rest in a cache until that is written back.
"""

from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import NamedTuple

from wavecheck.backends.amdgpu.caches import CacheLevel, caches_of, policy_of, reach_of, spans_compute_units
from wavecheck.backends.amdgpu.machine.access import MemoryAccess, Segment
from wavecheck.backends.amdgpu.machine.checkers import Checker
from wavecheck.backends.amdgpu.machine.code import Step
from wavecheck.backends.amdgpu.machine.scoreboard import NO_WAIT, Queue, queue_on, spell_wait
from wavecheck.backends.amdgpu.machine.usage import Usage
from wavecheck.backends.amdgpu.machine.wave_set import Action, Jump, WaveSet
from wavecheck.backends.amdgpu.processors import Processor
from wavecheck.backends.history import Act, Event, Policy, Promise
from wavecheck.backends.ir.evaluator.amdgcn_names import policy_bits
from wavecheck.backends.simt.masks import Array
from wavecheck.backends.simt.ordering import Scope

_MEMORIES = {Segment.GLOBAL: "global", Segment.LDS: "local", Segment.GDS: "gds"}
_BARRIERS: dict[str, tuple[Act, ...]] = {"s_barrier": (Act.ARRIVE, Act.PASS), "s_barrier_wait": (Act.PASS,)}
_BARRIERS |= dict.fromkeys(("s_barrier_signal", "s_barrier_signal_isfirst"), (Act.ARRIVE,))
_SCALAR_POLICY = 0b101  # glc and dlc, before gfx12
_CALLERS = Event(-1, Act.ATOMIC, "global")  # stands for what a function's caller has left in flight


class LaneAccess(NamedTuple):
    event: Event  # whose time is yet to be counted
    is_scalar: bool


class _Entry(NamedTuple):
    step: Step
    waves: Array
    accesses: list[MemoryAccess]


class WaveLog(Checker):
    def __init__(self) -> None:
        self.entries: list[_Entry] = []

    def executed(self, step: Step, waves: WaveSet) -> None:
        self.entries.append(_Entry(step, waves.numbers[:, 0], waves.accesses.copy()))

    def called(self, callee: Action, waves: WaveSet) -> Jump:
        """A function outside the code begins by waiting for all but stores that have a counter of their own."""
        processor = waves.batch.processor
        waits = tuple(NO_WAIT * (queue_on(processor, queue) is Queue.STORE) for queue in Queue)
        self.executed(Step(waves.pc, waves.pc, None, callee, Usage(waits=waits)), waves)
        return callee(waves)

    def of_lane(self, wave: int, lane: int) -> Iterator[tuple[Step, list[LaneAccess]]]:
        for step, waves, accesses in self.entries:
            row = int(waves.searchsorted(wave))
            if row < len(waves) and waves[row] == wave:
                yield step, list(_in_lane(accesses, row, lane))


def _in_lane(accesses: list[MemoryAccess], row: int, lane: int) -> Iterator[LaneAccess]:
    for access in accesses:
        lanes, addresses = access.lanes, access.addresses
        if access.segment in _MEMORIES and (not lanes or lanes.mask.item(row % len(lanes.mask)) >> lane & 1):
            address = addresses.item(row % addresses.shape[0], lane % addresses.shape[1])
            yield LaneAccess(
                Event(0, Act[access.kind.name], _MEMORIES[access.segment], address, access.size), not lanes
            )


class Situation(NamedTuple):
    processor: Processor  # with the modes in which the code runs
    is_called: bool  # and not launched
    is_one_wave: bool  # no work-group has more
    cite: Callable[[int], str]
    invalidates: bool = True  # False where the user has told the compiler that no cache needs it


class WaveHistory:
    """A `History` of one lane. Times count the wave's instructions that checkers see."""

    def __init__(self, steps: Iterable[tuple[Step, list[LaneAccess]]], situation: Situation) -> None:
        self._situation, self._processor = situation, situation.processor
        self.events: list[Event] = []
        self.policies: list[Policy] = []
        self._steps: list[Step] = []
        self._done: dict[tuple[int, bool], int] = {}  # by time and whether it is the part in LDS: the time of its wait
        self._queues: list[list[int]] = [[] for _ in Queue]
        if situation.is_called and queue_on(self._processor, Queue.STORE) is Queue.STORE:
            self._queues[Queue.STORE].append(_CALLERS.time)
        else:
            self._done[_CALLERS.time, False] = _CALLERS.time
        for step, accesses in steps:
            self._replay(step, accesses)
        self._end = len(self._steps)

    def _replay(self, step: Step, accesses: list[LaneAccess]) -> None:
        time = len(self._steps)
        self._steps.append(step)
        for queue, limit in enumerate(step.usage.waits or ()):
            while limit != NO_WAIT and len(self._queues[queue]) > limit:
                self._done[self._queues[queue].pop(0), queue == Queue.LDS] = time
        for issue in step.usage.issues:
            if not issue.reads:  # else it only tells when the data has been read
                self._queues[issue.queue].append(time)
        self.events += [Event(time, act) for act in _BARRIERS.get(self._operation(time), ())]
        for untimed, is_scalar in accesses:
            event = untimed._replace(time=time)
            self.events += [event] * (not is_scalar)
            if step.instruction and event.memory == "global" and step.instruction.opcode.traits & {"buffer", "to-lds"}:
                bits = policy_of(step.instruction)
                self.policies.append(Policy(event, bits, self._policy_mask(event, is_scalar), is_scalar))

    def _policy_mask(self, event: Event, is_scalar: bool) -> int:
        """An atomic's lowest bit asks for its result. Scalar loads have no policy before gfx8."""
        mask = policy_bits(self._processor.features) & ~(event.act is Act.ATOMIC)
        if is_scalar and not self._processor.has("gfx12-insts"):
            return mask & _SCALAR_POLICY * self._processor.has("gfx8-insts")
        return mask

    def cite(self, event: Event) -> str:
        return self._cite(event.time)

    def check_access(self, event: Event, promise: Promise) -> list[str]:
        scope = Scope.SYSTEM if promise.ordering.volatile else self._scope(promise)
        if event.memory != "global" or self._reach(event.time) >= scope:
            return []
        previous = max((each.time for each in self.events if each.time < event.time), default=-1)
        if event.act is Act.LOAD and scope > Scope.WAVE and not self._stale(scope, previous, event.time):
            return []
        return [self.cite(event), f"may be served by a cache that is not coherent at {scope.name.lower()} scope"]

    def check_release(self, earlier: Sequence[Event], signal: Event | None, promise: Promise) -> list[str]:
        scope, deadline = self._scope(promise), signal.time if signal else self._end
        if "global" not in promise.memories:
            return []
        if signal or self._situation.is_called:  # a kernel's end completes its accesses
            inherited = [_CALLERS] if scope > Scope.WORKGROUP or spans_compute_units(self._processor) else []
            for event in (*inherited, *earlier):
                is_needed = self._needs_wait(event, signal, promise) or self._is_cumulative(event, signal, promise)
                if is_needed and (lines := self._in_flight(event, deadline)):
                    return lines
        if signal and signal.memory == "local" and not promise.crosses:
            return []
        start = max((each.time for each in earlier if each.act is not Act.LOAD and each.memory != "local"), default=-1)
        for cache in self._caches(scope):
            times = self._controls(cache, cache.written_back_by, start, deadline) if cache.written_back_by else None
            if times == []:
                return [f"nothing writes {cache.name} back at {scope.name.lower()} scope before {self._cite(deadline)}"]
            if times and signal and (lines := self._in_flight(Event(times[0], Act.STORE, "global"), deadline)):
                return lines
        return []

    def check_acquire(self, sources: Sequence[Event], later: Sequence[Event], promise: Promise) -> list[str]:
        scope = self._scope(promise)
        for source in sources[-8:]:
            overtaking = next((each for each in later if each.memory and self._needs_wait(source, each, promise)), None)
            if overtaking and (lines := self._in_flight(source, overtaking.time)):
                return lines
        if "global" not in promise.memories or not self._caches(scope) or not self._situation.invalidates:
            return []
        cached = (each for each in later if (each.memory, each.act) == ("global", Act.LOAD))
        deadline = next((each.time for each in cached if self._reach(each.time) < scope), self._end)
        relevant = [each for each in sources if each.memory != "local" or self._orders_lds(promise)]
        if sources and not relevant:
            return []
        last = max(relevant or [_CALLERS], key=self._completion)
        if not (cache := self._stale(scope, self._completion(last), deadline)):
            return []
        if relevant and not self._stale(scope, last.time, deadline):
            return [f"{cache.name} is invalidated while this is in flight:", *self._in_flight(last, last.time + 1)[::2]]
        if last is _CALLERS and not self._stale(scope, -1, deadline):
            return self._in_flight(last, self._controls(cache, cache.invalidated_by, -1, deadline)[-1])
        is_early = self._controls(cache, cache.invalidated_by, last.time, deadline)
        why = "is invalidated before the cache that refills it" if is_early else "is not invalidated"
        return [f"{cache.name} {why}, so it may hold stale lines at {self._cite(deadline)}"]

    def check_sequence(self, earlier: Sequence[Event], later: Event | None, promise: Promise) -> list[str]:
        if later is None and not self._situation.is_called:
            return []
        if promise.ordering.volatile:
            promise = promise._replace(ordering=promise.ordering._replace(scope=Scope.SYSTEM))
        needed = (each for each in earlier if self._needs_wait(each, later, promise))
        return next(filter(None, (self._in_flight(each, later.time if later else self._end) for each in needed)), [])

    def _scope(self, promise: Promise) -> Scope:
        scope = promise.ordering.scope
        if scope is Scope.WORKGROUP and self._situation.is_one_wave:
            return Scope.WAVE
        return Scope.AGENT if scope is Scope.CLUSTER else scope

    def _orders_lds(self, promise: Promise) -> bool:
        return promise.crosses and not self._processor.has("tgsplit")  # under which there is no LDS

    def _needs_wait(self, earlier: Event, later: Event | None, promise: Promise) -> bool:
        """LDS keeps its accesses in order, and so does a compute unit for its own waves. One address keeps its own."""
        scope, memory = self._scope(promise), later.memory if later else ""
        if scope < Scope.WORKGROUP or not earlier.memory or (later and earlier.overlaps(later)):
            return False
        if earlier.memory == "local":
            return memory == "global" and self._orders_lds(promise)
        if "gds" in (earlier.memory, memory):  # which keeps its accesses in order too
            return scope > Scope.WORKGROUP and promise.crosses and "global" in (earlier.memory, memory)
        is_far = scope > Scope.WORKGROUP or spans_compute_units(self._processor)
        return is_far and (memory != "local" or self._orders_lds(promise))

    def _is_cumulative(self, earlier: Event, signal: Event | None, promise: Promise) -> bool:
        """From gfx10, the wave that acquires cannot wait for another's stores when it releases them further."""
        is_store = earlier.memory == "global" and earlier.act is Act.STORE and not (signal and earlier.overlaps(signal))
        is_ordered = promise.crosses or not signal or signal.memory != "local"
        return is_store and is_ordered and self._processor.has("vscnt") and self._scope(promise) is Scope.WORKGROUP

    def _completion(self, event: Event) -> int:
        return self._done.get((event.time, event.memory == "local"), self._end + 1) if event.memory else event.time

    def _in_flight(self, event: Event, deadline: int) -> list[str]:
        if self._completion(event) <= deadline:
            return []
        issues = self._steps[event.time].usage.issues if event.time >= 0 else ()
        queue = Queue.LDS if event.memory == "local" else issues[0].queue if issues else Queue.STORE
        wait = spell_wait(self._processor, queue)
        return [self.cite(event), f"may still be in flight at {self._cite(deadline)}", f"it needs {wait}"]

    def _caches(self, scope: Scope) -> list[CacheLevel]:
        return [cache for cache in caches_of(self._processor) if cache.stale_at <= scope]

    def _stale(self, scope: Scope, start: int, deadline: int) -> CacheLevel | None:
        """The outermost cache that may hold, at the deadline, lines from before the start."""
        for cache in reversed(self._caches(scope)):
            if not (times := self._controls(cache, cache.invalidated_by, start, deadline)):
                return cache
            start = times[0]
        return None

    def _controls(self, cache: CacheLevel, operations: str, start: int, stop: int) -> list[int]:
        """The times at which an instruction acts on a cache."""
        names = operations.split()
        times = (time for time in range(max(start, 0), stop) if self._operation(time) in names)
        return [time for time in times if self._reach(time) >= cache.stale_at]

    def _operation(self, time: int) -> str:
        instruction = self._steps[time].instruction
        return instruction.opcode.operation if instruction else ""

    def _reach(self, time: int) -> Scope:
        instruction = self._steps[time].instruction
        return reach_of(self._processor, instruction) if instruction else Scope.THREAD

    def _cite(self, time: int) -> str:
        if not 0 <= time < self._end:
            return "a store or atomic of the caller's" if time < 0 else "the function's end"
        return self._situation.cite(self._steps[time].address)
