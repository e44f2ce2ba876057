"""Plays the external functions for the machine code, and compares each call with the IR's."""

from functools import cached_property

import numpy as np

from wavecheck.backends.ir.evaluator import purity
from wavecheck.backends.ir.evaluator.interface import Expected, ExternalCall
from wavecheck.backends.ir.evaluator.stand_ins import dwords_of
from wavecheck.backends.ir.model import Argument, Instruction
from wavecheck.backends.ir.packing import from_bytes
from wavecheck.backends.ir.types import DataLayout, IntType, leaves
from wavecheck.backends.simt.sparse import Array, SparseMemory
from wavecheck.backends.trials import Leaves, Setting, Space, Stack
from wavecheck.harness.verify.differences import Difference, extended, show_expected, show_value
from wavecheck.harness.verify.reference import Reference
from wavecheck.harness.verify.schedule import Schedule
from wavecheck.harness.verify.stand_ins import ExpectedStandIns
from wavecheck.harness.verify.survey import Survey
from wavecheck.harness.verify.volatiles import ExpectedVolatiles

WRONG_CALLS = "wrong sequence of calls"
WRONG_ARGUMENT = "wrong argument in a call"


def _callee_name(call: Instruction) -> str:
    return f"@{call.callee.name}" if call.callee else f"the pointer on line {call.line}"


class Calls:
    """The `Callees` of one run of `threads`, which are indices into the reference's trials."""

    def __init__(
        self, survey: Survey, layout: DataLayout, setting: Setting, reference: Reference, threads: Array
    ) -> None:
        self.extends_to = setting.extends_to
        self.layout, self.reference, self.threads = layout, reference, threads
        self.expected, count = reference.outcome.calls, len(reference.trials.trial)
        self._pure_sites = {
            setting.addresses.get(call.callee.name) if call.callee else None: call
            for call in survey.pure_calls
            if not call.callee or call.callee.name in setting.addresses
        }
        self.differences: list[Difference] = []
        self.compared = np.zeros(count, int)
        touched = reference.outcome.memories
        self.memories = {space: touched.get(space) or SparseMemory(reference.trials.contents[space]) for space in Space}
        self.stand_ins = ExpectedStandIns(reference, threads)
        self.volatiles = (
            ExpectedVolatiles(reference, threads, self.memories) if reference.outcome.volatile_accesses else None
        )

    @cached_property
    def _schedule(self) -> Schedule:
        return Schedule([call.threads for call in self.expected], len(self.compared))

    def site(self, thread: int, address: int) -> Instruction | None:
        index = self._schedule.due_record(self.threads[thread])
        due = None if index is None else self.expected[index]
        if due and address in due.callee:
            return due.instruction
        return self._pure_sites.get(address) or self._pure_sites.get(None) or (due.instruction if due else None)

    def answer(self, threads: Array, addresses: Array, arguments: list[Leaves], stack: Stack) -> Leaves:
        site = self.site(int(threads[0]), int(addresses[0]))
        assert site
        if purity.is_pure(site):
            return self._answer_pure(site, threads, addresses, arguments, stack)
        threads = self.threads[threads]
        ordinals = self._schedule.done[threads]
        for index, among, places in self._schedule.by_record(threads):
            if index is None:
                self._differ(WRONG_CALLS, threads[among[0]], f"machine code calls {_callee_name(site)}, IR does not")
                self.differences[-1].is_surplus = True
            else:
                given = [[leaf[among] for leaf in value] for value in arguments]
                self._compare(self.expected[index], threads[among], places, addresses[among], given)
                if not self.differences:
                    self._use_objects(self.expected[index], threads[among], given, stack)
        self._schedule.advance(threads)
        return self.reference.answers.of(self.reference.trials, site, threads, ordinals)

    def _answer_pure(
        self, site: Instruction, threads: Array, addresses: Array, arguments: list[Leaves], stack: Stack
    ) -> Leaves:
        """A compiler may merge and move such calls, so any that the IR makes in the same thread will do."""
        assert site.call
        operands = []
        for parameter, value in zip(site.call.parameters, arguments, strict=True):
            type = parameter.pointee if "byval" in parameter.attributes and parameter.pointee else parameter.type
            value = [self._as_relied_on(parameter, leaf) for leaf in value]
            operands.append(dwords_of(value, [self.layout.bits(each) for each in leaves(type)], len(threads)))
        operands.append(dwords_of([addresses] * (not site.callee), [64] * (not site.callee), len(threads)))
        for index in purity.read_arguments(site):
            offsets = arguments[index][0].astype(np.uint64) & np.uint64(0xFFFF_FFFF)
            operands.append(stack.peek_stack(threads, offsets, purity.LENT_BYTES).view(np.uint32).T)
        name, may_speculate = purity.stand_in_name(site), "speculatable" in purity.call_attributes(site)
        keys = self.stand_ins.ask(name, threads, np.concatenate(operands), may_speculate=may_speculate)
        return from_bytes(
            self.layout, site.type, self.stand_ins.drawn(threads, keys, self.layout.store_size(site.type))
        )

    def _as_relied_on(self, parameter: Argument, leaf: Array) -> Array:
        """An argument that lacks its promised extension is as good as another value."""
        if not isinstance(parameter.type, IntType) or parameter.type.bits >= self.extends_to:
            return leaf
        promised = extended(Expected(parameter.type, leaf, ~(leaf & 0)), parameter.attributes, self.extends_to)
        return np.asarray(leaf ^ ((promised.bits ^ leaf) & np.uint64((1 << self.extends_to) - 1) != 0))

    def finish(self) -> None:
        """Note a call that was due and never made."""
        for index, among, _ in self._schedule.by_record(self.threads) if self.expected else ():
            if index is not None:
                name = _callee_name(self.expected[index].instruction)
                self._differ(WRONG_CALLS, self.threads[among[0]], f"IR calls {name}, machine code does not")

    def _compare(
        self, call: ExternalCall, threads: Array, places: Array, addresses: Array, arguments: list[Leaves]
    ) -> None:
        assert call.instruction.call
        name = _callee_name(call.instruction)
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
