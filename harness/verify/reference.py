"""What the IR does on a batch of trials, narrowed to the threads on which it is defined."""

from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property, partial

import numpy as np

from wavecheck.backends.ir.evaluator import evaluate
from wavecheck.backends.ir.evaluator.interface import Environment, IrOutcome
from wavecheck.backends.ir.model import Function, Instruction, Module
from wavecheck.backends.ir.types import Type
from wavecheck.backends.simt.arrays import distinct, run_numbers, run_starts
from wavecheck.backends.simt.sparse import Array, scramble
from wavecheck.backends.trials import Leaves, Space, Subject, Trials
from wavecheck.harness.verify.inputs import Inputs

WORTH_NARROWING = 0.15  # the share of threads lost with their trials


@dataclass
class Answers:
    """What external callees return. A work-item's nth call always gives the same, so any part of a batch replays."""

    inputs: Inputs
    trials: Trials
    _drawn: dict[tuple[int, Type], Leaves] = field(default_factory=dict)

    def of(self, trials: Trials, call: Instruction, threads: Array, ordinals: Array) -> Leaves:
        everyone = self.trials.trial << 16 | self.trials.item
        places = np.searchsorted(everyone, trials.trial[threads] << 16 | trials.item[threads])
        result: Leaves = []
        for ordinal in distinct(ordinals).tolist():
            if (ordinal, call.type) not in self._drawn:
                self._drawn[ordinal, call.type] = self.inputs.result(call.type, self.trials.trial, self.trials.item)
            drawn = [leaf[places] for leaf in self._drawn[ordinal, call.type]]
            result = [np.where(ordinals == ordinal, new, old) for new, old in zip(drawn, result or drawn, strict=True)]
        return result


@dataclass
class Reference:
    """Trials, and their outcome by the IR."""

    trials: Trials
    outcome: IrOutcome
    answers: Answers
    step_limit: int  # of the evaluation
    pair_order: int = 0  # likewise
    follows_traps: bool = False  # likewise
    avoided: Counter[str] = field(default_factory=Counter)  # the obstacles for which lanes were switched off

    @cached_property
    def defined(self) -> Array:
        """The threads of the trials that count."""
        return np.flatnonzero(~self.outcome.invalid[self.trials.trial])

    def only(self, threads: Array) -> Trials:
        return self._defined_trials if threads is self.defined else self.trials.only(threads)

    @cached_property
    def _defined_trials(self) -> Trials:
        return self.trials.only(self.defined)

    @property
    def obstacles(self) -> Counter[str]:
        return Counter(reason for reason in self.outcome.reasons if reason) or self.avoided


@dataclass
class Oracle:
    """Evaluates one function."""

    module: Module
    function: Function
    subject: Subject
    attributes: Mapping[str, str]  # that compiler flags give to every function

    def consult(
        self,
        trials: Trials,
        answers: Answers,
        step_limit: int,
        pair_order: int = 0,
        *,
        follows_traps: bool = False,
        logged: bool = False,
    ) -> Reference:
        setting = self.subject.setting
        environment = Environment(
            trials.trial,
            trials.item,
            contents={space.value: contents for space, contents in trials.contents.items()},
            external=partial(answers.of, trials),
            launch_value=partial(self.subject.launch_value, trials),
            addresses=setting.addresses,
            windows={Space.LOCAL: setting.local_base, Space.PRIVATE: setting.private_base},
            valid={Space.LOCAL: setting.local_room, Space.PRIVATE: setting.private_room},
            spaces=setting.spaces,
            wave_size=setting.wave_size,
            traits=setting.traits,
            asm_stubs=setting.asm_stubs,
            buffer_formats=setting.buffer_formats,
            attributes=self.attributes,
            step_limit=step_limit,
            pair_order=pair_order,
            follows_traps=follows_traps,
            logs_accesses=logged,
        )
        outcome = evaluate(self.module, self.function, trials.arguments, environment)
        return Reference(trials, outcome, answers, step_limit, pair_order, follows_traps)

    def again(self, reference: Reference, threads: Array, *, logged: bool = False) -> Reference:
        """The same evaluation, with only some of its threads."""
        trials = reference.trials.only(threads)
        return self.consult(
            trials,
            reference.answers,
            reference.step_limit,
            reference.pair_order,
            follows_traps=reference.follows_traps,
            logged=logged,
        )

    def in_pairs(self, reference: Reference) -> Reference | None:
        """Two lanes of one wave from each trial, whose atomics go in ascending order."""
        trials, random = reference.trials, reference.answers.inputs.random
        waves = trials.trial << 16 | trials.item // self.subject.setting.wave_size
        shuffled = np.lexsort((random.random(len(waves)), waves))
        adjacent = np.flatnonzero(np.diff(waves[shuffled]) == 0)
        chosen = adjacent[np.unique(trials.trial[shuffled[adjacent]], return_index=True)[1]]
        threads = np.sort(shuffled[np.concatenate([chosen, chosen + 1])])
        return self.again(replace(reference, pair_order=1), threads) if threads.size else None

    def narrowed(self, reference: Reference) -> Reference:
        """Switch off the lanes that spoil their trials, if that wins back enough others."""
        for _ in range(2):
            trials, outcome = reference.trials, reference.outcome
            if not outcome.culprits.any():
                break
            keep = ~outcome.culprits
            # Where all of a trial's threads race, any one of them alone may do.
            raced = np.array(["race" in reason for reason in outcome.reasons])[trials.trial]
            survivors = np.bincount(trials.trial[keep], minlength=trials.trial_count)[trials.trial]
            firsts = run_starts(trials.trial)
            picks = scramble(trials.trial[firsts].astype(np.uint64) + np.uint64(trials.seed)).astype(np.int64)
            chosen = (firsts + picks % np.diff(firsts, append=len(keep)))[run_numbers(firsts, len(keep))]
            keep = np.where(raced & (survivors <= 1), chosen == np.arange(len(keep)), keep)
            if reference.answers.inputs.aims.groups.needs_whole_waves:  # or else any one wave
                waves = trials.item // self.subject.setting.wave_size
                keep = ~raced | (waves == waves[chosen])
            spoilt = outcome.invalid[trials.trial]
            won_trials = len(run_starts(trials.trial[keep & spoilt])) / trials.trial_count
            if max((keep & spoilt).mean(), won_trials) < WORTH_NARROWING or keep.all():
                break
            reference = replace(self.again(reference, keep), avoided=reference.obstacles)
        return reference
