"""Places where the hardware does not wait by itself.

`table.py` gathers the rules, in the terms of `rules.py`. `tracker.py` applies them along one path, for the code
generator and for `check.py`, which follows every path through decoded code.
"""
