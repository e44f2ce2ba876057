"""The library's way in: verifies the functions of one IR file, against a toolchain or against given assembly."""

import shlex
from collections.abc import Callable, Collection, Mapping
from contextlib import suppress
from dataclasses import replace
from functools import cache, lru_cache, partial
from pathlib import PurePath
from typing import TYPE_CHECKING

import numpy as np

from wavecheck.backends.errors import InputError, Place, Refusal, Unsupported
from wavecheck.backends.ir.llc_flags import implied_attributes
from wavecheck.backends.ir.model import Function, Module
from wavecheck.backends.ir.reach import Reach
from wavecheck.backends.ir.reader import read_module
from wavecheck.backends.simt.sparse import OutOfRoom
from wavecheck.backends.targets import backend_for_triple
from wavecheck.backends.trials import Build, Subject, Target, WrongCode
from wavecheck.harness.toolchain import CompileOptions, Toolchain
from wavecheck.harness.verify.coherence import is_coherent
from wavecheck.harness.verify.excerpt import with_excerpt
from wavecheck.harness.verify.function import Verification
from wavecheck.harness.verify.isolation import FUNCTION_SECONDS, compile_apart, time_limit, with_only
from wavecheck.harness.verify.records import Effort, Record
from wavecheck.harness.verify.rounds import Rounds
from wavecheck.harness.verify.sharing import KeptRounds

if TYPE_CHECKING:
    from wavecheck.harness.prove.refinement import Problem

FEW_TRIALS = 8  # for a function whose trials do not fit in memory
INTERNAL_ERROR = "internal error"
BUILTIN_AUTHOR = "built-in codegen"
_PROBE_TRIPLE = "amdgcn-amd-amdhsa"


def _skipped(function: Function, reason: str) -> Record:
    return Record(function.name, "skipped", reason, function.line)


@lru_cache(maxsize=4)  # a test's RUN lines share their IR
def _read(
    source: str, path: str, triple: str, short_pointers: bool
) -> tuple[Module, dict[str, Function], set[Function]]:
    """With the functions that it defines, and those of them that are `available_externally`.

    Code reaches one of those as it does a declared one, unless it had to inline it.
    """
    module = read_module(source, path, triple or None, short_pointers)
    defined = {function.name: function for function in module.definitions}
    elsewhere = {function for function in module.definitions if function.linkage == "available_externally"}
    for function in elsewhere:
        if "alwaysinline" not in function.attributes:
            function.blocks = []
    return module, defined, elsewhere


class Verifier:
    """One IR file. `check` may be called again with other assembly, and then reuses the IR's side of the work."""

    def __init__(
        self, source: str, path: str, options: CompileOptions, release: int, effort: Effort | None = None
    ) -> None:
        self.attributes = implied_attributes(options.flags)
        short_pointers = self.attributes.get("nvptx-short-ptr") == "true"
        self.module, self._defined, self._elsewhere = _read(source, path, options.triple, short_pointers)
        self.options = options.resolved(source)
        self.release = release
        self.effort = effort or Effort()
        self.author = f"LLVM {release}"  # of the code, as a witness names it
        self.assembly_name = PurePath(path.strip("<>")).with_suffix(".s").name  # for code that is in no file
        self.is_obstructed = False  # whether the last assembly could not be used at all
        self.kept = KeptRounds()  # which verifiers of one file may share
        self._compile_probe: Callable[[str, str], str] | None = None
        self.functions = self._select(self.effort.functions)

    def _select(self, names: Collection[str] | None) -> list[Function]:
        for name in names or ():
            if name not in self._defined:
                raise InputError(f"no function @{name} is defined", Place(self.module.path))
        return [function for name, function in self._defined.items() if names is None or name in names]

    def check(
        self,
        assembly: str,
        assembly_path: str = "<llc output>",
        refused: Mapping[str, str] | None = None,
        functions: Collection[str] | None = None,
    ) -> list[Record]:
        """One record for each function. `refused` has the compiler's reason for each that it left out."""
        chosen = self.functions if functions is None else self._select(functions)
        return list(map(self.judge_of(assembly, assembly_path, refused or {}), chosen))

    def judge_of(self, assembly: str, assembly_path: str, refused: Mapping[str, str]) -> Callable[[Function], Record]:
        """Assemble now, and give what verifies one function."""
        self.is_obstructed = False
        try:
            target = self.open(assembly, assembly_path)
        except Unsupported as obstacle:
            self.is_obstructed = True
            return partial(_skipped, reason=obstacle.message)
        except WrongCode as wrong:
            return partial(self._wrong, processor=self.options.mcpu, wrong=wrong)

        def judge(function: Function) -> Record:
            if function.name in refused:
                return _skipped(function, f"not compiled: {refused[function.name]}")
            record = self._guarded(target, function)
            if self._compile_probe is None:  # the assembly is the user's own file
                return record
            is_saved = assembly_path != self.assembly_name
            return replace(record, witness=with_excerpt(record.witness, assembly, assembly_path, is_saved))

        return judge

    def use(self, toolchain: Toolchain) -> None:
        """Name the compiler whose code is to be checked, so that a target can ask it about its conventions."""
        self.author = BUILTIN_AUTHOR if toolchain.name == "builtin" else self.author
        self._compile_probe = cache(
            lambda source, mcpu: toolchain.compile(source, "probe.ll", CompileOptions(_PROBE_TRIPLE, mcpu)).assembly
        )

    def compile_and_check(self, toolchain: Toolchain) -> list[Record]:
        """If the compiler fails on some functions, those alone are skipped."""
        self.use(toolchain)
        module, path = self.module, self.assembly_name
        try:
            compiled = toolchain.compile(module.source, module.path, self.options)
        except Refusal as refusal:
            if not self._compiles_bare(toolchain, self.options):  # so no function is to blame
                if isinstance(refusal, InputError) or self._compiles_bare(toolchain, replace(self.options, flags=())):
                    raise
                return [_skipped(function, refusal.message) for function in self.functions]
        else:
            return self.check(compiled.assembly, path, compiled.refused)
        records: list[Record] = []
        for part, result in compile_apart(module, self.functions, toolchain, self.options):
            if isinstance(result, Refusal):
                records += [_skipped(function, f"not compiled: {result.message}") for function in part]
            else:
                records += self.check(result.assembly, path, result.refused, [function.name for function in part])
        return records

    def _compiles_bare(self, toolchain: Toolchain, options: CompileOptions) -> bool:
        try:
            toolchain.compile(with_only(self.module, []), self.module.path, options)
        except Refusal:
            return False
        return True

    @property
    def build(self) -> Build:
        """All that a target learns of how the code was made. Flags count only by the attributes that they imply."""
        options, is_builtin = self.options, self.author == BUILTIN_AUTHOR
        return Build(
            "", "", options.triple, options.mcpu, options.mattr, self.attributes, self.release, None, is_builtin
        )

    def open(self, assembly: str, path: str) -> Target:
        backend = backend_for_triple(self.options.triple)
        architecture = self.options.triple.partition("-")[0]
        if backend is None or not backend.verification:
            raise Unsupported(f"architecture {architecture} is not supported")
        build = replace(self.build, assembly=assembly, path=path, compile=self._compile_probe)
        target: Target = backend.module(backend.verification).open_target(self.module, build)
        return target

    def _guarded(self, target: Target, function: Function) -> Record:
        try:
            with time_limit(FUNCTION_SECONDS), np.errstate(all="ignore"):
                return self._verify(target, function)
        except WrongCode as wrong:
            return self._wrong(function, target.processor, wrong)
        except Refusal as refusal:
            self.kept.clear()  # the time limit may have cut a change to them short
            return _skipped(function, refusal.message)
        except Exception as error:  # a fault of ours: say so, and go on to the next function
            if self.effort.trace:
                raise
            return Record(function.name, "error", f"{INTERNAL_ERROR}: {type(error).__name__}: {error}", function.line)

    def _heading(self, function: Function, place: str) -> str:
        return f"{self.module.path}:{function.line}: mismatch in @{function.name} ({place}, {self.author})"

    def _wrong(self, function: Function, processor: str, wrong: WrongCode) -> Record:
        witness = "\n  ".join([f"{self._heading(function, processor)}: {wrong.reason}", *wrong.details])
        return Record(function.name, "mismatch", wrong.reason, function.line, witness)

    def _verify(self, target: Target, function: Function) -> Record:
        if function in self._elsewhere:
            raise Unsupported("it is available externally, so the compiler emits no code for it")
        subject, heading = target.subject(function), self._heading(function, target.processor)
        alternative = cache(partial(self._alternative_that_fits, function, subject))
        record = self._verdict(function, subject, heading, alternative)
        if record.verdict == "mismatch":
            subject, record = alternative() or (subject, record)
        variants = subject.variants() if record.verdict == "verified" else {}
        for place, variant in variants.items():
            other = self._verdict(function, variant, self._heading(function, place))
            if other.verdict != "verified":
                return other
        if self.effort.prove and record.verdict == "verified":
            record = self._proved(function, {target.processor: subject, **variants}, record)
        return replace(record, warnings=list(subject.warnings))

    def problem(self, function: Function, subject: Subject) -> "Problem":
        from wavecheck.harness.prove.refinement import Problem

        return Problem(self.module, function, self.attributes, subject, partial(is_coherent, Reach(function)))

    def _proved(self, function: Function, subjects: Mapping[str, Subject], record: Record) -> Record:
        """Whatever stops a proof, the trials' verdict stands."""
        from wavecheck.harness.prove.refinement import counterexample

        if record.unchecked:
            return replace(record, reason="a part was not compared")
        for place, subject in subjects.items():
            try:
                if found := counterexample(self.problem(function, subject)):
                    heading = self._heading(function, place)
                    effort = replace(self.effort, replay=f"{self.effort.replay} --prove")
                    verification = Verification(self._rounds_for(function, subject), subject, effort, heading)
                    return verification.replayed(found.trials, record) or replace(record, reason=found.reason)
            except Unsupported as obstacle:
                return replace(record, reason=obstacle.message)
        return replace(record, proved=True)

    def _alternative_that_fits(self, function: Function, subject: Subject) -> tuple[Subject, Record] | None:
        """Nothing but a full verification clears the mismatch that was seen. A few trials sift later choices."""
        quiet = replace(self.effort, explain=False, trace=None)
        with suppress(Refusal):
            for index, other in enumerate(subject.alternatives()):
                for effort in (replace(quiet, trials=FEW_TRIALS), quiet) if index else (quiet,):
                    rounds = self.kept.rounds_for(self.module, function, other, self.attributes, effort)
                    record = Verification(rounds, other, effort, "").verdict()
                    if record.verdict == "mismatch":
                        break
                if record.verdict == "verified":
                    return other, record
        return None

    def _verdict(
        self, function: Function, subject: Subject, heading: str, is_excused: Callable[[], object] = bool
    ) -> Record:
        try:
            return Verification(
                self._rounds_for(function, subject), subject, self.effort, heading, is_excused
            ).verdict()
        except OutOfRoom:
            fewer = Rounds(self.module, function, subject, self.attributes, replace(self.effort, trials=FEW_TRIALS))
            return Verification(fewer, subject, self.effort, heading, is_excused).verdict()

    def _rounds_for(self, function: Function, subject: Subject) -> Rounds:
        return self.kept.rounds_for(self.module, function, subject, self.attributes, self.effort)


def replay_command(path: str, options: CompileOptions, *extra: str) -> str:
    """The start of the command that repeats a verification."""
    return shlex.join(["wavecheck", "verify", "-" if path == "<stdin>" else path, *options.arguments(), *extra])


def verifier_for(
    source: str, path: str, toolchain: Toolchain, options: CompileOptions, effort: Effort | None = None
) -> Verifier:
    """For what a toolchain makes of the IR text `source`, read from `path`."""
    effort = effort or Effort()
    if not effort.replay:
        chosen = ("--toolchain", toolchain.name) if toolchain.name != "builtin" else ()
        effort = replace(effort, replay=replay_command(path, options, *chosen))
    verifier = Verifier(source, path, options, toolchain.release, effort)
    verifier.use(toolchain)
    return verifier


def verify_source(
    source: str, path: str, toolchain: Toolchain, options: CompileOptions, effort: Effort | None = None
) -> list[Record]:
    """Compile the IR, and verify what comes out."""
    return verifier_for(source, path, toolchain, options, effort).compile_and_check(toolchain)
