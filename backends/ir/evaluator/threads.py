"""The threads of an evaluation: which still run, why others stopped, and how they form waves."""

from functools import cached_property

import numpy as np

from wavecheck.backends.ir.evaluator.interface import Environment
from wavecheck.backends.simt.sparse import Array


class Threads:
    def __init__(self, environment: Environment) -> None:
        self.trial: Array = environment.trial.astype(np.intp)
        self.item: Array = environment.item.astype(np.intp)
        self.wave_size = environment.wave_size
        self.count = len(self.trial)
        self.trial_count = max(int(self.trial.max(initial=-1)) + 1, environment.trial_count)
        self.running = np.ones(self.count, bool)
        self.culprits = np.zeros(self.count, bool)
        self.invalid = np.zeros(self.trial_count, bool)
        self.reasons = [""] * self.trial_count
        self.stop_count = 0

    def stop(self, threads: Array, reason: str) -> None:
        """End threads, given by index, and make their trials invalid. Other threads go on, to find all culprits."""
        if not len(threads):
            return
        self.stop_count += len(threads)
        self.running[threads], self.culprits[threads] = False, True
        trial_ids = self.trial[threads]
        for trial in set(trial_ids[~self.invalid[trial_ids]].tolist()):
            self.reasons[trial] = reason
        self.invalid[trial_ids] = True

    def end(self, threads: Array) -> None:
        """End threads early, with their trials still valid."""
        self.stop_count += len(threads)
        self.running[threads] = False

    def scatter(self, some: Array) -> tuple[Array, Array]:
        """By thread: whether it is one of some, given in order by index, and its place among them."""
        everyone = np.arange(self.count)
        places = np.minimum(some.searchsorted(everyone), len(some) - 1)
        return some[places] == everyone, places

    def any_in_trial(self, mask: Array) -> Array:
        """By trial: whether the mask holds one of its threads."""
        return np.bincount(self.trial[mask], minlength=self.trial_count) > 0

    @cached_property
    def lane(self) -> Array:
        return self.item % self.wave_size

    @cached_property
    def wave_starts(self) -> Array:
        """The first thread of each wave."""
        return np.flatnonzero(np.diff(self.trial << 32 | self.item // self.wave_size, prepend=-1))

    @cached_property
    def wave(self) -> Array:
        """By thread: its wave, numbered across all trials."""
        return self.wave_starts.searchsorted(np.arange(self.count), side="right") - 1

    def across_wave(self, combine: np.ufunc, values: Array) -> Array:
        """By thread: the values of all threads in its wave, combined."""
        return np.asarray(combine.reduceat(values, self.wave_starts)[self.wave])

    def in_lane(self, lanes: Array) -> Array:
        """By thread: the thread that is in the given lane of its wave, or -1."""
        table = np.full((len(self.wave_starts), self.wave_size), -1)
        table[self.wave, self.lane] = np.arange(self.count)
        return np.where((lanes >= 0) & (lanes < self.wave_size), table[self.wave, lanes % self.wave_size], -1)
