"""Compiled code, as it is made and as the user's cache keeps it."""

import hashlib
import os
import pickle
from collections.abc import Callable
from functools import cache
from typing import NamedTuple, TypeVar

import numpy as np
from llvmlite import binding

from wavecheck import backends
from wavecheck.backends.cache import Cache, default_folder
from wavecheck.backends.ir.isolate import isolated
from wavecheck.backends.jit import host, logs, memory
from wavecheck.backends.jit.driver import driver
from wavecheck.backends.jit.function import module_text
from wavecheck.backends.jit.graph import Graph
from wavecheck.backends.jit.layout import CodeLayout
from wavecheck.backends.jit.translation import translate

Stored = TypeVar("Stored")


class ObjectCode(NamedTuple):
    objects: tuple[bytes, bytes]
    layout: CodeLayout


@cache
def _own_build() -> list[object]:
    """It knows wavecheck's files as Python does, by their size and time. Reading them would take too long."""
    found: list[object] = [np.__version__, binding.llvm_version_info]
    for folder, subfolders, names in os.walk(backends.__path__[0]):
        subfolders[:] = sorted(set(subfolders) - {"__pycache__"})
        statuses = ((name, os.stat(os.path.join(folder, name))) for name in sorted(names))
        found += [(name, status.st_size, status.st_mtime_ns) for name, status in statuses]
    return found


@cache
def _salt(target: host.Host) -> bytes:
    return hashlib.sha256(repr((_own_build(), target)).encode()).digest()


def _cached(identity: bytes, make: Callable[[], Stored] | None) -> Stored | None:
    key, folder = hashlib.sha256(_salt(host.this_host()) + identity).hexdigest(), default_folder("native")
    if folder and isinstance(stored := Cache(folder).get(key), str):
        found: Stored = pickle.loads(bytes.fromhex(stored))
        return found
    made = make() if make else None
    if folder and made:
        Cache(folder).put(key, pickle.dumps(made).hex())
    return made


def find(identity: bytes) -> ObjectCode | None:
    return _cached(identity, None)


def compile_kernel(identity: bytes, record: Callable[[bool], Graph]) -> ObjectCode | None:
    """`record` learns whether the host has halves. It runs in a child process, as LLVM does."""

    def make() -> ObjectCode:
        target = host.this_host()
        functions, layout = translate(record(target.has_halves), target.has_halves)
        return ObjectCode((host.object_code(module_text(*functions), target), _runtime(layout.lanes)), layout)

    return _cached(identity, lambda: isolated(make, "the compiled kernel"))


def _runtime(lanes: int) -> bytes:
    """What all kernels call."""

    def make() -> bytes:
        return host.object_code(
            module_text(driver(lanes), *memory.functions(lanes), *logs.functions(lanes)), host.this_host()
        )

    return _cached(b"runtime %d" % lanes, make) or b""
