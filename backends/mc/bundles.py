"""Opens clang's offload bundles, which hold one code object for each processor."""

import struct
import zlib
from collections.abc import Iterator
from typing import NamedTuple

from wavecheck.backends.errors import InputError, Place, Unsupported
from wavecheck.backends.mc.limits import MAX_OBJECT_BYTES
from wavecheck.backends.mc.objects import COMPRESSED_BUNDLE_MAGIC, OFFLOAD_BUNDLE_MAGIC

FAT_BINARY_SECTION = ".hip_fatbin"  # where a host's object or program keeps its bundles

_ENTRY = struct.Struct("<3Q")  # offset, size, length of the name
# By version: the magic, the version and the method; the sizes, of which the last is the bundle's own; a hash.
_COMPRESSED_HEADERS = {1: struct.Struct("<8xI8x"), 2: struct.Struct("<8x2I8x"), 3: struct.Struct("<8x2Q8x")}
_ZLIB, _ZSTD = 0, 1


class BundleEntry(NamedTuple):
    name: str  # as in `hipv4-amdgcn-amd-amdhsa--gfx942:xnack-`
    data: bytes


def bundle_entries(data: bytes, path: str) -> list[BundleEntry]:
    """The entries that are not empty, of one bundle or of several in a row."""
    entries: list[BundleEntry] = []
    try:
        while data := data.lstrip(b"\0"):
            if data.startswith(COMPRESSED_BUNDLE_MAGIC):
                bundle, size = _decompress(data, path)
                _read_plain(bundle, entries)
            else:
                size = _read_plain(data, entries)
            if sum(len(entry.data) for entry in entries) > MAX_OBJECT_BYTES:
                raise InputError(f"the offload bundles are past the limit of {MAX_OBJECT_BYTES} bytes", Place(path))
            data = data[size:]
    except (struct.error, ValueError, OverflowError, zlib.error):
        raise InputError("truncated or malformed offload bundle", Place(path)) from None
    return entries


def _read_plain(data: bytes, entries: list[BundleEntry]) -> int:
    """Add a bundle's entries, and return its size."""
    end, total = len(OFFLOAD_BUNDLE_MAGIC) + 8, 0
    for name, offset, size, table_end in _table(data):
        end, total = max(end, table_end, offset + size), total + size
        if max(end, total) > len(data):
            raise ValueError
        if size:
            entries.append(BundleEntry(name, data[offset : offset + size]))
    return end


def _table(data: bytes) -> Iterator[tuple[str, int, int, int]]:
    if not data.startswith(OFFLOAD_BUNDLE_MAGIC):
        raise ValueError
    (count,), position = struct.unpack_from("<Q", data, len(OFFLOAD_BUNDLE_MAGIC)), len(OFFLOAD_BUNDLE_MAGIC) + 8
    for _ in range(count):
        offset, size, length = _ENTRY.unpack_from(data, position)
        position += _ENTRY.size + length
        yield data[position - length : position].decode(errors="replace"), offset, size, position


def _decompress(data: bytes, path: str) -> tuple[bytes, int]:
    """The plain bundle, and the size of the compressed one."""
    version, method = struct.unpack_from("<2H", data, len(COMPRESSED_BUNDLE_MAGIC))
    if version not in _COMPRESSED_HEADERS or method not in (_ZLIB, _ZSTD):
        raise Unsupported(f"compressed bundles of version {version}, method {method} are not supported", Place(path))
    header = _COMPRESSED_HEADERS[version]
    *stated, plain_size = header.unpack_from(data)
    size = stated[0] if stated else len(data)
    if plain_size > MAX_OBJECT_BYTES:
        raise InputError(f"the offload bundle is past the limit of {MAX_OBJECT_BYTES} bytes", Place(path))
    packed = data[header.size : size]
    bundle = zlib.decompressobj().decompress(packed, plain_size + 1) if method == _ZLIB else _unzstd(packed, plain_size)
    if len(bundle) != plain_size or size < header.size:
        raise ValueError
    return bundle, size


def _unzstd(packed: bytes, size: int) -> bytes:
    import zstandard

    try:
        return zstandard.ZstdDecompressor(max_window_size=1 << 31).stream_reader(packed).read(size + 1)
    except zstandard.ZstdError as error:
        raise ValueError from error
