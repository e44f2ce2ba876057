"""Translates all the code that a kernel can reach into one LLVM function, which runs one wave until it stops.

A wave's registers are in memory, and within a basic block they are LLVM's values. Before anything that may fail, all
are stored. The wave then stops in front of that instruction, exactly as the interpreter would have it there. If
it has computed a NaN, it stops where they were last stored.
"""

from collections.abc import Callable
from dataclasses import dataclass, field
from enum import IntEnum, auto
from functools import reduce
from operator import or_
from typing import NamedTuple

import numpy as np

from wavecheck.backends.amdgpu.isa.model import SCC, Instruction
from wavecheck.backends.amdgpu.machine import layout
from wavecheck.backends.amdgpu.machine.access import Segment
from wavecheck.backends.amdgpu.machine.code import Code, Step
from wavecheck.backends.amdgpu.machine.jit.model import ENDS_PATH, MOST_INSTRUCTIONS, Kernel, State, reachable
from wavecheck.backends.amdgpu.machine.recorder import Recorder
from wavecheck.backends.amdgpu.machine.registers import VGPR, number_of, uniform
from wavecheck.backends.amdgpu.machine.scheduler import Position
from wavecheck.backends.amdgpu.machine.wave_set import BARRIER, END, Fork, Jump
from wavecheck.backends.errors import Unsupported
from wavecheck.backends.jit import memory
from wavecheck.backends.jit.emitter import Emitter, NotCompiled
from wavecheck.backends.jit.host import Host
from wavecheck.backends.simt.effects import Guard, RecordedAccess
from wavecheck.backends.simt.faults import Fault
from wavecheck.backends.simt.terms import OutsideVocabulary, Primitive, Term, as_term, recording

MOST_BOARDS = 1024
_MOST_LINES = 1000  # of IR for one instruction


class Field(IntEnum):
    """The int64s that describe a wave to compiled code."""

    STOP = 0  # where it is to start, and where it has stopped
    STATE = auto()
    BOARD = auto()  # the number of its scoreboard
    STEPS = auto()  # how many it may yet take. It looks only where a loop begins
    GROUP = auto()  # how many of the waves from this one on are of its work-group
    MEETS = auto()  # whether those may pass barriers by themselves
    SCALARS = auto()  # this and the next are pointers to its registers
    VECTORS = auto()
    NEXT_BOARDS = auto()  # a pointer to int16 `[block, board]`
    BUFFERS = auto()  # a pointer to windows
    BUFFER_COUNT = auto()
    SCRATCH_STRIDE = auto()
    LDS = 12  # a window
    SCRATCH = LDS + memory.WINDOW_FIELDS  # likewise
    COUNT = SCRATCH + memory.WINDOW_FIELDS


class Stop(NamedTuple):
    position: Position
    steps: tuple[Step, ...] = ()  # those of its block that lie behind, and are in neither STEPS nor BOARD


@dataclass(eq=False)
class Block:
    number: int
    steps: list[Step] = field(default_factory=list)
    successors: list[Position] = field(default_factory=list)
    leaves: bool = False  # for an address that only the interpreter knows
    is_watched: bool = False  # it does something that the race detector must see, or that is not compiled


# Runs each work-group's waves in turn, and again while all of them get to a barrier or end.
_DRIVER = f"""
define void @run(ptr %waves, i64 %count) {{
start:
  br label %group
group:
  %first = phi i64 [0, %start], [%beyond, %parted]
  %size.at = getelementptr [{Field.COUNT} x i64], ptr %waves, i64 %first, i64 {Field.GROUP}
  %size = load i64, ptr %size.at
  %meets.at = getelementptr [{Field.COUNT} x i64], ptr %waves, i64 %first, i64 {Field.MEETS}
  %meets = load i64, ptr %meets.at
  %beyond = add i64 %first, %size
  br label %round
round:
  br label %member
member:
  %index = phi i64 [%first, %round], [%next, %counted]
  %worst = phi i64 [{State.ENDED}, %round], [%worse, %counted]
  %wave = getelementptr [{Field.COUNT} x i64], ptr %waves, i64 %index
  %state.at = getelementptr i64, ptr %wave, i64 {Field.STATE}
  %before = load i64, ptr %state.at
  %has_ended = icmp eq i64 %before, {State.ENDED}
  br i1 %has_ended, label %counted, label %step
step:
  %scalars.at = getelementptr i64, ptr %wave, i64 {Field.SCALARS}
  %scalars = load ptr, ptr %scalars.at
  %vectors.at = getelementptr i64, ptr %wave, i64 {Field.VECTORS}
  %vectors = load ptr, ptr %vectors.at
  call void @wave(ptr %wave, ptr %scalars, ptr %vectors)
  br label %counted
counted:
  %after = load i64, ptr %state.at
  %worse = call i64 @llvm.umax(i64 %worst, i64 %after)
  %next = add i64 %index, 1
  %has_more = icmp ult i64 %next, %beyond
  br i1 %has_more, label %member, label %gathered
gathered:
  %all_wait = icmp eq i64 %worse, {State.AT_BARRIER}
  %may_pass = icmp ne i64 %meets, 0
  %passes = and i1 %all_wait, %may_pass
  br i1 %passes, label %round, label %parted
parted:
  %has_group = icmp ult i64 %beyond, %count
  br i1 %has_group, label %group, label %done
done:
  ret void
}}
"""


class Translation:
    def __init__(self, kernel: Kernel, code: Code, host: Host) -> None:
        self._code, self._forbidden, start = code, kernel.forbidden, kernel.start
        self._uses_scratch_descriptor = kernel.has_scratch and not code.processor.has("architected-flat-scratch")
        self._emitter = Emitter(code.processor.wave_size, self._read, host.has_halves)
        self._leaders = {step.target for step in reachable(code, start).values()}
        self.blocks: dict[Position, Block] = {}
        self.stops: list[Stop] = []
        self.entries: dict[Position, int] = {}  # the stops at which a wave can start
        self.scalars: dict[int, int] = {}  # the slot of each register that it uses
        self.vectors: dict[int, int] = {}
        self.written: set[int] = set()
        self.lds_stores: set[int] = set()  # the addresses of those instructions
        self.segments: set[str] = set()  # that it accesses
        self.length = 0
        self._stored_at = Stop(start)  # where a wave was when its registers were last stored
        self._floats: dict[Term, Term | None] = {}  # results since then, each with the lanes in which it counts
        self._pending: list[Position] = []
        self._enter_at(start)
        while self._pending:
            position = self._pending.pop()
            self._translate(position, self.blocks[position])

    def text(self) -> str:
        lanes, emitter = self._code.processor.wave_size, self._emitter
        head = [
            "define internal void @wave(ptr noalias %wave, ptr noalias %scalars, ptr noalias %vectors)",
            'noinline "prefer-vector-width"="512" {',
            *memory.temporaries(lanes),
            *(f"%{each.name}.at = getelementptr i64, ptr %wave, i64 {each}" for each in Field),
            *(
                f"%{each.name} = load i64, ptr %{each.name}.at"
                for each in (Field.STOP, Field.BUFFER_COUNT, Field.SCRATCH_STRIDE)
            ),
            *(f"%{each.name} = load ptr, ptr %{each.name}.at" for each in (Field.BUFFERS, Field.NEXT_BOARDS)),
            "switch i64 %STOP, label %never [",
            *(f"i64 {stop}, label %enter{stop}" for stop in self.entries.values()),
            "]",
            "never:",
            "ret void",
        ]
        for position, block in self.blocks.items():
            head.append(f"block{block.number}:")
            if (stop := self.entries.get(position)) is None:
                head.append(f"br label %body{block.number}")
                continue
            head += [f"br label %enter{stop}", f"enter{stop}:", f"%left{stop} = load i64, ptr %STEPS.at"]
            head += [
                f"%may{stop} = icmp sgt i64 %left{stop}, 0",
                f"br i1 %may{stop}, label %body{block.number}, label %pause{stop}",
            ]
            head += [f"pause{stop}:", *_stopping(stop, State.READY)]
        tables = [f"{name} = private constant {text}" for text, name in emitter.tables.items()]
        return "\n".join([*tables, memory.helpers(lanes), _DRIVER, *head, *emitter.lines, "}"])

    def _label(self, position: Position) -> str:
        if position not in self.blocks:
            self.blocks[position] = Block(len(self.blocks))
            self._pending.append(position)
        return f"label %block{self.blocks[position].number}"

    def _enter_at(self, position: Position) -> int:
        self._label(position)
        if position not in self.entries:
            self.entries[position] = self._stop(position)
        return self.entries[position]

    def _stop(self, position: Position, steps: tuple[Step, ...] = ()) -> int:
        self.stops.append(Stop(position, steps))
        return len(self.stops) - 1

    # Registers

    def _place(self, register: int) -> str:
        slots, array, size = (
            (self.vectors, "%vectors", self._emitter.lanes) if register >= VGPR else (self.scalars, "%scalars", 1)
        )
        return self._emitter.emit(
            f"getelementptr i32, ptr {array}, i64 {slots.setdefault(register, len(slots)) * size}"
        )

    def _read(self, term: Term) -> str:
        emitter, register = self._emitter, term.parameter
        word = emitter.emit(f"load {emitter.shaped('i32', term.varies)}, ptr {self._place(register)}, align 4")
        return emitter.emit(f"icmp ne i32 {word}, 0") if register == SCC else word

    def _store(self, changed: dict[int, Term]) -> None:
        emitter = self._emitter
        if self._floats:
            nans = (np.isnan(term) if lanes is None else np.isnan(term) & lanes for term, lanes in self._floats.items())
            self._stop_unless([emitter.throughout(as_term(~reduce(or_, nans)))], self._stored_at)
            self._floats = {}
        for register, term in changed.items():
            value = emitter.vector(term) if register >= VGPR else emitter.value(term.astype(np.uint32))
            emitter.lines.append(
                f"store {emitter.shaped('i32', register >= VGPR)} {value}, ptr {self._place(register)}, align 4"
            )
        self.written.update(changed)
        changed.clear()

    # Blocks

    def _translate(self, position: Position, block: Block) -> None:
        emitter, recorder = self._emitter, Recorder(self._code.processor, position.mode)
        emitter.values = {}
        emitter.lines.append(f"body{block.number}:")
        changed: dict[int, Term] = {}  # the registers that are not yet stored
        for step in self._code.block(position.pc, position.mode):
            if block.steps and step.address in self._leaders:
                break
            here, mark, unstored = Position(step.address, recorder.mode), len(emitter.lines), dict(changed)
            if not (changed or self._floats):
                self._stored_at = Stop(here, tuple(block.steps))
            unchecked = self._stored_at, dict(self._floats)
            try:
                jump = self._instruction(step, block, recorder, changed)
                if len(emitter.lines) - mark > _MOST_LINES:
                    raise NotCompiled("that would take too long")
            except (Unsupported, Fault, OutsideVocabulary):
                del emitter.lines[mark:]
                emitter.conditions, emitter.floats = [], []
                self._stored_at, self._floats = unchecked
                self._store(unstored)
                self._give_up(here, step, block)
                return
            block.steps.append(step)
            if jump is not None:
                self._store(changed)
                self._end_block(block, Position(step.next, recorder.mode), jump)
                return
        self._store(changed)
        if block.steps:
            self._end_block(block, Position(block.steps[-1].next, recorder.mode), None)
        else:
            self._give_up(position, None, block)

    def _give_up(self, position: Position, step: Step | None, block: Block) -> None:
        """The interpreter runs this instruction, and may hand the wave back after it."""
        self._emitter.lines += _stopping(self._stop(position, tuple(block.steps)), State.STUCK)
        block.is_watched, block.leaves = True, True
        if step and step.instruction and self.length < MOST_INSTRUCTIONS:
            operation = step.instruction.opcode.operation
            block.steps.append(step)
            block.leaves = operation.startswith(("s_setpc", "s_swappc"))
            if not operation.startswith(ENDS_PATH):
                block.successors.append(Position(step.next, position.mode))
                self._enter_at(block.successors[0])

    def _end_block(self, block: Block, following: Position, jump: Jump) -> None:
        emit, lines = self._emitter.emit, self._emitter.lines
        lines.append(f"store i64 {emit(f'sub i64 {emit(_LOAD_STEPS)}, {len(block.steps)}')}, ptr %STEPS.at")
        if any(step.is_event for step in block.steps):
            row = f"[{MOST_BOARDS} x i16], ptr %NEXT_BOARDS, i64 {block.number}, i64 {emit('load i64, ptr %BOARD.at')}"
            board = emit(f"load i16, ptr {emit(f'getelementptr {row}')}")
            lines.append(f"store i64 {emit(f'zext i16 {board} to i64')}, ptr %BOARD.at")

        def to(address: int) -> str:
            target = following._replace(pc=address)
            block.successors.append(target)
            if address < following.pc:
                self._enter_at(target)
            return self._label(target)

        if isinstance(jump, Fork):
            lines.append(f"br i1 {self._emitter.value(as_term(jump.taken))}, {to(jump.target)}, {to(following.pc)}")
        elif jump == END:
            lines += _stopping(0, State.ENDED)
        elif jump == BARRIER:
            block.successors.append(following)
            block.is_watched = True
            lines += _stopping(self._enter_at(following), State.AT_BARRIER)
        else:
            lines.append(f"br {to(jump if isinstance(jump, int) else following.pc)}")
            if block.steps[-1].usage.writes and jump not in (None, following.pc):  # a call comes back here
                self._enter_at(following)

    # Instructions

    def _instruction(self, step: Step, block: Block, recorder: Recorder, changed: dict[int, Term]) -> Jump:
        instruction, emitter = step.instruction, self._emitter
        self.length += 1
        if instruction is None or step.touches & self._forbidden or self.length > MOST_INSTRUCTIONS:
            raise NotCompiled("the instruction")
        if instruction.opcode.operation.startswith("s_barrier_"):
            raise NotCompiled("a checker must see it")
        position, before = Position(step.address, recorder.mode), dict(recorder.registers)
        recorder.effects.clear()
        if self._uses_scratch_descriptor and instruction.operand("srsrc") and not instruction.modifiers.get("addr64"):
            self._count_on_scratch(recorder, instruction)
        operation = instruction.opcode.operation
        lanes = None if operation.startswith(("s_", "v_s_")) else as_term(recorder.lanes.active)
        jump = recorder.run(instruction, step.address)
        if recording(jump):
            raise NotCompiled("a computed jump")

        accesses: list[Callable[[], None]] = []
        for effect in recorder.effects:
            if isinstance(effect, Guard):
                emitter.conditions.append(emitter.throughout(effect.condition))
            elif step.usage.is_flat and effect.segment != Segment.GLOBAL:  # which would count in other counters
                accesses.append(self._ruled_out(effect))
            else:
                accesses.append(self._located(effect, len(accesses), block))
        if accesses:
            self._stop_unless_met(position, block, changed)
        for access in accesses:
            access()

        before = {**recorder.registers.first_values, **before}
        results = {each: as_term(value) for each, value in recorder.registers.items() if value is not before.get(each)}
        for term in (*results.values(), *([as_term(jump.taken)] if isinstance(jump, Fork) else [])):
            emitter.value(term)  # now, as the registers that it reads may be stored to later
        stores = any(not isinstance(effect, Guard) and effect.data for effect in recorder.effects)
        if (accesses and emitter.conditions) or (stores and emitter.floats):
            raise NotCompiled("it is too late to stop")
        if emitter.conditions:
            self._stop_unless_met(position, block, changed)
        self._note_floats(lanes)
        changed.update(results)
        if stores:  # it must not run again
            self._store(changed)
        return jump

    def _note_floats(self, lanes: Term | None) -> None:
        """A NaN is for the interpreter to make. An operand needs no test of its own, as the result would be one too."""
        for term in self._emitter.floats:
            for source in term.operands:
                while source.primitive is Primitive.BITCAST or _is_blend(source, lanes):
                    source = source.operands[source.primitive is Primitive.SELECT]
                if source in self._floats and self._floats[source] is lanes:
                    del self._floats[source]
            self._floats[term] = lanes
            self._emitter.value(term if lanes is None else lanes)
        self._emitter.floats.clear()

    def _count_on_scratch(self, recorder: Recorder, instruction: Instruction) -> None:
        """A swizzled descriptor has a record only if its settings are known."""
        words, descriptor = (
            layout.scratch_descriptor(recorder.processor, layout.SCRATCH_BASE),
            instruction.operand("srsrc"),
        )
        assert descriptor
        for index in (1, 3):
            if recording(value := recorder.registers[number_of(descriptor) + index]):
                recorder.assume(value == words[index])
                recorder.registers[number_of(descriptor) + index] = uniform(words[index])

    def _ruled_out(self, access: RecordedAccess) -> Callable[[], None]:
        assert access.active is not None
        self._emitter.conditions.append(self._emitter.throughout(~access.active))
        return lambda: self._emitter.values.update(dict.fromkeys(access.loaded, "zeroinitializer"))

    def _located(self, access: RecordedAccess, index: int, block: Block) -> Callable[[], None]:
        if access.segment not in _SPACES:
            raise NotCompiled(access.segment)
        block.is_watched |= access.segment != Segment.SCRATCH
        if access.data and access.segment == Segment.LDS:
            self.lds_stores.add(access.instruction)
        self.segments.add(access.segment)
        return memory.locate(self._emitter, access, _SPACES[access.segment], index)

    def _stop_unless_met(self, position: Position, block: Block, changed: dict[int, Term]) -> None:
        self._store(changed)
        self._stored_at = Stop(position, tuple(block.steps))
        self._stop_unless(self._emitter.conditions, self._stored_at)
        self._emitter.conditions = []

    def _stop_unless(self, conditions: list[str], stop: Stop) -> None:
        emitter = self._emitter
        met, label = reduce(lambda both, each: emitter.emit(f"and i1 {both}, {each}"), conditions), emitter.name()
        emitter.lines += [f"br i1 {met}, label %{label}, label %{label}.not", f"{label}.not:"]
        emitter.lines += [*_stopping(self._stop(*stop), State.STUCK), f"{label}:"]


def _is_blend(term: Term, lanes: Term | None) -> bool:
    return term.primitive is Primitive.SELECT and term.operands[0] is lanes


_LOAD_STEPS = "load i64, ptr %STEPS.at"
_SPACES: dict[str, memory.Space] = {
    Segment.GLOBAL: memory.Space("%BUFFERS", "%BUFFER_COUNT"),
    Segment.LDS: memory.Space("%LDS.at"),
    Segment.SCRATCH: memory.Space("%SCRATCH.at", stride="%SCRATCH_STRIDE"),
}


def _stopping(stop: int, state: State) -> list[str]:
    return [f"store i64 {stop}, ptr %STOP.at", f"store i64 {state}, ptr %STATE.at", "ret void"]
