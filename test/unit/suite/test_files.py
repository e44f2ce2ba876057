"""What every command does with the files that it reads and writes."""

import os
import resource
import subprocess
import sys
from pathlib import Path

import pytest

from wavecheck.backends.files import write_output
from wavecheck.tools.main import main

WAVECHECK = Path(sys.executable).with_name("wavecheck")
SAXPY = (Path(__file__).parents[3] / "examples/passing/saxpy.ll").read_text()
RUN = ["run", "in.ll", "-mcpu=gfx900", "--block=4", "--arg=f32=2", "--arg=f32[4]", "--arg=f32[4]"]


@pytest.fixture(autouse=True)
def in_a_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("in.ll").write_text(SAXPY)


@pytest.mark.parametrize("name", ["in.ll", "./link", "twin"])
@pytest.mark.parametrize(
    "command",
    [
        ["llc", "-mcpu=gfx900", "in.ll", "-o={}"],
        ["llvmlite-llc", "-mcpu=gfx900", "in.ll", "-o={}"],
        ["mc", "-mcpu=gfx900", "in.ll", "-o={}"],
        ["verify", "in.ll", "-mcpu=gfx900", "--save-asm={}"],
        ["test", "other.ll", "-o{}"],
        ["test", "in.ll", "--xunit-xml-output={}"],
        [*RUN, "--save=y={}"],
    ],
    ids=lambda command: command[0],
)
def test_no_output_overwrites_an_input(command, name, capfd):
    os.symlink("in.ll", "link")
    os.link("in.ll", "twin")
    assert main([word.format(name) for word in command]) != 0
    assert "would overwrite this input" in capfd.readouterr().err
    assert Path("in.ll").read_text() == SAXPY


def test_an_open_stream_is_written_to_and_not_replaced():
    with open("log", "w+b", buffering=0) as log:
        log.write(b"before ")
        write_output(f"/dev/fd/{log.fileno()}", "output")
        log.write(b" after")
    assert Path("log").read_text() == "before output after"


def test_a_pipe_is_written_to_and_not_replaced():
    os.mkfifo("pipe")
    reader = os.open("pipe", os.O_RDONLY | os.O_NONBLOCK)
    write_output("pipe", "output")
    assert (os.read(reader, 99), Path("pipe").is_fifo()) == (b"output", True)
    os.close(reader)


def test_hard_links_stay_together():
    os.link("in.ll", "twin")
    write_output("in.ll", "new")
    assert Path("twin").read_text() == "new"


@pytest.mark.parametrize(
    ("command", "name", "text"),
    [
        ("mc", "t.s", "s_nop 0\n\ns_bogus\n"),
        ("llc", "t.ll", "; a comment\n\nbogus\n"),
        ("run", "t.s", "s_nop 0\n\nbad\n"),
    ],
)
def test_old_line_ends_and_wide_characters(command, name, text, capfd):
    Path(name).write_bytes(text.replace("\n", "\r").encode())
    main([command, name, "-mcpu=gfx900"])
    assert capfd.readouterr().err.startswith(f"{name}:3:1: error:")
    Path(name).write_text(text, encoding="utf-16")
    main([command, name, "-mcpu=gfx900"])
    assert capfd.readouterr().err == f"{name}: error: the file is UTF-16: save it as UTF-8\n"


@pytest.mark.skipif(sys.platform != "linux", reason="REQUIRES: a limit on memory that holds")
def test_running_out_of_memory_is_no_internal_error():
    def limit():
        resource.setrlimit(resource.RLIMIT_AS, (2 << 30, 2 << 30))

    done = subprocess.run([WAVECHECK, *RUN[:-1], "--arg=f32[900000000]"], capture_output=True, preexec_fn=limit)
    assert done.returncode == 2
    assert done.stderr.startswith(b"wavecheck: error: out of memory")
