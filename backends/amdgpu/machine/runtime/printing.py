"""HIP's `printf` and `assert`. Each thread sends the host a message in pieces: a stream, a format and its arguments.

Code that was linked with ROCm's device library does so through the hostcall buffer (its ockl/src/hostcall_impl.cl and
services.cl). Other code calls that library's functions, which we then stand in for.
"""

import itertools
from collections.abc import Callable

import numpy as np

from wavecheck.backends.amdgpu.machine import layout
from wavecheck.backends.amdgpu.machine.checkers import Checker
from wavecheck.backends.amdgpu.machine.code import Step
from wavecheck.backends.amdgpu.machine.registers import VGPR
from wavecheck.backends.amdgpu.machine.wave_set import Jump, WaveSet
from wavecheck.backends.errors import Unsupported
from wavecheck.backends.simt.buffers import Buffers
from wavecheck.backends.simt.faults import Fault, FaultKind
from wavecheck.backends.simt.memory import expand
from wavecheck.backends.simt.printf import assertion_message, split_format

_STANDARD_ERROR = 1
_RETURN_ADDRESS = 30
_LONGEST_STRING = 1 << 16

_PRINTF_SERVICE = 2
_BEGINS, _ENDS, _LENGTH_SHIFT, _ID_SHIFT = 1, 2, 5, 8  # in the first word of a piece
_HEADER = np.dtype([("next", "u8"), ("lanes", "u8"), ("service", "u4"), ("is_ready", "u4")])
_FREE, _READY = 3, 4  # words of the buffer that hold the tops of its two stacks
HOSTCALL_ADDRESSES = range(0x4300_0000_0000, 0x4400_0000_0000)


class Messages:
    def __init__(self, console: Callable[[bytes], object]) -> None:
        self._console, self._ids = console, itertools.count(1)
        self._open: dict[int, bytearray] = {}
        self.errors: list[bytes] = []  # held back, as a trap may follow that they explain

    def begin(self, stream: bytes = b"") -> int:
        number = next(self._ids)
        self._open[number] = bytearray(stream)
        return number

    def append(self, number: int, data: bytes, is_last: bool) -> int:
        """The result is the number again, or at the end the length of the text."""
        if number not in self._open:
            raise Fault(FaultKind.ILLEGAL, "printf goes on with a message that was not begun")
        self._open[number] += data + bytes(-len(data) % 8)
        if not is_last:
            return number
        message = bytes(self._open.pop(number))
        text = _format(message[8:])
        (self.errors.append if message[:1] == bytes([_STANDARD_ERROR]) else self._console)(text)
        return len(text)

    def flush(self) -> None:
        for text in self.errors:
            self._console(text)


def _format(data: bytes) -> bytes:
    def take(is_string: bool) -> bytes:
        nonlocal data
        taken = data.partition(b"\0")[0] if is_string else data[:8]
        data = data[len(taken) // 8 * 8 + 8 * is_string :]
        return taken

    def piece(letter: bytes) -> int | bytes:
        return take(True) if letter == b"s" else int.from_bytes(take(False), "little")

    return b"".join(
        each if isinstance(each, bytes) else each.format(piece(each.letter)) for each in split_format(take(True), 8)
    )


class Hostcalls(Checker):
    """Plays the host's part: it answers each packet as soon as a wave has put it on the ready stack."""

    def __init__(self, memory: Buffers, messages: Messages, waves: int) -> None:
        self._messages, count = messages, 1 << max(waves - 1, 1).bit_length()
        self._headers, self._payloads = np.zeros(count, _HEADER), np.zeros((count, 64, 8), np.uint64)
        self._headers["next"][:-1] = np.arange(1, count) + count  # a tag above the index keeps each from being null
        self._buffer, doorbell = np.zeros(6, np.uint64), np.zeros(8, np.uint64)
        parts = (self._buffer, self._headers, self._payloads, doorbell)
        starts = HOSTCALL_ADDRESSES[:: 1 << 32]
        addresses = [memory.add("the hostcall buffer", part, start) for part, start in zip(parts, starts, strict=False)]
        self._buffer[:] = *addresses[1:], count, 0, count - 1

    def executed(self, step: Step, waves: WaveSet) -> None:
        if not step.usage.polls:
            return
        packets, pointer, self._buffer[_READY] = list[int](), int(self._buffer[_READY]), 0
        while pointer and len(packets) < len(self._headers):
            packets.append(pointer % len(self._headers))
            pointer = int(self._headers["next"][packets[-1]])
        for index in reversed(packets):
            _, lanes, service, _ = self._headers[index].item()
            if service != _PRINTF_SERVICE:
                raise Unsupported(
                    f"host service {service}: of the device runtime, only printf and assert are supported"
                )
            for lane in (lane for lane in range(64) if lanes >> lane & 1):
                self._payloads[index, lane, 0] = self._serve(self._payloads[index, lane].tobytes())
            self._headers["is_ready"][index] = 0

    def _serve(self, piece: bytes) -> int:
        first = int.from_bytes(piece[:8], "little")
        number = self._messages.begin() if first & _BEGINS else first >> _ID_SHIFT
        result = self._messages.append(number, piece[8:][: 8 * (first >> _LENGTH_SHIFT & 7)], bool(first & _ENDS))
        return result if first & _ENDS else result << _ID_SHIFT | first & (1 << _ID_SHIFT) - 1 - _BEGINS


class _Caller:
    """One lane that calls the device library."""

    def __init__(self, waves: WaveSet, row: int, lane: int) -> None:
        self._waves, self.row, self.lane = waves, row, lane

    def argument(self, first: int, dwords: int = 2) -> int:
        registers = (self._waves.registers[VGPR + first + index] for index in range(dwords))
        words = (each.item(self.row % each.shape[0], self.lane % each.shape[1]) for each in registers)
        return sum(word << 32 * index for index, word in enumerate(words))

    def string(self, first: int, limit: int = _LONGEST_STRING) -> bytes:
        """At a flat pointer."""
        waves, batch, address, text = self._waves, self._waves.batch, self.argument(first), bytearray()
        wave = int(waves.numbers[self.row, 0])
        memory, owner, start = {
            layout.SHARED_APERTURE >> 32: (batch.lds, batch.group_of_wave[wave], address & 0xFFFF_FFFF),
            layout.PRIVATE_APERTURE >> 32: (batch.scratch, wave * waves.shape[1] + self.lane, address & 0xFFFF_FFFF),
        }.get(address >> 32, (batch.memory, 0, address))
        try:
            while address and len(text) < limit and not text.endswith(b"\0"):
                text += memory.load(np.array([owner]), np.array([start + len(text)], np.uint64), 1)[0].tobytes()
        except Fault as fault:
            raise Fault(fault.kind, fault.message, self.row, self.lane) from None
        return bytes(text.rstrip(b"\0"))


def _append_arguments(messages: Messages, caller: _Caller) -> int:
    data = caller.argument(3, 2 * min(caller.argument(2, 1), 7)).to_bytes(8 * min(caller.argument(2, 1), 7), "little")
    return messages.append(caller.argument(0), data, bool(caller.argument(17, 1)))


def _append_string(messages: Messages, caller: _Caller) -> int:
    text = caller.string(2, min(caller.argument(4), _LONGEST_STRING))
    return messages.append(caller.argument(0), text + b"\0", bool(caller.argument(6, 1)))


def _fail(messages: Messages, caller: _Caller) -> int:
    message = assertion_message(caller.string(0), caller.string(2), caller.argument(4, 1))
    raise Fault(FaultKind.TRAP, message, caller.row, caller.lane)


LIBRARY: dict[str, Callable[[Messages, _Caller], int]] = {
    **dict.fromkeys(("__ockl_printf_begin", "__ockl_fprintf_stdout_begin"), lambda sink, _: sink.begin(bytes(8))),
    "__ockl_fprintf_stderr_begin": lambda sink, _: sink.begin(_STANDARD_ERROR.to_bytes(8, "little")),
    **dict.fromkeys(("__ockl_printf_append_args", "__ockl_fprintf_append_args"), _append_arguments),
    **dict.fromkeys(("__ockl_printf_append_string_n", "__ockl_fprintf_append_string_n"), _append_string),
    "__assert_fail": _fail,
}


def call_library(name: str, messages: Messages, waves: WaveSet) -> Jump:
    waves.wait()
    results, back = np.zeros(waves.shape, np.uint64), waves.read_pair(_RETURN_ADDRESS)
    try:
        for row, lane in np.argwhere(expand(waves.lanes.active, waves.shape)).tolist():
            results[row, lane] = LIBRARY[name](messages, _Caller(waves, row, lane))
    except Fault as fault:
        waves.pc = back.item((fault.index or 0) % len(back)) - 4  # the call is to blame
        raise
    waves.write_active(VGPR, results)
    return back
