"""How AMDGPU's stand-ins are named. Both sides must spell a name alike, and it holds all that is not an operand."""

import re
from collections.abc import Collection, Sequence

IMAGE_STORES, MESSAGES, GDS = "image stores", "messages", "GDS"  # channels
RAY_STACKS, ORDERED_ADDS, BARRIERS = "ray stacks", "ordered adds", "named barriers"
BARRIER_NUMBER, BARRIER_MEMBERS = 0x3F, 0x3F_0000  # their bits in M0. The work-group's own has the last number
MODE = "a value of MODE"
VOLATILE_POLICY = 1 << 31
# Instructions that change only timing or caches, and have an intrinsic of the same name.
HINTS = (
    *("s_sleep", "s_sleep_var", "s_sethalt", "s_nop", "s_setprio", "s_incperflevel", "s_decperflevel"),
    *("s_dcache_inv", "s_dcache_inv_vol", "s_dcache_wb", "s_dcache_wb_vol"),
    *("buffer_wbinvl1", "buffer_wbinvl1_vol", "buffer_wbinvl1_sc"),
)
WAVE_SYNCS = [f"ds_gws_{each}" for each in ("init", "barrier", "sema_v", "sema_br", "sema_p", "sema_release_all")]
COUNTERS = ("loadcnt", "storecnt", "samplecnt", "bvhcnt", "expcnt", "dscnt", "kmcnt")  # gfx12's
ADDRESS_DWORDS, DATA_DWORDS = 13, 4  # the most that an image instruction has
STATUS = 4  # the result that follows the four channels
DIMENSIONS = ("1d", "2d", "3d", "cube", "1darray", "2darray", "2dmsaa", "2darraymsaa")  # as `dim` numbers them
DEALLOCATE_VGPRS = 3  # a message that the compiler adds, from gfx11 on
_SHADER_TYPES = {"amdgpu_ps": 1, "amdgpu_vs": 2, "amdgpu_gs": 3}  # SIInstrInfo::getDSShaderTypeValue

# By data format, where all components are alike: their bytes and their number.
_UNIFORM_FORMATS = {1: (1, 1), 2: (2, 1), 3: (1, 2), 4: (4, 1), 5: (2, 2), 10: (1, 4), 11: (4, 2), 12: (2, 4)}
_UNIFORM_FORMATS |= {13: (4, 3), 14: (4, 4)}


def is_named_barrier(number: int) -> bool:
    return number & BARRIER_NUMBER != BARRIER_NUMBER


def policy_bits(traits: Collection[str]) -> int:
    """Those of an intrinsic's cache policy that reach the instruction."""
    if "gfx12-insts" in traits:
        return 0b11111
    return 0b11 | ("gfx10-insts" in traits) << 2 | ("gfx90a-insts" in traits) << 4


def with_modifiers(name: str, **modifiers: object) -> str:
    """As in `image_load dim:2 a16`."""
    given = (
        key if value is True else f"{key}:{value}"
        for key, value in modifiers.items()
        if value is not None and value is not False
    )
    return " ".join([name, *given])


def component_of(
    action: str, formats: Sequence[tuple[int, int]], format: int | None, number: int, is_narrow: bool, is_indexed: bool
) -> tuple[str, int]:
    """The name of one component of a formatted access, and how far into the access it lies if that is known.

    `formats` has the data and number format of each merged format, on processors that merge them.
    """
    spelled, skipped = with_modifiers("xyzw"[number], format=format), 0
    if format is not None and (not formats or format < len(formats)):
        data, kind = formats[format] if formats else (format & 15, format >> 4)
        size, count = _UNIFORM_FORMATS.get(data, (0, 0))
        if number < count:
            spelled, skipped = f"of {8 * size} bits, number format {kind}", number * size
    return with_modifiers(f"buffer_{action}_format {spelled}", d16=is_narrow, idxen=is_indexed), skipped


def ordered_count(
    traits: Collection[str], convention: str, swaps: bool, index: int, releases: int, is_done: int
) -> str:
    """The instruction's offset holds all that is constant."""
    control = releases | is_done << 1 | swaps << 4
    if "gfx10-insts" in traits:
        control |= ((index >> 24 & 15) - 1) << 6
    if "gfx11-insts" not in traits:
        control |= _SHADER_TYPES.get(convention, 0) << 2
    return f"ds_ordered_count offset:{(index & 63) << 2 | control << 8}"


def sample_number(dimension: int, is_a16: bool) -> tuple[int, int]:
    """The dword and the bit at which the address of a multisampled image has it: last, after two or three others."""
    last = 2 + (DIMENSIONS[dimension] == "2darraymsaa")
    return (last // 2, 16 * (last % 2)) if is_a16 else (last, 0)


def undefined_product(name: str, cbsz: int, abid: int, blgp: int) -> str:
    """An MFMA whose `cbsz` or `abid` is beyond its blocks. `name` is the intrinsic's or the mnemonic."""
    shape_and_types = re.findall(r"\d+x\d+x\d+|bf16|f16|x?f32|i32|i8|fp8|bf8", name)
    return with_modifiers(" ".join(["mfma", *shape_and_types]), cbsz=cbsz, abid=abid, blgp=blgp)
