"""What code means: IR, assemblers, code generation and interpreters."""
