"""SP3, AMD's own shader assembly. It is translated to LLVM's dialect, which the assembler then takes."""

import re

from wavecheck.backends.amdgpu.sp3.tokens import without_comments

_HEADER = re.compile(r"^[ \t]*shader[ \t]+\w+[ \t\r]*$", re.MULTILINE)
_LIKELY_HEADER = re.compile(r"shader[ \t]+\w+[ \t\r]*(?:/|$)", re.MULTILINE)


def is_sp3(text: str) -> bool:
    """Whether a line, outside comments, is a `shader NAME` header."""
    return bool(_LIKELY_HEADER.search(text) and _HEADER.search(without_comments(text)))
