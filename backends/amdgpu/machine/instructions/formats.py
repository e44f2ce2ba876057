"""How typed buffer instructions convert between the components in memory and those in registers."""

from functools import partial
from itertools import accumulate
from typing import NamedTuple

import numpy as np

from wavecheck.backends.amdgpu.isa import buffer_formats
from wavecheck.backends.amdgpu.machine.binding import Site
from wavecheck.backends.amdgpu.machine.instructions.transfer import Transfer, write_half
from wavecheck.backends.amdgpu.machine.registers import uniform
from wavecheck.backends.amdgpu.machine.wave_set import WaveSet
from wavecheck.backends.amdgpu.processors import Processor
from wavecheck.backends.simt import bits, floats
from wavecheck.backends.simt.floats import Rounding
from wavecheck.backends.simt.memory import UNSIGNED
from wavecheck.backends.simt.terms import Value

FORMAT_BITS = 0x7_FFFF  # of a descriptor's last word: the selectors, then the format
UNORM, SNORM, USCALED, SSCALED, UINT, SINT, _RESERVED, FLOAT = range(8)
# The widths of X, Y, Z and W, by data format. Its name lists them from the other end.
_WIDTHS: tuple[tuple[int, ...], ...] = (
    *((), (8,), (16,), (8, 8), (32,), (16, 16), (11, 11, 10), (10, 11, 11), (2, 10, 10, 10), (10, 10, 10, 2)),
    *((8,) * 4, (32,) * 2, (16,) * 4, (32,) * 3, (32,) * 4, ()),
)
_ONE, _X = 1, 4  # as selectors, where 0 is zero
_IDENTITY = 0o7654


class Components(NamedTuple):
    """What an instruction has in its registers."""

    number: int
    half: int | None = None  # where the first lies, if they have 16 bits


REGISTERS = {
    **{"xyzw"[:number]: Components(number) for number in range(1, 5)},
    **{"d16_" + "xyzw"[:number]: Components(number, half=0) for number in range(1, 5)},
    "d16_hi_x": Components(1, half=1),
}


def format_field(processor: Processor, flags: Value) -> Value:
    """Zero in a descriptor that is bound to no memory."""
    if not processor.has("gfx10-insts"):
        return flags >> 15 & 15
    return flags >> 12 & (0x3F if processor.has("gfx11-insts") else 0x7F)


def chosen_format(site: Site, flags: int | None) -> tuple[int, int, int]:
    """The data format, the number format and the selectors: a descriptor's, or else the instruction's."""
    field = site.modifier("format") if flags is None else format_field(site.processor, flags)
    selectors, merged = _IDENTITY if flags is None else flags & 0xFFF, buffer_formats.merged_formats(site.processor)
    if merged:
        return *(merged[field] if field < len(merged) else merged[0]), selectors
    return field & 15, field >> 4 if flags is None else flags >> 12 & 7, selectors


def _is_signed(number_format: int) -> bool:
    return number_format in (SNORM, SSCALED, SINT)


def _decode(code: Value, width: int, number_format: int) -> Value:
    """The bits of a 32-bit integer or float."""
    if number_format == FLOAT:  # the floats of 10 and 11 bits are halves with no sign and a shorter fraction
        half = (code << max(15 - width, 0)).astype(np.uint16).view(np.float16)
        return code if width == 32 else floats.to_bits(floats.convert(half, np.float32))
    signed = _is_signed(number_format)
    number = code.view(np.int32) << 32 - width >> 32 - width if signed else code
    if number_format in (UINT, SINT):
        return bits.unsigned(number)
    value = number.astype(np.float64)
    if number_format in (UNORM, SNORM):
        value = np.maximum(value / ((1 << width - signed) - 1), -1)
    return floats.to_bits(value.astype(np.float32))


def _encode(word: Value, width: int, number_format: int) -> Value:
    """The inverse of `_decode`. What does not fit saturates."""
    value, signed = word.view(np.float32), _is_signed(number_format)
    if number_format == FLOAT:
        half = floats.to_bits(floats.convert(value, np.float16, Rounding.TOWARD_ZERO)).astype(np.uint32)
        return word if width == 32 else half if width == 16 else (half & 0x7FFF) * ~(value < 0) >> 15 - width
    highest = (1 << width - signed) - 1
    if number_format in (UINT, SINT):
        number = (word.view(np.int32) if signed else word).astype(np.int64)
    elif number_format in (UNORM, SNORM):
        number = floats.to_integer(np.clip(value.astype(np.float64), -1, 1) * highest, np.int64, Rounding.NEAREST_EVEN)
    else:
        number = floats.to_integer(value, np.int64)
    return np.clip(number, -(highest + 1) * signed, highest).astype(np.uint32) & (1 << width) - 1


class FormatConversion:
    def __init__(self, site: Site, registers: Components, data_format: int, number_format: int, selectors: int) -> None:
        self._site, self._registers, self._number_format = site, registers, number_format
        self._selectors = [selectors >> 3 * index & 7 for index in range(registers.number)]
        self._is_integer = number_format in (UINT, SINT)
        self._is_packed = registers.half is not None and not site.processor.has("unpacked-d16-vmem")
        self.is_valid = bool(_WIDTHS[data_format])
        widths = _WIDTHS[data_format] or (32,)
        if self.is_valid and (number_format == _RESERVED or (number_format == FLOAT and min(widths) < 10)):
            raise site.unsupported("with a reserved format")
        self._fields = list(zip(accumulate(widths, initial=0), widths, strict=False))  # each one's start and width
        self._size, self._count = min(sum(widths) // 8, 4), max(sum(widths) // 32, 1)

    def transfer(self, loads: bool) -> Transfer:
        data = [] if loads else [partial(self._element, index) for index in range(self._count)]
        return Transfer(self._size, self._count, data)

    def deliver(self, waves: WaveSet, elements: list[Value], inside: Value) -> None:
        """Components that the format lacks are 0, or 1 for W. Out of range, only a selector gives a 1."""
        one = uniform(1 if self._is_integer else 0x3F80_0000)
        components = [
            _decode(
                elements[start // 32].astype(np.uint32) >> start % 32 & (1 << width) - 1, width, self._number_format
            )
            for start, width in self._fields
        ]
        components += [uniform(0), uniform(0), one * inside][len(components) - 1 :]
        words = [components[each - _X] if each >= _X else one * (each == _ONE) for each in self._selectors]
        if self._registers.half is not None:
            words = [self._narrowed(word) for word in words]
        whole = bits.pack_words(words[: len(words) & ~1], 16) if self._is_packed else words
        for register, word in enumerate(whole, self._site.register("vdst")):
            waves.write_active(register, word)
        if self._is_packed and len(words) % 2:
            write_half(self._site, waves, words[-1], self._registers.half or 0, len(whole))

    def _narrowed(self, word: Value) -> Value:
        if self._is_integer:
            return word & 0xFFFF
        return floats.to_bits(floats.convert(word.view(np.float32), np.float16)).astype(np.uint32)

    def _element(self, index: int, waves: WaveSet) -> Value:
        """Of a store. Components that the instruction lacks are stored as zeros."""
        element = uniform(0)
        for component, (start, width) in enumerate(self._fields[: self._registers.number]):
            if start // 32 == index:
                element = element | _encode(self._component(waves, component), width, self._number_format) << start % 32
        return element.astype(UNSIGNED[self._size])

    def _component(self, waves: WaveSet, index: int) -> Value:
        first = self._site.register("vdata")
        if self._registers.half is None:
            return waves.registers[first + index]
        register, half = divmod(index + self._registers.half, 2) if self._is_packed else (index, 0)
        short = waves.registers[first + register] >> 16 * half & 0xFFFF
        return _decode(short, 16, self._number_format if self._is_integer else FLOAT)
