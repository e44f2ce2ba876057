"""Buffer instructions: from a descriptor and their operands to each lane's address, and whether that is in range.

The rules are those of each manual's "Buffer Addressing" and "Range Checking". Where AMD's emulator rocjitsu has found
hardware to differ, they are its rules. Out of range, by definition, a load gives zero and a store vanishes.
"""

from collections.abc import Callable
from functools import cache
from typing import NamedTuple

import numpy as np

from wavecheck.backends.amdgpu.machine import layout
from wavecheck.backends.amdgpu.machine.access import MemoryLocation, Segment
from wavecheck.backends.amdgpu.machine.binding import Site, defines
from wavecheck.backends.amdgpu.machine.instructions import formats
from wavecheck.backends.amdgpu.machine.instructions.transfer import TRANSFERS, Transfer
from wavecheck.backends.amdgpu.machine.registers import uniform
from wavecheck.backends.amdgpu.machine.wave_set import Action, WaveSet
from wavecheck.backends.simt.cross_lane import lane_numbers
from wavecheck.backends.simt.terms import Value, known, possibly

ADDRESS_MASK = np.uint64((1 << 48) - 1)
_UNCHECKED = np.int64(1 << 32)


class _Elements(NamedTuple):
    """Where each lane's access lies."""

    address: Callable[[int], Value]  # of the byte so far into it
    room: Value  # how many bytes of it are in range
    is_linear: bool


class _BufferOperands:
    def __init__(self, site: Site, is_typed: bool = False) -> None:
        self._site, self._has, self._is_typed = site, site.processor.has, is_typed
        self._descriptor, self._scalar_offset = site.register("srsrc"), site.reader("soffset")
        self._indexed, self._immediate = site.modifier("idxen"), site.modifier("offset")
        self._offset = site.register("vaddr") + self._indexed if site.modifier("offen") else None

    def is_scratch(self, waves: WaveSet) -> bool:
        high, flags = waves.registers[self._descriptor + 1], waves.registers[self._descriptor + 3]
        if (known_high := known(high)) is not None and (known_flags := known(flags)) is not None:
            return bool(known_flags & layout.ADD_THREAD_ID and known_high & 0xFFFF == layout.SCRATCH_BASE >> 32)
        is_scratch = (flags & layout.ADD_THREAD_ID != 0) & (high & 0xFFFF == layout.SCRATCH_BASE >> 32)
        return not waves.assume(~is_scratch) and bool(waves.same(is_scratch))

    def _offsets(self, waves: WaveSet, more: int = 0) -> Value:
        constant = self._immediate + more
        if self._offset is None:
            return uniform(constant)
        return waves.registers[self._offset] + constant if constant else waves.registers[self._offset]

    def _base(self, waves: WaveSet) -> Value:
        return (waves.read_pair(self._descriptor) & ADDRESS_MASK) + self._scalar_offset(waves)

    def in_scratch(self, waves: WaveSet) -> MemoryLocation:
        """The lane's offset is swizzled and the scalar one is not, so that counts bytes of the whole wave."""
        lanes, base, scalar = (
            waves.shape[1],
            known(waves.read_pair(self._descriptor)),
            known(self._scalar_offset(waves)),
        )
        if self._offset is not None and self._immediate and self._has("private-range-checked"):
            is_positive = waves.registers[self._offset] >> 31 == 0  # LLVM's privateMemoryResourceIsRangeChecked
            waves.require(is_positive, waves.lanes, "a negative scratch address is out of range, whatever is added")
        if base is not None and scalar is not None:
            start, rest = divmod(base % (1 << 48) + scalar - layout.WAVE_SCRATCH, 4 * lanes)
            if not rest and 0 <= start < layout.MAX_SCRATCH:
                return MemoryLocation(Segment.SCRATCH, self._offsets(waves, 4 * start), waves.lanes)
        skipped, offsets = self._base(waves) - layout.WAVE_SCRATCH, self._offsets(waves)
        if waves.assume(skipped & ~np.uint64((1 << 32) - 4 * lanes) == 0):
            return MemoryLocation(
                Segment.SCRATCH, (skipped >> lanes.bit_length() - 1).astype(np.uint32) + offsets, waves.lanes
            )
        physical = skipped + (offsets & ~np.uint32(3)) * np.uint64(lanes) + (offsets & 3) + lane_numbers(lanes) * 4
        owners = waves.numbers * lanes + (physical >> 2 & lanes - 1).astype(np.intp)
        addresses = np.minimum(physical // (4 * lanes) * 4 + (physical & 3), 0xFFFF_FFFC).astype(np.uint32)
        return MemoryLocation(Segment.SCRATCH, addresses, waves.lanes, owners)

    def in_memory(self, waves: WaveSet) -> _Elements:
        site, has, base, offsets = self._site, self._has, self._base(waves), self._offsets(waves)
        control, flags = waves.registers[self._descriptor + 1], waves.registers[self._descriptor + 3]
        adds_lane = flags & layout.ADD_THREAD_ID != 0
        is_bound = formats.format_field(site.processor, flags) != 0
        if site.instruction.opcode.encoding == "MTBUF" or not has("gfx10-insts"):
            is_bound = is_bound | adds_lane | (site.instruction.opcode.encoding == "MTBUF")
        if site.modifier("addr64"):
            # llc makes a descriptor with no records from any 64-bit term of an address. Its top bits mean nothing to
            # the hardware, but keeping them lets a wild pointer reach the same byte as with a flat instruction.
            top = (waves.read_pair(self._descriptor) & ~ADDRESS_MASK) * (waves.registers[self._descriptor + 2] == 0)
            start = base + top + offsets + waves.read_pair(site.register("vaddr"))
            return _Elements(lambda skip: start + skip, is_bound * _UNCHECKED, is_linear=True)

        stride = control >> 16 & 0x3FFF
        if has("gfx12-insts"):
            stride = stride << (0x5320 >> (flags >> 16 & 12) & 15)  # STRIDE_SCALE: by 1, 4, 8 or 32
        elif has("gfx8-insts") and not has("gfx10-insts") and not self._is_typed:
            stride = stride | (flags >> 1 & 0xF << 14) * adds_lane  # DATA_FORMAT then has its high bits
        index = waves.registers[site.register("vaddr")] if self._indexed else uniform(0)
        if not waves.expect(~adds_lane) and not (self._indexed and has("gfx11-insts")):
            index = index + lane_numbers(waves.shape[1]) * adds_lane
        swizzled = (
            (control >> 30 != 0) & (adds_lane | bool(self._indexed)) if has("gfx11-insts") else control >> 31 != 0
        )
        room = self._room(waves, index, offsets, stride, swizzled) * is_bound
        start = base + index.astype(np.uint64) * stride + offsets
        if waves.expect(~swizzled):
            return _Elements(lambda skip: start + skip if skip else start, room, is_linear=True)

        element = np.where(control >> 30 == 3, np.uint32(16), np.uint32(4)) if has("gfx11-insts") else uniform(4)
        element = 2 << (flags >> 19 & 3) if has("swizzle-element-size") else element
        group = 8 << (flags >> 21 & 3)

        def address(skip: int) -> Value:
            within, column = offsets + skip & element - 1, index & group - 1
            rows = (index - column).astype(np.uint64) * stride + (offsets + skip - within).astype(np.uint64) * group
            return np.where(swizzled, base + rows + column * element + within, start + skip)

        return _Elements(address, room, is_linear=False)

    def _room(self, waves: WaveSet, index: Value, offsets: Value, stride: Value, swizzled: Value) -> Value:
        records, flags = waves.registers[self._descriptor + 2].astype(np.int64), waves.registers[self._descriptor + 3]
        left = records - self._scalar_offset(waves)
        if self._has("gfx10-insts"):
            select = flags >> 28 & 3  # OOB_SELECT
            if not possibly((select != 3) | swizzled):
                return left - offsets
            in_record = (index < np.where(select == 3, left, records)) * (stride.astype(np.int64) - offsets)
            if not self._has("gfx11-insts"):
                in_record = np.where(stride == 0, records - offsets, in_record)
            cases = [select == 1, select == 2, (select == 0) | swizzled & (stride != 0)]
            return np.select(
                cases, [(index < records) * _UNCHECKED, (records != 0) * _UNCHECKED, in_record], left - offsets
            )
        counts_records = stride != 0
        if self._has("gfx9-insts"):
            counts_records = counts_records & bool(self._indexed)
        elif self._has("gfx8-insts"):
            counts_records, left = counts_records & swizzled, left - index.astype(np.int64) * stride
        is_private = (flags & layout.ADD_THREAD_ID != 0) & (not self._indexed)
        if not possibly(counts_records | is_private):
            return left - offsets
        return np.where(is_private | counts_records, (is_private | (index < records)) * _UNCHECKED, left - offsets)


def _in_range(waves: WaveSet, transfer: Transfer, elements: _Elements, together: bool) -> tuple[list[Value], Value]:
    """What the access finds, and where all of it is in range. Each dword is judged alone, unless `together`."""
    address, room, is_linear = elements
    is_whole = room >= transfer.size * transfer.count
    if is_linear and not possibly(~is_whole):
        return transfer.access(waves, MemoryLocation(Segment.GLOBAL, address(0), waves.lanes)), is_whole
    if is_linear and waves.expect(is_whole | (room < transfer.size) | together | ~waves.lanes.active):
        location = MemoryLocation(Segment.GLOBAL, address(0), waves.lanes.where(is_whole))
        return [value * is_whole for value in transfer.access(waves, location)], is_whole
    found = []
    for element in range(transfer.count):
        inside = is_whole if together else room >= transfer.size * (element + 1)
        location = MemoryLocation(Segment.GLOBAL, address(4 * element), waves.lanes.where(inside))
        found += [value * inside for value in transfer.access(waves, location, element)]
    return found, is_whole


def _status_writer(site: Site) -> Action:
    """With `tfe`, one more register says whether the memory was absent, which it never is."""
    if not (site.modifier("tfe") and site.has("vdst")):
        return lambda waves: None
    register = site.register("vdst") + site.operand("vdst").dwords - 1
    return lambda waves: waves.write_active(register, uniform(0))


@defines("buffer_{make}", make=TRANSFERS)
def untyped_access(site: Site, make: Callable[[Site], Transfer]) -> Action:
    transfer, addressing, write_status = make(site), _BufferOperands(site), _status_writer(site)

    def run(waves: WaveSet) -> None:
        if addressing.is_scratch(waves):
            found = transfer.access(waves, addressing.in_scratch(waves))
        else:
            found, _ = _in_range(waves, transfer, addressing.in_memory(waves), together=False)
        if transfer.deliver:
            transfer.deliver(waves, found)
            write_status(waves)

    return run


@defines(
    "buffer_{loads}_format_{registers} tbuffer_{loads}_format_{registers}",
    loads={"load": True, "store": False},
    registers=formats.REGISTERS,
)
def typed_access(site: Site, loads: bool, registers: formats.Components) -> Action:
    """The format is the instruction's if it has one, and else the descriptor's."""
    if site.modifier("lds"):
        raise site.unsupported("into LDS")
    addressing, write_status = _BufferOperands(site, is_typed=True), _status_writer(site)
    flags_register, has_own = site.register("srsrc") + 3, site.instruction.opcode.encoding == "MTBUF"

    @cache
    def conversion(flags: int) -> formats.FormatConversion:
        return formats.FormatConversion(site, registers, *formats.chosen_format(site, None if has_own else flags))

    def run(waves: WaveSet) -> None:
        chosen = conversion(0 if has_own else waves.same(waves.registers[flags_register] & formats.FORMAT_BITS))
        elements = addressing.in_memory(waves)
        elements = elements._replace(room=elements.room * chosen.is_valid)
        found, inside = _in_range(waves, chosen.transfer(loads), elements, together=True)
        if loads:
            chosen.deliver(waves, found, inside)
            write_status(waves)

    return run
