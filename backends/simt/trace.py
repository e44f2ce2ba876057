"""`--trace`: each instruction of one wave, with what it changed. A target's subclass says what that was."""

import os
from collections.abc import Callable

from wavecheck.backends.errors import Place
from wavecheck.backends.simt.display import format_lanes
from wavecheck.backends.simt.masks import Array

_EFFECTS_COLUMN = 80


def at_line(place: Place | None, instruction: str) -> str:
    """With its line in front, if we assembled it."""
    return f"{os.path.basename(place.path)}:{place.line}: {instruction}" if place else instruction


class Tracer:
    def __init__(self, show: Callable[[str], object]) -> None:
        self._show = show
        self._stores: list[str] = []

    def note_store(self, space: str, active: Array, addresses: Array, *values: Array, is_atomic: bool = False) -> None:
        """The arrays have an entry for each lane of the wave."""
        if active.any():
            places, *texts = (format_lanes(each, active) for each in (addresses, *values))
            self._stores.append(f"{space}({places}) {'updated with' if is_atomic else '='} {' : '.join(texts)}")

    def print(self, instruction: str, registers: list[str], otherwise: str = "") -> None:
        """`registers` are as in `v1 = 0x0`. The stores that were noted follow them."""
        effects, self._stores = ", ".join(registers + self._stores) or otherwise, []
        self._show(f"{instruction:<{_EFFECTS_COLUMN}} ; {effects}" if effects else instruction)
