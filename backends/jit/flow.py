"""What a graph's shape tells: its loops, and which registers and terms matter where."""

from collections import defaultdict
from collections.abc import Callable, Iterable

from wavecheck.backends.jit.graph import Graph, Label, Name, State, reach
from wavecheck.backends.simt.terms import Term


class Flow:
    def __init__(self, graph: Graph) -> None:
        self.graph, blocks = graph, graph.blocks
        self.predecessors: dict[Label, list[Label]] = defaultdict(list)
        for label, block in blocks.items():
            for successor in block.successors:
                self.predecessors[successor].append(label)
        self.written = {name for block in blocks.values() for name in block.writes}
        self.live: dict[Label, set[Name]] = {label: set() for label in blocks}  # at the start of each block
        self.live_after: dict[Label, set[Name]] = {label: set() for label in blocks}
        self.needed: dict[Label, set[Term]] = {label: set() for label in blocks}
        self._find_live()
        self.latches = self._find_latches()  # by the header of their loop

    def _find_live(self) -> None:
        """A register is live only if something that is observed depends on it. So the old value that a masked write
        keeps is dead, unless another block reads the result."""
        pending: list[tuple[Label, set[Name]]] = []  # what has been found to be live after a block

        def note(label: Label, names: set[Name]) -> None:
            if new := names - self.live[label]:
                self.live[label] |= new
                pending.extend((each, new) for each in self.predecessors[label])

        for label, block in self.graph.blocks.items():
            needs = self.written if block.needs is None else self.written & block.needs
            note(label, reach(block.observed(), self.needed[label]) | needs)
            if block.state is State.ENDED and self.graph.keeps_registers:
                pending.append((label, self.written))
        while pending:
            label, names = pending.pop()
            writes, new = self.graph.blocks[label].writes, names - self.live_after[label]
            self.live_after[label] |= new
            read = reach((writes[name] for name in new if name in writes), self.needed[label])
            note(label, read | new - writes.keys())

    def _find_latches(self) -> dict[Label, list[Label]]:
        """Every cycle has a header."""
        blocks, latches, seen = self.graph.blocks, defaultdict(list), set()
        for root in blocks:
            path = {} if root in seen else {root: iter(blocks[root].successors)}
            while path:
                seen.add(last := next(reversed(path)))
                if (successor := next(path[last], None)) is None:
                    del path[last]
                elif successor in path:
                    latches[successor].append(last)
                elif successor not in seen:
                    path[successor] = iter(blocks[successor].successors)
        return dict(latches)

    def loop_at(self, header: Label) -> set[Label]:
        behind = _closure(self.latches[header], lambda label: () if label == header else self.predecessors[label])
        return behind & _closure([header], lambda label: behind.intersection(self.graph.blocks[label].successors))


def _closure(labels: Iterable[Label], neighbours: Callable[[Label], Iterable[Label]]) -> set[Label]:
    found, pending = set(), list(labels)
    while pending:
        if (label := pending.pop()) not in found:
            found.add(label)
            pending += neighbours(label)
    return found
