"""Writes what was learnt about an opcode in the table's notation, which backends/amdgpu/isa/table.py explains."""

import re

from describe import Slots

from wavecheck.backends.amdgpu.isa.table import default_accepts

Facts = dict[str, bool]

_FLAGS = (
    "e64 sdwa sdwa-omod dpp e64-dpp op_sel op_sel_hi neg_lo neg_hi clamp omod cbsz abid blgp neg bitop3 "
    "byte_sel index_key bound_ctrl fi offset offset0 offset1 gds always-gds glc always-glc returns lds "
    "always-lds tfe only-halves"
)
# What an instruction reads without saying so cannot be seen from outside; it follows from the name.
_TRAITS = {
    "accumulates": r"v_(pk_)?f?mac_|v_dot\dc_|v_smfmac|v_swmmac",
    "reads-vcc": r"v_div_fmas",
    "reads-m0": r"v_movrel|v_swaprel",
}
_WRITES_ITS_DATA = re.compile(r"load|memtime|memrealtime|waveid")
_READS_ITS_REGISTER = re.compile(r"s_cmpk|s_setreg|s_waitcnt|fork")


def role(operation: str, encoding: str, name: str) -> str:
    """A slot's name, where that is not the name of its field."""
    if name in ("sdata", "vdata") and _WRITES_ITS_DATA.search(operation):
        return name[0] + "dst"
    return "src0" if (encoding, name) == ("SOPK", "sdst") and _READS_ITS_REGISTER.search(operation) else name


def _type_by_name(operation: str, name: str) -> str:
    """For the operands that no constant can be tried in: madmk's literal, and VOPD's."""
    if packed := re.search(r"dot2c_f32_(\w+)", operation):
        return "v2" + packed[1]
    return next((kind for kind in ("f16", "f32") if operation.endswith(kind) and name != "vdst"), "b32")


def _source_type(operation: str, name: str, bits: int, facts: Facts) -> str:
    if bits == 32 and facts.get("splat") and "_pk_" in operation:
        return "v2f16splat"
    for half in ("f16", "bf16"):
        if bits == 32 and facts.get(half):
            return "v2" + half if facts["word"] and not facts["f32"] else half
    if bits == 32 and (facts["splat"] or not facts["word"]):
        return "i16"
    if (
        bits == 32
        and re.match(r"v_pk_.*16$|v_dot2c?_..._[iu]16", operation)
        and ("dot" not in operation or name != "src2")
    ):
        return "v2i16"
    if bits == 64 and facts["word"]:
        return "v2b32"
    if bits >= 64 and "f64" in operation:
        return "f64" if bits == 64 else f"f64x{bits // 64}"
    return "f32" if facts["neg"] or (bits == 32 and re.search("(mk|ak)_f32", operation)) else f"b{bits}"


def _type(operation: str, encoding: str, name: str, bits: int, facts: Facts) -> str:
    if encoding == "VOPD" and name != "vdst":
        return _type_by_name(operation, name)
    kind = _source_type(operation, name, bits, facts) if facts.get("i") and "word" in facts else f"b{bits}"
    return "i64" if kind == "b64" and "i64" in operation and name.startswith("src") else kind


def _slot(operation: str, encoding: str, name: str, width: int | str, all_facts: Facts) -> str:
    facts = {fact.partition(".")[2]: holds for fact, holds in all_facts.items() if fact.startswith(name + ".")}
    halves = next((fact.split() for fact, holds in all_facts.items() if holds and fact.startswith("halves")), [])
    written = role(operation, encoding, name)
    default = default_accepts(encoding, written)
    if width == "literal":
        return f"{written}:{_type_by_name(operation, name)}:k"
    if width == "barrier":
        return f"{written}:b32:mi"
    if width == "null":
        return f"{written}:b32:n"
    if isinstance(width, str):
        return f"{written}:{width}"
    holds = {letter: facts.get(letter, letter in default) for letter in "vasil"}
    holds["s"] &= facts.get("s", holds["i"] or not name.startswith("src"))
    holds["l"] &= facts.get("l", holds["s"] and holds["i"])
    accepts = "".join(letter for letter in holds if holds[letter])
    written += ".h" if name in halves else ""
    if facts.get("neg"):
        written = f"-|{written}|" if facts["abs"] else f"-{written}"
    elif facts.get("sext"):
        written = f"sext({written})"
    wave32 = "".join(f"/{fact.partition('=')[2]}" for fact in facts if fact.startswith("wave32="))
    return f"{written}:{_type(operation, encoding, name, width, facts)}{wave32}" + (
        f":{accepts}" if accepts != default else ""
    )


def signature(operation: str, encoding: str, slots: Slots, facts: Facts) -> str:
    flags = [flag for flag in _FLAGS.split() if facts.get(flag)]
    flags += [trait for trait, names in _TRAITS.items() if re.match(names, operation)]
    operands = [_slot(operation, encoding, name, width, facts) for name, width in slots]
    return " ".join([encoding, *operands, *([";", *flags] if flags else [])])
