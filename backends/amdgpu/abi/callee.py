"""An ordinary function as a subject of verification. We play its caller, and check what it must preserve."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import cached_property, partial

import numpy as np

from wavecheck.backends.amdgpu.abi import implicit, launch, releases
from wavecheck.backends.amdgpu.abi.call_state import may_set_mode
from wavecheck.backends.amdgpu.abi.calling import WHOLE_WAVE
from wavecheck.backends.amdgpu.abi.lds import LDS_POINTER, kernel_id
from wavecheck.backends.amdgpu.abi.resources import ResourceAccounts
from wavecheck.backends.amdgpu.abi.rewrites import LDS_TRAP, has_trap
from wavecheck.backends.amdgpu.abi.run import CALL_SITE, CALLER, TrialRun
from wavecheck.backends.amdgpu.abi.signature import CallSignature, Home
from wavecheck.backends.amdgpu.abi.subject import AmdgpuSubject
from wavecheck.backends.amdgpu.isa.model import EXEC
from wavecheck.backends.amdgpu.machine import layout, mode
from wavecheck.backends.amdgpu.machine.registers import AGPR, VGPR, flat_scratch, name_of, register_set
from wavecheck.backends.amdgpu.machine.scoreboard import SILENT, PendingOperation, Queue, spell_wait
from wavecheck.backends.amdgpu.machine.wave_set import END, Jump, WaveSet
from wavecheck.backends.amdgpu.processors import Processor
from wavecheck.backends.ir.model import Argument, Attributes, Function, Instruction, intrinsic_name
from wavecheck.backends.ir.packing import from_bytes
from wavecheck.backends.ir.reach import Reach
from wavecheck.backends.simt import masks
from wavecheck.backends.simt.faults import Fault, FaultKind
from wavecheck.backends.simt.memory import expand
from wavecheck.backends.simt.sparse import Array, scramble
from wavecheck.backends.trials import NEVER_RETURNS, Failure, Leaves, Space, Trials

RESULT_ROOM = 0x4000  # bytes below the frame, for a result that is too large for registers
STACK_POINTERS = 256  # different ones, a stack alignment apart

INACTIVE_LANES = "inactive lanes are not preserved"
SAVED_REGISTER = "a callee-saved register is not preserved"
FLOAT_MODE = "the floating-point mode is not preserved"
_VGPRS = register_set(VGPR, AGPR - VGPR)
LEFT_OUTSTANDING = {Queue.LOAD: _VGPRS, Queue.LDS: _VGPRS, Queue.SCALAR: register_set(0, releases.RETURN_ADDRESS)}
_ANY_KERNEL_ID = 0x2B
_ROLES = {releases.STACK_POINTER: " (SP)", releases.FRAME_POINTER: " (FP)", releases.BASE_POINTER: " (BP)"}


def _denormal_field(setting: str) -> int:
    outputs, _, inputs = setting.partition(",")
    kept = ("ieee", "dynamic", "")
    return ((inputs or outputs) in kept) | (outputs in kept) << 1


def mode_of(processor: Processor, attributes: Attributes) -> int:
    """The MODE that a function may count on."""
    general = attributes.get("denormal-fp-math", "")
    denormals = _denormal_field(attributes.get("denormal-fp-math-f32", general)) | _denormal_field(general) << 2
    switches = {"amdgpu-ieee": mode.IEEE, "amdgpu-dx10-clamp": mode.DX10_CLAMP}
    return denormals << mode.DENORMALS_SHIFT | sum(
        bit for name, bit in switches.items() if attributes.get(name) != "false" and processor.has("ieee-mode")
    )


def _restores_foreign_stack(call: Instruction) -> bool:
    """It sets SP for the whole wave, even in a branch that no lane takes."""
    restores = call.callee is not None and intrinsic_name(call.callee) == "stackrestore"
    return restores and not isinstance(call.operands[0], Instruction)


class CalleeSubject(AmdgpuSubject):
    private_room = range(0x8000)  # the caller's frame
    hidden_address = launch.CALLERS_HIDDEN_ADDRESS
    kept_when_inactive = range(VGPR, AGPR)  # no promise covers the inactive lanes of AGPRs

    def __init__(self, usage: ResourceAccounts, function: Function) -> None:
        super().__init__(usage, function)
        unit, result = self.unit, Argument(function.return_type, attributes=function.return_attributes)
        self.convention = unit.calling_convention(function.convention, function.attributes, function)
        self.signature = CallSignature(
            unit.passing, self.convention, function.arguments, result, first_in_exec=function.convention == WHOLE_WAVE
        )
        self.result = None if self.signature.result_pointer else self.signature.result
        self.inputs = {each: each.fixed_sgpr for each in unit.implicit_inputs}
        self.item_ids: Home | None = Home(False, VGPR + implicit.FIXED_ITEM_VGPR)
        if not self.convention.is_ordinary:
            self.inputs, self.item_ids = {}, None
        elif not unit.convention.fixed_inputs:
            used = self._inputs_used()
            self.inputs = implicit.packed_sgprs(used)
            self.item_ids = self.signature.next_home() if used.intersection(implicit.ITEM_IDS) else None
        if LDS_TRAP in self.reach.globals:
            self.unchecked.add("LDS, of which no kernel gives it any")
            self.warnings = [*self.warnings, "traps where it uses an LDS variable, as no kernel calls it"]
        self._entry_values: dict[int, Array] = {}
        self._failures: dict[int, Failure] = {}  # of the current run, by trial

    @cached_property
    def host(self) -> Function | None:
        uses_lds = any(each.type == LDS_POINTER for each in self.reach.variables)
        kernel = self.unit.lds_allocator.kernel_that_calls(self.function) if uses_lds else None
        if kernel and self.unit.extent(kernel):
            return kernel
        return None if any(has_trap(self.unit, each) for each in self.reach.definitions) else self.function

    @cached_property
    def _kernel_id(self) -> int:
        return kernel_id(self.unit.text(self.host)) if self.host and self.host.is_kernel else _ANY_KERNEL_ID

    def _is_scratch(self, space: Space, trial_ids: Array, addresses: Array) -> Array:
        is_astray = space == Space.LOCAL and LDS_TRAP in self.reach.globals  # the access may come before its trap
        return np.asarray(super()._is_scratch(space, trial_ids, addresses) | is_astray)

    def _inputs_used(self) -> set[str]:
        """Functions that may be called through a pointer all take the same inputs."""
        unit, reaches = self.unit, [self.reach]
        if unit.address_taken.intersection(self.reach.definitions) or any(
            not each.callee for each in self.reach.open_calls
        ):
            if unit.convention.all_inputs_by_pointer:
                return {*implicit.ITEM_IDS, *(each.intrinsic for each in implicit.INPUTS)}
            reaches += map(Reach, unit.address_taken)
        return set().union(*(implicit.inputs_used(reach, unit.processor) for reach in reaches))

    def launch_value(self, trials: Trials, intrinsic: str) -> Array | int | None:
        if intrinsic == implicit.KERNEL_ID.intrinsic:
            return self._kernel_id if self.convention.is_ordinary else None
        value = launch.architected_value(self.unit.processor, trials, intrinsic)
        return super().launch_value(trials, intrinsic) if value is None and self.convention.is_ordinary else value

    def prepare(self, trials: Trials) -> None:
        super().prepare(trials)
        launch.preset_launch(trials, self.hidden_address)

    # The call

    def enter(self, run: TrialRun) -> int:
        batch, processor = run.batch, self.unit.processor
        run.frame_start, run.frame_size = self._stack(run), max(run.frame_size, self.signature.stack_size)
        if self.signature.result_pointer:
            run.room = range(self.private_room.stop + self.unit.module.layout.size(self.function.return_type))
        batch.mode = mode_of(processor, self.unit.attributes(self.function))
        batch.set(EXEC, masks.pack(run.active), processor.wave_size // 32)
        self._link(run)
        batch.set(flat_scratch(processor), layout.flat_scratch_value(processor, 1 << 17), 2)
        for register, word in zip(
            self.convention.scratch_descriptor, layout.scratch_descriptor(processor), strict=False
        ):
            batch.set(register, word)
        self._pass_implicit_inputs(run)
        self._pass_arguments(run)
        batch.outside = partial(self._come_back, batch.outside)
        self._entry_values, self._failures = dict(batch.registers), {}
        batch.hooks[CALL_SITE] = self._jump_with_loads_outstanding
        return CALL_SITE

    def _stack(self, run: TrialRun) -> Array:
        """Where each wave's frame starts."""
        steps = scramble(run.trial_ids.astype(np.uint64) + np.uint64(run.trials.seed)) % np.uint64(STACK_POINTERS)
        stack = self.private_room.stop + RESULT_ROOM + steps.astype(np.int64) * releases.STACK_ALIGNMENT
        stack += -stack % self.signature.stack_alignment
        return np.asarray(stack)

    def _link(self, run: TrialRun) -> None:
        run.batch.set(releases.STACK_POINTER, run.frame_start * run.stack_scale)
        run.batch.set(releases.RETURN_ADDRESS, CALLER, 2)

    def _jump_with_loads_outstanding(self, waves: WaveSet) -> Jump:
        """A caller does not wait for its loads, into any register: LLVM leaves that to the callee."""
        for queue, registers in LEFT_OUTSTANDING.items():
            waves.issue(queue, PendingOperation(registers, CALL_SITE))
        return self.unit.extent(self.function).start

    def _pass_implicit_inputs(self, run: TrialRun) -> None:
        run.place_waves()
        one_a_wave = replace(run.trials, arguments=[]).only(run.last_thread)
        for each, register in self.inputs.items():
            value = self.launch_value(one_a_wave, each.intrinsic)
            assert value is not None
            run.batch.set(register, value, each.dwords)
        if self.convention.is_ordinary and self.unit.convention.fixed_inputs:
            run.batch.set(implicit.KERNEL_ID.fixed_sgpr, self._kernel_id)
        if self.item_ids:
            run.put(self.item_ids, launch.packed_item_ids(run.trials), 0xFFFF_FFFF)

    def _pass_arguments(self, run: TrialRun) -> None:
        everyone = np.arange(len(run.wave))
        if self.signature.result_pointer:
            run.put(self.signature.result_pointer, np.full(len(everyone), self.private_room.stop), 0xFFFF_FFFF)
        for passed, value in zip(self.signature.arguments, run.trials.arguments, strict=True):
            if passed.copy:
                data = run.read_stack(everyone, value[0], self.unit.module.layout.size(passed.copy))
                run.write_stack(everyone, run.frame_start[run.wave] + passed.homes[0].number, data)
            for home, (word, mask) in zip(passed.homes, passed.cut(value), strict=False):
                if home != Home(False, EXEC):
                    run.put(home, word, 0xFF if home.on_stack and mask == 1 else mask)  # an i1 in memory is a byte

    # The return

    def _come_back(self, call: Callable[[WaveSet], Jump], waves: WaveSet) -> Jump:
        if waves.pc != CALLER:
            return call(waves)
        processor, batch = self.unit.processor, waves.batch
        for board, _ in waves.scoreboards:
            for queue, operation, _ in board.outstanding():
                what = "a store" if operation is SILENT else self.unit.code.cite(operation.address)
                wait = spell_wait(processor, queue)  # the caller takes all to be done
                raise Fault(FaultKind.WAIT, f"the function returns before the {wait} that covers {what}")
        if waves.mode != batch.mode and not may_set_mode(self.reach):
            detail = f"MODE was {batch.mode:#x} at entry, and is {waves.mode:#x} at return"
            self._failures |= dict.fromkeys(waves.trial_ids.ravel().tolist(), Failure(FLOAT_MODE, (detail,)))
        waves.write(releases.RETURN_ADDRESS, np.zeros((1, 1), np.uint64))  # marks the waves that came back
        return END

    def leave(self, run: TrialRun) -> tuple[Leaves, dict[int, Failure]]:
        batch, result = run.batch, self.signature.result
        failures = self._failures
        for wave in np.flatnonzero(batch.get(releases.RETURN_ADDRESS + 1)):
            failures[int(run.trial_ids[wave])] = Failure(NEVER_RETURNS)
        for trial, failure in self._breaches(run):
            failures.setdefault(trial, failure)
        if self.signature.result_pointer:
            layout, everyone = self.unit.module.layout, np.arange(len(run.wave))
            data = run.read_stack(everyone, np.full(len(everyone), self.private_room.stop), layout.size(result.type))
            return from_bytes(layout, result.type, data), failures
        return result.join([run.gather(home.number) for home in result.homes]), failures

    def preserved_registers(self) -> frozenset[int]:
        """Callers that are all known, and learn what it clobbers, let a function skip its saves."""
        function, unit = self.function, self.unit
        private = function.linkage in ("internal", "private") and function not in unit.address_taken
        preserved = self.signature.preserved
        if private and "norecurse" in function.attributes:
            preserved = frozenset({releases.STACK_POINTER, EXEC, EXEC + 1})
        if any(map(_restores_foreign_stack, self.reach.instructions)):
            self.unchecked.add("SP, which llvm.stackrestore sets to a pointer that no llvm.stacksave gave")
            return preserved - {releases.STACK_POINTER}
        return preserved

    def _breaches(self, run: TrialRun) -> Iterator[tuple[int, Failure]]:
        batch, preserved, inactive = run.batch, self.preserved_registers(), ~run.active
        for register, after in sorted(batch.registers.items()):
            before = self._entry_values.get(register, batch.registers.first_values.get(register))
            if after is before or (register not in preserved and register not in self.kept_when_inactive):
                continue
            before = batch.garbage(register) if before is None else before
            changed = before != after if register in preserved else (before != after) & inactive
            if not changed.any():
                continue
            before, after, changed = (expand(each, inactive.shape) for each in (before, after, changed))
            for wave in np.flatnonzero(changed.any(axis=1)).tolist():
                lane = int(changed[wave].argmax())
                yield (
                    int(run.trial_ids[wave]),
                    self._breach(run, register, wave, lane, before[wave, lane], after[wave, lane]),
                )

    def _breach(self, run: TrialRun, register: int, wave: int, lane: int, before: int, after: int) -> Failure:
        name = name_of(register, self.unit.processor) + _ROLES.get(register, "")
        inactive = register >= VGPR and not run.active[wave, lane]
        if register >= VGPR:
            name = f"{'inactive ' * inactive}lane {lane} of {name}"
        details = [
            f"stack pointer: private address {run.frame_start[wave]:#x}",
            f"{name} was {before:#010x} at entry, and is {after:#010x} at return",
        ]
        if writer := run.writer_of(register, wave, lane):
            details.append(f"last written by  {writer}")
        thread = run.thread_of[wave, lane] if run.active[wave, lane] else run.thread_of[wave].max()
        return Failure(INACTIVE_LANES if inactive else SAVED_REGISTER, tuple(details[inactive:]), int(thread))
