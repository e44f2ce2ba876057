"""Another library's tensor as a NumPy array over the same memory.

`np.from_dlpack` refuses bfloat16 and 8-bit floats, and makes read-only whatever uses the protocol's first version.
The structures are those of dlpack.h.
"""

import ctypes
from typing import Any

import numpy as np

from wavecheck.backends.errors import InputError
from wavecheck.backends.simt.masks import Array

_HOST_DEVICES = (1, 3, 11)  # kDLCPU, kDLCUDAHost and kDLROCMHost
_KINDS = {0: "i", 1: "u", 2: "f", 5: "c", 6: "b"}  # by type code; the others are taken as their bits
_READ_ONLY = 1


class _Tensor(ctypes.Structure):
    _fields_ = (
        ("data", ctypes.c_void_p),
        ("device_type", ctypes.c_int32),
        ("device_id", ctypes.c_int32),
        ("ndim", ctypes.c_int32),
        ("code", ctypes.c_uint8),
        ("bits", ctypes.c_uint8),
        ("lanes", ctypes.c_uint16),
        ("shape", ctypes.POINTER(ctypes.c_int64)),
        ("strides", ctypes.POINTER(ctypes.c_int64)),
        ("byte_offset", ctypes.c_uint64),
    )


class _Versioned(ctypes.Structure):
    _fields_ = (
        ("version", ctypes.c_uint32 * 2),
        ("manager", ctypes.c_void_p),
        ("deleter", ctypes.c_void_p),
        ("flags", ctypes.c_uint64),
        ("tensor", _Tensor),
    )


class _View:
    """Holds the capsule, which gives the tensor back when it goes."""

    def __init__(self, capsule: object, interface: dict[str, object]) -> None:
        self.capsule, self.__array_interface__ = capsule, interface


def view_of(exporter: Any, what: str) -> Array:
    if exporter.__dlpack_device__()[0] not in _HOST_DEVICES:
        raise InputError(f"{what} is on a device: move it to the CPU")
    try:
        capsule = _export(exporter)
    except (BufferError, RuntimeError) as error:
        raise InputError(f"{what} cannot be shared: {error}") from None
    tensor, flags = _open(capsule)
    size, odd_bits = divmod(tensor.bits * tensor.lanes, 8)
    if odd_bits or size not in (1, 2, 4, 8, 16):
        raise InputError(f"{what} has elements of {tensor.bits * tensor.lanes} bits: view it as bytes")
    kind = _KINDS.get(tensor.code, "u") if tensor.lanes == 1 else "V"
    interface: dict[str, object] = {
        "version": 3,
        "typestr": np.dtype(f"{kind}{size}").str,
        "shape": tuple(tensor.shape[: tensor.ndim]),
        "strides": tuple(size * step for step in tensor.strides[: tensor.ndim]) if tensor.strides else None,
        "data": ((tensor.data or id(capsule)) + tensor.byte_offset, bool(flags & _READ_ONLY)),  # null if it is empty
    }
    return np.asarray(_View(capsule, interface))


def _export(exporter: Any) -> object:
    try:
        return exporter.__dlpack__(max_version=(1, 0))
    except TypeError:  # the protocol's first version has no such keyword
        return exporter.__dlpack__()


def _open(capsule: object) -> tuple[_Tensor, int]:
    name = ctypes.PYFUNCTYPE(ctypes.c_char_p, ctypes.py_object)(("PyCapsule_GetName", ctypes.pythonapi))(capsule)
    pointer_of = ctypes.PYFUNCTYPE(ctypes.c_void_p, ctypes.py_object, ctypes.c_char_p)
    address = pointer_of(("PyCapsule_GetPointer", ctypes.pythonapi))(capsule, name)
    if name == b"dltensor":
        return _Tensor.from_address(address), 0
    versioned = _Versioned.from_address(address)
    return versioned.tensor, versioned.flags
