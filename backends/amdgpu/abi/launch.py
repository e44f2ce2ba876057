"""What a runtime puts in memory for a launch, and what the intrinsics that read the launch give."""

import numpy as np

from wavecheck.backends.amdgpu.abi.implicit import DISPATCH, DISPATCH_ID, GROUP_IDS, HIDDEN, ITEM_IDS, QUEUE
from wavecheck.backends.amdgpu.machine import layout
from wavecheck.backends.amdgpu.machine.entry import dispatch_packet, hidden_block, queue_structure
from wavecheck.backends.amdgpu.processors import Processor
from wavecheck.backends.simt.sparse import Array
from wavecheck.backends.trials import Space, Trials

KERNARG_ADDRESS = 0x4000_FFFF_FFC0  # so that arguments soon cross a 4 GiB boundary; lower if they need more alignment
DISPATCH_ADDRESS = 0x4100_8000_1000
QUEUE_ADDRESS = 0x4200_8000_2000
CALLERS_HIDDEN_ADDRESS = 0x4300_8000_3000
DISPATCH_NUMBER = 0x0123_4567_89AB_CDEF
LEGACY_HEADER_SIZE = 36  # with no OS in the triple, the grid's sizes come before the arguments


def _by_trial(template: bytes, fields: dict[int, Array]) -> Array:
    """A record for each trial: the template, with `[3, trial]` arrays at some offsets."""
    records = np.frombuffer(bytearray(template) * next(iter(fields.values())).shape[1], np.uint8)
    records = records.reshape(-1, len(template))
    for offset, values in fields.items():
        data = np.ascontiguousarray(values.T).view(np.uint8)
        records[:, offset : offset + data.shape[1]] = data
    return records


def preset_launch(trials: Trials, hidden_address: int, kernarg: int = KERNARG_ADDRESS) -> None:
    """The dispatch packet, the queue, and the hidden arguments of code object v5."""
    contents, cube = trials.contents[Space.GLOBAL], (2, 2, 2)
    sizes, counts = trials.group_size.astype(np.uint16), trials.group_count.astype(np.uint32)
    packet = dispatch_packet(cube, cube, 0, 0, layout.IMAGE_BASE, kernarg)
    contents.preset(DISPATCH_ADDRESS, _by_trial(packet, {4: sizes, 12: counts * sizes}))
    contents.preset(QUEUE_ADDRESS, queue_structure())
    contents.preset(hidden_address, _by_trial(hidden_block(cube, cube, QUEUE_ADDRESS), {0: counts, 12: sizes}))


def legacy_header(trials: Trials) -> Array:
    counts, sizes = trials.group_count.astype(np.uint32), trials.group_size.astype(np.uint32)
    return _by_trial(bytes(LEGACY_HEADER_SIZE), {0: counts, 12: counts * sizes, 24: sizes})


def launch_value(trials: Trials, intrinsic: str, hidden_address: int) -> Array | int | None:
    stem, _, axis = intrinsic.rpartition(".")
    if axis in ("x", "y", "z"):
        if intrinsic in ITEM_IDS:
            return np.asarray(trials.local_id["xyz".index(axis)])
        by_trial = {
            GROUP_IDS[0].intrinsic[:-2]: trials.group_id,
            "r600.read.local.size": trials.group_size,
            "r600.read.ngroups": trials.group_count,
            "r600.read.global.size": trials.group_count * trials.group_size,
        }.get(stem)
        return None if by_trial is None else np.asarray(by_trial["xyz".index(axis)][trials.trial])
    return {
        DISPATCH.intrinsic: DISPATCH_ADDRESS,
        QUEUE.intrinsic: QUEUE_ADDRESS,
        HIDDEN.intrinsic: hidden_address,
        DISPATCH_ID.intrinsic: DISPATCH_NUMBER,
    }.get(intrinsic)


def architected_value(processor: Processor, trials: Trials, intrinsic: str) -> Array | None:
    """What hardware gives to the code of any compute wave, with no help from a caller."""
    if not processor.has("architected-sgprs"):
        return None
    ids = {each.intrinsic: trials.group_id[axis][trials.trial] for axis, each in enumerate(GROUP_IDS)}
    return (ids | {"amdgcn.wave.id": trials.item // processor.wave_size}).get(intrinsic)


def packed_item_ids(trials: Trials) -> Array:
    x, y, z = trials.local_id.astype(np.uint32)
    return np.asarray(x | y << 10 | z << 20)
