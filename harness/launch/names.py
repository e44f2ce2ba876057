"""Finds a C++ kernel or variable by the name that it has in the source."""

import re
from collections.abc import Iterable, Iterator

# Before GCC 13 the demangler lacks the 16-bit floats. It gets built-in types in their place that no kernel has.
_NEWER_TYPES = (("DF16_", "Df", "decimal32", "_Float16"), ("DF16b", "Dd", "decimal64", "__bf16"))


def demangled(symbol: str) -> str:
    import cxxfilt  # which looks for the C++ library as it is imported

    older = symbol
    for code, substitute, _, _ in _NEWER_TYPES:
        older = older.replace(code, substitute)
    try:
        signature = str(cxxfilt.demangle(older))
    except cxxfilt.Error:
        return symbol
    for _, _, shown, name in _NEWER_TYPES if older != symbol else ():
        signature = signature.replace(shown, name)
    return signature


def symbols_named(name: str, symbols: Iterable[str]) -> list[str]:
    """A name may leave out the parameters, then the template's arguments, and any outer namespaces."""
    wanted = _plain(_without_extras(name))
    return [each for each in symbols if each.startswith("_Z") and wanted in _spellings(demangled(each))]


def _without_extras(signature: str) -> str:
    return signature.replace("(anonymous namespace)::", "").removeprefix("void ")


def _plain(name: str) -> str:
    """With no spaces, and numbers as `4` where the demangler has `4u` or `(Kind)4`."""
    name = re.sub(r"\bunsigned\s+int\b", "unsigned", name)
    return re.sub(r"\s+|(?<![\w.])\([\w: ]+\)(?=-?\d)", "", re.sub(r"\b(\d+)[uUlL]+\b", r"\1", name))


def _spellings(signature: str) -> Iterator[str]:
    name = _without_extras(signature)
    outline = name  # with the same length, and blank between brackets
    while (
        blanked := re.sub(r"<[^<>]*>|\([^()<>]*\)", lambda match: "\0" + "_" * (len(match[0]) - 1), outline)
    ) != outline:
        outline = blanked
    starts = [0, *(match.end() for match in re.finditer("::", outline))]
    ends = [len(name), *(match.start() for match in re.finditer("\0", outline))]
    return (_plain(name[start:end]) for start in starts for end in ends if end > starts[-1])
