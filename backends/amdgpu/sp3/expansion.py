"""Runs an SP3 program's variables, conditions, loops and functions, which leaves labels and instructions."""

import itertools
import re
from collections import ChainMap
from collections.abc import Iterator
from contextlib import contextmanager
from typing import NamedTuple, TypeAlias

from wavecheck.backends.amdgpu.isa.instruction_set import instruction_set
from wavecheck.backends.amdgpu.isa.model import Operand
from wavecheck.backends.amdgpu.processors import Processor
from wavecheck.backends.amdgpu.sp3 import tree, values
from wavecheck.backends.amdgpu.sp3.instructions import Evaluated, respell
from wavecheck.backends.amdgpu.sp3.parser import MAX_DEPTH
from wavecheck.backends.amdgpu.sp3.tokens import Token
from wavecheck.backends.amdgpu.sp3.tree import Expression, Statement
from wavecheck.backends.amdgpu.sp3.values import Value
from wavecheck.backends.errors import InputError, Place, Refusal
from wavecheck.backends.mc.limits import LimitError

MAX_STEPS = 100_000  # statements and turns of loops
MAX_TEXT = 1000  # characters in one operand

Scope: TypeAlias = ChainMap[str, Value]

# The words and calls that belong to instructions' own syntax.
_KEYWORD = re.compile(
    r"off|gds|(?:HW_REG|MSG|GS_OP|SYSMSG_OP|BUF|UNUSED|UC_VERSION|VALU_DEP|TRANS32_DEP|SALU_CYCLE|SKIP)_\w+|SRC[012]|DST"
    r"|BYTE_\d|WORD_\d|DWORD|QUAD_PERM|BITMASK_PERM|BROADCAST|SWAP|REVERSE|NO_DEP|FMA_ACCUM_CYCLE_1|SAME|NEXT"
)
_OPERAND_CALL = re.compile(r"hwreg|sendmsg|gpr_idx|swizzle|lit|(?:vm|exp|lgkm)cnt|instid[01]|instskip|depctr_\w+")
_HARDWARE_REGISTER = re.compile(r"(?<=^HW_REG_)(?:SQ_)?SHADER_(?!CYCLES)|(?<=FLAT_SCR)ATCH")


class _Returned(NamedTuple):
    value: Value | None


@contextmanager
def _at(place: Place) -> Iterator[None]:
    try:
        yield
    except Refusal as refusal:
        raise type(refusal)(refusal.message, refusal.place or place) from None


def _labels(body: list[Statement]) -> Iterator[str]:
    """Those of the block itself: a loop's are its own."""
    for statement in body:
        if isinstance(statement, tree.Label):
            yield statement.name.text
        elif isinstance(statement, tree.Condition):
            for _, arm in statement.arms:
                yield from _labels(arm)


class Expansion:
    def __init__(self, program: tree.Script, processor: Processor) -> None:
        self.lines: list[tuple[str, int]] = []  # in LLVM's dialect, each with its line in the source
        self.errors: dict[tuple[str, Place | None], Refusal] = {}  # once each, however often a loop meets them
        self.warnings: dict[tuple[str, Place], None] = {}
        self._program, self._processor, self._isa = program, processor, instruction_set(processor)
        self._globals: Scope = ChainMap()
        self._steps, self._depth, self._copies = 0, 0, itertools.count()
        self._defined: set[Value] = set()
        self._references: dict[Value, Token] = {}
        self._is_in_shader = False

    def expand(self, shader: tree.Shader) -> None:
        self._run(self._program.statements, self._globals)
        self._is_in_shader = True
        self._globals.update({name: name for name in (shader.name.text, *_labels(shader.body))})
        self._defined.add(shader.name.text)
        self._run(shader.body, self._globals)
        for label, token in self._references.items():
            if label not in self._defined:
                self._report(InputError(f"label '{token.text}' is not assembled", token.place))

    def _report(self, error: Refusal) -> None:
        self.errors.setdefault((error.message, error.place), error)

    def _step(self, place: Place) -> None:
        self._steps += 1
        if self._steps > MAX_STEPS:
            raise LimitError(f"loops and functions run past the limit of {MAX_STEPS} statements", place)

    def _run_copy(self, body: list[Statement], scope: Scope) -> _Returned | None:
        """Each turn of a loop and each call has labels of its own."""
        copy = next(self._copies)
        return self._run(body, scope.new_child({name: f".L{name}.{copy}" for name in _labels(body)}))

    def _run(self, body: list[Statement], scope: Scope) -> _Returned | None:
        for statement in body:
            if returned := self._execute(statement, scope):
                return returned
        return None

    def _execute(self, statement: Statement, scope: Scope) -> _Returned | None:
        match statement:
            case tree.Label(name):
                self._define(name, scope)
            case tree.Assignment():
                self._assign(statement, scope)
            case tree.Condition(arms):
                return self._run(
                    next((arm for test, arm in arms if test is None or self._holds(test, scope)), []), scope
                )
            case tree.Loop():
                return self._loop(statement, scope.new_child())
            case tree.Return(keyword, value):
                if not self._depth:
                    raise InputError("'return' is outside a function", keyword.place)
                return _Returned(value and self._evaluate(value, scope))
            case tree.Invocation(call):
                self._call(call, scope)
            case tree.Instruction(mnemonic):
                self._step(mnemonic.place)
                try:
                    self._emit(statement, scope)
                except LimitError:
                    raise
                except Refusal as error:
                    self._report(error)
        return None

    def _require_shader(self, place: Place) -> None:
        if not self._is_in_shader:
            raise InputError("code is outside the shader", place)

    def _define(self, name: Token, scope: Scope) -> None:
        self._step(name.place)
        self._require_shader(name.place)
        label = scope[name.text]
        if label in self._defined or not isinstance(label, str):
            raise InputError(f"'{name.text}' is already defined", name.place)
        self._defined.add(label)
        self.lines.append((f"{label}:", name.place.line))

    def _assign(self, assignment: tree.Assignment, scope: Scope) -> None:
        name = assignment.name
        self._step(name.place)
        owner = scope.maps[0] if assignment.declares else next((each for each in scope.maps if name.text in each), None)
        if owner is None:
            raise InputError(f"'{name.text}' is not declared with 'var'", name.place)
        owner[name.text] = self._evaluate(assignment.value, scope)

    def _holds(self, test: Expression, scope: Scope) -> bool:
        self._step(test.token.place)
        return self._integer(test, scope) != 0

    def _loop(self, loop: tree.Loop, scope: Scope) -> _Returned | None:
        if loop.start:
            self._assign(loop.start, scope)
        while self._holds(loop.test, scope):
            if returned := self._run_copy(loop.body, scope):
                return returned
            if loop.step:
                self._assign(loop.step, scope)
        return None

    def _call(self, call: Expression, scope: Scope) -> Value | None:
        name, place = call.token.text, call.token.place
        self._step(place)
        function = self._program.functions.get(name)
        if function is None:
            raise InputError(f"unknown function '{name}'", place)
        if len(call.parts) != len(function.parameters):
            raise InputError(f"'{name}' takes {len(function.parameters)} arguments, not {len(call.parts)}", place)
        if self._depth == MAX_DEPTH:
            raise LimitError(f"calls are nested more than {MAX_DEPTH} deep", place)
        arguments = dict(zip(function.parameters, (self._evaluate(part, scope) for part in call.parts), strict=True))
        self._depth += 1
        try:
            returned = self._run_copy(function.body, self._globals.new_child(arguments))
        finally:
            self._depth -= 1
        return returned.value if returned else None

    def _emit(self, instruction: tree.Instruction, scope: Scope) -> None:
        place = instruction.mnemonic.place
        self._require_shader(place)
        halves = [self._evaluate_half(half, scope) for half in (instruction, instruction.dual) if half]
        destination = halves[0].operands[0][0] if halves[0].operands else None
        if halves[0].mnemonic.startswith("s_mov_") and isinstance(destination, str) and "flat_scratch" in destination:
            message = f"{destination} has no encoding on {self._processor.name}: the line gives no code"
            self.warnings[message, halves[0].operands[0][1]] = None
            return
        with _at(place):
            self.lines.append((respell(self._isa, halves), place.line))

    def _evaluate_half(self, half: tree.Instruction, scope: Scope) -> Evaluated:
        operands = [(self._evaluate(operand, scope), _start(operand)) for operand in half.operands]
        modifiers = [(name.text, value and self._evaluate(value, scope), name.place) for name, value in half.modifiers]
        return Evaluated(half.mnemonic.text.lower(), half.mnemonic.place, operands, modifiers)

    def _integer(self, expression: Expression, scope: Scope) -> int:
        with _at(_start(expression)):
            return values.integer(self._evaluate(expression, scope))

    def _evaluate(self, expression: Expression, scope: Scope) -> Value:
        try:
            value = self._value(expression, scope)
        except Refusal as refusal:
            raise type(refusal)(refusal.message, refusal.place or expression.token.place) from None
        if isinstance(value, str) and len(value) > MAX_TEXT:
            raise LimitError(f"operand is longer than {MAX_TEXT} characters", expression.token.place)
        return value

    def _value(self, expression: Expression, scope: Scope) -> Value:
        kind, token, parts = expression
        match kind:
            case "number":
                return values.number(token.text)
            case "string":
                return token.text
            case "name":
                return self._look_up(token, scope)
            case "call":
                return self._apply(expression, scope)
            case "index":
                base = scope.get(token.text) or values.bank(self._processor, token.text) or self._look_up(token, scope)
                bounds = [self._integer(part, scope) for part in parts]
                return values.registers_from(self._processor, base, bounds[0], bounds[-1])
            case "binary" if token.text in ("&&", "||"):
                return int((all if token.text == "&&" else any)(self._integer(part, scope) for part in parts))
        operands = [self._evaluate(part, scope) for part in parts]
        if kind == "list":
            return values.listed(self._processor, operands)
        if kind == "binary":
            return values.binary(token.text, *operands)
        return values.unary(token.text, *operands) if kind == "unary" else values.absolute(*operands)

    def _look_up(self, token: Token, scope: Scope) -> Value:
        name = token.text
        if name in scope:
            value = scope[name]
            if isinstance(value, str) and (value == name or value.startswith(f".L{name}.")):
                self._references.setdefault(value, token)
            return value
        if (register := values.register(self._processor, name)) is not None:
            return register
        if _KEYWORD.fullmatch(name):
            return _HARDWARE_REGISTER.sub("", name)
        raise InputError(f"'{name}' is not defined")

    def _apply(self, call: Expression, scope: Scope) -> Value:
        name = call.token.text
        if name in self._program.functions or not (_OPERAND_CALL.fullmatch(name) or name in ("abs", "neg", "sext")):
            if (result := self._call(call, scope)) is None:
                raise InputError(f"'{name}' returns no value")
            return result
        arguments = [self._evaluate(part, scope) for part in call.parts]
        match name, arguments:
            case "abs", [only]:
                return values.absolute(only)
            case "neg", [Operand() as only]:
                return values.unary("-", only)
            case "sext", [Operand() as only]:
                return only._replace(sext=True)
        return f"{name}({', '.join(values.spelt(self._processor, argument) for argument in arguments)})"


def _start(expression: Expression) -> Place:
    while expression.kind == "binary":
        expression = expression.parts[0]
    return expression.token.place
