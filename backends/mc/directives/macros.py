"""Macros, repetitions and included files."""

from __future__ import annotations

import os
import re
from collections.abc import Callable, Iterable, Mapping
from functools import partial

from wavecheck.backends.errors import InputError
from wavecheck.backends.files import read_text
from wavecheck.backends.mc.assembler import Assembler, Directive
from wavecheck.backends.mc.expressions import error_at
from wavecheck.backends.mc.lexer import CHARACTER, OPEN_STRING, Lines
from wavecheck.backends.mc.limits import MAX_MACRO_CALLS, MAX_RECURSIVE_CALLS, LimitError
from wavecheck.backends.mc.parser import Operands
from wavecheck.backends.mc.source import Macro, MacroParameter, SourceFrame

_SUBSTITUTION = re.compile(r"\\(\(\)|[@+]|[\w$.]+)")
_KEYWORD = re.compile(r"([\w$.]+)\s*=(?!=)")
_ARGUMENT_PIECE = re.compile(rf"{OPEN_STRING}|{CHARACTER}|\s+|[\w$.]+|.")
_OPERATORS = frozenset("+-~/*=|^&!<>")
_REPETITIONS = (".rept", ".rep", ".irp", ".irpc")


def expand_macro(assembler: Assembler, name: str, operands: Operands) -> None:
    macros = assembler.macros
    macro = macros.defined[name]
    recursive = any(frame.macro == name for frame in assembler.source.frames)
    macros.recursions[name] = macros.recursions[name] + 1 if recursive else 0
    if macros.recursions[name] > MAX_RECURSIVE_CALLS:
        raise LimitError(f"macro '{name}' calls itself more than {MAX_RECURSIVE_CALLS} times")
    if macros.expansions == MAX_MACRO_CALLS:
        raise LimitError(f"macros are called more than {MAX_MACRO_CALLS} times")
    uses = macros.uses[name] = macros.uses.get(name, -1) + 1
    values = _bind(name, macro.parameters, operands) | {"+": str(uses)}
    lines = _substitute(assembler, macro.body, [values])
    macros.expansions += 1
    assembler.source.push(SourceFrame(macro.path, lines, 1, name, len(assembler.conditions)))


def _argument(operands: Operands) -> str:
    """One argument. A comma or a space ends it, but not inside brackets, nor a space beside an operator."""
    pieces: list[str] = []
    depth, text, end = 0, operands.text, len(operands.text)
    for piece in _ARGUMENT_PIECE.finditer(text, operands.position):
        token = piece[0]
        if depth == 0 and token.isspace():
            if pieces[-1] in _OPERATORS or text[piece.end() : piece.end() + 1] in _OPERATORS:
                continue
            token = ","
        if depth == 0 and token == ",":
            end = piece.start()
            break
        depth = max(depth + (token == "(") - (token == ")"), 0)
        pieces.append(token[1:-1] if token[0] == token[-1] == '"' and len(token) > 1 else token)
    if depth:
        raise operands.error("unbalanced parentheses in macro argument")
    operands.move_to(end)
    return "".join(pieces)


def _bind(macro: str, parameters: Mapping[str, MacroParameter], operands: Operands) -> dict[str, str]:
    given: dict[str, str] = {}
    positional = iter(parameters)
    while not operands.at_end:
        start, keyword = operands.position, operands.match(_KEYWORD)
        name = keyword[1] if keyword else next(positional, None)
        if name is None:
            raise operands.error("too many positional arguments")
        if name not in parameters:
            raise error_at(start, f"parameter named '{name}' does not exist for macro '{macro}'")
        given[name] = operands.rest() if parameters[name].qualifier == "vararg" else _argument(operands)
        operands.accept(",")
    for name, parameter in parameters.items():
        if parameter.qualifier == "req" and not given.get(name):
            raise operands.error(f"missing value for required parameter '{name}' in macro '{macro}'")
    return {name: given.get(name) or parameter.default for name, parameter in parameters.items()}


def _substitute(assembler: Assembler, body: Lines, bindings: Iterable[Mapping[str, str]]) -> Lines:
    """The body once for each binding of its parameters."""
    texts: list[str] = []
    numbers: list[int] = []
    characters = 0

    def replace(values: Mapping[str, str], found: re.Match[str]) -> str:
        nonlocal characters
        text = values.get(found[1], found[0])
        characters += len(text)
        assembler.source.check_room(0, characters)
        return text

    for binding in bindings:
        assembler.source.check_room(len(texts) + len(body.texts), characters)
        replacer: Callable[[re.Match[str]], str]
        replacer = partial(replace, {"()": "", "@": str(assembler.macros.expansions), **binding})
        texts += (_SUBSTITUTION.sub(replacer, text) if "\\" in text else text for text in body.texts)
        numbers += body.numbers
    return Lines(texts, numbers)


def _define_macro(assembler: Assembler, operands: Operands) -> None:
    body = assembler.source.take_body((".macro",), (".endm", ".endmacro"))
    start, name = operands.position, operands.identifier()
    if name in assembler.macros.defined:
        raise error_at(start, f"macro '{name}' is already defined")
    parameters: dict[str, MacroParameter] = {}
    while operands.accept(",") or not operands.at_end:
        start, parameter = operands.position, operands.identifier()
        qualifier = operands.identifier() if operands.accept(":") else ""
        if qualifier not in ("", "req", "vararg"):
            raise error_at(start, f"'{qualifier}' is not a valid parameter qualifier")
        if parameter in parameters:
            raise error_at(start, f"macro '{name}' has multiple parameters named '{parameter}'")
        parameters[parameter] = MacroParameter(_argument(operands) if operands.accept("=") else "", qualifier)
    assembler.macros.defined[name] = Macro(assembler.place.path, parameters, body)


def _purge_macro(assembler: Assembler, operands: Operands) -> None:
    name = operands.identifier()
    if not assembler.macros.defined.pop(name, None):
        raise InputError(f"macro '{name}' is not defined")


def _exit_macro(assembler: Assembler, operands: Operands) -> None:
    frames = assembler.source.frames
    if not frames[-1].macro:
        raise InputError("unexpected '.exitm' in file, no current macro definition")
    del assembler.conditions[frames.pop().open_conditions :]


def _stray_end(assembler: Assembler, operands: Operands) -> None:
    raise InputError(f"unmatched '{operands.text.split()[0]}' directive")


def _push_repetition(assembler: Assembler, lines: Lines, repeats: int = 1) -> None:
    assembler.source.push(SourceFrame(assembler.place.path, lines, repeats, ".rept", len(assembler.conditions)))


def _repeat(assembler: Assembler, operands: Operands) -> None:
    body = assembler.source.take_body(_REPETITIONS, (".endr",))
    start, count = operands.position, operands.absolute()
    if count < 0:
        raise error_at(start, "count is negative")
    if any("\\+" in text or "\\()" in text for text in body.texts):
        assembler.source.check_room(count * len(body.texts), 0)
        body, count = _substitute(assembler, body, ({"+": str(index)} for index in range(count))), 1
    _push_repetition(assembler, body, count)


def _repeat_for(split: Callable[[Operands], Iterable[str]], assembler: Assembler, operands: Operands) -> None:
    body = assembler.source.take_body(_REPETITIONS, (".endr",))
    name = operands.identifier()
    operands.accept(",")
    bindings = ({name: value, "+": str(index)} for index, value in enumerate(split(operands)))
    _push_repetition(assembler, _substitute(assembler, body, bindings))


def _arguments(operands: Operands) -> Iterable[str]:
    while not operands.at_end:
        yield _argument(operands)
        operands.accept(",")


def find_file(assembler: Assembler, operands: Operands) -> str:
    """The file that a string names: from the working folder, an include folder, or beside the source."""
    start, name = operands.position, operands.text_string()
    for folder in ("", *assembler.options.include_folders, os.path.dirname(assembler.place.path)):
        if os.path.isfile(path := os.path.join(folder, name)):
            return os.path.join(".", path) if path == "-" else path
    raise error_at(start, f"could not find include file '{name}'")


def _include(assembler: Assembler, operands: Operands) -> None:
    path, included = find_file(assembler, operands), assembler.macros.included
    frame = SourceFrame(path, assembler.syntax.split(read_text(path), path), open_conditions=len(assembler.conditions))
    assembler.source.push(frame, counted=path in included)  # a file read once is not an expansion
    included.add(path)


def _end(assembler: Assembler, operands: Operands) -> None:
    assembler.source.frames.clear()
    assembler.conditions.clear()


DIRECTIVES: dict[str, Directive] = {
    ".macro": _define_macro,
    ".purgem": _purge_macro,
    ".exitm": _exit_macro,
    ".rept": _repeat,
    ".rep": _repeat,
    ".irp": partial(_repeat_for, _arguments),
    ".irpc": partial(_repeat_for, _argument),
    **dict.fromkeys((".endm", ".endmacro", ".endr"), _stray_end),
    ".include": _include,
    ".end": _end,
}
