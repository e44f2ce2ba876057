"""Code object metadata: YAML in assembly, MessagePack in a note."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterator, Mapping
from typing import Any

from wavecheck.backends.errors import InputError, Place
from wavecheck.backends.files import encode_text
from wavecheck.backends.mc.lexer import Lines

NT_AMDGPU_METADATA = 32
MAX_DEPTH = 100

# LLVM types a scalar by its text, quoted or not, unless it has a tag.
_INTEGER = re.compile(r"(-?)(?:0[xX]([0-9a-fA-F]+)|0[bB]([01]+)|0o?([0-7]+)|([1-9][0-9]{0,19}|0))")
_FLOAT = re.compile(r"[-+]?(?:(?:[0-9]+\.?[0-9]*|\.[0-9]+)(?:e[-+]?[0-9]+)?|inf|infinity|nan)", re.IGNORECASE)
_BOOLEANS = {"true": True, "false": False}
_BEFORE_COMMENT = re.compile(r"""(?:'[^']*'|"(?:[^"\\]|\\.)*+"?|[^;/]|/(?!/))*+""")
_NO_KEY = object()


def typed_scalar(text: str) -> int | bool | float | str:
    if found := _INTEGER.fullmatch(text):
        assert found.lastindex
        number = int(found[1] + found[found.lastindex], (16, 2, 8, 10)[found.lastindex - 2])
        if -(1 << 63) <= number < 1 << 64:
            return number
    return _BOOLEANS[text] if text in _BOOLEANS else float(text) if _FLOAT.fullmatch(text) else text


def parse_yaml(lines: Lines, path: str) -> Any:
    """The document. It is built from the parser's events, since a deep one would overflow the loader's stack."""
    import yaml

    texts = [_tidy(text) if ";" in text or "//" in text or "\t" in text else text for text in lines.texts]

    def error(message: str, mark: Any) -> InputError:
        index = min(mark.line, len(texts) - 1)
        return InputError(
            f"invalid metadata: {message}", Place(path, lines.numbers[index], mark.column + 1, texts[index])
        )

    data = encode_text("\n".join(texts))
    try:
        return _build(iter(yaml.CBaseLoader(data).get_event, None), error)
    except yaml.MarkedYAMLError as problem:
        raise error(str(problem.problem), problem.problem_mark) from None
    except yaml.reader.ReaderError as problem:
        line = lines.numbers[data.count(b"\n", 0, problem.position)]
        raise InputError(f"invalid metadata: {problem.reason}", Place(path, line)) from None


def _tidy(line: str) -> str:
    """A line without what assembly allows and YAML does not: a comment, and tabs in its indentation."""
    code = line.lstrip()
    kept: str = _BEFORE_COMMENT.findall(code)[0]
    return line[: len(line) - len(code)].expandtabs() + kept


def _build(events: Iterator[Any], error: Callable[[str, Any], InputError]) -> Any:
    import yaml

    documents: list[Any] = []
    parent: Any = documents
    key: Any = _NO_KEY
    ancestors: list[Any] = []
    scalars: dict[str, Any] = {}
    for event in events:
        kind = type(event)
        if kind is yaml.ScalarEvent:
            if event.value not in scalars:
                scalars[event.value] = typed_scalar(event.value)
            value = event.value if event.tag == "!str" else None if event.tag == "!nil" else scalars[event.value]
        elif kind is yaml.MappingStartEvent or kind is yaml.SequenceStartEvent:
            value = {} if kind is yaml.MappingStartEvent else []
        else:
            if kind is yaml.AliasEvent:
                raise error("aliases are not supported", event.start_mark)
            if kind is yaml.MappingEndEvent or kind is yaml.SequenceEndEvent:
                parent = ancestors.pop()
            continue
        if type(parent) is list:
            parent.append(value)
        elif key is not _NO_KEY:
            parent[key], key = value, _NO_KEY
        elif kind is not yaml.ScalarEvent:
            raise error("a key must be a scalar", event.start_mark)
        elif value in parent:
            raise error(f"duplicated mapping key '{value}'", event.start_mark)
        else:
            key = value
        if kind is not yaml.ScalarEvent:
            ancestors.append(parent)
            parent = value
            if len(ancestors) > MAX_DEPTH:
                raise error(f"it is nested more than {MAX_DEPTH} deep", event.start_mark)
    return documents[0] if documents else None


def in_order(node: Any) -> Any:
    """The document with its keys sorted as LLVM sorts them: numbers, then strings."""
    if type(node) is dict:
        keys = sorted(node, key=lambda key: (0, key) if isinstance(key, int | float) else (1, str(key)))
        return {key: in_order(node[key]) for key in keys}
    return [in_order(item) for item in node] if type(node) is list else node


def pack(document: Any) -> bytes:
    import msgpack

    packed: bytes = msgpack.packb(in_order(document), use_single_float=True)
    return packed


def unpack(data: bytes) -> Any:
    """The document in a note, or None if it is malformed or too deep."""
    import msgpack

    try:
        document = msgpack.unpackb(data, strict_map_key=False, unicode_errors="surrogateescape")
    except (ValueError, TypeError, OverflowError, msgpack.UnpackException):
        return None
    level = [document]
    for _ in range(MAX_DEPTH + 1):
        containers = (node.values() if type(node) is dict else node for node in level if type(node) in (dict, list))
        if not (level := [child for children in containers for child in children]):
            return document
    return None


# What each key must hold. A `!` marks one that is required.
_VALUE_KINDS = frozenset(
    ["by_value", "global_buffer", "dynamic_shared_pointer", "sampler", "image", "pipe", "queue"]
    + [
        f"hidden_{name}_{axis}"
        for name in ("block_count", "group_size", "remainder", "global_offset")
        for axis in "xyz"
    ]
    + [
        f"hidden_{name}"
        for name in ["grid_dims", "none", "printf_buffer", "hostcall_buffer", "heap_v1", "default_queue"]
    ]
    + [f"hidden_{name}" for name in ["completion_action", "multigrid_sync_arg", "dynamic_lds_size", "queue_ptr"]]
    + ["hidden_private_base", "hidden_shared_base"]
)
_ACCESS = frozenset(("read_only", "write_only", "read_write"))
_ARGUMENT = {
    **dict.fromkeys((".name", ".type_name"), str),
    **dict.fromkeys(("!.size", "!.offset", ".pointee_align"), int),
    "!.value_kind": _VALUE_KINDS,
    ".address_space": frozenset(("private", "global", "constant", "local", "generic", "region")),
    **dict.fromkeys((".access", ".actual_access"), _ACCESS),
    **dict.fromkeys((".is_const", ".is_restrict", ".is_volatile", ".is_pipe"), bool),
}
_KERNEL = {
    **dict.fromkeys(("!.name", "!.symbol", ".language", ".vec_type_hint", ".device_enqueue_symbol"), str),
    **{key: [int] for key in (".language_version", ".reqd_workgroup_size", ".workgroup_size_hint")},
    ".args": [_ARGUMENT],
    **dict.fromkeys(("!.kernarg_segment_size", "!.group_segment_fixed_size", "!.private_segment_fixed_size"), int),
    **dict.fromkeys(("!.kernarg_segment_align", "!.wavefront_size", "!.sgpr_count", "!.vgpr_count"), int),
    **dict.fromkeys(("!.max_flat_workgroup_size", ".sgpr_spill_count", ".vgpr_spill_count"), int),
    ".uses_dynamic_stack": bool,
}
_HSA_SCHEMA = {"!amdhsa.version": [int], "amdhsa.printf": [str], "!amdhsa.kernels": [_KERNEL]}
_TYPE_NAMES = {int: "an integer", str: "a string", bool: "true or false", list: "a list", dict: "a mapping"}


def hsa_problem(node: Any, schema: Any = _HSA_SCHEMA, name: str = "the document") -> str | None:
    """What makes a document invalid as HSA metadata, if anything does."""
    if type(schema) is frozenset:
        return None if type(node) is str and node in schema else f"{name} cannot be '{node}'"
    wanted: Any = schema if type(schema) is type else type(schema)
    if node.__class__ is not wanted:
        return f"{name} must be {_TYPE_NAMES[wanted]}"
    if wanted is list:
        return next(filter(None, (hsa_problem(item, schema[0], f"an entry of {name}") for item in node)), None)
    return _mapping_problem(node, schema, name) if wanted is dict else None


def _mapping_problem(node: Mapping[Any, Any], schema: Mapping[str, Any], name: str) -> str | None:
    for marked, inner in schema.items():
        key = marked.lstrip("!")
        if key not in node:
            if key != marked:
                return f"{name} has no {key}"
        elif type(node[key]) is not inner and (problem := hsa_problem(node[key], inner, key)):
            return problem
    return None
