"""Finding the functions in what llc prints, for any target."""

import re
from collections.abc import Iterator
from typing import NamedTuple

_START = re.compile(
    r'(?P<label>"?(?P<name>[^\s":]+|(?<=")[^"]+)"?:)\s*(?:(?:;|#|//|@)+ @.*)?'
    r"|.*\.(?:func|entry)\s.*?(?P<ptx>[\w$]+)\(.*"
)
_END = re.compile(r"\.?L_?func_end\d+:|\s*\.(section|size|end_amdhsa_kernel)\s|\s*(;|#|//|@)+ -- End function|\}$")
_ALIAS = re.compile(r"\.L.*\$local:|\s*\.type\s+\.L.*\$local,")


class Body(NamedTuple):
    name: str
    label: str  # the text that announces it
    start: int  # the index of the line with the label
    lines: range


def find_bodies(lines: list[str], names: set[str]) -> Iterator[Body]:
    """Those of the named functions, in the order of the output."""
    index = 0
    while index < len(lines):
        found = _START.fullmatch(lines[index])
        start, index = index, index + 1
        if not found or (name := found["name"] or found["ptx"]) not in names:
            continue
        while index < len(lines) and (lines[index] != "{" if found["ptx"] else _ALIAS.match(lines[index])):
            if found["ptx"] and lines[index] == ";":  # only a declaration
                break
            index += 1
        first = index
        while index < len(lines) and lines[index] != ";" and not _END.match(lines[index]):
            index += 1
        if index > first:
            yield Body(name, found["label"] or f"{name}(", start, range(first, index))
