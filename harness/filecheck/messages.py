"""Errors, remarks and notes, worded and laid out as FileCheck's are."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from wavecheck.backends.errors import Place
from wavecheck.harness.filecheck.directives import CheckKind
from wavecheck.harness.filecheck.matcher import Attempt, Input, MatchOutcome
from wavecheck.harness.filecheck.notes import Finding, paint

_SEVERITY_COLORS = {"error": "red", "remark": "blue", "note": "black"}
_FOUND = (MatchOutcome.MATCHED, MatchOutcome.DISCARDED, MatchOutcome.FORBIDDEN, MatchOutcome.WRONG_LINE)


class Message(NamedTuple):
    severity: str
    text: str
    place: Place | None
    width: int = 0  # of the underline

    def render(self, color: bool) -> str:
        place = self.place
        origin = paint(f"{place or 'wavecheck'}: ", "bold", color)
        severity = paint(f"{self.severity}: ", _SEVERITY_COLORS[self.severity], color)
        heading = f"{origin}{severity}{paint(self.text, 'bold', color)}\n"
        if place is None or not place.column:
            return heading
        line = place.text.expandtabs()
        if not line.isascii():  # the columns on screen are not known
            return f"{heading}{line}\n"
        start, past, end = (len(place.text[: place.column - 1 + more].expandtabs()) for more in (0, 1, self.width))
        underline = " " * start + ("^" * max(past - start, 1)).ljust(end - start, "~")
        return f"{heading}{line}\n{paint(underline, 'green', color)}\n"


def messages(finding: Finding, text: Input, remarks: bool) -> Iterator[Message]:
    """Without `remarks`, good matches are left for the annotated input to show."""
    attempt = finding.attempt
    if remarks or (attempt.outcome.is_failure and attempt.outcome is not MatchOutcome.WRONG_LINE):
        yield from _search_messages(finding, text)
    if attempt.outcome is MatchOutcome.WRONG_LINE:
        yield from _wrong_line_messages(attempt, text)
    if attempt.outcome is MatchOutcome.DISCARDED and remarks:
        yield _note("match discarded, overlaps earlier DAG match here", text, *attempt.other)


def _search_messages(finding: Finding, text: Input) -> Iterator[Message]:
    attempt, directive = finding.attempt, finding.attempt.directive
    for fault in attempt.faults:
        yield Message("error", fault.message, directive.place_at(fault.offset))
    if attempt.outcome is not MatchOutcome.INVALID:
        found = attempt.outcome in _FOUND
        wanted = "excluded" if directive.kind is CheckKind.NOT else "expected"
        summary = f"{directive.name}: {wanted} string {'found' if found else 'not found'} in input"
        if directive.repetitions > 1:
            summary += f" ({attempt.repetition} out of {directive.repetitions})"
        yield Message("error" if found == (directive.kind is CheckKind.NOT) else "remark", summary, directive.place)
        yield (
            _note("found here", text, attempt.start, attempt.end)
            if found
            else _note("scanning from here", text, attempt.start)
        )
    for note in finding.notes:
        yield _note(note.text, text, note.start, note.end)
    if finding.near_miss is not None:
        yield _note("possible intended match here", text, finding.near_miss)


def _wrong_line_messages(attempt: Attempt, text: Input) -> Iterator[Message]:
    directive, (previous_end, start) = attempt.directive, attempt.other
    first_break = re.compile(rb"\n\r?|\r").search(text.data, previous_end, start)
    if directive.kind is CheckKind.SAME:
        fault = "is not on the same line as the previous match"
    else:
        fault = (
            "is not on the line after the previous match" if first_break else "is on the same line as previous match"
        )
    yield Message("error", f"{directive.prefix}-{directive.kind.value}: {fault}", directive.place)
    yield _note("'next' match was here", text, start)
    yield _note("previous match ended here", text, previous_end)
    if first_break and directive.kind is not CheckKind.SAME:
        yield _note("non-matching line after previous match is here", text, first_break.end())


def _note(words: str, text: Input, start: int, end: int = 0) -> Message:
    return Message("note", words, text.place(start), max(end - start, 0))
