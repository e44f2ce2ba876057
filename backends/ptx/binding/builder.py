"""Deals out slots, and gathers steps into blocks."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from wavecheck.backends.ptx.machine import control
from wavecheck.backends.ptx.machine.code import STACK_TOP, Action, AnyAction, Block, Registers, Routine, Run, Step
from wavecheck.backends.ptx.machine.thread_set import ThreadSet
from wavecheck.backends.ptx.semantics.registry import Compute
from wavecheck.backends.ptx.syntax.model import Function, Instruction
from wavecheck.backends.ptx.types import U64, Type, Value, bits_of, reinterpret

Source = tuple[int, Type]  # a slot, and the type to see it as


def _jump(threads: ThreadSet, _: Registers) -> Block:
    return threads.block.successors[0]


def new_block(*successors: Block) -> Block:
    return Block(Step(_jump, (), (), None, Action.JUMP), successors=list(successors))


def _applying(function: Compute, slots: Sequence[int], dtypes: Sequence[np.dtype[Any]], result: int) -> Run:
    """Most steps are these, so the usual numbers of sources are spelled out."""
    if len(slots) == 1:
        (a,), (a_type,) = slots, dtypes

        def run(_: ThreadSet, registers: Registers) -> None:
            x = registers[a]
            registers[result] = function(x if x.dtype is a_type else x.view(a_type))
    elif len(slots) == 2:
        (a, b), (a_type, b_type) = slots, dtypes

        def run(_: ThreadSet, registers: Registers) -> None:
            x, y = registers[a], registers[b]
            registers[result] = function(
                x if x.dtype is a_type else x.view(a_type), y if y.dtype is b_type else y.view(b_type)
            )
    elif len(slots) == 3:
        (a, b, c), (a_type, b_type, c_type) = slots, dtypes

        def run(_: ThreadSet, registers: Registers) -> None:
            x, y, z = registers[a], registers[b], registers[c]
            registers[result] = function(
                x if x.dtype is a_type else x.view(a_type),
                y if y.dtype is b_type else y.view(b_type),
                z if z.dtype is c_type else z.view(c_type),
            )
    else:

        def run(_: ThreadSet, registers: Registers) -> None:
            registers[result] = function(*map(reinterpret, map(registers.__getitem__, slots), dtypes))

    return run


class Builder:
    def __init__(self, function: Function) -> None:
        self.block = new_block()
        self.routine = Routine(function, self.block, [None], {STACK_TOP: U64})
        self.current: Instruction | None = None
        self._constants: dict[bytes, int] = {}
        self._temporaries: list[int] = []
        self._in_use = 0

    def begin(self, instruction: Instruction | None) -> None:
        self.current, self._in_use = instruction, 0

    def slot(self, type: Type) -> int:
        blank = self.routine.blank
        self.routine.types[len(blank)] = type
        blank.append(None)
        return len(blank) - 1

    def temporary(self) -> int:
        """A slot for the time of one instruction."""
        if self._in_use == len(self._temporaries):
            self._temporaries.append(self.slot(U64))
        self._in_use += 1
        return self._temporaries[self._in_use - 1]

    def constant(self, value: Value) -> int:
        blank = self.routine.blank
        slot = self._constants.setdefault(value.dtype.char.encode() + value.tobytes(), len(blank))
        if slot == len(blank):
            blank.append(value)
        return slot

    def emit(self, run: Run, reads: Sequence[int] = (), writes: Sequence[int] = (), action: AnyAction = None) -> None:
        self.block.steps.append(Step(run, reads, writes, self.current, action))

    def compute(self, function: Compute, *sources: Source, into: int | None = None) -> int:
        result = self.temporary() if into is None else into
        slots = [slot for slot, _ in sources]
        self.emit(
            _applying(function, slots, [type.dtype for _, type in sources], result), slots, (result,), Action.COMPUTE
        )
        return result

    def compute_several(self, function: Compute, sources: Sequence[Source], results: Sequence[int]) -> None:
        slots, dtypes = [slot for slot, _ in sources], [type.dtype for _, type in sources]

        def run(_: ThreadSet, registers: Registers) -> None:
            values = function(*map(reinterpret, map(registers.__getitem__, slots), dtypes))
            for slot, value in zip(results, values, strict=True):
                registers[slot] = value

        self.emit(run, slots, results, Action.COMPUTE)

    def copy(self, source: int, result: int) -> None:
        def run(_: ThreadSet, registers: Registers) -> None:
            registers[result] = registers[source]

        self.emit(run, (source,), (result,), Action.COMPUTE)

    def act(self, action: Callable[..., object], *reads: int) -> None:
        """A step that only has effects. `action` takes the threads, and each source as unsigned."""
        self.block.is_costly = True
        self.emit(lambda threads, registers: action(threads, *(bits_of(registers[slot]) for slot in reads)), reads)

    def ask(self, question: Compute, action: Action = Action.ASK, *, into: int | None = None) -> int:
        """A value that depends on the thread set, and on no register."""
        result = self.temporary() if into is None else into

        def run(threads: ThreadSet, registers: Registers) -> None:
            registers[result] = question(threads)

        self.emit(run, (), (result,), action)
        return result

    def end(
        self,
        run: Run,
        reads: Sequence[int],
        successors: Sequence[Block],
        action: AnyAction = None,
        writes: Sequence[int] = (),
    ) -> None:
        """End the block. Steps that follow are out of reach, unless `block` is set."""
        self.block.end, self.block.successors = Step(run, reads, writes, self.current, action), list(successors)
        self.block = new_block()

    def pause(self, run: Run, reads: Sequence[int], writes: Sequence[int] = (), action: AnyAction = None) -> None:
        """End the block with a step after which the thread set goes on in the next."""
        following = new_block()
        self.end(run, reads, [following], action, writes)
        self.block = following

    def go_to(self, block: Block) -> None:
        self.end(_jump, (), [block], Action.JUMP)

    def enter(self, block: Block) -> None:
        self.block.successors, self.block = [block], block

    def branch(self, condition: int, taken: Block, otherwise: Block) -> None:
        def run(threads: ThreadSet, registers: Registers) -> Block:
            return control.branch(threads, registers[condition], *threads.block.successors)

        self.end(run, (condition,), [taken, otherwise], Action.BRANCH)
        self.block = otherwise
