"""PTX and PTXPlus programs, for `wavecheck run` and `harness.load`."""

from collections.abc import Mapping, Sequence
from contextlib import suppress

from wavecheck.backends.errors import InputError, Place, Unsupported
from wavecheck.backends.files import decode_text
from wavecheck.backends.mc.objects import is_binary_object
from wavecheck.backends.ptx.runtime.launch import PtxDispatch
from wavecheck.backends.ptx.runtime.linking import DEFAULT_STACK_BYTES
from wavecheck.backends.ptx.runtime.loaded import Loaded
from wavecheck.backends.ptx.syntax.model import Variable
from wavecheck.backends.ptx.syntax.parser import parse_module
from wavecheck.backends.simt.masks import Array
from wavecheck.backends.simt.program import Argument, Dimensions, Outcome, Settings, Source

HARDWARE, SIMULATOR = "hardware", "gpgpu-sim"


class PtxProgram:
    def __init__(self, loaded: Loaded) -> None:
        self._loaded, module = loaded, loaded.module
        defined = [function for function in module.functions.values() if function.body is not None]
        self._kernels = {function.name: function for function in defined if function.is_kernel}
        for function in defined if len(self._kernels) <= 1 else ():  # of several, each waits for its launch
            with suppress(Unsupported):  # only a launch that can reach it is refused
                loaded.bind(function)

    @property
    def kernels(self) -> Sequence[str]:
        return list(self._kernels)

    @property
    def state(self) -> Sequence[Array]:
        image = self._loaded.image
        return [
            image.contents(each) for each in image.addresses if isinstance(each, Variable) and each.space == "global"
        ]

    def variables(self) -> Mapping[str, Array]:
        image = self._loaded.image
        return {
            each.name: image.contents(each)
            for each in image.addresses
            if isinstance(each, Variable) and not each.external
        }

    def parameter_names(self, name: str | None) -> Sequence[str]:
        """Compilers only number them, which says no more than `argN` does."""
        names = [each.name for each in self._kernels[name].parameters] if name else []
        return ["" if each.startswith(f"{name}_param_") else each for each in names]

    def launch(
        self, name: str | None, grid: Dimensions, block: Dimensions, args: Sequence[Argument], settings: Settings
    ) -> Outcome:
        loaded = self._loaded
        if name is None:
            raise InputError("the file has no .entry to launch", Place(loaded.module.source.path))
        if settings.registers or settings.residue:
            raise InputError("start values for registers, and residue, are for bare AMDGPU programs")
        observed = settings.dump or settings.trace is not None
        linkage = loaded.link(self._kernels[name], observed)
        dispatch = PtxDispatch(loaded.image, linkage, grid, block, args, settings)
        return dispatch.launch(None if observed or settings.watch else loaded.profile(linkage, block))


def load(
    sources: Sequence[Source], mcpu: str, mattr: str, semantics: str = HARDWARE, stack_bytes: int = DEFAULT_STACK_BYTES
) -> PtxProgram:
    """PTX means the same on every processor, so `mcpu` and `mattr` matter only to a compiler."""
    path, data, _ = sources[0]
    if len(sources) > 1:
        raise InputError("a PTX program is one file: link the others into it", Place(sources[1].path))
    if is_binary_object(data):
        raise Unsupported("NVIDIA machine code is not supported: give PTX, as `nvcc -ptx` writes it", Place(path))
    if semantics not in (HARDWARE, SIMULATOR):
        raise InputError(f"the semantics are {HARDWARE} or {SIMULATOR}, not '{semantics}'")
    module = parse_module(decode_text(data, path), path)
    if semantics == SIMULATOR and not module.is_plus:
        raise InputError(f"the semantics {SIMULATOR} are for PTXPlus, which has a + after its .version", Place(path))
    return PtxProgram(Loaded(module, semantics == SIMULATOR, stack_bytes))
