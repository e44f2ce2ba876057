"""What differs between LLVM releases in the calling convention of ordinary functions."""

from dataclasses import dataclass
from enum import Enum, auto
from typing import Any

from wavecheck.backends.errors import Unsupported


class Inreg(Enum):
    """Where `inreg` arguments go."""

    VGPRS = auto()  # the attribute is ignored
    ANY_SGPRS = auto()  # even those of the implicit inputs
    FREE_SGPRS = auto()


@dataclass(frozen=True)
class Convention:
    fixed_inputs: bool  # implicit inputs have registers of their own; otherwise those in use are packed
    all_inputs_by_pointer: bool  # if not fixed: a function that is called through a pointer takes them all
    saved_sgprs: frozenset[int]
    saved_vgprs: frozenset[int]
    saved_agprs: frozenset[int]  # from gfx90a on
    inreg: Inreg
    passes_bfloat: bool  # as it does half
    packs_vectors: bool  # a vector is aligned for its bits, rather than for its elements' padded sizes
    code_object: int  # the default version
    infers_inputs: bool  # llc works out which inputs a kernel needs, rather than trust its `amdgpu-no-*` attributes
    queue_in_v5: bool  # the queue pointer is an input even where hidden arguments hold it
    lds_by_first_use: bool  # LDS variables are laid out as they are met, rather than sorted
    gfx_saves_arguments: bool  # `amdgpu_gfx` has callee-saved SGPRs of its own, among them those of its arguments
    call_alignment: int  # of SP at a call
    limits_results: bool  # a result goes through memory if it needs more VGPRs than the function may have
    occupancy_counts_groups: bool  # the comment takes account of how work-groups and their LDS fill a compute unit
    loads_what_is_not_preloaded: bool  # a kernel with preloaded arguments can also run on firmware that lacks them

    @property
    def argument_vgprs(self) -> int:
        return 31 if self.fixed_inputs else 32


_STRIPED = frozenset(range(32, 40)) | {n for n in range(48, 96) if n % 16 < 8} | frozenset(range(96, 106))
_LLVM_12 = Convention(
    fixed_inputs=False,
    all_inputs_by_pointer=False,
    saved_sgprs=frozenset(range(32, 106)),
    saved_vgprs=frozenset(n for n in range(40, 256) if n % 16 >= 8),
    saved_agprs=frozenset(range(32, 256)),
    inreg=Inreg.VGPRS,
    passes_bfloat=False,
    packs_vectors=False,
    code_object=3,
    infers_inputs=True,
    queue_in_v5=False,
    lds_by_first_use=True,
    gfx_saves_arguments=False,
    call_alignment=16,
    limits_results=False,
    occupancy_counts_groups=False,
    loads_what_is_not_preloaded=False,
)

# What each release changed.
_CHANGES: dict[int, dict[str, Any]] = {
    12: {},
    13: {"all_inputs_by_pointer": True, "code_object": 4, "lds_by_first_use": False},
    14: {"fixed_inputs": True, "packs_vectors": True, "gfx_saves_arguments": True},
    15: {},
    16: {"occupancy_counts_groups": True},
    17: {"limits_results": True},
    18: {"inreg": Inreg.ANY_SGPRS, "passes_bfloat": True, "code_object": 5},
    19: {"inreg": Inreg.FREE_SGPRS, "infers_inputs": False},
    20: {"queue_in_v5": True, "loads_what_is_not_preloaded": True},
    21: {"saved_sgprs": _STRIPED, "code_object": 6},
    22: {},
}
LATEST = max(_CHANGES)

# In every release
RETURN_ADDRESS, STACK_POINTER, FRAME_POINTER, BASE_POINTER = 30, 32, 33, 34
SCRATCH_DESCRIPTOR = range(4)  # unless scratch is reached through flat instructions
STACK_ALIGNMENT = 16


def convention_of(release: int) -> Convention:
    """A release that is newer than the table gets its last row; `probes` can do better."""
    if release < min(_CHANGES):
        raise Unsupported(f"the conventions of LLVM {release} are not known (only {min(_CHANGES)} to {LATEST})")
    changes = {name: value for each, row in _CHANGES.items() if each <= release for name, value in row.items()}
    return Convention(**(vars(_LLVM_12) | changes))
