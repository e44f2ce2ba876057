"""Cuts the program into blocks of straight-line code, as execution reaches them."""

from typing import NamedTuple

import numpy as np

from wavecheck.backends.errors import Unsupported
from wavecheck.backends.mc.link import Image
from wavecheck.backends.simt.masks import Array
from wavecheck.backends.vortex.isa.names import CSR_NUMBERS, SP
from wavecheck.backends.vortex.isa.opcodes import STANDARD, Instruction, decode
from wavecheck.backends.vortex.isa.printer import format_instruction
from wavecheck.backends.vortex.machine.binding import Binder, Compute, Transfer, register_in
from wavecheck.backends.vortex.machine.dialect import Dialect, illegal
from wavecheck.backends.vortex.machine.stacks import Move, Stacks, classify
from wavecheck.backends.vortex.machine.state import DISCARD, Registers, Warp

_LONGEST_BLOCK = 64
_HOST_CALLS = 0x70000000  # where the 2020 simulator served file requests


class Step(NamedTuple):
    compute: Compute
    destination: int
    address: int


class Block(NamedTuple):
    steps: list[Step]
    transfer: Transfer | None
    length: int  # in instructions
    end: int  # the address after it


def reads_float_flags(image: Image) -> bool:
    """Whether any instruction can see `fflags`. They cost much to keep, and few programs look."""
    for segment in image.segments:
        if segment.executable:
            words = np.frombuffer(segment.data, "<u4", len(segment.data) // 4)
            numbers = words[words & 0x7F == STANDARD["ecall"].word & 0x7F] >> 20
            if np.isin(numbers, (CSR_NUMBERS["fflags"], CSR_NUMBERS["fcsr"])).any():
                return True
    return False


class Code:
    def __init__(self, image: Image, dialect: Dialect) -> None:
        self.blocks: dict[int, Block] = {}
        self.image, self._dialect = image, dialect
        self._stacks = Stacks(dialect.shape)
        self._binder = Binder(dialect, self._stacks, reads_float_flags(image))

    def holds(self, address: int) -> bool:
        segment = self.image.segment_at(address)
        return bool(segment and segment.executable and address % 4 == 0 and address + 4 <= segment.end)

    def _word(self, address: int) -> int:
        return int.from_bytes(self._dialect.cores[0].memory.read(address, 4), "little")

    def instruction(self, address: int) -> Instruction | None:
        return decode(self._word(address))

    def text(self, address: int) -> str:
        """The instruction at an address, as in `main+0x1c: ret`."""
        text = f".word {self._word(address):#010x}"
        if instruction := self.instruction(address):
            distances = instruction.operands.keys() & {"near", "far"}
            targets = {field: self.image.label(address + instruction.operands[field]) for field in distances}
            text = format_instruction(instruction, hex, targets).replace("\t", " ")
        return f"{self.image.label(address)}: {text}"

    def block(self, start: int) -> Block:
        """Bind the block that starts at an address, and keep it."""
        if not self.holds(start):
            if start == _HOST_CALLS and self._dialect.name == "vortex1":
                raise Unsupported(f"the simulator's host calls, at {start:#x}, are not supported")
            illegal(f"execution goes on at {start:#x}, where the program has no instruction")
        steps: list[Step] = []
        address, previous, transfer = start, None, None
        while transfer is None and len(steps) < _LONGEST_BLOCK and self.holds(address):
            instruction = self.instruction(address)
            compute = instruction and self._binder.compute(instruction, address)
            if instruction and compute:
                steps.append(self._step(compute, instruction, previous, address))
            else:
                transfer = self._transfer(instruction, address)
            address, previous = address + 4, instruction
            if instruction and instruction.operands.get("csr") in self._dialect.counters:
                break  # instructions are counted a block at a time
        block = self.blocks[start] = Block(steps, transfer, (address - start) // 4, address)
        return block

    def _step(self, compute: Compute, instruction: Instruction, previous: Instruction | None, address: int) -> Step:
        operands = instruction.operands
        destination = register_in(operands, "d") if operands.keys() & {"rd", "fd"} else 0
        if destination == SP:
            compute = self._watch_stack(compute, classify(instruction, previous))
        return Step(compute, destination or DISCARD, address)

    def _watch_stack(self, compute: Compute, move: Move) -> Compute:
        def watched(warp: Warp, registers: Registers) -> Array:
            new = compute(warp, registers)
            self._stacks.move(warp, move, new)
            return new

        return watched

    def _transfer(self, instruction: Instruction | None, address: int) -> Transfer:
        if instruction is None:
            return lambda warp: illegal(f"{self._word(address):#010x} is not an RV32IMF or Vortex instruction")
        if instruction.opcode.name == "fence.i":
            return lambda warp: self.blocks.clear()
        return self._binder.transfer(instruction, address)
