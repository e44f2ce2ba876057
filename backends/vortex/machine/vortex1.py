"""The 2020 dialect. Where its simulator and its hardware differ, this is the hardware."""

from collections.abc import Callable

import numpy as np

from wavecheck.backends.simt.masks import Array, to_integer
from wavecheck.backends.vortex.machine.dialect import Dialect, illegal
from wavecheck.backends.vortex.machine.memory import PAGE_BITS
from wavecheck.backends.vortex.machine.state import Shape, Split, Warp

CONSOLE = 0x00010000
BARRIERS = 4
THREAD_ID, WARP_ID, GLOBAL_WARP_ID = 0x20, 0x21, 0x22
_CELL_MASK = 0xFFF


class Vortex1(Dialect):
    name = "vortex1"
    device_page = CONSOLE >> PAGE_BITS
    counters = {0xC00: 0, 0xC02: 0, 0xC80: 32, 0xC82: 32}  # noqa: RUF012

    def __init__(self, shape: Shape, console: Callable[[bytes], object]) -> None:
        super().__init__(shape, console)
        self._line = bytearray()  # held back, so that a trace does not break into it
        self.instructions = {
            "tmc": self._set_thread_count,
            "wspawn": self._spawn,
            "split": self._split,
            "join": self.take_other_side,
            "barrier": self._barrier,
            **dict.fromkeys(("ecall", "ebreak"), lambda warp: None),
        }

    def leader(self, warp: Warp) -> int:
        return warp.mask.lowest

    def read_own_csr(self, warp: Warp, number: int) -> Array:
        if number == THREAD_ID:
            return np.arange(warp.threads, dtype=np.uint32)
        identities = {WARP_ID: warp.number, GLOBAL_WARP_ID: warp.index}
        return warp.splat(identities.get(number, warp.core.cells.get(number, 0)))

    def write_own_csr(self, warp: Warp, number: int, value: int) -> None:
        warp.core.cells[number] = value & _CELL_MASK

    def store_to_device(self, warp: Warp, thread: int, address: int, value: int, size: int) -> bool:
        if address != CONSOLE or thread != 0:
            return False
        self._line.append(value & 0xFF)
        if self._line.endswith(b"\n"):
            self.flush_console()
        return True

    def flush_console(self) -> None:
        self.console(bytes(self._line))
        self._line.clear()

    # These three read thread 0's registers, whether or not it is active.

    def _set_thread_count(self, warp: Warp, rs1: int) -> None:
        warp.set_mask((1 << min(int(warp.registers[rs1][0]), warp.threads)) - 1)

    def _spawn(self, warp: Warp, rs1: int, rs2: int) -> None:
        count, start = int(warp.registers[rs1][0]), int(warp.registers[rs2][0])
        for other in warp.core.warps[1:]:
            other.restart(start, other.number < count)

    def _barrier(self, warp: Warp, rs1: int, rs2: int) -> None:
        barrier = int(warp.registers[rs1][0])
        if barrier >= BARRIERS:
            illegal(f"there is no barrier {barrier}: they are 0 to {BARRIERS - 1}")
        self.wait_at_barrier(warp, barrier, int(warp.registers[rs2][0]))

    def _split(self, warp: Warp, rs1: int) -> None:
        whole = warp.mask.bits
        first = to_integer(warp.registers[rs1] == 1) & whole or whole
        warp.splits.append(Split(whole, whole & ~first, warp.pc))
        warp.set_mask(first)
