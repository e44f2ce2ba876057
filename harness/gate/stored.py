"""Reads the versioned JSON files that users keep, refusing any that is damaged or too new."""

import json
from collections import Counter
from typing import NoReturn, TypeVar

import msgspec

from wavecheck.backends.errors import InputError, Place
from wavecheck.backends.files import read_text

Shape = TypeVar("Shape")


class _Damage(Exception):
    pass


def _each_key_once(pairs: list[tuple[str, object]]) -> dict[str, object]:
    """A badly merged file has two, and JSON's readers take the last in silence."""
    if len(members := dict(pairs)) < len(pairs):
        raise _Damage(f"'{Counter(key for key, _ in pairs).most_common(1)[0][0]}' appears twice")
    return members


def _no_constant(name: str) -> NoReturn:
    raise _Damage(f"{name} is not a number")


def read_stored(path: str, shape: type[Shape], newest_version: int, kind: str) -> Shape:
    try:
        document = json.loads(read_text(path), object_pairs_hook=_each_key_once, parse_constant=_no_constant)
    except json.JSONDecodeError as error:
        raise InputError(f"damaged {kind}: {error.msg}", Place(path, error.lineno, error.colno)) from None
    except _Damage as damage:
        raise InputError(f"damaged {kind}: {damage}", Place(path)) from None
    except (RecursionError, ValueError):
        raise InputError(f"damaged {kind}: a value is too deeply nested or too long", Place(path)) from None
    version = document.get("version") if isinstance(document, dict) else None
    if type(version) is not int or version < 1:
        raise InputError(f"not a wavecheck {kind}: it has no version", Place(path))
    if version > newest_version:
        message = f"this {kind} has version {version}, and this wavecheck reads up to {newest_version}: upgrade it"
        raise InputError(message, Place(path))
    try:
        return msgspec.convert(document, shape)
    except (msgspec.ValidationError, UnicodeError) as error:
        raise InputError(f"damaged {kind}: {error}", Place(path)) from None
