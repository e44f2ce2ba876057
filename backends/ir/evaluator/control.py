"""Runs the blocks of a function. Threads that branch apart wait for each other where paths join."""

from collections.abc import Iterator, Sequence
from functools import lru_cache, partial
from typing import NamedTuple

import numpy as np

from wavecheck.backends.errors import Unsupported
from wavecheck.backends.ir import model
from wavecheck.backends.ir.evaluator import calls
from wavecheck.backends.ir.evaluator.constants import elements_of, value_of
from wavecheck.backends.ir.evaluator.frame import FAMILIES, OPERATIONS, Frame, Semantics, name_of
from wavecheck.backends.ir.evaluator.ordering import LoggedStep, is_fence_or_barrier
from wavecheck.backends.ir.evaluator.promises import kept_attributes, kept_metadata
from wavecheck.backends.ir.evaluator.purity import call_attributes
from wavecheck.backends.ir.evaluator.semantics.latitude import loosened
from wavecheck.backends.ir.evaluator.values import Datum, Elements, merged, undefined
from wavecheck.backends.ir.model import Block, Instruction
from wavecheck.backends.simt.sparse import Array

STEP_LIMIT = "step limit"
_DIVERGENCE_ALLOWANCE = 3  # all threads together may run this many times the instructions that one may
_TERMINATORS = ("br", "switch", "ret", "unreachable")


class _Step(NamedTuple):
    instruction: Instruction
    semantics: Semantics
    operands: list[model.Value]


def _bind(instruction: Instruction) -> _Step:
    name = name_of(instruction)
    operands = [each for each in instruction.operands if not isinstance(each, model.MetadataOperand)]
    if name == "call":
        return _Step(instruction, partial(calls.call, execute), operands)
    if not (semantics := OPERATIONS.get(name) or next(filter(None, (find(instruction) for find in FAMILIES)), None)):
        raise Unsupported(f"intrinsic {name}" if instruction.call else f"instruction {name}")
    return _Step(instruction, partial(_logged, semantics) if is_fence_or_barrier(instruction) else semantics, operands)


def _logged(semantics: Semantics, frame: Frame, *operands: Datum) -> Datum | None:
    if frame.run.log is not None:
        frame.run.log.append(LoggedStep(frame.instruction, np.flatnonzero(frame.active)))
    return semantics(frame, *operands)


@lru_cache(maxsize=256)
def _steps(function: model.Function) -> dict[Block, list[_Step]]:
    return {
        block: [_bind(each) for each in block.instructions if each.opcode not in ("phi", *_TERMINATORS)]
        for block in function.blocks
    }


def execute(frame: Frame, arguments: Sequence[Datum]) -> Datum:
    """Run the frame's function in the threads that entered it, and give its result."""
    for parameter, argument in zip(frame.function.arguments, arguments, strict=True):
        frame.values[parameter] = kept_attributes(frame, argument, parameter.type, parameter.attributes)
        if parameter.pointee and isinstance(argument, Elements):
            frame.note_dereferenceable(argument, frame.layout.size(parameter.pointee))
    result = _Flow(frame).run()
    for local in frame.locals:
        frame.run.address_map.regions["private"].remove(local)
    return undefined(frame.layout, frame.function.return_type) if result is None else result


def _may_not_come_back(frame: Frame, block: Block) -> bool:
    """Whether a block's last act is one that must happen, whatever follows."""
    last = block.instructions[-2] if len(block.instructions) > 1 else block.terminator
    return (last.opcode == "store" and "volatile" in last.flags) or (
        last in frame.run.reach.open_calls and "willreturn" not in call_attributes(last)
    )


class _Flow:
    def __init__(self, frame: Frame) -> None:
        self.frame = frame
        self.steps = _steps(frame.function)
        self.entered = frame.arrived
        self.waiting = {0: frame.arrived}  # by the rank of a block
        self.incoming: dict[Instruction, Datum] = {}  # of each phi, for the threads that wait at it
        self.result: Datum | None = None

    def run(self) -> Datum | None:
        frame = self.frame
        while self.waiting:
            rank = min(self.waiting)
            block, frame.arrived = frame.plan.order[rank], self.waiting.pop(rank)
            self._count_steps(block)
            if self._run_block(block):
                self._leave(block)
        return self.result

    def _count_steps(self, block: Block) -> None:
        run, active = self.frame.run, self.frame.active
        run.steps += active * len(block.instructions)
        run.work += len(block.instructions)
        limit = run.environment.step_limit
        exhausted = run.work > _DIVERGENCE_ALLOWANCE * limit and self.frame.may_be_in_loop
        self.frame.stop_where((active if exhausted else run.steps > limit)[None], STEP_LIMIT)

    def _run_block(self, block: Block) -> bool:
        """Run all but the terminator, and tell whether any thread got that far."""
        frame, active = self.frame, self.frame.active
        arriving = [(phi, self.incoming.pop(phi)) for phi in frame.plan.phis[block]]
        if not active.any():
            return False
        # Threads that left a loop early keep the values of their last turn.
        has_stragglers = bool(frame.plan.loops and (self.entered & frame.run.threads.running & ~active).any())

        def define(instruction: Instruction, value: Datum) -> None:
            if has_stragglers and instruction in frame.plan.live_out:
                value = merged(active, value, frame.values.get(instruction))
            frame.values[instruction] = value

        for frame.instruction, value in arriving:
            define(frame.instruction, loosened(frame, value) if frame.instruction.flags else value)
        stopped = frame.run.threads.stop_count
        for instruction, semantics, operands in self.steps[block]:
            frame.instruction = instruction
            result = semantics(frame, *[value_of(frame, operand) for operand in operands])
            if result is not None:
                if instruction.call:
                    result = kept_attributes(frame, result, instruction.type, instruction.call.return_attributes)
                define(
                    instruction, kept_metadata(frame, result, instruction.metadata) if instruction.metadata else result
                )
            if stopped != frame.run.threads.stop_count:
                stopped = frame.run.threads.stop_count
                if not frame.active.any():
                    return False
        return True

    def _leave(self, block: Block) -> None:
        frame = self.frame
        terminator = frame.instruction = block.terminator
        if terminator.opcode == "unreachable" and _may_not_come_back(frame, block):
            frame.trap("unreachable code is reached")
        elif terminator.opcode == "unreachable":
            frame.stop_where(frame.active[None], "unreachable code is reached")
        elif terminator.opcode == "ret":
            self._return(value_of(frame, terminator.operands[0]) if terminator.operands else ())
        else:
            for target, threads in self._edges(terminator):
                if threads.any():
                    self._go(block, target, threads)
                    if not frame.plan.has_plain_loops:
                        self._note_divergence(threads)

    def _note_divergence(self, some: Array) -> None:
        frame = self.frame
        these, others = (frame.run.threads.across_wave(np.logical_or, each) for each in (some, frame.active & ~some))
        frame.has_unsure_convergence = frame.has_unsure_convergence | these & others

    def _return(self, value: Datum) -> None:
        frame, function = self.frame, self.frame.function
        if "noreturn" in function.attributes and len(frame.stack) > 1:
            frame.stop_where(frame.active[None], "a noreturn function returns")
        value = kept_attributes(frame, value, function.return_type, function.return_attributes)
        self.result = merged(frame.active, value, self.result)

    def _edges(self, branch: Instruction) -> Iterator[tuple[Block, Array]]:
        frame = self.frame
        if not branch.operands:
            yield branch.blocks[0], frame.active
            return
        condition = elements_of(frame, branch.operands[0])
        frame.stop_where(condition.is_open, "branch on an undefined or inexact value")
        is_switch = branch.opcode == "switch"
        cases = [elements_of(frame, case) for case in branch.operands[1:]] if is_switch else [Elements.of(1, 0)]
        rest = frame.active
        for case, target in zip(cases, branch.blocks[1:], strict=True):
            matches = (condition.bits == case.bits)[0]
            yield target, rest & matches
            rest = rest & ~matches
        yield branch.blocks[0], rest

    def _go(self, source: Block, target: Block, threads: Array) -> None:
        frame, rank = self.frame, self.frame.plan.rank[target]
        for phi in frame.plan.phis[target]:
            value = value_of(frame, phi.operands[phi.blocks.index(source)])
            self.incoming[phi] = merged(threads, value, self.incoming.get(phi))
        self.waiting[rank] = threads | self.waiting[rank] if rank in self.waiting else threads
