"""What `--trace` and `--dump` print."""

from collections.abc import Iterator
from functools import cache
from itertools import pairwise

import numpy as np

from wavecheck.backends.mc.link import Image
from wavecheck.backends.mc.objects import SymbolType
from wavecheck.backends.simt.display import format_lanes, format_memory
from wavecheck.backends.simt.program import Settings
from wavecheck.backends.simt.trace import Tracer, at_line
from wavecheck.backends.vortex.isa.names import FLOAT_NAMES, INTEGER_NAMES
from wavecheck.backends.vortex.machine.binding import STORES, register_in
from wavecheck.backends.vortex.machine.code import Block, Code
from wavecheck.backends.vortex.machine.dialect import Dialect
from wavecheck.backends.vortex.machine.memory import PAGE_BITS, PAGE_BYTES, PageTable
from wavecheck.backends.vortex.machine.state import Registers, Warp

_NAMES = (*INTEGER_NAMES, *FLOAT_NAMES)


def _registers(warp: Warp, before: Registers, seed: int) -> Iterator[str]:
    """Those that have changed. A thread that still holds its garbage shows as `?`."""
    first = warp.first_values(seed)
    for name, value, old, garbage in zip(_NAMES, warp.registers, before, first, strict=False):
        if value is not old and (value != old).any():
            yield f"{name} = {format_lanes(value, value != garbage)}"


class WarpTracer(Tracer):
    def __init__(self, code: Code, settings: Settings) -> None:
        super().__init__(settings.print)
        self._seed = settings.seed
        self._look_up = cache(
            lambda address: (at_line(code.image.place_of(address), code.text(address)), code.instruction(address))
        )

    def execute(self, warp: Warp, block: Block, address: int) -> None:
        """Run one instruction of a block, and print it with what it changed."""
        text, instruction = self._look_up(address)
        before, mask = list(warp.registers), warp.mask
        index, warp.pc = block.length - (block.end - address) // 4, address + 4
        if index < len(block.steps):
            compute, destination, _ = block.steps[index]
            warp.write(destination, compute(warp, warp.registers))
        elif block.transfer:
            block.transfer(warp)
        effects = list(_registers(warp, before, self._seed))
        if instruction and instruction.opcode.name in STORES:
            operands = instruction.operands
            addresses = before[operands["rs1"]] + warp.splat(operands["offset"])
            values = before[register_in(operands, "s2")].astype(f"u{STORES[instruction.opcode.name]}")
            self.note_store("memory", mask.lanes, addresses, values)
        if warp.mask.bits != mask.bits:
            effects.append(f"mask = {warp.mask.bits:#x}")
        self.print(text, effects)


def dump(image: Image, dialect: Dialect, seed: int) -> Iterator[str]:
    for core in dialect.cores:
        for warp in core.warps:
            if warp.steps:
                yield f"{dialect.shape.name_warp(warp.index)}:"
                yield from (f"  {line}" for line in _registers(warp, warp.first_values(seed), seed))
        if dialect.local_page is not None:
            data = np.frombuffer(core.memory.read(dialect.local_page << PAGE_BITS, PAGE_BYTES), np.uint8)
            if (written := data != np.frombuffer(core.memory.unwritten_local, np.uint8)).any():
                yield f"core {core.number}, local memory:"
                yield from (f"  {line}" for line in format_memory("local", data, written))
    if variables := list(_changed_variables(image, dialect.cores[0].memory)):
        yield "variables:"
        yield from (f"  {line}" for line in variables)


def _changed_variables(image: Image, memory: PageTable) -> Iterator[str]:
    """A label with no size reaches to the next one."""
    for segment in image.segments:
        symbols = {
            image.addresses[name]: symbol
            for name, symbol in image.symbols.items()
            if symbol.section is segment.section and symbol.type != SymbolType.TLS
            if not name.startswith("$")  # assemblers mark data with `$d`
        }
        for start, end in pairwise([*sorted(symbols), segment.end]):
            size = symbols[start].size or end - start
            data = memory.read(start, size) if segment.writable and size > 0 else b""
            if data and data != image.read(start, size):
                yield from format_memory(symbols[start].name, np.frombuffer(data, np.uint8))
