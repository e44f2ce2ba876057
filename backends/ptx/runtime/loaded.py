"""A module with its variables in place, whose functions are bound when they are first needed."""

from collections.abc import Callable, Iterable
from functools import partial

from wavecheck.backends.jit.tiers import Profile
from wavecheck.backends.ptx.binding import Binder
from wavecheck.backends.ptx.jit.kernel import PtxKernel
from wavecheck.backends.ptx.machine.code import Routine
from wavecheck.backends.ptx.plus.instructions import PlusBinder
from wavecheck.backends.ptx.plus.launch import parameter_bounds
from wavecheck.backends.ptx.runtime.image import VariableImage
from wavecheck.backends.ptx.runtime.linking import DEFAULT_STACK_BYTES, Linkage
from wavecheck.backends.ptx.syntax.model import Function, Module, Variable
from wavecheck.backends.simt.program import Dimensions


class Loaded:
    """With `simulated`, PTXPlus means what it does in GPGPU-Sim."""

    def __init__(
        self,
        module: Module,
        simulated: bool = False,
        stack_bytes: int = DEFAULT_STACK_BYTES,
        binder: Callable[..., Binder] = Binder,
    ) -> None:
        self.module, self.image, self._stack_bytes = module, VariableImage(module), stack_bytes
        self._binder = partial(PlusBinder, simulated=simulated) if module.is_plus else binder
        self._simulated, self._profiles = simulated, dict[tuple[Routine, Dimensions], Profile[PtxKernel]]()
        self._routines: dict[tuple[Function, bool], Routine] = {}

    def bind(self, function: Function, observed: bool = False) -> Routine:
        """A routine that is `observed` tells the batch's observers of each instruction."""
        if (function, observed) not in self._routines:
            self._routines[function, observed] = self._binder(self.module, function, observed).bind()
        return self._routines[function, observed]

    def link(self, root: Function, observed: bool = False, kept: Iterable[Variable] = ()) -> Linkage:
        reserved = parameter_bounds(root)[-1] if self.module.is_plus else 0
        return Linkage(root, self.image, partial(self.bind, observed=observed), reserved, self._stack_bytes, kept)

    def profile(self, linkage: Linkage, block: Dimensions) -> Profile[PtxKernel]:
        kernel = PtxKernel(self.module, self._simulated, linkage.root, linkage.linked, block)
        return self._profiles.setdefault((linkage.root, block), Profile(kernel))
