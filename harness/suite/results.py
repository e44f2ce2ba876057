"""The file that `wavecheck test -o` writes: lit's JSON report, with more fields and a version."""

from typing import NotRequired, TypedDict

RESULTS_VERSION = 2  # which added the verdict `error`, `unchecked`, `proved`, `compiler` and `fingerprints`


class Shard(TypedDict):
    index: int  # from 1
    count: int


class FailedCheck(TypedDict):
    """The first FileCheck directive that failed."""

    line: int
    text: str  # the whole line of the test
    message: str


class Resources(TypedDict, total=False):
    """What a function costs. A figure that is not known is left out."""

    vgprs: int
    sgprs: int
    scratch: int  # bytes for each work-item
    code_size: int  # bytes
    executed: int  # instructions


class FunctionResult(TypedDict):
    """One function, as one RUN line compiled it. Within a test, `run` and `name` identify it."""

    name: str
    run: str  # llc's flags, which unlike a line number survive edits to the test
    line: int  # of the RUN line
    verdict: str  # verified, mismatch, skipped or error
    reason: str
    witness: str  # a mismatch as `wavecheck verify` prints it, else empty
    resources: Resources
    unchecked: NotRequired[list[str]]  # the parts of a verified function that were not compared
    proved: NotRequired[bool]  # with --prove


class TestResult(TypedDict):
    name: str  # lit's name for it: `suite :: path`
    code: str  # lit's: PASS, FLAKYPASS, XFAIL, UNSUPPORTED, FAIL, XPASS, TIMEOUT, UNRESOLVED; SKIPPED if cut short
    output: str  # lit's log; for an UNSUPPORTED test, the reason
    elapsed: float | None
    failed_check: NotRequired[FailedCheck]
    functions: NotRequired[list[FunctionResult]]  # with --verify


class Results(TypedDict):
    version: int
    shard: Shard  # 1 of 1 for a whole run. A shard with no tests still writes its file.
    selected: int  # tests in all the shards together
    toolchain: str
    compiler: NotRequired[str]  # the toolchain wherever it lies: builtin, llvmlite, or as in `LLVM 22`
    fingerprints: NotRequired[dict[str, str]]  # of all that the shards of one run have in common
    verify: bool
    elapsed: float
    tests: list[TestResult]
