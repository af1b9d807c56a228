"""Loads kubernetes-asyncio's OIDC client without its generated client.

The package imports some 700 models and API classes that we never call, which costs 30 MB and stalls the loop.
Its configuration needs only one class from among them.
"""

import sys
from importlib import import_module
from importlib.util import find_spec, module_from_spec

_PACKAGE = "kubernetes_asyncio"


def skip_generated_client() -> None:
    """Register the package's two heavy `__init__` modules without running them. Call this before importing it."""
    for name in (_PACKAGE, f"{_PACKAGE}.client"):
        if name not in sys.modules and (spec := find_spec(name)):
            sys.modules[name] = module_from_spec(spec)
    client = vars(sys.modules[f"{_PACKAGE}.client"])
    client.setdefault("Configuration", import_module(f"{_PACKAGE}.client.configuration").Configuration)
    client.setdefault("ApiClient", None)
