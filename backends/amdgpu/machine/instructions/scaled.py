"""gfx950's conversions to and from floats of 8, 6 and 4 bits, with a scale, as the CDNA4 manual's pseudocode has them.

Only the exponent of the scale counts. To widen multiplies by it, and to narrow divides.
"""

from collections.abc import Sequence

import numpy as np

from wavecheck.backends.amdgpu.isa.model import Operand
from wavecheck.backends.amdgpu.machine import mode
from wavecheck.backends.amdgpu.machine.alu.bitwise import next_random
from wavecheck.backends.amdgpu.machine.alu.convert import noise_below
from wavecheck.backends.amdgpu.machine.binding import Site, defines
from wavecheck.backends.amdgpu.machine.wave_set import Action, WaveSet
from wavecheck.backends.simt import bits, floats, minifloats
from wavecheck.backends.simt.minifloats import Minifloat
from wavecheck.backends.simt.terms import Value

_EIGHT = {"fp8": minifloats.E4M3, "bf8": minifloats.E5M2}
_SIX = {"fp6": minifloats.E2M3, "bf6": minifloats.E3M2}
_FOUR = {"fp4": minifloats.E2M1}
_WIDTHS = {"f32": 32, "f16": 16, "bf16": 16}
_NAN_SCALE = 128


def _words(site: Site, waves: WaveSet, operand: Operand, signs: int = 1 << 31) -> list[Value]:
    words = [read(waves) for read in site.word_readers(operand)]
    return [(word & ~np.uint32(signs * operand.abs)) ^ signs * operand.neg for word in words]


def _scale(site: Site, waves: WaveSet) -> Value:
    (word,) = _words(site, waves, site.instruction.sources[-1][1])
    return floats.biased_exponent(word.view(np.float32)) - 127


def _scaled(value: Value, exponent: Value) -> Value:
    """Exactly, as a float64."""
    return np.where(abs(exponent) == _NAN_SCALE, np.nan, np.ldexp(value.astype(np.float64), exponent))


def _value_of(code: Value, wide: str) -> Value:
    if wide == "f32":
        return code.view(np.float32)
    return code.astype(np.uint16).view(np.float16) if wide == "f16" else floats.from_bfloat16(code)


def _code_of(value: Value, wide: str) -> Value:
    """The value has so few digits that a float32 on the way to a bfloat16 does not round it."""
    if wide == "bf16":
        return floats.to_bfloat16(value.astype(np.float32))
    return floats.to_bits(floats.convert(value, np.float32 if wide == "f32" else np.float16))


def _write(site: Site, waves: WaveSet, codes: Sequence[Value], width: int, place: int) -> None:
    """A result that is narrower than a register goes into the part that `place` counts."""
    target, words, total = site.register("vdst"), bits.pack_words(codes, width), width * len(codes)
    if total < 32:
        words = [bits.insert(waves.registers[target], words[0], place * total, total)]
    for register, word in enumerate(words, target):
        waves.write_active(register, word)


@defines("v_cvt_scalef32_{wide}_{form}", wide=("f32", "f16"), form=_EIGHT, count=1)
@defines("v_cvt_scalef32_pk_{wide}_{form}", wide=list(_WIDTHS), form=_EIGHT | _FOUR, count=2)
@defines("v_cvt_scalef32_pk32_{wide}_{form}", wide=list(_WIDTHS), form=_SIX, count=32)
def widen(site: Site, wide: str, form: Minifloat, count: int) -> Action:
    op_sel = site.modifier("op_sel")
    first = count * (op_sel % (32 // (count * form.bits)) if count < 32 else 0)

    def run(waves: WaveSet) -> None:
        codes = bits.unpack_words(_words(site, waves, site.operand("src0")), form.bits)[first : first + count]
        scale = _scale(site, waves)
        results = [_code_of(_scaled(form.decode(code), scale), wide) for code in codes]
        _write(site, waves, results, _WIDTHS[wide], op_sel >> 3 & 1)

    return run


@defines("v_cvt_scalef32_pk_{form}_{wide}", wide=list(_WIDTHS), form=_EIGHT | _FOUR, count=2)
@defines("v_cvt_scalef32_pk32_{form}_{wide}", wide=("f16", "bf16"), form=_SIX, count=32)
@defines("v_cvt_scalef32_2xpk16_{form}_f32", wide="f32", form=_SIX, count=32)
@defines("v_cvt_scalef32_sr_{form}_{wide}", wide=list(_WIDTHS), form=_EIGHT, count=1, stochastic=True)
@defines("v_cvt_scalef32_sr_pk_{form}_{wide}", wide=list(_WIDTHS), form=_FOUR, count=2, stochastic=True)
@defines("v_cvt_scalef32_sr_pk32_{form}_{wide}", wide=list(_WIDTHS), form=_SIX, count=32, stochastic=True)
def narrow(site: Site, wide: str, form: Minifloat, count: int, stochastic: bool = False) -> Action:
    """Where two operands hold the values, they take turns."""
    width, saturate = _WIDTHS[wide], bool(site.mode & mode.FP16_OVERFLOW)
    sources = [operand for _, operand in site.instruction.sources[: -1 - stochastic]]
    place = site.modifier("op_sel") >> (2 if count * form.bits == 8 else 3)
    first = site.modifier("op_sel") & 1 if width * count == 16 else 0
    signs = 1 << 31 if width == 32 else 0x8000_8000

    def run(waves: WaveSet) -> None:
        columns = (bits.unpack_words(_words(site, waves, operand, signs), width) for operand in sources)
        scale, seed, codes = _scale(site, waves), site.reader("src1")(waves) if stochastic else None, []
        for code in [code for row in zip(*columns, strict=True) for code in row][first : first + count]:
            noise, seed = (noise_below(form, seed), next_random(seed)) if stochastic else (None, None)
            codes.append(form.encode(_scaled(_value_of(code, wide), -scale), saturate, noise))
        _write(site, waves, codes, form.bits, place)

    return run
