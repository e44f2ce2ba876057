"""The AMDGPU target of `verify`."""

import re

from wavecheck.backends.amdgpu.abi import shader
from wavecheck.backends.amdgpu.abi.callee import CalleeSubject
from wavecheck.backends.amdgpu.abi.kernel import KernelSubject
from wavecheck.backends.amdgpu.abi.unit import Unit
from wavecheck.backends.amdgpu.abi.validity import require_valid_code
from wavecheck.backends.amdgpu.processors import find_processor
from wavecheck.backends.errors import Unsupported
from wavecheck.backends.ir.model import Function, Module
from wavecheck.backends.trials import Build, Subject


class AmdgpuTarget:
    def __init__(self, module: Module, build: Build) -> None:
        self.unit = Unit(module, build)
        self.processor = self.unit.processor.name

    def subject(self, function: Function) -> Subject:
        processor, attributes = self.unit.processor, function.attributes
        sizes = re.findall(r"\+wavefrontsize(\d+)", attributes.get("target-features", ""))
        own = find_processor(attributes.get("target-cpu") or processor.name)
        if own.name != processor.name or any(int(size) != processor.wave_size for size in sizes):
            raise Unsupported("its processor or wave size is not the module's")
        require_valid_code(self.unit, function)
        if function.convention in shader.CONVENTIONS:
            return shader.ShaderSubject(self.unit, function)
        return (KernelSubject if function.is_kernel else CalleeSubject)(self.unit, function)


def open_target(module: Module, build: Build) -> AmdgpuTarget:
    return AmdgpuTarget(module, build)
