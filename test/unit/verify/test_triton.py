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
DECLARATION = """
declare void @llvm.amdgcn.raw.ptr.buffer.load.async.lds(ptr addrspace(8), ptr addrspace(3), i32 immarg,
  i32, i32, i32, i32)
"""


def kernel(body):
    return f"""@smem = external addrspace(3) global [0 x i8], align 16
    define amdgpu_kernel void @f(ptr addrspace(1) %p) "amdgpu-flat-work-group-size"="1,512" {{
      %item = call i32 @llvm.amdgcn.workitem.id.x()
      %own = getelementptr i32, ptr addrspace(1) %p, i32 %item
      {body}
      ret void
    }}"""


def verdicts(judged, compiled, mcpu, old, new):
    toolchain, options = Llvmlite(), CompileOptions("amdgcn-amd-amdhsa", mcpu)
    verifier = Verifier(judged, "f.ll", options, toolchain.release, Effort(explain=False))
    assembly = toolchain.compile(compiled, "f.ll", options).assembly
    edited, edits = re.subn(old, new, assembly, count=1)
    assert edits
    return [verifier.check(code)[0].verdict for code in (assembly, edited)]


@pytest.mark.parametrize(
    ("body", "mcpu", "old", "new"),
    [
        (WAVE_ID, "gfx1200", "0x50019", "0x5001a"),
        (SATURATING, "gfx942", r"MODE, 23, 1\), 1", "MODE, 23, 1), 0"),
        (SATURATING, "gfx942", "v_cvt_f16_f32_e32 (v.), ", r"v_cvt_f16_f32_e64 \1, -"),
        (EXCHANGE, "gfx942", r"ds_write_b32 (v\d+)", r"v_and_b32 \1, 0x3ff, \1\n\g<0>"),
    ],
    ids=["wave id", "overflow mode", "arithmetic under that mode", "largest group and dynamic LDS"],
)
def test_right_code_verifies_and_an_edit_is_found(body, mcpu, old, new):
    assert verdicts(kernel(body), kernel(body), mcpu, old, new) == ["verified", "mismatch"]


@pytest.mark.parametrize("load", ["raw.ptr.buffer.load{}.lds", "global.load{}.lds"])
def test_an_asynchronous_load_into_lds_needs_its_wait(load):
    """The code is that of the plain load, which LLVM 22 can compile and waits for in the same place."""
    operands = "ptr addrspace(1) %own, ptr addrspace(3) @smem, i32 4, i32 0, i32 0"
    if "buffer" in load:
        operands = "ptr addrspace(8) %buffer, ptr addrspace(3) @smem, i32 4, i32 %offset, i32 0, i32 0, i32 0"
    body = f"""
      %buffer = call ptr addrspace(8) @llvm.amdgcn.make.buffer.rsrc(ptr addrspace(1) %p, i16 0, i64 99, i32 159744)
      %offset = shl i32 %item, 2
      call void @llvm.amdgcn.{load}({operands})
      {{}}
      %slot = getelementptr i32, ptr addrspace(3) @smem, i32 %item
      %value = load i32, ptr addrspace(3) %slot
      %next = add i32 %value, 1
      store i32 %next, ptr addrspace(1) %own
    """
    marks = "call void @llvm.amdgcn.asyncmark()\ncall void @llvm.amdgcn.wait.asyncmark(i16 0)"
    judged, compiled = DECLARATION + kernel(body.format(".async", marks)), kernel(body.format("", ""))
    assert verdicts(judged, compiled, "gfx950", r"s_waitcnt vmcnt\(0\)", "") == ["verified", "mismatch"]
