"""Compiles LLVM IR for this machine, keeps the result in the user's cache, and links it into the process."""

import ctypes
import hashlib
from collections.abc import Callable
from functools import cache
from itertools import count
from typing import Any, NamedTuple

from llvmlite import binding

from wavecheck.backends.cache import Cache, default_folder
from wavecheck.backends.errors import Unsupported
from wavecheck.backends.ir.isolate import isolated

_libraries = count()


class Host(NamedTuple):
    cpu: str
    features: str

    @property
    def has_halves(self) -> bool:
        """Else LLVM calls a library that the process may lack."""
        return bool({"+f16c", "+fp-armv8"} & set(self.features.split(",")))


@cache
def this_host() -> Host:
    return Host(binding.get_host_cpu_name(), binding.get_host_cpu_features().flatten())


def _machine(host: Host) -> Any:
    binding.initialize_native_target()
    binding.initialize_native_asmprinter()
    target = binding.Target.from_triple(binding.get_process_triple())
    return target.create_target_machine(host.cpu, host.features, opt=1, reloc="pic", codemodel="small")


def _compile(text: str, host: Host) -> bytes:
    machine, module = _machine(host), binding.parse_assembly(text)
    module.triple, module.data_layout = machine.triple, str(machine.target_data)
    module.verify()
    passes = binding.create_new_module_pass_manager()
    passes.add_global_dead_code_eliminate_pass()
    passes.add_instruction_combine_pass()
    passes.add_dead_store_elimination_pass()
    passes.run(module, binding.create_pass_builder(machine, binding.create_pipeline_tuning_options()))
    return bytes(machine.emit_object(module))


def _object_for(text: str, host: Host) -> bytes:
    key = hashlib.sha256(repr((binding.llvm_version_info, host, text)).encode()).hexdigest()
    folder = default_folder("native")
    if folder and isinstance(stored := Cache(folder).get(key), str):
        return bytes.fromhex(stored)
    code = isolated(lambda: _compile(text, host), "the compiled kernel")
    if folder:
        Cache(folder).put(key, code.hex())
    return code


@cache
def _linker() -> Any:
    return binding.create_lljit_compiler(_machine(this_host()), suppress_errors=True)


def native_function(text: str, name: str, host: Host) -> Callable[[int, int], None]:
    """A function of a module that takes two int64s or pointers. Its code lives as long as the result does."""
    try:
        builder = binding.JITLibraryBuilder().add_object_img(_object_for(text, host)).add_current_process()
        library = builder.export_symbol(name).link(_linker(), f"library{next(_libraries)}")
    except RuntimeError as error:  # any refusal by LLVM, as where the system lets no process make code
        raise Unsupported(f"there is no compiled code: {error}") from None
    function = ctypes.CFUNCTYPE(None, ctypes.c_int64, ctypes.c_int64)(library[name])
    function.library = library  # type: ignore[attr-defined]
    return function
