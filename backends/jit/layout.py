"""What Python must know to run compiled code. It is kept in the cache beside the code."""

from typing import Any, NamedTuple

import numpy as np

from wavecheck.backends.jit.graph import Label, Name
from wavecheck.backends.simt.access_log import Role
from wavecheck.backends.simt.memory import AccessKind


class FrameSlot(NamedTuple):
    dtype: np.dtype[Any]
    varies: bool
    offset: int  # in a wave's frame
    size: int
    is_written: bool


class AccessSite(NamedTuple):
    """An access in the code. `SITE` is what compiled code sees of it."""

    instruction: int
    space: int
    kind: AccessKind
    role: Role | None
    size: int
    elements: int
    is_scalar: bool

    @property
    def log_rows(self) -> int:
        """The most that one use of it takes in a log."""
        return 1 + -(-self.size * self.elements // 4)


class CodeLayout(NamedTuple):
    lanes: int
    labels: list[Label]  # by their numbers
    entries: list[Label]  # where waves can start
    live: list[list[Name]]  # at each label, and then at the end
    registers: dict[Name, FrameSlot]
    sites: list[AccessSite]
    frame_size: int
    shadows: range  # their bytes in a frame
    spare_size: int
    length: int  # in steps. No wave takes more before it looks at its limit
    log_rows: int  # no wave takes more in that time
