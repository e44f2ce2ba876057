"""Scalar loads, stores and atomics."""

import numpy as np

from wavecheck.backends.amdgpu.isa.model import Kind
from wavecheck.backends.amdgpu.machine.access import MemoryLocation, Segment
from wavecheck.backends.amdgpu.machine.binding import Reader, Site, defines
from wavecheck.backends.amdgpu.machine.instructions.buffers import ADDRESS_MASK
from wavecheck.backends.amdgpu.machine.instructions.transfer import ATOMIC_SUFFIXES, DWORDS, Width, atomic, extended
from wavecheck.backends.amdgpu.machine.registers import uniform
from wavecheck.backends.amdgpu.machine.wave_set import Action, WaveSet
from wavecheck.backends.simt.faults import Fault
from wavecheck.backends.simt.memory import expand
from wavecheck.backends.simt.terms import Value

_BUFFER = {"": False, "buffer_": True}
_LOADS = {
    **DWORDS,
    "b96": Width(4, 3),
    **{f"dwordx{count}": Width(4, count) for count in (8, 16)},
    **{f"{sign}{8 * size}": Width(size, signed=sign == "i") for sign in "iu" for size in (1, 2)},
}


def _offset(site: Site) -> Reader:
    operand, immediate = site.operand("soffset"), site.modifier("offset")
    if operand.kind == Kind.IMMEDIATE:
        constant = uniform((operand.value * site.processor.smem_offsets.step + immediate) % (1 << 64), np.uint64)
        return lambda waves: constant
    register, addend = site.reader_of(operand), uniform(immediate % (1 << 64), np.uint64)
    return lambda waves: register(waves) + addend


class _ScalarAddress:
    def __init__(self, site: Site, is_buffer: bool, size: int, count: int) -> None:
        self._base, self._offset, self._is_buffer = site.register("sbase"), _offset(site), is_buffer
        self._size, self._count, self._aligned = size, count, ~np.uint64(min(size, 4) - 1)

    def locate(self, waves: WaveSet) -> MemoryLocation:
        base = waves.read_pair(self._base)
        addresses = ((base & ADDRESS_MASK if self._is_buffer else base) + self._offset(waves)) & self._aligned
        return MemoryLocation(Segment.GLOBAL, addresses, None)

    def in_range(self, waves: WaveSet) -> int:
        """How many of the elements. Each counts if it starts before the end of the buffer."""
        if not self._is_buffer:
            return self._count
        stride, records = waves.registers[self._base + 1] >> 16 & 0x3FFF, waves.registers[self._base + 2]
        end = np.maximum(stride, 1).astype(np.uint64) * records
        room = end - np.minimum(self._offset(waves) & self._aligned, end)
        if waves.assume(room > self._size * (self._count - 1)):
            return self._count
        return waves.same(np.minimum((room + self._size - 1) // self._size, self._count))


@defines("s_{is_buffer}load_{width}", is_buffer=_BUFFER, width=_LOADS)
def load(site: Site, is_buffer: bool, width: Width) -> Action:
    """What lies past the end of a buffer reads as zero."""
    addressing, target = _ScalarAddress(site, is_buffer, width.size, width.count), site.register("sdst")

    def run(waves: WaveSet) -> None:
        location, count = addressing.locate(waves), addressing.in_range(waves)
        try:
            words = waves.load(location, width.size, count) if count else []
        except Fault as error:
            words = _load_overhanging(waves, location.addresses, width.size * count, error)
        for register, word in enumerate(words + [uniform(0)] * (width.count - count), target):
            waves.write(register, word if width.size == 4 else extended(word, width.signed))

    return run


def _load_overhanging(waves: WaveSet, addresses: Value, total: int, error: Fault) -> list[Value]:
    """Compilers widen aligned scalar loads, of a byte to a dword and of three dwords to four. The excess is garbage."""
    if total < 4:
        raise error
    memory, trial_ids = waves.batch.memory, expand(waves.trial_ids, waves.numbers.shape)
    addresses = expand(addresses, waves.numbers.shape)
    data = np.tile(waves.batch.garbage(0)[:1].view(np.uint8), (len(addresses), total // 4))
    for row in range(len(addresses)):
        if row and (trial_ids[row], addresses[row]) == (trial_ids[row - 1], addresses[row - 1]):
            data[row] = data[row - 1]
            continue
        needed = total if addresses.item(row) % total else total // 2 + 1 if total > 4 else 1
        for size in range(total, needed - 1, -1):
            try:
                data[row, :size] = np.concatenate(memory.load(trial_ids[row], addresses[row], 1, size))
                break
            except Fault:
                continue
        else:
            raise Fault(error.kind, error.message, row)
    return list(data.view(np.uint32).T[:, :, None])


@defines("s_{is_buffer}store_{width}", is_buffer=_BUFFER, width=DWORDS)
def store(site: Site, is_buffer: bool, width: Width) -> Action:
    addressing, first = _ScalarAddress(site, is_buffer, 4, width.count), site.register("sdata")

    def run(waves: WaveSet) -> None:
        if count := addressing.in_range(waves):
            waves.store(addressing.locate(waves), [waves.registers[first + index] for index in range(count)])

    return run


@defines("s_{is_buffer}atomic_{kind}", is_buffer=_BUFFER, kind=ATOMIC_SUFFIXES)
def update(site: Site, is_buffer: bool, kind: tuple[str, int]) -> Action:
    transfer, data = atomic(site, *kind, slot="sdata"), site.register("sdata")
    addressing, zero = _ScalarAddress(site, is_buffer, transfer.size, 1), np.zeros((1, 1), f"u{transfer.size}")

    def run(waves: WaveSet) -> None:
        (old,) = transfer.access(waves, addressing.locate(waves)) if addressing.in_range(waves) else [zero]
        if transfer.deliver:
            waves.write(data, old)

    return run
