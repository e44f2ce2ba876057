"""Machine IR as llc prints it, with virtual registers named as LLVM's update_mir_test_checks.py names them."""

import re
from collections import Counter
from collections.abc import Collection, Iterator, Mapping
from itertools import takewhile
from typing import NamedTuple

NAME = re.compile(r"name: +([\w.-]+)")
BODY = re.compile(r" *body: *\|")
BEFORE_INSTRUCTIONS = re.compile(r" *(;|bb\.\d.*: *$|[a-z]+:( |$)|$)")

_BLOCK = re.compile(r" *bb\.\d+.*:$")
_DOCUMENT = re.compile(r"^---\nname: +([\w.-]+)\n(?:.*\n)*?body: *\|\n((?:.*\n)*?)\n?\.\.\.$", re.MULTILINE)
_REGISTER = re.compile(r"%\d+\b")
_RESULT = r"(?:dead |undef )*%\d+(?:\.[a-z0-9_]+)?(?::[a-z0-9_]+)?(?:\([<>a-z0-9 ]+\))?"
_DEFINITION = re.compile(rf" *({_RESULT}(?:, {_RESULT})*) = (?:[a-z-]+ )*([A-Zt]\w+)")
_CAPTURE = re.compile(r"\[\[(\w*?)\d*:%\[0-9]\+]][^=]* = (?:[a-z-]+ )*([A-Zt]\w+)")
_SHORT_NAMES = {
    "IMPLICIT_DEF": "DEF",
    "GLOBAL_VALUE": "GV",
    "MERGE_VALUES": "MV",
    "UNMERGE_VALUES": "UV",
    "INSERT_VECTOR_ELT": "IVEC",
    "EXTRACT_VECTOR_ELT": "EVEC",
    "SHUFFLE_VECTOR": "SHUF",
    **dict.fromkeys(("CONSTANT", "FCONSTANT"), "C"),
    **dict.fromkeys(("INTRINSIC", "INTRINSIC_W_SIDE_EFFECTS"), "INT"),
}
_PSEUDO_NAME_LENGTH = 7  # of such an opcode, the script keeps this much


class Habits(NamedTuple):
    """Where the script of another release did otherwise. Following it keeps a refresh from touching every line."""

    spelt_out: Collection[str]  # definitions that are not captured
    stems: Mapping[str, str]  # of variables' names, by opcode


def functions_in(output: str) -> Iterator[tuple[str, list[str]]]:
    """The name of each, and the lines of its body."""
    return ((name, body.splitlines()) for name, body in _DOCUMENT.findall(output))


def has_one_block(lines: list[str], start: int) -> bool:
    """Of the function whose name is on this line of a test. The label of a lone block is not checked."""
    return bool(start and NAME.match(lines[start - 1])) and sum(map(bool, map(_BLOCK.match, _own(lines, start)))) == 1


def habits_of(lines: list[str], start: int) -> Habits:
    """Of the checks that a function has now."""
    patterns = [line.partition(": ")[2] for line in _own(lines, start) if "%" in line]
    spelt_out = {found[0].strip() for found in map(_DEFINITION.match, patterns) if found}
    return Habits(spelt_out, {found[2]: found[1] for found in map(_CAPTURE.search, patterns) if found})


def _own(lines: list[str], start: int) -> Iterator[str]:
    following = (lines[index] for index in range(start, len(lines)))
    return takewhile(lambda line: not (NAME.match(line) or line.startswith("define ")), following)


def with_variables(lines: list[str], habits: Habits) -> list[str]:
    """Each register is captured where it is defined, under the name of its opcode."""
    names: dict[str, str] = {}
    counts: Counter[str] = Counter()

    def defined(register: str, opcode: str) -> str:
        if register not in names:
            stem = habits.stems.get(opcode) or _stem(opcode)
            names[register] = f"{stem}{counts[stem] or ''}"
            counts[stem] += 1
        return f"[[{names[register]}:%[0-9]+]]"

    def rewritten(line: str) -> str:
        found = _DEFINITION.match(line)
        found = None if found and found[0].strip() in habits.spelt_out else found
        results = _REGISTER.sub(lambda register: defined(register[0], found[2]), line[: found.end(1)]) if found else ""
        rest = line[found.end(1) :] if found else line
        return results + _REGISTER.sub(lambda use: f"[[{names[use[0]]}]]" if use[0] in names else use[0], rest)

    return list(map(rewritten, lines))


def _stem(opcode: str) -> str:
    stem = opcode.removeprefix("G_")[: _PSEUDO_NAME_LENGTH if opcode.endswith("_PSEUDO") else None]
    stem = _SHORT_NAMES.get(stem, stem)
    return f"{stem}_" if stem[-1].isdigit() else stem
