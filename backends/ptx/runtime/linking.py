"""Gathers all that one function can reach, and lays out the shared and local memory for it."""

from collections.abc import Callable, Iterable
from graphlib import CycleError, TopologicalSorter

from wavecheck.backends.integers import align_up
from wavecheck.backends.ptx.machine.code import Routine
from wavecheck.backends.ptx.machine.spaces import LOCAL, SHARED
from wavecheck.backends.ptx.machine.thread_set import Linked
from wavecheck.backends.ptx.runtime.image import VariableImage
from wavecheck.backends.ptx.syntax.model import Function, Variable

DEFAULT_STACK_BYTES = 16 << 10
_DYNAMIC_ALIGNMENT = 16


class Linkage:
    """`reserved` bytes at the start of shared memory belong to no variable.

    `stack_bytes` of local memory are added where recursion or `alloca` leaves the need unknown.
    The `kept` variables get a place even if no code names them.
    """

    def __init__(
        self,
        root: Function,
        image: VariableImage,
        bind: Callable[[Function], Routine],
        reserved: int,
        stack_bytes: int,
        kept: Iterable[Variable] = (),
    ) -> None:
        self.routines: dict[Function, Routine] = {}
        self.variables: list[Variable] = []
        self.addresses = dict(image.addresses)
        names: list[Variable | Function] = [root, *dict.fromkeys(kept)]
        seen = set(names)
        for name in names:  # grows as we go
            for each in self._add(name, image, bind):
                if each not in seen:
                    seen.add(each)
                    names.append(each)
        self.root = self.routines[root]
        self.stack_start = self._lay_out(LOCAL, 0)
        self.static_shared = self._lay_out(SHARED, reserved)
        unsized = [each for each in self.variables if each.space == SHARED and not each.size]
        self.dynamic_start = align_up(
            self.static_shared, max([_DYNAMIC_ALIGNMENT, *(each.alignment for each in unsized)])
        )
        self.addresses.update((each, self.dynamic_start) for each in unsized)
        needed = self._stack_needed()
        self.has_open_stack = needed is None
        self.local_size = self._all_frames() + stack_bytes if needed is None else needed

    def _add(
        self, name: Variable | Function, image: VariableImage, bind: Callable[[Function], Routine]
    ) -> Iterable[Variable | Function]:
        """The result is what it names in turn."""
        if isinstance(name, Variable):
            self.variables.append(name)
            return image.named_by(name)
        if name.body is None:
            return ()
        self.routines[name] = bind(name)
        return self.routines[name].names

    @property
    def linked(self) -> Linked:
        return Linked(self.routines, self.addresses)

    def _lay_out(self, space: str, end: int) -> int:
        for variable in sorted(self.variables, key=lambda variable: variable.at):
            if variable.space == space and variable.size:
                self.addresses[variable] = align_up(end, variable.alignment)
                end = self.addresses[variable] + variable.size
            elif variable.space == space:
                self.addresses[variable] = end
        return end

    def _all_frames(self) -> int:
        return self.stack_start + sum(each.frame_size + each.frame_alignment - 1 for each in self.routines.values())

    def _stack_needed(self) -> int | None:
        """The most local memory that a thread can need, if that is known."""
        routines = self.routines
        callers = {function: list[Function]() for function in routines}
        for function, routine in routines.items():
            for callee in routine.names:
                if isinstance(callee, Function) and callee in routines:
                    callers[callee].append(function)
        has_frames = any(each.frame_size for each in routines.values())
        if any(each.grows_stack or (each.calls_pointers and has_frames) for each in routines.values()):
            return None
        ends: dict[Function, int] = {}
        try:
            for function in TopologicalSorter(callers).static_order():
                start = max((ends[caller] for caller in callers[function]), default=self.stack_start)
                ends[function] = align_up(start, routines[function].frame_alignment) + routines[function].frame_size
        except CycleError:
            return None if has_frames else self.stack_start
        return max(ends.values())
