// Image, export and interpolation instructions. The bytes are llvm-mc 22's.
// UNSUPPORTED: filecheck-pypi
// RUN: llvm-mc -triple=amdgcn -mcpu=gfx1030 -show-encoding %s | FileCheck %s
// RUN: llvm-mc -triple=amdgcn -mcpu=gfx1030 -filetype=obj %s | llvm-objdump -d - | FileCheck --check-prefix=DECODED %s
// RUN: not llvm-mc -triple=amdgcn -mcpu=gfx1030 -defsym=WRONG=1 %s 2>&1 | FileCheck --check-prefix=WRONG %s

done: // a modifier's name is still a good label
image_sample v0, [v4, v8, v12], s[16:23], s[20:23] dmask:0x1 dim:3D
// CHECK: dim:SQ_RSRC_IMG_3D ; encoding: [0x12,0x01,0x80,0xf0,0x04,0x00,0xa4,0x00,0x08,0x0c,0x00,0x00]
// DECODED: image_sample v0, [v4, v8, v12], s[16:23], s[20:23] dmask:0x1 dim:SQ_RSRC_IMG_3D
image_sample off, v0, s[0:7], s[8:11] dmask:0x1 dim:1D
// CHECK: image_sample off, v0, {{.*}} encoding: [0x00,0x01,0x80,0xf0,0x00,0x00,0x40,0x00]
// DECODED-NEXT: image_sample v0, v0,
image_msaa_load v[0:3], v[0:2], s[0:7] dmask:0xf dim:2D_MSAA unorm // no gather until gfx11
// CHECK: encoding: [0x31,0x1f,0x00,0xf0,0x00,0x00,0x00,0x00]
// DECODED-NEXT: image_msaa_load v[0:3], v[0:2], s[0:7] dmask:0xf
exp mrt0 v1, v2, off, v4 done vm
// CHECK: encoding: [0x0b,0x18,0x00,0xf8,0x01,0x02,0x00,0x04]
// DECODED-NEXT: exp mrt0 v1, v2, off, v4 done vm
exp param31 v1, v1, v2, v2 compr
// CHECK: encoding: [0xff,0x07,0x00,0xf8,0x01,0x02,0x00,0x00]
// DECODED-NEXT: exp param31 v1, v1, v2, v2 compr
v_interp_p1_f32 v1, v2, attr3.y
// CHECK: encoding: [0x02,0x0d,0x04,0xc8]
// DECODED-NEXT: v_interp_p1_f32_e32 v1, v2, attr3.y
s_branch done

.ifdef WRONG
image_load v[0:2], v4, s[8:15] dmask:0xf dim:1D
// WRONG: :[[@LINE-1]]:12: error: image data size does not match dmask, d16 and tfe
image_load v0, v4, s[8:15] dmask:0x1 dim:2D
// WRONG: :[[@LINE-1]]:16: error: image address size does not match dim and a16
image_gather4 v[0:3], v4, s[8:15], s[0:3] dmask:0x3 dim:1D
// WRONG: :[[@LINE-1]]:43: error: invalid image_gather dmask: only one bit must be set
exp dual_src_blend0 v0, v0, v0, v0
// WRONG: :[[@LINE-1]]:5: error: exp target is not supported on this GPU
exp mrt0 v0, v1, off, off compr
// WRONG: :[[@LINE-1]]:14: error: a compressed export takes two channels from one register
.endif
