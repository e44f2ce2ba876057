"""How the drivers of PAL and Mesa hand scratch to an entry point, and the registers that they program for a kernel."""

from collections.abc import Iterator

import numpy as np

from wavecheck.backends.amdgpu.abi.implicit import DISPATCH, DISPATCH_ID, HIDDEN, KERNARG_POINTER, QUEUE, inputs_used
from wavecheck.backends.amdgpu.abi.resources import ResourceAccounts
from wavecheck.backends.amdgpu.abi.run import TrialRun
from wavecheck.backends.amdgpu.abi.unit import TranslationUnit
from wavecheck.backends.amdgpu.assembler.descriptor import KernelDescriptor
from wavecheck.backends.amdgpu.machine import layout
from wavecheck.backends.errors import Unsupported
from wavecheck.backends.ir.model import Function
from wavecheck.backends.ir.reach import Reach
from wavecheck.backends.simt.sparse import Array
from wavecheck.backends.trials import Space

MESA_BUFFERS = 0x4500_8000_5000  # the table of descriptors at which a shader's first two SGPRs point
_ALL_REGISTERS = 0x3FF  # in RSRC1
_USER_SGPRS = {DISPATCH: "dispatch_ptr", QUEUE: "queue_ptr", DISPATCH_ID: "dispatch_id"}
# The descriptor's fields, by their names in llc's comments.
COMMENTED_FIELDS = {
    "FloatMode": "float_mode",
    "IeeeMode": "ieee_mode",
    "COMPUTE_PGM_RSRC2:SCRATCH_EN": "enable_private_segment",
    "COMPUTE_PGM_RSRC2:USER_SGPR": "user_sgpr_count",
    "COMPUTE_PGM_RSRC2:TIDIG_COMP_CNT": "system_vgpr_workitem_id",
    **{f"COMPUTE_PGM_RSRC2:TGID_{axis.upper()}_EN": f"system_sgpr_workgroup_id_{axis}" for axis in "xyz"},
}


def is_merged_stage(unit: TranslationUnit, function: Function) -> bool:
    """From gfx9 on, these share a hardware stage with another, and some of their inputs have fixed places."""
    return function.convention in ("amdgpu_hs", "amdgpu_gs") and unit.processor.has("gfx9-insts")


def table_register(unit: TranslationUnit, function: Function) -> int:
    """The SGPR with the low address of PAL's table."""
    return 8 if is_merged_stage(unit, function) else 0


def place_scratch_descriptor(run: TrialRun, addresses: Array) -> None:
    """Put it at an address for each wave, with no store that would be compared."""
    words = np.array(layout.scratch_descriptor(run.unit.processor, layout.SCRATCH_BASE), np.uint32)
    memory = run.memory[Space.GLOBAL]
    run.driver_bytes = memory.locate(run.trial_ids, addresses, words.nbytes)
    run.driver_bytes.put(memory.data, np.tile(words, len(addresses)).view(np.uint8))


def place_information_table(run: TrialRun, function: Function) -> None:
    """PAL's. Its low address is in an SGPR, which tests use for arguments too, so the table goes where that says."""
    high = int(function.attributes.get("amdgpu-git-ptr-high", "0xffffffff"), 0)
    high = run.unit.extent(function).start >> 32 if high == 0xFFFF_FFFF else high
    low = run.batch.get(table_register(run.unit, function)).astype(np.uint64) & ~np.uint64(3)
    place_scratch_descriptor(run, low + np.uint64((high << 32) + 16 * (function.convention == "amdgpu_cs")))


def programmed_descriptor(usage: ResourceAccounts, function: Function) -> KernelDescriptor:
    """For a kernel that has only registers to describe it. Where PAL has merged those, the comments tell them apart."""
    unit, descriptor, (rsrc1, rsrc2) = usage.unit, KernelDescriptor(), usage.claims.program_registers(function)
    figures = unit.figures(function)
    if rsrc1 is not None and rsrc2 is not None:
        descriptor.compute_pgm_rsrc1, descriptor.compute_pgm_rsrc2 = rsrc1, rsrc2
    elif "COMPUTE_PGM_RSRC2:USER_SGPR" in figures:
        descriptor.compute_pgm_rsrc1 = _ALL_REGISTERS
        descriptor.enable_private_segment, descriptor.dx10_clamp = 1, unit.processor.has("ieee-mode")
        for comment in COMMENTED_FIELDS.keys() & figures.keys():
            setattr(descriptor, COMMENTED_FIELDS[comment], figures[comment])
    else:
        raise Unsupported("the assembly has no descriptor for the kernel")
    if unit.processor.has("gfx90a-insts"):  # where the AGPRs start is left to the driver
        vgprs = max(usage.footprint(function).vgprs, figures.get("NumVgprs", 0), 1)
        descriptor.granulated_accum_offset = (vgprs - 1) // 4
    choices = list(_user_sgpr_choices(unit, function))
    fitting = [names for names in choices if 2 * len(names) == descriptor.user_sgpr_count]
    if not fitting and not unit.processor.has("user-sgpr-init16-bug"):  # which pads the count
        raise Unsupported("the kernel's user SGPRs cannot be told from their count")
    for name in (fitting or choices)[0]:
        setattr(descriptor, f"user_sgpr_{name}", 1)
    return descriptor


def _user_sgpr_choices(unit: TranslationUnit, function: Function) -> Iterator[set[str]]:
    """RSRC2 counts the user SGPRs and does not say which they are, so repeat LLVM's choice."""
    offered = {each for each in _USER_SGPRS if each != QUEUE or unit.passes_queue}
    allowed = {each for each in offered if each.waiver not in function.attributes}
    used = inputs_used(Reach(function), unit.processor)
    needed = {each for each in offered if each.intrinsic in used}
    has_arguments = bool(function.arguments or used & {HIDDEN.intrinsic, KERNARG_POINTER})
    scratch = {"flat_scratch_init"} if unit.is_given_flat_scratch_init(function) else set()
    for inputs in [needed, allowed] if unit.convention.infers_inputs else [allowed]:
        for kernarg in [{"kernarg_segment_ptr"}] if has_arguments else [set[str](), {"kernarg_segment_ptr"}]:
            names = {_USER_SGPRS[each] for each in inputs} | kernarg
            yield from (names | scratch, names)
