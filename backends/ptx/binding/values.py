"""Instructions that only compute: arithmetic, moves, and conversions of addresses."""

from functools import partial

import numpy as np

from wavecheck.backends.ptx.binding.binder import Binder
from wavecheck.backends.ptx.binding.operands import SPACES, resizing
from wavecheck.backends.ptx.machine.spaces import CONSTANTS, GLOBAL
from wavecheck.backends.ptx.semantics import Operation, find_operation, pure_instructions
from wavecheck.backends.ptx.semantics.formats import FULL
from wavecheck.backends.ptx.semantics.registry import BITS, INTEGERS
from wavecheck.backends.ptx.suffixes import Suffixes
from wavecheck.backends.ptx.syntax.model import Group, Operand
from wavecheck.backends.ptx.types import PRED, TYPES, U32, U64, Type, Value, join, split

VECTORS = {"v2": 2, "v4": 4, "v8": 8}
_MOVABLE = ("pred", *BITS, "b128", *INTEGERS, *FULL)


@Binder.handles(" ".join(pure_instructions()))
def bind_pure(binder: Binder, suffixes: Suffixes) -> None:
    operation = find_operation(".".join([suffixes.name, *suffixes.rest]))
    suffixes.rest.clear()
    bind_operation(binder, operation)


def bind_operation(binder: Binder, operation: Operation) -> None:
    result, *operands = binder.operands(1 + len(operation.sources), operation.optional_sources)
    wide = operation.wide_registers
    sources = [
        (binder.source(operand, type, wide), type.unsigned if operation.on_bits else type)
        for operand, type in zip(operands, operation.sources, strict=False)
    ]
    if operation.carry_in:
        sources.append((binder.carry, PRED))
    if operation.with_predicate and isinstance(result, Group) and result.mark == "|":
        binder.compute_several(operation.with_predicate, sources, binder.results(result, operation.result))
    elif operation.carry_out:
        binder.compute_several(operation.compute, sources, [binder.destination(result, operation.result), binder.carry])
        binder.written[binder.carry] = "CC.CF"
    else:
        binder.compute(operation.compute, *sources, into=binder.destination(result, operation.result, wide))


def _part_count(binder: Binder, operand: Operand) -> int:
    register = binder.register_named(operand)
    return len(operand.items) if isinstance(operand, Group) else register.vector if register else 1


def _repack(*parts: Value, count: int) -> list[Value]:
    """The same bits in another number of parts."""
    if len(parts) > count:
        step = len(parts) // count
        return [join(*parts[start : start + step]) for start in range(0, len(parts), step)]
    return list(parts) if len(parts) == count else [each for part in parts for each in split(part, count // len(parts))]


@Binder.handles("mov")
def bind_move(binder: Binder, suffixes: Suffixes) -> None:
    count, type = VECTORS.get(suffixes.optional(VECTORS), 1), suffixes.type(_MOVABLE)
    operands = binder.operands(2)
    counts = [count, count] if count > 1 else [_part_count(binder, operand) for operand in operands]
    if counts == [1, 1] and type.bits <= 64:
        binder.copy(binder.source(operands[1], type), binder.destination(operands[0], type))
        return
    elements = [type, type] if count > 1 else [_part_type(binder, type, parts) for parts in counts]
    sources = binder.vector(operands[1], elements[1], counts[1])
    results = binder.vector(operands[0], elements[0], counts[0], writes=True)
    seen_as = U64 if elements[1].bits > 64 else elements[1].unsigned
    binder.compute_several(partial(_repack, count=len(results)), [(slot, seen_as) for slot in sources], results)


def _part_type(binder: Binder, whole: Type, parts: int) -> Type:
    if whole.kind != "b" or parts not in (1, 2, 4) or whole.bits < 8 * parts:
        binder.fail(f"illegal type: a {whole} cannot be made of {parts} parts")
    return TYPES[f"b{whole.bits // parts}"]


@Binder.handles("cvta")
def _convert_address(binder: Binder, suffixes: Suffixes) -> None:
    to_space, space, type = suffixes.flag("to"), SPACES[suffixes.one_of(SPACES)], suffixes.type(("u32", "u64"))
    result, operand = binder.operands(2)
    source, slot = binder.source(operand, type), binder.destination(result, type)
    if space == GLOBAL:
        binder.copy(source, slot)
        return
    base = binder.constant(np.uint64(binder.windows.bases[space]).astype(type.dtype))
    binder.compute(np.subtract if to_space else np.add, (source, type), (base, type), into=slot)


@Binder.handles("isspacep")
def _is_in_space(binder: Binder, suffixes: Suffixes) -> None:
    spelling, windows = suffixes.one_of(SPACES), binder.windows
    result, operand = binder.operands(2)
    type = U64 if binder.module.address_bits == 64 else U32
    address = binder.compute(resizing(U64), (binder.source(operand, type), type))

    def test(address: Value) -> Value:
        is_constant = address - CONSTANTS.start < len(CONSTANTS)
        return is_constant if spelling == "const" else windows.masks(address)[SPACES[spelling]] & ~is_constant

    binder.compute(test, (address, U64), into=binder.destination(result, PRED))


@Binder.handles("mapa getctarank")
def _in_cluster(binder: Binder, suffixes: Suffixes) -> None:
    """Each block is a cluster of its own, in which its rank is 0."""
    suffixes.flag("shared::cluster")
    type, maps = suffixes.type(("u32", "u64")), suffixes.name == "mapa"
    result, address, *_ = binder.operands(2 + maps)
    source = binder.source(address, type) if maps else binder.constant(np.uint32(0))
    binder.copy(source, binder.destination(result, type if maps else U32))
