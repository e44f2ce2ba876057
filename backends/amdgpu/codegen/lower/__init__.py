"""The first pass: LLVM IR becomes generic operations on words. `translate.py` drives it; the rest is by topic."""
