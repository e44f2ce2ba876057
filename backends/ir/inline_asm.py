"""An inline asm statement's constraints and template, as LangRef's "Inline Assembler Expressions" defines them."""

import re
from collections.abc import Sequence
from functools import cached_property
from typing import NamedTuple

from wavecheck.backends.errors import Unsupported
from wavecheck.backends.ir.model import InlineAsm, Instruction
from wavecheck.backends.ir.types import VOID, StructType, Type

_PLACEHOLDER = re.compile(r"\$(?:(?P<plain>\d+)|\{(?P<braced>\d+)}|(?P<dollar>\$)|\{[^}]*})")


class AsmOperand(NamedTuple):
    number: int  # as `$1` counts
    code: str  # the constraint, without `=` and `&`; for a tied input, that of its output
    type: Type
    position: int  # among the call's arguments or, for an output, its results
    tied_to: int | None = None


def output_types(call: Instruction) -> Sequence[Type]:
    return call.type.fields if isinstance(call.type, StructType) else [call.type] * (call.type != VOID)


class Statement:
    def __init__(self, call: Instruction) -> None:
        assert call.call
        assert isinstance(call.call.callee, InlineAsm)
        self.call, self.asm = call, call.call.callee
        codes = [code for each in self.asm.constraints.split(",") if (code := each.strip())]
        if any("*" in code for code in codes):
            raise Unsupported("inline asm with an operand in memory")
        self.clobbers = [code[2:-1].lower() for code in codes if code.startswith("~")]
        results = output_types(call)
        self.outputs = [AsmOperand(n, codes[n].lstrip("=&"), type, n) for n, type in enumerate(results)]
        self.inputs = []
        for position, value in enumerate(call.operands):
            number = len(results) + position
            tied_to = int(codes[number]) if codes[number].isdigit() else None
            code = codes[number] if tied_to is None else self.outputs[tied_to].code
            self.inputs.append(AsmOperand(number, code, value.type, position, tied_to))

    @cached_property
    def _pattern(self) -> re.Pattern[str]:
        template, pattern, end = " ".join(self.asm.text.split()), "", 0
        for found in _PLACEHOLDER.finditer(template):
            pattern += re.escape(template[end : found.start()])
            group, end = f"operand{found['plain'] or found['braced']}", found.end()
            if not (found["plain"] or found["braced"]):
                pattern += r"\$" if found["dollar"] else r"\S+?"
            else:
                pattern += f"(?P={group})" if f"<{group}>" in pattern else rf"(?P<{group}>[^\s,]+?)"
        return re.compile(pattern + re.escape(template[end:]))

    def is_named(self, operand: AsmOperand) -> bool:
        """Whether the text shows where it is."""
        return any(f"operand{number}" in self._pattern.groupindex for number in self._numbers(operand))

    def _numbers(self, operand: AsmOperand) -> list[int]:
        output = operand.number if operand.tied_to is None else operand.tied_to
        return [output, *(each.number for each in self.inputs if each.tied_to == output)]

    def spellings(self, text: str) -> dict[AsmOperand, str] | None:
        """How some code spells each operand that is named, if it is this statement's."""
        if not (found := self._pattern.fullmatch(" ".join(text.split()))):
            return None
        groups = found.groupdict()
        return {
            operand: groups[name]
            for operand in (*self.outputs, *self.inputs)
            for number in (*self._numbers(operand), operand.number)
            if (name := f"operand{number}") in groups
        }
