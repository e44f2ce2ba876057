import subprocess
from pathlib import Path

import numpy as np
import pytest

from wavecheck.backends.amdgpu.codegen import CodegenOptions, branches, compile_module
from wavecheck.harness import load
from wavecheck.harness.toolchain import Builtin, CompileOptions
from wavecheck.harness.verify.module import verify_source
from wavecheck.tools.main import main

LIT_TESTS = Path(__file__).parents[2] / "amdgpu" / "codegen"

COUNTS = """
@start = addrspace(1) global i32 40
define i32 @plus(i32 %x) {
  %start = load i32, ptr addrspace(1) @start
  %sum = add i32 %start, %x
  ret i32 %sum
}
define amdgpu_kernel void @count(ptr addrspace(1) %out) {
  %item = call i32 @llvm.amdgcn.workitem.id.x()
  %value = call i32 @plus(i32 %item)
  %place = getelementptr i32, ptr addrspace(1) %out, i32 %item
  store i32 %value, ptr addrspace(1) %place
  ret void
}"""


def test_a_refusal_names_each_function_and_its_instruction(tmp_path, capsys):
    assert main(["llc", "-mcpu=gfx900", str(LIT_TESTS / "refusals.ll"), "-o", str(tmp_path / "out.s")]) == 1
    errors = capsys.readouterr().err
    assert "error: cannot compile @quadruple: this operation on fp128\n  %y = fadd fp128 %x, %x\n" in errors
    assert "cannot compile @caller" in errors and "bystander" not in errors
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        (["-mcpu=gfx1010"], "does not support gfx1010"),
        (["-mcpu=gfx900", "-global-isel"], "does not support '-global-isel'"),
        (["-mcpu=gfx900", "-march=x86-64"], "no back end for 'x86_64"),
        ([], "give -mcpu"),
    ],
)
def test_what_it_lacks_is_said(flags, message, capsys):
    assert main(["llc", *flags, str(LIT_TESTS / "integers.ll"), "-o", "-"]) == 1
    assert message in capsys.readouterr().err


def test_lld_links_the_object_and_it_runs(llvm, tmp_path):
    (tmp_path / "count.ll").write_text(COUNTS)
    assert main(["llc", "-mcpu=gfx1030", "-filetype=obj", str(tmp_path / "count.ll")]) == 0
    subprocess.run([llvm("ld.lld"), "-shared", "count.o", "-o", "count.hsaco"], cwd=tmp_path, check=True)
    out = np.zeros(3, np.int32)
    load(tmp_path / "count.hsaco").launch("count", block=3, args=[out])
    assert out.tolist() == [40, 41, 42]


@pytest.mark.parametrize("mcpu", ["gfx803", "gfx1030"])
def test_llvm_mc_accepts_the_text(llvm, mcpu):
    for name in ("kernel", "globals", "atomics", "calls", "floats"):
        text = compile_module((LIT_TESTS / f"{name}.ll").read_text(), name, CodegenOptions(mcpu=mcpu)).assembly
        command = [llvm("llvm-mc"), "-triple=amdgcn-amd-amdhsa", f"-mcpu={mcpu}", "-filetype=null"]
        assert subprocess.run(command, input=text, text=True, capture_output=True).stderr == ""


def test_far_branches_hop_over_islands(monkeypatch):
    source = (LIT_TESTS / "divergent-loop.ll").read_text()
    near = compile_module(source, "loops.ll", CodegenOptions(mcpu="gfx900")).assembly
    monkeypatch.setattr(branches, "STRETCH", 16)
    far = compile_module(source, "loops.ll", CodegenOptions(mcpu="gfx900")).assembly
    assert far.count("s_branch") > near.count("s_branch") + 10
    records = verify_source(source, "loops.ll", Builtin(), CompileOptions(mcpu="gfx900"))
    assert {record.verdict for record in records} == {"verified"}
