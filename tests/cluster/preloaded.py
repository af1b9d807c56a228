"""Imports what `gangsched run` does, in the same way, for `forked.py`."""

import gc
import os
from importlib import import_module

from gangsched.client.fast_import import skip_generated_client

gc.disable()
os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
skip_generated_client()
for name in ("gangsched.cli.main", "uvloop", "gangsched.operator.scheduler", "gangsched.operator.logs"):
    import_module(name)
