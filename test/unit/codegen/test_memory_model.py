"""The atomics and fences of the built-in compiler keep the order that the IR promises, as `verify` judges it."""

import pytest

from wavecheck.harness.toolchain import Builtin, CompileOptions
from wavecheck.harness.verify.module import verify_source
from wavecheck.harness.verify.records import Effort

SYNCHRONIZATIONS = {
    "update": "%seen = atomicrmw add {flag}, i32 1 {scope} seq_cst",
    "pair": "store atomic i32 1, {flag} {scope} release, align 4\n"
    "%seen = load atomic i32, {flag} {scope} acquire, align 4",
    "fences": "fence {scope} release\n%seen = atomicrmw or {flag}, i32 1 {scope} monotonic\nfence {scope} acquire",
}
SCOPES = {"workgroup": 'syncscope("workgroup")', "agent": 'syncscope("agent")', "system": ""}
SOURCE = "".join(
    f"""
define i32 @{kind}.{name}.{space}(ptr addrspace(1) %out, ptr addrspace({space}) %flag, ptr addrspace(1) %in, i32 %x) {{
  store i32 %x, ptr addrspace(1) %out
  {text.format(flag=f"ptr addrspace({space}) %flag", scope=scope)}
  %data = load i32, ptr addrspace(1) %in
  %sum = add i32 %data, %seen
  ret i32 %sum
}}"""
    for kind, text in SYNCHRONIZATIONS.items()
    for name, scope in SCOPES.items()
    for space in ((1, 3) if name == "workgroup" else (1,))
)


@pytest.mark.parametrize("mcpu", ["gfx803", "gfx90a", "gfx942", "gfx1030", "gfx1100", "gfx1200"])
def test_each_scope_is_kept(mcpu):
    options = CompileOptions("amdgcn-amd-amdhsa", mcpu)
    records = verify_source(SOURCE, "order.ll", Builtin(), options, Effort(trials=4))
    assert [each.witness or each.reason for each in records if each.verdict != "verified"] == []
