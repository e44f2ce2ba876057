"""Branches, calls, and the instructions that end a thread or do nothing."""

from collections.abc import Mapping

import numpy as np

from wavecheck.backends.ptx.binding.binder import Binder
from wavecheck.backends.ptx.binding.builder import new_block
from wavecheck.backends.ptx.binding.frames import word_count
from wavecheck.backends.ptx.machine import control
from wavecheck.backends.ptx.machine.code import STACK_TOP, WORD, Action, Block, Registers, Switch
from wavecheck.backends.ptx.machine.thread_set import ThreadSet
from wavecheck.backends.ptx.suffixes import Suffixes
from wavecheck.backends.ptx.syntax.model import Function, Group, Name, Number, Operand, Variable
from wavecheck.backends.ptx.types import B32, U32, bits_of
from wavecheck.backends.simt.faults import FaultKind


@Binder.handles("bra")
def _branch(binder: Binder, suffixes: Suffixes) -> None:
    suffixes.flag("uni")
    target, guard = binder.target(binder.operands(1)[0]), binder.instruction.guard
    condition = binder.guard(guard) if guard else None
    binder.complete()
    if condition is None:
        binder.go_to(target)
    else:
        binder.branch(condition, target, new_block())


def switch(binder: Binder, selector: int, targets: Mapping[int, Block], complaint: str) -> None:
    """`complaint` takes a value of the selector that has no target."""
    indices = {value: index for index, value in enumerate(targets)}

    def run(threads: ThreadSet, registers: Registers) -> None:
        for value, part in control.partition(threads, bits_of(registers[selector])):
            if value not in indices:
                raise part.active.exact.fault(FaultKind.ILLEGAL, complaint.format(value))
            part.send(threads.block.successors[indices[value]])

    binder.complete()
    binder.end(run, (selector,), list(targets.values()), Switch(list(targets)))


@Binder.handles("brx")
def _indexed_branch(binder: Binder, suffixes: Suffixes) -> None:
    suffixes.one_of(("idx",))
    suffixes.flag("uni")
    index, table = binder.operands(2)
    names = binder.label(table).targets
    if names is None:
        binder.fail("expected the label of a .branchtargets list", table)
    switch(binder, binder.source(index, U32), dict(enumerate(map(binder.target, names))), "the list has no target {}")


def _passed(binder: Binder, operand: Operand, formal: Variable | None, is_result: bool) -> list[int]:
    """The words of an argument or a result."""
    named = binder.find(operand) if isinstance(operand, Name) else None
    if isinstance(named, Variable) and named.space in ("param", "reg"):
        if is_result:
            binder.afterwards.append(lambda: binder.transfer(named, inwards=True))
        else:
            binder.transfer(named, inwards=False)
        words = binder.words(named)
    elif isinstance(operand, Number) and not is_result:
        type = formal.type if formal and formal.type.size <= 2 * WORD else B32
        words = [binder.temporary() for _ in range(-(-type.size // WORD))]
        binder.to_words(binder.source(operand, type), type, words)
    else:
        binder.fail("expected a .param variable or a register", operand)
    if formal and word_count(formal) != len(words):
        binder.fail(f"illegal type: this is not of the size of '{formal.name}'", operand)
    return words


def _list(
    binder: Binder, operands: list[Operand], formals: list[Variable] | None, are_results: bool
) -> list[list[int]]:
    """Take the parenthesized list that comes next, if one does."""
    group = operands.pop(0) if operands and isinstance(operands[0], Group) else None
    items = group.items if isinstance(group, Group) else []
    if formals is not None and len(items) != len(formals) and (items or not are_results):
        binder.fail(
            f"the function has {len(formals)} {'results' if are_results else 'parameters'}, not {len(items)}", group
        )
    return [_passed(binder, item, formals[index] if formals else None, are_results) for index, item in enumerate(items)]


@Binder.handles("call")
def _call(binder: Binder, suffixes: Suffixes) -> None:
    suffixes.flag("uni")
    operands = list(binder.operands(4, 3))
    name = next((each for each in operands if not isinstance(each, Group)), None)
    if not isinstance(name, Name):
        binder.fail("expected a function or a register to call", name)
    named = binder.find(name)
    callee = binder.module.functions[named.name] if isinstance(named, Function) else None
    if callee and callee.is_kernel:
        binder.fail("a kernel cannot be called", name)
    binder.complete()
    results = _list(binder, operands, callee.results if callee else None, are_results=True)
    operands.remove(name)
    arguments = _list(binder, operands, callee.parameters if callee else None, are_results=False)
    reads, writes = ([slot for words in each for slot in words] for each in (arguments, results))
    if callee:
        binder.routine.names[callee] = None
        pointer = STACK_TOP
    else:
        binder.routine.calls_pointers = True
        pointer = binder.source(name, binder.address_type(named))

    def run(threads: ThreadSet, registers: Registers) -> Block | None:
        batch, values = threads.batch, [[registers[slot].view(np.uint32) for slot in words] for words in arguments]
        if callee:
            return control.call(threads, callee, values)
        for address, part in control.partition(threads, bits_of(registers[pointer])):
            part.send(control.call(part, batch.functions.get(address, address), values))
        return None

    binder.block.is_costly = True
    binder.pause(run, (STACK_TOP, pointer, *reads), writes, callee)


@Binder.handles("ret")
def _return(binder: Binder, suffixes: Suffixes) -> None:
    suffixes.flag("uni")
    binder.operands(0)
    binder.complete()
    binder.epilogue()


@Binder.handles("exit")
def bind_exit(binder: Binder, _: Suffixes) -> None:
    binder.complete()
    binder.end(lambda threads, _: control.retire(threads), (), [], Action.EXIT)


@Binder.handles("trap brkpt")
def _trap(binder: Binder, suffixes: Suffixes) -> None:
    def run(threads: ThreadSet, _: Registers) -> None:
        raise threads.active.exact.fault(FaultKind.TRAP, f"the thread ran {suffixes.name}")

    binder.complete()
    binder.end(run, (), [])


@Binder.handles("prefetch prefetchu applypriority discard pmevent griddepcontrol setmaxnreg")
def _hint(_: Binder, suffixes: Suffixes) -> None:
    suffixes.rest.clear()


@Binder.handles("createpolicy")
def _create_policy(binder: Binder, suffixes: Suffixes) -> None:
    type = suffixes.type(("b64",))
    suffixes.rest.clear()
    binder.copy(binder.constant(np.uint64(0)), binder.destination(binder.operands(4, 3)[0], type))
