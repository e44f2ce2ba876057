"""The code with which a kernel starts. It points s[0:3], and flat instructions if need be, at this wave's stack."""

from wavecheck.backends.amdgpu.codegen.mir import (
    FLAT_SCRATCH,
    ONES,
    PRIVATE,
    SCRATCH_DESCRIPTOR,
    SGPRS,
    SP,
    Bank,
    Effect,
    MachineFunction,
    MachineInstr,
    Register,
    copy,
    fixed,
    sets_scc,
)
from wavecheck.backends.integers import align_up

# The last word of a descriptor that interleaves the words of the lanes, by family and wave size.
SCRATCH_FORMATS = {
    ("gfx8", 64): 0x00E8_0000,
    ("gfx9", 64): 0x00E0_0000,
    ("gfx10", 32): 0x31C1_6000,
    ("gfx10", 64): 0x31E1_6000,
}


def enter_kernel(function: MachineFunction) -> None:
    frame, target = function.frame, function.target
    has_stack = function.has_calls or frame.is_dynamic
    frame.size = align_up(frame.size, frame.call_alignment if has_stack else frame.alignment)
    uses_stack = any(each.access and each.access.space == PRIVATE for each in function.instructions())
    if not (has_stack or frame.size or uses_stack or function.uses_flat_scratch):
        del function.inputs["wave.offset"]
    code = [] if target.has_flat_scratch else _set_up_scratch(function)  # otherwise the hardware has done it
    if has_stack:
        code.append(copy(SP, frame.size * target.stack_scale))
    function.blocks[0].instructions[:0] = code


def _set_up_scratch(function: MachineFunction) -> list[MachineInstr]:
    code = [] if function.target.is_hsa else _make_descriptor(function)
    for wave_offset in function.inputs.get("wave.offset", ()):
        code += fixed(_set_flat_scratch(function, wave_offset)) if function.uses_flat_scratch else ()
        low, high = SCRATCH_DESCRIPTOR[:2]
        code += [sets_scc("s_add_u32", low, low, wave_offset), sets_scc("s_addc_u32", high, high, 0)]
    return code


def _make_descriptor(function: MachineFunction) -> list[MachineInstr]:
    """With no runtime, the inputs start at s0. They move up to make room, and the driver patches in an address."""
    inputs = [each for registers in function.inputs.values() for each in registers if each.bank is Bank.SCALAR]
    code = [copy(each, SGPRS[each.number - len(SCRATCH_DESCRIPTOR)]) for each in reversed(inputs)]
    if "wave.offset" in function.inputs:
        code += [
            MachineInstr("s_mov_b32", [SCRATCH_DESCRIPTOR[word]], [f"SCRATCH_RSRC_DWORD{word}"]) for word in (0, 1)
        ]
        scratch_format = SCRATCH_FORMATS[function.target.processor.family, function.target.wave_size]
        code += [copy(SCRATCH_DESCRIPTOR[2], ONES), copy(SCRATCH_DESCRIPTOR[3], scratch_format)]
    return code


def _set_flat_scratch(function: MachineFunction, wave_offset: Register) -> list[MachineInstr]:
    processor, (low, high) = function.target.processor, function.inputs["flat.scratch.init"]
    if not processor.has("flat-scratch-is-pointer"):  # an offset in units of 256 bytes, and a size
        offset = [sets_scc("s_add_u32", low, low, wave_offset), sets_scc("s_lshr_b32", FLAT_SCRATCH[1], low, 8)]
        return [*offset, copy(FLAT_SCRATCH[0], high)]
    base = FLAT_SCRATCH if processor.flat_scratch_sgpr else (low, high)
    code = [sets_scc("s_add_u32", base[0], low, wave_offset), sets_scc("s_addc_u32", base[1], high, 0)]
    for half, word in () if processor.flat_scratch_sgpr else (("LO", low), ("HI", high)):
        code.append(MachineInstr("s_setreg_b32", [], [f"hwreg(HW_REG_FLAT_SCR_{half})", word], Effect.BOUNDARY))
    return code
