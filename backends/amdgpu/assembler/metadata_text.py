"""Prints metadata as YAML, in LLVM's layout."""

import re
from collections.abc import Iterator
from typing import Any

from wavecheck.backends.amdgpu.assembler.metadata import in_order, typed_scalar

_KEY_WIDTH = 16
_SAFE = re.compile(r"[A-Za-z0-9_^.][A-Za-z0-9_^.,\t -]*(?<![ \t])")
_RESERVED = re.compile(r"null|Null|NULL|true|True|TRUE|false|False|FALSE|\.(?:nan|NaN|NAN|inf|Inf|INF)")
_NUMBER = re.compile(r"(?:[0-9]+\.?[0-9]*|\.[0-9]+)(?:[eE][-+]?[0-9]+)?|0o[0-7]+|0x[0-9a-fA-F]+")
_UNPRINTABLE = re.compile(r"[^\t -~]")
_ESCAPES = {
    **{code: f"\\x{code:02X}" for code in (*range(32), 127)},
    **{code: "\\" + letter for code, letter in zip(b'\0\a\b\t\n\v\f\r\x1b"\\', '0abtnvfre"\\', strict=True)},
}


def format_yaml(document: Any, hexadecimal: bool = False) -> str:
    return "".join(f"{line}\n" for line in ("---", *_lines(in_order(document), hexadecimal), "..."))


def _is_block(node: Any) -> bool:
    return isinstance(node, dict | list) and bool(node)


def _lines(node: Any, hexadecimal: bool) -> Iterator[str]:
    if not _is_block(node):
        yield _scalar(node, hexadecimal)
    elif isinstance(node, list):
        for item in node:
            for index, line in enumerate(_lines(item, hexadecimal)):
                yield ("  " if index else "- ") + line
    else:
        for key, value in node.items():
            name = _quoted(key) if isinstance(key, str) else _scalar(key, hexadecimal)
            if _is_block(value):
                yield f"{name}:"
                yield from (f"  {line}" for line in _lines(value, hexadecimal))
            else:
                yield f"{name + ':':<{_KEY_WIDTH}} {_scalar(value, hexadecimal)}"


def _scalar(value: Any, hexadecimal: bool) -> str:
    match value:
        case None:
            return "!nil ''"
        case bool():
            return str(value).lower()
        case int():
            return hex(value) if hexadecimal and value > 0 else str(value)
        case float():
            return f"{value:e}"
        case str():
            return ("" if value and isinstance(typed_scalar(value), str) else "!str ") + _quoted(value)
    return str(value)


def _quoted(text: str) -> str:
    if _UNPRINTABLE.search(text):
        return f'"{text.translate(_ESCAPES)}"'
    if _SAFE.fullmatch(text) and not _RESERVED.fullmatch(text) and not _NUMBER.fullmatch(text):
        return text
    return "'" + text.replace("'", "''") + "'"
