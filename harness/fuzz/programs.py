"""Makes a random program from a seed. It has no undefined behaviour and no data race, and it ends.

Statements work on variables in allocas, so that any jump is legal. LLVM's SROA then turns those into phis.
"""

import re
from functools import partial
from random import Random
from typing import NamedTuple

from wavecheck.backends.ir import llvm
from wavecheck.harness.fuzz.expressions import I32, TYPES, Expressions, Type, Variable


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
# Programs are written for AMDGPU.
_FOR_NVPTX = (
    (r",? addrspace\(5\)", ""),
    (r"addrspacecast (ptr %\w+ to)", r"bitcast \1"),
    (r"memset\.p5", "memset.p0"),
    (r"amdgpu_kernel", "ptx_kernel"),
    (r"amdgcn\.workitem\.id", "nvvm.read.ptx.sreg.tid"),
    (r'"amdgpu-flat-work-group-size"="1,', '"nvvm.maxntid"="'),
    (r' "amdgpu-[^"]*"="[^"]*"', ""),
)


def program(rng: Random, name: str, triple: str) -> str:
    """A module in which the function of this name is the one to verify."""
    declarations, callees, texts = set[str](), list[Callee](), []
    kind = rng.choice(("formula", "formula", "function", "kernel"))
    for number in range(0 if kind == "formula" else rng.choice((0, 0, 0, 1, 2))):
        body = BodyWriter(rng, declarations, callees, size=rng.randint(2, 8))
        texts.append(body.function(f"helper{number}", "internal "))
        callees.append(body.callee)
    body = BodyWriter(rng, declarations, callees, size=rng.choice((3, 3, 5, 8, 12, 18, 30)))
    texts.append({"formula": body.formula, "function": body.function, "kernel": body.kernel}[kind](name))
    text = "\n".join([*sorted(declarations), *texts])
    for pattern, replacement in _FOR_NVPTX if triple.startswith("nvptx") else ():
        text = re.sub(pattern, replacement, text)
    return _portable(llvm.run_passes(llvm.canonicalize(text, name, triple).text, name, ["sroa"]))


def _portable(text: str) -> str:
    """Without what LLVM adds as it prints, and releases from 15 on cannot all read."""

    def bare(declaration: re.Match[str]) -> str:
        return re.sub(r" (\w+\((none|\w+ -?\d+, -?\d+)\)|#\d+|noundef|writeonly|immarg)", "", declaration[0])

    text = re.sub(r"^declare .*", bare, text, flags=re.MULTILINE)
    text = re.sub(r"^(target datalayout|source_filename|;).*\n|(?<=inbounds) nuw", "", text, flags=re.MULTILINE)
    text = re.sub(
        r"^attributes (#\d+) .*\n", lambda at: at[0] * (text.count(f"{at[1]} ") > 1), text, flags=re.MULTILINE
    )
    return re.sub(r"splat \((\w+) ([^)]*)\)", partial(_spelt_out, text), text)


def _spelt_out(text: str, splat: re.Match[str]) -> str:
    """The nearest vector type before a splat gives its length."""
    start = text.rindex(f" x {splat[1]}>", 0, splat.start())
    length = int(text[text.rindex("<", 0, start) + 1 : start])
    return f"<{', '.join([f'{splat[1]} {splat[2]}'] * length)}>"


class BodyWriter(Expressions):
    def __init__(self, rng: Random, declarations: set[str], callees: list[Callee], size: int) -> None:
        super().__init__(rng, declarations)
        self.callees, self.size = list(callees), size
        self.memories: list[str] = []  # typed pointers to this work-item's rows
        self.labels: list[str] = []  # already placed
        self.promised: list[str] = []  # jumped to, and not yet placed

    # Functions

    def formula(self, name: str) -> str:
        """A few operations in a row, where a selector's patterns meet, and a fault is quickly reduced."""
        self.types = self.rng.choices(TYPES, k=self.rng.choice((1, 1, 2)))
        parameters = self.rng.choices(self.types, k=self.rng.randint(1, 3))
        for index, type in enumerate(parameters):
            self.assign(self.declare(type, False), f"%a{index}")
        for _ in range(self.rng.randint(1, 4)):
            value = self.expression(type := self.rng.choice(self.types), False)
            self.variables = self.variables[-3:]
            self.assign(self.declare(type, False), value)
        listed = ", ".join(f"{each} %a{index}" for index, each in enumerate(parameters))
        flushes = '"denormal-fp-math-f32"="preserve-sign,preserve-sign"' * (self.rng.random() < 0.15)
        return self.define(f"{type} @{name}({listed})", f"ret {type} {value}", flushes)

    def function(self, name: str, linkage: str = "") -> str:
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
        return self.define(
            f"{linkage}{self.callee.result} @{name}({listed})", f"ret {self.callee.result} {result}", self.limits()
        )

    def parameter(self) -> Parameter:
        rng, type = self.rng, self.rng.choice(self.types)
        if rng.random() < 0.15:
            return Parameter(type, copies=rng.choice((1, 1, 2, 9)), align=rng.choice(ALIGNMENTS))
        is_narrow = not type.is_float and not type.length and type.bits < 32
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
        return self.define(heading, "ret void", f'"amdgpu-flat-work-group-size"="1,{GROUP}" {self.limits()}')

    def limits(self) -> str:
        return f"{self.rng.choice(BUDGETS)} {self.rng.choice(FRAMES)}"

    def define(self, heading: str, last: str, attributes: str) -> str:
        code = "\n".join([*self.entry, *self.lines, last])
        return f"define {heading} {attributes} {{\n{code}\n}}"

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
        is_atomic = rng.random() < 0.15 and not type.length and type.bits in (8, 16, 32, 64) and "addrspace" in memory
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
