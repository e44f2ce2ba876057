"""Random expressions over a function's variables. None is poison, and none has undefined behaviour."""

import struct
from collections.abc import Callable
from random import Random
from typing import NamedTuple


class Type(NamedTuple):
    element: str
    length: int = 0  # of a vector

    def __str__(self) -> str:
        return f"<{self.length} x {self.element}>" if self.length else self.element

    @property
    def is_float(self) -> bool:
        return self.element in FLOAT_BITS

    @property
    def bits(self) -> int:
        return FLOAT_BITS.get(self.element) or int(self.element[1:])

    @property
    def suffix(self) -> str:
        return f"{f'v{self.length}' if self.length else ''}{'f' if self.is_float else 'i'}{self.bits}"


class Variable(NamedTuple):
    name: str
    type: Type
    is_uniform: bool  # is only ever computed from its like, so that the scalar unit gets work


Part = Callable[..., str]  # makes an operand; it takes the chance that this is a constant

FLOAT_BITS = {"half": 16, "float": 32, "double": 64}
I1, I32 = Type("i1"), Type("i32")
TYPES = [
    *[I32] * 6,
    *map(Type, "i64 i64 i64 i16 i8 i1 i1 i24 i33 i48 i65 i128 float float half double".split()),  # noqa: SIM905
    *(Type(*shape) for shape in (("i16", 2), ("i8", 4), ("i32", 3), ("i64", 2), ("i1", 3), ("float", 2), ("half", 3))),
]
FLOATS = (0.0, -0.0, 1.0, -1.0, 0.5, 2.0, -4.0, 3.0, 0.375, 255.0, -1000.0)
INTEGER_INTRINSICS = "smin smax umin umax sadd.sat uadd.sat ssub.sat usub.sat".split()  # noqa: SIM905
FLOAT_INTRINSICS = {  # with the number of operands
    **dict.fromkeys(("fabs", "sqrt", "floor", "ceil", "trunc", "rint", "round", "canonicalize"), 1),
    **dict.fromkeys(("minimum", "maximum", "minnum", "maxnum"), 2),
    "fma": 3,
}
FLOAT_PREDICATES = "oeq one olt ole ogt oge ord uno ueq une ult ule ugt uge".split()  # noqa: SIM905
INTEGER_PREDICATES = "eq ne slt sle sgt sge ult ule ugt uge".split()  # noqa: SIM905


class Expressions:
    """Emits into `lines`. Variables live in allocas, which go into `entry`."""

    def __init__(self, rng: Random, declarations: set[str]) -> None:
        self.rng, self.declarations = rng, declarations
        self.types = [I32, *rng.sample(TYPES, rng.randint(0, 3))]
        self.lines: list[str] = []
        self.entry: list[str] = []
        self.variables: list[Variable] = []
        self.names = 0

    def name(self, prefix: str) -> str:
        self.names += 1
        return f"{prefix}{self.names}"

    def emit(self, text: str) -> str:
        self.lines.append(f"{(result := self.name('%t'))} = {text}")
        return result

    def call(self, result: Type, intrinsic: str, *arguments: tuple[Type, str]) -> str:
        self.declarations.add(f"declare {result} @llvm.{intrinsic}({', '.join(str(type) for type, _ in arguments)})")
        return self.emit(
            f"call {result} @llvm.{intrinsic}({', '.join(f'{type} {value}' for type, value in arguments)})"
        )

    def declare(self, type: Type, is_uniform: bool) -> Variable:
        self.variables.append(self.slot(type, is_uniform))
        return self.variables[-1]

    def slot(self, type: Type, is_uniform: bool) -> Variable:
        name = self.name("%x")
        self.entry += [
            f"{name} = alloca {type}, addrspace(5)",
            f"store {type} zeroinitializer, ptr addrspace(5) {name}",
        ]
        return Variable(name, type, is_uniform)

    def read(self, variable: Variable) -> str:
        return self.emit(f"load {variable.type}, ptr addrspace(5) {variable.name}")

    def assign(self, variable: Variable, value: str) -> None:
        self.lines.append(f"store {variable.type} {value}, ptr addrspace(5) {variable.name}")

    def constant(self, type: Type, number: int | None = None) -> str:
        rng, bits = self.rng, type.bits
        if type.length:
            elements = (f"{type.element} {self.constant(Type(type.element), number)}" for _ in range(type.length))
            return f"<{', '.join(elements)}>"
        if type.is_float:
            return "0x" + struct.pack(">d", rng.choice(FLOATS)).hex()
        power = 1 << rng.randrange(bits)
        choices = (rng.randint(-16, 64), rng.getrandbits(bits), power, power - 1, -power, 0xFF00, 1000)
        return str((rng.choice(choices) if number is None else number) % (1 << bits))

    def operand(self, type: Type, is_uniform: bool, constants: float = 0.0) -> str:
        allowed = [each for each in self.variables if each.is_uniform or not is_uniform]
        if not allowed or self.rng.random() < constants:
            return self.constant(type)
        fitting = [each for each in allowed if each.type == type]
        variable = self.rng.choice(fitting if fitting and self.rng.random() < 0.8 else allowed)
        return self.convert(self.read(variable), variable.type, type)

    def convert(self, value: str, source: Type, type: Type) -> str:
        if source == type:
            return value
        sizes = {each.bits * max(each.length, 1) for each in (source, type)}
        if len(sizes) == 1 and not source.is_float:  # the bits of a NaN are not defined
            return self.emit(f"bitcast {source} {value} to {type}")
        if source.length and source.length != type.length:
            element = self.emit(f"extractelement {source} {value}, i32 {self.index(source.length)}")
            return self.convert(element, Type(source.element), type)
        if type.length != source.length:
            element = f"{type.element} {self.convert(value, source, Type(type.element))}"
            return self.emit(f"insertelement {type} {self.constant(type)}, {element}, i32 {self.index(type.length)}")
        sign = self.rng.choice("su")
        if source.is_float and not type.is_float:
            return self.call(type, f"fpto{sign}i.sat.{type.suffix}.{source.suffix}", (source, value))
        if source.is_float or type.is_float:
            op = f"{sign}itofp" if not source.is_float else "fpext" if source.bits < type.bits else "fptrunc"
        else:
            op = "trunc" if source.bits > type.bits else "sext" if sign == "s" else "zext"
        return self.emit(f"{op} {source} {value} to {type}")

    def index(self, count: int) -> str:
        words = [each for each in self.variables if each.type == I32]
        if not words or self.rng.random() < 0.6:
            return str(self.rng.randrange(count))
        return self.emit(f"urem i32 {self.read(self.rng.choice(words))}, {count}")

    def comparison(self, type: Type, is_uniform: bool) -> str:
        return self.compare(type, self.operand(type, is_uniform), self.operand(type, is_uniform, 0.5))

    def compare(self, type: Type, left: str, right: str) -> str:
        opcode, predicates = ("fcmp", FLOAT_PREDICATES) if type.is_float else ("icmp", INTEGER_PREDICATES)
        return self.emit(f"{opcode} {self.rng.choice(predicates)} {type} {left}, {right}")

    def condition(self) -> str:
        is_uniform = self.rng.random() < 0.4
        if self.rng.random() < 0.5:
            return self.operand(I1, is_uniform)
        return self.comparison(Type(self.rng.choice(self.types).element), is_uniform)

    def expression(self, type: Type, is_uniform: bool, depth: int = 0) -> str:
        def part(constants: float = 0.0) -> str:
            nests = depth < 2 and self.rng.random() < 0.25
            return self.expression(type, is_uniform, depth + 1) if nests else self.operand(type, is_uniform, constants)

        chance = self.rng.random()
        if chance < 0.1:
            condition = f"{Type('i1', type.length)} {self.comparison(type, is_uniform)}"
            return self.emit(f"select {condition}, {type} {part()}, {type} {part(0.4)}")
        if chance < 0.16:  # as minima, maxima and clamps are written
            left, right = part(), part(0.5)
            condition = f"{Type('i1', type.length)} {self.compare(type, left, right)}"
            return self.emit(
                f"select {condition}, {', '.join(f'{type} {x}' for x in self.rng.sample((left, right), 2))}"
            )
        if type.bits == 1 and chance < 0.5:
            return self.comparison(Type(self.rng.choice(self.types).element, type.length), is_uniform)
        return self.float_expression(type, part) if type.is_float else self.integer_expression(type, part)

    def float_expression(self, type: Type, part: Part) -> str:
        op = self.rng.choice(("fadd", "fadd", "fsub", "fmul", "fmul", "fdiv", "frem", "fneg", *FLOAT_INTRINSICS))
        if op in FLOAT_INTRINSICS:
            return self.call(type, f"{op}.{type.suffix}", *[(type, part(0.2 * n)) for n in range(FLOAT_INTRINSICS[op])])
        return self.emit(f"fneg {type} {part()}" if op == "fneg" else f"{op} {type} {part(0.1)}, {part(0.3)}")

    def integer_expression(self, type: Type, part: Part) -> str:
        rng, chance = self.rng, self.rng.random()
        if type.bits > 8 and rng.random() < 0.15:  # operands that are known to be narrow take paths of their own
            part = self.narrowed(type, part)
        if chance < 0.6 or type.bits == 1:
            return self.emit(
                f"{rng.choice(('add', 'add', 'sub', 'mul', 'and', 'or', 'xor'))} {type} {part(0.1)}, {part(0.4)}"
            )
        if chance < 0.8:
            count = self.emit(f"and {type} {part()}, {self.constant(type, (1 << type.bits.bit_length() - 1) - 1)}")
            count = rng.choice((count, self.constant(type, rng.randrange(type.bits))))
            return self.emit(f"{rng.choice(('shl', 'lshr', 'ashr'))} {type} {part(0.1)}, {count}")
        if chance < 0.86 and type.bits <= 64:
            op, divisor = rng.choice(("udiv", "urem", "sdiv", "srem")), part(0.5)
            if op[0] == "s":  # an even divisor is not -1
                divisor = self.emit(f"and {type} {divisor}, {self.constant(type, -2)}")
            return self.emit(f"{op} {type} {part()}, {self.emit(f'or {type} {divisor}, {self.constant(type, 2)}')}")
        name = rng.choice((*INTEGER_INTRINSICS, "ctpop", "bitreverse", "ctlz", "cttz", "abs", "fshl", "fshr"))
        count_of = {"ctpop": 1, "bitreverse": 1, "ctlz": 1, "cttz": 1, "abs": 1, "fshl": 3, "fshr": 3}.get(name, 2)
        flags = [(I1, "false")] if name in ("ctlz", "cttz", "abs") else []
        return self.call(type, f"{name}.{type.suffix}", *[(type, part(0.25 * n)) for n in range(count_of)], *flags)

    def narrowed(self, type: Type, whole: Part) -> Part:
        bits = self.rng.choice([bits for bits in (8, 16, 23, 24, 25, 32) if bits < type.bits])
        narrow, extension = Type(f"i{bits}", type.length), self.rng.choice(("zext", "sext"))

        def part(constants: float = 0.0) -> str:
            cut = self.emit(f"trunc {type} {whole(constants)} to {narrow}")
            return self.emit(f"{extension} {narrow} {cut} to {type}")

        return part
