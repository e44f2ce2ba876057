"""Translates a graph into one LLVM function, which runs one wave until it stops.

Between blocks a wave's registers are in its frame. Those of a loop that leaves room for them stay in the host's.
"""

from collections.abc import Callable, Collection
from functools import partial

import numpy as np

from wavecheck.backends.integers import align_up
from wavecheck.backends.jit.atomics import update
from wavecheck.backends.jit.flow import Flow
from wavecheck.backends.jit.function import Fields, HostFunction, HostVariable, word
from wavecheck.backends.jit.garbage import with_garbage_uses
from wavecheck.backends.jit.graph import (
    GarbageUse,
    Graph,
    Label,
    Name,
    NotCompiled,
    RecordedBlock,
    RecordedInstruction,
    Shadow,
    SpaceAccess,
    State,
    WaveBarrier,
    kind_of,
    observed_by,
)
from wavecheck.backends.jit.layout import AccessSite, CodeLayout, FrameSlot
from wavecheck.backends.jit.outlines import Outlines, uncast
from wavecheck.backends.jit.structures import SITE, WAVE, WORKER
from wavecheck.backends.simt.access_log import Role
from wavecheck.backends.simt.cross_lane import ballot
from wavecheck.backends.simt.effects import Guard, RecordedAccess
from wavecheck.backends.simt.memory import AccessKind
from wavecheck.backends.simt.terms import Primitive, Term, Value, as_term, interpret

_HELD_BYTES = 1536  # three quarters of the largest host's vector registers
_PATIENCE = 256  # steps


def translate(graph: Graph, has_halves: bool) -> tuple[list[HostFunction], CodeLayout]:
    function = _Kernel(with_garbage_uses(graph), has_halves)
    return [function, *function.outlines.functions], function.layout()


class _Kernel(HostFunction):
    """`kernel(worker, wave, frame)`."""

    def __init__(self, graph: Graph, has_halves: bool) -> None:
        super().__init__("kernel", 3, graph.lanes, has_halves)
        self._graph, self._flow = graph, Flow(graph)
        self._numbers = {label: number for number, label in enumerate(graph.blocks)}
        self._registers, self._frame_size = _lay_out(graph, self._flow)
        self._entries = _entries(graph, self._flow)
        self._sites: list[AccessSite] = []
        self._spare_size = self._spare_used = self._wave_barriers = 0
        self._loaded: dict[Term, tuple[Term, int]] = {}  # where each LOADED term lies
        self._doubt: Term | None = None  # the lanes in which some value since the last check is wrong
        self._here: Label = ()
        self.outlines = Outlines(self.lanes, has_halves)

        self._worker, self._wave = Fields(self, WORKER, self.parameters[0]), Fields(self, WAVE, self.parameters[1])
        self._frame, self._spare, self._site_table = self.parameters[2], self._worker["spare"], self._worker["sites"]
        self._steps = HostVariable(self, self._wave["steps"])
        self._held = self._hold_in_loops()
        cases = " ".join(f"i64 {self._numbers[each]}, label %enter{self._numbers[each]}" for each in self._entries)
        self.lines += [f"switch {self.typed(self._wave['label'])}, label %never [{cases}]", "never:", "unreachable"]
        for label in self._entries:
            self.label(f"enter{self._numbers[label]}")
            with self.scope():
                self._go(None, label)
        for self._here, block in graph.blocks.items():
            self._block(block)

    def layout(self) -> CodeLayout:
        live: list[list[Name]] = [
            sorted((name for name in names if not isinstance(name, Shadow)), key=str)
            for names in (*self._flow.live.values(), self._flow.written)
        ]
        shadows = [each.size for name, each in self._registers.items() if isinstance(name, Shadow)]
        used = sum(each.size for each in self._registers.values())
        blocks = self._graph.blocks.values()
        return CodeLayout(
            self.lanes,
            list(self._numbers),
            self._entries,
            live,
            self._registers,
            self._sites,
            self._frame_size,
            shadows=range(used - sum(shadows), used),
            spare_size=self._spare_size + 8 * self.lanes,
            length=sum(block.steps for block in blocks),
            log_rows=sum(site.log_rows for site in self._sites if site.role is not None) + self._wave_barriers + 1,
        )

    # Registers

    def _hold_in_loops(self) -> dict[Label, dict[Name, HostVariable]]:
        """For each block of such a loop. A call would take the host's registers away."""
        found: dict[Label, dict[Name, HostVariable]] = {}
        for loop in sorted(map(self._flow.loop_at, self._flow.latches), key=len, reverse=True):
            blocks = [self._graph.blocks[label] for label in loop]
            if loop & found.keys() or any(block.accesses or block.state is not State.READY for block in blocks):
                continue
            live = set[Name]().union(*(self._flow.live[label] for label in loop))
            names = [name for name in self._registers if name in live and any(name in each.writes for each in blocks)]
            if sum(self._registers[name].size for name in names if self._registers[name].varies) <= _HELD_BYTES:
                held = {name: HostVariable(self, self.bind("poison", *self._registers[name][:2])) for name in names}
                found |= dict.fromkeys(loop, held)
        return found

    def read(self, term: Term) -> str:
        if term.primitive is Primitive.LOADED:
            return self.value(self.load(*self._loaded[term], term.dtype, term.varies))
        held = self._held.get(self._here, {}).get(term.parameter)
        return self.value(held.value if held else self._from_frame(term.parameter))

    def _from_frame(self, name: Name) -> Value:
        register = self._registers[name]
        return self.load(self._frame, register.offset, register.dtype, register.varies)

    def _write(self, name: Name, term: Term) -> None:
        register = self._registers[name]
        value = self.spread(term) if register.varies else term
        if held := self._held.get(self._here, {}).get(name):
            held.value = value
        else:
            self.store(self._frame, register.offset, value)

    def _hand_over(self, origin: Label | None, target: Label | None, live: set[Name]) -> None:
        """Between the frame and the host's registers, on the way from one block to another. None is outside."""
        before, after = (self._held.get(label or (), {}) for label in (origin, target))
        for name in [name for name in before if name in live and before is not after]:
            self.store(self._frame, self._registers[name].offset, before[name].value)
        for name in [name for name in after if name in live and before is not after]:
            after[name].value = self._from_frame(name)

    # Control flow

    def _go(self, origin: Label | None, target: Label) -> None:
        self._hand_over(origin, target, self._flow.live[target])
        self.jump(f"block{self._numbers[target]}")

    def _stop(self, label: Label | None, state: State) -> None:
        """The label that follows all others is that of a wave that has ended."""
        self._hand_over(self._here, None, self._flow.live[label] if label else set())
        self._wave["label"] = self._numbers[label] if label else len(self._numbers)
        self._wave["state"], self._wave["steps"] = state, self._steps.value
        self.finish()

    def _block(self, block: RecordedBlock) -> None:
        here, number = self._here, self._numbers[self._here]
        self.label(f"stuck{number}")
        with self.scope():
            self._stop(here, State.STUCK)
        self.label(f"block{number}")
        if block.state is State.STUCK:
            self.jump(f"stuck{number}")
            return
        with self.scope():
            if here in self._flow.latches:
                self._branch_out(self._steps.value >= self._wave["pause"], partial(self._stop, here, State.READY))
            self._body(block)
            self._steps.value += block.steps
            self._yield_if_polling(block)
            for condition, target in block.branches:
                self._branch_out(condition, partial(self._go, here, target))
            if block.state is not State.READY:
                self._stop(block.following, block.state)
            elif block.following:
                self._go(here, block.following)
            else:
                self.lines.append("unreachable")

    def _yield_if_polling(self, block: RecordedBlock) -> None:
        """A wave that may be waiting for another would only use up its steps. That may be in any work-group."""
        if any(access.role is Role.POLL for access in block.accesses):
            self._wave["pause"] = np.minimum(self._wave["pause"], self._steps.value + _PATIENCE // 4)
            self._wave["allowed"] = np.minimum(self._wave["allowed"], self._steps.value + _PATIENCE)

    def _branch_out(self, condition: Term, leave: Callable[[], None]) -> None:
        self.jump_if(~condition, otherwise := self.name())
        with self.scope():
            leave()
        self.label(otherwise)

    def _stop_if(self, condition: Value) -> None:
        self.jump_if(condition, f"stuck{self._numbers[self._here]}")

    # Instructions

    def _body(self, block: RecordedBlock) -> None:
        """What is live at its start must stay as it is for as long as the block may be given up."""
        needed, live, self._spare_used = self._flow.needed[self._here], self._flow.live[self._here], 0
        writes = {name: term for name, term in block.writes.items() if name in self._flow.live_after[self._here]}

        def outcome() -> list[Term]:
            return [*writes.values(), *(condition for condition, _ in block.branches)]

        finals: dict[Term, list[Name]] = {}
        for name, term in writes.items():
            finals.setdefault(term, []).extend([name] * (name not in live))
        for operation in block.operations:
            self._effects(operation, outcome)
            wanted = [each if each in needed else uncast(each) for each in operation.results]
            self._outline([uncast(each) for each in wanted if each in needed])
            for result, term in zip(operation.results, wanted, strict=True):
                if term in needed:
                    self.value(term)
                if result in finals and operation.lanes is not None:
                    self.doubts.restrict(result, operation.lanes)
                for name in finals.pop(result, ()):
                    self._use([result])
                    self._write(name, writes.pop(name))
        self._use(outcome())
        if self._doubt is not None and any(each.stores for each in block.operations):
            raise NotCompiled("it is too late to stop")
        self._check()
        for name, term in writes.items():
            self._write(name, term)

    def _outline(self, results: list[Term]) -> None:
        """If they take many terms, have a function compute them."""
        if outline := self.outlines.find(results, self.values):
            place = self._reserve(outline.size)
            for term, offset in outline.arguments.items():
                self.store(place, offset, term)
            self._use(outline.arguments)
            self._note_doubt(self.call(outline.name, place) != 0)
            for term, offset in outline.results.items():
                self.values[term] = self.value(self.load(place, offset, term.dtype, term.varies))

    def _use(self, terms: Collection[Term], lanes: Term | None = None) -> None:
        """Compute terms that must be right, by the next check, in some lanes."""
        for term in terms:
            self.value(term)
        if (doubt := self.doubts.of(terms)) is not None:
            self._note_doubt(doubt if lanes is None else doubt & lanes)

    def _note_doubt(self, lanes: Term) -> None:
        self._doubt = self.fixed(lanes if self._doubt is None else self._doubt | lanes)

    def _check(self) -> None:
        if (doubt := self._doubt) is not None:
            self._stop_if(ballot(doubt, self.lanes) != 0 if doubt.varies else doubt)
        self._doubt = None

    # Memory

    def _effects(self, operation: RecordedInstruction, outcome: Callable[[], list[Term]]) -> None:
        """Memory is not changed until all of its accesses are known to succeed, and the block's outcome to be right."""
        stores = []
        for effect in operation.effects:
            self._use(observed_by(effect), operation.lanes)
            if isinstance(effect, Guard):
                self._note_doubt(as_term(~effect.condition))
            elif isinstance(effect, GarbageUse):
                self._worker["has_used_garbage"] |= effect.condition
            elif isinstance(effect, WaveBarrier):
                self._wave_barriers += 1
                self.call("log_wave_barrier", self._worker.address)
            elif effect.record.data:
                self._check()
                stores.append(self._located(effect))
            else:
                self._check()
                self._located(effect)()
        if stores:
            self._use(self._before_atomics(outcome()))
            self._check()
            for store in stores:
                store()
            self.doubts.forget()

    def _before_atomics(self, terms: list[Term]) -> list[Term]:
        """The largest parts of some terms that do not wait for what an atomic finds."""
        waits: dict[Term, bool] = dict.fromkeys(self.values.keys() | self._loaded.keys(), False)
        parts: list[Term] = []

        def note(term: Term, *operands: bool) -> bool:
            parts.extend(each for each in term.operands if any(operands) and not waits[each])
            return any(operands) or term.primitive is Primitive.LOADED

        return [term for term in terms if not interpret(term, note, waits)] + parts

    def _reserve(self, size: int) -> Term:
        """Spare memory, for the rest of the block."""
        self._spare_used += align_up(size, 64)
        self._spare_size = max(self._spare_size, self._spare_used)
        return word(self._spare + (self._spare_used - align_up(size, 64)))

    def _located(self, access: SpaceAccess) -> Callable[[], None]:
        record, lanes = access.record, self.lanes
        site = Fields(self, SITE, self._site_table + len(self._sites) * SITE.itemsize)
        kind, shape = kind_of(record), (record.size, record.count, record.active is None)
        self._sites.append(AccessSite(record.instruction, access.space, kind, access.role, *shape))
        mask = word(1 if record.active is None else ballot(record.active, lanes))
        arguments = self._worker.address, site.address
        if not (record.address.varies or record.data or record.is_private):
            self._stop_if((host := self.call("locate_once", *arguments, record.address, mask)) == 0)
            return lambda: self._load_once(record, host)
        address = record.address.astype(np.uint64 if record.address.itemsize == 8 else np.uint32)
        offsets, values = (
            self._reserve(lanes * address.itemsize),
            self._reserve(lanes * record.size * (record.count + len(record.data) * bool(record.combine))),
        )
        self.store(offsets, 0, self.spread(address))
        reads = kind is not AccessKind.STORE
        self._stop_if(self.call(f"locate{address.itemsize}", *arguments, offsets, mask, reads) == 0)

        def perform() -> None:
            for element, term in enumerate(record.data, kind is AccessKind.ATOMIC):
                self.store(values, element * lanes * record.size, self.spread(term))
            if kind is AccessKind.ATOMIC:
                update(self, self._worker, site, record, offsets, values)
            else:
                self.call(f"{kind.name.lower()}{record.size}", *arguments, offsets, values)
            self._loaded.update((term, (values, n * lanes * record.size)) for n, term in enumerate(record.loaded))

        return perform

    def _load_once(self, record: RecordedAccess, host: Term) -> None:
        for element, term in enumerate(record.loaded):
            self.values[term] = self.value(self.load(host, element * record.size, term.dtype))


def _entries(graph: Graph, flow: Flow) -> list[Label]:
    resumed = (label for block in graph.blocks.values() if block.state is not State.READY for label in block.successors)
    entries = {next(iter(graph.blocks)), *graph.entries, *flow.latches, *resumed}
    waits = {block.following for block in graph.blocks.values() if block.state is State.AT_BARRIER}
    return [
        label
        for label, block in graph.blocks.items()
        if label in entries and (block.state is not State.STUCK or label in waits)
    ]


def _lay_out(graph: Graph, flow: Flow) -> tuple[dict[Name, FrameSlot], int]:
    """The largest come first, so that they are aligned, and the shadows last."""
    terms = {name: graph.register(name) for name in set[Name]().union(*flow.live.values(), *flow.live_after.values())}
    sizes = {name: term.itemsize * (graph.lanes if term.varies else 1) for name, term in terms.items()}
    registers, offset = {}, 0
    for name in sorted(terms, key=lambda name: (isinstance(name, Shadow), -sizes[name], str(name))):
        registers[name] = FrameSlot(terms[name].dtype, terms[name].varies, offset, sizes[name], name in flow.written)
        offset += sizes[name]
    return registers, align_up(offset, 64)
