"""Every figure that the compiler states about a function's resources, wherever it states it."""

from collections.abc import Iterator, Mapping
from enum import StrEnum
from functools import cached_property
from typing import Any, NamedTuple

from wavecheck.backends.amdgpu.abi.unit import TranslationUnit
from wavecheck.backends.amdgpu.assembler import metadata
from wavecheck.backends.amdgpu.assembler.code_object import kernel_metadata
from wavecheck.backends.amdgpu.assembler.descriptor import KernelDescriptor
from wavecheck.backends.amdgpu.assembler.kernels import configured_registers
from wavecheck.backends.amdgpu.processors import Processor
from wavecheck.backends.errors import InputError
from wavecheck.backends.ir.model import GRAPHICS_CONVENTIONS, Function
from wavecheck.backends.mc.objects import SHN_ABS
from wavecheck.backends.trials import WrongCode

WRONG_METADATA = "the metadata is wrong"


class Resource(StrEnum):
    VGPRS = "VGPRs"
    AGPRS = "AGPRs"
    VECTOR_REGISTERS = "VGPRs and AGPRs"
    NUMBERED_SGPRS = "numbered SGPRs"
    SGPRS = "SGPRs"  # with VCC and FLAT_SCRATCH
    VCC = "VCC"  # this and the next four are flags
    FLAT_SCRATCH = "FLAT_SCRATCH"
    DYNAMIC_STACK = "a stack of unknown size"
    RECURSION = "recursion"
    UNKNOWN_CALLEE = "a call of an unknown function"
    SCRATCH = "bytes of scratch"  # for each lane
    LDS = "bytes of LDS"


class Claim(NamedTuple):
    """That the function, with all that it calls, needs at most so much."""

    resource: Resource
    amount: int
    source: str


_COMMENTS = {
    "NumVgprs": Resource.VGPRS,
    "AccumOffset": Resource.VGPRS,
    "NumAgprs": Resource.AGPRS,
    "TotalNumVgprs": Resource.VECTOR_REGISTERS,
    "NumVGPRsForWavesPerEU": Resource.VECTOR_REGISTERS,
    "NumSgprs": Resource.SGPRS,
    "TotalNumSgprs": Resource.SGPRS,
    "NumSGPRsForWavesPerEU": Resource.SGPRS,
    "ScratchSize": Resource.SCRATCH,
    "LDSByteSize": Resource.LDS,
}
_SYMBOLS = {
    "num_vgpr": Resource.VGPRS,
    "num_agpr": Resource.AGPRS,
    "numbered_sgpr": Resource.NUMBERED_SGPRS,
    "uses_vcc": Resource.VCC,
    "uses_flat_scratch": Resource.FLAT_SCRATCH,
    "private_seg_size": Resource.SCRATCH,
    "has_recursion": Resource.RECURSION,
    "has_indirect_call": Resource.UNKNOWN_CALLEE,
}
_MODULE_MAXIMUMS = {  # over all functions that can be called
    "amdgpu.max_num_vgpr": Resource.VGPRS,
    "amdgpu.max_num_agpr": Resource.AGPRS,
    "amdgpu.max_num_sgpr": Resource.NUMBERED_SGPRS,
}
_METADATA_KEYS = {
    ".vgpr_count": Resource.VECTOR_REGISTERS,
    ".agpr_count": Resource.AGPRS,
    ".sgpr_count": Resource.SGPRS,
    ".private_segment_fixed_size": Resource.SCRATCH,
    ".group_segment_fixed_size": Resource.LDS,
    ".uses_dynamic_stack": Resource.DYNAMIC_STACK,
    ".scratch_memory_size": Resource.SCRATCH,  # PAL's
    ".lds_size": Resource.LDS,
    ".stack_frame_size_in_bytes": Resource.SCRATCH,
    ".backend_stack_size": Resource.SCRATCH,
}
# The byte addresses of registers, from LLVM's SIDefines.h. RSRC2 follows RSRC1.
_RSRC1 = {"ps": 0xB028, "vs": 0xB128, "gs": 0xB228, "es": 0xB328, "hs": 0xB428, "ls": 0xB528, "cs": 0xB848}
_TMPRING_SIZES = (0xB860, 0x286E8)
SPI_PS_INPUT_ENA, SPI_PS_INPUT_ADDR = 0x286CC, 0x286D0


def _stage(function: Function) -> str:
    return function.convention.removeprefix("amdgpu_") if function.convention in GRAPHICS_CONVENTIONS else "cs"


def _lds_granule(processor: Processor) -> int:
    """The unit of RSRC2's LDS_SIZE, as in LLVM's AMDGPUAsmPrinter.cpp."""
    return 1280 if processor.has("gfx950-insts") else 512 if processor.has("ci-insts") else 256


class Claims:
    def __init__(self, unit: TranslationUnit) -> None:
        self._unit = unit
        self._found: dict[Function, list[Claim]] = {}

    def of(self, function: Function) -> list[Claim]:
        if function not in self._found:
            sources = (self._in_comments, self._in_symbols, self._in_descriptor, self._in_metadata, self._in_registers)
            self._found[function] = [claim for source in sources for claim in source(function)]
        return self._found[function]

    def least(self, function: Function, resource: Resource) -> Claim | None:
        return min((each for each in self.of(function) if each.resource is resource), default=None)

    def registers(self, function: Function) -> Mapping[int, int]:
        """What the driver is told to write for an entry point, by byte address. PAL merges those of one stage."""
        if not self._has_its_stage(function):
            return self._configured.get(self._unit.symbol(function), {}) if function.is_entry_point else {}
        return {4 * key: value for key, value in self._pipeline.get(".registers", {}).items() if isinstance(key, int)}

    def program_registers(self, function: Function) -> tuple[int | None, int | None]:
        """RSRC1 and RSRC2."""
        registers, address = self.registers(function), _RSRC1[_stage(function)]
        return registers.get(address), registers.get(address + 4)

    @cached_property
    def hsa_metadata(self) -> Mapping[str, Mapping[str, Any]]:
        """By kernel."""
        try:
            return kernel_metadata(self._unit.object)
        except InputError as error:
            raise WrongCode(WRONG_METADATA, str(error)) from None

    @cached_property
    def _configured(self) -> dict[str, dict[int, int]]:
        return {symbol.name: registers for symbol, registers in configured_registers(self._unit.object)}

    @cached_property
    def _pipeline(self) -> Mapping[str, Any]:
        for note in self._unit.object.notes() if self._unit.system == "amdpal" else ():
            match metadata.unpack(note.description):
                case {"amdpal.pipelines": [dict() as pipeline, *_]}:
                    return pipeline
        return {}

    def _has_its_stage(self, function: Function) -> bool:
        if self._unit.system != "amdpal":
            return False
        entry_points = (each for each in self._unit.module.definitions if each.is_entry_point)
        return [each for each in entry_points if _stage(each) == _stage(function)] == [function]

    def _in_comments(self, function: Function) -> Iterator[Claim]:
        figures = self._unit.figures(function)
        yield from (
            Claim(_COMMENTS[name], figures[name], f"the comment {name}") for name in figures if name in _COMMENTS
        )
        if "VGPRBlocks" in figures and "SGPRBlocks" in figures:
            yield from self._in_blocks(figures["VGPRBlocks"], figures["SGPRBlocks"], "the comment on register blocks")

    def _in_symbols(self, function: Function) -> Iterator[Claim]:
        name = self._unit.symbol(function)
        own = {f"{name}.{suffix}": resource for suffix, resource in _SYMBOLS.items()}
        for symbol, resource in (own | ({} if function.is_entry_point else _MODULE_MAXIMUMS)).items():
            if (value := self._value_of(symbol)) is not None:
                yield Claim(resource, value, f"the symbol {symbol}")
        if self._value_of(f"{name}.has_dyn_sized_stack") == 0 == self._value_of(f"{name}.has_recursion"):
            yield Claim(Resource.DYNAMIC_STACK, 0, f"the symbol {name}.has_dyn_sized_stack")

    def _value_of(self, name: str) -> int | None:
        symbol = self._unit.image.symbols.get(name)
        return symbol.value if symbol and symbol.special_index == SHN_ABS else None

    def _in_descriptor(self, function: Function) -> Iterator[Claim]:
        kernel, source = self._unit.kernels.get(self._unit.symbol(function)), "the kernel descriptor"
        if kernel is None or kernel.form == "config":
            return
        descriptor = kernel.descriptor
        yield from self._in_rsrc1(descriptor.compute_pgm_rsrc1, source)
        yield Claim(Resource.SCRATCH, descriptor.private_segment_fixed_size, source)
        yield Claim(Resource.LDS, descriptor.group_segment_fixed_size, source)
        if kernel.form == "descriptor" and self._unit.processor.has("gfx90a-insts"):
            yield Claim(Resource.VGPRS, 4 * (descriptor.granulated_accum_offset + 1), f"{source}'s accum_offset")
        if kernel.form == "descriptor" and self._unit.code_object >= 5:
            yield Claim(Resource.DYNAMIC_STACK, descriptor.uses_dynamic_stack, source)

    def _in_metadata(self, function: Function) -> Iterator[Claim]:
        symbol = self._unit.symbol(function)
        if self._has_its_stage(function):
            entry = self._pipeline.get(".hardware_stages", {}).get(f".{_stage(function)}", {})
        elif function.is_kernel and self._unit.system == "amdhsa":
            entry = self.hsa_metadata.get(symbol, {})
        else:
            entry = self._pipeline.get(".shader_functions", {}).get(symbol, {})
            if any(not each.callee or each.callee.blocks for each in function.instructions() if each.call):
                entry = {key: entry[key] for key in entry if "stack" not in key}  # PAL adds the frames of callees
        for key, resource in _METADATA_KEYS.items():
            if isinstance(entry.get(key), int):
                yield Claim(resource, int(entry[key]), f"the metadata's {key}")

    def _in_registers(self, function: Function) -> Iterator[Claim]:
        processor, (rsrc1, rsrc2) = self._unit.processor, self.program_registers(function)
        if rsrc1 is not None:
            yield from self._in_rsrc1(rsrc1, "the register PGM_RSRC1")
        if rsrc2 is not None and _stage(function) == "cs":
            fields = KernelDescriptor()
            fields.compute_pgm_rsrc2 = rsrc2
            yield Claim(Resource.LDS, fields.granulated_lds_size * _lds_granule(processor), "the register PGM_RSRC2")
        if self._unit.system == "amdpal" and rsrc2 is not None and not rsrc2 & 1:
            yield Claim(Resource.SCRATCH, 0, "SCRATCH_EN in the register PGM_RSRC2")
        granule = 256 if processor.has("gfx11-insts") else 1024  # bytes of a whole wave
        for address, value in self.registers(function).items():
            if address in _TMPRING_SIZES and self._unit.system != "amdpal":
                yield Claim(
                    Resource.SCRATCH, (value >> 12) * granule // processor.wave_size, "the register TMPRING_SIZE"
                )

    def _in_rsrc1(self, value: int, source: str) -> Iterator[Claim]:
        fields = KernelDescriptor()
        fields.compute_pgm_rsrc1 = value
        return self._in_blocks(fields.granulated_workitem_vgpr_count, fields.granulated_wavefront_sgpr_count, source)

    def _in_blocks(self, vgpr_blocks: int, sgpr_blocks: int, source: str) -> Iterator[Claim]:
        processor = self._unit.processor
        yield Claim(Resource.VECTOR_REGISTERS, (vgpr_blocks + 1) * processor.vgpr_encoding_granule, source)
        if processor.sgpr_file:
            yield Claim(Resource.SGPRS, (sgpr_blocks + 1) * 8, source)
