"""Runs every `console` block of the manual, and compares what it prints. `...` stands for any text."""

import os
import re
import shutil
import subprocess
import sys
from importlib.util import find_spec
from pathlib import Path

import pytest
from markdown_it import MarkdownIt

ROOT = Path(__file__).parents[3]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def blocks(page):
    return [token for token in MarkdownIt().parse(page.read_text()) if token.type == "fence"]


def commands(block):
    """(command, expected output) pairs. A backslash continues a command."""
    return re.findall(r"^\$ ((?:.*\\\n)*.*)\n((?:(?!\$ ).*\n)*)", block.content, re.M)


def matches(expected, output):
    pattern = r"\s*.*?\s*".join(r"\s+".join(map(re.escape, part.split())) for part in expected.split("..."))
    return re.fullmatch(pattern, output.strip(), re.S)


@pytest.mark.parametrize(
    "page",
    [page for page in PAGES if any(block.info in ("console", "python") for block in blocks(page))],
    ids=lambda page: page.name,
)
def test_examples(page, tmp_path):
    if "import triton" in page.read_text() and not find_spec("triton"):
        pytest.skip("Triton is not installed")
    for folder in ("examples", "test"):
        shutil.copytree(ROOT / folder, tmp_path / folder, ignore=shutil.ignore_patterns("unit"))
    shutil.copy(ROOT / "lit.cfg.py", tmp_path)
    environment = {**os.environ, "PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"}

    def run(*command):
        done = subprocess.run(
            command, cwd=tmp_path, env=environment, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True
        )
        assert done.returncode == 0, f"{command[-1]}\n{done.stdout}"
        return done.stdout

    program = ""
    for block in blocks(page):
        if title := re.search(r'title="(.+)"', block.info):
            (tmp_path / title[1]).write_text(block.content)
        elif block.info == "python":
            program += block.content
        elif block.info == "console":
            for command, expected in commands(block):
                output = run("bash", "-c", command)
                assert matches(expected, output), f"$ {command}\n{output}"
    if program:
        run(sys.executable, "-c", program)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    targets = re.findall(r"\]\(([\w./-]+)(?:#[\w-]+)?\)", page.read_text())
    assert [target for target in targets if not (page.parent / target).exists()] == []
