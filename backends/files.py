"""Reading users' files and writing results. The path `-` means standard input or output."""

import os
import sys
from pathlib import Path

from wavecheck.backends.errors import InputError, Place

AnyPath = str | os.PathLike[str]


def display_name(path: AnyPath) -> str:
    return "<stdin>" if path == "-" else os.fspath(path)


def read_bytes(path: AnyPath) -> bytes:
    try:
        return sys.stdin.buffer.read() if path == "-" else Path(path).read_bytes()
    except OSError as error:
        raise InputError(f"cannot read file: {error.strerror}", Place(display_name(path))) from None


def decode_text(data: bytes) -> str:
    """Text with no BOM and with LF line ends. Bytes that are not UTF-8 survive `encode_text`."""
    return data.decode("utf-8-sig", "surrogateescape").replace("\r\n", "\n")


def encode_text(text: str) -> bytes:
    return text.encode("utf-8", "surrogateescape")


def read_text(path: AnyPath) -> str:
    return decode_text(read_bytes(path))


def write_output(path: AnyPath, content: bytes | str) -> None:
    """Write all of the content or none of it. An existing file keeps its mode, and a link its target."""
    data = encode_text(content) if isinstance(content, str) else content
    if path == "-":
        sys.stdout.flush()
        sys.stdout.buffer.write(data)
        return
    try:
        if os.path.exists(path) and not os.path.isfile(path):  # a device or a pipe cannot be replaced
            Path(path).write_bytes(data)
        else:
            _replace(Path(path).resolve(), data)
    except OSError as error:
        raise InputError(f"cannot write file: {error.strerror}", Place(os.fspath(path))) from None


def _replace(target: Path, data: bytes) -> None:
    draft = target.with_name(f".{os.urandom(8).hex()}.tmp")
    try:
        with draft.open("xb") as file:
            if target.exists():
                draft.chmod(target.stat().st_mode)
            file.write(data)
        draft.replace(target)
    finally:
        draft.unlink(missing_ok=True)
