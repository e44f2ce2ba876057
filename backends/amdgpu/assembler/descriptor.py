"""The 64-byte kernel descriptor. Each bit field is declared once, for writing and for reading."""

from __future__ import annotations

from typing import overload

DESCRIPTOR_SIZE = 64
_RSRC3, _RSRC1, _RSRC2, _PROPERTIES, _PRELOAD = (8 * offset for offset in (44, 48, 52, 56, 58))


class BitField:
    """A run of bits in a record that is held as one integer."""

    def __init__(self, position: int, width: int = 1) -> None:
        self.position, self.width = position, width
        self.mask = (1 << width) - 1

    @overload
    def __get__(self, record: None, owner: type) -> BitField: ...
    @overload
    def __get__(self, record: KernelDescriptor, owner: type) -> int: ...
    def __get__(self, record: KernelDescriptor | None, owner: type) -> BitField | int:
        return self if record is None else self.extract(record.bits)

    def __set__(self, record: KernelDescriptor, value: int) -> None:
        record.bits = self.insert(record.bits, value)

    def extract(self, bits: int) -> int:
        return bits >> self.position & self.mask

    def insert(self, bits: int, value: int) -> int:
        return bits & ~(self.mask << self.position) | (value & self.mask) << self.position


class KernelDescriptor:
    """Fields are named as their `.amdhsa_` directives are, where they have one."""

    group_segment_fixed_size = BitField(0, 32)
    private_segment_fixed_size = BitField(32, 32)
    kernarg_size = BitField(64, 32)
    kernel_code_entry_byte_offset = BitField(128, 64)

    compute_pgm_rsrc3 = BitField(_RSRC3, 32)
    granulated_accum_offset = BitField(_RSRC3, 6)  # gfx90a and gfx942: the first AGPR is VGPR (this + 1) * 4
    tg_split = BitField(_RSRC3 + 16)
    shared_vgpr_count = BitField(_RSRC3, 4)
    inst_pref_size = BitField(_RSRC3 + 4, 8)  # gfx11 has six of the bits

    compute_pgm_rsrc1 = BitField(_RSRC1, 32)
    granulated_workitem_vgpr_count = BitField(_RSRC1, 6)
    granulated_wavefront_sgpr_count = BitField(_RSRC1 + 6, 4)
    float_mode = BitField(_RSRC1 + 12, 8)  # the next four fields, as bits 7:0 of MODE
    float_round_mode_32 = BitField(_RSRC1 + 12, 2)
    float_round_mode_16_64 = BitField(_RSRC1 + 14, 2)
    float_denorm_mode_32 = BitField(_RSRC1 + 16, 2)
    float_denorm_mode_16_64 = BitField(_RSRC1 + 18, 2)
    dx10_clamp = BitField(_RSRC1 + 21)
    round_robin_scheduling = BitField(_RSRC1 + 21)  # gfx12, which has neither DX10_CLAMP nor IEEE_MODE
    ieee_mode = BitField(_RSRC1 + 23)
    fp16_overflow = BitField(_RSRC1 + 26)
    workgroup_processor_mode = BitField(_RSRC1 + 29)
    memory_ordered = BitField(_RSRC1 + 30)
    forward_progress = BitField(_RSRC1 + 31)

    compute_pgm_rsrc2 = BitField(_RSRC2, 32)
    enable_private_segment = BitField(_RSRC2)  # without architected flat scratch, this enables the wave offset SGPR
    user_sgpr_count = BitField(_RSRC2 + 1, 5)
    system_sgpr_workgroup_id_x = BitField(_RSRC2 + 7)
    system_sgpr_workgroup_id_y = BitField(_RSRC2 + 8)
    system_sgpr_workgroup_id_z = BitField(_RSRC2 + 9)
    system_sgpr_workgroup_info = BitField(_RSRC2 + 10)
    system_vgpr_workitem_id = BitField(_RSRC2 + 11, 2)
    granulated_lds_size = BitField(_RSRC2 + 15, 9)
    exception_fp_ieee_invalid_op = BitField(_RSRC2 + 24)
    exception_fp_denorm_src = BitField(_RSRC2 + 25)
    exception_fp_ieee_div_zero = BitField(_RSRC2 + 26)
    exception_fp_ieee_overflow = BitField(_RSRC2 + 27)
    exception_fp_ieee_underflow = BitField(_RSRC2 + 28)
    exception_fp_ieee_inexact = BitField(_RSRC2 + 29)
    exception_int_div_zero = BitField(_RSRC2 + 30)

    user_sgpr_enables = BitField(_PROPERTIES, 7)  # the next seven fields
    user_sgpr_private_segment_buffer = BitField(_PROPERTIES)
    user_sgpr_dispatch_ptr = BitField(_PROPERTIES + 1)
    user_sgpr_queue_ptr = BitField(_PROPERTIES + 2)
    user_sgpr_kernarg_segment_ptr = BitField(_PROPERTIES + 3)
    user_sgpr_dispatch_id = BitField(_PROPERTIES + 4)
    user_sgpr_flat_scratch_init = BitField(_PROPERTIES + 5)
    user_sgpr_private_segment_size = BitField(_PROPERTIES + 6)
    wavefront_size32 = BitField(_PROPERTIES + 10)
    uses_dynamic_stack = BitField(_PROPERTIES + 11)
    user_sgpr_kernarg_preload_length = BitField(_PRELOAD, 7)
    user_sgpr_kernarg_preload_offset = BitField(_PRELOAD + 7, 9)

    def __init__(self, data: bytes = b"") -> None:
        self.bits = int.from_bytes(data, "little")

    def __bytes__(self) -> bytes:
        return self.bits.to_bytes(DESCRIPTOR_SIZE, "little")

    def user_sgprs(self) -> list[tuple[str, int]]:
        """The enabled inputs as (name, number of SGPRs), in the order in which they are packed from s0."""
        return [(name, count) for name, count in USER_SGPRS.items() if getattr(self, f"user_sgpr_{name}")]


USER_SGPRS = {
    "private_segment_buffer": 4,
    "dispatch_ptr": 2,
    "queue_ptr": 2,
    "kernarg_segment_ptr": 2,
    "dispatch_id": 2,
    "flat_scratch_init": 2,
    "private_segment_size": 1,
}
