"""What the runtime is told about a kernel: its descriptor and its metadata."""

from typing import Any

from wavecheck.backends.amdgpu.assembler.descriptor import KernelDescriptor
from wavecheck.backends.amdgpu.codegen.convention import USER_SGPRS, WORKITEM_IDS
from wavecheck.backends.amdgpu.codegen.emit.resources import ResourceUsage
from wavecheck.backends.amdgpu.codegen.kernel_arguments import KernelArguments
from wavecheck.backends.amdgpu.codegen.lower.floats import denormal_modes
from wavecheck.backends.amdgpu.codegen.mir import LOCAL, SCRATCH_DESCRIPTOR, MachineFunction
from wavecheck.backends.amdgpu.codegen.module_info import ModuleInfo
from wavecheck.backends.amdgpu.codegen.target import FIXED_SGPRS
from wavecheck.backends.amdgpu.isa.registers import VECTOR_REGISTERS
from wavecheck.backends.amdgpu.occupancy import most_vgprs, occupancy
from wavecheck.backends.integers import align_up
from wavecheck.backends.ir import model as ir
from wavecheck.backends.ir.types import PointerType

RSRC1, RSRC2, SCRATCH_RING, SPILLED_SGPRS, SPILLED_VGPRS = 0xB848, 0xB84C, 0xB860, 4, 8  # in .AMDGPU.config
LDS_GRANULE = 512
SPACE_NAMES = {0: "generic", 1: "global", 2: "region", 3: "local", 4: "constant", 5: "private"}
QUALIFIERS = {"const": ".is_const", "restrict": ".is_restrict", "volatile": ".is_volatile"}


def _along_axes(kind: str, start: int, size: int) -> list[tuple[str, int, int]]:
    return [(f"{kind}_{axis}", start + index * size, size) for index, axis in enumerate("xyz")]


# The kind, offset and size of each hidden argument.
HIDDEN_BEFORE_V5 = _along_axes("global_offset", 0, 8)
HIDDEN = [
    *_along_axes("block_count", 0, 4),
    *_along_axes("group_size", 12, 2),
    *_along_axes("remainder", 18, 2),
    *_along_axes("global_offset", 40, 8),
    ("grid_dims", 64, 2),
]
# Those that a kernel gets unless it has the attribute `amdgpu-no-...`.
HIDDEN_SERVICES = {
    "hostcall-ptr": ("hostcall_buffer", 80, 8),
    "multigrid-sync-arg": ("multigrid_sync_arg", 88, 8),
    "heap-ptr": ("heap_v1", 96, 8),
    "default-queue": ("default_queue", 104, 8),
    "completion-action": ("completion_action", 112, 8),
}


def total_sgprs(function: MachineFunction, resources: ResourceUsage) -> int:
    return resources.sgprs + function.target.extra_sgprs(resources.uses_vcc, resources.uses_flat_scratch)


def _allocated_vgprs(function: MachineFunction, resources: ResourceUsage) -> int:
    """As llc does, take VGPRs that nothing uses if that keeps the waves down to the most that were asked for."""
    processor, most = function.target.processor, function.request.waves[1]
    enough = most_vgprs(processor, most + 1) + 1 if most < processor.max_waves else 1
    return max(resources.vgprs, min(enough, most_vgprs(processor, most), VECTOR_REGISTERS))


def waves_per_simd(source: ir.Function, function: MachineFunction, resources: ResourceUsage, info: ModuleInfo) -> int:
    processor = function.target.processor
    sgprs = FIXED_SGPRS if processor.has("sgpr-init-bug") else total_sgprs(function, resources)
    vgprs, lds_bytes = _allocated_vgprs(function, resources), info.lds_layout(source).size
    return occupancy(processor, vgprs, sgprs, lds_bytes, function.request.group_sizes)


def _user_sgprs(function: MachineFunction) -> int:
    """With the descriptor that the runtime gives, and any padding."""
    target, inputs = function.target, function.inputs
    if target.pads_user_sgprs:
        return inputs["workgroup.id.x"][0].number
    count = sum(len(registers) for name, registers in inputs.items() if name in USER_SGPRS)
    return count + len(SCRATCH_DESCRIPTOR) * (target.is_hsa and not target.has_flat_scratch)


def descriptor(
    source: ir.Function, function: MachineFunction, resources: ResourceUsage, info: ModuleInfo
) -> dict[str, int]:
    """The `.amdhsa_` directives."""
    inputs, target, attributes = function.inputs, function.target, function.attributes
    single, double = denormal_modes(attributes)
    sets_up_scratch, has_ieee_mode = not target.has_flat_scratch, target.processor.has("ieee-mode")
    fields = {
        "group_segment_fixed_size": info.lds_layout(source).size,
        "private_segment_fixed_size": resources.stack,
        "kernarg_size": KernelArguments(source, info).size,
        "user_sgpr_count": _user_sgprs(function) if target.pads_user_sgprs else None,
        "user_sgpr_private_segment_buffer": 1 if sets_up_scratch else None,
        "user_sgpr_dispatch_ptr": "dispatch.ptr" in inputs,
        "user_sgpr_queue_ptr": "queue.ptr" in inputs,
        "user_sgpr_kernarg_segment_ptr": "kernarg.segment.ptr" in inputs,
        "user_sgpr_dispatch_id": "dispatch.id" in inputs,
        "user_sgpr_flat_scratch_init": "flat.scratch.init" in inputs if sets_up_scratch else None,
        "wavefront_size32": target.wave_size == 32 if target.processor.has("wave32") else None,
        "uses_dynamic_stack": resources.is_unbounded if info.code_object_version >= 5 else None,
        "system_sgpr_private_segment_wavefront_offset" if sets_up_scratch else "enable_private_segment": "wave.offset"
        in inputs,
        **{f"system_sgpr_workgroup_id_{axis}": f"workgroup.id.{axis}" in inputs for axis in "xyz"},
        "system_vgpr_workitem_id": max((index for index, name in enumerate(WORKITEM_IDS) if name in inputs), default=0),
        "next_free_vgpr": _allocated_vgprs(function, resources),
        "next_free_sgpr": resources.sgprs,
        "accum_offset": align_up(max(resources.vgprs, 1), 4) if target.processor.has("gfx90a-insts") else None,
        "reserve_vcc": resources.uses_vcc,
        "reserve_flat_scratch": resources.uses_flat_scratch if sets_up_scratch else None,
        "float_denorm_mode_32": single,
        "float_denorm_mode_16_64": double,
        "dx10_clamp": attributes.get("amdgpu-dx10-clamp") != "false" if has_ieee_mode else None,
        "ieee_mode": attributes.get("amdgpu-ieee") != "false" if has_ieee_mode else None,
        "workgroup_processor_mode": not target.processor.has("cumode") if target.processor.has("wgp-mode") else None,
    }
    return {name: int(value) for name, value in fields.items() if value is not None}


def _packed(
    source: ir.Function, function: MachineFunction, resources: ResourceUsage, info: ModuleInfo
) -> KernelDescriptor:
    """The two registers in which the hardware takes most of the descriptor."""
    target, fields, packed = function.target, descriptor(source, function, resources, info), KernelDescriptor()
    for name, value in fields.items():
        if name.startswith(("system_sgpr_workgroup", "system_vgpr", "float_", "dx10", "ieee", "workgroup_processor")):
            setattr(packed, name, value)
    packed.enable_private_segment = "wave.offset" in function.inputs
    packed.user_sgpr_count = _user_sgprs(function)
    packed.granulated_lds_size = -(-fields["group_segment_fixed_size"] // LDS_GRANULE)
    packed.granulated_workitem_vgpr_count = (fields["next_free_vgpr"] - 1) // target.processor.vgpr_encoding_granule
    if target.processor.sgpr_file:
        sgprs = FIXED_SGPRS if target.processor.has("sgpr-init-bug") else total_sgprs(function, resources)
        packed.granulated_wavefront_sgpr_count = (sgprs - 1) // 8
    packed.memory_ordered = target.processor.has("gfx10-insts")
    return packed


def settings(
    source: ir.Function, function: MachineFunction, resources: ResourceUsage, info: ModuleInfo
) -> list[tuple[int, int]]:
    """With no OS in the triple, the registers that the driver must set, and their values."""
    spills = [(SPILLED_SGPRS, function.spill_lanes), (SPILLED_VGPRS, function.spilled_vgprs)]
    if not function.is_kernel:
        return spills
    packed = _packed(source, function, resources, info)
    granule = 256 if function.target.processor.has("gfx11-insts") else 1024
    scratch = -(-resources.stack * function.target.wave_size // granule) << 12
    return [(RSRC1, packed.compute_pgm_rsrc1), (RSRC2, packed.compute_pgm_rsrc2), (SCRATCH_RING, scratch), *spills]


def comments(
    source: ir.Function, function: MachineFunction, resources: ResourceUsage, info: ModuleInfo
) -> dict[str, object]:
    packed = _packed(source, function, resources, info)
    return {
        "FloatMode": packed.float_mode,
        "IeeeMode": packed.ieee_mode,
        "LDSByteSize": f"{info.lds_layout(source).size} bytes/workgroup (compile time only)",
        "SGPRBlocks": packed.granulated_wavefront_sgpr_count,
        "VGPRBlocks": packed.granulated_workitem_vgpr_count,
        "Occupancy": waves_per_simd(source, function, resources, info),
        "COMPUTE_PGM_RSRC2:SCRATCH_EN": packed.enable_private_segment,
        "COMPUTE_PGM_RSRC2:USER_SGPR": packed.user_sgpr_count,
        "COMPUTE_PGM_RSRC2:TGID_X_EN": packed.system_sgpr_workgroup_id_x,
        "COMPUTE_PGM_RSRC2:TGID_Y_EN": packed.system_sgpr_workgroup_id_y,
        "COMPUTE_PGM_RSRC2:TGID_Z_EN": packed.system_sgpr_workgroup_id_z,
        "COMPUTE_PGM_RSRC2:TIDIG_COMP_CNT": packed.system_vgpr_workitem_id,
    }


def metadata(
    source: ir.Function, function: MachineFunction, resources: ResourceUsage, info: ModuleInfo
) -> dict[str, Any]:
    arguments, name = KernelArguments(source, info), info.plain_symbol(source)
    described = [_argument(source, index, slot) for index, slot in enumerate(arguments.slots) if slot]
    for kind, offset, size in _hidden(source, info) if arguments.has_hidden else ():
        described.append({".offset": arguments.hidden_offset + offset, ".size": size, ".value_kind": f"hidden_{kind}"})
    record = {
        ".args": described,
        ".group_segment_fixed_size": info.lds_layout(source).size,
        ".kernarg_segment_align": arguments.alignment,
        ".kernarg_segment_size": arguments.size,
        ".max_flat_workgroup_size": function.request.group_sizes[1],
        ".name": name,
        ".private_segment_fixed_size": resources.stack,
        ".sgpr_count": total_sgprs(function, resources),
        ".sgpr_spill_count": function.spill_lanes,
        ".symbol": f"{name}.kd",
        ".vgpr_count": resources.vgprs,
        ".vgpr_spill_count": function.spilled_vgprs,
        ".wavefront_size": function.target.wave_size,
    }
    if info.code_object_version >= 5:
        record[".uses_dynamic_stack"] = resources.is_unbounded
    sizes = source.metadata.get("reqd_work_group_size")
    if isinstance(sizes, list) and len(sizes) == 3:
        record[".reqd_workgroup_size"] = [size.bits if isinstance(size, ir.Scalar) else 0 for size in sizes]
    return record


def _hidden(kernel: ir.Function, info: ModuleInfo) -> list[tuple[str, int, int]]:
    if info.code_object_version < 5:
        return HIDDEN_BEFORE_V5
    return HIDDEN + [field for name, field in HIDDEN_SERVICES.items() if f"amdgpu-no-{name}" not in kernel.attributes]


def _argument(kernel: ir.Function, index: int, slot: range) -> dict[str, Any]:
    def note(key: str) -> str:
        """What OpenCL's metadata says of the argument."""
        notes = kernel.metadata.get(f"kernel_arg_{key}")
        found = notes[index] if isinstance(notes, list) and index < len(notes) else ""
        return found if isinstance(found, str) else ""

    argument = kernel.arguments[index]
    record: dict[str, Any] = {".offset": slot.start, ".size": len(slot), ".value_kind": "by_value"}
    if isinstance(argument.type, PointerType) and "byref" not in argument.attributes:
        record[".value_kind"] = "dynamic_shared_pointer" if argument.type.space == LOCAL else "global_buffer"
        if argument.type.space in SPACE_NAMES:
            record[".address_space"] = SPACE_NAMES[argument.type.space]
        if argument.type.space == LOCAL:
            record[".pointee_align"] = int(argument.attributes.get("align", 1))
    names = {".name": note("name") or ("" if argument.name.isdigit() else argument.name), ".type_name": note("type")}
    record.update({key: name for key, name in names.items() if name})
    return record | {QUALIFIERS[word]: True for word in note("type_qual").split() if word in QUALIFIERS}
