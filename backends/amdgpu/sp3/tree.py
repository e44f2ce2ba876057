"""An SP3 program as it is written."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import NamedTuple, TypeAlias

from wavecheck.backends.amdgpu.sp3.tokens import Token


class Expression(NamedTuple):
    """`kind` is "number", "name", "string", "unary", "binary", "bars", "call", "index" or "list"."""

    kind: str
    token: Token  # the number, the name or the operator
    parts: tuple[Expression, ...] = ()


class Label(NamedTuple):
    name: Token


class Assignment(NamedTuple):
    name: Token
    value: Expression
    declares: bool


class Condition(NamedTuple):
    arms: list[tuple[Expression | None, list[Statement]]]  # `else` has no test


class Loop(NamedTuple):
    start: Assignment | None
    test: Expression
    step: Assignment | None
    body: list[Statement]


class Return(NamedTuple):
    keyword: Token
    value: Expression | None


class Invocation(NamedTuple):
    call: Expression


class Instruction(NamedTuple):
    mnemonic: Token
    operands: list[Expression]
    modifiers: list[tuple[Token, Expression | None]]
    dual: Instruction | None = None


Statement: TypeAlias = Label | Assignment | Condition | Loop | Return | Invocation | Instruction


class Function(NamedTuple):
    parameters: list[str]
    body: list[Statement]


class Shader(NamedTuple):
    name: Token
    settings: dict[str, Token]  # the argument of asic, type and wave_size
    body: list[Statement]


@dataclass
class Script:
    statements: list[Statement] = field(default_factory=list)  # those outside every shader and function
    functions: dict[str, Function] = field(default_factory=dict)
    shaders: dict[str, Shader] = field(default_factory=dict)
