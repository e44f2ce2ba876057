"""Intrinsics that read the launch, synchronize threads, end them, or only inform the compiler."""

import numpy as np

from wavecheck.backends.errors import Unsupported
from wavecheck.backends.ir.evaluator.frame import FAMILIES, Frame, name_of, operation
from wavecheck.backends.ir.evaluator.semantics.waves import single_converged_waves
from wavecheck.backends.ir.evaluator.values import NOWHERE, Datum, Elements, undefined
from wavecheck.backends.ir.model import Function, Instruction, Scalar

TRAPS = "the function traps"
EXITS = ("llvm.amdgcn.endpgm", "llvm.nvvm.exit")  # which end a thread and raise nothing
_SAVED_STACK = 0x7100_0000


def _prefixed(prefix: str, names: str) -> list[str]:
    return [prefix + name for name in names.split()]


def _by_axis(prefix: str, names: str) -> list[str]:
    return [f"{name}.{axis}" for name in _prefixed(prefix, names) for axis in "xyz"]


@operation(
    *_by_axis("llvm.amdgcn.", "workitem.id workgroup.id"),
    *_prefixed(
        "llvm.amdgcn.",
        "dispatch.ptr dispatch.id queue.ptr implicitarg.ptr kernarg.segment.ptr groupstaticsize lds.kernel.id wave.id",
    ),
    *_by_axis("llvm.r600.read.", "local.size global.size ngroups"),
)
def read_launch(frame: Frame) -> Elements:
    name = name_of(frame.instruction).removeprefix("llvm.")
    if name == "amdgcn.kernarg.segment.ptr" and not frame.function.is_kernel:
        return Elements.of(frame.width, 0)
    value = frame.run.environment.launch_value(name)
    if value is None:
        raise Unsupported(f"intrinsic llvm.{name}")
    waiver = "amdgpu-no-" + name.removeprefix("amdgcn.").replace(".", "-")
    always_on = name.endswith(".x")  # in a kernel, where LLVM writes the waiver whether the id is used or not
    if any(waiver in each.attributes and not (always_on and each.function.is_kernel) for each in frame.stack):
        frame.stop_where(~NOWHERE, "a function reads an input that its attributes waive")
    root = frame.stack[0]
    has_no_segment = root.attributes.get("amdgpu-implicitarg-num-bytes") == "0" and not root.function.arguments
    if name == "amdgcn.implicitarg.ptr" and has_no_segment:
        return Elements.of(frame.width, value).open_where(~NOWHERE)  # LLVM then passes null
    return Elements.of(frame.width, value)


@operation("llvm.amdgcn.wavefrontsize", "llvm.nvvm.read.ptx.sreg.warpsize")
def wave_size(frame: Frame) -> Elements:
    return Elements.of(32, frame.run.threads.wave_size)


@operation("llvm.amdgcn.s.barrier", "llvm.nvvm.barrier0")
def barrier(frame: Frame, *_: Elements) -> None:
    threads, active = frame.run.threads, frame.active
    reached = threads.any_in_trial(active)
    threads.stop(np.flatnonzero(reached[threads.trial] & threads.running & ~active), "barrier in divergent code")
    frame.run.memory.synchronize(reached)


@operation("llvm.amdgcn.wave.barrier")
def wave_barrier(frame: Frame, *_: Elements) -> None:
    """It orders all accesses only in a group that is one whole, converged wave."""
    frame.run.memory.synchronize(single_converged_waves(frame))


@operation("llvm.trap", "llvm.ubsantrap", *EXITS)
def trap(frame: Frame, *_: Elements) -> None:
    """It ends a wave or a whole launch, so what the other threads of a trial do is open."""
    frame.trap(TRAPS)


@operation("llvm.amdgcn.unreachable")
def unreachable(frame: Frame) -> None:
    frame.stop_where(~NOWHERE, "unreachable code is reached")


def _is_static(function: Function, alloca: Instruction) -> bool:
    return alloca in function.blocks[0].instructions and all(isinstance(each, Scalar) for each in alloca.operands)


@operation("llvm.stacksave")
def save_stack(frame: Frame) -> Datum:
    """The value is open. Its bits tell `llvm.stackrestore` which call saved it."""
    frame.saved_stacks.append(len(frame.locals))
    token = _SAVED_STACK + (len(frame.stack) << 16) + len(frame.saved_stacks) - 1
    return Elements.of(frame.width, token).open_where(~NOWHERE)


@operation("llvm.stackrestore")
def restore_stack(frame: Frame, pointer: Elements) -> None:
    """The allocas that were made since the save are freed."""
    saves = (pointer.bits - np.uint64(_SAVED_STACK + (len(frame.stack) << 16))).astype(np.int64)
    is_saved = pointer.is_open & ~pointer.is_poison & (saves >= 0) & (saves < len(frame.saved_stacks))
    frame.stop_where(~is_saved, "llvm.stackrestore of a pointer that no llvm.stacksave gave")
    kept, count = np.take([*frame.saved_stacks, 0], saves[0], mode="clip"), frame.run.threads.count
    for index, local in enumerate(frame.locals):
        if isinstance(local.origin, Instruction) and not _is_static(frame.function, local.origin):
            local.sizes = np.where(frame.active & (index >= kept), 0, local.sizes_for(count))


@operation("llvm.assume")
def assume(frame: Frame, condition: Elements) -> None:
    if frame.instruction.call and "bundles" in frame.instruction.call.attributes:
        raise Unsupported("llvm.assume with operand bundles")
    frame.stop_where((condition.bits == 0) | condition.is_open, "an assumption does not hold")


@operation(
    "fence",
    *_prefixed("llvm.", "donothing sideeffect prefetch invariant.end experimental.noalias.scope.decl fake.use"),
    *_prefixed("llvm.", "var.annotation pseudoprobe debugtrap"),
    *_prefixed("llvm.experimental.convergence.", "entry anchor"),
    *_prefixed("llvm.amdgcn.", "sched.barrier sched.group.barrier iglp.opt asyncmark wait.asyncmark"),
    *_prefixed("llvm.amdgcn.s.", "waitcnt icache.inv"),
    *_prefixed("llvm.nvvm.", "membar.cta membar.gl membar.sys fence.sc.cluster"),
)
def no_effect(frame: Frame, *_: Datum) -> None:
    """These change only timing, caches or what the compiler knows."""


@operation(
    *_prefixed("llvm.", "expect expect.with.probability annotation ptr.annotation ssa.copy arithmetic.fence"),
    *_prefixed("llvm.", "launder.invariant.group strip.invariant.group preserve.static.offset"),
)
def first_operand(frame: Frame, value: Datum, *_: Datum) -> Datum:
    return value


@operation(
    *_prefixed("llvm.", "readcyclecounter readsteadycounter is.constant objectsize invariant.start"),
    *_prefixed("llvm.", "returnaddress frameaddress allow.runtime.check allow.ubsan.check"),
    *_prefixed("llvm.amdgcn.s.", "memtime memrealtime getpc get.waveid.in.workgroup"),
)
def unpredictable(frame: Frame, *_: Datum) -> Datum:
    return undefined(frame.layout, frame.instruction.type)


FAMILIES.append(lambda call: unpredictable if name_of(call).startswith("llvm.amdgcn.dead") else None)  # of any type
