"""Which prefixes may be in use in a test. In doubt a prefix counts, so that no live directive is called dead."""

import re
from functools import cache
from pathlib import Path

from wavecheck.backends.files import read_text
from wavecheck.harness.author.testfile import TestFile
from wavecheck.harness.suite.config import SUFFIXES

_PREFIX_FLAG = re.compile(r"-(?:check|comment)-prefix(?:es)?[= ]+[\"']?([\w,-]+)")
_CONTINUATION = re.compile(r"\\[ \t]*\n.*?[A-Z]{3}:")
_WRAPPER = re.compile(r"%(?!FileCheck|filecheck)|(ba)?sh$|python|.*\.(py|sh)$")


def enabled_prefixes(file: TestFile) -> set[str]:
    name = f"/{Path(file.path).name}"
    scripts = ["\n".join(file.script_lines.values())]  # as written, with both arms of each `%if`
    scripts += (" ".join(["FileCheck", *check.call.arguments]) for check in file.check_calls())
    scripts += (line for line in _lines_that_name_neighbours(Path(file.test.getSourcePath()).parent) if name in line)
    return _words_given_to_wrappers(file).union(*map(_prefixes_in, scripts))


def parked_prefixes(file: TestFile) -> set[str]:
    """Those of commands in comments, such as `XUN:` lines."""
    commands = re.findall(r".*%s.*", _CONTINUATION.sub("", file.text))
    return _prefixes_in("\n".join(command for command in commands if "RUN:" not in command))


def _prefixes_in(script: str) -> set[str]:
    commands = re.findall(r"(?i)filecheck\b[^|\n]*", _CONTINUATION.sub("", script))
    default = {"CHECK"} if any("-check-prefix" not in command for command in commands) else set()
    return default | {prefix for names in _PREFIX_FLAG.findall(script) for prefix in names.split(",") if prefix}


@cache
def _lines_that_name_neighbours(folder: Path) -> list[str]:
    """A test may name another in its folder as the check file."""
    texts = (read_text(path) for path in folder.iterdir() if path.suffix in SUFFIXES and path.is_file())
    scripts = (_CONTINUATION.sub("", text) for text in texts if re.search("%[Sp]/", text))
    return [line for script in scripts for line in re.findall(r"RUN:.*FileCheck.*", script)]


def _words_given_to_wrappers(file: TestFile) -> set[str]:
    """A script or an unknown substitution may call FileCheck, with CHECK or with any prefix that it is given."""
    wrappers = [call for _, call in file.calls() if _WRAPPER.match(call.name)]
    return {word for call in wrappers for word in ("CHECK", *re.findall(r"[A-Z][\w-]*", " ".join(call.arguments)))}
