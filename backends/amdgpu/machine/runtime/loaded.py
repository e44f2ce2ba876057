"""A code object in memory."""

from dataclasses import replace

import numpy as np

from wavecheck.backends.amdgpu.assembler.code_object import load_image
from wavecheck.backends.amdgpu.assembler.descriptor import KernelDescriptor
from wavecheck.backends.amdgpu.machine import layout
from wavecheck.backends.amdgpu.machine.batch import leave_code
from wavecheck.backends.amdgpu.machine.code import Code
from wavecheck.backends.amdgpu.machine.entry import driver_symbols
from wavecheck.backends.amdgpu.machine.jit.kernel import AmdgpuKernel
from wavecheck.backends.amdgpu.machine.jit.premises import KernelPremises
from wavecheck.backends.amdgpu.machine.runtime.printing import LIBRARY, Messages, call_library
from wavecheck.backends.amdgpu.machine.wave_set import Jump, WaveSet
from wavecheck.backends.amdgpu.processors import Processor
from wavecheck.backends.errors import InputError, Place
from wavecheck.backends.jit.tiers import Profile
from wavecheck.backends.mc.objects import Binding, ObjectFile, Symbol
from wavecheck.backends.simt.buffers import Buffers
from wavecheck.backends.simt.program import Settings

_UNDEFINED_BASE, _UNDEFINED_STRIDE = 0x5800_0000_0000, 1 << 32


class Loaded:
    """An undefined symbol is an error only for the kernel that gets to it."""

    def __init__(self, file: ObjectFile, processor: Processor) -> None:
        self.file, self.processor = file, processor
        self._undefined: dict[int, str] = {}
        self.image = load_image(file, layout.IMAGE_BASE, self._resolve)
        self.code = Code(processor, self.image)
        self.profiles: dict[KernelPremises, Profile[AmdgpuKernel]] = {}

    def code_for(self, descriptor: KernelDescriptor) -> Code:
        """The kernels of one file may differ in their wave size."""
        wave_size = 32 if descriptor.wavefront_size32 and self.processor.has("wave32") else 64
        if wave_size == self.processor.wave_size:
            return self.code
        return Code(replace(self.processor, wave_size=wave_size), self.image)

    def _resolve(self, symbol: Symbol) -> int | None:
        provided = driver_symbols(self.processor).get(symbol.name)
        if provided is not None or symbol.defined or symbol.binding == Binding.WEAK:
            return provided
        address = _UNDEFINED_BASE + len(self._undefined) * _UNDEFINED_STRIDE
        self._undefined[address] = symbol.name
        return address

    def memory(self, settings: Settings) -> Buffers:
        """Global memory, with the program's sections in it."""
        memory = Buffers(watch=settings.watch)
        for segment in self.image.segments:
            data = np.frombuffer(segment.data, np.uint8)
            memory.add(f"section {segment.section.name}", data, segment.address, segment.writable)
        for address, name in self._undefined.items():
            memory.add(f"the undefined symbol '{name}'", np.empty(0, np.uint8), address)
        return memory

    def leave_code(self, messages: Messages, waves: WaveSet) -> Jump:
        if self._undefined.get(waves.pc) in LIBRARY:
            return call_library(self._undefined[waves.pc], messages, waves)
        if waves.pc in self._undefined:
            raise InputError(
                f"the kernel calls '{self._undefined[waves.pc]}', which is not defined", Place(self.file.path)
            )
        return leave_code(waves)
