"""The gate's verdicts, and its refusals."""

import json
import shutil
from pathlib import Path
from unittest.mock import ANY

import pytest

STORED = Path(__file__).with_name("stored")


@pytest.mark.parametrize(
    ("before", "after", "status", "finding"),
    [
        ("PASS", "PASS", 0, None),
        ("PASS", "FAIL", 1, "new failure"),
        ("PASS", "TIMEOUT", 1, "new failure"),
        ("PASS", "XFAIL", 1, "new failure"),
        ("XFAIL", "XPASS", 1, "new failure"),
        ("UNSUPPORTED", "FAIL", 1, "new failure"),
        (None, "FAIL", 1, "new failure"),
        (None, "PASS", 0, None),
        (None, "UNSUPPORTED", 0, None),
        ("FAIL", "FAIL", 0, None),
        ("FAIL", "XFAIL", 0, None),
        ("FAIL", "PASS", 0, "fixed"),
        ("PASS", "UNSUPPORTED", 1, "now unsupported"),
        ("FAIL", "UNSUPPORTED", 1, "now unsupported"),
        ("PASS", None, 1, "vanished"),
    ],
)
def test_a_change_of_status(project, before, after, status, finding):
    def suite(code):
        return [project.test("other.ll")] + ([project.test("a.ll", code)] if code else [])

    project.accept(*suite(before))
    got, output = project.gate(project.results(*suite(after)))
    assert got == status
    assert f"{finding}: s :: a.ll" in output if finding else "a.ll" not in output


@pytest.mark.parametrize(
    ("before", "after", "status", "finding"),
    [
        ("verified", "mismatch", 1, "new mismatch"),
        ("skipped", "mismatch", 1, "new mismatch"),
        (None, "mismatch", 1, "new mismatch"),
        ("verified", "skipped", 1, "no longer verified"),
        ("verified", None, 1, "no longer verified"),
        ("mismatch", "mismatch", 0, None),
        ("mismatch", "verified", 0, "fixed"),
        ("mismatch", "skipped", 0, "known mismatch no longer checked"),
        ("skipped", "verified", 0, None),
        ("skipped", "error", 1, "internal error"),
        ("mismatch", "error", 1, "internal error"),
    ],
)
def test_a_change_of_verdict_counts_even_in_a_known_failure(project, before, after, status, finding):
    def test(verdict):
        return project.test("a.ll", "FAIL", *([project.function("f", verdict)] if verdict else []))

    project.accept(test(before))
    got, output = project.gate(project.results(test(after)))
    assert got == status
    assert f"{finding}: s :: a.ll: @f" in output if finding else "@f" not in output


@pytest.mark.parametrize("resource", ["vgprs", "sgprs", "scratch", "code_size", "executed"])
@pytest.mark.parametrize(
    ("before", "after", "flags", "status"),
    [
        (100, 105, [], 0),
        (100, 106, [], 1),
        (100, 50, ["--threshold=0"], 0),
        (100, 101, ["--threshold=0"], 1),
        (100, 150, ["--threshold={}=50%", "--threshold=0"], 0),
        (0, 4, ["--threshold=500"], 1),
        (0, 4, ["--threshold=inf"], 0),
    ],
)
def test_growth(project, resource, before, after, flags, status):
    project.accept(project.test("a.ll", "PASS", project.function(**{resource: before})))
    results = project.results(project.test("a.ll", "PASS", project.function(**{resource: after})))
    got, output = project.gate(results, *(flag.format(resource) for flag in flags))
    assert got == status
    assert (f"{resource} {before} -> {after}" in output) == bool(status)


def test_shards_join_in_any_order_and_all_must_be_there(project):
    tests = [project.test("a.ll"), project.test("b.ll")]
    project.accept(*tests)
    whole = project.baseline.read_bytes()
    one, two, three = (project.results(*tests[n : n + 1], index=n + 1, count=3, selected=2) for n in range(3))
    assert project.gate(three, two, one, "--accept")[0] == 0
    assert project.baseline.read_bytes() == whole
    assert project.gate(one, two) == (2, "wavecheck: error: shard 3 of 3 is missing\n")
    assert "given twice" in project.gate(one, two, two)[1]
    foreign = project.results(index=3, count=3, selected=2, toolchain="llvmlite")
    assert "the toolchain differs" in project.gate(one, two, foreign)[1]


@pytest.mark.parametrize(
    ("code", "fields", "message"),
    [
        ("PASS", {"version": 3}, "has version 3"),
        ("PASS", {"version": None}, "has no version"),
        ("PASS", {"tests": [], "selected": 0}, "no tests"),
        ("PASS", {"selected": 2}, "selected 2 tests"),
        ("PASS", {"tests": [{"name": 3}]}, "damaged results file"),
        ("SKIPPED", {}, "cut short"),
        ("FINE", {}, "unknown status"),
        ("UNSUPPORTED", {}, "no test ran"),
        ("UNRESOLVED", {}, "no test ran"),
        ("PASS", {"elapsed": float("nan")}, "NaN is not a number"),
    ],
)
def test_a_bad_run_is_never_accepted(project, code, fields, message):
    status, output = project.gate(project.results(project.test("a.ll", code), **fields), "--accept")
    assert status == 2
    assert message in output
    assert not project.baseline.exists()


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ('{"version": 1,\n<<<<<<<', "base line.json:2:1: error: damaged baseline"),
        ('{"version": 3}', "upgrade"),
        ('{"version": 1, "tests": {"a": "PASS", "a": "FAIL"}, "functions": {}}', "'a' appears twice"),
        ('{"version": 1, "tests": {}, "functions": {}}', "no tests"),
        ('{"version": 1, "tests": {"a": "OK"}, "functions": {}}', "unknown status"),
        ("[" * 100_000, "damaged baseline"),
    ],
    ids=["conflict", "newer", "merged", "emptied", "status", "nesting"],
)
def test_a_bad_baseline_is_left_alone(project, text, message):
    project.baseline.write_text(text)
    status, output = project.gate(project.results(project.test("a.ll")), "--accept")
    assert status == 2
    assert message in output
    assert project.baseline.read_text() == text


def test_a_missing_baseline_is_no_pass(project):
    assert project.gate(project.results(project.test("a.ll")))[0] == 2


def test_a_report_cannot_replace_the_baseline(project):
    project.accept(project.test("a.ll"))
    assert project.gate(project.results(project.test("a.ll")), "--html", project.baseline)[0] == 2
    assert json.loads(project.baseline.read_text())["tests"] == {"s :: a.ll": "PASS"}


def test_version_1_files_open_whole(project):
    shutil.copy(STORED / "baseline-v1.json", project.baseline)
    assert project.gate(STORED / "results-v1.json", "--threshold=0") == (
        0,
        "Gate passed (tests: 2, known failure: 1)\n",
    )
    project.gate(STORED / "results-v1.json", "--accept")
    old = json.loads((STORED / "baseline-v1.json").read_text())
    assert json.loads(project.baseline.read_text()) == {**old, "version": 2, "compiler": ANY}


def test_version_2_files_open_whole(project):
    shutil.copy(STORED / "baseline-v2.json", project.baseline)
    _, output = project.gate(STORED / "results-v2.json", "--threshold=0")
    assert output.endswith("Gate failed (tests: 2, internal error: 1, known failure: 1)\n")
    project.gate(STORED / "results-v2.json", "--accept")
    assert project.baseline.read_text() == (STORED / "baseline-v2.json").read_text()


def test_a_run_in_which_nothing_ran_is_refused_whatever_the_baseline(project):
    project.accept(project.test("a.ll"))
    assert project.gate(project.results(project.test("a.ll", "UNSUPPORTED")))[0] == 2


@pytest.mark.parametrize(
    ("accepted", "run", "status"),
    [
        ({"compiler": "llvmlite"}, {"compiler": "builtin"}, 2),
        ({"compiler": "LLVM 21"}, {"compiler": "LLVM 22"}, 2),
        ({"compiler": "LLVM 22", "toolchain": "/a"}, {"compiler": "LLVM 22", "toolchain": "/b"}, 0),
        ({"toolchain": "/version/1"}, {"compiler": "LLVM 22"}, 0),
        ({"toolchain": "/version/1"}, {"compiler": "builtin"}, 2),
    ],
)
def test_a_baseline_belongs_to_its_toolchain(project, accepted, run, status):
    project.gate(project.results(project.test("a.ll"), **accepted), "--accept")
    results = project.results(project.test("a.ll"), **run)
    assert project.gate(results)[0] == status
    assert project.gate(results, "--any-toolchain")[0] == 0


def test_comparing_less_of_a_function_fails(project):
    partly = project.test("a.ll", "PASS", project.function() | {"unchecked": ["its stack"]})
    project.accept(project.test("a.ll", "PASS", project.function()))
    status, output = project.gate(project.results(partly))
    assert (status, output.partition("\n")[0]) == (1, "less compared: s :: a.ll: @f (-mcpu=gfx900): its stack")
    project.accept(partly)
    assert project.gate(project.results(partly))[0] == 0


def test_a_report_cannot_replace_a_new_baseline_or_another_report(project):
    results, report = project.results(project.test("a.ll")), project.folder / "report"
    assert project.gate(results, "--accept", "--html", project.baseline)[0] == 2
    assert project.gate(results, "--accept", "--html", report, "--junit", report)[0] == 2
    assert project.gate(results, "--accept", "--html", "/dev/null", "--junit", "/dev/null")[0] == 0
