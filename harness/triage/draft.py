"""A module as lines of text that can be cut and rewired.

Edits work on the user's own text, and not on what LLVM prints, so that an older llc still reads the result.
"""

import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace
from itertools import count

from wavecheck.backends.ir.model import Function, Module
from wavecheck.backends.ir.types import VOID, Type

NAME = r'(?:[-\w$.]+|"[^"]*")'
LOCAL = re.compile(rf"%{NAME}")
GLOBAL = re.compile(rf"@{NAME}")
_STRING_OR_COMMENT = re.compile(r'("[^"]*")|;[^\n]*')
_BRACKET_OR_COMMA = re.compile(r'"[^"]*"|[][(){}<>,]')
_LABEL = re.compile(rf"({NAME}):\s*")
_RESULT = re.compile(rf"({LOCAL.pattern})\s*=\s*")
_LINKAGE = re.compile(r" (internal|private|available_externally|(linkonce|weak)(_odr)?)\b")
_CALL_MARKERS = ("tail", "musttail", "notail")


@dataclass(frozen=True)
class Line:
    """One instruction."""

    result: str  # with its %; empty if it has none
    text: str  # what follows the =
    type: Type = VOID

    def __str__(self) -> str:
        return f"  {self.result} = {self.text}" if self.result else f"  {self.text}"

    @property
    def opcode(self) -> str:
        word = self.text.split(None, 1)[0]
        return "call" if word in _CALL_MARKERS else word

    @property
    def uses(self) -> list[str]:
        """The values, labels and named types that it mentions."""
        return LOCAL.findall(self.text)

    @property
    def targets(self) -> list[str]:
        return re.findall(rf"\blabel\s+({LOCAL.pattern})", self.text)

    def renamed(self, names: Mapping[str, str]) -> "Line":
        return replace(self, text=LOCAL.sub(lambda use: names.get(use[0], use[0]), self.text))


@dataclass
class DraftFunction:
    """A function with a body."""

    name: str  # with its @
    before: str  # `define`, the convention and the result
    parameters: dict[str, str]  # from each name to its type and attributes
    after: str
    blocks: dict[str, list[Line]]  # by label, with its %
    types: dict[str, Type]  # of the parameters
    return_type: Type
    is_variadic: bool = False

    def __str__(self) -> str:
        listed = [f"{kind} {name}" for name, kind in self.parameters.items()] + ["..."] * self.is_variadic
        rows = [f"{self.before} {self.name}({', '.join(listed)}) {self.after}".rstrip() + " {"]
        for label, lines in self.blocks.items():
            rows += [f"{label[1:]}:"] * (len(self.blocks) > 1) + [*map(str, lines), ""]
        return "\n".join([*rows[:-1], "}"])

    @property
    def declaration(self) -> str:
        result = _LINKAGE.sub("", self.before.removeprefix("define"))
        return f"declare{result} {self.name}({', '.join([*self.parameters.values(), *['...'] * self.is_variadic])})"

    def make_external(self) -> None:
        self.before = _LINKAGE.sub("", self.before)

    def copy(self) -> "DraftFunction":
        blocks = {label: list(lines) for label, lines in self.blocks.items()}
        return replace(self, parameters=dict(self.parameters), blocks=blocks, types=dict(self.types))

    def lines(self) -> Iterator[Line]:
        for lines in self.blocks.values():
            yield from lines

    def value_types(self) -> dict[str, Type]:
        return self.types | {line.result: line.type for line in self.lines() if line.result}

    def unused_name(self, stem: str) -> str:
        taken = {*self.value_types(), *self.blocks}
        return next(name for number in count() if (name := f"%{stem}{number or ''}") not in taken)

    def add_parameter(self, name: str, type: Type) -> None:
        self.parameters[name], self.types[name] = str(type), type

    def substitute(self, names: Mapping[str, str]) -> None:
        """Replace values by others, or by constants. Their definitions go."""

        def final(name: str) -> str:
            for _ in names:  # phis may form a circle
                name = names.get(name, name)
            return name

        finals = {name: final(name) for name in names}
        for lines in self.blocks.values():
            lines[:] = [line.renamed(finals) for line in lines if line.result not in names]


@dataclass
class Draft:
    """Each of `others` is one declaration, variable, type, attribute group or metadata node."""

    definitions: dict[str, DraftFunction] = field(default_factory=dict)
    others: list[str] = field(default_factory=list)

    def __str__(self) -> str:
        trailing = [each for each in self.others if each.startswith(("declare", "attributes", "!"))]
        leading = [each for each in self.others if each not in trailing]
        parts = ["\n".join(leading), *map(str, self.definitions.values()), "\n".join(trailing)]
        return "\n\n".join(filter(None, parts)) + "\n"

    def copy(self) -> "Draft":
        return Draft({name: each.copy() for name, each in self.definitions.items()}, list(self.others))

    def lines(self) -> list[Line]:
        return [line for definition in self.definitions.values() for line in definition.lines()]

    @property
    def instruction_count(self) -> int:
        return len(self.lines())

    def is_mentioned(self, definition: DraftFunction) -> bool:
        """Whether something depends on the function's signature."""
        texts = [*self.others, *(line.text for each in self.definitions.values() for line in each.lines())]
        return any(definition.name in GLOBAL.findall(text) for text in texts if definition.name in text)


class Unreadable(Exception):
    """The text is valid IR, but is not laid out with one statement to a line."""


def read_draft(text: str, module: Module) -> Draft:
    """`module` is the meaning of `text`, and gives the types."""
    text = _STRING_OR_COMMENT.sub(lambda found: found[1] or "", text)
    # Numbered values must count up without gaps, which no edit would respect.
    stem = next(stem for length in count(1) if not re.search(rf"%{(stem := 'v' * length)}\d", text))
    text = re.sub(r'("[^"]*")|(%|^\s*(?=\d+:))(\d+)\b', lambda at: at[1] or at[2] + stem + at[3], text, flags=re.M)
    draft, statements = Draft(), _statements(text)
    for statement in statements:
        if not statement.startswith("define"):
            draft.others.append(statement)
            continue
        definition = _definition(statement, statements, module, stem)
        draft.definitions[definition.name] = definition
    return draft


def _statements(text: str) -> Iterator[str]:
    """Lines, with those joined that a bracket holds together. The braces of a body do not count."""
    pending = ""
    for row in filter(None, map(str.strip, text.split("\n"))):
        pending = f"{pending} {row}".lstrip()
        marks = _BRACKET_OR_COMMA.findall(pending)
        depth = sum(map(marks.count, "([{")) - sum(map(marks.count, ")]}"))
        if (depth == 1 and row.endswith("{")) if pending.startswith("define") else depth <= 0 and row[-1] not in ",=":
            yield pending
            pending = ""
    if pending:
        raise Unreadable


def split_list(text: str, start: int) -> tuple[list[str], int]:
    """The comma-separated items in the bracket that opens at `start`, and where it ends."""
    items, depth = [], 0
    for mark in _BRACKET_OR_COMMA.finditer(text, start):
        depth += (mark[0] in "([{<") - (mark[0] in ")]}>")
        if not depth or (depth == 1 and mark[0] == ","):
            items.append(text[start + 1 : mark.start()].strip())
            start = mark.start()
        if not depth:
            return [item for item in items if item], mark.end()
    raise Unreadable


def _definition(heading: str, statements: Iterator[str], module: Module, stem: str) -> DraftFunction:
    def spelt(name: str) -> str:
        return f"%{stem}{name}" if name.isdigit() else f"%{name}" if re.fullmatch(r"[-\w$.]+", name) else f'%"{name}"'

    symbol = GLOBAL.search(heading)
    function: Function | None = module.functions.get(symbol[0][1:].strip('"')) if symbol else None
    if not symbol or not function:
        raise Unreadable
    items, end = split_list(heading, heading.index("(", symbol.end()))
    types = {spelt(argument.name): argument.type for argument in function.arguments}
    parameters = {name: item.removesuffix(name).strip() for name, item in zip(types, items, strict=False)}
    results = {spelt(each.name): each.type for each in function.instructions()}
    blocks: dict[str, list[Line]] = {}
    label = spelt(function.blocks[0].name)
    for statement in statements:
        if statement == "}":
            before, after = heading[: symbol.start()].strip(), heading[end:-1].strip()
            return DraftFunction(
                symbol[0], before, parameters, after, blocks, types, function.return_type, function.is_variadic
            )
        if labelled := _LABEL.match(statement):
            label, statement = f"%{labelled[1]}", statement[labelled.end() :]
        if named := _RESULT.match(statement):
            blocks.setdefault(label, []).append(Line(named[1], statement[named.end() :], results.get(named[1], VOID)))
        elif statement:
            blocks.setdefault(label, []).append(Line("", statement))
    raise Unreadable
