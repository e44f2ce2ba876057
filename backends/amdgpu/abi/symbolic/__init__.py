"""The conventions as the prover needs them: a subject's entry and return, and stand-ins for what it calls."""

from wavecheck.backends.amdgpu.abi.symbolic.subject import AmdgpuProof as open_proof

__all__ = ["open_proof"]
