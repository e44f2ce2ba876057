"""PTXPlus leaves out modifiers that PTX demands, and is loose about types. This finds the PTX that it means."""

from wavecheck.backends.ptx.semantics.formats import ROUNDINGS
from wavecheck.backends.ptx.suffixes import Suffixes
from wavecheck.backends.ptx.types import TYPES

_PAIRED_TYPES = {"bb64": "b64", "ff64": "f64", "bb128": "b128"}
_ON_BITS = ("and", "or", "xor", "not", "cnot", "shl", "andn", "orn", "nandn", "norn", "exch", "cas")
_APPROXIMATE = ("sin", "cos", "lg2", "ex2", "rsqrt")


def _retyped(words: list[str], kind: str) -> list[str]:
    return [kind + word[1:] if word in TYPES and TYPES[word].is_integer else word for word in words]


def _conversion(words: list[str], simulated: bool) -> list[str]:
    types = [TYPES[word] for word in words if word in TYPES]
    if len(types) != 2 or any(word[:-1] in ROUNDINGS for word in words):
        return words
    (result, source), stated = types, [word for word in words if word in ROUNDINGS]
    words = [word for word in words if word not in stated]
    if result.is_integer and not source.is_integer:  # with no mode, GPGPU-Sim has only C's cast
        return [f"{stated[0] if stated else 'rz' if simulated else 'rn'}i", *words]
    rounds = not result.is_integer and (source.is_integer or result.bits < source.bits)
    return (stated or ["rn"]) * rounds + words


def respell(suffixes: Suffixes, simulated: bool) -> None:
    name = suffixes.name
    words = [_PAIRED_TYPES.get(word, word) for word in suffixes.rest if word not in ("half", "cc")]
    has_mode = any(word in (*ROUNDINGS, "approx", "full") for word in words)
    is_float = any(word in ("f32", "f64") for word in words)
    if name in _ON_BITS or (name in ("atom", "red") and set(words) & set(_ON_BITS)):
        words = _retyped(words, "b")
    elif name in ("abs", "neg"):
        words = _retyped(words, "s")
    elif name == "cvt":
        words = _conversion(words, simulated)
    elif name == "vote" and not set(words) & set(TYPES):
        words.append("pred")
    elif is_float and not has_mode and name in (*_APPROXIMATE, "rcp", "sqrt", "div"):
        words.append("approx" if name in _APPROXIMATE else "rn")
    suffixes.rest = words
