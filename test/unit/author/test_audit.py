import json

import pytest

from wavecheck.harness.author.audit.advice import Advice

RUN = "; RUN: llc -mtriple=amdgcn-amd-amdhsa -mcpu=gfx900 < %s | FileCheck %s\n"
CODE = """define i32 @mask(i32 %a, i32 %b) {
  %sum = add i32 %a, %b
  %masked = and i32 %sum, 12
  ret i32 %masked
}
"""
WEAK = f"{RUN}; CHECK-LABEL: mask:\n; CHECK: v_add_u32_e32 [[SUM:v[0-9]+]]\n; CHECK: [[SUM]]\n{CODE}"


@pytest.fixture
def audit(wavecheck):
    def audit(*flags):
        done = wavecheck("audit", "t.ll", "--toolchain=llvmlite", *flags)
        return done._replace(out=json.loads(done.out)) if "--json" in flags else done

    return audit


def test_only_mutants_that_change_behaviour_count(audit, write):
    write(WEAK)
    report = audit("--json").out
    assert (report["version"], report["mutants"]) == (1, report["caught"] + len(report["survivors"]))
    assert report["caught"] and report["equivalent"]
    changes = [(each["original"], each["mutated"]) for each in report["survivors"]]
    assert (["v_and_b32_e32 v0, 12, v0"], ["v_or_b32_e32 v0, 12, v0"]) in changes
    assert (["v_add_u32_e32 v0, v0, v1"], ["v_add_u32_e32 v0, v1, v0"]) not in changes
    assert {each["kind"] for each in report["survivors"]} >= {"opcode", "operand", "constant", "drop"}


def test_each_advice_catches_its_survivor(audit, write):
    write(WEAK)
    advised = {}
    for survivor in audit("--json").out["survivors"]:
        advised.setdefault(Advice(**survivor["advice"]), []).append(survivor["mutated"] + survivor["original"])
    for advice, changes in advised.items():
        write(advice.apply(WEAK.split("\n")))
        left = [each["mutated"] + each["original"] for each in audit("--json").out["survivors"]]
        assert not [change for change in changes if change in left]


def test_min_score_fails_a_weak_test_and_passes_a_full_one(audit, write, wavecheck):
    write(WEAK)
    assert audit().status == 0
    weak = audit("--min-score=80%")
    assert weak.status == 1
    assert "is below 80.0%" in weak.err
    assert "; CHECK: v_and_b32_e32 v0, 12, v0{{$}}" in weak.out
    wavecheck("update", "t.ll", "--toolchain=llvmlite", "--force")
    assert audit("--min-score=0.95").status == 0


def test_the_budget_and_the_seed_are_honoured(audit, write):
    write(WEAK)
    first, again, other = (audit("--json", "--mutants=8", f"--seed={seed}").out for seed in (1, 1, 2))
    assert first["tried"] == 8
    assert first == again != other


def test_a_callee_is_judged_as_if_it_were_alone(audit, write):
    caller = "define i32 @caller(i32 %a) {\n  %r = call i32 @mask(i32 %a, i32 5)\n  ret i32 %r\n}\n"

    def survivors(text):
        write(text)
        return sorted(
            each["original"] + each["mutated"]
            for each in audit("--json").out["survivors"]
            if each["function"] == "mask"
        )

    assert survivors(WEAK + caller) == survivors(WEAK)


def test_advice_that_would_break_another_run_line_says_so(audit, write):
    write(RUN.replace("gfx900", "fiji") + WEAK)
    advice = {each["advice"]["text"]: each["advice"]["needs_own_prefix"] for each in audit("--json").out["survivors"]}
    assert advice["; CHECK: v_add_u32_e32 [[SUM:v0]], v0, v1{{$}}"]
    assert not advice["; CHECK: v_and_b32_e32 v0, 12, v0{{$}}"]


def test_nothing_measured_is_no_pass(audit, write):
    write(WEAK.replace("gfx900", "gfx1250").replace("v_add_u32", "v_add_nc_u32"))
    done = audit()
    assert done.status == 1
    assert "not audited: this RUN line: processor gfx1250 is not supported" in done.out


def test_a_failing_test_is_refused(audit, write):
    write(WEAK.replace("v_add", "v_sub"))
    done = audit()
    assert done.status == 2
    assert done.err.startswith("t.ll:3:10: error: the test fails as it is")


def test_the_survivors_that_matter_come_first_and_the_rest_on_request(audit, write, monkeypatch):
    monkeypatch.setattr("wavecheck.tools.audit.LINES_SHOWN", 1)
    write(WEAK)
    few, everything = audit("--mutants=20").out, audit("--mutants=20", "--all").out
    assert few.split("\n")[1].endswith("(wrong result)")
    assert (few.count("to catch"), "--all shows them" in few) == (1, True)
    assert everything.count("to catch") > 1


def test_an_internal_error_is_no_pass(audit, write, monkeypatch):
    monkeypatch.setattr("wavecheck.harness.verify.function.Verification.verdict", lambda self: 1 / 0)
    write(WEAK)
    done = audit()
    assert (done.status, "ZeroDivisionError" in done.err) == (1, True)
