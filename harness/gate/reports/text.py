"""Wording and clean-up that the reports share."""

import re

from wavecheck.harness.gate.compare import RunComparison

# Compiler output may hold anything. XML forbids these, and a terminal would obey them.
_UNPRINTABLE = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\ud800-\udfff\ufffe\uffff]")


def printable(text: str) -> str:
    return _UNPRINTABLE.sub(lambda match: ascii(match[0])[1:-1], text)


def headline(comparison: RunComparison) -> str:
    return "Gate passed" if comparison.holds else "Gate failed"
