"""A loaded image's instructions, each decoded and bound the first time that a wave gets to it."""

from dataclasses import dataclass
from functools import lru_cache

from wavecheck.backends.amdgpu.isa.instruction_set import instruction_set
from wavecheck.backends.amdgpu.isa.model import Instruction
from wavecheck.backends.amdgpu.machine.binding import Site
from wavecheck.backends.amdgpu.machine.cohort import Action, Cohort, Jump, WaveFault, settled
from wavecheck.backends.amdgpu.machine.instructions import bind
from wavecheck.backends.amdgpu.machine.scoreboard import Queue
from wavecheck.backends.amdgpu.machine.usage import Usage, usage_of
from wavecheck.backends.amdgpu.processors import Processor
from wavecheck.backends.errors import Unsupported
from wavecheck.backends.mc.link import Image
from wavecheck.backends.simt.faults import FaultKind

_LONGEST_INSTRUCTION = 12


@dataclass(slots=True)
class Step:
    address: int
    next: int
    instruction: Instruction | None  # None where there is no valid one
    run: Action
    reads: int = 0  # sets of registers
    writes: int = 0
    touches: int = 0
    ordered_after: Queue = Queue.NONE  # earlier loads in these queues write their results before it does


class Code:
    """It holds no state of any run, so batches can share one."""

    def __init__(self, processor: Processor, image: Image) -> None:
        self.processor, self.image = processor, image
        self._isa = instruction_set(processor)
        self._steps: dict[int, _Steps] = {}

    def steps(self, mode: int) -> dict[int, Step]:
        """By address, as bound for a value of MODE."""
        if mode not in self._steps:
            self._steps[mode] = _Steps(self, mode)
        return self._steps[mode]

    def fetch(self, address: int) -> bytes:
        """Enough bytes for the instruction at an address; none if that is not in the code."""
        segment = self.image.segment_at(address)
        return self.image.read(address, _LONGEST_INSTRUCTION) if segment and segment.executable else b""

    def text(self, address: int) -> str:
        """The instruction at an address, as in `saxpy+0x1c: s_endpgm`."""
        instruction = self._isa.decode(self.fetch(address))
        return self.image.label(address) + (f": {self._isa.format(instruction)}" if instruction else "")

    def cite(self, address: int) -> str:
        """The instruction at an address, for the middle of a sentence."""
        instruction, place = self._isa.decode(self.fetch(address)), self.image.place_of(address)
        where = f"line {place.line}" if place else self.image.label(address)
        return f"`{self._isa.format(instruction)}` ({where})" if instruction else where

    def make_step(self, address: int, mode: int) -> Step:
        data = self.fetch(address)
        if not data:
            return Step(address, address, None, _leave_code)
        try:
            instruction = self._isa.decode(data) if address % 4 == 0 else None
            if instruction is None:
                return Step(address, address, None, _reject_word)
            run, (reads, writes, ordered_after) = _bind(self.processor, mode, data[: instruction.size])
        except Unsupported as error:
            raise Unsupported(error.message, self.image.place_of(address)) from None
        return Step(address, address + instruction.size, instruction, run, reads, writes, reads | writes, ordered_after)


class _Steps(dict[int, Step]):
    def __init__(self, code: Code, mode: int) -> None:
        super().__init__()
        self._code, self._mode = code, mode

    def __missing__(self, address: int) -> Step:
        step = self[address] = self._code.make_step(address, self._mode)
        return step


@lru_cache(maxsize=1 << 14)
def _bind(processor: Processor, mode: int, data: bytes) -> tuple[Action, Usage]:
    """Actions do not depend on their address, and most instructions come up again and again."""
    instruction = instruction_set(processor).decode(data)
    assert instruction
    return bind(Site(processor, mode, instruction)), usage_of(instruction, processor)


def _leave_code(cohort: Cohort) -> Jump:
    if cohort.batch.outside is None:
        raise WaveFault(FaultKind.ILLEGAL, "the wave has left the code")
    return settled(cohort.batch.outside)(cohort)


def _reject_word(cohort: Cohort) -> Jump:
    word = int.from_bytes(cohort.batch.code.fetch(cohort.pc)[:4], "little")
    raise WaveFault(FaultKind.ILLEGAL, f"{word:#010x} is no instruction of {cohort.batch.processor.name}")
