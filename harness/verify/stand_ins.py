"""Plays the stand-ins for the machine code, and compares each use with the IR's."""

from collections import defaultdict
from collections.abc import Iterator

import numpy as np

from wavecheck.backends.ir.evaluator.stand_ins import PureUses, Use
from wavecheck.backends.ir.model import Instruction
from wavecheck.backends.simt.arrays import is_among
from wavecheck.backends.simt.sparse import Array
from wavecheck.backends.trials import Space
from wavecheck.harness.verify.differences import Difference
from wavecheck.harness.verify.overtaking import Overtaking, marks_of
from wavecheck.harness.verify.reference import Reference
from wavecheck.harness.verify.schedule import Schedule

WRONG_EFFECTS = "an effect is missing, extra or out of order"
WRONG_OPERAND = "wrong operand"


def _wrong_dword(use: Use, row: int, operands: Array) -> str:
    index = int(((use.operands[:, row] ^ operands) & use.pinned[:, row]).nonzero()[0][0])
    return (
        f"dword {index} of the operands of {use.name} on line {use.instruction.line}: "
        f"IR has {use.operands[index, row]:#010x}, machine code has {operands[index]:#010x}"
    )


class ExpectedStandIns:
    """For one run of `threads`, which are indices into the reference's trials."""

    def __init__(self, reference: Reference, threads: Array) -> None:
        self._trials, self._threads, count = reference.trials, threads, len(reference.trials.trial)
        self._pure, self._by_name, self._by_channel = PureUses(), defaultdict(list), defaultdict(list)
        for use in reference.outcome.uses:
            if use.channel:
                self._by_channel[use.channel].append(use)
            else:
                self._by_name[use.name].append(use)
                self._pure.add(use)
        self._schedules: dict[str, Schedule] = defaultdict(lambda: Schedule([], count))
        for channel, uses in self._by_channel.items():
            self._schedules[channel] = Schedule([use.threads for use in uses], count)
        self._known = {name: np.sort(np.concatenate([*map(marks_of, uses)])) for name, uses in self._by_name.items()}
        self._asked: dict[str, list[Array]] = defaultdict(list)
        self._overtaking = Overtaking(reference.outcome.uses)
        self.differences: list[Difference] = []
        self.surprises: list[Difference] = []  # pure uses that the IR does not make. Only their results can be wrong.
        self.compared = np.zeros(count, int)

    def ask(self, name: str, threads: Array, operands: Array, *, may_speculate: bool = True) -> Array:
        threads = self._threads[threads]
        keys = self._pure.keys(name, threads, operands)
        marks = keys + threads.astype(np.uint64)
        self._asked[name].append(marks)
        self._overtaking.made(marks)
        is_known = is_among(marks, self._known.get(name, marks[:0]))
        self.compared[threads[is_known]] += not may_speculate
        for place in np.flatnonzero(~is_known)[:1]:
            complaint = self._surprise(name, int(threads[place]), operands[:, place])
            complaint.is_surplus = True
            (self.surprises if may_speculate else self.differences).append(complaint)
        return keys

    def _surprise(self, name: str, thread: int, operands: Array) -> Difference:
        own = [(use, row) for use in self._by_name[name] for row in np.flatnonzero(use.threads == thread).tolist()]
        if not own:
            return self._difference(WRONG_EFFECTS, thread, f"machine code has {name}, IR does not")
        nearest = min(own, key=lambda each: np.count_nonzero(each[0].operands[:, each[1]] != operands))
        return self._difference(WRONG_OPERAND, thread, _wrong_dword(*nearest, operands))

    def site(self, channel: str, thread: int) -> Instruction | None:
        index = self._schedules[channel].due_record(self._threads[thread])
        return None if index is None else self._by_channel[channel][index].instruction

    def perform(self, channel: str, name: str, threads: Array, operands: Array) -> Array:
        threads, schedule = self._threads[threads], self._schedules[channel]
        keys = np.zeros(len(threads), np.uint64)
        for index, among, rows in schedule.by_record(threads):
            use = None if index is None else self._by_channel[channel][index]
            if use is None or use.name != name:
                instead = f"has {use.name} on line {use.instruction.line}" if use else "does not"
                complaint = f"machine code has {name}, IR {instead}"
                self.differences.append(self._difference(WRONG_EFFECTS, threads[among[0]], complaint))
                self.differences[-1].is_surplus = use is None
                continue
            keys[among] = use.keys[rows]
            self._overtaking.made(marks_of(use)[rows])
            wrong = ((use.operands.take(rows, 1) ^ operands.take(among, 1)) & use.pinned.take(rows, 1)).any(axis=0)
            for place in np.flatnonzero(wrong)[:1]:
                complaint = _wrong_dword(use, rows[place], operands[:, among[place]])
                self.differences.append(self._difference(WRONG_OPERAND, threads[among[place]], complaint))
        self.compared[threads] += 1
        schedule.advance(threads)
        return keys

    def drawn(self, threads: Array, keys: Array, size: int) -> Array:
        return self._trials.contents[Space.GLOBAL].drawn(self._trials.trial[self._threads[threads]], keys, size)

    def missed(self) -> Iterator[Difference]:
        """The uses that were due and never made."""
        for channel, uses in self._by_channel.items():
            for index, among, _ in self._schedules[channel].by_record(self._threads):
                if index is not None:
                    yield self._missing(uses[index], self._threads[among[0]])
        for name, uses in self._by_name.items():
            required = [use for use in uses if use.is_required]
            if not required:
                continue
            asked = np.sort(np.concatenate([np.zeros(0, np.uint64), *self._asked[name]]))
            for use in required:
                ran = is_among(use.threads, self._threads)
                self.compared[use.threads[ran]] += 1
                for thread in use.threads[ran & ~is_among(marks_of(use), asked)][:1]:
                    yield self._missing(use, thread)

    def misordered(self) -> Iterator[Difference]:
        for use, thread in self._overtaking.found():
            complaint = f"{use.name} on line {use.instruction.line} overtakes an access to the same memory"
            yield self._difference(WRONG_EFFECTS, thread, complaint)

    def _missing(self, use: Use, thread: int) -> Difference:
        complaint = f"IR has {use.name} on line {use.instruction.line}, machine code does not"
        return self._difference(WRONG_EFFECTS, thread, complaint)

    def _difference(self, reason: str, thread: int, line: str) -> Difference:
        return Difference(reason, int(self._trials.trial[thread]), int(thread), [line])
