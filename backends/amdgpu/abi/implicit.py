"""The inputs that a function gets besides its arguments: pointers to the launch's data, and ids."""

from typing import NamedTuple

from wavecheck.backends.amdgpu.processors import Processor
from wavecheck.backends.ir.model import Function, Module
from wavecheck.backends.ir.reach import Reach, functions_in
from wavecheck.backends.ir.types import PointerType


class ImplicitInput(NamedTuple):
    intrinsic: str
    waiver: str  # the attribute by which a function does without it
    fixed_sgpr: int
    dwords: int


DISPATCH = ImplicitInput("amdgcn.dispatch.ptr", "amdgpu-no-dispatch-ptr", 4, 2)
QUEUE = ImplicitInput("amdgcn.queue.ptr", "amdgpu-no-queue-ptr", 6, 2)
HIDDEN = ImplicitInput("amdgcn.implicitarg.ptr", "amdgpu-no-implicitarg-ptr", 8, 2)
DISPATCH_ID = ImplicitInput("amdgcn.dispatch.id", "amdgpu-no-dispatch-id", 10, 2)
GROUP_IDS = [
    ImplicitInput(f"amdgcn.workgroup.id.{axis}", f"amdgpu-no-workgroup-id-{axis}", 12 + index, 1)
    for index, axis in enumerate("xyz")
]
KERNEL_ID = ImplicitInput("amdgcn.lds.kernel.id", "amdgpu-no-lds-kernel-id", 15, 1)
INPUTS = [DISPATCH, QUEUE, HIDDEN, DISPATCH_ID, *GROUP_IDS]
ITEM_IDS = [f"amdgcn.workitem.id.{axis}" for axis in "xyz"]  # packed into one VGPR, ten bits each
FIXED_ITEM_VGPR = 31
KERNARG_POINTER = "amdgcn.kernarg.segment.ptr"

_APERTURE_TESTS = {"amdgcn.is.shared", "amdgcn.is.private"}


def _needs_apertures(reach: Reach, processor: Processor) -> bool:
    """Whether the compiler must load them."""
    widens = any(
        each.opcode == "addrspacecast" and each.operands[0].type.scalar in (PointerType(3), PointerType(5))
        for each in reach.instructions
    )
    return (widens or bool(reach.intrinsics & _APERTURE_TESTS)) and not processor.has("aperture-regs")


def inputs_used(reach: Reach, processor: Processor) -> set[str]:
    """The intrinsics that the code calls, and those that the compiler needs in order to lower it."""
    needs_queue = _needs_apertures(reach, processor) or "trap" in reach.intrinsics
    return reach.intrinsics | ({QUEUE.intrinsic} if needs_queue else set())


def waives_what_it_needs(function: Function, reach: Reach, processor: Processor, code_object: int) -> bool:
    """The apertures and the queue are among the hidden arguments from code object v5 on (AMDGPUUsage.rst)."""
    needs_queue = "trap" in reach.intrinsics and not processor.has("doorbell-id")
    source = HIDDEN if code_object >= 5 else QUEUE
    return source.waiver in function.attributes and (needs_queue or _needs_apertures(reach, processor))


def address_taken(module: Module) -> set[Function]:
    """The defined functions that something names other than as the callee of a call."""
    taken: set[Function] = set()
    for function in module.definitions:
        for instruction in function.instructions():
            taken.update(functions_in(instruction.operands))
    initializers = [each.initializer for each in module.variables.values() if each.initializer]
    return {each for each in taken.union(functions_in(initializers)) if each.blocks}


def packed_sgprs(used: set[str]) -> dict[ImplicitInput, int]:
    """Where the inputs go in releases that pass only those in use."""
    places, register = {}, 4
    for each in INPUTS:
        if each.intrinsic in used:
            places[each], register = register, register + each.dwords
    return places
