"""The signatures of the few kinds of instruction whose operands probing cannot tell. Their numbers are still probed."""

import re

from discover import Sample

_INTERPOLATED = "vdst:b32 -|src1|:f32:v attr:attribute"
_SCALED = "src0:b256:va src1:b256:va src2:{0}:vai scale0:b32:vsi scale1:b32:vsi ; op_sel op_sel_hi cbsz blgp"
_SIGNATURES = {
    "exp(ort)?$": "EXP target:target src0:b32:vo src1:b32:vo src2:b32:vo src3:b32:vo",
    "v_interp_p[12]_f32": f"VINTRP {_INTERPOLATED} ; e64 clamp omod reads-m0",
    "v_interp_mov": "VINTRP vdst:b32 src1:parameter attr:attribute ; e64 clamp omod reads-m0",
    "v_interp_p1ll": f"VOP3 {_INTERPOLATED} ; high clamp omod reads-m0",
    "v_interp_p1lv": f"VOP3 {_INTERPOLATED} -|src2|:f16:v ; high clamp omod reads-m0",
    "v_interp_p2_(legacy_)?f16": f"VOP3 {_INTERPOLATED} -|src2|:f32:v ; high clamp reads-m0",
    "l?ds_param_load": "LDSDIR vdst:b32 attr:attribute ; reads-m0",
    "l?ds_direct_load": "LDSDIR vdst:b32 ; reads-m0",
    "v_mfma_scale_f32_16": "VOP3PX2 vdst:b128:va " + _SCALED.format("b128"),
    "v_mfma_scale_f32_32": "VOP3PX2 vdst:b512:va " + _SCALED.format("b512"),
    "v_mfma_ld_scale": "VOP3P src0:b32:vsi src1:b32:vsi ; op_sel op_sel_hi",
    "s_prefetch_(inst|data)_pc_rel": "SMEM offset:offset soffset:b32:s sdata:number",
    "s_prefetch_": "SMEM sbase:b64 offset:offset soffset:b32:s sdata:number",
    "s_buffer_prefetch_": "SMEM sbase:b128 offset:offset soffset:b32:s sdata:number",
}
_INTERPOLATED_IN_REGISTERS = {
    r"\w+_p10_\w*f16": "VINTERP vdst:b32 -src0.h:f16:v -src1:f32:v -src2.h:f16:v ; op_sel",
    r"\w+_p2_\w*f16": "VINTERP vdst.h:b32 -src0.h:f16:v -src1:f32:v -src2:f32:v ; op_sel",
    "": "VINTERP vdst:b32 -src0:f32:v -src1:f32:v -src2:f32:v",
}


def _bits(register: str) -> str:
    first, _, last = register.strip("vs[]").partition(":")
    return f"b{32 * (int(last or first) - int(first) + 1)}"


def _image_signature(sample: Sample, has_dimension: bool) -> str:
    """The address is the shortest that the opcode can have, where no modifier decides its size."""
    mnemonic, data, *rest = re.sub(r"\[v[^s]*\]", "v0", sample.text).replace(",", "").split()
    address, *resources = (word for word in rest if re.match(r"[vs][\[\d]", word))
    is_ray_test = "_bvh" in mnemonic
    operands = [
        f"{'vdata' if re.search('store|atomic', mnemonic) else 'vdst'}:{_bits(data) if is_ray_test else 'b32'}",
        f"vaddr:{'b32' if has_dimension else _bits(address)}",
        *(f"{name}:{_bits(register)}" for name, register in zip(("srsrc", "ssamp"), resources, strict=False)),
    ]
    if is_ray_test:
        flags = " ; a16" * mnemonic.endswith(("bvh_intersect_ray", "bvh64_intersect_ray"))
    else:
        flags = " ; d16" * (not re.search("atomic|_pck|_get_", mnemonic))
    return " ".join([sample.encoding, *operands]) + flags


def signature_of(sample: Sample, has_dimension: bool) -> str:
    """Empty for a regular instruction."""
    if sample.encoding in ("MIMG", "VSAMPLE"):
        return _image_signature(sample, has_dimension)
    signatures = _INTERPOLATED_IN_REGISTERS if sample.encoding == "VINTERP" else _SIGNATURES
    return next((signature for names, signature in signatures.items() if re.match(names, sample.text.split()[0])), "")
