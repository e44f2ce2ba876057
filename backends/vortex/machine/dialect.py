"""What the two dialects have in common, and the places where they differ."""

from abc import ABC, abstractmethod
from collections import defaultdict
from collections.abc import Callable, Mapping
from typing import NoReturn

from wavecheck.backends.simt.faults import Fault, FaultKind
from wavecheck.backends.simt.masks import Array
from wavecheck.backends.vortex.machine.state import Core, Shape, Warp

# Where `fflags`, `frm` and `fcsr` lie in `fcsr`: the shift, and the mask.
FLOAT_CSRS = {1: (0, 0x1F), 2: (5, 0x7), 3: (0, 0xFF)}

# Takes the warp, whose pc is already past the instruction, and the register numbers by field.
WarpInstruction = Callable[..., None]


def illegal(message: str) -> NoReturn:
    raise Fault(FaultKind.ILLEGAL, message)


class Dialect(ABC):
    """The state of one run that lies outside the cores, and the instructions that act on whole warps."""

    name: str
    device_page: int  # stores to it go through `store_to_device`
    local_page: int | None = None  # of which each core has its own
    counters: Mapping[int, int]  # control registers that count instructions, and by how much each is shifted
    instructions: Mapping[str, WarpInstruction]  # each ends a block

    def __init__(self, shape: Shape, console: Callable[[bytes], object]) -> None:
        self.shape, self.console = shape, console
        self.cores: list[Core] = []
        self.status = 0
        self._barriers: dict[tuple[Core, int], list[Warp]] = defaultdict(list)

    @abstractmethod
    def leader(self, warp: Warp) -> int:
        """The thread whose register counts, where the warp needs one value."""

    @abstractmethod
    def read_own_csr(self, warp: Warp, number: int) -> Array: ...

    @abstractmethod
    def write_own_csr(self, warp: Warp, number: int, value: int) -> None: ...

    @abstractmethod
    def store_to_device(self, warp: Warp, thread: int, address: int, value: int, size: int) -> bool:
        """False leaves the store to memory."""

    @abstractmethod
    def flush_console(self) -> None:
        """Called when the run ends, even by a fault."""

    def before_round(self) -> None:  # noqa: B027 (a dialect may have nothing to do)
        """Called before each warp has had another turn."""

    def uniform(self, warp: Warp, register: int) -> int:
        return int(warp.registers[register][self.leader(warp)])

    def read_csr(self, warp: Warp, number: int) -> Array:
        if number in FLOAT_CSRS:
            shift, mask = FLOAT_CSRS[number]
            return warp.splat(warp.fcsr >> shift & mask)
        if number in self.counters:  # nothing models time, so a cycle is an instruction
            return warp.splat(sum(each.steps for each in warp.core.warps) >> self.counters[number])
        return self.read_own_csr(warp, number)

    def write_csr(self, warp: Warp, number: int, value: int) -> None:
        if number in FLOAT_CSRS:
            shift, mask = FLOAT_CSRS[number]
            warp.fcsr = warp.fcsr & ~(mask << shift) | (value & mask) << shift
        else:
            self.write_own_csr(warp, number, value)

    def wait_at_barrier(self, warp: Warp, barrier: int, count: int) -> None:
        """Wait until `count` warps of the core have come to a barrier."""
        arrived = self._barriers[warp.core, barrier]
        arrived[:] = [*(each for each in arrived if each.waiting.startswith(f"barrier {barrier} ")), warp]
        for each in arrived:
            each.waiting = f"barrier {barrier} has {len(arrived)} of its {count} warps" * (len(arrived) < count)

    def take_other_side(self, warp: Warp) -> None:
        """The common part of `join`: run the threads that the innermost split left out, or else end it."""
        if not warp.splits:
            raise Fault(FaultKind.DIVERGENCE, "unmatched join: no split is open")
        split = warp.splits[-1]
        if split.other_side:
            warp.set_mask(split.other_side)
            warp.pc, split.other_side = split.resume, 0
        else:
            warp.set_mask(warp.splits.pop().whole)
