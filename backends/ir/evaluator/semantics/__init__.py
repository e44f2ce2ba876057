"""What each instruction and intrinsic means. Importing one of these modules adds its entries to `frame.OPERATIONS`."""

import pkgutil
from functools import cache
from importlib import import_module


@cache
def register_all() -> None:
    for module in pkgutil.walk_packages(__path__, f"{__name__}."):
        import_module(module.name)
