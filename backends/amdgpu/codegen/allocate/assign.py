"""Gives each group the lowest registers that are free wherever it lives."""

import math
from collections import defaultdict
from collections.abc import Sequence

from wavecheck.backends.amdgpu.codegen.allocate.groups import RegisterGroup, RegisterGroups
from wavecheck.backends.amdgpu.codegen.allocate.liveness import Range
from wavecheck.backends.amdgpu.codegen.convention import CALL, CALLER_SAVED
from wavecheck.backends.amdgpu.codegen.mir import VCC, Bank, MachineFunction, Register, registers_in

TURNS_OF_A_LOOP = 8  # a guess


class RegisterAssignment:
    def __init__(
        self,
        function: MachineFunction,
        bank: Bank,
        groups: RegisterGroups,
        ranges: dict[Register, Range],
        available: Sequence[Register],
    ) -> None:
        self.ranges = ranges
        self.available = {register.number: register for register in available}
        self.costs: dict[RegisterGroup, float] = defaultdict(float)  # how often the group is read or written
        self.hints: dict[
            RegisterGroup, int
        ] = {}  # the first register that would save a copy or allow a shorter encoding
        self.homes: dict[Register, Register] = {}
        self.calls = Range()  # the points at which they overwrite registers
        for number, instruction in enumerate(function.instructions() if function.has_calls else ()):
            if instruction.op == CALL:
                self.calls += (2 * number + 1, 2 * number + 2)
        vcc = function.vcc[0]
        self.order = [number for number in self.available if number < vcc.number or bank is Bank.VECTOR]
        for block in function.blocks:
            frequency = TURNS_OF_A_LOOP ** min(block.loop.depth, 10) if block.loop else 1
            for instruction in block.instructions:
                mentioned = [each for each in instruction.written() + instruction.read() if each.bank is bank]
                for register in mentioned:
                    if register.number < 0:
                        self.costs[groups[register]] += frequency
                if instruction.op == "copy" and len(mentioned) == 2:
                    self._hint(groups, *sorted(mentioned, key=lambda register: register.number))
                elif bank is Bank.SCALAR and function.target.is_vector_comparison(instruction.op):
                    self._hint(groups, registers_in(instruction.defs)[0], vcc)

    def _hint(self, groups: RegisterGroups, virtual: Register, physical: Register) -> None:
        if virtual.number < 0 <= physical.number:
            self.hints.setdefault(groups[virtual], physical.number - groups[virtual].words.index(virtual))

    def in_program_order(self) -> list[RegisterGroup]:
        """Packs the registers tightly. Returns the groups that found none."""
        self._start()
        groups = sorted(self.costs, key=self._first_point)
        rest = [group for group in groups if group not in self.hints or not self._take(group, self.hints[group])]
        rest.sort(key=lambda group: len(group.words) == 1)
        return [group for group in rest if not self._place(group)]

    def most_valuable_first(self) -> list[RegisterGroup]:
        """Leaves without registers the groups that are cheapest to spill."""
        self._start()
        groups = sorted(self.costs, key=lambda group: (-self._density(group), -len(group.words)))
        return [group for group in groups if not self._place(group)]

    def _start(self) -> None:
        self.homes = {}
        self.taken = {number: Range(self.ranges.get(register, ())) for number, register in self.available.items()}
        for number, register in self.available.items():
            if register in CALLER_SAVED and self.calls:
                own, self.taken[number] = self.taken[number], Range(self.calls)
                self.taken[number].absorb(own)

    def _first_point(self, group: RegisterGroup) -> int:
        return min(self.ranges[word][0] for word in group.words if self.ranges[word])

    def _density(self, group: RegisterGroup) -> float:
        if group.is_temporary:
            return math.inf
        return self.costs[group] / sum(self.ranges[word].length for word in group.words)

    def _place(self, group: RegisterGroup) -> bool:
        if group in self.hints and self._take(group, self.hints[group]):
            return True
        points, taken = self.ranges[group.words[0]], self.taken
        return any(self._take(group, first) for first in self.order if not taken[first].overlaps(points))

    def _take(self, group: RegisterGroup, first: int) -> bool:
        if first % group.alignment or first < VCC[0].number < first + len(group.words):  # VCC follows s105
            return False
        for number, word in enumerate(group.words, first):
            if number not in self.taken or self.taken[number].overlaps(self.ranges[word]):
                return False
        for number, word in enumerate(group.words, first):
            self.taken[number].absorb(self.ranges[word])
            self.homes[word] = self.available[number]
        return True
