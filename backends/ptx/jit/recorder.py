"""Runs steps on terms, for the active lanes of one warp."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from wavecheck.backends.jit.graph import Effect, NotCompiled, RecordedInstruction, SpaceAccess, WaveBarrier
from wavecheck.backends.ptx.jit.questions import Questions
from wavecheck.backends.ptx.machine.access import MemoryOperation
from wavecheck.backends.ptx.machine.code import WORD, Action, Routine, Step
from wavecheck.backends.ptx.machine.collectives import WarpCollective
from wavecheck.backends.ptx.machine.races import role_of
from wavecheck.backends.ptx.machine.spaces import FLUSHING_ADD, GENERIC, GLOBAL, LOCAL, SPACES
from wavecheck.backends.ptx.syntax.constants import WARP_SIZE
from wavecheck.backends.ptx.types import Value, bits_of, join, split
from wavecheck.backends.simt import atomics
from wavecheck.backends.simt.cross_lane import lane_bit, lane_numbers
from wavecheck.backends.simt.effects import Guard, RecordedAccess
from wavecheck.backends.simt.memory import UNSIGNED, AccessKind
from wavecheck.backends.simt.terms import Term, as_term


class _Registers(dict[int, Value]):
    """Those that have been written."""

    def __init__(self, routine: Routine, read: Callable[[int], Term]) -> None:
        self._constants, self._read = routine.blank, read

    def __missing__(self, slot: int) -> Value:
        return self._read(slot) if (constant := self._constants[slot]) is None else constant


class Recorder:
    """`mask` has the active lanes, and `others` those that are alive and somewhere else."""

    def __init__(
        self, routine: Routine, questions: Questions, read: Callable[[int], Term], mask: Term, others: Term
    ) -> None:
        self.registers: Any = _Registers(routine, read)
        self.mask, self.active, self._others = mask, lane_bit(mask), others
        self._questions, self._effects = questions, list[Effect]()

    def run(self, steps: Sequence[Step]) -> RecordedInstruction:
        """Those of one instruction. The step that ends a block leaves its jump to the caller."""
        self._effects = []
        with np.errstate(all="ignore"):
            for step in steps:
                self._step(step)
        written = dict.fromkeys(slot for step in steps for slot in step.writes if slot in self.registers)
        self.registers.update((slot, bits_of(self.registers[slot])) for slot in written)
        return RecordedInstruction(self._effects, [as_term(self.registers[slot]) for slot in written], self.active)

    def _require(self, condition: Value) -> None:
        """In each active lane. One that is the same in all stays a scalar."""
        condition = as_term(condition)
        self._effects.append(Guard(0, condition | ~self.active if condition.varies else condition))

    def _step(self, step: Step) -> None:
        results: Sequence[Value] = ()
        match step.action:
            case Action.COMPUTE:
                step.run(self._questions.example, self.registers)
            case Action.ASK:
                results = [self._questions.answer(step)]
            case MemoryOperation() as access:
                address, *operands = self._sources(step)
                results = self._access(access, as_term(address), operands)
            case WarpCollective() as collective:
                sources = self._sources(step)
                ready, results = collective.meet(self.mask, self.mask | self._others, list(map(as_term, sources)))
                if collective.waits:
                    self._require(ready & self._are_members(as_term(sources[-1])))
                self._effects += [WaveBarrier()] * collective.orders_memory
            case None | Action.READ_CLOCK:
                raise NotCompiled("the interpreter must see it")
        self.registers.update(zip(step.writes, results, strict=False))

    def _are_members(self, masks: Term) -> Value:
        return masks >> lane_numbers(WARP_SIZE) & 1 != 0 if masks.varies else self.mask & ~masks == 0

    def _sources(self, step: Step) -> list[Value]:
        return [bits_of(self.registers[slot]) for slot in step.reads]

    def _access(self, access: MemoryOperation, address: Term, operands: list[Value]) -> list[Value]:
        self._require(address & access.size * access.elements - 1 == 0)
        if access.space != GENERIC:
            return self._in_space(access, address, self.active, operands)
        windows, found = self._questions.example.batch.spaces.windows, list[Value]()
        for space, inside in windows.masks(address).items():
            if access.atomic and space == LOCAL:
                self._require(~inside)
                continue
            offset = address - np.uint64(windows.bases.get(space, 0))
            values = self._in_space(access._replace(space=space), offset, self.active & inside, operands)
            found = [np.where(inside, new, old) for new, old in zip(values, found, strict=True)] if found else values
        return found

    def _in_space(self, access: MemoryOperation, address: Term, active: Term, operands: list[Value]) -> list[Value]:
        size, count, is_local = access.size, access.elements, access.space == LOCAL
        if is_local and size > WORD:  # only the words of local memory are interleaved
            halves = [half for each in operands for half in split(each, 2)]
            words = self._in_space(access._replace(size=WORD, elements=2 * count), address, active, halves)
            return list(map(join, words[::2], words[1::2]))
        if is_local and size < WORD and count > 1:
            single = access._replace(elements=1)
            parts = [self._in_space(single, address + n * size, active, operands[n : n + 1]) for n in range(count)]
            return [value for part in parts for value in part]
        atomic = access.atomic
        if atomic is atomics.FLOAT_ADD and size == WORD and access.space == GLOBAL:
            atomic = FLUSHING_ADD
        data, combine = (
            tuple(as_term(each.view(UNSIGNED[size])) for each in operands),
            atomic.on_bits if atomic else None,
        )
        record = RecordedAccess(access.site, access.space, address, active, size, count, data, combine, is_local)
        self._effects.append(SpaceAccess(record, SPACES.index(access.space), None if is_local else role_of(access)))
        return [] if access.kind is AccessKind.STORE else list(record.loaded)
