"""What an llc command line asks for."""

import os
import re
from collections.abc import Sequence
from typing import NamedTuple

from wavecheck.backends.files import refuse_to_overwrite
from wavecheck.backends.ir.llc_flags import split_flags
from wavecheck.harness.toolchain import CompileOptions

DEFINITION = re.compile(r'^[ \t]*define [^@\n]*@(?:"([^"]*)"|([-\w.$]+))', re.MULTILINE)
_AFTER_NEWLINE = re.compile("\n" + DEFINITION.pattern.removeprefix("^"))  # far quicker to scan for
SAMPLE_IR = """define amdgpu_kernel void @sample(ptr addrspace(1) %data, i32 %step) {
  %old = load i32, ptr addrspace(1) %data
  %new = add i32 %old, %step
  store i32 %new, ptr addrspace(1) %data
  ret void
}
"""  # for warming a compiler up

SUFFIXES = {"asm": ".s", "obj": ".o", "null": ""}  # by -filetype

_NAMED = ("", "o", "filetype", "mtriple", "march", "mcpu", "mattr")


class LlcCall(NamedTuple):
    input: str  # "-" for standard input
    output: str | None
    filetype: str
    options: CompileOptions

    def destination(self) -> str | None:
        """Where the code goes, or None for nowhere. Refuses to overwrite the input."""
        if self.filetype == "null":
            return None
        beside_input = "-" if self.input == "-" else os.path.splitext(self.input)[0] + SUFFIXES[self.filetype]
        output = self.output or beside_input
        refuse_to_overwrite([self.input], output, "-o")
        return output


def parse_llc(arguments: Sequence[str]) -> LlcCall:
    flags = list(split_flags(arguments))
    last = dict.fromkeys(_NAMED, "") | {flag.name: flag.value for flag in flags}
    features = ",".join(flag.value for flag in flags if flag.name == "mattr" and flag.value)
    others = tuple(word for flag in flags if flag.name not in _NAMED for word in flag.words)
    options = CompileOptions(last["mtriple"], last["mcpu"], features, others, last["march"])
    return LlcCall(last[""] or "-", last["o"] or None, last["filetype"] or "asm", options)


def defined_in(source: str) -> list[str]:
    """The names of the functions, found without reading the IR."""
    return [quoted or plain for quoted, plain in _AFTER_NEWLINE.findall("\n" + source)]
