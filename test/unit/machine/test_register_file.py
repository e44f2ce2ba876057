"""Registers put off splitting and joining pairs. None of that may show."""

import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st

from wavecheck.backends.amdgpu.machine.lanes import LaneMask
from wavecheck.backends.amdgpu.machine.register_file import LaneCondition, Registers
from wavecheck.backends.amdgpu.machine.registers import uniform
from wavecheck.backends.simt import masks

ACTIONS = ("set", "set pair", "set condition", "move", "get", "get pair", "get flags", "spell out")


@settings(derandomize=True, deadline=None, max_examples=300)
@given(st.lists(st.tuples(st.sampled_from(ACTIONS), st.integers(0, 3), st.integers(0, 2**64 - 1)), max_size=30))
def test_overlapping_pairs_behave_as_plain_words(actions):
    registers, words = Registers(uniform), list(range(5))
    lanes = LaneMask(uniform(2**64 - 1, np.uint64), (1, 64))
    for action, register, value in actions:
        pair = words[register] | words[register + 1] << 32
        if action == "set":
            registers[register], words[register] = uniform(value % 2**32), value % 2**32
        elif action == "move":
            registers[register], words[register] = registers[value % 5], words[value % 5]
        elif action.startswith("set"):
            source = uniform(value, np.uint64)
            registers.set_pair(register, source if action == "set pair" else LaneCondition(masks.unpack(source), lanes))
            words[register : register + 2] = value % 2**32, value >> 32
        elif action == "get":
            assert registers[register].item() == words[register]
        elif action == "get pair":
            assert registers.pair(register).item() == pair
        elif action == "get flags":
            assert masks.pack(registers.flags(register, lanes)).item() == pair
        else:
            registers.spell_out()
    assert [registers[register].item() for register in range(5)] == words


@settings(derandomize=True, deadline=None)
@given(st.lists(st.sampled_from([0, 1, 1 << 32, 1 << 32 | 1, 2**64 - 1]), min_size=1, max_size=4))
def test_masks_collapse_only_when_equal(values):
    column = np.array(values, np.uint64)[:, None]
    assert masks.collapse(column)[:, 0].tolist() == (values[:1] if len(set(values)) == 1 else values)
    np.testing.assert_array_equal(masks.unpack_words(column), masks.widen(masks.unpack(column)))
