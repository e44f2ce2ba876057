"""Logs accesses, fences and barriers in each thread's program order, for the check of the memory model."""

from typing import NamedTuple

import numpy as np

from wavecheck.backends.ir.model import Instruction, intrinsic_name
from wavecheck.backends.ir.reach import Reach
from wavecheck.backends.simt.sparse import Array

_BARRIERS = ("amdgcn.s.barrier", "amdgcn.s.barrier.signal", "amdgcn.s.barrier.wait")


class LoggedStep(NamedTuple):
    instruction: Instruction
    threads: Array  # rising
    memory: str = ""  # empty for a fence or a barrier
    addresses: Array = np.zeros(0, np.uint64)
    size: int = 0


def orders_memory(reach: Reach) -> bool:
    return any(each.ordering or "volatile" in each.flags for each in reach.instructions)


def is_fence_or_barrier(instruction: Instruction) -> bool:
    return instruction.opcode == "fence" or bool(instruction.callee and intrinsic_name(instruction.callee) in _BARRIERS)
