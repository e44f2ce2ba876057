"""-verify-machineinstrs must notice each kind of damage that a pass could do."""

import pytest

from wavecheck.backends.amdgpu.codegen import CodegenOptions, compile_module, pipeline
from wavecheck.backends.amdgpu.codegen.check import BadMachineCode
from wavecheck.backends.amdgpu.codegen.mir import SGPRS, VGPRS, Bank, Register

SOURCE = """
define i32 @f(ptr addrspace(1) %p, i32 %x) {
entry:
  %c = icmp eq i32 %x, 0
  br i1 %c, label %load, label %end
load:
  %y = load i32, ptr addrspace(1) %p
  %z = mul i32 %y, %x
  br label %end
end:
  %r = phi i32 [ %z, %load ], [ %x, %entry ]
  ret i32 %r
}"""


def first(function, op):
    return next(each for each in function.instructions() if each.op == op)


def set_uses(op, *uses):
    def damage(function):
        first(function, op).uses[: len(uses)] = uses

    return damage


@pytest.mark.parametrize(
    ("after", "damage", "complaint"),
    [
        ("structurize", lambda function: function.blocks[1].instructions.reverse(), "read before its definition"),
        ("loops", lambda function: first(function, "phi").add_incoming(function.blocks[2], 0), "predecessors"),
        ("select", set_uses("v_mul_lo_u32", Register(Bank.VECTOR)), "not every path has written"),
        ("select", set_uses("v_mul_lo_u32", SGPRS[4], SGPRS[5]), "constant bus"),
        ("allocate", set_uses("global_load_dword", (VGPRS[0], VGPRS[2])), "aligned physical registers"),
        ("schedule", set_uses("v_mul_lo_u32", 12345), "literal"),
    ],
)
def test_damage_is_reported_after_the_pass_that_did_it(monkeypatch, after, damage, complaint):
    def damaging(each):
        return (
            each._replace(run=lambda function: (each.run(function), damage(function))) if each.name == after else each
        )

    monkeypatch.setattr(pipeline, "PIPELINE", [damaging(each) for each in pipeline.PIPELINE])
    with pytest.raises(BadMachineCode, match=f"after {after}, in f: .*{complaint}"):
        compile_module(SOURCE, "f.ll", CodegenOptions(mcpu="gfx900", verify=True))
