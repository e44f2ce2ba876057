"""How compiled code is entered, by LLVM release, and the AMDGPU side of `verify`."""
