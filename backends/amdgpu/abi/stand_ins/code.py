"""Which instructions have a stand-in, and code that runs those in their place."""

import re
from collections.abc import Callable
from functools import cache

from wavecheck.backends.amdgpu.abi.stand_ins import device, graphics, textures
from wavecheck.backends.amdgpu.abi.stand_ins.lanes import StandInPlayer
from wavecheck.backends.amdgpu.machine.binding import Site
from wavecheck.backends.amdgpu.machine.code import Bound, Code
from wavecheck.backends.amdgpu.machine.usage import Usage, usage_of
from wavecheck.backends.amdgpu.machine.wave_set import Action, settled
from wavecheck.backends.ir.evaluator import amdgcn_names as names

_INTRINSICS = (
    *(r"image", r".*tbuffer", r".*buffer.*format"),
    *(r"exp\b", r"interp", r"lds\.(param|direct)", r"kill", r"wqm\.demote"),
    *(r"s\.sendmsg", r"s\.ttrace", r"ds\.gws", r"ds\.ordered", r"s\.setreg", r"mfma"),
    *(r"s\..*prefetch", r"s\.wait\.", r"s\.alloc", r"ds\.bvh", r"ds\..*gs\.reg", r"global\.atomic\.ordered"),
    *(r"s\.barrier\.", r"s\.get\..*barrier"),
    *(hint.replace("_", ".") for hint in names.HINTS),
)
NEEDS_STAND_INS = re.compile(rf"amdgcn\.({'|'.join(_INTRINSICS)})|set\.(rounding|fpenv)")

_BINDERS: dict[str, Callable[..., Action | None]] = {  # each gets the groups of its pattern, and may decline
    r"t?buffer_(load|store)_(?:format_)?((?:d16_)?(?:format_)?xy?z?w?)": textures.formatted_buffer,
    r"image_bvh\w+": textures.ray_test,
    r"image_(store|atomic)?\w*": textures.image,
    r"exp(?:ort)?": graphics.export,
    r"v_interp_\w+|l?ds_param_load": graphics.interpolate,
    r"l?ds_direct_load": graphics.direct_load,
    r"s_(?:sendmsg|ttracedata)\w*": device.message,
    r"v_mfma_[fi]32_\w+": device.matrix_product,
    r"ds_gws_\w+": device.wave_sync,
    r"ds_ordered_count": device.ordered_count,
    r"ds_(?:add|sub)_gs_reg_rtn": device.stream_out,
    r"ds_bvh_stack_\w+": device.ray_stack,
    r"global_atomic_ordered_add_b64": device.ordered_add,
    r"s_(?:buffer_)?prefetch_data": device.prefetch,
    r"s_barrier_(?:signal|wait)|s_get_barrier_state": device.named_barrier,
    r"s_wait_([a-z]+cnt)(?:_(dscnt))?": device.wait,
    r"s_alloc_vgpr": device.allocate_vgprs,
    r"s_setreg\w+|s_(?:round|denorm)_mode": device.mode_change,
    "|".join([*names.HINTS, "s_wait_event"]): device.hint,
}


@cache
def _binder_of(operation: str) -> tuple[Callable[..., Action | None], tuple[str, ...]] | None:
    matches = ((binder, re.fullmatch(pattern, operation)) for pattern, binder in _BINDERS.items())
    return next(((binder, found.groups()) for binder, found in matches if found), None)


class CodeWithStandIns(Code):
    """For one run."""

    def __init__(self, code: Code, lanes: StandInPlayer) -> None:
        super().__init__(code.processor, code.image)
        self._lanes = lanes

    def bound(self, data: bytes, mode: int) -> Bound | None:
        if (instruction := self.decode(data)) and (found := _binder_of(instruction.opcode.operation)):
            binder, groups = found
            if action := binder(Site(self.processor, mode, instruction), self._lanes, *groups):
                is_barrier = instruction.opcode.has("barrier")  # a named one, of which checkers know nothing
                return instruction, settled(action), Usage() if is_barrier else usage_of(instruction, self.processor)
        return super().bound(data, mode)
