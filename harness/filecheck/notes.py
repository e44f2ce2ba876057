"""What there is to say about an attempt, for both the messages and the annotated input."""

from collections.abc import Iterator
from typing import NamedTuple

from wavecheck.backends.files import encode_text
from wavecheck.harness.filecheck.directives import CheckKind
from wavecheck.harness.filecheck.matcher import Attempt, MatchOutcome, Report
from wavecheck.harness.filecheck.near_miss import nearest_miss
from wavecheck.harness.filecheck.pattern import Pattern

_ESCAPES = {ord("\\"): "\\\\", ord("\t"): "\\t", ord("\n"): "\\n", ord('"'): '\\"'}
_COLORS = {"bold": "1", "black": "0;1;30", "red": "0;1;31", "green": "0;1;32", "blue": "0;1;34", "magenta": "0;1;35"}
_COLORS |= {"cyan": "0;1;36", "unmatched": "0;1;46"}


class InputNote(NamedTuple):
    text: str
    start: int
    end: int


class Finding(NamedTuple):
    attempt: Attempt
    notes: list[InputNote]
    near_miss: int | None


def findings(report: Report, verbosity: int) -> list[Finding]:
    """The attempts worth showing at a verbosity of 0, 1 (-v) or 2 (-vv)."""
    return [
        Finding(attempt, list(_notes(attempt, verbosity)), _near_miss(attempt, report.input.data))
        for attempt in report.attempts
        if _verbosity_needed(attempt) <= verbosity
    ]


def paint(text: str, color: str, enabled: bool) -> str:
    return f"\033[{_COLORS[color]}m{text}\033[0m" if enabled and text else text


def _verbosity_needed(attempt: Attempt) -> int:
    if attempt.outcome.is_failure:
        return 0
    return 1 if attempt.outcome is MatchOutcome.MATCHED and attempt.directive.kind is not CheckKind.END else 2


def _notes(attempt: Attempt, verbosity: int) -> Iterator[InputNote]:
    pattern = attempt.directive.pattern
    if not isinstance(pattern, Pattern) or (attempt.outcome is MatchOutcome.WRONG_LINE and not verbosity):
        return
    for substitution, value in zip(pattern.substitutions, attempt.substituted, strict=True):
        if value is not None:
            text = f'with "{_escaped(encode_text(substitution.text))}" equal to {_quoted(value)}'
            yield InputNote(text, attempt.start, attempt.start)
    for name, span in sorted((attempt.captures or {}).items(), key=lambda capture: capture[1]):
        if name in pattern.definitions:
            yield InputNote(f'captured var "{name}"', *span)


def _near_miss(attempt: Attempt, data: bytes) -> int | None:
    directive = attempt.directive
    if attempt.outcome not in (MatchOutcome.MISSING, MatchOutcome.INVALID) or directive.kind is CheckKind.NOT:
        return None
    wanted = encode_text(directive.pattern.spelling) if isinstance(directive.pattern, Pattern) else directive.pattern
    offset = nearest_miss(wanted or b"(\n$)", data[attempt.start : attempt.end])
    return None if offset is None else attempt.start + offset


def _quoted(value: bytes) -> str:
    if all(32 <= byte < 127 and byte != ord('"') for byte in value):
        return f'"{value.decode()}"'
    return f'"{_escaped(value)}" (escaped value)'


def _escaped(value: bytes) -> str:
    return "".join(_ESCAPES.get(byte, chr(byte) if 32 <= byte < 127 else f"\\{byte:03o}") for byte in value)
