"""Where a kernel's arguments lie, by the IR alone, and whether its metadata tells the runtime the same."""

from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple

from wavecheck.backends.amdgpu.abi import launch
from wavecheck.backends.amdgpu.abi.claims import WRONG_METADATA
from wavecheck.backends.amdgpu.abi.unit import TranslationUnit
from wavecheck.backends.amdgpu.occupancy_requests import request_of
from wavecheck.backends.integers import align_up
from wavecheck.backends.ir.model import Argument, Function, Scalar
from wavecheck.backends.ir.types import PointerType
from wavecheck.backends.trials import WrongCode

_SPACES = {0: "generic", 1: "global", 2: "region", 3: "local", 4: "constant", 5: "private"}
_OPENCL_KINDS = ("image", "sampler", "queue", "pipe")  # which go by the source's type names

# The offset and size of each hidden argument, from the code object tables of AMDGPUUsage.rst.
_HIDDEN_V4 = {
    **{f"global_offset_{axis}": (8 * index, 8) for index, axis in enumerate("xyz")},
    "printf_buffer": (24, 8),
    "hostcall_buffer": (24, 8),
    "default_queue": (32, 8),
    "completion_action": (40, 8),
    "multigrid_sync_arg": (48, 8),
}
_HIDDEN_V5 = {
    **{
        f"{name}_{axis}": (start + size * index, size)
        for name, start, size in (
            ("block_count", 0, 4),
            ("group_size", 12, 2),
            ("remainder", 18, 2),
            ("global_offset", 40, 8),
        )
        for index, axis in enumerate("xyz")
    },
    "grid_dims": (64, 2),
    "printf_buffer": (72, 8),
    "hostcall_buffer": (80, 8),
    "multigrid_sync_arg": (88, 8),
    "heap_v1": (96, 8),
    "default_queue": (104, 8),
    "completion_action": (112, 8),
    "dynamic_lds_size": (120, 4),
    "private_base": (192, 4),
    "shared_base": (196, 4),
    "queue_ptr": (200, 8),
}


class KernargSlot(NamedTuple):
    argument: Argument
    offset: int
    size: int
    alignment: int

    @property
    def is_hidden(self) -> bool:
        """LLVM turns a hidden argument that it preloads into a parameter."""
        return "amdgpu-hidden-argument" in self.argument.attributes


class Kernarg:
    """The segment of a kernel's arguments."""

    def __init__(self, unit: TranslationUnit, function: Function) -> None:
        layout, start, end = unit.module.layout, 0 if unit.system else launch.LEGACY_HEADER_SIZE, 0
        self.unit, self.function, self.slots = unit, function, list[KernargSlot]()
        hidden_start = None
        for argument in function.arguments:
            type = argument.pointee if "byref" in argument.attributes and argument.pointee else argument.type
            stated = int(argument.attributes.get("align", 0)) if type is not argument.type else 0
            slot = KernargSlot(argument, 0, layout.size(type), stated or layout.alignment(type))
            if slot.is_hidden and hidden_start is None:
                end = hidden_start = self._hidden_start(end)
            self.slots.append(slot._replace(offset=start + align_up(end, slot.alignment)))
            end = align_up(end, slot.alignment) + slot.size
        self.alignment = max((slot.alignment for slot in self.slots), default=1)
        self.address = launch.KERNARG_ADDRESS & -self.alignment
        self.hidden_offset = start + (self._hidden_start(end) if hidden_start is None else hidden_start)

    def _hidden_start(self, end: int) -> int:
        return align_up(end, 8 if self.unit.system == "amdhsa" else 4)

    def require_true_metadata(self, entry: Mapping[str, Any], *, reads_hidden: bool) -> None:
        for complaint in self._complaints(entry, reads_hidden=reads_hidden):
            raise WrongCode(WRONG_METADATA, complaint)

    def _complaints(self, entry: Mapping[str, Any], *, reads_hidden: bool) -> Iterator[str]:
        listed = entry.get(".args", [])
        explicit = [each for each in listed if not each[".value_kind"].startswith("hidden_")]
        slots = [slot for slot in self.slots if not slot.is_hidden]
        if len(explicit) != len(slots):
            yield f"it lists {len(explicit)} arguments, and the IR has {len(slots)}"
        for number, (slot, stated) in enumerate(zip(slots, explicit, strict=True), 1):
            yield from _disagreements(stated, _description(slot, stated), f" of argument {number}")
        hidden = _HIDDEN_V5 if self.unit.code_object >= 5 else _HIDDEN_V4
        for stated in listed:
            if place := hidden.get(stated[".value_kind"].removeprefix("hidden_")):
                right = {".offset": self.hidden_offset + place[0], ".size": place[1]}
                yield from _disagreements(stated, right, f" of {stated['.value_kind']}")
        ends = [each[".offset"] + each[".size"] for each in listed] + [self.hidden_offset + 1] * reads_hidden
        if (asked := self.function.attributes.get("amdgpu-implicitarg-num-bytes", "")).isdecimal():
            ends = [min(end, self.hidden_offset + int(asked)) for end in ends]  # LLVM lists those beyond it too
        descriptor = self.unit.kernels[self.unit.symbol(self.function)].descriptor
        for name, stated, least in (
            (".kernarg_segment_size", entry[".kernarg_segment_size"], max(ends, default=0)),
            (".kernarg_segment_align", entry[".kernarg_segment_align"], self.alignment),
            (
                ".amdhsa_kernarg_size",
                descriptor.kernarg_size or max(ends, default=0),
                max(ends, default=0),
            ),  # 0: unsaid
        ):
            if stated < least:
                yield f"{name} is {stated}, and the arguments need {least}"
        yield from _disagreements(entry, self._launch_limits(), "")

    def _launch_limits(self) -> dict[str, Any]:
        processor, required = self.unit.processor, self.function.metadata.get("reqd_work_group_size")
        limits: dict[str, Any] = {".wavefront_size": processor.wave_size}
        if isinstance(required, list) and len(required) == 3:
            return limits | {".reqd_workgroup_size": [each.bits for each in required if isinstance(each, Scalar)]}
        return limits | {".max_flat_workgroup_size": request_of(self.function, processor).group_sizes[1]}


def _description(slot: KernargSlot, stated: Mapping[str, Any]) -> dict[str, Any]:
    right: dict[str, Any] = {".offset": slot.offset, ".size": slot.size}
    type = slot.argument.pointee if "byref" in slot.argument.attributes else slot.argument.type
    if stated[".value_kind"] in _OPENCL_KINDS:
        return right
    if not isinstance(type, PointerType):
        return right | {".value_kind": "by_value"}
    right[".value_kind"] = "dynamic_shared_pointer" if type.space == 3 else "global_buffer"
    return right | ({".address_space": _SPACES[type.space]} if type.space in _SPACES else {})


def _disagreements(stated: Mapping[str, Any], right: Mapping[str, Any], owner: str) -> Iterator[str]:
    return (
        f"{key}{owner} is {stated.get(key)}, and the IR needs {right[key]}"
        for key in right
        if stated.get(key) != right[key]
    )
