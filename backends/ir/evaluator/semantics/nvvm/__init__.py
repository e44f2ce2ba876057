"""The `llvm.nvvm.*` intrinsics that compute something. Each is defined as the PTX instruction that it names."""
