"""What an llc command line asks for."""

import re
from collections.abc import Sequence
from typing import NamedTuple

from wavecheck.harness.toolchain import CompileOptions

DEFINITION = re.compile(r'^[ \t]*define [^@\n]*@(?:"([^"]*)"|([-\w.$]+))', re.MULTILINE)
SAMPLE_IR = """define amdgpu_kernel void @sample(ptr addrspace(1) %data, i32 %step) {
  %old = load i32, ptr addrspace(1) %data
  %new = add i32 %old, %step
  store i32 %new, ptr addrspace(1) %data
  ret void
}
"""  # for warming a compiler up

_NAMED = ("o", "filetype", "mtriple", "march", "mcpu", "mattr")
_INPUT_SUFFIXES = (".ll", ".bc", ".mir")
_TRIPLE_LINE = re.compile(r'^\s*target\s+triple\s*=\s*"([^"]*)"', re.MULTILINE)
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
        triple = self.named.triple or next(iter(_TRIPLE_LINE.findall(source)), "--")
        _, dash, rest = triple.partition("-")
        triple = f"{_ARCHITECTURES.get(self.march, self.march)}{dash}{rest}"
        return CompileOptions(triple, self.named.mcpu, self.named.mattr, self.named.flags)

    def describe(self) -> str:
        """The flags alone, which stay the same when the test moves or grows."""
        march = [f"-march={self.march}"] if self.march else []
        return " ".join([*march, *self.named.arguments()])


def parse_llc(arguments: Sequence[str]) -> LlcCall:
    values: dict[str, list[str]] = {name: [] for name in _NAMED}
    files, flags, words = [], [], iter(arguments)
    previous = ""
    for word in words:
        name, equals, value = word.lstrip("-").partition("=")
        if word.startswith("-") and name in values:
            values[name].append(value if equals else next(words, ""))
            word = ""
        elif _is_input(word, previous):
            files.append(word)
        else:
            flags.append(word)
        previous = word
    last = {name: given[-1] if given else "" for name, given in values.items()}
    named = CompileOptions(last["mtriple"], last["mcpu"], ",".join(filter(None, values["mattr"])), tuple(flags))
    return LlcCall(files[-1] if files else "-", last["o"] or None, last["filetype"] or "asm", last["march"], named)


def _is_input(word: str, previous: str) -> bool:
    """A bare word may also be the value of a flag that we do not know, as in `-global-isel-abort 2`."""
    if word.startswith("-"):
        return word == "-"
    return "/" in word or word.endswith(_INPUT_SUFFIXES) or not previous.startswith("-") or "=" in previous
