"""The POSIX engine against a brute-force search with Python's `re`."""

import re

from hypothesis import given, settings
from hypothesis import strategies as st

from wavecheck.harness.filecheck.posix.search import search
from wavecheck.harness.filecheck.posix.syntax import parse_regex

REPEATS = st.sampled_from(["", "", "*", "+", "?", "{2}", "{1,2}"])
PIECES = st.builds(str.__add__, st.sampled_from(["a", "b", "[ab]", "[^a]", "."]), REPEATS)
EXPRESSIONS = st.recursive(
    PIECES,
    lambda inner: st.one_of(st.builds(str.__add__, inner, inner), st.builds("({}|{}){}".format, inner, inner, REPEATS)),
    max_leaves=5,
)


@settings(max_examples=300)
@given(EXPRESSIONS, st.text("abc", max_size=7), st.sampled_from([0, 93, 5000]))
def test_match_is_leftmost_then_longest(expression, text, blank_lines):
    """The blank lines move the match across the edges of the search window."""
    spans = ((start, end) for start in range(len(text) + 1) for end in range(len(text), start - 1, -1))
    wanted = next((span for span in spans if re.fullmatch(expression, text[slice(*span)])), None)
    offset = 0 if re.fullmatch(expression, "") else blank_lines
    data = b"\n" * offset + text.encode()
    found = search(parse_regex(expression.encode(), False).nodes, data, 0, len(data))
    assert (found and (found.start - offset, found.end - offset)) == wanted
