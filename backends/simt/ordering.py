"""What an access or a fence orders, and for whom. LLVM IR and PTX say it in the same terms."""

from enum import IntEnum
from typing import NamedTuple


class Scope(IntEnum):
    THREAD = 0
    WAVE = 1
    WORKGROUP = 2
    CLUSTER = 3
    AGENT = 4
    SYSTEM = 5


class Ordering(NamedTuple):
    scope: Scope = Scope.THREAD  # within which it is atomic
    acquires: bool = False
    releases: bool = False
    sequential: bool = False  # `seq_cst`
    volatile: bool = False


WEAK = Ordering()
