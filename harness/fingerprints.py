"""Digests that change whenever what they stand for does."""

import hashlib
import json
import os
import platform
from functools import cache
from pathlib import Path

from wavecheck import backends, harness

_LIBRARIES = ("bitwuzla", "llvmlite", "numpy")  # on whose results a verdict rests


def digest(*parts: object) -> str:
    """Of texts, bytes and what JSON can hold."""
    hasher = hashlib.sha256()
    for part in parts:
        text = part if isinstance(part, str | bytes) else json.dumps(part)
        data = text.encode(errors="surrogatepass") if isinstance(text, str) else text
        hasher.update(len(data).to_bytes(8, "little"))
        hasher.update(data)
    return hasher.hexdigest()


def digest_of_folders(*folders: Path) -> str:
    parts: list[object] = []
    for folder in folders:
        paths = (os.path.join(root, name) for root, _, names in os.walk(folder) for name in names)
        for path in sorted(each for each in paths if not each.endswith(".pyc") and os.path.isfile(each)):
            with open(path, "rb", buffering=0) as file:
                parts += [path.removeprefix(str(folder)), file.read()]
    return digest(*parts)


@cache
def own_source() -> str:
    return digest_of_folders(*(Path(package.__path__[0]) for package in (backends, harness)))


@cache
def own_code() -> str:
    """wavecheck's source and tables, with what they run on."""
    from importlib import metadata

    versions = [platform.machine(), *platform.python_version_tuple()[:2], *map(metadata.version, _LIBRARIES)]
    return digest(own_source(), versions)
