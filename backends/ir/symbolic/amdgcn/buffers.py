"""The intrinsics that load, store and update through a buffer descriptor. Those with a format are stand-ins."""

from collections.abc import Iterator
from functools import partial

from wavecheck.backends.errors import Unsupported
from wavecheck.backends.ir.evaluator import amdgcn_names as names
from wavecheck.backends.ir.evaluator.semantics.amdgcn.buffers import BUFFER_INTRINSIC, UPDATES
from wavecheck.backends.ir.symbolic import atomics, pointers
from wavecheck.backends.ir.symbolic.descriptors import ZERO, BufferAddress
from wavecheck.backends.ir.symbolic.stand_ins import ANY_DWORD, drawn_parts, packed
from wavecheck.backends.ir.symbolic.thread import FAMILIES, Semantics, Thread, elementwise
from wavecheck.backends.ir.symbolic.values import Element, Value, from_bytes, regrouped, to_bytes
from wavecheck.backends.ir.types import StructType, Type, element_count
from wavecheck.backends.smt.formulas import FALSE, TRUE, concat, constant


def _address(is_indexed: bool, descriptor: Value, *rest: Value) -> BufferAddress:
    (offset,), (scalar_offset,) = rest[is_indexed:][:2]
    (whole,) = regrouped(descriptor, [(0, 128)])
    return BufferAddress(whole, rest[0][0] if is_indexed else None, offset, scalar_offset)


def _loaded_type(thread: Thread) -> tuple[Type, Value]:
    """With the status, if one follows. It says whether the memory is resident."""
    type = thread.instruction.type
    return (type.fields[0], [ANY_DWORD]) if isinstance(type, StructType) else (type, [])


def _load(is_indexed: bool, thread: Thread, *operands: Value) -> Value:
    type, status = _loaded_type(thread)
    request = _address(is_indexed, *operands).request(thread, thread.layout.store_size(type))
    return from_bytes(thread.layout, type, pointers.read(thread, request)) + status


def _store(is_indexed: bool, thread: Thread, value: Value, *operands: Value) -> Value:
    data = to_bytes(thread.layout, thread.instruction.operands[0].type, value)
    return pointers.write(thread, _address(is_indexed, *operands).request(thread, len(data)), data)


def _update(name: str, is_indexed: bool, thread: Thread, *operands: Value) -> Value:
    count, type = 1 + (name == "cmpswap"), thread.instruction.type
    request = _address(is_indexed, *operands[count:]).request(thread, thread.layout.store_size(type))
    if name == "cmpswap":
        return atomics.exchange_if_equal(thread, request, type, operands[1], operands[0])[:1]
    return atomics.update(thread, request, UPDATES.get(name, name), type, operands[0])


def cache_policy(thread: Thread, flags: Value, *, is_atomic: bool = False) -> Element:
    """The bits that reach a stand-in. The compiler adds its own for a volatile or nontemporal access."""
    if thread.immediate(flags) & names.VOLATILE_POLICY or "nontemporal" in thread.instruction.metadata:
        return ANY_DWORD
    return Element(flags[0].bits & names.policy_bits(thread.traits), FALSE, constant(is_atomic, 32))


def _components(
    thread: Thread, action: str, type: Type, is_indexed: bool, has_format: bool, operands: tuple[Value, ...]
) -> Iterator[tuple[str, Value]]:
    """Each is a stand-in of its own, as a compiler may merge accesses."""
    address, width = _address(is_indexed, *operands), thread.layout.bits(type.scalar)
    format = thread.immediate(operands[-2]) & 0x7F if has_format else None
    thread.doubt(TRUE)  # a replay draws results of its own
    for number in range(element_count(type) * max(width // 32, 1)):
        name, skipped = names.component_of(action, thread.buffer_formats, format, number, width == 16, is_indexed)
        offset = Element.of(thread.bits(address.offset) + skipped, address.offset.poison)
        place = [*packed(operands[0]), *packed([address.record or ZERO, offset, address.scalar_offset])]
        yield name, [*place, cache_policy(thread, operands[-1])]


def _formatted_load(has_format: bool, is_indexed: bool, thread: Thread, *operands: Value) -> Value:
    type, status = _loaded_type(thread)
    components = _components(thread, "load", type, is_indexed, has_format, operands)
    keys = [thread.ask(name, place, reads_memory=True) for name, place in components]
    return drawn_parts(keys, thread.layout.bits(type.scalar), element_count(type)) + status


def _formatted_store(has_format: bool, is_indexed: bool, thread: Thread, value: Value, *operands: Value) -> Value:
    components = _components(thread, "store", thread.instruction.operands[0].type, is_indexed, has_format, operands)
    for (name, place), dword in zip(components, (dword for each in value for dword in packed([each])), strict=True):
        thread.perform(names.IMAGE_STORES, name, [*place, dword])
    return []


def _family(name: str) -> Semantics | None:
    if not (found := BUFFER_INTRINSIC.match(name)):
        return None
    is_indexed, action = found["kind"] == "struct", found["action"]
    if action.endswith("lds"):
        raise Unsupported("a load into LDS")
    if found["update"]:
        return partial(_update, found["update"], is_indexed)
    if found["typed"] or action.endswith("format"):
        access: Semantics = _formatted_load if action.startswith("load") else _formatted_store
        return partial(access, bool(found["typed"]), is_indexed)
    access = _load if action == "load" else _store
    return partial(access, is_indexed)


FAMILIES.append(_family)


@elementwise("amdgcn.make.buffer.rsrc")
def make_descriptor(thread: Thread, base: Element, *others: Element) -> Element:
    if base.is_on_stack or base.bits.width != 64:
        raise Unsupported("a buffer at an alloca, or at a short pointer")
    stride, records, flags = map(thread.bits, others)
    descriptor = concat(thread.bits(base)[:48], stride, records[:32], flags)
    return Element.of(descriptor.resized(thread.width) << thread.width - 128)
