"""Gives the warps that compiled code has stopped back to the interpreter, as thread sets."""

from collections.abc import Sequence
from functools import cache

import numpy as np

from wavecheck.backends.jit.graph import Name, State
from wavecheck.backends.jit.runner import Stopped
from wavecheck.backends.ptx.jit.departure import Departure
from wavecheck.backends.ptx.jit.kernel import PtxKernel
from wavecheck.backends.ptx.jit.names import lanes_at, steps_at
from wavecheck.backends.ptx.jit.pieces import Activation, Piece, in_order
from wavecheck.backends.ptx.machine.code import Action, Block, slots_in
from wavecheck.backends.ptx.machine.geometry import compressed
from wavecheck.backends.ptx.machine.lanes import ActiveMask
from wavecheck.backends.ptx.machine.thread_set import Frame, LoopHistory, Position, ThreadSet
from wavecheck.backends.ptx.types import Value
from wavecheck.backends.simt.masks import Array, unpack


class Arrival:
    """All its thread sets share their frames and values, so that they merge for nothing."""

    def __init__(self, kernel: PtxKernel, threads: ThreadSet, departure: Departure, stopped: Sequence[Stopped]) -> None:
        self._kernel, self._batch, self._departure, self._stopped = kernel, threads.batch, departure, stopped
        while threads.frame.caller:
            threads = threads.frame.caller
        self._root = threads.frame
        self._frame, self._value = cache(self._new_frame), cache(self._new_value)
        self.retries: set[Position] = set()  # at which the next step is the interpreter's

    def hand_back(self) -> None:
        batch, staying = self._batch, np.False_
        for stop in self._stopped:
            assert stop.label
            piece = self._kernel.pieces.by_label[stop.label]
            for each in (piece, *in_order(piece.frontier)):
                if threads := self._threads_at(each, stop):
                    staying = staying | threads.active.in_root
                    self._place(threads, each, stop.state, is_first=each is piece)
        if not batch.is_alone:
            leaving = np.broadcast_to(self._departure.lanes, (*batch.geometry.in_warps[:2], 1))
            batch.alive = batch.alive & (staying | ~self._lanes(leaving))

    def _place(self, threads: ThreadSet, piece: Piece, state: State, is_first: bool) -> None:
        batch = self._batch
        if state is State.READY:  # the warp has had its turn
            batch.yielded.append(threads)
        elif state is State.AT_BARRIER:
            threads.block = self._kernel.pieces.barrier_before(piece).block
            batch.waiting.setdefault(threads.block.end.action, []).append(threads)
        elif is_first and piece.block.end.action is Action.REPEAT:  # its patience has run out
            threads.block = piece.block.successors[0]
            batch.loops.setdefault(threads.block, LoopHistory()).has_yielded = True
            batch.yielded.append(threads)
        else:
            self.retries.update([threads.position] * is_first)
            threads.send(piece.block)

    def _threads_at(self, piece: Piece, stop: Stopped) -> ThreadSet | None:
        masks = stop.registers.get(lanes_at(piece.label))
        if masks is None or not masks.any():
            return None
        threads = self._new_set(piece.activation, piece.block, piece.block.live)
        threads.active = ActiveMask(self._batch.lanes, self._lanes(self.whole(lanes_at(piece.label), [stop])))
        threads.steps = int(stop.registers[steps_at(piece.label)].max())
        return threads

    def _lanes(self, masks: Array) -> Value:
        geometry = self._batch.geometry
        return geometry.by_blocks(unpack(masks.reshape(-1, 1)).reshape(geometry.in_warps))

    def _new_set(self, activation: Activation, block: Block, live: int) -> ThreadSet:
        registers = activation.routine.blank.copy()
        for slot in slots_in(live):
            registers[slot] = self._value(activation.base + slot)
        return ThreadSet(self._batch, self._frame(activation), block, ActiveMask(self._batch.lanes), registers)

    def _new_frame(self, activation: Activation) -> Frame:
        if not (call := activation.call):
            return self._root
        caller = self._new_set(call.activation, call.block, call.block.kept)
        return Frame(activation.routine, (*caller.frame.path, call.block.end_rank, next(self._batch.serials)), caller)

    def _new_value(self, register: int) -> Value:
        if not (stops := [each for each in self._stopped if register in each.registers]):
            return self._departure.slot(register)[0]
        if stops[0].registers[register].shape[1] == 1:
            common = compressed(np.concatenate([each.registers[register] for each in stops]))
            if not common.ndim:
                return common
        return self._batch.geometry.by_blocks(self.whole(register, stops))

    def whole(self, name: Name, stops: Sequence[Stopped]) -> Array:
        """A register as `[block, warp, lane]`, with zeros for other warps."""
        (blocks, warps, _), example = self._batch.geometry.in_warps, stops[0].registers[name]
        values = np.zeros((blocks * warps, example.shape[1]), example.dtype)
        for stop in stops:
            values[stop.rows] = stop.registers[name]
        return values.reshape(blocks, warps, -1)
