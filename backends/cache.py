"""A bounded store of JSON values on disk. Whatever goes wrong with it is a miss, and never an error."""

import contextlib
import json
import os
import zlib
from pathlib import Path
from typing import Any

SIZE_LIMIT = 256 << 20  # bytes
_FOLDERS = 256  # each keeps to its share of the limit, so that a write looks at one alone
_BLOCK = 4096  # what the smallest file takes on disk


def default_folder(name: str = "verdicts") -> Path | None:
    """None for a user who has no home."""
    bases = (os.environ.get("XDG_CACHE_HOME", ""), os.path.expanduser("~/.cache"))
    return next((Path(base, "wavecheck", name) for base in bases if os.path.isabs(base)), None)


class Cache:
    """Keys are hexadecimal digests. An entry appears whole or not at all, and those unused for longest go first."""

    def __init__(self, folder: Path, size_limit: int = SIZE_LIMIT) -> None:
        self.folder, self.size_limit = folder, size_limit

    def get(self, key: str) -> Any:
        """None for a miss."""
        path = self._path(key)
        try:
            stored_key, value = json.loads(zlib.decompress(path.read_bytes()))  # which checks a sum
        except (OSError, zlib.error, ValueError, TypeError):
            return None
        with contextlib.suppress(OSError):
            os.utime(path)
        return value if stored_key == key else None

    def put(self, key: str, value: Any) -> None:
        path = self._path(key)
        draft = path.with_name(f"{os.urandom(8).hex()}.tmp")
        with contextlib.suppress(OSError):
            path.parent.mkdir(parents=True, exist_ok=True)
            draft.write_bytes(zlib.compress(json.dumps([key, value]).encode()))
            draft.replace(path)
            self._trim(path.parent)

    def _path(self, key: str) -> Path:
        return self.folder / key[:2] / key[2:]

    def _trim(self, folder: Path) -> None:
        """Drafts that a killed run left behind go in the same way."""
        room = self.size_limit // _FOLDERS
        entries = [(entry.stat(), entry.path) for entry in os.scandir(folder)]
        for status, path in sorted(entries, key=lambda entry: -entry[0].st_mtime_ns):
            room -= max(status.st_size, _BLOCK)
            if room < 0:
                os.unlink(path)
