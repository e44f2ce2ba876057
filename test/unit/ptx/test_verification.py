"""Faults planted in LLVM's own PTX are mismatches, and PTX that is not valid costs only the function that has it."""

import re
from pathlib import Path

import pytest

from wavecheck.backends.trials import ILLEGAL_CODE
from wavecheck.harness.toolchain import CompileOptions, find_toolchain
from wavecheck.harness.verify.module import Verifier

SOURCE = Path(__file__).parents[2] / "ptx" / "verify" / "conventions.ll"
OPTIONS = CompileOptions("nvptx64-nvidia-cuda", "sm_70")


@pytest.fixture(scope="module")
def check():
    good = find_toolchain("llvmlite").compile(SOURCE.read_text(), SOURCE.name, OPTIONS).assembly
    verifier = Verifier(SOURCE.read_text(), SOURCE.name, OPTIONS, 22)

    def check(function, pattern, replacement, functions):
        start = re.search(rf"\b{function}\($", good, re.M).start()
        changed, count = re.subn(pattern, replacement, good[start:], count=1)
        assert count
        return verifier.check(good[:start] + changed, "bad.ptx", functions=functions)

    return check


@pytest.mark.parametrize(
    ("function", "pattern", "replacement", "witness"),
    [
        ("narrow", r"cvt\.s32\.s8", "cvt.u32.u8", r"wrong result(?s:.*)last written by +bad.ptx:\d+: st.param.b32"),
        ("wide", r"subc\.cc\.s64", "sub.s64", "wrong result"),
        ("aggregate", r"mul\.rn", "mul.rz", r"element 3(?s:.*)\[func_retval0\+24\]"),
        ("caller", r"\[param1\+8\]", "[param1+4]", "wrong argument in a call"),
        ("generic", r"st\.volatile\.b64", "st.volatile.b32", r"wrong value in memory"),
        ("generic", r"st\.volatile\.b64\s+\[(%rd\d+)\]", r"st.volatile.b64 [\1+1]", "misaligned access"),
        ("variables", r"atom\.(\S*)add\.u32", r"atom.\1max.u32", r"last written by +bad.ptx:\d+: atom"),
        ("mirror", r"bar\.sync\s+0;", "", "wrong value in memory"),
        ("recursive", r"(shr\.u32 .*), 4;", r"\1, 0;", "calls are nested more than"),
    ],
)
def test_a_planted_fault_is_a_mismatch(check, function, pattern, replacement, witness):
    (record,) = check(function, pattern, replacement, [function])
    assert record.verdict == "mismatch"
    assert re.search(witness, record.witness), record.witness


@pytest.mark.parametrize(("pattern", "replacement"), [(r"\.param \.b32", ".param .u24"), (r"%r1\b", "%r99")])
def test_invalid_ptx_is_a_mismatch_of_its_own_function(check, pattern, replacement):
    broken, other = check("narrow", pattern, replacement, ["narrow", "wide"])
    assert (broken.verdict, other.verdict) == ("mismatch", "verified")
    assert broken.reason == ILLEGAL_CODE
