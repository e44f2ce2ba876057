"""What lit's status codes mean to the gate."""

from enum import Enum, auto


class Outcome(Enum):
    PASSED = auto()
    FAILED = auto()
    EXPECTED_FAILURE = auto()
    UNSUPPORTED = auto()


OUTCOMES = {
    **dict.fromkeys(("PASS", "FLAKYPASS", "FIXED"), Outcome.PASSED),
    **dict.fromkeys(("FAIL", "XPASS", "TIMEOUT", "UNRESOLVED"), Outcome.FAILED),
    "XFAIL": Outcome.EXPECTED_FAILURE,
    "UNSUPPORTED": Outcome.UNSUPPORTED,
}
VERDICTS = ("verified", "mismatch", "skipped", "error")
