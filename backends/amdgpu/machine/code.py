"""A loaded image's basic blocks, each decoded and bound the first time that a wave gets to it."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import lru_cache, partial

from wavecheck.backends.amdgpu.isa.memo import InstructionMemo, hardware_decoder
from wavecheck.backends.amdgpu.isa.model import Instruction
from wavecheck.backends.amdgpu.machine.binding import Site
from wavecheck.backends.amdgpu.machine.instructions import bind
from wavecheck.backends.amdgpu.machine.listing import ImageListing
from wavecheck.backends.amdgpu.machine.scoreboard import SILENT, PendingOperation, Queue
from wavecheck.backends.amdgpu.machine.usage import Usage, usage_of
from wavecheck.backends.amdgpu.machine.wave_set import Action, Jump, WaveSet
from wavecheck.backends.amdgpu.processors import Processor
from wavecheck.backends.errors import Unsupported
from wavecheck.backends.integers import signed
from wavecheck.backends.mc.link import Image
from wavecheck.backends.simt.faults import Fault, FaultKind

LONGEST_BLOCK = 128

Bound = tuple[Instruction, Action, Usage]


@dataclass(slots=True)
class Step:
    address: int
    next: int
    instruction: Instruction | None  # None where there is none that we can run
    run: Action
    usage: Usage
    touches: int = 0  # the set of registers that it reads or writes
    operations: tuple[tuple[Queue, PendingOperation], ...] = ()  # for the scoreboard
    is_event: bool = False  # for checkers
    target: int | None = None  # of a branch


class Code(ImageListing):
    """It holds no state of any run, so batches can share one."""

    def __init__(self, processor: Processor, image: Image) -> None:
        super().__init__(processor, image)
        self._blocks: dict[tuple[int, int], list[Step]] = {}
        self._steps: dict[tuple[int, int], Step] = {}
        self._leaders: set[int] = set()  # addresses at which blocks begin

    def block(self, address: int, mode: int) -> list[Step]:
        """The instructions from an address up to the next branch or target of one, as bound for a value of MODE.

        It is empty outside the code. A loop's header is found late, and stays part of the block before it too.
        """
        steps = self._blocks.get((address, mode))
        if steps is None:
            steps = self._blocks[address, mode] = []
            while len(steps) < LONGEST_BLOCK and (step := self._step_at(address, mode)):
                steps.append(step)
                address, instruction = step.next, step.instruction
                if instruction is None or address in self._leaders or instruction.opcode.has("ends-block"):
                    break
        return steps

    def steps_from(self, address: int, mode: int, count: int) -> list[Step]:
        """In the order of their addresses, as far as there are any."""
        steps: list[Step] = []
        while len(steps) < count and (step := self._step_at(address, mode)) and step.instruction:
            steps.append(step)
            address = step.next
        return steps

    def split_at(self, addresses: Iterable[int]) -> None:
        """Have no block run past these addresses."""
        if not self._leaders.issuperset(addresses):
            self._leaders.update(addresses)
            self._blocks.clear()

    def _step_at(self, address: int, mode: int) -> Step | None:
        """None outside the code."""
        step = self._steps.get((address, mode))
        if step is None and (data := self.fetch(address)):
            step = self._steps[address, mode] = self._step(address, data, mode)
        return step

    def _step(self, address: int, data: bytes, mode: int) -> Step:
        try:
            bound = self.bound(data, mode) if address % 4 == 0 else None
        except Unsupported as error:
            return Step(address, address, None, partial(_refuse, error.message), Usage())
        if bound is None:
            return Step(address, address, None, _reject_word, Usage())
        instruction, run, usage = bound
        step = Step(address, address + instruction.size, instruction, run, usage, usage.reads | usage.writes)
        if instruction.opcode.has("branch"):
            step.target = step.next + 4 * signed(instruction.operands[0].value, 16)
            self._leaders.add(step.target)
        if usage.is_event:
            step.is_event = True
            step.operations = tuple(
                (queue, PendingOperation(writes, address, reads) if writes or reads else SILENT)
                for queue, writes, reads in usage.issues
            )
        return step

    def bound(self, data: bytes, mode: int) -> Bound | None:
        return _binder(self.processor, mode)(data)


@lru_cache(maxsize=16)
def _binder(processor: Processor, mode: int) -> InstructionMemo[Bound]:
    """Actions do not depend on their address."""
    return InstructionMemo(
        hardware_decoder(processor), lambda each: (each, bind(Site(processor, mode, each)), usage_of(each, processor))
    )


def _refuse(reason: str, waves: WaveSet) -> Jump:
    raise Unsupported(reason, waves.batch.code.image.place_of(waves.pc))


def _reject_word(waves: WaveSet) -> Jump:
    word = int.from_bytes(waves.batch.code.fetch(waves.pc)[:4], "little")
    raise Fault(FaultKind.ILLEGAL, f"{word:#010x} is no instruction of {waves.batch.processor.name}")
