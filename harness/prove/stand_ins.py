"""Plays the stand-ins for the code, and compares each use with the IR's."""

from collections import Counter
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from wavecheck.backends.errors import Unsupported
from wavecheck.backends.ir.evaluator.amdgcn_names import IMAGE_STORES
from wavecheck.backends.ir.model import Instruction
from wavecheck.backends.ir.symbolic.stand_ins import Use, numbered_key
from wavecheck.backends.proofs import NO_USE
from wavecheck.backends.smt.formulas import TRUE, Formula, any_of
from wavecheck.backends.smt.premises import Case, Premises

MISPLACED_EFFECT = "an effect may be missing, extra or out of order"


class _Made(NamedTuple):
    name: str
    channel: str
    happens: Formula
    operands: Sequence[Formula]
    key: int


class ExpectedStandIns:
    def __init__(self, uses: Sequence[Use], premises: Premises) -> None:
        self._uses, self._premises = uses, premises
        self._by_key = {use.key: use for use in uses}
        self._made: list[_Made] = []
        self._turns = Counter[str]()

    def ask(self, name: str, happens: Formula, operands: Sequence[Formula]) -> int:
        """The key of a use that surely fits. With none, that of any with the name: the goals will then fail."""
        named = (use for use in self._by_key.values() if use.name == name and not use.channel)
        uses = [use for use in named if use.stores_before in (None, self._turns[IMAGE_STORES])]
        asked = {each.key for each in self._made}
        uses.sort(key=lambda use: (use.fits(operands) is not TRUE, not use.fits(operands).sample, use.key in asked))
        sure = (use for use in uses if len(uses) == 1 or not self._premises.allow(happens & ~use.fits(operands)))
        key = next(sure, uses[0]).key if uses else NO_USE
        self._made.append(_Made(name, "", happens, operands, key))
        return key

    def perform(self, channel: str, name: str, happens: Formula, operands: Sequence[Formula]) -> int:
        if not any((use.channel, use.name) == (channel, name) for use in self._uses):
            if self._premises.allow(happens):
                raise Unsupported(MISPLACED_EFFECT)
            return NO_USE  # such as the export of a wave whose pixels are all dead
        self._turns[channel] += 1
        self._made.append(_Made(name, channel, happens, operands, numbered_key(channel, self._turns[channel])))
        return self._made[-1].key

    def due(self, channel: str) -> Instruction | None:
        use = self._by_key.get(numbered_key(channel, self._turns[channel] + 1))
        return use.instruction if use else None

    def fits(self, key: int, operands: Sequence[Formula]) -> Formula:
        return self._by_key[key].fits(operands)

    def pure_goals(self) -> Iterator[Formula]:
        for made in self._made:
            if not made.channel and made.key != NO_USE and not self._by_key[made.key].is_required:
                yield ~made.happens | self.fits(made.key, made.operands)
        for use in (each for each in self._uses if each.is_required):
            named = (made for made in self._made if made.name == use.name)
            yield ~use.happens | any_of(made.happens & use.fits(made.operands) for made in named)

    @property
    def conditions(self) -> list[Formula]:
        return [each.happens for effects in (self._uses, self._made) for each in effects if each.channel]

    def effect_goals(self, case: Case) -> Iterator[Formula]:
        """In each channel the code has the IR's effects, in their order."""
        for channel in dict.fromkeys(use.channel for use in self._uses if use.channel):
            due = [use for use in self._uses if use.channel == channel and case.holds(use.happens)]
            made = [each for each in self._made if each.channel == channel and case.holds(each.happens)]
            if [(each.name, each.key) for each in due] != [(each.name, each.key) for each in made]:
                raise Unsupported(MISPLACED_EFFECT)
            yield from (~case.condition | use.fits(each.operands) for use, each in zip(due, made, strict=True))
