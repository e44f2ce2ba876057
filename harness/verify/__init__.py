"""Runs each function's machine code and compares it with what its IR means."""
