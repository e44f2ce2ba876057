"""The AMDGPU instruction set: one table, and the parser, encoder, decoder and printer that it drives."""
