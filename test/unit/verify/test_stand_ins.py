"""The bookkeeping behind stand-ins and volatile accesses."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from wavecheck.backends.ir.evaluator.stand_ins import PureUses, Use, dwords_of
from wavecheck.backends.ir.inline_asm import Statement
from wavecheck.backends.ir.reader import read_module
from wavecheck.harness.verify.schedule import Schedule

THREAD = np.array([0])


@given(st.lists(st.sets(st.integers(0, 4)), max_size=8))
def test_each_thread_meets_its_records_in_order(records):
    schedule = Schedule([np.array(sorted(each), int) for each in records], 5)
    for thread in range(5):
        met = []
        while (record := schedule.due_record(thread)) is not None:
            ((_, _, rows),) = schedule.by_record(np.array([thread]))
            assert sorted(records[record])[rows[0]] == thread
            met.append(record)
            schedule.advance(np.array([thread]))
        assert met == [index for index, each in enumerate(records) if thread in each]


@given(st.lists(st.tuples(st.integers(0, 3), st.integers(0, 3), st.integers(0, 3)), min_size=1, max_size=5))
def test_a_settled_key_holds_whatever_the_compiler_chooses_for_open_bits(calls):
    uses, settled_calls = PureUses(), []
    for bits, open, choice in calls:
        operands, pinned = np.array([[bits]], np.uint32), ~np.array([[open]], np.uint32)
        keys, settled = uses.settled_keys("f", THREAD, operands, pinned)
        uses.add(Use(None, "f", "", THREAD, operands, pinned, keys))
        settled_calls += [(bits & ~open | choice & open, keys[0])] * bool(settled[0])
    for chosen, key in settled_calls:
        assert uses.keys("f", THREAD, np.array([[chosen]], np.uint32))[0] == key


@given(st.integers(1, 130), st.integers(0, 2**140))
def test_dwords_hold_just_the_bits_of_a_leaf(width, value):
    dwords = dwords_of([np.array([value], object)], [width], 1)[:, 0].tolist()
    assert sum(dword << 32 * index for index, dword in enumerate(dwords)) == value % 2**width


@pytest.mark.parametrize(
    ("template", "constraints", "text", "spellings"),
    [
        ("add $0, $1", "=v,v", "\tadd  v[0:1], s4\n", {0: "v[0:1]", 1: "s4"}),
        ("inc ${0} ; $$5 ${:uid}", "=v,0", "inc v3 ; $5 17", {0: "v3", 1: "v3"}),
        ("mov $0, $0", "=v,v", "mov v1, v2", None),
        ("; use $1", "=v,v", "; use v1 v2", None),
    ],
)
def test_a_template_finds_its_operands_in_the_code(template, constraints, text, spellings):
    source = f'define i32 @f(i32 %x) {{\n%r = call i32 asm "{template}", "{constraints}"(i32 %x)\nret i32 %r\n}}'
    found = Statement(next(read_module(source, "f.ll").functions["f"].instructions())).spellings(text)
    assert (found and {operand.number: spelling for operand, spelling in found.items()}) == spellings
