"""Writes terms as LLVM IR. A term that varies is a vector with an element for each lane, and any other is a scalar."""

import hashlib
from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import DTypeLike

from wavecheck.backends.jit import elementary, rewrites
from wavecheck.backends.jit.doubts import Doubts
from wavecheck.backends.jit.graph import NotCompiled
from wavecheck.backends.simt.cross_lane import shuffle
from wavecheck.backends.simt.floats import NEAREST, Rounding
from wavecheck.backends.simt.terms import Primitive, Term, interpret, variable

_FLOATS = {2: "half", 4: "float", 8: "double"}
_BINARY = {
    Primitive.AND: "and",
    Primitive.OR: "or",
    Primitive.XOR: "xor",
    Primitive.ADD: "add",
    Primitive.SUBTRACT: "sub",
    Primitive.MULTIPLY: "mul",
    Primitive.FLOAT_ADD: "fadd",
    Primitive.FLOAT_SUBTRACT: "fsub",
    Primitive.FLOAT_MULTIPLY: "fmul",
    Primitive.FLOAT_DIVIDE: "fdiv",
}
_TO_WHOLE = {NEAREST: "rint", Rounding.UP: "ceil", Rounding.DOWN: "floor", Rounding.TOWARD_ZERO: "trunc"}
_ROUNDED = (Primitive.FLOAT_DIVIDE, Primitive.SQUARE_ROOT, Primitive.FMA, Primitive.SCALE)


def scalar_type(dtype: np.dtype[Any]) -> str:
    return _FLOATS[dtype.itemsize] if dtype.kind == "f" else "i1" if dtype.kind == "b" else f"i{8 * dtype.itemsize}"


def literal(value: Any) -> str:
    """Of a NumPy scalar."""
    bits = int(value.view(f"u{value.itemsize}"))
    return (
        f"bitcast (i{8 * value.itemsize} {bits} to {scalar_type(value.dtype)})"
        if value.dtype.kind == "f"
        else str(bits)
    )


class TermEmitter:
    """Values are LLVM's text for them, without their type."""

    def __init__(self, lanes: int, has_halves: bool) -> None:
        self.lanes, self.mask_type, self._has_halves = lanes, f"i{lanes}", has_halves
        self.lines: list[str] = []
        self.allocas: list[str] = []
        self.tables: dict[str, str] = {}  # the name of each constant array, by its text
        self.values: dict[Term, str] = {}  # those that the next line may use
        self.doubts = Doubts(lanes, self.fixed)
        self._count = 0

    def read(self, term: Term) -> str:
        """An INPUT or LOADED term that `values` lacks."""
        raise NotImplementedError

    def name(self) -> str:
        self._count += 1
        return f"t{self._count}"

    def emit(self, instruction: str) -> str:
        name = f"%{self.name()}"
        self.lines.append(f"{name} = {instruction}")
        return name

    def alloca(self, type: str) -> str:
        name = f"%{self.name()}"
        self.allocas.append(f"{name} = alloca {type}")
        return name

    def shaped(self, scalar: str, varies: bool = True) -> str:
        return f"<{self.lanes} x {scalar}>" if varies else scalar

    def type_of(self, term: Term) -> str:
        return self.shaped(scalar_type(term.dtype), term.varies)

    def value(self, term: Term) -> str:
        return interpret(term, self._apply, self.values)

    def bind(self, value: str, dtype: DTypeLike, varies: bool = False) -> Term:
        term = variable(None, dtype, varies)
        self.values[term] = value
        return term

    def fixed(self, term: Term) -> Term:
        """Its value, as a term that is made of no others."""
        return self.bind(self.value(term), term.dtype, term.varies)

    def typed(self, term: Term) -> str:
        return f"{self.type_of(term)} {self.value(term)}"

    def vector(self, term: Term) -> str:
        """Its value in each lane, whether or not it varies."""
        return self.value(term) if term.varies else self.splat(scalar_type(term.dtype), self.value(term))

    def splat(self, scalar: str, value: str) -> str:
        if not value.startswith("%"):
            return f"splat ({scalar} {value})"
        whole = self.shaped(scalar)
        first = self.emit(f"insertelement {whole} poison, {scalar} {value}, i32 0")
        return self.emit(f"shufflevector {whole} {first}, {whole} poison, {self.shaped('i32')} zeroinitializer")

    def _apply(self, term: Term, *operands: str) -> str:
        primitive = term.primitive
        if term.dtype == np.float16 and not self._has_halves:
            raise NotCompiled("the host has no halves")
        if primitive in (Primitive.INPUT, Primitive.LOADED):
            return self.read(term)
        if primitive is Primitive.CONSTANT:
            return literal(term.parameter)
        if any(each.primitive is Primitive.ELEMENTARY for each in term.operands):
            result, doubt = elementary.rounded(term, self.fixed)
            self.doubts.follow(term)
            self.doubts.add(term, doubt)
            return self.value(result)
        if (rewritten := rewrites.rewritten(term)) is not None:
            value = self.value(rewritten)
            self.doubts.copy(term, rewritten)
            return value
        if primitive in _ROUNDED and term.parameter != NEAREST:
            raise NotCompiled("a rounding mode")
        self.doubts.follow(term)
        if primitive is Primitive.ELEMENTARY:
            return "poison"  # only its conversion is compiled
        if primitive in _ACROSS_LANES:
            return _ACROSS_LANES[primitive](self, term, *operands)
        if term.varies:
            operands = tuple(map(self.vector, term.operands))
        typed = [
            f"{self.shaped(scalar_type(each.dtype), term.varies)} {value}"
            for each, value in zip(term.operands, operands, strict=True)
        ]
        return self._within_lane(term, operands, typed)

    def _within_lane(self, term: Term, operands: tuple[str, ...], typed: list[str]) -> str:
        primitive, result, emit = term.primitive, self.type_of(term), self.emit
        source = term.operands[0].dtype if term.operands else term.dtype

        def number(value: int) -> str:
            return self.splat(scalar_type(term.dtype), str(value)) if term.varies else str(value)

        def choose(test: str, if_so: str, if_not: str) -> str:
            return emit(f"select {self.shaped('i1', term.varies)} {emit(test)}, {result} {if_so}, {result} {if_not}")

        def call(intrinsic: str, *arguments: str) -> str:
            return emit(f"call {result} @llvm.{intrinsic}({', '.join(arguments)})")

        match primitive:
            case _ if primitive in _BINARY:
                return emit(f"{_BINARY[primitive]} {typed[0]}, {operands[1]}")
            case Primitive.NOT:
                return emit(f"xor {typed[0]}, {number(-1)}")
            case Primitive.SELECT:
                return emit(f"select {', '.join(typed)}")
            case Primitive.EQUAL:
                return emit(f"{'fcmp oeq' if source.kind == 'f' else 'icmp eq'} {typed[0]}, {operands[1]}")
            case Primitive.LESS:
                test = {"f": "fcmp olt", "i": "icmp slt"}.get(source.kind, "icmp ult")
                return emit(f"{test} {typed[0]}, {operands[1]}")
            case Primitive.BITCAST | Primitive.RESIZE:
                growth = term.itemsize - source.itemsize or source.kind == "b"
                cast = "trunc" if growth < 0 else "bitcast" if not growth else "sext" if source.kind == "i" else "zext"
                return emit(f"{cast} {typed[0]} to {result}")
            case Primitive.SHIFT_RIGHT if source.kind == "i":
                return emit(f"ashr {typed[0]}, {call('umin', typed[1], f'{result} {number(8 * term.itemsize - 1)}')}")
            case Primitive.SHIFT_LEFT | Primitive.SHIFT_RIGHT:
                shifted = emit(f"{'shl' if primitive is Primitive.SHIFT_LEFT else 'lshr'} {typed[0]}, {operands[1]}")
                return choose(f"icmp ult {typed[1]}, {number(8 * term.itemsize)}", shifted, number(0))
            case Primitive.DIVIDE:
                quotient = emit(f"udiv {typed[0]}, {call('umax', typed[1], f'{result} {number(1)}')}")
                return choose(f"icmp ne {typed[1]}, {number(0)}", quotient, number(0))
            case Primitive.POPULATION:
                return call("ctpop", *typed)
            case Primitive.LEADING_ZEROS:
                return call("ctlz", *typed, "i1 false")
            case Primitive.SQUARE_ROOT:
                return call("sqrt", *typed)
            case Primitive.ROUND if term.parameter in _TO_WHOLE:
                return call(_TO_WHOLE[term.parameter], *typed)
            case Primitive.FMA if term.itemsize > 2:
                for scale in term.operands[3:]:
                    self.doubts.add(term, scale != 0)
                return call("fma", *typed[:3])
            case Primitive.CONVERT if term.parameter == NEAREST and (term.itemsize > 2 or source == np.float32):
                growth = term.itemsize - source.itemsize
                of_float = "fpext" if growth > 0 else "fptrunc" if growth else "bitcast"
                return emit(f"{ {'i': 'sitofp', 'u': 'uitofp'}.get(source.kind, of_float) } {typed[0]} to {result}")
            case Primitive.TO_INTEGER:  # in range, by `rewrites`
                return emit(f"{'fptosi' if term.dtype.kind == 'i' else 'fptoui'} {typed[0]} to {result}")
        raise NotCompiled(primitive.name)

    def _lane(self, term: Term) -> str:
        return self._listed(np.arange(self.lanes, dtype=np.uint32))

    def _listed(self, elements: Any) -> str:
        return f"<{', '.join(f'{scalar_type(elements.dtype)} {literal(each)}' for each in elements)}>"

    def _ballot(self, term: Term, _: str) -> str:
        return self.emit(f"bitcast {self.shaped('i1')} {self.vector(term.operands[0])} to {self.mask_type}")

    def _lane_bit(self, term: Term, mask: str) -> str:
        return self.emit(f"bitcast {self.mask_type} {mask} to {self.shaped('i1')}")

    def _lookup(self, term: Term, _: str) -> str:
        table, (index,) = term.parameter, term.operands
        if index.primitive is Primitive.LANE:
            return self._listed(table)
        if term.dtype.kind == "b":
            raise NotCompiled("a table of flags")
        text = f"[{len(table)} x {scalar_type(table.dtype)}] [{self._listed(table)[1:-1]}]"
        return self._indexed(
            term,
            self.tables.setdefault(text, f"@table{hashlib.sha256(text.encode()).hexdigest()[:16]}"),
            index,
            len(table),
        )

    def _shuffle(self, term: Term, *_: str) -> str:
        source, lanes = term.operands
        whole = f"{self.shaped(scalar_type(source.dtype))} {self.vector(source)}"
        if not lanes.varies:
            return self.emit(f"extractelement {whole}, {self.typed(lanes & self.lanes - 1)}")
        if lanes.primitive is Primitive.LOOKUP and lanes.operands[0].primitive is Primitive.LANE:
            return self.emit(f"shufflevector {whole}, {whole}, {self.typed(lanes)}")
        if term.dtype.kind == "b":
            return self.value(shuffle(source.astype(np.uint32), lanes) != 0)
        self.lines.append(f"store {whole}, ptr {(array := self.alloca(self.type_of(term)))}")
        return self._indexed(term, array, lanes, self.lanes)

    def _indexed(self, term: Term, array: str, index: Term, length: int) -> str:
        """No index, whatever it is, leaves the array."""
        safe = np.minimum(index.astype(np.uint32), length - 1)
        places = self.emit(f"getelementptr {scalar_type(term.dtype)}, ptr {array}, {self.typed(safe)}")
        if not index.varies:
            return self.emit(f"load {self.type_of(term)}, ptr {places}")
        every_lane, result = f"{self.shaped('i1')} splat (i1 1)", self.type_of(term)
        return self.emit(
            f"call {result} @llvm.masked.gather({self.shaped('ptr')} align 1 {places}, {every_lane}, {result} poison)"
        )


_ACROSS_LANES: dict[Primitive, Callable[..., str]] = {
    Primitive.LANE: TermEmitter._lane,
    Primitive.BALLOT: TermEmitter._ballot,
    Primitive.LANE_BIT: TermEmitter._lane_bit,
    Primitive.LOOKUP: TermEmitter._lookup,
    Primitive.SHUFFLE: TermEmitter._shuffle,
}
