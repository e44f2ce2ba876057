"""load, store, and the intrinsics that access memory without being atomic."""

from collections.abc import Iterator
from functools import partial

import numpy as np

from wavecheck.backends.errors import Unsupported
from wavecheck.backends.ir import types
from wavecheck.backends.ir.evaluator.descriptors import is_buffer_pointer, resolve, unpacked
from wavecheck.backends.ir.evaluator.encoding import decode, encode
from wavecheck.backends.ir.evaluator.frame import Frame, immediate, operation
from wavecheck.backends.ir.evaluator.interface import CONSTANT_SPACES, PLAIN, has_volatile_operand, is_volatile
from wavecheck.backends.ir.evaluator.memory import Bytes, Located
from wavecheck.backends.ir.evaluator.objects import GENERIC
from wavecheck.backends.ir.evaluator.ordering import LoggedStep
from wavecheck.backends.ir.evaluator.semantics import volatiles
from wavecheck.backends.ir.evaluator.semantics.pointers import space_of, widened
from wavecheck.backends.ir.evaluator.semantics.wider_modes import has_helper_lanes
from wavecheck.backends.ir.evaluator.values import Datum, Elements, choose, concatenate, stretch
from wavecheck.backends.ir.model import Instruction, Scalar, numbers_in
from wavecheck.backends.simt.sparse import Array

_GLOBAL, _LOCAL = 1, 3
_VARIABLE_LENGTH_BYTES = 256  # the longest copy or fill of variable length that a trial may make
_MAX_BLOCK_BYTES = 1 << 24  # over all threads
_MOVED_BYTES = 1 << 19  # likewise; the trials that would move more are dropped
_TOO_LARGE = "block of memory too large to try"


def accesses(frame: Frame, space: int, pointer: Elements, size: int, align: int, mask: Array) -> Iterator[Located]:
    """What the threads of a mask access, by memory."""
    run, bounds = frame.run, numbers_in(frame.instruction.metadata.get("noalias.addrspace"))
    excluded = {
        each.memory
        for number, each in run.address_map.spaces.items()
        if any(low <= number < high for low, high in zip(bounds[::2], bounds[1::2], strict=True))
    }
    if is_buffer_pointer(frame, space):
        space, (pointer, mask) = _GLOBAL, resolve(frame, unpacked(pointer), size, mask)
    volatile, address = is_volatile(frame.instruction), widened(frame, space, pointer)
    threads, directions = np.flatnonzero(mask), {"load": [False], "store": [True]}.get(frame.instruction.opcode, PLAIN)
    for access in run.memory.resolve(space, address, threads, size, align, is_volatile=volatile) if size else ():
        for is_store in directions if run.has_volatiles and not volatile else ():
            access.cells.fill(run.memory.stores[access.region.name].plane(PLAIN[is_store]))
        if space == GENERIC and access.region.name in excluded:
            run.threads.stop(access.threads, "access to an address space that the IR rules out")
        if run.log is not None and access.region.name != "private":
            part = run.address_map.spaces[space].part
            memory, addresses = (
                ("gds", access.addresses - part.start) if part else (access.region.name, access.addresses)
            )
            run.log.append(LoggedStep(frame.instruction, access.threads, memory, addresses, size))
        yield access


def read_bytes(frame: Frame, space: int, pointer: Elements, size: int, align: int, mask: Array) -> Bytes:
    """One row for each thread; it is zero for those outside the mask."""
    memory, loaded = frame.run.memory, Bytes.blank(len(mask), size)
    invariant = space in CONSTANT_SPACES or "invariant.load" in frame.instruction.metadata
    for access in accesses(frame, space, pointer, size, align, mask):
        found = memory.read(access, invariant)
        volatiles.note_access(frame, access, found, is_store=False)
        if len(access.threads) == len(mask):
            return found
        for whole, part in zip(loaded, found, strict=True):
            whole[access.threads] = part
    return loaded


def write_bytes(frame: Frame, space: int, pointer: Elements, stored: Bytes, align: int, mask: Array) -> None:
    memory, size = frame.run.memory, stored.data.shape[1]
    if space in CONSTANT_SPACES:
        frame.stop_where(mask[None], "store to constant memory")
    if space == _LOCAL and frame.stack[0].function.convention == "amdgpu_ps":  # LLVM leaves those in whole-quad mode
        frame.stop_where(has_helper_lanes(frame) & mask, "helper lanes may store to LDS too")
        mask = mask & frame.active
    for access in accesses(frame, space, pointer, size, align, mask):
        rows = stored.rows(access.threads)
        winners = _last_of_each_wave(frame, access) if frame.run.needs_whole_waves else access
        memory.write(winners, rows if winners is access else stored.rows(winners.threads))
        volatiles.note_access(frame, access, rows, is_store=True)


def _last_of_each_wave(frame: Frame, access: Located) -> Located:
    """Of neighbours that store to one address, any may win. We take the last, as the interpreter does."""
    differs = (np.diff(frame.run.threads.wave[access.threads]) != 0) | (np.diff(access.cells.starts[:, 0]) != 0)
    return access.only(np.append(differs, True))


def encoded(frame: Frame, type: types.Type, value: Datum) -> Bytes:
    return encode(frame.layout, frame.run.address_map, type, value, frame.run.threads.count)


@operation("load")
def load(frame: Frame, pointer: Elements) -> Datum:
    type, space = frame.instruction.type, space_of(frame.operand_type(0))
    size = frame.layout.store_size(type)
    if size and volatiles.goes_anywhere(frame, pointer):
        return decode(frame.layout, type, volatiles.load_from_anywhere(frame, size))
    return decode(frame.layout, type, read_bytes(frame, space, pointer, size, frame.instruction.align, frame.active))


@operation("store")
def store(frame: Frame, value: Datum, pointer: Elements) -> None:
    stored = encoded(frame, frame.operand_type(0), value)
    if volatiles.goes_anywhere(frame, pointer):
        volatiles.note_anywhere(frame, stored)
    else:
        write_bytes(frame, space_of(frame.operand_type(1)), pointer, stored, frame.instruction.align, frame.active)


def _pointer_argument(frame: Frame, index: int) -> tuple[int, int]:
    """The address space and the promised alignment."""
    assert frame.instruction.call
    return space_of(frame.operand_type(index)), int(frame.instruction.call.parameters[index].attributes.get("align", 1))


def _by_length(frame: Frame, length: Elements) -> list[tuple[int, Array]]:
    """The lengths of a block operation, each with the threads that have it."""
    if length.bits.shape[1] > 1 or length.open is not None:
        frame.stop_where((length.bits > _VARIABLE_LENGTH_BYTES) | length.is_open, _TOO_LARGE)
    elif immediate(length) * frame.run.threads.count > _MAX_BLOCK_BYTES:
        raise Unsupported(_TOO_LARGE)
    lengths = stretch(length.bits, (1, frame.run.threads.count))[0]
    frame.stop_where((lengths * frame.active).cumsum()[None] > _MOVED_BYTES, _TOO_LARGE)
    active = frame.active
    return [(int(size), active & (lengths == size)) for size in np.unique(lengths[active])]


def _copy(may_overlap: bool, frame: Frame, target: Elements, source: Elements, length: Elements, _: Elements) -> None:
    (target_space, target_align), (source_space, source_align) = (
        _pointer_argument(frame, 0),
        _pointer_argument(frame, 1),
    )
    if any(is_buffer_pointer(frame, space) for space in (target_space, source_space)):
        distance = np.abs(target.bits - source.bits) if target_space == source_space else 0 * length.bits
        frame.stop_where(
            (distance > 0) & (distance < length.bits) & (not may_overlap), "memcpy between overlapping blocks"
        )
    elif not may_overlap and frame.run.address_map.region(target_space) is frame.run.address_map.region(source_space):
        distance = np.minimum(target.bits - source.bits, source.bits - target.bits)
        frame.stop_where((distance > 0) & (distance < length.bits), "memcpy between overlapping blocks")
    if may_overlap and has_volatile_operand(frame.instruction):  # the code leaves out one onto itself
        frame.run.unchecked.add("the number and order of a volatile move's accesses")
    for size, mask in _by_length(frame, length):
        copied = read_bytes(frame, source_space, source, size, source_align, mask)
        write_bytes(frame, target_space, target, copied, target_align, mask & frame.active)


operation("llvm.memcpy", "llvm.memcpy.inline")(partial(_copy, False))
operation("llvm.memmove")(partial(_copy, True))


@operation("llvm.memset", "llvm.memset.inline")
def fill(frame: Frame, target: Elements, byte: Elements, length: Elements, _: Elements) -> None:
    (space, align), one = _pointer_argument(frame, 0), encoded(frame, types.I8, byte)
    for size, mask in _by_length(frame, length):
        write_bytes(frame, space, target, Bytes(*(np.repeat(part, size, axis=1) for part in one)), align, mask)


def _masked_elements(
    frame: Frame, type: types.Type, pointers: Elements, mask: Elements
) -> list[tuple[Elements, Array]]:
    """The address of each element of a masked access, and the threads that make it."""
    if frame.layout.bits(type.scalar) % 8:
        raise Unsupported(f"masked access to {type}")
    frame.stop_where(mask.is_open, "undefined mask")
    count, size = types.element_count(type), frame.layout.store_size(type.scalar)
    if len(pointers.bits) < count:
        offsets = np.arange(count, dtype=np.uint64)[:, None] * size
        pointers = Elements.of(pointers.width, pointers.bits + offsets).open_where(pointers.is_open)
    return [(pointers.element(index), frame.active & (mask.bits[index] != 0)) for index in range(count)]


@operation("llvm.masked.load", "llvm.masked.gather")
def masked_load(frame: Frame, pointers: Elements, mask: Elements, otherwise: Elements) -> Elements:
    type, (space, align), elements = frame.instruction.type, _pointer_argument(frame, 0), []
    size = frame.layout.store_size(type.scalar)
    for pointer, threads in _masked_elements(frame, type, pointers, mask):
        element = decode(frame.layout, type.scalar, read_bytes(frame, space, pointer, size, min(align, size), threads))
        assert isinstance(element, Elements)
        elements.append(element)
    return choose(mask.bits != 0, concatenate(elements), otherwise)


@operation("llvm.masked.store", "llvm.masked.scatter")
def masked_store(frame: Frame, vector: Elements, pointers: Elements, mask: Elements) -> None:
    type, (space, align) = frame.operand_type(0), _pointer_argument(frame, 1)
    for index, (pointer, threads) in enumerate(_masked_elements(frame, type, pointers, mask)):
        stored = encoded(frame, type.scalar, vector.element(index))
        write_bytes(frame, space, pointer, stored, min(align, stored.data.shape[1]), threads)


def _mark_lifetime(is_start: bool, frame: Frame, pointer: Elements) -> None:
    """Outside its lifetime an alloca may share its bytes with another."""
    alloca = frame.instruction.operands[0]
    for local in frame.locals:
        if local.origin is alloca:
            frame.run.memory.forget(local, np.flatnonzero(frame.active))
            if isinstance(alloca, Instruction) and all(isinstance(count, Scalar) for count in alloca.operands):
                local.sizes = np.where(frame.active, local.size * is_start, local.sizes_for(frame.run.threads.count))


operation("llvm.lifetime.start")(partial(_mark_lifetime, True))
operation("llvm.lifetime.end")(partial(_mark_lifetime, False))
