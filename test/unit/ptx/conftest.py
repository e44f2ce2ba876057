import itertools
import math

import numpy as np
import pytest

from wavecheck import harness
from wavecheck.backends.jit import tiers
from wavecheck.backends.ptx import program
from wavecheck.backends.ptx.jit import scheduler
from wavecheck.backends.simt.faults import Fault
from wavecheck.backends.simt.program import Settings, Source

HEADER = ".version 8.5\n.target sm_90\n.address_size 64\n"


def _load(text, **options):
    return program.load([Source("test.ptx", text.encode())], "", "", **options)


def _launch(text, args, grid=1, block=1, options=None, **settings):
    return _load(text, **options or {}).launch("k", (grid, 1, 1), (block, 1, 1), args, Settings(**settings))


def _kernel(body, before=""):
    """`%i` is the thread's number in the grid, and `%out` the address of its word of the output."""
    return f"""{HEADER}{before}
.entry k(.param .u64 out) {{
    .reg .pred %p<4>; .reg .b32 %r<8>, %i, %t; .reg .b64 %rd<4>, %base, %out;
    mov.u32 %t, %tid.x; mov.u32 %r0, %ctaid.x; mov.u32 %r1, %ntid.x; mad.lo.u32 %i, %r0, %r1, %t;
    ld.param.u64 %base, [out]; mad.wide.u32 %out, %i, 4, %base;
{body}
}}
"""


@pytest.fixture(scope="session")
def load():
    return _load


@pytest.fixture(scope="session")
def launch():
    return _launch


@pytest.fixture(scope="session")
def kernel():
    return _kernel


@pytest.fixture(scope="session")
def run():
    """Runs the body of a kernel, and gives the `%r0` that each thread ends with."""

    def run(body, grid=1, block=32, before="", **settings):
        out = np.zeros(grid * block, np.uint32)
        _launch(_kernel(f"{body}\nst.global.u32 [%out], %r0;", before), [out], grid, block, **settings)
        return out.tolist()

    return run


@pytest.fixture
def both(monkeypatch, compiled_steps):
    """Launches with each engine, and gives the count of instructions or the fault on which they agree.

    With `late`, it also starts in the interpreter, and then hands the warps back at each trip of a loop.
    """

    def once(text, args, grid, block, settings, interpreted, turn=tiers.LONG_TURN):
        def note(self, cost):
            if next(blocks) >= interpreted and not self.code:
                self.profile.look_in_cache()
                self.profile.compile()
                self.code, self.entries = self.profile.code, set(self.profile.code.layout.entries)

        blocks, lines = itertools.count(), []
        monkeypatch.setattr(tiers.Tiers, "note", note)
        monkeypatch.setattr(tiers.Tiers, "turn", turn)
        monkeypatch.setattr(scheduler, "STEPS_IN_A_NOTE", 0)
        copies = [each.copy() if isinstance(each, np.ndarray) else each for each in args]
        try:
            outcome = harness.load(text).launch(None, grid, block, copies, console=lines.append, **settings)
        except Fault as fault:
            return str(fault), lines
        return outcome.instructions, lines, [each.tolist() for each in map(bits, copies)]

    def bits(argument):
        return np.ravel(argument).view(np.uint8)

    def launch(text, args, grid=1, block=32, late=False, **settings):
        expected = once(text, args, grid, block, settings, math.inf)
        assert once(text, args, grid, block, settings, 0) == expected
        assert compiled_steps
        assert not late or once(text, args, grid, block, settings, 4, turn=1) == expected
        return expected[0]

    return launch
