"""What the assembler and the object reader refuse to go past. docs/assembler.md lists the same figures."""

from wavecheck.backends.errors import InputError

MAX_NESTING = 100  # macros, repetitions and includes inside one another
MAX_EXPRESSION_DEPTH = 100
MAX_EXPANDED_LINES = 1_000_000
MAX_EXPANDED_CHARACTERS = 1 << 26
MAX_MACRO_CALLS = 100_000
MAX_RECURSIVE_CALLS = 2_000  # of a macro by itself, under one call from outside
MAX_REPEATED_ERRORS = 1_000
MAX_OBJECT_BYTES = 1 << 28
MAX_ALIGNMENT = 1 << 24
MAX_SECTIONS = 30_000  # with a relocation section each, still below ELF's reserved indices
MAX_PASSES = 32


class LimitError(InputError):
    """Bad input after which assembly does not go on, since it would only hit the limit again."""
