"""The target-independent assembler and object file layer."""
