"""What each function needs from outside itself, found before any is compiled: callees, implicit inputs and LDS."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from functools import cached_property

from wavecheck.backends.amdgpu.codegen.convention import FUNCTION_INPUTS, WORKITEM_IDS
from wavecheck.backends.amdgpu.codegen.mir import LOCAL, PRIVATE
from wavecheck.backends.amdgpu.codegen.target import Subtarget
from wavecheck.backends.integers import align_up
from wavecheck.backends.ir import model as ir
from wavecheck.backends.ir.types import PointerType, Type

INPUT_INTRINSICS = {f"llvm.amdgcn.{name}": name for name in (*FUNCTION_INPUTS, *WORKITEM_IDS, "kernarg.segment.ptr")}
REGISTER_NAME = re.compile(
    r"(?:[sva]|acc|ttmp)\d+|(?:vcc|exec|flat_scratch|xnack_mask)(?:_lo|_hi)?|m0|scc|null|vccz|execz"
)
APERTURE_TESTS = ("llvm.amdgcn.is.shared", "llvm.amdgcn.is.private")


@dataclass
class Needs:
    callees: dict[ir.Function, None] = field(default_factory=dict)  # an ordered set
    calls_indirectly: bool = False
    inputs: set[str] = field(default_factory=set)  # with those of its callees
    mentions: dict[ir.Global, None] = field(default_factory=dict)  # other than as a direct callee
    casts_private_to_flat: bool = False

    @property
    def has_calls(self) -> bool:
        return bool(self.callees) or self.calls_indirectly


@dataclass
class LdsAllocation:
    offsets: dict[ir.Global, int] = field(default_factory=dict)
    size: int = 0


def address_space(type: Type) -> int:
    assert isinstance(type.scalar, PointerType)
    return type.scalar.space


def quoted(name: str) -> str:
    """The name, in quotes unless it is a plain identifier that no register has."""
    if re.fullmatch(r"[A-Za-z_.$][\w.$]*", name, re.ASCII) and not REGISTER_NAME.fullmatch(name):
        return name
    return '"' + name.replace("\\", "\\\\").replace('"', '\\"').replace("\n", "\\n") + '"'


def resolve_aliases(value: ir.Value) -> ir.Value:
    while isinstance(value, ir.Alias) and value.target is not None:
        value = value.target
    return value


def parts(values: Iterable[ir.Value]) -> Iterator[ir.Value]:
    """The globals and constant expressions in some operands, however deeply they are nested."""
    for value in map(resolve_aliases, values):
        if isinstance(value, ir.Global):
            yield value
        elif isinstance(value, ir.Aggregate):
            yield from parts(value.elements)
        elif isinstance(value, ir.Expression):
            yield value.instruction
            yield from parts(value.instruction.operands)


class ModuleInfo:
    def __init__(self, module: ir.Module, target: Subtarget, code_object_version: int) -> None:
        self.module = module
        self.code_object_version = code_object_version
        self.target = target
        symbols = (*module.functions.values(), *module.variables.values(), *module.aliases.values())
        self._unnamed = sorted((each for each in symbols if each.name.isdigit()), key=lambda each: int(each.name))
        self.needs = {function: self._scan(function) for function in module.definitions}
        initializers = [variable.initializer for variable in module.variables.values() if variable.initializer]
        mentioned = {*parts(initializers), *(name for needs in self.needs.values() for name in needs.mentions)}
        self.address_taken = [function for function in self.needs if function in mentioned and not function.is_kernel]
        self.indirect_inputs: set[str] = set()  # what every call through a pointer passes
        self._propagate_inputs()
        shared = {name for function, needs in self.needs.items() if not function.is_kernel for name in needs.mentions}
        shared_lds = self._in_lds(name for name in module.variables.values() if name in shared)
        self._shared_lds = self._extend(LdsAllocation(), shared_lds)
        self._shared_unsized = [name for name in shared_lds if name not in self._shared_lds.offsets]

    def plain_symbol(self, item: ir.Global) -> str:
        name = f"__unnamed_{self._unnamed.index(item) + 1}" if item.name.isdigit() else item.name.removeprefix("\1")
        return f".L{name}" if item.linkage == "private" else name

    def symbol(self, item: ir.Global) -> str:
        """As assembly writes it."""
        return quoted(self.plain_symbol(item))

    def inputs_of(self, callee: ir.Value) -> set[str]:
        if isinstance(callee, ir.Function):
            return self.needs[callee].inputs if callee in self.needs else set()
        return self.indirect_inputs

    def lds_layout(self, function: ir.Function) -> LdsAllocation:
        """Variables that functions use have one address in all kernels. A kernel's own follow them.

        Those whose size is given at launch all start at the end. If a function uses one, the kernels agree on that too.
        """
        layout, mentions = self._sized_lds(function), self.needs[function].mentions
        unsized = [name for name in self._in_lds(mentions) if name not in layout.offsets]
        end = align_up(layout.size, max(map(self.alignment, unsized), default=1))
        if self._shared_unsized and (not function.is_kernel or self.needs[function].has_calls):
            unsized, end = unsized + self._shared_unsized, self._common_lds_end
        return LdsAllocation(layout.offsets | dict.fromkeys(unsized, end), end)

    def _sized_lds(self, function: ir.Function) -> LdsAllocation:
        needs = self.needs[function]
        shares = not function.is_kernel or needs.has_calls
        return self._extend(self._shared_lds if shares else LdsAllocation(), needs.mentions)

    @cached_property
    def _common_lds_end(self) -> int:
        alignment = max(map(self.alignment, self._in_lds(self.module.variables.values())))
        callers = [function for function, needs in self.needs.items() if needs.has_calls or not function.is_kernel]
        return align_up(max(self._sized_lds(function).size for function in callers), alignment)

    def alignment(self, variable: ir.Variable) -> int:
        return variable.align or self.module.layout.alignment(variable.value_type)

    def _extend(self, base: LdsAllocation, names: Iterable[ir.Global]) -> LdsAllocation:
        layout = LdsAllocation(dict(base.offsets), base.size)
        for variable in self._in_lds(names):
            size = self.module.layout.size(variable.value_type)
            if size and variable not in layout.offsets:
                layout.offsets[variable] = align_up(layout.size, self.alignment(variable))
                layout.size = layout.offsets[variable] + size
        return layout

    @staticmethod
    def _in_lds(names: Iterable[ir.Global]) -> list[ir.Variable]:
        return [name for name in names if isinstance(name, ir.Variable) and address_space(name.type) == LOCAL]

    def _scan(self, function: ir.Function) -> Needs:
        needs = Needs()
        for instruction in function.instructions():
            operands = instruction.operands
            if instruction.call:
                callee = resolve_aliases(instruction.call.callee)
                self._note_call(needs, callee)
                operands = operands if isinstance(callee, ir.Function) else [*operands, callee]
            for part in (instruction, *parts(operands)):
                if isinstance(part, ir.Global):
                    needs.mentions[part] = None
                elif isinstance(part, ir.Instruction) and part.opcode == "addrspacecast":
                    source = address_space(part.operands[0].type)
                    needs.casts_private_to_flat |= source == PRIVATE
                    if source in (LOCAL, PRIVATE) and not self.target.processor.has("aperture-regs"):
                        needs.inputs.add("queue.ptr")  # which says where the apertures are
        return needs

    def _note_call(self, needs: Needs, callee: ir.Value) -> None:
        if not isinstance(callee, ir.Function):
            needs.calls_indirectly |= not isinstance(callee, ir.InlineAsm)
        elif not callee.is_intrinsic:
            needs.callees[callee] = None
        elif callee.name in INPUT_INTRINSICS:
            needs.inputs.add(INPUT_INTRINSICS[callee.name])
        elif callee.name == "llvm.trap" or (
            callee.name in APERTURE_TESTS and not self.target.processor.has("aperture-regs")
        ):
            needs.inputs.add("queue.ptr")

    def _propagate_inputs(self) -> None:
        """Callers need what their callees need. A function whose address is taken takes what any such may need."""
        sharers: dict[int, list[set[str]]] = {}  # for a set of inputs, the sets that must include it
        for needs in self.needs.values():
            for callee in needs.callees.keys() & self.needs.keys():
                sharers.setdefault(id(self.needs[callee].inputs), []).append(needs.inputs)
            if needs.calls_indirectly:
                sharers.setdefault(id(self.indirect_inputs), []).append(needs.inputs)
        for function in self.address_taken:
            sharers.setdefault(id(self.needs[function].inputs), []).append(self.indirect_inputs)
            sharers.setdefault(id(self.indirect_inputs), []).append(self.needs[function].inputs)
        changed = [needs.inputs for needs in self.needs.values()]
        while changed:
            inputs = changed.pop()
            for sharer in sharers.get(id(inputs), []):
                if not inputs <= sharer:
                    sharer |= inputs
                    changed.append(sharer)
