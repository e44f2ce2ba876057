"""FileCheck as a library.

checks = read_checks(text, "test.ll", Options(check_prefix=("GCN",)))
report = match_checks(checks, output)
report.passed, report.matches()
"""

from wavecheck.harness.filecheck.directives import CheckFile, CheckKind, Directive, read_checks
from wavecheck.harness.filecheck.matcher import Match, Report, match_checks
from wavecheck.harness.filecheck.options import Options, parse_options

__all__ = [
    "CheckFile",
    "CheckKind",
    "Directive",
    "Match",
    "Options",
    "Report",
    "match_checks",
    "parse_options",
    "read_checks",
]
