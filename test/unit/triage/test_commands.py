import re
import signal
import subprocess
import sys
import time
from pathlib import Path

import pytest

from wavecheck.backends.ir.reader import read_module
from wavecheck.harness.fuzz import campaign
from wavecheck.harness.toolchain import CompileOptions, find_toolchain
from wavecheck.harness.triage.draft import read_draft
from wavecheck.harness.triage.faults import CompilerOutcome
from wavecheck.tools.main import main

ROOT = Path(__file__).parents[3]
FAULT = str(ROOT / "examples/miscompile/attenuate.ll")


@pytest.mark.parametrize(
    ("arguments", "status"),
    [
        (["--toolchain", "builtin"], 0),
        (["--toolchain", "llvmlite", "--toolchain", "builtin"], 1),
        (["--toolchain", "a/build/that/failed"], 125),
    ],
)
def test_bisect_exits_as_git_expects(arguments, status):
    assert main(["bisect", FAULT, *arguments]) == status


def test_bisect_calls_invalid_ir_bad_input(tmp_path, capsys):
    (tmp_path / "bad.ll").write_text("define void @f() {\n  ret i32\n}\n")
    assert main(["bisect", str(tmp_path / "bad.ll"), "-mcpu=gfx900"]) == 2
    assert "bad.ll:3:1: error" in capsys.readouterr().err


def test_a_crash_is_known_by_its_words_and_not_its_addresses():
    def symptom(node):
        return CompilerOutcome("crash", f"llc crashed: Cannot select: {node}").symptom

    assert symptom("0x55cc8c: f16 = fmaximum 0x55cc, 0x55dd") == symptom("0x7f01: f16 = fmaximum t2, t41")
    assert symptom("t5: f16 = fmaximum t2, t4") != symptom("t5: f16 = fminimum t2, t4")


def test_an_interrupted_reduction_leaves_its_best_test(tmp_path):
    chain = "".join(f"  %v{n + 1} = xor i32 %v{n}, {n}\n" for n in range(60))
    division = "  %x = sext i16 %a to i32\n  %y = sext i16 %b to i32\n  %v0 = sdiv i32 %x, %y\n"
    source, output = tmp_path / "in.ll", tmp_path / "out.ll"
    source.write_text(f"define i32 @f(i16 %a, i16 %b) {{\n{division}{chain}  ret i32 %v60\n}}\n")
    command = [Path(sys.executable).with_name("wavecheck"), "reduce", source, "-mcpu=gfx900", "-o", output]
    with subprocess.Popen([*command, "--toolchain=llvmlite"], stderr=subprocess.DEVNULL) as reducer:
        while reducer.poll() is None and not (output.exists() and output.read_text().count("xor") < 60):
            time.sleep(0.005)
        reducer.send_signal(signal.SIGINT)
    assert output.read_text().count("xor") < 60
    assert main(["verify", str(output), "--toolchain=llvmlite"]) == 1


def test_fuzz_finds_the_same_faults_on_any_number_of_cores(tmp_path, capsys):
    def found(jobs):
        folder = tmp_path / str(jobs)
        assert main(["fuzz", FAULT, "-O2", "--toolchain=llvmlite", "--cases=8", f"-j{jobs}", "-o", str(folder)]) == 1
        return {path.name: path.read_text().replace(str(folder), "") for path in folder.iterdir()}

    tests = found(1)
    assert int(re.search(r"(\d+) miscompiled", capsys.readouterr().out)[1]) > len(tests) == 1
    assert tests == found(2)
    assert main(["verify", str(tmp_path / "1" / next(iter(tests))), "--toolchain=llvmlite"]) == 1


def test_fuzz_passes_a_compiler_that_is_right(tmp_path, capsys):
    assert main(["fuzz", "-mcpu=gfx900", "--cases=4", "-o", str(tmp_path)]) == 0
    assert "0 miscompiled, 0 crashed" in capsys.readouterr().out
    assert not list(tmp_path.iterdir())


def test_fuzz_leaves_out_run_lines_that_can_get_no_verdict(tmp_path, capsys):
    test = tmp_path / "both.ll"
    test.write_text(
        "; RUN: llc -mtriple=r600 -mcpu=cypress < %s\n; RUN: llc -mtriple=amdgcn -mcpu=gfx900 < %s\n"
        "define i32 @f(i32 %x, i32 %y) {\n  %sum = add i32 %x, %y\n  ret i32 %sum\n}\n"
    )
    assert main(["fuzz", str(test), "-O2", "--toolchain=llvmlite", "--cases=6", "-j1", "-o", str(tmp_path)]) == 0
    assert "6 verified" in capsys.readouterr().out


def test_fuzz_reduces_a_crash_once(tmp_path):
    source = "define i128 @f(half %x) {\n  %n = call i128 @llvm.fptoui.sat.i128.f16(half %x)\n  ret i128 %n\n}\n"
    options = CompileOptions("amdgcn-amd-amdhsa", "gfx900", flags=("-O2", "-global-isel=0"))
    test = campaign.Test(read_draft(source, read_module(source, "crash.ll", options.triple)), [options])
    results = campaign.run(campaign.Campaign(find_toolchain("llvmlite"), options, 0, tmp_path, [test]), 600, 4, jobs=1)
    crashes = [result for result, _ in results if result.outcome.kind == "crash"]
    assert len(crashes) > sum(result.path is not None for result in crashes) == 1


def test_fuzz_says_when_it_had_no_time_to_reduce(tmp_path, capsys, monkeypatch):
    monkeypatch.setattr(campaign, "GRACE_SECONDS", -1000)
    assert main(["fuzz", FAULT, "-O2", "--toolchain=llvmlite", "--cases=3", "--seconds=600", "-o", str(tmp_path)]) == 1
    assert "time ran out" in capsys.readouterr().out
