"""The CI gate: compares the results of a run with an accepted baseline."""
