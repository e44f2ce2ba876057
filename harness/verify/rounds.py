"""The IR's side of verifying one function: how many trials it gets, and what they should give."""

from collections import defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import replace
from functools import cached_property

import numpy as np

from wavecheck.backends.ir.model import Function, Instruction, Module
from wavecheck.backends.trials import Subject
from wavecheck.harness.verify.aims import aims_of
from wavecheck.harness.verify.inputs import Breadth, first_round
from wavecheck.harness.verify.records import Effort
from wavecheck.harness.verify.reference import Answers, Oracle, Reference
from wavecheck.harness.verify.survey import Survey

# Trials in a round, by the most machine instructions that they are for. A function's trials have many lanes each.
KERNEL_TRIALS = {60: 1024, 200: 512, 600: 192, 2500: 64}
FUNCTION_TRIALS = {60: 256, 200: 128, 600: 64, 2500: 32}
CORNER_FACTOR = 3  # more trials for code that can go wrong on a few inputs only
LOOP_FACTOR = 4  # by which code with a loop or a call counts as larger
FEWEST_TRIALS = 16
THREADS_A_TRAP = 8


def trial_count_for(survey: Survey, subject: Subject) -> int:
    if survey.needs_whole_waves:  # each matrix product is thousands of multiplications
        return FEWEST_TRIALS * (6 if survey.function.is_kernel else 1)
    looping = survey.repeats or "atomicrmw" in survey.reach.opcodes
    size = max(subject.resources.get("instructions", 0) * (LOOP_FACTOR if looping else 1), survey.traffic)
    table = KERNEL_TRIALS if survey.function.is_kernel else FUNCTION_TRIALS
    trial_count = next((trial_count for most, trial_count in table.items() if size <= most), FEWEST_TRIALS)
    return trial_count * (CORNER_FACTOR if survey.has_corners and not looping else 1)


class Rounds:
    """The IR's side of one function. It is kept, and serves any code that has the same setting."""

    def __init__(
        self, module: Module, function: Function, subject: Subject, attributes: Mapping[str, str], effort: Effort
    ) -> None:
        self.survey, self.effort = Survey(function), effort
        self.survey.check_pure_calls()
        self.oracle = Oracle(module, function, subject, attributes)
        self.trial_count = effort.trials or trial_count_for(self.survey, subject)
        aims = aims_of(self.survey, subject.setting)
        self.inputs, self._widest = first_round(aims, module.layout, effort.seed, self.trial_count)
        self._references: dict[tuple[Breadth, int], Reference] = {}
        self._with_traps: list[Reference] = []  # as they were before any lane was switched off

    @property
    def touched(self) -> int:
        """Bytes of memory."""
        return sum(len(memory.data) for each in self._references.values() for memory in each.outcome.memories.values())

    @cached_property
    def pairs(self) -> Reference | None:
        widest = next(iter(self._references.values()))
        return self.oracle.in_pairs(widest) if "atomicrmw" in self.survey.reach.opcodes else None

    def trapping(self) -> Iterator[Reference]:
        """A few threads that reach each trap, one at a time."""
        chosen: dict[Instruction, list[tuple[Reference, int]]] = defaultdict(list)
        for reference in self._with_traps:
            for trap, threads in reference.outcome.traps.items():
                chosen[trap] += [(reference, each) for each in threads[:: len(threads) // THREADS_A_TRAP + 1]]
        for reference, thread in (each for found in chosen.values() for each in found[:THREADS_A_TRAP]):
            alone = self.oracle.again(replace(reference, follows_traps=True), np.array([thread]))
            if alone.defined.size and alone.outcome.traps:
                yield alone

    def reference(self, breadth: Breadth, trial_count: int, steps: int) -> Reference:
        if (breadth, steps) not in self._references:
            trials = self._widest if breadth is Breadth.WIDE else self.inputs.trials(trial_count, breadth)
            self.oracle.subject.prepare(trials)
            limit = steps + 2 * len(self.survey.reach.instructions)
            reference = self.oracle.consult(trials, Answers(self.inputs, trials), limit)
            self._with_traps += [reference] * bool(reference.outcome.traps)
            self._references[breadth, steps] = self.oracle.narrowed(reference)
        return self._references[breadth, steps]
