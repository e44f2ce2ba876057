"""One module's machine code, assembled and loaded, with what its comments say about each function."""

import re
from bisect import bisect_left
from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property

from wavecheck.backends.amdgpu.abi.implicit import INPUTS, KERNEL_ID, QUEUE, address_taken
from wavecheck.backends.amdgpu.abi.lds import LdsAllocator
from wavecheck.backends.amdgpu.abi.probes import learn_convention
from wavecheck.backends.amdgpu.abi.releases import ARGUMENT_SGPRS, LATEST, SCRATCH_DESCRIPTOR, Inreg, convention_of
from wavecheck.backends.amdgpu.abi.signature import Signature
from wavecheck.backends.amdgpu.assembler import assemble
from wavecheck.backends.amdgpu.assembler.code_object import find_kernels, load_image
from wavecheck.backends.amdgpu.isa.instruction_set import instruction_set
from wavecheck.backends.amdgpu.machine import layout
from wavecheck.backends.amdgpu.machine.code import Code
from wavecheck.backends.amdgpu.machine.entry import driver_symbols
from wavecheck.backends.amdgpu.processors import Processor, find_processor
from wavecheck.backends.errors import InputError, Place, Unsupported
from wavecheck.backends.ir.model import Argument, Attributes, Function, Global, Module
from wavecheck.backends.mc.objects import Symbol
from wavecheck.backends.trials import ILLEGAL_CODE, Build, WrongCode

EXTERNAL_BASE = 0x5800_0000_0000  # undefined functions and variables follow, a stride apart
EXTERNAL_STRIDE = 1 << 32

_COMMENTS = {
    "ScratchSize": "scratch",
    "NumVgprs": "vgprs",
    "NumSgprs": "sgprs",
    "TotalNumSgprs": "sgprs",
    "LDSByteSize": "lds",
}
_LABEL_OR_COMMENT = re.compile(
    r'^(?:"(?P<quoted>.*)":|(?P<label>[^\s;:"]+):|; LDSVariable: (?P<variable>.*) (?P<offset>\d+)$'
    rf"|; (?P<figure>{'|'.join(_COMMENTS)}): (?P<value>\d+)(?!\S))",
    re.MULTILINE,
)
# Given assembly need not come with the flags that made it, so these are read from its instructions too.
_WAVE64 = re.compile(
    r"^\s*(?:\.amdhsa_wavefront_size32 0|s_\w+saveexec_b64 |s_\w+_b64 exec,|v_cmp\w+ vcc,)", re.MULTILINE
)
_FLAT_SCRATCH = re.compile(r"^\s*scratch_(?:load|store)_", re.MULTILINE)


def _processor(module: Module, build: Build) -> Processor:
    """As llc does, prefer the functions' own attributes to the command line, where they all agree."""
    names = {each.attributes.get("target-cpu", build.mcpu) for each in module.definitions}
    features = {each.attributes.get("target-features", "") for each in module.definitions}
    stated = re.search(r'^\s*\.(?:amdgcn_target|amd_amdgpu_isa) ".*-(gfx\w+)', build.assembly, re.MULTILINE)
    name = (names.pop() if len(names) == 1 else build.mcpu) or (stated[1] if stated else "")
    if not name:
        raise Unsupported("no processor is named: give -mcpu")
    sizes = re.findall(r"\+wavefrontsize\d+", features.pop()) if len(features) == 1 else []
    if not sizes and "wavefrontsize" not in build.mattr and _WAVE64.search(build.assembly):
        sizes = ["+wavefrontsize64"]
    return find_processor(name, ",".join([build.mattr, *sizes]))


class Unit:
    def __init__(self, module: Module, build: Build) -> None:
        self.module, self.build = module, build
        self.convention = convention_of(build.release)
        if build.release > LATEST and build.compile:
            self.convention = learn_convention(self.convention, build.compile)
        if build.attributes.get("amdgpu-fixed-function-abi") == "true":
            self.convention = replace(self.convention, fixed_inputs=True)
        self.processor = _processor(module, build)
        self.system = next((name for name in ("amdhsa", "mesa3d", "amdpal") if name in build.triple.split("-")), "")
        self.object = assemble(build.assembly, build.path, self.processor, build.triple, keep_going=True)
        if self.object.errors and not self.object.broken:
            error = self.object.errors[0]
            is_compilers_fault = build.compile and isinstance(error, InputError) and not module.assembly
            raise WrongCode(ILLEGAL_CODE, *str(error).splitlines()) if is_compilers_fault else error
        self._externals = driver_symbols(self.processor)
        self.image = load_image(self.object, layout.IMAGE_BASE, self._resolve)
        self.kernels = find_kernels(self.object, self.image)
        self.code = Code(self.processor, self.image)
        version = module.flag("amdhsa_code_object_version") or module.flag("amdgpu_code_object_version")
        stated = re.search(r"^\s*\.amdhsa_code_object_version (\d)", build.assembly, re.MULTILINE)
        self.code_object = int(stated[1]) if stated else version // 100 if version else self.convention.code_object
        self.figures: dict[str, dict[str, int]] = {}  # by symbol
        self.lds_offsets: dict[str, dict[str, int]] = {}  # by symbol: what the built-in codegen states
        self._read_comments()

    def _resolve(self, symbol: Symbol) -> int | None:
        return None if symbol.defined else self.external_address(symbol.name)

    def external_address(self, name: str) -> int:
        return self._externals.setdefault(name, EXTERNAL_BASE + len(self._externals) * EXTERNAL_STRIDE)

    def _read_comments(self) -> None:
        functions, current = {self.symbol(each) for each in self.module.definitions}, ""
        for found in _LABEL_OR_COMMENT.finditer(self.build.assembly):
            if found["figure"]:
                self.figures.setdefault(current, {})[_COMMENTS[found["figure"]]] = int(found["value"])
            elif found["variable"]:
                self.lds_offsets.setdefault(current, {})[found["variable"]] = int(found["offset"])
            elif found["quoted"]:
                current = re.sub(r"\\(.)", r"\1", found["quoted"])
            elif found["label"] in functions:
                current = found["label"]

    @cached_property
    def address_taken(self) -> set[Function]:
        return address_taken(self.module)

    @cached_property
    def lds_allocator(self) -> LdsAllocator:
        return LdsAllocator(self.module, self.address_taken, by_first_use=self.convention.lds_by_first_use)

    @cached_property
    def _unnamed(self) -> list[Global]:
        everything = (*self.module.functions.values(), *self.module.variables.values())
        return sorted((each for each in everything if each.name.isdigit()), key=lambda each: int(each.name))

    def symbol(self, item: Global) -> str:
        name = f"__unnamed_{self._unnamed.index(item) + 1}" if item.name.isdigit() else item.name.removeprefix("\1")
        return f".L{name}" if item.linkage == "private" and f".L{name}" in self.image.addresses else name

    def extent(self, function: Function) -> range:
        """The addresses of a function's code; empty if it has none."""
        name = self.symbol(function)
        symbol = self.image.symbols.get(name)
        if symbol is None or symbol.section is None:
            return range(0)
        start = self.image.addresses[name]
        sized = symbol.size or re.search(rf'\.size\s+"?{re.escape(name)}"?,', self.build.assembly)
        return range(start, start + (symbol.size if sized else len(symbol.section.data) - symbol.value))

    @cached_property
    def _instruction_addresses(self) -> list[int]:
        code = [segment for segment in self.image.segments if segment.executable]
        return sorted(segment.address + offset for segment in code for offset in segment.section.places)

    @cached_property
    def after_barriers(self) -> list[int]:
        barrier = instruction_set(self.processor).encode(instruction_set(self.processor).parse("s_barrier"))
        return [
            each + len(barrier) for each in self._instruction_addresses if self.code.fetch(each).startswith(barrier)
        ]

    def instruction_count(self, functions: Sequence[Function]) -> int:
        starts, extents = self._instruction_addresses, map(self.extent, functions)
        return sum(bisect_left(starts, each.stop) - bisect_left(starts, each.start) for each in extents)

    def places(self, function: Function) -> dict[int, Place]:
        """The line of each of a function's instructions, by address."""
        starts, extent = self._instruction_addresses, self.extent(function)
        inside = starts[bisect_left(starts, extent.start) : bisect_left(starts, extent.stop)]
        return {address: place for address in inside if (place := self.image.place_of(address))}

    def text(self, function: Function) -> str:
        return "\n".join(place.text for place in self.places(function).values())

    def cite(self, address: int) -> str:
        place = self.image.place_of(address)
        if place is None:
            return self.code.text(address)
        return f"{place.path}:{place.line}: {self.code.text(address).partition(': ')[2]}"

    def attributes(self, function: Function) -> Attributes:
        return {**self.build.attributes, **function.attributes}

    @cached_property
    def _only_flat_scratch(self) -> bool:
        stated = any("flat-scratch" in each.attributes.get("target-features", "") for each in self.module.definitions)
        return not stated and bool(_FLAT_SCRATCH.search(self.build.assembly))

    def has_flat_scratch(self, function: Function) -> bool:
        """Whether the stack pointer counts a lane's bytes, rather than a wave's."""
        attributes = self.attributes(function)
        asked = "+enable-flat-scratch" in attributes.get("target-features", "") or self.processor.has(
            "enable-flat-scratch"
        )
        asked = asked or attributes.get("amdgpu-enable-flat-scratch") == "true" or self._only_flat_scratch
        return self.processor.has("architected-flat-scratch") or (asked and self.processor.has("flat-scratch-insts"))

    def signature(
        self, parameters: Sequence[Argument], result: Argument, attributes: Attributes, flat_scratch: bool
    ) -> Signature:
        taken = set() if flat_scratch else set(SCRATCH_DESCRIPTOR)
        if self.convention.inreg is Inreg.FREE_SGPRS:
            for each in (*INPUTS, KERNEL_ID):
                if each.waiver not in attributes and (each != QUEUE or self.passes_queue):
                    taken.update(range(each.fixed_sgpr, each.fixed_sgpr + each.dwords))
        free = [register for register in range(ARGUMENT_SGPRS) if register not in taken]
        return Signature(self.module.layout, self.convention, parameters, result, free)

    @property
    def passes_queue(self) -> bool:
        return self.convention.queue_in_v5 or self.code_object < 5
