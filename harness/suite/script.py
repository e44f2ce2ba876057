"""A test's RUN lines, after lit's substitutions, as trees of lit's shell commands."""

import os
import re
from collections.abc import Iterator
from typing import Any, NamedTuple

from lit import Test, TestRunner
from lit.ShCommands import GlobItem, Seq
from lit.ShUtil import ShParser

from wavecheck.backends.errors import InputError, Place
from wavecheck.backends.files import decode_text
from wavecheck.backends.ir.llc_flags import Flag, split_flags
from wavecheck.harness.llc_call import LlcCall, parse_llc

# lit pastes paths into a line unquoted. Characters that its shell would act on cross the parser in disguise.
_DISGUISE = {ord(character): 0xF0000 + ord(character) for character in " \t'\"\\|&;<>*?!%"}
_UNDISGUISE = {disguised: plain for plain, disguised in _DISGUISE.items()}
_WRAPPERS = ("timeout", "time", "nice", "ionice", "nohup", "stdbuf", "taskset", "valgrind")
_WRAPPER_ARGUMENT = re.compile(r"-.*|\d.*|[A-Z]+")  # a flag, a number or a signal
_LLVM_NAMES = {"filecheck": "FileCheck", "mc": "llvm-mc", "objdump": "llvm-objdump", "readobj": "llvm-readobj"}


class RunLine(NamedTuple):
    line: int
    label: str  # "RUN: at line 3"
    text: str
    tree: Any  # a lit Pipeline or Seq; None where substitution leaves no command

    def pipelines(self) -> Iterator[Any]:
        return pipelines_in(self.tree)


class ProgramCall(NamedTuple):
    """A command of a pipeline, without the `not`, `env`, `timeout` and the like before it."""

    program: str
    arguments: list[str]
    negated: bool

    @property
    def name(self) -> str:
        return os.path.basename(self.program)

    @property
    def tool(self) -> str:
        """One name for all spellings: `llc-22` and `wavecheck llc` are llc, and `wavecheck run` is run."""
        if self.name == "wavecheck" and self.arguments:
            return _LLVM_NAMES.get(self.arguments[0], self.arguments[0])
        name = re.sub(r"-\d+$", "", self.name).removeprefix("%")
        return "FileCheck" if name == "filecheck" else name

    @property
    def tool_arguments(self) -> list[str]:
        return self.arguments[self.name == "wavecheck" :]

    @property
    def llc(self) -> LlcCall | None:
        """What it asks of llc, if it is that, or a command of ours that compiles IR."""
        if self.tool == "llc":
            return parse_llc(self.tool_arguments)
        files = [word for word in self.arguments if word.lower().endswith(".ll")]
        if self.tool not in ("run", "verify") or not files or any(word.startswith("--asm") for word in self.arguments):
            return None
        flags = (flag for flag in split_flags(self.tool_arguments) if flag.name and _is_for_llc(flag))
        return parse_llc([*("=".join(flag.words) for flag in flags), files[0]])


def _is_for_llc(flag: Flag) -> bool:
    """Our own flags have two dashes."""
    return flag.name in ("mtriple", "march", "mcpu", "mattr") or not flag.words[0].startswith(("--", "-toolchain"))


class _Unconditional(Test.Test):  # type: ignore[misc]
    """A test that no REQUIRES or UNSUPPORTED line keeps from being read."""

    def getMissingRequiredFeatures(self) -> list[str]:
        return []

    def getUnsupportedFeatures(self) -> list[str]:
        return []

    def isWithinFeatureLimits(self) -> bool:
        return True


def refuse_unreadable(data: bytes, path: str) -> None:
    """Say why lit would misread a test."""
    decode_text(data[:2], path)
    if b"\r" in (body := data.rstrip()) and b"\n" not in body:
        raise InputError("lines end in CR alone, which lit does not take for a line end", Place(path))


def read_script(test: Any) -> list[RunLine]:
    """Whether or not the test is supported here."""
    parsed = TestRunner.parseIntegratedTestScript(
        _Unconditional(test.suite, test.path_in_suite, test.config), require_script=False
    )
    if isinstance(parsed, Test.Result):
        line = re.search(r"line (\d+)", parsed.output)
        message = "a line that lit reads is not UTF-8" if "codec can't decode" in parsed.output else parsed.output
        raise InputError(message, Place(test.getSourcePath(), int(line[1]) if line else 0))
    return expand_script(test, parsed)


def expand_script(test: Any, directives: list[Any]) -> list[RunLine]:
    """`directives` are the RUN and DEFINE lines, as lit has parsed them."""
    own = list(test.config.substitutions)
    paths = TestRunner.getDefaultSubstitutions(test, *TestRunner.getTempPaths(test))[len(own) :]
    substitutions = own + [(name, path.translate(_DISGUISE)) for name, path in paths]
    features = dict.fromkeys(test.config.available_features, True)
    try:
        lines = TestRunner.applySubstitutions(directives, substitutions, features, test.config.recursiveExpansionLimit)
    except ValueError as error:
        raise InputError(str(error), Place(test.getSourcePath())) from None
    return [_parse(line, test) for line in lines]


def call_of(command: Any) -> ProgramCall:
    words, negated = [str(word) for word in command.args], False
    while len(words) > 1 and os.path.basename(words[0]) in ("not", "!", "env", *_WRAPPERS):
        wrapper = os.path.basename(words.pop(0))
        negated ^= wrapper in ("not", "!")
        while len(words) > 1 and wrapper in _WRAPPERS and _WRAPPER_ARGUMENT.fullmatch(words[0]):
            del words[0]
        while len(words) > 1 and (words[0].startswith("-") or (wrapper == "env" and "=" in words[0])):
            del words[: 2 if words[0] == "-u" and len(words) > 2 else 1]
    return ProgramCall(words[0], words[1:], negated)


def redirected_input(command: Any) -> str | None:
    return next((str(target) for operator, target in reversed(command.redirects) if operator == ("<",)), None)


def _parse(line: str, test: Any) -> RunLine:
    label, _, command = line.removeprefix("%dbg(").partition(")")
    number, command = int(re.findall(r"\d+", label)[0]), command.strip()
    try:
        tree = ShParser(command, False, test.config.pipefail).parse() if command else None
    except (ValueError, IndexError) as error:
        raise InputError(f"cannot parse this RUN line: {error}", Place(test.getSourcePath(), number)) from None
    for pipeline in pipelines_in(tree):
        for stage in pipeline.commands:
            stage.args = [_undisguised(word) for word in stage.args]
            stage.redirects = [(operator, _undisguised(target)) for operator, target in stage.redirects]
    return RunLine(number, label, command.translate(_UNDISGUISE), tree)


def pipelines_in(tree: Any) -> Iterator[Any]:
    if isinstance(tree, Seq):
        yield from pipelines_in(tree.lhs)
        yield from pipelines_in(tree.rhs)
    elif tree is not None:
        yield tree


def _undisguised(word: Any) -> Any:
    return GlobItem(word.pattern.translate(_UNDISGUISE)) if isinstance(word, GlobItem) else word.translate(_UNDISGUISE)
