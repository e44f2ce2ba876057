"""POSIX extended regular expressions over bytes, with the leftmost-longest rule that Python's `re` lacks.

A set of positions in the text is one integer, with a bit for each position. Every node of an expression maps the set
where it may start to the set where it may end, and back. Nothing is compiled, and only back-references backtrack.
"""
