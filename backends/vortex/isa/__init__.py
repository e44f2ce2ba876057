"""The instruction set: encodings, names and printed forms."""
