"""Learns what each opcode takes, by changing one thing at a time in a line that llvm-mc accepts.

A description is a set of yes-or-no facts. A fact that cannot be asked on a processor (SDWA on gfx11) is left out, so
that one row of the table can serve families which differ only by their features.
"""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cache

import discover
import irregular
import oracle

from wavecheck.backends.amdgpu.isa.fields import SEGMENTS, layout, prefixes
from wavecheck.backends.amdgpu.processors import Processor, find_processor

MATTR = "+wavefrontsize64"
_REGISTER = re.compile(r"([sva])\[?(\d+)(?::(\d+)\])?(?:\.l)?")
_FIELDS = {
    "SOP": ("sdst", "src0", "src1"),
    "SMEM": ("sdata", "sbase"),
    "DS": ("vdst", "addr", "data0", "data1"),
    "FLAT": ("vdst", "vaddr", "vdata", "saddr"),
    "BUF": ("vdata", "srsrc"),
}
# How an immediate is read, by how llvm-mc prints it.
_IMMEDIATES = {
    "hwreg": "hwreg",
    "sendmsg": "sendmsg",
    "gpr_idx": "gpr_idx",
    "vmcnt": "waitcnt",
    "depctr": "depctr",
    "instid": "delay",
    "0x": "hex",
}
_MODIFIERS = {
    "VOP": {
        "clamp": "clamp",
        "omod": "mul:2",
        "op_sel": "op_sel:[1,0]",
        "op_sel_hi": "op_sel_hi:[1,0]",
        "neg_lo": "neg_lo:[1,1]",
        "neg_hi": "neg_hi:[1,1]",
        "cbsz": "cbsz:1",
        "abid": "abid:1",
        "blgp": "blgp:1",
        "neg": "neg:[1,0,0]",
        "bitop3": "bitop3:1",
        "byte_sel": "byte_sel:1",
        "index_key": "index_key:1",
        "bound_ctrl": "bound_ctrl:1",
        "fi": "fi:1",
    },
    "SMEM": {"glc": "glc"},
    "DS": {"offset": "offset:1", "offset0": "offset0:1", "offset1": "offset1:1", "gds": "gds"},
    "FLAT": {"lds": "lds", "returns": "glc"},
    "BUF": {"lds": "lds", "tfe": "tfe"},
}
_DPP = "row_shl:1"
_DPP_64BIT = "row_newbcast:1"

Slots = list[tuple[str, int | str]]  # each name, with its width in bits or the syntax of its immediate


@dataclass
class Description:
    mnemonic: str
    encoding: str
    number: int
    line: str
    slots: Slots
    facts: dict[str, bool] = field(default_factory=dict)
    signature: str = ""  # for an irregular instruction, in place of slots and facts


@dataclass
class Line:
    """An instruction's text in pieces."""

    mnemonic: str
    operands: list[str]
    modifiers: str

    @classmethod
    def split(cls, text: str) -> "Line":
        mnemonic, _, rest = text.partition(" ")
        rest = re.sub(r" op_sel_hi:\S+| format:\S+", "", rest)
        operands, *modifiers = re.split(r"(?:^| )(gds|lds|glc|th:TH_ATOMIC_RETURN)$", rest)
        return cls(mnemonic, re.split(r", (?![^(]*\))", operands) if operands else [], "".join(modifiers))

    def text(self, changes: dict[int, str] | None = None, extra: str = "", suffix: str | None = None) -> str:
        mnemonic = self.mnemonic if suffix is None else bare(self.mnemonic) + suffix
        operands = ((changes or {}).get(index, operand) for index, operand in enumerate(self.operands))
        return f"{mnemonic} {', '.join(operands)} {extra} {self.modifiers}"


def bare(mnemonic: str) -> str:
    return re.sub("_e32$|_e64$", "", mnemonic)


def family(encoding: str) -> str:
    return "FLAT" if encoding in SEGMENTS else re.sub(r"^M.BUF$", "BUF", re.sub(r"^(.OP).+", r"\1", encoding))


def _dwords(operand: str) -> int:
    register = _REGISTER.fullmatch(operand)
    return int(register[3] or register[2]) - int(register[2]) + 1 if register else 1 + (operand == "vcc")


def _register(bank: str, first: int, dwords: int) -> str:
    return f"{bank}{first}" if dwords == 1 else f"{bank}[{first}:{first + dwords - 1}]"


def _vector_slots(line: Line) -> Iterator[tuple[str, int | str]]:
    sources = iter(("src0", "src1", "src2"))
    for index, operand in enumerate(line.operands):
        is_mask = operand in ("vcc", "s[0:1]", "s[32:33]", "s[48:49]")
        if is_mask:
            yield "sdst" if index < 2 else "src2", "mask"
        elif index == 0 and re.match(r".\[?32\b", operand):
            yield "vdst", 32 * _dwords(operand)
        else:
            yield next(sources), "literal" if operand.startswith("0x") else 32 * _dwords(operand)


def _immediate_slot(sample: discover.Sample, operand: str, mnemonic: str) -> tuple[str, str]:
    if operand == hex(discover.LITERAL):
        return "imm32", "literal"
    if sample.encoding == "SMEM":
        return ("soffset", "offset") if operand.startswith("0x") else ("sdata", "number")
    if sample.encoding == "SOP1" and operand == "1":
        return "src0", "barrier"
    syntax = next((syntax for start, syntax in _IMMEDIATES.items() if operand.startswith(start)), "number")
    if re.search("branch|call|subvector", mnemonic):
        syntax = "branch"
    return {"SOP1": "src0", "SOPC": "src1"}.get(sample.encoding, "simm16"), syntax


def _slots(sample: discover.Sample, line: Line) -> Iterator[tuple[str, int | str]]:
    kind = family(sample.encoding)
    if kind == "VOP":
        yield from _vector_slots(line)
        return
    names = {discover.REGISTERS[name]: name for name in _FIELDS[kind]}
    for index, operand in enumerate(line.operands):
        register = _REGISTER.fullmatch(operand)
        if operand == "off":
            yield "vaddr", 32
        elif operand == "null":
            yield "sdst", "null"
        elif not register:
            yield _immediate_slot(sample, operand, line.mnemonic)
        else:
            is_last_of_buffer = kind == "BUF" and index == len(line.operands) - 1
            yield "soffset" if is_last_of_buffer else names[int(register[2])], 32 * _dwords(operand)


def _operand_questions(processor: Processor, encoding: str, operand: str) -> dict[str, str]:
    """Each fact about a slot, and the operand that tests it."""
    dwords = _dwords(operand)
    first = int(_REGISTER.fullmatch(operand)[2])
    asked = {"s": _register("s", first % 64 + 16 * (first >= 64), dwords), "i": "1"}
    if encoding not in ("VOP3", "VOP3P") or processor.has("vop3-literal"):
        asked["l"] = "0x1234"
    if encoding.startswith("VOP"):
        asked |= {
            "v": operand if "." in operand else _register("v", first, dwords),
            "neg": f"-{operand}",
            "abs": f"|{operand}|",
        }
        # Which of these are inline constants shows the operand's type.
        asked |= {"f16": "0x3c00", "bf16": "0x3f80", "f32": "0x3f800000", "splat": "0x3c003c00", "word": "0xffffffff"}
        asked["sext"] = f"sext({operand})"
        if processor.has("mai-insts"):
            asked["a"] = _register("a", first, dwords)
    return asked


def _slot_questions(processor: Processor, encoding: str, line: Line, slots: Slots) -> Iterator[tuple[str, str]]:
    if family(encoding) not in ("SOP", "VOP"):
        return
    has_literal = any(width == "literal" for _, width in slots)
    is_bus_taken = has_literal or ("src2", "mask") in slots or re.search("div_fmas|v_movreld", line.mnemonic)
    unanswerable = {"l"} if has_literal else set()
    unanswerable |= {"s"} if is_bus_taken and processor.constant_bus_limit == 1 else set()
    if "_f32_f16" in line.mnemonic and not processor.has("16-bit-insts"):  # only its short form takes a constant
        unanswerable |= {"i", "l", "f16", "bf16", "f32", "splat", "word"}
    for index, ((name, width), operand) in enumerate(zip(slots, line.operands, strict=True)):
        if isinstance(width, str):
            continue
        for fact, changed in _operand_questions(processor, encoding, operand).items():
            changes = {index: changed}
            if fact == "a" and "mfma_" in line.mnemonic and name in ("vdst", "src2"):
                changes = {n: "a" + line.operands[n][1:] for n in (0, 3)}
            elif name.startswith("src"):
                changes = _free_the_constant_bus(line, slots) | changes
            if fact not in unanswerable:
                yield f"{name}.{fact}", line.text(changes)


def _free_the_constant_bus(line: Line, slots: Slots) -> dict[int, str]:
    """Replaces the scalar sources of a vector instruction by constants."""
    sources = (n for n, (name, width) in enumerate(slots) if name.startswith("src") and width == 32)
    return {n: "1" for n in sources if line.mnemonic[0] == "v" and line.operands[n][0] == "s"}


def _half_questions(line: Line, slots: Slots) -> Iterator[tuple[str, str]]:
    """A true16 opcode wants halves in all of its 16-bit operands at once, so try every subset."""
    candidates = [index for index, operand in enumerate(line.operands) if re.fullmatch(r"v\d+", operand)]
    for subset in range(1, 1 << len(candidates)):
        chosen = [index for n, index in enumerate(candidates) if subset >> n & 1]
        halves = {index: f"v{int(line.operands[index][1:]) % 128}.l" for index in chosen}
        yield "halves " + " ".join(slots[index][0] for index in chosen), line.text(halves)


def _extension_questions(processor: Processor, short: Line | None, wide: Line | None) -> Iterator[tuple[str, str]]:
    if short:
        is_wide = any(_dwords(operand) > 1 and operand != "vcc" for operand in short.operands)
        if processor.has("dpp-64bit" if is_wide else "dpp"):
            yield "dpp", short.text(extra=_DPP_64BIT if is_wide else _DPP, suffix="_dpp")
        if processor.has("sdwa"):
            yield "sdwa", short.text(suffix="_sdwa")
        if processor.has("sdwa-omod"):
            yield "sdwa-omod", short.text(extra="mul:2", suffix="_sdwa")
    if wide and processor.has("gfx11-insts"):
        yield "e64-dpp", wide.text(extra=_DPP, suffix="_e64_dpp")


def _modifier_questions(processor: Processor, encoding: str, line: Line) -> Iterator[tuple[str, str]]:
    if encoding.startswith("VOP") and encoding not in ("VOP3", "VOP3P"):
        return
    fields = layout(processor, encoding)
    for fact, text in _MODIFIERS.get(family(encoding), {}).items():
        askable = {
            "gds": processor.has("gds"),
            "lds": "lds" in fields
            and (encoding not in SEGMENTS or processor.has("flat-global-insts"))
            and not (encoding in SEGMENTS and processor.has("gfx940-insts")),
            "tfe": not processor.has("gfx90a-insts"),
            "op_sel": processor.has("gfx9-insts"),
            "glc": "glc" in fields or "th" in fields,
        }
        if text == "glc" and "th" in fields:
            text = "th:TH_ATOMIC_RETURN" if fact == "returns" else "scope:SCOPE_SE"
        if fact == "op_sel" and re.match("v_dot2_b?f16_b?f16", line.mnemonic):
            text = "op_sel:[0,0,1]"
        if fact.startswith("neg_") and re.match("v_(dot4|wmma)_f32_.*[fb][pf]8", line.mnemonic):
            text = f"{fact}:[0,0,1]"
        if not askable.get(fact, True) or line.modifiers == text:
            continue
        if fact == "lds" and line.operands:
            yield fact, Line(line.mnemonic, line.operands[1:], "").text(extra=text)
        elif fact == "tfe" and line.operands:
            yield fact, line.text({0: _register("v", 96, _dwords(line.operands[0]) + 1)}, text)
        elif fact == "returns" and line.operands:
            dwords = _dwords(line.operands[1]) // (2 if "cmpswap" in line.mnemonic else 1) or 1
            returning = Line(line.mnemonic, [_register("v", 32, dwords), *line.operands], "")
            yield fact, returning.text(extra="sc0" if processor.has("gfx940-insts") else text)
        else:
            yield fact, line.text(extra=text)


def _pair_up(processor: Processor, samples: list[discover.Sample]) -> Iterator[tuple[discover.Sample, discover.Sample]]:
    """Each opcode's own sample, and that of its most general form: VOP3, where a short encoding has one."""
    names = {sample: bare(sample.text.split()[0]) for sample in samples}
    wide = {names[sample]: sample for sample in samples if sample.encoding == "VOP3"}
    short = {names[sample] for sample in samples if sample.encoding in ("VOP1", "VOP2", "VOPC", "VINTRP")}
    for sample, name in names.items():
        if not (sample.encoding == "VOP3" and name in short):
            yield sample, wide.get(name, sample)


@cache
def _samples(processor: Processor) -> list[discover.Sample]:
    if not oracle.can_disassemble(processor.name):
        return discover.inherit(processor, _samples(find_processor("gfx803")) + _samples(find_processor("gfx1010")))
    encodings = [encoding for encoding in prefixes(processor) if encoding != "VOPD"]
    samples = discover.discover(processor, f"{MATTR},-real-true16", encodings)
    if processor.has("true16"):
        found = {sample[:2] for sample in samples}
        on_halves = discover.discover(processor, f"{MATTR},+real-true16", ["VOP1", "VOP3"])
        samples += [sample for sample in on_halves if sample[:2] not in found]
    return samples + discover.twins(processor, samples)


def _wave32_slots(processor: Processor) -> dict[tuple[str, int], Slots]:
    """Fewer lanes need more registers to hold a matrix."""
    samples = discover.discover(processor, "", ["VOP3P", "GLOBAL"]) if processor.has("gfx11-insts") else []
    return {sample[:2]: list(_slots(sample, Line.split(sample.text))) for sample in samples}


def describe(processor: Processor) -> list[Description]:
    descriptions, questions, in_wave32 = [], [], _wave32_slots(processor)
    for sample, general in _pair_up(processor, _samples(processor)):
        own, line = Line.split(sample.text), Line.split(general.text)
        description = Description(bare(own.mnemonic), sample.encoding, sample.number, sample.text, [])
        descriptions.append(description)
        description.signature = irregular.signature_of(sample, processor.has("nsa-encoding"))
        if description.signature:
            continue
        slots = description.slots = list(_slots(general, line))
        for narrow, (name, bits) in zip(slots, in_wave32.get(sample[:2], slots), strict=True):
            description.facts |= {f"{name}.wave32={bits}": True} if narrow != (name, bits) else {}
        asked = [*_slot_questions(processor, general.encoding, line, slots)]
        asked += _modifier_questions(processor, general.encoding, line)
        if sample.encoding.startswith("VOP"):
            is_short = sample.encoding in ("VOP1", "VOP2", "VOPC")
            asked += _extension_questions(processor, own if is_short else None, line)
            asked += _half_questions(line, slots) if processor.has("true16") else []
            description.facts["e64"] = general is not sample
        if ".l" in sample.text:
            halves = [name for (name, _), operand in zip(slots, line.operands, strict=True) if "." in operand]
            description.facts |= {"only-halves": True, " ".join(["halves", *halves]): True}
        if line.modifiers:
            description.facts[f"always-{re.sub('th:.*', 'glc', line.modifiers)}"] = True
        questions += [(description, general, fact, text) for fact, text in asked]
    true16 = ",+real-true16" * processor.has("true16")
    answers = oracle.assemble(processor.name, [text for *_, text in questions], MATTR + true16)
    for (description, general, fact, _), answer in zip(questions, answers, strict=True):
        description.facts[fact] = answer is not None and _confirms(fact, answer, general)
    return descriptions + [_describe_dual(sample) for sample in discover.discover_dual(processor)]


def _describe_dual(sample: discover.Sample) -> Description:
    line = Line.split(sample.text)
    return Description(line.mnemonic, sample.encoding, sample.number, sample.text, list(_vector_slots(line)))


def _confirms(fact: str, answer: oracle.Answer, general: discover.Sample) -> bool:
    if "." not in fact:
        return True
    return "/*" not in answer.text and len(answer.code) - len(general.code) == (4 if fact.endswith(".l") else 0)
