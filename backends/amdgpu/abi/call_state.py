"""What a real callee relies on besides its arguments, checked at the moment of a call."""

from collections.abc import Callable, Iterator
from typing import NamedTuple

import numpy as np

from wavecheck.backends.amdgpu.abi import implicit, releases
from wavecheck.backends.amdgpu.abi.calling import CHAINS
from wavecheck.backends.amdgpu.abi.run import TrialRun
from wavecheck.backends.amdgpu.abi.signature import CallSignature, Home, Passed
from wavecheck.backends.amdgpu.isa.model import EXEC
from wavecheck.backends.amdgpu.machine import layout
from wavecheck.backends.amdgpu.machine.registers import VGPR, flat_scratch
from wavecheck.backends.amdgpu.machine.wave_set import WaveSet
from wavecheck.backends.ir.model import Instruction
from wavecheck.backends.ir.packing import from_bytes
from wavecheck.backends.ir.reach import Reach
from wavecheck.backends.ir.types import IntType
from wavecheck.backends.ir.variadics import VARIADIC_BUFFER
from wavecheck.backends.simt.memory import expand
from wavecheck.backends.simt.sparse import Array
from wavecheck.backends.trials import Failure, Leaves

WRONG_STACK = "the stack is not set up for a call"
WRONG_INPUT = "wrong implicit input in a call"
WRONG_MODE = "a call is made in the wrong floating-point mode"
_SETS_MODE = {"amdgcn.s.setreg", "set.rounding", "set.fpenv", "set.fpmode", "reset.fpenv", "reset.fpmode"}
_SWIZZLING = layout.ADD_THREAD_ID | 3 << 21  # in word 3 of a descriptor, with the index stride


def may_set_mode(reach: Reach) -> bool:
    return bool(reach.intrinsics & _SETS_MODE)


class CallingLanes:
    """Some lanes of a wave set, at the entry of a function. It is the `Stack` that the function sees."""

    def __init__(self, run: TrialRun, waves: WaveSet, chosen: Array) -> None:
        self.run, self.waves, self.chosen = run, waves, expand(chosen, waves.shape)
        self._places = self.chosen.ravel().nonzero()[0]
        self.threads = run.thread_of[waves.numbers[:, 0]].take(self._places)
        self.stack_pointer = self.register(releases.STACK_POINTER).astype(np.int64)
        self.stack = self.stack_pointer // run.stack_scale  # as a private address
        self.is_lent_above_stack = False

    def register(self, number: int) -> Array:
        return expand(self.waves.registers[number], self.waves.shape).take(self._places)

    def pair(self, number: int, dwords: int = 2) -> Array:
        return np.asarray(sum(self.register(number + n).astype(np.uint64) << np.uint64(32 * n) for n in range(dwords)))

    def uniform(self, number: int, dwords: int) -> Array | None:
        """The one value of a register or a pair, where all waves are known to agree."""
        value = self.waves.read_pair(number) if dwords == 2 else self.waves.registers[number]
        return value.ravel().astype(np.uint64) if value.size == 1 else None

    def read(self, home: Home) -> Array:
        if home.on_stack:
            return self.run.read_stack(self.threads, self.stack + home.number, 4).view(np.uint32)[:, 0]
        return self.register(home.number)

    def argument(self, passed: Passed) -> Leaves:
        pointee, types = passed.copy or passed.lent, self.run.unit.module.layout
        if passed.type == IntType(1) and passed.homes[0] == Home(False, EXEC):  # that the lane is active
            return [np.ones(len(self.threads), np.uint64)]
        if not pointee:
            return passed.join([self.read(home) for home in passed.homes])
        address = self.stack + passed.homes[0].number if passed.copy else self.read(passed.homes[0])
        if VARIADIC_BUFFER in passed.attributes:  # a flat pointer, which finds other bytes if its aperture is wrong
            address = address ^ self.read(passed.homes[1]) ^ layout.PRIVATE_APERTURE >> 32
        return from_bytes(types, pointee, self.run.read_stack(self.threads, address, types.size(pointee)))

    def give(self, result: Passed, value: Leaves) -> None:
        for home, (word, mask) in zip(result.homes, result.cut(value), strict=True):
            lanes = expand(self.waves.registers[home.number], self.waves.shape).copy()
            lanes[self.chosen] = word | lanes[self.chosen] & np.uint32(~mask & 0xFFFF_FFFF)
            self.waves.write_active(home.number, lanes)

    def read_stack(self, threads: Array, offsets: Array, size: int) -> Array:
        ends = offsets.astype(np.int64) + size
        self.is_lent_above_stack |= bool((ends > self.stack[self.threads.searchsorted(threads)]).any())
        return self.peek_stack(threads, offsets, size)

    def peek_stack(self, threads: Array, offsets: Array, size: int) -> Array:
        return self.run.read_stack(threads, offsets, size)

    def write_stack(self, threads: Array, offsets: Array, data: Array) -> None:
        self.run.write_stack(threads, offsets, data)


class Demand(NamedTuple):
    """Some bits that a callee must find in one or two registers."""

    failure: Failure
    register: int
    dwords: int
    value: int | str  # or the intrinsic that gives it
    mask: int = (1 << 64) - 1
    shift: int = 0  # of the registers, before the mask


class CallState:
    """`launch_value` gives None for an input that the function under test does not have itself."""

    def __init__(self, run: TrialRun, reach: Reach, launch_value: Callable[[str], Array | int | None]) -> None:
        self.run, self.reach, self.launch_value = run, reach, launch_value
        self._waived = set[str]().union(*(each.attributes for each in reach.definitions))

    def breach(self, call: CallingLanes, site: Instruction, signature: CallSignature) -> Failure | None:
        return next(self._breaches(call, site, signature), None)

    def _breaches(self, call: CallingLanes, site: Instruction, signature: CallSignature) -> Iterator[Failure]:
        run = self.run
        yield from self.stack_faults(call.stack_pointer, run.frame_start[run.wave[call.threads]], signature)
        for failure, register, dwords, value, mask, shift in self.demands(site, signature):
            given = self.launch_value(value) if isinstance(value, str) else value
            expected = np.asarray(given[call.threads] if isinstance(given, np.ndarray) else given).astype(np.uint64)
            found = call.uniform(register, dwords)
            found = call.pair(register, dwords) if found is None else found
            if ((found >> np.uint64(shift) ^ expected) & np.uint64(mask)).any():
                yield failure
        if call.waves.mode != run.batch.mode and not may_set_mode(self.reach):
            detail = f"MODE was {run.batch.mode:#x} at entry, and is {call.waves.mode:#x} at the call"
            yield Failure(WRONG_MODE, (detail,))

    def stack_faults(self, pointer: Array, bottom: Array, signature: CallSignature) -> Iterator[Failure]:
        """Of the values of SP, in frames that start at `bottom`."""
        run, alignment = self.run, max(self.run.unit.convention.call_alignment, signature.stack_alignment)
        stack = pointer // run.stack_scale
        for is_wrong, complaint in (
            (pointer % (alignment * run.stack_scale) != 0, f"is not aligned to {alignment} bytes"),
            (stack < bottom, "lies below the frame"),
            (stack > bottom + run.frame_size, f"lies beyond the frame: {run.frame_claim}"),
        ):
            if signature.convention.name not in CHAINS and is_wrong.any():
                yield Failure(WRONG_STACK, (f"SP (s32) is {pointer[is_wrong.argmax()]:#x}, which {complaint}",))

    def demands(self, site: Instruction, signature: CallSignature) -> Iterator[Demand]:
        assert site.call
        waived = self._waived.union(site.call.attributes, site.callee.attributes if site.callee else ())
        yield from self._scratch(signature, waived)
        yield from self._inputs(signature, waived)

    def _scratch(self, signature: CallSignature, waived: set[str]) -> Iterator[Demand]:
        unit, processor, registers = self.run.unit, self.run.unit.processor, signature.convention.scratch_descriptor
        masks = (0xFFFF_FFFF, 0xFFFF_FFFF, 0, _SWIZZLING)
        for register, word, mask in zip(registers, layout.scratch_descriptor(processor), masks, strict=False):
            complaint = f"s[{registers[0]}:{registers[-1]}] does not hold the wave's scratch descriptor"
            yield Demand(Failure(WRONG_STACK, (complaint,)), register, 1, word, mask)
        may_use_flat_pointers = unit.system == "amdhsa" and "amdgpu-no-flat-scratch-init" not in waived
        if processor.has("flat-address-space") and (may_use_flat_pointers or not registers):
            ignored = 0 if processor.has("flat-scratch-is-pointer") else 32  # the bits of its size
            failure = Failure(WRONG_STACK, ("FLAT_SCRATCH does not point at the wave's scratch",))
            yield Demand(
                failure, flat_scratch(processor), 2, layout.flat_scratch_value(processor) >> ignored, shift=ignored
            )

    def _inputs(self, signature: CallSignature, waived: set[str]) -> Iterator[Demand]:
        """A callee may use any that no attribute waives."""

        def missing(intrinsic: str, register: str) -> Failure:
            return Failure(WRONG_INPUT, (f"the callee does not find llvm.{intrinsic} in {register}",))

        unit, item_ids = self.run.unit, implicit.FIXED_ITEM_VGPR
        if not (unit.convention.fixed_inputs and signature.convention.is_ordinary):
            return
        arguments = {home.number for passed in signature.arguments for home in passed.homes if not home.on_stack}
        for each in unit.implicit_inputs:
            is_owed = each.waiver not in waived and each.fixed_sgpr not in arguments
            if is_owed and self.launch_value(each.intrinsic) is not None:
                yield Demand(
                    missing(each.intrinsic, f"s{each.fixed_sgpr}"), each.fixed_sgpr, each.dwords, each.intrinsic
                )
        for index, intrinsic in enumerate(implicit.ITEM_IDS):
            if f"amdgpu-no-workitem-id-{intrinsic[-1]}" not in waived and self.launch_value(intrinsic) is not None:
                yield Demand(missing(intrinsic, f"v{item_ids}"), VGPR + item_ids, 1, intrinsic, 0x3FF, 10 * index)
