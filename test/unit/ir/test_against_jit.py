"""Whatever LLVM's optimizer and the host's processor make of a random function, the evaluator must accept."""

import ctypes
import random
import struct

import numpy as np
import pytest
from llvmlite import binding

from wavecheck.backends.ir.isolate import isolated

INTEGERS = {"i1": 1, "i5": 5, "i8": 8, "i16": 16, "i32": 32, "i64": 64}
FLOATS = {"float": 32, "double": 64}
WIDTHS = INTEGERS | FLOATS
NUMBERS = [0.0, -0.0, 1.0, -1.0, 0.5, 2.0, 3.0, -7.25, 2.0**-20, 1e10]
ARITHMETIC = "add,add nsw,sub,sub nuw,mul,mul nsw,and,or,xor,shl,shl nuw,lshr,ashr exact,udiv,srem,sdiv"
FAST_MATH = ["", "", "", "nsz", "nnan", "ninf", "contract", "arcp"]
RESULTS = 4


class Program:
    def __init__(self, seed):
        self.random, self.lines = random.Random(seed), []
        self.values = {type: [] for type in WIDTHS}
        for name in ("%a", "%b", "%c"):
            self.values["i64"].append(name)
            self.emit("double", f"bitcast i64 {name} to double")
            self.emit("float", f"bitcast i32 {self.emit('i32', f'trunc i64 {name} to i32')} to float")
            for type in ("i1", "i5", "i8", "i16"):
                self.emit(type, f"trunc i64 {name} to {type}")
        made = [self.step(self.random.choice([*WIDTHS, *FLOATS])) for _ in range(40)]
        vector, result = f"<{RESULTS} x i64>", "poison"
        for index, (type, name) in enumerate(made[-RESULTS:]):
            number = self.emit(None, f"bitcast {type} {name} to i{WIDTHS[type]}")
            wide = number if WIDTHS[type] == 64 else self.emit(None, f"zext i{WIDTHS[type]} {number} to i64")
            result = self.emit(None, f"insertelement {vector} {result}, i64 {wide}, i32 {index}")
        body = "\n".join(self.lines)
        self.text = f"""define {vector} @f(i64 %a, i64 %b, i64 %c) {{\n{body}\nret {vector} {result}\n}}
            define void @entry(ptr %out, i64 %a, i64 %b, i64 %c) {{
              %r = call {vector} @f(i64 %a, i64 %b, i64 %c)
              store {vector} %r, ptr %out, align 8
              ret void
            }}"""

    def emit(self, type, text):
        name = f"%v{len(self.lines)}"
        self.lines.append(f"{name} = {text}")
        self.values.get(type, []).append(name)
        return name

    def operand(self, type):
        chance = self.random.random()
        if chance < 0.01:
            return "undef"
        if chance < 0.25:
            return (
                f"{self.random.choice(NUMBERS):.20e}"
                if type in FLOATS
                else str(self.random.randint(-1, 1 + (type != "i1") * 8))
            )
        return self.random.choice(self.values[type][-4:])

    def step(self, type):
        choice = self.random.choice
        a, b, c = (self.operand(type) for _ in range(3))
        forms = [f"select i1 {self.operand('i1')}, {type} {a}, {type} {b}", f"freeze {type} {a}"]
        forms += self.float_forms(type, a, b, c) if type in FLOATS else self.integer_forms(type, a, b, c)
        return type, self.emit(type, choice(forms))

    def integer_forms(self, type, a, b, c):
        choice = self.random.choice
        other, real = choice([each for each in INTEGERS if each != type]), choice(list(FLOATS))
        x, y, p, q = self.operand(other), self.operand(other), self.operand(real), self.operand(real)
        if type == "i1":
            return [
                f"icmp {choice(['eq', 'ult', 'sge', 'samesign ugt'])} {other} {x}, {y}",
                f"fcmp {choice(FAST_MATH)} {choice(['oeq', 'olt', 'uge', 'one', 'uno'])} {real} {p}, {q}",
                f"call i1 @llvm.is.fpclass({real} {p}, i32 {self.random.randrange(1024)})",
            ]
        cast = choice(["trunc", "trunc nsw"] if WIDTHS[other] > WIDTHS[type] else ["zext", "sext", "zext nneg"])
        return [
            *(f"{choice(ARITHMETIC.split(','))} {type} {a}, {b}" for _ in range(4)),
            f"{cast} {other} {x} to {type}",
            f"call {type} @llvm.{choice(['smin', 'umax', 'uadd.sat', 'ssub.sat'])}({type} {a}, {type} {b})",
            f"call {type} @llvm.{choice(['fshl', 'fshr'])}({type} {a}, {type} {b}, {type} {c})",
            f"call {type} @llvm.{choice(['abs', 'ctlz', 'cttz'])}({type} {a}, i1 {choice(['true', 'false'])})",
            choice([f"fptosi {real} {p} to {type}", f"call {type} @llvm.fptosi.sat({real} {p})"]),
        ]

    def float_forms(self, type, a, b, c):
        choice = self.random.choice
        flags, integer = choice(FAST_MATH), choice(list(INTEGERS))
        unary = choice(["fabs", "sqrt", "floor", "round", "rint", "canonicalize"])
        binary = choice(["minnum", "maxnum", "minimum", "copysign"])
        return [
            *(f"{choice(['fadd', 'fsub', 'fmul', 'fdiv'])} {flags} {type} {a}, {b}" for _ in range(4)),
            f"fneg {flags} {type} {a}",
            f"call {flags} {type} @llvm.{unary}({type} {a})",
            f"call {flags} {type} @llvm.{binary}({type} {a}, {type} {b})",
            f"call {flags} {type} @llvm.{choice(['fma', 'fmuladd'])}({type} {a}, {type} {b}, {type} {c})",
            f"{choice(['sitofp', 'uitofp'])} {integer} {self.operand(integer)} to {type}",
            f"fpext float {self.operand('float')} to double"
            if type == "double"
            else f"fptrunc double {self.operand('double')} to float",
        ]

    def word(self):
        """Its low half is telling as a float or an integer, and the whole as a double."""
        number = self.random.choice([*NUMBERS, float("inf"), float("nan"), self.random.uniform(-9, 9)])
        double, single = struct.unpack("<QI", struct.pack("<df", number, number))
        return self.random.choice(
            [double, double >> 32 << 32 | single, self.random.randrange(9), self.random.getrandbits(64)]
        )


def run_on_host(text, rows):
    binding.initialize_native_target()
    binding.initialize_native_asmprinter()
    features = binding.get_host_cpu_features().flatten()
    machine = binding.Target.from_default_triple().create_target_machine(features=features)
    module = binding.parse_assembly(text)
    builder = binding.create_pass_builder(machine, binding.create_pipeline_tuning_options(speed_level=2))
    builder.getModulePassManager().run(module, builder)
    engine = binding.create_mcjit_compiler(module, machine)
    engine.finalize_object()
    entry = ctypes.CFUNCTYPE(None, ctypes.c_void_p, *[ctypes.c_uint64] * 3)(engine.get_function_address("entry"))
    results = np.zeros((len(rows), RESULTS), np.uint64)
    for result, row in zip(results, rows, strict=True):
        entry(result.ctypes.data, *row)
    return results


def compare(ir, seed):
    """The share of all result bits that were pinned."""
    program = Program(seed)
    rows = [[program.word() for _ in range(3)] for _ in range(200)]
    outcome = ir.run(program.text, *map(list, zip(*rows, strict=True)))
    valid = np.flatnonzero(~outcome.invalid)
    actual = np.zeros((len(rows), RESULTS), np.uint64)
    actual[valid] = isolated(lambda: run_on_host(program.text, [rows[index] for index in valid]), "random.ll")
    for position, expected in enumerate(outcome.returned):
        wrong = [rows[index] for index in valid[~expected.accepts(actual[:, position])[valid]]]
        assert not wrong, f"seed {seed}, result {position}, arguments {wrong[0]}\n{program.text}"
    return np.mean([np.bitwise_count(each.pinned) * ~outcome.invalid for each in outcome.returned]) / 64


@pytest.mark.parametrize("first_seed", [0, 30])
def test_random_functions(ir, first_seed):
    assert np.mean([compare(ir, seed) for seed in range(first_seed, first_seed + 30)]) > 0.5
