"""Reading a check file into directives."""

import re
from collections.abc import Iterator
from enum import Enum
from typing import NamedTuple

from wavecheck.backends.errors import InputError, Place
from wavecheck.backends.files import encode_text
from wavecheck.harness.filecheck import numeric
from wavecheck.harness.filecheck.options import Options
from wavecheck.harness.filecheck.pattern import Pattern, PatternParser, UnbalancedBracket
from wavecheck.harness.filecheck.variables import Declarations, PatternError, Values, name_at

COMMAND_LINE = "command line"
MOST_COUNT = 2**31 - 1
BLANKS = r"\t[ \t]*| [ \t]+"  # runs that count as one space

_MODIFIERS = r"(?P<literal>\{\s*LITERAL\s*(?:,\s*LITERAL\s*)*\})?"
_SUFFIX = (
    rf"(?:(?P<dash>[-_])(?P<suffix>NEXT|SAME|NOT|DAG|LABEL|EMPTY|COUNT-0*[1-9]\d*))?{_MODIFIERS}:(?P<text>[^\r\n]*)"
    r"|[-_](?P<bad_count>COUNT-(?!0*[1-9]\d*\{)(?:-?\d+)?)"
    r"|[-_](?P<bad_not>(?:DAG|NEXT|SAME|EMPTY)-NOT|NOT-(?:DAG|NEXT|SAME|EMPTY)):"
)


class CheckKind(Enum):
    PLAIN = ""
    NEXT = "NEXT"
    SAME = "SAME"
    EMPTY = "EMPTY"
    NOT = "NOT"
    DAG = "DAG"
    LABEL = "LABEL"
    END = "EOF"  # implied after trailing NOT and DAG directives


_KINDS = {kind.value or None: kind for kind in CheckKind}
_RELATIVE = (CheckKind.NEXT, CheckKind.SAME, CheckKind.EMPTY)


class Directive(NamedTuple):
    prefix: str
    kind: CheckKind
    pattern: bytes | Pattern  # bytes for a fixed string
    place: Place  # of the pattern, in the line as FileCheck sees it: with runs of blanks as one space
    repetitions: int = 1
    literal: bool = False
    implicit: int = 0  # the number of the --implicit-check-not that it comes from

    @property
    def name(self) -> str:
        if self.kind is CheckKind.END:
            return "implicit EOF"
        suffix = "COUNT" if self.repetitions > 1 else self.kind.value
        return f"{self.prefix}{'-' * bool(suffix)}{suffix}{'{LITERAL}' * self.literal}"

    def place_at(self, offset: int) -> Place:
        return self.place._replace(column=self.place.column + offset)


class CheckFile(NamedTuple):
    directives: list[Directive]  # the last is never NOT or DAG
    values: Values  # from -D
    options: Options
    complaints: list[InputError]  # faults that FileCheck reports and then ignores


class BracketError(InputError):
    """The one fault in a check file for which FileCheck exits 1."""


def read_checks(text: str, path: str, options: Options) -> CheckFile:
    """Parse a check file with LF line ends. Raises InputError where FileCheck refuses it."""
    reader = DirectiveReader(path, options)
    implicit = [reader.implicit_not(text, number) for number, text in enumerate(options.implicit_check_not, 1)]
    directives, unused, anchored = list(implicit), set(options.prefixes), False
    place = Place(path, 1)
    for found, place in reader.scan(text):
        directive = reader.directive(found, place)
        if directive.kind in _RELATIVE and not anchored:
            message = f"found '{directive.prefix}-{directive.kind.value}' without previous '{directive.prefix}: line"
            raise InputError(message, place)
        directives.append(directive)
        unused.discard(directive.prefix)
        if directive.kind is not CheckKind.NOT and directive.kind is not CheckKind.DAG:
            anchored = True
            directives += implicit
    missing = unused and (len(unused) == len(options.prefixes) or not options.allow_unused_prefixes)
    if missing and (options.check_prefix or not implicit):
        listed = ", ".join(f"'{prefix}:'" for prefix in sorted(unused))
        raise InputError(f"no check strings found with prefix{'es' * (len(unused) > 1)} {listed}", Place(path))
    if directives[-1].kind in (CheckKind.NOT, CheckKind.DAG):
        end = place._replace(column=len(place.text) + 1)
        directives.append(Directive(options.prefixes[0], CheckKind.END, b"", end))
    return CheckFile(directives, reader.values, options, reader.complaints)


class DirectiveReader:
    """Finds directives, and parses them one at a time in the light of those before."""

    def __init__(self, path: str, options: Options) -> None:
        _validate_prefixes(options)
        self.path, self.options = path, options
        self.declarations = Declarations()
        self.values: Values = {}
        self.complaints: list[InputError] = []
        self.keeps_blanks = options.strict_whitespace and options.match_full_lines
        for definition in options.defines:
            self._define(definition)

    def scan(self, text: str) -> Iterator[tuple[re.Match[str], Place]]:
        """Each directive that is not a comment, with the place of its prefix."""
        if not self.options.strict_whitespace:
            text = re.sub("  +", " ", text.replace("\t", " "))  # as BLANKS would, in a fifth of the time
        comments = self.options.comments
        search = re.compile(rf"(?P<prefix>{_any_of(self.options.prefixes + comments)})(?:{_SUFFIX})", re.ASCII).search
        at, line, line_start = 0, 1, 0
        while found := search(text, at):
            start, at = found.span()
            if found["prefix"] in comments:
                if text[found.end("prefix")] != ":":
                    at = found.end("prefix")
                continue
            line += text.count("\n", line_start, start)
            line_start = text.rfind("\n", 0, start) + 1
            line_end = at if found["text"] is not None else (text.find("\n", at) + 1 or len(text) + 1) - 1
            yield found, Place(self.path, line, start - line_start + 1, text[line_start:line_end])

    def directive(self, found: re.Match[str], place: Place) -> Directive:
        prefix, dash, suffix, literal, text, _, _ = found.groups()
        count = int(suffix[6:]) if suffix and suffix.startswith("COUNT-") else 1
        if text is None or dash == "_" or count > MOST_COUNT:
            raise _malformed(found, place)
        kind = _KINDS.get(suffix, CheckKind.PLAIN)
        if not text and found.end() == len(found.string):
            if kind is CheckKind.EMPTY:
                raise InputError(f"FileCheck needs a newline after a final '{prefix}-EMPTY:'", place)
            text = found[0][len(prefix) :]  # at the very end of a file, FileCheck takes the suffix for the pattern
        if not self.keeps_blanks:
            text = text.lstrip(" \t")
        pattern_place = Place(place.path, place.line, len(place.text) - len(text) + 1, place.text)
        try:
            pattern = self._pattern(text, prefix, kind, bool(literal), place.line)
        except PatternError as error:
            raise _located(error, pattern_place) from None
        if kind is CheckKind.LABEL and isinstance(pattern, Pattern):  # noqa: SIM102
            if pattern.substitutions or None in pattern.definitions.values():
                raise InputError(f"found '{prefix}-LABEL:' with variable definition or use", place)
        return Directive(prefix, kind, pattern, pattern_place, count, bool(literal))

    def implicit_not(self, text: str, number: int) -> Directive:
        flag = "-implicit-check-not='"
        place = Place(COMMAND_LINE, 1, len(flag) + 1, f"{flag}{text}'")
        partial = Pattern(self.options.ignore_case)
        try:
            pattern = self._pattern(text, "IMPLICIT-CHECK", CheckKind.NOT, False, None, partial)
        except UnbalancedBracket as error:
            raise _located(error, place) from None
        except PatternError as error:  # FileCheck goes on with as much of the pattern as it has read
            self.complaints.append(_located(error, place))
            if not partial.parts:
                partial.add_regex("x^")
            pattern = partial
        return Directive("IMPLICIT-CHECK", CheckKind.NOT, pattern, place, implicit=number)

    def _pattern(
        self, text: str, prefix: str, kind: CheckKind, literal: bool, line: int | None, pattern: Pattern | None = None
    ) -> bytes | Pattern:
        options = self.options
        if not self.keeps_blanks:
            text = text.rstrip(" \t")
        if (kind is CheckKind.EMPTY) == bool(text):
            what = "non-empty check string for empty check" if text else "empty check string"
            raise PatternError(f"found {what} with prefix '{prefix}:'", 0)
        whole_line = options.match_full_lines and kind is not CheckKind.NOT
        if literal or not text or not (whole_line or "{{" in text or "[[" in text):
            return encode_text(text)
        pattern = pattern or Pattern(options.ignore_case)
        padding = "" if options.strict_whitespace else " *"
        if whole_line:
            pattern.add_regex(f"^{padding}")
        PatternParser(text, pattern, self.declarations, line).parse()
        if whole_line:
            pattern.add_regex(f"{padding}$")
        return pattern

    def _define(self, definition: str) -> None:
        name, equals, value = definition.partition("=")
        place = Place(COMMAND_LINE, 1, 3, f"-D{definition}")
        if not equals or not name:
            raise InputError(f"missing {'variable name' if equals else 'equal sign'} in definition", place)
        if name.startswith("#"):
            try:
                self._define_number(f"{name}:{value}")
            except PatternError as error:
                raise InputError(error.message, place._replace(column=3 + error.offset)) from None
        elif name_at(name, 0, len(name)) != name or name.startswith("@"):
            raise InputError(f"invalid name in string variable definition '{name}'", place)
        elif name in self.declarations.numbers:
            raise InputError(f"numeric variable with name '{name}' already exists", place)
        else:
            self.declarations.strings.add(name)
            self.values.setdefault(name, encode_text(value))

    def _define_number(self, text: str) -> None:
        block = numeric.NumericParser(text, 1, len(text), self.declarations, None).block()
        if block.defines is None or block.expression is None:
            raise PatternError("a numeric definition needs a name and a value", 0)
        try:
            self.values[block.defines] = numeric.evaluate(block.expression, self.values)
        except KeyError as error:
            raise PatternError(f"undefined variable: {error.args[0]}", 0) from None
        except OverflowError:
            raise PatternError("overflow error", 0) from None


def _any_of(prefixes: tuple[str, ...]) -> str:
    """The longest that starts a word. Each choice begins with a fixed string, which `re` scans for quickly."""

    def alone(prefix: str) -> str:
        longer = (other[len(prefix) :] for other in prefixes if other.startswith(prefix) and other != prefix)
        return rf"{prefix}(?<![\w-]{prefix})" + "".join(f"(?!{rest})" for rest in longer)

    return "|".join(map(alone, prefixes))


def _validate_prefixes(options: Options) -> None:
    seen = set(options.prefixes if not options.check_prefix else ())
    seen.update(options.comments if not options.comment_prefixes else ())
    for role, prefixes in (("check", options.check_prefix), ("comment", options.comment_prefixes)):
        for prefix in prefixes:
            if not prefix:
                raise InputError(f"supplied {role} prefix must not be the empty string")
            if not re.fullmatch(r"[\w-]+", prefix, re.ASCII):
                allowed = "alphanumeric characters, hyphens, and underscores"
                raise InputError(f"supplied {role} prefix must contain only {allowed}: '{prefix}'")
            if prefix in seen:
                raise InputError(f"supplied {role} prefix must be unique among check and comment prefixes: '{prefix}'")
            seen.add(prefix)


def _malformed(found: re.Match[str], place: Place) -> InputError:
    prefix = found["prefix"]
    head = found[0].removesuffix(found["text"] or "")
    if head[len(prefix)] == "_":
        return InputError(f"misspelled directive '{head}'", place)
    if found["bad_not"]:
        at_suffix = place._replace(column=place.column + len(prefix) + 1)
        return InputError(f"unsupported -NOT combo on prefix '{prefix}'", at_suffix)
    after_count = place._replace(column=place.column + len(head.removesuffix(":")))
    return InputError(f"invalid count in -COUNT specification on prefix '{prefix}'", after_count)


def _located(error: PatternError, pattern_place: Place) -> InputError:
    refusal = BracketError if isinstance(error, UnbalancedBracket) else InputError
    return refusal(error.message, pattern_place._replace(column=pattern_place.column + error.offset))
