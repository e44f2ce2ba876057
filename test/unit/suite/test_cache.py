"""The verdict cache. A stale hit would be a false pass, so each part of the key has a test."""

import os
from dataclasses import replace

import pytest

from wavecheck.backends.cache import Cache
from wavecheck.backends.errors import Unsupported
from wavecheck.harness.fingerprints import digest, digest_of_folders
from wavecheck.harness.processes import Cores, Worker
from wavecheck.harness.toolchain import Compiled, CompileOptions, Llvmlite
from wavecheck.harness.verify import module, session
from wavecheck.harness.verify.records import Effort, Record
from wavecheck.harness.verify.session import Job, Session

SOURCE = """
@table = internal addrspace(4) constant [2 x i32] [i32 1111, i32 2222]

define internal i32 @callee(i32 %a) noinline {
  %r = and i32 %a, 12
  ret i32 %r
}

define i32 @caller(i32 %a) {
  %r = call i32 @callee(i32 %a)
  %s = add i32 %r, 21
  ret i32 %s
}

define i32 @apart(i32 %i) {
  %cell = getelementptr i32, ptr addrspace(4) @table, i32 %i
  %value = load i32, ptr addrspace(4) %cell
  %r = xor i32 %value, 31
  ret i32 %r
}

define amdgpu_kernel void @kernel(ptr addrspace(1) %out) {
  store i32 41, ptr addrspace(1) %out
  ret void
}
"""
ALL = {"callee", "caller", "apart", "kernel"}
OPTIONS = CompileOptions("amdgcn-amd-amdhsa", "gfx900")


class Renumbered(Llvmlite):
    release = 21


@pytest.fixture(scope="module")
def job():
    return Job(SOURCE, "t.ll", Llvmlite(), OPTIONS, Llvmlite().compile(SOURCE, "t.ll", OPTIONS).assembly)


@pytest.fixture
def verdict():
    return {"verdict": "verified"}


@pytest.fixture
def judged(tmp_path, monkeypatch, verdict):
    """Verifies a job as a new run would, and gives the functions that were not found in the cache."""
    names = []

    def judge(self, target, function):
        names.append(function.name)
        return Record(function.name, **verdict)

    def judged(job, effort=Effort(), folder=tmp_path / "cache"):  # noqa: B008
        names.clear()
        (records,) = Session(effort, folder and Cache(folder), Cores(tmp_path, 1)).verify([job])
        assert {(record.name, record.verdict) for record in records} == {(name, verdict["verdict"]) for name in ALL}
        return set(names)

    monkeypatch.setattr(module.Verifier, "_guarded", judge)
    return judged


@pytest.mark.parametrize(
    ("old", "new", "again"),
    [
        ("v_xor_b32", "v_or_b32", {"apart"}),
        (", 12,", ", 13,", {"callee", "caller"}),
        (", 21,", ", 22,", {"callee", "caller"}),
        (".amdhsa_ieee_mode 1", ".amdhsa_ieee_mode 0", {"kernel"}),
        (".kernarg_segment_align: 8", ".kernarg_segment_align: 16", {"kernel"}),
        (".long\t2222", ".long\t2223", ALL),
        ("\tv_xor", "\t.macro unused\n\t.endm\n\tv_xor", ALL),
    ],
    ids=["code", "callee", "caller", "descriptor", "metadata", "data", "macro"],
)
def test_a_change_to_the_code_is_judged_again(job, judged, old, new, again):
    assert (judged(job), judged(job)) == (ALL, set())
    assert job.assembly.count(old) == 1
    assert judged(job._replace(assembly=job.assembly.replace(old, new))) == again


@pytest.mark.parametrize(
    ("change", "again"),
    [
        ({"source": SOURCE.replace("%a, 12", "%a, 13")}, ALL),
        ({"source": SOURCE.replace("1111", "1112")}, ALL),
        ({"source": SOURCE.replace("noinline", 'noinline "denormal-fp-math"="preserve-sign"')}, ALL),
        ({"options": replace(OPTIONS, mcpu="gfx906")}, ALL),
        ({"options": replace(OPTIONS, mattr="+xnack")}, ALL),
        ({"options": replace(OPTIONS, triple="amdgcn-amd-amdhsa-opencl")}, ALL),
        ({"options": replace(OPTIONS, flags=("-enable-no-nans-fp-math",))}, ALL),
        ({"options": replace(OPTIONS, flags=("-denormal-fp-math-f32=preserve-sign",))}, ALL),
        ({"options": replace(OPTIONS, mattr="-real-true16,+xnack")}, ALL),
        ({"toolchain": Renumbered()}, ALL),
        ({"source": f"; CHECK: a comment\n{SOURCE}", "path": "moved.ll"}, set()),
        ({"options": replace(OPTIONS, flags=("-global-isel", "-O1"))}, set()),
        ({"options": replace(OPTIONS, mattr="-real-true16")}, set()),
    ],
)
def test_a_change_to_the_job_is_judged_again(job, judged, change, again):
    judged(job)
    assert judged(job._replace(**change)) == again


@pytest.mark.parametrize("effort", [Effort(seed=1), Effort(trials=9), Effort(prove=True)])
def test_other_inputs_are_judged_again(job, judged, effort):
    judged(job)
    assert judged(job, effort) == ALL


def test_another_wavecheck_judges_again(job, judged, monkeypatch, tmp_path):
    judged(job)
    monkeypatch.setattr(session, "own_code", lambda: "another")
    assert judged(job) == ALL
    (table := tmp_path / "table.txt").write_text("a")
    before = digest_of_folders(tmp_path)
    table.write_text("b")
    assert digest_of_folders(tmp_path) != before


def test_another_answer_about_the_convention_is_judged_again(job, judged, monkeypatch):
    class Compiler(Llvmlite):
        answer = "v0"

        def compile(self, source, path, options):
            return Compiled(self.answer)

    opening = module.Verifier.open

    def asking(self, *arguments):
        self._compile_probe("where does the first argument go?", "gfx900")
        return opening(self, *arguments)

    monkeypatch.setattr(module.Verifier, "open", asking)
    job = job._replace(toolchain=Compiler())
    assert (judged(job), judged(job)) == (ALL, set())
    Compiler.answer = "v1"
    assert judged(job) == ALL


@pytest.mark.parametrize("verdict", [{"verdict": "error"}, {"verdict": "skipped", "reason": "took more than 60 s"}])
def test_what_may_not_recur_is_not_kept(job, judged):
    assert (judged(job), judged(job)) == (ALL, ALL)


@pytest.mark.parametrize("verdict", [{"verdict": "mismatch", "witness": "t.ll:4: mismatch"}])
def test_a_witness_is_kept_only_while_its_lines_are_right(job, judged):
    assert (judged(job), judged(job), judged(job._replace(source=f"\n{SOURCE}"))) == (ALL, set(), ALL)


def test_an_obstacle_in_one_function_does_not_stick_to_the_others(job, judged, monkeypatch, tmp_path):
    def refuse(*_):
        raise Unsupported("a directive in @apart")

    with monkeypatch.context() as patch:
        patch.setattr(module.Verifier, "open", refuse)
        other = job._replace(assembly=job.assembly.replace("v_xor_b32", "v_or_b32"))
        Session(Effort(), Cache(tmp_path / "cache"), Cores(tmp_path, 1)).verify([other])
    assert judged(job) == ALL


def test_with_no_cache_or_nowhere_to_write_all_is_judged(job, judged, tmp_path):
    (tmp_path / "file").touch()
    for folder in (None, tmp_path / "file" / "cache"):
        assert (judged(job, folder=folder), judged(job, folder=folder)) == (ALL, ALL)


@pytest.mark.parametrize("damage", [lambda data: b"", lambda data: data[:-1], lambda data: data[:9] + b"?" + data[10:]])
def test_a_damaged_entry_is_a_miss(tmp_path, damage):
    cache, key = Cache(tmp_path), digest("a")
    cache.put(key, ["a value"])
    (path,) = tmp_path.glob("*/*")
    path.write_bytes(damage(path.read_bytes()))
    assert cache.get(key) is None
    cache.put(key, ["a value"])
    assert cache.get(key) == ["a value"]


def test_an_entry_under_another_name_is_a_miss(tmp_path):
    Cache(tmp_path).put("00aa", 1)
    (tmp_path / "00/aa").rename(tmp_path / "00/bb")
    assert Cache(tmp_path).get("00bb") is None


def test_the_entries_unused_for_longest_go(tmp_path):
    cache = Cache(tmp_path, size_limit=256 * 3 * 4096)
    for age, name in enumerate("abc"):
        cache.put(f"00{name}", name)
        os.utime(tmp_path / "00" / name, (age, age))
    cache.get("00a")
    cache.put("00d", "d")
    assert [cache.get(f"00{name}") for name in "abcd"] == ["a", None, "c", "d"]


def test_writers_that_race_and_are_killed_leave_whole_entries(tmp_path):
    def write_for_ever(value):
        while True:
            cache.put("00a", [value] * 5000)

    cache = Cache(tmp_path)
    cache.put("00a", [0] * 5000)
    writers = [Worker(write_for_ever) for _ in range(2)]
    for number, writer in enumerate(writers):
        writer.send(number)
    seen = [cache.get("00a") for _ in range(100)]
    for writer in writers:
        writer.kill()
    assert all(value in ([0] * 5000, [1] * 5000) for value in [*seen, cache.get("00a")])


@pytest.mark.parametrize("count", [1, 3])
def test_work_spreads_to_idle_cores_and_keeps_its_order(tmp_path, monkeypatch, count):
    monkeypatch.setattr("wavecheck.harness.processes.WORTH_SHARING", -1)
    answers = Cores(tmp_path, count).map(lambda item: (item, os.getpid()), range(20))
    assert [item for item, _ in answers] == list(range(20))
    assert (len({pid for _, pid in answers}) > 1) == (count > 1)


@pytest.mark.parametrize("source", ["@only_data = global i32 0\n", SOURCE.replace("and i32", "nonsense i32")])
def test_ir_that_gives_nothing_to_judge_is_read_once(job, tmp_path, monkeypatch, source):
    def verify():
        return Session(Effort(), Cache(tmp_path / "cache"), Cores(tmp_path, 1)).verify([job._replace(source=source)])

    first = verify()
    monkeypatch.setattr(module, "verifier_for", lambda *_: pytest.fail("the IR is read again"))
    assert verify() == first
