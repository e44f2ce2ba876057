"""What the table says of an operation that llvm-mc cannot: the facts that its name tells.

Each trait has the pattern that the names of its operations contain. The product asks `opcode.has(trait)`.
"""

import re

_COUNTERS = "vmcnt vscnt lgkmcnt expcnt loadcnt storecnt samplecnt bvhcnt dscnt kmcnt"


def _image_with(words: str) -> str:
    return rf"^image\w*_({words})(_|$)"


TRAITS = {
    # Control
    "branch": r"^s_c?branch(?!_[gi]_fork|_join)",  # to a label
    "ends-block": r"^s_(c?branch|setpc|swappc|call|endpgm|barrier|trap|setreg|set_gpr_idx|(round|denorm)_mode)",
    "ends-path": r"^s_(endpgm|branch|setpc|code_end)",  # the next instruction does not follow it
    "calls": r"^s_(swappc|setpc|call)",  # or returns
    "sets-register": r"^s_(setreg|set_gpr)",  # of the hardware's, such as MODE
    "barrier": r"^s_barrier",
    "signals-barrier": r"^s_barrier_signal",
    "reads-vcc": r"^s_cbranch_vcc",
    "updates-exec": r"_saveexec_|_wrexec_",  # it reads and writes EXEC, which the syntax does not show
    **{f"awaits-{name}": rf"^s_wait\w*_{name}(_|$)" for name in _COUNTERS.split()},
    # Memory. The first five do not hold for DS instructions
    "load": r"_load(_|$)",
    "store": r"_store(_|$)",
    "atomic": r"_atomic_",
    "cmpswap": r"cmpswap",  # its data is two values, and it returns one
    "float-atomic": r"_atomic_f",
    "lds-atomic": r"^ds_(?!read|write|swizzle|b?permute|nop)",
    "new-value-first": r"^ds_cmpstore",  # ds_cmpst has it second
    "gws": r"^ds_gws",
    "to-lds": r"_lds(_|$)",  # or from it
    "buffer": r"buffer_",  # vector or scalar
    "addtid": r"^global\w*_addtid",
    "unsigned-offset": r"^s_buffer|^s_atc_probe_buffer",
    "data-low": r"((byte|short|[ui]8|u16)_d16|_store_(byte|short)|ds_write_b(8|16))$",  # half of its register
    "data-high": r"(byte|short|8|16)_d16_hi$",
    "invalidates": r"^(buffer|global|s_dcache|s_gl1)_(?!gl0)\w*inv",  # a cache that work-groups share
    "uncounted": r"^(ds_nop|buffer_gl[01]_inv|s_(buffer_)?prefetch)",  # no counter waits for it
    "counts-as-smem": r"^s_sendmsg_rtn|^s_get_barrier_state",
    # Images: the facts of LLVM's MIMGBaseOpcode
    "samples": r"^image_(sample|gather|get_lod|msaa_load)",  # it goes through the sampler
    "filters": r"^image_sample",
    "gather": r"_gather4|^image_msaa_load$",  # it reads one channel of four texels or samples
    "derivatives": r"^image_(sample|gather|get_lod)(?!\w*_(l|lz|d|cd)(_|$))",  # it takes them from its quad
    "msaa": r"_msaa_",
    "ray-test": r"^image_bvh",
    "no-coordinates": _image_with("resinfo"),
    "lod": _image_with("l|cl|mip|resinfo"),  # a level of detail, or a clamp for it
    "gradients": _image_with("d|cd"),
    "g16": _image_with("g16"),
    "texel-offset": _image_with("o"),
    "bias": _image_with("b"),
    "z-compare": _image_with("c"),
    # Vector arithmetic
    "compare": r"^v_cmp",
    "cmpx": r"^v_cmps?x_",
    "16-bit": r"^v_.*16",
    "indexes": r"movrel|swaprel",  # M0 chooses its registers
    "writes-in-part": r"^v_writelane|_d16|^s_(addk|mulk|cmov|bitset)|^v_swap",  # so it reads its destination
    "pseudo-scalar": r"^v_s_",
    "permlane": r"^v_permlane",
    "mac": r"^v_mac",
    "mix": r"_mix",
    "dot2": r"^v_dot2",
    "no-lds-direct": r"^v_.*((?<!bf)rev|swap|movrels|permlane)",
    "byte-floats": r"_(fp8|bf8)$",  # its sources
    "picks-byte": r"^v_cvt_sr_[fb][pf]8|^v_cvt_scalef32_pk_fp4",  # op_sel's last two bits say which it writes
    "stochastic-byte": r"_sr_.*(fp8|bf8)",
    "shifts-result": r"_mixhi_|_pk_fp4_",
    "first-step": r"^v_interp_p10",
    # Matrices
    "dense-product": r"^v_(mfma|wmma)",
    "mfma": r"^v_mfma",
    "any-format": r"_f8f6f4$",  # cbsz and blgp are the formats of A and B
    "src2-not-negated": r"swmmac|mma.*_iu",  # it is an integer, or the indices of a sparse matrix
    "sparse-halves": r"swmmac.*16$",
    "sparse-nibbles": r"swmmac.*4$",
}


def with_traits(row: str) -> str:
    """A row of the table, followed by those of its operation."""
    traits = [trait for trait, pattern in TRAITS.items() if re.search(pattern, row.split()[0])]
    return f"{row}  ; {' '.join(traits)}" if traits else row
