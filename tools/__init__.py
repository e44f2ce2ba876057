"""Command lines: each module parses its flags, calls the library and prints."""
