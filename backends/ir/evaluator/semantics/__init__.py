"""What each instruction and intrinsic means. Importing this package fills `frame.OPERATIONS`."""

import pkgutil
from importlib import import_module

for _module in pkgutil.walk_packages(__path__, f"{__name__}."):
    import_module(_module.name)
