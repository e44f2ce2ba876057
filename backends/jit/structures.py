"""What Python and compiled code tell each other. A field with a plural name is the address of an array."""

from enum import IntEnum

from wavecheck.backends.jit.function import structure

WAVE = structure("group number group_size may_pass label state steps allowed pause is_watched clock room")
"""
- `group` is its work-group's place in the batch, and `number` its own in that.
- A work-group's waves are neighbours. They pass barriers by themselves if `may_pass`.
- `label` is the number of the block at which it is to start, and then of that at which it has stopped.
- `steps` counts up to `allowed`, and the wave lets the others of its work-group run at `pause`. It looks at both
  only where a loop begins.
- If it `is_watched`, its accesses are logged at the time on its `clock`. Its turn ends when it has used its `room`.
"""

WORKER = structure(
    """wave budget inputs inputs_end frames frame_size waves saved keeps_registers sites spaces spare logs
    timing clock has_used_garbage has_looked_for_garbage"""
)
"""One for each thread.

- It runs one `wave` at a time, and goes back to Python once it has taken its `budget` of steps.
- A wave's registers are in a frame, which is filled by the `inputs`. That of a wave that stops is `saved`.
- `spare` memory holds the addresses and values of one block's accesses.
- Its `timing` says whether the log has the time on its own `clock`, and from when that counts.
"""

INPUT = structure("offset size source group_stride wave_stride")
"""A register's place in the frame, and that of its values in the batch."""

SPACE = structure("windows windows_end group_stride lane_stride garbage")
"""
- A work-group's own memory lies `group_stride` after that of the one before. With a `lane_stride`, each lane has its
  own, and that is the distance between its words, for those of all lanes are interleaved.
- `garbage`, unless it is 0, is a copy of what the memory started with.
"""

WINDOW = structure("first readable writable host is_written is_journaled")
"""Guest memory from the address `first` on: how many bytes may be read and written, and where they are on the host."""

SITE = structure(
    """number space size count writes may_race log
    first starts base group_stride lane_stride garbage is_journaled host mask"""
)
"""An access in the code, of `count` elements of `size` bytes.

The rest is from its latest use. It may begin at so many `starts` from `first` on, which lies at `base` for the first
wave and at `host` for this one. The `mask` has its active lanes.
"""

LOG = structure("entry row end may_race")
"""Where its next entry and row go, where the rows end, and whether it has more than loads since the last barrier."""

ENTRY = structure("site group number time mask first row")
"""An access. Its `row` has each lane's uint32 offset from `first`, and the rows that follow have their values."""


class Timing(IntEnum):
    """What has no means to order itself is logged as if it ran in step, as it would on the interpreter."""

    BY_WAVE = 0
    BY_GROUP = 1
    AS_IT_RUNS = 2


class Logs(IntEnum):
    """A worker's. The first two are for the race detector, and the first has the barriers too."""

    GLOBAL = 0
    SHARED = 1
    JOURNAL = 2
    NONE = 3


BARRIER, WAVE_BARRIER = (1 << 32) - 1, (1 << 32) - 2  # as the `site` of an entry
NO_ROW = 0  # all lanes access `first`
LONGEST_WINDOW = 1 << 30  # so that offsets fit in the host's gathers
