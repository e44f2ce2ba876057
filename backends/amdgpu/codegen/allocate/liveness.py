"""Where each register holds a value that will be read.

Instruction number n reads at point 2n and writes at point 2n + 1. A VGPR follows the paths of one lane, because a write
leaves the other lanes alone. An SGPR that waiting lanes will need also lives through every block that runs meanwhile.
"""

from bisect import bisect_left, bisect_right
from collections import Counter, defaultdict
from collections.abc import Iterator
from itertools import accumulate

from wavecheck.backends.amdgpu.codegen.mir import Bank, MachineBlock, MachineFunction, Register, members


class Range(list[int]):
    """A set of points, as the sorted starts and ends of its half-open segments."""

    __slots__ = ()

    def segments(self) -> Iterator[tuple[int, int]]:
        return zip(self[::2], self[1::2], strict=True)

    def covers(self, point: int) -> bool:
        return bisect_right(self, point) % 2 == 1

    def overlaps(self, other: "Range") -> bool:
        for index in range(0, len(other), 2):
            position = bisect_right(self, other[index])
            if position % 2 or (position < len(self) and self[position] < other[index + 1]):
                return True
        return False

    def absorb(self, other: "Range") -> None:
        for start, end in other.segments():
            first, last = bisect_left(self, start), bisect_right(self, end)
            self[first:last] = [start] * (1 - first % 2) + [end] * (1 - last % 2)

    @property
    def length(self) -> int:
        return sum(self[1::2]) - sum(self[::2])


def live_on_entry(function: MachineFunction, bank: Bank) -> dict[MachineBlock, set[Register]]:
    """Along the paths of one lane. Physical registers carry nothing from one block to the next."""
    live: dict[MachineBlock, set[Register]] = {}
    written: dict[MachineBlock, set[Register]] = {}
    for block in function.blocks:
        live[block], written[block] = exposed, killed = set[Register](), set[Register]()
        for instruction in block.instructions:
            exposed.update(
                [each for each in instruction.read() if each.number < 0 and each.bank is bank and each not in killed]
            )
            killed.update(instruction.written())
    changed = True
    while changed:
        changed = False
        for block in reversed(function.blocks):
            size = len(live[block])
            for successor in block.successors:
                live[block] |= live[successor] - written[block]
            changed |= len(live[block]) != size and block.loop is not None
    return live


def live_ranges(function: MachineFunction, bank: Bank) -> dict[Register, Range]:
    entering = live_on_entry(function, bank) if len(function.blocks) > 1 else {}
    ranges: dict[Register, Range] = defaultdict(Range)  # backwards until the end

    def add(register: Register, start: int, end: int) -> None:
        points = ranges[register]
        if points and points[-1] <= end:
            points[-1] = min(start, points[-1])
        elif start < end:
            points.extend((end, start))

    waiting, awaited = 0, Counter[Register]()  # by how many of the blocks at which lanes wait
    point = 2 * sum(len(block.instructions) for block in function.blocks)
    for block in reversed(function.blocks):
        start = point - 2 * len(block.instructions)
        if bank is Bank.SCALAR:
            for index in members(block.waiting & ~waiting):
                awaited.update(entering[function.blocks[index]])
            for index in members(waiting & ~block.waiting):
                awaited -= Counter(entering[function.blocks[index]])
            waiting = block.waiting
        for register in awaited:
            add(register, start, point)
        ends = {register: point for successor in block.successors for register in entering[successor]}
        for instruction in reversed(block.instructions):
            point -= 2
            for register in instruction.written():
                if register.bank is bank:
                    add(register, point + (not instruction.early_clobber), ends.pop(register, point + 2))
            for register in instruction.read():
                if register.bank is bank:
                    ends.setdefault(register, point + 1)
        for register, end in ends.items():
            add(register, start, end)
    for points in ranges.values():
        points.reverse()
    if bank is Bank.SCALAR:
        _keep_masks(function, ranges)
    return ranges


def _keep_masks(function: MachineFunction, ranges: dict[Register, Range]) -> None:
    """The wave may look at a block's mask after paths on which no lane can reach the block. It must still be empty."""
    starts = list(accumulate((2 * len(block.instructions) for block in function.blocks), initial=0))
    for block, mask in function.waiting_lanes.items():
        assert block.parent
        start, end = starts[block.parent.index + 1], starts[block.index]
        for register in mask if start < end else ():
            ranges[register].absorb(Range((start, end)))
