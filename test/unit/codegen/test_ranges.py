from hypothesis import given
from hypothesis import strategies as st

from wavecheck.backends.amdgpu.codegen.allocate.liveness import Range

point_sets = st.frozensets(st.integers(0, 24))


def range_of(points):
    return Range(point for point in range(26) if (point in points) != (point - 1 in points))


@given(point_sets, point_sets)
def test_ranges_behave_as_sets_of_points(first, second):
    both = range_of(first)
    assert both.overlaps(range_of(second)) == bool(first & second)
    both.absorb(range_of(second))
    assert both == range_of(first | second)
    assert {point for point in range(26) if both.covers(point)} == first | second
