"""Vortex's own start-up file of 2020, unedited."""

import pytest

from wavecheck.backends.simt.faults import Fault
from wavecheck.harness import load


@pytest.fixture
def run(corpus, tmp_path):
    def with_main(body):
        (tmp_path / "main.s").write_text(f".globl main\nmain: {body}\n")
        lines = []
        program = load([corpus / "conformance" / "vx_start.s", tmp_path / "main.s"], "vortex1")
        program.launch(dump=True, print=lines.append)
        return [line.strip() for line in lines]

    return with_main


def test_every_thread_gets_its_stack_and_only_warp_0_runs_main(run):
    lines = run("csrr s1, 0x20; la s2, __global_pointer$; ret")
    tops = [[0x6FFFF000 - (warp << 26) - 1020 * thread for thread in range(4)] for warp in range(4)]
    assert [line for line in lines if line.startswith("sp")] == [f"sp = [{' '.join(map(hex, row))}]" for row in tops]
    (pointer,) = (line.removeprefix("s2") for line in lines if line.startswith("s2"))
    assert lines.count(f"gp{pointer}") == 4
    assert [line for line in lines if line.startswith("s1")] == ["s1 = [0x0 0x1 0x2 0x3]"]


def test_a_frame_may_fill_the_gap_between_stacks(run):
    assert "a0 = 0x1" in run("addi sp, sp, -1020; li a0, 1; sw a0, 0(sp); addi sp, sp, 1020; ret")


@pytest.mark.parametrize(
    "growth",
    [
        "addi sp, sp, -1024",
        "li t0, 1 << 20; sub sp, sp, t0",
        "addi t0, sp, -2000; mv sp, t0",
        "li t0, 1; tmc t0; addi sp, sp, -1024",
    ],
)
def test_a_larger_frame_is_reported(run, growth):
    with pytest.raises(Fault, match="the stack of thread 0 grows into the stack of warp 0, thread 1"):
        run(f"{growth}; ret")
