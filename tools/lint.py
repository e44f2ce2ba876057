"""Find CHECK lines and RUN lines that do not do what they seem to. Exits 1 on a finding."""

import argparse
import sys

from wavecheck.backends.errors import InputError
from wavecheck.harness.author.lint import RULES, fix_file, lint_file
from wavecheck.harness.author.testfile import find_test_files
from wavecheck.tools.flags import Flags


def main(argv: list[str]) -> int:
    flags = Flags("lint", __doc__)
    flags.formatter_class = argparse.RawDescriptionHelpFormatter
    flags.epilog = "rules:\n" + "".join(f"  {rule:20}{summary}\n" for rule, summary in RULES.items())
    flags.add_argument("paths", nargs="+", metavar="PATH", help="tests, or folders of them")
    flags.add_argument("--fix", action="store_true", help="mend what can be meant in only one way")
    flags.add_argument("--ignore", action="append", default=[], choices=RULES, metavar="RULE", help="leave a rule out")
    given = flags.parse_intermixed_args(argv)
    files = find_test_files(given.paths, {})
    found = fixable = fixed = unreadable = 0
    for file in files:
        try:
            mended, findings = fix_file(file, given.ignore) if given.fix else (0, lint_file(file, given.ignore))
        except InputError as error:
            print(error, file=sys.stderr)
            unreadable += 1
            continue
        for finding in findings:
            print(finding)
        found, fixed = found + len(findings), fixed + mended
        fixable += sum(finding.fix is not None for finding in findings)
    notes = [f"{fixed} fixed"] * bool(fixed) + [f"--fix mends {fixable}"] * bool(fixable)
    print("; ".join([f"{found} finding{'s' * (found != 1)} in {len(files)} file{'s' * (len(files) != 1)}", *notes]))
    return 2 if unreadable else int(found > 0)
