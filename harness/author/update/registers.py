"""`--registers`: patterns that follow each value from where it is written to where it is read, in any register.

Registers that are read before they are written stay as they are, since the calling convention chose them.
"""

import re
from collections import Counter
from dataclasses import dataclass
from typing import NamedTuple

from wavecheck.harness.author.amdgpu import REGISTER, InstructionLine, Reader, numbers_of

_IN_COMMENT = re.compile(r"(?<=[$_][sva]gpr)\d+")


@dataclass
class _Value:
    """The registers that one operand wrote."""

    name: str
    numbers: range
    line: int
    is_numeric: bool = False  # parts of it are read, or it is read as part of something wider


class _Mention(NamedTuple):
    register: re.Match[str]
    first: _Value | None  # what the first and the last register hold
    last: _Value | None
    defines: bool


def with_variables(lines: list[str], reader: Reader) -> list[str]:
    tracker = _Tracker()
    mentions = [tracker.read(index, line, reader.statement(line)) for index, line in enumerate(lines)]
    return [_IN_COMMENT.sub("{{[0-9]+}}", _rewritten(line, each)) for line, each in zip(lines, mentions, strict=True)]


class _Tracker:
    def __init__(self) -> None:
        self.held: dict[tuple[str, int], _Value] = {}
        self.counts: Counter[str] = Counter()

    def read(self, index: int, line: str, statement: InstructionLine | None) -> list[_Mention]:
        if statement is None:
            return []
        read, written = list(REGISTER.finditer(line.partition(";")[0])), []
        starts = iter((0, line.find(" :: ")) if statement.instruction.dual else ())  # of a v_dual's halves
        for letter, number, is_tied in statement.results():
            start = next(starts, 0)
            spelt = [
                each for each in read if (each[1], numbers_of(each)[0]) == (letter, number) and each.start() > start
            ]
            if spelt and not (is_tied and (letter, number) in self.held):
                written.append(spelt[0])
                read.remove(spelt[0])
        mentions = [self._use(register) for register in read] + [self._define(register, index) for register in written]
        return sorted(mentions, key=lambda mention: mention.register.start())

    def _use(self, register: re.Match[str]) -> _Mention:
        numbers = numbers_of(register)
        first, last = (self.held.get((register[1], number)) for number in (numbers[0], numbers[-1]))
        if not (first and first is last and first.numbers == numbers):
            for value in filter(None, (first, last)):
                value.is_numeric = True
        return _Mention(register, first, last, defines=False)

    def _define(self, register: re.Match[str], index: int) -> _Mention:
        kind = register[1]
        self.counts[kind] += 1
        value = _Value(f"{kind.upper()}{self.counts[kind]}", numbers_of(register), index)
        self.held |= {(kind, number): value for number in value.numbers}
        return _Mention(register, value, value, defines=True)


def _rewritten(line: str, mentions: list[_Mention]) -> str:
    for mention in reversed(mentions):
        line = line[: mention.register.start()] + _pattern(mention) + line[mention.register.end() :]
    return line


def _pattern(mention: _Mention) -> str:
    register, first, last, defines = mention
    kind, numbers, is_tuple = register[1], numbers_of(register), register[2] is None
    if first and not first.is_numeric:
        shape = rf"{kind}\[[0-9]+:[0-9]+\]" if is_tuple else f"{kind}[0-9]+"
        return f"[[{first.name}:{shape}]]" if defines else f"[[{first.name}]]"
    if first and defines:
        return f"{kind}[[[#{first.name}N:]]:{{{{[0-9]+}}}}]" if is_tuple else f"{kind}[[#{first.name}N:]]"
    low, high = _number(first, numbers[0]), _number(last, numbers[-1])
    return f"{kind}[{low}:{high}]" if is_tuple else f"{kind}{low}"


def _number(value: _Value | None, number: int) -> str:
    """Numeric variables have names of their own, since FileCheck lets no name be of both kinds."""
    if value is None:
        return str(number)
    offset = number - value.numbers[0]
    return f"[[#{value.name}N+{offset}]]" if offset else f"[[#{value.name}N]]"
