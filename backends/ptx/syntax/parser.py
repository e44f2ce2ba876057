"""Modules, functions and their directives."""

import posixpath
import re

from wavecheck.backends.errors import Refusal
from wavecheck.backends.ptx.syntax import constants, variables
from wavecheck.backends.ptx.syntax.instructions import InstructionParser
from wavecheck.backends.ptx.syntax.model import (
    Function,
    Instruction,
    Label,
    Module,
    Name,
    Namespace,
    SourceLine,
    Variable,
)
from wavecheck.backends.ptx.syntax.tokens import END, SourceText, Tokens, is_name

_LINKAGES = (".visible", ".extern", ".weak", ".common")
_TUNING = (
    *(".maxntid", ".reqntid", ".minnctapersm", ".maxnctapersm", ".maxnreg", ".noreturn", ".abi_preserve"),
    *(".abi_preserve_control", ".reqnctapercluster", ".explicitcluster", ".maxclusterrank", ".blocksareclusters"),
)


def parse_module(text: str, path: str, keep_going: bool = False) -> Module:
    """With `keep_going`, a bad definition is passed over: its error is raised when a function needs it."""
    return _Parser(SourceText(text, path)).parse(keep_going)


_DEEPEST_INLINING = 64


class _Parser:
    def __init__(self, source: SourceText) -> None:
        self.tokens = Tokens(source)
        self.module = Module(source)
        self._header()
        self.instructions = InstructionParser(self.tokens, self.module.is_plus)
        self._inlined: dict[SourceLine, tuple[SourceLine, ...]] = {}  # each line, with the calls that it last had

    def parse(self, keep_going: bool) -> Module:
        while self.tokens.next != END:
            start = self.tokens.at
            try:
                if not self._annotation():
                    self._definition()
            except Refusal as error:
                if not keep_going:
                    raise
                self._pass_over(start, error)
        return self.module

    def _pass_over(self, start: int, error: Refusal) -> None:
        tokens, name = self.tokens, ""
        tokens.rewind(start)
        while tokens.next not in (";", "{"):
            if tokens.next == "(":
                variables.skip_brackets(tokens, "(", ")")
            elif is_name(token := tokens.take()):
                name = name or token
        if not tokens.accept(";"):
            variables.skip_brackets(tokens, "{", "}")
        self.module.broken.setdefault(name, error)

    def _header(self) -> None:
        tokens, module = self.tokens, self.module
        tokens.expect(".version")
        if not re.fullmatch(r"\d{1,4}\.\d{1,4}", tokens.next):
            tokens.expected("a version such as 7.0")
        module.version = tuple(map(int, tokens.take().split(".")))
        module.is_plus = tokens.accept("+")
        tokens.expect(".target")
        module.target = self._names()[0].text
        if tokens.accept(".address_size"):
            if tokens.next not in ("32", "64"):
                tokens.expected("32 or 64")
            module.address_bits = min(int(tokens.take()), 32 if module.is_plus else 64)

    def _source_line(self) -> SourceLine:
        return constants.count(self.tokens), constants.count(self.tokens), constants.count(self.tokens)

    def _annotation(self) -> bool:
        """Pass over a directive that has no bearing on execution, if one is next."""
        tokens = self.tokens
        if tokens.accept(".loc"):
            here, calls = self._source_line(), tuple[SourceLine, ...]()
            while tokens.accept(","):  # function_name LABEL+N, inlined_at FILE LINE COLUMN
                if tokens.name() == "function_name":
                    tokens.take()
                    tokens.accept("+")
                    self._skip_numbers()
                else:
                    call = self._source_line()
                    calls = self._inlined.get(call, (call,))[:_DEEPEST_INLINING]
            self.instructions.origins = self._inlined[here] = (here, *calls)
        elif tokens.accept(".file"):
            number = constants.count(tokens)
            self.module.files[number] = posixpath.join(*self._strings())
            while tokens.accept(","):
                constants.count(tokens)
        elif tokens.accept(".pragma"):
            self._strings()
            while tokens.accept(","):
                self._strings()
            tokens.expect(";")
        elif tokens.accept(".section"):
            tokens.take()
            variables.skip_brackets(tokens, "{", "}")
        else:
            return tokens.accept(";")
        return True

    def _skip_numbers(self) -> None:
        while self.tokens.next.isdigit():
            self.tokens.take()

    def _strings(self) -> list[str]:
        strings = []
        while self.tokens.next.startswith('"'):
            strings.append(self.tokens.take()[1:-1])
        if not strings:
            self.tokens.expected("a string")
        return strings

    def _names(self) -> list[Name]:
        names: list[Name] = []
        while not names or self.tokens.accept(","):
            names.append(Name(self.tokens.at, self.tokens.name()))
        return names

    def _definition(self) -> None:
        tokens = self.tokens
        external = tokens.next in _LINKAGES and tokens.take() == ".extern"
        if tokens.next in (".entry", ".func"):
            self._function()
        elif tokens.next in variables.SPACES:
            self._variables(self.module.scope, self.module.variables, external)
        elif tokens.accept(".alias"):
            self._alias()
        elif tokens.next == ".constptr":
            self._constant_pointer()
        else:
            tokens.expected("a function, a variable or a directive")

    def _alias(self) -> None:
        names = self._names()
        if len(names) != 2 or names[1].text not in self.module.functions:
            self.tokens.fail(".alias takes a new name and a function", names[-1].at)
        self.module.scope.names[names[0].text] = self.module.functions[names[1].text]

    def _constant_pointer(self) -> None:
        tokens = self.tokens
        tokens.take()
        name = tokens.name()
        tokens.expect(",")
        bank = Name(tokens.at, tokens.name("a constant bank"))
        tokens.expect(",")
        bank.offset = constants.integer(tokens)
        self.module.constant_pointers[name] = bank

    def _declare(self, scope: Namespace, name: str, meaning: Variable | Label, at: int) -> None:
        earlier = scope.names.get(name)
        if earlier and not (isinstance(earlier, Variable) and earlier.external):
            self.tokens.fail(f"'{name}' is already declared", at)
        scope.names[name] = meaning

    def _variables(self, scope: Namespace, in_memory: list[Variable], external: bool = False) -> None:
        tokens = self.tokens
        kind = variables.declared_kind(tokens)
        kind.external = external
        while True:
            variable = variables.declarator(tokens, kind)
            if variable.space == "reg" and tokens.accept("<"):
                variable.count = constants.count(tokens)
                tokens.expect(">")
                if scope.ranges.setdefault(variable.name, variable) is not variable:
                    tokens.fail(f"'{variable.name}' is already declared", variable.at)
            else:
                self._declare(scope, variable.name, variable, variable.at)
                if variable.space != "reg":
                    in_memory.append(variable)
            if not tokens.accept(","):
                break
        tokens.expect(";")

    def _parameters(self, scope: Namespace) -> list[Variable]:
        tokens = self.tokens
        parameters: list[Variable] = []
        if not tokens.accept("("):
            return parameters
        while not tokens.accept(")"):
            if parameters and not tokens.accept(","):
                tokens.expected("',' or ')'")
            if tokens.next not in (".param", ".reg"):
                tokens.expected(".param or .reg")
            parameter = variables.declarator(tokens, variables.declared_kind(tokens))
            self._declare(scope, parameter.name, parameter, parameter.at)
            parameters.append(parameter)
        return parameters

    def _function(self) -> None:
        tokens, scope = self.tokens, Namespace(self.module.scope)
        is_kernel = tokens.take() == ".entry"
        if tokens.accept(".attribute"):
            variables.skip_brackets(tokens, "(", ")")
        results = [] if is_kernel else self._parameters(scope)
        function = Function(tokens.at, tokens.name(), is_kernel, self._parameters(scope), results, scope)
        if is_kernel and any(parameter.space == "reg" for parameter in function.parameters):
            tokens.fail("a kernel's parameters must be .param", function.at)
        while tokens.next in _TUNING or tokens.next == ".pragma":
            if not self._annotation():
                values = function.tuning.setdefault(tokens.take()[1:], [])
                while tokens.next[:1].isdigit() or (values and tokens.accept(",")):
                    values.append(constants.count(tokens))
        if tokens.next == "{":
            function.body, self.instructions.origins = [], ()
            self._block(function, function.body, Namespace(scope))
        self._record(function)
        if self.module.is_plus:
            addresses = function.instruction_addresses
            self.module.label_addresses |= {label.name: addresses[label.position] for label in function.labels}

    def _record(self, function: Function) -> None:
        """A definition replaces a prototype, and never the reverse."""
        earlier = self.module.scope.names.get(function.name)
        if isinstance(earlier, Function) and function.body is None:
            return
        if earlier and not (isinstance(earlier, Function) and earlier.body is None):
            self.tokens.fail(f"'{function.name}' is already defined", function.at)
        self.module.scope.names[function.name] = self.module.functions[function.name] = function

    def _block(self, function: Function, body: list[Instruction], scope: Namespace) -> None:
        tokens = self.tokens
        tokens.descend()
        tokens.expect("{")
        while not tokens.accept("}"):
            token = tokens.next
            if is_name(token) and tokens.after_next() == ":":
                function.labels.append(self._label(scope, len(body)))
            elif is_name(token) or token == "@":
                body.append(self.instructions.instruction(scope))
            elif token == "{":
                self._block(function, body, Namespace(scope))
            elif token in variables.SPACES or token in _LINKAGES:
                external = token in _LINKAGES and tokens.take() == ".extern"
                self._variables(scope, function.variables, external)
            elif token == ".constptr":
                self._constant_pointer()
            elif not self._annotation():
                tokens.expected("an instruction, a declaration or '}'")
        tokens.ascend()

    def _label(self, scope: Namespace, position: int) -> Label:
        tokens, label = self.tokens, Label(self.tokens.next, position)
        at = tokens.at
        self._declare(scope, tokens.take(), label, at)
        tokens.expect(":")
        if tokens.accept(".branchtargets"):
            label.targets = self._names()
        elif tokens.accept(".callprototype") or tokens.accept(".calltargets"):
            while tokens.take() != ";":  # a call is checked against the function that it reaches
                pass
        return label
