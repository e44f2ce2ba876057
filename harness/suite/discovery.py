"""Finding tests as lit does, for programs other than lit."""

import os
from collections.abc import Mapping
from typing import Any

import lit.discovery
from lit.LitConfig import LitConfig
from lit.Test import Test

from wavecheck.harness.suite.config import suite_paths


class Finder:
    def __init__(self, params: Mapping[str, str]) -> None:
        self.lit_config = LitConfig(
            progname="wavecheck",
            path=[],
            diagnostic_level="warning",
            useValgrind=False,
            valgrindLeakCheck=False,
            valgrindArgs=[],
            noExecute=False,
            debug=False,
            isWindows=False,
            order="lexical",
            params=params,
        )
        self._suites: dict[Any, Any] = {}
        self._local_configs: dict[Any, Any] = {}

    def tests_at(self, path: str) -> list[Any]:
        """lit's tests in a file or a folder, in order of name."""
        (located,) = suite_paths([path])
        _, tests = lit.discovery.getTests(located, self.lit_config, self._suites, self._local_configs)
        return sorted(tests, key=lambda test: test.path_in_suite)

    def named_by(self, path: str) -> list[Any]:
        """The tests in a folder, or a file as a test, whatever its suffix."""
        if not os.path.isfile(path):
            return self.tests_at(path)
        (located,) = suite_paths([path])
        suite, inner_path = lit.discovery.getTestSuite(located, self.lit_config, self._suites)
        config = lit.discovery.getLocalConfig(suite, inner_path[:-1], self.lit_config, self._local_configs)
        return [Test(suite, inner_path, config)]


def run_afresh(test: Any) -> Any:
    """The result of a test, in this process, with XFAIL applied. One of lit's Tests holds one result only."""
    fresh = Test(test.suite, test.path_in_suite, test.config)
    fresh.setResult(test.config.test_format.execute(fresh, Finder({}).lit_config))
    return fresh.result
