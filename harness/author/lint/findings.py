"""What lint reports, and how a fix is applied."""

from collections.abc import Iterable
from typing import NamedTuple

from wavecheck.backends.errors import Place, diagnostic
from wavecheck.backends.files import encode_text

RULES = {
    "misspelt-directive": "a directive that FileCheck or lit does not recognise",
    "missing-colon": "a directive with no colon, which is only a comment",
    "dead-prefix": "directives whose prefix no RUN line enables",
    "unused-prefix": "a prefix that is enabled, but has no directives",
    "undefined-variable": "a variable that is used before any directive defines it",
    "ambiguous-label": "a LABEL that matches more than one function",
    "unknown-triple": "a triple or an architecture that LLVM does not know",
    "unknown-processor": "a processor that LLVM does not know",
    "checks-nothing": "a FileCheck call that sees no output, or cannot fail",
    "invalid": "a RUN line or a directive that lit or FileCheck rejects",
}
_BOM = "\ufeff".encode()


class Fix(NamedTuple):
    """Replaces `line[start:end]`."""

    line: int
    start: int
    end: int
    text: str


class Finding(NamedTuple):
    place: Place
    rule: str
    message: str
    fix: Fix | None = None  # only where the line can be meant in one way

    def __str__(self) -> str:
        return diagnostic("warning", f"{self.message} [{self.rule}]", self.place)


def apply_fixes(data: bytes, fixes: Iterable[Fix]) -> bytes:
    """One fix for each line. All other bytes stay."""
    body = data.removeprefix(_BOM)
    lines = body.split(b"\n")
    for fix in {fix.line: fix for fix in fixes}.values():
        line = lines[fix.line - 1].decode(errors="surrogateescape")
        lines[fix.line - 1] = encode_text(line[: fix.start] + fix.text + line[fix.end :])
    return data[: len(data) - len(body)] + b"\n".join(lines)
