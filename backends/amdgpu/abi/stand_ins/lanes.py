"""Carries a stand-in's operands and results between the lanes of a wave set and the threads of the trials."""

from abc import ABC, abstractmethod
from collections.abc import Sequence

import numpy as np

from wavecheck.backends.amdgpu.abi.run import TrialRun
from wavecheck.backends.amdgpu.machine.binding import Site
from wavecheck.backends.amdgpu.machine.wave_set import WaveSet
from wavecheck.backends.ir.evaluator.stand_ins import result_keys
from wavecheck.backends.simt.memory import expand
from wavecheck.backends.simt.sparse import Array
from wavecheck.backends.trials import Failure, StandIns

NO_HELPERS = "a derivative's operands are not computed in helper lanes"


class StandInPlayer(ABC):
    """Operands and keys broadcast to `[wave, lane]`."""

    @abstractmethod
    def ask(self, waves: WaveSet, name: str, operands: Sequence[Array]) -> Array:
        """A helper lane gets what the pixel that it copies would."""

    @abstractmethod
    def require(self, waves: WaveSet, name: str, operands: Sequence[Array]) -> None:
        """An effect that need keep no order."""

    @abstractmethod
    def perform(self, waves: WaveSet, channel: str, name: str, operands: Sequence[Array]) -> Array:
        """An effect of the whole wave."""

    @abstractmethod
    def perform_by_lane(self, waves: WaveSet, channel: str, name: str, operands: Sequence[Array]) -> Array:
        """An effect that each active lane has, with keys of its own."""

    @abstractmethod
    def check_helpers(self, waves: WaveSet, name: str, operands: Sequence[Array], keys: Array) -> None:
        """The hardware takes derivatives from all lanes of a quad, whether they are active or not."""

    @abstractmethod
    def drawn(self, waves: WaveSet, keys: Array, dwords: int = 1) -> list[Array]: ...

    def give(self, waves: WaveSet, keys: Array, site: Site, *slots: str) -> None:
        """A result for each slot, in its active lanes."""
        for position, slot in enumerate(slots):
            words = self.drawn(waves, result_keys(keys, position, 0), site.operand(slot).dwords)
            for register, word in enumerate(words, site.register(slot)):
                waves.write_active(register, word)


class StandInLanes(StandInPlayer):
    def __init__(self, run: TrialRun, stand_ins: StandIns) -> None:
        self._run, self._stand_ins = run, stand_ins
        self.failures: dict[int, Failure] = {}

    def _threads(self, waves: WaveSet, of_lanes: Array) -> Array:
        return np.where(waves.lanes.active, of_lanes[waves.numbers[:, 0]], -1)

    @staticmethod
    def _listed(operands: Sequence[Array], chosen: Array) -> Array:
        rows = [expand(np.atleast_2d(each), chosen.shape)[chosen] for each in operands]
        return np.array(rows, np.uint32).reshape(len(rows), np.count_nonzero(chosen))

    def _keys(self, name: str, threads: Array, operands: Sequence[Array], may_speculate: bool = True) -> Array:
        keys, chosen = np.zeros(threads.shape, np.uint64), threads >= 0
        if chosen.any():
            listed = self._listed(operands, chosen)
            keys[chosen] = self._stand_ins.ask(name, threads[chosen], listed, may_speculate=may_speculate)
        return keys

    def ask(self, waves: WaveSet, name: str, operands: Sequence[Array]) -> Array:
        return self._keys(name, self._threads(waves, self._run.copied), operands)

    def require(self, waves: WaveSet, name: str, operands: Sequence[Array]) -> None:
        self._keys(name, self._threads(waves, self._run.thread_of), operands, may_speculate=False)
        self._forbid_helpers(waves, name)

    def perform(self, waves: WaveSet, channel: str, name: str, operands: Sequence[Array]) -> Array:
        threads = self._threads(waves, self._run.thread_of)
        keys, chosen = np.zeros(threads.shape, np.uint64), threads >= 0
        if chosen.any():
            keys[chosen] = self._stand_ins.perform(channel, name, threads[chosen], self._listed(operands, chosen))
        return keys

    def perform_by_lane(self, waves: WaveSet, channel: str, name: str, operands: Sequence[Array]) -> Array:
        self._forbid_helpers(waves, name)
        items = self._run.trials.item[self._run.thread_of[waves.numbers[:, 0]]]
        return result_keys(self.perform(waves, channel, name, operands), 0, items)

    def _forbid_helpers(self, waves: WaveSet, name: str) -> None:
        intruders = waves.lanes.active & ~self._run.active[waves.numbers[:, 0]]
        self._fail(waves, intruders, "a lane that was inactive has an effect", name)

    def check_helpers(self, waves: WaveSet, name: str, operands: Sequence[Array], keys: Array) -> None:
        run, rows = self._run, waves.numbers[:, 0]
        if run.helpers_keep_step:
            copied = run.copied[rows]
            source = run.lane[copied]
            is_due = ~run.active[rows] & (copied >= 0)
            is_due &= np.take_along_axis(expand(waves.lanes.active, waves.shape), source, axis=1)
            found = self._keys(name, np.where(is_due, copied, -1), operands)
            self._fail(waves, is_due & (found != np.take_along_axis(keys, source, axis=1)), NO_HELPERS, name)

    def _fail(self, waves: WaveSet, lanes: Array, reason: str, name: str) -> None:
        for row, lane in np.argwhere(lanes)[:1]:
            details = f"lane {lane}, in {name}", f"at {self._run.unit.cite(waves.pc)}"
            self.failures.setdefault(int(self._run.trial_ids[waves.numbers[row, 0]]), Failure(reason, details))

    def drawn(self, waves: WaveSet, keys: Array, dwords: int = 1) -> list[Array]:
        threads = self._run.thread_of.max(axis=1)[waves.numbers[:, 0]].repeat(waves.shape[1])
        data = np.ascontiguousarray(self._stand_ins.drawn(threads, keys.ravel(), 4 * dwords))
        return [np.ascontiguousarray(word).reshape(waves.shape) for word in data.view(np.uint32).T]
