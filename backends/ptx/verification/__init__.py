"""The NVPTX target of `verify`."""

from wavecheck.backends.ptx.verification.target import open_target

__all__ = ["open_target"]
