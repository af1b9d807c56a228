"""Imports libraries without the parts that we never use, which would be a third of the scheduler's start."""

import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from importlib import import_module
from importlib.util import find_spec, module_from_spec

_PACKAGE = "kubernetes_asyncio"


def skip_generated_client() -> None:
    """Register the package's two heavy `__init__` modules without running them. Call this before importing it.

    They import some 700 models and API classes, which costs 30 MB and stalls the loop. Its OIDC client needs only one.
    """
    for name in (_PACKAGE, f"{_PACKAGE}.client"):
        if name not in sys.modules and (spec := find_spec(name)):
            sys.modules[name] = module_from_spec(spec)
    client = vars(sys.modules[f"{_PACKAGE}.client"])
    client.setdefault("Configuration", import_module(f"{_PACKAGE}.client.configuration").Configuration)
    client.setdefault("ApiClient", None)


@contextmanager
def as_if_missing(package: str) -> Iterator[None]:
    """For a library that imports this package whenever it is installed."""
    if package in sys.modules:
        yield
        return
    sys.modules[package] = None  # type: ignore[assignment]
    try:
        yield
    finally:
        del sys.modules[package]


def import_aiohttp() -> None:
    """It would load the system's authorities for its default TLS context. Every request of ours brings its own."""
    before, os.environ["SSL_CERT_FILE"] = os.environ.get("SSL_CERT_FILE"), os.devnull
    try:
        import_module("aiohttp")
    finally:
        del os.environ["SSL_CERT_FILE"]
        os.environ.update({"SSL_CERT_FILE": before} if before is not None else {})
