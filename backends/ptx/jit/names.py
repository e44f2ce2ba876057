"""The registers of compiled code that say where a warp's lanes are. The others are numbered slots, and answers."""

from wavecheck.backends.jit.graph import Label, Name

ABSENT = "absent"  # the mask of the lanes that are alive, and have stayed with the interpreter


def lanes_at(label: Label) -> Name:
    """The mask of those that wait there."""
    return f"lanes {label}"


def steps_at(label: Label) -> Name:
    """The most that one of them has taken."""
    return f"steps {label}"


def trips_at(label: Label) -> Name:
    """Around the loop that ends there, since a lane last left it."""
    return f"trips {label}"
