"""Write or refresh the CHECK lines of llc, llvm-mc and `wavecheck run` tests. New code is verified first.

Exits 1 where a file is left alone: for a mismatch, a conflict between RUN lines, or hand-written CHECK lines.
"""

import difflib
import sys
from collections import defaultdict

from wavecheck.backends.errors import Place, Refusal, diagnostic
from wavecheck.backends.files import write_output
from wavecheck.harness.author.testfile import TestFile, find_test_files
from wavecheck.harness.author.update import Update, plan_update
from wavecheck.harness.suite.summary import listed
from wavecheck.tools.flags import Flags
from wavecheck.tools.target_flags import TOOLCHAINS

_NAMES_SHOWN = 8


def main(argv: list[str]) -> int:
    flags = Flags("update", __doc__)
    add = flags.add_argument
    add("files", nargs="+", metavar="FILE", help="tests, or folders of them")
    add("--toolchain", default="builtin", metavar="T", help=TOOLCHAINS)
    add("--registers", action="store_true", default=None, help="capture registers as variables; the file remembers it")
    add("--no-registers", action="store_false", default=None, dest="registers", help="go back to plain registers")
    add("--force", action="store_true", help="replace hand-written CHECK lines too")
    add("--diff", action="store_true", help="show the changes, and write nothing")
    add("--no-verify", action="store_false", dest="verify", help="record the code without executing it")
    given = flags.parse_intermixed_args(argv)
    files = find_test_files(given.files, {"toolchain": given.toolchain})
    return max([update_file(file, given.force, given.registers, given.verify, given.diff) for file in files])


def update_file(
    file: TestFile, force: bool = False, registers: bool | None = None, verify: bool = True, diff: bool = False
) -> int:
    """Returns the exit status. One file's trouble does not stop the next."""
    try:
        update = plan_update(file, force, registers, verify)
        _report(file, update)
        if update.data is None:
            print(f"{file.path}: left alone", file=sys.stderr)
            return 1
        if diff:
            write_output("-", _diff(file, update.data))
            return 0
        if update.data != file.data:
            file.save(update.data)
    except Refusal as refusal:
        print(refusal, file=sys.stderr)
        return 2
    verified = sum(function["verdict"] == "verified" for function in update.functions)
    tally = f" ({verified} of {len(update.functions)} functions verified)" if update.functions else ""
    print(f"{file.path}: {'up to date' if update.data == file.data else 'updated'}{tally}", flush=True)
    return 0


def _report(file: TestFile, update: Update) -> None:
    skipped = defaultdict(list)
    for function in update.functions:
        for reason in [function["reason"]] if function["verdict"] == "skipped" else function.get("unchecked", ()):
            skipped[function["line"], reason].append(f"{'all of ' * ('unchecked' in function)}@{function['name']}")
    notes = [
        (line, f"could not verify {listed(names, _NAMES_SHOWN)}: {reason}") for (line, reason), names in skipped.items()
    ]
    for line, text in sorted({*notes, *update.notes}):
        print(diagnostic("warning", text, Place(file.path, line)), file=sys.stderr)
    for function in update.failures:
        print(function["witness"] or f"@{function['name']}: {function['reason']}", flush=True)
    for objection in update.objections:
        print(objection, file=sys.stderr)


def _diff(file: TestFile, data: bytes) -> bytes:
    name = file.path.encode(errors="surrogateescape")
    rows = difflib.diff_bytes(difflib.unified_diff, file.data.splitlines(True), data.splitlines(True), name, name)
    return b"".join(row if row.endswith(b"\n") else row + b"\n\\ No newline at end of file\n" for row in rows)
