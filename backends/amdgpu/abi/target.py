"""The AMDGPU target of `verify`."""

import re
from dataclasses import replace

from wavecheck.backends.amdgpu.abi.callee import CalleeSubject
from wavecheck.backends.amdgpu.abi.calling import CHAINS, WHOLE_WAVE
from wavecheck.backends.amdgpu.abi.chain import ChainSubject
from wavecheck.backends.amdgpu.abi.kernel import KernelSubject
from wavecheck.backends.amdgpu.abi.resources import ResourceAccounts
from wavecheck.backends.amdgpu.abi.rewrites import spell_out_abi
from wavecheck.backends.amdgpu.abi.shader import ShaderSubject
from wavecheck.backends.amdgpu.abi.unit import TranslationUnit
from wavecheck.backends.amdgpu.abi.validity import require_valid_code
from wavecheck.backends.amdgpu.abi.whole_wave import WholeWaveSubject
from wavecheck.backends.amdgpu.hazards.check import find_hazard
from wavecheck.backends.amdgpu.processors import find_processor
from wavecheck.backends.errors import Unsupported
from wavecheck.backends.ir.model import Function, Module
from wavecheck.backends.trials import Build, Subject, WrongCode

_SPECIAL_CALLEES: dict[str, type[CalleeSubject]] = {WHOLE_WAVE: WholeWaveSubject, **dict.fromkeys(CHAINS, ChainSubject)}


class VerificationTarget:
    def __init__(self, module: Module, build: Build) -> None:
        self.unit = TranslationUnit(module, build)
        spell_out_abi(self.unit)
        self.usage = ResourceAccounts(self.unit)
        self.processor = self.unit.processor.name
        self._has_xnack_off = bool(re.search(r'\.(amdgcn_target|amd_amdgpu_isa) ".*:xnack-', build.assembly))

    def subject(self, function: Function) -> Subject:
        processor, attributes = self.unit.processor, function.attributes
        sizes = re.findall(r"\+wavefrontsize(\d+)", attributes.get("target-features", ""))
        own = find_processor(attributes.get("target-cpu") or processor.name)
        if own.name != processor.name or any(int(size) != processor.wave_size for size in sizes):
            raise Unsupported("its processor or wave size is not the module's")
        require_valid_code(self.unit, function)
        self._require_no_hazard(function)
        self.usage.require_true_claims(function)
        if function.is_kernel:
            return KernelSubject(self.usage, function)
        if function.is_entry_point:
            return ShaderSubject(self.usage, function)
        return _SPECIAL_CALLEES.get(function.convention, CalleeSubject)(self.usage, function)

    def _require_no_hazard(self, function: Function) -> None:
        unit, processor = self.unit, self.unit.processor
        if self._has_xnack_off or "-xnack" in function.attributes.get("target-features", ""):
            processor = replace(processor, xnack=False)
        extent = unit.extent(function)
        if extent and (found := find_hazard(processor, unit.image, extent.start, extent.stop)):
            raise WrongCode(found.kind, *found.lines, f"rule: {found.rule}")


def open_target(module: Module, build: Build) -> VerificationTarget:
    return VerificationTarget(module, build)
