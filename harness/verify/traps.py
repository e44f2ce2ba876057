"""How the code must end where the IR traps."""

from wavecheck.backends.ir.evaluator.frame import name_of
from wavecheck.backends.ir.evaluator.semantics.system import EXITS
from wavecheck.backends.simt.faults import FaultKind
from wavecheck.backends.trials import NEVER_RETURNS, Failure, Setting
from wavecheck.harness.verify.reference import Reference
from wavecheck.harness.verify.survey import Survey

NO_TRAP = "the IR traps, and the code goes on"


def has_dead_end(reference: Reference) -> bool:
    """Whether its thread ends at `unreachable`, or in an external function."""
    return reference.follows_traps and any(name_of(each) in ("unreachable", "call") for each in reference.outcome.traps)


def unexpected_endings(
    survey: Survey, setting: Setting, reference: Reference, failure: Failure | None
) -> dict[int, Failure]:
    """By trial, for a reference whose one thread traps. With no trap handler, a trap only ends the wave."""
    trial, trap = int(reference.trials.trial[0]), next(iter(reference.outcome.traps), None)
    if trap is None:
        return {trial: failure} if failure else {}
    raises = "trap-handler" in setting.traits and name_of(trap) not in EXITS
    if failure and failure.reason != NEVER_RETURNS:
        return {} if failure.reason == FaultKind.TRAP and name_of(trap) not in EXITS else {trial: failure}
    if raises or not (failure or survey.function.is_entry_point):
        return {trial: Failure(NO_TRAP, (f"line {trap.line} calls {name_of(trap)}",), 0)}
    return {}
