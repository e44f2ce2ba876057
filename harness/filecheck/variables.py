"""String and numeric variables: their names, their formats, and their values during a match."""

import re
from typing import NamedTuple

_NAME = re.compile(r"[$@]?[A-Za-z_]\w*", re.ASCII)
_DIGITS = {"u": "0-9", "d": "0-9", "x": "0-9a-f", "X": "0-9A-F"}

Values = dict[str, bytes | int]


class PatternError(Exception):
    """A fault at an offset in a pattern's text, which the caller turns into a place."""

    def __init__(self, message: str, offset: int) -> None:
        super().__init__(message, offset)
        self.message, self.offset = message, offset


class NumberFormat(NamedTuple):
    """How a number is written: `%#.8x` is Format("x", 8, True)."""

    conversion: str = "u"
    precision: int = 0
    alternate: bool = False

    def __str__(self) -> str:
        return f"%{self.conversion}"

    def regex(self) -> str:
        """What any number in this format looks like."""
        digits = _DIGITS[self.conversion]
        lead = "-?" if self.conversion == "d" else "0x" * self.alternate
        if self.precision:
            return f"{lead}([1{digits[1:]}][{digits}]*)?[{digits}]{{{self.precision}}}"
        return f"{lead}[{digits}]+"

    def write(self, value: int) -> bytes:
        if value < 0 and self.conversion != "d":
            raise OverflowError
        digits = format(abs(value), self.conversion.replace("u", "d")).zfill(self.precision)
        return f"{'-' * (value < 0)}{'0x' * self.alternate}{digits}".encode()

    def read(self, text: bytes) -> int:
        return int(text, 16 if self.conversion in "xX" else 10)


class NumericVariable(NamedTuple):
    """A numeric variable, as its first mention declared it."""

    format: NumberFormat
    line: int | None = None


class Declarations:
    """The variables that the patterns read so far have named."""

    def __init__(self) -> None:
        self.strings: set[str] = set()
        self.numbers: dict[str, NumericVariable] = {}


def name_at(text: str, start: int, end: int) -> str | None:
    found = _NAME.match(text, start, end)
    return found[0] if found else None


def require_name(text: str, start: int, end: int) -> str:
    if name := name_at(text, start, end):
        return name
    kind = {"": "", "$": "global ", "@": "pseudo "}.get(text[start:end])
    if kind is None:
        raise PatternError("invalid variable name", start)
    raise PatternError(f"empty {kind}variable name", end)
