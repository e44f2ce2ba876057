"""The layout of a kernel's argument segment."""

from wavecheck.backends.amdgpu.codegen.module_info import ModuleInfo
from wavecheck.backends.integers import align_up
from wavecheck.backends.ir import model as ir

HIDDEN_SIZE = {4: 56, 5: 256, 6: 256}  # by code object version
GRID_HEADER_SIZE = 36  # with no OS in the triple, the sizes of the grid come first


class KernelArguments:
    def __init__(self, kernel: ir.Function, info: ModuleInfo) -> None:
        layout, end, is_hsa = info.module.layout, 0, info.target.is_hsa
        header = 0 if is_hsa else GRID_HEADER_SIZE
        self.has_hidden = "implicitarg.ptr" in info.needs[kernel].inputs
        self.slots: list[range] = []
        self.alignment = 8 if self.has_hidden else 4
        for argument in kernel.arguments:
            by_reference = argument.pointee if "byref" in argument.attributes else None
            type = by_reference or argument.type
            alignment = (int(argument.attributes.get("align", 0)) if by_reference else 0) or layout.alignment(type)
            start = align_up(end, alignment)
            end, self.alignment = start + layout.size(type), max(self.alignment, alignment)
            self.slots.append(range(header + start, header + end))
        self.hidden_offset = header + align_up(end, 8 if is_hsa else 4)
        self.size = header + align_up(end, 4) if end else 0
        if self.has_hidden:
            self.size = self.hidden_offset + HIDDEN_SIZE[info.code_object_version]
