"""The assembly language, case by case. Each good case gives llvm-mc's object, byte for byte, and its text."""

import re
import subprocess
from pathlib import Path

import pytest

PARTS = re.split(r"^=== (.*)\n", Path(__file__).with_name("language_cases.txt").read_text(), flags=re.M)
CASES = dict(zip(PARTS[1::2], PARTS[2::2], strict=True))
GOOD = [name for name in CASES if not name.startswith("bad")]
BAD = [name for name in CASES if name.startswith("bad")]
FLAGS = ("-triple=amdgcn-amd-amdhsa", "-mcpu=gfx900")


@pytest.fixture
def source(name, tmp_path):
    (tmp_path / "case.s").write_text(CASES[name])
    return tmp_path / "case.s"


def lines(text):
    return [line for line in text.decode().splitlines() if line]


@pytest.mark.parametrize("name", GOOD)
def test_object_and_listing_equal_llvms(source, wavecheck, run_llvm):
    assert wavecheck("mc", *FLAGS, "-filetype=obj", source)[1] == run_llvm("llvm-mc", *FLAGS, "-filetype=obj", source)
    ours = wavecheck("mc", *FLAGS, "-show-encoding", source)[1]
    assert lines(ours) == lines(run_llvm("llvm-mc", *FLAGS, "-show-encoding", source))


@pytest.mark.parametrize("name", ["relocations", "branches that are left to the linker", "merged strings", "aliases"])
def test_addends_stay_in_the_bytes_outside_amdhsa(source, wavecheck, run_llvm):
    flags = ("-triple=amdgcn", "-mcpu=gfx900", "-filetype=obj", source)
    assert wavecheck("mc", *flags)[1] == run_llvm("llvm-mc", *flags)


@pytest.mark.parametrize("name", GOOD)
def test_listing_assembles_to_the_same_code(source, wavecheck, tmp_path):
    def contents(path):
        assert wavecheck("mc", *FLAGS, "-filetype=obj", path, "-o", tmp_path / "case.o")[0] == 0
        return wavecheck("objdump", "-s", "-r", "-j.text", "-j.data", "-j.rodata", tmp_path / "case.o")[1]

    (tmp_path / "listing.s").write_bytes(wavecheck("mc", *FLAGS, source)[1])
    assert contents(tmp_path / "listing.s") == contents(source)


@pytest.mark.parametrize("name", BAD)
def test_error_is_located_and_leaves_no_file(source, wavecheck, tmp_path):
    status, _, errors = wavecheck("mc", *FLAGS, "-filetype=obj", source, "-o", tmp_path / "case.o")
    assert status == 1
    assert re.match(rf"{re.escape(str(source))}:\d+:\d+: error: .+\n.+\n *\^\n", errors)
    assert not (tmp_path / "case.o").exists()


@pytest.mark.parametrize("name", BAD)
def test_llvm_refuses_it_too(source, llvm):
    assert subprocess.run([llvm("llvm-mc"), *FLAGS, "-filetype=obj", source], capture_output=True).returncode == 1


@pytest.mark.parametrize("name", ["macros", "metadata", "strings", "comments", "least kernel"])
@pytest.mark.parametrize(
    "save",
    [lambda text: text.replace("\n", "\r\n"), lambda text: "\ufeff" + text, str.rstrip],
    ids=["CRLF", "BOM", "no final newline"],
)
def test_how_a_file_was_saved_does_not_matter(source, save, wavecheck, tmp_path):
    saved = tmp_path / "my café.s"
    saved.write_bytes(save(source.read_text()).encode())
    assert wavecheck("mc", *FLAGS, "-filetype=obj", saved) == (
        0,
        wavecheck("mc", *FLAGS, "-filetype=obj", source)[1],
        "",
    )


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (".byte later\nlater = 256", "1:7: error: value 256 does not fit in 8 bits"),
        ("s_mov_b32 s0, later\nlater = 1 << 32", "1:15: error: value 4294967296 does not fit in 32 bits"),
        ("s_branch later\nlater = 8", "1:10: error: a branch takes a label"),
        (".amd_kernel_code_t\npriority = 4\n.end_amd_kernel_code_t", "priority does not fit in 2 bits"),
        (".weakref a, b", "1:1: error: the directive .weakref is not supported"),
    ],
)
def test_nothing_is_truncated_or_dropped_silently(text, message, wavecheck, tmp_path):
    (tmp_path / "case.s").write_text(text)
    status, _, errors = wavecheck("mc", *FLAGS, "-filetype=obj", tmp_path / "case.s")
    assert (status, message in errors) == (1, True)
