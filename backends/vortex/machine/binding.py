"""Binds a decoded instruction to a function, once, so that running it decides nothing again."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from wavecheck.backends.simt.display import format_ranges
from wavecheck.backends.simt.faults import Fault, FaultKind
from wavecheck.backends.simt.masks import Array
from wavecheck.backends.simt.memory import UNSIGNED
from wavecheck.backends.simt.terms import Value
from wavecheck.backends.vortex.isa.names import DYNAMIC_ROUNDING
from wavecheck.backends.vortex.isa.opcodes import Instruction
from wavecheck.backends.vortex.machine import floating, integer
from wavecheck.backends.vortex.machine.dialect import Dialect, illegal
from wavecheck.backends.vortex.machine.stacks import Stacks
from wavecheck.backends.vortex.machine.state import FIRST_FLOAT, Registers, Warp, splat

Compute = Callable[[Warp, Registers], Array]  # gives the destination's new value, in every thread
Transfer = Callable[[Warp], None]  # ends a block; the warp's pc is already past it

LOADS = {"lb": "i1", "lh": "i2", "lw": "u4", "lbu": "u1", "lhu": "u2", "flw": "u4"}
STORES = {"sb": 1, "sh": 2, "sw": 4, "fsw": 4}
_NO_EFFECT = ("fence", "fence.tso", "wfi")
_WORD = 0xFFFFFFFF


def register_in(operands: dict[str, int], field: str) -> int:
    """The place in a warp's list of the register in `rd` or `fd`, say, given `d`."""
    return operands[f"r{field}"] if f"r{field}" in operands else FIRST_FLOAT + operands[f"f{field}"]


class Binder:
    def __init__(self, dialect: Dialect, stacks: Stacks, float_flags_are_read: bool) -> None:
        self._dialect, self._stacks, self._float_flags_are_read = dialect, stacks, float_flags_are_read
        self._constant = partial(splat, threads=dialect.shape.threads)

    def compute(self, instruction: Instruction, address: int) -> Compute | None:
        """None for an instruction that is a `Transfer`."""
        name, operands = instruction.opcode.name, instruction.operands
        if name in integer.OPERATIONS:
            return self._arithmetic(integer.OPERATIONS[name], operands)
        if name in ("lui", "auipc"):
            value = self._constant((operands["upper"] << 12) + address * (name == "auipc"))
            return lambda warp, registers: value
        if name in LOADS:
            return self._load(np.dtype(LOADS[name]), operands)
        if name in STORES:
            return self._store(STORES[name], operands)
        if name in floating.OPERATIONS:
            return self._floating(floating.OPERATIONS[name], operands)
        if "csr" in operands:
            return partial(self._access_csr, name[4], operands)
        return (lambda warp, registers: registers[0]) if name in _NO_EFFECT else None

    def _arithmetic(self, operation: integer.Binary, operands: dict[str, int]) -> Compute:
        left = operands["rs1"]
        if "rs2" in operands:
            right = operands["rs2"]
            return lambda warp, registers: operation(registers[left], registers[right])
        constant = self._constant(operands.get("imm", operands.get("shift", 0)))
        return lambda warp, registers: operation(registers[left], constant)

    def _load(self, dtype: np.dtype[Any], operands: dict[str, int]) -> Compute:
        base, offset, size = operands["rs1"], operands["imm"], dtype.itemsize
        offsets = self._constant(offset)

        def load(warp: Warp, registers: Registers) -> Array:
            addresses, mask = registers[base] + offsets if offset else registers[base], warp.mask
            values = warp.core.memory.load(addresses if mask.full else addresses.take(mask.stand_ins), size)
            return values if size == 4 else values.view(dtype).astype(np.uint32)

        return load

    def _store(self, size: int, operands: dict[str, int]) -> Compute:
        base, offset, source = operands["rs1"], self._constant(operands["offset"]), register_in(operands, "s2")

        def store(warp: Warp, registers: Registers) -> Array:
            addresses, values, mask = registers[base] + offset, registers[source], warp.mask
            if not mask.full:
                addresses, values = addresses.take(mask.stand_ins), values.take(mask.stand_ins)
            if not warp.core.memory.try_store(addresses, values, size):
                self._store_slowly(warp, addresses, values.astype(UNSIGNED[size]))
            return values

        return store

    def _store_slowly(self, warp: Warp, addresses: Array, values: Array) -> None:
        to_device = partial(self._dialect.store_to_device, warp, size=values.itemsize)
        active = np.flatnonzero(warp.mask.lanes).tolist()
        plain = [thread for thread in active if not to_device(thread, int(addresses[thread]), int(values[thread]))]
        warp.core.memory.store(addresses[plain], values[plain])

    def _floating(self, operation: floating.Operation, operands: dict[str, int]) -> Compute:
        sources = [register_in(operands, field[1:]) for field in operands if field[1] == "s"]
        written = operands.get("rm", 0)
        compute, exceptions = operation.compute, operation.exceptions if self._float_flags_are_read else None

        def run(warp: Warp, registers: Registers) -> Value:
            mode = warp.fcsr >> 5 if written == DYNAMIC_ROUNDING else written
            if mode >= len(floating.ROUNDINGS):
                illegal(f"frm holds {mode}, which is no rounding mode")
            values, rounding = [registers[source].view(np.float32) for source in sources], floating.ROUNDINGS[mode]
            if exceptions:
                warp.fcsr |= int(np.bitwise_or.reduce(exceptions(*values, rounding=rounding)[warp.mask.lanes]))
            return compute(*values, rounding=rounding)

        return run

    def _access_csr(self, action: str, operands: dict[str, int], warp: Warp, registers: Registers) -> Array:
        dialect, number = self._dialect, operands["csr"]
        old = dialect.read_csr(warp, number)
        if action == "w" or operands.get("small") or operands.get("rs1"):
            value = operands["small"] if "small" in operands else dialect.uniform(warp, operands["rs1"])
            before = int(old[dialect.leader(warp)])
            dialect.write_csr(warp, number, {"w": value, "s": before | value, "c": before & ~value}[action])
        return old

    def transfer(self, instruction: Instruction, address: int) -> Transfer:
        opcode, operands = instruction
        if opcode.name in integer.CONDITIONS:
            return _branch(integer.CONDITIONS[opcode.name], operands, address + operands["near"] & _WORD)
        if opcode.name in ("jal", "jalr"):
            return self._jump(operands, address)
        if opcode.dialect not in ("", self._dialect.name):
            return lambda warp: illegal(f"this is a {opcode.dialect} instruction, and -mcpu is {self._dialect.name}")
        if opcode.name in self._dialect.instructions:
            return partial(self._dialect.instructions[opcode.name], **operands)
        return lambda warp: illegal(f"Vortex does not execute {opcode.name}")

    def _jump(self, operands: dict[str, int], address: int) -> Transfer:
        link, way_back, uniform = operands["rd"], self._constant(address + 4), self._dialect.uniform
        base, offset = operands.get("rs1"), operands["imm"] if "rs1" in operands else address + operands["far"]

        def jump(warp: Warp) -> None:
            warp.pc = (offset + uniform(warp, base) if base else offset) & _WORD - 1
            if link:
                warp.write(link, way_back)
                self._stacks.end_set_up(warp)

        return jump


def _branch(condition: integer.Binary, operands: dict[str, int], target: int) -> Transfer:
    left, right = operands["rs1"], operands["rs2"]

    def branch(warp: Warp) -> None:
        registers, mask = warp.registers, warp.mask
        taken = condition(registers[left], registers[right])
        if not mask.full:
            taken &= mask.lanes
        if count := np.count_nonzero(taken):
            if count != mask.bits.bit_count():
                raise _divergence(taken, mask.lanes & ~taken)
            warp.pc = target

    return branch


def _divergence(taken: Array, staying: Array) -> Fault:
    takers, stayers = (format_ranges(np.flatnonzero(lanes).tolist()) for lanes in (taken, staying))
    message = f"divergent branch with no split: taken in threads {takers}, and not in {stayers}"
    return Fault(FaultKind.DIVERGENCE, message, int(max(taken.argmax(), staying.argmax())))
