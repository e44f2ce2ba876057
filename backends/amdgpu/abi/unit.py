"""One module's machine code, assembled and loaded, with what its comments say about each function."""

import re
from bisect import bisect_left
from dataclasses import replace
from functools import cached_property
from operator import attrgetter

from wavecheck.backends.amdgpu.abi.asm_blocks import AsmBlock, blocks_of, labelled
from wavecheck.backends.amdgpu.abi.calling import CallingConvention, calling_convention
from wavecheck.backends.amdgpu.abi.comments import Comments
from wavecheck.backends.amdgpu.abi.implicit import GROUP_IDS, INPUTS, QUEUE, ImplicitInput, address_taken
from wavecheck.backends.amdgpu.abi.lds import LdsAllocator
from wavecheck.backends.amdgpu.abi.misprints import with_image_data_trimmed, with_special_sgprs_named
from wavecheck.backends.amdgpu.abi.probes import learn_convention
from wavecheck.backends.amdgpu.abi.releases import LATEST, convention_of
from wavecheck.backends.amdgpu.abi.signature import Passing
from wavecheck.backends.amdgpu.assembler import assemble
from wavecheck.backends.amdgpu.assembler.code_object import find_kernels, load_image
from wavecheck.backends.amdgpu.isa.instruction_set import instruction_set
from wavecheck.backends.amdgpu.isa.model import VCC
from wavecheck.backends.amdgpu.machine import layout
from wavecheck.backends.amdgpu.machine.code import Code
from wavecheck.backends.amdgpu.machine.entry import driver_symbols
from wavecheck.backends.amdgpu.occupancy import most_vgprs, waves_for_group
from wavecheck.backends.amdgpu.occupancy_requests import request_of
from wavecheck.backends.amdgpu.processors import Processor, find_processor, operating_system
from wavecheck.backends.errors import InputError, Unsupported
from wavecheck.backends.ir.model import Attributes, Function, Global, Module
from wavecheck.backends.mc.objects import Symbol
from wavecheck.backends.trials import ILLEGAL_CODE, Build, WrongCode

IMAGE_ADDRESS = (
    layout.IMAGE_BASE + 0x3A5C_0000
)  # no likely argument has these low bits, which would aim PAL's table at it
EXTERNAL_BASE = 0x5800_0000_0000  # undefined functions and variables follow, a stride apart
EXTERNAL_STRIDE = 1 << 32

# Given assembly need not come with the flags that made it, so these are read from its instructions too.
_WAVE64 = re.compile(
    r"^\s*(?:\.amdhsa_wavefront_size32 0|s_\w+saveexec_b64 |s_\w+_b64 exec,|v_cmp\w+ vcc,)", re.MULTILINE
)
_FLAT_SCRATCH = re.compile(r"^\s*scratch_(?:load|store)_", re.MULTILINE)


def _processor(module: Module, build: Build) -> Processor:
    """As llc does, prefer the functions' own attributes to the command line, where they all agree."""
    names = {each.attributes.get("target-cpu", build.mcpu) for each in module.definitions}
    features = {each.attributes.get("target-features", "") for each in module.definitions}
    stated = re.search(r'^\s*\.(?:amdgcn_target|amd_amdgpu_isa) ".*-(gfx[\w-]+)', build.assembly, re.MULTILINE)
    name = (names.pop() if len(names) == 1 else build.mcpu) or (stated[1] if stated else "")
    if not name:
        raise Unsupported("no processor is named: give -mcpu")
    sizes = re.findall(r"\+wavefrontsize\d+", features.pop()) if len(features) == 1 else []
    if not sizes and "wavefrontsize" not in build.mattr and _WAVE64.search(build.assembly):
        sizes = ["+wavefrontsize64"]
    return find_processor(name, ",".join([build.mattr, *sizes]))


def _code_object_version(module: Module, assembly: str) -> int:
    """0 if nothing states it. Before LLVM 18 only the version of the metadata shows what a flag chose."""
    if found := re.search(r"^\s*\.amdhsa_code_object_version (\d)", assembly, re.MULTILINE):
        return int(found[1])
    if found := re.search(r"^amdhsa\.version:\s+- 1\s+- (\d)", assembly, re.MULTILINE):
        return 3 + int(found[1])
    return (module.flag("amdhsa_code_object_version") or module.flag("amdgpu_code_object_version") or 0) // 100


class TranslationUnit:
    def __init__(self, module: Module, build: Build) -> None:
        self.module, self.build = module, build
        self.convention = convention_of(build.release)
        if build.release > LATEST and build.compile:
            self.convention = learn_convention(self.convention, build.compile)
        if build.attributes.get("amdgpu-fixed-function-abi") == "true":
            self.convention = replace(self.convention, fixed_inputs=True)
        self.processor = _processor(module, build)
        self.system = operating_system(build.triple)
        # Inline asm may clobber SGPRs past the last. llc then saves them, and their numbers encode special ones.
        beyond = range(self.processor.addressable_sgprs, VCC)
        self.borrowed_sgprs = [number for number in beyond if f"{{s{number}}}" in module.text]
        assembly = with_special_sgprs_named(labelled(build.assembly), self.borrowed_sgprs, self.processor)
        self.object = assemble(assembly, build.path, self.processor, build.triple, keep_going=True)
        if (trimmed := with_image_data_trimmed(assembly, self.object.errors, self.processor)) != assembly:
            self.object = assemble(trimmed, build.path, self.processor, build.triple, keep_going=True)
        if self.object.errors and not self.object.broken:
            error = self.object.errors[0]
            is_compilers_fault = build.compile and isinstance(error, InputError) and not module.assembly
            raise WrongCode(ILLEGAL_CODE, *str(error).splitlines()) if is_compilers_fault else error
        self._externals = driver_symbols(self.processor)
        self.image = load_image(self.object, IMAGE_ADDRESS, self._resolve)
        self._asm_blocks = sorted(blocks_of(build.assembly, self.image.addresses))
        self.kernels = find_kernels(self.object, self.image)
        self.code = Code(self.processor, self.image)
        self.code_object = _code_object_version(module, build.assembly) or self.convention.code_object
        self.comments = Comments(build.assembly, {self.symbol(each) for each in module.definitions})
        has_pairs = self.processor.has("16-bit-insts")
        self.passing = Passing(module.layout, self.convention.passes_bfloat, has_pairs, widens_floats=not has_pairs)

    def _resolve(self, symbol: Symbol) -> int | None:
        return None if symbol.defined else self.external_address(symbol.name)

    def external_address(self, name: str) -> int:
        return self._externals.setdefault(name, EXTERNAL_BASE + len(self._externals) * EXTERNAL_STRIDE)

    def figures(self, function: Function) -> dict[str, int]:
        """By their names in the comments."""
        return self.comments.figures[self.symbol(function)]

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
        isa = instruction_set(self.processor)
        barrier = isa.encode(isa.parse("s_barrier_wait -1" if self.processor.has("split-barriers") else "s_barrier"))
        return [
            each + len(barrier) for each in self._instruction_addresses if self.code.fetch(each).startswith(barrier)
        ]

    def instruction_addresses(self, function: Function) -> list[int]:
        starts, extent = self._instruction_addresses, self.extent(function)
        return starts[bisect_left(starts, extent.start) : bisect_left(starts, extent.stop)]

    def asm_blocks(self, function: Function) -> list[AsmBlock]:
        blocks, extent = self._asm_blocks, self.extent(function)
        first, end = (bisect_left(blocks, each, key=attrgetter("start")) for each in (extent.start, extent.stop))
        return blocks[first:end]

    def text(self, function: Function) -> str:
        """Its instructions, as they were written."""
        places = map(self.image.place_of, self.instruction_addresses(function))
        return "\n".join(place.text for place in places if place)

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

    def is_given_flat_scratch_init(self, entry_point: Function) -> bool:
        """Outside amdhsa, whose descriptor says so."""
        is_set_up = self.processor.has("architected-flat-scratch") or self.system == "amdpal"
        return self.has_flat_scratch(entry_point) and not is_set_up

    def calling_convention(self, name: str, attributes: Attributes, within: Function) -> CallingConvention:
        """As it is for a callee with these attributes, in the code of a function: the callee itself, or its caller."""
        flat, processor = self.has_flat_scratch(within), self.processor
        found = calling_convention(
            name, self.convention, processor, attributes, flat=flat, passes_queue=self.passes_queue
        )
        if not self.convention.limits_results:
            return found
        request = request_of(within, processor)
        most = most_vgprs(processor, max(request.waves[0], waves_for_group(processor, request.group_sizes[1])))
        asked = (request.vgprs or most) * (1 + processor.has("gfx90a-insts"))
        return found._replace(result_vgprs=min(found.result_vgprs, most, asked))

    @property
    def implicit_inputs(self) -> list[ImplicitInput]:
        """Those that a caller passes in SGPRs."""
        in_ttmps = GROUP_IDS if self.processor.has("architected-sgprs") else []
        return [each for each in INPUTS if each not in in_ttmps and (each != QUEUE or self.passes_queue)]

    @property
    def passes_queue(self) -> bool:
        return self.convention.queue_in_v5 or self.code_object < 5
