"""Intrinsics that LLVM keeps, and that are ordinary instructions in all but name. They become those."""

import re
from dataclasses import replace

from wavecheck.backends.ir.model import Block, Instruction, Metadata, Module, Scalar
from wavecheck.backends.ir.types import I1, I32, DataLayout, StructType

_SCOPED_ATOMIC = re.compile(r"llvm\.nvvm\.atomic\.(\w+)\.gen\.([if])\.(cta|sys)\b")
_CALLS_INTRINSIC = re.compile(r"[^;]*@llvm\.amdgcn\.(?!.*, i32 [2-7], i32 \d+, i1 )")  # and states no ordering
_NOT_GLOBAL: Metadata = [Scalar(I32, bound) for bound in (3, 4, 5, 6)]
_UPDATES = {"exch": "xchg", "inc": "uinc_wrap", "dec": "udec_wrap"}


def upgrade(module: Module) -> None:
    if "@llvm.amdgcn." in module.source:
        _relax_former_intrinsics(module)
    if any(name.startswith("llvm.nvvm.") for name in module.functions):
        for block in (block for function in module.definitions for block in function.blocks):
            for call in list(block.instructions):
                _upgrade(module.layout, block, call, call.callee.name if call.callee else "")


def _relax_former_intrinsics(module: Module) -> None:
    """LLVM's reader turns old AMDGPU atomic intrinsics into `seq_cst` instructions, but they ordered nothing."""
    lines = module.source.split("\n")
    for each in (each for function in module.definitions for each in function.instructions()):
        if each.opcode == "atomicrmw" and 0 < each.line <= len(lines) and _CALLS_INTRINSIC.match(lines[each.line - 1]):
            each.ordering = "monotonic"


def _upgrade(layout: DataLayout, block: Block, call: Instruction, name: str) -> None:
    if name.startswith("llvm.nvvm.ldu.global.") and isinstance(align := call.operands[1], Scalar):
        call.opcode, call.call, call.element_type, call.align = "load", None, call.type, align.bits
        call.operands, call.metadata = (
            call.operands[:1],
            {**call.metadata, "invariant.load": [], "noalias.addrspace": _NOT_GLOBAL},
        )
    elif found := _SCOPED_ATOMIC.match(name):
        call.opcode, call.call, call.align = "atomicrmw", None, layout.store_size(call.type)
        call.ordering, call.scope = "monotonic", "block" * (found[3] == "cta")
        if found[1] != "cas":
            call.operation = "fadd" if found[2] == "f" and found[1] == "add" else _UPDATES.get(found[1], found[1])
            return
        pair = replace(call, type=StructType((call.type, I1)), opcode="cmpxchg", failure_ordering="monotonic", name="")
        block.instructions.insert(block.instructions.index(call), pair)
        call.opcode, call.operands, call.indices, call.ordering = "extractvalue", [pair], (0,), ""
