"""Atomic operations and fences. What the hardware lacks is a loop around compare-and-swap."""

from collections.abc import Callable

from wavecheck.backends.amdgpu.codegen.lower import bits as bit_operations
from wavecheck.backends.amdgpu.codegen.lower import integers, memory
from wavecheck.backends.amdgpu.codegen.lower.builder import MirBuilder
from wavecheck.backends.amdgpu.codegen.lower.context import Context
from wavecheck.backends.amdgpu.codegen.lower.conversions import float_operation
from wavecheck.backends.amdgpu.codegen.lower.floats import Floats
from wavecheck.backends.amdgpu.codegen.lower.memory import MemoryReference
from wavecheck.backends.amdgpu.codegen.lower.values import Value, length, pack, unpack
from wavecheck.backends.amdgpu.codegen.mir import CONSTANT, FLAT, LOCAL, ONES, PRIVATE, Effect, Word, Words, operand_of
from wavecheck.backends.errors import Unsupported
from wavecheck.backends.ir import model as ir
from wavecheck.backends.simt.ordering import Scope

NATIVE = frozenset(("xchg", "add", "sub", "and", "or", "xor", "max", "min", "umax", "umin", "uinc_wrap", "udec_wrap"))
RELEASING, ACQUIRING = ("release", "acq_rel", "seq_cst"), ("acquire", "acq_rel", "seq_cst")
SCOPES = {"singlethread": Scope.WAVE, "wavefront": Scope.WAVE, "workgroup": Scope.WORKGROUP, "agent": Scope.AGENT}
FLOAT_UPDATES: dict[str, Callable[[Floats, Words, Words], Words]] = {
    "fadd": lambda f, x, y: f.op("add", x, y),
    "fsub": Floats.subtract,
    "fmax": lambda f, x, y: f.number_extremum("max", x, y),
    "fmin": lambda f, x, y: f.number_extremum("min", x, y),
    "fmaximum": lambda f, x, y: f.extremum("max", x, y),
    "fminimum": lambda f, x, y: f.extremum("min", x, y),
}


def scope_of(instruction: ir.Instruction) -> Scope:
    return SCOPES.get(instruction.scope.removesuffix("-one-as"), Scope.SYSTEM)


def _cache_scope(instruction: ir.Instruction, space: int) -> Scope:
    """Through LDS only a work-group can synchronize. With `one-as`, that orders no other memory."""
    if space == PRIVATE or (space == LOCAL and instruction.scope.endswith("one-as")):
        return Scope.WAVE
    return min(scope_of(instruction), Scope.WORKGROUP if space == LOCAL else Scope.SYSTEM)


def _drain(b: MirBuilder, instruction: ir.Instruction) -> None:
    b.emit("drain" if scope_of(instruction) > Scope.WAVE else "order", effect=Effect.ORDERED)


def _control_caches(b: MirBuilder, text: str) -> None:
    for op, _, modifiers in (each.partition(" ") for each in text.split(";") if each):
        b.emit(op, effect=Effect.ORDERED, modifiers=modifiers)


def release(b: MirBuilder, instruction: ir.Instruction, space: int = FLAT) -> None:
    if instruction.ordering in RELEASING or instruction.failure_ordering == "seq_cst":
        _drain(b, instruction)
        if write_back := b.target.caches.write_back.get(_cache_scope(instruction, space), ""):
            _control_caches(b, write_back)
            _drain(b, instruction)


def acquire(b: MirBuilder, instruction: ir.Instruction, space: int = FLAT) -> None:
    if instruction.ordering in ACQUIRING or instruction.failure_ordering in ACQUIRING:
        _drain(b, instruction)
        _control_caches(b, b.target.caches.invalidate.get(_cache_scope(instruction, space), ""))


def fence(context: Context, instruction: ir.Instruction) -> Value:
    release(context.b, instruction)
    acquire(context.b, instruction)
    return []


def _pointer(context: Context, instruction: ir.Instruction) -> tuple[MemoryReference, int]:
    size = context.layout.store_size(instruction.operands[1].type)
    pointer = memory.pointer_to(context, instruction.operands[0], instruction.align)
    check_size(size, instruction.align)
    if pointer.access.space == CONSTANT:
        raise Unsupported("an atomic operation on the constant address space")
    return MemoryReference(pointer.address, pointer.access._replace(scope=scope_of(instruction))), size


def check_size(size: int, align: int) -> None:
    if size > min(align, 8) or size & size - 1:
        raise Unsupported("an atomic operation that is wider than 64 bits or than its alignment")


def _native(b: MirBuilder, operation: str, pointer: MemoryReference, *values: Words) -> Words:
    access = pointer.access._replace(size=4 * len(values[0]), operation=operation)
    uses = map(operand_of, (pointer.address, *values))
    return b.compute("atomic", *uses, words=len(values[0]), effect=Effect.ORDERED, access=access)


def _update(b: MirBuilder, pointer: MemoryReference, size: int, change: Callable[[Words], Words]) -> Words:
    """Replace the value with `change(value)`, and return the old one."""
    if pointer.access.space == PRIVATE:  # which no other lane can see
        old = memory.load(b, pointer, size)
        memory.store(b, pointer, change(old), size)
        return old
    if size < 4:  # change a field of the word around it
        low, *high = pointer.address
        shift = b.op("shl", b.op("and", low, 3), 3)
        field = b.op("shl", (1 << 8 * size) - 1, shift)

        def change_field(word: Words) -> Words:
            moved = b.op("shl", change((b.op("lshr", word[0], shift),))[0], shift)
            return (b.op("xor", word[0], b.op("and", b.op("xor", word[0], moved), field)),)

        around = MemoryReference((b.op("and", low, ONES ^ 3), *high), pointer.access._replace(align=4))
        return (b.op("lshr", _update(b, around, 4, change_field)[0], shift),)

    def attempt(expected: Words) -> tuple[Words, Word]:
        found = _native(b, "cmpxchg", pointer, change(expected), expected)
        return found, integers.compare_words(b, "ne", found, expected)

    return b.repeat(memory.load(b, pointer, size), attempt)


def _integer_update(b: MirBuilder, operation: str, old: Words, value: Words, bits: int) -> Words:
    def test(predicate: str, right: Words) -> Word:
        return integers.compare(b, predicate, old, right, bits)

    zero, one = integers.constant(0, bits), integers.constant(1, bits)
    match operation:
        case "xchg":
            return value
        case "add" | "sub":
            return (integers.add if operation == "add" else integers.subtract)(b, old, value)
        case "and" | "or" | "xor":
            return integers.bitwise(b, operation, old, value)
        case "nand":
            return integers.bitwise(b, "xor", integers.bitwise(b, "and", old, value), (ONES,) * len(old))
        case "max" | "min" | "umax" | "umin":
            return integers.extremum(b, operation if operation[0] == "u" else f"s{operation}", old, value, bits)
        case "uinc_wrap":
            return b.select_words(test("uge", value), zero, integers.add(b, old, one))
        case "udec_wrap":
            wraps = b.op("mask_or", test("eq", zero), test("ugt", value))
            return b.select_words(wraps, value, integers.subtract(b, old, one))
        case "usub_cond":
            return b.select_words(test("uge", value), integers.subtract(b, old, value), old)
        case "usub_sat":
            return bit_operations.saturating(b, "usub", old, value, bits)
    raise Unsupported(f"atomicrmw {operation}")


def read_modify_write(context: Context, instruction: ir.Instruction) -> Value:
    b, operation, type = context.b, instruction.operation, instruction.type
    pointer, size = _pointer(context, instruction)
    value, bits = context.get(instruction.operands[1]), context.bits(type)

    def change(old: Words) -> Words:
        pairs = zip(unpack(b, old, bits, length(type)), value, strict=True)
        if operation in FLOAT_UPDATES:
            return pack(b, [float_operation(b, type.scalar, FLOAT_UPDATES[operation], *pair) for pair in pairs], bits)
        return pack(b, [_integer_update(b, operation, *pair, bits) for pair in pairs], bits)

    release(b, instruction, pointer.access.space)
    if operation in NATIVE and size >= 4 and pointer.access.space != PRIVATE and len(value) == 1:
        old = _native(b, operation, pointer, value[0])
    else:
        old = _update(b, pointer, size, change)
    acquire(b, instruction, pointer.access.space)
    return unpack(b, old, bits, length(type))


def compare_exchange(context: Context, instruction: ir.Instruction) -> Value:
    b = context.b
    pointer, size = _pointer(context, instruction)
    expected, new = (context.scalar(operand) for operand in instruction.operands[1:])

    def matches(old: Words) -> Word:
        return integers.compare(b, "eq", old, expected, 8 * size)

    release(b, instruction, pointer.access.space)
    if size >= 4 and pointer.access.space != PRIVATE:
        old = _native(b, "cmpxchg", pointer, new, expected)
    else:
        old = _update(b, pointer, size, lambda old: b.select_words(matches(old), new, old))
    acquire(b, instruction, pointer.access.space)
    return [old, (b.mask_to_word(matches(old)),)]
