"""Where more lanes may be on than the IR's control flow says, as LLVM's SIWholeQuadMode.cpp decides."""

import re
from functools import lru_cache

import numpy as np

from wavecheck.backends.ir.evaluator.frame import Frame, name_of
from wavecheck.backends.ir.evaluator.semantics import waves
from wavecheck.backends.ir.evaluator.values import NOWHERE
from wavecheck.backends.ir.model import Function, Instruction
from wavecheck.backends.ir.reach import Reach
from wavecheck.backends.simt.sparse import Array

WHOLE_WAVE = ("llvm.amdgcn.wwm", "llvm.amdgcn.strict.wwm")
SET_INACTIVE = ("llvm.amdgcn.set.inactive", "llvm.amdgcn.set.inactive.chain.arg")
_WHOLE_QUAD = re.compile(r"wqm$|demote|image\.(sample|gather|getlod)|(param|direct)\.load")


def switches_lanes(reach: Reach) -> bool:
    """Whether lanes may come on or go off other than by branching."""
    others = {*WHOLE_WAVE, *SET_INACTIVE, "llvm.amdgcn.kill"}
    return any(_WHOLE_QUAD.search(name) or f"llvm.{name}" in others for name in reach.intrinsics)


@lru_cache(maxsize=256)
def _in_whole_wave_mode(function: Function) -> set[Instruction]:
    found = [each for each in function.instructions() if name_of(each) in WHOLE_WAVE]
    seen = set(found)
    for each in found:  # grows as we go
        new = {
            operand for operand in each.operands[name_of(each) in SET_INACTIVE :] if isinstance(operand, Instruction)
        }
        found += new - seen
        seen |= new
    return seen


def has_helper_lanes(frame: Frame) -> Array:
    """`[1, thread]`: whether the rest of some quad in the thread's wave may have been switched on."""
    if not any(map(_WHOLE_QUAD.search, frame.run.reach.intrinsics)):
        return NOWHERE
    threads = frame.run.threads
    quads = threads.wave * threads.wave_size + threads.lane & ~3
    return waves.in_any_lane(frame, (np.bincount(quads, frame.active)[quads] < 4)[None])


def may_have_more_lanes(frame: Frame) -> Array:
    """`[1, thread]`, for the current instruction."""
    if frame.instruction in _in_whole_wave_mode(frame.function):
        return ~waves.is_whole_wave(frame)
    return has_helper_lanes(frame)
