"""Register allocation: live ranges, coalescing, assignment and spills, for one register file at a time."""
