"""Adds to a graph what tells whether a wave has used the garbage that its registers start with.

If none has, no other garbage could change the result, and the launch need not run again. A masked write keeps garbage
in the other lanes, which is no use of it. So each such register gets a `Shadow`, with its lanes that still hold some.
"""

from collections.abc import Iterable
from dataclasses import replace
from functools import reduce
from operator import or_

from wavecheck.backends.jit.flow import Flow
from wavecheck.backends.jit.graph import (
    GarbageUse,
    Graph,
    Label,
    Name,
    RecordedBlock,
    RecordedInstruction,
    Shadow,
    observed_by,
)
from wavecheck.backends.jit.outlines import uncast
from wavecheck.backends.simt.cross_lane import ballot
from wavecheck.backends.simt.memory import UNSIGNED
from wavecheck.backends.simt.terms import Primitive, Term, Value, as_term, variable


def with_garbage_uses(graph: Graph) -> Graph:
    flow, start = Flow(graph), next(iter(graph.blocks))
    suspects: dict[Label, set[Name]] = {label: set() for label in graph.blocks}
    pending = [(start, {name for name in flow.live[start] if graph.holds_garbage(name)})]
    while pending:
        label, names = pending.pop()
        if new := names & flow.live[label] - suspects[label]:
            suspects[label] |= new
            writes = graph.blocks[label].writes
            kept = {name for name in new if name not in writes or _keeps(writes[name], name)}
            pending += [(successor, kept) for successor in graph.blocks[label].successors]
    blocks = {
        label: _Tracker(graph, suspects[label], flow.needed[label]).add_to(block, suspects, flow.live_after[label])
        for label, block in graph.blocks.items()
    }

    def register(name: Name) -> Term:
        return _shadow(graph, name) if isinstance(name, Shadow) else graph.register(name)

    return graph._replace(blocks=blocks, register=register)


def _shadow(graph: Graph, name: Name) -> Term:
    return variable(name, UNSIGNED[graph.lanes // 8], varies=False)


def _keeps(term: Term, name: Name) -> bool:
    """Whether it is the register's old value, but for some masked writes."""
    while term.primitive is Primitive.SELECT:
        term = term.operands[2]
    return term.primitive is Primitive.INPUT and term.parameter == name


class _Tracker:
    """For one block."""

    def __init__(self, graph: Graph, suspects: set[Name], needed: set[Term]) -> None:
        self._graph, self._suspects, self._needed = graph, suspects, needed
        self._seen: set[Term] = set()
        self._garbage: dict[Term, Value] = {}  # the lanes in which a term is garbage, or None
        self._uses: dict[tuple[Term, Term | None], Value] = {}

    def add_to(self, block: RecordedBlock, suspects: dict[Label, set[Name]], live: set[Name]) -> RecordedBlock:
        writes, after = dict(block.writes), set[Name]().union(*(suspects[each] for each in block.successors))
        for operation in block.operations:
            observed = [term for effect in operation.effects for term in observed_by(effect)]
            self._use(observed, operation.lanes)
            for result in operation.results:
                self._visit(result if result in self._needed else uncast(result), operation.lanes)
        self._use((condition for condition, _ in block.branches), None)
        for name in live & writes.keys():
            self._visit(writes[name], None)
            if not _keeps(writes[name], name):
                self._use([writes[name]], None)
        for name in after:
            left = self._lanes_of(writes[name]) if name in writes and _keeps(writes[name], name) else None
            if name in writes or name not in self._suspects:
                writes[Shadow(name)] = as_term(UNSIGNED[self._graph.lanes // 8].type(0) if left is None else left)
        uses = (
            [RecordedInstruction([GarbageUse(reduce(or_, self._uses.values()) != 0)], (), None)] if self._uses else []
        )
        return replace(block, operations=[*block.operations, *uses], writes=writes)

    def _lanes_of(self, term: Term) -> Value:
        if term not in self._garbage:
            lanes = None
            if term.primitive is Primitive.INPUT and term.parameter in self._suspects:
                lanes = _shadow(self._graph, Shadow(term.parameter))
            elif term.primitive is Primitive.SELECT and (before := self._lanes_of(term.operands[2])) is not None:
                lanes = before & ~ballot(term.operands[0], self._graph.lanes)
            self._garbage[term] = lanes
        return self._garbage[term]

    def _use(self, terms: Iterable[Term], lanes: Term | None) -> None:
        for term in terms:
            self._visit(term, lanes)
            if (garbage := self._lanes_of(term)) is not None:
                self._uses[term, lanes] = garbage if lanes is None else garbage & ballot(lanes, self._graph.lanes)

    def _visit(self, root: Term, lanes: Term | None) -> None:
        """Note the uses within a term that counts in some lanes."""
        pending, new = [root], []
        while pending:
            if (term := pending.pop()) in self._needed and term not in self._seen:
                self._seen.add(term)
                new.append(term)
                pending += term.operands
        for term in new:
            if term.primitive is Primitive.SELECT:
                self._use(term.operands[:1], lanes)
                self._use(term.operands[1:2], term.operands[0])
            else:
                self._use(term.operands, None if term.primitive is Primitive.SHUFFLE else lanes)
