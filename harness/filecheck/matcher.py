"""Matching directives against input, in FileCheck's order, with a record of every attempt."""

import re
from bisect import bisect_right
from collections.abc import Iterator, Sequence
from enum import Enum, auto
from functools import cached_property
from itertools import accumulate, groupby
from typing import NamedTuple

from wavecheck.backends.errors import InputError, Place
from wavecheck.harness.filecheck.directives import CheckFile, CheckKind, Directive
from wavecheck.harness.filecheck.numeric import variables_in
from wavecheck.harness.filecheck.pattern import Pattern
from wavecheck.harness.filecheck.posix.search import Captures, search
from wavecheck.harness.filecheck.posix.window import STEP_LIMIT, TooCostly
from wavecheck.harness.filecheck.shortcuts import Shortcuts
from wavecheck.harness.filecheck.variables import PatternError

MOST_DISCARDS = 2_000_000

_LINE_BREAK = re.compile(rb"\n\r|\r\n|[\r\n]")


class MatchOutcome(Enum):
    MATCHED = auto()
    DISCARDED = auto()  # a DAG match that overlaps an earlier one
    ABSENT = auto()  # as a NOT directive wants
    MISSING = auto()
    FORBIDDEN = auto()
    WRONG_LINE = auto()
    INVALID = auto()  # a substitution has no value

    @property
    def is_failure(self) -> bool:
        return self not in (MatchOutcome.MATCHED, MatchOutcome.DISCARDED, MatchOutcome.ABSENT)


class Attempt(NamedTuple):
    """One search. `start` and `end` bound the match, or else all that was searched."""

    directive: Directive
    outcome: MatchOutcome
    start: int
    end: int
    substituted: Sequence[bytes | None] = ()
    captures: Captures | None = None
    faults: Sequence[PatternError] = ()
    repetition: int = 1
    other: tuple[int, int] = (0, 0)  # what a discarded match overlaps, or what a match on the wrong line skipped


class Input:
    """The text to check, as directives see it: LF line ends, and one space for a run of blanks unless strict."""

    def __init__(self, data: bytes, path: str, strict_whitespace: bool) -> None:
        data = data.replace(b"\r\n", b"\n")
        self.data = data if strict_whitespace else re.sub(b"  +", b" ", data.replace(b"\t", b" "))
        self.path = path

    @cached_property
    def lines(self) -> list[bytes]:
        return self.data.split(b"\n")

    @cached_property
    def _line_starts(self) -> list[int]:
        return [0, *accumulate(len(line) + 1 for line in self.lines)]

    def place(self, offset: int) -> Place:
        line = bisect_right(self._line_starts, offset)
        text = self.lines[line - 1].decode(errors="surrogateescape")
        return Place(self.path, line, offset - self._line_starts[line - 1] + 1, text)


class Match(NamedTuple):
    directive: Directive
    text: str
    place: Place


class Report(NamedTuple):
    passed: bool
    attempts: list[Attempt]
    input: Input

    def matches(self) -> list[Match]:
        """The text that each positive directive matched, in the order of the check file."""
        spans = {
            (attempt.directive.place, attempt.start, attempt.end): attempt.directive  # a label is matched twice
            for attempt in self.attempts
            if attempt.outcome is MatchOutcome.MATCHED and attempt.directive.kind is not CheckKind.END
        }
        return [
            Match(
                spans[place, start, end], self.input.data[start:end].decode(errors="replace"), self.input.place(start)
            )
            for place, start, end in sorted(spans)
        ]

    def failures(self) -> list[Attempt]:
        return [attempt for attempt in self.attempts if attempt.outcome.is_failure]


def match_checks(checks: CheckFile, data: bytes, path: str = "<stdin>") -> Report:
    """Raises InputError for a pattern that takes too many steps."""
    text = Input(data, path, checks.options.strict_whitespace)
    matcher = _Matcher(checks, text.data)
    return Report(matcher.run(), matcher.attempts, text)


def _redefines_its_input(directive: Directive) -> bool:
    """As `[[#N:]] [[#N+1]]` may, which makes each of its searches another one."""
    pattern = directive.pattern
    if isinstance(pattern, bytes) or not (pattern.definitions and pattern.substitutions):
        return False
    used = (variable.name for each in pattern.substitutions for variable in variables_in(each.expression))
    return not pattern.definitions.keys().isdisjoint(used)


class _Failed(Exception):
    """The rest of the block is not tried."""


class _Matcher:
    def __init__(self, checks: CheckFile, data: bytes) -> None:
        self.directives, self.options = checks.directives, checks.options
        self.original = data
        self.data = data.lower() if self.options.ignore_case else data
        self.values = dict(checks.values)
        self.attempts: list[Attempt] = []
        self.discards = 0
        self.defined = set(self.values)  # since the last label

    def run(self) -> bool:
        """Labels cut the input into blocks first. A failure in one block does not stop the others."""
        passed, start = True, 0
        for number, block in enumerate(self._blocks()):
            end = len(self.data)
            if block[-1].kind is CheckKind.LABEL:
                try:
                    end = self._expect(block[-1], start, end).end
                except _Failed:
                    return False
            if number and self.options.enable_var_scope:
                self._forget_locals()
            try:
                self._match_block(block, start, end)
            except _Failed:
                passed = False
            start = end
        return passed

    def _forget_locals(self) -> None:
        while self.defined:
            if not (name := self.defined.pop()).startswith("$"):
                del self.values[name]

    def _blocks(self) -> Iterator[list[Directive]]:
        first = 0
        for last, directive in enumerate(self.directives, 1):
            if directive.kind is CheckKind.LABEL or last == len(self.directives):
                yield self.directives[first:last]
                first = last

    def _match_block(self, block: list[Directive], position: int, end: int) -> None:
        unordered: list[Directive] = []
        for directive in block:
            kind = directive.kind
            if kind is CheckKind.NOT or kind is CheckKind.DAG:
                unordered.append(directive)
                continue
            if unordered:
                position, unordered = self._match_unordered(unordered, position, end)
            first = last = self._expect(directive, position, end)
            for repetition in range(2, directive.repetitions + 1):
                previous, last = last, self._expect(directive, last.end, end, repetition)
                if last._replace(repetition=previous.repetition) == previous:
                    break  # every further repetition would be this same empty match
            if kind is CheckKind.NEXT or kind is CheckKind.EMPTY or kind is CheckKind.SAME:
                self._expect_line(first, position, breaks=int(kind is not CheckKind.SAME))
            if unordered:
                self._forbid(unordered, position, first.start)
                unordered = []
            position = last.end

    def _match_unordered(self, directives: list[Directive], start: int, end: int) -> tuple[int, list[Directive]]:
        """Match groups of DAG directives. Returns where the last ends, and the NOT directives after it."""
        forbidden: list[Directive] = []
        for kind, group in groupby(directives, lambda directive: directive.kind):
            if kind is CheckKind.NOT:
                forbidden = list(group)
                continue
            spans = self._match_group(list(group), start, end)
            self._forbid(forbidden, start, min(span[0] for span in spans))
            start, forbidden = max(span[1] for span in spans), []
        return start, forbidden

    def _match_group(self, group: list[Directive], start: int, end: int) -> list[tuple[int, int]]:
        """A failure, and all that -vv shows, is told as a search from the top meets it."""
        spans: list[tuple[int, int]] = []
        shortcuts = Shortcuts(group, self.data, start, end, self.options.ignore_case)
        for directive in group:
            if not (self.options.vv or _redefines_its_input(directive)):
                key, resumed = shortcuts.plan(directive, self.values)
                try:
                    shortcuts.resume[key] = self._match_dag(directive, spans, resumed, end)
                    continue
                except _Failed:
                    self.attempts.pop()
            self._match_dag(directive, spans, start, end)
        return spans

    def _match_dag(self, directive: Directive, spans: list[tuple[int, int]], start: int, end: int) -> int:
        """Add the first match that overlaps none of `spans`, which are in order.

        Returns where the same search can start next time. A discarded match that began before the span that it
        overlaps may meet another span first by then, and lead elsewhere.
        """
        index, settled, is_settled = 0, start, True
        while True:
            found = self._expect(directive, start, end)
            if self.options.allow_deprecated_dag_overlap:
                spans.append((found.start, found.end))
                return settled
            index = bisect_right(spans, found.start, index, key=lambda span: span[1])
            if index == len(spans) or spans[index][0] >= found.end:
                spans.insert(index, (found.start, found.end))
                return settled
            is_settled &= spans[index][0] <= found.start or isinstance(directive.pattern, bytes)
            settled = spans[index][1] if is_settled else settled
            self.attempts.pop()
            self.discards += 1
            if self.discards > MOST_DISCARDS + 2 * len(self.directives):
                raise InputError(
                    f"{directive.name}: gave up after {MOST_DISCARDS} overlapping matches", directive.place
                )
            if self.options.vv:  # these can outnumber the directives many times over
                self.attempts.append(found._replace(outcome=MatchOutcome.DISCARDED, other=spans[index]))
            start, index = spans[index][1], index + 1

    def _expect(self, directive: Directive, start: int, end: int, repetition: int = 1) -> Attempt:
        attempt = self._find(directive, start, end)
        if repetition > 1:
            attempt = attempt._replace(repetition=repetition)
        self.attempts.append(attempt)
        if attempt.outcome is not MatchOutcome.MATCHED:
            raise _Failed
        return attempt

    def _expect_line(self, found: Attempt, previous_end: int, breaks: int) -> None:
        if len(_LINE_BREAK.findall(self.data, previous_end, found.start)) != breaks:
            self.attempts[-1] = found._replace(outcome=MatchOutcome.WRONG_LINE, other=(previous_end, found.start))
            raise _Failed

    def _forbid(self, directives: list[Directive], start: int, end: int) -> None:
        inverse = {MatchOutcome.MATCHED: MatchOutcome.FORBIDDEN, MatchOutcome.MISSING: MatchOutcome.ABSENT}
        failed = False
        for directive in directives:
            attempt = self._find(directive, start, end)
            failed |= attempt.outcome is not MatchOutcome.MISSING
            if attempt.outcome is not MatchOutcome.MISSING or self.options.vv:
                self.attempts.append(attempt._replace(outcome=inverse.get(attempt.outcome, attempt.outcome)))
        if failed:
            raise _Failed

    def _find(self, directive: Directive, start: int, end: int) -> Attempt:
        pattern = directive.pattern
        if isinstance(pattern, Pattern):
            return self._find_pattern(directive, pattern, start, end)
        if pattern:
            found = self.data.find(pattern.lower() if self.options.ignore_case else pattern, start, end)
        elif directive.kind is CheckKind.END:
            found = end
        else:
            found = self.data.find(b"\n\n", start, end) + 1 or (end if self.data.endswith(b"\n", start, end) else -1)
        if found < 0:
            return Attempt(directive, MatchOutcome.MISSING, start, end)
        return Attempt(directive, MatchOutcome.MATCHED, found, found + len(pattern))

    def _find_pattern(self, directive: Directive, pattern: Pattern, start: int, end: int) -> Attempt:
        substituted = [substitution.value(self.values) for substitution in pattern.substitutions]
        if None in substituted:
            faults = [fault for substitution in pattern.substitutions for fault in substitution.faults(self.values)]
            return Attempt(directive, MatchOutcome.INVALID, start, end, substituted, faults=faults)
        if not pattern.spelling and not any(substituted):  # an empty expression is invalid, and matches nothing
            return Attempt(directive, MatchOutcome.MISSING, start, end, substituted)
        try:
            found = search(
                pattern.bind(substituted), self.data, start, end, self.original if pattern.refers_back else None
            )
        except (TooCostly, RecursionError):
            message = f"{directive.name}: pattern is too costly: gave up after {STEP_LIMIT} steps of matching"
            raise InputError(message, directive.place) from None
        if found is None:
            return Attempt(directive, MatchOutcome.MISSING, start, end, substituted)
        for name, format in pattern.definitions.items():
            text = self.original[slice(*found.captures.get(name, (0, 0)))]
            self.values[name] = text if format is None else format.read(text)
            self.defined.add(name)
        return Attempt(
            directive, MatchOutcome.MATCHED, found.start, found.end, substituted or (), found.captures or None
        )
