"""Where a pattern that did not match was probably meant to."""

from collections.abc import Iterator

_REACH = 4096  # bytes
_WORST = 50
_LONGEST_PATTERN = 2048
_COST_OF_A_LINE = 0.01


def nearest_miss(wanted: bytes, text: bytes) -> int | None:
    """The offset of the text fewest edits away from `wanted`, unless that is far off or at the very start."""
    if len(wanted) > _LONGEST_PATTERN:
        return None
    text = text[: _REACH + len(wanted)]
    # One pass from the right bounds the distance at every start from below, so that few need an exact figure.
    bounds = list(_distances(wanted[::-1], text[::-1], anywhere=True))[::-1]
    candidates, lines = [], 0
    for offset, byte in enumerate(text[:_REACH]):
        lines += byte == ord("\n")
        if byte not in b" \t":
            candidates.append((bounds[offset] + lines * _COST_OF_A_LINE, offset, lines))
    best: tuple[float, int] = (_WORST, 0)
    for bound, offset, lines in sorted(candidates):
        if (bound, offset) > best:
            break
        sample = text[offset : offset + len(wanted)].partition(b"\n")[0]
        if len(wanted) - len(sample) <= best[0]:
            *_, distance = len(wanted), *_distances(wanted, sample, anywhere=False)
            best = min(best, (distance + lines * _COST_OF_A_LINE, offset))
    return best[1] or None


def _distances(wanted: bytes, text: bytes, anywhere: bool) -> Iterator[int]:
    """The edit distance from `wanted` to each prefix of the text, or to its best suffix if `anywhere`.

    Myers's algorithm: a column of the usual table is two bit sets, of the rows where it rises and where it falls.
    """
    rows_of = [0] * 256
    for row, byte in enumerate(wanted):
        rows_of[byte] |= 1 << row
    every_row, last_row = (1 << len(wanted)) - 1, 1 << len(wanted) >> 1
    rises, falls, distance = every_row, 0, len(wanted)
    for byte in text:
        level = (((rows_of[byte] & rises) + rises) ^ rises) | rows_of[byte] | falls
        grows, shrinks = falls | ~(level | rises), rises & level
        distance += bool(grows & last_row) - bool(shrinks & last_row)
        grows, shrinks = grows << 1 | (not anywhere), shrinks << 1
        rises, falls = (shrinks | ~(level | grows)) & every_row, grows & level & every_row
        yield distance
