"""Finding the leftmost, longest match, and what its captures hold."""

from collections.abc import Hashable, Iterator, Sequence
from typing import NamedTuple

from wavecheck.harness.filecheck.posix.nodes import (
    LINE_END,
    LINE_START,
    Anchor,
    BackReference,
    Either,
    Literal,
    Mark,
    Node,
    Repeat,
    RunOf,
    backward,
    forward,
)
from wavecheck.harness.filecheck.posix.window import Window

Captures = dict[Hashable, tuple[int, int]]

_FIRST_WIDTH = 96  # most matches are on the next line
_SCAN_WIDTH = 4096
_GREEDY_TRIES = 4
_NEWLINE = ord("\n")


class Found(NamedTuple):
    start: int
    end: int
    captures: Captures


def search(nodes: Sequence[Node], text: bytes, first: int, last: int, original: bytes | None = None) -> Found | None:
    """Search `text[first:last]`, whose ends count as line ends.

    An expression with back-references needs `original`: the text before its case was folded, which they compare.
    """
    if found := _greedily(nodes, text, first, last):
        return found
    window = Window(text, first, last)
    for start, ends in _candidates(nodes, window):
        if original is None:
            end = ends.bit_length() - 1
            return Found(window.base + start, window.base + end, _dissect(nodes, window, start, end))
        if found := _Backtracker(window, original).longest(nodes, start, ends):
            return found
    return None


def _lead(nodes: Sequence[Node]) -> bytes:
    """Text that every match starts with."""
    for node in nodes:
        if not isinstance(node, (Mark, Anchor)):
            return node.text if isinstance(node, Literal) else b""
    return b""


def _greedily(nodes: Sequence[Node], text: bytes, first: int, last: int) -> Found | None:
    """The common case. Without choices or repeated groups, a greedy match at the first possible place is the best."""
    lead, start = _lead(nodes), first - 1
    for _ in range(_GREEDY_TRIES):
        start = at = text.find(lead, start + 1, last)
        if start < 0:
            return None
        captures: Captures = {}
        could_give_back = False
        for node in nodes:
            if isinstance(node, Literal):
                if not text.startswith(node.text, at, last):
                    break
                at += len(node.text)
            elif isinstance(node, Mark):
                captures[node.name] = _marked(node, captures, at)
            elif isinstance(node, RunOf):
                if not (run := node.longest(text, at, last)):
                    break
                at, could_give_back = run.end(), True
            elif node is LINE_START or node is LINE_END:
                edge, beside = (first, at - 1) if node is LINE_START else (last, at)
                if at != edge and text[beside] != _NEWLINE:
                    break
            else:
                return None
        else:
            return Found(start, at, captures)
        if could_give_back:
            return None
    return None


def _candidates(nodes: Sequence[Node], window: Window) -> Iterator[tuple[int, int]]:
    """Each start from the left, with the set of its ends. The window moves along as needed."""
    position, width, lead = window.first, _FIRST_WIDTH, _lead(nodes)
    while (position := window.text.find(lead, position, window.last)) >= 0:
        window.move(position, width)
        for start in _starts(nodes, window, try_base=bool(lead)):
            if 1 << start & window.beyond:
                position, width = position + start, min(width * 2, _SCAN_WIDTH)
                break
            ends = forward(nodes, window, 1 << start)
            if ends & window.beyond:
                position, width = position + start, width * 2
                break
            if ends:
                yield start, ends
        else:
            if not window.beyond:
                return
            position += window.size


def _starts(nodes: Sequence[Node], window: Window, try_base: bool) -> Iterator[int]:
    if try_base:
        yield 0
    starts = backward(nodes, window, window.everywhere()) & ~int(try_base)
    while starts:
        lowest = starts & -starts
        yield lowest.bit_length() - 1
        starts ^= lowest


def _dissect(nodes: Sequence[Node], window: Window, position: int, end: int) -> Captures:
    """POSIX's rule: from left to right, each part takes all that it can while the rest still matches."""
    captures: Captures = {}
    if Mark not in map(type, nodes):
        return captures
    viable = [1 << end]
    for node in nodes[:0:-1]:
        viable.append(node.backward(window, viable[-1]))
    for node in nodes:
        ends = viable.pop()
        if isinstance(node, Mark):
            captures[node.name] = _marked(node, captures, window.base + position)
        else:
            position = (ends if ends.bit_count() == 1 else ends & node.forward(window, 1 << position)).bit_length() - 1
    return captures


def _marked(mark: Mark, captures: Captures, offset: int) -> tuple[int, int]:
    return (captures[mark.name][0] if mark.closes else offset), offset


class _Backtracker:
    """Tries one way to match after another, greedy ones first."""

    def __init__(self, window: Window, original: bytes) -> None:
        self.window, self.original = window, original

    def longest(self, nodes: Sequence[Node], start: int, possible_ends: int) -> Found | None:
        best, base = None, self.window.base
        for end, captures in self._sequence(nodes, 0, start, {}):
            if best is None or base + end > best.end:
                best = Found(base + start, base + end, captures)
            if end == possible_ends.bit_length() - 1:
                break
        return best

    def _sequence(self, nodes: Sequence[Node], index: int, at: int, held: Captures) -> Iterator[tuple[int, Captures]]:
        if index == len(nodes):
            yield at, held
            return
        for end, captures in self._node(nodes[index], at, held):
            self.window.spend()
            yield from self._sequence(nodes, index + 1, end, captures)

    def _node(self, node: Node, at: int, held: Captures) -> Iterator[tuple[int, Captures]]:
        window = self.window
        if isinstance(node, Mark):
            yield at, {**held, node.name: _marked(node, held, window.base + at)}
        elif isinstance(node, BackReference):
            if node.name in held:
                wanted = self.original[slice(*held[node.name])]
                if self.original.startswith(wanted, window.base + at, window.last):
                    yield at + len(wanted), held
        elif isinstance(node, Either):
            for branch in node.branches:
                yield from self._sequence(branch, 0, at, held)
        elif isinstance(node, Repeat):
            yield from self._repeat(node, 0, at, held)
        else:
            ends = node.forward(window, 1 << at) & ~window.beyond
            while ends:
                yield (end := ends.bit_length() - 1), held
                ends ^= 1 << end

    def _repeat(self, node: Repeat, rounds: int, at: int, held: Captures) -> Iterator[tuple[int, Captures]]:
        if rounds < node.most:
            for end, captures in self._sequence(node.body, 0, at, held):
                if end > at or rounds < node.least:
                    yield from self._repeat(node, rounds + 1, end, captures)
        if rounds >= node.least:
            yield at, held
