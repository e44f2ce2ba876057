"""The `.attribute` directive, and the section that it fills."""

import re

from wavecheck.backends.errors import InputError, Unsupported
from wavecheck.backends.mc.assembler import Assembler
from wavecheck.backends.mc.leb128 import encode_leb128
from wavecheck.backends.mc.lexer import quote
from wavecheck.backends.mc.objects import Section
from wavecheck.backends.mc.parser import Operands

SHT_RISCV_ATTRIBUTES = 0x70000003
COMPRESSING = frozenset({"c", "zca", "zcb", "zce", "zcf"})
NO_COMPRESSION = "compressed instructions are not supported: Vortex has none, so build for rv32imf"

_TAGS = {"stack_align": 4, "arch": 5, "unaligned_access": 6, "priv_spec": 8, "priv_spec_minor": 10, "atomic_abi": 14}
_TAG_NAME = re.compile(rf"(?:Tag_RISCV_)?({'|'.join(_TAGS)})\b")
_WHOLE_FILE = b"\1"
# In the order in which LLVM lists them, each with the one that it implies.
_VERSIONS = {"i": "2p1", "m": "2p0", "f": "2p2", "zicond": "1p0", "zicsr": "2p0", "zifencei": "2p0", "zmmul": "1p0"}
_IMPLIED = {"m": "zmmul", "f": "zicsr"}


def _normalize(architecture: str) -> str:
    """Linkers want every extension with its version."""
    if not architecture.startswith("rv32"):
        raise Unsupported(f"the architecture '{architecture}' is not supported: only rv32 is")
    found = dict(re.findall(r"([zsx][a-z0-9]*?[a-z](?=(?:\d+p\d+)?(?:_|$))|[a-z])(\d+p\d+)?", architecture[4:]))
    if COMPRESSING & found.keys():
        raise Unsupported(NO_COMPRESSION)
    if all(found.values()):
        return architecture
    for name in found.keys() - _VERSIONS.keys():
        raise Unsupported(f"the extension '{name}' is not supported")
    names = found.keys() | {_IMPLIED.get(name) for name in found}
    return "rv32" + "_".join(name + version for name, version in _VERSIONS.items() if name in names)


class Attributes:
    def __init__(self) -> None:
        self._encoded: dict[int, bytes] = {}

    def read(self, assembler: Assembler, operands: Operands) -> None:
        name = operands.match(_TAG_NAME)
        tag = _TAGS[name[1]] if name else operands.bounded(0, 0xFFFFFFFF, "attribute")
        operands.expect(",")
        if tag % 2:
            text = _normalize(operands.text_string()).encode() if tag == _TAGS["arch"] else operands.string()
            if b"\0" in text:
                raise InputError("an attribute cannot hold a NUL byte")
            self._encoded[tag], shown = text + b"\0", quote(text)
        else:
            number = operands.bounded(0, 0xFFFFFFFF, "value")
            self._encoded[tag], shown = encode_leb128(number), str(number)
        assembler.show("\t.attribute\t{}, {}", tag, shown)

    def emit(self, assembler: Assembler) -> None:
        if self._encoded:
            pairs = b"".join(encode_leb128(tag) + value for tag, value in self._encoded.items())
            vendor = b"riscv\0" + _WHOLE_FILE + (5 + len(pairs)).to_bytes(4, "little") + pairs
            with assembler.aside(Section(".riscv.attributes", SHT_RISCV_ATTRIBUTES)):
                assembler.emit(b"A" + (4 + len(vendor)).to_bytes(4, "little") + vendor)
