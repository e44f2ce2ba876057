"""How llc spells its flags, and what they add to the meaning of the IR."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from typing import NamedTuple

from wavecheck.backends.errors import InputError, Unsupported

SWITCH = ("", "1", "true", "0", "false")
DENORMAL_MODES = ("ieee", "preserve-sign", "positive-zero", "dynamic")

# Each switch acts as the function attribute of this name.
_ATTRIBUTE_SWITCHES = {
    **{
        f"enable-{kind}-fp-math": f"{kind}-fp-math"
        for kind in ("unsafe", "no-nans", "no-infs", "no-signed-zeros", "approx-func")
    },
    "nvptx-short-ptr": "nvptx-short-ptr",
    "amdgcn-skip-cache-invalidations": "amdgcn-skip-cache-invalidations",
    "amdgpu-fixed-function-abi": "amdgpu-fixed-function-abi",
    "amdgpu-enable-flat-scratch": "amdgpu-enable-flat-scratch",
}
_ATTRIBUTE_VALUES = ("denormal-fp-math", "denormal-fp-math-f32", "fp-contract")
_ATTRIBUTE_SETTINGS = {
    "target-abi=shortptr": {"nvptx-short-ptr": "true"},
    **{f"nvptx-fma-level={level}": {"fp-contract": "fast"} for level in "12"},
    **{f"nvptx-prec-{each}": {"approx-func-fp-math": "true"} for each in ("divf32=0", "divf32=1", "sqrtf32=0")},
}
_ALWAYS_VALUED = ("o", "filetype", "mtriple", "march", "mcpu", "mattr", "toolchain")
_INPUT_SUFFIXES = (".ll", ".bc", ".mir")


class Flag(NamedTuple):
    name: str  # without its dashes; empty for an input file
    value: str
    words: tuple[str, ...]  # as it was spelt

    @property
    def is_on(self) -> bool:
        return self.value.lower() not in ("0", "false")


def split_flags(words: Sequence[str]) -> Iterator[Flag]:
    """A bare word is the value of the flag before it, as in `-global-isel-abort 2`, unless it looks like a file."""
    pending = list(reversed(words))
    while pending:
        word = pending.pop()
        name, equals, value = word.lstrip("-").partition("=")
        if not word.startswith("-") or word == "-":
            yield Flag("", word, (word,))
        elif not equals and pending and (name in _ALWAYS_VALUED or _is_value(pending[-1])):
            yield Flag(name, pending[-1], (word, pending.pop()))
        else:
            yield Flag(name, value, (word,))


def _is_value(word: str) -> bool:
    return not (word.startswith("-") or "/" in word or word.lower().endswith(_INPUT_SUFFIXES))


def known_flags(words: Sequence[str], known: Mapping[str, Collection[str] | None], compiler: str) -> Iterator[Flag]:
    """For a compiler that honours only some. `known` has the values that each takes, or None for any."""
    for flag in split_flags(words):
        if flag.name not in known:
            raise Unsupported(f"{compiler} does not support '{flag.words[0]}'")
        if (choices := known[flag.name]) is not None and flag.value not in choices:
            takes = ", ".join(filter(None, choices)) or "none"
            raise InputError(f"invalid value '{flag.value}' for '-{flag.name}': it takes {takes}")
        yield flag


def implied_attributes(words: Sequence[str]) -> dict[str, str]:
    """The attributes that these flags give to every function that does not set them itself."""
    attributes = {}
    for flag in split_flags(words):
        if flag.name in _ATTRIBUTE_SWITCHES:
            attributes[_ATTRIBUTE_SWITCHES[flag.name]] = str(flag.is_on).lower()
        elif flag.name in _ATTRIBUTE_VALUES:
            attributes[flag.name] = flag.value
        elif flag.name == "nvvm-reflect-add":
            pairs = (each.partition("=") for each in flag.value.split(","))
            attributes |= {f"nvvm.reflect.{name}": value for name, _, value in pairs}
        else:
            attributes |= _ATTRIBUTE_SETTINGS.get(f"{flag.name}={flag.value}", {})
    return attributes
