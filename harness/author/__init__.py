"""Tools for those who write CHECK lines: `update` writes them, `lint` finds broken ones, `audit` measures them."""
