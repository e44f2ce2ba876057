"""What Python passes to a kernel, as the targets take it: contiguous arrays, and numbers of the right kind."""

import ctypes
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from typing import Any

import numpy as np

from wavecheck.backends.errors import InputError
from wavecheck.backends.ir.types import FloatType, IntType, Type
from wavecheck.backends.simt.masks import Array
from wavecheck.backends.simt.program import Argument, Local, describe_argument, members_of, replace_members
from wavecheck.harness.launch.dlpack import view_of


def adopted(args: Sequence[Any]) -> list[Argument]:
    """With an array over the memory of each object that shares it. One that is given twice gives one array."""
    known: dict[int, Argument] = {}
    for index, argument in members_of(args):
        if id(argument) not in known:
            known[id(argument)] = _adopt(argument, f"argument {index}")
    return replace_members(args, known)


def _adopt(argument: Any, what: str) -> Any:
    if isinstance(argument, np.ndarray | np.generic | int | float | bytes | Local):
        return argument
    if isinstance(argument, ctypes.Structure | ctypes.Union):
        return bytes(argument)
    if hasattr(argument, "__dlpack__"):
        array = view_of(argument, what)
        if not array.flags.c_contiguous:  # the kernel may be given its strides, which a copy would make wrong
            raise InputError(f"{what} is not contiguous: pass a contiguous copy, or the tensor that it is a view of")
        return array
    with suppress(TypeError):
        array = np.asarray(memoryview(argument))
        return array if array.ndim else array[()]
    return argument  # which the target refuses


def of_stated_kinds(args: Sequence[Argument], types: Sequence[Type], names: Sequence[str]) -> list[Argument]:
    """Machine code knows only the size of a parameter, and would read an integer's bits as a float."""
    if len(args) != len(types):
        return list(args)  # which the target refuses
    return [_of_kind(index, *each) for index, each in enumerate(zip(args, types, names, strict=True))]


def _of_kind(index: int, argument: Argument, type: Type, name: str) -> Argument:
    is_python_number = isinstance(argument, int | float) and not isinstance(argument, np.generic)
    if isinstance(type, FloatType) and type.name == "bfloat":  # NumPy has none, so its bits may come as an integer
        is_wrong = is_python_number or isinstance(argument, np.floating)
    elif isinstance(type, FloatType):
        if is_python_number and isinstance(argument, int) and abs(argument) < 1 << 64:
            return float(argument)
        is_wrong = isinstance(argument, np.integer | np.bool_)
    else:
        is_wrong = isinstance(type, IntType) and isinstance(argument, float | np.floating)
    if is_wrong:
        raise InputError(f"argument {index} is {describe_argument(argument)}, which does not fit `{type} %{name}`")
    return argument


@contextmanager
def contiguous(args: Sequence[Argument]) -> Iterator[list[Argument]]:
    """With a copy for each array whose bytes are not in order. Copies are written back."""
    arrays = {id(each): (index, each) for index, each in members_of(args) if isinstance(each, np.ndarray)}
    copies: dict[int, Array] = {}
    for index, array in arrays.values():
        if array.dtype.hasobject:
            raise InputError(f"argument {index} is an array of Python objects")
        if not (array.flags.c_contiguous and array.dtype.isnative):
            copies[id(array)] = np.array(array, array.dtype.newbyteorder("="), order="C")
            copies[id(array)].flags.writeable = array.flags.writeable
            _refuse_aliases(index, array, list(arrays.values()))
    try:
        yield replace_members(args, copies)
    finally:
        for key, copy in copies.items():
            if copy.flags.writeable:
                arrays[key][1][...] = copy


def _refuse_aliases(index: int, array: Array, others: Sequence[tuple[int, Array]]) -> None:
    """A copy would not see what is stored through another name for its bytes, and would then undo it."""
    if array.flags.writeable and any(
        step == 0 and size > 1 for step, size in zip(array.strides, array.shape, strict=True)
    ):
        raise InputError(f"argument {index} has elements that share their memory: pass a copy")
    for other_index, other in others:
        may_change = array.flags.writeable or other.flags.writeable
        if other is not array and may_change and np.shares_memory(array, other):
            raise InputError(f"argument {index} is not contiguous, and overlaps argument {other_index}: pass a copy")
