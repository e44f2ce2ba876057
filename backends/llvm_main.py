"""What LLVM spells anew from release 23 on, put back into the spelling of release 22.

Nothing else knows the new spellings, so this module can go when llvmlite reads them. The sources are LangRef and LLVM's
pull requests 206480 (triples), 174293 (`denormal_fpenv`), 190641 (float literals) and 178666 (the byte type).
"""

import re
from collections.abc import Callable
from fractions import Fraction
from typing import NamedTuple, TypeVar

from wavecheck.backends.errors import InputError, Place

FIRST_RELEASE = 23

Result = TypeVar("Result")

# A subarch that names one processor: `9.0a` is gfx90a.
_PROCESSOR = re.compile(
    r"6\.0[0-2]|7\.0[0-5]|8\.(0[1235]|10)|9\.(0[024689ac]|42|50)|10\.(1[0-3]|3[0-6])|11\.(0[0-3]|5[0-4]|7[0-2])"
    r"|12\.[05][01]|13\.10"
)
# One that names a family: the processor that it means with no -mcpu, and the numbers of its members.
_FAMILIES = {
    "6": ("gfx600", "6.."),
    "7": ("gfx700", "7.."),
    "8": ("", "8.."),
    "9": ("gfx9-generic", "9.."),
    **dict.fromkeys(("9.4", "9.5"), ("gfx9-4-generic", "9[45].")),
    "10": ("gfx10-1-generic", "10.."),
    "10.1": ("gfx10-1-generic", "101."),
    "10.3": ("gfx10-3-generic", "103."),
    "11": ("gfx11-generic", "11.."),
    "11.7": ("gfx11-7-generic", "117."),
    "12": ("gfx12-generic", "12.."),
    "12.5": ("gfx12-5-generic", "125."),
    "13": ("gfx13-generic", "13.."),
}


def older_triple(triple: str) -> str:
    return re.sub(r"^amdgpu[^-]*", "amdgcn", triple)


def has_new_triple(source: str, triple: str) -> bool:
    return triple.startswith("amdgpu") if triple else bool(re.search(r'(?m)^\s*target\s+triple\s*=\s*"amdgpu', source))


def older_target(triple: str, mcpu: str) -> tuple[str, str]:
    """The triple and -mcpu that mean the same: `amdgpu9.00-amd-amdhsa` alone is `amdgcn-amd-amdhsa` with gfx900."""
    architecture = triple.partition("-")[0]
    subarch = architecture.removeprefix("amdgpu") if architecture.startswith("amdgpu") else ""
    number = subarch.replace(".", "")
    default, members = (f"gfx{number}", number) if _PROCESSOR.fullmatch(subarch) else _FAMILIES.get(subarch, ("", ".*"))
    named = re.fullmatch(r"gfx(\w+)(:.*)?", mcpu)
    if named and not re.fullmatch(members, named[1]):
        raise InputError(f"the processor {mcpu} lies outside the triple's subarch, {architecture}")
    return older_triple(triple), mcpu or default


class _Format(NamedTuple):
    exponent_bits: int
    fraction_bits: int

    @property
    def infinity(self) -> int:
        return (1 << self.exponent_bits) - 1 << self.fraction_bits

    @property
    def sign(self) -> int:
        return 1 << self.exponent_bits + self.fraction_bits

    @property
    def bias(self) -> int:
        return (1 << self.exponent_bits - 1) - 1

    def nearest(self, size: Fraction) -> int:
        """The bits of a magnitude, with ties to even."""
        exponent = size.numerator.bit_length() - size.denominator.bit_length()
        exponent = max(exponent - (size < Fraction(2) ** exponent), 1 - self.bias)
        significand = round(size / Fraction(2) ** (exponent - self.fraction_bits))
        return min((exponent + self.bias - 1 << self.fraction_bits) + significand, self.infinity) if size else 0

    def magnitude(self, bits: int) -> Fraction:
        exponent = max((bits & self.infinity) >> self.fraction_bits, 1)
        significand = bits % self.sign - (exponent - 1 << self.fraction_bits)
        return significand * Fraction(2) ** (exponent - self.bias - self.fraction_bits)


_FORMATS = {
    "half": _Format(5, 10),
    "bfloat": _Format(8, 7),
    "float": _Format(8, 23),
    "double": _Format(11, 52),
    "fp128": _Format(15, 112),
}
_MODES = {"ieee": "ieee", "preservesign": "preserve-sign", "positivezero": "positive-zero", "dynamic": "dynamic"}
_PAIR = r"(\w+)(?:\|(\w+))?"
_DENORMALS = re.compile(rf"(?:{_PAIR}(?:,(?=.)|$))?(?:float:{_PAIR})?")
_KEYWORDS = {"noipa": '"noipa"', "nooutline": '"nooutline"', "nofreeobj": '"nofreeobj"'}
_POINTER_OR_BYTE = r"(?:<\d+ x )?(?:ptr(?: addrspace\(\d+\))?|b\d+)>?"
_TOKEN = re.compile(
    rf"""(?P<triple> \btarget\s+triple\s*=\s*"amdgpu[^"\n]*" )
    | (?P<layout> \btarget\s+datalayout\s*=\s*"[^"\n]*" )
    | ;.* | "[^"]*" | [%@!$\#][-\w.$]+ | [-\w.$]+:
    | (?P<type> (?:half|bfloat|float|double|x86_fp80|fp128|ppc_fp128)\b )
    | (?P<denormals> denormal_fpenv\s*\([^()]*\) )
    | (?P<literal> f0x\w+ | [-+](?:inf|qnan|s?nan\(\w*\))(?!\w)
                 | [-+]?0x[0-9A-Fa-f]+\.[0-9A-Fa-f]*[pP][-+]?\d+ | [-+]?\d+\.\d*(?:[eE][-+]?\d+)? )
    | (?P<cast> bitcast(?=(?-x: ({_POINTER_OR_BYTE}) [^;\n]* to ({_POINTER_OR_BYTE}))) )
    | (?P<flags> [su]itofp(?:[ \t]+(?:nneg|fast|nnan|ninf|nsz|arcp|contract|afn|reassoc)\b)+ )
    | (?P<byte> b\d+\b(?![.$-]) )
    | (?P<keyword> (?:{"|".join(_KEYWORDS)})\b )
    | [\w.$]+""",
    re.VERBOSE,
)
_MOST_DIGITS, _MOST_EXPONENT_DIGITS = 4000, 5


def _number(text: str) -> Fraction:
    """The size of a decimal or a C99 hexadecimal literal."""
    is_hexadecimal = text.startswith("0x")
    digits, _, exponent = text.removeprefix("0x").lower().partition("p" if is_hexadecimal else "e")
    if len(digits) > _MOST_DIGITS or len(exponent.lstrip("+-0")) > _MOST_EXPONENT_DIGITS:
        raise InputError("floating-point constant is too long")
    whole, _, fraction = digits.partition(".")
    base = 16 if is_hexadecimal else 10
    scale = Fraction(2 if is_hexadecimal else 10) ** int(exponent or 0)
    return Fraction(int(whole + fraction, base), base ** len(fraction)) * scale


def _literal_bits(literal: str, type: str) -> int:
    format, text = _FORMATS[type], literal.lstrip("+-")
    sign, quiet = format.sign * literal.startswith("-"), 1 << format.fraction_bits - 1
    if text.startswith("f0x"):
        if not re.fullmatch(f"[0-9A-Fa-f]{{{format.sign.bit_length() // 4}}}", text[3:]):
            raise InputError(f"a {type} has {format.sign.bit_length() // 4} hexadecimal digits")
        return int(text[3:], 16)
    if text in ("inf", "qnan"):
        return sign | format.infinity | quiet * (text == "qnan")
    if text.endswith(")"):
        payload, signals = re.fullmatch(r"s?nan\(0x([0-9A-Fa-f]+)\)", text), text.startswith("s")
        if not payload or not signals <= int(payload[1], 16) < quiet:
            raise InputError(f"this is no payload for a NaN of type {type}")
        return sign | format.infinity | quiet * (not signals) | int(payload[1], 16)
    size = _number(text)
    if (bits := format.nearest(size)) == format.infinity or (size and not bits):
        raise InputError(f"floating-point constant {'overflows' if bits else 'underflows'} the type {type}")
    return sign | bits


def _older_literal(literal: str, type: str) -> str:
    if type not in _FORMATS:
        return literal.replace("f0x", "0xK") if type == "x86_fp80" else literal
    if type == "double" and re.fullmatch(r"[-+]?\d+\..*", literal):
        return literal
    bits, format, double = _literal_bits(literal, type), _FORMATS[type], _FORMATS["double"]
    if type == "fp128":
        return f"0xL{bits % 2**64:016X}{bits >> 64:016X}"
    if type in ("half", "bfloat"):
        return f"0x{'H' if type == 'half' else 'R'}{bits:04X}"
    # Release 22 writes a `float` as the `double` of the same value.
    if bits & format.infinity == format.infinity:
        size = double.infinity | bits % (1 << format.fraction_bits) << double.fraction_bits - format.fraction_bits
    else:
        size = double.nearest(format.magnitude(bits))
    return f"0x{double.sign * (bits >= format.sign) | size:016X}"


def _older_denormals(attribute: str) -> str:
    found = _DENORMALS.fullmatch("".join(attribute.split())[len("denormal_fpenv(") : -1])
    if not found or not found[0] or set(found.groups()) - {None, *_MODES}:
        raise InputError(f"denormal_fpenv takes `MODE[|MODE]`, `float: MODE[|MODE]` or both, of {', '.join(_MODES)}")
    pairs = {"denormal-fp-math": found.group(1, 2), "denormal-fp-math-f32": found.group(3, 4)}
    stated = (f'"{name}"="{_MODES[out]},{_MODES[into or out]}"' for name, (out, into) in pairs.items() if out)
    return " ".join(stated) + "\n" * attribute.count("\n")


def _older_token(token: re.Match[str], type: str) -> str:
    """`type` is the last float type that the text has named, which is that of a literal."""
    text = token[0]
    match token.lastgroup:
        case "triple":
            return re.sub(r'(?<=")[^"]+', lambda triple: older_triple(triple[0]), text, count=1)
        case "layout":
            return re.sub(r'(?<=[-"]p)([ue]*)[zo]', r"\1", text)
        case "denormals":
            return _older_denormals(text)
        case "literal":
            return _older_literal(text, type)
        case "cast":
            source, result = ("ptr" in each for each in token.groups()[token.lastindex or 0 :][:2])
            return text if source == result else "ptrtoint" if source else "inttoptr"
        case "flags":
            return text[:6] + " nneg" * ("nneg" in text)
        case "byte":
            return f"i{text[1:]}"
    return _KEYWORDS.get(text, text)


class _Edit(NamedTuple):
    start: int  # in the user's text
    length: int
    new_length: int


def _older_text(source: str, path: str) -> tuple[str, list[_Edit]]:
    """Every line stays where it was."""
    type, edits = "", []

    def respell(token: re.Match[str]) -> str:
        nonlocal type
        type = token["type"] or type
        try:
            older = _older_token(token, type) if token.lastgroup else token[0]
        except InputError as error:
            raise InputError(error.message, Place.of_offset(source, path, token.start())) from None
        if older != token[0]:
            edits.append(_Edit(token.start(), len(token[0]), len(older)))
        return older

    return _TOKEN.sub(respell, source), edits


def read_either(read: Callable[[str], Result], source: str, path: str) -> Result:
    """Give IR in either spelling to a reader that knows only the older. Errors are at the user's line and column."""
    try:
        return read(source)
    except InputError as error:
        text, edits = _older_text(source, path) if error.place and error.place.line else (source, [])
        if not edits:
            raise
    try:
        return read(text)
    except InputError as error:
        if not error.place or not error.place.line:
            raise
        lines = text.split("\n")[: error.place.line - 1]
        offset = sum(map(len, lines)) + len(lines) + max(error.place.column - 1, 0)
        for start, length, new_length in edits:
            if offset > start:
                offset = start if offset < start + new_length else offset + length - new_length
        raise InputError(error.message, Place.of_offset(source, path, offset)) from None
