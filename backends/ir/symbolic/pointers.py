"""Instructions that make pointers, and that load and store through them."""

from dataclasses import replace

from wavecheck.backends.errors import Unsupported
from wavecheck.backends.ir import model
from wavecheck.backends.ir.symbolic.storage import ADDRESS_LIMIT, LOCAL, PRIVATE
from wavecheck.backends.ir.symbolic.thread import Thread, elementwise, operation
from wavecheck.backends.ir.symbolic.values import Element, Value, from_bytes, to_bytes
from wavecheck.backends.ir.types import PointerType, StructType, Type, member
from wavecheck.backends.smt.formulas import FALSE, TRUE, Formula, all_of, concat, constant, select

_SEGMENTS = {3: LOCAL, 5: PRIVATE}
_SEGMENT_LIMIT = 1 << 30
_MOST_COPIED = 256
# Promises that the formulas leave out.
_ALIAS_METADATA = {"noalias", "tbaa", "amdgpu.noclobber", "noalias.addrspace"}


def space_of(type: Type) -> int:
    assert isinstance(type.scalar, PointerType)
    return type.scalar.space


@operation("alloca")
def alloca(thread: Thread, *counts: Value) -> Value:
    instruction, count = thread.instruction, counts[0][0].bits.value if counts else 1
    if count is None:
        raise Unsupported("an alloca of variable size")
    thread.storage.allocate(instruction, count * thread.layout.size(instruction.element_type))
    return [Element.of(constant(0, thread.width), origin=instruction)]


@elementwise("getelementptr")
def element_pointer(thread: Thread, base: Element, *indices: Element) -> Element:
    instruction, layout, width = thread.instruction, thread.layout, base.bits.width
    space, type, offset = space_of(instruction.type), instruction.element_type, constant(0, width)
    if layout.index_bits(space) != width:
        raise Unsupported(f"address space {space}")
    for position, index in enumerate(map(thread.bits, indices)):
        if position and isinstance(type, StructType):
            offset, type = offset + layout.offset(type, index.sample), type.fields[index.sample]
        else:
            type = member(type, 0) if position else type
            offset += index.resized(width, signed=True) * layout.size(type)
            thread.doubt(~(index.resized(128, signed=True) + (1 << width // 2)).below(1 << width // 2 + 1))
    result = replace(base, bits=base.bits + offset)
    if base.is_on_stack or offset.value == 0:
        return result
    if space == 0 and "inbounds" in instruction.flags:  # an object lies in one memory
        before, after = (thread.storage.spaces_of(each, space).values() for each in (base, result))
        result = result.poisoned(~all_of(map(Formula.equals, before, after)))
    limit = _SEGMENT_LIMIT if space in _SEGMENTS else ADDRESS_LIMIT if space else 1 << 63
    is_no_object = ~(base.bits.below(limit) & result.bits.below(limit))
    wraps = thread.has("nuw") & result.bits.below(base.bits)
    return result.poisoned(wraps | thread.has("inbounds") & offset.nonzero & is_no_object)


@elementwise("addrspacecast")
def cast(thread: Thread, pointer: Element) -> Element:
    """The null pointer of local and private memory is all ones."""
    source, target = space_of(thread.instruction.operands[0].type), space_of(thread.instruction.type)
    bits = thread.bits(pointer)
    if pointer.is_on_stack:
        bits = bits[:32].resized(thread.width, signed=True)
    elif source in _SEGMENTS and target == 0:
        window = constant(thread.storage.map.windows[_SEGMENTS[source]] >> 32, 32)
        bits = select(bits.equals(-1), constant(0, 64), concat(bits, window))
    elif source == 0 and target in _SEGMENTS:
        bits = select(bits.equals(0), constant(-1, 32), bits[:32])
    elif not {source, target} <= {0, 1, 4}:
        raise Unsupported(f"a cast from address space {source} to {target}")
    return Element.of(bits, origin=pointer.origin)


def _aligned(thread: Thread, pointers: Value, alignment: int) -> Element:
    (pointer,) = pointers
    if thread.instruction.ordering not in ("", "unordered"):
        raise Unsupported("atomics")
    thread.doubt(TRUE if _ALIAS_METADATA & thread.instruction.metadata.keys() else FALSE)
    thread.assume((pointer.bits & max(alignment, 1) - 1).equals(0))
    return pointer


@operation("load")
def load(thread: Thread, pointers: Value) -> Value:
    instruction, layout = thread.instruction, thread.layout
    pointer, size = _aligned(thread, pointers, instruction.align), layout.store_size(instruction.type)
    space, is_invariant = space_of(instruction.operands[0].type), "invariant.load" in instruction.metadata
    data = thread.storage.load(
        thread.reached, pointer, space, size, is_invariant=is_invariant, is_volatile="volatile" in instruction.flags
    )
    value = from_bytes(layout, instruction.type, data)
    if spare := 8 * size - layout.bits(instruction.type):  # such a value must have been stored with the same type
        is_foreign = (data[-1].bits & ~data[-1].open)[8 - spare :].nonzero
        return [each.poisoned(is_foreign) for each in value]
    return value


@operation("store")
def store(thread: Thread, value: Value, pointers: Value) -> Value:
    instruction = thread.instruction
    pointer, data = (
        _aligned(thread, pointers, instruction.align),
        to_bytes(thread.layout, instruction.operands[0].type, value),
    )
    space, is_volatile = space_of(instruction.operands[1].type), "volatile" in instruction.flags
    thread.storage.store(thread.reached, pointer, space, data, is_volatile=is_volatile)
    return []


@operation("memcpy", "memcpy.inline", "memmove", "memset", "memset.inline")
def bulk(thread: Thread, targets: Value, sources: Value, lengths: Value, is_volatile: Value) -> Value:
    instruction, length = thread.instruction, lengths[0].bits.value
    assert instruction.call and instruction.callee
    if length is None or length > _MOST_COPIED or is_volatile[0].bits is not FALSE:
        raise Unsupported("a copy that is long, volatile or of variable length")
    alignments = [int(each.attributes.get("align", 1)) for each in instruction.call.parameters]
    target, data = _aligned(thread, targets, alignments[0]), sources * length
    if length and isinstance(instruction.operands[1].type, PointerType):
        source = _aligned(thread, sources, alignments[1])
        data = thread.storage.load(thread.reached, source, space_of(instruction.operands[1].type), length)
        if "memcpy" in instruction.callee.name and _may_overlap(instruction, target, source):
            distance = target.bits - source.bits
            thread.assume(distance.equals(0) | ~(distance + (length - 1)).below(2 * length - 1))
    if length:
        thread.storage.store(thread.reached, target, space_of(instruction.operands[0].type), data)
    return []


def _may_overlap(copy: model.Instruction, target: Element, source: Element) -> bool:
    are_apart = (target.is_on_stack or source.is_on_stack) and target.origin is not source.origin
    return copy.operands[0].type == copy.operands[1].type and not are_apart
