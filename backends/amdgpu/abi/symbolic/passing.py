"""Cuts values into the dwords that a call passes, and joins those again, as formulas."""

from collections.abc import Callable, Iterator, Sequence

from wavecheck.backends.amdgpu.abi.signature import Home, Passed
from wavecheck.backends.errors import Unsupported
from wavecheck.backends.smt.formulas import Formula, concat


def _is_extended(passed: Passed) -> bool:
    if passed.copy or passed.lent or any(part.widened for parts in passed.dwords for part in parts):
        raise Unsupported("an argument or a result that is copied or widened")
    return bool({"signext", "zeroext"} & passed.attributes.keys())


def cut(
    passed: Passed, leaves: Sequence[Formula], garbage: Callable[[Home], Formula]
) -> Iterator[tuple[Home, Formula]]:
    is_extended = _is_extended(passed)
    for home, parts in zip(passed.homes, passed.dwords, strict=True):
        word = concat(*(leaves[part.leaf][part.first_bit : part.first_bit + part.width] for part in parts))
        width = 32 if is_extended else 8 if home.on_stack and word.width == 1 else word.width
        yield home, concat(word.resized(width, signed="signext" in passed.attributes), garbage(home))[:32]


def joined(passed: Passed, read: Callable[[Home], Formula]) -> list[Formula]:
    """The leaves, with the extension that an attribute promises."""
    is_extended, pieces = _is_extended(passed), dict[int, list[Formula]]()
    for home, parts in zip(passed.homes, passed.dwords, strict=True):
        for leaf, _, width, shift, _ in parts:
            pieces.setdefault(leaf, []).append(read(home)[shift : 32 if is_extended else shift + width])
    return [concat(*each) for each in pieces.values()]
