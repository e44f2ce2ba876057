"""Binds one function: its frame, its guards and labels, and each instruction by the table of its dialect."""

from collections import Counter
from collections.abc import Callable
from functools import cached_property
from typing import Any, ClassVar

from wavecheck.backends.errors import Refusal, Unsupported
from wavecheck.backends.ptx.binding.accumulators import watch_accumulators
from wavecheck.backends.ptx.binding.builder import new_block
from wavecheck.backends.ptx.binding.flow import arrange
from wavecheck.backends.ptx.binding.frames import FrameBinder
from wavecheck.backends.ptx.binding.operands import SINK
from wavecheck.backends.ptx.machine.code import Block, Registers, Routine
from wavecheck.backends.ptx.machine.thread_set import ThreadSet
from wavecheck.backends.ptx.suffixes import Suffixes
from wavecheck.backends.ptx.syntax.model import Function, Instruction, Label, Module, Name, Number, Operand, names_in
from wavecheck.backends.ptx.types import PRED

Handler = Callable[[Any, Suffixes], None]  # takes the binder

REFUSED = {
    name: kind
    for kind, names in {
        "texture": "tex tld4 txq istypep",
        "surface": "suld sust sured suq",
        "tensor": "tcgen05",
        "cluster": "clusterlaunchcontrol multimem",
        "video": "vmad",
    }.items()
    for name in names.split()
}


class Binder(FrameBinder):
    handlers: ClassVar[dict[str, Handler]] = {}

    def __init__(self, module: Module, function: Function, observed: bool) -> None:
        super().__init__(module, function)
        self.observed = observed
        self.carry = self.slot(PRED)
        self.labelled = {label.position: new_block() for label in function.labels}
        self._is_noted = False

    @classmethod
    def handles(cls, names: str) -> Callable[[Handler], Handler]:
        def register(handler: Handler) -> Handler:
            cls.handlers.update(dict.fromkeys(names.split(), handler))
            return handler

        return register

    def bind(self) -> Routine:
        body = self.routine.function.body or []
        self.prologue()
        for position, instruction in enumerate(body):
            if position in self.labelled:
                self.enter(self.labelled[position])
            try:
                self._bind(instruction)
            except Refusal as refusal:
                refusal.place = refusal.place or self.module.source.place(instruction.at)
                raise
        if len(body) in self.labelled:
            self.enter(self.labelled[len(body)])
        self.begin(None)
        self.epilogue()
        self.routine.length = len(body)
        if any(each.mnemonic.startswith("wgmma.") for each in body):
            watch_accumulators(self)
        arrange(self.routine)
        return self.routine

    def _bind(self, instruction: Instruction) -> None:
        self.begin(instruction)
        self.block.length += 1
        self.written, self._is_noted, skipped = {}, False, None
        suffixes = Suffixes(instruction.mnemonic)
        if instruction.guard and suffixes.name != "bra":
            guarded, skipped = new_block(), new_block()
            self.branch(self.guard(instruction.guard), guarded, skipped)
            self.block = guarded
        self.dispatch(suffixes)
        suffixes.finish()
        self.complete()
        if skipped:
            self.enter(skipped)

    def dispatch(self, suffixes: Suffixes) -> None:
        if suffixes.name in REFUSED:
            raise Unsupported(f"{REFUSED[suffixes.name]} instruction '{suffixes.name}' is not supported")
        if suffixes.name not in self.handlers:
            self.fail(f"unknown instruction '{suffixes.name}'")
        self.handlers[suffixes.name](self, suffixes)

    def complete(self) -> None:
        """Finish the instruction's writes, and show it to an observer. One that jumps does so beforehand."""
        while self.afterwards:
            self.afterwards.pop(0)()
        if self.observed and not self._is_noted:
            instruction, written, self._is_noted = self.instruction, self.written, True

            def run(threads: ThreadSet, _: Registers) -> None:
                for observer in threads.batch.observers:
                    observer.ran(threads, instruction, written)

            self.emit(run, list(written))

    @cached_property
    def _mentions(self) -> Counter[str]:
        operands = [each for instruction in self.routine.function.body or () for each in instruction.operands]
        return Counter(name.text.partition(".")[0] for name in names_in(operands))

    def is_used(self, destination: Operand) -> bool:
        """False only if nothing can see what is written there."""
        if not isinstance(destination, Name) or self.observed or self.module.is_plus:
            return True
        is_result = self.register_named(destination) in self.routine.function.results
        return destination.text != SINK and (
            is_result or "." in destination.text or self._mentions[destination.text] > 1
        )

    def guard(self, operand: Operand) -> int:
        return self.source(operand, PRED)

    def group_count(self, operand: Operand) -> int:
        if not isinstance(operand, Number):
            self.fail("expected a number of groups", operand)
        return int(operand.value)

    def label(self, operand: Operand) -> Label:
        found = self.instruction.scope.find(operand.text) if isinstance(operand, Name) else None
        if not isinstance(found, Label):
            self.fail(f"undefined label '{operand.text}'" if isinstance(operand, Name) else "expected a label", operand)
        return found

    def target(self, operand: Operand) -> Block:
        return self.labelled[self.label(operand).position]
