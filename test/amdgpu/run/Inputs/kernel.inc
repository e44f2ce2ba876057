// Declares a gfx9 kernel that starts with s[0:3] = scratch, s[4:5] = its arguments, s6 = its work-group's id,
// s7 = its scratch offset, and v0 = its work-item's id.
.macro kernel name, lds=0, scratch=0
  .rodata
  .p2align 6
  .amdhsa_kernel \name
    .amdhsa_group_segment_fixed_size \lds
    .amdhsa_private_segment_fixed_size \scratch
    .amdhsa_user_sgpr_private_segment_buffer 1
    .amdhsa_user_sgpr_kernarg_segment_ptr 1
    .amdhsa_system_sgpr_private_segment_wavefront_offset 1
    .amdhsa_next_free_vgpr 8
    .amdhsa_next_free_sgpr 16
  .end_amdhsa_kernel
  .text
  .p2align 8
  .type \name,@function
\name:
.endm
