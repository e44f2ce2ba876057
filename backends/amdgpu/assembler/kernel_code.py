"""`amd_kernel_code_t`: the 256 bytes before a kernel's code, under mesa3d and in code object v2."""

from __future__ import annotations

from collections.abc import Iterator

from wavecheck.backends.amdgpu.assembler.descriptor import BitField, KernelDescriptor
from wavecheck.backends.amdgpu.processors import Processor
from wavecheck.backends.errors import InputError
from wavecheck.backends.mc.assembler import Assembler, suggestion
from wavecheck.backends.mc.expressions import Expression, absolute_value, error_at
from wavecheck.backends.mc.parser import Operands

HEADER_SIZE = 256

# Each field with its width in bits, in order. A dash is room that has no name.
_LAYOUT = """
    amd_code_version_major:32 amd_code_version_minor:32 amd_machine_kind:16 amd_machine_version_major:16
    amd_machine_version_minor:16 amd_machine_version_stepping:16 kernel_code_entry_byte_offset:64 -:64
    kernel_code_prefetch_byte_size:64 -:64

    granulated_workitem_vgpr_count:6 granulated_wavefront_sgpr_count:4 priority:2 float_mode:8 priv:1
    enable_dx10_clamp:1 debug_mode:1 enable_ieee_mode:1 -:5 enable_wgp_mode:1 enable_mem_ordered:1 enable_fwd_progress:1

    enable_sgpr_private_segment_wave_byte_offset:1 user_sgpr_count:5 enable_trap_handler:1 enable_sgpr_workgroup_id_x:1
    enable_sgpr_workgroup_id_y:1 enable_sgpr_workgroup_id_z:1 enable_sgpr_workgroup_info:1 enable_vgpr_workitem_id:2
    enable_exception_msb:2 granulated_lds_size:9 enable_exception:7 -:1

    enable_sgpr_private_segment_buffer:1 enable_sgpr_dispatch_ptr:1 enable_sgpr_queue_ptr:1
    enable_sgpr_kernarg_segment_ptr:1 enable_sgpr_dispatch_id:1 enable_sgpr_flat_scratch_init:1
    enable_sgpr_private_segment_size:1 enable_sgpr_grid_workgroup_count_x:1 enable_sgpr_grid_workgroup_count_y:1
    enable_sgpr_grid_workgroup_count_z:1 enable_wavefront_size32:1 -:5 enable_ordered_append_gds:1
    private_element_size:2 is_ptr64:1 is_dynamic_callstack:1 is_debug_enabled:1 is_xnack_enabled:1 -:9

    workitem_private_segment_byte_size:32 workgroup_group_segment_byte_size:32 gds_segment_byte_size:32
    kernarg_segment_byte_size:64 workgroup_fbarrier_count:32 wavefront_sgpr_count:16 workitem_vgpr_count:16
    reserved_vgpr_first:16 reserved_vgpr_count:16 reserved_sgpr_first:16 reserved_sgpr_count:16
    debug_wavefront_private_segment_offset_sgpr:16 debug_private_segment_buffer_sgpr:16 kernarg_segment_alignment:8
    group_segment_alignment:8 private_segment_alignment:8 wavefront_size:8 call_convention:32 -:96
    runtime_loader_kernel_symbol:64
"""
_OTHER_SPELLINGS = {
    "kernel_code_version_major": "amd_code_version_major",
    "kernel_code_version_minor": "amd_code_version_minor",
    "machine_kind": "amd_machine_kind",
    "machine_version_major": "amd_machine_version_major",
    "machine_version_minor": "amd_machine_version_minor",
    "machine_version_stepping": "amd_machine_version_stepping",
    "compute_pgm_rsrc1_vgprs": "granulated_workitem_vgpr_count",
    "compute_pgm_rsrc1_sgprs": "granulated_wavefront_sgpr_count",
    "compute_pgm_rsrc1_priority": "priority",
    "compute_pgm_rsrc1_float_mode": "float_mode",
    "compute_pgm_rsrc1_priv": "priv",
    "compute_pgm_rsrc1_dx10_clamp": "enable_dx10_clamp",
    "compute_pgm_rsrc1_debug_mode": "debug_mode",
    "compute_pgm_rsrc1_ieee_mode": "enable_ieee_mode",
    "compute_pgm_rsrc1_wgp_mode": "enable_wgp_mode",
    "compute_pgm_rsrc1_mem_ordered": "enable_mem_ordered",
    "compute_pgm_rsrc1_fwd_progress": "enable_fwd_progress",
    "compute_pgm_rsrc2_scratch_en": "enable_sgpr_private_segment_wave_byte_offset",
    "compute_pgm_rsrc2_user_sgpr": "user_sgpr_count",
    "compute_pgm_rsrc2_trap_handler": "enable_trap_handler",
    "compute_pgm_rsrc2_tgid_x_en": "enable_sgpr_workgroup_id_x",
    "compute_pgm_rsrc2_tgid_y_en": "enable_sgpr_workgroup_id_y",
    "compute_pgm_rsrc2_tgid_z_en": "enable_sgpr_workgroup_id_z",
    "compute_pgm_rsrc2_tg_size_en": "enable_sgpr_workgroup_info",
    "compute_pgm_rsrc2_tidig_comp_cnt": "enable_vgpr_workitem_id",
    "compute_pgm_rsrc2_excp_en_msb": "enable_exception_msb",
    "compute_pgm_rsrc2_lds_size": "granulated_lds_size",
    "compute_pgm_rsrc2_excp_en": "enable_exception",
}
_IGNORED = "max_scratch_backing_memory_byte_size"  # old releases print it


def _lay_out() -> Iterator[tuple[str, BitField]]:
    position = 0
    for name, _, width in (entry.partition(":") for entry in _LAYOUT.split()):
        if name != "-":
            yield name, BitField(position, int(width))
        position += int(width)


_FIELDS = dict(_lay_out())


def _defaults(processor: Processor) -> dict[str, Expression]:
    major, minor, stepping = processor.version
    return {
        **dict.fromkeys(_FIELDS, 0),
        "amd_code_version_major": 1,
        "amd_code_version_minor": 2,
        "amd_machine_kind": 1,
        "amd_machine_version_major": major,
        "amd_machine_version_minor": minor,
        "amd_machine_version_stepping": stepping,
        "kernel_code_entry_byte_offset": HEADER_SIZE,
        "enable_wgp_mode": int(processor.has("wgp-mode") and not processor.has("cumode")),
        "enable_mem_ordered": int(processor.has("gfx10-insts")),
        "enable_fwd_progress": int(processor.has("gfx10-insts")),
        "enable_wavefront_size32": int(processor.wave_size == 32),
        "kernarg_segment_alignment": 4,
        "group_segment_alignment": 4,
        "private_segment_alignment": 4,
        "wavefront_size": processor.wave_size.bit_length() - 1,
        "call_convention": -1,
    }


def define_header(assembler: Assembler, operands: Operands, processor: Processor) -> None:
    values = _defaults(processor)
    for statement in assembler.block(".end_amd_kernel_code_t"):
        word = statement.identifier()
        name = _OTHER_SPELLINGS.get(word, word)
        if name not in _FIELDS and name != _IGNORED:
            raise error_at(0, f"unexpected amd_kernel_code_t field name {word}{suggestion(word, _FIELDS)}")
        statement.expect("=")
        values[name] = statement.folded()
        statement.expect_end()
    values.pop(_IGNORED, None)
    section, start = assembler.section, len(assembler.section.data)
    assembler.fill(b"\0", HEADER_SIZE)
    if assembler.listing:
        fields = "".join(f"\t\t{name} = {value}\n" for name, value in values.items())
        assembler.show("\t.amd_kernel_code_t\n{}\t.end_amd_kernel_code_t\n", fields)
        return

    def fill() -> None:
        bits = 0
        for name, expression in values.items():
            if (value := absolute_value(expression)) is None:
                raise InputError(f"the value of {name} is not an absolute expression")
            if not -(_FIELDS[name].mask + 1) // 2 <= value <= _FIELDS[name].mask:
                raise InputError(f"the value of {name} does not fit in {_FIELDS[name].width} bits")
            bits = _FIELDS[name].insert(bits, value)
        section.data[start : start + HEADER_SIZE] = bits.to_bytes(HEADER_SIZE, "little")

    assembler.later(fill)


def as_descriptor(header: bytes) -> KernelDescriptor:
    """The same settings in today's form. The two program registers and the user SGPR enables did not move."""
    bits = int.from_bytes(header, "little")
    descriptor = KernelDescriptor(bytes(48) + header[48:57])
    descriptor.bits &= ~(1 << KernelDescriptor.user_sgpr_enables.position + 7)
    for new, old in (
        ("group_segment_fixed_size", "workgroup_group_segment_byte_size"),
        ("private_segment_fixed_size", "workitem_private_segment_byte_size"),
        ("kernarg_size", "kernarg_segment_byte_size"),
        ("kernel_code_entry_byte_offset", "kernel_code_entry_byte_offset"),
        ("wavefront_size32", "enable_wavefront_size32"),
        ("uses_dynamic_stack", "is_dynamic_callstack"),
    ):
        setattr(descriptor, new, _FIELDS[old].extract(bits))
    descriptor.granulated_accum_offset = KernelDescriptor.granulated_accum_offset.mask  # it cannot say: allow all
    return descriptor
