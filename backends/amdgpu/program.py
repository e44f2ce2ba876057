"""AMDGPU programs, for `wavecheck run` and `harness.load`."""

from collections.abc import Mapping, Sequence
from functools import cached_property
from typing import Any

import numpy as np

from wavecheck.backends.amdgpu.assembler.code_object import find_kernels, kernel_metadata, open_code_object
from wavecheck.backends.amdgpu.hazards.check import find_hazard
from wavecheck.backends.amdgpu.machine.runtime.bare import BareDispatch
from wavecheck.backends.amdgpu.machine.runtime.kernels import KernelDispatch
from wavecheck.backends.amdgpu.machine.runtime.loaded import Loaded
from wavecheck.backends.amdgpu.machine.runtime.signature import stated_signature
from wavecheck.backends.amdgpu.processors import Processor
from wavecheck.backends.errors import InputError, Place
from wavecheck.backends.mc.objects import SymbolType
from wavecheck.backends.simt.faults import Fault
from wavecheck.backends.simt.masks import Array
from wavecheck.backends.simt.program import Argument, Dimensions, Outcome, Settings, Source

MAX_VGPRS = 256
DYNAMIC_STACK = 1 << 14  # bytes for recursion and dynamic allocas, beyond the fixed frame


class AmdgpuProgram:
    """The kernels of a code object; if it has none, a bare program that starts at its first instruction."""

    def __init__(self, loaded: Loaded, vgprs: int | None, stack_bytes: int) -> None:
        self._loaded, self._vgprs, self._stack_bytes = loaded, vgprs, stack_bytes
        self.warnings = loaded.file.warnings
        self._kernels = find_kernels(loaded.file, loaded.image)
        self._checked: set[int] = set()  # entry points that lead to no hazard

    @property
    def kernels(self) -> Sequence[str]:
        return list(self._kernels)

    @property
    def state(self) -> Sequence[Array]:
        return [np.frombuffer(each.data, np.uint8) for each in self._loaded.image.segments if each.writable]

    def variables(self) -> Mapping[str, Array]:
        image, found = self._loaded.image, {}
        for name, symbol in image.symbols.items():
            segment = image.segment_at(image.addresses[name])
            if segment and symbol.type == SymbolType.OBJECT and not name.endswith(".kd"):
                found[name] = np.frombuffer(segment.data, np.uint8)[image.addresses[name] - segment.address :][
                    : symbol.size
                ]
        return found

    @cached_property
    def _metadata(self) -> Mapping[str, Mapping[str, Any]]:
        return kernel_metadata(self._loaded.file)

    def parameter_names(self, name: str | None) -> Sequence[str]:
        if name is None:
            return ()
        return [each.name for each in stated_signature(name, self._metadata.get(name, {})).explicit]

    def launch(
        self, name: str | None, grid: Dimensions, block: Dimensions, args: Sequence[Argument], settings: Settings
    ) -> Outcome:
        if name is None:
            if args:
                raise InputError(
                    "the file has no kernel, and a bare program takes no arguments", Place(self._loaded.file.path)
                )
            for segment in [each for each in self._loaded.image.segments if each.executable][:1]:
                self._require_no_hazard(self._loaded.processor, segment.address)
            return BareDispatch(self._loaded, self._vgprs, grid, block, settings).launch()
        if self._vgprs:
            raise InputError("a kernel has the VGPRs that its descriptor asks for; `vgprs` is for bare programs")
        kernel, metadata = self._kernels[name], self._metadata.get(name)
        self._require_no_hazard(self._loaded.code_for(kernel.descriptor).processor, kernel.entry)
        return KernelDispatch(self._loaded, kernel, metadata, self._stack_bytes, grid, block, args, settings).launch()

    def _require_no_hazard(self, processor: Processor, entry: int) -> None:
        image = self._loaded.image
        if entry not in self._checked and (found := find_hazard(processor, image, entry, is_compiled=False)):
            message = "\n  ".join([found.rule, *found.lines])
            raise Fault(found.kind, message, address=found.address, place=image.place_of(found.address))
        self._checked.add(entry)


def load(
    sources: Sequence[Source], mcpu: str, mattr: str, vgprs: int | None = None, stack_bytes: int = DYNAMIC_STACK
) -> AmdgpuProgram:
    if len(sources) > 1:
        raise InputError("an AMDGPU program is one file: link the others into it", Place(sources[1].path))
    if vgprs is not None and not 1 <= vgprs <= MAX_VGPRS:
        raise InputError(f"a wave has from 1 to {MAX_VGPRS} VGPRs, not {vgprs}")
    return AmdgpuProgram(
        Loaded(*open_code_object(sources[0].data, sources[0].path, mcpu or None, mattr)), vgprs, stack_bytes
    )
