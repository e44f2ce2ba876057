"""Compiles LLVM IR for this machine, and links it into the process."""

import ctypes
from collections.abc import Callable, Sequence
from functools import cache
from itertools import count
from typing import Any, NamedTuple

from llvmlite import binding

Function = Callable[[int, int, int], int]

_libraries = count()


class Host(NamedTuple):
    cpu: str
    features: str
    release: tuple[int, ...] = binding.llvm_version_info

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


def object_code(text: str, host: Host) -> bytes:
    machine, module = _machine(host), binding.parse_assembly(text)
    module.triple, module.data_layout = machine.triple, str(machine.target_data)
    module.verify()
    passes = binding.create_new_module_pass_manager()
    passes.add_sroa_pass()
    passes.add_instruction_combine_pass()
    passes.add_simplify_cfg_pass()
    passes.run(module, binding.create_pass_builder(machine, binding.create_pipeline_tuning_options()))
    return bytes(machine.emit_object(module))


@cache
def _linker() -> Any:
    return binding.create_lljit_compiler(_machine(this_host()), suppress_errors=True)


def link(objects: Sequence[bytes], *names: str) -> list[Function]:
    """Their code lives as long as one of the results does. Other threads can run while it does."""
    builder = binding.JITLibraryBuilder().add_current_process()
    for each in objects:
        builder.add_object_img(each)
    for name in names:
        builder.export_symbol(name)
    library = builder.link(_linker(), f"library{next(_libraries)}")
    functions: list[Any] = [ctypes.CFUNCTYPE(*[ctypes.c_uint64] * 4)(library[name]) for name in names]
    for function in functions:
        function.library = library
    return functions
