"""The lit format: what the names in RUN lines mean, and how they run. A `lit.cfg.py` needs two lines:

from wavecheck.harness.suite import configure
configure(config, lit_config)
"""

from wavecheck.harness.suite.config import configure

__all__ = ["configure"]
