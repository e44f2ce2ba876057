"""Allocates the SGPRs first, because those that spill take VGPRs."""

from collections.abc import Sequence

from wavecheck.backends.amdgpu.codegen.allocate.assign import RegisterAssignment
from wavecheck.backends.amdgpu.codegen.allocate.coalesce import coalesce
from wavecheck.backends.amdgpu.codegen.allocate.groups import RegisterGroups, form_groups
from wavecheck.backends.amdgpu.codegen.allocate.liveness import live_ranges
from wavecheck.backends.amdgpu.codegen.allocate.spill import spill
from wavecheck.backends.amdgpu.codegen.convention import ARGUMENT_VGPRS, reserved
from wavecheck.backends.amdgpu.codegen.frame import sgprs_to_save, vgprs_for_lanes
from wavecheck.backends.amdgpu.codegen.mir import RETURN_ADDRESS, SGPRS, VGPRS, Bank, MachineFunction, Register
from wavecheck.backends.errors import Unsupported


def allocate_registers(function: MachineFunction) -> None:
    groups = form_groups(function)
    taken = reserved(function.target).union(RETURN_ADDRESS)
    sgprs = [each for each in SGPRS[: function.budget.sgprs] if each not in taken]
    _allocate(function, Bank.SCALAR, groups, [*sgprs, *function.vcc])
    _fit_arguments(function)
    lanes = function.spill_lanes + len(sgprs_to_save(function))
    set_aside = vgprs_for_lanes(function)[::-1][: -(-lanes // function.target.wave_size)] if lanes else []
    vgprs = [each for each in VGPRS[: function.budget.vgprs] if each not in set_aside]
    _allocate(function, Bank.VECTOR, groups, vgprs)


def _fit_arguments(function: MachineFunction) -> None:
    """The calling convention outranks the budget. A spill among the arguments needs two VGPRs more."""
    copies = (each for each in function.instructions() if each.op == "copy")
    passed = set(ARGUMENT_VGPRS).intersection(register for each in copies for register in each.written() + each.read())
    needed = max((ARGUMENT_VGPRS.index(register) + 3 for register in passed), default=0)
    function.budget = function.budget._replace(vgprs=max(function.budget.vgprs, needed))


def _allocate(function: MachineFunction, bank: Bank, groups: RegisterGroups, available: Sequence[Register]) -> None:
    ranges = live_ranges(function, bank)
    coalesce(function, bank, groups, ranges)
    assignment = RegisterAssignment(function, bank, groups, ranges, available)
    victims = assignment.in_program_order() and assignment.most_valuable_first()
    while victims:
        if any(group.is_temporary for group in victims):
            raise Unsupported(f"an instruction needs more {bank.value.upper()}GPRs than the function may use")
        _remove_idle_copies(function)
        spill(function, victims, groups, assignment.ranges)
        assignment = RegisterAssignment(function, bank, groups, live_ranges(function, bank), available)
        victims = assignment.most_valuable_first()
    function.rename(assignment.homes)
    _remove_idle_copies(function)


def _remove_idle_copies(function: MachineFunction) -> None:
    for block in function.blocks:
        block.instructions = [each for each in block.instructions if each.op != "copy" or each.defs != each.uses]
