"""`test --verify`: which code is executed, and what a verdict does to a test and to the run."""

from pathlib import Path

import pytest

from wavecheck.harness.suite.discovery import Finder, run_afresh
from wavecheck.harness.suite.verification import _verifier
from wavecheck.harness.verify.objects import DIFFERS

LLC = "llc -mtriple=amdgcn-amd-amdhsa -mcpu=gfx900"
MASK = "define i32 @mask(i32 %a) {\n  %masked = and i32 %a, 12\n  ret i32 %masked\n}\n"
WRONG = (Path(__file__).parents[3] / "examples/miscompile/attenuate.ll").read_text().partition("define")
MISCOMPILED = "".join(WRONG[1:])


@pytest.fixture
def run(suite):
    """One test, in this process."""

    def run(script, body=MASK, **params):
        path = suite({"a.ll": "".join(f"; {line}\n" for line in script.split("\n")) + body}) / "a.ll"
        (test,) = Finder({"toolchain": "llvmlite", "verify": "", **params}).named_by(str(path))
        return run_afresh(test)

    return run


def verdicts(result):
    return [function["verdict"] for function in result.functions]


@pytest.mark.parametrize(
    "command",
    [
        f"timeout -s KILL 60 {LLC} < %s",
        f"env A=b nice -n 1 {LLC} %s -o %t",
        f"sh -c '{LLC} < %s' | grep s_setpc",
        f"cat %s | {LLC} -filetype=obj -o %t.o",
        f"false && {LLC} < %s",
    ],
)
def test_llc_is_verified_however_it_is_called(run, command):
    result = run(f"RUN: {command}", MISCOMPILED)
    assert (result.code.name, verdicts(result)) == ("FAIL", ["mismatch"])


def test_an_llc_out_of_sight_is_a_skip(run):
    result = run(f"RUN: cat %s | sh -c '{LLC}'")
    assert [(each["name"], each["reason"]) for each in result.functions] == [
        ("mask", "llc runs inside `sh`, out of sight")
    ]


def test_a_script_that_is_given_the_test_is_a_skip(run, tmp_path):
    (tmp_path / "compile.sh").write_text(f'{LLC} < "$1"')
    assert verdicts(run(f"RUN: sh {tmp_path}/compile.sh %s")) == ["skipped"]


def test_xfail_excuses_no_mismatch(run):
    assert run(f"RUN: {LLC} < %s | grep absent\nXFAIL: *").code.name == "XFAIL"
    assert run(f"RUN: {LLC} < %s | grep absent\nXFAIL: *", MISCOMPILED).code.name == "FAIL"


def test_strict_fails_a_test_and_names_what_was_skipped(run):
    script = f"RUN: {LLC} < %s\nRUN: llc -mtriple=r600 -mcpu=cypress < %s"
    assert run(script).code.name == "PASS"
    result = run(script, strict="")
    assert result.code.name == "FAIL"
    assert "a.ll:2: error: @mask was not verified: architecture r600 is not supported" in result.output


def test_an_internal_error_is_unresolved(run, monkeypatch):
    def restart():
        if _verifier().is_running:
            _verifier().close()

    monkeypatch.setattr("wavecheck.harness.verify.function.Verification.verdict", lambda self: 1 / 0)
    restart()
    result = run(f"RUN: {LLC} < %s\nXFAIL: *", **{"no-cache": ""})
    restart()
    assert (result.code.name, verdicts(result)) == ("UNRESOLVED", ["error"])
    assert "ZeroDivisionError" in result.output


def test_the_code_that_filecheck_read_is_executed(run, tmp_path, llvm):
    """This llc is wrong only the first time."""
    (llc := tmp_path / "llc").write_text(
        f'#!/bin/sh\n{llvm("llc")} "$@" | if [ "$1" != --version ] && mkdir {tmp_path}/once; then sed s/12,/13,/; '
        "else cat; fi\n"
    )
    llc.chmod(0o755)
    assert verdicts(run(f"RUN: {LLC} < %s | grep v_and", toolchain=str(llc))) == ["mismatch"]


def test_an_object_is_held_to_the_assembly_that_was_executed(run, tmp_path, llvm):
    """The second llc puts 13 for 12 in objects alone."""
    (llc := tmp_path / "llc").write_text(
        f'#!/bin/sh\ncase "$*" in *=obj*) sed "s/%a, 12/%a, 13/";; *--version*) ;; *) cat;; esac | {llvm("llc")} "$@"\n'
    )
    llc.chmod(0o755)
    script = f"RUN: {LLC} < %s | grep v_and\nRUN: {LLC} -filetype=obj -o %t.o < %s"
    assert [each.get("unchecked") for each in run(script, toolchain=llvm("llc")).functions] == [None]
    assert [each.get("unchecked") for each in run(script, toolchain=str(llc)).functions] == [[DIFFERS]]


def test_a_proof_is_recorded(run):
    assert [each.get("proved") for each in run(f"RUN: {LLC} < %s", prove="").functions] == [True]


@pytest.mark.parametrize(
    "script",
    [f"RUN: opt -passes=instcombine %s | {LLC}", f"RUN: llvm-as %s -o %t.bc\nRUN: {LLC} %t.bc -o -"],
    ids=["opt", "bitcode"],
)
def test_input_that_another_tool_made(run, llvm, script):
    assert verdicts(run(script, toolchain=llvm("llc"))) == ["verified"]


def test_with_no_triple_llc_compiles_for_its_host(run, llvm):
    (function,) = run("RUN: llc < %s", toolchain=llvm("llc")).functions
    assert function["verdict"] == "skipped"
    assert function["reason"].startswith("architecture")


def test_a_run_that_verified_nothing_fails_and_names_the_skips(suite, wavecheck_test):
    folder = suite({"a.ll": f"; RUN: llc -mtriple=r600 -mcpu=cypress < %s\n{MASK}", "b.test": "RUN: true\n"})
    run = wavecheck_test(folder, "--verify", "--toolchain=llvmlite", "-j1")
    assert (run.status, set(run.codes.values())) == (1, {"PASS"})
    assert "a.ll: @mask\nwavecheck: error: no function was verified" in run.output
    assert wavecheck_test(folder / "b.test", "--verify").status == 1


def test_mismatches_are_grouped_by_cause(suite, wavecheck_test):
    tests = {f"{name}.ll": f"; RUN: {LLC} < %s\n{MISCOMPILED}" for name in "ab"}
    output = wavecheck_test(suite(tests), "--verify", "--toolchain=llvmlite", "-j1").output
    assert output.partition("Mismatches:\n")[2].split("\n")[0] == "     2  wrong result, at v_bfe_i32"
