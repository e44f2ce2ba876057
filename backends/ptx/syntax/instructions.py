"""Instructions and their operands, in both dialects. What an operand may be is decided when it is bound."""

from wavecheck.backends.ptx.syntax import constants
from wavecheck.backends.ptx.syntax.model import (
    Address,
    Group,
    Instruction,
    Name,
    Namespace,
    Operand,
    Prefixed,
    SourceLine,
)
from wavecheck.backends.ptx.syntax.tokens import Tokens, is_name


class InstructionParser:
    def __init__(self, tokens: Tokens, is_plus: bool) -> None:
        self.tokens = tokens
        self.is_plus = is_plus
        self.origins: tuple[SourceLine, ...] = ()  # from the last `.loc`

    def instruction(self, scope: Namespace) -> Instruction:
        tokens = self.tokens
        guard = self._guard() if tokens.accept("@") else None
        at, mnemonic = tokens.at, tokens.name("an instruction")
        while tokens.next[:1] == "." and tokens.next[1:2].isalpha():
            mnemonic += tokens.take()
        operands = self._list(";", in_call=mnemonic.partition(".")[0] == "call")
        return Instruction(at, mnemonic, operands, guard, scope, self.origins)

    def _guard(self) -> Operand:
        at, inverted = self.tokens.at, self.tokens.accept("!")
        predicate = Name(self.tokens.at, self.tokens.name("a predicate"))
        return Prefixed(at, "!", predicate) if inverted else predicate

    def _list(self, closer: str, in_call: bool = False) -> list[Operand]:
        tokens = self.tokens
        items: list[Operand] = []
        while tokens.next != closer:
            if items and not tokens.accept(","):
                tokens.expected(f"',' or '{closer}'")
            items.append(self._group(")") if in_call and tokens.next == "(" else self._operand())
        tokens.take()
        return items

    def _group(self, closer: str) -> Group:
        self.tokens.descend()
        group = Group(self.tokens.at, self.tokens.take(), self._list(closer))
        self.tokens.ascend()
        return group

    def _operand(self) -> Operand:
        tokens = self.tokens
        if _is_symbol(tokens.next) and tokens.after_next() in (",", ";"):  # as most are
            return Name(tokens.at, tokens.take())
        first = self._single()
        if tokens.next in ("|", "/"):
            return Group(first.at, tokens.take(), [first, self._single()])
        return first

    def _single(self) -> Operand:
        tokens = self.tokens
        token = tokens.next
        if _is_symbol(token):
            return self._named()
        if token == "[":
            return self._address(tokens.at)
        if token == "{":
            return self._group("}")
        if token in ("!", "-") and (_is_symbol(tokens.after_next()) or tokens.after_next() == "{"):
            return Prefixed(tokens.at, tokens.take(), self._single())
        if token in (",", ";", ""):
            tokens.expected("an operand")
        return constants.expression(tokens)

    def _named(self) -> Operand:
        tokens = self.tokens
        name = Name(tokens.at, tokens.take())
        if tokens.next == "[":
            if self.is_plus:
                return self._address(name.at, bank=name.text)
            tokens.take()
            name.offset, name.indexed = constants.integer(tokens), True
            tokens.expect("]")
        elif tokens.next in ("+", "-"):
            name.offset = constants.integer(tokens)
        return name

    def _address(self, at: int, bank: str = "") -> Address | Group:
        tokens = self.tokens
        tokens.expect("[")
        base = Name(tokens.at, tokens.take()) if _is_symbol(tokens.next) else None
        if tokens.accept(","):  # a texture and its coordinates
            tokens.descend()
            coordinates = Group(at, "[", [*filter(None, [base]), *self._list("]")])
            tokens.ascend()
            return coordinates
        address = Address(at, base, bank=bank)
        if base and self.is_plus and tokens.next in ("+", "+="):
            address.increments = tokens.take() == "+="
            if _is_symbol(tokens.next):
                address.index = Name(tokens.at, tokens.take())
            else:
                address.offset = constants.integer(tokens)
        elif not base or tokens.next in ("+", "-"):
            address.offset = constants.integer(tokens)
        tokens.expect("]")
        return address


def _is_symbol(token: str) -> bool:
    return is_name(token) and token != "WARP_SZ"
