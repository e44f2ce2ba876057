"""Asks llvm-mc about many lines at once, and remembers its answers."""

import hashlib
import os
import re
import subprocess
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

LLVM_MC = os.environ.get("LLVM_MC", "llvm-mc-22")
CACHE = os.environ.get("LLVM_MC_CACHE")  # a folder, to make reruns quick

_ENCODED = re.compile(r"^\t(.*?)\s*; encoding: \[(.*)\]$", re.M)
_SEPARATOR = "s_nop 0x7777"
_SEPARATOR_BYTES = "[0x77,0x77,0x80,0xbf]"
_CRASHED = "crashed"


class Answer(NamedTuple):
    text: str
    code: bytes


def _run(flags: Sequence[str], text: str) -> str:
    """Standard output, or _CRASHED."""
    digest = hashlib.sha256(repr((LLVM_MC, flags, text)).encode()).hexdigest()
    saved = Path(CACHE, digest) if CACHE else None
    if saved and saved.exists():
        return saved.read_text()
    command = [LLVM_MC, "-triple=amdgcn", "-show-encoding", *flags]
    environment = os.environ | {"LLVM_DISABLE_SYMBOLIZATION": "1"}
    done = subprocess.run(
        command, input=text, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL, text=True, env=environment
    )
    output = done.stdout if done.returncode in (0, 1) else _CRASHED
    if saved:
        saved.write_text(output)
    return output


def _ask(flags: Sequence[str], lines: Sequence[str], separator: str) -> list[Answer | None]:
    """One answer for each line. A line that crashes llvm-mc counts as refused."""
    output = _run(flags, "".join(f"{line}\n{separator}\n" for line in lines))
    parts = output.split(f"\t{_SEPARATOR} ")[:-1]
    if len(parts) != len(lines):
        if len(lines) == 1:
            return [None]
        middle = len(lines) // 2
        return _ask(flags, lines[:middle], separator) + _ask(flags, lines[middle:], separator)
    found = (_ENCODED.search(part) for part in parts)
    return [
        match and Answer(match[1].replace("  ", " "), bytes.fromhex(re.sub("0x|,", "", match[2]))) for match in found
    ]


def assemble(mcpu: str, lines: Sequence[str], mattr: str = "") -> list[Answer | None]:
    return _ask([f"-mcpu={mcpu}", f"-mattr={mattr}"], lines, _SEPARATOR)


def can_disassemble(mcpu: str) -> bool:
    """It cannot for gfx6 and gfx7."""
    return _ask([f"-mcpu={mcpu}", "--disassemble"], [_SEPARATOR_BYTES.replace("77", "00")], _SEPARATOR_BYTES) != [None]


def disassemble(mcpu: str, codes: Sequence[bytes], mattr: str = "") -> list[Answer | None]:
    """The first instruction in each string of bytes."""
    lines = [f"[0x{code.hex(',').replace(',', ',0x')}]" for code in codes]
    return _ask([f"-mcpu={mcpu}", f"-mattr={mattr}", "--disassemble"], lines, _SEPARATOR_BYTES)
