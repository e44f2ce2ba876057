"""IR from a file or a pipe, as text or as bitcode."""

from wavecheck.backends.files import AnyPath, decode_text, display_name, read_bytes

_MAGIC = (b"BC\xc0\xde", b"\xde\xc0\x17\x0b")  # bare, and in a wrapper


def is_bitcode(data: bytes) -> bool:
    return data.startswith(_MAGIC)


def decode_ir(data: bytes, path: str) -> str:
    """Bitcode has no lines, so messages count those that `llvm-dis` would write."""
    if not is_bitcode(data):
        return decode_text(data, path)
    from wavecheck.backends.ir.llvm import disassemble  # which loads LLVM

    return disassemble(data, path)


def read_ir(path: AnyPath) -> str:
    return decode_ir(read_bytes(path), display_name(path))
