"""The intrinsics that load, store and update through a buffer descriptor, and those that load into LDS."""

import re
from functools import partial

import numpy as np

from wavecheck.backends.ir import types
from wavecheck.backends.ir.evaluator.descriptors import BufferAddress, is_buffer_pointer, resolve, unpacked
from wavecheck.backends.ir.evaluator.encoding import decode
from wavecheck.backends.ir.evaluator.frame import FAMILIES, Frame, Semantics, elementwise, immediate, operation
from wavecheck.backends.ir.evaluator.memory import Bytes
from wavecheck.backends.ir.evaluator.semantics import atomics, integers
from wavecheck.backends.ir.evaluator.semantics.accesses import encoded, read_bytes, write_bytes
from wavecheck.backends.ir.evaluator.semantics.amdgcn import formatted
from wavecheck.backends.ir.evaluator.semantics.pointers import as_number, space_of
from wavecheck.backends.ir.evaluator.values import Datum, Elements, concatenate, reinterpret, undefined
from wavecheck.backends.ir.model import Instruction

_GLOBAL, _LOCAL, _CONSTANT = 1, 3, 4
BUFFER_INTRINSIC = re.compile(
    r"llvm\.amdgcn\.(?P<kind>raw|struct)\.(?:ptr\.)?(?:atomic\.)?(?P<typed>t?)buffer\."
    r"(?P<action>load\.(?:async\.)?lds|(?:load|store)(?:\.format)?|atomic\.(?P<update>cond\.sub|sub\.clamp|[a-z]+))"
)
UPDATES = {"swap": "xchg", "smin": "min", "smax": "max", "inc": "uinc_wrap", "dec": "udec_wrap"}
UPDATES |= {"cond.sub": "usub_cond", "sub.clamp": "usub_sat"}


def _address(is_indexed: bool, descriptor: Elements, *rest: Elements) -> BufferAddress:
    offset, scalar_offset = rest[is_indexed:][:2]
    return BufferAddress(reinterpret(descriptor, 32), rest[0] if is_indexed else None, offset, scalar_offset)


def _loaded(frame: Frame, address: BufferAddress, type: types.Type, space: int = _GLOBAL, align: int = 1) -> Datum:
    size = frame.layout.store_size(type)
    pointer, inside = resolve(frame, address, size, frame.active)
    return decode(frame.layout, type, read_bytes(frame, space, pointer, size, align, inside))


def _load(is_indexed: bool, frame: Frame, *operands: Elements) -> Datum:
    type, address = frame.instruction.type, _address(is_indexed, *operands)
    if isinstance(type, types.StructType):  # with a status, which says whether the memory is resident
        return _loaded(frame, address, type.fields[0]), undefined(frame.layout, type.fields[1])
    return _loaded(frame, address, type)


def _store(is_indexed: bool, frame: Frame, value: Datum, *operands: Elements) -> None:
    stored = encoded(frame, frame.operand_type(0), value)
    pointer, inside = resolve(frame, _address(is_indexed, *operands), stored.data.shape[1], frame.active)
    write_bytes(frame, _GLOBAL, pointer, stored, 1, inside)


def _update(name: str, is_indexed: bool, frame: Frame, *operands: Elements) -> Elements:
    count, type = 1 + (name == "cmpswap"), frame.operand_type(0)
    size = frame.layout.store_size(type)
    pointer, inside = resolve(frame, _address(is_indexed, *operands[count:]), size, frame.active)
    place = atomics.AtomicPlace(_GLOBAL, pointer, size, inside)
    if name == "cmpswap":
        return atomics.exchange_if_equal(frame, place, type, operands[1], operands[0])
    return atomics.update_at(frame, place, UPDATES.get(name, name), type, operands[0])


@operation("llvm.amdgcn.s.buffer.load")
def scalar_load(frame: Frame, descriptor: Elements, offset: Elements, policy: Elements) -> Datum:
    """The memory must not change while the function runs."""
    type, address = frame.instruction.type, BufferAddress(descriptor, None, offset, may_be_scalar=True)
    size = frame.layout.store_size(type)
    frame.run.may_load_more |= len(frame.function.blocks) > 1 or len(frame.stack) > 1  # it is speculatable
    frame.note_dereferenceable(resolve(frame, address, size, frame.active)[0], 2 * size)  # and may be widened
    return _loaded(frame, address, type, _CONSTANT, min(size & -size, 4))


def _into_lds(frame: Frame, loaded: Bytes, base: Elements, offset: Elements) -> None:
    """Each lane has whole dwords of its own there, counted from a pointer that all share."""
    frame.require_uniform(base)
    count, size = loaded.data.shape
    stored = Bytes.blank(count, max(size, 4))
    for whole, part in zip(stored, loaded, strict=True):
        whole[:, :size] = part
    places = base.bits + offset.bits + frame.run.threads.lane.astype(np.uint64) * (4 if size <= 4 else 16)
    write_bytes(frame, _LOCAL, Elements.of(32, places).open_where(base.is_open), stored, 4, frame.active)


def _read_further(frame: Frame, address: BufferAddress, offset: Elements, size: int) -> Bytes:
    address = address._replace(offset=integers.wrapping(np.add, address.offset, offset))
    pointer, inside = resolve(frame, address, size, frame.active)
    return read_bytes(frame, _GLOBAL, pointer, size, 1, inside)


def _load_into_lds(is_indexed: bool, frame: Frame, descriptor: Elements, base: Elements, *rest: Elements) -> None:
    size, address, offset = immediate(rest[0]), _address(is_indexed, descriptor, *rest[1:]), rest[-2]
    _into_lds(frame, _read_further(frame, address, offset, size), base, offset)


@operation("llvm.amdgcn.global.load.lds", "llvm.amdgcn.load.to.lds")
@operation("llvm.amdgcn.global.load.async.lds", "llvm.amdgcn.load.async.to.lds")
def global_into_lds(
    frame: Frame, pointer: Elements, base: Elements, size: Elements, offset: Elements, _: Elements
) -> None:
    space = space_of(frame.operand_type(0))
    if is_buffer_pointer(frame, space):
        loaded = _read_further(frame, unpacked(pointer), offset, immediate(size))
    else:
        moved = Elements.of(64, pointer.bits + offset.signed().astype(np.uint64)).open_where(pointer.is_open)
        loaded = read_bytes(frame, space, moved, immediate(size), 1, frame.active)
    _into_lds(frame, loaded, base, offset)


@elementwise("llvm.amdgcn.make.buffer.rsrc")
def make_descriptor(frame: Frame, base: Elements, stride: Elements, records: Elements, flags: Elements) -> Elements:
    halves = reinterpret(as_number(frame, frame.operand_type(0), base), 16).rearranged(lambda part: part[:3])
    words = [reinterpret(concatenate([halves, stride]), 32), reinterpret(records, 32).element(0), flags]
    return reinterpret(concatenate([Elements.of(32, 0)] * (frame.width // 32 - 4) + words), frame.width)


def _family(call: Instruction) -> Semantics | None:
    if not (found := BUFFER_INTRINSIC.match(call.callee.name) if call.callee else None):
        return None
    is_indexed, action = found["kind"] == "struct", found["action"].replace(".async", "")
    if found["update"]:
        return partial(_update, found["update"], is_indexed)
    if found["typed"] or action.endswith("format"):
        access = formatted.load if action.startswith("load") else formatted.store
        return partial(access, partial(_address, is_indexed), bool(found["typed"]))
    plain: dict[str, Semantics] = {"load": _load, "store": _store, "load.lds": _load_into_lds}
    return partial(plain[action], is_indexed)


FAMILIES.append(_family)
