"""What an llc command line asks for."""

import os
import re
from collections.abc import Sequence
from typing import NamedTuple

from wavecheck.backends.files import refuse_to_overwrite
from wavecheck.backends.ir.llc_flags import split_flags
from wavecheck.harness.toolchain import CompileOptions

DEFINITION = re.compile(r'^[ \t]*define [^@\n]*@(?:"([^"]*)"|([-\w.$]+))', re.MULTILINE)
SAMPLE_IR = """define amdgpu_kernel void @sample(ptr addrspace(1) %data, i32 %step) {
  %old = load i32, ptr addrspace(1) %data
  %new = add i32 %old, %step
  store i32 %new, ptr addrspace(1) %data
  ret void
}
"""  # for warming a compiler up

SUFFIXES = {"asm": ".s", "obj": ".o", "null": ""}  # by -filetype

_NAMED = ("", "o", "filetype", "mtriple", "march", "mcpu", "mattr")
_TRIPLE_LINE = re.compile(r'^[ \t]*target\s+triple\s*=\s*"([^"]*)"', re.MULTILINE)
_ARCHITECTURES = {"x86-64": "x86_64", "x86": "i386"}  # where -march and triples differ


class LlcCall(NamedTuple):
    input: str  # "-" for standard input
    output: str | None
    filetype: str
    march: str
    named: CompileOptions  # before -march is applied

    def options(self, source: str) -> CompileOptions:
        """With -march folded into the triple, as llc does: it replaces the architecture alone."""
        if not self.march:
            return self.named
        triple = self.named.triple or stated_triple(source) or "--"
        _, dash, rest = triple.partition("-")
        triple = f"{_ARCHITECTURES.get(self.march, self.march)}{dash}{rest}"
        return CompileOptions(triple, self.named.mcpu, self.named.mattr, self.named.flags)

    def destination(self) -> str | None:
        """Where the code goes, or None for nowhere. Refuses to overwrite the input."""
        if self.filetype == "null":
            return None
        beside_input = "-" if self.input == "-" else os.path.splitext(self.input)[0] + SUFFIXES[self.filetype]
        output = self.output or beside_input
        refuse_to_overwrite([self.input], output, "-o")
        return output

    def describe(self) -> str:
        """The flags alone, which stay the same when the test moves or grows."""
        march = [f"-march={self.march}"] if self.march else []
        return " ".join([*march, *self.named.arguments()])


def parse_llc(arguments: Sequence[str]) -> LlcCall:
    flags = list(split_flags(arguments))
    last = dict.fromkeys(_NAMED, "") | {flag.name: flag.value for flag in flags}
    features = ",".join(flag.value for flag in flags if flag.name == "mattr" and flag.value)
    others = tuple(word for flag in flags if flag.name not in _NAMED for word in flag.words)
    named = CompileOptions(last["mtriple"], last["mcpu"], features, others)
    return LlcCall(last[""] or "-", last["o"] or None, last["filetype"] or "asm", last["march"], named)


def defined_in(source: str) -> list[str]:
    """The names of the functions, found without reading the IR."""
    return [quoted or plain for quoted, plain in DEFINITION.findall(source)]


def stated_triple(source: str) -> str:
    found = _TRIPLE_LINE.search(source) if "triple" in source else None
    return found[1] if found else ""
