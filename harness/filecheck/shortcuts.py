"""Where the search for each directive of a DAG group can start, and still find what one from the top would.

FileCheck searches from the top each time, which takes quadratic time.
"""

from collections import defaultdict
from collections.abc import Hashable, Iterator, Sequence

from wavecheck.harness.filecheck.directives import Directive
from wavecheck.harness.filecheck.posix.nodes import Anchor, Literal, Mark, Node, OneOf, RunOf
from wavecheck.harness.filecheck.variables import Values

_SCANS_AN_INDEX = 200  # passes of `bytes.find` that cost as much as indexing does
_KEY_LENGTH = 4


class Shortcuts:
    def __init__(self, group: Sequence[Directive], data: bytes, start: int, end: int, ignore_case: bool) -> None:
        self.group, self.data, self.start, self.end, self.ignore_case = group, data, start, end, ignore_case
        self.resume: dict[Hashable, int] = {}  # by expression: all its matches before this are taken for good
        self._first: dict[bytes, int] = {}
        self._scanned = 0
        self._is_indexed = False

    def plan(self, directive: Directive, values: Values) -> tuple[Hashable, int]:
        """A key that equal expressions share, and where to start."""
        pattern, nodes = directive.pattern, self._nodes(directive, values)
        texts = tuple(node.text if isinstance(node, Literal) else None for node in nodes)
        key = pattern if isinstance(pattern, bytes) else (pattern.spelling, texts)
        if key not in self.resume:
            needed = max(map(self._first_occurrence, _on_the_first_line(nodes)), default=self.start)
            self.resume[key] = max(self.data.rfind(b"\n", self.start, needed) + 1, self.start)
        return key, self.resume[key]

    def _nodes(self, directive: Directive, values: Values) -> list[Node]:
        pattern = directive.pattern
        if isinstance(pattern, bytes):
            return [Literal(pattern.lower() if self.ignore_case else pattern)]
        return pattern.bind([substitution.value(values) for substitution in pattern.substitutions])

    def _first_occurrence(self, text: bytes) -> int:
        if not self._is_indexed and self._scanned > _SCANS_AN_INDEX * (self.end - self.start):
            self._index()
        if text not in self._first:
            self._first[text] = max(self.data.find(text, self.start, self.end), self.start)
            self._scanned += self._first[text] - self.start
        return self._first[text]

    def _index(self) -> None:
        """All the group's fixed strings, in one pass."""
        texts = (text for each in self.group for text in _on_the_first_line(self._nodes(each, {})))
        wanted = {text for text in texts if len(text) >= _KEY_LENGTH}
        lengths = defaultdict(set)
        for text in wanted:
            lengths[text[:_KEY_LENGTH]].add(len(text))
        data, lengths_for = self.data, lengths.get
        for at in range(self.start, self.end):
            for length in lengths_for(data[at : at + _KEY_LENGTH], ()):
                if (text := data[at : at + length]) in wanted:
                    self._first.setdefault(text, at)
        self._is_indexed = True


def _on_the_first_line(nodes: Sequence[Node]) -> Iterator[bytes]:
    """Fixed strings that every match has on the line where it starts."""
    for node in nodes:
        if isinstance(node, Literal) and b"\n" not in node.text:
            yield node.text
        elif isinstance(node, OneOf | RunOf):
            if node.table[ord("\n")] == ord("1"):
                return
        elif not isinstance(node, Mark | Anchor):
            return
