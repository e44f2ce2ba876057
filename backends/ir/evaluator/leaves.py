"""Converts between the evaluator's values and the flat lists of leaves that cross its interface."""

from collections.abc import Sequence
from itertools import islice

import numpy as np

from wavecheck.backends.ir import types
from wavecheck.backends.ir.evaluator.frame import Run
from wavecheck.backends.ir.evaluator.interface import Expected
from wavecheck.backends.ir.evaluator.values import Datum, Elements, build, flatten, stretch, wrap
from wavecheck.backends.simt.sparse import Array


def from_leaves(layout: types.DataLayout, type: types.Type, leaves: Sequence[Array]) -> Datum:
    remaining = iter(leaves)

    def take(part: types.Type, _: int) -> Elements:
        return Elements.of(layout.bits(part.scalar), np.stack([*islice(remaining, types.element_count(part))]))

    return build(layout, type, take)


def expected_leaves(run: Run, type: types.Type, datum: Datum, threads: Array) -> list[Expected]:
    leaves: list[Expected] = []
    parts = flatten(datum)

    def take(part_type: types.Type, _: int) -> Elements:
        part, scalar = next(parts), part_type.scalar
        if isinstance(scalar, types.PointerType):
            part = part.opened(run.address_map.chosen_bits(scalar.space, part))
        shape = (types.element_count(part_type), run.threads.count)
        bits, pinned = (stretch(each, shape)[:, threads] for each in (part.bits, wrap(~part.open_bits, part.width)))
        leaves.extend(Expected(scalar, *rows) for rows in zip(bits, pinned, strict=True))
        return part

    build(run.layout, type, take)
    return leaves
