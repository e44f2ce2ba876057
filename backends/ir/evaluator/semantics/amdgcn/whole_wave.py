"""Code that runs in lanes which are otherwise off: `llvm.amdgcn.strict.wwm` and its relatives.

A lane that is off has no thread, so the operand of `strict.wwm` is computed a second time, with a thread for every
lane. There `set.inactive` gives those lanes their values. Whatever else they would read is open.
"""

from copy import copy
from dataclasses import replace
from functools import cache

import numpy as np

from wavecheck.backends.ir import model
from wavecheck.backends.ir.evaluator.constants import value_of
from wavecheck.backends.ir.evaluator.frame import OPERATIONS, Frame, name_of, operation
from wavecheck.backends.ir.evaluator.semantics import waves
from wavecheck.backends.ir.evaluator.semantics.system import read_launch
from wavecheck.backends.ir.evaluator.semantics.wider_modes import SET_INACTIVE, WHOLE_WAVE, has_helper_lanes
from wavecheck.backends.ir.evaluator.threads import Threads
from wavecheck.backends.ir.evaluator.values import Datum, Elements, each_member, merged

_NOT_REPEATED = ("phi", "load", "alloca", "atomicrmw", "cmpxchg", "call")


@operation("llvm.amdgcn.wqm", "llvm.amdgcn.strict.wqm", "llvm.amdgcn.softwqm", *SET_INACTIVE)
def in_active_lanes(frame: Frame, value: Datum, *_: Datum) -> Datum:
    return value


def _can_repeat(instruction: model.Instruction) -> bool:
    name = name_of(instruction)
    if name in _NOT_REPEATED or OPERATIONS.get(name, read_launch) is read_launch:
        return False
    return not instruction.callee or (instruction.callee.attributes.get("memory") == "none" and "interp" not in name)


class _AllLanes:
    def __init__(self, frame: Frame) -> None:
        self._narrow, threads = frame, frame.run.threads
        starts, lanes = threads.wave_starts, np.arange(threads.wave_size)
        items = (threads.item[starts] - threads.lane[starts])[:, None] + lanes
        run = copy(frame.run)
        run.environment = replace(run.environment, trial=threads.trial[starts].repeat(len(lanes)), item=items.ravel())
        run.threads = Threads(run.environment)
        self.frame = Frame(run, frame.function, np.ones(run.threads.count, bool))
        self.places = threads.wave * threads.wave_size + threads.lane  # of the narrow threads
        self._is_on = np.zeros(run.threads.count, bool)
        self._is_on[self.places] = frame.active
        self._sources = frame.leaders[starts].repeat(len(lanes))
        self._sources[self._is_on] = np.flatnonzero(frame.active)
        self._block = next(each for each in frame.function.blocks if frame.instruction in each.instructions)
        self.value = cache(self._value)

    def _lifted(self, value: model.Value) -> Datum:
        is_shared = isinstance(value, model.Constant) or (
            isinstance(value, model.Argument) and ("inreg" in value.attributes or self.frame.function.is_kernel)
        )
        unknown = ~(self._is_on | is_shared)[None]
        return each_member(
            lambda part: part.of_threads(self._sources).open_where(unknown), value_of(self._narrow, value)
        )

    def _value(self, value: model.Value) -> Datum:
        if not isinstance(value, model.Instruction) or value not in self._block.instructions:
            return self._lifted(value)
        if name_of(value) in SET_INACTIVE:
            return merged(self._is_on, self._lifted(value.operands[0]), self._lifted(value.operands[1]))
        if not _can_repeat(value):
            return self._lifted(value)
        operands = [self.value(each) for each in value.operands if not isinstance(each, model.MetadataOperand)]
        self.frame.instruction = value
        return OPERATIONS[name_of(value)](self.frame, *operands) or ()


@operation(*WHOLE_WAVE)
def in_all_lanes(frame: Frame, value: Datum) -> Datum:
    if waves.is_whole_wave(frame)[0, frame.active].all():
        return value
    wide = _AllLanes(frame)
    result, threads = wide.value(frame.instruction.operands[0]), wide.frame.run.threads
    is_undefined = threads.across_wave(np.logical_or, ~threads.running)[wide.places]
    unsure = (is_undefined | frame.has_unsure_convergence)[None] | has_helper_lanes(frame)

    def narrowed(part: Elements) -> Elements:
        return part.of_threads(wide.places).open_where(unsure)

    return merged(waves.is_whole_wave(frame)[0], value, each_member(narrowed, result))


@operation("llvm.amdgcn.init.whole.wave")
def switch_all_lanes_on(frame: Frame) -> Elements:
    """It is false in the lanes that were off, which have no threads."""
    frame.stop_where(~waves.is_whole_wave(frame), "lanes are switched on that were off")
    frame.run.unchecked.add("the lanes that llvm.amdgcn.init.whole.wave switches on")
    return Elements.of(1, 1)
