"""Compiled accesses to memory. Each is checked against a window, so guest code never reaches the host's own memory.

A window is four int64s: its first guest address, how many bytes may be read, how many may be written, and the host's
address. An access is first located, which changes nothing and may fail, and then performed.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from wavecheck.backends.jit.emitter import Emitter, NotCompiled, scalar_type
from wavecheck.backends.simt.effects import RecordedAccess
from wavecheck.backends.simt.masks import Array
from wavecheck.backends.simt.memory import UNSIGNED
from wavecheck.backends.simt.terms import Term, as_term, variable

WINDOW_FIELDS = 4
MOST_ACCESSES = 8  # that one instruction makes
_READABLE, _WRITABLE = 1, 2

_HELPERS = """
@nowhere = private constant [64 x i64] zeroinitializer

define internal ptr @find(ptr %windows, i64 %count, i64 %address) noinline {
start:
  br label %test
test:
  %index = phi i64 [0, %start], [%next, %look]
  %next = add i64 %index, 1
  %is_left = icmp ult i64 %index, %count
  br i1 %is_left, label %look, label %none
look:
  %window = getelementptr [4 x i64], ptr %windows, i64 %index
  %first = load i64, ptr %window
  %length.at = getelementptr i64, ptr %window, i64 1
  %length = load i64, ptr %length.at
  %offset = sub i64 %address, %first
  %is_inside = icmp ult i64 %offset, %length
  br i1 %is_inside, label %found, label %test
found:
  ret ptr %window
none:
  ret ptr @nowhere
}

define internal i64 @starts(ptr %window, i64 %field, i64 %size) {
  %length.at = getelementptr i64, ptr %window, i64 %field
  %length = load i64, ptr %length.at
  %beyond = add i64 %length, 1
  %starts = call i64 @llvm.usub.sat(i64 %beyond, i64 %size)
  ret i64 %starts
}

define internal ptr @locate_one(ptr %window, i64 %field, i64 %size, i64 %address) noinline {
  %first = load i64, ptr %window
  %host.at = getelementptr i64, ptr %window, i64 3
  %host = load ptr, ptr %host.at
  %offset = sub i64 %address, %first
  %starts = call i64 @starts(ptr %window, i64 %field, i64 %size)
  %is_inside = icmp ult i64 %offset, %starts
  %place = getelementptr i8, ptr %host, i64 %offset
  %result = select i1 %is_inside, ptr %place, ptr null
  ret ptr %result
}

; Turns guest addresses into the host's. With a stride, the lanes' words at one address lie side by side.
define internal i1 @locate(ptr %window, i64 %field, i64 %size, ptr %addresses, iLANES %mask, i64 %stride) noinline {
start:
  %first = load i64, ptr %window
  %host.at = getelementptr i64, ptr %window, i64 3
  %host = load ptr, ptr %host.at
  %starts = call i64 @starts(ptr %window, i64 %field, i64 %size)
  %guest = load <LANES x i64>, ptr %addresses
  SPLAT first
  SPLAT starts
  %offsets = sub <LANES x i64> %guest, %first.all
  %outside = icmp uge <LANES x i64> %offsets, %starts.all
  %outside.mask = bitcast <LANES x i1> %outside to iLANES
  %failing = and iLANES %outside.mask, %mask
  %is_inside = icmp eq iLANES %failing, 0
  %is_linear = icmp eq i64 %stride, 0
  br i1 %is_linear, label %linear, label %interleaved
linear:
  %places = getelementptr i8, ptr %host, <LANES x i64> %offsets
  store <LANES x ptr> %places, ptr %addresses
  ret i1 %is_inside
interleaved:
  SPLAT stride
  %unit = call i64 @llvm.umin(i64 %size, i64 4)
  %low = sub i64 %unit, 1
  SPLAT low
  %low.bits = and <LANES x i64> %offsets, %low.all
  %unaligned = icmp ne <LANES x i64> %low.bits, zeroinitializer
  %unaligned.mask = bitcast <LANES x i1> %unaligned to iLANES
  %astray = and iLANES %unaligned.mask, %mask
  %is_aligned = icmp eq iLANES %astray, 0
  %words = lshr <LANES x i64> %offsets, splat (i64 2)
  %rows = mul <LANES x i64> %words, %stride.all
  %bytes = and <LANES x i64> %offsets, splat (i64 3)
  %columns = add <LANES x i64> %bytes, COLUMNS
  %indices = add <LANES x i64> %rows, %columns
  %spread = getelementptr i8, ptr %host, <LANES x i64> %indices
  store <LANES x ptr> %spread, ptr %addresses
  %is_good = and i1 %is_inside, %is_aligned
  ret i1 %is_good
}
"""
_MOVERS = """
define internal void @gather.TYPE(ptr %addresses, iLANES %mask, i64 %skip, ptr %values) noinline {
  %starts = load <LANES x ptr>, ptr %addresses
  %places = getelementptr i8, <LANES x ptr> %starts, i64 %skip
  %active = bitcast iLANES %mask to <LANES x i1>
  %found = call <LANES x TYPE> @llvm.masked.gather(<LANES x ptr> align 1 %places, <LANES x i1> %active,
                                                   <LANES x TYPE> zeroinitializer)
  store <LANES x TYPE> %found, ptr %values
  ret void
}

define internal void @scatter.TYPE(ptr %addresses, iLANES %mask, i64 %skip, ptr %values) noinline {
  %starts = load <LANES x ptr>, ptr %addresses
  %places = getelementptr i8, <LANES x ptr> %starts, i64 %skip
  %active = bitcast iLANES %mask to <LANES x i1>
  %data = load <LANES x TYPE>, ptr %values
  call void @llvm.masked.scatter(<LANES x TYPE> %data, <LANES x ptr> align 1 %places, <LANES x i1> %active)
  ret void
}
"""


def window(first: int, data: Array, writable: bool = True) -> tuple[int, int, int, int]:
    """For some bytes, which must outlive its use."""
    return first, len(data), len(data) * writable, data.ctypes.data


def helpers(lanes: int) -> str:
    """The functions that accesses call. A module drops those that it does not need."""
    text = _HELPERS + "".join(_MOVERS.replace("TYPE", f"i{8 * size}") for size in UNSIGNED)
    for name in ("first", "starts", "stride", "low"):
        one = f"%{name}.one = insertelement <LANES x i64> poison, i64 %{name}, i32 0"
        all_lanes = f"shufflevector <LANES x i64> %{name}.one, <LANES x i64> poison, <LANES x i32> zeroinitializer"
        text = text.replace(f"SPLAT {name}", f"{one}\n  %{name}.all = {all_lanes}")
    return text.replace("COLUMNS", f"<{', '.join(f'i64 {4 * lane}' for lane in range(lanes))}>").replace(
        "LANES", str(lanes)
    )


def temporaries(lanes: int) -> list[str]:
    """For the start of a function that has accesses or shuffles."""
    names = ("spare", *(f"addresses{index}" for index in range(MOST_ACCESSES)))
    return [f"%{name} = alloca <{lanes} x i64>" for name in names]


class Space(NamedTuple):
    """A segment, as values in compiled code."""

    windows: str  # a pointer
    window_count: str = "1"
    stride: str = "0"  # between a lane's words, if those of all lanes are interleaved


def locate(emitter: Emitter, access: RecordedAccess, space: Space, index: int) -> Callable[[], None]:
    """Adds to the emitter's conditions that the access is in bounds. The result performs it."""
    if index >= MOST_ACCESSES or (space.stride != "0" and access.size != 4 and (access.size > 4 or access.count > 1)):
        raise NotCompiled("the access")
    emit, mask_type = emitter.emit, emitter.mask_type
    address: Term = access.address.astype(np.uint64)
    mask = "1" if access.active is None else emitter.mask(access.active)
    extent = f"i64 {_WRITABLE if access.data else _READABLE}, i64 {access.size * access.count}"
    find = f"call ptr @find(ptr {space.windows}, i64 {space.window_count}, i64 {{}})".format

    if not (address.varies or access.data or space.stride != "0"):
        start = emitter.value(address)
        place = emit(f"call ptr @locate_one(ptr {emit(find(start))}, {extent}, i64 {start})")
        place = emit(f"select i1 {emit(f'icmp eq {mask_type} {mask}, 0')}, ptr @nowhere, ptr {place}")
        emitter.conditions.append(emit(f"icmp ne ptr {place}, null"))
        return lambda: _load_once(emitter, access, place)

    addresses = f"%addresses{index}"
    emitter.lines.append(f"store {emitter.shaped('i64')} {emitter.vector(address)}, ptr {addresses}")
    first = emit(
        f"and {mask_type} {emit(f'call {mask_type} @llvm.cttz({mask_type} {mask}, i1 false)')}, {emitter.lanes - 1}"
    )
    start = emit(f"load i64, ptr {emit(f'getelementptr i64, ptr {addresses}, {mask_type} {first}')}")
    lanes = f"ptr {addresses}, {mask_type} {mask}"
    emitter.conditions.append(emit(f"call i1 @locate(ptr {emit(find(start))}, {extent}, {lanes}, i64 {space.stride})"))
    if access.combine:
        return lambda: _update(emitter, access, addresses, mask)
    return lambda: _move(emitter, access, lanes, str(access.size) if space.stride == "0" else space.stride, first)


def _load_once(emitter: Emitter, access: RecordedAccess, place: str) -> None:
    for element, term in enumerate(access.loaded):
        pointer = emitter.emit(f"getelementptr {scalar_type(term.dtype)}, ptr {place}, i64 {element}")
        value = emitter.emit(f"load {scalar_type(term.dtype)}, ptr {pointer}, align 1")
        emitter.values[term] = emitter.splat(scalar_type(term.dtype), value) if term.varies else value


def _take_spare(emitter: Emitter, term: Term, first: str) -> None:
    """What the lanes have found there. If all found the same, the first active one has it."""
    lane = f"getelementptr {scalar_type(term.dtype)}, ptr %spare, {emitter.mask_type} {first}"
    emitter.values[term] = emitter.emit(
        f"load {emitter.type_of(term)}, ptr {'%spare' if term.varies else emitter.emit(lane)}"
    )


def _move(emitter: Emitter, access: RecordedAccess, lanes: str, step: str, first: str) -> None:
    scalar = f"i{8 * access.size}"
    for element in range(access.count):
        arguments = f"{lanes}, i64 {emitter.emit(f'mul i64 {step}, {element}')}, ptr %spare"
        if access.data:
            emitter.lines.append(f"store {emitter.shaped(scalar)} {emitter.vector(access.data[element])}, ptr %spare")
            emitter.lines.append(f"call void @scatter.{scalar}({arguments})")
        else:
            emitter.lines.append(f"call void @gather.{scalar}({arguments})")
            _take_spare(emitter, access.loaded[element], first)


def _update(emitter: Emitter, access: RecordedAccess, addresses: str, mask: str) -> None:
    """An atomic, lane after lane."""
    assert access.combine
    emit, lines, mask_type, scalar = emitter.emit, emitter.lines, emitter.mask_type, f"i{8 * access.size}"
    operands, loop = [emitter.vector(each) for each in access.data], emitter.name()
    lines += [f"store {emitter.shaped(scalar)} zeroinitializer, ptr %spare", f"br label %{loop}.start"]
    lines += [f"{loop}.start:", f"br label %{loop}", f"{loop}:"]
    left = emit(f"phi {mask_type} [{mask}, %{loop}.start], [%{loop}.rest, %{loop}.lane]")
    lines += [f"br i1 {emit(f'icmp eq {mask_type} {left}, 0')}, label %{loop}.end, label %{loop}.lane", f"{loop}.lane:"]
    lane = emit(f"call {mask_type} @llvm.cttz({mask_type} {left}, i1 true)")
    place = emit(f"load ptr, ptr {emit(f'getelementptr ptr, ptr {addresses}, {mask_type} {lane}')}")
    values = [emit(f"load {scalar}, ptr {place}, align 1")]
    values += [emit(f"extractelement {emitter.shaped(scalar)} {each}, {mask_type} {lane}") for each in operands]
    terms = [variable(None, UNSIGNED[access.size], varies=False) for _ in values]
    emitter.values.update(zip(terms, values, strict=True))
    floats = len(emitter.floats)
    lines.append(f"store {scalar} {emitter.value(as_term(access.combine(*terms)))}, ptr {place}, align 1")
    del emitter.floats[floats:]  # which of two NaNs stays depends on the order of waves in any case
    lines.append(f"store {scalar} {values[0]}, ptr {emit(f'getelementptr {scalar}, ptr %spare, {mask_type} {lane}')}")
    lines.append(f"%{loop}.rest = and {mask_type} {left}, {emit(f'sub {mask_type} {left}, 1')}")
    lines += [f"br label %{loop}", f"{loop}.end:"]
    _take_spare(emitter, access.loaded[0], "0")
