"""Copies an engine by pickling it, which is several times faster than `deepcopy`.

The bytes never leave the checkpoint. Values that cannot change are not pickled: all copies share them.
"""

import io
import pickle
from collections.abc import Callable
from dataclasses import fields
from operator import attrgetter
from typing import Any, Generic, TypeVar, cast

from cachetools import Cache
from msgspec import Struct

from gangsched.engine.gangs.order import Turn
from gangsched.engine.state.assigned_pods import AssignedPod, Level
from gangsched.engine.state.demand import Demand
from gangsched.engine.state.gang import Gang, History
from gangsched.engine.state.gang_records import (
    Age,
    Evicted,
    EvictionBackOff,
    Outlook,
    ReleaseBackOff,
    Run,
    Spec,
    Timing,
)
from gangsched.model.devices import DeviceId
from gangsched.model.groups import GangKey
from gangsched.model.usage import Payer

T = TypeVar("T")

_IMMUTABLE = (
    Struct,
    GangKey,
    Spec,
    Demand,
    DeviceId,
    Age,
    Evicted,
    EvictionBackOff,
    Outlook,
    ReleaseBackOff,
    Run,
    Timing,
    Level,
    Payer,
    Turn,
)
_ARGUMENTS: dict[type, Callable[[Any], tuple[Any, ...]]] = {
    kind: attrgetter(*(each.name for each in fields(kind) if each.init)) for kind in (AssignedPod, Gang, History)
}
"""The most numerous records are rebuilt by their constructors, which is faster. So none may lead back to itself."""


class PickledCheckpoint(Generic[T]):
    def __init__(self, engine: T) -> None:
        self._shared: list[object] = []
        buffer = io.BytesIO()
        _Saver(buffer, self._shared).dump(engine)
        self._saved = buffer.getvalue()

    def fork(self) -> T:
        shared = self._shared

        class Loader(pickle.Unpickler):
            def find_class(self, module: str, name: str) -> Any:
                found = super().find_class(module, name)
                return shared.__getitem__ if found is _Shared else found

        return cast(T, Loader(io.BytesIO(self._saved)).load())


class _Shared:
    """Marks a shared value in the pickle. The usual way, `persistent_id`, costs a call for every string and number."""


class _Saver(pickle.Pickler):
    def __init__(self, buffer: io.BytesIO, shared: list[object]) -> None:
        super().__init__(buffer, pickle.HIGHEST_PROTOCOL)
        self._shared = shared
        self._is_immutable: dict[type, bool] = {}

    def reducer_override(self, value: object) -> Any:
        if (kind := type(value)) not in self._is_immutable:
            self._is_immutable[kind] = issubclass(kind, _IMMUTABLE)
        if self._is_immutable[kind]:
            self._shared.append(value)
            return _Shared, (len(self._shared) - 1,)
        if arguments := _ARGUMENTS.get(kind):
            return kind, arguments(value)
        if isinstance(value, Cache):
            return type(value), (value.maxsize,)  # A copy starts with empty caches.
        return NotImplemented
