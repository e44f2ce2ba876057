"""What Triton's IR relies on: LLVM's code verifies, and the same code with one edit does not."""

import re

import pytest

from wavecheck.harness.toolchain import CompileOptions, Llvmlite
from wavecheck.harness.verify.module import Verifier
from wavecheck.harness.verify.records import Effort

WAVE_ID = """
  %id = call i32 @llvm.amdgcn.wave.id()
  store i32 %id, ptr addrspace(1) %own
"""
SATURATING = """
  call void @llvm.amdgcn.s.setreg(i32 1473, i32 1)
  %wide = load float, ptr addrspace(1) %own
  %narrow = fptrunc float %wide to half
  store half %narrow, ptr addrspace(1) %own
"""
# Only the last of eight waves has a value that the others read, far into dynamic LDS.
EXCHANGE = """
  %value = load i32, ptr addrspace(1) %own
  %index = add i32 %item, 15000
  %slot = getelementptr inbounds i32, ptr addrspace(3) @smem, i32 %index
  store i32 %value, ptr addrspace(3) %slot
  fence syncscope("workgroup") release
  call void @llvm.amdgcn.s.barrier()
  fence syncscope("workgroup") acquire
  %last = load i32, ptr addrspace(3) getelementptr (i32, ptr addrspace(3) @smem, i32 15511)
  store i32 %last, ptr addrspace(1) %own
"""


@pytest.mark.parametrize(
    ("body", "mcpu", "old", "new"),
    [
        (WAVE_ID, "gfx1200", "0x50019", "0x5001a"),
        (SATURATING, "gfx942", "MODE, 23, 1\\), 1", "MODE, 23, 1), 0"),
        (SATURATING, "gfx942", "v_cvt_f16_f32_e32 (v.), ", r"v_cvt_f16_f32_e64 \1, -"),
        (EXCHANGE, "gfx942", r"(ds_write_b32 v0.*)", r"v_and_b32 v0, 0x3ff, v0\n\1"),
    ],
    ids=["wave id", "overflow mode", "arithmetic under that mode", "largest group and dynamic LDS"],
)
def test_right_code_verifies_and_an_edit_is_found(body, mcpu, old, new):
    source = f"""@smem = external addrspace(3) global [0 x i8], align 16
    define amdgpu_kernel void @f(ptr addrspace(1) %p) "amdgpu-flat-work-group-size"="1,512" {{
      %item = call i32 @llvm.amdgcn.workitem.id.x()
      %own = getelementptr i32, ptr addrspace(1) %p, i32 %item
      {body}
      ret void
    }}"""
    toolchain, options = Llvmlite(), CompileOptions("amdgcn-amd-amdhsa", mcpu)
    verifier = Verifier(source, "f.ll", options, toolchain.release, Effort(explain=False))
    assembly = toolchain.compile(source, "f.ll", options).assembly
    edited, edits = re.subn(old, new, assembly, count=1)
    assert edits, assembly
    assert [verifier.check(code)[0].verdict for code in (assembly, edited)] == ["verified", "mismatch"]
