"""Lets the IR's side of a function serve the code of several compilations, and of several processors.

Whatever the evaluation asks of one target is noted. It serves another target if that gives the same answers.
"""

from collections.abc import Iterator, Mapping, Sequence, Set
from dataclasses import replace
from typing import Any, NamedTuple, cast

import numpy as np

from wavecheck.backends.ir.model import Function, Module
from wavecheck.backends.simt.sparse import Array
from wavecheck.backends.trials import Subject, Trials
from wavecheck.harness.verify.records import Effort
from wavecheck.harness.verify.rounds import Rounds, trial_count_for

KEPT_ROUNDS = 16
KEPT_BYTES = 8 << 20  # of trial memory; the evaluator holds a dozen more for each


class _Traits(Set[str]):
    def __init__(self, traits: frozenset[str]) -> None:
        self.current = traits
        self.asked: set[str] | None = set()  # None once all have been seen

    def __contains__(self, trait: object) -> bool:
        if self.asked is not None:
            self.asked.add(str(trait))
        return trait in self.current

    def __iter__(self) -> Iterator[str]:
        self.asked = None
        return iter(self.current)

    def __len__(self) -> int:
        self.asked = None
        return len(self.current)

    def agree_with(self, other: frozenset[str]) -> bool:
        differing = self.current ^ other
        return not (differing if self.asked is None else differing & self.asked)


class _Formats(Sequence[tuple[int, int]]):
    def __init__(self, formats: Sequence[tuple[int, int]]) -> None:
        self.current, self.was_read = formats, False

    def __getitem__(self, index: Any) -> Any:
        self.was_read = True
        return self.current[index]

    def __len__(self) -> int:
        self.was_read = True
        return len(self.current)

    def agree_with(self, other: Sequence[tuple[int, int]]) -> bool:
        return not self.was_read or self.current == other


class _Questioned:
    """Stands for a subject, in all that `Rounds` needs of one."""

    def __init__(self, subject: Subject) -> None:
        self._subject, setting = subject, subject.setting
        self._traits, self._formats = _Traits(setting.traits), _Formats(setting.buffer_formats)
        self.setting = replace(setting, traits=cast(frozenset[str], self._traits), buffer_formats=self._formats)
        self.resources = subject.resources
        self._prepared: list[tuple[Trials, Trials]] = []  # before and after
        self._values: dict[tuple[int, str], tuple[Trials, Array | int | None]] = {}

    def prepare(self, trials: Trials) -> None:
        before = trials.copy()
        self._subject.prepare(trials)
        self._prepared.append((before, trials.copy()))

    def launch_value(self, trials: Trials, intrinsic: str) -> Array | int | None:
        value = self._subject.launch_value(trials, intrinsic)
        self._values[id(trials), intrinsic] = trials, value
        return value

    def pass_to(self, other: Subject) -> bool:
        """Stand for another from now on, if it would have answered alike."""
        setting = other.setting
        is_alike = replace(self.setting, traits=setting.traits, buffer_formats=setting.buffer_formats) == setting
        if not (
            is_alike and self._traits.agree_with(setting.traits) and self._formats.agree_with(setting.buffer_formats)
        ):
            return False
        for before, after in self._prepared:
            other.prepare(theirs := before.copy())
            if not _are_equal(_preparations(theirs), _preparations(after)):
                return False
        for (_, intrinsic), (trials, value) in self._values.items():
            if not _are_equal([other.launch_value(trials, intrinsic)], [value]):
                return False
        self._subject, self._traits.current, self._formats.current = other, setting.traits, setting.buffer_formats
        return True


class _Kept(NamedTuple):
    function: Function
    flags: tuple[Mapping[str, str], int]  # attributes and seed
    subject: _Questioned
    rounds: Rounds


class KeptRounds:
    """The most recent ones, as far as memory allows."""

    def __init__(self) -> None:
        self._kept: list[_Kept] = []

    def clear(self) -> None:
        self._kept.clear()

    def rounds_for(
        self, module: Module, function: Function, subject: Subject, attributes: Mapping[str, str], effort: Effort
    ) -> Rounds:
        flags = (attributes, effort.seed)
        suitable = (
            index
            for index, each in enumerate(self._kept)
            if each.function is function and each.flags == flags
            if each.rounds.trial_count == (effort.trials or trial_count_for(each.rounds.survey, subject))
            if each.subject.pass_to(subject)
        )
        if (index := next(suitable, None)) is not None:
            kept = self._kept.pop(index)
        else:
            questioned = _Questioned(subject)
            rounds = Rounds(module, function, cast(Subject, questioned), attributes, effort)
            kept = _Kept(function, flags, questioned, rounds)
        while len(self._kept) >= KEPT_ROUNDS or sum(each.rounds.touched for each in self._kept) > KEPT_BYTES:
            del self._kept[0]
        self._kept.append(kept)
        return kept.rounds


def _preparations(trials: Trials) -> list[Array | int | None]:
    presets = (part for each in trials.contents.values() for preset in each.presets for part in preset)
    return [*presets, *(leaf for value in trials.arguments for leaf in value)]


def _are_equal(ours: list[Array | int | None], theirs: list[Array | int | None]) -> bool:
    pairs = zip(ours, theirs, strict=False)
    return len(ours) == len(theirs) and all(a is b or np.array_equal(np.asarray(a), np.asarray(b)) for a, b in pairs)
