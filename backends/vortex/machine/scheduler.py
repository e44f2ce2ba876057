"""Runs the warps in turn, a block at a time, until none has a thread."""

import numpy as np

from wavecheck.backends.mc.link import Image
from wavecheck.backends.simt.display import format_ranges
from wavecheck.backends.simt.faults import Fault, FaultKind
from wavecheck.backends.simt.program import Settings
from wavecheck.backends.simt.scheduler import ReadyQueue, Scheduler, past_step_limit
from wavecheck.backends.vortex.machine.code import Code
from wavecheck.backends.vortex.machine.dialect import Dialect
from wavecheck.backends.vortex.machine.memory import Pages, PageTable
from wavecheck.backends.vortex.machine.report import WarpTracer
from wavecheck.backends.vortex.machine.state import Core, Warp

DEFAULT_MAX_STEPS = 4_000_000


class Machine(Scheduler[tuple[int], Warp]):
    """Each warp follows a program of its own, so all stand at one position, and take turns there."""

    def __init__(self, image: Image, dialect: Dialect, settings: Settings) -> None:
        super().__init__(ReadyQueue())
        self.image, self.dialect = image, dialect
        pages = Pages(settings.seed)
        for number in range(dialect.shape.cores):
            core = Core(number, PageTable(pages, number, dialect.local_page, dialect.device_page))
            core.warps = [Warp(core, warp, dialect.shape, settings.seed) for warp in range(dialect.shape.warps)]
            dialect.cores.append(core)
        self.warps = [warp for core in dialect.cores for warp in core.warps]
        self.memory = dialect.cores[0].memory
        for segment in image.segments:
            self.memory.write(segment.address, segment.data)
        self._code = Code(image, dialect)
        self._max_steps = DEFAULT_MAX_STEPS if settings.max_steps is None else settings.max_steps
        self._last_addresses: dict[Warp, int] = {}  # of the instruction that each warp executed last
        self._traced = None if settings.trace is None else self.warps[settings.trace]
        self._tracer = WarpTracer(self._code, settings)

    def start(self, entry: int) -> int:
        """Run to the end. The result is the number of warp instructions executed."""
        for core in self.dialect.cores:
            core.warps[0].restart(entry)
        try:
            self.run()
        finally:
            self.dialect.flush_console()
        for warp in self.warps:
            if warp.waiting:
                message = f"{warp.waiting}, and no warp can run"
                raise self._fault(Fault(FaultKind.DEADLOCK, message), warp, warp.pc - 4)
        return sum(warp.steps for warp in self.warps)

    def wake(self) -> bool:
        self.dialect.before_round()
        if ready := [warp for warp in self.warps if warp.mask.bits and not warp.waiting]:
            self.ready.at((0,)).extend(ready)
        return bool(ready)

    def advance(self, position: tuple[int], runnables: list[Warp]) -> None:
        for warp in runnables:
            if warp.mask.bits:  # another may have stopped it
                self._take_turn(warp)

    def _take_turn(self, warp: Warp) -> None:
        address = self._last_addresses.get(warp, warp.pc)
        try:
            block = self._code.blocks.get(warp.pc) or self._code.block(warp.pc)
            if warp.steps + block.length > self._max_steps:
                address = warp.pc
                raise past_step_limit("warp", self._max_steps)
            warp.steps += block.length
            registers, mask = warp.registers, warp.mask
            if warp is self._traced:
                for address in range(warp.pc, block.end, 4):
                    self._tracer.execute(warp, block, address)
                self._last_addresses[warp] = address
                return
            if mask.full:
                for compute, destination, address in block.steps:  # noqa: B007 (a fault needs the address)
                    registers[destination] = compute(warp, registers)
            else:
                for compute, destination, address in block.steps:  # noqa: B007
                    registers[destination] = np.where(mask.lanes, compute(warp, registers), registers[destination])
            warp.pc = block.end
            address = self._last_addresses[warp] = block.end - 4
            if block.transfer:
                block.transfer(warp)
        except Fault as error:
            raise self._fault(error, warp, address) from None

    def _fault(self, error: Fault, warp: Warp, address: int) -> Fault:
        active = np.flatnonzero(warp.mask.lanes).tolist()
        threads = active if error.index is None else [int(warp.mask.stand_ins[error.index])]
        who = f"{self.dialect.shape.name_warp(warp.index)}, thread{'s' * (len(threads) > 1)} {format_ranges(threads)}"
        if not self._code.holds(address):
            return Fault(error.kind, error.message, who=who)
        place = self.image.place_of(address) or self.image.place_of(address - 4)  # a `call` is two words
        return Fault(
            error.kind, error.message, who=who, instruction=self._code.text(address), address=address, place=place
        )
