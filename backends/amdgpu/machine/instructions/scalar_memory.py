"""Scalar loads, stores and atomics."""

import numpy as np

from wavecheck.backends.amdgpu.isa.model import Kind
from wavecheck.backends.amdgpu.machine.binding import Reader, Site, binds
from wavecheck.backends.amdgpu.machine.instructions.transfer import atomic_transfer
from wavecheck.backends.amdgpu.machine.registers import uniform
from wavecheck.backends.amdgpu.machine.wave_set import Action, WaveSet
from wavecheck.backends.simt import atomics
from wavecheck.backends.simt.faults import Fault
from wavecheck.backends.simt.masks import Array
from wavecheck.backends.simt.memory import AccessKind, expand

_DWORD_ALIGNED = ~np.uint64(3)


def _offset(site: Site) -> Reader:
    operand, immediate = site.operand("soffset"), site.modifier("offset")
    if operand.kind == Kind.IMMEDIATE:
        constant = uniform((operand.value + immediate) % (1 << 64), np.uint64)
        return lambda waves: constant
    register, addend = site.reader_of(operand), uniform(immediate % (1 << 64), np.uint64)
    return lambda waves: register(waves) + addend


def _address(site: Site, is_buffer: bool) -> Reader:
    base, offset = site.register("sbase"), _offset(site)
    if is_buffer:
        return lambda waves: ((waves.read_pair(base) & (1 << 48) - 1) + offset(waves)) & _DWORD_ALIGNED
    return lambda waves: (waves.read_pair(base) + offset(waves)) & _DWORD_ALIGNED


@binds(r"s_load_dword(?:x(\d+))?")
def load(site: Site, dwords: str | None) -> Action:
    address, count = _address(site, is_buffer=False), int(dwords or 1)
    target = site.register("sdst")

    def run(waves: WaveSet) -> None:
        addresses = address(waves)
        waves.record(AccessKind.LOAD, waves.batch.memory, addresses, None, 4 * count)
        try:
            words = waves.batch.memory.load(waves.trial_ids, addresses, 4, count)
        except Fault as error:
            words = _load_overhanging(waves, addresses, count, error)
        for register, word in enumerate(words, target):
            waves.write(register, word)

    return run


def _load_overhanging(waves: WaveSet, addresses: Array, count: int, error: Fault) -> list[Array]:
    """Compilers widen aligned scalar loads, of a byte to a dword and of three dwords to four. The excess is garbage."""
    memory, trial_ids = waves.batch.memory, expand(waves.trial_ids, waves.numbers.shape)
    addresses = expand(addresses, waves.numbers.shape)
    data = np.tile(waves.batch.garbage(0)[:1].view(np.uint8), (len(addresses), count))
    for row in range(len(addresses)):
        if row and (trial_ids[row], addresses[row]) == (trial_ids[row - 1], addresses[row - 1]):
            data[row] = data[row - 1]
            continue
        needed = 4 * count if addresses.item(row) % (4 * count) else 2 * count + 1 if count > 1 else 1
        for size in range(4 * count, needed - 1, -1):
            try:
                data[row, :size] = np.concatenate(memory.load(trial_ids[row], addresses[row], 1, size))
                break
            except Fault:
                continue
        else:
            raise Fault(error.kind, error.message, row)
    return list(data.view(np.uint32).T[:, :, None])


@binds(r"s_buffer_load_dword(?:x(\d+))?")
def load_from_buffer(site: Site, dwords: str | None) -> Action:
    """Dwords past the end of the buffer read as zero."""
    address, count = _address(site, is_buffer=True), int(dwords or 1)
    target = site.register("sdst")
    steps = np.arange(0, 4 * count, 4, dtype=np.uint64)
    is_inside = _in_buffer(site, steps + 1)

    def run(waves: WaveSet) -> None:
        shape = (waves.shape[0], count)
        inside = expand(is_inside(waves), shape)
        words = np.zeros(shape, np.uint32)
        if inside.any():
            trial_ids, addresses = expand(waves.trial_ids, shape)[inside], expand(address(waves) + steps, shape)[inside]
            try:
                words[inside] = waves.batch.memory.load(trial_ids, addresses, 4)[0]
            except Fault as error:
                raise Fault(error.kind, error.message, int(inside.nonzero()[0][error.index or 0])) from None
        for index in range(count):
            waves.write(target + index, words[:, index : index + 1])

    return run


def _in_buffer(site: Site, size: int | Array) -> Reader:
    """Whether `size` bytes at the offset are in range."""
    offset, descriptor = _offset(site), site.register("sbase")

    def is_inside(waves: WaveSet) -> Array:
        stride, records = waves.registers[descriptor + 1] >> 16 & 0x3FFF, waves.registers[descriptor + 2]
        return np.asarray(offset(waves) + size <= np.maximum(stride, 1).astype(np.uint64) * records)

    return is_inside


@binds(r"s_(buffer_)?store_dword(?:x(\d+))?")
def store(site: Site, buffer: str | None, dwords: str | None) -> Action:
    address, first, count = _address(site, bool(buffer)), site.register("sdata"), int(dwords or 1)
    ranges = [_in_buffer(site, 4 * index + 4) for index in range(count)]

    def run(waves: WaveSet) -> None:
        inside = sum(waves.same(is_inside(waves)) for is_inside in ranges) if buffer else count
        words = [waves.registers[first + index] for index in range(inside)]
        if words:
            waves.record(AccessKind.STORE, waves.batch.memory, address(waves), None, 4 * inside, words)
            waves.batch.memory.store(waves.trial_ids, expand(address(waves), waves.numbers.shape), words)

    return run


@binds(r"s_(buffer_)?atomic_([a-z]+)(_x2)?")
def update(site: Site, buffer: str | None, name: str, wide: str | None) -> Action:
    address, data, size = _address(site, bool(buffer)), site.register("sdata"), 8 if wide else 4
    transfer = atomic_transfer(site, name, size, [data + size // 4, data] if name == "cmpswap" else [data], data)

    def run(waves: WaveSet) -> None:
        assert transfer.atomic
        addresses, operands = expand(address(waves), waves.numbers.shape), [read(waves) for read in transfer.data]
        old = np.zeros_like(operands[0])
        if not buffer or waves.same(_in_buffer(site, size)(waves)):
            waves.record(AccessKind.ATOMIC, waves.batch.memory, addresses, None, size, operands)
            old = atomics.apply(waves.batch.memory, waves.trial_ids, addresses, transfer.atomic, operands)
        if site.modifier("glc"):
            waves.write(data, old)

    return run
