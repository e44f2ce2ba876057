"""From an SP3 file to the lines that the assembler takes, and the processor that they are for."""

from typing import NamedTuple

from wavecheck.backends.amdgpu.processors import Processor, find_processor
from wavecheck.backends.amdgpu.sp3 import tree
from wavecheck.backends.amdgpu.sp3.expansion import Expansion
from wavecheck.backends.amdgpu.sp3.parser import parse
from wavecheck.backends.errors import InputError, Place, Refusal, Unsupported
from wavecheck.backends.mc.lexer import Lines
from wavecheck.backends.mc.limits import LimitError

# Each asic's processor when -mcpu is not given, and how the names of the others that it allows begin.
_ASICS = {
    "DEFAULT": ("", "gfx"),
    "VI": ("gfx803", "gfx8"),
    "GFX8": ("gfx803", "gfx8"),
    "GFX9": ("gfx900", "gfx9"),
    "MI100": ("gfx908", "gfx908"),
    "MI200": ("gfx90a", "gfx90a"),
    "MI300": ("gfx942", "gfx94"),
    "GFX10": ("gfx1030", "gfx10"),
    "GFX10.1": ("gfx1010", "gfx101"),
    "GFX10.3": ("gfx1030", "gfx103"),
    "GFX11": ("gfx1100", "gfx11"),
}
_END_MARKERS = 5


class Sp3Translation(NamedTuple):
    processor: Processor
    lines: Lines
    errors: list[Refusal]  # in instructions, which are left out
    warnings: list[tuple[str, Place]]


def translate(text: str, path: str, mcpu: str = "", mattr: str = "") -> Sp3Translation:
    try:
        program = parse(text, path)
        shader = _main_shader(program, path)
        processor = _processor(shader, mcpu, mattr)
        expansion = Expansion(program, processor)
        expansion.expand(shader)
    except RecursionError:
        raise LimitError("expressions, blocks and calls are nested too deeply", Place(path)) from None
    name, first = shader.name.text, shader.name.place.line
    opening, closing = [f".globl {name}", f".type {name},@function", f"{name}:"], [f".size {name}, .-{name}"]
    if processor.has("gfx10-insts"):
        opening.append(f"s_version UC_VERSION_GFX{processor.version[0]}|UC_VERSION_W{processor.wave_size}_BIT")
        closing += ["s_code_end"] * _END_MARKERS
    lines = [(line, first) for line in opening] + expansion.lines + [(line, first) for line in closing]
    return Sp3Translation(
        processor, Lines(*zip(*lines, strict=True)), list(expansion.errors.values()), list(expansion.warnings)
    )


def _main_shader(program: tree.Script, path: str) -> tree.Shader:
    if len(program.shaders) == 1:
        return next(iter(program.shaders.values()))
    if "main" not in program.shaders:
        raise InputError("no shader is called main", Place(path))
    return program.shaders["main"]


def _processor(shader: tree.Shader, mcpu: str, mattr: str) -> Processor:
    asic, kind, wave_size = (shader.settings.get(name) for name in ("asic", "type", "wave_size"))
    if kind and kind.text != "CS":
        raise Unsupported("only compute shaders, of type(CS), are supported", kind.place)
    if asic and asic.text not in _ASICS:
        raise Unsupported(f"asic {asic.text} is not supported; known are {', '.join(_ASICS)}", asic.place)
    default, family = _ASICS[asic.text if asic else "DEFAULT"]
    place = (asic or shader.name).place
    if not mcpu and not default:
        raise InputError("the shader names no processor: give -mcpu", place)
    processor = find_processor(mcpu or default, mattr)
    if asic and not processor.name.startswith(family):
        raise InputError(f"the shader is for {asic.text}, not {processor.name}", place)
    if wave_size is None or wave_size.text == str(processor.wave_size):
        return processor
    if wave_size.text != "64" or "+wavefrontsize32" in mattr:
        raise InputError(
            f"wave_size({wave_size.text}) does not suit {processor.name} in wave{processor.wave_size}", wave_size.place
        )
    return find_processor(mcpu or default, f"{mattr},+wavefrontsize64")
