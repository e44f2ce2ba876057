"""The parts of canonical IR text that occur everywhere: names, types, attributes, constants and metadata.

LLVM printed this text, so it is well formed. Whatever surprises us is a construct that we do not model.
"""

import re
import struct
from decimal import Decimal

from wavecheck.backends.errors import Unsupported
from wavecheck.backends.ir import model, types
from wavecheck.backends.ir.model import Constant, Metadata, Value
from wavecheck.backends.ir.types import Type

MAX_VECTOR_ELEMENTS = 1 << 16

_TOKEN = re.compile(r'[c%@!$]?"[^"]*"|[%@!$#]?[-+\w.$\\]+|;.*|\S')
_FLOATS = {"x86_fp80": 80, "fp128": 128, "ppc_fp128": 128}
_SIMPLE_TYPES: dict[str, Type] = {
    **{str(type): type for type in (types.HALF, types.BFLOAT, types.FLOAT, types.DOUBLE, types.VOID, types.METADATA)},
    **{str(type): type for type in (types.I1, types.I8, types.I16, types.I32, types.I64)},
    **{name: types.FloatType(name, bits) for name, bits in _FLOATS.items()},
    **{name: types.OpaqueType(name) for name in ("label", "token", "x86_amx", "opaque")},
}
_STARTS_TYPE = re.compile(rf"[%<\[{{]|(i\d+|ptr|target|{'|'.join(_SIMPLE_TYPES)})$").match
_CLOSERS = {"(": ")", "[": "]", "{": "}", "<": ">"}
_WORD_VALUES = {"true": 1, "false": 0, "null": 0, "none": 0}
_EXPRESSIONS = frozenset(
    {"getelementptr", "add", "sub", "xor", "trunc", "bitcast", "ptrtoint", "ptrtoaddr", "inttoptr", "addrspacecast"}
    | {"extractelement", "insertelement", "shufflevector"}
)
_CODE_ADDRESSES = frozenset({"blockaddress", "dso_local_equivalent", "no_cfi", "ptrauth"})
_VALUE_WORDS = {*_WORD_VALUES, *_EXPRESSIONS, *_CODE_ADDRESSES, "undef", "poison", "zeroinitializer", "splat", "asm"}


def unquote(token: str) -> bytes:
    """The bytes of a quoted token, whatever its sigil."""
    body = token[token.index('"') + 1 : -1].encode()
    return re.sub(rb"\\(\\|\w\w)", lambda found: bytes.fromhex(found[1].decode().replace("\\", "5C")), body)


def string_of(token: str) -> str:
    return unquote(token).decode(errors="surrogateescape")


def name_of(token: str) -> str:
    return string_of(token) if token.endswith('"') else token[1:]


def float_bits(token: str, type: Type) -> int:
    """The bit pattern of a float literal. LLVM writes a `float` as the `double` of the same value."""
    if token[:3] in ("0xL", "0xM"):
        return int(token[19:] + token[3:19], 16)
    if token[:3] in ("0xH", "0xR", "0xK"):
        return int(token[3:], 16)
    double = int(token, 16).to_bytes(8, "big") if token.startswith("0x") else struct.pack(">d", float(token))
    bits = int.from_bytes(double, "big")
    if type == types.DOUBLE:
        return bits
    if bits >> 52 & 0x7FF == 0x7FF:  # converting would quiet a signalling NaN
        return bits >> 63 << 31 | 0xFF << 23 | bits >> 29 & 0x7FFFFF
    return int.from_bytes(struct.pack(">f", *struct.unpack(">d", double)), "big")


class ModuleNames:
    """What names mean in a module. Types, attribute groups and metadata are parsed when first used."""

    def __init__(self) -> None:
        self.definitions: dict[str, str] = {}  # the text after `%T = type`, `attributes #0 =` or `!0 =`
        self.types: dict[str, Type] = dict(_SIMPLE_TYPES)
        self.groups: dict[str, dict[str, str]] = {}
        self.nodes: dict[str, Metadata] = {}
        self.globals: dict[str, model.Global] = {}  # by token
        self.locals: dict[str, Value] = {}  # of the current function, by token


class Tokens:
    """A cursor over one statement."""

    def __init__(self, text: str, scope: ModuleNames) -> None:
        self.scope = scope
        self._text = text
        self._stack: list[str] = ["", *reversed(_TOKEN.findall(text))]
        if len(self._stack) > 1 and self._stack[1][0] == ";":
            del self._stack[1]

    def peek(self, ahead: int = 0) -> str:
        return self._stack[-1 - ahead] if ahead < len(self._stack) else ""

    def take(self) -> str:
        if len(self._stack) == 1:
            raise self.surprise()
        return self._stack.pop()

    def accept(self, token: str) -> bool:
        found = self._stack[-1] == token
        if found:
            self._stack.pop()
        return found

    def expect(self, *tokens: str) -> None:
        if not all(map(self.accept, tokens)):
            raise self.surprise()

    def surprise(self) -> Unsupported:
        return Unsupported(f"cannot read '{self.peek()}' in the IR '{self._text.strip()[:120]}'")

    def words(self, choices: frozenset[str]) -> list[str]:
        found = []
        while self._stack[-1] in choices:
            found.append(self._stack.pop())
        return found

    def more(self, closer: str) -> bool:
        """Step through a comma-separated list: true before each entry, false once past its end."""
        self.accept(",")
        return not self.accept(closer)

    def bracketed(self) -> str:
        """Skip a bracketed group, and give its inside as text."""
        opener, depth, inside = self.take(), 1, []
        while depth:
            inside.append(self.take())
            depth += (inside[-1] == opener) - (inside[-1] == _CLOSERS[opener])
        return re.sub(r" ([,:)])", r"\1", " ".join(inside[:-1]))

    def address_space(self) -> int:
        return int(self.bracketed()) if self.accept("addrspace") else 0

    def at_type(self) -> bool:
        return _STARTS_TYPE(self._stack[-1]) is not None

    def type(self) -> Type:
        token = self.take()
        if token in self.scope.types:
            return self.scope.types[token]
        if token == "ptr":
            return types.PointerType(self.address_space())
        if token == "{" or (token == "<" and self.accept("{")):
            return self._struct_type(packed=token == "<")
        if token in ("<", "["):
            return self._sequence_type(token)
        if token == "target":
            return types.OpaqueType(f"target({self.bracketed()})")
        named = token[0] == "%"
        self.scope.types[token] = self._definition(token).type() if named else types.IntType(int(token[1:]))
        return self.scope.types[token]

    def _definition(self, token: str) -> "Tokens":
        return Tokens(self.scope.definitions[token], self.scope)

    def _struct_type(self, packed: bool) -> Type:
        fields = []
        while self.more("}"):
            fields.append(self.type())
        if packed:
            self.expect(">")
        return types.StructType(tuple(fields), packed)

    def _sequence_type(self, opener: str) -> Type:
        scalable = self.accept("vscale") and self.accept("x")
        count = int(self.take())
        self.expect("x")
        element = self.type()
        self.expect(_CLOSERS[opener])
        if scalable:
            return types.OpaqueType(f"<vscale x {count} x {element}>")
        if opener == "<" and count > MAX_VECTOR_ELEMENTS:
            raise Unsupported(f"a vector has more than {MAX_VECTOR_ELEMENTS} elements")
        return (types.VectorType if opener == "<" else types.ArrayType)(element, count)

    def attribute(self, attributes: dict[str, str]) -> None:
        token = self.take()
        if token[0] == "#":
            attributes.update(self._group(token))
        elif token[0] == '"':
            attributes[string_of(token)] = string_of(self.take()) if self.accept("=") else ""
        elif token in ("section", "partition", "gc"):
            attributes[token] = string_of(self.take())
        elif self.accept("=") or token in ("align", "cc"):
            attributes[token] = self.take()
        else:
            attributes[token] = self.bracketed() if self.peek() == "(" else ""

    def _group(self, token: str) -> dict[str, str]:
        if token not in self.scope.groups:
            tokens, self.scope.groups[token] = self._definition(token), {}
            tokens.expect("{")
            while not tokens.accept("}"):
                tokens.attribute(self.scope.groups[token])
        return self.scope.groups[token]

    def attributes_before_type(self) -> dict[str, str]:
        attributes: dict[str, str] = {}
        while not self.at_type():
            self.attribute(attributes)
        return attributes

    def parameter(self) -> model.Argument:
        """A type and its attributes, up to the name or value."""
        attributes: dict[str, str] = {}
        argument = model.Argument(self.type(), attributes=attributes)
        while argument.type != types.METADATA and self._at_attribute():
            if self.peek() in ("byval", "byref", "sret"):
                key = self.take()
                self.expect("(")
                argument.pointee = self.type()
                attributes[key] = str(argument.pointee)
                self.expect(")")
            else:
                self.attribute(attributes)
        return argument

    def _at_attribute(self) -> bool:
        token = self.peek()
        return token[0] == '"' or (token[0].isalpha() and token not in _VALUE_WORDS and token[:2] != 'c"')

    def typed_value(self) -> Value:
        return self.value(self.type())

    def value(self, type: Type) -> Value:
        token = self._stack[-1]
        if type == types.METADATA:
            return model.MetadataOperand(type, self.metadata())
        if token[0] != "%":
            return self.constant(type)
        self._stack.pop()
        if token not in self.scope.locals:  # filled in when its definition is reached
            self.scope.locals[token] = model.Instruction(type, "")
        return self.scope.locals[token]

    def constant(self, type: Type) -> Constant:
        token = self.take()
        if token[0] == "@":
            return self.scope.globals[token]
        if token[0] in "-0123456789":
            if isinstance(type, types.IntType):  # `int` alone refuses thousands of digits
                return model.Scalar(type, int(Decimal(token)) % (1 << type.bits))
            return model.Scalar(type, float_bits(token, type))
        if token in _WORD_VALUES:
            return model.Scalar(type, _WORD_VALUES[token])
        if token in ("undef", "poison"):
            return model.Undefined(type, token == "poison")
        if token in _EXPRESSIONS:
            return model.Expression(type, self._expression(token, type))
        if token in _CODE_ADDRESSES:
            detail = self.bracketed() if self.peek() == "(" else self.take()
            return model.Expression(type, model.Instruction(type, token, text=f"{token}({detail})"))
        return self._aggregate(token, type)

    def _aggregate(self, token: str, type: Type) -> Constant:
        if token == "zeroinitializer":
            if not isinstance(type, types.VectorType):
                return model.Zero(type)
            return model.Aggregate(type, [model.Scalar(type.element, 0)] * type.count)
        if token[:2] == 'c"':
            return model.Aggregate(type, [model.Scalar(types.I8, byte) for byte in unquote(token)])
        if token == "splat":
            self.expect("(")
            return model.Aggregate(type, self._constants(")") * types.element_count(type))
        if token not in _CLOSERS:
            raise self.surprise()
        if token == "<" and self.accept("{"):
            elements = self._constants("}")
            self.expect(">")
            return model.Aggregate(type, elements)
        return model.Aggregate(type, self._constants(_CLOSERS[token]))

    def _constants(self, closer: str) -> list[Constant]:
        elements = []
        while self.more(closer):
            elements.append(self.constant(self.type()))
        return elements

    def _expression(self, opcode: str, type: Type) -> model.Instruction:
        flags: dict[str, str] = {}
        while self.peek() != "(":
            flag = self.take()
            flags[flag] = self.bracketed() if flag == "inrange" else ""
        instruction = model.Instruction(type, opcode, flags=frozenset(flags))
        self.expect("(")
        if opcode == "getelementptr":
            instruction.element_type = self.type()
        while self.more(")"):
            instruction.operands.append(self.typed_value())
            if self.accept("to"):
                self.type()
        if opcode == "shufflevector":
            instruction.indices = shuffle_mask(instruction.operands.pop())
        return instruction

    def metadata(self) -> Metadata:
        if self.accept("null"):
            return None
        self.accept("distinct")
        if self.peek()[0] != "!":
            return self.typed_value()
        token = self.take()
        if token == "!":
            return self._fill_node([])
        if token[1] == '"':
            return string_of(token)
        if not token[1].isdigit():
            return f"{token}({self.bracketed()})"
        if token not in self.scope.nodes:
            text = self.scope.definitions[token].removeprefix("distinct ")
            node: list[Metadata] = []
            self.scope.nodes[token] = node if text.startswith("!{") else text  # first, as a node may hold itself
            if text.startswith("!{"):
                Tokens(text[1:], self.scope)._fill_node(node)
        return self.scope.nodes[token]

    def _fill_node(self, node: list[Metadata]) -> list[Metadata]:
        self.expect("{")
        while self.more("}"):
            node.append(self.metadata())
        return node


def shuffle_mask(mask: Value) -> tuple[int, ...]:
    if not isinstance(mask, model.Aggregate):
        return (-1,) * types.element_count(mask.type)
    return tuple(entry.bits if isinstance(entry, model.Scalar) else -1 for entry in mask.elements)
