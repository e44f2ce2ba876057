"""A whole file: its functions with their resource comments, its variables, and the kernels' metadata."""

from collections.abc import Iterator, Mapping

from wavecheck.backends.amdgpu.assembler.metadata_text import format_yaml
from wavecheck.backends.amdgpu.codegen.emit import data, kernels
from wavecheck.backends.amdgpu.codegen.emit.instructions import Printer
from wavecheck.backends.amdgpu.codegen.emit.resources import ResourceUsage
from wavecheck.backends.amdgpu.codegen.mir import MachineFunction
from wavecheck.backends.amdgpu.codegen.module_info import ModuleInfo, quoted
from wavecheck.backends.ir import model as ir

METADATA_VERSIONS = {4: [1, 1], 5: [1, 2], 6: [1, 2]}  # by code object version
S_CODE_END, S_NOP = 0xBF9F0000, 0xBF800000
# What pads the code for the prefetcher, by feature: log2 of its alignment, the number of words, and the word.
PADDING = {"gfx11-insts": (7, 96, S_CODE_END), "gfx10-insts": (6, 48, S_CODE_END), "gfx90a-insts": (6, 256, S_NOP)}


def module_text(
    info: ModuleInfo,
    functions: Mapping[ir.Function, MachineFunction],
    totals: Mapping[ir.Function, ResourceUsage],
    others: list[str],
) -> str:
    """`others` are the lines for all symbols but the functions that are defined."""
    module, target = info.module, info.target
    target_id = f"{'-'.join([*module.triple.split('-'), '', '', ''][:4])}-{target.processor.target_id}"
    lines = ["\t.text"]
    if target.is_hsa:
        lines += [f'\t.amdgcn_target "{target_id}"', f"\t.amdhsa_code_object_version {info.code_object_version}"]
    lines += module.assembly.splitlines()
    for number, (source, function) in enumerate(functions.items()):
        lines += _function_lines(source, function, number, totals[source], info)
    for alignment, count, word in [padding for feature, padding in PADDING.items() if target.processor.has(feature)][
        :1
    ]:
        lines += ["\t.text", f"\t.p2alignl {alignment}, {word}", f"\t.fill {count}, 4, {word}"]
    lines += [*others, '\t.section\t".note.GNU-stack","",@progbits']
    if target.is_hsa:
        records = [kernels.metadata(each, functions[each], totals[each], info) for each in functions if each.is_kernel]
        version = METADATA_VERSIONS[info.code_object_version]
        document = {"amdhsa.kernels": records, "amdhsa.target": target_id, "amdhsa.version": version}
        lines += ["\t.amdgpu_metadata", format_yaml(document), "\t.end_amdgpu_metadata"]
    return "\n".join(lines) + "\n"


def _commented(text: str, comment: str) -> str:
    return f"{text}{' ' * max(40 - len(text.expandtabs()), 1)}; {comment}"


def _body(function: MachineFunction, number: int) -> tuple[list[str], int]:
    printer, lines, size = Printer(function, number), [], 0
    targets = {each.destination for each in function.instructions()}
    for block in function.blocks:
        label = f"{printer.label(block)}:" if block in targets else f"; %bb.{block.index}:"
        is_named = block.name and not block.name.isdigit()
        lines.append(_commented(label, f"%{quoted(block.name)}") if is_named else label)
        for instruction in block.instructions:
            text, length = printer.lines(instruction)
            lines += [f"\t{line}" for line in text]
            size += length
    return lines, size


def _function_lines(
    source: ir.Function, function: MachineFunction, number: int, resources: ResourceUsage, info: ModuleInfo
) -> Iterator[str]:
    name, (body, size) = info.symbol(source), _body(function, number)
    alignment = max(source.align, 256 if function.is_kernel else 4)
    heading = data.linkage(source, info)
    heading += (f"\t.p2align\t{alignment.bit_length() - 1}", f"\t.type\t{name},@function")
    heading[0] = _commented(heading[0], f"-- Begin function {name}")
    if not function.target.system:
        yield '\t.section\t.AMDGPU.config,"",@progbits'
        yield from (f"\t.long\t{word}" for pair in kernels.settings(source, function, resources, info) for word in pair)
    yield f'\t.section\t{quoted(source.section)},"ax",@progbits' if source.section else "\t.text"
    yield from (*heading, _commented(f"{name}:", f"@{name}"), *body)
    yield from (
        f".Lfunc_end{number}:",
        f"\t.size\t{name}, .Lfunc_end{number}-{name}",
        _commented("", "-- End function"),
    )
    if function.is_kernel and function.target.is_hsa:
        yield from ('\t.section\t.rodata,"a",@progbits', "\t.p2align\t6", f"\t.amdhsa_kernel {name}")
        fields = kernels.descriptor(source, function, resources, info)
        yield from (f"\t\t.amdhsa_{field} {value}" for field, value in fields.items())
        yield "\t.end_amdhsa_kernel"
    sgprs, lds = kernels.total_sgprs(function, resources), info.lds_layout(source)
    yield from ('\t.section\t.AMDGPU.csdata,"",@progbits', f"; {'Kernel' if function.is_kernel else 'Function'} info:")
    yield from (f"; codeLenInByte = {size}", f"; NumSgprs: {sgprs}", f"; NumVgprs: {resources.vgprs}")
    yield f"; ScratchSize: {resources.stack}"
    if function.is_kernel:
        yield from (f"; {key}: {value}" for key, value in kernels.comments(source, function, resources, info).items())
    yield from (f"; LDSVariable: {each.name} {offset}" for each, offset in lds.offsets.items() if "\n" not in each.name)
