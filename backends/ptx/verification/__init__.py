"""The NVPTX target of `verify`."""

from wavecheck.backends.ptx.verification.subject import open_target

__all__ = ["open_target"]
