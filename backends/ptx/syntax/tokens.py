"""PTX text as tokens. A token is a string, and its position an index; lines and columns are found on demand."""

import bisect
import re
from functools import cached_property
from itertools import count
from pathlib import PurePath
from typing import NoReturn

from wavecheck.backends.errors import InputError, Place

_TOKEN = re.compile(
    r"""(?: \s+ | //[^\r\n]* | /\*.*?\*/ )*+
    (   [A-Za-z_$%][\w$]* (?: \.\w+ (?: ::\w+ )* )*    # a name with its suffixes: add.s32, %tid.x, $p0.ne
      | 0[xXfFdDbB]\w*
      | (?: \d+\.?\d* | \.\d+ ) (?: [eE][-+]?\d+ )? \w*
      | \.\w+ (?: ::\w+ )*
      | "(?: [^"\\\n] | \\. )*"
      | << | >> | [<>=!+]= | && | \|\|
      | /\*.*                                          # a comment that never ends
      | . | \Z
    )""",
    re.VERBOSE | re.DOTALL | re.ASCII,
)
_COMMENT = re.compile(r"//[^\r\n]*|/\*.*?\*/", re.DOTALL)
_NAME_STARTS = frozenset("abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ_$%")
END = ""
MAX_NESTING = 64


def is_name(token: str) -> bool:
    return token[:1] in _NAME_STARTS and token not in ("%", "$")


class SourceText:
    """A file's text, which turns positions into places."""

    def __init__(self, text: str, path: str) -> None:
        self.text = text
        self.path = path

    @cached_property
    def _offsets(self) -> list[int]:
        return [match.start(1) for match in _TOKEN.finditer(self.text)]

    @cached_property
    def _line_starts(self) -> list[int]:
        return [0, *(match.end() for match in re.finditer("[\r\n]", self.text)), len(self.text) + 1]

    def place(self, at: int) -> Place:
        offset = self._offsets[min(at, len(self._offsets) - 1)]
        line = bisect.bisect_right(self._line_starts, offset)
        start, end = self._line_starts[line - 1 : line + 1]
        return Place(self.path, line, offset - start + 1, self.text[start : end - 1])

    def excerpt(self, at: int) -> str:
        """The instruction whose name is at a position, with its guard, on one line."""
        first = next((at - back for back in (2, 3) if self.text[self._offsets[at - back]] == "@"), at)
        end = next(index for index in count(at) if self.text[self._offsets[index]] == ";")
        return " ".join(_COMMENT.sub(" ", self.text[self._offsets[first] : self._offsets[end]]).split())

    def cite(self, at: int) -> str:
        return f"{PurePath(self.path).name}:{self.place(at).line}: {self.excerpt(at)}"

    def fail(self, message: str, at: int) -> NoReturn:
        raise InputError(message, self.place(at))


class Tokens:
    """A cursor over a file's tokens."""

    def __init__(self, source: SourceText) -> None:
        self.source = source
        self._tokens: list[str] = [*_TOKEN.findall(source.text), END]
        self._depth = 0
        self.at = 0
        self.next = self._tokens[0]

    def rewind(self, at: int) -> None:
        self.at, self.next, self._depth = at, self._tokens[at], 0

    def after_next(self) -> str:
        return self._tokens[self.at + 1]

    def take(self) -> str:
        token = self.next
        if token == END:
            self.fail("unexpected end of file")
        self.at += 1
        self.next = self._tokens[self.at]
        return token

    def accept(self, token: str) -> bool:
        if self.next != token:
            return False
        self.take()
        return True

    def expect(self, token: str) -> None:
        if not self.accept(token):
            self.expected(f"'{token}'")

    def name(self, what: str = "a name") -> str:
        if not is_name(self.next):
            self.expected(what)
        return self.take()

    def descend(self) -> None:
        """Enter something that nests. The limit keeps the parser within Python's stack."""
        self._depth += 1
        if self._depth > MAX_NESTING:
            self.fail(f"nested more than {MAX_NESTING} deep")

    def ascend(self) -> None:
        self._depth -= 1

    def expected(self, what: str) -> NoReturn:
        if self.next.startswith("/*"):
            self.fail("this comment never ends")
        found = "the end of the file" if self.next == END else repr(self.next[:40])
        self.fail(f"expected {what}, found {found}")

    def fail(self, message: str, at: int | None = None) -> NoReturn:
        self.source.fail(message, self.at if at is None else at)
