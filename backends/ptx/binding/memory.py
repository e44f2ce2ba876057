"""Loads, stores, atomics and the stack."""

from collections.abc import Sequence
from functools import partial

import numpy as np

from wavecheck.backends.errors import InputError, Unsupported
from wavecheck.backends.integers import align_up
from wavecheck.backends.ptx.binding.binder import Binder
from wavecheck.backends.ptx.binding.operands import SPACES, resizing
from wavecheck.backends.ptx.binding.values import VECTORS
from wavecheck.backends.ptx.machine.access import MemoryOperation
from wavecheck.backends.ptx.machine.code import STACK_TOP, WORD, Action, Registers
from wavecheck.backends.ptx.machine.spaces import GENERIC, GLOBAL, SHARED
from wavecheck.backends.ptx.machine.thread_set import ThreadSet
from wavecheck.backends.ptx.semantics import find_operation
from wavecheck.backends.ptx.semantics.formats import BFLOATS, FULL, HALVES, element_of
from wavecheck.backends.ptx.semantics.registry import BITS, INTEGERS, WORDS
from wavecheck.backends.ptx.suffixes import Suffixes
from wavecheck.backends.ptx.syntax.model import Address, Number, Operand, Variable
from wavecheck.backends.ptx.types import U32, U64, Type, Value, join, split
from wavecheck.backends.simt import atomics
from wavecheck.backends.simt.memory import AccessKind
from wavecheck.backends.simt.ordering import WEAK, Ordering, Scope

_STORABLE = ("b8", "u8", "s8", *BITS, "b128", *INTEGERS, *FULL)
_SCOPES = {"cta": Scope.WORKGROUP, "cluster": Scope.CLUSTER, "gpu": Scope.AGENT, "sys": Scope.SYSTEM}
_ORDERS = ("relaxed", "mmio", "acquire", "release", "acq_rel", "sc")
_UNCACHED = ("volatile", "cv", "cg")
_ORDERING_WORDS = {*_SCOPES, *_ORDERS, *_UNCACHED}
_HINTS = ("weak", "ca", "cs", "lu", "wb", "wt", "nc", "unified")
_WIDE_BITS = ("b32", "b64")
_ATOMIC_TYPES = {
    **dict.fromkeys(("and", "or", "xor", "exch"), _WIDE_BITS),
    **dict.fromkeys(("inc", "dec"), ("u32",)),
    **dict.fromkeys(("min", "max"), (*WORDS, *HALVES, *BFLOATS)),
    "cas": BITS,
    "add": (*WORDS, *FULL, *HALVES, *BFLOATS),
}
# By the operation, or by that and the kind of its type.
_ATOMICS = {
    "and": atomics.AND,
    "or": atomics.OR,
    "xor": atomics.XOR,
    "exch": atomics.SWAP,
    "cas": atomics.COMPARE_AND_SWAP,
    "inc": atomics.INCREMENT,
    "dec": atomics.DECREMENT,
    "add.u": atomics.ADD,
    "add.s": atomics.ADD,
    "add.f": atomics.FLOAT_ADD,
    "min.u": atomics.UNSIGNED_MIN,
    "min.s": atomics.SIGNED_MIN,
    "max.u": atomics.UNSIGNED_MAX,
    "max.s": atomics.SIGNED_MAX,
}


def take_ordering(suffixes: Suffixes, is_strong: bool) -> Ordering:
    """With no scope stated, an atomic has that of the GPU (PTX ISA, "atom")."""
    words = _ORDERING_WORDS.intersection(suffixes.rest)
    if not (words or is_strong):
        return WEAK
    suffixes.ignore(words)
    stated = (_SCOPES[word] for word in words & _SCOPES.keys())
    scope = max(stated, default=Scope.AGENT) if is_strong or words.intersection(_ORDERS) else Scope.THREAD
    acquires, releases = (bool(words & {side, "acq_rel", "sc"}) for side in ("acquire", "release"))
    return Ordering(scope, acquires, releases, "sc" in words, not words.isdisjoint(_UNCACHED))


@Binder.handles("membar fence nanosleep")
def _fence(binder: Binder, suffixes: Suffixes) -> None:
    """Accesses take effect in order here. These only tell that the thread may be waiting for another."""
    orders_memory, site = suffixes.name != "nanosleep" and "proxy" not in suffixes.rest, binder.instruction.at
    ordering = take_ordering(suffixes, is_strong=True)
    if suffixes.name == "membar" or not (ordering.acquires or ordering.releases):  # `membar` is `fence.sc`
        ordering = Ordering(ordering.scope, True, True, sequential=suffixes.name == "membar")

    def run(threads: ThreadSet, _: Registers) -> None:
        threads.batch.polls += 1
        for observer in threads.batch.spaces.observers if orders_memory else ():
            observer.fenced(ordering, threads.active.exact, site)

    suffixes.rest.clear()
    binder.emit(run, action=Action.FENCE)


class OutsideParameter(InputError):
    pass


def qualifiers(suffixes: Suffixes) -> tuple[str, Ordering, int]:
    """The state space as it is spelled, the ordering of the access, and how many operands are only hints."""
    if "async" in suffixes.rest or "bulk" in suffixes.rest:
        raise Unsupported(f"asynchronous and bulk forms of '{suffixes.name}' are not supported")
    ordering = take_ordering(suffixes, is_strong=suffixes.name in ("atom", "red"))
    hints = int("L2::cache_hint" in suffixes.rest)
    suffixes.ignore(_HINTS, ("L1::", "L2::"))
    return suffixes.optional(SPACES), ordering, hints


def _parameter_words(binder: Binder, operand: Operand, spelling: str, size: int) -> tuple[list[int], int] | None:
    """The slots and the offset, if the operand names a parameter that is not in memory."""
    if not (spelling.startswith("param") and isinstance(operand, Address) and operand.base):
        return None
    named = binder.find(operand.base)
    if not isinstance(named, Variable) or named.space != "param" or named in binder.frame_offsets:
        return None
    if not 0 <= operand.offset <= named.size - size:
        message = f"{size} bytes at offset {operand.offset} are outside '{named.name}', which has {named.size}"
        raise OutsideParameter(message, binder.module.source.place(operand.at))
    if operand.offset % min(size, WORD):
        binder.fail(f"{size} bytes at offset {operand.offset} of '{named.name}' are misaligned", operand)
    return binder.words(named), operand.offset


def _load_parameter(binder: Binder, words: list[int], offset: int, type: Type, result: int) -> None:
    word, shift = offset // WORD, offset % WORD * 8
    if type.size == WORD:
        binder.copy(words[word], result)
    elif type.size > WORD:
        binder.from_words(words[word : word + 2], type, result)
    else:
        binder.compute(lambda whole: (whole >> shift).astype(type.unsigned.dtype), (words[word], U32), into=result)


def _store_parameter(binder: Binder, words: list[int], offset: int, type: Type, source: int) -> None:
    word, shift = offset // WORD, offset % WORD * 8
    if type.size >= WORD:
        binder.to_words(source, type, words[word : word + 2])
        return
    kept = ~np.uint32((1 << type.bits) - 1 << shift)

    def insert(whole: Value, part: Value) -> Value:
        return whole & kept | part.astype(np.uint32) << shift

    binder.compute(insert, (words[word], U32), (source, type.unsigned), into=words[word])


@Binder.handles("ld ldu st")
def bind_transfer(binder: Binder, suffixes: Suffixes) -> None:
    spelling, ordering, hints = qualifiers(suffixes)
    count, type = VECTORS.get(suffixes.optional(VECTORS), 1), suffixes.type(_STORABLE)
    stores, operands = suffixes.name == "st", binder.operands(2 + hints)
    place, data = operands[:2] if stores else operands[1::-1]
    slots = binder.vector(data, type, count, writes=not stores, wide=True)
    type = U64 if type.bits > 64 else type
    if stores and spelling == "const":
        binder.fail("constants cannot be stored to")
    if found := _parameter_words(binder, place, spelling, type.size * len(slots)):
        for index, slot in enumerate(slots):
            (_store_parameter if stores else _load_parameter)(
                binder, found[0], found[1] + index * type.size, type, slot
            )
        return
    kind, space = AccessKind.STORE if stores else AccessKind.LOAD, SPACES.get(spelling, GENERIC)
    access = MemoryOperation(kind, space, type.size, len(slots), binder.instruction.at, ordering)
    binder.access(access, binder.address(place, spelling), slots if stores else (), () if stores else slots)


def _atomic(name: str, element: Type) -> atomics.Atomic:
    known = _ATOMICS.get(name) or _ATOMICS.get(f"{name}.{element.kind}")
    return known or atomics.Atomic(find_operation(f"{name}{element}").compute, element.dtype.kind)


@Binder.handles("atom red")
def bind_atomic(binder: Binder, suffixes: Suffixes) -> None:
    spelling, ordering, hints = qualifiers(suffixes)
    if SPACES.get(spelling, GLOBAL) not in (GLOBAL, SHARED) or spelling == "const":
        binder.fail(f"there are no atomics in .{spelling}")
    if suffixes.flag("b128"):
        raise Unsupported("atomics on .b128 are not supported")
    name, count = suffixes.one_of(_ATOMIC_TYPES), VECTORS.get(suffixes.optional(VECTORS), 1)
    type, _ = suffixes.type(_ATOMIC_TYPES[name]), suffixes.flag("noftz")
    returns, arity = suffixes.name == "atom", 2 if name == "cas" else 1
    operands = binder.operands(returns + 1 + arity + hints)
    place, element = operands[returns], element_of(type)
    sources = [_halves(binder, binder.vector(each, type, count), type) for each in operands[returns + 1 :][:arity]]
    results = binder.vector(operands[0], type, count, writes=True) if returns else []
    returns &= binder.is_used(operands[0])  # the order of the updates costs more to follow than the updates
    space, found = SPACES.get(spelling, GENERIC), [binder.temporary() for _ in sources[0]]
    site = binder.instruction.at
    access = MemoryOperation(AccessKind.ATOMIC, space, element.size, 1, site, ordering, _atomic(name, element), returns)
    for index, values in enumerate(zip(*sources, strict=True)):  # each element is atomic by itself
        binder.access(access, binder.address(place, spelling, index * element.size), values, found[index:][:returns])
    share = len(found) // count
    for index, slot in enumerate(results if returns else ()):
        binder.compute(join, *((part, element) for part in found[index * share :][:share]), into=slot)


def _halves(binder: Binder, slots: Sequence[int], type: Type) -> Sequence[int]:
    if element_of(type) is type:
        return slots
    halves = [binder.temporary() for _ in range(2 * len(slots))]
    for index, slot in enumerate(slots):
        binder.compute_several(partial(split, count=2), [(slot, U32)], halves[2 * index :][:2])
    return halves


@Binder.handles("alloca")
def _allocate(binder: Binder, suffixes: Suffixes) -> None:
    type, (result, size, *given) = suffixes.type(("u32", "u64")), binder.operands(3, 1)
    alignment = next((each.value if isinstance(each, Number) else 0 for each in given), 8)
    if not isinstance(alignment, int) or alignment.bit_count() != 1 or not 0 < alignment <= 1 << 23:
        binder.fail("an alignment must be a power of two, at most 2^23", given[0])
    start = binder.compute(partial(align_up, alignment=alignment), (STACK_TOP, U64))
    binder.compute(np.add, (start, U64), (binder.source(size, type), type), into=STACK_TOP)
    binder.compute(resizing(type), (start, U64), into=binder.destination(result, type))
    binder.routine.grows_stack = True


@Binder.handles("stacksave stackrestore")
def _move_stack_top(binder: Binder, suffixes: Suffixes) -> None:
    type, (operand,) = suffixes.type(("u32", "u64")), binder.operands(1)
    if suffixes.name == "stacksave":
        binder.compute(resizing(type), (STACK_TOP, U64), into=binder.destination(operand, type))
    else:
        binder.compute(resizing(U64), (binder.source(operand, type), type), into=STACK_TOP)
