"""Lays out the frame, and adds the code that sets it up and that gives the caller back what is the caller's.

From the incoming stack pointer upwards, a frame has its stack arguments, its objects and spills, and the slots of saved
registers. With realignment, the objects hang from FP, which is higher by an unknown amount, and the arguments from BP.
"""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property

from wavecheck.backends.amdgpu.codegen.convention import ARGUMENT_VGPRS, CALLEE_SAVED, CALLER_SAVED
from wavecheck.backends.amdgpu.codegen.kernel_entry import enter_kernel
from wavecheck.backends.amdgpu.codegen.mir import (
    ARGUMENT_BASE,
    BP,
    FORCE_REALIGNMENT,
    FP,
    FRAME_BASE,
    ONES,
    RETURN_ADDRESS,
    SCC,
    SGPRS,
    SP,
    VCC,
    VGPRS,
    Bank,
    Effect,
    MachineFunction,
    MachineInstr,
    Operand,
    Register,
    Registers,
    copy,
    fixed,
    operand_of,
    sets_scc,
)
from wavecheck.backends.amdgpu.codegen.select.memory import frame_word, no_base
from wavecheck.backends.amdgpu.codegen.target import MAX_SCRATCH_OFFSET, STACK_ALIGNMENT
from wavecheck.backends.errors import Unsupported
from wavecheck.backends.integers import align_up

SCRATCH_SGPRS = SGPRS[4:30]
SCRATCH_VGPRS = tuple(register for register in VGPRS if register in CALLER_SAVED)


def _mentioned(function: MachineFunction) -> set[Register]:
    mentioned = {register for each in function.instructions() for register in each.written() + each.read()}
    return mentioned | CALLER_SAVED if function.has_calls else mentioned


def _written(function: MachineFunction) -> set[Register]:
    return {register for each in function.instructions() for register in each.written()}


def sgprs_to_save(function: MachineFunction) -> list[Register]:
    written = set() if function.is_kernel else _written(function)
    saved = [register for register in SGPRS if register in written and register in CALLEE_SAVED]
    return saved if written.isdisjoint(RETURN_ADDRESS) else [*saved, *RETURN_ADDRESS]


def vgprs_for_lanes(function: MachineFunction, beyond_budget: bool = False) -> list[Register]:
    """Those that the code leaves alone. A call overwrites all but the callee-saved ones."""
    mentioned = _mentioned(function)
    return [each for each in VGPRS[: None if beyond_budget else function.budget.vgprs] if each not in mentioned]


class SpillLanes:
    """Numbers the lanes of the VGPRs that hold SGPRs."""

    def __init__(self, function: MachineFunction, count: int) -> None:
        self.function, self.count = function, count
        if count and count > len(self.candidates) * function.target.wave_size:
            raise Unsupported("no VGPR is left to hold spilled SGPRs")

    @cached_property
    def candidates(self) -> list[Register]:
        return vgprs_for_lanes(self.function, beyond_budget=True)

    @property
    def vgprs(self) -> list[Register]:
        return self.candidates[: -(-self.count // self.function.target.wave_size)] if self.count else []

    def another(self) -> int | None:
        """One more lane, if it is to be had within the budget."""
        index, lane = divmod(self.count, self.function.target.wave_size)
        if not lane and index >= len(vgprs_for_lanes(self.function)):
            return None
        self.count += 1
        return self.count - 1

    def _place(self, number: Operand) -> tuple[Register, int]:
        assert isinstance(number, int)
        index, lane = divmod(number, self.function.target.wave_size)
        return self.candidates[index], lane

    def write(self, register: Operand, number: Operand) -> MachineInstr:
        vgpr, lane = self._place(number)
        return MachineInstr("v_writelane_b32", [vgpr], [register, lane], implicit_uses=(vgpr,))

    def read(self, register: Operand, number: Operand) -> MachineInstr:
        return MachineInstr("v_readlane_b32", [register], [*self._place(number)])


def _check_size(function: MachineFunction, size: int) -> None:
    if size > function.target.max_scratch:
        raise Unsupported(f"a stack frame of {size} bytes (the limit is {function.target.max_scratch})")


def lay_out_frame(function: MachineFunction) -> None:
    _check_size(function, max(function.frame.alignment, function.frame.call_alignment))
    saved = sgprs_to_save(function)
    lanes = SpillLanes(function, function.spill_lanes + len(saved))
    bases: dict[Operand, Operand] = {FRAME_BASE: no_base(function.target)}
    if function.is_kernel:
        enter_kernel(function)
    else:
        bases = _Callee(function, saved, lanes).add_code()
    _check_size(function, function.frame.size)
    for block in function.blocks:
        for position, instruction in enumerate(block.instructions):
            if instruction.op == "store_lane":
                block.instructions[position] = lanes.write(*instruction.uses)
            elif instruction.op == "load_lane":
                block.instructions[position] = lanes.read(*instruction.defs, *instruction.uses)
            elif FRAME_BASE in instruction.uses or ARGUMENT_BASE in instruction.uses:
                instruction.uses = [bases.get(use, use) for use in instruction.uses]


@dataclass
class SavedPointer:
    """Where the caller's FP or BP waits: in a spare SGPR, else in a lane, else in the frame."""

    sgpr: Register | None = None
    lane: int | None = None
    slot: int | None = None


class _Callee:
    def __init__(self, function: MachineFunction, saved_sgprs: list[Register], lanes: SpillLanes) -> None:
        self.function, self.frame, self.lanes = function, function.frame, lanes
        self.scale = function.target.stack_scale
        self.saved_sgprs = {register: lane for lane, register in enumerate(saved_sgprs, function.spill_lanes)}
        self.realigns = function.realigns_stack
        pointers = [FP] if self.realigns or function.asks_for_frame_pointer else []
        self.aligns_calls = self.frame.call_alignment > STACK_ALIGNMENT
        self.moves_freely = self.frame.is_dynamic or self.aligns_calls  # SP, by an amount that only the run decides
        if self.realigns and (self.frame.arguments_size or self.moves_freely):
            pointers.append(BP)
        self.inputs = {register for registers in function.inputs.values() for register in registers}
        mentioned = _mentioned(function)
        spare = [each for each in (*SCRATCH_SGPRS, *VCC) if each not in mentioned and each not in self.inputs]
        self.slots_start = self.slots_end = align_up(self.frame.size, 4)
        self.slot_count = 0
        self.homes = {pointer: self._find_home(spare) for pointer in pointers}
        self.whole_wave_slots = {register: self._new_slot() for register in lanes.vgprs}
        written = _written(function)
        self.vgpr_slots = {each: self._new_slot() for each in VGPRS if each in written and each in CALLEE_SAVED}
        self.live_vgprs = _vgprs_read_before_written(function) & set(ARGUMENT_VGPRS)
        self._settle_size()

    def _find_home(self, spare: list[Register]) -> SavedPointer:
        if spare:
            return SavedPointer(sgpr=spare.pop(0))
        lane = self.lanes.another()
        return SavedPointer(slot=self._new_slot()) if lane is None else SavedPointer(lane=lane)

    def _new_slot(self) -> int:
        """Slots are addressed from the incoming SP, so they avoid every place where realignment could put an object."""
        is_forced = not self.function.attributes.keys().isdisjoint(FORCE_REALIGNMENT)
        step = 4 if is_forced else STACK_ALIGNMENT
        largest_shift = self.frame.alignment - step if self.realigns else 0
        reaching = [each for each in self.frame.objects if each.stop + largest_shift > self.slots_end]

        def can_be_hit(slot: int, item: range) -> bool:
            shift = ((slot - item.stop) // step + 1) * step  # the smallest that takes the object's end past the slot
            return shift <= largest_shift and item.start + shift < slot + 4

        while any(can_be_hit(self.slots_end, item) for item in reaching):
            self.slots_end += 4
        self.slots_end, self.slot_count = self.slots_end + 4, self.slot_count + 1
        return self.slots_end - 4

    def _settle_size(self) -> None:
        frame = self.frame
        frame.size = self.slots_start + 4 * self.slot_count
        if frame.size:
            frame.keep_spare_word()
        is_a_stack = self.function.has_calls or frame.is_dynamic
        frame.size = align_up(frame.size, max(frame.alignment, STACK_ALIGNMENT if is_a_stack or self.realigns else 1))
        if self.realigns:
            frame.size = align_up(frame.size + frame.alignment, STACK_ALIGNMENT if is_a_stack else 1)
        frame.size += frame.call_alignment - STACK_ALIGNMENT  # which the prologue may round away

    def add_code(self) -> dict[Operand, Operand]:
        entry, last = self.function.blocks[0], self.function.blocks[-1]
        last.instructions[-1:] = self._epilogue(last.instructions[-1])
        entry.instructions[:0] = self._prologue()
        frame_base = FP if FP in self.homes else SP
        return {FRAME_BASE: frame_base, ARGUMENT_BASE: BP if BP in self.homes else frame_base}

    def _prologue(self) -> list[MachineInstr]:
        free = self._free_sgprs(self.inputs)
        code = self._all_lanes("store", free) + self._active_lanes("store", free)
        carrier, index = self._free_vgprs(self.live_vgprs)
        for pointer, home in self.homes.items():
            if home.lane is not None:
                code.append(self.lanes.write(pointer, home.lane))
            elif home.slot is not None:
                code += [copy(carrier, pointer), *self._slot_through_vgpr("store", carrier, index, home.slot)]
        code = fixed(code)
        if BP in self.homes:
            code += [*self._copy_aside(BP), copy(BP, SP)]
        if self.realigns:
            alignment = self.frame.alignment * self.scale
            code += [sets_scc("s_add_u32", free[0], SP, alignment - self.scale), *self._copy_aside(FP)]
            code.append(sets_scc("s_and_b32", FP, free[0], -alignment & ONES))
        elif FP in self.homes:
            code += [*self._copy_aside(FP), copy(FP, SP)]
        if FP in self.homes and self.frame.size:
            code.append(sets_scc("s_add_u32", SP, SP, self.frame.size * self.scale))
        if self.aligns_calls:
            code.append(sets_scc("s_and_b32", SP, SP, -self.frame.call_alignment * self.scale & ONES))
        return code + [self.lanes.write(register, lane) for register, lane in self.saved_sgprs.items()]

    def _copy_aside(self, pointer: Register) -> list[MachineInstr]:
        sgpr = self.homes[pointer].sgpr
        return [copy(sgpr, pointer)] if sgpr else []

    def _epilogue(self, leave: MachineInstr) -> list[MachineInstr]:
        destination: Registers = RETURN_ADDRESS
        if RETURN_ADDRESS[0] in self.saved_sgprs:
            destination = _aligned_run(self._free_sgprs(()), 2)
        moved = dict(zip(RETURN_ADDRESS, destination, strict=True))
        code = [self.lanes.read(moved.get(register, register), lane) for register, lane in self.saved_sgprs.items()]
        if self.moves_freely:
            code.append(copy(SP, BP if BP in self.homes else FP))
        elif FP in self.homes and self.frame.size:
            code.append(sets_scc("s_sub_u32", SP, SP, self.frame.size * self.scale))
        for release in code[len(self.saved_sgprs) :]:
            release.effect = Effect.ORDERED  # the frame outlasts every access to it
        carrier, _ = self._free_vgprs(leave.implicit_uses)
        for pointer, home in self.homes.items():
            if home.sgpr:
                code.append(copy(pointer, home.sgpr))
            elif home.lane is not None:
                code.append(self.lanes.read(pointer, home.lane))
            elif home.slot is not None:
                reload = self._slot_through_vgpr("load", carrier, carrier, home.slot)
                code += fixed([*reload, MachineInstr("v_readfirstlane_b32", [pointer], [carrier])])
        free = self._free_sgprs(destination)
        code += fixed(self._active_lanes("load", free) + self._all_lanes("load", free))
        return [
            *code,
            MachineInstr("s_setpc_b64", [], [destination], Effect.BOUNDARY, implicit_uses=leave.implicit_uses),
        ]

    def _free_sgprs(self, busy: Iterable[Register]) -> list[Register]:
        taken = {*busy, *(home.sgpr for home in self.homes.values())}
        return [register for register in SCRATCH_SGPRS if register not in taken]

    def _free_vgprs(self, busy: Iterable[Register]) -> list[Register]:
        taken = {*busy, *self.lanes.vgprs}
        return [register for register in SCRATCH_VGPRS if register not in taken][:2]

    def _slot_through_vgpr(self, direction: str, data: Register, index: Register, slot: int) -> list[MachineInstr]:
        if slot <= MAX_SCRATCH_OFFSET:
            return [frame_word(self.function.target, direction, data, None, SP, slot)]
        return [copy(index, slot), frame_word(self.function.target, direction, data, index, SP, 0)]

    def _transfer(self, direction: str, slots: dict[Register, int], base: Register) -> list[MachineInstr]:
        """A far slot is reached through an SGPR, since no VGPR is free in every lane."""
        code = []
        for register, slot in slots.items():
            if slot <= MAX_SCRATCH_OFFSET:
                code.append(frame_word(self.function.target, direction, register, None, SP, slot))
            else:
                code.append(sets_scc("s_add_u32", base, SP, slot * self.scale))
                code.append(frame_word(self.function.target, direction, register, None, base, 0))
        return code

    def _active_lanes(self, direction: str, free: list[Register]) -> list[MachineInstr]:
        return self._transfer(direction, self.vgpr_slots, free[0])

    def _all_lanes(self, direction: str, free: list[Register]) -> list[MachineInstr]:
        """v_writelane ignores EXEC, so it would destroy what the caller keeps in lanes that are off."""
        if not self.whole_wave_slots:
            return []
        target, exec_mask = self.function.target, self.function.exec
        kept = _aligned_run(free, target.mask_words)
        enable = MachineInstr(
            target.mask_op("s_or_saveexec"), [operand_of(kept)], ["-1"], implicit_defs=(SCC, *exec_mask)
        )
        accesses = self._transfer(direction, self.whole_wave_slots, next(each for each in free if each not in kept))
        return [enable, *accesses, MachineInstr(target.mask_op("s_mov"), [exec_mask], [operand_of(kept)])]


def _aligned_run(free: Sequence[Register], count: int) -> Registers:
    runs = (SGPRS[first.number : first.number + count] for first in free if first.number % count == 0)
    return next(run for run in runs if set(run) <= set(free))


def _vgprs_read_before_written(function: MachineFunction) -> set[Register]:
    """Those that may hold arguments: all that are read, unless the entry block has written them by then."""
    live: set[Register] = set()
    written: set[Register] = set()
    for block in function.blocks:
        for instruction in block.instructions:
            live.update(each for each in instruction.read() if each.bank is Bank.VECTOR and each not in written)
            if block.index == 0:
                written.update(instruction.written())
    return live
