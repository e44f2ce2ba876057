"""What an SP3 expression can be worth, and the operators on those values."""

import operator
import re
from collections.abc import Callable, Sequence
from typing import TypeAlias

from wavecheck.backends.amdgpu.isa import registers
from wavecheck.backends.amdgpu.isa.model import Operand
from wavecheck.backends.amdgpu.processors import Processor
from wavecheck.backends.errors import InputError
from wavecheck.backends.integers import signed
from wavecheck.backends.mc.expressions import BINARY_OPERATORS, UNARY_OPERATORS

# An `Operand` is a register. A `str` goes into the instruction as it is: a label, `off`, `vmcnt(0)`.
Value: TypeAlias = int | float | Operand | str

_INTEGER = re.compile(r"0[xX]0*([0-9a-fA-F]{1,16})|0*([0-9]{1,19})")
_NUMBERED_REGISTER = re.compile(r"(v|s|acc|a|ttmp)([0-9]{1,9})(?:\.([lh]))?")
_COMPARISONS = ("==", "!=", "<", "<=", ">", ">=")
_REAL_OPERATORS: dict[str, Callable[[float, float], float]] = {
    "+": operator.add,
    "-": operator.sub,
    "*": operator.mul,
    "/": operator.truediv,
}


def number(text: str) -> int | float:
    """Leading zeros do not make it octal."""
    if "." in text:
        return float(text)
    digits = _INTEGER.fullmatch(text)
    if not digits:
        raise InputError("invalid number")
    return signed(int(digits[1], 16) if digits[1] else int(digits[2]), 64)


def integer(value: Value) -> int:
    if not isinstance(value, int):
        raise InputError("expected an integer")
    return value


def bank(processor: Processor, name: str) -> Operand | None:
    """The first register of `s`, `v`, `a` or `ttmp`."""
    found = registers.banks(processor).get("a" if name == "acc" else name)
    return found and Operand(*found[:2])


def register(processor: Processor, name: str) -> Value | None:
    """One that the processor lacks stays a word, since a variable may name it and never be used."""
    if name in registers.NAMED_REGISTERS:
        return registers.named_registers(processor).get(name, name)
    numbered = _NUMBERED_REGISTER.fullmatch(name)
    if not numbered or not (first := bank(processor, numbered[1])):
        return None
    if int(numbered[2]) >= registers.banks(processor)["a" if numbered[1] == "acc" else numbered[1]][2]:
        return name
    return first._replace(value=first.value + int(numbered[2]), half={"l": 0, "h": 1}.get(numbered[3]))


def registers_from(processor: Processor, base: Value, first: int, last: int) -> Operand:
    if not isinstance(base, Operand):
        raise InputError("only a register can be indexed")
    chosen = Operand(base.kind, base.value + first, last - first + 1)
    if not 0 <= first <= last or registers.find_name(processor, chosen) is None:
        raise InputError("register index is out of range")
    return chosen


def listed(processor: Processor, members: Sequence[Value]) -> Value:
    """`[s0, s1]` is a pair of registers. Any other list is a modifier's."""
    if not members or not isinstance(first := members[0], Operand):
        return f"[{','.join(spelt(processor, member) for member in members)}]"
    if list(members) != [Operand(first.kind, first.value + index) for index in range(len(members))]:
        raise InputError("registers in a list must be single, of one kind, and consecutive")
    return registers_from(processor, first, 0, len(members) - 1)


def absolute(value: Value) -> Value:
    if isinstance(value, str):
        raise InputError("expected a number or a register")
    return value._replace(abs=True, neg=False) if isinstance(value, Operand) else abs(value)


def unary(sign: str, value: Value) -> Value:
    if sign == "-" and isinstance(value, Operand):
        return value._replace(neg=not value.neg)
    if sign in "-+" and isinstance(value, float):
        return -value if sign == "-" else value
    return signed(UNARY_OPERATORS[sign](integer(value)), 64)


def binary(sign: str, left: Value, right: Value) -> Value:
    if isinstance(left, str) and isinstance(right, str) and sign in "&|" and "(" in left:
        return f"{left} {sign} {right}"  # vmcnt(0) & lgkmcnt(0)
    if sign in ("==", "!="):
        return int((left == right) == (sign == "=="))
    if sign in _REAL_OPERATORS and float in (type(left), type(right)):
        if not isinstance(left, int | float) or not isinstance(right, int | float) or (sign, right) == ("/", 0):
            raise InputError("division by zero" if right == 0 else "expected a number")
        return _REAL_OPERATORS[sign](left, right)
    if sign == ">>":
        return integer(left) >> (integer(right) & 63)
    result = signed(BINARY_OPERATORS[sign].compute(integer(left), integer(right)), 64)
    return int(bool(result)) if sign in _COMPARISONS else result


def spelt(processor: Processor, value: Value) -> str:
    """In LLVM's dialect."""
    if not isinstance(value, Operand):
        return str(value)
    name = registers.find_name(processor, value)
    if name is None:
        raise InputError("register index is out of range")
    name = f"|{name}|" if value.abs else name
    return f"sext({name})" if value.sext else "-" * value.neg + name
