"""Parses one instruction: finds its mnemonic's forms, scans the rest, and says where a fault is."""

import difflib
import re
from collections.abc import Mapping
from functools import cache, lru_cache
from typing import NamedTuple

from wavecheck.backends.amdgpu.isa import images
from wavecheck.backends.amdgpu.isa.cursor import ExpressionReader, OperandCursor
from wavecheck.backends.amdgpu.isa.immediates import SYNTAXES
from wavecheck.backends.amdgpu.isa.matcher import Matcher
from wavecheck.backends.amdgpu.isa.model import Instruction, Kind, Opcode, Operand
from wavecheck.backends.amdgpu.isa.modifiers import Modifier
from wavecheck.backends.amdgpu.isa.opcodes import Opcodes, is_known_elsewhere
from wavecheck.backends.amdgpu.isa.rules import BrokenRule, check_dual
from wavecheck.backends.amdgpu.isa.scanner import Item, SpecialReaders, Written, read_addresses, scan
from wavecheck.backends.amdgpu.processors import Processor
from wavecheck.backends.errors import InputError
from wavecheck.backends.mc.expressions import error_at

_SUFFIX = re.compile(r"(.*?)(_e64_dpp|_e32|_e64|_sdwa|_dpp)?", re.DOTALL)
_LONGEST_MNEMONIC = 64
_LONGEST_CACHED_PIECE = 120


class _Mnemonic(NamedTuple):
    forms: tuple[Opcode, ...]
    special: SpecialReaders


class _NotPlain(Exception):
    """The text needs the assembler's symbols."""


def _refuse_expression(text: str, position: int, primary: bool = False, /) -> tuple[object, int]:
    raise _NotPlain


def _has_suffix(opcode: Opcode, suffix: str) -> bool:
    is_wide = opcode.encoding in ("VOP3", "VOP3P", "VINTERP")
    is_wide &= opcode.operation not in ("v_readlane_b32", "v_writelane_b32")
    match suffix:
        case "_e32":
            return not is_wide and not opcode.extension and opcode.encoding != "VOPD"
        case "_e64":
            return is_wide and not opcode.extension
        case "_e64_dpp":
            return is_wide and bool(opcode.extension)
    return not suffix or (opcode.extension.startswith(suffix[1:]) and not is_wide)


class Parser:
    def __init__(self, processor: Processor, opcodes: Opcodes) -> None:
        self._processor, self._opcodes = processor, opcodes
        self._matcher = Matcher(processor)
        self._mnemonic = lru_cache(maxsize=1 << 13)(self._look_up)
        self._piece = lru_cache(maxsize=1 << 15)(self._scan_piece)

    def parse(self, text: str, read_expression: ExpressionReader) -> Instruction:
        return self._parse_plain(text) or self._parse_fully(OperandCursor(text, 0, read_expression))

    def _parse_plain(self, text: str) -> Instruction | None:
        """The quick way for what compilers print: the pieces between commas come up again and again."""
        word, _, rest = text.partition(" ")
        mnemonic = self._mnemonic(word)
        if mnemonic is None or mnemonic.special or mnemonic.forms[0].encoding == "VOPD":
            return None
        written: list[Written] = []
        modifiers: tuple[Modifier, ...] = ()
        for piece in rest.split(", ") if rest else ():
            scanned = None if modifiers else self._piece(piece)
            if scanned is None:
                return None
            written.append(scanned[0])
            modifiers = scanned[1]
        try:
            return self._matcher.match(mnemonic.forms, written, modifiers)
        except BrokenRule:
            return None

    def _scan_piece(self, piece: str) -> tuple[Written, tuple[Modifier, ...]] | None:
        """One operand, and any modifiers after it."""
        if len(piece) > _LONGEST_CACHED_PIECE or "::" in piece or piece.rstrip().endswith(","):
            return None
        try:
            items = [item for _, item in scan(self._processor, OperandCursor(piece, 0, _refuse_expression), {}, 1)]
        except (InputError, _NotPlain):
            return None
        modifiers = tuple(item for item in items if isinstance(item, Modifier))
        if len(items) != len(modifiers) + 1 or isinstance(items[0], Modifier | list):
            return None
        return items[0], modifiers

    def _parse_fully(self, cursor: OperandCursor) -> Instruction:
        first, _ = self._parse_half(cursor)
        if cursor.at_end and first.opcode.encoding != "VOPD":
            return first
        if first.opcode.encoding != "VOPD":
            raise cursor.error("only v_dual instructions come in pairs")
        cursor.expect("::")
        start = cursor.position
        second, places = self._parse_half(cursor)
        if second.opcode.encoding != "VOPD" or not cursor.at_end:
            raise error_at(start, "invalid VOPDY instruction")
        try:
            check_dual(self._processor, first, second)
        except BrokenRule as fault:
            raise error_at(places.get(fault.culprit, 0), fault.message) from None
        size = max(first.size, second.size)
        return first._replace(size=size, dual=second._replace(size=size))

    def _parse_half(self, cursor: OperandCursor) -> tuple[Instruction, Mapping[int | str, int]]:
        """An instruction, and the position of each possible culprit of a `BrokenRule`."""
        start, word = cursor.position, cursor.next_word()
        mnemonic = self._mnemonic(word)
        if mnemonic is None:
            raise self._unknown(word, start)
        cursor.accept(word)
        forms = mnemonic.forms
        items = list(scan(self._processor, cursor, mnemonic.special, min(len(form.slots) for form in forms)))
        if forms[0].encoding == "MIMG":
            forms = (_image_form(self._processor, forms[0], items),)
        _check_order(items)
        written = [
            (position, member)
            for position, item in items
            if not isinstance(item, Modifier)
            for member in (item if isinstance(item, list) else [item])
        ]
        modifiers = [(position, item) for position, item in items if isinstance(item, Modifier)]
        places: dict[int | str, int] = {index: position for index, (position, _) in enumerate(written + modifiers)}
        places |= {modifier.name: position for position, modifier in modifiers}
        try:
            return self._matcher.match(forms, [item for _, item in written], [item for _, item in modifiers]), places
        except BrokenRule as fault:
            raise error_at(places.get(fault.culprit, start), fault.message) from None

    def _look_up(self, word: str) -> _Mnemonic | None:
        name, suffix = _split_suffix(word)
        written = (form for form in self._opcodes.named(name) if not form.has("only-decoded"))
        forms = tuple(form for form in written if _has_suffix(form, suffix))
        if not forms or (forms[0].encoding == "VOPD" and self._processor.wave_size != 32):
            return None
        syntaxes = ((index, SYNTAXES.get(slot.syntax)) for index, slot in enumerate(forms[0].slots))
        special: SpecialReaders = {index: syntax.read for index, syntax in syntaxes if syntax and syntax.read}
        return _Mnemonic(forms, {1: read_addresses} if forms[0].encoding == "MIMG" else special)

    def _unknown(self, word: str, start: int) -> InputError:
        name, suffix = _split_suffix(word)
        if forms := self._opcodes.named(name):
            if forms[0].encoding == "VOPD" and self._processor.wave_size != 32:
                return error_at(start, "instruction requires wavesize=32")
            if forms[0].has("only-decoded"):
                return error_at(start, "instruction requires the feature real-true16")
            return error_at(start, f"{suffix[1:]} variant of this instruction is not supported")
        if is_known_elsewhere(name):
            return error_at(start, "instruction not supported on this GPU")
        close = _closest(name, self._opcodes) if len(name) < _LONGEST_MNEMONIC else None
        return error_at(start, f"invalid instruction, did you mean: {close}?" if close else "invalid instruction")


@cache
def _closest(name: str, opcodes: Opcodes) -> str:
    return ", ".join(difflib.get_close_matches(name, opcodes.mnemonics, n=3, cutoff=0.8))


def _split_suffix(word: str) -> tuple[str, str]:
    parts = _SUFFIX.fullmatch(word.lower())
    assert parts
    return parts[1], parts[2] or ""


def _image_form(processor: Processor, opcode: Opcode, items: list[tuple[int, Item]]) -> Opcode:
    """The form with the sizes that the modifiers call for, which the written operands must have."""
    match items:
        case [(data_position, Operand() as data), (address_position, list() as members), *_]:
            values = {item.name: item.value for _, item in items if isinstance(item, Modifier)}
            if opcode.required - values.keys():
                raise error_at(0, "missing dim operand")
            modifiers = {name: values.get(name, default) for name, default in opcode.modifiers.items()}
            shape = tuple(member.dwords for member in members)
            spare = data.dwords - images.data_dwords(processor, opcode, modifiers)
            is_off = data.kind is Kind.OFF and opcode.has("filters") and "dim" in modifiers  # it encodes as v0
            if not is_off and (spare < 0 or (spare and not images.may_have_spare_data(opcode, modifiers))):
                raise error_at(data_position, "image data size does not match dmask, d16 and tfe")
            if shape not in images.address_shapes(processor, opcode, modifiers):
                raise error_at(address_position, "image address size does not match dim and a16")
            return images.sized(processor, opcode, 0 if is_off else data.dwords, shape)
    return opcode


def _check_order(items: list[tuple[int, Item]]) -> None:
    """Modifiers follow the operands, but a buffer's format may also come before the last one."""
    has_modifier = False
    for position, item in items:
        if isinstance(item, Modifier):
            has_modifier |= item.name not in ("dfmt", "nfmt", "format")
        elif has_modifier:
            raise error_at(position, "invalid operand for instruction")
