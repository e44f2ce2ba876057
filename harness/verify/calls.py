"""Plays the external functions for the machine code, and compares each call with the IR's."""

import numpy as np

from wavecheck.backends.ir.evaluator.interface import ExternalCall
from wavecheck.backends.ir.model import Instruction
from wavecheck.backends.ir.types import DataLayout
from wavecheck.backends.simt.sparse import Array
from wavecheck.backends.trials import Leaves, Stack
from wavecheck.harness.verify.differences import Difference, extended, show_expected, show_value
from wavecheck.harness.verify.reference import Reference

WRONG_CALLS = "wrong sequence of calls"
WRONG_ARGUMENT = "wrong argument in a call"


def _callee_name(call: Instruction) -> str:
    return f"@{call.callee.name}" if call.callee else f"the pointer on line {call.line}"


class Calls:
    """The `Callees` of one run of `threads`, which are indices into the reference's trials."""

    def __init__(self, layout: DataLayout, reference: Reference, threads: Array, extends_to: int) -> None:
        self.extends_to = extends_to
        self.layout, self.reference, self.threads = layout, reference, threads
        self.expected = reference.outcome.calls
        count = len(reference.trials.trial)
        depth = max((int(call.ordinal.max(initial=0)) + 1 for call in self.expected), default=0)
        self.made = np.zeros(count, int)
        self.schedule = np.full((depth + 1, count), -1)  # [ordinal, thread] -> index into `expected`
        for index, call in enumerate(self.expected):
            self.schedule[call.ordinal, call.threads] = index
        self.differences: list[Difference] = []
        self.compared = np.zeros(count, int)

    def site(self, thread: int) -> Instruction | None:
        original = self.threads[thread]
        index = self.schedule[self.made[original], original]
        return self.expected[index].instruction if index >= 0 else None

    def answer(self, threads: Array, addresses: Array, arguments: list[Leaves], stack: Stack) -> Leaves:
        site = self.site(int(threads[0]))
        assert site
        threads = self.threads[threads]
        ordinals = self.made[threads]
        due = self.schedule[ordinals, threads]
        for index in np.unique(due).tolist():
            among = np.flatnonzero(due == index)
            if index < 0:
                self._differ(WRONG_CALLS, threads[among[0]], f"machine code calls {_callee_name(site)}, IR does not")
            else:
                given = [[leaf[among] for leaf in value] for value in arguments]
                self._compare(self.expected[index], threads[among], addresses[among], given)
                if not self.differences:
                    self._use_objects(self.expected[index], threads[among], given, stack)
        self.made[threads] += due >= 0
        return self.reference.answers.of(self.reference.trials, site, threads, ordinals)

    def finish(self) -> None:
        """Note a call that was due and never made."""
        due = self.schedule[self.made[self.threads], self.threads]
        for missed in np.flatnonzero(due >= 0)[:1]:
            name = _callee_name(self.expected[due[missed]].instruction)
            self._differ(WRONG_CALLS, self.threads[missed], f"IR calls {name}, machine code does not")

    def _compare(self, call: ExternalCall, threads: Array, addresses: Array, arguments: list[Leaves]) -> None:
        assert call.instruction.call
        order = np.argsort(call.threads)
        places, name = order[np.searchsorted(call.threads[order], threads)], _callee_name(call.instruction)
        self.compared[threads] += 1
        astray = (call.callee[places] != addresses) & (call.callee[places] != 0)
        if astray.any() or list(map(len, arguments)) != list(map(len, call.arguments)):
            first = int(astray.argmax())
            self._differ(WRONG_CALLS, threads[first], f"IR calls {name}, machine code calls {addresses[first]:#x}")
            return
        for number, (wanted, given) in enumerate(zip(call.arguments, arguments, strict=True), 1):
            for position, (leaf, actual) in enumerate(zip(wanted, given, strict=True)):
                expected = extended(leaf, call.instruction.call.parameters[number - 1].attributes, self.extends_to)
                for wrong in np.flatnonzero((actual ^ expected.bits[places]) & expected.pinned[places] != 0)[:1]:
                    self._differ(
                        WRONG_ARGUMENT,
                        threads[wrong],
                        f"argument {number}{f', element {position},' * (len(wanted) > 1)} of the call to {name}:",
                        f"IR passes {show_expected(self.layout, expected, places[wrong])}, "
                        f"machine code passes {show_value(self.layout, expected.type, int(actual[wrong]))}",
                    )

    def _use_objects(self, call: ExternalCall, threads: Array, arguments: list[Leaves], stack: Stack) -> None:
        """Read and overwrite the allocas that the callee is lent, through the pointers that the machine passes."""
        stores = []
        for lent in call.objects:
            common, mine, theirs = np.intersect1d(threads, lent.threads, return_indices=True)
            places = np.searchsorted(self.threads, common), arguments[lent.argument][0][mine] & np.uint64(0xFFFF_FFFF)
            found = stack.read_stack(*places, lent.data.shape[1])
            for row, byte in np.argwhere((found ^ lent.data[theirs]) & lent.pinned[theirs])[:1]:
                self._differ(
                    WRONG_ARGUMENT,
                    common[row],
                    f"byte {byte} behind argument {lent.argument + 1} of the call to {_callee_name(call.instruction)}:",
                    f"IR has {lent.data[theirs[row], byte]:#04x} there, machine code has {found[row, byte]:#04x}",
                )
            if lent.left is not None:
                stores.append((*places, lent.left[theirs]))
        for store in stores:
            stack.write_stack(*store)

    def _differ(self, reason: str, thread: int, *lines: str) -> None:
        self.differences.append(Difference(reason, int(self.reference.trials.trial[thread]), int(thread), list(lines)))
