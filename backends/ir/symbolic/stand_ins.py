"""Stand-ins, as in the trials: what neither side can compute gives both the same unknowns, if its operands agree."""

from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple
from zlib import crc32

import numpy as np

from wavecheck.backends.errors import Unsupported
from wavecheck.backends.ir.evaluator.amdgcn_names import IMAGE_STORES
from wavecheck.backends.ir.evaluator.stand_ins import result_keys
from wavecheck.backends.ir.model import Instruction
from wavecheck.backends.ir.symbolic.values import ADDRESS_OF_ALLOCA, Element, Value, regrouped
from wavecheck.backends.smt.formulas import FALSE, Formula, all_of, concat, select, unknown

ANY_DWORD = Element.undefined(32)
_POSITION_BITS = 20  # of a key, which are left for `result_keys` to number a use's results


class Use(NamedTuple):
    instruction: Instruction
    name: str
    channel: str  # effects keep their order within a channel; a pure stand-in has none
    happens: Formula
    operands: Sequence[Element]
    key: int = 0
    stores_before: int | None = None  # if it reads what the image stores write
    is_required: bool = False  # pure uses may be merged and moved, but this one may not be dropped

    def fits(self, operands: Sequence[Formula]) -> Formula:
        if len(operands) != len(self.operands):
            return FALSE
        pairs = zip(self.operands, operands, strict=True)
        return all_of(expected.allows(actual.resized(expected.bits.width)) for expected, actual in pairs)


def numbered_key(kind: str, number: int) -> int:
    """Of the n-th effect in a channel, or the n-th use of another kind."""
    return crc32(kind.encode()) << 32 ^ number << _POSITION_BITS


def key_of_result(key: int, position: int) -> int:
    return int(result_keys(np.array(key, np.uint64), position, 0))


def key_of_use(key: int) -> int:
    """From that of one of its results."""
    return key >> _POSITION_BITS << _POSITION_BITS


def drawn(key: int, index: int = 0) -> Formula:
    """A dword of a result."""
    return unknown(f"dword {index} of result {key:#x}", 32)


def drawn_elements(key: int, width: int, count: int = 1) -> Value:
    dwords = [Element.of(drawn(key, index)) for index in range(-(-width * count // 32))]
    return regrouped(dwords, [(index * width, width) for index in range(count)])


def drawn_parts(keys: Sequence[int], width: int, count: int) -> Value:
    """Elements of which each dword, or each one that is narrower, has a key. Those beyond the keys are open."""
    parts = [drawn_elements(key, min(width, 32))[0] for key in keys]
    return regrouped([*parts, Element.undefined(width * count)], [(index * width, width) for index in range(count)])


def whole(value: Value) -> Element:
    """As registers hold it. Poison may be anything there."""
    if any(each.is_on_stack for each in value):
        raise Unsupported(ADDRESS_OF_ALLOCA)
    open = (select(each.poison, each.open | -1, each.open) for each in value)
    return Element(concat(*(each.bits for each in value)), FALSE, concat(*open))


def packed(value: Value) -> Value:
    """As dwords. The bits above it are open."""
    count = -(-whole(value).bits.width // 32)
    return regrouped([whole(value), ANY_DWORD], [(32 * index, 32) for index in range(count)])


class StandIns:
    """The IR's uses."""

    def __init__(self) -> None:
        self.uses: list[Use] = []
        self.definers: dict[str, Instruction] = {}  # of the inline asm that has no effects, by name
        self._turns = Counter[str]()
        self._keys: dict[tuple[object, ...], int] = {}

    def ask(self, use: Use, *, reads_memory: bool) -> int:
        stores_before = self._turns[IMAGE_STORES] if reads_memory else None
        identity = use.name, stores_before, *(id(part) for each in use.operands for part in (each.bits, each.open))
        key = self._keys.setdefault(identity, numbered_key("pure", len(self._keys)))
        self.uses.append(use._replace(key=key, stores_before=stores_before))
        return key

    def perform(self, use: Use) -> int:
        self._turns[use.channel] += 1
        self.uses.append(use._replace(key=numbered_key(use.channel, self._turns[use.channel])))
        return self.uses[-1].key
