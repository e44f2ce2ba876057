"""Kernel arguments as a command line spells them, and buffers as it prints them."""

import io
import math
import re
import tokenize
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

from wavecheck.backends.errors import InputError, Place
from wavecheck.backends.files import read_bytes
from wavecheck.backends.simt.masks import Array
from wavecheck.backends.simt.program import Argument, Local

TYPES = {f"{kind}{bits}": np.dtype(f"{kind}{bits // 8}") for kind in "iu" for bits in (8, 16, 32, 64)}
TYPES |= {f"f{bits}": np.dtype(f"f{bits // 8}") for bits in (16, 32, 64)}
MAX_BUFFER_BYTES = 1 << 32
ROW = 8  # elements on a line

_LABELLED = re.compile(r"(?:([A-Za-z_][\w.]*):)?(.*)", re.DOTALL)
_TYPED = re.compile(r"(\w+)(?:\[(\d{0,18})\])?(?:=(.+))?")


class Labelled(NamedTuple):
    label: str
    value: Argument
    members: tuple["Labelled", ...] = ()  # of a structure


def split_label(text: str) -> tuple[str, str]:
    labelled = _LABELLED.fullmatch(text)
    assert labelled
    return labelled[1] or "", labelled[2]


def structure_members(text: str) -> list[str]:
    rest = split_label(text)[1]
    return rest[1:-1].split() if rest.startswith("{") and rest.endswith("}") else []


def parse_argument(text: str, position: int) -> Labelled:
    """`[LABEL:]` and then `TYPE=VALUE`, `TYPE[COUNT]`, `TYPE[COUNT]=VALUES`, `local[BYTES]` or `FILE.npy`.

    A structure is some of those in braces, with spaces between.
    """
    label, rest = split_label(text)
    if texts := structure_members(text):
        members = tuple(parse_argument(each, position << 8 | index) for index, each in enumerate(texts))
        return Labelled(label, tuple(each.value for each in members), members)
    if rest.endswith(".npy"):
        return Labelled(label, _read_array(rest))
    try:
        return Labelled(label, _typed(rest, position))
    except ValueError as error:
        raise InputError(f"--arg {text}: {error}") from None


def _typed(text: str, position: int) -> Argument:
    found = _TYPED.fullmatch(text)
    if found and found[1] == "local" and found[2] and not found[3]:
        return Local(int(found[2]))
    if not found or found[1] not in TYPES or (not found[2] and not found[3]):
        raise ValueError(
            "expected TYPE=VALUE, TYPE[COUNT], TYPE[COUNT]=VALUES, local[BYTES] or FILE.npy, "
            f"where TYPE is one of {' '.join(TYPES)}"
        )
    dtype, count, values = TYPES[found[1]], found[2], found[3] or "0"
    if count is None:
        numbers = _numbers(values, dtype)
        value: Argument = numbers[0] if len(numbers) == 1 else numbers.tobytes()
        return value
    if not count:
        return _numbers(values, dtype)
    if int(count) * dtype.itemsize > MAX_BUFFER_BYTES:
        raise ValueError(f"a buffer may have at most {MAX_BUFFER_BYTES >> 30} GiB")
    return _filled(int(count), dtype, values, position)


def _filled(count: int, dtype: np.dtype[Any], values: str, position: int) -> Array:
    if values == "iota":
        with np.errstate(over="ignore"):
            return np.arange(count, dtype=np.uint32).astype(dtype)
    if values == "random":
        generator = np.random.default_rng(position)
        if dtype.kind == "f":
            return generator.random(count).astype(dtype)
        return np.frombuffer(generator.bytes(count * dtype.itemsize), dtype).copy()
    numbers = _numbers(values, dtype)
    if len(numbers) > max(count, 1):
        raise ValueError(f"{len(numbers)} values do not fit in {count} elements")
    return np.tile(numbers, -(-count // len(numbers)))[:count]


def _numbers(text: str, dtype: np.dtype[Any]) -> Array:
    words = [_bits(word.strip(), dtype) for word in text.split(",")]
    return np.array(words, f"u{dtype.itemsize}").view(dtype)


def _bits(word: str, dtype: np.dtype[Any]) -> int:
    """A hexadecimal number gives a float's bits."""
    size, is_hex = 1 << 8 * dtype.itemsize, word.lower().lstrip("-").startswith("0x")
    try:
        number = float(word) if dtype.kind == "f" and not is_hex else int(word, 16 if is_hex else 10)
    except ValueError:
        raise ValueError(f"'{word}' is not {'a number' if dtype.kind == 'f' else 'an integer'}") from None
    if isinstance(number, float):
        with np.errstate(over="ignore"):
            rounded = np.array(number, dtype)
        if np.isfinite(rounded) or not math.isfinite(number):
            return int(rounded.view(f"u{dtype.itemsize}"))
    elif (0 if dtype.kind == "f" else -size // 2) <= number < size:
        return number % size
    raise ValueError(f"{word} does not fit in {dtype.kind}{8 * dtype.itemsize}")


def _read_array(path: str) -> Array:
    try:
        array: Array = np.lib.format.read_array(io.BytesIO(read_bytes(path)), allow_pickle=False)
    except (ValueError, TypeError, SyntaxError, MemoryError, tokenize.TokenError) as error:
        raise InputError(f"not a NumPy array file: {error}", Place(path)) from None
    return array


def npy_bytes(array: Array) -> bytes:
    file = io.BytesIO()
    np.save(file, array)
    return file.getvalue()


def format_buffer(label: str, array: Array, in_hex: bool = False) -> Iterator[str]:
    """Lines such as `y[0:7] = 1 2 3 4 5 6 7 8`. Rows that hold one value all through merge, as in `y[8:99] = all 0`."""
    values = np.ascontiguousarray(array).reshape(-1)
    if values.dtype.kind not in "iuf" or values.itemsize > 8:
        values = values.view(np.uint8)
    bits = values.view(f"u{values.itemsize}")
    changes = np.append(np.flatnonzero(bits[1:] != bits[:-1]) + 1, len(bits))
    start = 0
    while start < len(values):
        end = int(changes[changes.searchsorted(start, side="right")])
        end -= end % ROW * (end < len(values))
        merged = end - start > ROW
        end = end if merged else min(start + ROW, len(values))
        shown = slice(start, start + 1 if merged else end)
        texts = (
            [f"{word:#0{2 + 2 * bits.itemsize}x}" for word in bits[shown].tolist()]
            if in_hex
            else map(str, values[shown])
        )
        yield f"{label}[{start}:{end - 1}] = {'all ' * merged}{' '.join(texts)}"
        start = end
