"""What kernels and ordinary functions share as subjects of verification."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Sequence
from copy import copy
from functools import cached_property, partial
from itertools import chain, islice, pairwise
from typing import Self

import numpy as np

from wavecheck.backends.amdgpu.abi import launch
from wavecheck.backends.amdgpu.abi.asm_blocks import PADDING
from wavecheck.backends.amdgpu.abi.call_state import CallState
from wavecheck.backends.amdgpu.abi.gds import GDS, GDS_POINTER, gds_layouts, uses_gds
from wavecheck.backends.amdgpu.abi.history import record_history
from wavecheck.backends.amdgpu.abi.implicit import waives_what_it_needs
from wavecheck.backends.amdgpu.abi.inline_asm import InlineAsmPlan, InlineAsmStubs
from wavecheck.backends.amdgpu.abi.lds import LDS_POINTER, LdsLayout, absolute_address
from wavecheck.backends.amdgpu.abi.releases import STACK_ALIGNMENT
from wavecheck.backends.amdgpu.abi.resources import ResourceAccounts
from wavecheck.backends.amdgpu.abi.rewrites import LDS_TRAP
from wavecheck.backends.amdgpu.abi.run import CALL_SITE, TrialRun
from wavecheck.backends.amdgpu.abi.signature import Passed, quieted
from wavecheck.backends.amdgpu.abi.stagger import Stagger
from wavecheck.backends.amdgpu.abi.stand_ins.code import NEEDS_STAND_INS, CodeWithStandIns
from wavecheck.backends.amdgpu.abi.stand_ins.lanes import StandInLanes
from wavecheck.backends.amdgpu.abi.stubs import Stubs, signature_at
from wavecheck.backends.amdgpu.isa.buffer_formats import merged_formats
from wavecheck.backends.amdgpu.machine import layout
from wavecheck.backends.amdgpu.machine.code import Code
from wavecheck.backends.amdgpu.machine.registers import flat_scratch
from wavecheck.backends.amdgpu.machine.trace import WaveTracer
from wavecheck.backends.amdgpu.processors import Processor, find_processor
from wavecheck.backends.errors import Unsupported
from wavecheck.backends.integers import align_up
from wavecheck.backends.ir.evaluator.interface import AMDGPU_SPACES, is_volatile
from wavecheck.backends.ir.evaluator.ordering import needs_history
from wavecheck.backends.ir.model import Function, Instruction, Variable, intrinsic_name
from wavecheck.backends.ir.reach import Reach
from wavecheck.backends.ir.types import VOID, leaves
from wavecheck.backends.simt.sparse import Array
from wavecheck.backends.trials import Callees, Culprits, Execution, Failure, Leaves, Setting, Space, Trials

DYNAMIC_LDS = 0x4000  # bytes kept for LDS variables of no stated size, where other pointers need room too
ROOM_ABOVE_FRAMES = range(0x8_0000, 0x8_4000)  # where the private pointers that an entry point is given aim
_REPORTED = {"NumVgprs": "vgprs", "NumSgprs": "sgprs", "TotalNumSgprs": "sgprs", "ScratchSize": "scratch"}
_GROUP_SCOPES = ("", "agent", "workgroup")


def _publishes_lds(instruction: Instruction) -> bool:
    releases = instruction.opcode == "fence" and instruction.ordering != "acquire"
    return releases and instruction.scope in _GROUP_SCOPES and "mmra" not in instruction.metadata


def _waits_for_no_signal(reach: Reach) -> bool:
    signals = any(name.startswith("amdgcn.s.barrier.signal") for name in reach.intrinsics)
    return "amdgcn.s.barrier.wait" in reach.intrinsics and not signals


class AmdgpuSubject(ABC):
    private_room: range
    hidden_address: int
    result: Passed | None = None  # if it comes back in registers

    def __init__(self, usage: ResourceAccounts, function: Function) -> None:
        unit = self.unit = usage.unit
        self.usage, self.function, self.reach = usage, function, Reach(function)
        if function.is_kernel and _waits_for_no_signal(self.reach):
            raise Unsupported("the IR waits at a barrier that it never signals")
        if unit.system == "amdhsa" and waives_what_it_needs(function, self.reach, unit.processor, unit.code_object):
            raise Unsupported("the function needs an input that its attributes waive")
        self.inline_asm = InlineAsmPlan(unit, self.reach)
        self.unchecked = set(self.inline_asm.unchecked)
        self.lds = next(self._lds_layouts())
        self.uses_gds, self.gds_offsets = (
            uses_gds(self.reach),
            next(gds_layouts(unit.module.layout, function, self.reach)),
        )
        self.setting = self._setting()
        calls = set(self.reach.open_calls)
        self.signatures = {
            site: signature_at(unit, site, caller)
            for caller in self.reach.definitions
            for site in caller.instructions()
            if site in calls
        }
        self.stack_limit = usage.stack_limit(function, self.reach)
        self.warnings: Sequence[str] = list(usage.missed_requests(function))
        self.resources = {_REPORTED[name]: value for name, value in unit.figures(function).items() if name in _REPORTED}
        padded = [block for block in self.inline_asm.readings if block.is_padded]
        extent = unit.extent(function)
        self.resources["code_size"] = len(extent) - PADDING * sum(block.start in extent for block in padded)
        self.resources["instructions"] = sum(len(unit.instruction_addresses(each)) for each in self.reach.definitions)

    def _lds_layouts(self) -> Iterator[LdsLayout]:
        """A function that is called has the layout of some kernel that calls it."""
        unit, used = self.unit, [each for each in self.reach.variables if each.type == LDS_POINTER]
        symbol = unit.symbol(self.host or self.function)
        size = unit.comments.figures[symbol].get("LDSByteSize", 0)
        if symbol in unit.kernels:
            size = size or unit.kernels[symbol].descriptor.group_segment_fixed_size
        # A variable has a symbol if any function leaves it to the linker, but a kernel may still allocate its own.
        allocates = self.function.is_kernel and not any("@abs32" in unit.text(each) for each in self.reach.definitions)
        stated = {
            each: offset
            for each in used
            for offset in (
                None if allocates else unit.image.addresses.get(each.name),
                unit.comments.lds_offsets[symbol].get(each.name),
                absolute_address(each),
            )
            if offset is not None
        }
        if not used or LDS_TRAP in self.reach.globals:
            return iter([LdsLayout(size, {})])
        if any(not self.host or each in self.reach.only_in_initializers for each in used if each not in stated):
            raise Unsupported("an LDS variable that no kernel allocates")
        return unit.lds_allocator.layouts(self.host or self.function, size, stated)

    @cached_property
    def host(self) -> Function | None:
        """The kernel or shader whose LDS it uses."""
        return self.function

    def alternatives(self) -> Iterator[Self]:
        passed = [self.function.return_type, *(each.type for each in self.function.arguments)]
        passed += (each.type for site in self.signatures for each in (site, *site.operands))
        if any(self.unit.passing.widens(leaf) for type in passed for leaf in leaves(type)):  # GlobalISel does not
            yield self._with_unit(passing=self.unit.passing._replace(widens_floats=False))
        for plan in self.inline_asm.alternatives():
            other = copy(self)
            other.inline_asm = plan
            yield other
        gds_choices = list(gds_layouts(self.unit.module.layout, self.function, self.reach))
        choices = ((lds, gds) for lds in self._lds_layouts() for gds in gds_choices)
        for lds, gds_offsets in islice(choices, 1, None):
            other = copy(self)
            other.lds, other.gds_offsets = lds, gds_offsets
            other.setting = other._setting()
            yield other

    def variants(self) -> dict[str, Self]:
        """Code for a generic target runs on each member. Of those that differ only in name, one is enough."""
        unit, found = self.unit, dict[frozenset[str], Processor]()
        for name in unit.processor.members:
            member = find_processor(name, f"+wavefrontsize{unit.processor.wave_size}")
            found.setdefault(member.features, member)
        variants = {member.name: self._with_unit(code=Code(member, unit.image)) for member in found.values()}
        for each in variants.values():  # they keep the choices that were found to fit
            each.lds, each.gds_offsets, each.inline_asm = self.lds, self.gds_offsets, self.inline_asm
            each.setting = self.setting
        return variants

    def _with_unit(self, **changes: object) -> Self:
        usage = copy(self.usage)
        usage.unit = copy(self.unit)
        vars(usage.unit).update(changes)
        return type(self)(usage, self.function)

    def _setting(self) -> Setting:
        unit, addresses = self.unit, {each.name: offset for each, offset in self.lds.offsets.items()}
        for each in self.reach.globals:
            if each.type != LDS_POINTER and unit.symbol(each) in unit.image.addresses:
                if each is not self.function or each in unit.address_taken:
                    addresses[each.name] = unit.image.addresses[unit.symbol(each)]
            elif isinstance(each, Variable) and each.type != LDS_POINTER:  # the code does without it
                addresses[each.name] = unit.external_address(each.name)
        unsized = any(not unit.module.layout.size(each.value_type) for each in self.lds.offsets)
        lds_end = max(unit.processor.lds_bytes, layout.MAX_LDS)
        lds_start = min(align_up(self.lds.size, 256) + self._dynamic_lds_size() * unsized, lds_end)
        return Setting(
            unit.processor.features - {"trap-handler"} | ({"trap-handler"} if self._has_trap_handler() else set()),
            unit.processor.wave_size,
            AMDGPU_SPACES | ({GDS_POINTER.space: GDS} if self.uses_gds else {}),
            layout.SHARED_APERTURE,
            layout.PRIVATE_APERTURE,
            range(lds_start, layout.MAX_LDS),
            self.private_room,
            addresses | self.gds_offsets,
            extends_to=32,
            asm_stubs=self.inline_asm.stubs,
            buffer_formats=merged_formats(unit.processor),
        )

    def _dynamic_lds_size(self) -> int:
        return DYNAMIC_LDS

    def _has_trap_handler(self) -> bool:
        features = f"{self.unit.build.mattr},{self.function.attributes.get('target-features', '')}"
        return self.unit.system == "amdhsa" and "-trap-handler" not in features.split(",")

    def launch_value(self, trials: Trials, intrinsic: str) -> Array | int | None:
        return launch.launch_value(trials, intrinsic, self.hidden_address)

    def run(self, trials: Trials, callees: Callees, step_limit: int) -> Execution:
        return self._execute(self.start(trials), callees, step_limit)

    def investigate(
        self, trials: Trials, callees: Callees, step_limit: int, trace: Callable[[str], None] | None
    ) -> tuple[Execution, Culprits]:
        run = self.start(trials)
        run.watch(WaveTracer(0, trace) if trace else None)
        return self._execute(run, callees, step_limit), _Culprits(self, run)

    def start(self, trials: Trials) -> TrialRun:
        run = TrialRun(self.unit, trials, self.private_room, flat_scratch=self.unit.has_flat_scratch(self.function))
        if self.uses_gds:
            run.provide_gds()
        if self.stack_limit:
            run.frame_size = self.stack_limit.amount
            run.frame_claim = f"{self.stack_limit.source} says {self.stack_limit.amount} bytes"
        run.argument_size = max((each.stack_size for each in self.signatures.values()), default=0)
        return run

    def _execute(self, run: TrialRun, callees: Callees, step_limit: int) -> Execution:
        batch = run.batch
        batch.max_steps = step_limit
        asm_stubs, lanes = InlineAsmStubs(self.inline_asm, run, callees.stand_ins), StandInLanes(run, callees.stand_ins)
        batch.hooks = dict(asm_stubs.hooks)
        if any(map(NEEDS_STAND_INS.match, self.reach.intrinsics)):
            batch.code = CodeWithStandIns(batch.code, lanes)
        if not self._barriers_publish_lds():
            batch.stores_in_flight = None
        if any(map(is_volatile, self.reach.instructions)):
            run.stack_accesses = [] if "alloca" in self.reach.opcodes else None
        if callees.volatiles:
            run.watch_volatiles(callees.volatiles, self._is_scratch)
        stubs = Stubs(run, callees, self.signatures, CallState(run, self.reach, partial(self.launch_value, run.trials)))
        batch.outside = stubs.call
        history = record_history(run, self.function) if needs_history(self.reach) else None
        if callees.volatiles and not self.resources.get("scratch") and not self.reach.open_calls:
            # An undefined flat address may lie in the private aperture.
            batch.set(flat_scratch(batch.processor), layout.flat_scratch_value(batch.processor), 2)
        entry = self.enter(run)
        if self.reach.intrinsics & {"amdgcn.s.barrier", "amdgcn.s.barrier.wait"}:
            Stagger(run, [entry, *self.unit.after_barriers], batch.outside)
        batch.run(entry)
        returned, failures = self.leave(run)
        failures |= {trial: run.failure_of(fault) for trial, fault in batch.faults.items()} | stubs.failures
        failures |= asm_stubs.failures | lanes.failures
        executed = int(batch.executed.sum()) - batch.count * (entry == CALL_SITE)
        del run.batch  # which refers back to the run, and would keep its arrays alive until a collection
        return Execution(
            returned,
            run.memory,
            failures,
            executed,
            self._is_scratch,
            run.stack_accesses,
            STACK_ALIGNMENT,
            self.result.in_scalars() if self.result else frozenset(),
            frozenset(self.unchecked),
            self.usage.tested_claims(self.function),
            history,
        )

    def _barriers_publish_lds(self) -> bool:
        """Only a fence obliges the code to finish its LDS stores before a barrier."""
        effects = (each for each in self.reach.instructions if each.type == VOID or each.ordering or each.call)
        return all(
            _publishes_lds(before)
            for before, each in pairwise(chain(self.reach.instructions[:1], effects))
            if each.callee and intrinsic_name(each.callee) in ("amdgcn.s.barrier", "amdgcn.s.barrier.signal")
        )

    def _is_scratch(self, space: Space, trial_ids: Array, addresses: Array) -> Array:
        if space == Space.PRIVATE:
            offsets = addresses & np.uint64(0xFFFF_FFFF)
            return np.asarray((offsets < self.private_room.start) | (offsets >= self.private_room.stop))
        hidden = addresses < (self.setting.local_room.start if space == Space.LOCAL else 0)
        for variable, offset in self.lds.offsets.items():
            size = self.unit.module.layout.size(variable.value_type) or self._dynamic_lds_size()
            hidden &= (addresses < offset) | (addresses >= offset + size)
        return hidden

    def prepare(self, trials: Trials) -> None:
        """A caller that widens a 16-bit float makes a signalling NaN quiet, so no callee is ever given one."""
        for argument, value in zip(self.function.arguments, trials.arguments, strict=True):
            for index, type in enumerate(leaves(argument.type)):
                value[index] = quieted(value[index], type) if self.unit.passing.widens(type) else value[index]

    @abstractmethod
    def enter(self, run: TrialRun) -> int:
        """Set the registers and the stack, and say where to start."""

    def leave(self, run: TrialRun) -> tuple[Leaves, dict[int, Failure]]:
        """The result, and each trial's breach of the calling convention."""
        return [], {}

    def writer_of_result(self, run: TrialRun, leaf: int, thread: int) -> str:
        homes = self.result.homes_of(leaf) if self.result else []
        writers = (run.writer_of(home.number, run.wave[thread], run.lane[thread]) for home in homes)
        return "\n  and by           ".join(dict.fromkeys(filter(None, writers)))


class _Culprits:
    def __init__(self, subject: AmdgpuSubject, run: TrialRun) -> None:
        self.of_result = partial(subject.writer_of_result, run)
        self.of_byte = run.writer_of_byte
