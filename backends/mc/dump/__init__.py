"""Object files and machine code as text, in the layouts of LLVM's tools."""
