"""The releases that docs/llvm-faults.md blames are the ones that go wrong, among those that are installed."""

import re
from collections import Counter
from pathlib import Path

import pytest

from wavecheck.harness.gate.baseline import read_baseline
from wavecheck.harness.toolchain import CompileOptions, LlvmFolder
from wavecheck.harness.verify.module import verify_source
from wavecheck.harness.verify.records import Effort

ROOT = Path(__file__).parents[3]
TESTS = ROOT / "test/amdgpu/llvm-faults"
PAGE = (ROOT / "docs/llvm-faults.md").read_text()
AMDGPU_PART, _, NVPTX_PART = PAGE.partition("## NVPTX")
ROW = re.compile(r"^\| `(\S+)` \| (\d+)(?:-(\d+))? \|", re.M)
FLAGS = re.compile(r"-mcpu=(\w+)(?: -mtriple=(\S+))?(?: -mattr=(\S+))?(.*) --toolchain")
ROWS = ROW.findall(AMDGPU_PART)


def test_every_fault_is_listed():
    mended = re.findall(r"^define .*@(\w+)", (TESTS / "mended.ll").read_text(), re.M)
    files = [path.name for path in TESTS.glob("*.ll") if path.name != "mended.ll"]
    assert sorted(name for name, _, _ in ROWS) == sorted(mended + files)
    nvptx = sorted(path.name for path in (ROOT / "test/ptx/llvm-faults").glob("*.ll"))
    assert sorted(name for name, _, _ in ROW.findall(NVPTX_PART)) == nvptx


def test_the_count_leaves_out_the_arguable_and_the_mended():
    count = sum(len(ROW.findall(part.partition("### Arguable")[0])) for part in (AMDGPU_PART, NVPTX_PART))
    assert f"LLVM 22 has {count} miscompiles" in PAGE


@pytest.mark.parametrize("release", [13, 16, 19, 22])
def test_the_releases_are_right(release):
    folder = Path(f"/usr/lib/llvm-{release}/bin")
    if not (folder / "llc").exists():
        pytest.skip(f"REQUIRES: llc of LLVM {release}")
    for name, first, last in ROWS:
        source = (TESTS / (name if name.endswith(".ll") else "mended.ll")).read_text()
        mcpu, triple, mattr, flags = FLAGS.search(source).groups("")
        blamed = re.search(r"mismatch in @(\w+)", source) or re.search(r"define .* @(\w+)", source)
        function = blamed[1] if name.endswith(".ll") else name
        options = CompileOptions(triple or "amdgcn-amd-amdhsa", mcpu, mattr, tuple(flags.split()))
        (record,) = verify_source(source, name, LlvmFolder(str(folder)), options, Effort([function], explain=False))
        assert (record.verdict == "mismatch") == (int(first) <= release <= int(last or first)), name


def test_each_known_mismatch_has_a_listed_cause():
    lines = (ROOT / "baselines/causes.tsv").read_text().splitlines()
    rows = [line.split("\t") for line in lines if not line.startswith("#")]
    assert {fault for _, fault, *_ in rows} <= {name for name, _, _ in ROW.findall(PAGE)}
    explained, known = Counter(), Counter()
    for test, _, count, *_ in rows:
        explained[f"tests :: llvm/test/CodeGen/{test}"] += int(count)
    for path in (ROOT / "baselines").glob("*.json"):
        for test, compilations in read_baseline(str(path))["functions"].items():
            known[test] = sum(map(len, compilations.values()))
    assert known
    assert +explained == known
