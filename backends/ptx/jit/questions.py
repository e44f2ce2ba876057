"""What a kernel asks about its launch. Each answer is a register of compiled code, which nothing writes."""

from collections.abc import Callable, Iterable
from functools import partial
from typing import Any

import numpy as np

from wavecheck.backends.jit.graph import Name
from wavecheck.backends.ptx.machine import control
from wavecheck.backends.ptx.machine.code import Action, Routine, Run, Step
from wavecheck.backends.ptx.machine.thread_set import ThreadSet
from wavecheck.backends.ptx.syntax.constants import WARP_SIZE
from wavecheck.backends.ptx.types import Value, bits_of
from wavecheck.backends.simt.garbage import Seed
from wavecheck.backends.simt.terms import Term, variable


class Questions:
    """`example` has the threads of one block. `by_name` takes all those of a batch."""

    def __init__(self, routines: Iterable[Routine], example: ThreadSet) -> None:
        self.example = example
        self.by_name: dict[Name, Callable[[ThreadSet], Value]] = {}
        self.registers: dict[Name, Term] = {}  # those that have been recorded
        self.garbage: set[Name] = set()  # among those
        self._names: dict[Run | tuple[Routine, int], Name] = {}
        for routine in routines:
            for step in (each for block in routine.blocks for each in block.steps):
                if step.action is Action.ASK:
                    self._add(step.run, partial(_ask, step))
            for slot in routine.unwritten:
                self._add((routine, slot), partial(control.unwritten, routine=routine, slot=slot))

    def _add(self, key: Run | tuple[Routine, int], question: Callable[[ThreadSet], Value]) -> None:
        self._names[key] = name = f"answer {len(self._names)}"
        self.by_name[name] = question

    def _register(self, name: Name, dtype: np.dtype[Any], varies: bool) -> Term:
        return self.registers.setdefault(name, variable(name, dtype, varies))

    def unwritten(self, routine: Routine, slot: int) -> Term:
        self.garbage.add(name := self._names[routine, slot])
        return self._register(name, routine.types[slot].unsigned.dtype, True)

    def answer(self, step: Step) -> Value:
        """Most differ from lane to lane in the same way in all warps. The register then has the first lane's."""
        seed = self.example.batch.seed = Seed()
        name, value = self._names[step.run], _ask(step, self.example)
        self.garbage.update([name] * seed.is_used)
        if value.size == 1:
            return self._register(name, value.dtype, False)
        distances = value[0] - value[0, ::WARP_SIZE].repeat(WARP_SIZE)[: value.size]
        pattern = np.resize(distances, WARP_SIZE)
        if not np.array_equal(distances, np.resize(pattern, value.size)):
            return self._register(name, value.dtype, True)
        return self._register(name, value.dtype, False) + pattern


def _ask(step: Step, threads: ThreadSet) -> Value:
    registers: Any = {}
    step.run(threads, registers)
    return bits_of(registers[step.writes[0]])
