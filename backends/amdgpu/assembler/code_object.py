"""Opens a code object, from assembly, ELF or an offload bundle, and loads it into memory."""

from __future__ import annotations

from bisect import bisect_right
from collections.abc import Mapping
from dataclasses import replace
from typing import Any, NamedTuple

from wavecheck.backends.amdgpu.assembler import metadata
from wavecheck.backends.amdgpu.assembler.descriptor import DESCRIPTOR_SIZE, KernelDescriptor
from wavecheck.backends.amdgpu.assembler.identity import TargetId, processor_for_object
from wavecheck.backends.amdgpu.assembler.kernels import Declaration, Form, declared_kernels
from wavecheck.backends.amdgpu.assembler.relocations import RELOCATION_TYPES, SHN_AMDGPU_LDS
from wavecheck.backends.amdgpu.assembler.sources import assemble_source
from wavecheck.backends.amdgpu.processors import Processor, find_processor
from wavecheck.backends.errors import InputError, Place, Unsupported
from wavecheck.backends.files import decode_text
from wavecheck.backends.integers import align_up, signed
from wavecheck.backends.mc.bundles import FAT_BINARY_SECTION, bundle_entries
from wavecheck.backends.mc.link import Image, Resolver, link
from wavecheck.backends.mc.objects import ELF_MAGIC, EM_AMDGPU, ObjectFile, Section, Symbol, is_binary_object


class Kernel(NamedTuple):
    name: str
    form: Form
    address: int  # of its descriptor
    entry: int
    descriptor: KernelDescriptor
    lds_size: int  # with the LDS symbols that it uses


def open_code_object(data: bytes, path: str, mcpu: str | None = None, mattr: str = "") -> tuple[ObjectFile, Processor]:
    if not is_binary_object(data):
        return assemble_source(decode_text(data, path), path, mcpu or "", mattr)
    from wavecheck.backends.mc.elf_reader import read_elf  # slow to import

    file = read_elf(data if data.startswith(ELF_MAGIC) else _unbundle(data, path, mcpu, mattr), path)
    if file.machine != EM_AMDGPU and (bundles := file.section(FAT_BINARY_SECTION)):
        file = read_elf(_unbundle(bytes(bundles.data), path, mcpu, mattr), path)
    processor = processor_for_object(file, mcpu or "", mattr)
    stated = [each.descriptor for each in declared_kernels(file).values() if each.form != "config"]
    if processor.has("wave32") and stated and "wavefrontsize" not in mattr:
        processor = replace(processor, wave_size=32 if stated[0].wavefront_size32 else 64)
    return file, processor


def _unbundle(data: bytes, path: str, mcpu: str | None, mattr: str) -> bytes:
    named = [(TargetId.parse(entry.name.partition("-")[2]), entry.data) for entry in bundle_entries(data, path)]
    entries = [(target, content) for target, content in named if target]
    wanted = find_processor(mcpu, mattr) if mcpu else None
    fitting = [(target, content) for target, content in entries if wanted is None or target.suits(wanted)]
    if len(fitting) == 1:
        return fitting[0][1]
    held = ", ".join(dict.fromkeys(target.processor_id for target, _ in entries)) or "no AMDGPU processor"
    if not fitting:
        raise InputError(f"the bundle has code for {held}" + (f", not for {mcpu}" if entries else ""), Place(path))
    if len({target.processor_id for target, _ in fitting}) == 1:
        raise Unsupported("a program with the bundles of several source files is not supported", Place(path))
    raise InputError(f"the bundle has code for {held}: choose one with -mcpu", Place(path))


def load_image(file: ObjectFile, base: int, resolve: Resolver = lambda symbol: None) -> Image:
    """`resolve` is asked for the undefined symbols, and may place the LDS symbols too."""
    offsets, _ = _lay_out_lds(file, declared_kernels(file))

    def address_of(symbol: Symbol) -> int | None:
        address = resolve(symbol)
        return offsets.get(symbol.name) if address is None else address

    return link([file], RELOCATION_TYPES, base, resolve=address_of)


def _lay_out_lds(file: ObjectFile, kernels: Mapping[str, Declaration]) -> tuple[dict[str, int], dict[str, int]]:
    """The offset of each LDS symbol, and the LDS size of each kernel. Kernels reuse one another's room."""
    ends = {name: kernel.descriptor.group_segment_fixed_size for name, kernel in kernels.items()}
    users = _lds_users(file, kernels)
    offsets, everyone = {}, ["", *kernels]
    for symbol in sorted(users, key=lambda symbol: not symbol.size):  # one of no size stands for all that follows
        sharers = everyone if "" in users[symbol] else users[symbol]
        offset = offsets[symbol.name] = align_up(max(ends.get(name, 0) for name in sharers), max(symbol.value, 1))
        ends |= dict.fromkeys(sharers, offset + symbol.size)
    return offsets, ends


def _lds_users(file: ObjectFile, kernels: Mapping[str, Declaration]) -> dict[Symbol, set[str]]:
    """The kernels whose code names each LDS symbol. The empty name stands for any other code."""
    code: dict[Section | None, list[Symbol]] = {}
    for symbol in sorted((each for each in file.symbols if each.name in kernels), key=lambda each: each.value):
        code.setdefault(symbol.section, []).append(symbol)
    users: dict[Symbol, set[str]] = {}
    for section in file.sections:
        inside = code.get(section, [])
        for offset, _, target, _ in section.relocations:
            if target and target.special_index == SHN_AMDGPU_LDS:
                index = bisect_right(inside, offset, key=lambda each: each.value) - 1
                is_kernel = index >= 0 and offset < inside[index].value + inside[index].size
                users.setdefault(target, set()).add(inside[index].name if is_kernel else "")
    return users


def find_kernels(file: ObjectFile, image: Image) -> dict[str, Kernel]:
    declared = declared_kernels(file)
    _, lds_sizes = _lay_out_lds(file, declared)
    kernels = {}
    for name, form, symbol, descriptor in declared.values():
        if (address := image.addresses.get(symbol.name)) is None:
            continue
        if form == "descriptor":
            descriptor = KernelDescriptor(image.read(address, DESCRIPTOR_SIZE))
        entry = address + signed(descriptor.kernel_code_entry_byte_offset, 64)
        kernels[name] = Kernel(name, form, address, entry, descriptor, lds_sizes[name])
    return kernels


def kernel_metadata(file: ObjectFile) -> dict[str, Mapping[str, Any]]:
    """Each kernel's entry of `amdhsa.kernels`, by the name that `find_kernels` gives it."""
    entries: dict[str, Mapping[str, Any]] = {}
    for note in file.notes():
        if (note.owner, note.type) != ("AMDGPU", metadata.NT_AMDGPU_METADATA):
            continue
        document = metadata.unpack(note.description)
        if isinstance(document, dict) and "amdhsa.kernels" not in document:
            continue  # PAL's
        if problem := metadata.hsa_problem(document):
            raise InputError(f"invalid HSA metadata: {problem}", Place(file.path))
        entries |= {kernel[".symbol"].removesuffix(".kd"): kernel for kernel in document["amdhsa.kernels"]}
    return entries
