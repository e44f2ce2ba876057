"""What code is for: the triple, the target id, and how an ELF header says both."""

import re
from dataclasses import replace
from typing import NamedTuple

from wavecheck.backends.amdgpu.processors import (
    CODE_NAMES,
    PROCESSORS,
    Processor,
    default_mcpu,
    find_processor,
    operating_system,
    processor_for_elf_machine,
)
from wavecheck.backends.errors import InputError, Place, Unsupported
from wavecheck.backends.llvm_main import older_target
from wavecheck.backends.mc.objects import EM_AMDGPU, ObjectFile

HSA_TRIPLE = "amdgcn-amd-amdhsa"
CODE_OBJECT_VERSIONS = range(2, 7)  # the header's ABI version counts from the first
OS_ABIS = {"amdhsa": 64, "amdpal": 65, "mesa3d": 66}
MACHINE_MASK = 0xFF
_GENERIC_VERSION = 1 << 24  # of a generic target's list of members, in the header's flags

_MODES = {"xnack": 8, "sramecc": 10}  # from code object v4: where each has its two bits in the header's flags
_OLD_MODES = {"xnack": 8, "sramecc": 9}  # before: one bit, set for "on" and for "any"
_SETTINGS = {None: 1, False: 2, True: 3}
_SIGNS = {2: "-", 3: "+"}
_XNACK_NAMES = {"gfx901": "gfx900", "gfx903": "gfx902", "gfx905": "gfx904", "gfx907": "gfx906"}  # in code object v2
_DIRECTIVE = re.compile(r'\.amd(?:gcn_target|_amdgpu_isa)\s+"([^"\n]{0,200})"')
_TARGET_ID = re.compile(
    r"(?P<triple>(?:amdgcn|amdgpu[\w.]*)(?:-\w*){2,3}?)--?(?P<name>gfx[\w-]+|[a-z]+\d*)(?P<modes>(?::\w+[-+]|\+[\w-]+)*)"
)


class TargetId(NamedTuple):
    """As in `amdgcn-amd-amdhsa--gfx90a:xnack+`, or code object v3's `amdgcn-amd-amdhsa--gfx900+xnack`."""

    triple: str
    name: str
    suffix: str

    @staticmethod
    def parse(text: str) -> "TargetId | None":
        found = _TARGET_ID.fullmatch(text)
        if not found:
            return None
        triple, _ = older_target(found["triple"], found["name"])
        if found["name"] in _XNACK_NAMES:
            return TargetId(triple, _XNACK_NAMES[found["name"]], "+xnack")
        return TargetId(triple, CODE_NAMES.get(found["name"], found["name"]), found["modes"])

    @property
    def processor_id(self) -> str:
        return self.name + self.suffix

    @property
    def old_style(self) -> bool:
        return self.suffix.startswith("+")

    @property
    def modes(self) -> dict[str, bool]:
        words = re.findall(r"(xnack|sram-?ecc)(-?)", self.suffix)
        return {word.replace("-", ""): not minus for word, minus in words}

    def suits(self, processor: Processor) -> bool:
        """Whether its code is for a processor, of which either may leave a mode open."""
        agree = all(getattr(processor, mode) in (None, setting) for mode, setting in self.modes.items())
        return self.name == processor.name and agree

    def names(self, system: str, processor: Processor) -> bool:
        """Whether it is exactly that target. The old style could not leave a mode open, so it is not held to them."""
        same = self.name == processor.name if self.old_style else self.processor_id == processor.target_id
        return same and operating_system(self.triple) == system


def stated_target(text: str) -> TargetId | None:
    """What a directive in assembly text names."""
    for found in _DIRECTIVE.finditer(text):
        if not text[max(text.rfind("\n", max(found.start() - 80, 0), found.start()), 0) : found.start()].strip():
            return TargetId.parse(found[1])
    return None


def full_target_id(triple: str, processor: Processor) -> str:
    system, parts = operating_system(triple), [*triple.split("-"), "", "", ""]
    vendor = parts[1] if parts[1] not in ("", system) else "unknown"
    return f"amdgcn-{vendor}-{system or 'unknown'}-{parts[3]}-{processor.target_id}"


def fill_header(file: ObjectFile, system: str, processor: Processor, code_object_version: int) -> None:
    file.os_abi, file.flags = OS_ABIS.get(system, 0), processor.elf_machine
    file.flags |= _GENERIC_VERSION if processor.members and system == "amdhsa" and code_object_version >= 6 else 0
    file.abi_version = code_object_version - CODE_OBJECT_VERSIONS[0] if system == "amdhsa" else 0
    for mode in _MODES:
        if processor.has(f"{mode}-support"):
            setting = getattr(processor, mode)
            new_style = has_mode_fields(file.os_abi, file.abi_version)
            file.flags |= (
                _SETTINGS[setting] << _MODES[mode] if new_style else (setting is not False) << _OLD_MODES[mode]
            )


def has_mode_fields(os_abi: int, abi_version: int) -> bool:
    return os_abi == OS_ABIS["amdhsa"] and CODE_OBJECT_VERSIONS[0] + abi_version >= 4


def flag_names(flags: int, os_abi: int, abi_version: int) -> dict[str, int]:
    """What a header's flags hold, by LLVM's names."""
    machine = flags & MACHINE_MASK
    names = {
        f"EF_AMDGPU_MACH_AMDGCN_{name.upper().replace('-', '_')}": machine
        for name, entry in PROCESSORS.items()
        if entry.elf_machine == machine
    }
    for mode, position in _MODES.items():
        if not has_mode_fields(os_abi, abi_version):
            names[f"EF_AMDGPU_FEATURE_{mode.upper()}_V3"] = flags & 1 << _OLD_MODES[mode]
        else:
            setting = ("UNSUPPORTED", "ANY", "OFF", "ON")[flags >> position & 3]
            names[f"EF_AMDGPU_FEATURE_{mode.upper()}_{setting}_V4"] = flags & 3 << position
    names["EF_AMDGPU_GENERIC_VERSION_V1"] = flags & _GENERIC_VERSION
    return {name: value for name, value in names.items() if value}


def processor_in(file: ObjectFile) -> Processor:
    """What the header names. llc leaves it open when it is given no processor."""
    if not file.flags & MACHINE_MASK:
        return find_processor(default_mcpu(HSA_TRIPLE if file.os_abi == OS_ABIS["amdhsa"] else ""))
    try:
        return processor_for_elf_machine(file.flags & MACHINE_MASK)
    except Unsupported as error:
        raise Unsupported(error.message, Place(file.path)) from None


def processor_for_object(file: ObjectFile, mcpu: str, mattr: str) -> Processor:
    """What the header names, with the user's flags applied. They must agree."""
    if file.machine != EM_AMDGPU:
        raise InputError(f"not an AMDGPU object: its ELF machine is {file.machine}", Place(file.path))
    if mcpu and not file.flags & MACHINE_MASK:
        return find_processor(mcpu, mattr)
    name = processor_in(file).name
    signs = {mode: _SIGNS.get(file.flags >> position & 3) for mode, position in sorted(_MODES.items())}
    suffix = "".join(f":{mode}{sign}" for mode, sign in signs.items() if sign)
    stated = TargetId(HSA_TRIPLE, name, suffix if has_mode_fields(file.os_abi, file.abi_version) else "")
    processor = find_processor(mcpu or name, mattr)
    if not stated.suits(processor):
        raise InputError(f"the object is for {stated.processor_id}, not {processor.target_id}", Place(file.path))
    return with_stated_modes(processor, stated)


def with_stated_modes(processor: Processor, stated: TargetId | None) -> Processor:
    """The processor, with the modes that it leaves open set as a target id has them."""
    modes = {mode: on for mode, on in (stated.modes if stated else {}).items() if processor.has(f"{mode}-support")}
    return replace(
        processor,
        xnack=modes.get("xnack") if processor.xnack is None else processor.xnack,
        sramecc=modes.get("sramecc") if processor.sramecc is None else processor.sramecc,
    )
