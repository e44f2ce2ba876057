"""Holds the compiler's claims against what the code needs, and what it got against what the IR asks for."""

from collections.abc import Iterator
from typing import NamedTuple

from wavecheck.backends.amdgpu import occupancy
from wavecheck.backends.amdgpu.abi.claims import Claim, Claims, Resource
from wavecheck.backends.amdgpu.abi.footprint import Footprint, Footprints
from wavecheck.backends.amdgpu.abi.unit import TranslationUnit
from wavecheck.backends.amdgpu.occupancy_requests import request_of
from wavecheck.backends.ir.model import Function, InlineAsm
from wavecheck.backends.ir.reach import Reach
from wavecheck.backends.trials import WrongCode

FALSE_CLAIM = "a claim about resources is false"
_REQUESTS = {"amdgpu-waves-per-eu", "amdgpu-flat-work-group-size", "amdgpu-num-vgpr", "amdgpu-num-sgpr"}
_FLAGS = (Resource.VCC, Resource.FLAT_SCRATCH, Resource.DYNAMIC_STACK, Resource.RECURSION, Resource.UNKNOWN_CALLEE)


class _Allocation(NamedTuple):
    """What each wave of an entry point is given."""

    vgprs: int  # with AGPRs
    sgprs: int
    lds: int


class ResourceAccounts:
    """Of one module's functions. To claim too much is no fault."""

    def __init__(self, unit: TranslationUnit) -> None:
        self.unit, self.claims, self.footprints = unit, Claims(unit), Footprints(unit)

    def footprint(self, function: Function) -> Footprint:
        """With that of all it calls."""
        total = self.footprints.own(function)
        for callee in self.footprints.called_from(function):
            total = total.beside(self.footprints.own(callee))
        return total

    def stack_limit(self, function: Function, reach: Reach) -> Claim | None:
        """The least that is claimed, unless the stack may grow past that and no claim denies it."""
        entries = {each for function in reach.definitions for each in function.blocks[0].instructions}
        may_grow = (
            any(each.opcode == "alloca" and (each.operands or each not in entries) for each in reach.instructions)
            or self._recursive_callees(function)
            or (len(reach.definitions) > 1 and any(not each.callee for each in reach.open_calls))
        )
        size, dynamic = (self.claims.least(function, each) for each in (Resource.SCRATCH, Resource.DYNAMIC_STACK))
        return size if not may_grow or (dynamic and not dynamic.amount) else None

    def _recursive_callees(self, function: Function) -> list[Function]:
        return [each for each in self.footprints.called_from(function) if each in self.footprints.called_from(each)]

    def require_true_claims(self, function: Function) -> None:
        if not self.claims.of(function):
            return
        needs = self._needs(function)
        for claim in self.claims.of(function):
            if claim.amount < needs.get(claim.resource, 0):
                need = claim.resource if claim.resource in _FLAGS else f"{needs[claim.resource]} {claim.resource}"
                raise WrongCode(FALSE_CLAIM, f"{claim.source} says {claim.amount}, but the code needs {need}")
        if function.is_entry_point:
            self._require_true_occupancy(function)

    def _needs(self, function: Function) -> dict[Resource, int]:
        """Scratch and LDS are checked further as the code runs."""
        processor, used, called = self.unit.processor, self.footprint(function), self.footprints.called_from(function)
        # VCC and FLAT_SCRATCH lie at the top of a wave's share, where SGPRs are shared out.
        special = max(2 * used.vcc, used.flat_scratch * (6 if processor.has("gfx8-insts") else 4))
        stacks = (self.claims.least(each, Resource.SCRATCH) for each in called if each.blocks)
        recursive = self._recursive_callees(function)
        return {
            Resource.VGPRS: used.vgprs,
            Resource.AGPRS: used.agprs,
            Resource.VECTOR_REGISTERS: occupancy.total_vgprs(processor, used.vgprs, used.agprs),
            Resource.NUMBERED_SGPRS: used.sgprs,
            Resource.SGPRS: used.sgprs + special * bool(processor.sgpr_file),
            Resource.VCC: used.vcc,
            Resource.FLAT_SCRATCH: used.flat_scratch,
            Resource.DYNAMIC_STACK: any(not each.blocks for each in called),
            Resource.UNKNOWN_CALLEE: any(not each.blocks for each in called),
            Resource.RECURSION: any("norecurse" not in each.attributes for each in recursive),
            Resource.SCRATCH: 0 if recursive else max((claim.amount for claim in stacks if claim), default=0),
        }

    def _allocation(self, function: Function) -> _Allocation:
        processor, needs, figures = self.unit.processor, self._needs(function), self.unit.figures(function)
        vgprs = max(needs[Resource.VECTOR_REGISTERS], figures.get("NumVGPRsForWavesPerEU", 0))
        sgprs = max(needs[Resource.SGPRS], figures.get("NumSGPRsForWavesPerEU", 0))
        lds = figures.get("LDSByteSize", 0)
        if (kernel := self.unit.kernels.get(self.unit.symbol(function))) and kernel.form != "config":
            descriptor = kernel.descriptor
            vgprs = max(vgprs, (descriptor.granulated_workitem_vgpr_count + 1) * processor.vgpr_encoding_granule)
            sgprs = max(sgprs, 8 * descriptor.granulated_wavefront_sgpr_count + 1)
            lds = max(lds, descriptor.group_segment_fixed_size)
        return _Allocation(vgprs, sgprs, lds)

    def _require_true_occupancy(self, function: Function) -> None:
        processor, given = self.unit.processor, self._allocation(function)
        sizes = request_of(function, processor).group_sizes
        waves = occupancy.occupancy(processor, given.vgprs, given.sgprs, given.lds, sizes)
        by_registers = min(
            occupancy.waves_by_vgprs(processor, given.vgprs), occupancy.waves_by_sgprs(processor, given.sgprs)
        )
        facts = f"{given.vgprs} VGPRs, {given.sgprs} SGPRs and {given.lds} bytes of LDS"
        claimed = self.unit.figures(function).get("Occupancy", 0)
        if claimed > (waves if self.unit.convention.occupancy_counts_groups else by_registers):
            raise WrongCode(FALSE_CLAIM, f"the comment Occupancy says {claimed}, but {facts} allow {waves}")
        entry = self.claims.hsa_metadata.get(self.unit.symbol(function), {}) if self.unit.system == "amdhsa" else {}
        largest = entry.get(".max_flat_workgroup_size", 0)
        if occupancy.waves_for_group(processor, largest) > by_registers and not self._is_overruled(function):
            detail = f"the metadata's .max_flat_workgroup_size says {largest}, but no such work-group fits with {facts}"
            raise WrongCode(FALSE_CLAIM, detail)

    def _is_overruled(self, function: Function) -> bool:
        """Inline asm may name any register, and a callee is compiled for the work-groups that it names itself."""
        calls = [each.call.callee for each in Reach(function).instructions if each.call]
        return any(
            isinstance(each, InlineAsm) or not (isinstance(each, Function) and each.is_intrinsic) for each in calls
        )

    def tested_claims(self, function: Function) -> int:
        """Any kernel's claims are checked, but they are at stake only with a request, or with callees to count in."""
        has_request = not _REQUESTS.isdisjoint(function.attributes)
        return len(self.claims.of(function)) if has_request or len(Reach(function).definitions) > 1 else 0

    def missed_requests(self, function: Function) -> Iterator[str]:
        processor, request = self.unit.processor, request_of(function, self.unit.processor)
        if request.vgprs and (vgprs := self.footprints.own(function).vgprs) > request.vgprs * (
            1 + processor.has("gfx90a-insts")
        ):
            yield f"uses {vgprs} VGPRs, and amdgpu-num-vgpr asks for {request.vgprs}"
        if not function.is_entry_point or not self.claims.of(function):  # the convention has its own use for SGPRs
            return
        if request.sgprs and (sgprs := self.footprints.own(function).sgprs) > request.sgprs:
            yield f"uses {sgprs} SGPRs, and amdgpu-num-sgpr asks for {request.sgprs}"
        waves = occupancy.occupancy(processor, *self._allocation(function), request.group_sizes)
        fewest, most = request.waves
        if not fewest <= waves <= most:
            yield f"gets {waves} waves per EU, and amdgpu-waves-per-eu asks for {fewest} to {most}"
        largest = request.group_sizes[1]
        if occupancy.waves_for_group(processor, largest) > waves:
            yield f"takes too many registers for a work-group of {largest}, which amdgpu-flat-work-group-size allows"
