"""Turns the lanes' branches into the wave's: EXEC says which lanes run, and a mask for each block which wait there."""

from collections import defaultdict

from wavecheck.backends.amdgpu.codegen.mir import (
    SCC,
    Effect,
    MachineBlock,
    MachineInstr,
    Operand,
    Register,
    Registers,
    copy,
    first_of,
    words_of,
)
from wavecheck.backends.amdgpu.codegen.select.conditions import set_scc
from wavecheck.backends.amdgpu.codegen.select.selector import Selector


class Control:
    """Emits the code at the start and at the end of each block."""

    def __init__(self, s: Selector) -> None:
        self.s, self.blocks, self.exec = s, s.function.blocks, s.function.exec
        awaited = 0
        for block in self.blocks:
            awaited |= block.waiting
        self.lanes: dict[MachineBlock, Registers] = {
            each: s.new_mask() for each in self.blocks if awaited >> each.index & 1
        }
        s.function.waiting_lanes = self.lanes
        self.rejoins = _rejoining_blocks(self.blocks)
        self.awaited_children: dict[MachineBlock | None, list[MachineBlock]] = defaultdict(list)
        for block in self.lanes:
            self.awaited_children[block.parent].append(block)
        self.splits = {block for block in self.blocks if block.diverges}
        # A phi becomes a copy at the end of each predecessor, and another at the start of its block.
        self.carried: dict[Register, Register] = {}
        self.outgoing: dict[MachineBlock, list[MachineInstr]] = defaultdict(list)
        for block in self.blocks:
            for phi in block.phis():
                (result,) = phi.written()
                carrier = self.carried[result] = Register(result.bank)
                for origin, use in phi.incoming.items():
                    self.outgoing[origin].append(copy(carrier, words_of(use)[0]))
                    s.needed.update(self.outgoing[origin][-1].read())

    def enter(self, block: MachineBlock) -> None:
        is_last_of_kernel = self.s.function.is_kernel and len(block.instructions) == 1 and not block.successors
        if block in self.lanes and not is_last_of_kernel:
            self._set_exec("s_mov", self.lanes[block])
        forward = [origin for origin in block.predecessors if origin.index < block.index]
        may_be_empty = block not in self.rejoins if block in self.lanes else not self.splits.isdisjoint(forward)
        if may_be_empty and block.waiting:
            self._jump("s_cbranch_execz", self.blocks[first_of(block.waiting)], self.exec)
        for phi in block.phis():
            (result,) = phi.written()
            self.s.code.append(copy(result, self.carried[result]))

    def leave(self, block: MachineBlock) -> None:
        s = self.s
        s.code += self.outgoing[block]
        for child in self.awaited_children[block]:
            if child not in self.rejoins and not _has_one_origin(child):
                s.on_masks("s_mov", self.lanes[child], "0")
        for successor in block.successors:
            if successor in self.lanes and successor not in self.rejoins:
                self._wait_at(block, successor)
        for child in self.awaited_children[block]:
            if child in self.rejoins:
                s.on_masks("s_mov", self.lanes[child], self.exec)
        if block in self.splits:
            self._split(block)
        elif len(block.successors) > 1:
            set_scc(s, block.condition)
            taken, otherwise = (self._next(block, successor) for successor in block.successors)
            if taken.index == block.index + 1:
                self._jump("s_cbranch_scc0", otherwise, (SCC,))
            else:
                self._jump("s_cbranch_scc1", taken, (SCC,))
                self._go(block, otherwise)
        elif block.successors:
            self._go(block, self._next(block, block.successors[0]))

    def _next(self, block: MachineBlock, *bound_for: MachineBlock) -> MachineBlock:
        return self.blocks[first_of(block.waiting | sum(1 << each.index for each in bound_for))]

    def _lanes_for(self, block: MachineBlock, successor: MachineBlock) -> tuple[str, Operand, Operand]:
        """The operation that gives the lanes that take an edge of a two-way branch."""
        return "s_and" if successor is block.successors[0] else "s_andn2", self.exec, self.s.mask(block.condition)

    def _wait_at(self, block: MachineBlock, successor: MachineBlock) -> None:
        s, waiting = self.s, self.lanes[successor]
        arriving = waiting if _has_one_origin(successor) else s.new_mask()
        if len(block.successors) > 1:
            stem, *sources = self._lanes_for(block, successor)
            s.on_masks(stem, arriving, *sources)
        elif arriving is waiting:
            s.on_masks("s_mov", waiting, self.exec)
        else:
            arriving = self.exec
        if arriving is not waiting:
            s.on_masks("s_or", waiting, waiting, arriving)

    def _split(self, block: MachineBlock) -> None:
        following = self._next(block, *block.successors)
        if following not in self.lanes:
            self._set_exec(*self._lanes_for(block, following))
        if following.index <= block.index:
            self._jump("s_cbranch_execnz", following, self.exec)
            following = self._next(block, *(each for each in block.successors if each is not following))
        self._go(block, following)

    def _set_exec(self, stem: str, *sources: Operand) -> None:
        self.s.on_masks(stem, self.exec, *sources).effect = Effect.BOUNDARY

    def _go(self, block: MachineBlock, target: MachineBlock) -> None:
        if target.index != block.index + 1:
            self._jump("s_branch", target, ())

    def _jump(self, op: str, target: MachineBlock, reads: Registers) -> None:
        self.s.code.append(MachineInstr(op, effect=Effect.BOUNDARY, destination=target, implicit_uses=reads))


def _has_one_origin(block: MachineBlock) -> bool:
    return block.predecessors == [block.parent]


def _rejoining_blocks(blocks: list[MachineBlock]) -> set[MachineBlock]:
    """Those that all the lanes of their parent reach. It is enough to remember the parent's EXEC for them."""
    furthest = [max((successor.index for successor in block.successors), default=0) for block in blocks]
    children: dict[MachineBlock | None, list[MachineBlock]] = defaultdict(list)
    for block in blocks:
        children[block.parent].append(block)
    rejoining = set()
    for block in reversed(blocks):
        for child in children[block]:
            if furthest[block.index] <= child.index:
                rejoining.add(child)
            furthest[block.index] = max(furthest[block.index], furthest[child.index])
    return rejoining
