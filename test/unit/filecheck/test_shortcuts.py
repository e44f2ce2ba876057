"""A DAG group matches as it does under -vv, where every search starts from the top."""

from unittest.mock import patch

from hypothesis import given, settings
from hypothesis import strategies as st

from wavecheck.harness.filecheck import match_checks, parse_options, read_checks
from wavecheck.harness.filecheck.matcher import MatchOutcome

PATTERNS = [
    "a",
    "ab",
    "ba",
    "abab",
    "aaaa",
    "{{a+}}",
    "{{^}}b",
    "{{[ab]}}a",
    "a{{[[:space:]]}}b",
    "[[X:b*]]a",
    "[[X]]b",
]


@settings(max_examples=300)
@given(
    st.lists(st.sampled_from(PATTERNS), min_size=1, max_size=8),
    st.lists(st.sampled_from(["a", "b", "ab", "aa", "\n"]), min_size=15, max_size=50).map("".join),
    st.sampled_from([-1, 200]),
)
def test_shortcuts_change_no_match(patterns, text, scans):
    def outcomes(*flags):
        checks = read_checks(
            "".join(f"CHECK-DAG: {each}\n" for each in patterns), "t", parse_options(["-DX=a", *flags])
        )
        attempts = match_checks(checks, text.encode()).attempts
        return [attempt[1:4] for attempt in attempts if attempt.outcome is not MatchOutcome.DISCARDED]

    with patch("wavecheck.harness.filecheck.shortcuts._SCANS_AN_INDEX", scans):
        assert outcomes() == outcomes("-vv")
