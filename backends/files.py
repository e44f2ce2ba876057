"""Reading users' files and writing results. The path `-` means standard input or output."""

import codecs
import contextlib
import errno
import os
import re
import sys
from collections.abc import Iterable
from pathlib import Path

from wavecheck.backends.errors import InputError, Place

AnyPath = str | os.PathLike[str]

_STANDARD_STREAMS = {"/dev/stdout": "/dev/fd/1", "/dev/stderr": "/dev/fd/2"}


def display_name(path: AnyPath) -> str:
    return "<stdin>" if path == "-" else os.fspath(path)


def read_bytes(path: AnyPath) -> bytes:
    try:
        return sys.stdin.buffer.read() if path == "-" else Path(path).read_bytes()
    except OSError as error:
        raise InputError(f"cannot read file: {error.strerror}", Place(display_name(path))) from None


def decode_text(data: bytes, path: str = "") -> str:
    """Text with no BOM and with LF line ends. Bytes that are not UTF-8 survive `encode_text`."""
    if data.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
        raise InputError("the file is UTF-16: save it as UTF-8", Place(path) if path else None)
    return data.decode("utf-8-sig", "surrogateescape").replace("\r\n" if b"\n" in data else "\r", "\n")


def encode_text(text: str) -> bytes:
    return text.encode("utf-8", "surrogateescape")


def read_text(path: AnyPath) -> str:
    return decode_text(read_bytes(path), display_name(path))


def refuse_to_overwrite(inputs: Iterable[AnyPath], output: AnyPath, flag: str) -> None:
    """Under any name. An input of `-` is the file that standard input was redirected from, if there is one."""
    if output == "-" or not os.path.isfile(output):
        return
    for path in inputs:
        with contextlib.suppress(OSError):
            if os.path.samestat(os.stat(0 if path == "-" else path), os.stat(output)):
                raise InputError(f"{flag} would overwrite this input", Place(os.fspath(output)))


def write_output(path: AnyPath, content: bytes | str) -> None:
    """Write all of the content or none of it. An existing file keeps its mode and owner, and a link its target."""
    data = encode_text(content) if isinstance(content, str) else content
    if path == "-":
        sys.stdout.flush()
        sys.stdout.buffer.write(data)
        return
    try:
        if (descriptor := _descriptor(path)) is not None:
            sys.stdout.flush()
            with open(descriptor, "wb", closefd=False) as stream:
                stream.write(data)
        elif is_stream(path):
            Path(path).write_bytes(data)
        else:
            _replace(Path(os.path.realpath(path)), data)
    except BrokenPipeError:
        raise
    except OSError as error:
        raise InputError(f"cannot write file: {error.strerror}", Place(os.fspath(path))) from None


def discard_output(path: AnyPath) -> None:
    """Remove what an earlier run left, so that a run that fails leaves nothing stale. Refuses what is not writable."""
    if is_stream(path) and not os.path.isdir(path):
        return
    write_output(path, b"")
    target = Path(os.path.realpath(path))
    if target.stat().st_nlink == 1 and os.access(target.parent, os.W_OK):
        target.unlink()


def is_stream(path: AnyPath) -> bool:
    """A device, a pipe or an open stream, which is written to and never replaced."""
    return path == "-" or _descriptor(path) is not None or (os.path.exists(path) and not os.path.isfile(path))


def _descriptor(path: AnyPath) -> int | None:
    """The open stream that a path such as /dev/stdout names. It may lead to a file, which is not ours to replace."""
    name = os.path.abspath(path)
    found = re.fullmatch(r"/(?:dev|proc/self)/fd/(\d+)", _STANDARD_STREAMS.get(name, name))
    return int(found[1]) if found else None


def _replace(target: Path, data: bytes) -> None:
    old = target.stat() if target.exists() else None
    if old and not (old.st_mode & 0o222 and os.access(target, os.W_OK)):  # a rename would not ask
        raise PermissionError(errno.EACCES, os.strerror(errno.EACCES))
    if old and (old.st_nlink > 1 or not os.access(target.parent, os.W_OK)):  # a rename would part links, or fail
        target.write_bytes(data)
        return
    draft = target.with_name(f".{os.urandom(8).hex()}.tmp")
    try:
        with draft.open("xb") as file:
            if old:
                with contextlib.suppress(PermissionError):  # only root may give a file away
                    os.chown(draft, old.st_uid, old.st_gid)
                draft.chmod(old.st_mode)
            file.write(data)
        draft.replace(target)
    finally:
        draft.unlink(missing_ok=True)
