"""Ties each processor's mnemonics to one name for each operation, and finds the other names that llvm-mc takes."""

import re
from collections import defaultdict

import oracle
from describe import MATTR, Description, bare

from wavecheck.backends.amdgpu.processors import Processor

# Renamings that llvm-mc keeps no alias for, because the old name came to mean something else.
_RENAMED_SINCE_GFX6 = [(r"^(v_(add|sub|subrev))_i32$", r"\1_u32")]
_RENAMED_SINCE_GFX8 = [
    (r"^(v_(add|sub|subrev|addc|subb|subbrev))_u32$", r"\1_co_u32"),
    (r"^(v_(mad|fma|div_fixup))_([fiu]16)$", r"\1_legacy_\3"),
]
_RENAMED_FROM_GFX10 = [
    (r"^v_dual_", "v_"),
    (r"_nc_", "_"),
    (r"^v_add_co_ci", "v_addc_co"),
    (r"^v_sub(rev)?_co_ci", r"v_subb\1_co"),
    (r"dot2acc", "dot2c"),
]
_RENAMINGS = {
    **dict.fromkeys(("gfx6", "gfx7"), _RENAMED_SINCE_GFX6 + _RENAMED_SINCE_GFX8),
    "gfx8": _RENAMED_SINCE_GFX8,
    "gfx9": [],
    "gfx10": [*_RENAMED_FROM_GFX10, (r"^image_msaa_load", "image_msaa_load_x")],  # gfx11's reads four samples
}
_DIFFERENT_FROM_THEIR_ALIASES = re.compile(r"v_dot._i32_iu")

# Names that no processor prints, so that they cannot be found by trying one processor's names on another.
_UNPRINTED_NAMES = [
    (r"^(v_accvgpr_(read|write))_b32$", r"\1"),
    (r"^v_(add3|add_lshl|lshl_add)_u32$", r"v_\1_nc_u32"),
    (r"^v_xad_u32$", "v_xor_add_u32"),
    (r"^v_mul_lo_u32$", "v_mul_lo_i32"),
    (r"^(v_cmpx?)_t_", r"\1_tru_"),
    (r"^ds_rsub", "ds_subrev"),
    (r"^(v_s?mf\w+x\d+)_(.[fp]8)_(.[fp]8)$", r"\1\2\3"),
    (r"^(v_s?mf\w+?_\d+x\d+x\d+)(_\d+b)?_(\w+)$", r"\1\3"),
    (r"^(v_mfma_\w+?_\d+x\d+x\d+)(_\d+b)?_bf16$", r"\1bf16_1k"),
    (r"^(v_mfma_\w+?_\d+x\d+x\d+)(_\d+b)?_bf16$", r"\1\2bf16"),
    (r"_atomic_csub_u32$", "_atomic_csub"),
    (r"^s_waitcnt_depctr$", "s_wait_alu"),
]

Spellings = dict[str, list[str]]  # a printed mnemonic's aliases


def find_aliases(processor: Processor, own: list[Description], everyone: list[Description]) -> Spellings:
    """Tries every other processor's lines, and the unprinted names, on this one."""
    native = {description.mnemonic for description in own}
    lines = {(other.mnemonic, other.line.partition(" ")[2]) for other in everyone}
    for description in own:
        operands = description.line.partition(" ")[2]
        lines |= {(re.sub(*renaming, description.mnemonic), operands) for renaming in _UNPRINTED_NAMES}
    foreign = sorted(line for line in lines if line[0] not in native)
    aliases = defaultdict(set)
    answers = oracle.assemble(processor.name, [" ".join(line) for line in foreign], MATTR)
    for (alias, _), answer in zip(foreign, answers, strict=True):
        if answer:
            aliases[bare(answer.text.split()[0])].add(alias)
    return {mnemonic: sorted(names) for mnemonic, names in aliases.items()}


class Operations:
    """Names operations by the rule that `Opcode.operation` states."""

    def __init__(self, described: dict[Processor, list[Description]], aliases: dict[Processor, Spellings]) -> None:
        self._aliases = aliases
        self._printed: dict[str, set[str]] = defaultdict(set)  # by family
        for processor, descriptions in described.items():
            self._printed[processor.family] |= {description.mnemonic for description in descriptions}
        gfx942 = next(names for processor, names in aliases.items() if processor.has("gfx940-insts"))
        self._matrix = {alias: name for name, names in gfx942.items() for alias in names if "mfma" in name}

    def name(self, processor: Processor, mnemonic: str) -> str:
        if processor.has("gfx11-insts") and not _DIFFERENT_FROM_THEIR_ALIASES.match(mnemonic):
            names = [mnemonic, *self._aliases[processor].get(mnemonic, [])]
            older = (self._printed["gfx9"] | self._printed["gfx10"], self._printed["gfx11"])
            mnemonic = next((name for printed in older for name in names if name in printed), mnemonic)
        for renaming in _RENAMINGS.get(processor.family, _RENAMED_FROM_GFX10):
            mnemonic = re.sub(*renaming, mnemonic)
        # gfx942 gives the names of the older bf16 instructions, which take half the data, to those that were `_1k`.
        return mnemonic if re.search(r"\dbf16$", mnemonic) else self._matrix.get(mnemonic, mnemonic)
