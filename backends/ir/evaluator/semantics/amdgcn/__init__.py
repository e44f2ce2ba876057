"""The `llvm.amdgcn.*` intrinsics that compute something. Each is defined as the instruction that it names."""
