"""Finding CHECK lines and RUN lines that do not do what they seem to."""

import re
from collections.abc import Collection, Iterator
from functools import cache
from pathlib import Path

from wavecheck.backends.errors import InputError
from wavecheck.backends.files import read_text, write_output
from wavecheck.harness.author.lint.calls import CallRules, place_in_file
from wavecheck.harness.author.lint.findings import RULES, Finding, apply_fixes
from wavecheck.harness.author.lint.spelling import Spelling
from wavecheck.harness.author.lint.targets import target_findings
from wavecheck.harness.author.testfile import TestFile
from wavecheck.harness.suite.config import SUFFIXES
from wavecheck.harness.suite.script import call_of

__all__ = ["RULES", "Finding", "fix_file", "lint_file"]

_PREFIX_FLAG = re.compile(r"-(?:check|comment)-prefix(?:es)?[= ]+[\"']?([\w,-]+)")
_CONTINUATION = re.compile(r"\\[ \t]*\n.*?[A-Z]{3}:")
_MOST_ROUNDS_OF_FIXES = 20


def lint_file(file: TestFile, ignored: Collection[str] = ()) -> list[Finding]:
    """In the order of the file. Raises InputError if it cannot be read."""
    findings = {(finding.place, finding.rule, finding.message): finding for finding in _findings(file)}
    return [findings[key] for key in sorted(findings) if findings[key].rule not in ignored]


def fix_file(file: TestFile, ignored: Collection[str] = ()) -> tuple[int, list[Finding]]:
    """Mend what can be meant in only one way. Returns how many findings that was, and those that are left."""
    findings, fixed = lint_file(file, ignored), 0
    for _ in range(_MOST_ROUNDS_OF_FIXES):  # a line takes one fix at a time
        fixes = {finding.fix.line: finding.fix for finding in findings if finding.fix}
        if not fixes:
            break
        write_output(file.path, apply_fixes(file.data, fixes.values()))
        file, fixed = TestFile(file.test, file.path), fixed + len(fixes)
        findings = lint_file(file, ignored)
    return fixed, findings


def _findings(file: TestFile) -> Iterator[Finding]:
    if not file.text or not file.test.config.excludes.isdisjoint(file.test.path_in_suite):
        return  # what lies in Inputs/ belongs to some test, whose prefixes we do not know
    try:
        calls = list(file.check_calls())
    except InputError as error:
        yield Finding(file.place((error.place and error.place.line) or 1), "invalid", error.message)
        return
    enabled = _prefixes_in(_script(file)) | _prefixes_from_neighbours(file)
    for check in calls:
        enabled |= _prefixes_in(" ".join(["FileCheck", *check.call.arguments]))
    enabled |= _words_given_to_wrappers(file)
    spelling = Spelling(file, enabled, parked=_prefixes_in(file.text) - enabled)
    yield from spelling.findings()
    yield from target_findings(file)
    yield from _missing_pipes(file)
    for check in calls:
        if check.call.negated or check.stage + 1 < len(check.pipeline.commands):
            continue  # a test of FileCheck itself
        try:
            yield from CallRules(file, check).findings(spelling.intended)
        except InputError as error:
            at = error.place
            is_in_file = at and at.path == file.path and at.line
            place = place_in_file(file, at) if at and is_in_file else file.place_in_script(check.line, "FileCheck")
            if "misspelled directive" not in error.message:
                yield Finding(place, "invalid", error.message)


def _script(file: TestFile) -> str:
    """As written, with both arms of each `%if`."""
    return "\n".join(file.script_lines.values())


def _prefixes_in(text: str) -> set[str]:
    """Those that the FileCheck commands in a text enable."""
    commands = re.findall(r"(?i)filecheck\b[^|\n]*", _CONTINUATION.sub("", text))
    has_default = any("-check-prefix" not in command for command in commands)
    return {prefix for names in _PREFIX_FLAG.findall(text) for prefix in names.split(",") if prefix} | (
        {"CHECK"} if has_default else set()
    )


def _prefixes_from_neighbours(file: TestFile) -> set[str]:
    """Another test in the folder may name this one as its check file."""
    path = Path(file.test.getSourcePath())
    return {
        prefix
        for line in _lines_that_name_neighbours(path.parent)
        if f"/{path.name}" in line
        for prefix in _prefixes_in(line)
    }


@cache
def _lines_that_name_neighbours(folder: Path) -> list[str]:
    texts = (read_text(path) for path in folder.iterdir() if path.suffix in SUFFIXES and path.is_file())
    lines = (
        re.findall(r"RUN:.*FileCheck.*", _CONTINUATION.sub("", text)) for text in texts if re.search("%[Sp]/", text)
    )
    return [line for found in lines for line in found]


def _words_given_to_wrappers(file: TestFile) -> set[str]:
    """A script or an unknown substitution may call FileCheck, with CHECK or with any prefix that it is given."""
    calls = (call_of(command) for line in file.run_lines for each in line.pipelines() for command in each.commands)
    wrappers = [call for call in calls if re.match(r"%(?!FileCheck|filecheck)|(ba)?sh$|python|.*\.(py|sh)$", call.name)]
    return {word for call in wrappers for word in ("CHECK", *re.findall(r"[A-Z][\w-]*", " ".join(call.arguments)))}


def _missing_pipes(file: TestFile) -> Iterator[Finding]:
    for line in file.run_lines:
        for call in (call_of(command) for pipeline in line.pipelines() for command in pipeline.commands):
            if "FileCheck" in call.arguments and call.tool in ("llc", "opt", "llvm-mc", "run"):
                message = f"FileCheck is only an argument of {call.name} here: a '|' is missing"
                yield Finding(file.place_in_script(line, "FileCheck"), "checks-nothing", message)
