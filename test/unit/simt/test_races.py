"""Races and results from unwritten state are reported by default, and correct ways to share memory are not."""

import itertools

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from wavecheck.backends.simt.access_log import Role
from wavecheck.backends.simt.races import RaceDetector
from wavecheck.harness import Fault, load

ITEM = "%i = call i32 @llvm.amdgcn.workitem.id.x()\n%g = call i32 @llvm.amdgcn.workgroup.id.x()"
OWN = "%own = getelementptr i32, ptr addrspace(1) %out, i32 %i"
BARRIER = (
    'fence syncscope("workgroup") release\ncall void @llvm.amdgcn.s.barrier()\nfence syncscope("workgroup") acquire'
)


@pytest.fixture(params=["gfx900", "gfx1100", "sm_80"])
def launch(request, tmp_path):
    def run(body, grid=1, block=128, **options):
        text = f"""@cells = addrspace(3) global [128 x i32] poison
            @flag = addrspace(3) global i32 poison
            @total = addrspace(1) global i32 0
            define amdgpu_kernel void @k(ptr addrspace(1) %out) {{\n{ITEM}\n{OWN}\n{body}\nret void\n}}"""
        if request.param.startswith("sm_"):
            for amd, nvidia in (
                ("amdgpu_kernel", "ptx_kernel"),
                ("amdgcn.workitem.id", "nvvm.read.ptx.sreg.tid"),
                ("amdgcn.workgroup.id", "nvvm.read.ptx.sreg.ctaid"),
                ("amdgcn.s.barrier()", "nvvm.barrier.cta.sync.aligned.all(i32 0)"),
                ('"workgroup"', '"block"'),
            ):
                text = text.replace(amd, nvidia)
        (tmp_path / "k.ll").write_text(text)
        out = np.zeros(128, np.int32)
        program = load(tmp_path / "k.ll", request.param, toolchain="llvmlite")
        return out, program.launch("k", grid, block, [out], **options).notes

    return run


@pytest.mark.parametrize(
    ("body", "grid", "complaint"),
    [
        (
            "store i32 %g, ptr addrspace(1) %own",
            2,
            "orders this store|stores different values at offset 0 of argument 0",
        ),
        ("store i32 %i, ptr addrspace(1) %out", 1, "stores different values at offset 0 of argument 0"),
        (
            """store i32 1, ptr addrspace(1) %own
            %j = xor i32 %i, 64
            %p = getelementptr i32, ptr addrspace(1) %out, i32 %j
            %v = load i32, ptr addrspace(1) %p
            %w = atomicrmw add ptr addrspace(1) @total, i32 %v monotonic""",
            1,
            "no barrier orders this (load|store) at offset (0|256) of argument 0 .*and the \\w+ by wa(ve|rp) [12]",
        ),
        (
            """store i32 0, ptr addrspace(3) @flag
            %w = atomicrmw add ptr addrspace(3) @flag, i32 %i monotonic""",
            1,
            "no barrier orders this atomic at 0x0 and the store",
        ),
    ],
)
def test_a_race_is_reported(launch, body, grid, complaint):
    with pytest.raises(Fault, match=f"data race: .*({complaint})"):
        launch(body, grid)


def test_all_may_store_one_value_and_read_it_back(launch):
    body = """store volatile i32 7, ptr addrspace(3) @flag
        %v = load volatile i32, ptr addrspace(3) @flag
        store i32 %v, ptr addrspace(1) %own"""
    assert (launch(body, 3)[0] == 7).all()


def test_a_compare_and_swap_loop_is_no_race(launch):
    out, _ = launch("%old = atomicrmw nand ptr addrspace(1) %out, i32 -1 monotonic", 3, 3)
    assert out[0] == -1


def test_a_flag_in_shared_memory_orders_what_it_guards(launch):
    body = f"""store i32 0, ptr addrspace(3) @flag\n{BARRIER}
        %first = icmp ult i32 %i, 64
        br i1 %first, label %produce, label %wait
        produce:
        store i32 5, ptr addrspace(3) @cells
        store atomic i32 1, ptr addrspace(3) @flag syncscope("workgroup") release, align 4
        ret void
        wait:
        %ready = load atomic i32, ptr addrspace(3) @flag syncscope("workgroup") acquire, align 4
        %again = icmp eq i32 %ready, 0
        br i1 %again, label %wait, label %consume
        consume:
        %v = load i32, ptr addrspace(3) @cells
        store i32 %v, ptr addrspace(1) %own"""
    assert launch(body)[0].tolist() == [0] * 64 + [5] * 64


def test_a_ticket_orders_only_the_waves_that_drew_before(launch):
    body = """%mine = getelementptr i32, ptr addrspace(3) @cells, i32 %i
        store i32 %i, ptr addrspace(3) %mine
        %ticket = atomicrmw add ptr addrspace(1) @total, i32 1 acq_rel
        %reads = icmp {} i32 %ticket, 127
        br i1 %reads, label %read, label %done
        read:
        %j = xor i32 %i, 64
        %other = getelementptr i32, ptr addrspace(3) @cells, i32 %j
        %v = load i32, ptr addrspace(3) %other
        store i32 %v, ptr addrspace(1) %own
        ret void
        done:"""
    assert launch(body.format("eq"))[0].sum() == 63
    with pytest.raises(Fault, match="data race"):
        launch(body.format("ne"))


def test_a_large_grid_is_sampled_and_says_so(launch):
    body = """%rare = icmp eq i32 %g, 70
        %v = zext i1 %rare to i32
        store i32 %v, ptr addrspace(1) %own"""
    assert launch(body, 100)[1][0].startswith("races were looked for in 16 of 100 ")
    with pytest.raises(Fault, match="data race"):
        launch(body, 100, races=True)


def test_unwritten_memory_is_found_in_the_last_work_group_of_many(launch):
    body = f"""%last = icmp eq i32 %g, 99
        %cell = getelementptr i32, ptr addrspace(3) @cells, i32 %i
        br i1 %last, label %use, label %fill
        fill:
        store i32 0, ptr addrspace(3) %cell
        br label %use
        use:\n{BARRIER}
        %v = load volatile i32, ptr addrspace(3) %cell
        %old = atomicrmw or ptr addrspace(1) %own, i32 %v monotonic"""
    with pytest.raises(Fault, match=r"dependence on unwritten state: .*element 0 of argument 0"):
        launch(body, 100)


def test_a_rerun_starts_from_the_variables_of_the_launch(launch):
    body = """%v = load volatile i32, ptr addrspace(3) @flag
        %old = atomicrmw add ptr addrspace(1) @total, i32 1 monotonic
        store i32 %old, ptr addrspace(1) %own"""
    assert launch(body, 1, 1)[0][0] == 0


ACCESSES = st.tuples(st.booleans(), st.integers(0, 1), st.integers(0, 1), st.integers(0, 7), st.sampled_from([1, 2, 4]))


@settings(max_examples=150, derandomize=True, deadline=None)
@given(st.lists(ACCESSES | st.integers(0, 1), max_size=7))
def test_the_detector_agrees_with_a_comparison_of_all_pairs(events):
    detector, epochs, accesses = RaceDetector(32, lockstep=True, is_thorough=True), [0, 0], []
    detector.begin_batch(np.arange(2), np.ones(2, bool))
    for time, event in enumerate(events):
        if isinstance(event, int):
            detector.barrier(np.array([event]))
            epochs[event] += 1
            continue
        stores, group, wave, address, size = event
        where = (np.array([[each]]) for each in (group, 32 * wave, address))
        values = [np.array([[time + 1]], np.uint8)] * size
        detector.record(Role.STORE if stores else Role.LOAD, False, time, size, *where, values)
        accesses.append((stores, group, wave, epochs[group], set(range(address, address + size))))
    races = any(
        (one[0] or other[0])
        and one[4] & other[4]
        and (one[1] != other[1] or (one[2] != other[2] and one[3] == other[3]))
        for one, other in itertools.combinations(accesses, 2)
    )
    assert bool(detector.check()) == races
