"""What a real callee relies on besides its arguments, checked at the moment of a call."""

from collections.abc import Callable, Iterator
from functools import partial

import numpy as np

from wavecheck.backends.amdgpu.abi import implicit, launch, releases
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
        self.threads = run.thread_of[waves.numbers[:, 0]][self.chosen]
        self.stack_pointer = self.register(releases.STACK_POINTER).astype(np.int64)
        self.stack = self.stack_pointer // run.stack_scale  # as a private address
        self.is_lent_above_stack = False

    def register(self, number: int) -> Array:
        return np.asarray(expand(self.waves.registers[number], self.waves.shape)[self.chosen])

    def pair(self, number: int, dwords: int = 2) -> Array:
        return np.asarray(sum(self.register(number + n).astype(np.uint64) << np.uint64(32 * n) for n in range(dwords)))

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


class CallState:
    """`launch_value` gives None for an input that the function under test does not have itself."""

    def __init__(self, run: TrialRun, reach: Reach, launch_value: Callable[[str], Array | int | None]) -> None:
        self.run, self.reach, self.launch_value = run, reach, launch_value
        self._waived = set[str]().union(*(each.attributes for each in reach.definitions))

    def breach(self, call: CallingLanes, site: Instruction, signature: CallSignature) -> Failure | None:
        assert site.call
        waived = self._waived.union(site.call.attributes, site.callee.attributes if site.callee else ())
        checks = {
            WRONG_STACK: partial(
                self._stack, call, signature, waived, has_pointer=signature.convention.name not in CHAINS
            ),
            WRONG_INPUT: partial(self._inputs, call, signature, waived),
            WRONG_MODE: partial(self._mode, call),
        }
        return next((Failure(reason, (detail,)) for reason, check in checks.items() for detail in check()), None)

    def _stack(
        self, call: CallingLanes, signature: CallSignature, waived: set[str], *, has_pointer: bool
    ) -> Iterator[str]:
        run, processor = self.run, self.run.unit.processor
        alignment = max(run.unit.convention.call_alignment, signature.stack_alignment)
        bottom = run.frame_start[run.wave[call.threads]]
        for is_wrong, complaint in (
            (call.stack_pointer % (alignment * run.stack_scale) != 0, f"is not aligned to {alignment} bytes"),
            (call.stack < bottom, "lies below the frame"),
            (call.stack > bottom + run.frame_size, f"lies beyond the frame: {run.frame_claim}"),
        ):
            if has_pointer and is_wrong.any():
                yield f"SP (s32) is {call.stack_pointer[is_wrong.argmax()]:#x}, which {complaint}"
        registers = signature.convention.scratch_descriptor
        masks = (0xFFFF_FFFF, 0xFFFF_FFFF, 0, _SWIZZLING)
        for register, word, mask in zip(registers, layout.scratch_descriptor(processor), masks, strict=False):
            if ((call.register(register) ^ word) & mask).any():
                yield f"s[{registers[0]}:{registers[-1]}] does not hold the wave's scratch descriptor"
        may_use_flat_pointers = run.unit.system == "amdhsa" and "amdgpu-no-flat-scratch-init" not in waived
        if processor.has("flat-address-space") and (may_use_flat_pointers or not registers):
            ignored = 0 if processor.has("flat-scratch-is-pointer") else 32  # the bits of its size
            if (call.pair(flat_scratch(processor)) >> ignored != layout.flat_scratch_value(processor) >> ignored).any():
                yield "FLAT_SCRATCH does not point at the wave's scratch"

    def _inputs(self, call: CallingLanes, signature: CallSignature, waived: set[str]) -> Iterator[str]:
        """A callee may use any that no attribute waives."""
        unit = self.run.unit
        if not (unit.convention.fixed_inputs and signature.convention.is_ordinary):
            return
        arguments = {home.number for passed in signature.arguments for home in passed.homes if not home.on_stack}
        for each in unit.implicit_inputs:
            value = None if each.waiver in waived or each.fixed_sgpr in arguments else self.launch_value(each.intrinsic)
            expected = value[call.threads] if isinstance(value, np.ndarray) else value
            if value is not None and np.any(call.pair(each.fixed_sgpr, each.dwords) != expected):
                yield f"the callee does not find llvm.{each.intrinsic} in s{each.fixed_sgpr}"
        wrong_bits = (
            call.register(VGPR + implicit.FIXED_ITEM_VGPR) ^ launch.packed_item_ids(self.run.trials)[call.threads]
        )
        for index, intrinsic in enumerate(implicit.ITEM_IDS):
            is_owed = (
                f"amdgpu-no-workitem-id-{intrinsic[-1]}" not in waived and self.launch_value(intrinsic) is not None
            )
            if is_owed and (wrong_bits >> 10 * index & 0x3FF).any():
                yield f"the callee does not find llvm.{intrinsic} in v{implicit.FIXED_ITEM_VGPR}"

    def _mode(self, call: CallingLanes) -> Iterator[str]:
        if call.waves.mode != self.run.batch.mode and not may_set_mode(self.reach):
            yield f"MODE was {self.run.batch.mode:#x} at entry, and is {call.waves.mode:#x} at the call"
