"""The table from an opcode's operation to its definition.

A definition keeps to the vocabulary of `simt.terms`. It takes one value for each source, in assembly order, already
of the source's dtype, and gives one of the result's dtype. Everything around it is the caller's job: operand fetch,
float modifiers, op_sel, SDWA, DPP, flushing denormals, masking, and `np.errstate(all="ignore")`.

It asks for anything else by naming a keyword-only parameter:

    flag    SCC, or the lane's bit of the carry-in, select or VCC mask, as booleans
    old     the destination's value before the instruction, of the result's dtype
    mode    the FloatMode
    clamp   whether the clamp bit is set, for integer results, which saturate
    lane    lane numbers, as uint32
    others  the modifier of that name, as an integer: op_sel, neg_lo, bitop3, byte_sel

A flag that comes beside a result is seldom read, so it may be a function of no arguments that computes it.
"""

from collections.abc import Callable
from dataclasses import dataclass
from enum import Enum, auto
from typing import Any, NamedTuple, TypeVar

import numpy as np

from wavecheck.backends.simt.floats import NEAREST, Rounding


class DataType(NamedTuple):
    name: str
    dtype: np.dtype[Any]

    @property
    def bits(self) -> int:
        return self.dtype.itemsize * 8

    @property
    def is_float(self) -> bool:
        return self.dtype.kind == "f"

    @property
    def is_pair(self) -> bool:
        return self.name.endswith("x2")


U16, U32, U64 = (DataType(f"u{bits}", np.dtype(f"uint{bits}")) for bits in (16, 32, 64))
I16, I32, I64 = (DataType(f"i{bits}", np.dtype(f"int{bits}")) for bits in (16, 32, 64))
F16, F32, F64 = (DataType(f"f{bits}", np.dtype(f"float{bits}")) for bits in (16, 32, 64))
# Both halves of a register as one word, after op_sel and neg have been applied to each.
F16X2, BF16X2, I16X2 = (DataType(name, np.dtype(np.uint32)) for name in ("f16x2", "bf16x2", "i16x2"))
FLOATS = (F16, F32, F64)


class FloatMode(NamedTuple):
    """The parts of the MODE register that change what an operation computes."""

    single_rounding: Rounding = NEAREST
    other_rounding: Rounding = NEAREST  # f16 follows f64
    ieee: bool = True
    saturates: bool = False  # FP16_OVFL
    has_fnuz_bytes: bool = False  # not in MODE: fp8 and bf8 are gfx942's own formats, and not OCP's

    def rounding(self, dtype: Any) -> Rounding:
        return self.single_rounding if dtype.itemsize == 4 else self.other_rounding


class Denormals(Enum):
    """Which float sources and results the caller flushes."""

    BY_MODE = auto()
    ALWAYS = auto()
    NEVER = auto()
    SOURCES_ALWAYS = auto()  # and the result is never subnormal
    RESULT_BY_MODE = auto()  # sources are kept
    MIN_MAX = auto()  # by MODE on processors with min-max-denorm-modes, and else never


@dataclass(frozen=True, slots=True)
class Definition:
    function: Callable[..., Any]
    sources: tuple[DataType, ...]
    result: DataType | None  # None for comparisons, whose function returns only the flag
    context: tuple[str, ...]  # the keyword parameters that the function takes
    sets_flag: bool = False  # with a result, the function returns (result, flag): SCC or the carry-out
    flags_nonzero: bool = False  # SCC becomes whether the result is not zero
    packed: bool = False  # the function is applied to the low halves, and again to the high halves
    mixed: bool = False  # each source is an f32, or an f16 that the caller widens, as op_sel_hi says
    writes_exec: bool = False  # a comparison's flag goes there too
    high_half: bool = False  # of a mix instruction's destination, or of a scalar one's source
    keeps_half: bool = False  # it leaves the other half of its destination from gfx9 on, and not just from gfx10 on
    splats_constants: bool = False  # from gfx11 on, an inline constant fills both halves of a source
    absolute_addend: bool = False  # the addend's bit of neg_hi means abs
    denormals: Denormals = Denormals.BY_MODE
    costly: bool = False  # slow, or slow on the garbage in inactive lanes: the caller passes only the active ones
    approximate: bool = False  # hardware's result may differ from ours in its last places
    usual: Callable[..., Any] | None = None  # the same without keywords, for rounding to nearest and no clamp


OPERATIONS: dict[str, Definition] = {}
Function = TypeVar("Function", bound=Callable[..., Any])


def operation(
    mnemonics: str, *sources: DataType, result: DataType | None, **traits: Any
) -> Callable[[Function], Function]:
    """Register a function under each of the space-separated mnemonics."""

    def register(function: Function) -> Function:
        code = function.__code__
        context = code.co_varnames[code.co_argcount : code.co_argcount + code.co_kwonlyargcount]
        record = Definition(function, sources, result, context, **{"sets_flag": result is None, **traits})
        OPERATIONS.update(dict.fromkeys(mnemonics.split(), record))
        return function

    return register


def family(mnemonics: str, types: tuple[DataType, ...], arity: int, **traits: Any) -> Callable[[Function], Function]:
    """Register a function whose sources and result share a type, for each type. `{}` stands for the type's name."""

    def register(function: Function) -> Function:
        for kind in types:
            for mnemonic in mnemonics.replace("{}", kind.name).split():
                packed = mnemonic.startswith("v_pk_")
                operation(mnemonic, *[kind] * arity, result=kind, packed=packed, **traits)(function)
        return function

    return register
