"""LLVM's small helpers for RUN lines: `not`, `count` and `split-file`."""

import re
import subprocess
import sys
from pathlib import Path

from wavecheck.backends.errors import InputError, Place, Unsupported
from wavecheck.backends.files import read_bytes, refuse_to_overwrite, write_output
from wavecheck.tools.flags import Flags

_PART = re.compile(rb"^(?:.|//)--- (.*)\n?", re.MULTILINE)


def negate(argv: list[str]) -> int:
    """Succeed if a command fails, or with --crash if it crashes."""
    wants_crash = argv[:1] == ["--crash"]
    if not (command := argv[wants_crash:]):
        return 1
    try:
        status = subprocess.call(command)
    except OSError as error:
        raise InputError(f"cannot run '{command[0]}': {error.strerror}") from None
    return int(status >= 0 if wants_crash else status <= 0)


def refuse(argv: list[str]) -> int:
    """Stand in for a tool that the toolchain lacks."""
    raise Unsupported(argv[0])


def count(argv: list[str]) -> int:
    flags = Flags("count", "Succeed if standard input has a given number of lines.")
    flags.add_argument("lines", type=int)
    wanted, found = flags.parse_args(argv).lines, read_bytes("-").count(b"\n")
    if found != wanted:
        print(f"Expected {wanted} lines, got {found}.", file=sys.stderr)
    return int(found != wanted)


def split_file(argv: list[str]) -> int:
    flags = Flags("split-file", "Write each part of a file, after a line like `;--- name`, to a folder.")
    flags.add_argument("file")
    flags.add_argument("folder", type=Path)
    flags.add_argument("--leading-lines", action="store_true", help="keep line numbers, with blank lines")
    flags.add_argument("--no-leading-lines", action="store_false", dest="leading_lines")
    options = flags.parse_as_stand_in(argv)
    preamble, *pieces = _PART.split(read_bytes(options.file))
    line, parts = preamble.count(b"\n"), {}
    for heading, body in zip(pieces[::2], pieces[1::2], strict=True):
        line, name = line + 1, Path(heading.decode(errors="surrogateescape").strip())
        if name in parts or name.is_absolute() or ".." in name.parts or not name.name:
            raise InputError(f"'{name}' is not a new name inside the folder", Place(options.file, line))
        parts[name] = b"\n" * (line * options.leading_lines) + body
        line += body.count(b"\n")
    if not parts:
        raise InputError("no part separator was found", Place(options.file))
    for name in parts:
        refuse_to_overwrite([options.file], options.folder / name, f"the part '{name}'")
    for name, body in parts.items():
        (options.folder / name).parent.mkdir(parents=True, exist_ok=True)
        write_output(options.folder / name, body)
    return 0
