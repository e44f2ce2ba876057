"""How many waves one SIMD (an EU) can hold, and the registers that this leaves to each.

The rules are those of LLVM's AMDGPUBaseInfo.cpp and AMDGPUSubtarget.cpp.
"""

from wavecheck.backends.amdgpu.processors import Processor
from wavecheck.backends.integers import align_up

MAX_GROUP_SIZE = 1024

# By the size of the SGPR file: each count past which one wave fewer than ten fits.
_SGPR_STEPS = {512: (48, 56, 64, 72, 80), 800: (80, 88, 100)}


def _spans_two_units(processor: Processor) -> bool:
    return processor.has("wgp-mode") and not processor.has("cumode")


def _simds(processor: Processor) -> int:
    """Those over which one work-group is spread."""
    return 2 if processor.has("wgp-mode") and processor.has("cumode") else 4


def extra_sgprs(processor: Processor, vcc: int, flat_scratch: int, xnack: int) -> int:
    """The SGPRs that special registers take, after the numbered ones."""
    if processor.sgpr_file and (flat_scratch or processor.has("architected-flat-scratch")):
        return 6 if processor.has("gfx8-insts") else 4
    return 4 if processor.has("gfx8-insts") and processor.sgpr_file and xnack else 2 if vcc else 0


def total_vgprs(processor: Processor, vgprs: int, agprs: int) -> int:
    """From gfx90a on, AGPRs follow the VGPRs in one file."""
    return align_up(vgprs, 4) + agprs if processor.has("gfx90a-insts") and agprs else max(agprs, vgprs)


def waves_by_vgprs(processor: Processor, vgprs: int) -> int:
    return min(max(processor.vgpr_file // align_up(max(vgprs, 1), processor.vgpr_granule), 1), processor.max_waves)


def waves_in_sgpr_file(size: int, sgprs: int) -> int:
    return 10 - sum(sgprs > step for step in _SGPR_STEPS[size])


def waves_by_sgprs(processor: Processor, sgprs: int) -> int:
    """`sgprs` counts VCC and the other special ones."""
    if not processor.sgpr_file:
        return processor.max_waves
    return min(waves_in_sgpr_file(processor.sgpr_file, sgprs), processor.max_waves)


def waves_by_groups(processor: Processor, lds_bytes: int, group_sizes: tuple[int, int]) -> int:
    """What LDS and the number of barriers allow, for the best work-group size in a range."""
    units, simds = 1 + _spans_two_units(processor), _simds(processor)
    slots, by_lds = processor.max_waves * simds, processor.lds_bytes * units // max(lds_bytes, 1)
    fewest, most = (-(-size // processor.wave_size) for size in group_sizes)
    resident = max(
        waves * min(slots // waves, by_lds, 16 * units if waves > 1 else slots)  # a lone wave takes no barrier
        for waves in range(fewest, most + 1)
    )
    return max(-(-resident // simds), 1)


def occupancy(
    processor: Processor, vgprs: int, sgprs: int, lds_bytes: int = 0, group_sizes: tuple[int, int] = (1, MAX_GROUP_SIZE)
) -> int:
    by_registers = min(waves_by_vgprs(processor, vgprs), waves_by_sgprs(processor, sgprs))
    return min(by_registers, waves_by_groups(processor, lds_bytes, group_sizes))


def waves_for_group(processor: Processor, group_size: int) -> int:
    """The least occupancy at which one work-group of this size can be launched."""
    return -(-group_size // (processor.wave_size * _simds(processor)))


def most_vgprs(processor: Processor, waves: int) -> int:
    """How many each of so many waves can have, AGPRs included."""
    share = processor.vgpr_file // waves // processor.vgpr_granule * processor.vgpr_granule
    return min(share, 512 if processor.has("gfx90a-insts") else 256)


def most_sgprs(processor: Processor, waves: int, special: int) -> int:
    """How many numbered ones each of so many waves can have, beside `special` for VCC and its kin."""
    if not processor.sgpr_file:
        return processor.addressable_sgprs
    share = processor.sgpr_file // waves // processor.sgpr_granule * processor.sgpr_granule
    return min(share - special, processor.addressable_sgprs)
