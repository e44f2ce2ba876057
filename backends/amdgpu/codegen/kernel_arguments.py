"""The layout of a kernel's argument segment."""

from wavecheck.backends.amdgpu.codegen.survey import Survey
from wavecheck.backends.ir import model as ir
from wavecheck.backends.ir.types import align_up

HIDDEN_SIZE = {4: 56, 5: 256, 6: 256}  # by code object version


class KernelArguments:
    def __init__(self, kernel: ir.Function, survey: Survey) -> None:
        layout, end = survey.module.layout, 0
        self.slots: list[range] = []
        self.alignment = 4
        for argument in kernel.arguments:
            by_reference = argument.pointee if "byref" in argument.attributes else None
            type = by_reference or argument.type
            alignment = (int(argument.attributes.get("align", 0)) if by_reference else 0) or layout.alignment(type)
            start = align_up(end, alignment)
            end, self.alignment = start + layout.size(type), max(self.alignment, alignment)
            self.slots.append(range(start, end))
        self.has_hidden = "implicitarg.ptr" in survey.needs[kernel].inputs
        self.hidden_offset = align_up(end, 8)
        self.size = (
            self.hidden_offset + HIDDEN_SIZE[survey.code_object_version] if self.has_hidden else align_up(end, 4)
        )
        if self.has_hidden:
            self.alignment = max(self.alignment, 8)
