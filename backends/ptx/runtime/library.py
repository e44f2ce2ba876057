"""The functions that the CUDA driver supplies: `vprintf`, `__assertfail`, `malloc` and `free`."""

from collections.abc import Callable, Iterator, Sequence
from typing import NoReturn

import numpy as np

from wavecheck.backends.errors import Unsupported
from wavecheck.backends.integers import align_up
from wavecheck.backends.ptx.machine.access import MemoryOperation
from wavecheck.backends.ptx.machine.code import Words
from wavecheck.backends.ptx.machine.lanes import ActiveMask, LaneLayout
from wavecheck.backends.ptx.machine.spaces import GENERIC, WINDOWS
from wavecheck.backends.ptx.machine.thread_set import ThreadSet
from wavecheck.backends.ptx.syntax.model import Function, Module
from wavecheck.backends.ptx.types import Value, join, split
from wavecheck.backends.simt.buffers import Buffers
from wavecheck.backends.simt.faults import FaultKind
from wavecheck.backends.simt.garbage import garbage_bytes
from wavecheck.backends.simt.masks import Array
from wavecheck.backends.simt.memory import AccessKind
from wavecheck.backends.simt.printf import Conversion, assertion_message, split_format

HEAP_SIZE = 8 << 20  # as in CUDA
_HEAP_START = {32: WINDOWS[32].bases["shared"] - (1 << 28), 64: 0x6900_0000_0000}
_HEAP_GAP = 256


class Library:
    def __init__(self, module: Module, memory: Buffers, console: Callable[[bytes], object]) -> None:
        self._source, address_bits = module.source, module.address_bits
        self._memory, self._console, self._address_size = memory, console, address_bits // 8
        self._heap_end, self._heap_used = _HEAP_START[address_bits], 0
        self._allocations: dict[int, int] = {}  # sizes, by address
        self._functions: dict[tuple[str, int], Callable[..., Value]] = {
            ("vprintf", 2): self._print,
            ("__assertfail", 5): self._fail,
            ("malloc", 1): self._allocate,
            ("free", 1): self._free,
        }

    def call(self, threads: ThreadSet, callee: Function | int, arguments: Words) -> Words:
        function = self._functions.get((callee.name, len(arguments))) if isinstance(callee, Function) else None
        if function is None or not all(len(words) in (1, 2) for words in arguments):
            self._refuse(threads, callee)
        active = threads.active
        values = [active.listed(join(*words)).astype(np.uint64).reshape(active.exact.shape) for words in arguments]
        result = function(_Reader(threads, active.exact), *values)
        return [] if result is None else [split(active.widen(result.reshape(active.exact.shape)), result.itemsize // 4)]

    def _refuse(self, threads: ThreadSet, callee: Function | int) -> NoReturn:
        if isinstance(callee, int):
            raise threads.active.exact.fault(FaultKind.ILLEGAL, f"call to address {callee:#x}, where no function is")
        call = threads.block.end.instruction
        raise Unsupported(
            f"'{callee.name}' is called, and the file does not define it", self._source.place(call.at) if call else None
        )

    def _print(self, reader: "_Reader", formats: Array, buffers: Array) -> Array:
        templates = np.array(reader.strings(formats, np.ones(formats.shape, bool)), object)
        texts, counts = templates.copy(), np.zeros(len(templates), np.uint32)
        for template in dict.fromkeys(templates):
            users = np.array([each == template for each in templates])
            columns = list(self._pieces(reader, template, buffers, users.reshape(formats.shape)))
            for row, thread in enumerate(np.flatnonzero(users)):
                texts[thread] = b"".join(column[row] for column in columns)
            counts[users] = sum(isinstance(each, Conversion) for each in split_format(template, self._address_size))
        self._console(b"".join(texts))
        return counts

    def _pieces(self, reader: "_Reader", template: bytes, buffers: Array, users: Array) -> Iterator[Sequence[bytes]]:
        """Each piece of the text, for each of the threads that use the template."""
        count, offset = int(users.sum()), 0
        for piece in split_format(template, self._address_size):
            if isinstance(piece, bytes):
                yield [piece] * count
                continue
            offset = align_up(offset, max(piece.size, 4))
            values, offset = reader.load(buffers + np.uint64(offset), piece.size, users), offset + max(piece.size, 4)
            items = reader.strings(values.astype(np.uint64), users) if piece.letter == b"s" else values[users].tolist()
            yield list(map(piece.format, items))

    def _fail(self, reader: "_Reader", condition: Array, file: Array, line: Array, *_: Array) -> None:
        first = np.arange(line.size).reshape(line.shape) == 0
        text, path = (reader.strings(each, first)[0] for each in (condition, file))
        raise reader.lanes.fault(FaultKind.TRAP, assertion_message(text, path, int(line.flat[0])))

    def _allocate(self, reader: "_Reader", sizes: Array) -> Array:
        addresses = np.zeros(sizes.size, f"u{self._address_size}")
        for index, size in enumerate(sizes.ravel().tolist()):
            if self._heap_used + size <= HEAP_SIZE and self._heap_end + size < 1 << 8 * self._address_size:
                data = garbage_bytes(reader.threads.batch.seed, len(self._allocations), size)
                addresses[index] = self._memory.add("a block from malloc", data, self._heap_end)
                self._allocations[self._heap_end] = size
                self._heap_end, self._heap_used = (
                    align_up(self._heap_end + size + _HEAP_GAP, _HEAP_GAP),
                    self._heap_used + size,
                )
        return addresses

    def _free(self, reader: "_Reader", addresses: Array) -> None:
        for index, address in enumerate(addresses.ravel().tolist()):
            if address in self._allocations:
                self._heap_used -= self._allocations.pop(address)
                self._memory.remove(address)
            elif address:
                raise reader.lanes.fault(FaultKind.BOUNDS, f"free of {address:#x}, which is not allocated", index)


class _Reader:
    """Reads at generic addresses. Arrays have the shape of `lanes`."""

    def __init__(self, threads: ThreadSet, lanes: LaneLayout) -> None:
        self.threads, self.lanes = threads, lanes

    def load(self, addresses: Array, size: int, wanted: Array) -> Array:
        (values,) = self.threads.batch.spaces.perform(
            MemoryOperation(AccessKind.LOAD, GENERIC, size), ActiveMask(self.lanes, wanted), addresses
        )
        return np.broadcast_to(values, wanted.shape)

    def strings(self, addresses: Array, wanted: Array) -> list[bytes]:
        """One for each thread that is wanted."""
        columns, unfinished = list[Array](), wanted
        while unfinished.any():
            characters = self.load(addresses + len(columns), 1, unfinished) * unfinished
            columns.append(characters[wanted])
            unfinished = characters != 0
        return [row.tobytes().partition(b"\0")[0] for row in np.stack(columns, axis=1)]
