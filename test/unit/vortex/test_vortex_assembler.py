"""The assembler and disassembler, against llvm-mc and against each other."""

import random
import subprocess

import pytest
from hypothesis import given
from hypothesis import strategies as st

from wavecheck.backends.errors import Refusal
from wavecheck.backends.mc.assembler import AssemblyOptions
from wavecheck.backends.mc.elf_reader import read_elf
from wavecheck.backends.mc.elf_writer import write_elf
from wavecheck.backends.mc.objects import SHT_RELA, SHT_STRTAB, SHT_SYMTAB, Binding
from wavecheck.backends.vortex.assembler import assemble
from wavecheck.backends.vortex.isa.fields import FIELDS
from wavecheck.backends.vortex.isa.forms import WRITTEN_FORMS
from wavecheck.backends.vortex.isa.opcodes import OPCODES, Instruction, decode, encode, field_names
from wavecheck.backends.vortex.isa.printer import format_instruction

LLVM_FLAGS = ["-triple=riscv32", "-mattr=+m,+f,+zicond,+zifencei"]

PSEUDO_INSTRUCTIONS = """
    .option push
    .option pic
    la a0, outside
    .option pop
local:
    .irp symbol, local, outside, shared, datum
    la a0, \\symbol+8;  lla a1, \\symbol;  lw a2, \\symbol;  sh a2, \\symbol, t0;  flw fa0, \\symbol, t1
    call \\symbol;  call t0, \\symbol;  tail \\symbol;  jump \\symbol, t2;  jal \\symbol;  bltu a0, a1, \\symbol
    lui a0, %hi(\\symbol);  addi a0, a0, %lo(\\symbol);  sw a0, %lo(\\symbol)(a1)
    .endr
    la a0, 1f;  bge a0, a1, 1f
1:  lga a0, outside;  la.tls.ie a0, counter;  la.tls.gd a0, counter;  call outside@plt
    lui a0, %tprel_hi(counter);  add a0, a0, tp, %tprel_add(counter);  sw a1, %tprel_lo(counter)(a0)
    lui a0, %hi(0x12345fff);  addi a0, a0, %lo(0x12345fff);  li a0, 1b - local;  la a0, 0x80000000
    sext.b a0, a1;  sext.h a0, a1;  zext.h a0, a1;  lw a0, (sp);  fence rw, w
    .insn r CUSTOM_0, 1, 0, x0, a0, a1;  .insn r4 MADD, 0, 0, fa0, fa1, fa2, fa3;  .insn i LOAD, 2, a0, 4(a1)
    .insn s STORE, 2, a0, -4(a1);  .insn b BRANCH, 1, a0, a1, local;  .insn u LUI, a0, 0xfffff
    .insn j JAL, ra, local;  .insn 4, 0x8005006b
    beqz a0, far;  .zero 4092;  .p2align 4
far: bnez a0, local
    .weak shared
shared: ret
    .data
datum: .word local, outside + 4, far - local, outside - datum;  .half 7;  .dword local
    .attribute arch, "rv32imf";  .attribute stack_align, 16
"""


def contents(file):
    """Bytes, and relocations by what they point to. The names of local labels are each assembler's choice."""

    def target(relocation):
        symbol = relocation.symbol
        if symbol.binding == Binding.LOCAL and symbol.section:
            return symbol.section.name, symbol.value + relocation.addend
        return symbol.name, relocation.addend, symbol.binding

    return {
        section.name: (section.flags, bytes(section.data), [(*each[:2], target(each)) for each in section.relocations])
        for section in file.sections
        if section.type not in (SHT_RELA, SHT_STRTAB, SHT_SYMTAB) and section.name != ".llvm_addrsig"
    }


@pytest.fixture
def compare(llvm):
    def with_llvm(text):
        command = [llvm("llvm-mc"), *LLVM_FLAGS, "-filetype=obj"]
        theirs = subprocess.run(command, input=text.encode(), stdout=subprocess.PIPE, check=True).stdout
        ours = write_elf(assemble(text, "test.s", mattr="+f"))
        assert contents(read_elf(ours, "ours.o")) == contents(read_elf(theirs, "theirs.o"))

    return with_llvm


def random_operands(generator, names):
    return {name: generator.choice([0, 1, 3, 4] if name == "rm" else FIELDS[name].values) for name in names}


def test_pseudo_instructions_and_relocations(compare):
    compare(PSEUDO_INSTRUCTIONS)


def test_the_start_up_file(compare, corpus):
    compare((corpus / "conformance" / "vx_start.s").read_text())


@pytest.mark.parametrize("flags", ["-O0", "-O2", "-Os -mcmodel=medany", "-O2 -fPIC -funwind-tables", "-O1 -g"])
def test_what_clang_emits(compare, clang, tmp_path, flags):
    compare(clang(tmp_path / "workout.s", "workout.c", "-S", *flags.split()).read_text())


def test_constants(compare):
    generator = random.Random(0)
    values = [
        sign * (generator.getrandbits(bits) << shift)
        for bits in (1, 5, 6, 12)
        for shift in range(20)
        for sign in (1, -1)
    ]
    compare("".join(f"li a0, {value}\n" for value in [*values, 0x7FF, 0x800, 0x7FFFF800, 0xFFFFFFFF, -(1 << 31)]))


def test_every_written_form(compare):
    generator, lines = random.Random(0), []
    for form in (form for forms in WRITTEN_FORMS.values() for form in forms if not form.opcode.dialect):
        as_written = form.opcode._replace(name=form.mnemonic, syntax=form.syntax, fixed=0)
        for _ in range(8):
            lines.append(
                format_instruction(Instruction(as_written, random_operands(generator, field_names(form.syntax))))
            )
    compare("\n".join(lines))


def test_printing_equals_llvm(llvm):
    generator, words = random.Random(0), []
    for opcode in (each for each in OPCODES if not each.dialect):
        for _ in range(40):
            operands = random_operands(generator, field_names(opcode.syntax))
            # Aliases are chosen by a few small values.
            operands |= {
                name: generator.choice([0, 0, 1, 2, 3])
                for name in operands
                if generator.random() < 0.5 and name not in ("near", "far")
            }
            if operands.get("csr", 0) > 3:
                operands["csr"] = generator.choice([0x300, 0x340, 0xB02, 0xC00, 0xC82, 0xCC0, 0xF14])
            words.append(encode(opcode, **operands))
    listed = "\n".join(",".join(map(hex, word.to_bytes(4, "little"))) for word in words)
    done = subprocess.run([llvm("llvm-mc"), *LLVM_FLAGS, "-disassemble"], input=listed, capture_output=True, text=True)
    assert [format_instruction(decode(word)) for word in words] == [line.strip() for line in done.stdout.splitlines()]


@given(st.sampled_from(OPCODES), st.integers(0, 2**32 - 1))
def test_what_is_printed_assembles_to_the_same_word(opcode, noise):
    word = opcode.word | noise & ~opcode.fixed
    if instruction := decode(word):
        assembled = assemble(format_instruction(instruction), "test.s", opcode.dialect)
        assert assembled.section(".text").data == word.to_bytes(4, "little")
    else:
        assert word >> 12 & 7 in (5, 6)  # no rounding mode has these numbers


TOKENS = 'a0 fa1 x , , , ( ) 0 -1 4096 0x100000000 %hi( %lo( %pcrel_lo( %tprel_add( . 1b x: @plt rne r "s" + - ;'


@given(
    st.sampled_from([*WRITTEN_FORMS, "li", "la", "call", ".insn", ".insn r", ".option", ".attribute", ".word"]),
    st.lists(st.sampled_from(TOKENS.split()), max_size=8),
)
def test_any_line_is_assembled_or_refused_with_its_place(mnemonic, tokens):
    errors = assemble(
        f"{mnemonic} {' '.join(tokens)}", "test.s", "vortex2", options=AssemblyOptions(keep_going=True)
    ).errors
    assert all(isinstance(error, Refusal) and error.place.line == 1 for error in errors)
