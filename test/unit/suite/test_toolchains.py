"""What a toolchain lacks makes a test UNSUPPORTED, and never lets it pass."""

from pathlib import Path

import pytest

FUNCTION = "define i32 @f(i32 %x) {\n  ret i32 %x\n}\n; CHECK: f:\n"
LACKING = {
    "processor.ll": ("llc -mtriple=amdgcn -mcpu=gfx1250 < %s | FileCheck %s", "gfx1250"),
    "processor-under-not.ll": ("not llc -mtriple=amdgcn -mcpu=cypress < %s", "cypress"),
    "errors-checked.ll": ("not llc -mtriple=amdgcn -mcpu=cypress < %s 2>&1 | grep error", "cypress"),
    "or-true.ll": ("llc -mtriple=amdgcn -mcpu=cypress < %s || true", "cypress"),
    "inner-shell.ll": ("sh -c '! llc -mtriple=amdgcn -mcpu=cypress < /dev/null'", "cypress"),
    "xfail.ll": ("llc -mtriple=amdgcn -mcpu=cypress < %s\n; XFAIL: *", "cypress"),
    "target.ll": ("not llc -mtriple=x86_64-linux < %s", "x86_64"),
    "flag.ll": ("not llc -mtriple=amdgcn -mcpu=gfx900 -no-such-pass-option < %s", "-no-such-pass-option"),
    "mc-processor.s": ("not llvm-mc -triple=amdgcn -mcpu=gfx1250 %s", "gfx1250"),
    "tool.ll": ("opt -S %s | FileCheck %s", "no opt"),
    "tool-under-not.ll": ("not llvm-dwarfdump %s", "no llvm-dwarfdump"),
    "tool-in-inner-shell.ll": ("sh -c '! opt --no-such-flag'", "no opt"),
}


def scripts(*names):
    return {name: f"; RUN: {LACKING[name][0]}\n{FUNCTION}" for name in names or LACKING}


@pytest.mark.parametrize("shell", [[], ["-Dshell=lit"]], ids=["warm", "lit's shell"])
def test_builtin_names_what_it_lacks(suite, wavecheck_test, shell):
    run = wavecheck_test(suite(scripts()), *shell)
    assert run.codes == dict.fromkeys(LACKING, "UNSUPPORTED")
    for name, (_, lacking) in LACKING.items():
        reason = run.tests[name]["output"].partition("\n")[0]
        assert lacking in reason
        assert reason in run.output


def test_llvmlite_has_every_processor_but_not_every_flag(suite, wavecheck_test):
    run = wavecheck_test(suite(scripts("processor.ll", "flag.ll", "tool.ll")), "--toolchain=llvmlite")
    assert run.codes == {"processor.ll": "PASS", "flag.ll": "UNSUPPORTED", "tool.ll": "UNSUPPORTED"}


def test_real_llvm_runs_every_line(suite, wavecheck_test, llvm):
    files = scripts("processor.ll", "processor-under-not.ll")
    files["features.test"] = "REQUIRES: llvm-22, llvm-tools, filecheck-llvm, !builtin\nRUN: opt --version\n"
    run = wavecheck_test(
        suite(files), "--toolchain", Path(llvm("llc")).resolve().parent, "--filecheck", llvm("FileCheck")
    )
    assert run.codes == {"processor.ll": "PASS", "processor-under-not.ll": "FAIL", "features.test": "PASS"}


def test_pypi_filecheck(suite, wavecheck_test):
    files = {f"{word}.test": f"REQUIRES: filecheck-pypi\nRUN: echo {word} | FileCheck %s\nCHECK: a\n" for word in "ab"}
    assert wavecheck_test(suite(files), "--filecheck=pypi").codes == {"a.test": "PASS", "b.test": "FAIL"}


def test_an_internal_error_does_not_satisfy_not(suite, wavecheck_test):
    config = "import wavecheck.tools.filecheck as tool\ntool.main = lambda argv: 1 / 0\n"
    run = wavecheck_test(suite({"lit.cfg.py": config, "broken.test": "RUN: echo a | not FileCheck %s\n"}))
    assert run.codes == {"broken.test": "UNRESOLVED"}
    assert "internal error: ZeroDivisionError" in run.output


@pytest.mark.parametrize("flag", ["--toolchain", "--filecheck"])
def test_a_bad_choice_is_refused_before_any_test(suite, wavecheck_test, flag):
    run = wavecheck_test(suite({"a.test": "RUN: true\n"}), flag, "nowhere")
    assert (run.status, run.results) == (2, {})
    assert "'nowhere' is not builtin" in run.output
