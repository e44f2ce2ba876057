"""Finds the inline asm in a compiler's output, between `;;#ASMSTART` and `;;#ASMEND`."""

import re
from collections.abc import Mapping
from itertools import count
from typing import NamedTuple

_START = ";;#ASMSTART"
_BLOCK = re.compile(rf"^[ \t]*{_START}(?P<text>.*?)^[ \t]*;;#ASMEND", re.MULTILINE | re.DOTALL)
_TAKES_ROOM = re.compile(r"^\s*(?:[a-z]+_\w+(?![\w:]|\s*=)|\.(?:space|fill|zero|byte|long)\b)", re.MULTILINE)
PADDING = 4  # bytes


class AsmBlock(NamedTuple):
    start: int
    end: int
    text: str
    is_padded: bool


def labelled(assembly: str) -> str:
    """With labels around each block, on the same lines.

    A block with no instruction gets one that never runs. Else it would share its address with whatever follows,
    which other paths may reach too.
    """
    numbers = count()

    def label(block: re.Match[str]) -> str:
        number, padding = next(numbers), "" if _TAKES_ROOM.search(block["text"]) else " s_nop 0"
        return f"inline_asm${number}:{padding}{block['text']}inline_asm${number}_end:"

    return _BLOCK.sub(label, assembly) if _START in assembly else assembly


def blocks_of(assembly: str, addresses: Mapping[str, int]) -> list[AsmBlock]:
    """`addresses` are those of the labelled assembly's symbols."""
    return [
        AsmBlock(addresses[name], addresses[f"{name}_end"], block["text"], not _TAKES_ROOM.search(block["text"]))
        for number, block in enumerate(_BLOCK.finditer(assembly) if _START in assembly else ())
        if (name := f"inline_asm${number}") in addresses and f"{name}_end" in addresses
    ]
