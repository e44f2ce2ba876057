import struct

import pytest
from hypothesis import given
from hypothesis import strategies as st

from wavecheck.backends.amdgpu.assembler import assemble
from wavecheck.backends.amdgpu.assembler.code_object import open_code_object
from wavecheck.backends.amdgpu.sp3 import is_sp3
from wavecheck.backends.amdgpu.sp3.translation import translate
from wavecheck.backends.errors import Refusal


def words(file):
    return [word for (word,) in struct.iter_unpack("<I", file.sections[0].data)]


def cleaner(corpus, name):
    path = corpus / "cleaner" / f"gfx_{name}.asm"
    shipped = [int(word, 16) for word in path.with_suffix(".words").read_text().split()]
    return path.read_text(), shipped


def shader(body, before=""):
    return f"{before}\nshader main\nasic(GFX9)\n{body}\nend\n"


@pytest.mark.parametrize(("name", "warnings"), [("v10_3_0", 2), ("v10_1_10", 0), ("v9_4_2", 0), ("v9_4_3", 0)])
def test_cleaner_shaders_give_the_shipped_words(corpus, name, warnings):
    text, shipped = cleaner(corpus, f"{name}_cleaner_shader")
    file = assemble(text, name)
    assert words(file) == shipped
    assert ["flat_scratch" in text.split("\n")[place.line - 1] for _, place in file.warnings] == [True] * warnings


def test_first_gfx10_1_shader_was_shipped_with_one_other_register(corpus):
    text, shipped = cleaner(corpus, "v10_1_10_cleaner_shader_first")
    assert words(assemble(text, "first")) == [*shipped[:19], 0x87020002, *shipped[20:]]


def test_gfx11_shader_was_shipped_with_another_first_loop(corpus):
    text, shipped = cleaner(corpus, "v11_0_3_cleaner_shader")
    ours = words(assemble(text, "gfx11"))
    assert (ours[0], ours[4:12], ours[14:]) == (shipped[0], shipped[4:12], shipped[15:])


def test_files_as_editors_save_them():
    text = shader("\tvar x = 1 // café\n\ts_mov_b32 s0, x")
    saved = b"\xef\xbb\xbf" + text.strip().replace("\n", "\r\n").encode()
    assert words(open_code_object(saved, "a b.sp3", None, "")[0]) == [0xBE800081]


@pytest.mark.parametrize("text", ["/*\nshader main\n*/\ns_endpgm", "; shader main", "shader:\n  s_endpgm"])
def test_other_assembly_is_not_taken_for_sp3(text):
    assert not is_sp3(text)


def test_wave_size_chooses_the_mode():
    translation = translate("shader cs\nasic(GFX11)\nwave_size(64)\nend", "a.sp3", "gfx1101")
    assert (translation.processor.name, translation.processor.wave_size) == ("gfx1101", 64)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (shader("while 1\nend"), "4:7: error: loops and functions run past the limit of 100000"),
        (shader("f()", "function f\nf()\nend"), "2:1: error: calls are nested more than 32 deep"),
        (shader("if 1\n" * 40), "blocks are nested more than 32 deep"),
        (shader(f"var x = {'(' * 40}1"), "expression is nested more than 32 deep"),
        (shader(f"var x = 1{'+1' * 5000}"), "nested too deeply"),
        (shader("var x = vmcnt(0)\nwhile 1\nx = x & x\nend"), "operand is longer than 1000 characters"),
        (shader("var x = 1 / 0"), "4:11: error: division by zero"),
        (shader("x = 1"), "4:1: error: 'x' is not declared"),
        (shader("f(1)", "function f\nend"), "'f' takes 0 arguments, not 1"),
        (shader("a:\na:"), "5:1: error: 'a' is already defined"),
        (shader("if 1"), "2:1: error: 'shader' has no 'end'"),
        (shader("#if 1"), "run the C preprocessor first"),
        (shader("/* open"), "4: error: unterminated comment"),
        (shader("wave_size(32)"), r"wave_size\(32\) does not suit gfx900"),
        (shader("type(PS)"), "only compute shaders"),
        (shader("", "s_nop 0"), "1:1: error: code is outside the shader"),
        ("shader main\nend", "give -mcpu"),
    ],
    ids=lambda value: value[-30:],
)
def test_bad_input(text, message):
    with pytest.raises(Refusal, match=message):
        assemble(text, "bad.sp3")


ARITHMETIC = st.recursive(
    st.integers(0, 99).map(str),
    lambda inner: st.tuples(inner, st.sampled_from("+-*&|^"), inner).map(" ".join) | inner.map("~({})".format),
    max_leaves=8,
)


@given(ARITHMETIC)
def test_arithmetic_follows_c(expression):
    lines = translate(shader(f"s_mov_b32 s0, ({expression}) & 0xffff"), "a.sp3").lines.texts
    assert f"s_mov_b32 s0, {eval(expression) & 0xFFFF}" in lines


WORDS = "var x f if else end return ( ) [ ] : , = + - | & ++ 1 0.5 s v0 s4 vcc s_mov_b64 v_add_f32 vmcnt abs glc ::"


@given(st.lists(st.lists(st.sampled_from(WORDS.split()), max_size=7).map(" ".join), max_size=4).map("\n".join))
def test_any_text_is_assembled_or_refused(body):
    try:
        assert assemble(shader(body, "var x = s2\nfunction f(a)\nreturn a\nend"), "a.sp3").sections
    except Refusal as refusal:
        assert refusal.place.path == "a.sp3"
