"""Match text against the CHECK lines of a file, as LLVM's FileCheck does."""

import gc
import os
import shlex
import sys

from wavecheck.backends.errors import InputError, Place
from wavecheck.backends.files import decode_text, display_name, read_bytes, read_text
from wavecheck.harness.filecheck import Options, Report, match_checks, parse_options, read_checks
from wavecheck.harness.filecheck.directives import BracketError
from wavecheck.harness.filecheck.dump import LEGEND, dump_input
from wavecheck.harness.filecheck.messages import Message, messages
from wavecheck.harness.filecheck.notes import findings
from wavecheck.harness.filecheck.options import FLAGS, FlagError


def main(argv: list[str]) -> int:
    gc.disable()  # a long check file makes millions of objects, and no cycles
    sys.set_int_max_str_digits(0)
    options = Options()
    try:
        options = parse_options([*_flags_from_environment(), *argv])
        if options.help or options.version or options.dump == "help":
            print(_usage() if options.help else "wavecheck filecheck, as FileCheck 22" if options.version else LEGEND)
            return 0
        return _check(options)
    except InputError as error:
        _complain(error, options)
        return 1 if isinstance(error, FlagError | BracketError) else 2


def warm_up() -> None:
    """Compile the expressions that every run needs."""
    match_checks(read_checks(decode_text(b"CHECK: [[A:v[0-9]+]]{{.*}}\n"), "<sample>", Options()), b"v0\n")


def _flags_from_environment() -> list[str]:
    try:
        return shlex.split(os.environ.get("FILECHECK_OPTS", ""))
    except ValueError as error:
        raise FlagError(f"cannot parse FILECHECK_OPTS: {error}") from None


def _usage() -> str:
    rows = {f"--{name}={shape}".rstrip("="): summary for name, (shape, summary) in FLAGS.items()}
    rows |= {"-DNAME=VALUE": "define a string variable", "-D#[FORMAT,]NAME=EXPRESSION": "define a numeric variable"}
    listing = "".join(f"  {flag}\n      {summary}\n" for flag, summary in rows.items())
    return (
        f"usage: wavecheck filecheck CHECK-FILE [FLAG...]\n\n{__doc__}\n\n{listing}\nFILECHECK_OPTS may hold flags too."
    )


def _check(options: Options) -> int:
    if not options.check_file:
        raise InputError("<check-file> not specified")
    checks = read_checks(read_text(options.check_file), display_name(options.check_file), options)
    for complaint in checks.complaints:
        _complain(complaint, options)
    data, name = read_bytes(options.input_file), display_name(options.input_file)
    if not data and not options.allow_empty:
        raise InputError("the input is empty (--allow-empty accepts that)", Place(name))
    report = match_checks(checks, data, name)
    dumps = options.dump == "always" or (options.dump == "fail" and not report.passed)
    if dumps or options.verbosity or not report.passed:
        _explain(report, options, dumps)
    return int(not report.passed)


def _explain(report: Report, options: Options, dumps: bool) -> None:
    color, shown = _uses_color(options), findings(report, options.verbosity)
    remarks = options.verbosity > 0 and options.dump == "never"
    parts = [message.render(color) for finding in shown for message in messages(finding, report.input, remarks)]
    if dumps:
        parts.append(f"\nInput file: {report.input.path}\nCheck file: {options.check_file}\n\n")
        parts.append("-dump-input=help explains the following input dump.\n\n")
        parts.append(dump_input(report.input, shown, options, color))
    sys.stderr.write("".join(parts))


def _complain(error: InputError, options: Options) -> None:
    sys.stderr.write(Message("error", error.message, error.place).render(_uses_color(options)))


def _uses_color(options: Options) -> bool:
    if options.color is not None:
        return options.color
    return sys.stderr.isatty() and os.environ.get("TERM") != "dumb" and not os.environ.get("NO_COLOR")
