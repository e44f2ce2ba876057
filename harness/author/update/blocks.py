"""Turning what a command printed into blocks of directives, each tied to a line of the test."""

import os
import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import NamedTuple

from wavecheck.harness.author.amdgpu import Reader
from wavecheck.harness.author.assembly import find_bodies
from wavecheck.harness.author.recording import Recording
from wavecheck.harness.author.testfile import TestFile
from wavecheck.harness.author.update import mir
from wavecheck.harness.author.update.registers import with_variables
from wavecheck.harness.llc_call import DEFINITION, defined_in

END_OF_LINE = "{{$}}"
OWN_LINE = "[[@LINE-]]"  # completed when the directive has its place

_GAPS = {"": 7, "-NEXT": 2}  # as LLVM's script aligns a function
_BLANKS = re.compile(r"(?!^(|  \w))[ \t]+")  # as LLVM's scripts squeeze them: the indent stays
_BRACKETS = re.compile(r"\{\{|\[\[")
_DIAGNOSTIC = re.compile(r"^.*?:(\d+):(\d+): ((?:error|warning): .*)", re.MULTILINE)
_LABELS = re.compile(r'\s*(?:(?:[\w.$]+|"[^"]*"):(?!:)\s*)*')
_NOT_AN_INSTRUCTION = re.compile(r"$|[.;#]|//|/\*|[\w.$]+\s*=")
_METADATA = re.compile(r"\s*\.(end_)?(amdgpu_metadata|amd_kernel_code_t|amdgpu_pal_metadata)\b")


class Topic(NamedTuple):
    """What a block is about. RUN lines that say the same of it can share a prefix."""

    kind: str  # "function", "line", "message" or "output"
    name: str = ""
    line: int = 0  # the line of the test that it follows; for a function, that of its definition


class CheckLine(NamedTuple):
    suffix: str  # as in "-NEXT"
    pattern: str
    gap: int = 1  # spaces after the colon
    leader: str = ""  # what starts the comment, where that is not the file's own


@dataclass(frozen=True)
class CheckBlock:
    lines: tuple[CheckLine, ...]
    sequel: str = field(default="", compare=False)  # the line of output after it, which a user may check too


def can_describe(recording: Recording) -> bool:
    return bool(recording.compilation or (recording.producer and recording.producer.tool in ("llvm-mc", "run")))


def describe(recording: Recording, file: TestFile, reader: Reader | None) -> dict[Topic, CheckBlock]:
    """In the order of the output. With a reader, registers become variables."""
    if recording.prints_mir:
        return dict(_machine_functions(recording.output, file))
    if recording.compilation:
        return dict(_functions(recording, recording.compilation.source, file, reader))
    assert recording.producer
    is_assembled_here = recording.producer.tool == "llvm-mc" and recording.reads_test
    by_line = is_assembled_here and (_messages(recording.output) or _instructions(recording, file))
    return by_line or _whole(recording.output, file)


def escape(text: str) -> str:
    return _BRACKETS.sub(lambda found: "{{\\[\\[}}" if found[0] == "[[" else "{{[{][{]}}", text)


def label_of(pattern: str) -> str:
    """A function's label, however it was escaped or anchored."""
    return " ".join(pattern.split()).replace("{{^}}", "").removesuffix(END_OF_LINE).replace("{{:}}", ":")


def _functions(
    recording: Recording, source: str, file: TestFile, reader: Reader | None
) -> Iterator[tuple[Topic, CheckBlock]]:
    lines, defined_at = recording.output.split("\n"), definitions(file)
    searched = 0
    for body in find_bodies(lines, set(defined_in(source))):
        texts = [escape(_BLANKS.sub(" ", lines[index]).expandtabs(2).rstrip()) for index in body.lines]
        while texts and not texts[-1]:
            texts.pop()
        while texts and not texts[0]:
            del texts[0]
        is_ambiguous = body.label[-1] == ":" and any(body.label in line for line in lines[searched : body.start])
        label = CheckLine("-LABEL", "{{^}}" * is_ambiguous + escape(body.label))
        searched = body.start + 1
        checks = _in_sequence(with_variables(texts, reader) if reader else texts)
        aligned = (line._replace(gap=_GAPS.get(line.suffix, 1)) for line in checks)
        sequel = " ".join("".join(lines[body.lines.stop : body.lines.stop + 1]).split())
        yield Topic("function", body.name, defined_at.get(body.name, 0)), CheckBlock((label, *aligned), sequel)


def _machine_functions(output: str, file: TestFile) -> Iterator[tuple[Topic, CheckBlock]]:
    defined_at = definitions(file)
    for name, body in mir.functions_in(output):
        line = defined_at.get(name, 0)
        texts = mir.with_variables([escape(text) for text in body], mir.habits_of(file.lines, line))
        del texts[: mir.has_one_block(file.lines, line)]
        if texts:
            indent = len(texts[0]) - len(texts[0].lstrip(" "))
            # A blank line has spaces in it, so EMPTY would not match.
            patterns = [text[indent:].rstrip() or f"{{{{{text}$}}}}" for text in texts]
            lines = [CheckLine("-LABEL", f"name: {name}"), *_in_sequence(patterns)]
            yield (
                Topic("function", name, line),
                CheckBlock(tuple(each._replace(leader=f"{' ' * indent};") for each in lines)),
            )


def definitions(file: TestFile) -> dict[str, int]:
    """The line at which each function starts. In MIR, that is its name, and not the IR that it came from."""
    lines = ((DEFINITION.match(line) or mir.NAME.match(line), number) for number, line in enumerate(file.lines, 1))
    return {found[found.lastindex or 0]: number for found, number in lines if found}


def _in_sequence(patterns: list[str]) -> Iterator[CheckLine]:
    for index, pattern in enumerate(patterns):
        yield CheckLine("-EMPTY" if not pattern else "-NEXT" if index else "", pattern)


def _whole(output: str, file: TestFile) -> dict[Topic, CheckBlock]:
    """Each line is matched to its end, so that 1 does not pass for 12."""
    place = re.compile(re.escape(os.path.dirname(file.test.getSourcePath())) + r"/(\S*?:\d+)?")  # these would not last
    texts = [place.sub("{{.*}}", escape(" ".join(line.split()))) for line in output.strip().splitlines()]
    patterns = [text + END_OF_LINE if text else "" for text in texts]
    return {Topic("output"): CheckBlock(tuple(_in_sequence(patterns)))} if patterns else {}


def _messages(output: str) -> dict[Topic, CheckBlock]:
    checks: dict[int, list[CheckLine]] = {}
    for line, column, text in _DIAGNOSTIC.findall(output):
        checks.setdefault(int(line), []).append(CheckLine("", f":{OWN_LINE}:{column}: {escape(text)}"))
    return {Topic("message", line=number): CheckBlock(tuple(lines)) for number, lines in checks.items()}


def _instructions(recording: Recording, file: TestFile) -> dict[Topic, CheckBlock]:
    """Empty unless each instruction of the test gave one of the output, which macros and the like prevent."""
    refused = {
        int(line)
        for line, _, text in _DIAGNOSTIC.findall(recording.errors)
        if "invalid instruction encoding" in text or text.startswith("error")
    }
    given = [number for number, _ in instruction_lines(file.lines) if number not in refused]
    printed = [text for _, text in instruction_lines(recording.output.split("\n"))]
    if len(given) != len(printed) or re.search(r"(?m)^\s*\.(macro|rept|irpc?|if\w*|include)\b", file.text):
        return {}
    return {
        Topic("line", line=number): CheckBlock((CheckLine("", escape(text.strip().replace("\t", " "))),))
        for number, text in zip(given, printed, strict=True)
    }


def instruction_lines(lines: list[str]) -> Iterator[tuple[int, str]]:
    in_metadata = False
    for number, line in enumerate(lines, 1):
        if metadata := _METADATA.match(line):
            in_metadata = not metadata[1]
        text = _LABELS.sub("", line, count=1)
        if not in_metadata and not _NOT_AN_INSTRUCTION.match(text):
            yield number, text
