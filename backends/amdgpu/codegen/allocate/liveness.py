"""Where each register holds a value that will be read.

Instruction number n reads at point 2n and writes at point 2n + 1. A VGPR follows the paths of one lane, because a write
leaves the other lanes alone. An SGPR that waiting lanes will need also lives through every block that runs meanwhile.
"""

from bisect import bisect_left, bisect_right
from collections import defaultdict
from collections.abc import Iterator
from functools import reduce
from itertools import accumulate
from operator import or_

from wavecheck.backends.amdgpu.codegen.mir import Bank, MachineBlock, MachineFunction, Register, first_of, members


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


class Liveness:
    """Which virtual registers are live at the edges of each block, along the paths of one lane.

    Physical ones carry nothing from one block to the next. A set of registers is an integer with a bit for each.
    """

    def __init__(self, function: MachineFunction, bank: Bank) -> None:
        exposed: dict[MachineBlock, dict[Register, None]] = {}
        killed: dict[MachineBlock, set[Register]] = {}
        for block in function.blocks:
            exposed[block], killed[block] = reads, writes = dict[Register, None](), set[Register]()
            for instruction in block.instructions:
                for register in instruction.read():
                    if register.number < 0 and register.bank is bank and register not in writes:
                        reads[register] = None
                writes.update(instruction.written())
        self.registers = list({register: None for reads in exposed.values() for register in reads})
        positions = {register: position for position, register in enumerate(self.registers)}
        self.entering, written = (
            {block: sum(1 << positions[each] for each in sets[block] if each in positions) for block in function.blocks}
            for sets in (exposed, killed)
        )
        changed = True
        while changed:
            changed = False
            for block in reversed(function.blocks):
                before = self.entering[block]
                self.entering[block] |= self.leaving(block) & ~written[block]
                changed |= block.loop is not None and self.entering[block] != before

    def leaving(self, block: MachineBlock) -> int:
        return reduce(or_, [self.entering[successor] for successor in block.successors], 0)

    def listed(self, registers: int) -> list[Register]:
        return [self.registers[position] for position in members(registers)]


def live_ranges(function: MachineFunction, bank: Bank) -> dict[Register, Range]:
    """Goes backwards. At the edge of a block, only the registers that start or stop being live there cost time."""
    liveness = Liveness(function, bank) if len(function.blocks) > 1 else None
    ranges: dict[Register, Range] = defaultdict(Range)  # backwards until the end

    def add(register: Register, start: int, end: int) -> None:
        points = ranges[register]
        if points and points[-1] <= end:
            points[-1] = min(start, points[-1])
        elif start < end:
            points.extend((end, start))

    virtual: dict[Register, int] = {}  # for each that is live, the end of its segment
    live, point = 0, 2 * sum(len(block.instructions) for block in function.blocks)
    for block in reversed(function.blocks):
        if liveness:
            for register in liveness.listed(live ^ liveness.leaving(block)):
                if register in virtual:
                    add(register, point, virtual.pop(register))
                else:
                    virtual[register] = point
            live = liveness.entering[block]
        physical: dict[Register, int] = {}
        for instruction in reversed(block.instructions):
            point -= 2
            for register in instruction.written():
                if register.bank is bank:
                    end = (virtual if register.number < 0 else physical).pop(register, point + 2)
                    add(register, point + (not instruction.early_clobber), end)
            for register in instruction.read():
                if register.bank is bank:
                    (virtual if register.number < 0 else physical).setdefault(register, point + 1)
        for register, end in physical.items():
            add(register, point, end)
    for register, end in virtual.items():
        add(register, 0, end)
    for points in ranges.values():
        points.reverse()
    if liveness and bank is Bank.SCALAR:
        starts = list(accumulate((2 * len(block.instructions) for block in function.blocks), initial=0))
        _keep_for_waiting_lanes(function, liveness, starts, ranges)
        _keep_masks(function, starts, ranges)
    return ranges


def _keep_for_waiting_lanes(
    function: MachineFunction, liveness: Liveness, starts: list[int], ranges: dict[Register, Range]
) -> None:
    needed = {0: 0}  # by the blocks at which lanes wait. Such sets mostly grow and shrink at their first block

    def needed_at(waiting: int) -> int:
        unknown = []
        while waiting not in needed:
            unknown.append(waiting)
            waiting &= waiting - 1
        for larger in reversed(unknown):
            needed[larger], waiting = needed[waiting] | liveness.entering[function.blocks[first_of(larger)]], larger
        return needed[waiting]

    since: dict[Register, int] = {}
    before = 0
    for point, kept in zip(starts, [*(needed_at(block.waiting) for block in function.blocks), 0], strict=True):
        for register in liveness.listed(before ^ kept):
            if register not in since:
                since[register] = point
            elif (start := since.pop(register)) < point:
                ranges[register].absorb(Range((start, point)))
        before = kept


def _keep_masks(function: MachineFunction, starts: list[int], ranges: dict[Register, Range]) -> None:
    """The wave may look at a block's mask after paths on which no lane can reach the block. It must still be empty."""
    for block, mask in function.waiting_lanes.items():
        assert block.parent
        start, end = starts[block.parent.index + 1], starts[block.index]
        for register in mask if start < end else ():
            ranges[register].absorb(Range((start, end)))
