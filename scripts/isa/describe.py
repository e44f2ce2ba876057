"""Learns what each opcode takes, by changing one thing at a time in a line that llvm-mc accepts.

A description is a set of yes-or-no facts. A fact that cannot be asked on a processor (SDWA on gfx11) is left out, so
that one row of the table can serve generations which differ only by their features.
"""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field

import discover
import oracle

from wavecheck.backends.amdgpu.isa.fields import SEGMENTS
from wavecheck.backends.amdgpu.processors import Processor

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
        operands, *modifiers = re.split(r"(?:^| )(gds|lds|glc)$", rest)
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
    unanswerable |= {"s"} if is_bus_taken and processor.generation < 10 else set()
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
        if not is_wide or processor.has("dpp-64bit"):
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
    for fact, text in _MODIFIERS.get(family(encoding), {}).items():
        askable = {
            "gds": processor.has("gds"),
            "lds": 8 + (encoding in SEGMENTS) <= processor.generation < 11
            and not (encoding in SEGMENTS and processor.has("gfx940-insts")),
            "tfe": not processor.has("gfx90a-insts"),
            "op_sel": processor.generation > 8,
        }
        if not askable.get(fact, True) or line.modifiers == text:
            continue
        if fact == "lds" and line.operands:
            yield fact, Line(line.mnemonic, line.operands[1:], "").text(extra=text)
        elif fact == "tfe" and line.operands:
            yield fact, line.text({0: _register("v", 96, _dwords(line.operands[0]) + 1)}, text)
        elif fact == "returns":
            dwords = _dwords(line.operands[1]) // (2 if "cmpswap" in line.mnemonic else 1) or 1
            returning = Line(line.mnemonic, [_register("v", 32, dwords), *line.operands], "")
            yield fact, returning.text(extra="sc0" if processor.has("gfx940-insts") else text)
        else:
            yield fact, line.text(extra=text)


def _pair_up(processor: Processor, samples: list[discover.Sample]) -> Iterator[tuple[discover.Sample, discover.Sample]]:
    """Each opcode's own sample, and that of its most general form: VOP3, where a short encoding has one."""
    names = {sample: bare(sample.text.split()[0]) for sample in samples}
    wide = {names[sample]: sample for sample in samples if sample.encoding == "VOP3"}
    short = {names[sample] for sample in samples if sample.encoding in ("VOP1", "VOP2", "VOPC")}
    for sample, name in names.items():
        if not name.startswith("v_interp") and not (sample.encoding == "VOP3" and name in short):
            yield sample, wide.get(name, sample)


def describe(processor: Processor) -> list[Description]:
    descriptions, questions = [], []
    samples = discover.discover(processor, f"{MATTR},-real-true16")
    if processor.has("true16"):
        found = {sample[:2] for sample in samples}
        samples += [sample for sample in discover.discover(processor, MATTR) if sample[:2] not in found]
    samples += discover.twins(processor, samples)
    for sample, general in _pair_up(processor, samples):
        own, line = Line.split(sample.text), Line.split(general.text)
        slots = list(_slots(general, line))
        description = Description(bare(own.mnemonic), sample.encoding, sample.number, sample.text, slots)
        descriptions.append(description)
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
            description.facts[f"always-{line.modifiers}"] = True
        questions += [(description, general, fact, text) for fact, text in asked]
    answers = oracle.assemble(processor.name, [text for *_, text in questions], MATTR)
    for (description, general, fact, _), answer in zip(questions, answers, strict=True):
        description.facts[fact] = answer is not None and _confirms(fact, answer, general)
    return descriptions + [_describe_dual(sample) for sample in discover.discover_dual(processor)]


def _describe_dual(sample: discover.Sample) -> Description:
    line = Line.split(sample.text)
    return Description(line.mnemonic, sample.encoding, sample.number, sample.text, list(_vector_slots(line)))


def _confirms(fact: str, answer: oracle.Answer, general: discover.Sample) -> bool:
    if "." not in fact:
        return True
    return len(answer.code) - len(general.code) == (4 if fact.endswith(".l") else 0)
