"""Removes a copy by giving both of its sides one register, unless either is written while the other is needed."""

from bisect import bisect_left, insort
from collections import defaultdict

from wavecheck.backends.amdgpu.codegen.allocate.groups import RegisterGroups
from wavecheck.backends.amdgpu.codegen.allocate.liveness import Range
from wavecheck.backends.amdgpu.codegen.mir import Bank, MachineFunction, Register


def coalesce(function: MachineFunction, bank: Bank, groups: RegisterGroups, ranges: dict[Register, Range]) -> None:
    """Updates the groups and the ranges. So that the points keep their numbers, copies onto themselves stay."""
    _Coalescer(function, bank, groups, ranges).run()


class _Coalescer:
    def __init__(
        self, function: MachineFunction, bank: Bank, groups: RegisterGroups, ranges: dict[Register, Range]
    ) -> None:
        self.function, self.groups, self.ranges = function, groups, ranges
        self.merged: dict[Register, Register] = {}
        self.writes: dict[Register, list[int]] = defaultdict(list)  # the points, in order
        self.copied: dict[int, Register] = {}  # what the copy at a point reads
        self.copies: list[tuple[int, Register, Register]] = []  # with the depth of its loop
        point = 1
        for block in function.blocks:
            for instruction in block.instructions:
                for register in instruction.written():
                    if register.number < 0 and register.bank is bank:
                        self.writes[register].append(point - instruction.early_clobber)
                        source = instruction.uses[0] if instruction.op == "copy" else None
                        if isinstance(source, Register) and source.number < 0 and source.bank is bank:
                            self.copied[point] = source
                            self.copies.append((block.loop.depth if block.loop else 0, register, source))
                point += 2

    def run(self) -> None:
        for _, destination, source in sorted(self.copies, key=lambda each: -each[0]):
            self._try(self._find(destination), self._find(source))
        self.function.rename({register: self._find(register) for register in self.merged})

    def _find(self, register: Register) -> Register:
        root = register
        while root in self.merged:
            root = self.merged[root]
        if root is not register:
            self.merged[register] = root
        return root

    def _try(self, first: Register, second: Register) -> None:
        """The smaller group must fit inside the larger, with all of its words."""
        inner, outer = sorted((first, second), key=lambda word: len(self.groups[word].words))
        small, large = self.groups[inner], self.groups[outer]
        start = large.words.index(outer) - small.words.index(inner)
        if small is large or start < 0 or start + len(small.words) > len(large.words):
            return
        pairs = list(zip(small.words, large.words[start:], strict=False))
        if (
            start % small.alignment
            or small.alignment > large.alignment
            or any(self._interfere(*pair) for pair in pairs)
        ):
            return
        for position, pair in enumerate(pairs, start):
            gone, kept = self._lighter_first(*pair)
            self.merged[gone], large.words[position], self.groups[kept] = kept, kept, large
            self.ranges[kept].absorb(self.ranges[gone])
            for point in self.writes[gone]:
                insort(self.writes[kept], point)

    def _lighter_first(self, a: Register, b: Register) -> tuple[Register, Register]:
        weights = [len(self.ranges[each]) + len(self.writes[each]) for each in (a, b)]
        return (a, b) if weights[0] <= weights[1] else (b, a)

    def _interfere(self, a: Register, b: Register) -> bool:
        light, heavy = self._lighter_first(a, b)
        clashes = [point for point in self.writes[light] if self.ranges[heavy].covers(point)]
        for start, end in self.ranges[light].segments():
            points = self.writes[heavy]
            clashes += points[bisect_left(points, start) : bisect_left(points, end)]
        return any(point not in self.copied or self._find(self.copied[point]) not in (a, b) for point in clashes)
