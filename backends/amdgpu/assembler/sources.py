"""Assembles a source, for the target that its caller or its own text names."""

import re
from functools import partial

from wavecheck.backends.amdgpu.assembler.identity import (
    CODE_OBJECT_VERSIONS,
    HSA_TRIPLE,
    stated_target,
    with_stated_modes,
)
from wavecheck.backends.amdgpu.assembler.target import AmdgpuTarget, Configuration
from wavecheck.backends.amdgpu.processors import Processor, default_mcpu, find_processor
from wavecheck.backends.amdgpu.sp3 import is_sp3
from wavecheck.backends.errors import InputError, Place, Refusal
from wavecheck.backends.mc import driver
from wavecheck.backends.mc.architecture import Selection
from wavecheck.backends.mc.assembler import AssemblyOptions
from wavecheck.backends.mc.lexer import Lines
from wavecheck.backends.mc.objects import ObjectFile

_WAVE64 = re.compile(r"(?:amdhsa_wavefront_size32\s+|enable_wavefront_size32\s*=\s*)0\b")
_HALF = re.compile(r"\bv\d+\.[lh]\b")


def assemble(
    text: str, path: str, processor: Processor | None = None, triple: str = "", keep_going: bool = False
) -> ObjectFile:
    """The text decides the processor and the triple where the caller does not."""
    if is_sp3(text):
        mcpu, mattr = (processor.target_id, f"+wavefrontsize{processor.wave_size}") if processor else ("", "")
        return _assemble_sp3(text, path, Selection(triple=triple, mcpu=mcpu, mattr=mattr), AssemblyOptions(keep_going))[
            0
        ]
    stated = stated_target(text)
    processor = with_stated_modes(processor, stated) if processor else processor_for_text(text, path, "", "")
    if processor.has("true16") and _HALF.search(text):  # a function's attributes may have asked for them
        processor = processor.plus("real-true16")
    triple = triple or (stated.triple if stated else HSA_TRIPLE)
    return assemble_for(
        text, path, Configuration(processor, triple, checks_target_id=False), AssemblyOptions(keep_going)
    )


def assemble_source(text: str, path: str, mcpu: str, mattr: str) -> tuple[ObjectFile, Processor]:
    """Assemble a user's program, which must not name another processor than the flags do."""
    if is_sp3(text):
        return _assemble_sp3(text, path, Selection(mcpu=mcpu, mattr=mattr), AssemblyOptions())
    processor, stated = processor_for_text(text, path, mcpu, mattr), stated_target(text)
    if stated and not stated.suits(processor):
        raise InputError(f"the assembly is for {stated.processor_id}, not {processor.target_id}", Place(path))
    return assemble(text, path, processor), processor


def assemble_selected(text: str, path: str, selection: Selection, options: AssemblyOptions) -> ObjectFile:
    """As llvm-mc does, hold the text to the flags. Unlike it, take from the text what they do not say at all."""
    if is_sp3(text):
        return _assemble_sp3(text, path, selection, options)[0]
    stated = stated_target(text)
    triple = selection.triple or (stated.triple if stated else HSA_TRIPLE)
    mcpu, mattr = selection.mcpu or ("" if stated else default_mcpu(triple)), selection.mattr
    processor = find_processor(mcpu, mattr) if mcpu else processor_for_text(text, path, mcpu, mattr)
    version = selection.abi_version or CODE_OBJECT_VERSIONS[-1]
    return assemble_for(text, path, Configuration(processor, triple, version), options)


def _assemble_sp3(text: str, path: str, selection: Selection, options: AssemblyOptions) -> tuple[ObjectFile, Processor]:
    from wavecheck.backends.amdgpu.sp3.translation import translate  # few runs need it

    processor, lines, errors, warnings = translate(text, path, selection.mcpu, selection.mattr)
    if errors and not options.keep_going:
        raise errors[0]
    file = assemble_for(lines, path, Configuration(processor, selection.triple or HSA_TRIPLE), options)
    file.errors += errors
    file.warnings += warnings
    return file, processor


def assemble_for(text: str | Lines, path: str, configuration: Configuration, options: AssemblyOptions) -> ObjectFile:
    return driver.assemble(text, path, partial(AmdgpuTarget, configuration), options)


def processor_for_text(text: str, path: str, mcpu: str, mattr: str) -> Processor:
    """The processor of `-mcpu` and `-mattr`, with what they leave open taken from the text."""
    stated = stated_target(text)
    if not mcpu and not stated:
        raise InputError("the assembly names no processor: give -mcpu", Place(path))
    if "wavefrontsize" not in mattr and _WAVE64.search(text):
        mattr += ",+wavefrontsize64"
    try:
        return with_stated_modes(find_processor(mcpu or (stated.name if stated else ""), mattr), stated)
    except Refusal as error:
        raise type(error)(error.message, None if mcpu else Place(path)) from None
