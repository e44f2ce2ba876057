"""What lit's status codes mean to the gate."""

from enum import Enum, auto


class LitOutcome(Enum):
    PASSED = auto()
    FAILED = auto()
    EXPECTED_FAILURE = auto()
    UNSUPPORTED = auto()


OUTCOMES = {
    **dict.fromkeys(("PASS", "FLAKYPASS", "FIXED"), LitOutcome.PASSED),
    **dict.fromkeys(("FAIL", "XPASS", "TIMEOUT", "UNRESOLVED"), LitOutcome.FAILED),
    "XFAIL": LitOutcome.EXPECTED_FAILURE,
    "UNSUPPORTED": LitOutcome.UNSUPPORTED,
}
VERDICTS = ("verified", "mismatch", "skipped", "error")
