import re
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from wavecheck.harness.author.lint.spelling import is_one_slip

LLC = "; RUN: llc -mtriple=amdgcn -mcpu=gfx900 < %s"
RUN = f"{LLC} | FileCheck %s\n; CHECK: s_endpgm\n"
TWO = f"{LLC} | FileCheck %s --check-prefixes=GCN,GFX9\n; GCN: s_nop\n; GFX9: s_nop\n"
FUNCTIONS = "define void @add() {\n  ret void\n}\ndefine void @add_wide() {\n  ret void\n}\n"


def findings(output):
    return re.findall(r"^\S+?:(\d+:\d+): warning: .*\[(.*)\]$", output, re.M)


@pytest.mark.parametrize(
    ("broken", "rule", "mended"),
    [
        ("CHECK-NXET: a", "misspelt-directive", "CHECK-NEXT: a"),
        ("CHECK_NEXT: a", "misspelt-directive", "CHECK-NEXT: a"),
        ("CHECKNEXT: a", "misspelt-directive", "CHECK-NEXT: a"),
        ("CHECK NEXT: a", "misspelt-directive", "CHECK-NEXT: a"),
        ("CHECK:-NOT: a", "misspelt-directive", "CHECK-NOT: a"),
        ("CHECK-next: a", "misspelt-directive", "CHECK-NEXT: a"),
        ("CHECK-LABLE: a", "misspelt-directive", "CHECK-LABEL: a"),
        ("CHECK-DAGS: a", "misspelt-directive", "CHECK-DAG: a"),
        ("CHECK-COUNT2: a", "misspelt-directive", "CHECK-COUNT-2: a"),
        ("CHEKC: v_mov_b32", "misspelt-directive", "CHECK: v_mov_b32"),
        ("CHCK-NEXT: a", "misspelt-directive", "CHECK-NEXT: a"),
        ("check: v_mov_b32 v0, 1", "misspelt-directive", "CHECK: v_mov_b32 v0, 1"),
        ("CHECK-NXT v_mov_b32", "misspelt-directive", "CHECK-NEXT: v_mov_b32"),
        ("REQUIRE: llvm", "misspelt-directive", "REQUIRES: llvm"),
        ("CHECK-NEXT v_mov_b32", "missing-colon", "CHECK-NEXT: v_mov_b32"),
        ("CHECK-LABEL f:", "missing-colon", "CHECK-LABEL: f:"),
        ("CHECK-NOT : a", "missing-colon", "CHECK-NOT: a"),
        ("CHECK; a", "missing-colon", "CHECK: a"),
        ("CHECK v_mov_b32 v0, 1", "missing-colon", "CHECK: v_mov_b32 v0, 1"),
        ("CHECK-EMPTY", "missing-colon", "CHECK-EMPTY:"),
        ("RUN llc < %s", "missing-colon", None),
        ("CHECK ret void", "missing-colon", None),
        ("CHECK-SAFE: a", "misspelt-directive", None),
        ("CHECK-COUNT: a", "misspelt-directive", None),
        ("GFX8: v_mov_b32", "dead-prefix", None),
        ("GFX8-NOT: mov", "dead-prefix", None),
    ],
)
def test_comments_that_were_meant_as_directives(wavecheck, write, broken, rule, mended):
    file = write(f"{RUN}; {broken}\n")
    done = wavecheck("lint", "t.ll")
    assert (done.status, findings(done.out)) == (1, [("3:3", rule)])
    assert wavecheck("lint", "--fix", "t.ll").status == (mended is None)
    assert file.read_text() == f"{RUN}; {mended or broken}\n"


@pytest.mark.parametrize(
    ("text", "place", "rule"),
    [
        (f"{LLC} | FileCheck %s --check-prefixes=A,B\n; A: a\n", "1:80", "unused-prefix"),
        (f"{RUN};   CHECK:   a  [[X]]\n", "3:19", "undefined-variable"),
        (f"{RUN}; CHECK: [[#N+1]]\n; CHECK: [[#N:]]\n", "3:13", "undefined-variable"),
        (
            f"{LLC} | FileCheck %s -enable-var-scope\n; CHECK: [[X:a]]\n; CHECK-LABEL: f\n; CHECK: [[X]]\n",
            "4:12",
            "undefined-variable",
        ),
        (f"{TWO}{LLC} | FileCheck %s -check-prefix=GCN\n; GFX9: [[X:a]]\n; GCN: [[X]]\n", "6:10", "undefined-variable"),
        (f"{RUN}; CHECK-LABEL: {{{{^}}}}add\n{FUNCTIONS}", "3:16", "ambiguous-label"),
        (RUN.replace("gfx900", "gfx9000"), "1:34", "unknown-processor"),
        (RUN.replace("amdgcn -mcpu=gfx900", "nvptx64 -mcpu sm_7"), "1:35", "unknown-processor"),
        (f'{RUN}attributes #0 = {{ "target-cpu"="fuji" }}\n', "3:33", "unknown-processor"),
        (RUN.replace("amdgcn", "amdgnc"), "1:21", "unknown-triple"),
        (RUN.replace("amdgcn", "amdgcn-amd-amdhas"), "1:21", "unknown-triple"),
        (f'{RUN}target triple = "amdgnc-amd-amdhsa"\n', "3:18", "unknown-triple"),
        (f"{LLC} | FileCheck %s\n", "1:48", "checks-nothing"),
        (f"{LLC} | FileCheck %s\n; CHECK: {{{{.*}}}}\n", "1:48", "checks-nothing"),
        ("; RUN: FileCheck %s\n; CHECK: a\n", "1:8", "checks-nothing"),
        ("; RUN: FileCheck %s < %s\n; CHECK: a\n", "1:8", "checks-nothing"),
        ("; RUN: cat %s | FileCheck %s\n; CHECK: a\n", "1:17", "checks-nothing"),
        ("; RUN: llc %s | FileCheck --allow-empty %s\n; CHECK-NOT: a\n", "1:17", "checks-nothing"),
        ("; RUN: llc < %s > %t | FileCheck %s\n; CHECK: a\n", "1:24", "checks-nothing"),
        ("; RUN: llc < %s | FileCheck %s || true\n; CHECK: a\n", "1:19", "checks-nothing"),
        ("; RUN: llc < %s FileCheck %s\n; CHECK: a\n", "1:17", "checks-nothing"),
        ("; RUN: llc < %s\n; CHECK: a\n; FileCheck will come later.\n", "2:3", "dead-prefix"),
        (f"{RUN}; CHECK: {{{{(}}}}\n", "3:12", "invalid"),
        (RUN.replace("FileCheck", "FileCheck --chek-prefix=A"), "1:48", "invalid"),
        (f"{RUN}; RUN: llc \\\n", "3:1", "invalid"),
    ],
)
def test_findings_and_their_places(wavecheck, write, text, place, rule):
    write(text)
    assert findings(wavecheck("lint", "t.ll").out) == [(place, rule)]
    assert wavecheck("lint", "t.ll", "--ignore", rule).status == 0


@pytest.mark.parametrize(
    "text",
    [
        f"{RUN}; CHECK that the load is folded.\n; Check: the result is folded\n; TODO: v_mov_b32 should go\n",
        f"{RUN}; COM: CHECK-NXET: a\n; XCHECK: v_mov_b32\n; FIXME-CHECK: v_mov_b32\n; IR: is left as it is\n",
        f"{TWO}; GFX9 has no s_cmp for this\n; GFX9 only\n; GCN: GFX8: v_mov_b32\n",
        f"{RUN}; XUN: llc < %s | FileCheck %s -check-prefix=OFF\n; OFF-NEXT: a\n",
        f"{RUN}; RUN: %if x %{{ llc < %s | FileCheck %s -check-prefix=X %}}\n; X-NOT: a\n",
        f"; DEFINE: %{{p}} = A\n{LLC} | FileCheck %s -check-prefix=%{{p}}\n; A-NOT: a\n",
        f"{LLC} \\\n; RUN:   | FileCheck %s \\\n; RUN:   -check-prefix=A\n; A-NOT: a\n",
        f"{LLC} | FileCheck %s --check-prefixes=A,B --allow-unused-prefixes\n; A: a\n",
        f"{LLC} | FileCheck %s -DX=1\n; CHECK-NOT: [[Y]]\n; CHECK: [[X]] [[Y:a]] [[Y]] [[@LINE]]\n",
        f"{RUN}; CHECK-LABEL: {{{{^}}}}add:\n; CHECK-LABEL: {{{{^}}}}{{{{.*}}}}:\n{FUNCTIONS}",
        f"{RUN}; RUN: not llc -mtriple=bogus -mcpu=gfx1\n; RUN: llc -march=x86-64 -mcpu=znver2\n",
        "; RUN: llc -march=r600 -mcpu=cypress -o - %s | FileCheck %s\n; CHECK: a\n",
        "; RUN: %runner %s A\n; A-NEXT: a\n; CHECK: b\n",
        "",
    ],
)
def test_sound_tests_have_no_findings(wavecheck, write, text):
    write(text)
    assert wavecheck("lint", "t.ll")[:2] == (0, "0 findings in 1 file\n")


def test_a_neighbour_may_enable_a_prefix(wavecheck, write):
    write(f"{RUN}; OTHER-NOT: a\n")
    write("; RUN: llc < %s | FileCheck %S/t.ll --check-prefix=OTHER\n", "u.ll")
    write("; ANY-NOT: a\n", "Inputs/v.ll")
    assert wavecheck("lint", ".", "Inputs/v.ll")[:2] == (0, "0 findings in 3 files\n")


@pytest.mark.parametrize(
    ("flags", "left"),
    [("-check-prefixes=B,A,C", "-check-prefixes=A"), ("--check-prefix B -check-prefix=A", "-check-prefix=A")],
)
def test_fix_takes_out_unused_prefixes_and_keeps_other_bytes(wavecheck, write, flags, left):
    text = "\ufeff; RUN: llc < %s | FileCheck {} %s\r\n; é\r\n;\tA{} a"
    file = write(text.format(flags, ":"))
    file.chmod(0o750)
    assert wavecheck("lint", "--fix", "t.ll").status == 0
    assert (file.read_bytes().decode(), file.stat().st_mode & 0o777) == (text.format(left, ":"), 0o750)


def test_fix_keeps_a_prefix_whose_directive_is_misspelt(wavecheck, write):
    file = write(f"{LLC} | FileCheck %s --check-prefixes=A,GCN\n; A: a\n; GCN-NXET: b\n")
    assert wavecheck("lint", "--fix", "t.ll").status == 0
    assert file.read_text().endswith("=A,GCN\n; A: a\n; GCN-NEXT: b\n")


def test_unreadable_input(wavecheck, write):
    assert wavecheck("lint", "absent.ll")[::2] == (2, "absent.ll: error: no such file or folder\n")
    write(RUN).write_bytes(RUN.encode("utf-16"))
    assert wavecheck("lint", "t.ll")[::2] == (2, "t.ll: error: the file is UTF-16: save it as UTF-8\n")


def test_our_own_tests_are_clean(wavecheck):
    root = Path(__file__).parents[3]
    done = wavecheck("lint", root / "test", root / "examples")
    assert done.status == 0, done.out


@given(st.text("ab", max_size=4), st.text("ab", max_size=4))
def test_one_slip_is_one_edit(word, meant):
    cuts = [(word[:at], word[at:]) for at in range(len(word) + 1)]
    edits = {left + new + right[skip:] for left, right in cuts for new in ("", "a", "b") for skip in (0, 1)}
    edits |= {left + right[1::-1] + right[2:] for left, right in cuts}
    assert is_one_slip(word, meant) == (meant in edits)
