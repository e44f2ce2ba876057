"""Compares one run of the machine code with the IR's outcome."""

from collections.abc import Iterator

import numpy as np

from wavecheck.backends.ir.evaluator.interface import UNPLACED, Expected
from wavecheck.backends.ir.types import DataLayout
from wavecheck.backends.simt.arrays import any_in_rows, count_in_rows, distinct
from wavecheck.backends.simt.sparse import LINE, Array, Cells
from wavecheck.backends.trials import Execution, Setting, Space
from wavecheck.harness.verify.cache_policies import policy_differences
from wavecheck.harness.verify.calls import Calls
from wavecheck.harness.verify.differences import Difference, extended, show_expected, show_value
from wavecheck.harness.verify.memory_model import UNMODELLED, MemoryModel, orders_other_accesses
from wavecheck.harness.verify.reference import Reference
from wavecheck.harness.verify.stack_objects import StackObjects
from wavecheck.harness.verify.strays import EXTRA_LOADS, WIDENED_STORE, stray_loads
from wavecheck.harness.verify.survey import Survey
from wavecheck.harness.verify.traps import has_dead_end, unexpected_endings
from wavecheck.harness.verify.variables import variable_differences

WRONG_RESULT = "wrong result"
WRONG_MEMORY = "wrong value in memory"


def _bit_changes(leaf: Array) -> Array:
    """A measure of how hard a value is to read."""
    low = (leaf & 0xFFFF_FFFF_FFFF_FFFF).astype(np.uint64)
    return np.bitwise_count(low ^ (low >> np.uint64(1)))


class Comparison:
    """`threads` are those of the reference's trials that were run."""

    def __init__(
        self,
        survey: Survey,
        layout: DataLayout,
        setting: Setting,
        reference: Reference,
        execution: Execution,
        calls: Calls,
    ) -> None:
        self.survey, self.layout, self.reference = survey, layout, reference
        self.setting, self.execution, self.calls = setting, execution, calls
        self.threads, self.trials = calls.threads, reference.trials
        self.sizes = np.bincount(self.trials.trial[self.threads], minlength=self.trials.trial_count)
        self.compared = np.zeros(self.trials.trial_count, int)  # by trial
        self.has_output = np.zeros(self.trials.trial_count, bool)
        self.memories, self.unchecked = calls.memories, reference.outcome.unchecked | execution.unchecked
        self.difference = next(self._before_dead_end() if has_dead_end(reference) else self._differences(), None)
        if self.difference:  # a stand-in that was given other operands may be the cause
            causes = [each for each in calls.stand_ins.surprises if each.trial == self.difference.trial]
            self.difference.lines[:0] = causes[0].lines if causes else []

    @property
    def counted(self) -> int:
        """The trials in which something was compared, or in which the IR does nothing and the code did nothing."""
        silent = ~self.has_output & (self.sizes > 0)
        return int(
            (self.compared > 0).sum() + (silent.sum() if self.compared.any() or not self.has_output.any() else 0)
        )

    def _differences(self) -> Iterator[Difference]:
        calls, outcome = self.calls, self.reference.outcome
        image, first = self.execution.memory[Space.GLOBAL].contents, int(self.trials.trial[self.threads[0]])
        yield from variable_differences(outcome.initializers, image, first)
        yield from calls.differences + calls.stand_ins.differences
        yield from self._failures()
        calls.finish()
        yield from calls.differences
        yield from calls.stand_ins.missed()
        yield from calls.stand_ins.misordered()
        self._count(self.trials.trial, calls.compared + calls.stand_ins.compared)
        if not self.reference.follows_traps:
            yield from self._results()
        for space in Space:
            yield from self._memory(space)
        if calls.volatiles:
            yield from calls.volatiles.differences()
            self._count(self.trials.trial, calls.volatiles.compared)
            self.unchecked |= calls.volatiles.unchecked
        if outcome.stack_accesses and self.execution.stack_accesses is not None:
            objects = StackObjects(self.survey, self.reference, self.execution, self.threads, calls.volatiles)
            yield from objects.differences()
            self._count(self.trials.trial, objects.compared)
            self.unchecked |= objects.unchecked
        if not self.reference.follows_traps:
            yield from self._order_and_caching()
        if not outcome.reads_anywhere:  # which is listed
            yield from self._stray_loads()

    def _order_and_caching(self) -> Iterator[Difference]:
        log, history = self.reference.outcome.log, self.execution.history
        if log and history:
            model = MemoryModel(self.survey.reach, log, self.threads, history)
            yield from model.differences(self.trials.trial)
            yield from policy_differences(log, self.threads, history, self.trials.trial)
            self.unchecked |= model.unchecked
        elif orders_other_accesses(log):
            self.unchecked.add(UNMODELLED)

    def _stray_loads(self) -> Iterator[Difference]:
        outcome = self.reference.outcome
        for found in stray_loads(outcome, self.memories[Space.GLOBAL], self.execution.memory[Space.GLOBAL]):
            if outcome.may_load_more and self.survey.loads:
                self.unchecked.add(EXTRA_LOADS)
            else:
                yield found

    def _before_dead_end(self) -> Iterator[Difference]:
        """The code may do anything once it has made its last call or volatile store."""
        calls = self.calls
        calls.finish()
        found = [*calls.differences, *calls.stand_ins.differences, *calls.stand_ins.missed()]
        found += calls.volatiles.differences() if calls.volatiles else ()
        yield from (each for each in found if not each.is_surplus)
        self._count(self.trials.trial, calls.compared + (calls.volatiles.compared if calls.volatiles else 0))

    def _failures(self) -> Iterator[Difference]:
        failures = self.execution.failures
        if self.reference.follows_traps:
            trial = int(self.trials.trial[0])
            failures = unexpected_endings(self.survey, self.setting, self.reference, failures.get(trial))
            self.compared[trial] += 1
        for trial in sorted(failures, key=lambda trial: self.sizes[trial]):
            failure = failures[trial]
            thread = None if failure.thread is None else int(self.threads[failure.thread])
            yield Difference(failure.reason, trial, thread, list(failure.details))

    def _count(self, trial_ids: Array, amounts: Array) -> None:
        if amounts.any():
            self.compared += np.bincount(trial_ids, amounts, len(self.compared)).astype(int)

    def _results(self) -> Iterator[Difference]:
        returned, trial_ids = self.reference.outcome.returned, self.trials.trial[self.threads]
        for position, (leaf, actual) in enumerate(zip(returned, self.execution.returned, strict=True)):
            expected = extended(leaf, self.survey.function.return_attributes, self.calls.extends_to)
            pinned = expected.pinned[self.threads]
            if position in self.execution.shared_results:
                pinned = np.where(self._is_uniform(expected), pinned, 0)
            self.has_output[trial_ids] = True
            self._count(trial_ids, pinned != 0)
            wrong = np.flatnonzero((actual ^ expected.bits[self.threads]) & pinned != 0)
            if wrong.size:
                given = [leaf[self.threads[wrong]] for value in self.trials.arguments for leaf in value]
                plainest = wrong[np.argmin(sum(map(_bit_changes, given[:16]), np.zeros(len(wrong))))]
                thread = int(self.threads[plainest])
                line = (
                    f"{f'element {position}: ' * (len(returned) > 1)}"
                    f"IR returns {show_expected(self.layout, expected, thread)}, "
                    f"machine code returns {show_value(self.layout, expected.type, int(actual[plainest]))}"
                )
                yield Difference(WRONG_RESULT, int(trial_ids[plainest]), thread, [line], leaf=position)

    def _is_uniform(self, expected: Expected) -> Array:
        """For each thread, whether its whole trial has one value."""
        trial_ids, bits, pinned = (
            self.trials.trial[self.threads],
            expected.bits[self.threads],
            expected.pinned[self.threads],
        )
        leaders = trial_ids.searchsorted(trial_ids)
        return np.asarray(np.bincount(trial_ids, (bits != bits[leaders]) | (pinned != pinned[leaders]))[trial_ids] == 0)

    def _memory(self, space: Space) -> Iterator[Difference]:
        """Every byte that either side wrote must end the same."""
        expected, actual = self.memories[space], self.execution.memory[space]
        ours, theirs = actual.marked("written"), expected.marked("written")
        if not ours.size and not theirs.size:
            return
        slots = distinct(np.concatenate([expected.slots_of(*actual.lines(ours)), theirs]))
        trial_ids, starts = expected.lines(slots)
        offsets = starts & np.uint64(0xFFFF_FFFF)
        unplaced = (space != Space.GLOBAL) & (offsets >= UNPLACED.start) & (offsets < UNPLACED.stop)
        relevant = (self.sizes[trial_ids] > 0) & ~unplaced
        if not relevant.any():
            return
        trial_ids, starts = trial_ids[relevant], starts[relevant]
        here, there = (
            Cells(each[:, None] * LINE, LINE) for each in (slots[relevant], actual.slots_of(trial_ids, starts))
        )
        addresses = starts[:, None] + np.arange(LINE, dtype=np.uint64)
        visible = ~self.execution.is_scratch(space, trial_ids[:, None], addresses)
        stored, written = here.get(expected.plane("written")) & visible, there.get(actual.plane("written")) & visible
        pinned = ~here.get(expected.plane("open", np.uint8))
        self.has_output[trial_ids[any_in_rows(stored)]] = True
        self._count(trial_ids, count_in_rows(stored & (pinned != 0)))
        wrong = ((here.get(expected.data) ^ there.get(actual.data)) & pinned != 0) & (stored | written)
        if wrong.any():
            yield self._at_first_byte(WRONG_MEMORY, space, trial_ids, addresses, wrong)
        if self.survey.has_narrow_atomics:
            stored = (stored.view(np.uint32) != 0).repeat(4, axis=1)
        if space != Space.PRIVATE and (written & ~stored).any():
            yield self._at_first_byte(WIDENED_STORE, space, trial_ids, addresses, written & ~stored)

    def _at_first_byte(self, reason: str, space: Space, trial_ids: Array, addresses: Array, wrong: Array) -> Difference:
        """In the smallest trial. `addresses` and `wrong` are `[line, byte]`."""
        lines, columns = np.nonzero(wrong)
        first = np.lexsort((addresses[lines, columns], trial_ids[lines], self.sizes[trial_ids[lines]]))[0]
        trial, address = int(trial_ids[lines[first]]), int(addresses[lines[first], columns[first]])
        return Difference(reason, trial, None, [], byte=(space, address))
