"""Volatile accesses are observable, so each is noted. Tests often make them at a pointer that means nothing."""

import re

import numpy as np

from wavecheck.backends.ir import model, types
from wavecheck.backends.ir.evaluator.encoding import encode
from wavecheck.backends.ir.evaluator.frame import Frame, name_of
from wavecheck.backends.ir.evaluator.interface import (
    CONSTANT_SPACES,
    PLAIN,
    UNPLACED,
    StackAccess,
    VolatileAccess,
    is_volatile,
)
from wavecheck.backends.ir.evaluator.memory import Bytes, Located
from wavecheck.backends.ir.evaluator.outside import drawn_bytes, fresh_keys
from wavecheck.backends.ir.evaluator.semantics.pointers import space_of
from wavecheck.backends.ir.evaluator.values import Elements, zeros

_GLOBAL = 1
WIDEST_LOAD = 16
_WIDER_MODE = re.compile("wwm|wqm")
_DERIVING = ("getelementptr", "bitcast", "addrspacecast", "inttoptr")


def note_access(frame: Frame, access: Located, moved: Bytes, is_store: bool) -> None:
    run, instruction, region = frame.run, frame.instruction, access.region
    if not is_volatile(instruction) and not run.environment.logs_accesses:
        return
    store = run.memory.stores[region.name]
    placed = (access.addresses - UNPLACED.start >= len(UNPLACED)) | (access.owners == 0)
    if is_volatile(instruction) and name_of(instruction).startswith("llvm.memcpy") and not is_store:
        run.unchecked.add("the number and order of a volatile copy's loads, which may alternate with its stores")
        access.cells.fill(store.plane(PLAIN[False]))
        return
    if isinstance(type := instruction.type, types.StructType | types.ArrayType) and instruction.opcode == "load":
        padding = encode(frame.layout, run.address_map, type, zeros(frame.layout, type), 1).open
        moved = moved._replace(open=moved.open | padding)
    access.cells.fill_where(store.plane(PLAIN[is_store]), moved.open == 0xFF)  # the code may move such a byte, or not
    position = len(run.volatile_accesses)
    if placed.any():
        addresses = store.places(access.cells.starts[placed, 0])[1]
        rows = access.threads[placed], addresses, moved.data[placed], ~moved.open[placed]
        run.volatile_accesses.append(VolatileAccess(instruction, region.name, is_store, *rows))
    for owner in np.unique(access.owners[access.owners > 0]) if is_volatile(instruction) else ():
        local, inside = region.objects[owner - 1], access.owners == owner
        if isinstance(local.origin, model.Instruction) and local.origin.opcode == "alloca":
            offsets = access.addresses[inside] - local.start
            rows = access.threads[inside], offsets, moved.data[inside], ~moved.open[inside]
            run.stack_accesses.append(StackAccess(local.origin, instruction, is_store, *rows, position))


def _base(pointer: model.Value) -> model.Value:
    source = pointer.instruction if isinstance(pointer, model.Expression) else pointer
    if isinstance(source, model.Instruction) and source.opcode in _DERIVING:
        return _base(source.operands[0])
    return pointer


def goes_anywhere(frame: Frame, address: Elements) -> bool:
    """Whether a load or store is at an undefined pointer, or at a constant private one with no memory behind it.

    Unless it is volatile that is undefined behaviour, but llc makes use of that only to simplify branches.
    """
    run, pointer = frame.run, frame.instruction.operands[-1]
    base = _base(pointer)
    if not isinstance(base, model.Undefined | model.Scalar) or space_of(pointer.type) not in run.address_map.spaces:
        return False
    if not is_volatile(frame.instruction) and any(len(each.blocks) > 1 for each in run.reach.definitions):
        return False
    space = space_of(pointer.type)
    region, is_null = run.address_map.region(space), (address.bits == run.address_map.spaces[space].null).any()
    return isinstance(base, model.Undefined) or (region.name == "private" and 0 not in region.room and not is_null)


def note_anywhere(frame: Frame, moved: Bytes) -> None:
    instruction, threads = frame.instruction, np.flatnonzero(frame.active)
    space = space_of(instruction.operands[-1].type)
    if not is_volatile(instruction):
        frame.run.unchecked.add("that a store at an undefined pointer is made, as it is not volatile")
    memory = frame.run.address_map.region(space).name.replace("global", "")  # a flat instruction reaches any
    rows = threads, np.zeros(len(threads), np.uint64), moved.data[threads], ~moved.open[threads]
    frame.run.volatile_accesses.append(VolatileAccess(instruction, memory, instruction.opcode == "store", *rows, True))


def _narrowest_piece(frame: Frame, size: int) -> int:
    """The fewest bytes that one of the code's loads may fetch of the instruction's value."""
    load = frame.instruction
    if isinstance(load.type, types.StructType | types.ArrayType):
        return 1
    is_whole = space_of(load.operands[0].type) == _GLOBAL and load.align >= 4 and size <= WIDEST_LOAD
    return min(size & -size, WIDEST_LOAD if is_whole else min(load.align, 4))


def load_from_anywhere(frame: Frame, size: int) -> Bytes:
    """Seeded bytes. They repeat, as nothing tells the pieces of a split load apart."""
    piece = _narrowest_piece(frame, size)
    loaded = Bytes(*(np.tile(part, size // piece) for part in drawn_bytes(frame, fresh_keys(frame), piece)))
    is_scalar = space_of(frame.instruction.operands[0].type) in CONSTANT_SPACES
    in_other_lanes = len(frame.function.blocks) > 1 and any(map(_WIDER_MODE.search, frame.run.reach.intrinsics))
    if not is_volatile(frame.instruction) or in_other_lanes or (is_scalar and frame.stack[0].function.is_kernel):
        frame.run.unchecked.add("a load at an undefined pointer, which cannot be told from the code's others")
        frame.run.reads_anywhere = True
        loaded.open[:] = 0xFF
    else:
        note_anywhere(frame, loaded)
    return loaded
