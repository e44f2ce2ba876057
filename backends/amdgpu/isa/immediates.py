"""The immediates that have a syntax of their own, such as `vmcnt(0)` and `hwreg(HW_REG_MODE, 0, 4)`."""

import re
from collections.abc import Callable
from functools import cache
from typing import NamedTuple

from wavecheck.backends.amdgpu.isa import graphics
from wavecheck.backends.amdgpu.isa.counters import unpack_waitcnt, waitcnt_fields, waitcnt_limits
from wavecheck.backends.amdgpu.isa.cursor import OperandCursor
from wavecheck.backends.amdgpu.isa.fields import Field
from wavecheck.backends.amdgpu.isa.messages import format_message, read_message
from wavecheck.backends.amdgpu.isa.table import holds_on
from wavecheck.backends.amdgpu.processors import Processor
from wavecheck.backends.mc.expressions import error_at

_CALL = re.compile(r"[A-Za-z_]\w*\s*\(")

# Each is a name, its number, and where it holds. Of two names for a number, the first is printed.
_HARDWARE_REGISTERS = (
    ("WAVE_MODE", 1, "gfx12"),
    ("WAVE_STATUS", 2, "gfx12"),
    ("WAVE_STATE_PRIV", 4, "gfx12"),
    ("WAVE_GPR_ALLOC", 5, "gfx12"),
    ("WAVE_LDS_ALLOC", 6, "gfx12"),
    ("PERF_SNAPSHOT_DATA", 10, "gfx12"),
    ("PERF_SNAPSHOT_PC_LO", 11, "gfx12"),
    ("PERF_SNAPSHOT_PC_HI", 12, "gfx12"),
    ("PERF_SNAPSHOT_DATA1", 15, "gfx12"),
    ("PERF_SNAPSHOT_DATA2", 16, "gfx12"),
    ("WAVE_EXCP_FLAG_PRIV", 17, "gfx12"),
    ("WAVE_EXCP_FLAG_USER", 18, "gfx12"),
    ("WAVE_TRAP_CTRL", 19, "gfx12"),
    ("WAVE_SCRATCH_BASE_LO", 20, "gfx12"),
    ("WAVE_SCRATCH_BASE_HI", 21, "gfx12"),
    ("WAVE_HW_ID1", 23, "gfx12"),
    ("WAVE_HW_ID2", 24, "gfx12"),
    ("WAVE_SCHED_MODE", 26, "gfx12"),
    ("SHADER_CYCLES_LO", 29, "gfx12"),
    ("SHADER_CYCLES_HI", 30, "gfx12"),
    ("WAVE_DVGPR_ALLOC_LO", 31, "gfx12"),
    ("WAVE_DVGPR_ALLOC_HI", 32, "gfx12"),
    ("MODE", 1, ""),
    ("STATUS", 2, ""),
    ("TRAPSTS", 3, "gfx6-11"),
    ("HW_ID", 4, "gfx6-9"),
    ("GPR_ALLOC", 5, ""),
    ("LDS_ALLOC", 6, ""),
    ("IB_STS", 7, ""),
    ("SH_MEM_BASES", 15, "gfx9-11"),
    ("TBA_LO", 16, "gfx9-10"),
    ("TBA_HI", 17, "gfx9-10"),
    ("TMA_LO", 18, "gfx9-10"),
    ("TMA_HI", 19, "gfx9-10"),
    ("PERF_SNAPSHOT_PC_LO", 18, "gfx11"),
    ("PERF_SNAPSHOT_PC_HI", 19, "gfx11"),
    ("FLAT_SCR_LO", 20, "gfx10-11"),
    ("FLAT_SCR_HI", 21, "gfx10-11"),
    ("XNACK_MASK", 22, "gfx10-1-insts"),
    ("HW_ID1", 23, "gfx10+"),
    ("HW_ID", 23, "gfx10"),
    ("HW_ID2", 24, "gfx10+"),
    ("POPS_PACKER", 25, "gfx10"),
    ("PERF_SNAPSHOT_DATA", 27, "gfx11"),
    ("SHADER_CYCLES", 29, "shader-cycles-register"),
    ("XCC_ID", 20, "gfx940-insts"),
    ("SQ_PERF_SNAPSHOT_DATA", 21, "gfx940-insts"),
    ("SQ_PERF_SNAPSHOT_DATA1", 22, "gfx940-insts"),
    ("SQ_PERF_SNAPSHOT_PC_LO", 23, "gfx940-insts"),
    ("SQ_PERF_SNAPSHOT_PC_HI", 24, "gfx940-insts"),
)
_VERSIONS = {"UC_VERSION_GFX7": 0, "UC_VERSION_GFX10": 4, "UC_VERSION_GFX11": 6, "UC_VERSION_GFX12": 9}
_VERSION_BITS = {"UC_VERSION_W64_BIT": 0x2000, "UC_VERSION_W32_BIT": 0x4000, "UC_VERSION_MDP_BIT": 0x8000}
_INDEX_MODES = ("SRC0", "SRC1", "SRC2", "DST")
DEPENDENCY_COUNTERS = {
    "depctr_hold_cnt": Field("7"),
    "depctr_sa_sdst": Field("0"),
    "depctr_va_vdst": Field("15:12"),
    "depctr_va_sdst": Field("11:9"),
    "depctr_va_ssrc": Field("8"),
    "depctr_va_vcc": Field("1"),
    "depctr_vm_vsrc": Field("4:2"),
}
_DELAYS = (
    "NO_DEP",
    *(f"VALU_DEP_{n}" for n in (1, 2, 3, 4)),
    *(f"TRANS32_DEP_{n}" for n in (1, 2, 3)),
    "FMA_ACCUM_CYCLE_1",
    *(f"SALU_CYCLE_{n}" for n in (1, 2, 3)),
)
_DELAY_FIELDS = {
    "instid0": (Field("3:0"), _DELAYS),
    "instskip": (Field("6:4"), ("SAME", "NEXT", "SKIP_1", "SKIP_2", "SKIP_3", "SKIP_4")),
    "instid1": (Field("10:7"), _DELAYS),
}


def _read_counters(cursor: OperandCursor, fields: dict[str, Field], may_repeat: bool) -> int:
    """`name(count)`, one or more. Those that are left out keep their largest count."""
    if not cursor.peek(_CALL):
        return cursor.integer()
    counts: dict[str, int] = {}
    while True:
        word = cursor.next_word()
        name = word.removesuffix("_sat") if may_repeat else word
        if name not in fields or (name in counts and not may_repeat):
            raise cursor.error(f"{'duplicate' if name in counts else 'invalid'} counter name {word}".rstrip())
        cursor.accept(word)
        cursor.expect("(")
        start, count, limit = cursor.position, cursor.integer(), fields[name].extract(-1)
        if not 0 <= count <= limit and name == word:
            raise error_at(start, f"too large value for {name}")
        counts[name] = count if 0 <= count <= limit else limit
        cursor.expect(")")
        if not (cursor.accept("&") or cursor.accept(",")) and cursor.at_end:
            return sum(field.insert(counts.get(name, -1)) for name, field in fields.items())


def _format_counters(counts: dict[str, int], limits: dict[str, int]) -> str:
    shown = [name for name in counts if counts[name] != limits[name]] or list(counts)
    return " ".join(f"{name}({counts[name]})" for name in shown)


def _read_waitcnt(processor: Processor, cursor: OperandCursor) -> int:
    return _read_counters(cursor, waitcnt_fields(processor), may_repeat=True)


def _format_waitcnt(processor: Processor, value: int) -> str:
    return _format_counters(unpack_waitcnt(processor, value), waitcnt_limits(processor))


def _dependency_fields(processor: Processor) -> dict[str, Field]:
    absent = "" if processor.has("gfx10-3-insts") else "depctr_hold_cnt"
    return {name: field for name, field in DEPENDENCY_COUNTERS.items() if name != absent}


def _read_dependencies(processor: Processor, cursor: OperandCursor) -> int:
    return _read_counters(cursor, _dependency_fields(processor), may_repeat=False)


def _format_dependencies(processor: Processor, value: int) -> str:
    fields = _dependency_fields(processor)
    if value & 0xFFFF & ~sum(field.mask for field in fields.values()):
        return hex(value & 0xFFFF)
    counts, limits = ({name: field.extract(bits) for name, field in fields.items()} for bits in (value, -1))
    return _format_counters(counts, limits)


def _read_delay(processor: Processor, cursor: OperandCursor) -> int:
    if not cursor.peek(_CALL):
        return cursor.integer()
    value = 0
    while True:
        field, names = list(_DELAY_FIELDS.values())[cursor.choice(list(_DELAY_FIELDS), "field name")]
        cursor.expect("(")
        value |= field.insert(cursor.choice(names, "value name"))
        cursor.expect(")")
        if not cursor.accept("|"):
            return value


def _format_delay(processor: Processor, value: int) -> str:
    parts = []
    for name, (field, names) in _DELAY_FIELDS.items():
        if index := field.extract(value):
            shown = names[index] if index < len(names) else f"/* invalid {name.rstrip('01')} value */"
            parts.append(f"{name}({shown})")
    return " | ".join(parts) or "0"


@cache
def _hardware_registers(processor: Processor) -> dict[str, int]:
    """Up to LLVM 21, no name had WAVE_ in it."""
    named = {f"HW_REG_{name}": number for name, number, when in _HARDWARE_REGISTERS if holds_on(processor, when)}
    return named | {name.replace("_WAVE_", "_"): number for name, number in named.items()}


def _read_hardware_register(processor: Processor, cursor: OperandCursor) -> int:
    if cursor.accept("{"):
        return _read_hardware_register_fields(processor, cursor)
    if not cursor.accept_call("hwreg"):
        return cursor.bounded(0, 0xFFFF, "immediate")
    number, offset, width = _read_register_number(processor, cursor), 0, 32
    if cursor.accept(","):
        offset = cursor.bounded(0, 31, "bit offset")
        cursor.expect(",")
        width = cursor.bounded(1, 32, "bitfield width")
    cursor.expect(")")
    return number | offset << 6 | width - 1 << 11


def _read_hardware_register_fields(processor: Processor, cursor: OperandCursor) -> int:
    """The rest of `{id: HW_REG_MODE, offset: 0, size: 4}`."""
    ranges, values = {"id": (0, 63), "offset": (0, 31), "size": (1, 32)}, {"id": 0, "offset": 0, "size": 32}
    while True:
        name = list(ranges)[cursor.choice(list(ranges), "field")]
        cursor.expect(":")
        values[name] = cursor.bounded(*ranges.pop(name), name)
        if not cursor.accept(","):
            cursor.expect("}")
            return values["id"] | values["offset"] << 6 | values["size"] - 1 << 11


def _read_register_number(processor: Processor, cursor: OperandCursor) -> int:
    word, numbers = cursor.next_word(), _hardware_registers(processor)
    if word in numbers:
        cursor.accept(word)
        return numbers[word]
    if any(word == f"HW_REG_{name}" for name, _, _ in _HARDWARE_REGISTERS):
        raise cursor.error("specified hardware register is not supported on this GPU")
    return cursor.bounded(0, 63, "hardware register")


def _format_hardware_register(processor: Processor, value: int) -> str:
    number, offset, width = value & 63, value >> 6 & 31, (value >> 11) + 1
    name = next((name for name, each in _hardware_registers(processor).items() if each == number), number)
    return f"hwreg({name})" if (offset, width) == (0, 32) else f"hwreg({name}, {offset}, {width})"


def _read_index_mode(processor: Processor, cursor: OperandCursor) -> int:
    if not cursor.accept_call("gpr_idx"):
        return cursor.bounded(0, 15, "immediate")
    modes = 0
    while not cursor.accept(")"):
        if modes:
            cursor.expect(",")
        start, mode = cursor.position, 1 << cursor.choice(_INDEX_MODES, "VGPR index mode")
        if modes & mode:
            raise error_at(start, "duplicate VGPR index mode")
        modes |= mode
    return modes


def _format_index_mode(processor: Processor, value: int) -> str:
    if value >> len(_INDEX_MODES):
        return hex(value)
    return f"gpr_idx({','.join(name for bit, name in enumerate(_INDEX_MODES) if value >> bit & 1)})"


def _read_version(processor: Processor, cursor: OperandCursor) -> int:
    value = 0
    while True:
        if (word := cursor.next_word()) in _VERSIONS | _VERSION_BITS:
            cursor.accept(word)
            value |= (_VERSIONS | _VERSION_BITS)[word]
        else:
            value |= cursor.integer()
        if not cursor.accept("|"):
            return value


def describe_version(value: int) -> str:
    """The operand of s_version, as it is disassembled."""
    if value & ~sum(_VERSION_BITS.values()) > 0xFF:
        return hex(value)
    version = next((name for name, number in _VERSIONS.items() if number == value & 0xFF), str(value & 0xFF))
    for name in (name for name, bit in _VERSION_BITS.items() if value & bit):
        version = f"({version})|{name}" if "|" in version else f"{version}|{name}"
    return version


class ImmediateSyntax(NamedTuple):
    format: Callable[[Processor, int], str]
    read: Callable[[Processor, OperandCursor], int] | None = None  # None if it is written as any other number


SYNTAXES = {
    "number": ImmediateSyntax(lambda _, value: str(value) if -16 <= value <= 64 else hex(value & 0xFFFF_FFFF)),
    "optional": ImmediateSyntax(lambda _, value: str(value) if value else ""),
    "hex": ImmediateSyntax(lambda _, value: hex(value & 0xFFFF)),
    "version": ImmediateSyntax(lambda _, value: hex(value & 0xFFFF), _read_version),
    "offset": ImmediateSyntax(lambda _, value: hex(value)),
    "branch": ImmediateSyntax(lambda _, value: str(value)),
    "waitcnt": ImmediateSyntax(_format_waitcnt, _read_waitcnt),
    "depctr": ImmediateSyntax(_format_dependencies, _read_dependencies),
    "delay": ImmediateSyntax(_format_delay, _read_delay),
    "hwreg": ImmediateSyntax(_format_hardware_register, _read_hardware_register),
    "sendmsg": ImmediateSyntax(format_message, read_message),
    "gpr_idx": ImmediateSyntax(_format_index_mode, _read_index_mode),
    "target": ImmediateSyntax(graphics.format_target, graphics.read_target),
    "attribute": ImmediateSyntax(graphics.format_attribute, graphics.read_attribute),
    "parameter": ImmediateSyntax(graphics.format_parameter, graphics.read_parameter),
}
