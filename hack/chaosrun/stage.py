"""All that a fault can lay its hands on."""

import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass

from gangsched.sandbox.api import Api
from gangsched.sandbox.control_plane import ControlPlane
from hack.chaosrun.checker.history import Span
from hack.chaosrun.recorder import Recorder
from hack.chaosrun.replicas import Replicas
from hack.chaosrun.workload import Workload

PATIENCE = 6
"""How long a fault waits for something to strike, before it counts as a miss."""


@dataclass(frozen=True)
class Stage:
    plane: ControlPlane
    api: Api
    recorder: Recorder
    replicas: Replicas
    workload: Workload

    @contextmanager
    def outage(self, recovery: float) -> Iterator[None]:
        """No timeout runs meanwhile, nor in the seconds that the leader may then take to try again."""
        start = time.time()
        yield
        self.recorder.history.outages.append(Span(start, time.time() + recovery))

    @contextmanager
    def silence(self, recovery: float) -> Iterator[None]:
        """An outage of which the leader is not told, so that it may act on an old view at first."""
        start = time.time()
        yield
        self.recorder.history.silences.append(Span(start, time.time() + recovery))
