"""Finds a processor's opcodes by disassembling every number of every encoding, with telltale registers.

llvm-mc has no disassembler for gfx6 and gfx7, so theirs are found by assembling the lines of their successors.
"""

import itertools
import re
from collections.abc import Iterable, Iterator
from typing import NamedTuple

import oracle

from wavecheck.backends.amdgpu.isa import fields
from wavecheck.backends.amdgpu.isa.model import NULL
from wavecheck.backends.amdgpu.isa.registers import scalar_code
from wavecheck.backends.amdgpu.processors import Processor

# Each field gets its own register number, so that the printed operands show which field they came from.
REGISTERS = {
    "vdst": 32, "sdst": 16, "src0": 64, "src1": 96, "src2": 128, "sdata": 32, "sbase": 64, "soffset": 96,
    "addr": 64, "data0": 96, "data1": 128, "vaddr": 64, "vdata": 96, "saddr": 48, "srsrc": 80,
}  # fmt: skip
SCALAR_SRC2 = 48
LITERAL = 0x4321
_VECTOR, _ONE = 256, 129
_MULTISAMPLED = 6

# The instructions that gfx8 dropped or renamed, each from one that takes the same operands.
_DROPPED = (
    (r"^v_cmp(x?_\w+_f(32|64))", r"v_cmps\1"),
    (r"^v_(add|sub|subrev)_u32", r"v_\1_i32"),
    (r"^v_(lshl|lshr|ashr)rev_(.32)", r"v_\1_\2"),
    (r"^v_(lshl|lshr|ashr)rev_(.64) (\S+), v64, v\[96:97\]", r"v_\1_\2 \3, v[64:65], v96"),
    (r"^v_(min|max|rcp|rsq)_f32", r"v_\1_legacy_f32"),
    (r"^v_(log|rcp|rsq)_f", r"v_\1_clamp_f"),
    (r"^v_mul_lo_u32", "v_mul_lo_i32"),
    (r"^buffer_wbinvl1$", "buffer_wbinvl1_sc"),
)

Pattern = dict[str, int]


class Sample(NamedTuple):
    """One opcode, in a line that llvm-mc both prints and takes."""

    encoding: str
    number: int
    text: str
    code: bytes


def _subsets(*names: str, **constant: int) -> list[Pattern]:
    """Fields that an opcode does not use may have to be zero."""
    choices = (itertools.combinations(names, size) for size in range(len(names), -1, -1))
    return [{name: REGISTERS[name] for name in chosen} | constant for chosen in itertools.chain(*choices)]


def _vector_patterns(*sources: str) -> list[Pattern]:
    """`sources` says of each source in turn whether it is a VGPR or an SGPR."""
    scalars = REGISTERS | {"src2": SCALAR_SRC2}
    return [
        {
            f"src{n}": REGISTERS[f"src{n}"] + _VECTOR if kind == "v" else scalars[f"src{n}"]
            for n, kind in enumerate(kinds)
        }
        for kinds in sources
    ]


def _patterns(processor: Processor, encoding: str) -> list[Pattern]:
    destination = {"vdst": REGISTERS["vdst"]}
    layout, no_register = fields.layout(processor, encoding), scalar_code(processor, NULL)
    returning = [{}, {"th" if "th" in layout else "glc": 1}]
    match encoding:
        case "SOP1":
            return [*_subsets("sdst", "src0"), *(pattern | {"src0": _ONE} for pattern in _subsets("sdst"))]
        case "SOP2":
            return _subsets("sdst", "src0", "src1")
        case "SOPC":
            return [*_subsets("src0", "src1")[:1], {"src0": REGISTERS["src0"], "src1": 1}]
        case "SOPK":
            return [*_subsets("sdst", simm16=1), {"sdst": no_register, "simm16": 1}]
        case "SOPP":
            return [{"simm16": 1}, {}]
        case "SMEM":
            offset = {"offset" if "offset" in layout else "short_offset": 4}
            offset |= {"imm": 1} if "imm" in layout else {"soffset": no_register}
            return [pattern for given in (offset, {}) for pattern in _subsets("sdata", "sbase", **given)]
        case "VOP1":
            return [*(destination | sources for sources in _vector_patterns("v")), {}]
        case "VOP2":
            return [*(destination | sources for sources in _vector_patterns("vv", "sv")), {}]
        case "VOPC":
            return _vector_patterns("vv")
        case "VOP3":
            sources = _vector_patterns("vvv", "vvs", "vss", "vv", "vs", "ss", "v", "s", "")
            return [*(destination | pattern for pattern in sources), {"vdst": 0x7E} | sources[3], {}]
        case "VOP3P":
            sources = _vector_patterns("vvv", "vv", "v")
            patterns = [*(destination | pattern for pattern in sources), sources[1]]
            return [pattern | {"op_sel_hi": high} for high in (0, 7) for pattern in patterns]
        case "DS":
            return [pattern for gds in (0, 1) for pattern in _subsets("vdst", "addr", "data0", "data1", gds=gds)]
        case "FLAT":
            saddr = no_register if processor.has("gfx10-insts") else 0
            return [each | flags for flags in returning for each in _subsets("vdst", "vaddr", "vdata", saddr=saddr)]
        case "GLOBAL" | "SCRATCH":
            patterns = [*_subsets("vdst", "vaddr", "vdata", "saddr"), {"saddr": no_register}]
            return [pattern | flags for flags in returning for pattern in patterns]
        case "MIMG" | "VSAMPLE":
            ray_test = {"dmask": 15} | dict.fromkeys(layout.keys() & {"r128", "unorm"}, 1)
            return [{"dmask": 1}, ray_test, *[{"dmask": 1, "dim": _MULTISAMPLED}] * ("dim" in layout)]
        case "VINTERP":
            return _vector_patterns("vvv")
        case "VOP3PX2":
            return [{"abid": 1} | dict.fromkeys(("scale0", "scale1", "src0", "src1", "src2"), _VECTOR)]
        case "EXP" | "VINTRP" | "LDSDIR":
            return [{}]
    lds = returning + [{"lds": 1}] * ("lds" in layout)
    return [pattern | flags for flags in lds for pattern in _subsets("vdata", "srsrc", "soffset")[::3]] + [{}]


def _candidates(processor: Processor, encodings: Iterable[str]) -> Iterator[tuple[str, int, bytes]]:
    prefixes = fields.prefixes(processor)
    for encoding in encodings:
        layout, size = fields.layout(processor, encoding), fields.least_size(processor, encoding)
        patterns = _patterns(processor, encoding)
        for number in range(1 << layout["op"].width):
            bits = fields.identifying_bits(processor, encoding, number)
            leading = f"{bits & 0xFFFFFFFF:032b}"
            if any(
                leading.startswith(prefix) and len(prefix) > len(prefixes[encoding]) for prefix in prefixes.values()
            ):
                continue
            for pattern in patterns:
                code = bits | sum(layout[name].insert(value) for name, value in pattern.items())
                yield encoding, number, code.to_bytes(size, "little") + LITERAL.to_bytes(4, "little") * (size == 4)


def _is_of(encoding: str, text: str) -> bool:
    """gfx12 numbers typed buffer instructions among the others, and gfx950's scales can stand alone."""
    return text.startswith({"MUBUF": "buffer", "VOP3PX2": "v_mfma_scale"}.get(encoding, ""))


def discover(processor: Processor, mattr: str, encodings: Iterable[str]) -> list[Sample]:
    """For each opcode, the first pattern that survives disassembly and assembly."""
    candidates = list(_candidates(processor, encodings))
    printed = oracle.disassemble(processor.name, [code for _, _, code in candidates], mattr)
    texts = list(dict.fromkeys(answer.text for answer in printed if answer and "/*" not in answer.text))
    assembled = dict(zip(texts, oracle.assemble(processor.name, texts, mattr), strict=True))
    samples: dict[tuple[str, int], Sample] = {}
    for (encoding, number, _), answer in zip(candidates, printed, strict=True):
        if answer and (again := assembled.get(answer.text)) and _is_of(encoding, answer.text):
            samples.setdefault((encoding, number), Sample(encoding, number, *again))
    return list(samples.values())


def _identify(processor: Processor, code: bytes) -> tuple[str, int]:
    bits = int.from_bytes(code, "little")
    leading = f"{bits & 0xFFFFFFFF:032b}"
    encoding = next(name for name, prefix in fields.prefixes(processor).items() if leading.startswith(prefix))
    return encoding, fields.layout(processor, encoding)["op"].extract(bits)


def inherit(processor: Processor, later: list[Sample]) -> list[Sample]:
    """The opcodes of a processor that cannot be disassembled, given those of later ones."""
    lines = [sample.text for sample in later]
    lines += [re.sub(*renaming, line) for renaming in _DROPPED for line in lines]
    suffixed = [re.sub(r"^(v_\w+?)(_e32|_e64)?( |$)", rf"\1{end} ", line) for end in ("_e32", "_e64") for line in lines]
    samples: dict[tuple[str, int], Sample] = {}
    for answer in filter(None, oracle.assemble(processor.name, list(dict.fromkeys(lines + suffixed)))):
        opcode = _identify(processor, answer.code)
        samples.setdefault(opcode, Sample(*opcode, *answer))
    return sorted(samples.values())


def twins(processor: Processor, samples: list[Sample]) -> list[Sample]:
    """v_mul_lo_i32 keeps its own name where it is only another for v_mul_lo_u32, so disassembly never shows it."""
    original = next(sample for sample in samples if sample.text.startswith("v_mul_lo_u32"))
    twin = original._replace(text=original.text.replace("_u32", "_i32"))
    return [twin] if oracle.assemble(processor.name, [twin.text]) == [twin[2:]] else []


def discover_dual(processor: Processor) -> list[Sample]:
    """VOPD's opcodes, each as the second half after v_dual_mul_f32. The first half has a subset of them."""
    if not processor.has("vopd"):
        return []
    layout = fields.layout(processor, "VOPD")
    registers = {"vdst": 1, "y_vdst": REGISTERS["vdst"], "y_src0": REGISTERS["src0"] + _VECTOR}
    bits = fields.identifying_bits(processor, "VOPD", 3) | LITERAL << 64
    bits |= sum(layout[name].insert(value) for name, value in registers.items())
    numbers = range(1 << layout["y_op"].width)
    codes = [(bits | layout["y_op"].insert(number)).to_bytes(12, "little") for number in numbers]
    answers = zip(numbers, oracle.disassemble(processor.name, codes), strict=True)
    return [Sample("VOPD", number, answer.text.split(" :: ")[1], answer.code) for number, answer in answers if answer]
