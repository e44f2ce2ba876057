"""Faults in one FileCheck call: in what it reads, in its prefixes, and in the directives that they enable."""

import re
from collections.abc import Collection, Iterator
from functools import cached_property

from wavecheck.backends.errors import Place
from wavecheck.backends.files import encode_text
from wavecheck.harness.author.lint.findings import Finding, Fix
from wavecheck.harness.author.testfile import GENERATED, CheckCall, TestFile
from wavecheck.harness.filecheck import CheckFile, CheckKind, Directive, numeric, read_checks
from wavecheck.harness.filecheck.directives import BLANKS, DirectiveReader
from wavecheck.harness.filecheck.pattern import Pattern
from wavecheck.harness.filecheck.posix.nodes import Literal
from wavecheck.harness.filecheck.posix.search import search
from wavecheck.harness.filecheck.posix.window import TooCostly
from wavecheck.harness.llc_call import DEFINITION, parse_llc
from wavecheck.harness.suite.script import call_of

_MATCHES_ANYTHING = re.compile(r"\^|\$|\^?(\(?\.\*\)?)+\$?")


class CallRules:
    def __init__(self, file: TestFile, check: CheckCall) -> None:
        self.file, self.check, self.options = file, check, check.options

    def findings(self, intended: Collection[str]) -> Iterator[Finding]:
        """`intended` prefixes have misspelt directives, and so must not be taken out."""
        if reason := self._blindness():
            yield self._checks_nothing(reason)
        if not self.file.is_at(self.options.check_file):
            return
        reader = DirectiveReader(self.file.path, self.options)
        used = {found["prefix"] for found, _ in reader.scan(self.file.text)}
        if not used:
            if self.options.check_prefix or not self.options.implicit_check_not:
                yield self._checks_nothing(f"no directive has the prefix {' or '.join(self.options.prefixes)}")
            return
        if not self.options.allow_unused_prefixes:
            for prefix in self.options.prefixes:
                if prefix not in used:
                    yield self._unused_prefix(prefix, removable=prefix not in intended)
        checks = read_checks(self.file.text, self.file.path, self.options._replace(allow_unused_prefixes=True))
        if all(map(_matches_anything, checks.directives)):
            yield self._checks_nothing("its patterns match any text")
        yield from self._undefined_variables(checks)
        if GENERATED not in self.file.text:  # there, every function has its label, and order tells them apart
            yield from self._ambiguous_labels(checks)

    def _blindness(self) -> str | None:
        check, commands = self.check, self.check.upstream
        if not self.options.check_file:
            return "it is given no check file"
        if check.line.tree is not check.pipeline and re.search(r"FileCheck[^|;&]*\|\| *(true|:) *$", check.line.text):
            return "`|| true` hides its verdict"
        shown = [call_of(command).arguments for command in commands if call_of(command).tool == "cat"]
        if check.input_file == self.options.check_file or (len(commands) == 1 and shown == [[self.options.check_file]]):
            return "its input is the check file, where each pattern finds itself"
        if check.input_file is not None:
            return None
        if not commands:
            return "nothing is piped into it"
        redirects = [operator for operator, _ in commands[-1].redirects]
        if (">&", 2) in redirects:
            return None
        producer = call_of(commands[-1])
        if {(">",), (">>",), (">", 1)} & set(redirects):
            return f"the output of {producer.name} is redirected"
        if producer.tool == "llc":
            llc = parse_llc(producer.tool_arguments)
            if llc.filetype == "null" or (llc.output or llc.input) != "-":
                return "llc writes nothing to the pipe" + ("" if llc.output else "; it needs `-o -`")
        return None

    def _checks_nothing(self, reason: str) -> Finding:
        place = self.file.place_in_script(self.check.line, "FileCheck")
        return Finding(place, "checks-nothing", f"this FileCheck call checks nothing: {reason}")

    def _unused_prefix(self, prefix: str, removable: bool) -> Finding:
        name = re.escape(prefix)
        place = self.file.place_in_script(self.check.line, rf"check-prefix(?:es)?[= ](?:[\w,-]*,)?({name})(?![\w-])")
        forms = (rf"(?<=[= ,]){name},", rf",{name}(?![\w-])", rf"[ \t]--?check-prefix(?:es)?[= ]{name}(?![\w,-])")
        spans = (found.span() for form in forms for found in re.finditer(form, place.text))
        fix = next((Fix(place.line, start, end, "") for start, end in spans if start < place.column <= end), None)
        is_alone = sum(each.line is self.check.line for each in self.file.check_calls()) == 1
        message = f"no directive has the prefix '{prefix}'"
        return Finding(place, "unused-prefix", message, fix if removable and is_alone else None)

    def _undefined_variables(self, checks: CheckFile) -> Iterator[Finding]:
        defined, out_of_scope = set(checks.values), set[str]()
        for directive in _in_order_of_matching(checks.directives):
            pattern = directive.pattern
            for substitution in pattern.substitutions if isinstance(pattern, Pattern) else ():
                for name, offset, _ in numeric.variables_in(substitution.expression):
                    if name not in defined:
                        why = "; --enable-var-scope forgets it at each label" * (name in out_of_scope)
                        message = f"variable '{name}' is not defined here{why}"
                        yield Finding(self._place(directive, offset), "undefined-variable", message)
            if isinstance(pattern, Pattern) and directive.kind is not CheckKind.NOT:
                defined |= pattern.definitions.keys()
            if directive.kind is CheckKind.LABEL and self.options.enable_var_scope:
                out_of_scope |= defined
                defined = {name for name in defined if name.startswith("$")}

    def _ambiguous_labels(self, checks: CheckFile) -> Iterator[Finding]:
        for directive in checks.directives:
            if directive.kind is CheckKind.LABEL:
                names = [name for name, heading in self._headings.items() if self._matches(directive, heading)]
                if len(names) > 1 and not self._is_generic(directive):
                    listed = ", ".join(f"@{name}" for name in names[:3]) + ", ..." * (len(names) > 3)
                    message = f"this label matches {len(names)} functions: {listed}"
                    yield Finding(self._place(directive), "ambiguous-label", message)

    @cached_property
    def _headings(self) -> dict[str, bytes]:
        """The line with which each function starts in the output."""
        commands = self.check.upstream
        producer = call_of(commands[-1]) if commands and self.file.is_read_by(commands[0]) else None
        if producer is None or producer.tool not in ("llc", "opt", "llvm-mc"):
            return {}
        if producer.tool == "llvm-mc":
            return {
                name: encode_text(f"{name}:") for name in re.findall(r"(?m)^\s*([A-Za-z_][\w.$]*):", self.file.text)
            }
        if re.search(r"-(stop-\w+|run-pass|print-\w+)", " ".join(producer.arguments)):
            return {}
        return {
            (name := found[1] or found[2]): encode_text(
                f"{name}: ; @{name}" if producer.tool == "llc" else f"{found[0]}("
            )
            for found in DEFINITION.finditer(self.file.text)
        }

    def _matches(self, label: Directive, heading: bytes) -> bool:
        pattern = label.pattern
        if isinstance(pattern, bytes):
            return pattern in heading
        nodes = pattern.bind([])
        try:
            has_text = all(node.text in heading for node in nodes if isinstance(node, Literal))
            return has_text and search(nodes, heading, 0, len(heading), heading) is not None
        except TooCostly:
            return False

    def _is_generic(self, label: Directive) -> bool:
        """A label such as `define` or `{{^}}{{.*}}:` is meant to match every function."""
        name, heading = next(iter(self._headings.items()))
        return self._matches(label, heading.replace(encode_text(name), b"nameless"))

    def _place(self, directive: Directive, offset: int = 0) -> Place:
        if directive.implicit:
            return self.file.place_in_script(self.check.line, "-implicit-check-not")
        return place_in_file(self.file, directive.place_at(offset))


def place_in_file(file: TestFile, place: Place) -> Place:
    """FileCheck counts a run of blanks as one column."""
    line, column = file.lines[place.line - 1], place.column or 1
    for run in re.finditer(BLANKS, line) if line != place.text else ():
        column += (len(run[0]) - 1) * (run.start() + 1 < column)
    return file.place(place.line, column)


def _matches_anything(directive: Directive) -> bool:
    pattern = directive.pattern
    is_open = (
        isinstance(pattern, Pattern) and not pattern.substitutions and _MATCHES_ANYTHING.fullmatch(pattern.spelling)
    )
    return bool(is_open) and directive.kind is CheckKind.PLAIN and directive.repetitions == 1


def _in_order_of_matching(directives: list[Directive]) -> Iterator[Directive]:
    """A NOT is tried after the match that ends its range, and so sees the variables of that match."""
    waiting: list[Directive] = []
    for directive, following in zip(directives, [*directives[1:], None], strict=True):
        if directive.kind is CheckKind.NOT:
            waiting.append(directive)
            continue
        if directive.kind is not CheckKind.LABEL:
            yield directive
        if not (directive.kind is CheckKind.DAG and following and following.kind is CheckKind.DAG):
            yield from waiting
            waiting = []
        if directive.kind is CheckKind.LABEL:
            yield directive
