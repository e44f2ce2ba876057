"""What a vector memory or LDS instruction does at its addresses, whichever space they lie in."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from wavecheck.backends.amdgpu.machine.binding import Reader, Site
from wavecheck.backends.amdgpu.machine.lanes import LaneMask
from wavecheck.backends.amdgpu.machine.register_file import join, split
from wavecheck.backends.amdgpu.machine.wave_set import WaveSet
from wavecheck.backends.simt import atomics, floats
from wavecheck.backends.simt.atomics import Atomic
from wavecheck.backends.simt.buffers import Buffers
from wavecheck.backends.simt.faults import Fault
from wavecheck.backends.simt.masks import Array
from wavecheck.backends.simt.memory import UNSIGNED, AccessKind, Memory, expand
from wavecheck.backends.simt.segments import Segments

_PLAIN_MEMORIES = (Buffers, Segments)  # a load leaves no trace in these


class Target(NamedTuple):
    """The accesses that some lanes make to one memory. The arrays have all lanes."""

    memory: Memory
    owners: Array
    addresses: Array
    lanes: LaneMask


@dataclass(frozen=True)
class Transfer:
    kind: AccessKind
    size: int  # bytes in an element
    count: int = 1
    data: Sequence[Reader] = ()  # each element of a store, or each operand of an atomic
    atomic: Atomic | None = None
    destination: int | None = None  # the first register that gets the result
    signed: bool = False
    half: int | None = None  # of the register, for a d16 load

    def perform(self, waves: WaveSet, target: Target) -> list[Array]:
        """Access memory, and return the registers' worth that it gives, in the form of `LaneMask.take`."""
        memory, owners, addresses, lanes = target
        if lanes.empty:
            return []
        values = [read(waves) for read in self.data]
        waves.record(self.kind, memory, addresses, lanes, self.size * self.count, values)
        owners, addresses, data = lanes.take(owners), lanes.take(addresses), [lanes.take(each) for each in values]
        if self.atomic:
            addresses = expand(addresses, lanes.shape if lanes.full else lanes.indices.shape)
        try:
            if self.atomic:
                old = atomics.apply(memory, owners, addresses, self.atomic, data, self.destination is not None)
                return [old] if self.size == 4 else [half.reshape(old.shape) for half in split(old.reshape(1, -1))]
            if self.kind is AccessKind.LOAD:
                return memory.load(owners, addresses, self.size, self.count)
            memory.store(owners, addresses, data)
        except Fault as error:
            row, lane = lanes.locate(error.index or 0, np.broadcast(owners, addresses, *data).shape)
            raise Fault(error.kind, error.message, row, lane) from None
        return []

    def complete(self, waves: WaveSet, target: Target) -> None:
        """As `run`, for one target whose lanes are those of EXEC."""
        values = self.load_all_lanes(waves, target)
        if values is None:
            self.deliver(waves, target.lanes, self.perform(waves, target))
        else:
            self.deliver_active(waves, values)

    def load_all_lanes(self, waves: WaveSet, target: Target) -> list[Array] | None:
        """Inactive lanes often hold valid addresses too, and then it is quicker not to leave them out."""
        memory, owners, addresses, lanes = target
        if self.kind is not AccessKind.LOAD or self.half is not None or not isinstance(memory, _PLAIN_MEMORIES):
            return None
        values = None if not lanes.full and lanes.sparse else memory.try_load(owners, addresses, self.size, self.count)
        if values:
            waves.record(self.kind, memory, addresses, lanes, self.size * self.count)
        return values

    def deliver_active(self, waves: WaveSet, values: list[Array]) -> None:
        """Write what `load_all_lanes` gave."""
        assert self.destination is not None
        for register, value in enumerate(values, self.destination):
            waves.write_active(register, value if self.size == 4 else self._extend(value))

    def _extend(self, value: Array) -> Array:
        return (value.view(f"i{self.size}") if self.signed else value).astype(np.uint32)

    def deliver(self, waves: WaveSet, lanes: LaneMask, values: list[Array]) -> None:
        if self.destination is None:
            return
        registers = waves.registers
        for register, value in enumerate(values, self.destination):
            if self.size < 4:
                value = self._extend(value)
            if self.half is not None:
                shift = 16 * self.half
                kept = 0 if waves.batch.processor.sramecc else 0xFFFF_0000 >> shift  # ECC covers whole dwords
                value = (value & 0xFFFF) << shift | lanes.take(registers[register]) & kept
            registers[register] = value if lanes.full else lanes.put(value, registers[register])

    def element(self, index: int) -> "Transfer":
        if self.count == 1:
            return self
        destination = None if self.destination is None else self.destination + index
        return replace(self, count=1, data=self.data[index : index + 1], destination=destination)

    def run(self, waves: WaveSet, targets: Sequence[Target]) -> None:
        """No register changes until every access has succeeded."""
        results = [self.perform(waves, target) for target in targets]
        for target, values in zip(targets, results, strict=True):
            self.deliver(waves, target.lanes, values)


_WIDTH = re.compile(r"(?:([us]?)(byte|short)|dword(?:x(\d))?|([biu])(\d+))(?:_d16)?(?:_hi)?")


def plain_transfer(site: Site, kind: AccessKind, width: str, slot: str, first_dword: int = 0) -> Transfer:
    """A load to, or a store from, the registers in `slot`. `width` ends a mnemonic: `sbyte_d16`, `dwordx2`, `b96`."""
    if not (_WIDTH.fullmatch(width) and site.has(slot)):
        raise site.unsupported()
    first, half = site.register(slot) + first_dword, int(width.endswith("_hi") or bool(site.operand(slot).half))
    load = load_transfer(site, width, first, half if "_d16" in width else None)
    if kind is AccessKind.LOAD:
        return load
    data = [_store_data(first + element, load.size, half) for element in range(load.count)]
    return Transfer(kind, load.size, load.count, data)


def load_transfer(site: Site, width: str, first: int, half: int | None = None) -> Transfer:
    match = _WIDTH.fullmatch(width)
    if match is None:
        raise site.unsupported()
    sign, narrow, dwords, letter, bits = match.groups()
    total = int(bits) // 8 if bits else {"byte": 1, "short": 2}[narrow] if narrow else 4 * int(dwords or 1)
    size, count, signed = min(total, 4), max(total // 4, 1), sign == "s" or letter == "i"
    return Transfer(AccessKind.LOAD, size, count, destination=first, signed=signed, half=half)


def _store_data(register: int, size: int, half: int) -> Reader:
    if size == 4:
        return lambda waves: waves.registers[register]
    return lambda waves: (waves.registers[register] >> 16 * half).astype(UNSIGNED[size])


def atomic_transfer(site: Site, name: str, size: int, operands: Sequence[int], destination: int | None) -> Transfer:
    """`operands` are the first registers of each, in the order that the entry of `ATOMICS` takes them."""
    if name not in ATOMICS:
        raise site.unsupported()
    data = [_atomic_data(register, size) for register in operands]
    return Transfer(AccessKind.ATOMIC, size, 1, data, ATOMICS[name], destination)


def _atomic_data(register: int, size: int) -> Reader:
    if size == 4:
        return lambda waves: waves.registers[register]
    return lambda waves: join(waves.registers[register], waves.registers[register + 1])


def _on_halves(add: Callable[[Array, Array], Array]) -> Atomic:
    def combine(old: Array, addend: Array) -> Array:
        low, high = (add((old >> shift).astype(np.uint16), (addend >> shift).astype(np.uint16)) for shift in (0, 16))
        return np.asarray(low | high.astype(np.uint32) << 16)

    return Atomic(combine)


ATOMICS = {
    "add": atomics.ADD,
    "sub": atomics.SUBTRACT,
    "rsub": Atomic(lambda old, value: value - old),
    "csub": Atomic(lambda old, value: old - np.minimum(old, value)),
    "inc": atomics.INCREMENT,
    "dec": atomics.DECREMENT,
    "wrap": Atomic(lambda old, step, span: np.where(old >= step, old - step, old + span)),
    "and": atomics.AND,
    "or": atomics.OR,
    "xor": atomics.XOR,
    "mskor": Atomic(lambda old, mask, bits: old & ~mask | bits),
    "smin": atomics.SIGNED_MIN,
    "smax": atomics.SIGNED_MAX,
    "umin": atomics.UNSIGNED_MIN,
    "umax": atomics.UNSIGNED_MAX,
    "swap": atomics.SWAP,
    "cmpswap": atomics.COMPARE_AND_SWAP,
    "fcmpswap": Atomic(atomics.COMPARE_AND_SWAP.combine, "f"),
    "fadd": atomics.FLOAT_ADD,
    "fmin": Atomic(floats.minimum_number, "f", associative=True),
    "fmax": Atomic(floats.maximum_number, "f", associative=True),
    "pk_add_f16": _on_halves(lambda a, b: floats.to_bits(a.view(np.float16) + b.view(np.float16))),
    "pk_add_bf16": _on_halves(lambda a, b: floats.to_bfloat16(floats.from_bfloat16(a) + floats.from_bfloat16(b))),
}
