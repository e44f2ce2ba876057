"""Writes a fault as a lit test that is ready to attach to a report."""

import shlex
import textwrap
from dataclasses import replace

from wavecheck.harness.triage.faults import Case, CompilerOutcome, attempt


def lit_test(case: Case, fault: CompilerOutcome, path: str, *, explain: bool = True) -> str:
    """The witness comes last, so that it can cite the test's own lines."""
    deed = "crashes" if fault.kind == "crash" else f"miscompiles @{case.function}"
    summary = f"{case.compiler[0].upper()}{case.compiler[1:]} {deed}: {fault.reason.rpartition('crashed: ')[2]}"
    command = shlex.join(["llc", *case.options.arguments()]).replace("%", "%%")
    text = f"{_comment(summary)}\n; RUN: {command} < %s\n\n{case.source}"
    witness = attempt(replace(case, source=text, path=path), explain=True).witness if explain else ""
    return f"{text}\n{_comment(textwrap.dedent(witness.partition(chr(10))[2]))}" if witness else text


def _comment(text: str) -> str:
    """A compiler's message, or a name in a witness, must not turn into a command."""
    return "".join(f"; {line}".rstrip() + "\n" for line in text.replace("RUN:", "RUN :").splitlines())
