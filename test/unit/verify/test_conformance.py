"""LLVM's own test of stack realignment, with the built-in code generator's output and with LLVM 12's."""

import re

import pytest

from wavecheck.harness.toolchain import Builtin, CompileOptions
from wavecheck.harness.verify.module import Verifier

OPTIONS = CompileOptions("amdgcn-amd-amdhsa", "fiji")


@pytest.fixture(scope="module")
def verifier(corpus):
    return Verifier((corpus / "conformance/stack-realign.ll").read_text(), "stack-realign.ll", OPTIONS, 12)


@pytest.fixture(scope="module")
def assembly(verifier):
    return Builtin().compile(verifier.module.source, verifier.module.path, OPTIONS).assembly


def test_our_code_verifies(verifier, assembly):
    records = verifier.check(assembly)
    assert [(record.verdict, record.compared > 0) for record in records] == [("verified", True)] * 14


@pytest.mark.parametrize("deleted", [r"\ts_and_b32 s33.*", r"\tbuffer_store_dword v0,.*"], ids=["realignment", "store"])
def test_a_deleted_instruction_is_missed(verifier, assembly, deleted):
    edited = re.sub(deleted, "", assembly)
    records = verifier.check(edited, functions=["needs_align32", "default_realign_align128"])
    assert "mismatch" in [record.verdict for record in records]


def test_llvm_12_destroys_inactive_lanes(verifier, corpus):
    records = verifier.check((corpus / "conformance/stack-realign.llvm12.txt").read_text())
    assert [record.reason for record in records] == [""] * 11 + ["inactive lanes are not preserved"] * 3
    assert all("last written by" in record.witness for record in records[11:])
