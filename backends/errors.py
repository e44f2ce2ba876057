"""The two ways in which wavecheck refuses work: bad input, and input that it does not support."""

from typing import NamedTuple


class Place(NamedTuple):
    """A position in a file. Lines and columns count from 1; 0 means unknown."""

    path: str
    line: int = 0
    column: int = 0
    text: str = ""  # the source line, shown above a caret

    @classmethod
    def of_offset(cls, text: str, path: str, offset: int) -> "Place":
        """Where an offset into the text is. A negative one is nowhere."""
        if offset < 0:
            return cls(path)
        start = text.rfind("\n", 0, offset) + 1
        return cls(path, text.count("\n", 0, offset) + 1, offset - start + 1, text[start:].partition("\n")[0])

    def __str__(self) -> str:
        return ":".join(str(part) for part in (self.path, self.line, self.line and self.column) if part)


def diagnostic(severity: str, message: str, place: Place | None = None) -> str:
    """`file:line:col: severity: message`, then the source line and a caret where they are known."""
    heading = f"{place or 'wavecheck'}: {severity}: {message}"
    if place is None or not place.text or not place.column:
        return heading
    indent = place.text[: place.column - 1].expandtabs()
    return f"{heading}\n{place.text.expandtabs()}\n{' ' * len(indent)}^"


class Refusal(Exception):
    """A problem to tell the user about, with no traceback."""

    def __init__(self, message: str, place: Place | None = None) -> None:
        super().__init__(message, place)
        self.message = message
        self.place = place

    def __str__(self) -> str:
        return diagnostic("error", self.message, self.place)


class InputError(Refusal):
    """The input is wrong."""


class Unsupported(Refusal):
    """The input may be right, but wavecheck cannot handle it. Never a pass."""


def out_of_memory(error: MemoryError) -> Unsupported:
    return Unsupported(f"out of memory: {str(error) or 'the input is too large for this machine'}")
