"""The engine at work on an observed cluster, with nobody to carry out its commands: every bind succeeds at once."""

import io
import pickle
from collections.abc import Callable, Iterable
from typing import Any

from cachetools import Cache
from msgspec import Struct

from gangsched.core.engine import Engine
from gangsched.core.records.decisions import Wait
from gangsched.core.records.demand import Demand
from gangsched.core.records.gang import Spec
from gangsched.core.records.state import State
from gangsched.model.commands import Bind, Evict
from gangsched.model.errors import GangFault
from gangsched.model.events import Observed, PodBound, TimePassed
from gangsched.model.facts import Fact
from gangsched.model.groups import GangKey
from gangsched.model.pods import Pod
from gangsched.model.policy import Policy
from gangsched.model.reasons import Purpose

_IMMUTABLE = (Struct, GangKey, Spec, Demand, Wait)


class DryRun:
    def __init__(self, engine: Engine) -> None:
        self.engine = engine
        self.started: dict[GangKey, dict[str, str]] = {}
        """The gangs that it has bound members of, in that order, with each member's node by name."""
        self.evictions: list[Evict] = []

    @classmethod
    def of(cls, facts: Iterable[Fact], at: float, policy: Policy) -> "DryRun":
        """As a scheduler that has just started, before it has looked at any gang."""
        engine = Engine(policy)
        engine.handle(TimePassed(at))
        for fact in sorted(facts, key=lambda fact: isinstance(fact, Pod)):  # A pod is indexed anew when its node comes.
            engine.handle(Observed(fact))
        return cls(engine)

    @property
    def state(self) -> State:
        return self.engine.state

    def review(self) -> None:
        """Bring the changed gangs up to date, and decide none."""
        self.run(until=lambda: not self.state.changed)

    def run(self, until: Callable[[], bool] = lambda: False) -> None:
        while not until():
            try:
                commands = self.engine.step()
            except GangFault:
                continue  # As in the scheduler, the gang says so and the others go on.
            if commands is None and not self._pull_status():
                return
            for command in commands or ():
                if isinstance(command, Evict):
                    self.evictions.append(command)
                elif isinstance(command, Bind):
                    for binding in command.bindings:
                        self.started.setdefault(command.gang, {})[binding.pod.name] = binding.node
                        self.engine.handle(PodBound(binding.command, binding.pod.uid))

    def finish(self) -> None:
        """Run, and bring messages and estimates up to date without the pauses that spare a live scheduler."""
        self.run()
        self._pull_status(at_once=True)
        self.run()

    def _pull_status(self, at_once: bool = False) -> bool:
        """Returns whether more work on messages is due."""
        try:
            due = self.engine.pull_status(at_once).due
        except GangFault:
            return True
        return due is not None and due <= self.state.now

    def promised(self, key: GangKey) -> dict[str, str]:
        """Where the gang's members go once its victims have left or its volumes are ready."""
        held = self.state.ledger.reservations.get(key)
        if held is None or held.purpose not in (Purpose.VICTIMS, Purpose.VOLUMES):
            return {}
        return {pod.name: node for pod, node in held.members if pod.uid in self.state.gang_of}

    def victims(self, key: GangKey) -> dict[GangKey, list[str]]:
        """The UIDs of the pods that are evicted for the gang."""
        held = self.state.ledger.reservations.get(key)
        return held.victims if held else {}


class Checkpoint:
    """An engine from which any number of rehearsals can go on, each in its own way.

    Pickling is several times faster than `deepcopy`, and the bytes never leave this object. What cannot change is
    shared with the copies.
    """

    def __init__(self, engine: Engine) -> None:
        self._shared: list[object] = []
        buffer = io.BytesIO()
        _Saver(buffer, self._shared).dump(engine)
        self._saved = buffer.getvalue()

    def resume(self) -> DryRun:
        shared = self._shared

        class Loader(pickle.Unpickler):
            def find_class(self, module: str, name: str) -> Any:
                found = super().find_class(module, name)
                return shared.__getitem__ if found is _Shared else found

        return DryRun(Loader(io.BytesIO(self._saved)).load())


class _Shared:
    """Stands for the look-up of a shared value. `persistent_id` would cost a call for every string and number."""


class _Saver(pickle.Pickler):
    def __init__(self, buffer: io.BytesIO, shared: list[object]) -> None:
        super().__init__(buffer, pickle.HIGHEST_PROTOCOL)
        self._shared = shared

    def reducer_override(self, value: object) -> Any:
        """A copy starts with empty caches."""
        if isinstance(value, _IMMUTABLE):
            self._shared.append(value)
            return _Shared, (len(self._shared) - 1,)
        return (type(value), (value.maxsize,)) if isinstance(value, Cache) else NotImplemented
