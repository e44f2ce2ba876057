"""Compiled code in the user's cache. Looking there is quick, as it needs nothing of LLVM."""

import hashlib
import os
import pickle
from contextlib import suppress
from functools import cache, lru_cache
from pathlib import Path
from typing import Any

import numpy as np

from wavecheck import backends
from wavecheck.backends.cache import Cache, default_folder


@cache
def _own_build() -> bytes:
    """It knows wavecheck's files as Python does, by their size and time. Reading them would take too long."""
    found: list[object] = [np.__version__]
    for folder, subfolders, names in os.walk(backends.__path__[0]):
        subfolders[:] = sorted(set(subfolders) - {"__pycache__"})
        statuses = ((name, os.stat(os.path.join(folder, name))) for name in sorted(names))
        found += [(name, status.st_size, status.st_mtime_ns) for name, status in statuses]
    return hashlib.sha256(repr(found).encode()).digest()


def _key(identity: bytes) -> str:
    return hashlib.sha256(_own_build() + identity).hexdigest()


def get(identity: bytes) -> Any:
    """None for a miss."""
    with suppress(KeyError):
        return _read(default_folder("native"), _key(identity))
    return None


@lru_cache(maxsize=32)
def _read(folder: Path | None, key: str) -> Any:
    """A miss raises, and so is not remembered."""
    if folder and isinstance(stored := Cache(folder).get(key), str):
        return pickle.loads(bytes.fromhex(stored))
    raise KeyError(key)


def put(identity: bytes, value: object) -> None:
    if folder := default_folder("native"):
        Cache(folder).put(_key(identity), pickle.dumps(value).hex())
        _read.cache_clear()
