import subprocess
import sys

import pytest

from wavecheck.harness.filecheck import Options, match_checks, read_checks


def test_library_tells_what_each_directive_matched():
    checks = read_checks("A-LABEL: f:\nA-DAG: v{{[0-9]+}}\nA-DAG: mov\nA-NOT: nop\n", "t", Options(check_prefix=("A",)))
    report = match_checks(checks, b"f:\n\tmov\tv12\n")
    assert report.passed
    assert [(match.directive.place.line, match.text, match.place.line) for match in report.matches()] == [
        (1, "f:", 1),
        (2, "v12", 2),
        (3, "mov", 2),
    ]


def test_imports_neither_numpy_nor_llvmlite(tmp_path):
    (tmp_path / "check").write_text("CHECK: {{a+}}b\n")
    program = "import sys; from wavecheck.tools.main import main; main(); print({'numpy', 'llvmlite'} & {*sys.modules})"
    done = subprocess.run(
        [sys.executable, "-c", program, "filecheck", tmp_path / "check"], input=b"aac\n", capture_output=True
    )
    assert b"scanning from here" in done.stderr
    assert done.stdout == b"set()\n"


def test_colour_is_for_terminals_or_on_request(filecheck):
    assert "\033[" not in filecheck("CHECK: a\n", "b\n")[1]
    assert "\033[0;1;31merror: " in filecheck("CHECK: a\n", "b\n", "--color")[1]


def test_flags_come_from_the_environment_too(filecheck, monkeypatch):
    monkeypatch.setenv("FILECHECK_OPTS", "--ignore-case")
    assert filecheck("CHECK: MOV\n", "mov\n")[0] == 0


@pytest.mark.parametrize("checks", ["\ufeffCHECK: é\r\nCHECK-NEXT:\tb\r\n", "CHECK: é\nCHECK-NEXT: b"])
def test_files_as_editors_save_them(filecheck, checks):
    assert filecheck(checks, "é\r\nb") == (0, "")
    assert filecheck(checks, "é\n\nb")[0] == 1


@pytest.mark.parametrize(
    ("checks", "text", "status"),
    [
        ("CHECK: {{(a*)*b}}\n", "a" * 100_000, 1),
        ("CHECK: a{{(.|[[:space:]])*}}z\n", "a" + "line\n" * 200_000 + "z", 0),
        ("CHECK-DAG: a\n" * 10_000, "a\n" * 10_000, 0),
        ("CHECK-DAG: a\n" * 10_000, "a\n" * 9_999, 1),
        ("CHECK-COUNT-2000000000: [[X:a*]]\n", "b\n", 0),
    ],
    ids=["nested stars", "across lines", "equal DAGs", "one DAG too many", "empty repetitions"],
)
def test_patterns_that_stall_other_matchers(filecheck, checks, text, status):
    assert filecheck(checks, text, "--dump-input=never")[0] == status


@pytest.mark.parametrize(
    ("checks", "complaint"),
    [
        ("CHECK: {{((((a?){255}){255}){255}){255}b}}\n", "1:8: error: CHECK: pattern is too costly"),
        ("CHECK: {{" + "(" * 500 + "a" + ")" * 500 + "}}\n", "more than 100 levels of parentheses"),
        ("CHECK: [[#" + "1+" * 500 + "1]]\n", "more than 200 operands"),
        ("CHECK: [[#%.4000000000u,5]]\n", "invalid precision"),
    ],
    ids=["steps", "nesting", "operands", "precision"],
)
def test_limits_end_in_a_located_error(filecheck, checks, complaint):
    status, said = filecheck(checks, "a" * 100 + "b\n")
    assert status == 2
    assert complaint in said
