"""`--dump-input`: the input, with each attempt drawn under the text that it concerns."""

from collections import Counter, defaultdict
from collections.abc import Iterator
from itertools import groupby
from typing import NamedTuple

from wavecheck.harness.filecheck.directives import CheckKind, Directive
from wavecheck.harness.filecheck.matcher import Input, MatchOutcome
from wavecheck.harness.filecheck.notes import Finding, paint
from wavecheck.harness.filecheck.options import Options

LEGEND = """\
The input dump shows the input, and under each line what the directives made of it.

  L:      line L of the input; the space after it stands for its newline
  T:L     the result of the directive of type T on line L of the check file (impN: the Nth --implicit-check-not)
  T:L'N   its Nth result, where it has several
  ^~~     a good match (with -v)
  !~~     a bad match: on the wrong line, forbidden by CHECK-NOT, or discarded by CHECK-DAG (with -vv)
  X~~     the range searched in vain: an error, except for CHECK-NOT (with -vv)
  ?       the likely intended match
  ...     lines left out by --dump-input-filter and --dump-input-context

FILECHECK_OPTS='--dump-input-filter=all -vv --color' shows the most about a failure.
"""
_ELLIPSIS_LINES = 3


class Marker(NamedTuple):
    lead: str
    color: str
    note: str = ""
    is_error: bool = False


_STYLES = {
    MatchOutcome.MATCHED: Marker("^", "green"),
    MatchOutcome.ABSENT: Marker("X", "green"),
    MatchOutcome.DISCARDED: Marker("!", "cyan", "discard: overlaps earlier match"),
    MatchOutcome.FORBIDDEN: Marker("!", "red", "error: no match expected", True),
    MatchOutcome.WRONG_LINE: Marker("!", "red", "error: match on wrong line", True),
    MatchOutcome.MISSING: Marker("X", "red", "error: no match found", True),
    MatchOutcome.INVALID: Marker("X", "red", "error: match failed for invalid pattern", True),
}
_NEAR_MISS = Marker("?", "magenta", "possible intended match", True)


class Annotation(NamedTuple):
    """The part of a marker that lies on one line. Columns count from 0."""

    label: str
    style: Marker
    start: int
    end: int
    continued: bool


def dump_input(text: Input, findings: list[Finding], options: Options, color: bool) -> str:
    annotations = _annotate(text, findings)
    count = len(text.lines) - (not text.lines[-1])
    labels = (len(annotation.label) for row in annotations.values() for annotation in row)
    width = max(len(str(count)), max(labels, default=0)) + 3
    numbers = range(1, max(count, max(annotations, default=0)) + 1)
    shown = set(numbers) if options.dump_filter == "all" else _lines_to_show(annotations, options, numbers)
    rows = []
    for is_shown, run in groupby(numbers, shown.__contains__):
        stretch = list(run)
        if not is_shown and sum(1 + len(annotations.get(number, ())) for number in stretch) > _ELLIPSIS_LINES:
            rows += [paint(".".rjust(width), "black", color)] * _ELLIPSIS_LINES
            continue
        for number in stretch:
            line = text.lines[number - 1] + b" " * (number < len(text.lines))
            marks = annotations.get(number, [])
            heading = paint(f"{number:>{width}}: ", "black", color)
            rows.append(heading + (_highlighted(line, marks) if color and options.verbosity else _decoded(line)))
            rows += (paint(_drawn(mark, width, len(line)), mark.style.color, color) for mark in marks)
    return "".join(f"{row}\n" for row in ("Input was:", "<<<<<<", *rows, ">>>>>>"))


def _annotate(text: Input, findings: list[Finding]) -> dict[int, list[Annotation]]:
    markers = [(finding.attempt.directive, *marker) for finding in findings for marker in _markers(finding)]
    totals = Counter(directive.place for directive, *_ in markers)
    seen: Counter[object] = Counter()
    annotations = defaultdict(list)
    for directive, style, start, end in markers:
        label = _label(directive) + (f"'{seen[directive.place]}" if totals[directive.place] > 1 else "")
        seen[directive.place] += 1
        first, last = text.place(start), text.place(end)
        for line in range(first.line, last.line + 1):
            stop = last.column - 1 if line == last.line else len(text.lines[line - 1]) + 1
            if line == first.line:
                annotations[line].append(Annotation(label, style, first.column - 1, stop, False))
            elif stop:
                annotations[line].append(Annotation(label, style._replace(lead="~", note=""), 0, stop, True))
    return annotations


def _markers(finding: Finding) -> Iterator[tuple[Marker, int, int]]:
    attempt = finding.attempt
    style = _STYLES[attempt.outcome]
    yield style, attempt.start, attempt.end
    faults = [(fault.message, attempt.start, attempt.start) for fault in attempt.faults]
    for note, start, end in [*faults, *finding.notes]:
        yield style._replace(lead=style.lead if start < end else " ", note=note), start, end
    if finding.near_miss is not None:
        yield _NEAR_MISS, finding.near_miss, finding.near_miss


def _label(directive: Directive) -> str:
    plain = "count" if directive.repetitions > 1 else "check"
    kind = plain if directive.kind is CheckKind.PLAIN else directive.kind.value.lower()
    return f"{kind}:imp{directive.implicit}" if directive.implicit else f"{kind}:{directive.place.line}"


def _lines_to_show(annotations: dict[int, list[Annotation]], options: Options, numbers: range) -> set[int]:
    def selects(annotation: Annotation) -> bool:
        if options.dump_filter == "annotation-full":
            return True
        return not annotation.continued and (annotation.style.is_error or options.dump_filter == "annotation")

    shown: set[int] = set()
    context, covered = options.dump_context, 0
    for line in sorted(line for line, row in annotations.items() if any(map(selects, row))):
        shown.update(numbers[max(line - 1 - context, covered) : line + context])
        covered = line + context
    return shown


def _drawn(annotation: Annotation, label_width: int, line_width: int) -> str:
    style = annotation.style
    marker = " " * annotation.start + style.lead.ljust(annotation.end - annotation.start, "~")
    return f"{annotation.label:<{label_width}}  " + (f"{marker:<{line_width}} {style.note}" if style.note else marker)


def _highlighted(line: bytes, annotations: list[Annotation]) -> str:
    """The line, with a background behind what no good match covers."""
    good = [mark for mark in annotations if mark.style.color == "green" and mark.style.lead != "X"]
    covered = {column for mark in good for column in range(mark.start, mark.end)}
    return "".join(
        paint(_decoded(bytes(line[column] for column in columns)), "unmatched", not matched)
        for matched, columns in groupby(range(len(line)), covered.__contains__)
    )


def _decoded(line: bytes) -> str:
    return line.decode(errors="surrogateescape")
