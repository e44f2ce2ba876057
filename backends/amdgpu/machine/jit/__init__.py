"""Runs a hot kernel as the host's own code. Whatever is unusual stops a wave, and is left to the interpreter."""
