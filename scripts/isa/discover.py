"""Finds a processor's opcodes by disassembling every number of every encoding, with telltale registers."""

import itertools
from collections.abc import Iterator
from typing import NamedTuple

import oracle

from wavecheck.backends.amdgpu.isa import fields
from wavecheck.backends.amdgpu.processors import Processor

# Each field gets its own register number, so that the printed operands show which field they came from.
REGISTERS = {
    "vdst": 32, "sdst": 16, "src0": 64, "src1": 96, "src2": 128, "sdata": 32, "sbase": 64, "soffset": 96,
    "addr": 64, "data0": 96, "data1": 128, "vaddr": 64, "vdata": 96, "saddr": 48, "srsrc": 80,
}  # fmt: skip
SCALAR_SRC2 = 48
LITERAL = 0x4321
_VECTOR = 256

Pattern = dict[str, int]


class Sample(NamedTuple):
    """One opcode, in a line that llvm-mc both prints and takes."""

    encoding: str
    number: int
    text: str
    code: bytes


def _subsets(*names: str, **constant: int) -> list[Pattern]:
    """Fields that an opcode does not use may have to be zero."""
    shifts = {"sbase": 1, "srsrc": 2}
    choices = (itertools.combinations(names, size) for size in range(len(names), -1, -1))
    return [
        {name: REGISTERS[name] >> shifts.get(name, 0) for name in chosen} | constant
        for chosen in itertools.chain(*choices)
    ]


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
    no_register = {9: 0x7F, 10: 0x7D, 11: 0x7C}.get(processor.generation, 0)
    match encoding:
        case "SOP1":
            return _subsets("sdst", "src0")
        case "SOP2":
            return _subsets("sdst", "src0", "src1")
        case "SOPC":
            return [*_subsets("src0", "src1")[:1], {"src0": REGISTERS["src0"], "src1": 1}]
        case "SOPK":
            return [*_subsets("sdst", simm16=1), {"sdst": no_register, "simm16": 1}]
        case "SOPP":
            return [{"simm16": 1}, {}]
        case "SMEM":
            offsets = [{"imm": 1}, {}] if processor.generation < 10 else [{"soffset": no_register}, {}]
            return [
                pattern
                for offset in offsets
                for pattern in _subsets("sdata", "sbase", offset=4 * bool(offset), **offset)
            ]
        case "VOP1":
            return [*(destination | sources for sources in _vector_patterns("v")), {}]
        case "VOP2":
            return [*(destination | sources for sources in _vector_patterns("vv")), {}]
        case "VOPC":
            return _vector_patterns("vv")
        case "VOP3":
            sources = _vector_patterns("vvv", "vvs", "vss", "vv", "vs", "ss", "v", "")
            return [*(destination | pattern for pattern in sources), {"vdst": 0x7E} | sources[3], {}]
        case "VOP3P":
            sources = _vector_patterns("vvv", "vv", "v")
            return [destination | pattern | {"op_sel_hi": high} for high in (0, 7) for pattern in sources]
        case "DS":
            return [pattern for gds in (0, 1) for pattern in _subsets("vdst", "addr", "data0", "data1", gds=gds)]
        case "FLAT":
            saddr = no_register if processor.generation >= 10 else 0
            return [pattern for glc in (0, 1) for pattern in _subsets("vdst", "vaddr", "vdata", saddr=saddr, glc=glc)]
        case "GLOBAL" | "SCRATCH":
            return [pattern for glc in (0, 1) for pattern in _subsets("vdst", "vaddr", "vdata", "saddr", glc=glc)]
    lds = [{}, {"glc": 1}] + [{"lds": 1}] * ("lds" in fields.layout(processor, encoding))
    return [pattern | flags for flags in lds for pattern in _subsets("vdata", "srsrc", "soffset")[::3]] + [{}]


def _encodings(processor: Processor) -> list[str]:
    absent = {"VOPD"} if processor.has("vop3p") else {"VOPD", "VOP3P"}
    segments = ["GLOBAL", "SCRATCH"] if processor.has("flat-global-insts") else []
    return [encoding for encoding in fields.prefixes(processor) if encoding not in absent] + segments


def _candidates(processor: Processor) -> Iterator[tuple[str, int, bytes]]:
    prefixes = fields.prefixes(processor)
    for encoding in _encodings(processor):
        layout = fields.layout(processor, encoding)
        size = fields.size_without_literal(encoding, "")
        patterns = _patterns(processor, encoding)
        for number in range(1 << layout["op"].width):
            bits = fields.identifying_bits(processor, encoding, number)
            owner = next(name for name, prefix in prefixes.items() if f"{bits & 0xFFFFFFFF:032b}".startswith(prefix))
            if owner != ("FLAT" if encoding in fields.SEGMENTS else encoding):
                continue
            for pattern in patterns:
                code = (bits | sum(layout[name].insert(value) for name, value in pattern.items())).to_bytes(
                    size, "little"
                )
                yield encoding, number, code + LITERAL.to_bytes(4, "little") * (size == 4)


def discover(processor: Processor, mattr: str) -> list[Sample]:
    """For each opcode, the first pattern that survives disassembly and assembly."""
    candidates = list(_candidates(processor))
    printed = oracle.disassemble(processor.name, [code for _, _, code in candidates], mattr)
    texts = list(dict.fromkeys(answer.text for answer in printed if answer and "/*" not in answer.text))
    assembled = dict(zip(texts, oracle.assemble(processor.name, texts, mattr), strict=True))
    samples: dict[tuple[str, int], Sample] = {}
    for (encoding, number, _), answer in zip(candidates, printed, strict=True):
        if answer and (again := assembled.get(answer.text)):
            samples.setdefault((encoding, number), Sample(encoding, number, *again))
    return list(samples.values())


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
    registers = {"vdst": 1, "y_vdst": REGISTERS["vdst"] >> 1, "y_src0": REGISTERS["src0"] + _VECTOR}
    bits = fields.identifying_bits(processor, "VOPD", 3) | LITERAL << 64
    bits |= sum(layout[name].insert(value) for name, value in registers.items())
    numbers = range(1 << layout["y_op"].width)
    codes = [(bits | layout["y_op"].insert(number)).to_bytes(12, "little") for number in numbers]
    answers = zip(numbers, oracle.disassemble(processor.name, codes), strict=True)
    return [Sample("VOPD", number, answer.text.split(" :: ")[1], answer.code) for number, answer in answers if answer]
