"""Verifies one function: rounds of trials, each narrower than the last, until enough have counted."""

from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from itertools import chain

import numpy as np

from wavecheck.backends.errors import Refusal
from wavecheck.backends.ir.evaluator.control import STEP_LIMIT
from wavecheck.backends.simt.faults import FaultKind
from wavecheck.backends.simt.sparse import Array, Contents, SparseMemory
from wavecheck.backends.trials import Culprits, Execution, Space, Subject, Trials
from wavecheck.harness.verify.calls import Calls
from wavecheck.harness.verify.compare import Comparison
from wavecheck.harness.verify.inputs import Breadth
from wavecheck.harness.verify.records import Effort, Record
from wavecheck.harness.verify.reference import Answers, Reference
from wavecheck.harness.verify.rounds import FEWEST_TRIALS, Rounds
from wavecheck.harness.verify.volatiles import with_pieces_merged
from wavecheck.harness.verify.witness import Witness, shrink

PILOT_TRIALS = 6
ENOUGH = 0.25  # of a round's trials must count, or a narrower round follows
IR_STEPS = {Breadth.WIDE: 600, Breadth.SMALL: 2000, Breadth.TINY: 2000}  # beyond one pass over the function
LAST_RESORT_STEPS = 30_000
MACHINE_STEPS_AN_IR_STEP = 60
HIDDEN_LOOP_STEPS = 20_000  # more, where one IR instruction may become a loop
ALL_UNDEFINED = "every result is undefined"
NO_EFFECT = "nothing observable: the kernel has no effect"
_OUT_OF_STEPS = (FaultKind.STEP_LIMIT, FaultKind.DEADLOCK)


@dataclass
class Verification:
    """One function's code, compared with its IR."""

    rounds: Rounds
    subject: Subject
    effort: Effort
    heading: str  # of a witness
    is_excused: Callable[[], object] = bool  # asked once a difference is seen; if so, it needs no witness
    _telling: int = 0  # the trials so far in which some value was compared
    _has_ended: bool = False  # whether the code has come through a whole round

    def verdict(self) -> Record:
        function = self.rounds.survey.function
        record = Record(function.name, "verified", line=function.line, resources=dict(self.subject.resources))
        obstacles: Counter[str] = Counter()
        executed = waves = claims = 0
        for reference in chain(self._references(obstacles), self.rounds.trapping()):
            threads = reference.defined
            if not threads.size:
                continue
            found = self._compare(reference, threads)
            if found.difference:
                return self._mismatch(record, found)
            self._has_ended = True
            record.trials += found.counted
            self._telling += int(np.count_nonzero(found.compared))
            record.compared += int(found.compared.sum())
            record.exact &= reference.outcome.exact_floats
            record.unchecked = sorted({*record.unchecked, *found.unchecked})
            obstacles[ALL_UNDEFINED] += int((found.sizes > 0).sum()) - found.counted
            claims = found.execution.claims
            executed += found.execution.executed
            waves += len(reference.only(threads).in_waves(self.subject.setting.wave_size).trial)
        if (
            not record.compared
            and set(+obstacles) == {ALL_UNDEFINED}
            and not self.rounds.survey.function.is_entry_point
        ):
            record.trials = obstacles.pop(ALL_UNDEFINED)  # in which the calling convention was kept
            record.unchecked.append("the results, of which the IR pins no bit")
        # That nothing happened says little if the trials in which something might have were lost.
        if not record.compared and obstacles.total():
            reason = f"no trial counted: {obstacles.most_common(1)[0][0]}"
            return replace(record, verdict="skipped", reason=reason, trials=0, unchecked=[])
        if not record.compared and self.rounds.survey.function.is_entry_point and not claims:
            return replace(record, verdict="skipped", reason=NO_EFFECT, trials=0, unchecked=[])
        if (pairs := self.rounds.pairs) and (found_in_pairs := self._wrong_in_both_orders(pairs, pairs.defined)):
            return self._mismatch(record, found_in_pairs)
        record.resources["executed"] = round(executed / waves)
        return record

    def replayed(self, trials: Trials, record: Record) -> Record | None:
        """The mismatch that some given trials show, if they do."""
        reference = self.rounds.oracle.consult(trials, Answers(self.rounds.inputs, trials), LAST_RESORT_STEPS)
        found = self._compare(reference, reference.defined) if reference.defined.size else None
        return self._mismatch(record, found) if found and found.difference else None

    def _wrong_in_both_orders(self, pairs: Reference, threads: Array) -> Comparison | None:
        """What many lanes get from one atomic is open. Two have only two orders, and each trial must follow one."""
        ascending = self._retry(pairs, threads) if threads.size else None
        if not ascending or not ascending.difference:
            return None
        descending = self.rounds.oracle.again(replace(pairs, pair_order=-1), threads)
        # The compiler may count on the other order, if the IR is undefined in it.
        if not descending.defined.size or not self._compare(descending, descending.defined).difference:
            return None
        trial_ids = pairs.trials.trial[threads]
        if trial_ids[0] == trial_ids[-1]:
            return ascending
        is_early = trial_ids <= (trial_ids[0] + trial_ids[-1]) // 2
        halves = threads[is_early], threads[~is_early]
        return next(filter(None, (self._wrong_in_both_orders(pairs, half) for half in halves)), None)

    def _references(self, obstacles: Counter[str]) -> Iterator[Reference]:
        trial_count, survey = self.rounds.trial_count, self.rounds.survey
        for breadth in Breadth:
            reference = self.rounds.reference(breadth, trial_count, IR_STEPS[breadth])
            obstacles.update(reference.obstacles)
            yield reference
            if self._telling >= ENOUGH * reference.trials.trial_count or not (obstacles.total() or survey.branches):
                return
            if obstacles[STEP_LIMIT] > trial_count / 2:  # long loops, which cost by the trial
                trial_count = min(trial_count, FEWEST_TRIALS)
        if not self._telling and obstacles[STEP_LIMIT]:
            yield self.rounds.reference(Breadth.TINY, 2, LAST_RESORT_STEPS)

    def _step_limit(self, reference: Reference, threads: Array, *, patient: bool = False) -> int:
        """In machine instructions. A wave takes as long as its slowest lane, or at worst as all its lanes in turn."""
        steps, survey = reference.outcome.steps[threads], self.rounds.survey
        needed = np.bincount(reference.trials.trial[threads], steps).max() if patient else steps.max()
        limit = MACHINE_STEPS_AN_IR_STEP * (int(needed) + 50) + 8 * self.subject.resources.get("instructions", 0)
        return limit + (HIDDEN_LOOP_STEPS + 20 * survey.traffic) * survey.hides_loops * (1 + 9 * patient)

    def _run(self, reference: Reference, threads: Array, *, patient: bool = False) -> Comparison:
        found = self._run_as_given(reference, threads, patient)
        if found.difference and (merged := with_pieces_merged(reference)):
            other = self._run_as_given(merged, threads, patient)
            return found if other.difference else other
        return found

    def _run_as_given(self, reference: Reference, threads: Array, patient: bool) -> Comparison:
        survey, layout, setting = self.rounds.survey, self.rounds.oracle.module.layout, self.subject.setting
        calls = Calls(survey, layout, setting, reference, threads)
        limit = self._step_limit(reference, threads, patient=patient)
        try:
            execution = self.subject.run(reference.only(threads), calls, limit)
        except Refusal:
            if not (calls.differences or calls.stand_ins.differences):
                raise
            # An obstacle that comes after a difference does not undo it.
            memory = {space: SparseMemory(Contents(0)) for space in Space}
            execution = Execution([], memory, {}, 0, lambda space, trial_ids, addresses: addresses < 0)
        return Comparison(survey, layout, setting, reference, execution, calls)

    def _compare(self, reference: Reference, threads: Array) -> Comparison:
        """Code is called endless only after some trial has had all the time that it could need."""
        survey, trial_ids = self.rounds.survey, reference.trials.trial[threads]
        retries = "atomicrmw" in survey.reach.opcodes  # as a compare-and-swap loop does, for one lane after another
        may_be_endless = (survey.repeats or survey.hides_loops or retries) and not self._has_ended
        if may_be_endless:  # which is far cheaper to find in a few trials
            numbers, sizes = np.unique(trial_ids, return_counts=True)
            smallest = numbers[sizes.argsort(kind="stable")[:PILOT_TRIALS]]
            pilot = self._run(reference, threads[np.isin(trial_ids, smallest)], patient=True)
            if pilot.difference or len(numbers) <= PILOT_TRIALS:
                return pilot
        found = self._run(reference, threads, patient=retries)
        if retries or not found.difference or found.difference.reason not in _OUT_OF_STEPS:
            return found
        alone = self._run(reference, threads[trial_ids == found.difference.trial], patient=True)
        return alone if alone.difference else self._run(reference, threads, patient=True)

    def _retry(self, reference: Reference, threads: Array) -> Comparison | None:
        again = self.rounds.oracle.again(reference, threads)
        return self._compare(again, again.defined) if again.defined.size else None

    def _mismatch(self, record: Record, found: Comparison) -> Record:
        assert found.difference
        reason = found.difference.reason
        explain = self.effort.explain and not self.is_excused()
        try:
            witness = self._witness(found) if explain else ""
        except Exception as error:  # the mismatch stands, whatever goes wrong in explaining it
            if self.effort.trace:
                raise
            witness = "\n  ".join(
                [f"{self.heading}: {reason}", *found.difference.lines, f"no fuller witness: {error!r}"]
            )
        return replace(record, verdict="mismatch", reason=reason, witness=witness)

    def _witness(self, found: Comparison) -> str:
        assert found.difference
        if found.difference.reason not in _OUT_OF_STEPS:  # each retry would run to the limit
            found = shrink(found, self._retry)
        oracle, reference = self.rounds.oracle, found.reference
        layout = oracle.module.layout
        logged = oracle.again(reference, np.arange(len(reference.trials.trial)), logged=True)
        witness = Witness(oracle.function, layout, self.subject.setting, found, logged.outcome.volatile_accesses)
        is_traced = self.effort.trace or witness.difference.reason not in _OUT_OF_STEPS
        lines = witness.lines(self._culprits(reference, witness) if is_traced else None, self.effort)
        return "\n  ".join([f"{self.heading}: {witness.difference.reason}", *lines])

    def _culprits(self, reference: Reference, witness: Witness) -> Culprits:
        """Run the witness again, slowly."""
        threads, layout = np.array(witness.threads), self.rounds.oracle.module.layout
        calls = Calls(self.rounds.survey, layout, self.subject.setting, reference, threads)
        limit = self._step_limit(reference, threads, patient=witness.difference.reason not in _OUT_OF_STEPS)
        execution, culprits = self.subject.investigate(reference.only(threads), calls, limit, self.effort.trace)
        failure = execution.failures.get(witness.difference.trial)
        if failure and failure.reason == witness.difference.reason:
            witness.difference.lines = list(failure.details)  # these name the instruction
        return culprits
