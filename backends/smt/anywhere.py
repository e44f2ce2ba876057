"""Volatile accesses at undefined pointers. Their bytes and their order matter, and their addresses do not."""

from wavecheck.backends.smt.formulas import Formula, unknown


class Anywhere:
    """What one side does. The n-th byte loaded is the same unknown on both."""

    def __init__(self) -> None:
        self.loads: list[tuple[str, Formula]] = []  # by byte: the memory, and the condition
        self.stores: list[tuple[str, Formula, tuple[Formula, ...]]] = []  # with the cell

    def load(self, memory: str, happens: Formula) -> Formula:
        self.loads.append((memory, happens))
        return unknown(f"byte {len(self.loads)} from anywhere", 8)

    def reaches(self, memory: str) -> bool:
        return any(each[0] == memory for each in (*self.loads, *self.stores))
