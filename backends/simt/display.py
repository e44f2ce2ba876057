"""Compact text for registers and memory, as `--trace` and `--dump` print them."""

from collections.abc import Iterable, Iterator
from itertools import groupby

import numpy as np

from wavecheck.backends.simt.masks import Array


def format_lanes(values: Array, known: Array | None = None) -> str:
    """Unsigned values by lane: `0x5` if all agree, `0x100 + 4*lane` if many count, else a list with runs `0x0*62`.

    A lane that is not `known` shows as `?`.
    """
    lanes = [int(value) for value in values.ravel()]
    texts = [f"{value:#x}" for value in lanes]
    if known is not None:
        texts = [text if shown else "?" for text, shown in zip(texts, known.ravel(), strict=True)]
    if len(set(texts)) == 1:
        return texts[0]
    step = lanes[1] - lanes[0]
    if len(lanes) > 8 and "?" not in texts and all(value == lanes[0] + step * n for n, value in enumerate(lanes)):
        return f"{texts[0]} {'+' if step > 0 else '-'} {abs(step)}*lane"
    runs = ((text, len(list(run))) for text, run in groupby(texts))
    return "[" + " ".join(f"{text}*{length}" if length > 1 else text for text, length in runs) + "]"


def runs_of(numbers: Iterable[int]) -> Iterator[tuple[int, int]]:
    """The first and last of each run of consecutive numbers."""
    for _, run in groupby(enumerate(numbers), lambda pair: pair[1] - pair[0]):
        members = [number for _, number in run]
        yield members[0], members[-1]


def format_ranges(numbers: Iterable[int], prefix: str = "") -> str:
    """Rising numbers as `0-3, 8`."""
    return ", ".join(f"{prefix}{first}" + f"-{prefix}{last}" * (last > first) for first, last in runs_of(numbers))


def merge_registers(prefix: str, texts: dict[int, str]) -> Iterator[str]:
    """Lines such as `v1 = 0x0 + 4*lane`. Neighbours that hold the same share one, as in `v[2:63] = 0x0`."""
    for text, numbers in groupby(sorted(texts), texts.__getitem__):
        for first, last in runs_of(numbers):
            yield f"{prefix}{first} = {text}" if first == last else f"{prefix}[{first}:{last}] = {text}"


def format_memory(name: str, data: Array, written: Array | None = None) -> Iterator[str]:
    """Lines such as `lds[0x0:0xff] = 0x0` for bytes as 32-bit words. `written` marks the bytes worth showing."""
    padding = (0, -len(data) % 4)
    words = np.pad(data, padding).view(np.uint32).tolist()
    shown = np.ones(len(words), np.bool_) if written is None else np.pad(written, padding).reshape(-1, 4).any(axis=1)
    for first, last in runs_of(np.flatnonzero(shown).tolist()):
        while first <= last:
            end = first + 1
            while end <= last and words[end] == words[first]:
                end += 1
            if end - first < 8:
                end = min(first + 8, last + 1)
            row = words[first:end]
            text = f"{row[0]:#x}" if len(set(row)) == 1 else " ".join(f"{word:#x}" for word in row)
            yield f"{name}[{4 * first:#x}:{4 * end - 1:#x}] = {text}"
            first = end
