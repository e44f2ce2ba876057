"""The `.amdhsa_kernel` directive, which makes a kernel descriptor."""

from __future__ import annotations

from collections.abc import Mapping
from functools import cache
from typing import NamedTuple

from wavecheck.backends.amdgpu.assembler.descriptor import DESCRIPTOR_SIZE, USER_SGPRS, BitField, KernelDescriptor
from wavecheck.backends.amdgpu.assembler.resources import most_prefetched
from wavecheck.backends.amdgpu.isa.table import meets
from wavecheck.backends.amdgpu.occupancy import extra_sgprs
from wavecheck.backends.amdgpu.processors import Processor
from wavecheck.backends.errors import InputError, Place
from wavecheck.backends.integers import align_up
from wavecheck.backends.mc.assembler import Assembler, suggestion
from wavecheck.backends.mc.expressions import Binary, Expression, Name, SymbolReference, absolute_value, error_at
from wavecheck.backends.mc.fixups import DATA
from wavecheck.backends.mc.objects import STV_DEFAULT, STV_PROTECTED, Binding, SymbolType
from wavecheck.backends.mc.parser import Operands

_PREFIX = ".amdhsa_"
_INIT_BUG_SGPRS = 96
_MAX_USER_SGPRS = 16
_ENTRY_OFFSET = KernelDescriptor.kernel_code_entry_byte_offset.position // 8

# Every directive in the order in which llvm-mc prints them, with the features that it needs, or must lack.
_DIRECTIVES = {
    "group_segment_fixed_size": "",
    "private_segment_fixed_size": "",
    "kernarg_size": "",
    "user_sgpr_count": "",
    "user_sgpr_private_segment_buffer": "!architected-flat-scratch",
    "user_sgpr_dispatch_ptr": "",
    "user_sgpr_queue_ptr": "",
    "user_sgpr_kernarg_segment_ptr": "",
    "user_sgpr_dispatch_id": "",
    "user_sgpr_flat_scratch_init": "!architected-flat-scratch",
    "user_sgpr_kernarg_preload_length": "kernarg-preload",
    "user_sgpr_kernarg_preload_offset": "kernarg-preload",
    "user_sgpr_private_segment_size": "",
    "wavefront_size32": "gfx10-insts",
    "uses_dynamic_stack": "",
    "enable_private_segment": "architected-flat-scratch",
    "system_sgpr_private_segment_wavefront_offset": "!architected-flat-scratch",
    "system_sgpr_workgroup_id_x": "",
    "system_sgpr_workgroup_id_y": "",
    "system_sgpr_workgroup_id_z": "",
    "system_sgpr_workgroup_info": "",
    "system_vgpr_workitem_id": "",
    "next_free_vgpr": "",
    "next_free_sgpr": "",
    "accum_offset": "gfx90a-insts",
    "reserve_vcc": "",
    "reserve_flat_scratch": "ci-insts !architected-flat-scratch",
    "reserve_xnack_mask": "gfx8-insts",
    "float_round_mode_32": "",
    "float_round_mode_16_64": "",
    "float_denorm_mode_32": "",
    "float_denorm_mode_16_64": "",
    "dx10_clamp": "ieee-mode",
    "ieee_mode": "ieee-mode",
    "fp16_overflow": "gfx9-insts",
    "tg_split": "gfx90a-insts",
    "workgroup_processor_mode": "gfx10-insts",
    "memory_ordered": "gfx10-insts",
    "forward_progress": "gfx10-insts",
    "shared_vgpr_count": "gfx10-insts !gfx12-insts",
    "inst_pref_size": "gfx11-insts",
    "round_robin_scheduling": "gfx12-insts",
    "exception_fp_ieee_invalid_op": "",
    "exception_fp_denorm_src": "",
    "exception_fp_ieee_div_zero": "",
    "exception_fp_ieee_overflow": "",
    "exception_fp_ieee_underflow": "",
    "exception_fp_ieee_inexact": "",
    "exception_int_div_zero": "",
}
_FIELDS: dict[str, BitField] = {
    **{name: getattr(KernelDescriptor, name) for name in _DIRECTIVES if hasattr(KernelDescriptor, name)},
    "system_sgpr_private_segment_wavefront_offset": KernelDescriptor.enable_private_segment,
}
_POSITIONS = {  # in the descriptor
    **dict.fromkeys(_DIRECTIVES, KernelDescriptor.compute_pgm_rsrc1.position),  # the counts of registers
    **{name: field.position for name, field in _FIELDS.items()},
    "accum_offset": KernelDescriptor.granulated_accum_offset.position,
    "round_robin_scheduling": KernelDescriptor.forward_progress.position,  # where llvm-objdump prints it
}
_SGPR_COUNTS = ("next_free_sgpr", "reserve_vcc", "reserve_flat_scratch", "reserve_xnack_mask")
_REQUIRED = ("next_free_vgpr", "next_free_sgpr", "accum_offset")
_REQUIREMENTS = {
    "!architected-flat-scratch": "directive is not supported with architected flat scratch",
    "architected-flat-scratch": "directive is not supported without architected flat scratch",
    "kernarg-preload": "directive requires gfx90a+",
    "ci-insts": "directive requires gfx7+",
    **dict.fromkeys(("ieee-mode", "!gfx12-insts"), "directive unsupported on gfx12+"),
}


class DirectiveValue(NamedTuple):
    value: Expression
    statement: Place
    offset: int  # of the value

    @property
    def place(self) -> Place:
        return self.statement._replace(column=self.statement.column + self.offset)


def _unmet(processor: Processor, name: str) -> str:
    """A requirement of a directive that the processor does not meet, if there is one."""
    return next((feature for feature in _DIRECTIVES[name].split() if not meets(processor, [feature])), "")


@cache
def defaults(processor: Processor) -> Mapping[str, int]:
    """The directives that a processor takes, each with the value that it has when it is left out."""
    ones = "system_sgpr_workgroup_id_x reserve_vcc reserve_flat_scratch dx10_clamp ieee_mode memory_ordered"
    values = dict.fromkeys(ones.split(), 1) | {
        "float_denorm_mode_16_64": 3,
        "forward_progress": 1,
        "wavefront_size32": int(processor.wave_size == 32),
        "workgroup_processor_mode": int(not processor.has("cumode")),
        "tg_split": int(processor.has("tgsplit")),
        "reserve_xnack_mask": int(processor.has("xnack-support") and processor.xnack is not False),
    }
    return {name: values.get(name, 0) for name in _DIRECTIVES if not _unmet(processor, name)}


def define_kernel(assembler: Assembler, operands: Operands, processor: Processor, code_object_version: int) -> None:
    statements, first_new = assembler.block(".end_amdhsa_kernel"), len(assembler.symbols.in_order)
    kernel, settings = assembler.symbols[operands.loose_name()], dict[str, DirectiveValue]()
    symbol, assembler.owner = assembler.symbols[f"{kernel.text}.kd"], kernel.text
    for statement in statements:
        name = _directive_name(statement, processor)
        if name in settings:
            raise error_at(0, ".amdhsa_ directives cannot be repeated")
        settings[name] = DirectiveValue(statement.folded(), assembler.place, assembler.expression_start)
        statement.expect_end()
    if len(assembler.symbols.in_order) > first_new + 1:
        assembler.symbols.relist(first_new, _stored_expressions(kernel, symbol, settings, processor))
    for name in _REQUIRED:
        if name not in settings and name in defaults(processor):
            raise InputError(f"{_PREFIX}{name} directive is required")
    if assembler.listing:
        _show(assembler, kernel, settings, processor, code_object_version)
    section, start = assembler.section, len(assembler.section.data)
    _emit_placeholder(assembler, kernel, symbol)

    def fill() -> None:
        if assembler.listing and any(absolute_value(setting.value) is None for setting in settings.values()):
            return  # text may leave symbols to a file that includes it
        data = bytes(_Builder(settings, processor).build())
        section.data[start : start + _ENTRY_OFFSET] = data[:_ENTRY_OFFSET]
        section.data[start + _ENTRY_OFFSET + 8 : start + DESCRIPTOR_SIZE] = data[_ENTRY_OFFSET + 8 :]

    assembler.later(fill)


def _stored_expressions(
    kernel: Name, symbol: Name, settings: Mapping[str, DirectiveValue], processor: Processor
) -> list[Expression]:
    """In the order of the descriptor's words, which is the order in which llvm-mc lists their symbols."""
    names = (name for name in settings if processor.sgpr_file or name not in _SGPR_COUNTS)
    stored = [(_POSITIONS[name], settings[name].value) for name in names]
    stored += [(-1, SymbolReference(symbol)), (8 * _ENTRY_OFFSET, SymbolReference(kernel))]
    return [value for _, value in sorted(stored, key=lambda pair: pair[0])]


def _directive_name(statement: Operands, processor: Processor) -> str:
    word = statement.identifier()
    name = word.removeprefix(_PREFIX)
    if name not in _DIRECTIVES or name == word:
        raise error_at(
            0, f"unknown .amdhsa_kernel directive{suggestion(word, (_PREFIX + each for each in _DIRECTIVES))}"
        )
    if name not in defaults(processor):
        feature = _unmet(processor, name)
        raise error_at(0, _REQUIREMENTS.get(feature, f"directive requires {feature.removesuffix('-insts')}+"))
    return name


def _emit_placeholder(assembler: Assembler, kernel: Name, symbol: Name) -> None:
    """The descriptor's symbol, its room, and the relocation that leads to the code."""
    with assembler.aside(assembler.section):
        assembler.define(symbol)
        assembler.owner = kernel.text
        assembler.add_fixup(
            _ENTRY_OFFSET, DATA[8], Binary("-", SymbolReference(kernel, "rel64"), SymbolReference(symbol))
        )
        assembler.emit(bytes(DESCRIPTOR_SIZE))
    symbol.binding = Binding.GLOBAL if kernel.binding is None and not kernel.defined else kernel.binding
    symbol.type, symbol.size, symbol.other = SymbolType.OBJECT, DESCRIPTOR_SIZE, kernel.other
    if kernel.other == STV_DEFAULT:
        kernel.other = STV_PROTECTED  # or the linker could not resolve that relocation


def _show(
    assembler: Assembler, kernel: Name, settings: Mapping[str, DirectiveValue], processor: Processor, version: int
) -> None:
    values: dict[str, Expression] = {**defaults(processor), **{name: each.value for name, each in settings.items()}}
    if "user_sgpr_count" not in settings:
        values["user_sgpr_count"] = _implied_user_sgprs(
            {name: absolute_value(each) or 0 for name, each in values.items()}
        )
    if version < 5:
        del values["uses_dynamic_stack"]
    if not processor.has("xnack-support") or version >= 6:
        values.pop("reserve_xnack_mask", None)
    assembler.show("\t.amdhsa_kernel {}", kernel.text)
    for name, value in values.items():
        assembler.show("\t\t{}{} {}", _PREFIX, name, value)
    assembler.show("\t.end_amdhsa_kernel\n")


def _implied_user_sgprs(values: Mapping[str, int]) -> int:
    enabled = sum(count for name, count in USER_SGPRS.items() if values.get(f"user_sgpr_{name}"))
    return enabled + values.get("user_sgpr_kernarg_preload_length", 0)


def _vgpr_granule(processor: Processor, wave32: int | None) -> int:
    return 8 if wave32 or processor.has("gfx90a-insts") else 4


def _blocks(registers: int, granule: int) -> int:
    return align_up(max(registers, 1), granule) // granule - 1


class _Builder:
    def __init__(self, settings: Mapping[str, DirectiveValue], processor: Processor) -> None:
        self.settings, self.processor = settings, processor
        self.values = {**defaults(processor), **{name: self._evaluate(name) for name in settings}}
        self.descriptor = KernelDescriptor()

    def build(self) -> KernelDescriptor:
        for name, value in self.values.items():
            if value and name in _FIELDS:
                self._store(_FIELDS[name], value, name)
        self._require(self.values.get("inst_pref_size", 0) <= most_prefetched(self.processor), "inst_pref_size")
        self._count_user_sgprs()
        self._count_vgprs()
        if self.processor.sgpr_file:
            self._count_sgprs()
        return self.descriptor

    def _require(self, holds: bool, name: str, message: str = "value out of range") -> None:
        if not holds:
            raise InputError(message, self.settings[name].place if name in self.settings else None)

    def _evaluate(self, name: str) -> int:
        value = absolute_value(self.settings[name].value)
        self._require(value is not None, name, "expected absolute expression")
        assert value is not None
        self._require(value >= 0, name)
        return value

    def _store(self, field: BitField, value: int, name: str) -> None:
        self._require(value <= field.mask, name)
        self.descriptor.bits = field.insert(self.descriptor.bits, value)

    def _count_user_sgprs(self) -> None:
        values, implied = self.values, _implied_user_sgprs(self.values)
        count = values["user_sgpr_count"] if "user_sgpr_count" in self.settings else implied
        self._require(
            count >= implied, "user_sgpr_count", "user SGPR count is smaller than implied by enabled user SGPRs"
        )
        self._store(KernelDescriptor.user_sgpr_count, count, "user_sgpr_count")
        if length := values.get("user_sgpr_kernarg_preload_length"):
            name = "user_sgpr_kernarg_preload_length"
            self._require(length <= _MAX_USER_SGPRS, name)
            end, size = 4 * (length + values["user_sgpr_kernarg_preload_offset"]), values["kernarg_size"]
            self._require(
                not size or end <= size, name, "kernarg preload length + offset is larger than the kernarg segment size"
            )

    def _count_vgprs(self) -> None:
        vgprs, wave32 = self.values["next_free_vgpr"], self.values.get("wavefront_size32")
        blocks = _blocks(vgprs, _vgpr_granule(self.processor, wave32))
        self._store(KernelDescriptor.granulated_workitem_vgpr_count, blocks, "next_free_vgpr")
        if (first_agpr := self.values.get("accum_offset")) is not None:
            in_range = 4 <= first_agpr <= 256 and first_agpr % 4 == 0
            self._require(in_range, "accum_offset", "accum_offset should be in range [4..256] in increments of 4")
            self._require(
                first_agpr <= align_up(max(vgprs, 1), 4), "accum_offset", "accum_offset exceeds total VGPR allocation"
            )
            self.descriptor.granulated_accum_offset = first_agpr // 4 - 1
        if shared := self.values.get("shared_vgpr_count"):
            name = "shared_vgpr_count"
            self._require(not wave32, name, "shared_vgpr_count directive not valid on wavefront size 32")
            self._require(
                2 * shared + blocks <= 63, name, "shared_vgpr_count*2 + GRANULATED_WORKITEM_VGPR_COUNT cannot exceed 63"
            )

    def _count_sgprs(self) -> None:
        values, processor = self.values, self.processor
        reserved = (values.get(f"reserve_{name}", 1) for name in ("vcc", "flat_scratch", "xnack_mask"))
        total = values["next_free_sgpr"] + extra_sgprs(processor, *reserved)
        if processor.has("sgpr-init-bug"):
            self._require(total <= _INIT_BUG_SGPRS, "next_free_sgpr")
            total = _INIT_BUG_SGPRS
        # Before gfx8 the special ones count too. llvm-mc also reserves a FLAT_SCRATCH on gfx6, but llc does not.
        specials = extra_sgprs(processor, values["reserve_vcc"], values.get("reserve_flat_scratch", 0), 0)
        counted = values["next_free_sgpr"] + specials * (not processor.has("gfx8-insts"))
        self._require(counted <= processor.addressable_sgprs, "next_free_sgpr")
        self.descriptor.granulated_wavefront_sgpr_count = _blocks(total, 8)


def descriptor_directives(descriptor: KernelDescriptor, processor: Processor, version: int) -> list[str]:
    """What assembles to a descriptor, as llvm-objdump prints it: in the order of the bits."""
    wave32 = descriptor.wavefront_size32
    values = {
        **{name: field.extract(descriptor.bits) for name, field in _FIELDS.items()},
        "inst_pref_size": descriptor.inst_pref_size & most_prefetched(processor),
        "accum_offset": (descriptor.granulated_accum_offset + 1) * 4,
        "next_free_vgpr": (descriptor.granulated_workitem_vgpr_count + 1) * _vgpr_granule(processor, wave32),
        **dict.fromkeys(("reserve_vcc", "reserve_flat_scratch", "reserve_xnack_mask"), 0),
        "next_free_sgpr": (descriptor.granulated_wavefront_sgpr_count + 1) * 8,
    }
    hidden = {"user_sgpr_count", *["uses_dynamic_stack"] * (version < 5)}
    hidden |= {name for name, value in values.items() if "preload" in name and not value}
    lines = []
    for name, value in sorted(values.items(), key=lambda row: _POSITIONS[row[0]]):
        if name not in hidden and name in defaults(processor):
            lines.append(
                f"; {name.upper()} {value}" if name == "shared_vgpr_count" and wave32 else f"{_PREFIX}{name} {value}"
            )
        if name == "inst_pref_size" and processor.has("gfx11-insts"):
            flags = {"GLG_EN": 13} if processor.has("gfx12-insts") else {"TRAP_ON_START": 10, "TRAP_ON_END": 11}
            flags["IMAGE_OP"] = 31
            lines += [f"; {flag} {descriptor.compute_pgm_rsrc3 >> bit & 1}" for flag, bit in flags.items()]
    return lines
