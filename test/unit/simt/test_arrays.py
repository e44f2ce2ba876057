import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st

from wavecheck.backends.simt import arrays

seeds = st.integers(0, 2**32)
keys = st.lists(st.integers(0, 5) | st.integers(0, 2**64 - 1)).map(lambda values: np.array(values, np.uint64))


@given(keys, keys)
def test_sets_agree_with_numpy(values, others):
    assert arrays.distinct(values).tolist() == np.unique(values).tolist()
    assert arrays.is_among(values, np.sort(others)).tolist() == np.isin(values, others).tolist()
    starts = arrays.run_starts(values)
    assert values[starts][arrays.run_numbers(starts, len(values))].tolist() == values.tolist()


@given(seeds, st.integers(0, 80))
def test_rows_agree_with_numpy(seed, width):
    flags = np.random.default_rng(seed).random((20, width)) < 1 / (width + 1)
    assert arrays.any_in_rows(flags).tolist() == flags.any(axis=1).tolist()
    assert arrays.count_in_rows(~flags).tolist() == (~flags).sum(axis=1).tolist()


@settings(max_examples=15)
@given(seeds, st.integers(0, 48))
def test_a_key_keeps_its_number_as_the_table_grows(seed, shift):
    random, numbering, model = np.random.default_rng(seed), arrays.Numbering(), {}
    for count in (10, 3000, 1, 9000):
        given = random.integers(5000, size=count, dtype=np.uint64) << np.uint64(shift)
        numbers, new = numbering.of(given)
        model |= {key: number for number, key in enumerate(given[new].tolist(), len(model))}
        assert numbers.tolist() == [model[key] for key in given.tolist()]
        assert numbering.count == len(model)
