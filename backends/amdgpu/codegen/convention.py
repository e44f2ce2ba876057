"""LLVM 12's calling convention, and the registers that the hardware sets when a kernel starts."""

from collections.abc import Collection

from wavecheck.backends.amdgpu.codegen.mir import BP, FP, SCRATCH_DESCRIPTOR, SGPRS, SP, VCC, VGPRS, Register, Registers
from wavecheck.backends.amdgpu.codegen.target import Subtarget

ARGUMENT_VGPRS = VGPRS[:32]  # for results too
STACK_POINTERS = frozenset((SP, FP, BP))
CALLEE_SAVED = frozenset((*SGPRS[35:106], *(VGPRS[number] for number in range(40, 256) if number & 8)))
CALLER_SAVED = frozenset((*SGPRS[:32], *VCC, *VGPRS)) - CALLEE_SAVED
CALL = "s_swappc_b64"  # which overwrites them all, unless they are reserved
TRAP, DEBUG_TRAP = "2", "3"  # the operands of s_trap

# Inputs that are not arguments, with their words, in the order in which they take SGPRs.
WORKGROUP_IDS = {f"workgroup.id.{axis}": 1 for axis in "xyz"}
WORKITEM_IDS = tuple(f"workitem.id.{axis}" for axis in "xyz")
FUNCTION_INPUTS = {"dispatch.ptr": 2, "queue.ptr": 2, "implicitarg.ptr": 2, "dispatch.id": 2, **WORKGROUP_IDS}
USER_SGPRS = {"dispatch.ptr": 2, "queue.ptr": 2, "kernarg.segment.ptr": 2, "dispatch.id": 2, "flat.scratch.init": 2}
KERNEL_INPUTS = {**USER_SGPRS, **WORKGROUP_IDS, "wave.offset": 1}
PADDED_INPUTS = 16  # the SGPRs that a kernel must start with under user-sgpr-init16-bug


def reserved(target: Subtarget) -> frozenset[Register]:
    return STACK_POINTERS if target.has_flat_scratch else STACK_POINTERS.union(SCRATCH_DESCRIPTOR)


def input_sgprs(target: Subtarget, is_kernel: bool, needed: Collection[str]) -> dict[str, Registers]:
    """Packs the inputs that are needed after the scratch descriptor. One that comes by another way gets no SGPR."""
    sizes = dict(KERNEL_INPUTS if is_kernel else FUNCTION_INPUTS)
    if target.has_flat_scratch:
        sizes["wave.offset"] = 0
    if target.processor.has("architected-sgprs"):
        sizes |= dict.fromkeys(WORKGROUP_IDS, 0)
    inputs, first = {}, 0 if is_kernel and target.has_flat_scratch else len(SCRATCH_DESCRIPTOR)
    for name in (name for name in sizes if name in needed):
        if is_kernel and name == "workgroup.id.x" and target.pads_user_sgprs:
            first = max(first, PADDED_INPUTS - sum(each in needed for each in WORKGROUP_IDS))
        inputs[name] = SGPRS[first : first + sizes[name]]
        first += sizes[name]
    return inputs


def needs_workitem_ids(needed: Collection[str]) -> bool:
    """If so, a function takes all three in one word after its arguments, ten bits each."""
    return any(name in needed for name in WORKITEM_IDS)
