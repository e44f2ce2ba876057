"""The syntax of extended regular expressions, as LLVM's `Regex` accepts and rejects it."""

import math
import re
import string
from functools import lru_cache
from typing import NamedTuple

from wavecheck.harness.filecheck.posix import nodes
from wavecheck.harness.filecheck.posix.nodes import Node

MOST_REPETITIONS = 255
DEEPEST_NESTING = 100

_GRAPHIC = string.ascii_letters + string.digits + string.punctuation
_CLASSES = {
    b"alnum": string.ascii_letters + string.digits,
    b"alpha": string.ascii_letters,
    b"blank": " \t",
    b"cntrl": "".join(map(chr, [*range(1, 32), 127])),
    b"digit": string.digits,
    b"graph": _GRAPHIC,
    b"lower": string.ascii_lowercase,
    b"print": _GRAPHIC + " ",
    b"punct": string.punctuation,
    b"space": string.whitespace,
    b"upper": string.ascii_uppercase,
    b"xdigit": string.hexdigits,
}
# POSIX's names for characters, as in [[.comma.]]. Each row starts at its key.
_NAME_ROWS = {
    "\0": "NUL SOH STX ETX EOT ENQ ACK BEL/alert BS/backspace HT/tab LF/newline VT/vertical-tab FF/form-feed "
    "CR/carriage-return SO SI DLE DC1 DC2 DC3 DC4 NAK SYN ETB CAN EM SUB ESC IS4/FS IS3/GS IS2/RS IS1/US space "
    "exclamation-mark quotation-mark number-sign dollar-sign percent-sign ampersand apostrophe left-parenthesis "
    "right-parenthesis asterisk plus-sign comma hyphen/hyphen-minus period/full-stop slash/solidus zero one two three "
    "four five six seven eight nine colon semicolon less-than-sign equals-sign greater-than-sign question-mark "
    "commercial-at",
    "[": "left-square-bracket backslash/reverse-solidus right-square-bracket circumflex/circumflex-accent "
    "underscore/low-line grave-accent",
    "{": "left-brace/left-curly-bracket vertical-line right-brace/right-curly-bracket tilde DEL",
}
_NAMED_CHARACTERS = {
    name.encode(): code
    for first, row in _NAME_ROWS.items()
    for code, names in enumerate(row.split(), ord(first))
    for name in names.split("/")
}
_ANCHORS = {b"$": nodes.LINE_END, b"[[:<:]]": nodes.WORD_START, b"[[:>:]]": nodes.WORD_END}
_BOUNDS = {b"*": (0, math.inf), b"+": (1, math.inf), b"?": (0, 1)}
_REPETITION = re.compile(rb"[*+?]|\{(\d+)(,?)(\d*)")
_PLAIN_TEXT = re.compile(rb"[^][\\^$.|()*+?{]+(?![*+?{])")
_SIMPLE_SET = re.compile(rb"\[[\w-]+\][*+]?(?![*+?{])")
_BACK_REFERENCE = re.compile(rb"\\([1-9])")


class InvalidRegex(Exception):
    pass


class Regex(NamedTuple):
    nodes: tuple[Node, ...]
    groups: int
    refers_back: bool


@lru_cache(maxsize=4096)
def parse_regex(source: bytes, ignore_case: bool) -> Regex:
    """With `ignore_case`, the result is for text in lower case."""
    parser = _Parser(source, ignore_case)
    parsed = parser.alternatives(depth=0)
    return Regex(tuple(parsed), parser.opened, parser.refers_back)


class _Parser:
    def __init__(self, source: bytes, ignore_case: bool) -> None:
        self.source, self.at = source, 0
        self.ignore_case = ignore_case
        self.refers_back = bool(_BACK_REFERENCE.search(source))
        self.opened = 0
        self.closed: dict[int, list[Node]] = {}

    def alternatives(self, depth: int) -> list[Node]:
        branches = [self._branch(depth)]
        while self._accept(b"|"):
            branches.append(self._branch(depth))
        if len(branches) == 1:
            return branches[0]
        choices = list(map(_single_bytes, branches))
        return [nodes.OneOf(b"".join(choices)) if all(choices) else nodes.Either(branches)]

    def _branch(self, depth: int) -> list[Node]:
        branch: list[Node] = []
        start = self.at
        while self._peek() not in (b"", b"|") and not (depth and self._peek() == b")"):
            for node in self._piece(depth):
                if branch and isinstance(node, nodes.Literal) and isinstance(branch[-1], nodes.Literal):
                    branch[-1] = nodes.Literal(branch[-1].text + node.text)
                else:
                    branch.append(node)
        _require(self.at > start, "empty (sub)expression")
        return branch

    def _piece(self, depth: int) -> list[Node]:
        if plain := _PLAIN_TEXT.match(self.source, self.at):
            self.at = plain.end()
            return [nodes.Literal(plain[0].lower() if self.ignore_case else plain[0])]
        if (simple := _SIMPLE_SET.match(self.source, self.at)) and simple[
            0
        ] != self.source:  # these recur: use the cache
            self.at = simple.end()
            return list(parse_regex(simple[0], self.ignore_case).nodes)
        self._refuse_repetition()
        if self._accept(b"^"):
            return [nodes.LINE_START]
        atom = self._atom(depth)
        repetition = _REPETITION.match(self.source, self.at)
        if not repetition:
            return atom
        self.at = repetition.end()
        least, most = _BOUNDS.get(repetition[0]) or self._interval(*repetition.groups())
        if least <= 1 and most == math.inf and (members := _single_bytes(atom)):
            return [nodes.RunOf(members, least)]
        return [nodes.Repeat(atom, least, most)]

    def _refuse_repetition(self) -> None:
        _require(not _REPETITION.match(self.source, self.at), "repetition-operator operand invalid")

    def _interval(self, low: bytes, comma: bytes, high: bytes) -> tuple[int, float]:
        least = int(low)
        most = int(high) if high else math.inf if comma else least
        _require(least <= most and max(least, int(high or 0)) <= MOST_REPETITIONS, "invalid repetition count(s)")
        _require(b"}" in self.source[self.at :], "braces not balanced")
        _require(self._accept(b"}"), "invalid repetition count(s)")
        return least, most

    def _atom(self, depth: int) -> list[Node]:
        for spelling, anchor in _ANCHORS.items():
            if self._accept(spelling):
                return [anchor]
        if reference := _BACK_REFERENCE.match(self.source, self.at):
            self.at, number = reference.end(), int(reference[1])
            _require(number in self.closed, "invalid backreference number")
            return [nodes.BackReference(number, self.closed[number])]
        if self._accept(b"("):
            return self._group(depth + 1)
        if self._accept(b"["):
            return [self._bracket()]
        if self._accept(b"."):
            return [_all_but(b"")]
        _require(self._peek() != b")", "parentheses not balanced")
        if self._accept(b"\\"):
            _require(bool(self._peek()), "trailing backslash (\\)")
        character = self._take()
        return [nodes.Literal(character.lower() if self.ignore_case else character)]

    def _group(self, depth: int) -> list[Node]:
        _require(depth <= DEEPEST_NESTING, f"more than {DEEPEST_NESTING} levels of parentheses")
        _require(bool(self._peek()), "parentheses not balanced")
        number = self.opened = self.opened + 1
        body = self.closed[number] = [] if self._peek() == b")" else self.alternatives(depth)
        _require(self._accept(b")"), "parentheses not balanced")
        return nodes.captured(number, body) if self.refers_back else body

    def _bracket(self) -> Node:
        negated = self._accept(b"^")
        members = self._take() if self._peek() in (b"]", b"-") else b""
        while self._peek() not in (b"", b"]") and self._peek(2) != b"-]":
            members += self._bracket_term()
        if self._accept(b"-"):
            members += b"-"
        _require(self._accept(b"]"), "brackets ([ ]) not balanced")
        if self.ignore_case:
            members = members.lower()
        return _all_but(members) if negated else nodes.OneOf(members)

    def _bracket_term(self) -> bytes:
        _require(self._peek() != b"-", "invalid character range")
        if self._accept(b"[:"):
            name = self._until(b":]", "invalid character class")
            _require(name in _CLASSES, "invalid character class")
            return _CLASSES[name].encode()
        if self._accept(b"[="):
            return bytes([self._collating_element(b"=]")])
        low = high = self._bracket_character()
        if self._peek(2) not in (b"-", b"-]") and self._accept(b"-"):
            high = self._bracket_character()
        signed = range((low ^ 128) - 128, (high ^ 128) - 127)  # LLVM compares signed chars
        _require(bool(signed), "invalid character range")
        return bytes(code % 256 for code in signed)

    def _bracket_character(self) -> int:
        return self._collating_element(b".]") if self._accept(b"[.") else ord(self._take())

    def _collating_element(self, closing: bytes) -> int:
        name = self._until(closing, "brackets ([ ]) not balanced")
        _require(len(name) == 1 or name in _NAMED_CHARACTERS, "invalid collating element")
        return _NAMED_CHARACTERS.get(name, name[0])

    def _until(self, closing: bytes, complaint: str) -> bytes:
        start, end = self.at, self.source.find(closing, self.at)
        _require(end >= 0, complaint)
        self.at = end + len(closing)
        return self.source[start:end]

    def _peek(self, count: int = 1) -> bytes:
        return self.source[self.at : self.at + count]

    def _take(self) -> bytes:
        self.at += 1
        return self.source[self.at - 1 : self.at]

    def _accept(self, text: bytes) -> bool:
        found = self.source.startswith(text, self.at)
        self.at += found * len(text)
        return found


def _single_bytes(expression: list[Node]) -> bytes:
    """The bytes that an expression matches, if it always matches exactly one."""
    match expression:
        case [nodes.OneOf(members=members)]:
            return members
        case [nodes.Literal(text=text)] if len(text) == 1:
            return text
    return b""


def _all_but(excluded: bytes) -> Node:
    return nodes.OneOf(bytes(range(256)).translate(None, excluded + b"\n"))


def _require(condition: bool, complaint: str) -> None:
    if not condition:
        raise InvalidRegex(complaint)
