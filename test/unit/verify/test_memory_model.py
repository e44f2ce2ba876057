"""Code that orders memory as the IR asks verifies however it does so, and code that does not is a mismatch."""

import re

import pytest

from wavecheck.harness.toolchain import CompileOptions, Llvmlite
from wavecheck.harness.verify.module import Verifier
from wavecheck.harness.verify.records import Effort

POINTERS = "ptr addrspace(1) %data, ptr addrspace(1) %flag"
PUBLISH = f"""define void @f({POINTERS}) {{
  store i32 5, ptr addrspace(1) %data
  store atomic i32 1, ptr addrspace(1) %flag SCOPE release, align 4
  ret void
}}"""
CONSUME = f"""define i32 @f({POINTERS}) {{
  %ready = load atomic i32, ptr addrspace(1) %flag SCOPE acquire, align 4
  %value = load i32, ptr addrspace(1) %data
  ret i32 %value
}}"""
FENCED = CONSUME.replace("acquire, align 4", "monotonic, align 4\n  fence SCOPE acquire")
RELEASE_ALONE = re.sub(r"  store i32 5.*\n", "", PUBLISH)
IN_ORDER = CONSUME.replace("acquire", "seq_cst").replace(
    "  %ready", "  store atomic i32 1, ptr addrspace(1) %data SCOPE seq_cst, align 4\n  %ready"
)
AFTER_CALL = "declare void @g()\n" + PUBLISH.replace("  store atomic", "  call void @g()\n  store atomic")
FROM_LDS = PUBLISH.replace("addrspace(1) %data", "addrspace(3) %data")
VOLATILE = f"""define amdgpu_kernel void @f({POINTERS}) {{
  store volatile i32 5, ptr addrspace(1) %data
  %value = load volatile i32, ptr addrspace(1) %flag
  ret void
}}"""
BARRIER = """define amdgpu_kernel void @f(ptr addrspace(1) %data) "amdgpu-flat-work-group-size"="64,64" {
  %id = call i32 @llvm.amdgcn.workitem.id.x()
  %own = getelementptr i32, ptr addrspace(1) %data, i32 %id
  store i32 %id, ptr addrspace(1) %own
  fence SCOPE release
  call void @llvm.amdgcn.s.barrier()
  fence SCOPE acquire
  %partner = xor i32 %id, 32
  %other = getelementptr i32, ptr addrspace(1) %data, i32 %partner
  %value = load i32, ptr addrspace(1) %other
  %out = getelementptr i32, ptr addrspace(1) %own, i32 64
  store i32 %value, ptr addrspace(1) %out
  ret void
}"""


def moved(first, second):
    """Puts one instruction after a later one."""
    return rf"(?m)(\t{first}.*\n)((?:.*\n)*?\t{second}.*\n)", r"\2\1"


FAULTS = {
    "store in flight": (PUBLISH, "agent", "gfx900", r"s_waitcnt vmcnt\(0\)\n(\tglobal)", r"\1", "still be in flight"),
    "store in vscnt": (PUBLISH, "agent", "gfx1100", "s_waitcnt_vscnt.*", "", "it needs s_waitcnt_vscnt"),
    "store in storecnt": (PUBLISH, "agent", "gfx1200", "s_wait_storecnt.*", "", "it needs s_wait_storecnt"),
    "the caller's store": (RELEASE_ALONE, "agent", "gfx1030", "s_waitcnt_vscnt.*", "", "of the caller's"),
    "LDS store": (FROM_LDS, "workgroup", "gfx900", *moved(r"s_waitcnt lgkm", "global_store"), "needs s_waitcnt lgkm"),
    "signal first": (FROM_LDS, "block", "sm_80", *moved("st.shared", "st.release"), "has moved to after"),
    "no write-back": (PUBLISH, "agent", "gfx942", "buffer_wbl2.*", "", "nothing writes L2 back"),
    "narrow write-back": (PUBLISH, "", "gfx942", "buffer_wbl2 sc0", "buffer_wbl2", "at system scope"),
    "early write-back": (
        PUBLISH,
        "",
        "gfx90a",
        r"(\tglobal_store.*\n)((?:.*\n)*?)(\tbuffer_wbl2\n)",
        r"\3\1\2",
        "nothing writes",
    ),
    "narrow store": (PUBLISH, "agent", "gfx1200", "SCOPE_DEV", "SCOPE_SE", "not coherent at agent scope"),
    "cached load": (CONSUME, "agent", "gfx1030", " dlc", "", "not coherent at agent scope"),
    "no invalidation": (CONSUME, "agent", "gfx803", "buffer_wbinvl1_vol", "", "L1 is not invalidated"),
    "inner cache first": (CONSUME, "agent", "gfx1100", *moved("buffer_gl1_inv", "buffer_gl0_inv"), "refills it"),
    "early invalidation": (FENCED, "agent", "gfx803", *moved(r"s_waitcnt vmcnt.0.$", "buffer_wbinv"), "in flight"),
    "split work-group": (CONSUME, "workgroup", "gfx942 +tgsplit", "buffer_inv.*", "", "L1 is not invalidated"),
    "load overtakes": (IN_ORDER, "agent", "gfx1100", r"(global_store.*\n)(?:\ts_wait.*\n)+", r"\1", "in flight"),
    "store at a barrier": (BARRIER, "workgroup", "gfx1030", "s_waitcnt_vscnt.*", "", "in flight at .*s_barrier"),
    "stale after a barrier": (BARRIER, "workgroup", "gfx1200", "global_inv.*", "", "L0 is not invalidated"),
    "volatile overtakes": (VOLATILE, "", "gfx1100", "s_waitcnt_vscnt.*", "", "in flight"),
    "volatile cached": (VOLATILE, "", "gfx900", " glc", "", "not coherent"),
    "PTX relaxed store": (PUBLISH, "device", "sm_80", "st.release", "st.relaxed", "lacks .release"),
    "PTX narrow load": (CONSUME, "device", "sm_80", "acquire.gpu", "acquire.cta", "not atomic at scope .gpu"),
    "PTX no fence": (FENCED, "", "sm_80", r"fence\..*", "", "lacks .acquire"),
    "PTX weak fence": (IN_ORDER, "block", "sm_80", "fence.sc", "fence.acq_rel", "lacks fence.sc"),
}
OTHER_WAYS = {
    "a callee has waited": (AFTER_CALL, "agent", "gfx900", "s_swappc", "s_nop 0\ns_swappc"),
    "wider scope": (CONSUME, "agent", "gfx942", "sc1", "sc0 sc1"),
    "both at once": (PUBLISH, "", "gfx1200", "global_wb ", "global_wbinv "),
    "one wave needs none": (
        BARRIER.replace("64,64", "32,32").replace("%id, 32", "%id, 0"),
        "workgroup",
        "gfx1030",
        "buffer_gl0_inv",
        "",
    ),
    "PTX fence": (PUBLISH, "device", "sm_80", r"st\.release", "membar.gl; st.relaxed"),
}


def verdicts(source, scope, processor, old, new):
    source, (mcpu, _, mattr) = source.replace("SCOPE", f'syncscope("{scope}")'), processor.partition(" ")
    triple = "nvptx64-nvidia-cuda" if mcpu.startswith("sm_") else "amdgcn-amd-amdhsa"
    toolchain, options = Llvmlite(), CompileOptions(triple, mcpu, mattr)
    verifier = Verifier(source, "f.ll", options, toolchain.release, Effort(["f"], trials=16))
    assembly = toolchain.compile(source, "f.ll", options).assembly
    edited, edits = re.subn(old, new, assembly)
    assert edits
    return [next(iter(verifier.check(each))) for each in (assembly, edited)]


@pytest.mark.parametrize("name", FAULTS)
def test_a_lost_ordering_is_found(name):
    right, wrong = verdicts(*FAULTS[name][:-1])
    assert (right.verdict, right.witness, right.unchecked) == ("verified", "", [])
    assert wrong.reason == "an ordering that the IR promises is not kept"
    assert re.search(FAULTS[name][-1], wrong.witness)


@pytest.mark.parametrize("name", OTHER_WAYS)
def test_other_right_code_verifies(name):
    assert [(each.verdict, each.witness) for each in verdicts(*OTHER_WAYS[name])] == [("verified", "")] * 2


@pytest.mark.parametrize(("flags", "verdict"), [((), "mismatch"), (("-amdgcn-skip-cache-invalidations",), "verified")])
def test_a_flag_waives_invalidations(flags, verdict):
    source, options = CONSUME.replace("SCOPE", ""), CompileOptions("amdgcn-amd-amdhsa", "gfx900")
    assembly = Llvmlite().compile(source, "f.ll", options).assembly.replace("buffer_wbinvl1_vol", "")
    (record,) = Verifier(source, "f.ll", CompileOptions(options.triple, options.mcpu, flags=flags), 22).check(assembly)
    assert record.verdict == verdict
