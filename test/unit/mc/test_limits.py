import pytest

from wavecheck.backends.amdgpu.assembler import assemble
from wavecheck.backends.amdgpu.processors import find_processor
from wavecheck.backends.errors import InputError

GFX900 = find_processor("gfx900")
DOUBLING = "".join(f".macro m{level + 1}\nm{level}\nm{level}\n.endm\n" for level in range(40))
PAST_A_LIMIT = {
    "endless macro": (".macro m\nm\n.endm\nm", "nested more than 100 deep"),
    "branching macro": (".macro m n\n.if \\n\nm \\n/2\nm \\n/2\n.endif\n.endm\nm 1<<20", "calls itself more than"),
    "doubling macros": (f".macro m0\n.endm\n{DOUBLING}m40", "called more than"),
    "growing argument": (".macro m a\nm \\a\\a\\a\\a\\a\\a\\a\\a\\a\\a\\a\\a\n.endm\nm x", "characters"),
    "repetition": (".rept 1000000000000\ns_nop 0\n.endr", "1000000 lines"),
    "nested repetitions": (".rept 1000\n" * 3 + "s_nop 0\n" + ".endr\n" * 3, "1000000 lines"),
    "fill": (".fill 1000000000000, 8, 1", "268435456 bytes"),
    "origin": (".org 1<<40", "268435456 bytes"),
    "alignments": ("".join(f".section s{number}\n.p2align 24\n" for number in range(20)), "268435456 bytes"),
    "sections": ("".join(f".section s{number}\n" for number in range(30_001)), "30000 sections"),
    "brackets": (".long " + "(" * 100_000, "nested more than 100 deep"),
    "terms": (".long " + "a+" * 5000 + "1", "too long"),
    "layout": ("a: .fill (1-(b-a))&1\nb:", "does not settle"),
    "metadata": (".amdgpu_metadata\n" + "[" * 200 + "]" * 200 + "\n.end_amdgpu_metadata", "nested more than 100 deep"),
}


@pytest.mark.parametrize(("text", "message"), PAST_A_LIMIT.values(), ids=PAST_A_LIMIT)
def test_refusal_names_the_limit(text, message):
    with pytest.raises(InputError, match=message):
        assemble(text, "limit.s", GFX900).complete()


def test_file_that_includes_itself(tmp_path):
    path = tmp_path / "self.s"
    path.write_text('.include "self.s"\n')
    with pytest.raises(InputError, match="nested more than 100 deep"):
        assemble(path.read_text(), str(path), GFX900)


def test_repeated_error_is_reported_once():
    file = assemble(".rept 900000\ns_nopp 0\n.endr", "limit.s", GFX900, keep_going=True)
    assert [error.place.line for error in file.errors] == [2]


@pytest.mark.parametrize("order", [list, reversed])
def test_long_chain_of_variables_is_within_the_limits(order):
    chain = "\n".join(order([f"a{number} = a{number + 1} + 1" for number in range(5000)]))
    file = assemble(f".long a0\n{chain}\na5000 = 7", "chain.s", GFX900)
    assert file.section(".text").data == (5007).to_bytes(4, "little")
