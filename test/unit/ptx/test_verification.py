"""Faults planted in LLVM's own PTX are mismatches, and PTX that is not valid costs only the function that has it."""

import re
from pathlib import Path

import pytest

from wavecheck.backends.trials import ILLEGAL_CODE
from wavecheck.harness.toolchain import CompileOptions, find_toolchain
from wavecheck.harness.verify.module import Verifier

FOLDER = Path(__file__).parents[2] / "ptx" / "verify"


def planter(name, options):
    source = (FOLDER / name).read_text()
    good = find_toolchain("llvmlite").compile(source, name, options).assembly
    verifier = Verifier(source, name, options, 22)

    def check(function, pattern, replacement, functions):
        start = re.search(rf"\.(func|entry) .*\b{function}\(", good).start() if function else 0
        changed, count = re.subn(pattern, replacement, good[start:], count=1)
        assert count
        return verifier.check(good[:start] + changed, "bad.ptx", functions=functions)

    return check


@pytest.fixture(scope="module")
def check():
    return planter("conventions.ll", CompileOptions("nvptx64-nvidia-cuda", "sm_70"))


@pytest.fixture(scope="module")
def check_promises():
    return planter("promises.ll", CompileOptions("nvptx64-nvidia-cuda", "sm_70"))


@pytest.fixture(scope="module")
def check_intrinsics():
    return planter("intrinsics.ll", CompileOptions("nvptx64-nvidia-cuda", "sm_100a", "+ptx88"))


@pytest.mark.parametrize(
    ("function", "pattern", "replacement", "witness"),
    [
        ("narrow", r"cvt\.s32\.s8", "cvt.u32.u8", r"wrong result(?s:.*)last written by +bad.ptx:\d+: st.param.b32"),
        ("wide", r"subc\.cc\.s64", "sub.s64", "wrong result"),
        ("aggregate", r"mul\.rn", "mul.rz", r"element 3(?s:.*)\[func_retval0\+24\]"),
        ("caller", r"\[param1\+8\]", "[param1+4]", "wrong argument in a call"),
        ("generic", r"st\.volatile\.b64", "st.volatile.b32", r"wrong value in memory"),
        ("generic", r"st\.volatile\.b64\s+\[(%rd\d+)\]", r"st.volatile.b64 [\1+1]", "misaligned access"),
        ("generic", r"st\.volatile\.b64", "st.b64", "a volatile access is missing"),
        ("variables", r"atom\.(\S*)add\.u32", r"atom.\1max.u32", r"last written by +bad.ptx:\d+: atom"),
        ("variadic", r"(?s)(call.*)\[%SP\+8\]", r"\1[%SP]", "wrong argument in a call"),
        ("lent", r"call.uni\s+fill,\s+\(\s*param0\s*\);", "", "wrong sequence of calls"),
        ("mirror", r"bar\.sync\s+0;", "", "wrong value in memory"),
        ("recursive", r"(shr\.u32 .*), 4;", r"\1, 0;", "calls are nested more than"),
    ],
)
def test_a_planted_fault_is_a_mismatch(check, function, pattern, replacement, witness):
    (record,) = check(function, pattern, replacement, [function])
    assert record.verdict == "mismatch"
    assert re.search(witness, record.witness), record.witness


@pytest.mark.parametrize(
    ("function", "pattern", "replacement"),
    [
        ("reflected", "1000", "900"),
        ("rounded", r"\.rz", ".rn"),
        ("rounded", r"\.ftz", ""),
        ("rounded", r"\.NaN", ""),
        ("converted", r"\.relu", ""),
        ("converted", r"\.rz", ".rn"),
        ("fields", "clamp", "wrap"),
        ("halves", r"(vote\S*\s+\S+ \S+) %r\d+", r"\1 -1"),
        ("in_cluster", "clusterid", "ctaid"),
        ("transposed", r"\.trans", ""),
        ("copied", r"\{(%r\d+), (%r\d+)}", r"{\2, \1}"),
        ("copied", r"\.L2::cache_hint(.*), %rd\d+;", r"\1;"),
        ("copied", "cp.async.bulk.commit_group;", ""),
        ("sampled", r"\{(%r\d+), (%r\d+),", r"{\2, \1,"),
        ("sampled", r"v4\.f32", "v4.s32"),
        ("masked", r"setp\.lt", "setp.le"),
        ("masked", "reqntid 64", "reqntid 32"),
        ("masked", "-7", "7"),
        ("masked", r"(?s)// begin inline asm.*?// end inline asm", ""),
        ("masked", r"(@%p\d ld.*)%rd\d+", r"\1%r1"),
        ("endless", r"\[param0\]", "[param0+2]"),
    ],
)
def test_a_fault_planted_in_an_intrinsic_is_a_mismatch(check_intrinsics, function, pattern, replacement):
    (record,) = check_intrinsics(function, pattern, replacement, [function])
    assert record.verdict == "mismatch"


@pytest.mark.parametrize(
    ("function", "pattern", "replacement"),
    [
        ("traps", "trap;", ""),
        ("guarded", r"mov\.b32\s+%r1, 0;", r"ld.param.b64 %rd1, [guarded_param_1]; ld.global.b32 %r1, [%rd1]; \g<0>"),
        ("one_byte", r"st\.global\.b8.*", r"ld.global.b8 %rs0, [%rd1+1]; st.global.b8 [%rd1+1], %rs0; \g<0>"),
        ("field", r"0, 0, 0, 3}", "0, 0, 0, 0, 3}"),
        ("in_order", r"(st\.volatile.*1;)((?s:.*))(st\.volatile.*2;)", r"\2\3\1"),
    ],
)
def test_a_broken_promise_is_a_mismatch(check_promises, function, pattern, replacement):
    (record,) = check_promises("" if function == "field" else function, pattern, replacement, [function])
    assert record.verdict == "mismatch"
    assert record.reason != ILLEGAL_CODE


def test_a_newer_target_than_was_asked_for_is_a_mismatch(check):
    assert check("", "sm_70", "sm_80", ["narrow"])[0].reason == ILLEGAL_CODE


@pytest.mark.parametrize(
    ("pattern", "replacement"),
    [(r"\.param \.b32", ".param .u24"), (r"%r1\b", "%r99"), ("ret;", "tanh.approx.f32 %r1, %r1; ret;")],
)
def test_invalid_ptx_is_a_mismatch_of_its_own_function(check, pattern, replacement):
    broken, other = check("narrow", pattern, replacement, ["narrow", "wide"])
    assert (broken.verdict, other.verdict) == ("mismatch", "verified")
    assert broken.reason == ILLEGAL_CODE
