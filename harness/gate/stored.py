"""Reads the versioned JSON files that users keep, refusing any that is damaged or too new."""

import json
from typing import TypeVar

import msgspec

from wavecheck.backends.errors import InputError, Place
from wavecheck.backends.files import read_text

Shape = TypeVar("Shape")


def read_stored(path: str, shape: type[Shape], newest_version: int, kind: str) -> Shape:
    try:
        document = json.loads(read_text(path))
    except json.JSONDecodeError as error:
        raise InputError(f"damaged {kind}: {error.msg}", Place(path, error.lineno, error.colno)) from None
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
