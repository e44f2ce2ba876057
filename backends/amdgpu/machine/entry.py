"""What the command processor prepares for a kernel: its registers, dispatch packet, queue and hidden arguments."""

import struct
from collections.abc import Sequence
from functools import lru_cache
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from wavecheck.backends.amdgpu.assembler.descriptor import KernelDescriptor
from wavecheck.backends.amdgpu.isa.model import EXEC, TTMP
from wavecheck.backends.amdgpu.machine import layout
from wavecheck.backends.amdgpu.machine.batch import Batch
from wavecheck.backends.amdgpu.machine.mode import initial_mode
from wavecheck.backends.amdgpu.machine.registers import VGPR, Budget, flat_scratch, uniform
from wavecheck.backends.amdgpu.processors import Processor
from wavecheck.backends.simt import masks
from wavecheck.backends.simt.masks import Array
from wavecheck.backends.simt.program import Dimensions

PRELOAD_PROLOGUE_SIZE = 256  # firmware that preloads arguments skips this many bytes
HIDDEN_SIZES = (56, 256)  # bytes of hidden arguments, up to code object v4 and from v5


class LaunchPointers(NamedTuple):
    """Named as the descriptor's user SGPRs are."""

    kernarg_segment_ptr: int
    dispatch_ptr: int
    queue_ptr: int
    dispatch_id: int = 0


class Waves(NamedTuple):
    """Where each wave of a batch stands in the grid."""

    group_ids: Sequence[ArrayLike]  # x, y, z: each `[wave]`
    item_ids: Sequence[Array]  # x, y, z: each uint32, broadcasting to `[wave, lane]`
    active: Array  # bool, broadcasting to `[wave, lane]`, with all its lanes
    group_info: ArrayLike  # `[wave]`: see `group_info`


def group_info(wave_in_group: Array, waves_in_group: Array | int) -> Array:
    """The system SGPR that gives a work-group's size in waves and marks its first."""
    return np.asarray((wave_in_group == 0).astype(np.int64) << 31 | wave_in_group << 6 | waves_in_group)


def place_waves(group_ids: Sequence[Array], block: Dimensions, wave_size: int) -> Waves:
    """The waves of work-groups that all have one size. `group_ids` are `[group]`."""
    items, active, info = _place_items(block, wave_size, len(group_ids[0]))
    return Waves([each.repeat(len(info) // len(each)) if each.any() else 0 for each in group_ids], items, active, info)


@lru_cache(maxsize=4)
def _place_items(block: Dimensions, wave_size: int, groups: int) -> tuple[list[Array], Array, Array]:
    """Batch after batch has the same."""
    size = block[0] * block[1] * block[2]
    waves = -(-size // wave_size)
    items = np.arange(waves * wave_size, dtype=np.uint32).reshape(waves, wave_size)

    def for_all_groups(values: Array) -> Array:
        return values[:1] if (values == values[:1]).all() else np.tile(values, (groups, 1))

    ids = (items % block[0], items // block[0] % block[1], items // (block[0] * block[1]) % block[2])
    return (
        [for_all_groups(each) if extent > 1 else uniform(0) for each, extent in zip(ids, block, strict=True)],
        for_all_groups(items < size),
        np.tile(group_info(np.arange(waves), waves), groups),
    )


def register_budget(processor: Processor, descriptor: KernelDescriptor) -> Budget:
    unified = processor.has("gfx90a-insts")
    vgprs = (descriptor.granulated_workitem_vgpr_count + 1) * processor.vgpr_encoding_granule
    sgprs = (descriptor.granulated_wavefront_sgpr_count + 1) * 8 if processor.sgpr_file else processor.addressable_sgprs
    if not unified:
        return Budget(sgprs, vgprs, vgprs)
    first_agpr = (descriptor.granulated_accum_offset + 1) * 4
    return Budget(sgprs, min(first_agpr, vgprs), max(vgprs - first_agpr, 0))


def enter_kernel(batch: Batch, descriptor: KernelDescriptor, entry: int, pointers: LaunchPointers, waves: Waves) -> int:
    """Set a batch's registers, MODE and budget for a kernel, and return the address at which to run it."""
    processor = batch.processor
    batch.mode, batch.budget = initial_mode(descriptor), register_budget(processor, descriptor)
    batch.set(EXEC, masks.pack(waves.active), processor.wave_size // 32)
    _set_item_ids(batch, waves.item_ids[: descriptor.system_vgpr_workitem_id + 1])
    first_preloaded = _set_user_sgprs(batch, descriptor, pointers)
    preloaded = descriptor.user_sgpr_kernarg_preload_length if processor.has("kernarg-preload") else 0
    if preloaded:
        address = pointers.kernarg_segment_ptr + 4 * descriptor.user_sgpr_kernarg_preload_offset
        words = batch.memory.load(batch.trial_ids, uniform(address, np.uint64), 4, preloaded)
        batch.registers.update(enumerate(words, first_preloaded))

    architected = processor.has("architected-flat-scratch")
    if architected and descriptor.enable_private_segment:
        batch.set(flat_scratch(processor), layout.WAVE_SCRATCH, 2)
    enables = [getattr(descriptor, f"system_sgpr_workgroup_id_{axis}") for axis in "xyz"]
    group_ids = list(zip(enables, waves.group_ids, strict=True))
    if processor.has("architected-sgprs"):
        x, y, z = waves.group_ids
        set_architected_sgprs(batch, (x, y, z if enables[2] else 0), np.asarray(waves.group_info) >> 6 & 0x1F)
        group_ids = []
    system_sgprs = (
        *group_ids,
        (descriptor.system_sgpr_workgroup_info, waves.group_info),
        (descriptor.enable_private_segment and not architected, layout.SCRATCH_WAVE_OFFSET),
    )
    for register, value in enumerate((value for enabled, value in system_sgprs if enabled), descriptor.user_sgpr_count):
        batch.set(register, value)
    return entry + PRELOAD_PROLOGUE_SIZE * bool(preloaded)


def set_architected_sgprs(batch: Batch, group_ids: Sequence[ArrayLike], wave_in_group: Array) -> None:
    """From gfx12 on, a wave finds its place in the trap handler's registers (as in LLVM's SIISelLowering.cpp)."""
    x, y, z = (np.asarray(each, np.int64) for each in group_ids)
    batch.set(TTMP + 7, y & 0xFFFF | (z & 0xFFFF) << 16)
    batch.set(TTMP + 8, wave_in_group << 25 | 1 << 30)  # and that ttmp7 is valid
    batch.set(TTMP + 9, x)


def _set_item_ids(batch: Batch, ids: Sequence[Array]) -> None:
    if batch.processor.has("packed-tid"):
        ids = [sum((each << 10 * axis for axis, each in enumerate(ids[1:], 1)), ids[0])]
    for register, each in enumerate(ids, VGPR):
        batch.set(register, each)


def _set_user_sgprs(batch: Batch, descriptor: KernelDescriptor, pointers: LaunchPointers) -> int:
    """Returns how many were set."""
    size, buffer = (
        descriptor.private_segment_fixed_size,
        layout.scratch_descriptor(batch.processor, layout.SCRATCH_BASE),
    )
    values = pointers._asdict() | {
        "private_segment_buffer": sum(word << 32 * index for index, word in enumerate(buffer)),
        "flat_scratch_init": flat_scratch_init(batch.processor, size),
        "private_segment_size": size,
    }
    words = [
        values[name] >> 32 * word & 0xFFFF_FFFF for name, count in descriptor.user_sgprs() for word in range(count)
    ]
    batch.registers.update(enumerate(map(uniform, words)))
    return len(words)


def flat_scratch_init(processor: Processor, size: int) -> int:
    """The pair of user SGPRs from which code sets FLAT_SCRATCH."""
    is_pointer = processor.has("flat-scratch-is-pointer")
    return layout.SCRATCH_BASE if is_pointer else size << 32 | layout.SCRATCH_BASE & 0xFFFF_FFFF


def driver_symbols(processor: Processor) -> dict[str, int]:
    """The undefined symbols through which code for the plain and mesa3d triples finds its scratch."""
    words = layout.scratch_descriptor(processor, layout.SCRATCH_BASE)
    return {"SCRATCH_RSRC_DWORD0": words[0], "SCRATCH_RSRC_DWORD1": words[1]}


def grid_dimensions(grid: Dimensions, block: Dimensions) -> int:
    return max((axis + 1 for axis in range(3) if grid[axis] * block[axis] > 1), default=1)


def dispatch_packet(
    grid: Dimensions, block: Dimensions, scratch_size: int, lds_size: int, kernel_object: int, kernarg: int
) -> bytes:
    """An HSA kernel dispatch packet. `grid` counts work-groups."""
    items = [groups * size for groups, size in zip(grid, block, strict=True)]
    header, setup = 2, grid_dimensions(grid, block)
    return struct.pack("<5H2x5I2Q16x", header, setup, *block, *items, scratch_size, lds_size, kernel_object, kernarg)


def queue_structure() -> bytes:
    """An amd_queue_t, of which code reads just the apertures."""
    return struct.pack("<64x2I184x", layout.SHARED_APERTURE >> 32, layout.PRIVATE_APERTURE >> 32)


def hidden_arguments(grid: Dimensions, block: Dimensions, queue: int, dynamic_lds: int = 0) -> dict[str, int]:
    """By the metadata's `.value_kind`. All others, such as global offsets and remainders, are zero."""
    values = {
        "hidden_grid_dims": grid_dimensions(grid, block),
        "hidden_dynamic_lds_size": dynamic_lds,
        "hidden_private_base": layout.PRIVATE_APERTURE >> 32,
        "hidden_shared_base": layout.SHARED_APERTURE >> 32,
        "hidden_queue_ptr": queue,
    }
    for axis, groups, size in zip("xyz", grid, block, strict=True):
        values |= {f"hidden_block_count_{axis}": groups, f"hidden_group_size_{axis}": size}
    return values


def hidden_block(grid: Dimensions, block: Dimensions, queue: int, dynamic_lds: int = 0) -> bytes:
    """All 256 bytes of hidden arguments, as code objects v5 and v6 lay them out."""
    apertures = layout.PRIVATE_APERTURE >> 32, layout.SHARED_APERTURE >> 32
    dimensions = grid_dimensions(grid, block)
    return struct.pack("<3I3H46xH54xI68x2IQ48x", *grid, *block, dimensions, dynamic_lds, *apertures, queue)
