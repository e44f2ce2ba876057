"""Logs accesses, fences and barriers in each thread's program order, for the checks of ordering and cache policy."""

import re
from typing import NamedTuple

import numpy as np

from wavecheck.backends.ir.evaluator.amdgcn_names import is_named_barrier
from wavecheck.backends.ir.model import Instruction, Scalar, intrinsic_name
from wavecheck.backends.ir.reach import Reach
from wavecheck.backends.simt.sparse import Array

_BARRIERS = tuple(f"amdgcn.s.barrier{part}" for part in ("", ".signal", ".signal.isfirst", ".wait"))
_HAS_POLICY = re.compile(r"llvm\.amdgcn\.([\w.]+\.buffer\.(?!.*format)(load|store|atomic)|[\w.]*load\.(to\.)?lds)")


class LoggedStep(NamedTuple):
    instruction: Instruction
    threads: Array  # rising
    memory: str = ""  # empty for a fence or a barrier
    addresses: Array = np.zeros(0, np.uint64)
    size: int = 0


def has_cache_policy(instruction: Instruction) -> bool:
    """Whether it accesses memory, with no stand-in, and its last operand says how that is to be cached."""
    return bool(instruction.callee and _HAS_POLICY.match(instruction.callee.name))


def needs_history(reach: Reach) -> bool:
    return any(each.ordering or "volatile" in each.flags or has_cache_policy(each) for each in reach.instructions)


def is_fence_or_barrier(instruction: Instruction) -> bool:
    if instruction.callee and intrinsic_name(instruction.callee) in _BARRIERS:
        return not any(isinstance(each, Scalar) and is_named_barrier(each.bits) for each in instruction.operands)
    return instruction.opcode == "fence"
