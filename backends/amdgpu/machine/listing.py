"""A loaded image's instructions, as bytes and as text."""

from wavecheck.backends.amdgpu.isa.instruction_set import instruction_set
from wavecheck.backends.amdgpu.isa.memo import LONGEST_INSTRUCTION, hardware_decoder
from wavecheck.backends.amdgpu.processors import Processor
from wavecheck.backends.mc.link import Image


class ImageListing:
    def __init__(self, processor: Processor, image: Image) -> None:
        self.processor, self.image = processor, image
        self._isa, self.decode = instruction_set(processor), hardware_decoder(processor)

    def fetch(self, address: int) -> bytes:
        """Enough bytes for the instruction at an address; none if that is not in the code."""
        segment = self.image.segment_at(address)
        if segment is None or not segment.executable:
            return b""
        start = address - segment.address
        return bytes(segment.data[start : start + LONGEST_INSTRUCTION])

    def text(self, address: int) -> str:
        """The instruction at an address, as in `saxpy+0x1c: s_endpgm`."""
        instruction = self.decode(self.fetch(address))
        return self.image.label(address) + (f": {self._isa.format(instruction)}" if instruction else "")

    def cite(self, address: int) -> str:
        """The instruction at an address, for the middle of a sentence."""
        instruction, place = self.decode(self.fetch(address)), self.image.place_of(address)
        where = f"line {place.line}" if place else self.image.label(address)
        return f"`{self._isa.format(instruction)}` ({where})" if instruction else where
