"""Whatever the input, a reader answers or refuses; and what is written reads back."""

import contextlib
import re
from pathlib import Path

from hypothesis import given, settings
from hypothesis import strategies as st

from wavecheck.backends.amdgpu.assembler import assemble, metadata
from wavecheck.backends.amdgpu.assembler.architecture import ARCHITECTURE
from wavecheck.backends.amdgpu.assembler.code_object import find_kernels, kernel_metadata, load_image, open_code_object
from wavecheck.backends.amdgpu.assembler.metadata_text import format_yaml
from wavecheck.backends.amdgpu.processors import find_processor
from wavecheck.backends.errors import Refusal
from wavecheck.backends.mc.architecture import Selection
from wavecheck.backends.mc.assembler import AssemblyOptions
from wavecheck.backends.mc.directives import DIRECTIVES
from wavecheck.backends.mc.dump import tables
from wavecheck.backends.mc.dump.byte_lists import ByteList
from wavecheck.backends.mc.dump.description import Description
from wavecheck.backends.mc.dump.disassembly import Disassembly, Request
from wavecheck.backends.mc.elf_file import ElfFile
from wavecheck.backends.mc.elf_reader import read_elf
from wavecheck.backends.mc.elf_writer import string_table, write_elf
from wavecheck.backends.mc.leb128 import encode_leb128
from wavecheck.backends.mc.lexer import Lines, quote
from wavecheck.backends.mc.listing import Listing
from wavecheck.backends.mc.objects import Note

GFX900 = find_processor("gfx900")
CASES = re.split(r"^=== .*\n", Path(__file__).with_name("language_cases.txt").read_text(), flags=re.M)[1:]
SMALL_CASES = [case for case in CASES if "131072" not in case]
WORDS = r"""a b .La . 1f 1b 1: a: = , 0 1 -1 7 64 0x 1.5 1e999 99999999999999999999 ( ) + - * / % << ~ ! @ \ \a \@ \() "
    "s" "" ' 'a' ; /* */ // # [ ] : a@rel32@lo max( alignto( @nobits "aG" s_branch s_mov_b32 s0 v[ é md5"""
TOKENS = [*DIRECTIVES, *WORDS.split(), *["\n"] * 10]


def check_assembly(text):
    for listing in (None, Listing(show_encoding=True)):
        try:
            file = ARCHITECTURE.assemble(text, "fuzz.s", Selection(mcpu="gfx900"), AssemblyOptions(True, listing))
            errors = file.errors
            if not errors and not listing:
                read_elf(write_elf(file), "fuzz.o")
        except Refusal as error:
            errors = [error]
        assert all(error.place.path == "fuzz.s" for error in errors)


@given(st.text())
def test_any_text(text):
    check_assembly(text)


@settings(max_examples=300)
@given(st.lists(st.sampled_from(TOKENS), max_size=12))
def test_any_tokens(tokens):
    check_assembly(" ".join(tokens))


@settings(max_examples=400)
@given(
    st.sampled_from(SMALL_CASES), st.lists(st.tuples(st.integers(0, 999), st.sampled_from(["", *TOKENS])), max_size=3)
)
def test_damaged_source(case, edits):
    words = re.findall(r"[\w.]+|.|\n", case)
    for position, token in edits:
        words[position % len(words)] = token
    check_assembly("".join(words))


def signed(number):
    return (number + (1 << 63)) % (1 << 64) - (1 << 63)


OPERATORS = {
    "+": int.__add__,
    "-": int.__sub__,
    "*": int.__mul__,
    "&": int.__and__,
    "^": int.__xor__,
    "<": lambda left, right: -(left < right),
}
EXPRESSIONS = st.recursive(
    st.integers(0, (1 << 64) - 1).map(lambda number: (hex(number), signed(number))) | st.just(("later", 5)),
    lambda inner: st.builds(
        lambda sign, left, right: (f"({left[0]} {sign} {right[0]})", signed(OPERATORS[sign](left[1], right[1]))),
        st.sampled_from(list(OPERATORS)),
        inner,
        inner,
    ),
)


@given(EXPRESSIONS)
def test_arithmetic_wraps_at_64_bits(expression):
    data = assemble(f".quad {expression[0]}\nlater = 5", "fuzz.s", GFX900).section(".text").data
    assert int.from_bytes(data, "little", signed=True) == expression[1]


@given(st.binary())
def test_quoted_bytes_read_back(data):
    assert assemble(f".ascii {quote(data)} ; comment", "fuzz.s", GFX900).section(".text").data == data


@given(st.integers(-(1 << 63), (1 << 63) - 1))
def test_leb128_reads_back(number):
    data = encode_leb128(number, signed=True)
    value = sum((byte & 0x7F) << 7 * index for index, byte in enumerate(data))
    assert value - (data[-1] >> 6 << 7 * len(data)) == number
    assert [byte >> 7 for byte in data] == [1] * (len(data) - 1) + [0]


@given(st.lists(st.text("ab.é", max_size=5)))
def test_string_table_holds_every_name(names):
    table, offsets = string_table(names)
    assert [table[offsets[name] :].partition(b"\0")[0].decode() for name in names] == names


TEXT = st.text(st.characters(codec="ascii"), max_size=6) | st.sampled_from(
    ["true", "5", "inf", "a; b", "null", "é", "a\tb", "\x7f"]
)
DOCUMENTS = st.recursive(
    st.integers(-(1 << 63), (1 << 64) - 1) | st.booleans() | TEXT,
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.sampled_from([".a", ".b", 7]), inner),
)


@settings(max_examples=200)
@given(DOCUMENTS)
def test_metadata_reads_back(document):
    text = format_yaml({"key": document})
    lines = text.split("\n")
    parsed = metadata.parse_yaml(Lines(lines, range(len(lines))), "fuzz.s")
    assert metadata.unpack(metadata.pack(parsed)) == {"key": document}


@given(st.binary(max_size=40), st.sampled_from(["gfx803", "gfx942", "gfx1100"]))
def test_any_machine_code(code, mcpu):
    byte_list, listing = ByteList(",".join(map(hex, code)), "fuzz.txt"), Listing()
    byte_list.disassemble(ARCHITECTURE.disassembler(Selection(mcpu=mcpu)), listing)
    assert not byte_list.errors
    assert bool(code) == bool(str(listing) or byte_list.warnings)


def sample_object():
    wanted = ("gotpcrel32@hi", "amdhsa_user_sgpr_dispatch_ptr", "amdhsa.printf", "unique,1")
    text = "".join(case + ".text\n" for case in CASES if any(word in case for word in wanted))
    return write_elf(assemble(text + ".amdgpu_lds c, 4", "sample.s", GFX900))


SAMPLE = sample_object()


def read_in_every_way(data):
    with contextlib.suppress(Refusal):
        file, _ = open_code_object(data, "fuzz.o")
        find_kernels(file, load_image(file, 0x1000, lambda symbol: None if symbol.defined else 0))
        kernel_metadata(file)
    with contextlib.suppress(Refusal):
        file = ElfFile(data, "fuzz.o")
        description = Description(file, ARCHITECTURE)
        description.file_header()
        description.sections(relocations=True, symbols=True, data=True)
        for part in (description.segments, description.groups, description.notes):
            part()
        list(tables.symbol_table(file))
        disassembler = ARCHITECTURE.disassembler(Selection(), file)
        list(Disassembly(file, ARCHITECTURE, disassembler, Request(relocations=True)).lines())


@settings(max_examples=250)
@given(st.lists(st.tuples(st.integers(0, len(SAMPLE) - 1), st.integers(0, 255)), min_size=1, max_size=4))
def test_damaged_object(edits):
    data = bytearray(SAMPLE)
    for position, byte in edits:
        data[position] = byte
    read_in_every_way(bytes(data))


@given(st.integers(4, len(SAMPLE) - 1))
def test_truncated_object_is_refused(size):
    try:
        read_elf(SAMPLE[:size], "short.o")
    except Refusal as error:
        assert str(error).startswith("short.o: error: truncated or malformed ELF file")
    else:
        raise AssertionError(size)


@given(st.binary(max_size=30) | st.integers(1, 2000).map(lambda depth: b"\x81\x01" * depth + b"\0"))
def test_any_metadata_note(data):
    assert ARCHITECTURE.describe_note(Note("AMDGPU", 32, data)).type.startswith("NT_AMDGPU_METADATA")
