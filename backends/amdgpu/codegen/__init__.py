"""The built-in code generator: LLVM IR in, AMDGPU assembly out. pipeline.py lists its passes."""

from wavecheck.backends.amdgpu.codegen.compiler import Compilation, compile_module
from wavecheck.backends.amdgpu.codegen.options import CodegenOptions

__all__ = ["CodegenOptions", "Compilation", "compile_module"]
