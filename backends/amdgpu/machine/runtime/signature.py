"""A kernel's parameters, and the kernarg segment that carries its arguments."""

import re
from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from wavecheck.backends.errors import InputError
from wavecheck.backends.integers import align_up
from wavecheck.backends.simt.masks import Array
from wavecheck.backends.simt.program import Argument, Local, describe_argument, scalar_bytes

BUFFER, LOCAL, VALUE = "global_buffer", "dynamic_shared_pointer", "by_value"
MAX_KERNARG_BYTES = 1 << 20

_FLOAT_TYPE = re.compile(r"(?:half|float|double)\d*")
_INTEGER_TYPE = re.compile(r"u?(?:char|short|int|long)\d*")
# Arrays that NumPy made with its default type, given for pointers to something narrower.
_TOO_WIDE = {"float64": re.compile(r"(?:half|float)\d*\*"), "int64": re.compile(r"u?(?:short|int)\d*\*")}


class Parameter(NamedTuple):
    kind: str  # the metadata's `.value_kind`
    offset: int
    size: int
    name: str = ""
    type_name: str = ""
    alignment: int = 1  # of what a pointer into LDS points at

    def __str__(self) -> str:
        plain = {BUFFER: "buffer", LOCAL: "local", VALUE: f"{self.size}-byte value"}.get(self.kind, self.kind)
        typed = f"{'local ' * (self.kind == LOCAL)}{self.type_name}" if self.type_name else plain
        return f"{typed} {self.name}".rstrip()


class Signature(NamedTuple):
    kernel: str
    explicit: list[Parameter]
    hidden: list[Parameter] | None  # None if no metadata says where they are

    def __str__(self) -> str:
        return f"{self.kernel}({', '.join(map(str, self.explicit))})"

    @property
    def size(self) -> int:
        return max((each.offset + each.size for each in (*self.explicit, *(self.hidden or ()))), default=0)

    def refuse(self, complaint: str) -> InputError:
        return InputError(f"{complaint}\n  the kernel is {self}")

    def check(self, args: Sequence[Argument]) -> None:
        if len(args) != len(self.explicit):
            raise self.refuse(
                f"the kernel takes {len(self.explicit)} argument{'s' * (len(self.explicit) != 1)}, not {len(args)}"
            )
        for index, (parameter, argument) in enumerate(zip(self.explicit, args, strict=True)):
            if not _fits(parameter, argument):
                raise self.refuse(
                    f"argument {index} is {describe_argument(argument)}, which does not fit `{parameter}`"
                )

    def pack(
        self, args: Sequence[Argument], map_buffer: Callable[[str, Array], int], lds_size: int
    ) -> tuple[bytearray, int]:
        """The explicit arguments in place, and the size of LDS once each `Local` has its part."""
        segment = bytearray(self.size)
        for index, (parameter, argument) in enumerate(zip(self.explicit, args, strict=True)):
            if isinstance(argument, np.ndarray):
                argument = map_buffer(f"argument {index}" + f" ({parameter.name})" * bool(parameter.name), argument)
            elif isinstance(argument, Local):
                start = align_up(lds_size, parameter.alignment)
                lds_size, argument = start + argument.size, start
            segment[parameter.offset : parameter.offset + parameter.size] = _value_bytes(parameter, argument) or b""
        return segment, lds_size


def stated_signature(kernel: str, metadata: Mapping[str, Any]) -> Signature:
    try:
        parameters = [_parameter(each) for each in metadata.get(".args", ())]
    except (LookupError, TypeError, ValueError, AttributeError):
        raise InputError(f"the metadata of kernel {kernel} has a malformed .args") from None
    hidden = [each for each in parameters if each.kind.startswith("hidden_")]
    return Signature(kernel, [each for each in parameters if each not in hidden], hidden)


def _parameter(entry: Mapping[str, Any]) -> Parameter:
    offset, size, alignment = int(entry[".offset"]), int(entry[".size"]), int(entry.get(".pointee_align", 1))
    if not (0 <= offset < offset + size <= MAX_KERNARG_BYTES and alignment > 0):
        raise ValueError(entry)
    name, type_name = str(entry.get(".name", "")), str(entry.get(".type_name", ""))
    kind = str(entry[".value_kind"])
    kind = VALUE if kind == BUFFER and size != 8 else kind  # a pointer into scratch or GDS is just a number
    # For a pointer with no stated alignment, IR may still access it as any type.
    return Parameter(kind, offset, size, name, type_name, max(alignment, 16))


def implied_signature(kernel: str, args: Sequence[Argument], start: int = 0) -> Signature:
    """With no metadata, each argument has its natural size and alignment, and a Python number 4 bytes."""
    parameters, offset = [], 0
    for argument in args:
        kind = BUFFER if isinstance(argument, np.ndarray) else LOCAL if isinstance(argument, Local) else VALUE
        size = (
            8 if kind == BUFFER else len(argument) if isinstance(argument, bytes) else getattr(argument, "itemsize", 4)
        )
        offset = align_up(offset, min(size & -size, 16) or 1)
        parameters.append(Parameter(kind, start + offset, size, alignment=16))
        offset += size
    return Signature(kernel, parameters, None)


def _fits(parameter: Parameter, argument: Argument) -> bool:
    if isinstance(argument, np.ndarray):
        too_wide = _TOO_WIDE.get(argument.dtype.name)
        return parameter.kind == BUFFER and not (too_wide and too_wide.fullmatch(parameter.type_name))
    if isinstance(argument, Local):
        return parameter.kind == LOCAL and parameter.size == 4 and 0 <= argument.size < 1 << 31
    if parameter.kind != VALUE:
        return parameter.kind == BUFFER and isinstance(argument, int | np.uint64) and argument == 0  # a null pointer
    return _value_bytes(parameter, argument) is not None


def _value_bytes(parameter: Parameter, argument: Argument) -> bytes | None:
    if _FLOAT_TYPE.fullmatch(parameter.type_name):
        if isinstance(argument, np.integer):
            return None
        argument = float(argument) if isinstance(argument, int) else argument
    elif _INTEGER_TYPE.fullmatch(parameter.type_name) and isinstance(argument, float | np.floating):
        return None
    return scalar_bytes(argument, parameter.size)
