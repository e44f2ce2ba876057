"""Writes LLVM functions: statements and control flow around terms. A host address is a uint64 like any other."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np
from numpy.typing import DTypeLike

from wavecheck.backends.jit.emitter import TermEmitter, scalar_type
from wavecheck.backends.simt.terms import BOOL, Term, Value, cast

WORD = np.dtype(np.uint64)


def structure(fields: str) -> np.dtype[Any]:
    """Of words, for both Python and compiled code."""
    return np.dtype([(name, WORD) for name in fields.split()])


def word(value: Value) -> Term:
    return cast(value, WORD)


class HostFunction(TermEmitter):
    """For one function, whose parameters and result are words."""

    def __init__(self, name: str, parameters: int, lanes: int, has_halves: bool = False) -> None:
        super().__init__(lanes, has_halves)
        self.function_name = name
        self.parameters = [self.bind(f"%parameter{number}", WORD) for number in range(parameters)]
        self._callees: dict[str, int] = {}  # how many parameters each has

    # Memory

    def _pointer(self, address: Term, offset: Value = 0) -> str:
        """An offset that varies is below 2**31, and gives a pointer for each lane."""
        base = self.emit(f"inttoptr {self.typed(address)} to ptr")
        index = offset.view(np.int32) if isinstance(offset, Term) and offset.varies else word(offset)
        return self.emit(f"getelementptr i8, ptr {base}, {self.typed(index)}")

    def load(self, address: Term, offset: Value = 0, dtype: DTypeLike = WORD, varies: bool = False) -> Value:
        """One element, or those of all lanes side by side. A flag takes a byte."""
        if dtype == BOOL:
            return self.load(address, offset, np.uint8, varies) != 0
        type = self.shaped(scalar_type(np.dtype(dtype)), varies)
        return self.bind(self.emit(f"load {type}, ptr {self._pointer(address, offset)}, align 1"), dtype, varies)

    def store(self, address: Term, offset: Value, value: Term) -> None:
        stored = value.astype(np.uint8) if value.dtype == BOOL else value
        self.lines.append(f"store {self.typed(stored)}, ptr {self._pointer(address, offset)}, align 1")

    def _places(self, address: Term, offsets: Term) -> str:
        return f"{self.shaped('ptr', offsets.varies)} align 1 {self._pointer(address, offsets)}"

    def load_lanes(self, address: Term, offsets: Term, active: Term, dtype: DTypeLike) -> Term:
        """Each at its own offset, or side by side from a uniform one. Inactive lanes touch nothing."""
        type, how = self.shaped(scalar_type(np.dtype(dtype))), "gather" if offsets.varies else "load"
        arguments = f"{self._places(address, offsets)}, {self.typed(active)}, {type} zeroinitializer"
        return self.bind(self.emit(f"call {type} @llvm.masked.{how}({arguments})"), dtype, varies=True)

    def store_lanes(self, address: Term, offsets: Term, active: Term, values: Term) -> None:
        """Likewise. Of lanes that store to one place, the last wins."""
        arguments = f"{self.typed(values)}, {self._places(address, offsets)}, {self.typed(active)}"
        self.lines.append(f"call void @llvm.masked.{'scatter' if offsets.varies else 'store'}({arguments})")

    def copy(self, target: Term, source: Term, size: Value) -> None:
        ends = f"ptr {self._pointer(target)}, ptr {self._pointer(source)}"
        self.lines.append(f"call void @llvm.memcpy({ends}, {self.typed(word(size))}, i1 false)")

    def spread(self, term: Term) -> Term:
        """As one that varies."""
        return self.bind(self.vector(term), term.dtype, varies=True)

    def lowest(self, mask: Term) -> Term:
        """The number of the first lane in a mask, which has one."""
        return self.bind(self.emit(f"call {self.type_of(mask)} @llvm.cttz({self.typed(mask)}, i1 true)"), mask.dtype)

    # Control flow

    def call(self, name: str, *arguments: Value) -> Term:
        self._callees[name] = len(arguments)
        return self.bind(
            self.emit(f"call i64 @{name}({', '.join(self.typed(word(each)) for each in arguments)})"), WORD
        )

    def label(self, name: str) -> None:
        self.lines.append(f"{name}:")

    def jump(self, name: str) -> None:
        self.lines.append(f"br label %{name}")

    def jump_if(self, condition: Value, name: str) -> None:
        self.lines.append(f"br {self.typed(condition)}, label %{name}, label %{(otherwise := self.name())}")
        self.label(otherwise)

    def finish(self, result: Value = 0) -> None:
        self.lines.append(f"ret {self.typed(word(result))}")

    def finish_if(self, condition: Value, result: Value) -> None:
        with self.when(condition):
            self.finish(result)
            self.label(self.name())

    @contextmanager
    def scope(self) -> Iterator[None]:
        """For code that what follows it may be reached without."""
        values = self.values
        self.values = dict(values)
        yield
        self.values = values

    @contextmanager
    def skippable(self) -> Iterator[str]:
        """It gives the label of its end."""
        with self.scope():
            yield (end := self.name())
        self.jump(end)
        self.label(end)

    @contextmanager
    def when(self, condition: Value, then: str | None = None) -> Iterator[None]:
        """After it, go on at a label or else with what follows."""
        self.jump_if(~condition, end := self.name())
        with self.scope():
            yield
        self.jump(then or end)
        self.label(end)

    @contextmanager
    def loop(self) -> Iterator[str]:
        """It gives the label by which to leave."""
        start, end = self.name(), self.name()
        self.jump(start)
        self.label(start)
        with self.scope():
            yield end
        self.jump(start)
        self.label(end)

    @contextmanager
    def each(self, start: Value, stop: Value, step: int = 1) -> Iterator[Term]:
        counter = HostVariable(self, word(start))
        with self.loop() as end:
            self.jump_if((index := counter.value) >= stop, end)
            yield index
            counter.value = index + step


def module_text(*functions: HostFunction) -> str:
    """What they call, and do not define, is for the linker to find."""
    lines, defined = [], {function.function_name for function in functions}
    for name, count in {name: count for each in functions for name, count in each._callees.items()}.items():
        lines += [f"declare i64 @{name}({', '.join(['i64'] * count)})"] * (name not in defined)
    lines += {f"{name} = private constant {text}": None for each in functions for text, name in each.tables.items()}
    for function in functions:
        parameters = ", ".join(f"i64 %parameter{number}" for number in range(len(function.parameters)))
        lines.append(f'define i64 @{function.function_name}({parameters}) nounwind "prefer-vector-width"="512" {{')
        lines += [*function.allocas, *function.lines, "}"]
    return "\n".join(lines)


class HostVariable:
    """LLVM keeps it in the host's registers."""

    def __init__(self, builder: HostFunction, initial: Term) -> None:
        self._builder, self._like, self._place = builder, initial, builder.alloca(builder.type_of(initial))
        self.value = initial

    @property
    def value(self) -> Value:
        builder, like = self._builder, self._like
        return builder.bind(builder.emit(f"load {builder.type_of(like)}, ptr {self._place}"), like.dtype, like.varies)

    @value.setter
    def value(self, value: Value) -> None:
        self._builder.lines.append(f"store {self._builder.typed(cast(value, self._like.dtype))}, ptr {self._place}")


class Fields:
    """A `structure` in memory, by the names of its fields."""

    def __init__(self, builder: HostFunction, layout: np.dtype[Any], address: Term) -> None:
        self._builder, self._fields, self.address = builder, dict(layout.fields or {}), address

    def __getitem__(self, name: str) -> Value:
        return self._builder.load(self.address, self._fields[name][1])

    def __setitem__(self, name: str, value: Value) -> None:
        self._builder.store(self.address, self._fields[name][1], word(value))
