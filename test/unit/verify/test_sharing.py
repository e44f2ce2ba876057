"""RUN lines share the evaluation of their IR where their targets would give it the same answers."""

import numpy as np
import pytest

from wavecheck.harness.processes import Cores
from wavecheck.harness.toolchain import Builtin, CompileOptions, Llvmlite
from wavecheck.harness.verify.module import verify_source
from wavecheck.harness.verify.records import Effort
from wavecheck.harness.verify.reference import Oracle
from wavecheck.harness.verify.rounds import Rounds
from wavecheck.harness.verify.session import Job, Session

SUM = "define i32 @f(i32 %a, i32 %b) {\n  %r = add i32 %a, %b\n  ret i32 %r\n}\n"
STORE = (
    "define amdgpu_kernel void @f(ptr addrspace(1) %p, i32 %a) {\n  store i32 %a, ptr addrspace(1) %p\n  ret void\n}\n"
)
PERMUTE = SUM.replace("add i32 %a, %b", "call i32 @llvm.amdgcn.ds.bpermute(i32 %a, i32 %b)")
WAVE64 = ("gfx1030", "+wavefrontsize64")


@pytest.mark.parametrize(
    ("source", "other", "evaluations"),
    [
        (SUM, CompileOptions("amdgcn-amd-amdhsa", "gfx803"), 1),
        (SUM, CompileOptions("amdgcn-amd-amdhsa", *WAVE64), 1),
        (STORE, CompileOptions("amdgcn-amd-amdhsa", "gfx90a"), 1),
        (SUM, CompileOptions("amdgcn-amd-amdhsa", "gfx1030"), 2),
        (SUM, CompileOptions("amdgcn-amd-amdhsa", "gfx900", "", ("-enable-no-nans-fp-math",)), 2),
        (PERMUTE, CompileOptions("amdgcn-amd-amdhsa", *WAVE64), 2),
        (STORE, CompileOptions("amdgcn--", "gfx900"), 2),
    ],
    ids=["processor", "generation", "kernel", "wave size", "flag", "trait", "system"],
)
def test_sharing_changes_no_record(tmp_path, monkeypatch, source, other, evaluations):
    def verify(*jobs):
        return Session(Effort(trials=16), None, Cores(tmp_path, 1)).verify(jobs)

    jobs = [Job(source, "t.ll", Llvmlite(), each) for each in (CompileOptions("amdgcn-amd-amdhsa", "gfx900"), other)]
    apart = [records for job in jobs for records in verify(job)]
    made, making = [], Rounds.__init__
    monkeypatch.setattr(Rounds, "__init__", lambda self, *rest: made.append(making(self, *rest)))
    assert verify(*jobs) == apart
    assert [record.verdict for (record,) in apart] == ["verified"] * 2
    assert len(made) == evaluations


def store(name, value="%a", align=4, attributes=""):
    body = f"  %r = add i32 %a, {value}\n  store i32 %r, ptr addrspace(1) %p, align {align}\n  ret void\n"
    return f"define void @{name}(ptr addrspace(1) %p, i32 %a) {attributes} {{\n{body}}}\n"


@pytest.mark.parametrize(
    ("other", "is_shared"),
    [
        (store("g").replace("add i32", "mul i32"), True),
        (store("g", value="77"), False),
        (store("g", align=1), False),
        (store("g").replace("i32 %a)", "i32 inreg %a)"), False),
        (store("g", attributes='"amdgpu-flat-work-group-size"="1,32"'), False),
    ],
    ids=["operation", "constant", "alignment", "uniform", "group size"],
)
def test_functions_with_equal_aims_share_their_trials(monkeypatch, other, is_shared):
    def verify(source):
        return verify_source(source, "t.ll", Builtin(), CompileOptions("amdgcn-amd-amdhsa", "gfx900"))

    seen, consult = {}, Oracle.consult

    def note(self, trials, *rest, **named):
        seen.setdefault(self.function.name, trials)
        return consult(self, trials, *rest, **named)

    monkeypatch.setattr(Oracle, "consult", note)
    verify(other)
    alone = seen.pop("g")
    assert [record.verdict for record in verify(store("f") + other)] == ["verified"] * 2
    assert (seen["f"].item is seen["g"].item) == is_shared
    assert all(map(np.array_equal, alone.arguments, seen["g"].arguments))
