"""The graph of a kernel. As in the interpreter, a warp runs the lowest piece at which any of its lanes wait.

For each piece, a register holds the mask of those lanes, and another the most steps that one of them has taken.
"""

from collections.abc import Iterable
from functools import reduce
from operator import or_

import numpy as np
from numpy.typing import DTypeLike

from wavecheck.backends.jit.graph import Graph, Name, NotCompiled, RecordedBlock, RecordedInstruction, State
from wavecheck.backends.ptx.jit.names import ABSENT, lanes_at, steps_at, trips_at
from wavecheck.backends.ptx.jit.pieces import Piece, Pieces, in_order
from wavecheck.backends.ptx.jit.recorder import Recorder
from wavecheck.backends.ptx.machine import control
from wavecheck.backends.ptx.machine.code import Action, Switch, slots_in
from wavecheck.backends.ptx.syntax.constants import WARP_SIZE
from wavecheck.backends.ptx.types import Value, bits_of
from wavecheck.backends.simt.cross_lane import ballot
from wavecheck.backends.simt.effects import Guard
from wavecheck.backends.simt.terms import Term, as_term, variable

_END = (1 << 62,)
_ALWAYS = as_term(np.True_)


class Translation:
    def __init__(self, pieces: Pieces) -> None:
        self._pieces = pieces
        self._waited_at = set[Piece]().union(*(each.frontier for each in pieces.by_label.values()))
        self._registers = dict[Name, Term]()

    def graph(self) -> Graph:
        pieces = self._pieces.by_label
        blocks = {label: self._block(piece) for label, piece in pieces.items()} | {
            _END: RecordedBlock(state=State.ENDED)
        }
        first = next(iter(pieces.values()))
        # What no lane needs at the start may still be kept by a masked write. It is quicker set than handed over.
        for name, term in self._registers.items():
            if not first.live >> name & 1 if isinstance(name, int) else name != ABSENT:
                blocks[first.label].writes.setdefault(name, as_term(term.dtype.type(0)))
        questions = self._pieces.questions
        registers = self._registers | questions.registers
        garbage = questions.garbage.union(first.activation.routine.garbage_slots)
        return Graph(WARP_SIZE, blocks, registers.__getitem__, holds_garbage=garbage.__contains__)

    def _register(self, name: Name, dtype: DTypeLike, varies: bool = False) -> Term:
        if name not in self._registers:
            self._registers[name] = variable(name, dtype, varies)
        return self._registers[name]

    def _slot(self, register: int) -> Term:
        owner = self._pieces.owners[register]
        dtype = owner.routine.types[register - owner.base].unsigned.dtype
        return self._register(register, dtype, bool(self._pieces.varying >> register & 1))

    def _lanes(self, piece: Piece) -> Term:
        return self._register(lanes_at(piece.label), np.uint32)

    def _steps(self, piece: Piece) -> Term:
        return self._register(steps_at(piece.label), np.uint64)

    def _waiting(self, pieces: Iterable[Piece]) -> Value:
        return reduce(or_, map(self._lanes, in_order(pieces)), np.uint32(0))

    def _block(self, piece: Piece) -> RecordedBlock:
        needs = {place(each).parameter for each in (piece, *piece.frontier) for place in (self._lanes, self._steps)}
        block = RecordedBlock(needs=needs.union(slots_in(piece.live | piece.awaited)))
        if not piece.is_compiled:
            block.state, block.branches = State.STUCK, [(_ALWAYS, each.label) for each in piece.successors]
            return block
        base, others = piece.activation.base, self._register(ABSENT, np.uint32) | self._waiting(piece.frontier)
        recorder = Recorder(
            piece.activation.routine,
            self._pieces.questions,
            lambda slot: self._slot(base + slot),
            self._lanes(piece),
            others,
        )
        block.operations, block.steps = [recorder.run(each.steps) for each in piece.statements], piece.block.length
        self._keep_results(piece, block, recorder)
        if piece.is_barrier:
            block.state = State.AT_BARRIER
            _require(block, others == 0)
        elif piece.block.end.action is Action.REPEAT and piece.frontier:
            self._count_trips(piece, block)
        self._go_on(piece, block, self._edges(piece, block, recorder))
        return block

    def _keep_results(self, piece: Piece, block: RecordedBlock, recorder: Recorder) -> None:
        base, spared = piece.activation.base, piece.awaited
        results = {base + slot: value for slot, value in recorder.registers.items()}
        results |= {register: recorder.registers[source - base] for register, source in piece.moves.items()}
        for register in piece.unwritten:
            callee = self._pieces.owners[register]
            results[register] = self._pieces.questions.unwritten(callee.routine, register - callee.base)
        for register in (each for each in results if piece.live_after >> each & 1):
            old, new = self._slot(register), as_term(bits_of(results[register]))
            if new.dtype != old.dtype or new.varies > old.varies:
                raise NotCompiled("a value does not fit its register")
            block.writes[register] = as_term(np.where(recorder.active, new, old)) if spared >> register & 1 else new

    def _count_trips(self, latch: Piece, block: RecordedBlock) -> None:
        """As `control.repeat` does. The upper half of the register has the lanes that went round last."""
        history, lanes = self._register(trips_at(latch.label), np.uint64), self._lanes(latch).astype(np.uint64)
        is_same = (history >> 32 == lanes) & (self._waiting(latch.frontier) != 0)
        block.writes[trips_at(latch.label)] = history = np.where(is_same, history + 1, lanes << 32)
        patience = control.PATIENCE_WHILE_POLLING if self._pieces.polls_in(latch) else control.PATIENCE
        _require(block, history.astype(np.uint32) < patience)

    def _edges(self, piece: Piece, block: RecordedBlock, recorder: Recorder) -> dict[Piece, Term]:
        """Whether each lane goes to each successor."""
        end, edges = piece.block.end, dict[Piece, Term]()
        conditions = [_ALWAYS] * len(piece.successors)
        if end.action is Action.BRANCH:
            conditions = [taken := as_term(recorder.registers[end.reads[0]]), ~taken]
        elif isinstance(end.action, Switch):
            conditions = [as_term(bits_of(recorder.registers[end.reads[0]]) == each) for each in end.action.values]
            _require(block, reduce(or_, conditions, ~recorder.active))
        for target, condition in zip(piece.successors, conditions, strict=True):
            edges[target] = edges[target] | condition if target in edges else condition
        return edges

    def _go_on(self, piece: Piece, block: RecordedBlock, edges: dict[Piece, Term]) -> None:
        lanes, steps = self._lanes(piece), self._steps(piece) + block.steps
        waiting = set() if piece.is_barrier else piece.frontier
        is_wanted = {each: self._lanes(each) != 0 for each in waiting}
        if piece in self._waited_at:
            block.writes |= {lanes_at(piece.label): as_term(np.uint32(0)), steps_at(piece.label): as_term(np.uint64(0))}
        for target, condition in edges.items():
            going = lanes & ballot(condition, WARP_SIZE) if condition.varies else lanes
            any_goes, their_steps = going != 0 if condition.varies else condition, steps
            if target in self._waited_at and condition is not _ALWAYS:
                going, their_steps = going if condition.varies else _if(any_goes, going), _if(any_goes, steps)
            if target in waiting:
                going, their_steps = going | self._lanes(target), np.maximum(their_steps, self._steps(target))
            is_wanted[target] = going != 0 if target in waiting else any_goes
            block.writes |= {lanes_at(target.label): going, steps_at(target.label): their_steps}
        last = max((each.label for each in edges), default=_END)
        block.branches = [(is_wanted[each], each.label) for each in in_order(is_wanted) if each.label < last]
        block.following = last


def _if(condition: Term, value: Term) -> Value:
    return np.where(condition, value, value.dtype.type(0))


def _require(block: RecordedBlock, condition: Value) -> None:
    block.operations.append(RecordedInstruction([Guard(0, as_term(condition))], (), None))
