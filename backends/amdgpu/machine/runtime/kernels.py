"""Launches a kernel as its descriptor and metadata ask."""

from collections.abc import Mapping, Sequence
from math import prod
from typing import Any

import numpy as np

from wavecheck.backends.amdgpu.assembler.code_object import Kernel
from wavecheck.backends.amdgpu.isa.model import SCC
from wavecheck.backends.amdgpu.machine import entry
from wavecheck.backends.amdgpu.machine.batch import Batch
from wavecheck.backends.amdgpu.machine.runtime.dispatch import AmdgpuDispatch
from wavecheck.backends.amdgpu.machine.runtime.loaded import Loaded
from wavecheck.backends.amdgpu.machine.runtime.printing import HOSTCALL_ADDRESSES, Hostcalls
from wavecheck.backends.amdgpu.machine.runtime.signature import (
    MAX_KERNARG_BYTES,
    Signature,
    implied_signature,
    stated_signature,
)
from wavecheck.backends.errors import InputError, Place, Unsupported
from wavecheck.backends.integers import align_up
from wavecheck.backends.simt.buffers import Buffers
from wavecheck.backends.simt.dispatch import BATCH_LANES
from wavecheck.backends.simt.program import Argument, Dimensions, Settings, with_structures

_KERNARG_ADDRESS, _DISPATCH_ADDRESS, _QUEUE_ADDRESS = 0x4000_0000_0000, 0x4100_0000_0000, 0x4200_0000_0000
_PRINTF_ADDRESS = 0x4400_0000_0000
_KERNARG_GRANULE = 64  # compilers widen loads of arguments


class KernelDispatch(AmdgpuDispatch):
    def __init__(
        self,
        loaded: Loaded,
        kernel: Kernel,
        metadata: Mapping[str, Any] | None,
        stack_bytes: int,
        grid: Dimensions,
        block: Dimensions,
        args: Sequence[Argument],
        settings: Settings,
    ) -> None:
        if kernel.form == "config":
            message = "a kernel needs a descriptor to be launched: compile it for amdgcn-amd-amdhsa"
            raise Unsupported(message, Place(loaded.file.path))
        if settings.registers or settings.residue:
            raise InputError("initial registers and the residue report are for bare programs, which have no descriptor")
        descriptor, memory = kernel.descriptor, loaded.memory(settings)
        args = with_structures(args, memory.address_of, 8)
        signature = _signature(kernel, metadata, args)
        _check_block(signature, metadata or {}, block)
        super().__init__(loaded, loaded.code_for(descriptor), grid, block, memory, settings)
        self.title, self._kernel = f"kernel {kernel.name}", kernel
        kernarg, self.lds_size = signature.pack(args, memory.address_of, kernel.lds_size + settings.shared_bytes)
        dynamic_stack = descriptor.uses_dynamic_stack or (metadata or {}).get(".uses_dynamic_stack")
        self.scratch_size = descriptor.private_segment_fixed_size + stack_bytes * bool(dynamic_stack)
        _add_hidden_arguments(kernarg, signature, self, self.lds_size - kernel.lds_size)
        _map_records(memory, kernel, self, kernarg)
        self._hostcalls = []
        if any(each.kind == "hidden_hostcall_buffer" for each in signature.hidden or ()):
            waves = min(self.group_count * self.waves_in_group, BATCH_LANES // self.wave_size)
            self._hostcalls, self.has_host = [Hostcalls(memory, self.messages, waves)], True

    def enter(self, batch: Batch, waves: entry.Waves) -> int:
        batch.set(SCC, False)  # it is part of STATUS, which is made afresh for each wave
        batch.checkers += self._hostcalls
        pointers = entry.LaunchPointers(_KERNARG_ADDRESS, _DISPATCH_ADDRESS, _QUEUE_ADDRESS)
        return entry.enter_kernel(batch, self._kernel.descriptor, self._kernel.entry, pointers, waves)


def _map_records(memory: Buffers, kernel: Kernel, launch: AmdgpuDispatch, kernarg: bytearray) -> None:
    size = max(len(kernarg), min(kernel.descriptor.kernarg_size, MAX_KERNARG_BYTES))
    arguments = kernarg.ljust(align_up(size + 1, _KERNARG_GRANULE), b"\xa5")
    packet = entry.dispatch_packet(
        launch.grid, launch.block, launch.scratch_size, launch.lds_size, kernel.address, _KERNARG_ADDRESS
    )
    for name, data, address in (
        ("the kernel arguments", bytes(arguments), _KERNARG_ADDRESS),
        ("the dispatch packet", packet, _DISPATCH_ADDRESS),
        ("the queue", entry.queue_structure(), _QUEUE_ADDRESS),
    ):
        memory.add(name, np.frombuffer(data, np.uint8), address, writable=False)


def _signature(kernel: Kernel, metadata: Mapping[str, Any] | None, args: Sequence[Argument]) -> Signature:
    signature = implied_signature(kernel.name, args) if metadata is None else stated_signature(kernel.name, metadata)
    signature.check(args)
    stated = kernel.descriptor.kernarg_size
    if (
        metadata is None
        and stated
        and not (signature.size <= stated <= align_up(signature.size, 8) or _has_hidden(signature, stated))
    ):
        raise InputError(f"kernel {kernel.name} takes {stated} bytes of arguments, and these make {signature.size}")
    return signature


def _has_hidden(signature: Signature, stated: int) -> bool:
    return stated - align_up(signature.size, 8) in entry.HIDDEN_SIZES


def _check_block(signature: Signature, metadata: Mapping[str, Any], block: Dimensions) -> None:
    required, most = metadata.get(".reqd_workgroup_size"), metadata.get(".max_flat_workgroup_size")
    if isinstance(required, list) and any(required) and tuple(required) != block:
        raise signature.refuse(f"the kernel was compiled for a block of {tuple(required)}, not {block}")
    if isinstance(most, int) and prod(block) > most:
        raise signature.refuse(f"the kernel was compiled for at most {most} work-items in a block, not {prod(block)}")


def _add_hidden_arguments(kernarg: bytearray, signature: Signature, launch: AmdgpuDispatch, dynamic_lds: int) -> None:
    shape = launch.grid, launch.block, _QUEUE_ADDRESS, dynamic_lds
    if signature.hidden is None:
        kernarg += bytes(-len(kernarg) % 8) + entry.hidden_block(*shape)
        return
    values = entry.hidden_arguments(*shape) | {"hidden_hostcall_buffer": HOSTCALL_ADDRESSES.start}
    values["hidden_printf_buffer"] = launch.memory.add(
        "OpenCL's printf buffer, which is not supported", np.empty(0), _PRINTF_ADDRESS
    )
    for each in signature.hidden:
        value = values.get(each.kind, 0) % (1 << 8 * each.size)
        kernarg[each.offset : each.offset + each.size] = value.to_bytes(each.size, "little")
