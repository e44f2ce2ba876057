"""Compares the assembler and the disassembler with llvm-mc 22 on every opcode, operand kind and modifier.

    python scripts/isa/sweep.py gfx900 gfx1100:+wavefrontsize64 ...

Each form of each opcode is tried as it is. Then one thing at a time is changed, to what it may or may not take: in
every opcode with --all, and otherwise in one opcode for each signature of the table. With --bits, each bit of
those is flipped instead.
"""

import argparse
import itertools
import random
import re
import sys
from collections import defaultdict
from collections.abc import Iterator
from typing import NamedTuple

import oracle

from wavecheck.backends.amdgpu.isa import images
from wavecheck.backends.amdgpu.isa.instruction_set import InstructionSet, instruction_set
from wavecheck.backends.amdgpu.isa.model import Instruction, Kind, Opcode, Operand, Slot, Type
from wavecheck.backends.amdgpu.isa.modifiers import flag_spelling
from wavecheck.backends.amdgpu.isa.table import read_rows
from wavecheck.backends.amdgpu.processors import find_processor
from wavecheck.backends.errors import Refusal

REGISTERS = (
    "vcc vcc_lo vcc_hi exec exec_lo exec_hi m0 null flat_scratch flat_scratch_lo xnack_mask_hi tba tma_lo src_scc "
    "src_vccz src_shared_base src_pops_exiting_wave_id lds_direct v1.l v2.h v200.h"
)
CONSTANTS = (
    "0 64 65 -1 -16 -17 0.5 -4.0 0.1 0.15915494 1e10 1e-10 0x3800 0x3f80 0xfff0 0x1234 0x10000 0x38003800 0x3f800000 "
    "0x3ff00000 0xffffffff 0xaf123456 0x3ff0000000000000 0x4000000100000000 0x4010100000000000 lit(1) lit(0.5) "
    "neg(1) neg(1.0) |-1| -|0.1| abs(0x1234) sext(-1)"
)
MODIFIERS = {
    "VOP": "clamp mul:2 div:2 mul:1 op_sel:[1,0] op_sel:[0,1,0] op_sel:[0,0,1] op_sel:[0,0,0,1] op_sel:[1,1,1,1] "
    "op_sel_hi:[0,1] op_sel_hi:[1,0,1] neg_lo:[1,0] neg_lo:[0,1,1] neg_hi:[0,1] neg_hi:[1,0,1] cbsz:3 abid:9 blgp:5 "
    "neg:[1,0,1] dst_sel:BYTE_1 dst_unused:UNUSED_SEXT src0_sel:WORD_1 src1_sel:BYTE_2 row_mask:1 bank_mask:2 "
    "bound_ctrl:0 bound_ctrl:1 fi:1 row_shl:1 row_bcast:15 wave_ror:1 row_share:2 row_xmask:3 row_newbcast:4 "
    "row_mirror quad_perm:[3,0,1,2] dpp8:[1,2,3,4,5,6,7,0] bitop3:9 bitop3:0xe4 byte_sel:1 byte_sel:2 index_key:1 "
    "index_key:3 high wait_exp:5",
    "MIMG": "unorm glc slc dlc scc r128 lwe da th:TH_LOAD_NT th:TH_STORE_NT th:TH_ATOMIC_RETURN scope:SCOPE_SE",
    "EXP": "done vm row_en",
    "LDSDIR": "wait_vdst:9 wait_va_vdst:9 wait_vm_vsrc:1",
    "": "glc slc dlc scc sc0 sc1 nt noglc gds lds tfe offen idxen offset:0 offset:1 offset:-1 offset:2047 offset:2048 "
    "offset:-2049 offset:4095 offset:4096 offset:-4097 offset:65535 offset:65536 offset:0xfffff offset:0x100000 "
    "offset0:255 offset1:7 offset1:256 format:78 format:127 addr64 offset:0x7fffff offset:0x800000 "
    "offset:-0x800000 th:TH_LOAD_LU th:TH_LOAD_NT_HT th:TH_STORE_WB th:TH_STORE_BYPASS th:TH_ATOMIC_NT "
    "th:TH_ATOMIC_NT_RETURN th:TH_ATOMIC_CASCADE_NT scope:SCOPE_DEV",
}
IMMEDIATES = (
    *(
        f"s_{name} {{}}"
        for name in ["waitcnt", "waitcnt_depctr", "delay_alu", "sendmsg", "version", "set_gpr_idx_mode", "endpgm"]
    ),
    *(
        f"s_{name} {{}}"
        for name in ["branch", "nop", "clause", "sleep", "setprio", "denorm_mode", "inst_prefetch", "trap"]
    ),
    "s_getreg_b32 s0, {}",
    "s_sendmsg_rtn_b32 s0, {}",
    "ds_swizzle_b32 v0, v1 offset:{}",
    "tbuffer_load_format_x v0, off, s[0:3], 0 format:{}",
)
WRITTEN = {"dpp_ctrl": "row_shl:1", "dpp8": "dpp8:[7,6,5,4,3,2,1,0]", "offset": "offset:8"}
IMMEDIATE_OPERANDS = {"target": "mrt1", "attribute": "attr5.z", "parameter": "p20"}
SUFFIXES = ("", "_e32", "_e64", "_sdwa", "_dpp", "_e64_dpp")
MISWRITTEN = "miswritten"
FIRST_NUMBERS = (32, 64, 96, 8, 16, 20)


class Case(NamedTuple):
    change: str
    line: str


def register(bank: str, first: int, dwords: int) -> str:
    return f"{bank}{first}" if dwords == 1 else f"{bank}[{first}:{first + dwords - 1}]"


def plain_operand(slot: Slot, index: int) -> str:
    if "c" in slot.accepts:
        return "vcc" if slot.dwords == 2 else "vcc_lo"
    if slot.syntax or "k" in slot.accepts:
        return "0x1234" if "k" in slot.accepts else IMMEDIATE_OPERANDS.get(slot.syntax, "1")
    if "h" in slot.accepts:
        return f"v{FIRST_NUMBERS[index]}.l"
    if slot.name == "src1" and slot.accepts.startswith("si") and slot.dwords == 1:
        return "1"
    bank = slot.accepts[0]
    return {"o": "off", "n": "null", "m": "m0"}.get(bank) or register(
        bank, FIRST_NUMBERS[index] // (1 + (bank == "s")), slot.dwords
    )


def other_operands(slot: Slot, plain: str, previous: str) -> list[str]:
    ends = {"v": (1, 255, 256), "a": (2,), "s": (1, 2, 4, 101, 105), "ttmp": (0, 12)}
    others = [
        register(bank, first if first < 100 else first + 1 - slot.dwords, slot.dwords)
        for bank, firsts in ends.items()
        for first in firsts
    ]
    others += [register(bank, 4, slot.dwords + 1) for bank in "vs"]
    others += [form.format(plain) for form in ("-{}", "|{}|", "-|{}|", "sext({})")]
    return [*others, previous, *REGISTERS.split(), *CONSTANTS.split()]


def cases_of(isa: InstructionSet, opcode: Opcode, is_varied: bool) -> Iterator[Case]:
    slots = [slot for slot in opcode.slots if slot.syntax != "unwritten"]
    operands = [plain_operand(slot, index) for index, slot in enumerate(slots)]
    is_wide = any(slot.dwords > 1 and slot.type is not Type.MASK for slot in slots)
    spelt = WRITTEN | ({"dpp_ctrl": "row_newbcast:1"} if is_wide else {})
    spelt |= {name: f"{name}:{opcode.fixed.get(name)}" for name in ("cbsz", "blgp")}
    required = [
        spelt.get(name) or flag_spelling(isa.processor, opcode, name)
        for name in opcode.modifiers
        if name in opcode.required
    ] + ["th:TH_ATOMIC_RETURN"] * opcode.fixed.get("returns", 0)
    if "compr" in opcode.required:
        operands[2::2] = operands[1::2]

    def line(
        changes: dict[int, str], before: str = "", after: str = "", name: str = opcode.mnemonic + opcode.suffix
    ) -> str:
        written = ", ".join(filter(None, (changes.get(index, operand) for index, operand in enumerate(operands))))
        text = " ".join(filter(None, [name, written, before, *required, after]))
        return f"v_dual_mul_f32 v1, v2, v3 :: {text}" if opcode.encoding == "VOPD" else text

    yield Case("nothing", line({}))
    if not is_varied:
        return
    yield from (Case(f"suffix {suffix}", line({}, name=opcode.mnemonic + suffix)) for suffix in SUFFIXES)
    for modifier in MODIFIERS.get("VOP" if opcode.encoding[0] == "V" else opcode.encoding, MODIFIERS[""]).split():
        yield from {Case(modifier, line({}, before=modifier)), Case(modifier, line({}, after=modifier))}
    yield Case("no vcc", line({index: "" for index, slot in enumerate(slots) if "c" in slot.accepts}))
    for index, slot in enumerate(slots):
        yield Case(f"no {slot.name}", line({index: ""}))
        for other in other_operands(slot, operands[index], operands[index - 1]):
            yield Case(re.sub(r"(?<=[vsap\[:])\d+", "N", other), line({index: other}))
    sources = [index for index, slot in enumerate(slots) if slot.name.startswith("src") and slot.type is not Type.MASK]
    for trio in (
        ("s4", "s4", "s4"),
        ("s4", "s8", "1"),
        ("s4", "s8", "s12"),
        ("0x1234",) * 3,
        ("0x1234", "s4", "0x4321"),
        ("m0", "vcc_lo", "0x1234"),
    ):
        for chosen in (sources, sources[1:]):
            changes = {
                index: register("s", int(text[1:]), slots[index].dwords) if text[0] == "s" else text
                for index, text in zip(chosen, trio, strict=False)
            }
            yield Case("constant bus", line(changes))


def immediate_cases(isa: InstructionSet) -> Iterator[Case]:
    """Numbers where an immediate has a syntax, and then what we print for them."""
    rng = random.Random(0)
    numbers = [*range(256), *(rng.getrandbits(16) & rng.choice((0xFFFF, 0x7FF, 0x3FF, 0x80FF)) for _ in range(500))]
    for template in IMMEDIATES:
        for line in map(template.format, numbers):
            yield Case(template, line)
            if ours := assembled(isa, line):
                yield Case(template, ours.text)


def dual_cases(isa: InstructionSet) -> Iterator[Case]:
    rng = random.Random(0)
    opcodes = [isa.opcodes(name)[0] for name in isa.mnemonics if name.startswith("v_dual")]

    def operand(slot: Slot) -> str:
        if slot.name == "src0" and rng.random() < 0.5:
            return rng.choice(("s0", "s1", "vcc_lo", "1.0", "0x1234", "0x4321"))
        return rng.choice(("0x1234", "0x4321")) if "k" in slot.accepts else f"v{rng.randrange(8)}"

    for pair in 10 * list(itertools.product(opcodes, repeat=2)):
        halves = (
            f"{half.mnemonic} {', '.join(operand(slot) for slot in half.slots if not slot.syntax)}" for half in pair
        )
        yield Case("pair", " :: ".join(halves))


def image_cases(isa: InstructionSet, opcode: Opcode, count: int) -> Iterator[Case]:
    """Random modifiers, with operands of the sizes that we expect, but now and then too much data."""
    rng, processor = random.Random(opcode.mnemonic), isa.processor
    may_be_multisampled = opcode.slots[-1].name != "ssamp" and "_mip" not in opcode.operation
    for _ in range(count):
        values = {
            "dmask": rng.choice((1, 1, 3, 7, 15)),
            "dim": rng.randrange(8 if may_be_multisampled else 6),
        }
        values |= {name: rng.random() < 0.3 for name in ("a16", "tfe", "d16")}
        values["tfe"] &= not (values["d16"] and opcode.has("gather"))  # llvm-mc has no gather of three registers
        values = {name: values.get(name, 0) for name in opcode.modifiers}
        shapes = images.address_shapes(processor, opcode, values)
        shape = rng.choice([shape for shape in shapes if shape != (16,)])  # which only older releases take
        form = images.sized(processor, opcode, images.data_dwords(processor, opcode, values), shape)
        excess = [rng.random() < 0.1 and not images.may_have_spare_data(opcode, values), *[0] * len(form.slots)]
        operands = [
            Operand(Kind.VGPR if slot.name[0] == "v" else Kind.SGPR, 4 * index, slot.dwords + excess[index])
            for index, slot in enumerate(form.slots)
        ]
        yield Case("image", isa.format(Instruction(form, tuple(operands), values, 0)))


def all_cases(isa: InstructionSet, depth: str) -> list[Case]:
    signatures, cases = set(), {}
    for row in read_rows(isa.processor):
        is_varied = depth == "all" or (depth != "plain" and row[3:6] not in signatures)
        signatures.add(row[3:6])
        for opcode in isa.opcodes(row.names[0]):
            if opcode.encoding == "MIMG":
                found = list(image_cases(isa, opcode, 3 if depth == "plain" else 30))
                found += [Case(word, f"{found[0].line} {word}") for word in MODIFIERS["MIMG"].split() * is_varied]
            else:
                found = list(cases_of(isa, opcode, is_varied))
            cases |= {case.line: case for case in found}
    return [*cases.values()] if depth == "plain" else [*cases.values(), *immediate_cases(isa), *dual_cases(isa)]


def assembled(isa: InstructionSet, line: str) -> oracle.Answer | None:
    try:
        instruction = isa.parse(line)
    except Refusal:
        return None
    return oracle.Answer(isa.format(instruction), isa.encode(instruction))


def disassembled(isa: InstructionSet, code: bytes) -> oracle.Answer | None:
    instruction = isa.decode(code)
    return instruction and oracle.Answer(isa.format(instruction), isa.encode_as_shown(instruction))


def kind_of_difference(theirs: oracle.Answer | None, ours: oracle.Answer | None) -> str:
    if theirs is None or ours is None:
        return "accepted" if ours else "refused"
    return "text" if theirs.code == ours.code else "bytes"


def is_miswritten(case: Case, answer: oracle.Answer, reading: oracle.Answer | None) -> bool:
    """Whether llvm-mc cut a number, or wrote bytes that it reads as something else. We refuse such lines."""
    takes_no_constant = re.match("s_(nop|waitcnt|atc_probe|setreg_imm|delay_alu|sendmsg_rtn)", case.line)
    return (
        reading is None or reading.text != answer.text or bool(takes_no_constant and case.change in CONSTANTS.split())
    )


def shown(answer: oracle.Answer | None, given: str) -> str:
    return f"{'the same' if answer.text == given else answer.text} [{answer.code.hex()}]" if answer else "nothing"


def sweep(target: str, depth: str, differences: dict[tuple[str, str], list[str]]) -> int:
    """Adds the differences by their kind and the change that showed them. Gives the number of comparisons."""
    mcpu, _, mattr = target.partition(":")
    isa = instruction_set(find_processor(mcpu, mattr))
    cases = all_cases(isa, depth)
    answers = oracle.assemble(mcpu, [case.line for case in cases], mattr)
    codes = list(dict.fromkeys(answer.code for answer in answers if answer))
    if oracle.can_disassemble(mcpu):
        readings = dict(zip(codes, oracle.disassemble(mcpu, codes, mattr), strict=True))
    else:
        decoded = (disassembled(isa, code) for code in codes)  # so only the bytes are checked
        readings = {
            code: oracle.Answer(ours.text if ours else "", code) for code, ours in zip(codes, decoded, strict=True)
        }
    for case, theirs in zip(cases, answers, strict=True):
        ours = assembled(isa, case.line)
        kind = kind_of_difference(theirs, ours)
        if theirs and ours == theirs:
            kind, theirs, ours = "disassembly", readings[theirs.code], disassembled(isa, theirs.code)
        elif theirs and is_miswritten(case, theirs, readings[theirs.code]):
            kind = MISWRITTEN
        if ours != theirs:
            report = f"{target}: {case.line} => {shown(theirs, case.line)}, ours {shown(ours, case.line)}"
            differences[kind, case.change].append(report)
    return len(cases) + len(codes)


def flip_bits(target: str, differences: dict[tuple[str, str], list[str]]) -> int:
    """Changes each bit in turn in every form of one opcode for each signature: whatever llvm-mc reads, so must we."""
    mcpu, _, mattr = target.partition(":")
    isa = instruction_set(find_processor(mcpu, mattr))
    flipped = {}
    for row in {row[3:6]: row for row in read_rows(isa.processor)}.values():
        for opcode in isa.opcodes(row.names[0]):
            cases = image_cases(isa, opcode, 1) if opcode.encoding == "MIMG" else cases_of(isa, opcode, False)
            if plain := assembled(isa, next(cases).line):
                bits, size = int.from_bytes(plain.code, "little"), len(plain.code)
                for bit in range(8 * size):
                    flipped[(bits ^ 1 << bit).to_bytes(size, "little")] = plain, f"bit {bit} of {opcode.encoding}"
    for (code, (plain, change)), theirs in zip(
        flipped.items(), oracle.disassemble(mcpu, [*flipped], mattr), strict=True
    ):
        if theirs == plain and (ours := disassembled(isa, code)) != theirs:
            differences["unused", change].append(f"{target}: {code.hex()} is {plain.text}, ours {shown(ours, '')}")
    return len(flipped)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("targets", nargs="+", metavar="MCPU[:MATTR]")
    parser.add_argument("--all", dest="depth", action="store_const", const="all", default="signatures")
    parser.add_argument("--plain", dest="depth", action="store_const", const="plain", help="change nothing")
    parser.add_argument("--bits", action="store_true", help="look for the bits that llvm-mc's disassembler ignores")
    parser.add_argument("--examples", type=int, default=1, help="how many to print of each kind of difference")
    arguments = parser.parse_args()
    differences: dict[tuple[str, str], list[str]] = defaultdict(list)
    total = sum(
        flip_bits(target, differences) if arguments.bits else sweep(target, arguments.depth, differences)
        for target in arguments.targets
    )
    for (kind, change), reports in sorted(differences.items()):
        for report in reports[: arguments.examples]:
            print(f"{kind} ({len(reports)} with {change}) {report}")
    miswritten = sum(len(reports) for (kind, _), reports in differences.items() if kind == MISWRITTEN)
    others = sum(map(len, differences.values())) - miswritten
    print(f"{total} comparisons: {others} differences, and {miswritten} lines that llvm-mc miswrites")
    return 0


if __name__ == "__main__":
    sys.exit(main())
