"""A kernel as a subject of verification, under the amdhsa, mesa3d and plain triples."""

from copy import copy
from dataclasses import replace

import numpy as np

from wavecheck.backends.amdgpu.abi import launch
from wavecheck.backends.amdgpu.abi.implicit import DISPATCH, DISPATCH_ID, HIDDEN, QUEUE, inputs_used
from wavecheck.backends.amdgpu.abi.lds import LDS_POINTER
from wavecheck.backends.amdgpu.abi.run import NO_LIMIT, Run
from wavecheck.backends.amdgpu.abi.subject import AmdgpuSubject
from wavecheck.backends.amdgpu.abi.unit import Unit
from wavecheck.backends.amdgpu.assembler.descriptor import KernelDescriptor
from wavecheck.backends.amdgpu.machine.entry import Pointers, Waves, enter_kernel, group_info
from wavecheck.backends.errors import Unsupported
from wavecheck.backends.ir.model import Function, Scalar
from wavecheck.backends.ir.packing import to_bytes
from wavecheck.backends.ir.types import PointerType, align_up, leaves
from wavecheck.backends.simt.sparse import Array
from wavecheck.backends.trials import Setting, Space, Trials

_KERNARG_POINTER = "amdgcn.kernarg.segment.ptr"
_USER_SGPRS = {DISPATCH: "dispatch_ptr", QUEUE: "queue_ptr", DISPATCH_ID: "dispatch_id"}


class KernelSubject(AmdgpuSubject):
    private_room = range(0x8_0000, 0x8_4000)  # above any frame
    lds_limit = NO_LIMIT  # unless the launch would add nothing to what the kernel declares

    def __init__(self, unit: Unit, function: Function) -> None:
        if unit.system == "amdpal":
            raise Unsupported("kernels under the amdpal triple")
        super().__init__(unit, function)
        if unit.symbol(function) not in unit.kernels:
            raise Unsupported("the assembly has no descriptor for the kernel")
        self.kernel = unit.kernels[unit.symbol(function)]
        self.descriptor = self._completed_descriptor() if self.kernel.form == "config" else self.kernel.descriptor
        unsized = any(not unit.module.layout.size(each.value_type) for each in self.lds.offsets)
        if unit.system == "amdhsa" and not unsized and not self._is_given(LDS_POINTER):
            self.lds_limit = self.descriptor.group_segment_fixed_size
            self.setting = self._setting()
        # Tests pass private pointers to kernels, which ask for no scratch unless they own some. We grant it.
        if self._is_given(PointerType(5)):
            self.descriptor = copy(self.descriptor)
            self.descriptor.enable_private_segment = 1
        if self.kernel.form != "config":
            self.resources["scratch"] = self.descriptor.private_segment_fixed_size
        # The layout comes from the IR and not from the compiler's metadata, so that it is checked too.
        layout, start, end = unit.module.layout, 0 if unit.system else launch.LEGACY_HEADER_SIZE, 0
        self.offsets, self.kernarg = [], launch.KERNARG_ADDRESS
        for argument in function.arguments:
            type = argument.pointee if "byref" in argument.attributes and argument.pointee else argument.type
            stated = int(argument.attributes.get("align", 0)) if type is not argument.type else 0
            alignment = stated or layout.alignment(type)
            offset, self.kernarg = align_up(end, alignment), self.kernarg & -alignment
            self.offsets.append(start + offset)
            end = offset + layout.size(type)
        self.hidden_address = self.kernarg + start + align_up(end, 8 if unit.system == "amdhsa" else 4)

    def _setting(self) -> Setting:
        setting = super()._setting()
        return (
            setting if self.lds_limit == NO_LIMIT else replace(setting, local_room=range(setting.local_room.start, 0))
        )

    def _is_given(self, pointer: PointerType) -> bool:
        """Whether such a pointer can come from anything but the kernel's own objects."""
        instructions = self.reach.instructions
        made = [each for each in instructions if each.opcode in ("load", "inttoptr", "atomicrmw", "cmpxchg")]
        nulls = [operand for each in instructions for operand in each.operands if isinstance(operand, Scalar)]
        sources = (*self.function.arguments, *made, *self.reach.open_calls, *nulls)
        return any(pointer in leaves(each.type) for each in sources)

    def _completed_descriptor(self) -> KernelDescriptor:
        """`.AMDGPU.config` counts the user SGPRs and does not say which they are, so repeat LLVM's choice."""
        unit, descriptor = self.unit, copy(self.kernel.descriptor)
        if unit.processor.has("gfx90a-insts"):  # where the AGPRs start is left to the driver
            descriptor.granulated_accum_offset = max(self.resources.get("vgprs", 256) - 1, 0) // 4
        offered = {each for each in _USER_SGPRS if each != QUEUE or unit.passes_queue}
        allowed = {each for each in offered if each.waiver not in self.function.attributes}
        used = inputs_used(self.reach, unit.processor)
        needed = {each for each in offered if each.intrinsic in used}
        guesses = [needed, allowed] if unit.convention.infers_inputs else [allowed]
        has_arguments = bool(self.function.arguments or used & {HIDDEN.intrinsic, _KERNARG_POINTER})
        initializes = self.flat_scratch and not unit.processor.has("architected-flat-scratch")
        candidates = [
            {_USER_SGPRS[each] for each in guess} | kernarg | scratch
            for guess in guesses
            for kernarg in ([{"kernarg_segment_ptr"}] if has_arguments else [set[str](), {"kernarg_segment_ptr"}])
            for scratch in ([{"flat_scratch_init"}, set[str]()] if initializes else [set[str]()])
        ]
        fitting = [names for names in candidates if 2 * len(names) == descriptor.user_sgpr_count]
        if not fitting and not unit.processor.has("user-sgpr-init16-bug"):  # which pads the count
            raise Unsupported("the kernel's user SGPRs cannot be told from their count")
        descriptor.user_sgpr_enables = 0
        for name in (fitting or candidates)[0]:
            setattr(descriptor, f"user_sgpr_{name}", 1)
        return descriptor

    def prepare(self, trials: Trials) -> None:
        unit, contents = self.unit, trials.contents[Space.GLOBAL]
        launch.preset_launch(trials, self.hidden_address, self.kernarg)
        if not unit.system:
            contents.preset(self.kernarg, launch.legacy_header(trials))
        leaders = np.searchsorted(trials.trial, np.arange(trials.trial_count))
        for argument, offset, value in zip(self.function.arguments, self.offsets, trials.arguments, strict=True):
            if "byref" in argument.attributes:
                value[0] = np.full_like(value[0], self.kernarg + offset)
            else:
                data = to_bytes(unit.module.layout, argument.type, [leaf[leaders] for leaf in value], len(leaders))
                contents.preset(self.kernarg + offset, data)

    def launch_value(self, trials: Trials, intrinsic: str) -> Array | int | None:
        if intrinsic == _KERNARG_POINTER:
            return self.kernarg if self.descriptor.user_sgpr_kernarg_segment_ptr else None
        if intrinsic == "amdgcn.groupstaticsize":  # which other systems leave to their linker
            return self.lds.size if self.unit.system == "amdhsa" else None
        return super().launch_value(trials, intrinsic)

    def enter(self, run: Run) -> int:
        trials, run.lds_size = run.trials, self.lds_limit
        run.frame_size = NO_LIMIT if self.descriptor.uses_dynamic_stack else self.frame_size
        waves_in_group = -(-trials.group_size.prod(axis=0)[run.trial_ids] // run.wave_size)
        waves = Waves(
            list(trials.group_id[:, run.trial_ids]),
            [run.spread(ids) for ids in trials.local_id],
            run.active,
            group_info(run.wave_in_group, waves_in_group),
        )
        pointers = Pointers(self.kernarg, launch.DISPATCH_ADDRESS, launch.QUEUE_ADDRESS, launch.DISPATCH_NUMBER)
        return enter_kernel(run.batch, self.descriptor, self.kernel.entry, pointers, waves)
