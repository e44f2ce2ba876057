"""The first pass: LLVM IR becomes generic operations on words. `function.py` drives it; the rest is by topic."""
