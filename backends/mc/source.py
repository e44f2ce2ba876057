"""The stack of text being assembled: a file, and the includes, macros and repetitions that are open in it."""

import math
import re
from collections.abc import Collection, Iterator
from dataclasses import dataclass
from typing import NamedTuple

from wavecheck.backends.errors import InputError, Place
from wavecheck.backends.mc.lexer import Lines
from wavecheck.backends.mc.limits import MAX_EXPANDED_CHARACTERS, MAX_EXPANDED_LINES, MAX_NESTING, LimitError

_FIRST_WORD = re.compile(r"\s*([\w.]*)")


@dataclass(slots=True)
class SourceFrame:
    path: str
    lines: Lines
    repeats: int = 1
    macro: str = ""  # its name; empty for a file
    open_conditions: int = 0  # how many `.if`s were open when it started
    index: int = 0


@dataclass(slots=True)
class OpenCondition:
    place: Place
    outer_skipping: bool
    decided: bool = True  # no later branch may be taken
    in_else: bool = False


class MacroParameter(NamedTuple):
    default: str
    qualifier: str  # "", "req" or "vararg"


class Macro(NamedTuple):
    path: str
    parameters: dict[str, MacroParameter]
    body: Lines


class Macros:
    def __init__(self) -> None:
        self.defined: dict[str, Macro] = {}
        self.included: set[str] = set()
        self.expansions = 0
        self.uses: dict[str, int] = {}
        self.recursions: dict[str, int] = {}


class SourceStack:
    def __init__(self, path: str, lines: Lines) -> None:
        self.frames = [SourceFrame(path, lines)]
        self._expanded_lines = 0
        self._expanded_characters = 0

    def __iter__(self) -> Iterator[tuple[str, int, str]]:
        """Each line as (path, number, text). Frames may be pushed and popped between lines."""
        frames = self.frames
        while frames:
            frame = frames[-1]
            index, (texts, numbers) = frame.index, frame.lines
            if index < len(texts):
                frame.index = index + 1
                yield frame.path, numbers[index], texts[index]
            elif frame.repeats > 1:
                frame.repeats, frame.index = frame.repeats - 1, 0
            else:
                frames.pop()

    def push(self, frame: SourceFrame, counted: bool = True) -> None:
        if len(self.frames) > MAX_NESTING:
            raise LimitError(f"macros, repetitions and includes are nested more than {MAX_NESTING} deep")
        texts = frame.lines.texts
        if not texts or frame.repeats < 1:
            return
        if counted:
            count = len(texts) * frame.repeats
            # Outside a condition, each repetition around this one is sure to expand it again.
            again = 1 if frame.open_conditions else math.prod(outer.repeats for outer in self.frames)
            self.check_room(count * again, sum(map(len, texts)) * frame.repeats)
            self._expanded_lines += count
            self._expanded_characters += sum(map(len, texts)) * frame.repeats
        self.frames.append(frame)

    def check_room(self, lines: int, characters: int) -> None:
        if self._expanded_lines + lines > MAX_EXPANDED_LINES:
            raise LimitError(f"macros and repetitions expand past the limit of {MAX_EXPANDED_LINES} lines")
        if self._expanded_characters + characters > MAX_EXPANDED_CHARACTERS:
            raise LimitError(f"macros and repetitions expand past the limit of {MAX_EXPANDED_CHARACTERS} characters")

    def take_body(self, openers: Collection[str], closers: tuple[str, ...]) -> Lines:
        """Consume the lines up to a closing directive, passing over nested pairs."""
        frame = self.frames[-1]
        (texts, numbers), start, depth = frame.lines, frame.index, 0
        words = (*openers, *closers)
        for index in range(start, len(texts)):
            if not texts[index].lstrip().startswith(words):
                continue
            word = _FIRST_WORD.match(texts[index])
            assert word
            depth += (word[1] in openers) - (word[1] in closers)
            if depth < 0:
                frame.index = index + 1
                return Lines(texts[start:index], numbers[start:index])
        frame.index = len(texts)
        raise InputError(f"no matching '{closers[0]}'")
