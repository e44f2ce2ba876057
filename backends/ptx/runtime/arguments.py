"""Checks a launch's arguments against the kernel's parameters, and turns them into bytes."""

from collections.abc import Sequence

import numpy as np

from wavecheck.backends.errors import InputError
from wavecheck.backends.integers import align_up
from wavecheck.backends.ptx.machine.spaces import GENERIC, SHARED, WINDOWS
from wavecheck.backends.ptx.syntax.model import Function, Variable
from wavecheck.backends.simt.buffers import Buffers
from wavecheck.backends.simt.program import Argument, Local, describe_argument, scalar_bytes

_LOCAL_ALIGNMENT = 16


def _declaration(parameter: Variable) -> str:
    pointer = f" .ptr .{parameter.pointee_space}".removesuffix(f" .{GENERIC}") * bool(parameter.pointee_space)
    return f"{parameter.type}{pointer} {parameter.name}" + f"[{parameter.count}]" * (parameter.count != 1)


def _refusal(kernel: Function, complaint: str) -> InputError:
    return InputError(f"{complaint}\n  the kernel is {kernel.name}({', '.join(map(_declaration, kernel.parameters))})")


def _holds_address(parameter: Variable, size: int) -> bool:
    return parameter.type.is_integer and parameter.size in (size, 8)


def _value(parameter: Variable, argument: Argument) -> bytes | None:
    if parameter.pointee_space and not (isinstance(argument, int | np.integer) and argument == 0):  # a null pointer
        return None
    if parameter.type.kind == "f":
        if isinstance(argument, np.integer):
            return None
        argument = float(argument) if isinstance(argument, int) and abs(argument) < 1 << 64 else argument
    elif parameter.type.kind in "us" and isinstance(argument, float | np.floating):
        return None
    return scalar_bytes(argument, parameter.size)


def pack(
    kernel: Function, args: Sequence[Argument], memory: Buffers, address_bits: int, shared_size: int
) -> tuple[list[bytes], int]:
    """The bytes of each parameter, and the size of shared memory once each `Local` has its part."""
    if len(args) != (count := len(kernel.parameters)):
        raise _refusal(kernel, f"the kernel takes {count} argument{'s' * (count != 1)}, not {len(args)}")
    packed = []
    for index, (parameter, argument) in enumerate(zip(kernel.parameters, args, strict=True)):
        data, space = None, parameter.pointee_space
        if isinstance(argument, np.ndarray):
            if _holds_address(parameter, address_bits // 8) and space != SHARED:
                address = memory.address_of(f"argument {index}", argument)
                if address + argument.nbytes > WINDOWS[32].bases[SHARED] and address_bits == 32:
                    raise InputError("the buffers do not fit in 32-bit addresses")
                data = scalar_bytes(address, parameter.size)
        elif isinstance(argument, Local):
            if _holds_address(parameter, 4) and space in ("", GENERIC, SHARED) and 0 <= argument.size < 1 << 31:
                start = align_up(shared_size, _LOCAL_ALIGNMENT)
                window = WINDOWS[address_bits].bases[SHARED] if space == GENERIC else 0
                data, shared_size = scalar_bytes(window + start, parameter.size), start + argument.size
        else:
            data = _value(parameter, argument)
        if data is None:
            complaint = (
                f"argument {index} is {describe_argument(argument)}, which does not fit `{_declaration(parameter)}`"
            )
            raise _refusal(kernel, complaint)
        packed.append(data)
    return packed, shared_size
