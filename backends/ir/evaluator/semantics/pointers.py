"""Allocas, address arithmetic and pointer casts."""

from dataclasses import replace
from functools import partial

import numpy as np

from wavecheck.backends.errors import Unsupported
from wavecheck.backends.ir import types
from wavecheck.backends.ir.evaluator.descriptors import is_buffer_pointer, widened_pointer
from wavecheck.backends.ir.evaluator.frame import Frame, any_open, elementwise, immediate, operation
from wavecheck.backends.ir.evaluator.objects import GENERIC, window_size
from wavecheck.backends.ir.evaluator.semantics.integers import bitwise_and, resized
from wavecheck.backends.ir.evaluator.values import NOWHERE, Elements, ones, stretch, wrap
from wavecheck.backends.simt.sparse import Array

_CONSTANT_32 = 6
DYNAMIC_ALLOCA_BYTES = 1024  # the most that a trial may ask for: the machine's stack is small


def space_of(type: types.Type) -> int:
    assert isinstance(type.scalar, types.PointerType)
    return type.scalar.space


def widened(frame: Frame, space: int, pointer: Elements) -> Elements:
    """A 32-bit pointer to AMDGPU's constant memory takes its high word from an attribute of the function."""
    if space != _CONSTANT_32 or not (high := frame.attributes.get("amdgpu-32bit-address-high-bits")):
        return pointer
    try:
        return Elements(64, pointer.bits | (int(high, 0) & ones(32)) << 32, pointer.open, pointer.poison)
    except ValueError:
        raise Unsupported("cannot read the attribute amdgpu-32bit-address-high-bits") from None


def allocate(frame: Frame, pointer: types.Type, size: int, align: int) -> Elements:
    """A new object in private memory, which lives until the function returns."""
    address_map = frame.run.address_map
    local = address_map.regions["private"].add(frame.instruction, size, align)
    local.is_undefined = True
    frame.locals.append(local)
    base = address_map.windows["private"] if space_of(pointer) == GENERIC else 0
    return Elements.of(frame.layout.bits(pointer), base + local.start)


@operation("alloca")
def alloca(frame: Frame, count: Elements | None = None) -> Elements:
    instruction = frame.instruction
    size = frame.layout.size(instruction.element_type)
    align = min(instruction.align, 4) if "no-realign-stack" in frame.attributes else instruction.align
    if count is None or (count.bits.shape[1] == 1 and count.open is None):
        pointer = allocate(frame, instruction.type, size * (immediate(count) if count else 1), align)
        if instruction in frame.plan.born_dead:
            frame.locals[-1].sizes = np.zeros(frame.run.threads.count, np.int64)
        return pointer
    most = max(DYNAMIC_ALLOCA_BYTES // max(size, 1), 1)
    frame.stop_where((count.bits > most) | count.is_open, "dynamic alloca too large to try")
    pointer = allocate(frame, instruction.type, size * most, align)
    frame.locals[-1].sizes = stretch(count.bits, (1, frame.run.threads.count))[0].astype(np.int64) * size
    return pointer


@elementwise("getelementptr")
def element_pointer(frame: Frame, base: Elements, *indices: Elements) -> Elements:
    if not is_buffer_pointer(frame, space_of(frame.instruction.type)):
        return _element_pointer(frame, base, *indices)
    offset = _element_pointer(frame, resized(base, 32), *indices)
    return Elements(base.width, base.bits >> 32 << 32 | offset.bits.astype(object), base.open).poison_where(
        offset.poison
    )


def _element_pointer(frame: Frame, base: Elements, *indices: Elements) -> Elements:
    instruction, width = frame.instruction, base.width
    if frame.layout.index_bits(space_of(instruction.type)) != width or width > 64:
        raise Unsupported(f"address space {space_of(instruction.type)}")
    pointers, terms = base.bits, []
    type: types.Type = types.ArrayType(instruction.element_type, 0)
    for index in indices:
        if isinstance(type, types.StructType):
            steps, stride = np.ones((1, 1), np.int64), frame.layout.offset(type, immediate(index))
            type = type.fields[immediate(index)]
        else:
            type = types.member(type, 0)
            steps, stride = index.signed(), frame.layout.size(type)
        pointers = pointers + wrap(steps, 64) * (stride & ones(64))
        terms.append((steps, stride))
    result = Elements(width, wrap(pointers, width))
    if instruction.flags or any(region.objects for region in frame.run.address_map.regions.values()):
        result = result.poison_where(_strays(frame, base, result, _wraps(frame, base, terms)))
    return result.poison_where(any_open(base, *indices))


def _wraps(frame: Frame, base: Elements, terms: list[tuple[Array, int]]) -> Array:
    """Floats serve to notice an overflow, as addresses this near to 2**64 are never valid."""
    reach, wraps = base.bits.astype(np.float64), NOWHERE
    for steps, stride in terms:
        distance = steps.astype(np.float64) * stride
        reach = reach + distance
        wraps = wraps | (np.abs(distance) >= 2.0 ** (base.width - 1)) | (reach < 0) | (reach >= 2.0**base.width)
        if "nuw" in frame.instruction.flags:
            wraps = wraps | (distance < 0)
    return wraps


def _strays(frame: Frame, base: Elements, result: Elements, wraps: Array) -> Array:
    """Where address arithmetic leaves its object, or breaks the promise of a flag."""
    flags, space, address_map = frame.instruction.flags, space_of(frame.instruction.type), frame.run.address_map
    strays = wraps if flags else NOWHERE
    for region, taken, before in address_map.routes(space, base.bits) if space in address_map.spaces else ():
        if not region.objects and ("inbounds" not in flags or region.name == "global"):
            continue
        after = result.bits - (base.bits - before)
        owners = region.owner(before)
        if region.objects:
            strays = strays | taken & ((owners != region.owner(after)) | (wraps & (owners != 0)))
        if "inbounds" in flags:
            inside = region.holds(before, owners, 0) & region.holds(after, stretch(owners, after.shape), 0)
            strays = strays | taken & ~inside & (after != before)
    return strays


@elementwise("addrspacecast")
def cast_address_space(frame: Frame, pointer: Elements) -> Elements:
    address_map = frame.run.address_map
    source, target = space_of(frame.operand_type(0)), space_of(frame.instruction.type)
    if is_buffer_pointer(frame, target) and pointer.width > 64:
        return widened_pointer(frame, pointer, frame.instruction.type)
    memories = {address_map.region(space).name for space in (source, target)}
    result, segment = resized(widened(frame, source, pointer), frame.width), target if source == GENERIC else source
    if len(memories) == 1:  # LLVM folds a cast of undef to undef, whatever bits the cast would add
        return result.open_where(None if pointer.open is None else pointer.open == ones(pointer.width))
    if GENERIC not in (source, target):
        return result.poison_where(~NOWHERE)
    base, null = address_map.windows[address_map.region(segment).name], address_map.spaces[segment].null
    if target == GENERIC:
        bits, outside = result.bits + base, pointer.bits >= window_size(base)
    else:
        bits, outside = wrap(pointer.bits - base, frame.width), pointer.bits - base >= window_size(base)
    if null is not None:
        old_null, new_null = (null, 0) if target == GENERIC else (0, null)
        is_null = pointer.bits == old_null
        bits, outside = np.where(is_null, np.uint64(new_null), bits), outside & ~is_null
    return Elements(frame.width, bits).poison_where(outside | pointer.is_open)


@elementwise("llvm.amdgcn.addrspacecast.nonnull")
def cast_other_than_null(frame: Frame, pointer: Elements) -> Elements:
    null = frame.run.address_map.spaces[space_of(frame.operand_type(0))].null or 0
    return cast_address_space(frame, pointer).poison_where(pointer.bits == null)


def as_number(frame: Frame, type: types.Type, pointer: Elements) -> Elements:
    return pointer.opened(frame.run.address_map.chosen_bits(space_of(type), pointer))


@elementwise("ptrtoint", "ptrtoaddr")
def pointer_to_integer(frame: Frame, pointer: Elements) -> Elements:
    return resized(as_number(frame, frame.operand_type(0), pointer), frame.width)


@elementwise("inttoptr")
def integer_to_pointer(frame: Frame, number: Elements) -> Elements:
    return resized(number, frame.width)


@elementwise("llvm.ptrmask")
def mask_pointer(frame: Frame, pointer: Elements, mask: Elements) -> Elements:
    """The mask is as wide as an index, and the bits above it stay."""
    chosen = as_number(frame, frame.instruction.type, replace(pointer, open=None)).open_bits
    widened_mask = resized(mask, pointer.width)
    widened_mask = replace(widened_mask, bits=widened_mask.bits | ones(pointer.width) - ones(mask.width))
    return bitwise_and(pointer, widened_mask).open_where(chosen & ~widened_mask.bits != 0)


def _points_into(memory: str, frame: Frame, pointer: Elements) -> Elements:
    inside = np.zeros(pointer.bits.shape, bool)
    for route in frame.run.address_map.routes(GENERIC, pointer.bits):
        inside |= route.taken & (route.region.name == memory)
    return Elements.of(1, inside).open_where(any_open(pointer))


elementwise("llvm.amdgcn.is.shared", "llvm.nvvm.isspacep.shared", "llvm.nvvm.isspacep.shared.cluster")(
    partial(_points_into, "local")
)
elementwise("llvm.amdgcn.is.private", "llvm.nvvm.isspacep.local")(partial(_points_into, "private"))
elementwise("llvm.nvvm.isspacep.global")(partial(_points_into, "global"))
