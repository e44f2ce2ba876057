# ruff: noqa: F821  (lit defines config and lit_config)
from wavecheck.harness.suite import configure

config.name = "wavecheck"
config.excludes = {"unit", "backends", "harness", "scripts"}
configure(config, lit_config)
