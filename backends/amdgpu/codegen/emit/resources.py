"""The registers and the stack that a function needs, with all that it calls."""

from collections.abc import Mapping
from dataclasses import dataclass, replace

from wavecheck.backends.amdgpu.codegen.graphs import components
from wavecheck.backends.amdgpu.codegen.mir import FIRST_VGPR, FLAT_SCRATCH, VCC, MachineFunction, Register
from wavecheck.backends.amdgpu.codegen.module_info import ModuleInfo
from wavecheck.backends.ir import model as ir


@dataclass(frozen=True)
class ResourceUsage:
    sgprs: int = 0  # the numbered ones
    vgprs: int = 0
    uses_vcc: bool = False
    uses_flat_scratch: bool = False
    stack: int = 0
    is_unbounded: bool = False  # the stack size is a guess

    def beside(self, other: "ResourceUsage") -> "ResourceUsage":
        return ResourceUsage(*map(max, vars(self).values(), vars(other).values()))


# What is assumed of code that we cannot see, and of stacks whose size is only known at run time. As in LLVM 12.
UNKNOWN_CALLEE = ResourceUsage(48, 32, True, True, 16384, True)
DYNAMIC_ALLOCA_SIZE = 4096


def own_resources(function: MachineFunction) -> ResourceUsage:
    used: set[Register] = {register for registers in function.inputs.values() for register in registers}
    for each in function.instructions():
        used.update(each.read(), each.written())
    numbers, frame = [register.number for register in used], function.frame
    return ResourceUsage(
        sgprs=max(
            (number + 1 for number in numbers if number < function.target.processor.addressable_sgprs), default=0
        ),
        vgprs=max((number - FIRST_VGPR + 1 for number in numbers if number >= FIRST_VGPR), default=0),
        uses_vcc=not used.isdisjoint(VCC),
        uses_flat_scratch=bool(function.target.processor.flat_scratch_sgpr) and not used.isdisjoint(FLAT_SCRATCH),
        stack=frame.size + DYNAMIC_ALLOCA_SIZE * frame.is_dynamic,
        is_unbounded=frame.is_dynamic,
    )


def with_callees(own: Mapping[ir.Function, ResourceUsage], info: ModuleInfo) -> dict[ir.Function, ResourceUsage]:
    def callees(function: ir.Function) -> list[ir.Function]:
        needs = info.needs[function]
        return [*needs.callees, *(each for each in info.address_taken if needs.calls_indirectly and each in own)]

    totals: dict[ir.Function, ResourceUsage] = {}
    for cycle in reversed(components(list(own), callees)):
        below = mine = ResourceUsage()
        for function in cycle:
            mine = mine.beside(own[function])
            if info.needs[function].calls_indirectly:
                below = below.beside(UNKNOWN_CALLEE)
            for callee in callees(function):
                is_recursive = callee in own and callee not in totals
                guess = ResourceUsage(stack=UNKNOWN_CALLEE.stack, is_unbounded=True) if is_recursive else UNKNOWN_CALLEE
                below = below.beside(totals.get(callee, guess))
        totals.update(dict.fromkeys(cycle, replace(mine.beside(below), stack=mine.stack + below.stack)))
    return totals
