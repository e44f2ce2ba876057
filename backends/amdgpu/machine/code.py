"""A loaded image's instructions, each decoded and bound the first time that a wave gets to it."""

from dataclasses import dataclass
from functools import lru_cache, partial

from wavecheck.backends.amdgpu.isa.instruction_set import instruction_set
from wavecheck.backends.amdgpu.isa.model import Instruction
from wavecheck.backends.amdgpu.machine.binding import Site
from wavecheck.backends.amdgpu.machine.instructions import bind
from wavecheck.backends.amdgpu.machine.scoreboard import Queue
from wavecheck.backends.amdgpu.machine.usage import Usage, hears_other_groups, usage_of
from wavecheck.backends.amdgpu.machine.wave_set import Action, Jump, WaveSet, run_foreign
from wavecheck.backends.amdgpu.processors import Processor
from wavecheck.backends.errors import Unsupported
from wavecheck.backends.mc.link import Image
from wavecheck.backends.simt.faults import Fault, FaultKind

_LONGEST_INSTRUCTION = 12
_MOST_REMEMBERED = 1 << 14

_Bound = tuple[Instruction, Action, Usage]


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
        if segment is None or not segment.executable:
            return b""
        start = address - segment.address
        return bytes(segment.data[start : start + _LONGEST_INSTRUCTION])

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
            bound = self._bind(data, mode) if address % 4 == 0 else None
        except Unsupported as error:
            raise Unsupported(error.message, self.image.place_of(address)) from None
        if bound is None:
            return Step(address, address, None, _reject_word)
        instruction, run, (reads, writes, ordered_after) = bound
        return Step(address, address + instruction.size, instruction, run, reads, writes, reads | writes, ordered_after)

    def _bind(self, data: bytes, mode: int) -> _Bound | None:
        known = _bound_instructions(self.processor, mode)
        if found := known.get(data[:4]) or known.get(data[:8]) or known.get(data):
            return found
        instruction = self._isa.decode(data)
        if instruction is None:
            return None
        if len(known) > _MOST_REMEMBERED:
            known.clear()
        action = bind(Site(self.processor, mode, instruction))
        if hears_other_groups(instruction):
            action = partial(_listen, action)
        bound = known[data[: instruction.size]] = instruction, action, usage_of(instruction, self.processor)
        return bound


class _Steps(dict[int, Step]):
    def __init__(self, code: Code, mode: int) -> None:
        super().__init__()
        self._code, self._mode = code, mode

    def __missing__(self, address: int) -> Step:
        step = self[address] = self._code.make_step(address, self._mode)
        return step


@lru_cache(maxsize=16)
def _bound_instructions(processor: Processor, mode: int) -> dict[bytes, _Bound]:
    """By their bytes. Actions do not depend on their address, and most instructions come up again and again."""
    return {}


def _listen(action: Action, waves: WaveSet) -> Jump:
    waves.batch.may_spin = True
    return action(waves)


def _leave_code(waves: WaveSet) -> Jump:
    if waves.batch.outside is None:
        raise Fault(FaultKind.ILLEGAL, "the wave has left the code")
    return run_foreign(waves.batch.outside, waves)


def _reject_word(waves: WaveSet) -> Jump:
    word = int.from_bytes(waves.batch.code.fetch(waves.pc)[:4], "little")
    raise Fault(FaultKind.ILLEGAL, f"{word:#010x} is no instruction of {waves.batch.processor.name}")
