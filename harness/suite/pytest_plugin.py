"""Collects lit tests under pytest. It is off unless asked for: `pytest -p wavecheck.harness.suite.pytest_plugin`."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

import pytest
from lit import Test

from wavecheck.harness.suite.discovery import Finder, run_afresh

_FINDER = pytest.StashKey[Finder]()


def pytest_addoption(parser: pytest.Parser) -> None:
    summary = "a lit parameter, such as toolchain=llvmlite, filecheck=pypi or verify"
    parser.addoption("--lit-param", action="append", default=[], metavar="NAME[=VALUE]", help=summary)


def pytest_configure(config: pytest.Config) -> None:
    settings = (setting.partition("=") for setting in config.getoption("lit_param"))
    config.stash[_FINDER] = Finder({name: value for name, _, value in settings})
    config.addinivalue_line("markers", "lit: a lit test")


def pytest_collect_file(file_path: Path, parent: pytest.Collector) -> pytest.Collector | None:
    if file_path.suffix == ".py":
        return None
    for test in parent.config.stash[_FINDER].tests_at(str(file_path)):
        if test.config.excludes.isdisjoint(test.path_in_suite) and "Output" not in test.path_in_suite:
            return LitFile.from_parent(parent, path=file_path, test=test)
    return None


class LitFile(pytest.File):
    def __init__(self, *, test: Any, **options: Any) -> None:
        super().__init__(**options)
        self.test = test

    def collect(self) -> Iterator[pytest.Item]:
        yield LitItem.from_parent(self, name="lit", test=self.test)


class LitItem(pytest.Item):
    def __init__(self, *, test: Any, **options: Any) -> None:
        super().__init__(**options)
        self.test = test
        self.add_marker("lit")

    def runtest(self) -> None:
        result = run_afresh(self.test)
        code, output = result.code, result.output
        if code is Test.UNSUPPORTED:
            pytest.skip(output.partition("\n")[0])
        if code is Test.XFAIL:
            pytest.xfail("XFAIL")
        if code.isFailure:
            pytest.fail(f"{code.name}: {self.test.getFullName()}\n{output}", pytrace=False)

    def reportinfo(self) -> tuple[Path, int, str]:
        return self.path, 0, self.test.getFullName()
