"""Memory, races, atomics, control flow and calls."""

import numpy as np
import pytest

GLOBAL, LOCAL, PRIVATE = (f"ptr addrspace({space})" for space in (1, 3, 5))
BUFFER = 0x1000_0000_0000
ITEM = "%id = call i32 @llvm.amdgcn.workitem.id.x()"
ARRAY = "%array = alloca [4 x i32], addrspace(5)"


def word_at(outcome, address):
    return int(outcome.memories["global"].read(np.zeros(1, int), np.array([address], np.uint64), 4).view("<u4")[0, 0])


def in_group(ir, count, *lines, before=""):
    """One work-group, in which %a points at a buffer."""
    return ir.run(before + ir.function("i32", [GLOBAL], ITEM, *lines), [BUFFER] * count, items=range(count))


def test_an_alloca_has_bounds_and_starts_undefined(ir):
    text = ir.function(
        "i32",
        ["i32"],
        ARRAY,
        f"store <2 x i32> <i32 5, i32 6>, {PRIVATE} %array, align 4",
        f"%p = getelementptr i32, {PRIVATE} %array, i32 %a",
        f"%r = load i32, {PRIVATE} %p",
    )
    outside = "access out of bounds in private memory"
    assert ir.answers(text, [0, 1, 2, 4, -1]) == [5, 6, None, outside, outside]


def test_an_alloca_is_dead_outside_its_lifetime(ir):
    start, end = (f"call void @llvm.lifetime.{mark}.p5({PRIVATE} %array)" for mark in ("start", "end"))
    store, load = f"store i32 7, {PRIVATE} %array", f"%r = load i32, {PRIVATE} %array"

    def answer(*lines):
        return ir.answers(ir.function("i32", [], ARRAY, *lines))[0]

    assert answer(start, store, load, end) == 7
    assert answer(start, store, end, start, load) is None
    assert "out of bounds" in answer(store, start, load)


def test_only_the_alignment_of_an_alloca_is_known_of_its_address(ir):
    text = ir.function("i32", [], "%p = alloca i8, align 64, addrspace(5)", f"%r = ptrtoint {PRIVATE} %p to i32")
    assert ir.run(text).returned[0].pinned == [63]


def test_a_flat_pointer_reaches_private_memory(ir):
    lines = [ARRAY, f"%flat = addrspacecast {PRIVATE} %array to ptr", "store i32 %a, ptr %flat"]
    assert ir.answers(ir.function("i32", ["i32"], *lines, f"%r = load i32, {PRIVATE} %array"), [9]) == [9]


def test_a_global_pointer_cannot_reach_behind_the_window_of_local_memory(ir):
    text = ir.function("i8", [GLOBAL], f"%r = load i8, {GLOBAL} %a")
    margin = (1 << 48) - (1 << 32)  # where a pointer into the window may stray
    assert ir.run(text, [1 << 48, margin, margin - 1]).reasons == ["access out of bounds in global memory"] * 2 + [""]


def test_a_short_pointer_takes_its_high_word_from_the_function(ir):
    text = ir.function("ptr", ["ptr addrspace(6)"], "%r = addrspacecast ptr addrspace(6) %a to ptr")
    assert ir.answers(text, [16], attributes={"amdgpu-32bit-address-high-bits": "0xabc"}) == [0xABC_0000_0010]


def test_a_variable_index_far_out_of_range_drops_an_insertion_only(ir):
    insert = "%v = insertelement <2 x i8> <i8 1, i8 2>, i8 7, i32 %a"
    text = ir.function("i8", ["i32", "i32"], insert, "%r = extractelement <2 x i8> %v, i32 %b")
    dropped = "insertelement with a variable index far out of range"
    assert ir.answers(text, [1, 0, 0, 2, 6], [1, 1, 2, 0, 0]) == [7, 2, None, None, dropped]


def test_a_constant_has_its_initializer_and_may_not_be_written(ir):
    table = "@table = addrspace(1) constant { i8, [2 x i16] } { i8 1, [2 x i16] [i16 2, i16 3] }\n"
    read = f"%r = load i16, {GLOBAL} getelementptr (i8, {GLOBAL} @table, i64 4)"
    assert ir.answers(table + ir.function("i16", [], read)) == [3]
    written = ir.function("i16", [], f"store i8 0, {GLOBAL} @table", read)
    assert ir.answers(table + written) == ["store to constant memory"]


@pytest.mark.parametrize(("between", "reason"), [("", "data race"), ("call void @llvm.amdgcn.s.barrier()", "")])
def test_a_barrier_orders_accesses(ir, between, reason):
    outcome = in_group(
        ir,
        2,
        "%other = xor i32 %id, 1",
        f"%mine = getelementptr i32, {LOCAL} @shared, i32 %id",
        f"%theirs = getelementptr i32, {LOCAL} @shared, i32 %other",
        f"store i32 %id, {LOCAL} %mine",
        between,
        f"%r = load i32, {LOCAL} %theirs",
        before="@shared = addrspace(3) global [2 x i32] poison\n",
    )
    assert outcome.reasons == [reason]
    assert reason or outcome.returned[0].bits.tolist() == [1, 0]


@pytest.mark.parametrize(("value", "reason"), [("7", ""), ("%id", "data race")])
def test_stores_race_only_if_they_differ(ir, value, reason):
    assert in_group(ir, 3, f"store i32 {value}, {GLOBAL} %a", "%r = add i32 0, 0").reasons == [reason]


@pytest.mark.parametrize(
    ("operation", "final", "olds"),
    [
        ("add {} i32 %id", 16 + 6, [16, 19, 22]),
        ("sub {} i32 1", 12, [16, 13]),
        ("or {} i32 %id", 19, [16, 17, 19]),
        ("umin {} i32 %id", 0, [16, 3, 0]),
        ("uinc_wrap {} i32 18", 1, [16, 18, 0]),
    ],
)
def test_contended_atomics_allow_any_order(ir, operation, final, olds):
    lines = [f"store i32 16, {GLOBAL} %a", "call void @llvm.amdgcn.s.barrier()"]
    outcome = in_group(ir, 4, *lines, f"%r = atomicrmw {operation.format(f'{GLOBAL} %a,')} monotonic")
    (returned,) = outcome.returned
    assert (outcome.reasons, word_at(outcome, BUFFER)) == ([""], final)
    assert all(returned.accepts(np.full(4, old, np.uint64))[1] for old in olds)
    assert not returned.accepts(np.full(4, 1000, np.uint64)).any()


def test_atomics_that_do_not_commute_are_not_guessed(ir):
    outcome = in_group(ir, 3, f"%r = atomicrmw nand {GLOBAL} %a, i32 %id monotonic")
    assert outcome.reasons == ["atomics whose order matters"]


COUNT_UP = """
define i32 @f(i32 %n) {
entry:
  br label %loop
loop:
  %i = phi i32 [ 0, %entry ], [ %next, %loop ]
  %sum = phi i32 [ 0, %entry ], [ %total, %loop ]
  %total = add i32 %sum, %i
  %next = add i32 %i, 1
  %more = icmp ult i32 %i, %n
  br i1 %more, label %loop, label %done
done:
  ret i32 %total
}
"""


def test_threads_leave_a_loop_at_different_times(ir):
    assert ir.answers(COUNT_UP, [0, 10, 3, 1 << 30], step_limit=200) == [0, 55, 6, "step limit"]


def test_recursion_and_switch(ir):
    text = """
    define i32 @f(i32 %n) {
      switch i32 %n, label %deeper [ i32 0, label %base
                                     i32 9, label %never ]
    base:
      ret i32 1
    never:
      unreachable
    deeper:
      %less = sub i32 %n, 1
      %rest = call i32 @f(i32 %less)
      %r = mul i32 %rest, %n
      ret i32 %r
    }"""
    assert ir.answers(text, [0, 5, 10, 1000]) == [1, 120, "unreachable code is reached", "recursion too deep"]


def test_byval_passes_a_copy(ir):
    callee = f"define void @clear({PRIVATE} byval(i32) %p) {{\n store i32 0, {PRIVATE} %p\n ret void\n}}\n"
    lines = [ARRAY, f"store i32 %a, {PRIVATE} %array", f"call void @clear({PRIVATE} byval(i32) %array)"]
    assert ir.answers(callee + ir.function("i32", ["i32"], *lines, f"%r = load i32, {PRIVATE} %array"), [4]) == [4]


@pytest.mark.parametrize(
    ("attribute", "reads", "writes"), [("", True, True), ("readonly", True, False), ("writeonly", False, True)]
)
def test_an_external_callee_uses_what_it_is_lent(ir, attribute, reads, writes):
    lines = [ARRAY, f"store i32 %a, {PRIVATE} %array", f"call void @use({PRIVATE} %array, i32 8)"]
    text = f"declare void @use({PRIVATE} {attribute}, i32)\n"
    outcome = ir.run(text + ir.function("i32", ["i32"], *lines, f"%r = load i32, {PRIVATE} %array"), [4])
    ((call,), (returned,)) = outcome.calls, outcome.returned
    (lent,) = call.objects
    assert call.arguments[1][0].bits == [8]
    assert lent.data[0, :4].tolist() == [4, 0, 0, 0]
    assert lent.pinned[0].tolist() == [0xFF * reads] * 4 + [0] * 12
    assert returned.bits == [lent.left[0, :4].view("<u4")[0] if writes else 4]
