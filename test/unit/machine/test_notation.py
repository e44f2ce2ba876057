"""Arguments as the command line spells them, and buffers as it prints them."""

import re

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from wavecheck.backends.errors import InputError
from wavecheck.backends.simt.program import Local
from wavecheck.harness.launch.notation import TYPES, format_buffer, parse_argument


@pytest.mark.parametrize(
    ("text", "want"),
    [
        ("i32=-5", np.int32(-5)),
        ("f32=0x3f800000", np.float32(1)),
        ("u8=1,2", b"\1\2"),
        ("out:u16[3]", np.zeros(3, np.uint16)),
        ("f16[3]=iota", np.arange(3, dtype=np.float16)),
        ("i8[5]=1,-2", np.array([1, -2, 1, -2, 1], np.int8)),
        ("local[64]", Local(64)),
    ],
)
def test_arguments(text, want):
    got = parse_argument(text, 0).value
    assert type(got) is type(want)
    np.testing.assert_array_equal(got, want, strict=True)


@given(st.from_regex(r"(a:)?(u8|i64|f16|f64|local|x)(\[\d{0,2}\])?(=[-0-9a-fx.,inr ]{0,12})?", fullmatch=True))
def test_any_text_is_read_or_refused(text):
    try:
        assert parse_argument(text, 0).label == "a" * text.startswith("a:")
    except InputError as error:
        assert text in error.message


@given(st.sampled_from(list(TYPES)), st.lists(st.tuples(st.binary(min_size=8, max_size=8), st.integers(1, 20))))
def test_printed_buffers_read_back(name, runs):
    array = np.frombuffer(b"".join(data[: TYPES[name].itemsize] * length for data, length in runs), TYPES[name])
    pieces = []
    for line in format_buffer("b", array, in_hex=True):
        first, last, values = re.fullmatch(r"b\[(\d+):(\d+)\] = (?:all )?(.*)", line).groups()
        pieces.append(parse_argument(f"{name}[{int(last) - int(first) + 1}]={values.replace(' ', ',')}", 0).value)
    assert b"".join(piece.tobytes() for piece in pieces) == array.tobytes()
