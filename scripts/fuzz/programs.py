"""Makes a random program from a seed. It has no undefined behaviour and no data race, and it ends.

Statements work on variables in allocas, so that any jump is legal. LLVM's SROA then turns those into phis.
"""

import random
import struct
from collections.abc import Callable
from typing import NamedTuple

from llvmlite import binding


class Type(NamedTuple):
    element: str
    count: int = 0  # of a vector

    def __str__(self) -> str:
        return f"<{self.count} x {self.element}>" if self.count else self.element

    @property
    def is_float(self) -> bool:
        return self.element in FLOAT_BITS

    @property
    def bits(self) -> int:
        return FLOAT_BITS.get(self.element) or int(self.element[1:])

    @property
    def suffix(self) -> str:
        return f"{f'v{self.count}' if self.count else ''}{'f' if self.is_float else 'i'}{self.bits}"


class Variable(NamedTuple):
    name: str
    type: Type
    is_uniform: bool  # is only ever computed from its like, so that the scalar unit gets work


class Parameter(NamedTuple):
    type: Type
    attribute: str = ""  # signext or zeroext
    copies: int = 0  # if it is passed `byval`: it is the last of an array of so many
    align: int = 4

    def __str__(self) -> str:
        if self.copies:
            return f"ptr addrspace(5) byval({self.array}) align {self.align}"
        return f"{self.type} {self.attribute}"

    @property
    def array(self) -> str:
        return f"[{self.copies} x {self.type}]"


class Callee(NamedTuple):
    name: str
    result: Type
    parameters: list[Parameter]


TRIPLE = "amdgcn-amd-amdhsa"
FLOAT_BITS = {"half": 16, "float": 32, "double": 64}
I1, I32 = Type("i1"), Type("i32")
TYPES = [
    *[I32] * 6,
    *map(Type, "i64 i64 i64 i16 i8 i1 i1 i24 i33 i48 i65 i128 float float half double".split()),  # noqa: SIM905
    *(Type(*shape) for shape in (("i16", 2), ("i8", 4), ("i32", 3), ("i64", 2), ("i1", 3), ("float", 2), ("half", 3))),
]
FLOATS = (0.0, -0.0, 1.0, -1.0, 0.5, 2.0, -4.0, 3.0, 0.375, 255.0, -1000.0)
INTEGER_INTRINSICS = "smin smax umin umax sadd.sat uadd.sat ssub.sat usub.sat".split()  # noqa: SIM905
FLOAT_INTRINSICS = {"fabs": 1, "sqrt": 1, "floor": 1, "rint": 1, "round": 1, "minimum": 2, "maximum": 2, "fma": 3}
ATOMICS = "add sub and or xor nand xchg max umin uinc_wrap udec_wrap".split()  # noqa: SIM905
BUDGETS = (
    *[""] * 4,
    '"amdgpu-num-vgpr"="12"',
    '"amdgpu-num-sgpr"="32"',
    '"amdgpu-num-vgpr"="20" "amdgpu-num-sgpr"="40"',
    '"amdgpu-waves-per-eu"="10"',
    '"frame-pointer"="all"',
)
FRAMES = (*[""] * 6, '"stackrealign"', "alignstack(8)", "noinline")
ALIGNMENTS = (4, 4, 8, 16, 16, 32, 64, 256, 1024)
ROW = 64  # the bytes of each memory that a work-item has to itself
GROUP = 128


def program(seed: int) -> str:
    """A module whose function `@p<seed>` is the one to verify."""
    rng, declarations, callees, texts = random.Random(seed), set[str](), list[Callee](), []
    for number in range(rng.choice((0, 0, 0, 1, 2))):
        body = Body(rng, declarations, callees, size=rng.randint(2, 8))
        texts.append(body.function(f"p{seed}.helper{number}", "internal "))
        callees.append(body.callee)
    body = Body(rng, declarations, callees, size=rng.choice((3, 5, 8, 12, 18, 30)))
    texts.append(body.kernel(f"p{seed}") if rng.random() < 0.6 else body.function(f"p{seed}", ""))
    return _promoted("\n".join([*sorted(declarations), *texts]))


def _promoted(text: str) -> str:
    binding.initialize_all_targets()
    machine = binding.Target.from_triple(TRIPLE).create_target_machine()
    module = binding.parse_assembly(f'target datalayout = "{machine.target_data}"\ntarget triple = "{TRIPLE}"\n{text}')
    module.verify()
    passes = binding.create_new_module_pass_manager()
    passes.add_sroa_pass()
    passes.run(module, binding.create_pass_builder(machine, binding.create_pipeline_tuning_options(speed_level=0)))
    return str(module)


class Body:
    def __init__(self, rng: random.Random, declarations: set[str], callees: list[Callee], size: int) -> None:
        self.rng, self.declarations, self.callees, self.size = rng, declarations, list(callees), size
        self.types = [I32, *rng.sample(TYPES, rng.randint(0, 3))]
        self.lines: list[str] = []
        self.entry: list[str] = []
        self.variables: list[Variable] = []
        self.memories: list[str] = []  # typed pointers to this work-item's rows
        self.labels: list[str] = []  # already placed
        self.promised: list[str] = []  # jumped to, and not yet placed
        self.names = 0

    # Functions

    def function(self, name: str, linkage: str) -> str:
        parameters = [self.parameter() for _ in range(self.rng.choice((1, 2, 2, 3, 3, 4, 4, 5, 36)))]
        self.callee = Callee(name, self.rng.choice(self.types), parameters)
        self.fill([(self.receive(f"%a{index}", each), each.type, False) for index, each in enumerate(parameters)])
        result = self.operand(self.callee.result, False)
        for variable in self.variables:
            other = self.convert(self.read(variable), variable.type, self.callee.result)
            result = self.emit(
                f"{'fadd' if self.callee.result.is_float else 'xor'} {self.callee.result} {result}, {other}"
            )
        listed = ", ".join(f"{parameter} %a{index}" for index, parameter in enumerate(parameters))
        return self.define(f"{linkage}{self.callee.result} @{name}({listed})", f"ret {self.callee.result} {result}", "")

    def parameter(self) -> Parameter:
        rng, type = self.rng, self.rng.choice(self.types)
        if rng.random() < 0.15:
            return Parameter(type, copies=rng.choice((1, 1, 2, 9)), align=rng.choice(ALIGNMENTS))
        is_narrow = not type.is_float and not type.count and type.bits < 32
        return Parameter(type, rng.choice(("", "signext", "zeroext")) if is_narrow else "")

    def last_element(self, parameter: Parameter, pointer: str) -> str:
        place = self.emit(f"getelementptr {parameter.type}, ptr addrspace(5) {pointer}, i32 {parameter.copies - 1}")
        return f"ptr addrspace(5) {place}, align 1"

    def receive(self, name: str, parameter: Parameter) -> str:
        """A `byval` argument's value, or 0 if its address is not aligned as promised."""
        if not parameter.copies:
            return name
        value = self.emit(f"load {parameter.type}, {self.last_element(parameter, name)}")
        is_aligned = self.emit(f"icmp eq i32 {self.misalignment(name, parameter.align)}, 0")
        return self.emit(f"select i1 {is_aligned}, {parameter.type} {value}, {parameter.type} zeroinitializer")

    def argument(self, parameter: Parameter) -> str:
        value = self.operand(parameter.type, False, 0.2)
        if parameter.copies:
            stored, value = value, self.name("%lent")
            self.entry.append(f"{value} = alloca {parameter.array}, align {parameter.align}, addrspace(5)")
            self.lines.append(f"store {parameter.type} {stored}, {self.last_element(parameter, value)}")
        return f"{parameter} {value}"

    def misalignment(self, pointer: str, align: int) -> str:
        return self.emit(f"and i32 {self.emit(f'ptrtoint ptr addrspace(5) {pointer} to i32')}, {align - 1}")

    def kernel(self, name: str) -> str:
        parameters = self.rng.choices(self.types, k=self.rng.randint(1, 6))
        item = self.call(I32, "amdgcn.workitem.id.x")
        row = self.emit(f"getelementptr [{ROW} x i8], ptr addrspace(1) %rows, i32 {item}")
        self.memories.append(f"ptr addrspace(1) {row}")
        if self.rng.random() < 0.3:
            self.declarations.add(f"@{name}.lds = addrspace(3) global [{GROUP} x [{ROW} x i8]] poison, align 16")
            self.add_memory(3, self.emit(f"getelementptr [{ROW} x i8], ptr addrspace(3) @{name}.lds, i32 {item}"))
        loaded = self.emit(f"load i32, ptr addrspace(1) {row}")
        arguments = [(f"%a{index}", type, True) for index, type in enumerate(parameters)]
        self.fill([*arguments, (item, I32, False), (loaded, I32, False)])
        for index, variable in enumerate(self.variables):
            place = self.emit(
                f"getelementptr [{len(self.variables)} x [16 x i8]], ptr addrspace(1) %out, i32 {item}, i32 {index}"
            )
            self.lines.append(f"store {variable.type} {self.read(variable)}, ptr addrspace(1) {place}, align 4")
        listed = "".join(f", {type} %a{index}" for index, type in enumerate(parameters))
        buffers = "ptr addrspace(1) noalias align 16 %rows, ptr addrspace(1) noalias %out"
        heading = f"amdgpu_kernel void @{name}({buffers}{listed})"
        return self.define(heading, "ret void", f'"amdgpu-flat-work-group-size"="1,{GROUP}"')

    def define(self, heading: str, last: str, attributes: str) -> str:
        code = "\n".join([*self.entry, *self.lines, last])
        return f"define {heading} {attributes} {self.rng.choice(BUDGETS)} {self.rng.choice(FRAMES)} {{\n{code}\n}}"

    def fill(self, inputs: list[tuple[str, Type, bool]]) -> None:
        rng = self.rng
        for _ in range(rng.choice((0, 0, 0, 0, 1, 1, 2, 3))):
            inputs = [*inputs, (self.add_stack_object(), I32, False)]
        for value, type, is_uniform in inputs:
            self.assign(self.declare(type, is_uniform), value)
        for _ in range(rng.choice((1, 1, 2, 2, 3, 4, 6, 24))):
            type, is_uniform = rng.choice(self.types), rng.random() < 0.4
            value = self.expression(type, is_uniform)
            self.assign(self.declare(type, is_uniform), value)
        self.statements(self.size, depth=0)
        for label in self.promised:
            self.place(label)

    def add_stack_object(self) -> str:
        """A row at the end of an alloca, which may be dynamic or beyond an offset's reach. Returns its misalignment."""
        rng, name = self.rng, self.name("%stack")
        align, rows = max(rng.choice(ALIGNMENTS), 16), rng.choice((1, 1, 1, 2, 3, 70))
        if rng.random() < 0.15:
            self.place(self.name("b"))
            self.lines.append(f"{name} = alloca [{ROW} x i8], i32 {rows}, align {align}, addrspace(5)")
        else:
            self.entry.append(f"{name} = alloca [{rows} x [{ROW} x i8]], align {align}, addrspace(5)")
        self.add_memory(5, self.emit(f"getelementptr [{ROW} x i8], ptr addrspace(5) {name}, i32 {rows - 1}"))
        return self.misalignment(name, align)

    def add_memory(self, space: int, row: str) -> None:
        pointer = f"ptr addrspace({space}) {row}"
        self.declarations.add(f"declare void @llvm.memset.p{space}.i32(ptr addrspace({space}), i8, i32, i1)")
        self.lines.append(
            f"call void @llvm.memset.p{space}.i32(ptr addrspace({space}) align 16 {row}, i8 77, i32 {ROW}, i1 0)"
        )
        self.memories.append(
            f"ptr {self.emit(f'addrspacecast {pointer} to ptr')}" if self.rng.random() < 0.2 else pointer
        )

    # Values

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
        if type.count:
            elements = (f"{type.element} {self.constant(Type(type.element), number)}" for _ in range(type.count))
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
        sizes = {each.bits * max(each.count, 1) for each in (source, type)}
        if len(sizes) == 1 and not source.is_float:  # the bits of a NaN are not defined
            return self.emit(f"bitcast {source} {value} to {type}")
        if source.count and source.count != type.count:
            element = self.emit(f"extractelement {source} {value}, i32 {self.index(source.count)}")
            return self.convert(element, Type(source.element), type)
        if type.count != source.count:
            element = f"{type.element} {self.convert(value, source, Type(type.element))}"
            return self.emit(f"insertelement {type} {self.constant(type)}, {element}, i32 {self.index(type.count)}")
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
        left, right = self.operand(type, is_uniform), self.operand(type, is_uniform, 0.5)
        if type.is_float:
            return self.emit(
                f"fcmp {self.rng.choice(('oeq', 'olt', 'oge', 'une', 'ugt', 'ule', 'ord'))} {type} {left}, {right}"
            )
        return self.emit(
            f"icmp {self.rng.choice(('eq', 'ne', 'slt', 'sge', 'sgt', 'ult', 'ule', 'ugt'))} {type} {left}, {right}"
        )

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
            condition = f"{Type('i1', type.count)} {self.comparison(type, is_uniform)}"
            return self.emit(f"select {condition}, {type} {part()}, {type} {part(0.4)}")
        if type.bits == 1 and chance < 0.5:
            return self.comparison(Type(self.rng.choice(self.types).element, type.count), is_uniform)
        return self.float_expression(type, part) if type.is_float else self.integer_expression(type, part)

    def float_expression(self, type: Type, part: Callable[..., str]) -> str:
        op = self.rng.choice(("fadd", "fadd", "fsub", "fmul", "fmul", "fdiv", "fneg", *FLOAT_INTRINSICS))
        if op in FLOAT_INTRINSICS:
            return self.call(type, f"{op}.{type.suffix}", *[(type, part(0.2 * n)) for n in range(FLOAT_INTRINSICS[op])])
        return self.emit(f"fneg {type} {part()}" if op == "fneg" else f"{op} {type} {part(0.1)}, {part(0.3)}")

    def integer_expression(self, type: Type, part: Callable[..., str]) -> str:
        rng, chance = self.rng, self.rng.random()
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

    # Statements

    def statements(self, count: int, depth: int) -> None:
        simple = [self.compute] * 8 + [self.access] * 3 * bool(self.memories) + [self.invoke] * 2 * bool(self.callees)
        while count > 0:
            if self.rng.random() < 0.3 and depth < 4 and count > 1:
                inner = self.rng.randint(1, count - 1)
                self.rng.choice((self.choose, self.choose, self.loop, self.loop, self.switch))(inner, depth + 1)
                count -= inner
            else:
                self.rng.choice([*simple, self.jump, self.jump, self.land, self.land])()
            count -= 1

    def compute(self) -> None:
        variable = self.rng.choice(self.variables)
        self.assign(variable, self.expression(variable.type, variable.is_uniform))

    def access(self) -> None:
        rng, memory, variable = self.rng, self.rng.choice(self.memories), self.rng.choice(self.variables)
        type, align = variable.type, rng.choice((1, 2, 4, 4, 8, 16))
        if type.is_float or type.bits % 8:
            type = I32  # memory holds nothing that is undefined
        is_atomic = rng.random() < 0.15 and not type.count and type.bits in (8, 16, 32, 64) and "addrspace" in memory
        align = type.bits // 8 if is_atomic else align
        place = self.emit(f"getelementptr [{align} x i8], {memory}, i32 {self.index((ROW - 16) // align + 1)}")
        pointer = f"{memory.rpartition(' ')[0]} {place}"
        if is_atomic:
            old = self.emit(f"atomicrmw {rng.choice(ATOMICS)} {pointer}, {type} {self.operand(type, False)} monotonic")
            self.assign(variable, self.convert(old, type, variable.type))
        elif rng.random() < 0.5:
            self.lines.append(f"store {type} {self.operand(type, False, 0.1)}, {pointer}, align {align}")
        else:
            self.assign(
                variable, self.convert(self.emit(f"load {type}, {pointer}, align {align}"), type, variable.type)
            )

    def invoke(self) -> None:
        callee, variable = self.rng.choice(self.callees), self.rng.choice(self.variables)
        target = f"@{callee.name}"
        if self.rng.random() < 0.2:
            target = self.emit(f"select i1 {self.condition()}, ptr {target}, ptr {target}")
        arguments = ", ".join(map(self.argument, callee.parameters))
        result = self.emit(f"call {callee.result} {target}({arguments})")
        self.assign(variable, self.convert(result, callee.result, variable.type))

    def place(self, label: str) -> None:
        self.lines += [f"br label %{label}", f"{label}:"]

    def branch(self, condition: str, taken: str) -> None:
        rest = self.name("b")
        ways = (taken, rest) if self.rng.random() < 0.7 else (rest, taken)
        condition = condition if ways[0] == taken else self.emit(f"xor i1 {condition}, true")
        self.lines += [f"br i1 {condition}, label %{ways[0]}, label %{ways[1]}", f"{rest}:"]

    def choose(self, count: int, depth: int) -> None:
        otherwise, end, split = self.name("b"), self.name("b"), self.rng.randint(1, count)
        self.branch(self.condition(), otherwise if split < count else end)
        self.statements(split, depth)
        if split < count:
            self.lines += [f"br label %{end}", f"{otherwise}:"]
            self.statements(count - split, depth)
        self.place(end)

    def switch(self, count: int, depth: int) -> None:
        cases, end = [self.name("b") for _ in range(self.rng.randint(2, 4))], self.name("b")
        selector = self.emit(f"and i32 {self.operand(I32, self.rng.random() < 0.4)}, 7")
        table = " ".join(f"i32 {value}, label %{self.rng.choice(cases)}" for value in self.rng.sample(range(8), 5))
        self.lines.append(f"switch i32 {selector}, label %{end} [{table}]")
        for case, following in zip(cases, [*cases[1:], end], strict=True):
            self.lines.append(f"{case}:")
            self.statements(count // len(cases) + 1, depth)
            self.lines.append(f"br label %{self.rng.choice((end, end, following))}")
        self.lines.append(f"{end}:")

    def is_below(self, counter: Variable, limit: str) -> str:
        """Count one more turn."""
        turns = self.read(counter)
        self.assign(counter, self.emit(f"add i32 {turns}, 1"))
        return self.emit(f"icmp ult i32 {turns}, {limit}")

    def loop(self, count: int, depth: int) -> None:
        counter, top, end = self.slot(I32, True), self.name("b"), self.name("b")
        tests_first, is_uniform = self.rng.random() < 0.4, self.rng.random() < 0.5

        def goes_on() -> str:
            return self.is_below(counter, self.emit(f"and i32 {self.operand(I32, is_uniform, 0.2)}, 3"))

        self.assign(counter, "0")
        self.place(top)
        if tests_first:
            self.branch(self.emit(f"xor i1 {goes_on()}, true"), end)
        self.assign(
            self.rng.choice([each for each in self.variables if each.type == I32] or [counter]), self.read(counter)
        )
        self.statements(count, depth)
        self.lines += [
            f"br label %{top}" if tests_first else f"br i1 {goes_on()}, label %{top}, label %{end}",
            f"{end}:",
        ]

    def jump(self) -> None:
        """Forwards to anywhere, or back a few times: out of loops and into them."""
        if self.labels and self.rng.random() < 0.4:
            again = self.emit(f"and i1 {self.is_below(self.slot(I32, True), '2')}, {self.condition()}")
            self.branch(again, self.rng.choice(self.labels))
        else:
            self.promised.append(self.name("b"))
            self.branch(self.condition(), self.promised[-1])

    def land(self) -> None:
        self.labels.append(
            self.promised.pop(self.rng.randrange(len(self.promised))) if self.promised else self.name("b")
        )
        self.place(self.labels[-1])
