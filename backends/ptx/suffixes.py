"""An instruction's dotted suffixes, taken one by one by the code that knows what they mean."""

from collections.abc import Collection

from wavecheck.backends.errors import InputError
from wavecheck.backends.ptx.types import TYPES, Type


class Suffixes:
    """Modifiers may come in any order, as ptxas allows; types are taken from left to right.

    Errors carry no place: the binder adds that of the instruction.
    """

    def __init__(self, mnemonic: str) -> None:
        self.name, *self.rest = mnemonic.split(".")

    def flag(self, word: str) -> bool:
        if word not in self.rest:
            return False
        self.rest.remove(word)
        return True

    def optional(self, words: Collection[str], default: str = "") -> str:
        word = next((word for word in self.rest if word in words), None)
        if word is None:
            return default
        self.rest.remove(word)
        return word

    def one_of(self, words: Collection[str]) -> str:
        if word := self.optional(words):
            return word
        raise InputError(f"{self.name} needs one of {_listed(words)}")

    def ignore(self, words: Collection[str], prefixes: tuple[str, ...] = ()) -> None:
        self.rest = [word for word in self.rest if word not in words and not word.startswith(prefixes)]

    def last_type(self) -> str:
        return next((word for word in reversed(self.rest) if word in TYPES), "")

    def type(self, allowed: Collection[str]) -> Type:
        word = self.optional(TYPES)
        if word not in allowed:
            raise self.illegal_type(word, allowed)
        return TYPES[word]

    def illegal_type(self, word: str, allowed: Collection[str]) -> InputError:
        problem = f"illegal type .{word} for {self.name}" if word else f"{self.name} lacks a type"
        return InputError(f"{problem}: expected one of {_listed(allowed)}")

    def finish(self) -> None:
        if self.rest:
            raise InputError(f"unexpected .{self.rest[0]} on this {self.name}")


def _listed(words: Collection[str]) -> str:
    return " ".join(f".{word}" for word in words)
