"""Attributes and metadata that promise something about a value. A value that breaks a promise is poison."""

from collections.abc import Mapping

import numpy as np

from wavecheck.backends.ir import model, types
from wavecheck.backends.ir.evaluator.formats import format_of
from wavecheck.backends.ir.evaluator.frame import Frame
from wavecheck.backends.ir.evaluator.semantics.classes import class_mask, in_classes
from wavecheck.backends.ir.evaluator.values import NOWHERE, Datum, Elements, flatten, ones, wrap
from wavecheck.backends.ir.model import numbers_in
from wavecheck.backends.simt.sparse import Array

_DEREFERENCEABLE = {"dereferenceable", "dereferenceable_or_null"}


def _outside(value: Elements, bounds: list[int]) -> Array:
    """`bounds` are the ends of half-open ranges, which may wrap around."""
    inside, full = NOWHERE, ones(value.width)
    for low, high in zip(bounds[::2], bounds[1::2], strict=True):
        inside = inside | (wrap(value.bits - (low & full), value.width) < (high - low) & full)
    return np.asarray(~inside | value.is_open)


def _is_misaligned(value: Elements, alignment: int) -> Array:
    return np.asarray(value.bits % alignment != 0)


def _is_null(frame: Frame, pointer: Elements, type: types.Type) -> Array:
    """By the IR's meaning, which is zero, or by the target's."""
    assert isinstance(type.scalar, types.PointerType)
    space = frame.run.address_map.spaces.get(type.scalar.space)
    return np.asarray((pointer.bits == 0) | (pointer.bits == ((space and space.null) or 0)))


def _require_defined(frame: Frame, datum: Datum) -> None:
    for part in flatten(datum):
        frame.stop_where(part.is_poison, "poison where the IR promises a defined value")


def kept_attributes(frame: Frame, datum: Datum, type: types.Type, attributes: model.Attributes) -> Datum:
    """An argument or a result, under its attributes."""
    if not attributes:
        return datum
    if isinstance(datum, Elements):
        if "range" in attributes:  # `i32 0, 1024`
            bounds = [int(word) for word in attributes["range"].replace(",", " ").split()[1:]]
            datum = datum.poison_where(_outside(datum, bounds))
        if "nonnull" in attributes or "dereferenceable" in attributes:
            datum = datum.poison_where(_is_null(frame, datum, type))
        for name in attributes.keys() & _DEREFERENCEABLE:
            frame.note_dereferenceable(datum, int(attributes[name]))
        if "align" in attributes and "byval" not in attributes:
            datum = datum.poison_where(_is_misaligned(datum, int(attributes["align"])))
        if "nofpclass" in attributes:
            forbidden = in_classes(format_of(type), datum, Elements.of(32, class_mask(attributes["nofpclass"])))
            datum = datum.poison_where(forbidden.bits | forbidden.open_bits != 0)
    if "noundef" in attributes:
        _require_defined(frame, datum)
    return datum


def kept_metadata(frame: Frame, datum: Datum, metadata: Mapping[str, model.Metadata]) -> Datum:
    """The result of a load or a call, under its metadata."""
    if isinstance(datum, Elements):
        if "range" in metadata:
            datum = datum.poison_where(_outside(datum, numbers_in(metadata["range"])))
        if "nonnull" in metadata:
            datum = datum.poison_where(_is_null(frame, datum, frame.instruction.type))
        for size in (size for name in _DEREFERENCEABLE for size in numbers_in(metadata.get(name))):
            frame.note_dereferenceable(datum, size)
        for alignment in numbers_in(metadata.get("align")):
            datum = datum.poison_where(_is_misaligned(datum, alignment))
    if "noundef" in metadata:
        _require_defined(frame, datum)
    return datum
