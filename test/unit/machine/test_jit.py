"""Whole launches end alike, and are checked alike, whether their kernels are compiled or interpreted."""

import _thread
import json
import subprocess
import threading
from concurrent.futures import Future
from contextlib import nullcontext
from functools import partial

import numpy as np
import pytest

from wavecheck.backends.jit import cores, host, runner, store, tiers
from wavecheck.harness import Fault, Local, load
from wavecheck.harness.launch.notation import TYPES

INDEX = """%group = call i32 @llvm.amdgcn.workgroup.id.x()
  %item = call i32 @llvm.amdgcn.workitem.id.x()
  %base = mul i32 %group, 128
  %index = add i32 %base, %item"""
KERNELS = """
define amdgpu_kernel void @collatz(ptr addrspace(1) %data, i32 %spread) {
start:
  INDEX
  %place = lshr i32 %index, %spread
  %cell = getelementptr i32, ptr addrspace(1) %data, i32 %place
  %first = load i32, ptr addrspace(1) %cell
  br label %loop
loop:
  %value = phi i32 [%first, %start], [%next, %loop]
  %steps = phi i32 [0, %start], [%more, %loop]
  %is_odd = trunc i32 %value to i1
  %thrice = mul i32 %value, 3
  %up = add i32 %thrice, 1
  %down = lshr i32 %value, 1
  %next = select i1 %is_odd, i32 %up, i32 %down
  %more = add i32 %steps, 1
  %is_done = icmp eq i32 %next, 1
  br i1 %is_done, label %done, label %loop
done:
  store i32 %more, ptr addrspace(1) %cell
  ret void
}

define amdgpu_kernel void @tickets(ptr addrspace(1) %counter, ptr addrspace(1) %tickets) {
start:
  INDEX
  br label %loop
loop:
  %guess = phi i32 [0, %start], [%found, %loop]
  %next = add i32 %guess, 1
  %result = cmpxchg ptr addrspace(1) %counter, i32 %guess, i32 %next monotonic monotonic
  %found = extractvalue {i32, i1} %result, 0
  %has_won = extractvalue {i32, i1} %result, 1
  br i1 %has_won, label %done, label %loop
done:
  %cell = getelementptr i32, ptr addrspace(1) %tickets, i32 %index
  store i32 %found, ptr addrspace(1) %cell
  ret void
}

define amdgpu_kernel void @rotate(ptr addrspace(1) %data, ptr addrspace(3) %tile) {
  INDEX
  %cell = getelementptr float, ptr addrspace(1) %data, i32 %index
  %own = getelementptr float, ptr addrspace(3) %tile, i32 %item
  %value = load float, ptr addrspace(1) %cell
  store float %value, ptr addrspace(3) %own
  fence syncscope("workgroup") release
  call void @llvm.amdgcn.s.barrier()
  fence syncscope("workgroup") acquire
  %partner = xor i32 %item, 64
  %other = getelementptr float, ptr addrspace(3) %tile, i32 %partner
  %swapped = load float, ptr addrspace(3) %other
  %product = fmul float %swapped, %value
  %result = fsub float %swapped, %product
  store float %result, ptr addrspace(1) %cell
  ret void
}

; Each work-item adds up `rounds` numbers. It then adds that to the cell `distance` before its own, and stores the sum.
define amdgpu_kernel void @chain(ptr addrspace(1) %data, i32 %distance, i32 %rounds) {
start:
  INDEX
  br label %loop
loop:
  %round = phi i32 [0, %start], [%next, %loop]
  %sum = phi i32 [%index, %start], [%more, %loop]
  %square = mul i32 %sum, %sum
  %more = add i32 %square, %round
  %next = add i32 %round, 1
  %is_done = icmp eq i32 %next, %rounds
  br i1 %is_done, label %done, label %loop
done:
  %is_late = icmp uge i32 %index, 5000
  %back = select i1 %is_late, i32 %distance, i32 0
  %other = sub i32 %index, %back
  %source = getelementptr i32, ptr addrspace(1) %data, i32 %other
  %found = load i32, ptr addrspace(1) %source
  %total = add i32 %found, %more
  %cell = getelementptr i32, ptr addrspace(1) %data, i32 %index
  store i32 %total, ptr addrspace(1) %cell
  ret void
}

; The first work-item of each group stores to one place, between two atomics that only its own work-group sees.
define amdgpu_kernel void @counted(ptr addrspace(1) %last, ptr addrspace(3) %count) {
start:
  INDEX
  %is_first = icmp eq i32 %item, 0
  br i1 %is_first, label %store, label %done
store:
  %before = atomicrmw xchg ptr addrspace(3) %count, i32 0 monotonic
  %value = add i32 %before, %group
  store i32 %value, ptr addrspace(1) %last
  %after = atomicrmw xchg ptr addrspace(3) %count, i32 %before seq_cst
  br label %done
done:
  ret void
}

define amdgpu_kernel void @divide(ptr addrspace(1) %data, float %divisor) {
  INDEX
  %cell = getelementptr float, ptr addrspace(1) %data, i32 %index
  %value = load float, ptr addrspace(1) %cell
  %quotient = fdiv float %value, %divisor
  store float %quotient, ptr addrspace(1) %cell
  ret void
}

define amdgpu_kernel void @elementary(ptr addrspace(1) %data) {
  INDEX
  %cell = getelementptr <4 x float>, ptr addrspace(1) %data, i32 %index
  %x = load float, ptr addrspace(1) %cell
  %size = call float @llvm.fabs(float %x)
  %exp = call afn float @llvm.amdgcn.exp2(float %x)
  %log = call afn float @llvm.amdgcn.log(float %size)
  %sin = call float @llvm.amdgcn.sin(float %x)
  %cos = call float @llvm.amdgcn.cos(float %x)
  %one = insertelement <4 x float> poison, float %exp, i32 0
  %two = insertelement <4 x float> %one, float %log, i32 1
  %three = insertelement <4 x float> %two, float %sin, i32 2
  %all = insertelement <4 x float> %three, float %cos, i32 3
  store <4 x float> %all, ptr addrspace(1) %cell
  ret void
}
""".replace("INDEX", INDEX)

# Three arguments say how many lanes load from LDS, how many store what they hold then, and how many have filled LDS.
GARBAGE = """
.amdgcn_target "amdgcn-amd-amdhsa--gfx900"
kernel:
  s_load_dwordx2 s[6:7], s[0:1], 0
  s_load_dwordx4 s[0:3], s[0:1], 8
  v_lshlrev_b32 v2, 2, v0
  s_waitcnt lgkmcnt(0)
  v_cmpx_gt_u32 s2, v0
  ds_write_b32 v2, v0
  s_mov_b64 exec, -1
  v_cmpx_gt_u32 s0, v0
  ds_read_b32 v1, v2
  s_mov_b64 exec, -1
  s_waitcnt lgkmcnt(0)
  s_barrier
  v_cmpx_gt_u32 s1, v0
  global_store_dword v2, v1, s[6:7]
  s_endpgm
.rodata
.amdhsa_kernel kernel
  .amdhsa_user_sgpr_kernarg_segment_ptr 1
  .amdhsa_group_segment_fixed_size 256
  .amdhsa_next_free_vgpr 4
  .amdhsa_next_free_sgpr 8
.end_amdhsa_kernel
"""

WAITS = """
  v_mbcnt_lo_u32_b32 v0, -1, s0
  v_mbcnt_hi_u32_b32 v0, -1, v0
  v_lshlrev_b32 v1, 2, v0
  ds_write_b32 v1, v0
  {before_barrier}
  s_barrier
  v_xor_b32 v1, 256, v1
  ds_read_b32 v2, v1
  {before_use}
  v_add_u32 v2, v2, v2
  s_endpgm
"""

# Each of two waves loads its part of a buffer into LDS, computes, and then reads its own part or the other's.
INTO_LDS = """
.amdgcn_target "amdgcn-amd-amdhsa--gfx900"
kernel:
  s_load_dwordx2 s[2:3], s[0:1], 0
  v_lshlrev_b32 v1, 2, v0
  v_xor_b32 v4, 256, v1
  v_readfirstlane_b32 s4, v1
  s_mov_b32 m0, s4
  s_mov_b32 s5, 200
  s_waitcnt lgkmcnt(0)
  s_nop 4
  global_load_dword v1, s[2:3] lds
loop:
  v_mad_u32_u24 v0, v0, v0, s5
  s_sub_u32 s5, s5, 1
  s_cmp_lg_u32 s5, 0
  s_cbranch_scc1 loop
  {ending}
  s_waitcnt vmcnt(0) lgkmcnt(0)
  v_add_u32 v0, v0, v2
  global_store_dword v1, v0, s[2:3]
  s_endpgm
.rodata
.amdhsa_kernel kernel
  .amdhsa_user_sgpr_kernarg_segment_ptr 1
  .amdhsa_group_segment_fixed_size 512
  .amdhsa_next_free_vgpr 8
  .amdhsa_next_free_sgpr 8
.end_amdhsa_kernel
"""


def set_costs(monkeypatch, cost):
    for name in ("COMPILER_COST", "LOADING_COST", "MANY_RIVALS", "MANY_ITEMS"):
        monkeypatch.setattr(tiers, name, cost)
    monkeypatch.setattr(tiers, "COMPILED_INSTRUCTION_COST", 0)


@pytest.fixture
def both(monkeypatch, compiled_steps):
    """Launches with each engine, and gives the result on which they agree."""

    def once(cost, source, mcpu, name, grid, block, args, settings):
        set_costs(monkeypatch, cost)
        copies, lines = [each.copy() if isinstance(each, np.ndarray) else each for each in args], []
        try:
            outcome = load(source, mcpu).launch(name, grid, block, copies, print=lines.append, **settings)
        except Fault as fault:
            return str(fault)
        return outcome.instructions, lines, [each.tobytes() for each in copies if isinstance(each, np.ndarray)]

    def launch(source, mcpu, name, grid, block, args=(), **settings):
        expected = once(1e18, source, mcpu, name, grid, block, args, settings)
        assert not compiled_steps
        assert once(0, source, mcpu, name, grid, block, args, settings) == expected
        return expected

    return launch


def numbers(count):
    return np.arange(1, count + 1, dtype=np.uint32)


@pytest.mark.parametrize("mcpu", ["gfx803", "gfx1100"])
def test_a_divergent_loop_is_compiled_while_races_are_looked_for(both, compiled_steps, mcpu):
    instructions, _, _ = both(KERNELS, mcpu, "collatz", 3, 128, [numbers(384), 0], dump=True, unwritten=False)
    assert instructions == sum(compiled_steps)


def test_barriers_and_nans(both, compiled_steps):
    data = np.random.default_rng(0).random(512, np.float32)
    data.view(np.uint32)[[3, 67, 130, 200]] = 0x7F80_0001, 0xFFC0_1234, 0x7F80_0000, 0xFF80_0055
    instructions, _, _ = both(KERNELS, "gfx900", "rotate", 4, 128, [data, Local(512)], races=False, unwritten=False)
    assert instructions > sum(compiled_steps) > 0.5 * instructions


@pytest.mark.parametrize(
    ("name", "args", "settings", "message"),
    [
        ("collatz", [numbers(383), 0], {"races": False}, "4-byte load at offset 1532 of argument 0"),
        ("collatz", [numbers(384) - 1, 0], {"max_steps": 30_000}, "step limit of 30000"),
        ("collatz", [numbers(384), 7], {}, "race"),
        ("rotate", [np.ones(384, np.float32), Local(508)], {"races": False}, "4-byte store at address 0x1fc"),
    ],
)
def test_faults_have_the_same_report(both, name, args, settings, message):
    assert message in both(KERNELS, "gfx900", name, 3, 128, args, **settings)


@pytest.mark.parametrize("block", [128, 192])
def test_a_race_in_lds_has_the_same_report(both, compiled_steps, block):
    source = KERNELS.replace("  call void @llvm.amdgcn.s.barrier()\n", "")
    args = [np.arange(1024, dtype=np.float32), Local(1024)]
    assert "no barrier orders this load" in both(source, "gfx900", "rotate", 1, block, args) and compiled_steps


@pytest.mark.parametrize(
    ("lanes", "launches"), [((9, 9, 64), 1), ((9, 10, 64), None), ((9, 9, 9), 4), ((9, 9, 8), None)]
)
def test_a_launch_runs_again_only_if_it_may_have_used_garbage(monkeypatch, compiled_steps, lanes, launches):
    set_costs(monkeypatch, 0)
    launch = partial(load(GARBAGE).launch, "kernel", 1, 64, [np.zeros(64, np.uint32), *map(np.uint32, (*lanes, 0))])
    with pytest.raises(Fault, match="unwritten") if launches is None else nullcontext():
        launch()
    assert len(compiled_steps) == launches or (launches is None and compiled_steps)


def test_atomics_in_lds_hide_no_race_between_work_groups(both, compiled_steps):
    assert "data race" in both(KERNELS, "gfx900", "counted", 2, 64, [numbers(1), Local(4)]) and compiled_steps


def test_an_interrupt_ends_an_endless_loop(monkeypatch, compiled_steps):
    set_costs(monkeypatch, 0)
    run = runner.NativeCode.run

    def interrupted_soon(*arguments):
        if not compiled_steps:
            threading.Timer(0.01, _thread.interrupt_main).start()
        return run(*arguments)

    monkeypatch.setattr(runner.NativeCode, "run", interrupted_soon)
    with pytest.raises(KeyboardInterrupt):
        load(KERNELS, "gfx900").launch("collatz", 512, 128, [np.zeros(1 << 16, np.uint32), 0], max_steps=1 << 60)


def test_a_nan_that_is_dropped_stops_no_wave(both, compiled_steps):
    instructions, _, _ = both(
        KERNELS, "gfx900", "divide", 1, 128, [np.arange(128, dtype=np.float32), 3.0], unwritten=False
    )
    assert instructions == sum(compiled_steps)


def test_elementary_functions(both, compiled_steps):
    rng = np.random.default_rng(0)
    data = (rng.standard_normal((1 << 15, 4)) * 10.0 ** rng.integers(-9, 4, (1 << 15, 1))).astype(np.float32)
    data[:8, 0] = 0.0, -0.0, 1, 0.25, 0.5, -149, 128, 1e-40
    instructions, _, _ = both(KERNELS, "gfx900", "elementary", 256, 128, [data], unwritten=False)
    assert sum(compiled_steps) > 0.95 * instructions


@pytest.mark.parametrize(
    ("distance", "size", "commits"), [(0, 8192, {True}), (128, 8192, {True, False}), (0, 7000, {True, False})]
)
def test_several_cores_give_the_result_of_one(monkeypatch, distance, size, commits):
    """Work-groups are independent, or race past the sample, or fault."""
    set_costs(monkeypatch, 0)
    for name in ("FIRST_PIECE", "SMALLEST_PIECE"):
        monkeypatch.setattr(cores, name, 5000)
    outcomes, commit, results = set(), cores.Speculation._commits, []
    monkeypatch.setattr(cores.Speculation, "_commits", lambda *each: outcomes.add(result := commit(*each)) or result)
    monkeypatch.setattr(Future, "cancel", lambda _: False)  # or the main thread could take all the pieces
    for count in (1, 3):
        monkeypatch.setattr(cores, "core_count", lambda count=count: count)
        data = numbers(size)
        try:
            outcome = load(KERNELS, "gfx900").launch("chain", 64, 128, [data, distance, 100], races=False)
        except Fault as fault:
            outcome = str(fault)
        results.append((outcome, data.tobytes()))
    assert results[0] == results[1] and outcomes == commits


def test_a_read_only_array_is_never_written(monkeypatch, compiled_steps):
    set_costs(monkeypatch, 0)
    data = np.frombuffer(numbers(128).tobytes(), np.uint32)
    with pytest.raises(Fault, match="read-only"):
        load(KERNELS, "gfx900").launch("collatz", 1, 128, [data, 0], races=False)
    assert compiled_steps and (data == numbers(128)).all()


@pytest.mark.parametrize("missing", ["before_barrier", "before_use", None])
def test_a_kernel_that_lacks_a_wait_is_left_to_the_interpreter(both, compiled_steps, missing):
    waits = {place: "" if place == missing else "s_waitcnt lgkmcnt(0)" for place in ("before_barrier", "before_use")}
    source = WAITS.format(**waits)
    result = both(source, "gfx900", None, 1, 128, races=False, registers={"s0": [0, 64]})
    assert ("s_waitcnt" in result, bool(compiled_steps)) == (bool(missing), not missing)


@pytest.mark.parametrize(
    ("ending", "message"),
    [
        ("s_waitcnt vmcnt(0); s_barrier; ds_read_b32 v2, v4", None),
        ("global_load_dword v3, v1, s[2:3]; s_waitcnt vmcnt(1); ds_read_b32 v2, v1", None),
        ("global_load_dword v3, v1, s[2:3]; s_waitcnt vmcnt(2); ds_read_b32 v2, v1", "before the s_waitcnt vmcnt(1)"),
        ("s_barrier; s_waitcnt vmcnt(0); ds_read_b32 v2, v4", "passed the barrier with no s_waitcnt"),
    ],
)
def test_compiled_code_runs_while_a_load_into_lds_is_in_flight(both, compiled_steps, ending, message):
    source = INTO_LDS.format(ending=ending.replace(";", "\n"))
    result = both(source, "gfx900", "kernel", 1, 128, [numbers(128)], unwritten=False)
    assert message in result if message else sum(compiled_steps) > 0.99 * result[0]
    assert sum(compiled_steps) > 1600


def test_the_order_of_atomics_is_the_same_in_each_launch_and_is_no_unwritten_state(monkeypatch, compiled_steps):
    monkeypatch.setattr(tiers, "COMPILER_COST", 5000)
    monkeypatch.setattr(tiers, "COMPILED_INSTRUCTION_COST", 0)
    monkeypatch.setattr("wavecheck.backends.amdgpu.machine.scheduler.TIME_SLICE", 256)
    monkeypatch.setattr("wavecheck.backends.simt.races.WINDOW", 1 << 17)
    program, results = load(KERNELS, "gfx900"), [np.zeros(512, np.uint32) for _ in range(2)]
    for tickets in results:
        program.launch("tickets", 4, 128, [np.zeros(1, np.uint32), tickets], unwritten=True)
    assert compiled_steps and sorted(results[0]) == list(range(512)) and (results[0] == results[1]).all()


def test_short_launches_are_not_compiled(compiled_steps, monkeypatch, tmp_path):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    load(KERNELS, "gfx900").launch("collatz", 3, 128, [numbers(384), 0])
    assert not compiled_steps


def test_a_kernel_that_is_launched_often_is_compiled(compiled_steps, monkeypatch, tmp_path):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    program = load(KERNELS, "gfx900")
    for _ in range(tiers.FREQUENT):
        assert not compiled_steps
        program.launch("collatz", 3, 128, [numbers(384), 0])
    assert compiled_steps


def test_compiled_code_is_kept(both, monkeypatch, compiled_steps):
    both(KERNELS, "gfx900", "collatz", 1, 128, [numbers(128), 0])
    compiled_steps.clear()
    store._read.cache_clear()
    monkeypatch.setattr(host, "object_code", None)
    both(KERNELS, "gfx900", "collatz", 1, 128, [numbers(128), 0])
    assert compiled_steps


@pytest.mark.parametrize(("mcpu", "part"), [("gfx803", 0), ("gfx942", 1), ("gfx1100", 2)])
def test_outside_kernels(corpus, llvm, tmp_path, both, compiled_steps, mcpu, part):
    for path in sorted(corpus.glob("kernels/*/launch.json"))[part::5]:
        spec, buffers = json.loads(path.read_text()), dict(np.load(path.with_name("data.npz")))
        command = [llvm("llc"), f"-mcpu={mcpu}", "-filetype=obj", path.with_name("amdgcn.ll"), "-o", tmp_path / "code"]
        subprocess.run(command, check=True)
        given = (next(iter(each.items())) for each in spec["args"])
        args = [buffers[value] if kind == "buffer" else TYPES[kind].type(value) for kind, value in given]
        result = both(tmp_path / "code", mcpu, spec["kernel"], spec["grid"], spec["block"], args, races=False)
        assert not isinstance(result, str) and compiled_steps, path
        compiled_steps.clear()
