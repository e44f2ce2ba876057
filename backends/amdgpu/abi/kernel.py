"""A kernel as a subject of verification."""

from copy import copy
from typing import Self

import numpy as np

from wavecheck.backends.amdgpu.abi import driver, launch
from wavecheck.backends.amdgpu.abi.claims import WRONG_METADATA
from wavecheck.backends.amdgpu.abi.entry_point import EntryPointSubject
from wavecheck.backends.amdgpu.abi.implicit import HIDDEN, KERNARG_POINTER, KERNEL_ID
from wavecheck.backends.amdgpu.abi.kernarg import Kernarg
from wavecheck.backends.amdgpu.abi.resources import FALSE_CLAIM, ResourceAccounts
from wavecheck.backends.amdgpu.abi.run import TrialRun
from wavecheck.backends.amdgpu.machine.entry import LaunchPointers, Waves, enter_kernel, group_info
from wavecheck.backends.errors import Unsupported
from wavecheck.backends.ir.evaluator.descriptors import FAT_POINTER
from wavecheck.backends.ir.model import Function, Scalar, Undefined
from wavecheck.backends.ir.packing import to_bytes
from wavecheck.backends.ir.types import PointerType, leaves
from wavecheck.backends.simt.sparse import Array
from wavecheck.backends.trials import Space, Trials, WrongCode


class KernelSubject(EntryPointSubject):
    def __init__(self, usage: ResourceAccounts, function: Function) -> None:
        if any(PointerType(FAT_POINTER) in leaves(each.type) for each in function.arguments):
            raise Unsupported("a kernel argument in address space 7")
        super().__init__(usage, function)
        unit, self.kernarg = self.unit, Kernarg(self.unit, function)
        self.hidden_address = self.kernarg.address + self.kernarg.hidden_offset
        kernel = unit.kernels.get(unit.symbol(function))
        if kernel and kernel.form != "config":
            self.descriptor, self.entry = copy(kernel.descriptor), kernel.entry
            self.resources["scratch"] = self.descriptor.private_segment_fixed_size
            self._require_true_description()
        elif unit.system == "amdhsa":
            raise WrongCode("the assembly has no descriptor for the kernel")
        else:
            self.descriptor, self.entry = driver.programmed_descriptor(usage, function), unit.extent(function).start
        # Tests pass private pointers to kernels, which ask for no scratch unless they own some. We grant it.
        self.descriptor.enable_private_segment |= self._is_given(PointerType(5)) or any(
            isinstance(operand, Undefined) and operand.type == PointerType(5)
            for each in self.reach.instructions
            for operand in each.operands
        )

    def _require_true_description(self) -> None:
        unit, figures = self.unit, self.unit.figures(self.function)
        for comment, field in driver.COMMENTED_FIELDS.items():
            actual = getattr(self.descriptor, field)
            is_absent = comment == "IeeeMode" and not unit.processor.has("ieee-mode")
            if figures.get(comment, actual) != actual and not is_absent:
                raise WrongCode(
                    FALSE_CLAIM, f"the comment {comment} says {figures[comment]}, and the descriptor {actual}"
                )
        if unit.system == "amdhsa" and ".end_amdgpu_metadata" in unit.build.assembly:
            if not (entry := self.usage.claims.hsa_metadata.get(unit.symbol(self.function))):
                raise WrongCode(WRONG_METADATA, "it does not list the kernel")
            is_promised = unit.code_object >= 5 and HIDDEN.waiver not in self.function.attributes
            is_promised &= "amdgpu-implicitarg-num-bytes" not in self.function.attributes
            is_read = HIDDEN.intrinsic in self.reach.intrinsics and not unit.convention.infers_inputs
            self.kernarg.require_true_metadata(entry, reads_hidden=is_promised and is_read)

    def variants(self) -> dict[str, Self]:
        """From LLVM 20 on, a kernel starts with code that loads the arguments which older firmware does not preload."""
        found = super().variants()
        if self.descriptor.user_sgpr_kernarg_preload_length and self.unit.convention.loads_what_is_not_preloaded:
            other = found[f"{self.unit.processor.name} with no preloading"] = copy(self)
            other.descriptor = copy(self.descriptor)
            other.descriptor.user_sgpr_kernarg_preload_length = 0
        return found

    def prepare(self, trials: Trials) -> None:
        unit, contents, start = self.unit, trials.contents[Space.GLOBAL], self.kernarg.address
        launch.preset_launch(trials, self.hidden_address, start)
        if not unit.system:
            contents.preset(start, launch.legacy_header(trials))
        leaders = np.searchsorted(trials.trial, np.arange(trials.trial_count))
        for (argument, offset, _, _), value in zip(self.kernarg.slots, trials.arguments, strict=True):
            if "byref" in argument.attributes:
                value[0] = np.full_like(value[0], start + offset)
            else:
                data = to_bytes(unit.module.layout, argument.type, [leaf[leaders] for leaf in value], len(leaders))
                contents.preset(start + offset, data)

    def launch_value(self, trials: Trials, intrinsic: str) -> Array | int | None:
        if intrinsic == KERNARG_POINTER:
            return self.kernarg.address if self.descriptor.user_sgpr_kernarg_segment_ptr else None
        if intrinsic == "amdgcn.groupstaticsize":  # which other systems leave to their linker
            return self.lds.size if self.unit.system in ("amdhsa", "amdpal") else None
        if intrinsic == KERNEL_ID.intrinsic:
            match self.function.metadata.get(f"llvm.{intrinsic}"):
                case [Scalar(bits=number)]:
                    return number
            raise Unsupported("a kernel that has no LDS kernel id")
        value = launch.architected_value(self.unit.processor, trials, intrinsic)
        return super().launch_value(trials, intrinsic) if value is None else value

    def enter(self, run: TrialRun) -> int:
        trials, run.batch.keeps_registers = run.trials, False
        waves_in_group = -(-trials.group_size.prod(axis=0)[run.trial_ids] // run.wave_size)
        waves = Waves(
            list(trials.group_id[:, run.trial_ids]),
            [run.spread(ids) for ids in trials.local_id],
            run.active,
            group_info(run.wave_in_group, waves_in_group),
        )
        pointers = LaunchPointers(
            self.kernarg.address, launch.DISPATCH_ADDRESS, launch.QUEUE_ADDRESS, launch.DISPATCH_NUMBER
        )
        entry = enter_kernel(run.batch, self.descriptor, self.entry, pointers, waves)
        if self.unit.system == "amdpal":
            driver.place_information_table(run, self.function)
        return entry
