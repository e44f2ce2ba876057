"""Instructions that make pointers, and that load and store through them."""

from dataclasses import replace
from functools import partial

from wavecheck.backends.errors import Unsupported
from wavecheck.backends.history import Act
from wavecheck.backends.ir import model
from wavecheck.backends.ir.evaluator.descriptors import FAT_POINTER, RESOURCE
from wavecheck.backends.ir.symbolic.descriptors import BufferAddress
from wavecheck.backends.ir.symbolic.storage import ADDRESS_LIMIT, LOCAL, PRIVATE, Request
from wavecheck.backends.ir.symbolic.thread import Thread, elementwise, operation
from wavecheck.backends.ir.symbolic.values import Element, Value, chosen, from_bytes, to_bytes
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
    instruction, layout = thread.instruction, thread.layout
    space, type = space_of(instruction.type), instruction.element_type
    offset = constant(0, width := layout.index_bits(space))
    if width != base.bits.width and space != FAT_POINTER:
        raise Unsupported(f"address space {space}")
    for position, index in enumerate(map(thread.bits, indices)):
        if position and isinstance(type, StructType):
            offset, type = offset + layout.offset(type, index.sample), type.fields[index.sample]
        else:
            type = member(type, 0) if position else type
            offset += index.resized(width, signed=True) * layout.size(type)
            thread.doubt(~(index.resized(128, signed=True) + (1 << width // 2)).below(1 << width // 2 + 1))
    if space == FAT_POINTER:
        return replace(base, bits=concat(base.bits[:width] + offset, base.bits[width:]))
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
    elif (source, target) == (RESOURCE, FAT_POINTER):
        bits = concat(constant(0, 32), bits)
    elif not {source, target} <= {0, 1, 4}:
        raise Unsupported(f"a cast from address space {source} to {target}")
    return Element.of(bits, origin=pointer.origin)


@elementwise("amdgcn.addrspacecast.nonnull")
def cast_of_no_null(thread: Thread, pointer: Element) -> Element:
    is_flat = space_of(thread.instruction.operands[0].type) == 0
    is_null = FALSE if pointer.is_on_stack else pointer.bits.equals(0 if is_flat else -1)
    return cast(thread, pointer).poisoned(is_null)


@elementwise("ptrmask")
def mask(thread: Thread, pointer: Element, kept: Element) -> Element:
    if pointer.is_on_stack or kept.bits.width != pointer.bits.width:
        raise Unsupported("a mask on an alloca's address, or on a part of a pointer")
    return Element.of(thread.bits(pointer) & thread.bits(kept), origin=pointer.origin)


def _is_in(segment: str, thread: Thread, pointer: Element) -> Element:
    if pointer.is_on_stack:
        return Element.of(constant(segment == PRIVATE, 1))
    return Element.of(thread.bits(pointer)[32:].equals(thread.storage.map.windows[segment] >> 32))


elementwise("amdgcn.is.shared")(partial(_is_in, LOCAL))
elementwise("amdgcn.is.private")(partial(_is_in, PRIVATE))


def request_for(thread: Thread, pointers: Value, operand: int, size: int, alignment: int) -> Request:
    """For an access through the instruction's operand of that number."""
    instruction, (pointer,) = thread.instruction, pointers
    space = space_of(instruction.operands[operand].type)
    thread.doubt(TRUE if _ALIAS_METADATA & instruction.metadata.keys() else FALSE)
    thread.assume((pointer.bits & max(alignment, 1) - 1).equals(0))
    if space == FAT_POINTER:
        return BufferAddress.of(pointer).request(thread, size)
    return Request(instruction, thread.reached, pointer, space, size)


def read(thread: Thread, request: Request) -> Value:
    """Beyond the end of a buffer a load gives zeros."""
    data = thread.storage.access(request, Act.LOAD)
    return [chosen(request.inside, each, Element.of(constant(0, 8))) for each in data]


def write(thread: Thread, request: Request, data: Value) -> Value:
    thread.storage.access(request, Act.STORE, lambda _: data)
    return []


@operation("load")
def load(thread: Thread, pointers: Value) -> Value:
    instruction, layout = thread.instruction, thread.layout
    size = layout.store_size(instruction.type)
    data = read(thread, request_for(thread, pointers, 0, size, instruction.align))
    value = from_bytes(layout, instruction.type, data)
    if spare := 8 * size - layout.bits(instruction.type):  # such a value must have been stored with the same type
        is_foreign = (data[-1].bits & ~data[-1].open)[8 - spare :].nonzero
        return [each.poisoned(is_foreign) for each in value]
    return value


@operation("store")
def store(thread: Thread, value: Value, pointers: Value) -> Value:
    data = to_bytes(thread.layout, thread.instruction.operands[0].type, value)
    return write(thread, request_for(thread, pointers, 1, len(data), thread.instruction.align), data)


@operation("memcpy", "memcpy.inline", "memmove", "memset", "memset.inline")
def bulk(thread: Thread, targets: Value, sources: Value, lengths: Value, is_volatile: Value) -> Value:
    instruction, length = thread.instruction, lengths[0].bits.value
    assert instruction.call and instruction.callee
    if length is None or length > _MOST_COPIED or is_volatile[0].bits is not FALSE:
        raise Unsupported("a copy that is long, volatile or of variable length")
    if not length:
        return []
    alignments = [int(each.attributes.get("align", 1)) for each in instruction.call.parameters]
    target, data = request_for(thread, targets, 0, length, alignments[0]), sources * length
    if isinstance(instruction.operands[1].type, PointerType):
        source = request_for(thread, sources, 1, length, alignments[1])
        data = read(thread, source)
        if "memcpy" in instruction.callee.name and _may_overlap(instruction, target.pointer, source.pointer):
            distance = target.pointer.bits - source.pointer.bits
            thread.assume(distance.equals(0) | ~(distance + (length - 1)).below(2 * length - 1))
    return write(thread, target, data)


def _may_overlap(copy: model.Instruction, target: Element, source: Element) -> bool:
    are_apart = (target.is_on_stack or source.is_on_stack) and target.origin is not source.origin
    return copy.operands[0].type == copy.operands[1].type and not are_apart
