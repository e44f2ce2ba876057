"""Finding a CHECK line that would catch a mutant. Each is tried: it passes on the real code and fails on the mutant."""

from bisect import bisect_left
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from wavecheck.backends.errors import InputError
from wavecheck.harness.author.audit.mutations import Mutant
from wavecheck.harness.author.recording import Recording
from wavecheck.harness.author.testfile import TestFile
from wavecheck.harness.author.update.blocks import END_OF_LINE, escape
from wavecheck.harness.filecheck import CheckKind, Report
from wavecheck.harness.filecheck.matcher import Attempt, MatchOutcome

_GAP = "{{[[:space:]]+}}"
_CONTEXT = 4  # lines


class Advice(NamedTuple):
    text: str  # whole lines; seldom more than one
    line: int  # of the test
    replaces: bool  # that line; otherwise it goes after it
    needs_own_prefix: bool = False  # other RUN lines share the prefix, and print other code

    def apply(self, lines: list[str]) -> str:
        return "\n".join([*lines[: self.line - self.replaces], self.text, *lines[self.line :]])


class Adviser:
    def __init__(self, file: TestFile, recording: Recording, report: Report, everyone: Sequence[Recording]) -> None:
        """`report` is the recording's, on the real code. `everyone` must go on passing."""
        self.file, self.recording, self.everyone, self.input = file, recording, everyone, report.input
        self.lines = recording.output.split("\n")
        self._known: dict[tuple[int, Advice], bool] = {}
        matches = {attempt.start: attempt for attempt in report.attempts if attempt.outcome is MatchOutcome.MATCHED}
        self.matches = [
            matches[start] for start in sorted(matches) if matches[start].directive.kind is not CheckKind.END
        ]
        self.matched_lines = [self.input.place(attempt.start).line - 1 for attempt in self.matches]
        self.prefixes = sorted(
            recording.options.prefixes, key=lambda name: sum(name in each.options.prefixes for each in everyone)
        )

    def advise(self, mutant: Mutant, mutated: str) -> Advice | None:
        fallback = None
        for advice in dict.fromkeys(self._candidates(mutant)):
            if self._suits(self.recording, advice) and not self._passes(self.recording, advice, mutated):
                if all(self._suits(other, advice) for other in self.everyone):
                    return advice
                fallback = fallback or advice._replace(needs_own_prefix=True)
        return fallback

    def _suits(self, recording: Recording, advice: Advice) -> bool:
        """Whether the real output passes. The mutants of one instruction ask the same."""
        if (key := (id(recording), advice)) not in self._known:
            self._known[key] = self._passes(recording, advice, recording.output)
        return self._known[key]

    def _passes(self, recording: Recording, advice: Advice, output: str) -> bool:
        try:
            return recording.match(advice.apply(self.file.lines), self.file.path, output).passed
        except InputError:
            return False

    def _candidates(self, mutant: Mutant) -> Iterator[Advice]:
        """The plainest first."""
        start, stop = mutant.lines.start, mutant.lines.stop
        first, past = bisect_left(self.matched_lines, start), bisect_left(self.matched_lines, stop)
        earlier = max((each.directive.place.line for each in self.matches[:first]), default=max(self.file.script_lines))
        real = [_pattern(line) for line in self.lines[start:stop]]
        for attempt in self.matches[first:past]:
            yield self._tightened(attempt)
        inside = [each.directive.place.line for each in self.matches[first:past]]
        nearest = [self.matches[first - 1].directive.place.line] if first else []
        places = list(dict.fromkeys([earlier, *nearest, *inside, *(line - 1 for line in inside)]))
        for directives in self._directives(mutant, real):
            text = "\n".join(self.file.comment(f"{self.prefixes[0]}{directive}") for directive in directives)
            yield from (Advice(text, line, replaces=False) for line in places)
        for attempt in self.matches[first:past]:  # the next line, or the one before, as part of this directive
            yield from (self._tightened(attempt, before, after) for before, after in ((0, 1), (1, 0), (2, 2)))

    def _directives(self, mutant: Mutant, real: list[str]) -> Iterator[list[str]]:
        start, stop = mutant.lines.start, mutant.lines.stop
        yield from ([f"{suffix}: {line}{END_OF_LINE}"] for suffix in ("", "-NEXT", "-DAG") for line in real)
        if len(real) == 2:
            yield [f": {real[0]}", f"-NEXT: {real[1]}"]
        if wrong := _GAP.join(map(_pattern, mutant.replacement)):
            yield [f"-NOT: {wrong}{END_OF_LINE}"]
        for before, after in ((1, 0), (0, 1), (1, 1), (_CONTEXT, 0), (0, _CONTEXT)):
            around = [_pattern(line) for line in self.lines[max(start - before, 0) : stop + after] if line.strip()]
            yield [f"{'-NEXT' * (index > 0)}: {line}" for index, line in enumerate(around)]

    def _tightened(self, attempt: Attempt, before: int = 0, after: int = 0) -> Advice:
        """The directive, with the whole line that it matched as its pattern. It still defines its variables."""
        data, directive = self.input.data, attempt.directive
        at, end = data.rfind(b"\n", 0, attempt.start) + 1, data.find(b"\n", attempt.end)
        pieces = []
        for name, (start, stop) in sorted((attempt.captures or {}).items(), key=lambda capture: capture[1]):
            if isinstance(name, str) and start >= at:
                value = data[start:stop].decode(errors="replace").replace("[", r"\[").replace("]", r"\]")
                pieces += [data[at:start].decode(errors="replace"), f"[[{name}:{value}]]"]
                at = stop
        index = self.input.place(attempt.start).line - 1
        whole = "".join([*pieces, data[at:end].decode(errors="replace")]).strip()
        around = [*map(_pattern, self.lines[index - before : index]), whole]
        around += map(_pattern, self.lines[index + 1 : index + 1 + after])
        text = self.file.comment(f"{directive.name}: {_GAP.join(filter(None, around))}{END_OF_LINE}")
        return Advice(text, directive.place.line, replaces=True)


def _pattern(line: str) -> str:
    return escape(" ".join(line.split()))
