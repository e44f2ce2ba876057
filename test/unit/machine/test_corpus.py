"""Outside programs: OpenCL kernels with Oclgrind's results, and the Linux driver's cleaner shaders."""

import json
import subprocess

import numpy as np
import pytest

from wavecheck.harness import load
from wavecheck.harness.launch.notation import TYPES


@pytest.mark.parametrize("mcpu", ["gfx803", "gfx942", "gfx1100"])
def test_kernels_give_their_expected_buffers(corpus, llvm, tmp_path, mcpu):
    for path in sorted(corpus.glob("kernels/*/launch.json")):
        spec, buffers = json.loads(path.read_text()), dict(np.load(path.with_name("data.npz")))
        command = [llvm("llc"), f"-mcpu={mcpu}", "-filetype=obj", path.with_name("amdgcn.ll"), "-o", tmp_path / "code"]
        subprocess.run(command, check=True)
        given = (next(iter(each.items())) for each in spec["args"])
        args = [buffers[value] if kind == "buffer" else TYPES[kind].type(value) for kind, value in given]
        load(tmp_path / "code").launch(spec["kernel"], spec["grid"], spec["block"], args, races=True)
        for name, tolerance in spec["check"].items():
            got, want = buffers[name], buffers[f"expected_{name}"]
            is_float = got.dtype.kind == "f"
            assert np.allclose(got, want, equal_nan=True, **tolerance) if is_float else (got == want).all(), path


def clean(corpus, tmp_path, old="", new=""):
    """What gfx10.3's cleaner executes and leaves, after a change to its source."""
    text, lines = (corpus / "cleaner/gfx_v10_3_0_cleaner_shader.asm").read_text(), []
    assert old in text
    (tmp_path / "cleaner.asm").write_text(text.replace(old, new))
    program = load(tmp_path / "cleaner.asm", "gfx1030", vgprs=64)
    outcome = program.launch(block=1024, registers={"s0": [1 << 31, 0]}, residue=True, print=lines.append)
    return outcome.instructions, lines


def test_the_cleaner_leaves_only_what_it_computed(corpus, tmp_path):
    instructions, lines = clean(corpus, tmp_path)
    assert instructions == 595 + 31 * 268
    assert lines == [
        "work-group (0, 0, 0), wave 0:",
        "  cleared: s0-s105, vcc_lo, vcc_hi, ttmp0-ttmp15, v0, v2-v63",
        "  holds new data: m0, v1",
        "  holds old data: flat_scratch_lo, flat_scratch_hi",
        "work-group (0, 0, 0), waves 1-31:",
        "  cleared: s0-s105, vcc_lo, vcc_hi, ttmp0-ttmp15, v0-v63",
        "  holds new data: m0",
        "  holds old data: flat_scratch_lo, flat_scratch_hi",
        "work-group (0, 0, 0), LDS:",
        "  cleared: 65536 bytes, 0x0-0xffff",
        "  holds new data: nothing",
        "  holds old data: nothing",
    ]


@pytest.mark.parametrize(
    ("old", "new", "residue"),
    [
        ("0x00000038", "0x30", "flat_scratch_lo, flat_scratch_hi, v56-v63"),
        ("0x00000003f", "0x3e", "1024 bytes, 0xfc00-0xffff"),
        ("0x00000068", "0x60", "s100-s105, flat_scratch_lo, flat_scratch_hi"),
    ],
)
def test_a_shortened_loop_leaves_residue(corpus, tmp_path, old, new, residue):
    assert f"  holds old data: {residue}" in clean(corpus, tmp_path, old, new)[1]


@pytest.mark.parametrize(("version", "mcpu"), [("9_4_2", "gfx90a"), ("9_4_3", "gfx942")])
def test_a_gfx9_cleaner_stores_past_the_end_of_lds(corpus, version, mcpu):
    program, lines = load(corpus / f"cleaner/gfx_v{version}_cleaner_shader.asm", mcpu, vgprs=128), []
    outcome = program.launch(block=1024, registers={"s0": [1], "s1": [1 << 31, 0]}, residue=True, print=lines.append)
    assert "  cleared: 65536 bytes, 0x0-0xffff" in lines
    assert outcome.notes == (
        "stores went up to 256 bytes past the end of LDS, and were dropped there, as hardware drops them",
    )
