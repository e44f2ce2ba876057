"""What Python and compiled code tell each other. Plurals are the addresses of arrays."""

from wavecheck.backends.jit.builder import structure

WAVE = structure(
    """
    group number
    group_size may_pass
    label state
    steps allowed pause
    is_watched clock room
    has_used_garbage
    """
)
"""
- `group` is its work-group's place in the batch, and `number` its own in that.
- A work-group's waves are neighbours. They pass barriers by themselves if `may_pass`.
- `label` is the number of the block at which it is to start, and then of that at which it has stopped.
- `steps` counts up to `allowed`, and the wave lets the others of its work-group run at `pause`. It looks at both
  only where a loop begins.
- If it `is_watched`, its accesses are logged at the time on its `clock`. Its turn ends when it has used its `room`.
"""

WORKER = structure(
    """
    wave budget
    inputs inputs_end frames frame_size saved saved_start keeps_registers
    sites spare
    entry row
    """
)
"""One for each thread.

- It runs one `wave` at a time, and goes back to Python once it has taken its `budget` of steps.
- A wave's registers are in a frame, which is filled by the `inputs`. That of a wave that stops is `saved`.
- `spare` memory holds the addresses and values of one block's accesses.
- `entry` and `row` are the ends of its log.
"""

INPUT = structure(
    "offset size source group_stride wave_stride"
)  # of a register: in the frame, and in the batch's array

WINDOW = structure("first readable writable host")
"""Guest memory from the address `first` on: how many bytes may be read and written, and where they are on the host."""

SITE = structure(
    """
    number size count is_logged
    windows windows_end group_stride lane_stride
    window host mask
    """
)
"""An access in the code, of `count` elements of `size` bytes.

- A work-group's own memory lies `group_stride` after that of the one before. With a `lane_stride`, each lane has its
  own, and that is the distance between its words, for those of all lanes are interleaved.
- The rest is from its latest use: the `window`, where that begins for this wave, and the active lanes.
"""

ENTRY = structure("site wave clock mask first row")
"""In the log. A `row` of the log has each lane's offset from `first`, and the next ones have what they stored."""

BARRIER, WAVE_BARRIER = (1 << 32) - 1, (1 << 32) - 2  # as the `site` of an entry
NO_ROW = (1 << 32) - 1  # all lanes access `first`
LONGEST_WINDOW = 1 << 30  # so that offsets fit in the host's gathers
