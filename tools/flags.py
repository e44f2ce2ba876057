"""Flag parsing in LLVM's manner: one dash or two, and `=` or a space before a value."""

import argparse
from typing import Any, NoReturn

from wavecheck.backends.errors import InputError, Unsupported


class Flags(argparse.ArgumentParser):
    """An argument parser whose long flags also answer to a single dash."""

    def __init__(self, command: str, description: str | None, short_help: bool = True) -> None:
        super().__init__(prog=f"wavecheck {command}", description=description, allow_abbrev=False, add_help=short_help)
        if not short_help:  # the tool has another meaning for -h
            self.add_argument("--help", action="help", help="show this help message and exit")

    def add_argument(self, *names: str, **options: Any) -> argparse.Action:
        aliases = [name[1:] for name in names if name.startswith("--")]
        action = super().add_argument(*names, *aliases, **options)
        action.option_strings = [name for name in action.option_strings if name not in aliases]  # keep --help short
        return action

    def error(self, message: str) -> NoReturn:
        raise InputError(f"{message} (see `{self.prog} --help`)")

    def parse_as_stand_in(self, argv: list[str]) -> argparse.Namespace:
        """Parse for a command that stands in for an LLVM tool, which may have flags that we lack."""
        options, unknown = self.parse_known_args(argv)
        if unknown:
            raise Unsupported(f"{self.prog} does not support '{unknown[0]}'")
        return options


def natural(word: str) -> int:
    """The type of a flag whose value is a whole number that is not negative."""
    if not word.isdecimal():
        raise argparse.ArgumentTypeError(f"'{word}' is not a whole number from 0 up")
    return int(word)
