"""Stands in for inline asm. Each block of the code is paired, by its text, with the IR's statements that it may be."""

from collections.abc import Iterator, Sequence
from copy import copy
from functools import partial, reduce
from itertools import islice, permutations
from typing import NamedTuple, Self

import numpy as np

from wavecheck.backends.amdgpu.abi import asm_operands
from wavecheck.backends.amdgpu.abi.asm_blocks import AsmBlock
from wavecheck.backends.amdgpu.abi.asm_operands import Span
from wavecheck.backends.amdgpu.abi.run import TrialRun
from wavecheck.backends.amdgpu.abi.unit import TranslationUnit
from wavecheck.backends.amdgpu.isa.model import SCC
from wavecheck.backends.amdgpu.machine.lanes import LaneMask
from wavecheck.backends.amdgpu.machine.registers import VGPR, lowest_member, name_of, register_set
from wavecheck.backends.amdgpu.machine.wave_set import END, Action, Jump, WaveSet
from wavecheck.backends.errors import Unsupported
from wavecheck.backends.ir.evaluator import purity
from wavecheck.backends.ir.evaluator.interface import AsmStub
from wavecheck.backends.ir.evaluator.stand_ins import result_keys
from wavecheck.backends.ir.inline_asm import AsmOperand, Statement
from wavecheck.backends.ir.model import InlineAsm, Instruction, Scalar
from wavecheck.backends.ir.reach import Reach
from wavecheck.backends.simt import masks
from wavecheck.backends.simt.faults import FaultKind
from wavecheck.backends.simt.memory import expand
from wavecheck.backends.simt.sparse import Array
from wavecheck.backends.trials import Failure, StandIns, WrongCode

CHANNEL = "inline asm"
BROKEN_CONSTRAINT = "an operand of inline asm breaks its constraint"
_MOST_TWINS = 3
_UNNAMED = "operands of inline asm that its text does not name"
_UNPAIRED = "inline asm statements that the code does not tell apart"


class Reading(NamedTuple):
    """What a block does, if it is a certain statement."""

    name: str
    channel: str
    inputs: tuple[Span, ...]
    outputs: tuple[tuple[int, Span], ...]  # by position
    clobbers: frozenset[int]


def _kind(call: Instruction) -> object:
    """Equal for statements that the code cannot tell apart, and need not."""
    assert call.call
    constants = [each.bits if isinstance(each, Scalar) else None for each in call.operands]
    types = [each.type for each in (call, *call.operands)]
    return repr(call.call.callee), *types, *constants


class InlineAsmPlan:
    """`stubs` tell the evaluator what will be compared."""

    def __init__(self, unit: TranslationUnit, reach: Reach) -> None:
        self._unit, self.unchecked = unit, set[str]()
        calls = [each for each in reach.instructions if each.call and isinstance(each.call.callee, InlineAsm)]
        firsts: dict[object, Instruction] = {}
        self.first_alike = {call: firsts.setdefault(_kind(call), call) for call in calls}
        statements = [Statement(call) for call in firsts.values()]
        self._stubs = {each.call: self._stub(reach, each) for each in statements}
        blocks = sorted(
            {block for function in reach.definitions for block in unit.asm_blocks(function)} if calls else ()
        )
        by_text = {text: dict(self._readings(statements, text)) for text in {block.text for block in blocks}}
        while sum(map(self._gives_up_on, by_text.values())):  # each may spoil others
            self.unchecked.add(_UNPAIRED)
        self.readings = {block: by_text[block.text] for block in blocks}
        self.stubs = {call: self._stubs[first] for call, first in self.first_alike.items()}
        self._twins, self._their_blocks = self._find_twins()
        for number, call in enumerate(self._twins):
            self.stubs[call] = self.stubs[call]._replace(name=f"{self.stubs[call].name} #{number + 1}")
        self._pair_twins(self._twins)

    def _find_twins(self) -> tuple[list[Instruction], list[AsmBlock]]:
        """Equal statements that only define a value. Each gets its own, or one could be taken for another."""
        for first, stub in self._stubs.items():
            calls = [call for call, each in self.first_alike.items() if each is first]
            if stub.name and stub.outputs and not (stub.channel or first.operands) and 1 < len(calls) <= _MOST_TWINS:
                blocks = [block for block, readings in self.readings.items() if first in readings]
                is_apart = all(len(self.readings[block]) == 1 for block in blocks)
                if is_apart and len(blocks) <= len(calls) and not any(map(purity.is_pure, calls)):
                    return calls, blocks
        return [], []

    def _pair_twins(self, calls: Sequence[Instruction]) -> None:
        for block, call in zip(self._their_blocks, calls, strict=False):
            ((first, reading),) = self.readings[block].items()
            self.readings = {**self.readings, block: {first: reading._replace(name=self.stubs[call].name)}}

    def alternatives(self) -> Iterator[Self]:
        """The compiler may reorder twins, and drop one whose value it does not need."""
        for calls in islice(permutations(self._twins, len(self._their_blocks)), 1, None):
            other = copy(self)
            other._pair_twins(calls)
            yield other

    def _stub(self, reach: Reach, statement: Statement) -> AsmStub:
        layout, operands = self._unit.module.layout, [*statement.outputs, *statement.inputs]
        found = [each for each in operands if asm_operands.can_be_found(layout, reach.definitions[0], statement, each)]
        if any(each not in found and not asm_operands.is_immediate(each) for each in operands):
            self.unchecked.add(_UNNAMED)
        inputs, outputs = (
            tuple(each for each in found if each in own) for own in (statement.inputs, statement.outputs)
        )
        sizes = ", ".join(str(asm_operands.dword_count(layout, each)) for each in inputs)
        name = f'asm "{" ".join(statement.asm.text.split())}"' + f" with inputs of {sizes} dwords" * bool(inputs)
        shared = frozenset(filter(asm_operands.is_shared, operands))
        return AsmStub(name, CHANNEL * statement.asm.has_side_effects, inputs, outputs, shared)

    def _readings(self, statements: list[Statement], text: str) -> Iterator[tuple[Instruction, Reading]]:
        matches = [(each, found) for each in statements if (found := each.spellings(text)) is not None]
        if not matches:
            raise Unsupported("inline asm that cannot be paired with its place in the code")
        fitting = [(each.call, reading) for each, found in matches if (reading := self._reading(each, found))]
        if not fitting:
            call = matches[0][0].call
            raise WrongCode(
                BROKEN_CONSTRAINT, f"line {call.line}: {call.text.strip()}", f"machine code: {text.strip()}"
            )
        yield from fitting

    def _reading(self, statement: Statement, spellings: dict[AsmOperand, str]) -> Reading | None:
        layout, stub = self._unit.module.layout, self._stubs[statement.call]
        constants = (each for each in spellings if asm_operands.is_immediate(each))
        if not all(asm_operands.spells_constant(layout, statement, each, spellings[each]) for each in constants):
            return None
        spans = {
            each: span
            for each in (*stub.inputs, *stub.outputs)
            if (span := asm_operands.located(layout, each, spellings.get(each)))
        }
        untied = (each for each in stub.inputs if each.tied_to is not None and statement.outputs[each.tied_to] in spans)
        if len(spans) < len(stub.inputs) + len(stub.outputs) or any(
            spans[each].first != spans[statement.outputs[each.tied_to or 0]].first for each in untied
        ):
            return None
        inputs, outputs = (
            tuple(map(spans.__getitem__, stub.inputs)),
            tuple((each.position, spans[each]) for each in stub.outputs),
        )
        return Reading(
            stub.name, stub.channel, inputs, outputs, asm_operands.clobbered(statement, self._unit.processor)
        )

    def _gives_up_on(self, choice: dict[Instruction, Reading]) -> bool:
        """Statements with side effects come in order. Of others, only what they have in common is known."""
        kinds = {each._replace(clobbers=frozenset()) for each in choice.values()}
        is_lost = any(self._stubs[call].name != each.name for call, each in choice.items())
        if not is_lost and (len(kinds) == 1 or all(each.channel for each in kinds)):
            return False
        self._stubs |= {call: self._stubs[call]._replace(name="") for call in choice}
        choice |= {call: Reading("", "", (), (), each.clobbers) for call, each in choice.items()}
        return True


class InlineAsmStubs:
    """For one run. The instructions of a block are not executed."""

    def __init__(self, plan: InlineAsmPlan, run: TrialRun, stand_ins: StandIns) -> None:
        self._run, self._stand_ins, self._first_alike = run, stand_ins, plan.first_alike
        self._readings = plan.readings
        self.failures: dict[int, Failure] = {}

    @property
    def hooks(self) -> dict[int, Action]:
        return {block.start: partial(self._stand_in, block, readings) for block, readings in self._readings.items()}

    def _stand_in(self, block: AsmBlock, readings: dict[Instruction, Reading], waves: WaveSet) -> Jump:
        threads = self._run.thread_of if waves.rows is None else self._run.thread_of.take(waves.rows, axis=0)
        threads = threads | masks.widen(~waves.lanes.active, np.int64)  # -1 in a lane that is off
        choices = list(dict.fromkeys(readings.values()))
        chosen = np.zeros(len(threads), int)
        if len(choices) > 1 and choices[0].channel:
            numbers = {call: choices.index(reading) for call, reading in readings.items()}
            for wave, thread in enumerate(threads.max(axis=1).tolist()):
                if thread >= 0 and (site := self._stand_ins.site(CHANNEL, thread)):
                    chosen[wave] = numbers.get(self._first_alike[site], 0)
        elif len(choices) > 1:
            choices = [
                choices[0]._replace(clobbers=reduce(frozenset.intersection, (each.clobbers for each in choices)))
            ]
        for index, reading in enumerate(choices):
            own = np.where(chosen[:, None] == index, threads, -1) if len(choices) > 1 else threads
            lanes = LaneMask(masks.pack(own >= 0), waves.shape)
            if not lanes.empty and not self._act(reading, waves, lanes, own.take(lanes.indices)):
                return END
        return block.end

    def _act(self, reading: Reading, waves: WaveSet, lanes: LaneMask, own: Array) -> bool:
        """`own` are the threads in the chosen lanes."""
        if problem := self._unready(reading, waves, lanes):
            failure = Failure(problem[0], (problem[1], f"at the inline asm before {self._run.unit.cite(waves.pc)}"))
            self.failures |= dict.fromkeys(np.unique(waves.trial_ids).tolist(), failure)
            return False
        keys = np.zeros(0, np.uint64)
        rows = [
            _by_lane(waves.registers[number], lanes) >> np.uint32(16 * (span.half or 0))
            for span in reading.inputs
            for number in span.numbers
        ]
        operands = np.array(rows, np.uint32).reshape(len(rows), len(own))
        if reading.channel:
            keys = self._stand_ins.perform(reading.channel, reading.name, own, operands)
        elif reading.name:
            keys = self._stand_ins.ask(reading.name, own, operands)
        for register in sorted(reading.clobbers):
            old = waves.registers[register]
            garbage = (
                ~old if register == SCC else old * np.uint32(0x9E37_79B1) + waves.pick(waves.batch.garbage(register))
            )
            _write(waves, register, lanes, _by_lane(garbage, lanes))
        for position, span in reading.outputs:
            items = self._run.trials.item[own] * (span.first >= VGPR)
            data = self._stand_ins.drawn(own, result_keys(keys, position, items), 4 * span.dwords)
            for register, word in zip(span.numbers, np.ascontiguousarray(data).view(np.uint32).T, strict=True):
                if span.half is not None:
                    old, shift = _by_lane(waves.registers[register], lanes), np.uint32(16 * span.half)
                    word = old & np.uint32(0xFFFF_0000) >> shift | (word & np.uint32(0xFFFF)) << shift
                _write(waves, register, lanes, word)
        return True

    def _unready(self, reading: Reading, waves: WaveSet, lanes: LaneMask) -> tuple[FaultKind, str] | None:
        """The operands must be registers that the wave has, with no load into them outstanding."""
        batch = waves.batch
        reads, writes = (
            reduce(int.__or__, (register_set(*span) for span in spans), 0)
            for spans in (reading.inputs, [span for _, span in reading.outputs])
        )
        if beyond := (reads | writes) & batch.forbidden:
            name = name_of(lowest_member(beyond), batch.processor)
            return FaultKind.REGISTER, f"{name} is beyond the registers that the wave has"
        running = batch.members(waves.numbers[lanes.mask != 0])
        for board, members in waves.scoreboards:
            if members & running and (conflict := board.conflict(reads, writes, ())):
                name = name_of(lowest_member(conflict[0]), batch.processor)
                return FaultKind.WAIT, f"a load into {name} is outstanding"
        return None


def _by_lane(values: Array, lanes: LaneMask) -> Array:
    return expand(values, lanes.shape).take(lanes.indices)


def _write(waves: WaveSet, register: int, lanes: LaneMask, values: Array) -> None:
    """`values` are by chosen lane. A scalar register takes that of the first in each wave."""
    old = waves.registers[register]
    new = np.empty((len(lanes.mask), 1) if register < VGPR else lanes.shape, old.dtype)
    new[...] = old
    if register < VGPR:
        counts = np.bitwise_count(lanes.mask[:, 0]).astype(np.intp)
        new[counts > 0, 0] = values[(counts.cumsum() - counts)[counts > 0]]
    else:
        new.ravel()[lanes.indices] = values
    if register == SCC:
        waves.registers[SCC] = new
    else:
        waves.write(register, new)
