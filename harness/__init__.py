"""What a test means: suites, patterns, verification, authoring and gating.

`load` and its companions are imported on first use, so that a command which needs no NumPy starts quickly.
"""

from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from wavecheck.harness.launch.api import Fault, InputError, LoadedProgram, Local, Unsupported, load

__all__ = ["Fault", "InputError", "LoadedProgram", "Local", "Unsupported", "load"]


def __getattr__(name: str) -> Any:
    if name not in __all__:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    from wavecheck.harness.launch import api

    return getattr(api, name)
