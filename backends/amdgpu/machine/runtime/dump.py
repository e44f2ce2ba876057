"""Prints the final registers and LDS of a batch. What still holds its garbage is left out, or shown as `?`."""

from collections.abc import Iterable, Iterator
from itertools import groupby

from wavecheck.backends.amdgpu.machine.batch import Batch
from wavecheck.backends.amdgpu.machine.registers import name_of
from wavecheck.backends.amdgpu.machine.runtime.groups import Launch
from wavecheck.backends.amdgpu.machine.trace import show_register
from wavecheck.backends.simt.display import format_memory, format_ranges, merge_registers
from wavecheck.backends.simt.segments import Segments


def dump(launch: Launch, groups: range, batch: Batch, lds: Segments) -> None:
    show, size = launch.settings.print, launch.waves_in_group
    unwritten = Segments(lds.name, lds.count, lds.size, launch.settings.seed).contents()
    for index, group in enumerate(groups):
        states = [list(_registers(batch, index * size + wave)) for wave in range(size)]
        for lines, same in groupby(range(size), states.__getitem__):
            show(f"{launch.describe_group(group)}, {name_waves(list(same))}:")
            for line in lines:
                show(f"  {line}")
        data = lds.contents()[index]
        if (written := data != unwritten[index]).any():
            show(f"{launch.describe_group(group)}, LDS:")
            for line in format_memory("lds", data, written):
                show(f"  {line}")


def name_waves(waves: list[int]) -> str:
    return f"wave{'s' * (len(waves) > 1)} {format_ranges(waves)}"


def _registers(batch: Batch, row: int) -> Iterator[str]:
    texts = {}
    for register, values in sorted(batch.registers.items()):
        if values is not batch.registers.first_values.get(register):
            text = show_register(batch, register, values[row % len(values)], row)
            if text != "?":
                texts[name_of(register, batch.processor)] = text
    for prefix, names in by_file(texts):
        if prefix:
            yield from merge_registers(prefix, {int(name.removeprefix(prefix)): texts[name] for name in names})
        else:
            yield from (f"{name} = {texts[name]}" for name in names)


def by_file(names: Iterable[str]) -> Iterator[tuple[str, Iterator[str]]]:
    """Runs of register names that differ only in their number, with what they share. Other names share nothing."""
    return groupby(names, lambda name: "" if name == "m0" or not name[-1].isdigit() else name.rstrip("0123456789"))
