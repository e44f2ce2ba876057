"""Spells out, in plain IR, what only the ABI gives a meaning: variadic calls, chain calls and LDS with no kernel.

The module is changed in place, and may be changed again for other code.
"""

import re
from dataclasses import replace

from wavecheck.backends.amdgpu.abi.calling import CHAINS, WHOLE_WAVE
from wavecheck.backends.amdgpu.abi.lds import LDS_POINTER, absolute_address
from wavecheck.backends.amdgpu.abi.unit import TranslationUnit
from wavecheck.backends.ir.model import (
    Argument,
    Block,
    Call,
    Expression,
    Function,
    Instruction,
    Scalar,
    Undefined,
    Value,
    Variable,
)
from wavecheck.backends.ir.types import VOID, IntType, PointerType
from wavecheck.backends.ir.variadics import expand_variadics

_FLAT = PointerType(0)
_SLOT_ALIGNMENT = 4
LDS_TRAP = Function(_FLAT, "llvm.trap")  # stands only where we put it
_ALLOCATE_VGPRS = Function(_FLAT, "llvm.amdgcn.s.alloc.vgpr")


def spell_out_abi(unit: TranslationUnit) -> None:
    module = unit.module
    expand_variadics(module, lambda _: _SLOT_ALIGNMENT)
    for block in (block for function in module.definitions for block in function.blocks):
        kept = (each for each in block.instructions if each.callee is not LDS_TRAP)
        block.instructions[:] = [new for old in kept for new in _rewritten(block, old)]
    if any(each.type == LDS_POINTER for each in module.variables.values()):
        for function in module.definitions:
            _trap_at_unallocated_lds(unit, function)


def _rewritten(block: Block, old: Instruction) -> list[Instruction]:
    name = old.callee.name if old.callee else ""
    if name.startswith("llvm.amdgcn.cs.chain"):
        return _chain_call(block, old)
    if name.startswith("llvm.amdgcn.s.") and old.operands and _is_named_barrier(old.operands[0]):
        old.operands[0] = Undefined(LDS_POINTER)  # it takes no room, and the compiler chooses its number
    return [_whole_wave_call(old) if name.startswith("llvm.amdgcn.call.whole.wave") else old]


def _is_named_barrier(value: Value) -> bool:
    return isinstance(value, Variable) and "amdgcn.named.barrier" in str(value.value_type)


def _chain_call(block: Block, old: Instruction) -> list[Instruction]:
    """It becomes the last call of the function, with the new EXEC as its first argument.

    With the flag for dynamic VGPRs it first asks for the callee's. If that fails, another callee and EXEC are taken.
    """
    callee, exec, sgprs, vgprs, flags, *dynamic = old.operands
    is_defined = any(isinstance(each, Function) and each.blocks for each in (callee, *dynamic))
    if not isinstance(flags, Scalar) or len(dynamic) != 3 * flags.bits or is_defined:
        return [old]
    before: list[Instruction] = []
    if flags.bits:
        count, other_exec, other_callee = dynamic
        request = Call(_ALLOCATE_VGPRS, "ccc", [Argument(count.type)], {}, {})
        granted = Instruction(IntType(1), "call", [count], call=request, line=old.line)
        callee = Instruction(_FLAT, "select", [granted, callee, other_callee], line=old.line)
        exec = Instruction(exec.type, "select", [granted, exec, other_exec], line=old.line)
        before = [granted, callee, exec]
    elif isinstance(callee, Function):  # whose declaration has no such argument
        callee = Expression(_FLAT, Instruction(_FLAT, "bitcast", [callee]))
    parameters = [*(Argument(each.type, attributes={"inreg": ""}) for each in (exec, sgprs)), Argument(vgprs.type)]
    block.terminator.opcode = "ret"
    call = Call(callee, CHAINS[0], parameters, {}, {})
    return [*before, replace(old, operands=[exec, sgprs, vgprs], call=call, flags=frozenset())]


def is_lane_local(function: Function) -> bool:
    """Whether it can run in lanes that hold garbage, to no effect on the others."""
    return len(function.blocks) == 1 and all(
        each.callee.is_intrinsic
        and "speculatable" in each.callee.attributes
        and "convergent" not in each.callee.attributes
        if each.callee
        else each.opcode not in ("load", "store", "atomicrmw", "cmpxchg", "call")
        for each in function.instructions()
    )


def _whole_wave_call(site: Instruction) -> Instruction:
    callee = site.operands[0]
    if site.call and isinstance(callee, Function) and (not callee.blocks or is_lane_local(callee)):
        site.operands[0] = Scalar(IntType(1), 1)  # that the lane was active
        site.call = Call(callee, WHOLE_WAVE, [Argument(IntType(1)), *site.call.parameters[1:]], {}, {})
    return site


def has_trap(unit: TranslationUnit, function: Function) -> bool:
    return bool(re.search(r"\bs_(trap|endpgm)\b", unit.text(function)))


def _trap_at_unallocated_lds(unit: TranslationUnit, function: Function) -> None:
    """LLVM takes a function that uses LDS and that no kernel calls for dead code: it warns, and emits a trap."""
    stated = unit.comments.lds_offsets[unit.symbol(function)]

    def is_unallocated(value: Value) -> bool:
        if isinstance(value, Expression):
            return any(map(is_unallocated, value.instruction.operands))
        if not isinstance(value, Variable) or value.type != LDS_POINTER or absolute_address(value) is not None:
            return False
        return value.name not in stated and value.name not in unit.image.addresses

    if function.is_entry_point or not has_trap(unit, function):  # LLVM 13 to 15 allocate for every function
        return
    for block in function.blocks:
        uses = [each for each in block.instructions if each.opcode != "phi" and any(map(is_unallocated, each.operands))]
        if uses and not unit.lds_allocator.kernel_that_calls(function):
            trap = Instruction(VOID, "call", call=Call(LDS_TRAP, "ccc", [], {}, {}), line=uses[0].line)
            block.instructions.insert(block.instructions.index(uses[0]), trap)
