"""LLVM 12's calling convention, and the registers that the hardware sets when a kernel starts."""

from collections.abc import Collection

from wavecheck.backends.amdgpu.codegen.mir import (
    BP,
    FP,
    SCRATCH_DESCRIPTOR,
    SGPRS,
    SP,
    VCC,
    VGPRS,
    Registers,
)

ARGUMENT_VGPRS = VGPRS[:32]  # for results too
RESERVED = frozenset((*SCRATCH_DESCRIPTOR, SP, FP, BP))
CALLEE_SAVED = frozenset((*SGPRS[35:106], *(VGPRS[number] for number in range(40, 256) if number & 8)))
CALLER_SAVED = frozenset((*SGPRS[4:32], *VCC, *VGPRS)) - CALLEE_SAVED
CALL = "s_swappc_b64"  # which overwrites them all
TRAP, DEBUG_TRAP = "2", "3"  # the operands of s_trap

# Inputs that are not arguments, with their words, in the order in which they take SGPRs.
WORKGROUP_IDS = {f"workgroup.id.{axis}": 1 for axis in "xyz"}
WORKITEM_IDS = tuple(f"workitem.id.{axis}" for axis in "xyz")
FUNCTION_INPUTS = {"dispatch.ptr": 2, "queue.ptr": 2, "implicitarg.ptr": 2, "dispatch.id": 2, **WORKGROUP_IDS}
USER_SGPRS = {"dispatch.ptr": 2, "queue.ptr": 2, "kernarg.segment.ptr": 2, "dispatch.id": 2, "flat.scratch.init": 2}
KERNEL_INPUTS = {**USER_SGPRS, **WORKGROUP_IDS, "wave.offset": 1}


def input_sgprs(order: dict[str, int], needed: Collection[str]) -> dict[str, Registers]:
    """Pack the inputs that are needed into the SGPRs after the scratch descriptor."""
    inputs, first = {}, len(SCRATCH_DESCRIPTOR)
    for name, words in order.items():
        if name in needed:
            inputs[name] = SGPRS[first : first + words]
            first += words
    return inputs


def needs_workitem_ids(needed: Collection[str]) -> bool:
    """If so, a function takes all three in one word after its arguments, ten bits each."""
    return any(name in needed for name in WORKITEM_IDS)
