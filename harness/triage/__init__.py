"""From a fault to a report: `reduce` shrinks the test, and `bisect` finds the pass or the release."""
