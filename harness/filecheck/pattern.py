"""The text after a directive's colon: fixed strings, `{{regular expressions}}` and `[[variables]]`."""

import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from wavecheck.backends.files import encode_text
from wavecheck.harness.filecheck import numeric
from wavecheck.harness.filecheck.posix import nodes
from wavecheck.harness.filecheck.posix.nodes import Node
from wavecheck.harness.filecheck.posix.syntax import InvalidRegex, parse_regex
from wavecheck.harness.filecheck.variables import Declarations, NumberFormat, PatternError, Values, require_name

MOST_BACK_REFERENCES = 9

_BLOCK_START = re.compile(r"\{\{|\[\[(?!\[)")
_BRACKET = re.compile(r"\\.|\[|\]")
_ESCAPES = {ord(each): "\\" + each for each in "()^$|*+?.[]\\{}"}
_SPECIAL = re.compile(r"[()^$|*+?.\[\]\\{}]")


class UnbalancedBracket(PatternError):
    """The one syntax error on which FileCheck exits 1."""


class Substitution(NamedTuple):
    """A use of variables that earlier directives defined. It has a format if it is a number."""

    text: str
    offset: int
    expression: numeric.Expression
    format: NumberFormat | None = None

    def value(self, values: Values) -> bytes | None:
        """None where `faults` has something to say."""
        if self.format is None:
            value = values.get(self.text)
            return value if isinstance(value, bytes) else None
        try:
            return self.format.write(numeric.evaluate(self.expression, values))
        except (KeyError, OverflowError):
            return None

    def faults(self, values: Values) -> Iterator[PatternError]:
        wanted = bytes if self.format is None else int
        used = numeric.variables_in(self.expression)
        undefined = [variable for variable in used if not isinstance(values.get(variable.name), wanted)]
        for variable in undefined:
            yield PatternError(f"undefined variable: {variable.name}", variable.offset)
        if not undefined and self.value(values) is None:
            yield PatternError("unable to substitute variable or numeric expression: overflow error", self.offset)


class Pattern:
    """A pattern that is more than a fixed string, built up from left to right."""

    __slots__ = ("definitions", "groups", "ignore_case", "parts", "refers_back", "spelling", "substitutions")

    def __init__(self, ignore_case: bool) -> None:
        self.ignore_case = ignore_case
        self.parts: list[Node | Substitution] = []
        self.substitutions: tuple[Substitution, ...] = ()
        self.definitions: dict[str, NumberFormat | None] = {}  # strings have no format
        self.refers_back = False
        self.groups = 0
        self.spelling = ""  # as one regular expression, which near misses are measured against

    def add_text(self, text: str) -> None:
        self.parts.append(self._literal(encode_text(text)))
        self.spelling += text.translate(_ESCAPES) if _SPECIAL.search(text) else text

    def add_regex(self, source: str, offset: int = 0) -> tuple[Node, ...]:
        try:
            regex = parse_regex(encode_text(source), self.ignore_case)
        except InvalidRegex as error:
            raise PatternError(f"invalid regex: {error}", offset) from None
        self.parts += regex.nodes
        self.groups += regex.groups
        self.refers_back |= regex.refers_back
        self.spelling += source
        return regex.nodes

    def add_substitution(self, substitution: Substitution) -> None:
        self.parts.append(substitution)
        self.substitutions += (substitution,)

    def bind(self, values: Sequence[bytes | None]) -> list[Node]:
        """The expression to search for, given the value of each substitution."""
        remaining = iter(values)
        return [part if isinstance(part, Node) else self._literal(next(remaining) or b"") for part in self.parts]

    def _literal(self, text: bytes) -> Node:
        return nodes.Literal(text.lower() if self.ignore_case else text)


class PatternParser:
    """Adds the pieces of `text` to a pattern. After an error, the pattern holds those before it."""

    def __init__(self, text: str, pattern: Pattern, declarations: Declarations, line: int | None) -> None:
        self.text, self.pattern = text, pattern
        self.declarations, self.line = declarations, line
        self.captures: dict[str, tuple[int, tuple[Node, ...]]] = {}  # group number and expression

    def parse(self) -> None:
        at = 0
        while block := _BLOCK_START.search(self.text, at):
            if block.start() > at:
                self.pattern.add_text(self.text[at : block.start()])
            at = (self._regex if block[0] == "{{" else self._variable_block)(block.end()) + 2
        if at < len(self.text):
            self.pattern.add_text(self.text[at:])

    def _regex(self, start: int) -> int:
        end = self.text.find("}}", start)
        if end < 0:
            raise PatternError("found start of regex string with no end '}}'", start - 2)
        grouped = self.text.find("|", start) >= 0
        self.pattern.groups += grouped
        self.pattern.spelling += "(" * grouped
        self.pattern.add_regex(self.text[start:end], start)
        self.pattern.spelling += ")" * grouped
        return end

    def _variable_block(self, start: int) -> int:
        end = self._block_end(start)
        if self.text[start] == "#":
            block = numeric.NumericParser(self.text, start + 1, end, self.declarations, self.line).block()
            self._number(block, start + 1, end)
            return end
        head, colon, _ = self.text[start:end].partition(":")
        if " " in head or "\t" in head:
            raise PatternError("unexpected whitespace", start + head.replace("\t", " ").index(" "))
        name = require_name(self.text, start, end)
        if colon:
            if name != head or name.startswith("@"):
                raise PatternError("invalid name in string variable definition", start)
            self._define_string(name, start, end)
        elif name.startswith("@"):
            block = numeric.NumericParser(self.text, start, end, self.declarations, self.line).legacy_line()
            self._number(block, start, end)
        elif name == head:
            self._use_string(name, start)
        else:
            raise PatternError("invalid name in string variable use", start)
        return end

    def _block_end(self, start: int) -> int:
        depth = 0
        for bracket in _BRACKET.finditer(self.text, start):
            if bracket[0] == "]" and depth == 0:
                if self.text.startswith("]]", bracket.start()):
                    return bracket.start()
                raise UnbalancedBracket('missing closing "]" for regex variable', bracket.start())
            depth += (bracket[0] == "[") - (bracket[0] == "]")
        raise PatternError("Invalid substitution block, no ]] found", start - 2)

    def _define_string(self, name: str, start: int, end: int) -> None:
        if name in self.declarations.numbers:
            raise PatternError(f"numeric variable with name '{name}' already exists", start)
        self.declarations.strings.add(name)
        self._open(name, None)
        group, start = self.pattern.groups, start + len(name) + 1
        self.captures[name] = group, (self.pattern.add_regex(self.text[start:end], start) if start < end else ())
        self._close(name)

    def _use_string(self, name: str, start: int) -> None:
        if name not in self.captures:
            self.pattern.add_substitution(Substitution(name, start, numeric.VariableUse(name, start)))
            return
        group, body = self.captures[name]
        if group > MOST_BACK_REFERENCES:
            raise PatternError(f"Can't back-reference more than {MOST_BACK_REFERENCES} variables", start)
        self.pattern.parts.append(nodes.BackReference(name, body))
        self.pattern.refers_back = True
        self.pattern.spelling += f"\\{group}"

    def _number(self, block: numeric.NumericBlock, start: int, end: int) -> None:
        if block.defines:
            self._open(block.defines, block.format)
        if block.expression is None:
            self.pattern.add_regex(block.format.regex(), start)
        else:
            self.pattern.add_substitution(Substitution(self.text[start:end], start, block.expression, block.format))
        if block.defines:
            self._close(block.defines)

    def _open(self, name: str, format: NumberFormat | None) -> None:
        self.pattern.definitions[name] = format
        self.pattern.parts.append(nodes.Mark(name, closes=False))
        self.pattern.groups += 1
        self.pattern.spelling += "("

    def _close(self, name: str) -> None:
        self.pattern.parts.append(nodes.Mark(name, closes=True))
        self.pattern.spelling += ")"
