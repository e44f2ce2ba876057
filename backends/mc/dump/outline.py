"""The indented fields and brackets in which llvm-readobj writes."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager

from wavecheck.backends.mc.dump.rows import hex_rows

_CLOSERS = {"[": "]", "{": "}", "(": ")"}


def hexadecimal(number: int) -> str:
    return f"0x{number:X}"


class Outline:
    def __init__(self) -> None:
        self.lines: list[str] = []
        self._indent = ""

    def add(self, line: str) -> None:
        self.lines.append(self._indent + line)

    def fields(self, **values: object) -> None:
        for name, value in values.items():
            self.add(f"{name}: {value}")

    def numbers(self, **values: int) -> None:
        self.fields(**{name: hexadecimal(value) for name, value in values.items()})

    def choice(self, name: str, number: int, names: Mapping[int, str]) -> None:
        self.add(
            f"{name}: {names[number]} ({hexadecimal(number)})" if number in names else f"{name}: {hexadecimal(number)}"
        )

    @contextmanager
    def block(self, heading: str, after: str = "") -> Iterator[None]:
        """The heading ends with the opening bracket."""
        self.add(heading + after)
        outer = self._indent
        self._indent += "  "
        yield
        self._indent = outer
        self.add(_CLOSERS[heading[-1]])

    def flags(self, name: str, number: int, held: Mapping[str, int]) -> None:
        with self.block(f"{name} [", f" ({hexadecimal(number)})"):
            for flag in sorted(held):
                self.add(f"{flag} ({hexadecimal(held[flag])})")

    def bits(self, name: str, number: int, known: Mapping[str, int]) -> None:
        self.flags(name, number, {flag: bit for flag, bit in known.items() if number & bit})

    def data(self, name: str, data: bytes) -> None:
        width = max(4, len(f"{max(len(data) - 1, 0) // 16 * 16:x}"))
        with self.block(f"{name} ("):
            for offset, digits, text in hex_rows(data):
                self.add(f"{offset:0{width}X}: {digits.upper()}  |{text}|")
