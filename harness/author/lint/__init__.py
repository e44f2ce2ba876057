"""Finding CHECK lines and RUN lines that do not do what they seem to."""

from collections.abc import Collection, Iterator

from wavecheck.backends.errors import InputError
from wavecheck.harness.author.lint.calls import CallRules, place_in_file
from wavecheck.harness.author.lint.findings import RULES, Finding, apply_fixes
from wavecheck.harness.author.lint.prefixes import enabled_prefixes, parked_prefixes
from wavecheck.harness.author.lint.spelling import Spelling
from wavecheck.harness.author.lint.targets import target_findings
from wavecheck.harness.author.testfile import TestFile

__all__ = ["RULES", "Finding", "fix_file", "lint_file"]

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
        file.save(apply_fixes(file.data, fixes.values()))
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
    enabled = enabled_prefixes(file)
    spelling = Spelling(file, enabled, parked_prefixes(file) - enabled)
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


def _missing_pipes(file: TestFile) -> Iterator[Finding]:
    for line, call in file.calls():
        if "FileCheck" in call.arguments and call.tool in ("llc", "opt", "llvm-mc", "run"):
            message = f"FileCheck is only an argument of {call.name} here: a '|' is missing"
            yield Finding(file.place_in_script(line, "FileCheck"), "checks-nothing", message)
