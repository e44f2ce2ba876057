"""Declarations of registers, parameters and variables, with their initializers."""

import math

from wavecheck.backends.errors import Unsupported
from wavecheck.backends.ptx.syntax import constants
from wavecheck.backends.ptx.syntax.model import Name, Number, Pointer, Variable
from wavecheck.backends.ptx.syntax.tokens import Tokens, is_name
from wavecheck.backends.ptx.types import B64, PRED, TYPES

SPACES = (".reg", ".param", ".local", ".shared", ".global", ".const", ".tex")
MAX_VARIABLE_SIZE = 1 << 30
_VECTORS = {".v2": 2, ".v4": 4, ".v8": 8}
_HANDLES = (".texref", ".samplerref", ".surfref")  # harmless to declare: the instructions that use them are refused
_DECLARABLE = {f".{name}": type for name, type in TYPES.items() if type.kind != "x" or name == "f16x2"}


def declared_kind(tokens: Tokens) -> Variable:
    """A state space, alignment and type: what the names that follow have in common."""
    if tokens.next not in SPACES:
        tokens.expected("a state space")
    kind = Variable(tokens.at, "", tokens.take()[1:].replace("tex", "global"), B64)
    alignment, type = 0, None
    while tokens.next.startswith("."):
        at, word = tokens.at, tokens.take()
        if word == ".align":
            value = _alignment(tokens)
            alignment = alignment if kind.pointee_space else value  # after `.ptr`, it is the pointee's
        elif word == ".ptr":
            kind.pointee_space = tokens.take()[1:] if tokens.next in SPACES else "generic"
        elif word == ".attribute":
            skip_brackets(tokens, "(", ")")
        elif word in _VECTORS:
            kind.vector = _VECTORS[word]
        elif type is None and (word in _DECLARABLE or word in _HANDLES):
            type = _DECLARABLE.get(word, B64)
        else:
            tokens.fail(f"'{word}' is not a type that can be declared", at)
    if type is None:
        tokens.expected("a type")
    if type is PRED and (kind.space != "reg" or kind.vector > 1):
        tokens.fail("a predicate must be a scalar register", kind.at)
    kind.type, kind.alignment = type, alignment or type.size * kind.vector
    return kind


def _alignment(tokens: Tokens) -> int:
    at, value = tokens.at, constants.count(tokens)
    if value.bit_count() != 1 or value > MAX_VARIABLE_SIZE:
        tokens.fail(f"an alignment must be a power of two, at most {MAX_VARIABLE_SIZE}", at)
    return value


def declarator(tokens: Tokens, kind: Variable) -> Variable:
    """One name, with its dimensions and initializer."""
    variable = Variable(**vars(kind))  # several times as quick as `dataclasses.replace`
    variable.at, variable.name, variable.initializer = tokens.at, tokens.name(), {}
    dimensions = []
    while tokens.accept("["):
        dimensions.append(0 if tokens.next == "]" else constants.integer(tokens))
        tokens.expect("]")
        if dimensions[-1] < (len(dimensions) > 1) or math.prod(dimensions[1:]) > MAX_VARIABLE_SIZE:
            tokens.fail(f"'{variable.name}' has an impossible dimension", variable.at)
    if dimensions and variable.space == "reg":
        tokens.fail("registers cannot form an array", variable.at)
    variable.count = math.prod(dimensions)
    if tokens.accept("="):
        if variable.space not in ("global", "const"):
            tokens.fail(f"a .{variable.space} variable cannot have an initializer", variable.at)
        shape = [*dimensions, variable.vector] if variable.vector > 1 else dimensions
        end = _initializer(tokens, variable, shape, 0)
        if not variable.count:
            row = math.prod(shape[1:])
            variable.count = -(-end // row) * row // variable.vector
    if variable.size > MAX_VARIABLE_SIZE:
        message = f"'{variable.name}' is larger than the limit of {MAX_VARIABLE_SIZE} bytes"
        raise Unsupported(message, tokens.source.place(variable.at))
    return variable


def _initializer(tokens: Tokens, variable: Variable, shape: list[int], start: int) -> int:
    """Read the values from scalar number `start` on; the result is the number after the last."""
    if not shape:
        variable.initializer[start] = _initial_value(tokens)
        return start + 1
    tokens.expect("{")
    tokens.descend()
    position, row = start, math.prod(shape[1:])
    while not tokens.accept("}"):
        if position > start:
            tokens.expect(",")
        if shape[0] and position >= start + shape[0] * row:
            tokens.fail(f"too many initial values for '{variable.name}'")
        nested = tokens.next == "{"
        _initializer(tokens, variable, shape[1:] if nested else [], position)
        position += row if nested else 1
    tokens.ascend()
    return position


def _initial_value(tokens: Tokens) -> Number | Pointer:
    if is_name(tokens.next):
        return _pointer(tokens)
    number = constants.expression(tokens)
    if not tokens.accept("("):
        return number
    pointer = _pointer(tokens)
    tokens.expect(")")
    if number.value not in [0xFF << shift for shift in range(0, 64, 8)]:
        tokens.fail("a mask must select one byte", number.at)
    pointer.mask = int(number.value)
    return pointer


def _pointer(tokens: Tokens) -> Pointer:
    generic = tokens.next == "generic" and tokens.after_next() == "("
    if generic:
        tokens.take()
        tokens.take()
    name = Name(tokens.at, tokens.name())
    if generic:
        tokens.expect(")")
    if tokens.next in ("+", "-"):
        name.offset = constants.integer(tokens)
    return Pointer(name, generic)


def skip_brackets(tokens: Tokens, opener: str, closer: str) -> None:
    tokens.expect(opener)
    depth = 1
    while depth:
        token = tokens.take()
        depth += (token == opener) - (token == closer)
