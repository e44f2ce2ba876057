"""What a call of an image intrinsic says by its name, its types and its constants, and where its other operands go.

The operands are in the order of IntrinsicsAMDGPU.td, and are packed as SIISelLowering.cpp's `lowerImage` describes.
"""

import re
from collections.abc import Collection
from itertools import pairwise

from wavecheck.backends.errors import Unsupported
from wavecheck.backends.ir.evaluator import amdgcn_names as names
from wavecheck.backends.ir.model import Instruction, Scalar
from wavecheck.backends.ir.types import DataLayout

IMAGE_INTRINSIC = re.compile(
    rf"llvm\.amdgcn\.image\.(?P<operation>[\w.]+?)\.(?P<dimension>{'|'.join(names.DIMENSIONS)})\."
)
_MNEMONICS = {"getresinfo": "get_resinfo", "getlod": "get_lod"}
_GRADIENTS = {"1d": 1, "1darray": 1, "3d": 3}  # along each of the screen's axes; 2 for the others


class ImageCall:
    """`data`, `resources` and each group in `address` are ranges of operands. The last one is the cache policy."""

    def __init__(self, call: Instruction, layout: DataLayout, traits: Collection[str]) -> None:
        found = IMAGE_INTRINSIC.match(call.callee.name) if call.callee else None
        assert found
        if "nortn" in found["operation"]:
            raise Unsupported("an image sample with no result")
        operation, dimension = _MNEMONICS.get(found["operation"], found["operation"]), found["dimension"]
        self.words = words = operation.replace(".", "_").split("_")
        self.mnemonic, self.dimension = "_".join(["image", *words]), names.DIMENSIONS.index(dimension)
        self.is_atomic, self.gathers = "atomic" in words, words[0] in ("gather4", "gather4h")
        self.reads_samples = words[0] == "msaa" and "x" not in words  # four of them, each as `image_load` would
        has_sampler = words[0] in ("sample", "gather4") or "lod" in words
        self.has_derivatives = has_sampler and not {"l", "lz", "d", "cd"}.intersection(words)
        constants = [each.bits if isinstance(each, Scalar) else 0 for each in call.operands]
        widths = [layout.bits(each.type.scalar) for each in call.operands]

        self.data = slice(0, 2 if words[-1].endswith("cmpswap") else int(self.is_atomic or "store" in words))
        self.dmask = 0 if self.is_atomic else constants[self.data.stop] & 15
        self.failures = constants[-2]  # bits for `tfe` and `lwe`
        if "gfx12-insts" in traits and not has_sampler and words[0] != "msaa":  # these have no `lwe`
            self.failures &= 1
        first, end = self.data.stop + (not self.is_atomic), len(constants) - 3 - 2 * has_sampler
        self.resources, self.is_a16 = slice(end, end + 1 + has_sampler), widths[end - 1] == 16

        # An offset, a bias and a reference each have a dword. Then come the gradients by axis, and the coordinates.
        gradients = first + len({"o", "b", "c"}.intersection(words))
        per_axis = _GRADIENTS.get(dimension, 2) if {"d", "cd"}.intersection(words) else 0
        if per_axis and widths[gradients] == 16 and "g16" in traits:
            self.mnemonic += "_g16"
        bounds = [*range(first, gradients + 1), gradients + per_axis, gradients + 2 * per_axis, end]
        self.address = [slice(start, stop) for start, stop in pairwise(bounds) if start < stop]

        is_array = "array" in dimension or dimension == "cube"
        self._modifiers = {
            **({"dim": self.dimension} if "gfx10-insts" in traits else {"da": is_array}),
            "unorm": has_sampler and bool(constants[-3]),
            "a16": self.is_a16,
            "r128": layout.bits(call.operands[end].type) == 128,
            "lwe": bool(self.failures & 2),
        }

    @property
    def channels(self) -> list[int]:
        return [each for each in range(4) if self.dmask >> each & 1]

    def name_of_read(self, *, is_d16: bool) -> str:
        """A compiler may drop channels, so only a gather has its mask there."""
        mnemonic = "image_load" if self.reads_samples else self.mnemonic
        return names.with_modifiers(mnemonic, dmask=self.dmask if self.gathers else None, d16=is_d16, **self._modifiers)

    def name_of_write(self, dwords: int, *, is_d16: bool) -> str:
        dmask = (1 << dwords) - 1 if self.is_atomic else self.dmask
        return names.with_modifiers(self.mnemonic, dmask=dmask, d16=is_d16, **self._modifiers)
