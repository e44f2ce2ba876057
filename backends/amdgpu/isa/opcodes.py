"""One processor's opcodes, by name and by number. A row's forms are made when they are first asked for."""

import re
from collections import defaultdict
from collections.abc import Collection
from functools import cache

from wavecheck.backends.amdgpu.isa.forms import forms_of
from wavecheck.backends.amdgpu.isa.forms.vector import vop3_bases
from wavecheck.backends.amdgpu.isa.model import Opcode
from wavecheck.backends.amdgpu.isa.table import TABLE, Row, read_rows
from wavecheck.backends.amdgpu.processors import Processor


class Opcodes:
    def __init__(self, processor: Processor) -> None:
        self._named: dict[str, Row] = {}
        self._numbered: dict[tuple[str, int], list[Row]] = defaultdict(list)
        self._spellings: dict[str, str] = {}
        self._forms = cache(lambda row: tuple(forms_of(processor, row)))
        wide_bases = vop3_bases(processor)
        for row in read_rows(processor):
            for name in row.names:
                self._named[name] = row
            self._numbered[row.encoding, row.number].append(row)
            if "e64" in row.flags:
                self._numbered["VOP3", wide_bases[row.encoding] + row.number].append(row)
            if row.encoding != "VOPD":
                self._spellings[row.operation] = row.names[0]

    @property
    def mnemonics(self) -> Collection[str]:
        """With their aliases."""
        return self._named.keys()

    def spelling(self, operation: str) -> str | None:
        return self._spellings.get(operation)

    def named(self, mnemonic: str) -> tuple[Opcode, ...]:
        row = self._named.get(mnemonic)
        return self._forms(row) if row else ()

    def numbered(self, encoding: str, number: int) -> list[Opcode]:
        rows = self._numbered.get((encoding, number), ())
        return [form for row in rows for form in self._forms(row) if form.layout == encoding]


@cache
def _all_words() -> frozenset[str]:
    return frozenset(re.findall(r"(?:^    |[=,])([a-z]+_\w+)", TABLE.read_text(encoding="ascii"), re.MULTILINE))


def is_known_elsewhere(mnemonic: str) -> bool:
    return mnemonic in _all_words()
