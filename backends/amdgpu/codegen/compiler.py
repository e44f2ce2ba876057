"""Compiles a module. A function that cannot be compiled is left out, with whatever refers to it."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace
from itertools import count
from typing import NamedTuple

from wavecheck.backends.amdgpu.codegen.emit import data, kernels
from wavecheck.backends.amdgpu.codegen.emit.module import module_text
from wavecheck.backends.amdgpu.codegen.emit.resources import ResourceUsage, own_resources, with_callees
from wavecheck.backends.amdgpu.codegen.lower.function import Refused, lower
from wavecheck.backends.amdgpu.codegen.mir import MachineFunction
from wavecheck.backends.amdgpu.codegen.module_info import ModuleInfo, parts
from wavecheck.backends.amdgpu.codegen.options import CodegenOptions
from wavecheck.backends.amdgpu.codegen.pipeline import PASS_NAMES, run_passes
from wavecheck.backends.amdgpu.codegen.target import Subtarget
from wavecheck.backends.amdgpu.occupancy_requests import request_of
from wavecheck.backends.amdgpu.processors import Processor, find_processor
from wavecheck.backends.errors import InputError, Place, Unsupported
from wavecheck.backends.ir import model as ir
from wavecheck.backends.ir.llvm import target_of
from wavecheck.backends.ir.reader import read_module, transform


class Compilation(NamedTuple):
    assembly: str
    processor: Processor
    triple: str
    refused: dict[str, Unsupported]  # by the name of the function or variable; each has the place at fault
    warnings: list[str]


def compile_module(source: str, path: str, options: CodegenOptions) -> Compilation:
    if unknown := set(options.print_after) - {"all", *PASS_NAMES}:
        raise InputError(f"there is no pass '{min(unknown)}': the passes are {', '.join(PASS_NAMES)}")
    triple, mcpu = target_of(source, options.triple, options.mcpu)
    options = replace(options, mcpu=mcpu)
    if triple.partition("-")[0] != "amdgcn":
        raise Unsupported(f"the built-in code generator has no back end for '{triple}'")
    module = read_module(source, path, triple)
    if options.optimize and any(_may_promote(function) for function in module.definitions):
        module = transform(module, ["sroa"])
    version = (module.flag("amdhsa_code_object_version") or 0) // 100 or options.code_object_version
    if version not in (4, 5, 6):
        raise Unsupported(f"code object version {version} is not supported", Place(path))
    info = ModuleInfo(module, Subtarget(_processor(module, options), triple), version)
    return _Compiler(info, options).run()


def _may_promote(function: ir.Function) -> bool:
    """Whether some alloca is loaded or stored plainly, so that it might live in registers instead."""
    instructions = list(function.instructions())
    has_plain_access = any(each.opcode in ("load", "store") and "volatile" not in each.flags for each in instructions)
    return has_plain_access and any(each.opcode == "alloca" for each in instructions)


def _asked_for(function: ir.Function, options: CodegenOptions) -> tuple[str, str]:
    """The processor and the wave size, if the function's attributes name them."""
    features = function.attributes.get("target-features", "").split(",")
    sizes = [feature for feature in features if feature.startswith("+wavefrontsize")]
    return function.attributes.get("target-cpu") or options.mcpu, ",".join(sizes)


def _processor(module: ir.Module, options: CodegenOptions) -> Processor:
    """As llc does, prefer the functions' own attributes to the command line, where they all agree."""
    asked = [_asked_for(function, options) for function in module.definitions]
    names, sizes = {name for name, _ in asked}, {size for _, size in asked}
    name = names.pop() if len(names) == 1 else options.mcpu
    if not name:
        raise Unsupported("no processor is named: give -mcpu")
    return find_processor(name, f"{options.mattr},{sizes.pop() if len(sizes) == 1 else ''}")


class _Compiler:
    def __init__(self, info: ModuleInfo, options: CodegenOptions) -> None:
        self.info, self.module, self.target, self.options = info, info.module, info.target, options
        self.refused: dict[ir.Global, Unsupported] = {}
        self.optional_passes = count(1)  # numbers them for -opt-bisect-limit

    def run(self) -> Compilation:
        module, functions, others = self.module, {}, {}
        for symbol in (*module.functions.values(), *module.variables.values(), *module.aliases.values()):
            try:
                if isinstance(symbol, ir.Function) and symbol.blocks and symbol.linkage != "available_externally":
                    functions[symbol] = self._compile(symbol)
                else:
                    others[symbol] = self._declare(symbol)
            except Refused as refusal:
                self.refused[symbol] = Unsupported(refusal.reason, module.place(refusal.instruction))
            except Unsupported as refusal:
                self.refused[symbol] = Unsupported(refusal.message, module.place(symbol))
        self._refuse_dependents()
        functions = {source: function for source, function in functions.items() if source not in self.refused}
        lines = [line for symbol, text in others.items() if symbol not in self.refused for line in text]
        refused = {symbol.name: refusal for symbol, refusal in self.refused.items()}
        totals = with_callees({source: own_resources(function) for source, function in functions.items()}, self.info)
        warnings = [text for each in functions for text in self._missed_requests(each, functions[each], totals[each])]
        assembly = module_text(self.info, functions, totals, lines)
        return Compilation(assembly, self.target.processor, module.triple, refused, warnings)

    def _missed_requests(self, source: ir.Function, function: MachineFunction, used: ResourceUsage) -> Iterator[str]:
        """Spilling cannot give back what arguments, callees, inline asm and LDS take. The first is llc's warning."""
        request, heading = function.request, f"{self.module.place(source)}: warning: failed to meet"
        waves = kernels.waves_per_simd(source, function, used, self.info) if function.is_kernel else request.waves[0]
        if waves < request.waves[0]:
            yield (
                f"{heading} occupancy target given by 'amdgpu-waves-per-eu' in '{source.name}': "
                f"desired occupancy was {request.waves[0]}, final occupancy is {waves}"
            )
        counts = {"vgpr": (request.vgprs, used.vgprs), "sgpr": (request.sgprs, kernels.total_sgprs(function, used))}
        for file, (asked, taken) in counts.items():
            if asked and taken > asked:
                yield f"{heading} the limit of {asked} given by 'amdgpu-num-{file}' in '{source.name}': it uses {taken}"

    def _declare(self, symbol: ir.Global) -> list[str]:
        if isinstance(symbol, ir.Variable):
            return data.variable_lines(symbol, self.info) if data.has_storage(symbol) else []
        if isinstance(symbol, ir.Alias):
            return data.alias_lines(symbol, self.info)
        return data.linkage(symbol, self.info, is_defined=False)

    def _compile(self, source: ir.Function) -> MachineFunction:
        target, info = self.target, self.info
        name, size = _asked_for(source, self.options)
        asked = find_processor(name or target.processor.name, size or f"+wavefrontsize{target.wave_size}")
        if (asked.name, asked.wave_size) != (target.processor.name, target.wave_size):
            raise Unsupported("a processor or wave size that differs from the module's")
        features = source.attributes.get("target-features", "")
        if "+enable-flat-scratch" in features and not target.has_flat_scratch:
            raise Unsupported("the feature enable-flat-scratch")
        if "+tgsplit" in features:
            raise Unsupported("the feature tgsplit")
        if source.is_kernel and target.system not in ("amdhsa", ""):
            raise Unsupported(f"a kernel for {target.system}")
        if info.needs[source].casts_private_to_flat and not (target.is_hsa or target.has_flat_scratch):
            raise Unsupported("a flat pointer to private memory, with no runtime to set that up")
        if (lds := info.lds_layout(source).size) > target.processor.lds_bytes:
            raise Unsupported(f"{lds} bytes of LDS (the limit is {target.processor.lds_bytes})")
        attributes, request = {**self.options.attributes, **source.attributes}, request_of(source, target.processor)
        function = MachineFunction(source.name, target, source.is_kernel, attributes, request, target.budget(request))
        function.has_calls = info.needs[source].has_calls
        lower(source, function, info)
        run_passes(function, self.options, self.optional_passes)
        return function

    def _refuse_dependents(self) -> None:
        """They would otherwise link against a symbol that is not there."""
        users: dict[object, list[ir.Global]] = defaultdict(list)
        for function, needs in self.info.needs.items():
            for used in (*needs.callees, *needs.mentions):
                users[used].append(function)
        contents: dict[ir.Global, ir.Constant | None] = {
            each: each.initializer for each in self.module.variables.values()
        }
        contents.update({alias: alias.target for alias in self.module.aliases.values()})
        for owner, content in contents.items():
            for part in parts([content] if content else []):
                users[part].append(owner)
        pending = list(self.refused)
        while pending:
            cause = pending.pop()
            for user in users[cause]:
                if user not in self.refused and not user.name.startswith("llvm."):
                    self.refused[user] = self.refused[cause]
                    pending.append(user)
