import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from wavecheck.backends.errors import Unsupported
from wavecheck.backends.simt.sparse import LINE, MAX_LINES, Contents, SparseMemory

trial_ids = st.integers(0, 2)
addresses = st.builds(
    lambda base, step: (base + step) % 2**64, st.sampled_from([0, 2**32, 2**47]), st.integers(-40, 40)
)


def read(memory, trial, address, size):
    return memory.read(np.array([trial]), np.array([address], np.uint64), size).tobytes()


@given(st.lists(st.tuples(trial_ids, addresses, st.binary(max_size=40))), trial_ids, addresses)
def test_it_behaves_as_a_dictionary_of_bytes(stores, trial, address):
    memory, model = SparseMemory(Contents(5)), {}
    for owner, start, data in stores:
        memory.write(np.array([owner]), np.array([start], np.uint64), np.frombuffer(data, np.uint8)[None])
        model |= {(owner, (start + offset) % 2**64): byte for offset, byte in enumerate(data)}
    untouched = read(SparseMemory(Contents(5)), trial, address, 64)
    expected = bytes(model.get((trial, (address + offset) % 2**64), untouched[offset]) for offset in range(64))
    assert read(memory, trial, address, 64) == expected
    assert set(zip(*(part.tolist() for part in memory.places(memory.written())), strict=True)) == set(model)


@given(addresses, st.binary(min_size=1, max_size=40))
def test_a_preset_changes_its_own_bytes_alone(address, data):
    contents, start = Contents(1), (address - 20) % 2**64
    before = read(SparseMemory(contents), 0, start, 80)
    contents.preset(address, data)
    assert read(SparseMemory(contents), 0, start, 80) == before[:20] + data + before[20 + len(data) :]


def test_trials_and_seeds_differ():
    assert len({read(SparseMemory(Contents(seed)), trial, 0, 8) for seed in range(8) for trial in range(8)}) == 64


def test_too_much_memory_is_refused():
    starts = np.arange(MAX_LINES + 1, dtype=np.uint64) * LINE
    with pytest.raises(Unsupported, match="MiB"):
        SparseMemory(Contents(0)).read(np.zeros(len(starts), int), starts, 1)


@given(st.integers(0, 2**32), st.sampled_from([1, 2, 4, 16]), st.integers(0, 10), st.booleans())
def test_cells_move_the_bytes_that_they_index(seed, alignment, count, first_wins):
    random, memory, size = np.random.default_rng(seed), SparseMemory(Contents(0)), alignment * count
    trials, starts = random.integers(2, size=12), random.integers(8, size=12) * alignment
    cells = memory.locate(trials, starts, size)
    owners, places = memory.places(cells.indices)
    assert (owners == trials[:, None]).all()
    assert (places == starts[:, None] + np.arange(size)).all()
    plane, values = memory.plane("numbers", np.int32), random.integers(1, 1000, (12, size))
    wanted, chosen = plane.copy(), (values < 300) | (values[:, :1] < 500)
    for row in range(12)[:: -1 if first_wins else 1]:
        wanted[cells.indices[row]] = values[row]
    wanted[cells.indices[chosen]] = -1
    cells.put(plane, values, first_wins=first_wins)
    cells.fill_where(plane, chosen, -1)
    assert (plane == wanted).all()
    assert (cells.get(plane) == wanted[cells.indices]).all()
