from random import Random

import pytest

from wavecheck.harness.fuzz.programs import program
from wavecheck.harness.toolchain import Builtin, CompileOptions
from wavecheck.harness.verify.module import verify_source
from wavecheck.harness.verify.records import Effort

TRIPLE = "amdgcn-amd-amdhsa"
TARGETS = [(mcpu, "") for mcpu in ("gfx803", "gfx900", "gfx90a", "gfx942", "gfx1030", "gfx1100", "gfx1200")]
TARGETS += [("gfx1030", "+wavefrontsize64"), ("gfx1100", "+wavefrontsize64")]


@pytest.mark.parametrize(("seed", "target"), list(enumerate(TARGETS * 2)))
def test_the_first_random_programs_verify(seed, target):
    options = CompileOptions(TRIPLE, *target, ("-verify-machineinstrs", *["-O0"] * (seed % 7 == 0)))
    (record,) = verify_source(program(Random(seed), "f", TRIPLE), "f.ll", Builtin(), options, Effort(["f"], trials=16))
    assert record.verdict == "verified", f"{record.reason}\n{record.witness}"
