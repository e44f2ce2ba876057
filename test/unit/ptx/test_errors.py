"""Bad input gets an error with its place, and never a traceback."""

import re
from contextlib import suppress
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from wavecheck.backends.errors import InputError, Refusal, Unsupported
from wavecheck.backends.simt.faults import Fault
from wavecheck.backends.simt.program import Local, Settings

SAMPLES = [re.sub(r"//.*", "", path.read_text()) for path in sorted(Path(__file__).parents[2].glob("ptx/*/*.ptx*"))]
TOKEN = re.compile(r"\w+|\s+|.")
PLUS = ".version 1.4+\n.target sm_13\n.const .u32 c0[1];\n.entry k { .reg .u32 $r<4>; .reg .pred $p<4>;\n"


def check_error(load, text, message, **options):
    """The text has a `^` before the place of the error."""
    before = text[: text.index("^")]
    with pytest.raises(InputError, match=re.escape(message)) as raised:
        load(text.replace("^", "", 1), **options)
    assert raised.value.place[:3] == ("test.ptx", before.count("\n") + 1, len(before.rpartition("\n")[2]) + 1)


@pytest.mark.parametrize(
    ("body", "message"),
    [
        ("add.u32 %r1, ^%r8, 1;", "undeclared register '%r8'"),
        ("mov.u32 ^%x, 1;", "undeclared register '%x'"),
        ("@^%q ret;", "undeclared register '%q'"),
        ("{ .reg .u32 inner; } ld.u32 %r0, [^inner];", "undeclared name 'inner'"),
        ("^add.b32 %r1, %r2, 1;", "illegal type .b32 for add"),
        ("^add %r1, %r2, 1;", "add lacks a type"),
        ("add.u32 %r1, ^%rd1, 1;", "illegal type: '%rd1' is .b64, and add.u32 needs .u32 here"),
        (".reg .f32 %f; add.s32 %r1, ^%f, 1;", "illegal type: '%f' is .f32"),
        ("add.f32 %r1, %r1, ^1;", "add.f32 needs a .f32 register or number"),
        ("ld.global.u64 ^%r1, [%out];", "illegal type: '%r1' is .b32"),
        ("@^%r1 ret;", "illegal type: '%r1' is .b32"),
        (".reg ^.u24 %x;", "'.u24' is not a type"),
        ("^cvt.f32.s32 %r1, %r2;", "cvt needs one of .rn .rz .rm .rp"),
        ("^add.wide.u32 %r1, %r2, 1;", "unexpected .wide"),
        ("^frob.u32 %r1;", "unknown instruction 'frob'"),
        ("^add.u32 %r1, %r2;", "add.u32 takes 3 operands, not 2"),
        ("add.u32 %r1, %r2 ^%r3;", "expected ',' or ';', found '%r3'"),
        ("mov.u32 ^%tid.x, 1;", "expected a register to write to"),
        ("bra ^Nowhere;", "undefined label 'Nowhere'"),
        ("Twice: ^Twice:", "'Twice' is already declared"),
        ("ld.global.v2.u32 ^{%r0, %r1, %r2}, [%out];", "expected a vector of 2 .u32"),
        ("ld.param.u32 %r0, ^[out+8];", "4 bytes at offset 8 are outside 'out', which has 8"),
        (".shared .u32 s; ld.global.u32 %r0, [^s];", "'s' is in .shared, not .global"),
        ("mov.u32 %r0, 1 ^/ 0;", "division by zero"),
        ("mov.u64 %rd0, ^0x10000000000000000;", "does not fit in 64 bits"),
        ("^/* never closed", "this comment never ends"),
        ("call ^k;", "a kernel cannot be called"),
    ],
)
def test_errors_in_ptx(load, kernel, body, message):
    check_error(load, kernel(body), message)


@pytest.mark.parametrize(
    ("body", "message"),
    [
        ("add.u32 $r0, ^$r4.lo, 0x1;", "undeclared register '$r4'"),
        ("^addp.b32 $r0, $r1, $r2, $p0;", "illegal type .b32 for addp"),
        ("^add.bb64 {$r0,$r1}, {$r0,$r1}, {$r2,$r3};", "illegal type .b64 for add"),
        ("addp.u32 $r0, $r1, $r2, ^$r3;", "expected a .pred register"),
        ("^addp.rm.u32 $r0, $r1, $r2, $p0;", "unexpected .rm"),
        ("and.b32 ^$p0/$r0, $r1, $r2;", "only set may have"),
        ("mad.lo.u32 ^$p0/$r0, $r1, $r2, $r3;", "only set may have"),
        ("mov.u32 ^c0[0x0], $r1;", "constants cannot be stored to"),
        ("@^$p0.often exit;", "unknown condition .often"),
        ("@$p0 ^breakaddr l; l: exit;", "breakaddr cannot have a guard"),
    ],
)
def test_errors_in_ptxplus(load, body, message):
    check_error(load, f"{PLUS}{body}}}", message)


def test_one_of_several_kernels_is_checked_at_its_launch(launch, kernel):
    good, out = kernel("st.global.u32 [%out], 7;", ".entry other() { mov.u32 %none, 1; }"), np.zeros(1, np.uint32)
    launch(good, [out])
    assert out.tolist() == [7]
    bad = kernel("mov.u32 ^%none, 1;", ".entry other() {}")
    check_error(lambda text: launch(text, [out]), bad, "%none")


def test_deep_nesting_is_refused(load, kernel):
    for body in ("{" * 5000, f"mov.u32 %r0, {'(' * 5000};", f"mov.u32 %r0, {'-' * 5000}1;"):
        with pytest.raises(InputError, match="nested more than 64 deep"):
            load(kernel(body))


def test_the_simulator_s_semantics_are_for_ptxplus(load, kernel):
    with pytest.raises(InputError, match="are for PTXPlus"):
        load(kernel(""), semantics="gpgpu-sim")


@pytest.mark.parametrize(
    ("parameter", "argument"),
    [
        (".u32 n", np.float32(1)),
        (".u32 n", np.uint64(1)),
        (".u32 n", 2**32),
        (".f32 x", np.int32(1)),
        (".u32 n", np.zeros(1)),
        (".u64 .ptr .global p", 5),
        (".u64 .ptr .global p", Local(4)),
        (".b8 s[3]", b"four"),
    ],
)
def test_an_argument_must_fit_its_parameter(launch, parameter, argument):
    with pytest.raises(InputError, match=f"argument 0 is .*, which does not fit `{re.escape(parameter)}`"):
        launch(f".version 7.0 .target sm_70 .address_size 64 .entry k(.param {parameter}) {{}}", [argument])


def test_a_call_to_what_the_file_lacks_is_unsupported(run):
    with pytest.raises(Unsupported, match=r"test.ptx:\d+:1: error: 'elsewhere' is called"):
        run("call elsewhere;", before=".extern .func elsewhere();")


def test_a_file_as_windows_saves_it_means_the_same(launch, kernel):
    text, out = kernel("// café\nst.global.u32 [%out], 7;"), np.zeros(1, np.uint32)
    launch("\ufeff" + text.replace("\n", "\r\n").replace("    ", "\t").rstrip(), [out])
    assert out.tolist() == [7]


def load_and_run(load, text):
    try:
        program = load(text)
    except Refusal as refusal:
        assert refusal.place and refusal.place.line
        return
    for name in program.kernels:
        parameters = re.findall(r"\.param \.(\w+)", re.search(rf"{re.escape(name)}([^{{]*)", text)[1])
        pointer = "u32" if "+" in text[:20] and "u64" not in parameters else "u64"
        args = [np.zeros(64, np.uint32) if each == pointer else 1 for each in parameters]
        with suppress(Refusal, Fault):
            program.launch(name, (2, 1, 1), (3, 1, 1), args, Settings(max_steps=300, dump=True, print=len, console=len))


@st.composite
def mutated(draw):
    """A sample with a few of its tokens dropped, or replaced by others from any sample."""
    random = draw(st.randoms(use_true_random=True))
    tokens, donor = (TOKEN.findall(random.choice(SAMPLES)) for _ in range(2))
    for _ in range(draw(st.integers(1, 2))):
        position, start = random.randrange(len(tokens)), random.randrange(len(donor))
        tokens[position : position + random.randint(0, 3)] = donor[start : start + random.randint(0, 3)]
    return "".join(tokens)


@st.composite
def recombined(draw):
    """A sample in which one instruction has taken a name, a suffix or an operand from another."""
    random = draw(st.randoms(use_true_random=True))
    text = random.choice(SAMPLES)
    pattern = random.choice([r"(?<=^    )[a-z]\w+", r"(?<=\w)\.\w+", r"(?<=[\w,] )(?:\{.*?\}|[^,; \n]+)(?=[,;])"])
    site = random.choice(list(re.finditer(pattern, text, re.M)))
    donor = random.choice(re.findall(pattern, random.choice([text, "".join(SAMPLES)]), re.M))
    return text[: site.start()] + donor + text[site.end() :]


@settings(max_examples=600)
@given(mutated() | recombined())
def test_damaged_programs(load, text):
    load_and_run(load, text)


@settings(max_examples=200)
@given(st.text(max_size=40), st.sampled_from(["", ".version 7.0 .target sm_70 ", PLUS]))
def test_any_text(load, text, start):
    load_and_run(load, start + text)
