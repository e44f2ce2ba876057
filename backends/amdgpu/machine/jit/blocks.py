"""Records all the code that a kernel can reach, as the blocks of a graph."""

from collections.abc import Mapping, Sequence, Set
from functools import reduce
from operator import or_

import numpy as np

from wavecheck.backends.amdgpu.isa.model import Instruction
from wavecheck.backends.amdgpu.isa.units import Unit, unit_of
from wavecheck.backends.amdgpu.machine import layout
from wavecheck.backends.amdgpu.machine.access import Segment
from wavecheck.backends.amdgpu.machine.checkers.races import role_of
from wavecheck.backends.amdgpu.machine.code import LONGEST_BLOCK, Code, Step
from wavecheck.backends.amdgpu.machine.jit.premises import LDS_IN_FLIGHT, KernelPremises
from wavecheck.backends.amdgpu.machine.jit.recorder import SettlingRecorder
from wavecheck.backends.amdgpu.machine.jit.waits import WaitProof, flat_reaches_lds
from wavecheck.backends.amdgpu.machine.mode import GPR_INDEXING
from wavecheck.backends.amdgpu.machine.recorder import Recorder, unknown_register
from wavecheck.backends.amdgpu.machine.registers import REGISTERS, VGPR, number_of, register_set, uniform
from wavecheck.backends.amdgpu.machine.scheduler import Position
from wavecheck.backends.amdgpu.machine.scoreboard import NO_WAIT, Queue
from wavecheck.backends.amdgpu.machine.wave_set import BARRIER, END, Fork, Jump
from wavecheck.backends.errors import Unsupported
from wavecheck.backends.jit.graph import (
    Graph,
    Label,
    Name,
    NotCompiled,
    RecordedBlock,
    RecordedInstruction,
    SpaceAccess,
    State,
    kind_of,
)
from wavecheck.backends.jit.probe import Probe
from wavecheck.backends.jit.tiers import MOST_INSTRUCTIONS
from wavecheck.backends.simt.effects import Guard, RecordedAccess
from wavecheck.backends.simt.faults import Fault
from wavecheck.backends.simt.terms import OutsideVocabulary, Term, as_term, recording, variable

SPACES = (Segment.GLOBAL, Segment.LDS, Segment.SCRATCH)
_SCALARS = frozenset[Name](range(VGPR))


def record(
    code: Code, premises: KernelPremises, steps: Sequence[Step], calls: Mapping[int, Set[int]], has_halves: bool
) -> Graph:
    """`steps` are all that the kernel is known to reach, and `calls` has the targets of each call and return."""
    found = _Recording(code, premises, steps, calls, has_halves)
    WaitProof(code.processor, premises, found.lds_stores).prove(found.blocks, found.steps)
    lanes, entries, keeps = code.processor.wave_size, frozenset(found.entries), premises.keeps_registers
    given = {*premises.given, LDS_IN_FLIGHT}
    return Graph(lanes, found.blocks, _register, entries, keeps, lambda name: name not in given)


def _register(name: Name) -> Term:
    return as_term(unknown_register(name)) if isinstance(name, int) else variable(name, np.uint32, varies=False)


class _Recording:
    def __init__(
        self,
        code: Code,
        premises: KernelPremises,
        steps: Sequence[Step],
        calls: Mapping[int, Set[int]],
        has_halves: bool,
    ) -> None:
        self._code, self._premises, self._has_halves = code, premises, has_halves
        self._leaders, self._calls = {step.target for step in steps}, calls
        self._loads_into_lds = any(map(_loads_into_lds, steps))
        self.blocks: dict[Label, RecordedBlock] = {}
        self.steps: dict[Label, list[Step]] = {}
        self.lds_stores: set[int] = set()  # the addresses of those instructions
        self.entries: list[Position] = []  # after calls, and after waits that may end loads into LDS
        self._length = 0
        pending = [premises.start]
        while pending:
            if (position := pending.pop()) not in self.blocks:
                self.blocks[position] = block = self._block(position)
                self._length += len(self.steps[position])
                pending += [Position(*each) for each in (*block.successors, *self.entries[-1:])]

    def _block(self, position: Position, most: int = LONGEST_BLOCK) -> RecordedBlock:
        """It ends before the first instruction that cannot be compiled, unless that is its first."""
        processor, block, jump = self._code.processor, RecordedBlock(), None
        recorder, probe = SettlingRecorder(processor, position.mode), Probe(processor.wave_size, self._has_halves)
        steps = self.steps[position] = []
        for step in self._code.block(*position)[:most]:
            if steps and step.address in self._leaders:
                break
            try:
                operation, jump = self._operation(step, recorder)
                probe.check(operation, *([as_term(jump.taken)] if isinstance(jump, Fork) else []))
            except (Unsupported, Fault, OutsideVocabulary) as error:
                if steps:
                    return self._block(position, len(steps))
                is_fatal = isinstance(error, Fault) or step.instruction is None
                return RecordedBlock(state=State.STUCK) if is_fatal else self._interpreted(position, step)
            steps.append(step)
            block.operations += [RecordedInstruction((), list(map(as_term, recorder.blends)), None), operation]
            if any(isinstance(each, Guard) for each in operation.effects):
                block.needs = (block.needs or frozenset()) | _members(step.usage.reads)
            if step.is_event and self._loads_into_lds:
                has_landed = Guard(step.address, as_term(_register(LDS_IN_FLIGHT) == 0))
                block.operations.insert(0, RecordedInstruction([has_landed], (), None))
            if jump is not None or operation.stores or self._may_land_loads(step):
                break
        if not steps:
            return RecordedBlock(state=State.STUCK, needs=None)
        recorder.settle()
        first_values = recorder.registers.first_values
        block.writes = {
            n: as_term(value) for n, value in recorder.registers.items() if value is not first_values.get(n)
        }
        block.steps = len(steps)
        self._end(block, steps[-1], Position(steps[-1].next, recorder.mode), jump)
        return block

    def _may_land_loads(self, step: Step) -> bool:
        return self._loads_into_lds and step.usage.waits is not None and step.usage.waits[Queue.LOAD] != NO_WAIT

    def _end(self, block: RecordedBlock, last: Step, following: Position, jump: Jump) -> None:
        if (last.address in self._calls and last.usage.writes) or self._may_land_loads(last):
            self.entries.append(following)
        if isinstance(jump, Fork):
            block.branches, block.following = [(as_term(jump.taken), following._replace(pc=jump.target))], following
        elif recording(jump):
            targets = sorted(self._calls.get(last.address, ()))  # any other is for the interpreter
            block.branches = [(as_term(jump == target), following._replace(pc=target)) for target in targets]
            is_known = reduce(or_, (condition for condition, _ in block.branches), as_term(np.False_))
            block.operations.append(RecordedInstruction([Guard(last.address, is_known)], (), None))
            block.needs = None
        elif jump == END:
            block.state = State.ENDED
        elif jump == BARRIER:
            block.state, block.following = State.AT_BARRIER, following
        else:
            block.following = following._replace(pc=jump) if isinstance(jump, int) else following

    def _interpreted(self, position: Position, step: Step) -> RecordedBlock:
        """The interpreter runs this instruction, and may hand the wave back after it."""
        self.steps[position] = [step]
        if step.instruction is None or self._length >= MOST_INSTRUCTIONS:
            return RecordedBlock(state=State.STUCK, needs=None)
        opcode = step.instruction.opcode
        if any(issue.queue is Queue.LDS for issue in step.usage.issues):
            self.lds_stores.add(step.address)
        if opcode.has("ends-block") and not opcode.has("barrier"):
            return RecordedBlock(state=State.STUCK, needs=None)
        is_indexed = opcode.has("indexes") or position.mode & GPR_INDEXING
        needs = _members(register_set(0, REGISTERS) if is_indexed else step.touches) | _SCALARS
        return RecordedBlock(following=position._replace(pc=step.next), state=State.STUCK, needs=needs)

    def _operation(self, step: Step, recorder: SettlingRecorder) -> tuple[RecordedInstruction, Jump]:
        instruction, premises = step.instruction, self._premises
        if instruction is None or step.touches & premises.forbidden or self._length >= MOST_INSTRUCTIONS:
            raise NotCompiled("the instruction")
        if _loads_into_lds(step) or (premises.has_host and step.usage.polls):
            raise NotCompiled("a checker must see it")
        recorder.effects, recorder.results, recorder.blends = [], [], []
        if premises.has_scratch and not recorder.processor.has("architected-flat-scratch"):
            _count_on_scratch(recorder, instruction)
        is_scalar = unit_of(instruction.opcode) in Unit.SALU | Unit.SMEM
        ignores_exec = is_scalar or instruction.opcode.traits & {"pseudo-scalar", "dense-product"}
        lanes = None if ignores_exec else as_term(recorder.lanes.active)
        mode, jump = recorder.mode, recorder.run(instruction, step.address)
        effects = [each if isinstance(each, Guard) else self._access(each, step, mode) for each in recorder.effects]
        if step.usage.is_flat and not flat_reaches_lds(recorder.processor, premises):
            in_lds = [
                each.record for each in effects if isinstance(each, SpaceAccess) and each.record.segment == Segment.LDS
            ]
            effects = [*(Guard(step.address, ~as_term(each.active)) for each in in_lds), *effects]
        return RecordedInstruction(effects, [as_term(each) for each in recorder.results], lanes), jump

    def _access(self, access: RecordedAccess, step: Step, mode: int) -> SpaceAccess:
        if access.segment not in SPACES:
            raise NotCompiled(access.segment)
        if access.data and access.segment == Segment.LDS:
            self.lds_stores.add(step.address)
        role = None if access.is_private else role_of(self._code, step, kind_of(access), mode)
        return SpaceAccess(access, SPACES.index(Segment(access.segment)), role)


def _loads_into_lds(step: Step) -> bool:
    instruction = step.instruction
    return bool(instruction and (instruction.modifiers.get("lds") or instruction.opcode.has("to-lds")))


def _members(registers: int) -> frozenset[Name]:
    return frozenset(number for number in range(REGISTERS) if registers >> 2 * number & 3)


def _count_on_scratch(recorder: Recorder, instruction: Instruction) -> None:
    """A swizzled descriptor has a record only if its settings are known."""
    if (descriptor := instruction.operand("srsrc")) and not instruction.modifiers.get("addr64"):
        words = layout.scratch_descriptor(recorder.processor, layout.SCRATCH_BASE)
        for index in (1, 3):
            if recording(value := recorder.registers[number_of(descriptor) + index]):
                recorder.assume(value == words[index])
                recorder.registers[number_of(descriptor) + index] = uniform(words[index])
