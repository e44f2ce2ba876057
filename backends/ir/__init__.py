"""LLVM IR: the model, its reader and the reference evaluator."""
