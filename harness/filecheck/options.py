"""FileCheck's flags. They are parsed here, and not with the commands, because RUN lines hold them too."""

import re
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

from wavecheck.backends.errors import InputError

# Where a flag is repeated, the choice that comes first here wins.
DUMP_CHOICES = ("help", "always", "fail", "never")
FILTER_CHOICES = ("all", "annotation-full", "annotation", "error")


class Options(NamedTuple):
    check_file: str = ""
    input_file: str = "-"
    check_prefix: tuple[str, ...] = ()
    comment_prefixes: tuple[str, ...] = ()
    implicit_check_not: tuple[str, ...] = ()
    defines: tuple[str, ...] = ()
    allow_deprecated_dag_overlap: bool = False
    allow_empty: bool = False
    allow_unused_prefixes: bool = False
    enable_var_scope: bool = False
    ignore_case: bool = False
    match_full_lines: bool = False
    strict_whitespace: bool = False
    dump_input: tuple[str, ...] = ()
    dump_input_context: tuple[str, ...] = ()
    dump_input_filter: tuple[str, ...] = ()
    color: bool | None = None
    v: bool = False
    vv: bool = False
    help: bool = False
    version: bool = False

    @property
    def prefixes(self) -> tuple[str, ...]:
        return self.check_prefix or ("CHECK",)

    @property
    def comments(self) -> tuple[str, ...]:
        return self.comment_prefixes or ("COM", "RUN")

    @property
    def verbosity(self) -> int:
        return 2 if self.vv else int(self.v)

    @property
    def dump(self) -> str:
        return min(self.dump_input, key=DUMP_CHOICES.index, default="fail")

    @property
    def dump_filter(self) -> str:
        return min(
            self.dump_input_filter, key=FILTER_CHOICES.index, default="all" if self.dump == "always" else "error"
        )

    @property
    def dump_context(self) -> int:
        return max(map(int, self.dump_input_context), default=5)


# Each flag: what its value looks like (nothing for a switch), and what it does.
FLAGS = {
    "check-prefix": ("PREFIX", "a prefix of directives (default: CHECK)"),
    "check-prefixes": ("PREFIX,...", "several of them"),
    "comment-prefixes": ("PREFIX,...", "prefixes that comment out the rest of a line (default: COM,RUN)"),
    "allow-unused-prefixes": ("", "accept a prefix that no directive has"),
    "input-file": ("FILE", "the text to check (default: standard input)"),
    "allow-empty": ("", "accept empty input"),
    "match-full-lines": ("", "a positive pattern must cover its whole line"),
    "strict-whitespace": ("", "tell tabs from spaces, and one blank from many"),
    "ignore-case": ("", "match letters in either case"),
    "implicit-check-not": ("PATTERN", "forbid PATTERN between all positive matches"),
    "enable-var-scope": ("", "forget variables at each CHECK-LABEL, unless their names start with $"),
    "allow-deprecated-dag-overlap": ("", "let the matches of a CHECK-DAG group overlap"),
    "dump-input": ("|".join(DUMP_CHOICES), "when to print the annotated input (default: fail)"),
    "dump-input-filter": ("|".join(FILTER_CHOICES), "which of its lines to print"),
    "dump-input-context": ("N", "how many lines to print around those (default: 5)"),
    "color": ("", "use colour even off a terminal"),
    "v": ("", "show good matches too"),
    "vv": ("", "also show discarded CHECK-DAG matches, and where CHECK-NOT looked"),
    "version": ("", "print the version"),
    "help": ("", "print this text"),
}
_ALIASES = {"h": "help", "help-hidden": "help", "help-list": "help", "help-list-hidden": "help"}
_TRUTH = dict.fromkeys(("", "1", "true", "True", "TRUE"), True) | dict.fromkeys(("0", "false", "False", "FALSE"), False)


class FlagError(InputError):
    """A flag that FileCheck's command-line parser rejects."""


def parse_options(arguments: Sequence[str]) -> Options:
    fields: dict[str, Any] = {}
    files: list[str] = []
    words = iter(arguments)
    for word in words:
        if word == "--":
            files += words
        elif word == "-" or not word.startswith("-"):
            files.append(word)
        else:
            _apply_flag(word, words, fields)
    if len(files) > 1:
        raise FlagError(f"more than one check file: '{files[0]}' and '{files[1]}'")
    return Options(files[0] if files else "", **fields)


def _apply_flag(word: str, following: Iterator[str], fields: dict[str, Any]) -> None:
    flag = word.removeprefix("-").removeprefix("-")
    if flag.startswith("D") and flag != "D":
        fields["defines"] = (*fields.get("defines", ()), flag[1:])
        return
    name, equals, attached = flag.partition("=")
    name = _ALIASES.get(name, name)
    if name not in FLAGS:
        raise FlagError(f"unknown flag '{word}' (see `wavecheck filecheck --help`)")
    shape, field = FLAGS[name][0], name.replace("check-prefixes", "check-prefix").replace("-", "_")
    value = attached if equals or not shape else next(following, None)
    if value is None:
        raise FlagError(f"--{name} needs a value")
    if not _fits(value, shape):
        raise FlagError(f"--{name} takes {shape or 'true or false'}, not '{value}'")
    if not shape:
        fields[field] = _TRUTH[value]
    elif shape == "FILE":
        fields[field] = value
    else:
        fields[field] = (*fields.get(field, ()), *(value.split(",") if "," in shape else [value]))


def _fits(value: str, shape: str) -> bool:
    if shape == "N":
        return bool(re.fullmatch("[0-9]{1,10}", value))
    if "|" in shape:
        return value in shape.split("|")
    return bool(shape) or value in _TRUTH
