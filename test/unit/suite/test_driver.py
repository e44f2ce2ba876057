"""`wavecheck test`: discovery, lit's flags, reports, `--verify`, and adoption by other projects."""

import json
import os
import pty
import signal
import subprocess
import sys
from pathlib import Path
from xml.etree import ElementTree

import psutil
import pytest

from wavecheck.backends.errors import InputError
from wavecheck.harness.gate.shards import read_run

EXAMPLES = Path(__file__).parents[3] / "examples"
BIN = Path(sys.executable).parent
FIVE = {f"{name}.test": "RUN: echo a > %t\nRUN: FileCheck %s < %t\nCHECK: a\n" for name in "abcde"}
ADOPTION = "from wavecheck.harness.suite import configure\nconfigure(config, lit_config)\n"


def test_nothing_is_written_beside_the_tests(suite, wavecheck_test):
    folder = suite({**FIVE, "Inputs/data.test": "", "notes.txt": "no test", "bytes.txt": "RUN: true\n"})
    before = sorted(folder.rglob("*"))
    assert wavecheck_test(cwd=folder).codes == dict.fromkeys([*FIVE, "bytes.txt"], "PASS")
    assert sorted(folder.rglob("*")) == before


def test_missing_paths_and_empty_folders_are_errors(suite, wavecheck_test):
    assert wavecheck_test("absent.ll")[:2] == (2, "absent.ll: error: no such file or folder\n")
    assert wavecheck_test(suite({"notes.md": ""})).status == 2


def test_shards_cover_the_filtered_tests_once(suite, wavecheck_test):
    flags = (suite(FIVE), "-j1", "--filter=[a-d].test", "--num-shards=3", "--run-shard")
    runs = [wavecheck_test(*flags, index) for index in (1, 2, 3)]
    assert sorted(name for run in runs for name in run.tests) == ["a.test", "b.test", "c.test", "d.test"]
    assert [(run.results["shard"]["index"], run.results["selected"]) for run in runs] == [(1, 4), (2, 4), (3, 4)]


def test_reports_name_the_failing_directive(suite, wavecheck_test, tmp_path):
    folder = suite({"a.test": "RUN: echo a | FileCheck %s\nCHECK: a\nCHECK: <b>\n"})
    run = wavecheck_test(folder, "--xunit-xml-output", tmp_path / "junit.xml")
    assert run.status == 1
    assert run.tests["a.test"]["failed_check"] == {
        "line": 3,
        "text": "CHECK: <b>",
        "message": "CHECK: expected string not found in input",
    }
    assert "CHECK: <b>" in ElementTree.parse(tmp_path / "junit.xml").find(".//failure").text


def test_progress_bar_on_a_terminal(suite):
    screen, terminal = pty.openpty()
    environment = {**os.environ, "TERM": "xterm"}
    subprocess.run([BIN / "wavecheck", "test", suite(FIVE)], stdout=terminal, env=environment, check=True)
    assert b"%" in (shown := os.read(screen, 1 << 16)) and b"PASS:" not in shown
    os.close(screen)
    os.close(terminal)


def test_a_closed_pipe_ends_the_run(suite):
    folder = suite({f"{number}.test": "RUN: sleep 1\n" for number in range(200)})
    with subprocess.Popen([BIN / "wavecheck", "test", folder, "-j1"], stdout=subprocess.PIPE) as process:
        process.stdout.readline()
        process.stdout.close()
        assert process.wait(timeout=120) == 130


def test_verify_fails_a_test_whose_text_passes(wavecheck_test):
    flags = (EXAMPLES / "miscompile/attenuate.ll", "--toolchain=llvmlite")
    assert wavecheck_test(*flags).status == 0
    run = wavecheck_test(*flags, "--verify")
    assert run.status == 1
    assert "mismatch in @attenuate" in run.output
    assert "Functions: 0 verified, 1 mismatched, 0 skipped" in run.output


def test_verify_records_verdicts_and_resources(suite, wavecheck_test):
    runs = (
        "-march=amdgcn -mcpu=gfx900",
        "-march=amdgcn -mcpu=gfx1030 -mattr=+wavefrontsize64",
        "-march=r600 -mcpu=cypress",
    )
    test = "".join(f"; RUN: llc {flags} < %s\n" for flags in runs)
    test += "define amdgpu_kernel void @f(ptr addrspace(1) %p) {\n  store i32 7, ptr addrspace(1) %p\n  ret void\n}\n"
    run = wavecheck_test(suite({"a.ll": test}), "--toolchain=llvmlite", "--verify")
    functions = run.tests["a.ll"]["functions"]
    assert [(each["run"], each["verdict"]) for each in functions] == list(
        zip(runs, ("verified", "verified", "skipped"), strict=True)
    )
    assert functions[0]["resources"].keys() == {"vgprs", "sgprs", "scratch", "code_size", "executed"}
    assert "1  architecture r600 is not supported" in run.output


def test_two_lines_adopt_it_under_plain_lit(suite):
    folder = suite({**FIVE, "lit.cfg.py": ADOPTION})
    done = subprocess.run([BIN / "lit", folder], capture_output=True, text=True)
    assert "Passed: 5" in done.stdout


def test_a_project_keeps_its_own_configuration(suite, wavecheck_test):
    config = 'import lit.formats\nconfig.test_format = lit.formats.ShTest()\nconfig.suffixes = [".t"]\n'
    config += 'config.substitutions.append(("%greet", "echo hello"))\n'
    files = {"lit.cfg.py": config, "a.t": "RUN: %greet | FileCheck %s\nCHECK: hello\n", "b.test": "RUN: false\n"}
    files |= {"off/lit.local.cfg": "config.unsupported = True\n", "off/c.t": "RUN: false\n"}
    assert wavecheck_test(suite(files)).codes == {"a.t": "PASS", "c.t": "UNSUPPORTED"}


def test_pytest_collects_lit_tests_only_when_asked(suite):
    folder = suite(
        {"a.test": "RUN: true\n", "b.test": "RUN: false\n", "c.ll": "; RUN: opt %s\n", "test_d.py": "def test(): pass"}
    )

    def summary(*flags):
        command = [sys.executable, "-m", "pytest", "-q", "-p", "no:cacheprovider", *flags]
        return subprocess.run(command, cwd=folder, capture_output=True, text=True).stdout.splitlines()[-1]

    assert summary().startswith("1 passed in")
    assert summary("-p", "wavecheck.harness.suite.pytest_plugin").startswith("1 failed, 2 passed, 1 skipped in")


def test_two_lines_adopt_it_under_llvms_own_lit(suite, llvm):
    files = {**FIVE, "lit.cfg.py": ADOPTION, "f.ll": (EXAMPLES / "miscompile/attenuate.ll").read_text()}
    flags = ["-Dtoolchain=llvmlite", "-Dverify", "--timeout=100", "-v", "-j1"]
    done = subprocess.run([sys.executable, llvm("lit"), suite(files), *flags], capture_output=True, text=True)
    assert "Passed: 5" in done.stdout
    assert "mismatch in @attenuate" in done.stdout


def test_files_that_lit_would_miss_or_misread(suite, wavecheck_test):
    folder = suite({"LOUD.LL": "; RUN: true\n", "mac.test": "RUN: true\rRUN: false\r"})
    (folder / "wide.test").write_text("RUN: true\n", encoding="utf-16")
    run = wavecheck_test(folder, "-j1")
    assert run.codes == {"LOUD.LL": "PASS", "mac.test": "UNRESOLVED", "wide.test": "UNRESOLVED"}
    assert "lines end in CR alone" in run.tests["mac.test"]["output"]
    assert "is UTF-16" in run.tests["wide.test"]["output"]


def test_shards_of_different_runs_do_not_join(suite, wavecheck_test, tmp_path):
    def shard(index):
        path = tmp_path / f"shard-{index}.json"
        path.write_text(json.dumps(wavecheck_test(folder, "-j1", "--num-shards=2", "--run-shard", index).results))
        return str(path)

    folder = suite({"a.test": "RUN: true\n", "b.test": "RUN: true\n"})
    first, second = shard(1), shard(2)
    assert len(read_run([first, second])[0]) == 2
    suite({"a.test": "RUN: false\n"})
    with pytest.raises(InputError, match="the text of the tests differs"):
        read_run([first, shard(2)])


@pytest.mark.parametrize("trouble", [["absent.ll"], ["--toolchain=absent"], ["--no-such-flag"], ["--filter=nothing"]])
def test_a_run_that_fails_leaves_no_earlier_results(suite, tmp_path, trouble):
    (results := tmp_path / "results.json").write_text("{}")
    done = subprocess.run([BIN / "wavecheck", "test", suite(FIVE), "-o", results, *trouble], capture_output=True)
    assert (done.returncode, results.exists()) == (2, False)


def test_a_dry_run_is_no_result(suite, wavecheck_test):
    assert wavecheck_test(suite({"a.test": "RUN: false\n"}), "--no-execute").codes == {"a.test": "SKIPPED"}


def test_a_killed_worker_costs_its_test_alone(suite, wavecheck_test):
    run = wavecheck_test(suite({**FIVE, "b.test": "RUN: sh -c 'kill -KILL $PPID'\n"}), "-j1")
    assert (run.status, run.codes) == (1, {**dict.fromkeys(FIVE, "PASS"), "b.test": "UNRESOLVED"})


@pytest.mark.parametrize("cause", [signal.SIGINT, signal.SIGTERM])
def test_a_signal_leaves_no_command_running(suite, tmp_path, cause):
    os.mkfifo(pipe := tmp_path / "pid")
    folder = suite({"a.test": f"RUN: timeout 600 sh -c 'trap \"\" INT TERM; echo $$ > {pipe}; exec sleep 600'\n"})
    with subprocess.Popen([BIN / "wavecheck", "test", folder], stdout=subprocess.DEVNULL) as process:
        command = psutil.Process(int(pipe.read_text()))
        process.send_signal(cause)
        assert process.wait(timeout=120) == 128 + cause
    assert not command.is_running() or command.status() == psutil.STATUS_ZOMBIE
