"""Global wave sync: barriers and semaphores among the waves of different work-groups."""

import numpy as np

from wavecheck.backends.amdgpu.isa.model import M0
from wavecheck.backends.amdgpu.machine.binding import Site, defines
from wavecheck.backends.amdgpu.machine.device import Device, SyncResource
from wavecheck.backends.amdgpu.machine.wave_set import BLOCKED, Action, Jump, WaveSet
from wavecheck.backends.simt.cross_lane import shuffle
from wavecheck.backends.simt.memory import flatten


@defines("ds_gws_{request}", request=("init", "barrier", "sema_v", "sema_br", "sema_p", "sema_release_all"))
def synchronize(site: Site, request: str) -> Action:
    operand = site.reader("addr") if site.has("addr") else None

    def run(waves: WaveSet) -> Jump:
        device, shape = waves.device, waves.numbers.shape
        resources = flatten((waves.registers[M0] >> 16) + site.modifier("offset") & 63, shape).tolist()
        values = shuffle(operand(waves), waves.lanes.first) if operand else np.ones((1, 1), np.uint32)
        numbers = waves.numbers[:, 0].tolist()
        for wave, number, value in zip(numbers, resources, flatten(values, shape).tolist(), strict=True):
            if wave not in device.released and wave not in device.resources[number].waiting:
                _arrive(device, device.resources[number], request, wave, value)
        passing = np.array([[wave in device.released] for wave in numbers])
        device.released.difference_update(numbers)
        return np.where(passing, waves.pc + site.instruction.size, BLOCKED)

    return run


def _arrive(device: Device, resource: SyncResource, request: str, wave: int, value: int) -> None:
    """A barrier's value is one less than the number of waves that it waits for."""
    waits = request == "sema_p" or (request == "barrier" and resource.counter > 0)
    if waits:
        resource.waiting.append(wave)
    else:
        device.released.add(wave)
    if request == "barrier":
        resource.counter, freed = (resource.counter - 1, 0) if waits else (value, len(resource.waiting))
    elif request == "init":
        resource.counter, freed = value, 0
    elif request == "sema_release_all":
        freed = len(resource.waiting)
    else:
        available = resource.counter + (0 if waits else value)
        freed = min(available, len(resource.waiting))
        resource.counter = available - freed
    device.released.update(resource.waiting[:freed])
    del resource.waiting[:freed]
