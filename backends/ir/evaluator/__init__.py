"""The reference evaluator: what a function of LLVM IR means, for many threads at once."""
