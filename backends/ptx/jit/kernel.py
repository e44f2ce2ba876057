"""A kernel at one size of block, as `backends.jit` wants to know it."""

from collections.abc import Iterator
from functools import cached_property
from math import prod
from typing import TYPE_CHECKING

import numpy as np

from wavecheck.backends.jit.graph import Graph
from wavecheck.backends.jit.tiers import Traits
from wavecheck.backends.ptx.jit.questions import Questions
from wavecheck.backends.ptx.machine.access import MemoryOperation
from wavecheck.backends.ptx.machine.code import Action, Block, Routine, Step
from wavecheck.backends.ptx.machine.geometry import Geometry
from wavecheck.backends.ptx.machine.lanes import ActiveMask
from wavecheck.backends.ptx.machine.spaces import WINDOWS, Spaces
from wavecheck.backends.ptx.machine.thread_set import Batch, Frame, Linked, ThreadSet
from wavecheck.backends.ptx.syntax.model import Function, Module
from wavecheck.backends.simt import atomics
from wavecheck.backends.simt.program import Dimensions

if TYPE_CHECKING:
    from wavecheck.backends.ptx.jit.pieces import Pieces


class PtxKernel:
    def __init__(self, module: Module, simulated: bool, root: Routine, linked: Linked, block: Dimensions) -> None:
        self._module, self._simulated, self.root, self._linked, self._block = module, simulated, root, linked, block

    def identity(self) -> bytes:
        return repr((self._module.source.text, self._simulated, self.root.function.name, self._block)).encode()

    def traits(self) -> Traits:
        routines = self._linked.routines.values()
        blocks = (block for routine in routines for block in routine.blocks)
        steps = [step for block in blocks for step in (*block.steps, block.end) if step.action is not Action.COMPUTE]
        updates = {step.action.atomic for step in steps if isinstance(step.action, MemoryOperation)} - {None}
        commute = len(updates) < 2 and all(each and each.associative and each is not atomics.SWAP for each in updates)
        polls = any(step.polls and step.action is not Action.FENCE for step in steps)
        calls_pointers = any(each.calls_pointers for each in routines)
        return Traits(
            instructions=sum(routine.length for routine in routines),
            order_shows=polls or calls_pointers or not commute or any(map(self._tells_time, steps)),
            polls=polls,
            retries=polls and any(_compares_and_swaps(step) for each in routines for step in _in_loops(each.blocks)),
        )

    def _tells_time(self, step: Step) -> bool:
        """The driver's functions print and allocate in the order of their calls."""
        is_outside = isinstance(step.action, Function) and step.action not in self._linked.routines
        return is_outside or step.action is Action.READ_CLOCK

    @cached_property
    def questions(self) -> Questions:
        sizes, origin = [np.uint32(each) for each in self._block], [np.uint32(0)] * 3
        geometry = Geometry((1, prod(self._block)), origin, sizes, sizes)
        batch = Batch(self._linked, geometry, Spaces({}, WINDOWS[self._module.address_bits]), lambda *_: (), 0)
        return Questions(self._linked.routines.values(), self.everyone(batch))

    def everyone(self, batch: Batch) -> ThreadSet:
        return ThreadSet(batch, Frame(self.root), self.root.entry, ActiveMask(batch.lanes), [])

    @cached_property
    def pieces(self) -> "Pieces":
        """A launch that compiled code runs from start to end has no need of them."""
        from wavecheck.backends.ptx.jit.divergence import analyse  # these are slow to import
        from wavecheck.backends.ptx.jit.pieces import Pieces

        analyse(pieces := Pieces(self.root, self._linked.routines, self.questions))
        return pieces

    def record(self, has_halves: bool) -> Graph:
        from wavecheck.backends.ptx.jit.translation import Translation

        return Translation(self.pieces).graph()


def _in_loops(blocks: list[Block]) -> Iterator[Step]:
    loops = [range(each.successors[0].rank, each.rank) for each in blocks if each.end.action is Action.REPEAT]
    return (step for block in blocks if any(block.rank in loop for loop in loops) for step in block.steps)


def _compares_and_swaps(step: Step) -> bool:
    return isinstance(step.action, MemoryOperation) and step.action.atomic is atomics.COMPARE_AND_SWAP
