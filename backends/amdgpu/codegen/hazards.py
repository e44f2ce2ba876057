"""Inserts s_nop where the hardware does not wait by itself. gfx10.3 has no such places in the code that we emit."""

from collections.abc import Hashable, Iterable, Iterator

from wavecheck.backends.amdgpu.codegen import dataflow
from wavecheck.backends.amdgpu.codegen.convention import CALL, CALLER_SAVED
from wavecheck.backends.amdgpu.codegen.mir import SGPRS, Bank, MachineFunction, MachineInstr, Register, registers_in

VECTOR_MEMORY = ("buffer_", "global_", "flat_")
LONGEST = 5  # wait states
# What an instruction may have done to a register.
VALU_WROTE, STORE_READ, MODE_SET = "written by the vector unit", "read by a wide store", "hardware register set"
LASTING_WRITES = frozenset((VALU_WROTE, register) for register in SGPRS if register not in CALLER_SAVED)


def avoid_hazards(function: MachineFunction) -> None:
    if not function.target.processor.has("no-data-dep-hazard"):
        dataflow.rewrite(function, _visit)
    if function.target.may_replay:
        _break_clauses(function)


def _needs(instruction: MachineInstr, recent: Iterable[Hashable]) -> Iterator[tuple[Hashable, int]]:
    """Events, each with the number of instructions that must stand between it and this one."""
    op = instruction.op
    if op.startswith(VECTOR_MEMORY) or op == "asm":
        yield from (((VALU_WROTE, each), 5) for each in instruction.read() if each.bank is Bank.SCALAR)
    if op.startswith("v_") or op == "asm":
        yield from (((STORE_READ, each), 1) for each in instruction.written())
    if op in ("v_readlane_b32", "v_writelane_b32"):
        yield (VALU_WROTE, instruction.uses[1]), 4
    elif op.startswith("v_div_fmas"):
        yield from (((VALU_WROTE, each), 4) for each in instruction.implicit_uses)
    elif instruction.is_dpp:
        yield from (((VALU_WROTE, each), 2) for each in instruction.read())
    elif op.startswith("s_setreg"):
        yield MODE_SET, 2
    elif op in ("s_setpc_b64", CALL):  # the code there may access memory through them at once
        passed = {(VALU_WROTE, each) for each in instruction.implicit_uses if each.bank is Bank.SCALAR}
        yield from ((event, 4) for event in recent if event in LASTING_WRITES or event in passed)


def _events(instruction: MachineInstr) -> list[Hashable]:
    op = instruction.op
    if op.startswith("v_") or op == "asm":
        return [(VALU_WROTE, register) for register in registers_in(instruction.defs)]
    if op.startswith(("flat_", "global_")) and "_load_" not in op and isinstance(data := instruction.uses[1], tuple):
        return [(STORE_READ, register) for register in data] if len(data) > 2 else []
    return [MODE_SET] if op.startswith("s_setreg") else []


def _visit(ages: dict[Hashable, int], instruction: MachineInstr) -> list[MachineInstr]:
    needs = _needs(instruction, ages) if ages else ()
    missing = max((states - ages[event] for event, states in needs if event in ages), default=0)
    passed = max(missing, 0) + (instruction.op != "asm")
    for event, age in list(ages.items()):
        if age + passed >= LONGEST:
            del ages[event]
        else:
            ages[event] = age + passed
    ages.update(dict.fromkeys(_events(instruction), 0))
    return [_nop(missing), instruction] if missing > 0 else [instruction]


def _nop(states: int) -> MachineInstr:
    return MachineInstr("s_nop", uses=[str(states - 1)])


def _break_clauses(function: MachineFunction) -> None:
    """After a page fault, a run of memory instructions is replayed whole, so it must not overwrite what it reads."""
    kind, written, read = "", set[Register](), set[Register]()
    for block in function.blocks:
        code = []
        for instruction in block.instructions:
            op = instruction.op
            own = "scalar" if op.startswith("s_load") else "vector" if op.startswith(VECTOR_MEMORY) else ""
            if own and own == kind and written:
                overlaps = not (written | set(instruction.written())).isdisjoint(read | set(instruction.read()))
                if overlaps or "_load_" not in op:
                    code.append(_nop(1))
                    kind = ""
            if own != kind:
                kind, written, read = own, set(), set()
            if own:
                written.update(instruction.written())
                read.update(instruction.read())
            code.append(instruction)
        block.instructions = code
