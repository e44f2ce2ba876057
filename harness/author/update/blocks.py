"""Turning what a command printed into blocks of directives, each tied to a line of the test."""

import os
import re
from collections.abc import Iterator
from typing import NamedTuple

from wavecheck.harness.author.assembly import find_bodies
from wavecheck.harness.author.recording import Recording
from wavecheck.harness.author.testfile import TestFile
from wavecheck.harness.author.update.registers import with_variables
from wavecheck.harness.llc_call import DEFINITION

END_OF_LINE = "{{$}}"
OWN_LINE = "[[@LINE-]]"  # completed when the directive has its place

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


class Line(NamedTuple):
    suffix: str  # as in "-NEXT"
    pattern: str


Block = tuple[Line, ...]


def can_describe(recording: Recording) -> bool:
    return bool(recording.compilation or (recording.producer and recording.producer.tool in ("llvm-mc", "run")))


def describe(recording: Recording, file: TestFile, registers: bool) -> dict[Topic, Block]:
    """In the order of the output."""
    if recording.compilation:
        return dict(_functions(recording, recording.compilation.source, file, registers))
    assert recording.producer
    is_assembled_here = recording.producer.tool == "llvm-mc" and recording.reads_test
    by_line = is_assembled_here and (_messages(recording.output) or _instructions(recording, file))
    return by_line or _whole(recording.output, file)


def escape(text: str) -> str:
    return _BRACKETS.sub(lambda found: "{{\\[\\[}}" if found[0] == "[[" else "{{[{][{]}}", text)


def _functions(recording: Recording, source: str, file: TestFile, registers: bool) -> Iterator[tuple[Topic, Block]]:
    lines, defined_at = recording.output.split("\n"), _definitions(file)
    searched = 0
    for body in find_bodies(lines, {quoted or plain for quoted, plain in DEFINITION.findall(source)}):
        texts = [escape(_BLANKS.sub(" ", lines[index]).expandtabs(2).rstrip()) for index in body.lines]
        while texts and not texts[-1]:
            texts.pop()
        while texts and not texts[0]:
            del texts[0]
        is_ambiguous = body.label[-1] == ":" and any(body.label in line for line in lines[searched : body.start])
        label = Line("-LABEL", "{{^}}" * is_ambiguous + escape(body.label))
        searched = body.start + 1
        yield (
            Topic("function", body.name, defined_at.get(body.name, 0)),
            (label, *_in_sequence(with_variables(texts) if registers else texts)),
        )


def _definitions(file: TestFile) -> dict[str, int]:
    lines = ((DEFINITION.match(line), number) for number, line in enumerate(file.lines, 1))
    return {found[1] or found[2]: number for found, number in lines if found}


def _in_sequence(patterns: list[str]) -> Iterator[Line]:
    for index, pattern in enumerate(patterns):
        yield Line("-EMPTY" if not pattern else "-NEXT" if index else "", pattern)


def _whole(output: str, file: TestFile) -> dict[Topic, Block]:
    """Each line is matched to its end, so that 1 does not pass for 12."""
    place = re.compile(re.escape(os.path.dirname(file.test.getSourcePath())) + r"/(\S*?:\d+)?")  # these would not last
    texts = [place.sub("{{.*}}", escape(" ".join(line.split()))) for line in output.strip().splitlines()]
    patterns = [text + END_OF_LINE if text else "" for text in texts]
    return {Topic("output"): tuple(_in_sequence(patterns))} if patterns else {}


def _messages(output: str) -> dict[Topic, Block]:
    blocks: dict[Topic, Block] = {}
    for line, column, text in _DIAGNOSTIC.findall(output):
        topic = Topic("message", line=int(line))
        blocks[topic] = (*blocks.get(topic, ()), Line("", f":{OWN_LINE}:{column}: {escape(text)}"))
    return blocks


def _instructions(recording: Recording, file: TestFile) -> dict[Topic, Block]:
    """Empty unless each instruction of the test gave one of the output, which macros and the like prevent."""
    refused = {
        int(line)
        for line, _, text in _DIAGNOSTIC.findall(recording.errors)
        if "invalid instruction encoding" in text or text.startswith("error")
    }
    given = [number for number, _ in _instruction_lines(file.lines) if number not in refused]
    printed = [text for _, text in _instruction_lines(recording.output.split("\n"))]
    if len(given) != len(printed) or re.search(r"(?m)^\s*\.(macro|rept|irpc?|if\w*|include)\b", file.text):
        return {}
    return {
        Topic("line", line=number): (Line("", escape(text.strip().replace("\t", " "))),)
        for number, text in zip(given, printed, strict=True)
    }


def _instruction_lines(lines: list[str]) -> Iterator[tuple[int, str]]:
    in_metadata = False
    for number, line in enumerate(lines, 1):
        if metadata := _METADATA.match(line):
            in_metadata = not metadata[1]
        text = _LABELS.sub("", line, count=1)
        if not in_metadata and not _NOT_AN_INSTRUCTION.match(text):
            yield number, text
