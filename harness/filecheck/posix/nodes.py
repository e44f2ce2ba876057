"""The parts of an expression, each a function on sets of positions."""

import re
import string
from collections.abc import Callable, Hashable, Sequence

from wavecheck.harness.filecheck.posix.window import Window, byte_table

_NEWLINE = byte_table(b"\n")
_WORD = byte_table(f"{string.ascii_letters}{string.digits}_".encode())


class Node:
    __slots__ = ()

    def forward(self, window: Window, starts: int) -> int:
        """Where a match can end, if it begins at one of `starts`."""
        raise NotImplementedError

    def backward(self, window: Window, ends: int) -> int:
        """Where a match can begin, if it stops at one of `ends`."""
        raise NotImplementedError


def forward(nodes: Sequence[Node], window: Window, positions: int) -> int:
    for node in nodes:
        if not positions:
            break
        positions = node.forward(window, positions)
    return positions


def backward(nodes: Sequence[Node], window: Window, positions: int) -> int:
    for node in reversed(nodes):
        if not positions:
            break
        positions = node.backward(window, positions)
    return positions


class Literal(Node):
    __slots__ = ("text",)

    def __init__(self, text: bytes) -> None:
        self.text = text

    def forward(self, window: Window, starts: int) -> int:
        return self._occurring(window, starts) << len(self.text)

    def backward(self, window: Window, ends: int) -> int:
        return self._occurring(window, ends >> len(self.text))

    def _occurring(self, window: Window, starts: int) -> int:
        if starts < 0 or starts.bit_count() > 4:
            return starts & window.occurrences(self.text)
        untried = starts & ~window.beyond
        while untried:  # a few comparisons cost less than a mask
            offset = untried.bit_length() - 1
            untried ^= 1 << offset
            if not window.text.startswith(self.text, window.base + offset, window.last):
                starts ^= 1 << offset
        return starts


class OneOf(Node):
    """One byte of a set."""

    __slots__ = ("members", "table")

    def __init__(self, members: bytes) -> None:
        self.members, self.table = members, byte_table(members)

    def forward(self, window: Window, starts: int) -> int:
        return (starts & window.before(self.table)) << 1

    def backward(self, window: Window, ends: int) -> int:
        return ends >> 1 & window.before(self.table)


class RunOf(Node):
    """At least `least` bytes of a set, where `least` is 0 or 1."""

    __slots__ = ("least", "longest", "table")

    def __init__(self, members: bytes, least: int) -> None:
        self.table, self.least = byte_table(members), least
        self.longest = re.compile(b"[%b]%b" % (re.escape(members), b"+" if least else b"*")).match

    def forward(self, window: Window, starts: int) -> int:
        members = window.before(self.table)
        if self.least:
            starts = (starts & members) << 1
        return ((starts & members) + members) ^ members | starts  # the carry ripples to the end of each run

    def backward(self, window: Window, ends: int) -> int:
        members, stride = window.before(self.table), 1
        if self.least:
            ends = ends >> 1 & members
        while (wider := ends | ends >> stride & members) != ends:
            ends, members, stride = wider, members & members >> stride, stride * 2
        return ends


class Anchor(Node):
    __slots__ = ("positions",)

    def __init__(self, positions: Callable[[Window], int]) -> None:
        self.positions = positions

    def forward(self, window: Window, starts: int) -> int:
        return starts & (self.positions(window) | window.beyond)

    def backward(self, window: Window, ends: int) -> int:
        return self.forward(window, ends)


LINE_START = Anchor(lambda window: window.after(_NEWLINE) | window.region_start())
LINE_END = Anchor(lambda window: window.before(_NEWLINE) | window.region_end())
WORD_START = Anchor(lambda window: window.before(_WORD) & ~window.after(_WORD))
WORD_END = Anchor(lambda window: window.after(_WORD) & ~window.before(_WORD))


class Mark(Node):
    """The start or the end of a capture."""

    __slots__ = ("closes", "name")

    def __init__(self, name: Hashable, closes: bool) -> None:
        self.name, self.closes = name, closes

    def forward(self, window: Window, starts: int) -> int:
        return starts

    def backward(self, window: Window, ends: int) -> int:
        return ends


def captured(name: Hashable, body: Sequence[Node]) -> list[Node]:
    return [Mark(name, closes=False), *body, Mark(name, closes=True)]


class Either(Node):
    __slots__ = ("branches",)

    def __init__(self, branches: Sequence[Sequence[Node]]) -> None:
        self.branches = branches

    def forward(self, window: Window, starts: int) -> int:
        ends = 0
        for branch in self.branches:
            ends |= forward(branch, window, starts)
        return ends

    def backward(self, window: Window, ends: int) -> int:
        starts = 0
        for branch in self.branches:
            starts |= backward(branch, window, ends)
        return starts


class Repeat(Node):
    __slots__ = ("body", "least", "most")

    def __init__(self, body: Sequence[Node], least: int, most: float) -> None:
        self.body, self.least, self.most = body, least, most

    def forward(self, window: Window, starts: int) -> int:
        return self._iterate(forward, window, starts)

    def backward(self, window: Window, ends: int) -> int:
        return self._iterate(backward, window, ends)

    def _iterate(self, step: Callable[[Sequence[Node], Window, int], int], window: Window, fresh: int) -> int:
        reached = rounds = 0
        while fresh:
            if rounds >= self.least:
                reached |= fresh | (window.beyond if fresh & window.beyond else 0)
            if rounds == self.most:
                break
            window.spend()
            fresh = step(self.body, window, fresh) & ~reached
            rounds += 1
        return reached


class BackReference(Node):
    """The text of an earlier capture. As a set of positions it is the capture's expression, which admits too much."""

    __slots__ = ("body", "name")

    def __init__(self, name: Hashable, body: Sequence[Node]) -> None:
        self.name, self.body = name, body

    def forward(self, window: Window, starts: int) -> int:
        window.spend()
        return forward(self.body, window, starts)

    def backward(self, window: Window, ends: int) -> int:
        window.spend()
        return backward(self.body, window, ends)
