"""From a kernel to code that is ready to run."""

from collections.abc import Callable
from functools import lru_cache
from typing import NamedTuple

from wavecheck.backends.ir.isolate import isolated
from wavecheck.backends.jit import host, logs, memory, store
from wavecheck.backends.jit.driver import driver
from wavecheck.backends.jit.function import module_text
from wavecheck.backends.jit.graph import Graph
from wavecheck.backends.jit.layout import CodeLayout
from wavecheck.backends.jit.runner import NativeCode
from wavecheck.backends.jit.translation import translate


class ObjectCode(NamedTuple):
    target: host.Host
    objects: tuple[bytes, ...]
    layout: CodeLayout


def compile_kernel(record: Callable[[bool], Graph]) -> ObjectCode:
    """`record` learns whether the host has halves. It runs in a child process, as LLVM does."""

    def work() -> ObjectCode:
        functions, layout = translate(record(target.has_halves), target.has_halves)
        objects = host.object_code(module_text(*functions), target), _runtime(layout.lanes, target)
        return ObjectCode(target, objects, layout)

    target = host.this_host()
    return isolated(work, "the compiled kernel")


def _runtime(lanes: int, target: host.Host) -> bytes:
    """What all kernels call."""
    identity = repr((lanes, target)).encode()
    code: bytes | None = store.get(identity)
    if code is None:
        code = host.object_code(module_text(driver(lanes), *memory.functions(lanes), *logs.functions(lanes)), target)
        store.put(identity, code)
    return code


def load(code: ObjectCode) -> NativeCode | None:
    """None if it is for another host, which shares the user's cache."""
    return NativeCode(code.layout, *_linked(code.objects)) if code.target == host.this_host() else None


@lru_cache(maxsize=32)
def _linked(objects: tuple[bytes, ...]) -> list[host.Function]:
    return host.link(objects, "run", "commit")
