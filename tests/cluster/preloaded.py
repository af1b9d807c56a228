"""Imports what `gangsched run` does, in the same way, for `forked.py`."""

import gc
import os
from importlib import import_module

from gangsched.client.fast_import import as_if_missing

gc.disable()
os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
with as_if_missing("kubernetes_asyncio"):
    for name in ("cli.main", "operator.scheduler", "operator.logs", "operator.leadership", "operator.kopf_operator"):
        import_module(f"gangsched.{name}")
import_module("uvloop")
