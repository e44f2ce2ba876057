"""Scalar loads, stores and atomics."""

import numpy as np

from wavecheck.backends.amdgpu.isa.model import Kind
from wavecheck.backends.amdgpu.machine.binding import Reader, Site, binds
from wavecheck.backends.amdgpu.machine.cohort import Action, Cohort, WaveFault
from wavecheck.backends.amdgpu.machine.instructions.transfer import atomic_transfer
from wavecheck.backends.amdgpu.machine.registers import uniform
from wavecheck.backends.amdgpu.machine.scoreboard import Queue
from wavecheck.backends.simt import atomics
from wavecheck.backends.simt.faults import BadAccess
from wavecheck.backends.simt.masks import Array
from wavecheck.backends.simt.memory import expand

_DWORD_ALIGNED = ~np.uint64(3)


def _offset(site: Site) -> Reader:
    operand, immediate = site.operand("soffset"), site.modifier("offset")
    if operand.kind == Kind.IMMEDIATE:
        constant = uniform((operand.value + immediate) % (1 << 64), np.uint64)
        return lambda cohort: constant
    register, addend = site.reader_of(operand), uniform(immediate % (1 << 64), np.uint64)
    return lambda cohort: register(cohort) + addend


def _address(site: Site, is_buffer: bool) -> Reader:
    base, offset = site.register("sbase"), _offset(site)
    if is_buffer:
        return lambda cohort: ((cohort.read_pair(base) & (1 << 48) - 1) + offset(cohort)) & _DWORD_ALIGNED
    return lambda cohort: (cohort.read_pair(base) + offset(cohort)) & _DWORD_ALIGNED


def _fault(error: BadAccess) -> WaveFault:
    return WaveFault(error.kind, error.message, error.index)


@binds(r"s_load_dword(?:x(\d+))?")
def load(site: Site, dwords: str | None) -> Action:
    address, count = _address(site, is_buffer=False), int(dwords or 1)
    target, written = site.register("sdst"), site.register_set("sdst")

    def run(cohort: Cohort) -> None:
        addresses = address(cohort)
        try:
            words = cohort.batch.memory.load(cohort.worlds, addresses, 4, count)
        except BadAccess as error:
            words = _load_overhanging(cohort, addresses, count, error)
        for register, word in enumerate(words, target):
            cohort.write(register, word)
        cohort.issue(Queue.SCALAR, written)

    return run


def _load_overhanging(cohort: Cohort, addresses: Array, count: int, error: BadAccess) -> list[Array]:
    """Compilers widen aligned scalar loads, of a byte to a dword and of three dwords to four. The excess is garbage."""
    memory, worlds = cohort.batch.memory, expand(cohort.worlds, cohort.waves.shape)
    addresses = expand(addresses, cohort.waves.shape)
    data = np.tile(cohort.batch.garbage(0)[:1].view(np.uint8), (len(addresses), count))
    for row in range(len(addresses)):
        if row and (worlds[row], addresses[row]) == (worlds[row - 1], addresses[row - 1]):
            data[row] = data[row - 1]
            continue
        needed = 4 * count if addresses.item(row) % (4 * count) else 2 * count + 1 if count > 1 else 1
        for size in range(4 * count, needed - 1, -1):
            try:
                data[row, :size] = np.concatenate(memory.load(worlds[row], addresses[row], 1, size))
                break
            except BadAccess:
                continue
        else:
            raise WaveFault(error.kind, error.message, row)
    return list(data.view(np.uint32).T[:, :, None])


@binds(r"s_buffer_load_dword(?:x(\d+))?")
def load_from_buffer(site: Site, dwords: str | None) -> Action:
    """Dwords past the end of the buffer read as zero."""
    address, count = _address(site, is_buffer=True), int(dwords or 1)
    target, written = site.register("sdst"), site.register_set("sdst")
    steps = np.arange(0, 4 * count, 4, dtype=np.uint64)
    is_inside = _in_buffer(site, steps + 1)

    def run(cohort: Cohort) -> None:
        shape = (cohort.shape[0], count)
        inside = expand(is_inside(cohort), shape)
        words = np.zeros(shape, np.uint32)
        if inside.any():
            worlds, addresses = expand(cohort.worlds, shape)[inside], expand(address(cohort) + steps, shape)[inside]
            try:
                words[inside] = cohort.batch.memory.load(worlds, addresses, 4)[0]
            except BadAccess as error:
                raise WaveFault(error.kind, error.message, int(inside.nonzero()[0][error.index])) from None
        for index in range(count):
            cohort.write(target + index, words[:, index : index + 1])
        cohort.issue(Queue.SCALAR, written)

    return run


def _in_buffer(site: Site, size: int | Array) -> Reader:
    """Whether `size` bytes at the offset are in range."""
    offset, descriptor = _offset(site), site.register("sbase")

    def is_inside(cohort: Cohort) -> Array:
        stride, records = cohort.registers[descriptor + 1] >> 16 & 0x3FFF, cohort.registers[descriptor + 2]
        return np.asarray(offset(cohort) + size <= np.maximum(stride, 1).astype(np.uint64) * records)

    return is_inside


@binds(r"s_(buffer_)?store_dword(?:x(\d+))?")
def store(site: Site, buffer: str | None, dwords: str | None) -> Action:
    address, first, count = _address(site, bool(buffer)), site.register("sdata"), int(dwords or 1)
    ranges = [_in_buffer(site, 4 * index + 4) for index in range(count)]

    def run(cohort: Cohort) -> None:
        inside = sum(cohort.same(is_inside(cohort)) for is_inside in ranges) if buffer else count
        words = [cohort.registers[first + index] for index in range(inside)]
        try:
            if words:
                cohort.batch.memory.store(cohort.worlds, expand(address(cohort), cohort.waves.shape), words)
        except BadAccess as error:
            raise _fault(error) from None

    return run


@binds(r"s_(buffer_)?atomic_([a-z]+)(_x2)?")
def update(site: Site, buffer: str | None, name: str, wide: str | None) -> Action:
    address, data, size = _address(site, bool(buffer)), site.register("sdata"), 8 if wide else 4
    transfer = atomic_transfer(site, name, size, [data + size // 4, data] if name == "cmpswap" else [data], data)

    def run(cohort: Cohort) -> None:
        assert transfer.atomic
        addresses, operands = expand(address(cohort), cohort.waves.shape), [read(cohort) for read in transfer.data]
        old = np.zeros_like(operands[0])
        try:
            if not buffer or cohort.same(_in_buffer(site, size)(cohort)):
                old = atomics.apply(cohort.batch.memory, cohort.worlds, addresses, transfer.atomic, operands)
        except BadAccess as error:
            raise _fault(error) from None
        if site.modifier("glc"):
            cohort.write(data, old)
            cohort.issue(Queue.SCALAR, transfer.written)

    return run
