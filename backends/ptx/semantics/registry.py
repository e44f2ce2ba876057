"""The table from an instruction's name and type to the code that builds its `Operation`."""

import functools
from collections.abc import Callable, Collection
from dataclasses import dataclass

from wavecheck.backends.ptx.suffixes import Suffixes
from wavecheck.backends.ptx.types import Type, Value, join, reinterpret, split

BITS = ("b16", "b32", "b64")
UNSIGNED = ("u16", "u32", "u64")
SIGNED = ("s16", "s32", "s64")
INTEGERS = UNSIGNED + SIGNED
WORDS = ("u32", "s32", "u64", "s64")

Compute = Callable[..., Value]


@dataclass(frozen=True)
class Operation:
    """`compute` takes values of the sources' NumPy types, and returns any type of the result's width."""

    compute: Compute
    result: Type
    sources: tuple[Type, ...]
    with_predicate: Compute | None = None  # gives both results, for a destination written `d|p`
    on_bits: bool = False  # signs and formats do not matter, so `compute` takes unsigned values
    carry_in: bool = False  # the carry flag is one more source
    carry_out: bool = False  # `compute` returns the result and the carry flag
    wide_registers: bool = False  # its registers may be wider than its types, as those of `cvt` may
    optional_sources: int = 0  # how many of the last sources may be left out


Builder = Callable[[Suffixes], Operation]
_BUILDERS: dict[str, dict[str, Builder]] = {}


def instruction(names: str, types: Collection[str]) -> Callable[[Builder], Builder]:
    """Register a builder for the instructions of those names whose last type is one of `types`."""

    def register(builder: Builder) -> Builder:
        for name in names.split():
            _BUILDERS.setdefault(name, {}).update(dict.fromkeys(types, builder))
        return builder

    return register


def plain(
    name: str, types: Collection[str], compute: Compute, *sources: Type | None, result: Type | None = None
) -> None:
    """Register an instruction with no modifiers. None stands for the instruction's own type."""

    @instruction(name, types)
    def build(suffixes: Suffixes) -> Operation:
        type = suffixes.type(types)
        return Operation(compute, result or type, tuple(source or type for source in sources))


def pure_instructions() -> dict[str, list[str]]:
    """The last types that each name takes."""
    return {name: list(builders) for name, builders in _BUILDERS.items()}


@functools.lru_cache(maxsize=4096)
def find_operation(mnemonic: str) -> Operation:
    suffixes = Suffixes(mnemonic)
    builders, type = _BUILDERS[suffixes.name], suffixes.last_type()
    if type not in builders:
        raise suffixes.illegal_type(type, builders)
    operation = builders[type](suffixes)
    suffixes.finish()
    return operation


def on_halves(compute: Compute, element: Type) -> Compute:
    """Apply a function to the low halves of packed operands, and to the high ones."""

    def packed(*operands: Value) -> Value:
        halves = zip(*(split(operand, 2) for operand in operands), strict=True)
        return join(*(compute(*(reinterpret(part, element.dtype) for part in half)) for half in halves))

    return packed
