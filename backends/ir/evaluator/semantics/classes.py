"""The ten classes of floats, as `llvm.is.fpclass` numbers them."""

import numpy as np

from wavecheck.backends.ir.evaluator.formats import Format, format_of
from wavecheck.backends.ir.evaluator.frame import Frame, any_open, elementwise
from wavecheck.backends.ir.evaluator.semantics.latitude import forbidden
from wavecheck.backends.ir.evaluator.values import Elements
from wavecheck.backends.simt.sparse import Array

_NAMES = ("snan", "qnan", "ninf", "nnorm", "nsub", "nzero", "pzero", "psub", "pnorm", "pinf")
_MASKS = {name: 1 << index for index, name in enumerate(_NAMES)}
_MASKS |= {kind: _MASKS[f"n{kind}"] | _MASKS[f"p{kind}"] for kind in ("inf", "norm", "sub", "zero")}
_MASKS |= {"nan": 0b11, "all": 0x3FF}


def class_mask(names: str) -> int:
    """The mask that the words of a `nofpclass` attribute stand for."""
    return sum({_MASKS[name] for name in names.split()})


def _class_of(format: Format, numbers: Array) -> Array:
    size = np.abs(numbers)
    rank = (size > 0) * 1 + (size >= format.smallest_normal) + np.isinf(size)
    return np.asarray(np.where(np.signbit(numbers), 5 - rank, 6 + rank))


def in_classes(format: Format, value: Elements, mask: Elements) -> Elements:
    numbers = value.floats(format)
    possible = np.where(
        np.isnan(numbers.low), 0, (2 << _class_of(format, numbers.high)) - (1 << _class_of(format, numbers.low))
    )
    is_known_signalling = numbers.signalling & ~value.is_open
    possible = (possible | numbers.signalling * 1 | (numbers.nan & ~is_known_signalling) * 2).astype(np.uint64)
    may_hold, may_fail = possible & mask.bits != 0, possible & ~mask.bits != 0
    return Elements.of(1, may_hold).open_where(may_hold & may_fail).open_where(any_open(mask))


@elementwise("llvm.is.fpclass", "llvm.amdgcn.class")
def has_class(frame: Frame, value: Elements, mask: Elements) -> Elements:
    format = format_of(frame.operand_type(0))
    return in_classes(format, value, mask).poison_where(forbidden(frame, value.floats(format)))
