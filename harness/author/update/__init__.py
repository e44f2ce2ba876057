"""Writing CHECK lines from what a test's commands print now, once that code is known to be right."""

from wavecheck.backends.errors import InputError, Place, Unsupported
from wavecheck.harness.author.recording import OutputRecorder, Recording
from wavecheck.harness.author.testfile import TestFile
from wavecheck.harness.author.update.blocks import can_describe
from wavecheck.harness.author.update.provenance import NoteHeader
from wavecheck.harness.author.update.writer import Update, Writer
from wavecheck.harness.suite.verification import PipelineVerifier

__all__ = ["Update", "plan_update"]


def plan_update(file: TestFile, force: bool = False, registers: bool | None = None, verify: bool = True) -> Update:
    """`registers` is None to do as the last update did. Raises a refusal where the test cannot be run."""
    recorder, header = OutputRecorder(file), NoteHeader.of(file)
    verification = PipelineVerifier(file.test, recorder.shell, file.test.config.test_format.settings, launches=True)
    recordings = recorder.record(verification.after_pipeline if verify else None)
    ours = list(filter(can_describe, recordings))
    if not ours:
        raise Unsupported(
            "no RUN line sends the text of llc, llvm-mc or `wavecheck run` to FileCheck", Place(file.path)
        )
    ours = [recording for recording in ours if _is_generated(recording, header)] or ours
    ours = [recording for recording in ours if not recording.prints_mir or "\nbody:" in recording.output] or ours
    update = Update(functions=verification.functions(apart=False))
    for recording in recordings:
        if not any(recording is each for each in ours):
            update.notes.append((recording.line, "the CHECK lines of this command stay as they are"))
        elif recording.compilation and recording.compilation.reads_mir:
            update.notes.append((recording.line, "its code could not be executed: MIR has no IR to compare with"))
    if not update.failures:
        Writer(file, ours, update).write(force, header.has_registers if registers is None else registers)
    is_builtin = any(each.compilation and each.compilation.toolchain.name == "builtin" for each in ours)
    if header.scripts - {"mc"} and is_builtin and update.data not in (None, file.data):
        message = "LLVM generated these lines, and the built-in compiler would replace them: give --toolchain"
        update.data = None
        update.objections.append(InputError(f"{message}, or delete this note", file.place(header.line)))
    return update


def _is_generated(recording: Recording, header: NoteHeader) -> bool:
    """Beside the RUN lines that a script serves, a test may have some of another kind, with checks of their own."""
    if recording.compilation is None:
        return True
    return "mir" in header.scripts if recording.prints_mir else header.scripts != {"mir"}
