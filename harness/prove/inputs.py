"""A work-item's inputs as unknowns, and as a trial once the solver has given them values."""

from collections.abc import Callable, Mapping, Sequence
from itertools import chain

import numpy as np

from wavecheck.backends.errors import Unsupported
from wavecheck.backends.ir.group_sizes import MAX_GROUP, allowed_sizes
from wavecheck.backends.ir.model import Function
from wavecheck.backends.ir.symbolic.values import widths_of
from wavecheck.backends.ir.types import DataLayout, PointerType, leaves
from wavecheck.backends.proofs import SymbolicInputs
from wavecheck.backends.simt.sparse import Contents
from wavecheck.backends.smt.formulas import Formula, any_of, constant, parts_of, unknown
from wavecheck.backends.smt.lanes import Lanes
from wavecheck.backends.smt.premises import Premises
from wavecheck.backends.trials import Space, Subject, Trials

_MOST_ARGUMENTS = 512
_GROUPS = 65_000
# Samples are aligned, and small enough not to wrap, so that an address has the same one on both sides.
_POINTER_SAMPLES, _NUMBER_SAMPLE = (
    {32: 0x7000, 64: 0xFFF_FFFF_F000, 128: 0xFFF_FFFF_F000, 160: 0xFFF_FFFF_F000 << 32},
    0x3F,
)
_BYTE_SAMPLES = (0x30, 0x03, 0, 0, 0x30, 0x03, 0, 0)


def _id_limits(function: Function) -> list[int]:
    """Each is that of the group which is longest that way."""
    wishes = np.eye(3, dtype=int) * (MAX_GROUP - 1) + 1
    longest = allowed_sizes(function, wishes)
    is_fixed = "reqd_work_group_size" in function.metadata
    return longest[0].tolist() if is_fixed else [int(longest.max())] * 3


class Unknowns:
    def __init__(self, function: Function, layout: DataLayout, subject: Subject, premises: Premises, seed: int) -> None:
        self._seed = seed
        self.function, self.subject, wave_size = function, subject, subject.setting.wave_size
        arguments = [
            [
                unknown(
                    f"argument {index}.{leaf}",
                    width,
                    sample_mask=_POINTER_SAMPLES.get(width, -1) if isinstance(type, PointerType) else _NUMBER_SAMPLE,
                )
                for leaf, (type, width) in enumerate(zip(leaves(each.type), widths_of(layout, each.type), strict=True))
            ]
            for index, each in enumerate(function.arguments)
        ]
        if sum(map(len, arguments)) > _MOST_ARGUMENTS:
            raise Unsupported("a value is too large")
        item_id = [self._below(f"item {axis}", limit, premises) for axis, limit in enumerate(_id_limits(function))]
        group_id = [
            self._below(f"group {axis}", limit, premises) for axis, limit in enumerate((1 << 32, 1 << 16, 1 << 16))
        ]
        lanes = Lanes(wave_size, self._below("lane", wave_size, premises), premises)
        pairs = zip(function.arguments, arguments, strict=True)
        shared = (leaves for each, leaves in pairs if function.is_kernel or "inreg" in each.attributes)
        unknowns = (part for each in (*chain(*shared), *group_id) for part in parts_of(each))
        lanes.uniform_unknowns |= {Space.GLOBAL, Space.LOCAL, *(each.parameter for each in unknowns)}
        self.inputs = SymbolicInputs(arguments, item_id, group_id, lanes)
        self._bytes: dict[tuple[Space, Formula], Formula] = {}
        # A trial has its work-item in the first row of a group.
        premises.exclude(item_id[1].nonzero | item_id[2].nonzero | ~lanes.own.equals(item_id[0] & wave_size - 1))
        most_groups = 1 if "amdgpu-max-num-workgroups" in function.attributes else _GROUPS
        premises.exclude(any_of(~each.below(most_groups) for each in group_id))

    @staticmethod
    def _below(name: str, limit: int, premises: Premises) -> Formula:
        if limit == 1:
            return constant(0, 32)
        number = unknown(name, (limit - 1).bit_length(), sample_mask=_NUMBER_SAMPLE).resized(32)
        if limit.bit_count() > 1:
            premises.assume(number.below(limit))
        return number

    def byte(self, space: Space, address: Formula) -> Formula:
        """What memory holds at first."""
        if (space, address) not in self._bytes:
            self._bytes[space, address] = unknown(space, 8, address, sample_mask=_BYTE_SAMPLES[address.sample % 8])
        return self._bytes[space, address]

    @property
    def formulas(self) -> list[Formula]:
        inputs = self.inputs
        in_memory = (each for (_, address), byte in self._bytes.items() for each in (address, byte))
        return [*(leaf for each in inputs.arguments for leaf in each), *inputs.item_id, *inputs.group_id, *in_memory]

    def trial(self, values: Mapping[Formula, int]) -> Trials:
        def of(formulas: Sequence[Formula]) -> list[int]:
            return [values[each] for each in formulas]

        def preset(contents: Mapping[Space, Contents]) -> None:
            for (space, address), byte in self._bytes.items():
                owner = values[self.inputs.item_id[0]] << 32 if space is Space.PRIVATE else 0
                contents[space].preset(owner | values[address], bytes([values[byte]]))

        size = allowed_sizes(self.function, np.array([[MAX_GROUP, 1, 1]]))[0].tolist()
        return self.trial_of(
            list(map(of, self.inputs.arguments)), of(self.inputs.item_id), of(self.inputs.group_id), size, preset
        )

    def trial_of(
        self,
        arguments: list[list[int]],
        item_id: Sequence[int],
        group_id: Sequence[int],
        size: Sequence[int] = (4, 4, 4),
        preset: Callable[[Mapping[Space, Contents]], None] | None = None,
    ) -> Trials:
        item = item_id[0] + size[0] * (item_id[1] + size[1] * item_id[2])
        values = [
            [np.array([number], object if leaf.width > 64 else np.uint64) for number, leaf in zip(*pair, strict=True)]
            for pair in zip(arguments, self.inputs.arguments, strict=True)
        ]
        group, contents = np.array(group_id)[:, None], {space: Contents(0) for space in Space}
        if preset:
            preset(contents)
        trials = Trials(
            self._seed, np.zeros(1, int), np.array([item]), np.array(size)[:, None], group, group + 1, values, contents
        )
        self.subject.prepare(trials)
        return trials
