"""Between registers and ALU functions: halves, SDWA fields, float modifiers and the flushing of denormals."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import partial
from operator import methodcaller
from typing import Any

import numpy as np

from wavecheck.backends.amdgpu.isa.constants import LITERAL
from wavecheck.backends.amdgpu.isa.model import NULL, Kind, Operand
from wavecheck.backends.amdgpu.machine import mode
from wavecheck.backends.amdgpu.machine.alu import DataType, Definition, Denormals, FloatMode
from wavecheck.backends.amdgpu.machine.alu.registry import F16
from wavecheck.backends.amdgpu.machine.binding import Reader, Site
from wavecheck.backends.amdgpu.machine.registers import number_of, uniform
from wavecheck.backends.amdgpu.machine.wave_set import WaveSet
from wavecheck.backends.simt import cross_lane, floats
from wavecheck.backends.simt.memory import UNSIGNED
from wavecheck.backends.simt.terms import Value

Filter = Callable[[Value], Value]

SDWA_DWORD = 6
SDWA_FIELDS = ((0, 8), (8, 8), (16, 8), (24, 8), (0, 16), (16, 16))  # offset and width, by selector
INLINE_REALS = dict(enumerate((0.5, -0.5, 1, -1, 2, -2, 4, -4, 0.5 / np.pi), start=240))  # by their codes
_KEEP_INPUTS, _KEEP_OUTPUTS = 1, 2
_OUTPUT_FACTORS = (1, 2, 4, 0.5)


class ConstantReader:
    """A reader that always gives one value."""

    def __init__(self, value: Value) -> None:
        self.value = value

    def __call__(self, waves: WaveSet) -> Value:
        return self.value


def _as_scalars(sources: Sequence[Reader]) -> Sequence[Reader]:
    """NumPy is much quicker with a 0-d array than with one that it must broadcast. A register gives the shape."""
    if all(isinstance(each, ConstantReader) for each in sources):
        return sources
    return [_always(each.value.reshape(())) if isinstance(each, ConstantReader) else each for each in sources]


def _always(value: Any) -> Reader:
    return lambda waves: value


def chain(first: Callable[[Any], Value], filters: Iterable[Filter]) -> Callable[[Any], Value]:
    for each in filters:
        first = _then(first, each)
    return first


def _then(first: Callable[[Any], Value], second: Filter) -> Callable[[Any], Value]:
    return lambda argument: second(first(argument))


def filtered(site: Site, operand: Operand, dwords: int, filters: Iterable[Filter]) -> Reader:
    """Reads an operand through filters. A constant goes through them just once."""
    if operand.kind not in (Kind.CONSTANT, Kind.IMMEDIATE):
        return chain(site.reader_of(operand, dwords), filters)
    value = uniform(operand.value % (1 << 32 * dwords), np.uint64 if dwords == 2 else np.uint32)
    for each in filters:
        value = each(value)
    return ConstantReader(value)


def dwords_of(kind: DataType) -> int:
    return 2 if kind.bits == 64 else 1


def source_filters(
    site: Site, definition: Definition, kind: DataType, operand: Operand, half: int = 0
) -> Iterator[Filter]:
    """From an operand's uint32 or uint64 bits to a value of `kind`. A 16-bit one takes the given half."""
    if kind.bits == 16:
        yield high_half if half else low_half
    sign = 0x8000_8000 if kind.is_pair else 1 << kind.bits - 1
    if operand.abs:
        yield partial(np.bitwise_and, ~UNSIGNED[kind.bits // 8].type(sign))
    if operand.neg:
        yield partial(np.bitwise_xor, UNSIGNED[kind.bits // 8].type(sign))
    if kind.dtype.kind != "u":
        yield methodcaller("view", kind.dtype)
    if kind.is_float and _flushes(site, definition, kind, _KEEP_INPUTS):
        yield floats.flush


def plain_source(site: Site, definition: Definition, kind: DataType, operand: Operand, half: int = 0) -> Reader:
    filters = list(source_filters(site, definition, kind, operand, half))
    if (
        operand.kind in (Kind.VGPR, Kind.SGPR)
        and operand.value != NULL
        and kind.bits == 32
        and kind.dtype.kind != "u"
        and len(filters) == 1
    ):
        register, dtype = number_of(operand), kind.dtype  # the commonest case is worth a closure of its own
        return lambda waves: waves.registers[register].view(dtype)
    return filtered(site, operand, dwords_of(kind), filters)


def result_filters(site: Site, definition: Definition, kind: DataType) -> Iterator[Filter]:
    """From a value of `kind` to its uint32 or uint64 bits."""
    if kind.is_float:
        scales = site.modifier("omod") and _mode_flushes(site, kind, _KEEP_OUTPUTS) and not float_mode(site).ieee
        if scales:
            yield partial(_scale, kind.dtype.type(_OUTPUT_FACTORS[site.modifier("omod")]))
        if scales or _flushes(site, definition, kind, _KEEP_OUTPUTS):
            yield floats.flush
        if site.modifier("clamp"):
            keeps_nan = site.processor.has("ieee-mode") and not site.mode & mode.DX10_CLAMP
            yield _clamp if keeps_nan else _clamp_nan_to_zero
    if kind.dtype.kind != "u":
        yield methodcaller("view", UNSIGNED[kind.bits // 8])
    if kind.bits == 16:
        yield methodcaller("astype", np.uint32)


def low_half(word: Value) -> Value:
    return word.astype(np.uint16)


def high_half(word: Value) -> Value:
    return (word >> 16).astype(np.uint16)


def extract_field(offset: int, width: int, signed: bool, word: Value) -> Value:
    if signed:
        return (word.view(np.int32) << 32 - offset - width >> 32 - width).view(np.uint32)
    return word >> offset & (1 << width) - 1


def _scale(factor: Any, value: Value) -> Value:
    return value * factor + 0  # hardware loses the sign of zero


def _clamp(value: Value) -> Value:
    return np.clip(value, 0, 1) + 0


def _clamp_nan_to_zero(value: Value) -> Value:
    return np.where(value > 0, np.minimum(value, 1), 0)


def _flushes(site: Site, definition: Definition, kind: DataType, direction: int) -> bool:
    rule = definition.denormals
    if rule is Denormals.NEVER or (rule is Denormals.RESULT_BY_MODE and direction == _KEEP_INPUTS):
        return False
    if rule is Denormals.SOURCES_ALWAYS:
        return direction == _KEEP_INPUTS
    if rule is Denormals.MIN_MAX and not site.processor.has("min-max-denorm-modes"):
        return False
    if rule is Denormals.ALWAYS and not (definition.mixed and kind.bits == 16 and direction == _KEEP_INPUTS):
        return True
    return _mode_flushes(site, kind, direction)


def _mode_flushes(site: Site, kind: DataType, direction: int) -> bool:
    return not site.mode >> mode.DENORMALS_SHIFT + 2 * (kind.bits != 32) & direction


def call(
    site: Site, definition: Definition, sources: Sequence[Reader], extras: dict[str, Reader]
) -> Callable[..., Any]:
    """An ALU function applied to a wave set. `extras` reads those of its keyword arguments that are registers."""
    function: Callable[..., Any] = definition.function
    settings = {name: _setting(site, name) for name in definition.context if name not in extras}
    if definition.usual and all(map(_is_usual, settings.values())):
        function = definition.usual
    elif settings:
        function = partial(function, **settings)
    if definition.result is F16 and site.mode & mode.FP16_OVERFLOW:
        if any(kind.is_pair for kind in definition.sources):
            raise site.unsupported("with FP16_OVFL set in MODE")
        function = partial(_saturating, function, definition.costly or len(sources) == 1)
    if definition.costly:
        return partial(_on_active_lanes, function, sources, extras)
    sources = _as_scalars(sources)
    if len(extras) == 1 and len(sources) == 2:
        ((name, extra),), (left, right) = extras.items(), sources
        return lambda waves: function(left(waves), right(waves), **{name: extra(waves)})
    if extras:
        named = extras.items()
        return lambda waves: function(*[read(waves) for read in sources], **{n: read(waves) for n, read in named})
    if len(sources) == 1:
        (only,) = sources
        return lambda waves: function(only(waves))
    if len(sources) == 2:
        left, right = sources
        return lambda waves: function(left(waves), right(waves))
    first, second, third = sources
    return lambda waves: function(first(waves), second(waves), third(waves))


def _saturating(function: Callable[..., Value], has_poles: bool, *values: Value, **extras: Value) -> Value:
    """Under FP16_OVFL an overflow gives the largest half. An infinite source, or a pole, still gives infinity."""
    result = function(*values, **extras)
    overflows = np.isinf(result)
    for value in (*values, *extras.values()):
        if value.dtype.kind == "f":
            overflows = overflows & np.isfinite(value) & ((value != 0) | (not has_poles))
    return np.where(overflows, np.copysign(np.finfo(np.float16).max, result), result)


def _on_active_lanes(
    function: Callable[..., Any], sources: Sequence[Reader], extras: dict[str, Reader], waves: WaveSet
) -> Any:
    lanes = waves.lanes
    named = {name: lanes.take(read(waves)) for name, read in extras.items()}
    result = function(*[lanes.take(read(waves)) for read in sources], **named)
    return tuple(map(lanes.spread, result)) if isinstance(result, tuple) else lanes.spread(result)


def _is_usual(setting: object) -> bool:
    return setting.single_rounding == setting.other_rounding == 0 if isinstance(setting, FloatMode) else setting == 0


def _setting(site: Site, name: str) -> object:
    if name == "lane":
        return cross_lane.lane_numbers(site.processor.wave_size)
    return float_mode(site) if name == "mode" else site.modifier(name)


def float_mode(site: Site) -> FloatMode:
    processor = site.processor
    return FloatMode(
        floats.Rounding(site.mode & 3),
        floats.Rounding(site.mode >> 2 & 3),
        ieee=bool(site.mode & mode.IEEE) and processor.has("ieee-mode"),
        saturates=bool(site.mode & mode.FP16_OVERFLOW),
        has_fnuz_bytes=processor.has("gfx940-insts") and not processor.has("gfx950-insts"),
    )


def half_selectors(site: Site, half: int) -> int:
    """Bit n says which half of source n goes into that half of a packed operation, which may lack the field."""
    return site.instruction.modifiers.get("op_sel_hi", 7) if half else site.modifier("op_sel")


def as_packed(site: Site, definition: Definition, operand: Operand) -> Operand:
    """Where an inline constant fills both halves, as the RDNA3 manual says for some dot products."""
    is_inline = operand.kind == Kind.CONSTANT and operand.code != LITERAL
    if is_inline and definition.splats_constants and site.processor.has("gfx11-insts"):
        return operand._replace(value=(operand.value & 0xFFFF) * 0x1_0001)
    return operand
