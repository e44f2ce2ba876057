"""Finds the line of the user's file that each symbol and instruction came from.

LLVM forgets lines, renumbers unnamed values and upgrades old constructs. Names that survive are
anchors; between them, instructions are paired by opcode.
"""

import re
from typing import NamedTuple

from wavecheck.backends.ir.model import Function, Module
from wavecheck.backends.ir.syntax import name_of

_NAME = r'(?:"[^"\n]*"|[-\w.$]+)'
_STATEMENT = re.compile(
    rf"[ \t]*(?:(?:define|declare)\b[^@;]*(?P<function>@{_NAME})"
    rf"|(?P<variable>@{_NAME})\s*="
    rf"|(?:{_NAME}:\s*)?(?:(?P<result>%{_NAME})\s*=\s*)?(?:(?:must|no)?tail\s+)?(?P<opcode>[a-z_]+)\b(?![-\w.$]*:))"
)
_LOOK_AHEAD = 32


class _Statement(NamedTuple):
    line: int
    result: str
    opcode: str


def assign_lines(module: Module) -> None:
    symbols: dict[str, int] = {}
    bodies: dict[str, list[_Statement]] = {}
    body: list[_Statement] = []
    for number, line in enumerate(module.source.split("\n"), 1):
        if not (found := _STATEMENT.match(line)):
            continue
        if found["opcode"]:
            body.append(_Statement(number, name_of(found["result"] or "%"), found["opcode"]))
        else:
            name = name_of(found["function"] or found["variable"])
            symbols[name], body = number, bodies.setdefault(name, [])
    for symbol in (*module.variables.values(), *module.aliases.values(), *module.functions.values()):
        symbol.line = symbols.get(symbol.name, 0)
    for function in module.definitions:
        _pair(function, bodies.get(function.name, []))


def _pair(function: Function, statements: list[_Statement]) -> None:
    anchors = {entry.result: at for at, entry in enumerate(statements) if entry.result and not entry.result.isdigit()}
    cursor, line = 0, function.line
    for instruction in function.instructions():
        position = anchors.get(instruction.name)
        if position is None and instruction.opcode == "atomicrmw" and cursor < len(statements):
            position = cursor if statements[cursor].opcode == "call" else None  # an intrinsic, which loses its name
        if position is None:
            nearby = enumerate(statements[cursor : cursor + _LOOK_AHEAD], cursor)
            free = ((at, entry) for at, entry in nearby if entry.result not in anchors)
            position = next((at for at, entry in free if entry.opcode == instruction.opcode), None)
        if position is not None:
            cursor, line = position + 1, statements[position].line
        instruction.line = line
