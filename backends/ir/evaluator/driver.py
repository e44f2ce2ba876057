"""One evaluation, from its arguments to its outcome."""

from collections.abc import Sequence

import numpy as np

from wavecheck.backends.ir.evaluator.calls import passed_to
from wavecheck.backends.ir.evaluator.constants import place_globals
from wavecheck.backends.ir.evaluator.control import execute
from wavecheck.backends.ir.evaluator.frame import Frame, Run
from wavecheck.backends.ir.evaluator.interface import Environment, IrOutcome
from wavecheck.backends.ir.evaluator.leaves import expected_leaves, from_leaves
from wavecheck.backends.ir.evaluator.semantics import register_all
from wavecheck.backends.ir.evaluator.values import each_member
from wavecheck.backends.ir.model import Function, Module
from wavecheck.backends.simt.sparse import Array


def evaluate(
    module: Module, function: Function, arguments: Sequence[Sequence[Array]], environment: Environment
) -> IrOutcome:
    """Run the function in all threads. Each argument is its leaves. Raises Unsupported for IR that is not modelled."""
    register_all()
    run = Run(module, function, environment)
    everyone = np.arange(run.threads.count)
    frame = Frame(run, function, np.ones(run.threads.count, bool))
    with np.errstate(all="ignore"):
        place_globals(frame)
        given = zip(function.arguments, arguments, strict=True)
        values = [passed_to(frame, frame, each, from_leaves(run.layout, each.type, leaves)) for each, leaves in given]
        result = execute(frame, values)
        result = each_member(lambda part: part.open_where(~run.threads.running[None]), result)
        returned = expected_leaves(run, function.return_type, result, everyone)
    return IrOutcome(
        run.threads.invalid,
        run.threads.reasons,
        run.threads.culprits,
        returned,
        run.calls,
        run.uses,
        run.stack_accesses,
        run.volatile_accesses,
        run.memory.stores,
        run.steps,
        run.exact_floats,
        run.traps,
        run.initializers,
        run.dereferenceable,
        run.reads_anywhere,
        run.may_load_more,
        run.unchecked,
        run.log or [],
    )
