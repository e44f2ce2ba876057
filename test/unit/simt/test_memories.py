"""Buffers, segments and atomics, against one access at a time on plain bytes."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from wavecheck.backends.simt import atomics
from wavecheck.backends.simt.buffers import Buffers
from wavecheck.backends.simt.faults import Fault
from wavecheck.backends.simt.segments import Segments

OWNERS, SIZE = 3, 44


def accesses(draw):
    step = draw(st.sampled_from([1, 8]))
    places = st.tuples(st.integers(0, OWNERS - 1), st.integers(0, SIZE // step).map(step.__mul__))
    return np.array(draw(st.lists(places, min_size=1, max_size=4, unique_by=lambda each: each[0]))).T


@given(st.data(), st.booleans(), st.sampled_from([1, 2, 4, 8]), st.integers(1, 3))
def test_segments_are_plain_bytes_for_each_owner(data, interleaved, size, count):
    memory = Segments("it", OWNERS, SIZE, interleaved=interleaved)
    owners, addresses = accesses(data.draw)
    values = np.random.default_rng(0).integers(0, 256, (len(owners), size * count), np.uint8)
    elements = list(values.view(f"u{size}").T)
    if (outside := addresses + size * count > SIZE).any():
        with pytest.raises(Fault) as caught:
            memory.store(owners, addresses.astype(np.uint32), elements)
        assert caught.value.index == outside.argmax()
        return
    memory.store(owners, addresses.astype(np.uint32), elements)
    np.testing.assert_array_equal(memory.load(owners, addresses.astype(np.uint32), size, count), elements)
    for owner, address, stored in zip(owners, addresses, values, strict=True):
        np.testing.assert_array_equal(memory.contents()[owner, address : address + len(stored)], stored)


@given(st.lists(st.tuples(st.integers(0, 1), st.integers(-2, 17)), min_size=1, max_size=5), st.sampled_from([1, 2, 4]))
def test_buffers_have_exact_bounds(places, size):
    memory, arrays = Buffers(), [np.arange(16, dtype=np.uint8), np.arange(100, 115, dtype=np.uint8)]
    starts = [memory.add(f"buffer {index}", array) for index, array in enumerate(arrays)]
    addresses = np.array([starts[index] + offset for index, offset in places], np.uint64)
    if all(0 <= offset <= len(arrays[index]) - size for index, offset in places):
        want = b"".join(arrays[index][offset : offset + size].tobytes() for index, offset in places)
        assert memory.load(np.zeros(1, np.intp), addresses, size)[0].tobytes() == want
    else:
        with pytest.raises(Fault, match="of buffer"):
            memory.load(np.zeros(1, np.intp), addresses, size)


@pytest.mark.parametrize(
    "name", ["ADD", "SUBTRACT", "SIGNED_MIN", "SWAP", "COMPARE_AND_SWAP", "INCREMENT", "FLOAT_ADD"]
)
@given(updates=st.lists(st.tuples(*[st.integers(0, 3)] * 3), min_size=1, max_size=40), returns=st.booleans())
def test_atomics_take_effect_in_order(name, updates, returns):
    atomic, (cells, *operands) = getattr(atomics, name), np.array(updates, np.uint32).T
    operands = operands[: 1 + (name == "COMPARE_AND_SWAP")]
    memory, data = Buffers(), np.arange(4, dtype=np.uint32)
    model, found = data.copy().view(f"{atomic.kind}4"), []
    for index, cell in enumerate(cells):
        found.append(model.view(np.uint32)[cell])
        model[[cell]] = atomic.combine(model[[cell]], *(each[[index]].view(model.dtype) for each in operands))
    addresses = memory.add("cells", data) + 4 * cells.astype(np.uint64)
    got = atomics.apply(memory, np.zeros(1, np.intp), addresses, atomic, operands, returns)
    assert data.tobytes() == model.tobytes()
    assert not returns or got.tolist() == found
