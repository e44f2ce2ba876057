"""Plays the stand-ins in a proof. Keys are plain numbers, as in a trial, and what is drawn from them is unknown."""

from collections.abc import Sequence
from typing import cast

import numpy as np

from wavecheck.backends.amdgpu.abi.stand_ins.lanes import StandInPlayer
from wavecheck.backends.amdgpu.machine.exploration import Exploration
from wavecheck.backends.amdgpu.machine.wave_set import WaveSet
from wavecheck.backends.errors import Unsupported
from wavecheck.backends.ir.evaluator.amdgcn_names import IMAGE_STORES
from wavecheck.backends.ir.symbolic.stand_ins import drawn, key_of_use
from wavecheck.backends.proofs import NO_USE, CodesStandIns
from wavecheck.backends.simt.one_lane import Lane
from wavecheck.backends.simt.sparse import Array
from wavecheck.backends.simt.terms import Value, variable
from wavecheck.backends.smt.formulas import Formula, select


class RecordedLanes(StandInPlayer):
    """`helper` is a lane that was off at entry, in the quad of our own, and that starts as a copy of it."""

    def __init__(self, exploration: Exploration, stand_ins: CodesStandIns, helper: Lane | None) -> None:
        self._exploration, self._stand_ins, self._helper = exploration, stand_ins, helper
        self._wave = exploration.wave
        self._fits_in_helper: dict[int, Formula] = {}  # by key

    def _dwords(self, lane: Lane, operands: Sequence[Value]) -> list[Formula]:
        return [lane(each).resized(32) for each in operands]

    def _happens(self, waves: WaveSet) -> Formula:
        return self._exploration.condition & self._wave.own(waves.lanes.active)

    def ask(self, waves: WaveSet, name: str, operands: Sequence[Array]) -> Array:
        key = self._stand_ins.ask(name, self._happens(waves), self._dwords(self._wave.own, operands))
        if self._helper and key != NO_USE:
            self._fits_in_helper[key] = self._stand_ins.fits(key, self._dwords(self._helper, operands))
        return np.array([[key]], np.uint64)

    def require(self, waves: WaveSet, name: str, operands: Sequence[Array]) -> None:
        self.perform_by_lane(waves, IMAGE_STORES, name, operands)

    def perform(self, waves: WaveSet, channel: str, name: str, operands: Sequence[Array]) -> Array:
        key = self._stand_ins.perform(channel, name, self._happens(waves), self._dwords(self._wave.own, operands))
        return np.array([[key]], np.uint64)

    def perform_by_lane(self, waves: WaveSet, channel: str, name: str, operands: Sequence[Array]) -> Array:
        self._exploration.forbid_idle_lanes(waves.lanes.active)
        return self.perform(waves, channel, name, operands)

    def check_helpers(self, waves: WaveSet, name: str, operands: Sequence[Array], keys: Array) -> None:
        """If a copy of our lane has our operands, then each helper has those of its own pixel."""
        if self._helper and keys.item() != NO_USE:
            is_due = self._happens(waves) & self._helper.is_idle
            self._exploration.duties_to_others.append(~is_due | self._fits_in_helper[keys.item()])

    def drawn(self, waves: WaveSet, keys: Array, dwords: int = 1) -> list[Array]:
        key = keys.item(0)
        if keys.size > 1:
            raise Unsupported("a stand-in with a scalar result")
        if key_of_use(key) == NO_USE:
            return cast(list[Array], [variable(self._wave.anything(32), np.uint32) for _ in range(dwords)])
        words = [variable(drawn(key, index), np.uint32) for index in range(dwords)]
        if self._helper and (fits := self._fits_in_helper.get(key_of_use(key))) is not None:
            for word in words:
                self._helper.give(word, select(fits, word.parameter, self._wave.anything(32)))
        return cast(list[Array], words)
