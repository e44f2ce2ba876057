"""What kernels and shaders share as subjects of verification: they own their LDS and all of their stack."""

from dataclasses import replace
from functools import cached_property

from wavecheck.backends.amdgpu.abi.claims import Resource
from wavecheck.backends.amdgpu.abi.lds import LDS_POINTER
from wavecheck.backends.amdgpu.abi.run import NO_LIMIT, TrialRun
from wavecheck.backends.amdgpu.abi.subject import ROOM_ABOVE_FRAMES, AmdgpuSubject
from wavecheck.backends.ir.model import Scalar
from wavecheck.backends.ir.types import PointerType, leaves
from wavecheck.backends.trials import Setting, Trials


class EntryPointSubject(AmdgpuSubject):
    private_room = ROOM_ABOVE_FRAMES

    @cached_property
    def lds_limit(self) -> int:
        """What is declared, unless the launch or the linker may add to it."""
        unit, claim = self.unit, self.usage.claims.least(self.function, Resource.LDS)
        is_added_to = any(
            not unit.module.layout.size(each.value_type) or each.name in unit.image.addresses
            for each in self.lds.offsets
        )
        return NO_LIMIT if not claim or is_added_to or self._is_given(LDS_POINTER) else claim.amount

    def _setting(self) -> Setting:
        setting = super()._setting()
        return (
            setting if self.lds_limit == NO_LIMIT else replace(setting, local_room=range(setting.local_room.start, 0))
        )

    def _dynamic_lds_size(self) -> int:
        return super()._dynamic_lds_size() if self._is_given(LDS_POINTER) else self.unit.processor.lds_bytes

    def _is_given(self, pointer: PointerType) -> bool:
        """Whether such a pointer can come from anything but the kernel's own objects."""
        instructions = self.reach.instructions
        made = [each for each in instructions if each.opcode in ("load", "inttoptr", "atomicrmw", "cmpxchg")]
        nulls = [operand for each in instructions for operand in each.operands if isinstance(operand, Scalar)]
        sources = (*self.function.arguments, *made, *self.reach.open_calls, *nulls)
        return any(pointer in leaves(each.type) for each in sources)

    def start(self, trials: Trials) -> TrialRun:
        run = super().start(trials)
        run.lds_size = self.lds_limit
        return run
