"""Warm tools give the verdicts that lit's own shell gives, and that stock lit gives with LLVM's tools."""

import json
import subprocess
import sys
from pathlib import Path

import pytest

HAS_A = "\nCHECK: a\n"
CASES = {
    "pipe": ("RUN: echo a | FileCheck %s", "PASS"),
    "pipe-fails": ("RUN: echo b | FileCheck %s", "FAIL"),
    "long-pipe": ("RUN: printf 'b\\na\\n' | sort | head -1 | FileCheck %s", "PASS"),
    "pipefail": ("RUN: sh -c 'echo a; exit 1' | FileCheck %s", "FAIL"),
    "more-than-a-pipe-holds": ("RUN: seq 200000 | count 200000", "PASS"),
    "input-left-unread": ("RUN: seq 200000 | not FileCheck %t.absent", "PASS"),
    "not": ("RUN: echo b | not FileCheck %s", "PASS"),
    "not-fails": ("RUN: echo a | not FileCheck %s", "FAIL"),
    "not-not": ("RUN: echo a | not not FileCheck %s", "PASS"),
    "not-crash": ("RUN: not --crash sh -c 'kill -SEGV $$'", "PASS"),
    "crash-is-no-failure": ("RUN: not sh -c 'echo a; kill -SEGV $$' | FileCheck %s", "FAIL"),
    "not-a-missing-program": ("RUN: not no-such-program", "FAIL"),
    "redirect": ("RUN: echo a > %t\nRUN: FileCheck %s < %t\nRUN: FileCheck %s --input-file %t", "PASS"),
    "append": ("RUN: echo b > %t\nRUN: echo b | not FileCheck %s 2>> %t\nRUN: head -1 %t | grep -x b", "PASS"),
    "stderr-to-pipe": ("RUN: echo b | not FileCheck %s 2>&1 | grep 'not found in input'", "PASS"),
    "stderr-stays-out": ("RUN: echo b | not FileCheck %s | count 0", "PASS"),
    "both-to-file": ("RUN: echo b | not FileCheck %s &> %t\nRUN: grep -q 'scanning from' %t", "PASS"),
    "to-null": ("RUN: echo b | not FileCheck %s > /dev/null 2> /dev/null", "PASS"),
    "and": ("RUN: echo b | FileCheck %s && true", "FAIL"),
    "or": ("RUN: echo b | FileCheck %s || true", "PASS"),
    "sequence": ("RUN: false; echo a | FileCheck %s", "PASS"),
    "cd": ("RUN: mkdir -p %t.d && cd %t.d && echo a > here\nRUN: FileCheck %s --input-file=here", "PASS"),
    "glob": ("RUN: echo a > %t.one.txt\nRUN: sort %t.*.txt | FileCheck %s", "PASS"),
    "env": ("RUN: echo A | env FILECHECK_OPTS=--ignore-case FileCheck %s", "PASS"),
    "export": ("RUN: export FILECHECK_OPTS=--ignore-case\nRUN: echo A | FileCheck %s", "PASS"),
    "continuation": ("RUN: echo a | \\\nRUN:   FileCheck %s", "PASS"),
    "define": ("DEFINE: %{check} = FileCheck %s\nRUN: echo a | %{check}", "PASS"),
    "if": ("RUN: echo %if absent %{ b %} %else %{ a %} | FileCheck %s", "PASS"),
    "split-file": ("RUN: split-file %s %t\nRUN: FileCheck %s < %t/part\nRUN: count 3 < %t/part\n#--- part\na", "PASS"),
    "stops-at-first-failure": ("RUN: echo b | FileCheck %s\nRUN: true", "FAIL"),
    "xfail": ("XFAIL: *\nRUN: echo b | FileCheck %s", "XFAIL"),
    "xpass": ("XFAIL: *\nRUN: echo a | FileCheck %s", "XPASS"),
    "requires": ("REQUIRES: absent\nRUN: false", "UNSUPPORTED"),
    "unsupported": ("UNSUPPORTED: !absent\nRUN: false", "UNSUPPORTED"),
    "retries": ("ALLOW_RETRIES: 1\nRUN: echo b >> %t\nRUN: count 2 < %t", "FLAKYPASS"),
    "no-run-line": ("nothing", "UNRESOLVED"),
}
FILES = {f"{name}.test": f"{script}\n{HAS_A}" for name, (script, _) in CASES.items()}
EXPECTED = {f"{name}.test": code for name, (_, code) in CASES.items()}
SHELLS = pytest.mark.parametrize("shell", [[], ["-Dshell=lit"]], ids=["warm", "lit's shell"])


@SHELLS
def test_verdicts(suite, wavecheck_test, shell):
    assert wavecheck_test(suite(FILES), *shell).codes == EXPECTED


def test_stock_lit_agrees(suite, llvm, tmp_path):
    config = f"""import lit.formats
config.test_format, config.suffixes = lit.formats.ShTest(), [".test"]
config.environment["PATH"] = {str(Path(llvm("FileCheck")).resolve().parent)!r} + ":" + config.environment["PATH"]
"""
    folder, results = suite({**FILES, "lit.cfg.py": config}), tmp_path / "stock.json"
    subprocess.run([Path(sys.executable).with_name("lit"), folder, "-o", results], capture_output=True)
    tests = json.loads(results.read_text())["tests"]
    assert {test["name"].partition(" :: ")[2]: test["code"] for test in tests} == EXPECTED


@SHELLS
def test_timeout_ends_the_whole_pipeline(suite, wavecheck_test, shell):
    folder = suite({"slow.test": f"RUN: sleep 600 | FileCheck %s{HAS_A}"})
    assert wavecheck_test(folder, "--timeout=1", *shell).codes == {"slow.test": "TIMEOUT"}


@SHELLS
def test_paths_with_spaces_and_files_from_other_editors(suite, wavecheck_test, shell):
    script = "# RUN: echo é > %t\n# RUN: FileCheck %s < %t\n#\tCHECK: é\n"
    files = {"crlf.test": script.replace("\n", "\r\n"), "bom.test": f"\ufeff{script}", "it's.test": script.rstrip()}
    run = wavecheck_test(suite(files, name="my tests & más"), *shell)
    assert run.codes == dict.fromkeys(files, "PASS")
