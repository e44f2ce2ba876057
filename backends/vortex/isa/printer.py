"""Instructions as LLVM prints them."""

import re
from collections.abc import Callable, Mapping

from wavecheck.backends.vortex.isa.fields import FIELDS, Kind
from wavecheck.backends.vortex.isa.forms import PRINTED_FORMS, Form
from wavecheck.backends.vortex.isa.names import CSR_NAMES, FENCE_NAMES, FLOAT_NAMES, INTEGER_NAMES, ROUNDING_NAMES
from wavecheck.backends.vortex.isa.opcodes import Instruction


def format_instruction(
    instruction: Instruction, number: Callable[[int], str] = str, spelled: Mapping[str, object] | None = None
) -> str:
    """`spelled` holds what to print for some fields in place of their values: a symbol, say."""
    opcode, operands = instruction
    spelled = spelled or {}
    known = {name: value for name, value in operands.items() if name not in spelled}
    forms = PRINTED_FORMS.get(opcode) or [Form(opcode.name, opcode.syntax, opcode)]
    form = next(form for form in forms if form.fits(known))

    def operand(name: re.Match[str]) -> str:
        return str(spelled[name[0]]) if name[0] in spelled else _format(FIELDS[name[0]].kind, known[name[0]], number)

    return "\t".join(filter(None, (form.mnemonic, re.sub(r"\w+", operand, form.syntax))))


def _format(kind: Kind, value: int, number: Callable[[int], str]) -> str:
    match kind:
        case Kind.INTEGER:
            return INTEGER_NAMES[value]
        case Kind.FLOAT:
            return FLOAT_NAMES[value]
        case Kind.ROUNDING:
            return ROUNDING_NAMES[value]
        case Kind.CSR:
            return CSR_NAMES.get(value) or number(value)
        case Kind.FENCE:
            return FENCE_NAMES[value] or "0"
    return number(value)
