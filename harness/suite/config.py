"""Setting up a lit configuration, and choosing one for paths that have none."""

import atexit
import os
import platform
import shlex
import shutil
import sys
import tempfile
from collections.abc import Sequence
from functools import cache
from pathlib import Path
from typing import Any

from lit.formats import ShTest
from lit.util import usable_core_count

from wavecheck.backends.cache import default_folder
from wavecheck.backends.errors import InputError, Place, Refusal
from wavecheck.harness.fingerprints import own_code
from wavecheck.harness.suite.format import Mode, WavecheckTest
from wavecheck.harness.suite.toolbox import Toolbox
from wavecheck.harness.suite.verification import VerifySettings
from wavecheck.harness.toolchain import find_toolchain
from wavecheck.harness.verify.records import Effort

SUFFIXES = {".ll", ".mir", ".s", ".sp3", ".ptx", ".ptxplus", ".test"}
EXCLUDES = {"Inputs", "build", "venv", ".venv", ".tox", "node_modules", "site-packages"}
VERIFYING = {"verify", "strict", "prove"}  # the parameters that ask for it
_SITE_CONFIGS = ("lit.site.cfg.py", "lit.site.cfg")
_CONFIGS = ("lit.cfg.py", "lit.cfg")


def configure(config: Any, lit_config: Any) -> None:
    """Make a lit suite run under wavecheck. What the suite has already set, or sets later, stands."""
    params = lit_config.params
    try:
        toolbox, folder = _toolbox(params.get("toolchain", "builtin"), params.get("filecheck", "builtin"))
    except Refusal as refusal:
        lit_config.fatal(refusal.message)
    verify = not VERIFYING.isdisjoint(params)
    mode = Mode(params.get("shell") != "lit", verify, "strict" in params, guess_tests=not config.suffixes)
    cores = int(params.get("cores", usable_core_count()))
    kept_in = None if "no-cache" in params else default_folder()
    settings = VerifySettings(_lock_folder(), cores, kept_in, Effort(prove="prove" in params))
    if verify:
        own_code()  # once, and not in each worker
    config.test_format = WavecheckTest(toolbox, mode, settings)
    if config.name == "<unnamed>":
        config.name = "tests"
    config.suffixes = config.suffixes or set(SUFFIXES)
    config.excludes = {*config.excludes, *EXCLUDES}
    if config.test_exec_root is None:
        kept = params.get("output")
        config.test_exec_root = os.path.abspath(kept) if kept else str(_scratch_folder())
    config.available_features |= {*toolbox.features, "shell", f"system-{platform.system().lower()}"}
    config.targets = getattr(config, "targets", toolbox.toolchain.targets)  # LLVM's lit.local.cfg files read it
    config.substitutions += [("%{toolchain}", toolbox.toolchain.name), ("%python", shlex.quote(sys.executable))]
    config.environment["PATH"] = os.pathsep.join((str(folder), config.environment["PATH"]))
    for environment in (config.environment, os.environ):
        environment.setdefault("OPENBLAS_NUM_THREADS", "1")  # NumPy's threads would be lost in a fork
    for name in os.environ.keys() & {"PYTHONPATH", "XDG_CACHE_HOME"}:
        config.environment.setdefault(name, os.environ[name])


def adopt(config: Any, lit_config: Any, root: str, own_config: str | None) -> None:
    """Configure the suite at `root`: by its own file if it has one, and then for wavecheck unless that did."""
    if own_config:
        config.load_from_path(own_config, lit_config)
    config.test_source_root = config.test_source_root or root
    if config.test_format is None or type(config.test_format) is ShTest:
        configure(config, lit_config)


def suite_paths(paths: Sequence[str]) -> list[str]:
    """The paths to give lit, which finds tests only below a configuration file.

    Each lies in a temporary folder whose configuration points at the real one, as in an out-of-tree build.
    """
    absolute = [Path(os.path.abspath(path)) for path in paths]
    configs = [_own_config(path) for path in absolute]
    for name, path, config in zip(paths, absolute, configs, strict=True):
        if not path.exists() and not (config and config.name in _SITE_CONFIGS):
            raise InputError("no such file or folder", Place(name))
    bare_root = _bare_root([path for path, config in zip(absolute, configs, strict=True) if config is None])
    roots = [config.parent if config else bare_root for config in configs]
    return [
        str(_stand_in_suite(root, config) / path.relative_to(root))
        for path, root, config in zip(absolute, roots, configs, strict=True)
    ]


def _own_config(path: Path) -> Path | None:
    for folder in (path, *path.parents):
        for name in (*_SITE_CONFIGS, *_CONFIGS):
            if (folder / name).is_file():
                needs_a_build = name in _CONFIGS and any(folder.glob("lit.site.cfg*.in"))
                return None if needs_a_build else folder / name
    return None


def _bare_root(paths: list[Path]) -> Path:
    """Tests are named from here, so that a name does not depend on which others are run with it."""
    if all(path.is_relative_to(Path.cwd()) for path in paths):
        return Path.cwd()
    return Path(os.path.commonpath([path if path.is_dir() else path.parent for path in paths]))


@cache
def _stand_in_suite(root: Path, own_config: Path | None) -> Path:
    folder = _scratch_folder()
    arguments = f"{str(root)!a}, {own_config and str(own_config)!a}"
    (folder / "lit.cfg.py").write_text(f"from {__name__} import adopt\nadopt(config, lit_config, {arguments})\n")
    return folder


@cache
def _toolbox(toolchain: str, filecheck: str) -> tuple[Toolbox, Path]:
    toolbox, folder = Toolbox(find_toolchain(toolchain), filecheck), _scratch_folder()
    toolbox.install(folder)
    return toolbox, folder


@cache
def _lock_folder() -> Path:
    return _scratch_folder()


def _scratch_folder() -> Path:
    folder = tempfile.mkdtemp(prefix="wavecheck-")
    atexit.register(shutil.rmtree, folder, ignore_errors=True)
    return Path(folder)
