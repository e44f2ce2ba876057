"""The interpreter. One warp runs at a time, with all its threads in each NumPy operation."""
