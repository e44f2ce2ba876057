"""The reducer and the fuzzer edit text. What they write must be IR again."""

from random import Random

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from wavecheck.backends.ir.reader import read_module
from wavecheck.harness.fuzz.mutations import mutant
from wavecheck.harness.fuzz.programs import program
from wavecheck.harness.triage.draft import read_draft
from wavecheck.harness.triage.edits import EDITS, edited

AMDGPU, NVPTX = "amdgcn-amd-amdhsa", "nvptx64-nvidia-cuda"
AWKWARD = """
%pair = type { i32, [2 x i8] }
@"a;b" = constant [3 x i8] c";{\\00"

define { i32, i1 } @"two words"(i32, <2 x i8> %"a b",
                                %pair %v1) "a;"="{" {  ; numbered, quoted, and over two lines
  switch i32 %0, label %3 [
    i32 1, label %2
    i32 2, label %2
  ]
2: br label %3
3:
  %4 = phi [1 x i32] [ zeroinitializer, %1 ], [ [i32 5], %2 ]
  ret { i32, i1 } zeroinitializer
}
"""


def draft_of(text, triple=AMDGPU):
    return read_draft(text, read_module(text, "t.ll", triple))


def opcodes(text, triple=AMDGPU):
    return [[each.opcode for each in f.instructions()] for f in read_module(text, "t.ll", triple).definitions]


def test_awkward_text_keeps_its_meaning():
    draft = draft_of(AWKWARD)
    assert opcodes(str(draft)) == [["switch", "br", "phi", "ret"]]
    assert 'c";{\\00"' in str(draft)


def test_a_phi_loses_the_edges_that_go():
    draft, name = draft_of(AWKWARD), '@"two words"'
    to_last_case = [edit for edit in EDITS if edit.name == "branches"][1]
    changes = list(to_last_case.changes(draft, draft.definitions[name]))
    assert opcodes(str(edited(draft, name, changes))) == [["br", "br", "ret"]]


@pytest.mark.parametrize("triple", [AMDGPU, NVPTX])
@settings(max_examples=8)
@given(st.integers(0, 10_000))
def test_a_program_survives_being_read_and_written(triple, seed):
    text = program(Random(seed), "f", triple)
    assert text == program(Random(seed), "f", triple)
    assert "splat" not in text and "captures" not in text
    assert opcodes(str(draft_of(text, triple)), triple) == opcodes(text, triple)


@settings(max_examples=25)
@given(st.integers(0, 10_000), st.sampled_from([edit for edit in EDITS if edit.name != "operands"]))
def test_edits_leave_valid_ir_with_nothing_undefined_added(seed, edit):
    """A phi's operand need not dominate its users, so the edits of operands may fail."""
    rng = Random(seed)
    draft = draft_of(program(rng, "f", AMDGPU))
    changes = list(edit.changes(draft, draft.definitions["@f"]))
    chosen = [change for change in changes if rng.random() < 0.5][: None if edit.combines else 1]
    text = str(edited(draft, "@f", chosen))
    read_module(text, "t.ll", AMDGPU)
    assert text.count("poison") + text.count("undef") <= str(draft).count("poison") + str(draft).count("undef")


def test_mutants_are_valid_and_differ():
    draft = draft_of("""
        define float @f(i32 %x, i32 %y, float %z) {
          %low = and i32 %x, 255
          %least = call i32 @llvm.smin.i32(i32 %low, i32 %y)
          %wide = sitofp i32 %least to float
          %r = fmul nsz float %wide, 2.0
          ret float %r
        }
        declare i32 @llvm.smin.i32(i32, i32)
    """)
    mutants = {str(mutant(draft, "@f", Random(seed))) for seed in range(20)} - {str(draft)}
    assert len(mutants) >= 17
    for text in mutants:
        read_module(text, "t.ll", AMDGPU)


def test_a_float_comparison_keeps_a_float_predicate():
    draft = draft_of("define i1 @f(float %x, float %y) {\n  %less = fcmp ult float %x, %y\n  ret i1 %less\n}\n")
    mutants = {str(mutant(draft, "@f", Random(seed))) for seed in range(30)}
    assert any("fcmp o" in text for text in mutants)
    for text in mutants:
        read_module(text, "t.ll", AMDGPU)
