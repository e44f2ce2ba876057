"""A function of a PTX module as a subject of verification."""

import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import partial
from itertools import zip_longest
from typing import Self

import numpy as np

from wavecheck.backends.errors import Unsupported
from wavecheck.backends.integers import align_up
from wavecheck.backends.ir import model as ir
from wavecheck.backends.ir.evaluator.interface import NVPTX_SPACES, AsmStub, is_volatile
from wavecheck.backends.ir.evaluator.ordering import needs_history
from wavecheck.backends.ir.reach import Reach
from wavecheck.backends.ir.types import VOID, DataLayout, PointerType, Type, members
from wavecheck.backends.ir.variadics import VARIADIC_BUFFER, is_variadic_call
from wavecheck.backends.ptx.binding.frames import word_count
from wavecheck.backends.ptx.machine import scheduler
from wavecheck.backends.ptx.machine.code import Words
from wavecheck.backends.ptx.machine.spaces import GLOBAL, LOCAL, SHARED
from wavecheck.backends.ptx.machine.thread_set import ThreadSet
from wavecheck.backends.ptx.runtime.launch import MAX_SHARED
from wavecheck.backends.ptx.runtime.linking import Linkage
from wavecheck.backends.ptx.runtime.loaded import Loaded
from wavecheck.backends.ptx.runtime.observers import ThreadTracer, watch
from wavecheck.backends.ptx.syntax.constants import WARP_SIZE
from wavecheck.backends.ptx.syntax.model import Function, Module, Variable
from wavecheck.backends.ptx.verification import passing
from wavecheck.backends.ptx.verification.run import WINDOWS, LastWriters, PtxRun
from wavecheck.backends.ptx.verification.stand_ins import FIXED_REGISTERS
from wavecheck.backends.simt.faults import Fault, FaultKind
from wavecheck.backends.simt.masks import Array
from wavecheck.backends.trials import (
    NEVER_RETURNS,
    Callees,
    Culprits,
    Execution,
    Failure,
    Setting,
    Space,
    Trials,
    WrongCode,
    no_code_for,
)

_SHARED_POINTER = PointerType(3)
_PRIVATE_ROOM = range(0x1000, 0x5000)  # frames lie above it
_SHARED_ROOM = 0xC000  # bytes at which pointer arguments may aim
_BY_ADDRESS_SPACE = {3: SHARED, 5: LOCAL}
_LAUNCH_VALUE = re.compile(r"nvvm\.read\.ptx\.sreg\.(tid|ntid|ctaid|nctaid)\.([xyz])")


def _leaf_offsets(layout: DataLayout, type: Type, start: int = 0) -> Iterator[int]:
    if not members(type):
        yield from [start] * bool(layout.size(type))
    for index, member in enumerate(members(type)):
        yield from _leaf_offsets(layout, member, start + layout.offset(type, index))


def _symbol(ptx: Module, value: ir.Global) -> Variable | Function | None:
    if error := ptx.broken.get(value.name):
        raise error
    if value.name.isdigit():
        unnamed = [each for name, each in ptx.symbols.items() if name.startswith("__unnamed_")]
        if len(unnamed) > 1:
            raise Unsupported("globals with no name cannot be told apart")
        return next(iter(unnamed), None)
    return ptx.symbols.get(value.name) or ptx.symbols.get(passing.symbol_name(value))


def _has_buffer(call: ir.Instruction) -> bool:
    return bool(call.call and any(VARIADIC_BUFFER in each.attributes for each in call.call.parameters))


def _has_loose_arguments(call: ir.Instruction) -> bool:
    return (is_variadic_call(call) or bool(call.callee and call.callee.is_variadic)) and not _has_buffer(call)


def _takes_open_array(symbol: Variable | Function | None) -> bool:
    """As a variadic function does where LLVM has not expanded it."""
    return isinstance(symbol, Function) and not all(each.count for each in symbol.parameters)


def _passed_types(call: ir.Instruction) -> list[Type]:
    """A `byval` argument is its pointee, and a direct call inherits that attribute."""
    parameters = call.call.parameters if call.call else []
    declared = call.callee.arguments if call.callee else []
    return [
        next((each.pointee for each in both if each and each.pointee and "byval" in each.attributes), both[0].type)
        for both in zip_longest(parameters, declared[: len(parameters)])
    ]


class PtxSubject:
    """`constants` has what intrinsics give that is the same in all trials."""

    warnings: Sequence[str] = ()

    def __init__(
        self,
        loaded: Loaded,
        module: ir.Module,
        function: ir.Function,
        constants: Mapping[str, int],
        asm_stubs: Mapping[ir.Instruction, AsmStub],
    ) -> None:
        self._loaded, self._layout, self._function, self._constants = loaded, module.layout, function, constants
        self._reach, code = Reach(function), _symbol(loaded.module, function)
        self._windows = WINDOWS[loaded.module.address_bits]
        symbols = {each.name: _symbol(loaded.module, each) for each in self._reach.globals}
        if any(map(_takes_open_array, symbols.values())) or any(map(_has_loose_arguments, self._reach.open_calls)):
            raise Unsupported("a variadic call that LLVM does not expand")
        callees = (each.call.callee for each in self._reach.instructions if each.call and each not in asm_stubs)
        if any(isinstance(each, ir.InlineAsm) for each in callees):
            raise Unsupported("inline asm with an operand in memory")
        for each in self._reach.definitions:
            passing.check_passable(each.return_type, *(argument.type for argument in each.arguments))
        for call in self._reach.open_calls:
            passing.check_passable(call.type, *(operand.type for operand in call.operands))
        if not isinstance(code, Function) or code.body is None:
            raise no_code_for(function)
        if sum(map(bool, map(self._layout.size, (each.type for each in function.arguments)))) != len(code.parameters):
            raise WrongCode("its parameters in PTX are not those in the IR")
        # Code that has lost its only store to a variable no longer names it, and may not even declare it.
        self._variables = [each for each in symbols.values() if isinstance(each, Variable) and each.space != LOCAL]
        self._code, self._linkage = code, loaded.link(code, kept=self._variables)
        linkage = self._linkage
        if linkage.stack_start:
            raise Unsupported("variables in local memory")
        unsized = any(each.space == SHARED and not each.size for each in linkage.variables)
        room = align_up(linkage.dynamic_start + MAX_SHARED * unsized, 256)
        addresses = {name: linkage.addresses[each] for name, each in symbols.items() if each in linkage.addresses}
        declared = {each.name for each in linkage.variables}  # in a function's body too
        for variable in self._reach.variables:
            if (
                variable.type == _SHARED_POINTER
                and not symbols[variable.name]
                and not declared & {variable.name, passing.symbol_name(variable)}
            ):
                addresses[variable.name] = room
                room = align_up(room + self._layout.size(variable.value_type), 256)
        self.setting = Setting(
            frozenset({"trap-handler"}),
            WARP_SIZE,
            NVPTX_SPACES,
            self._windows.bases[SHARED],
            self._windows.bases[LOCAL],
            range(room, room + _SHARED_ROOM),
            _PRIVATE_ROOM,
            addresses,
            extends_to=passing.EXTENDED_BITS,
            asm_stubs=asm_stubs,
        )
        self.resources = {"instructions": sum(routine.length for routine in linkage.routines.values())}
        if not linkage.has_open_stack:
            self.resources["scratch"] = linkage.local_size

    def alternatives(self) -> list[Self]:
        return []

    def variants(self) -> dict[str, Self]:
        return {}

    def prepare(self, trials: Trials) -> None:
        """A `byval` argument is copied from wherever its pointer aims, so there is nothing to agree on."""

    def launch_value(self, trials: Trials, intrinsic: str) -> Array | int | None:
        if not (match := _LAUNCH_VALUE.fullmatch(intrinsic)):
            register = "%" + intrinsic.removeprefix("nvvm.").removeprefix("read.ptx.sreg.").replace(
                "cluster.", "cluster_"
            )
            return 0 if register.endswith(".w") else FIXED_REGISTERS.get(register, self._constants.get(intrinsic))
        by_trial = {"ntid": trials.group_size, "ctaid": trials.group_id, "nctaid": trials.group_count}.get(match[1])
        return np.asarray((trials.local_id if by_trial is None else by_trial[:, trials.trial])["xyz".index(match[2])])

    def run(self, trials: Trials, callees: Callees, step_limit: int) -> Execution:
        return self._execute(self._start(self._linkage, trials, callees), self._linkage, step_limit)

    def investigate(
        self, trials: Trials, callees: Callees, step_limit: int, trace: Callable[[str], None] | None
    ) -> tuple[Execution, Culprits]:
        linkage, source = self._loaded.link(self._code, True, self._variables), self._loaded.module.source
        run, offsets = (
            self._start(linkage, trials, callees),
            list(_leaf_offsets(self._layout, self._function.return_type)),
        )
        blame = watch(run.batch, LastWriters(run, source, next(iter(self._code.results), None), offsets))
        if trace:
            watch(run.batch, ThreadTracer(source, 0, int(trials.item[0]) // WARP_SIZE, trace))
        return self._execute(run, linkage, step_limit), blame

    def _start(self, linkage: Linkage, trials: Trials, callees: Callees) -> PtxRun:
        defined = (each for each in linkage.variables if each.space in (GLOBAL, "const") and not each.external)
        presets = {linkage.addresses[each]: self._loaded.image.contents(each) for each in defined}
        start = align_up(_PRIVATE_ROOM.stop, max(each.frame_alignment for each in linkage.routines.values()))
        stack = range(start, start + linkage.local_size)
        run = PtxRun(linkage, trials, presets, stack, self._windows, partial(self._call, callees), callees.stand_ins)
        if any(map(is_volatile, self._reach.instructions)):
            run.stack_accesses = []
        if callees.volatiles:
            operands = (operand for each in self._reach.instructions for operand in each.operands)
            pointers = (each for each in operands if isinstance(each.type, PointerType))
            run.watch_volatiles(callees.volatiles, any(isinstance(each, ir.Undefined) for each in pointers))
        return run

    def _execute(self, run: PtxRun, linkage: Linkage, step_limit: int) -> Execution:
        batch, type, count = run.batch, self._function.return_type, len(run.trials.trial)
        result = np.zeros((sum(map(word_count, self._code.results)), count), np.uint32)

        has_returned = np.full(count, self._function.is_kernel)

        def keep(threads: ThreadSet, results: Words) -> None:
            has_returned[run.threads(threads.active.exact)] = True
            for row, word in zip(result, (word for words in results for word in words), strict=True):
                row[run.threads(threads.active.exact)] = threads.active.listed(word.view(np.uint32))

        history = run.record_history(self._loaded.module) if needs_history(self._reach) else None
        batch.max_steps, batch.on_return = step_limit, keep
        failures, late = {}, None
        if any("barrier" in name for name in self._reach.intrinsics):
            late = (run.lanes.threads // WARP_SIZE + run.trial_ids[run.lanes.blocks]) % 2 == 1
        try:
            scheduler.run(batch, linkage.root, self._arguments(run), run.lanes, run.stack.start, late)
        except Fault as fault:
            source, block, instruction = self._loaded.module.source, fault.index or 0, batch.failed_instruction
            details = (fault.message, *([f"at {source.cite(instruction.at)}"] if instruction else []))
            thread = int(run.thread_of[block * batch.lanes.shape[1] + (fault.lane or 0)])
            failures[int(run.trial_ids[block])] = Failure(str(fault.kind), details, thread)
        else:
            failures = {
                int(run.trials.trial[each]): Failure(NEVER_RETURNS, (), each)
                for each in np.flatnonzero(~has_returned).tolist()
            }
        returned = passing.decode(self._layout, type, passing.from_words(list(result))) if result.size else []
        return Execution(
            returned, run.memory, failures, batch.executed, _is_scratch, run.stack_accesses, history=history
        )

    def _arguments(self, run: PtxRun) -> Words:
        trials, layout = run.trials, self._layout
        given = [
            pair for pair in zip(self._function.arguments, trials.arguments, strict=True) if layout.size(pair[0].type)
        ]
        words = []
        for (argument, leaves), parameter in zip(given, self._code.parameters, strict=True):
            if "byval" in argument.attributes and argument.pointee and isinstance(argument.type, PointerType):
                space = _BY_ADDRESS_SPACE.get(argument.type.space, GLOBAL)
                data = run.read_at(np.arange(len(trials.trial)), leaves[0], space, layout.size(argument.pointee))
            else:
                data = passing.encode(layout, argument.type, argument.attributes, leaves, len(trials.trial))
            own = passing.to_words(data, word_count(parameter), trials.seed)
            words.append([word.reshape(run.lanes.shape) for word in own])
        return words

    def _call(
        self, callees: Callees, run: PtxRun, threads: ThreadSet, callee: Function | int, arguments: Words
    ) -> Words:
        """Stands in for an external function."""
        active, layout = threads.active, self._layout
        numbers = run.threads(active.exact)
        address = self._linkage.addresses[callee] if isinstance(callee, Function) else callee
        passed = [passing.from_words([active.listed(word) for word in words]) for words in arguments]
        result = np.zeros((len(threads.block.end.writes), len(numbers)), np.uint32)
        sites = [callees.site(thread, address) for thread in numbers.tolist()]
        for site in dict.fromkeys(sites):
            among = np.flatnonzero([each is site for each in sites])
            types = _passed_types(site) if site else []
            given = [data[among] for data in passed]
            if site and given and _has_buffer(site):
                (pointers,) = passing.decode(layout, PointerType(), given[-1])
                given[-1] = run.read_at(numbers[among], pointers, GLOBAL, layout.size(types[-1]))
            fits = len(types) == len(given) and all(
                layout.store_size(type) <= data.shape[1] for type, data in zip(types, given, strict=True)
            )
            if not (site and site.call and fits):
                name = callee.name if isinstance(callee, Function) else hex(callee)
                raise active.exact.fault(FaultKind.ILLEGAL, f"the IR makes no such call to {name}", int(among[0]))
            values = [passing.decode(layout, type, data) for type, data in zip(types, given, strict=True)]
            leaves = callees.answer(numbers[among], np.full(len(among), address, np.uint64), values, run)
            if site.type != VOID and len(result):
                attributes = {**(site.callee.return_attributes if site.callee else {}), **site.call.return_attributes}
                data = passing.encode(layout, site.type, attributes, leaves, len(among))
                result[:, among] = passing.to_words(data, len(result), run.trials.seed)
        return [[active.widen(word.reshape(active.exact.shape)) for word in result]]


def _is_scratch(space: Space, trial_ids: Array, addresses: Array) -> Array:
    offsets = addresses & np.uint64(0xFFFF_FFFF)
    return np.asarray((space == Space.PRIVATE) & (offsets >= _PRIVATE_ROOM.stop))
