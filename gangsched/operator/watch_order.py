"""The order in which the watches open after the first lists: kopf's, then all others, and the pods' last.

Otherwise a new pod could be seen well before the queue or the storage that was created ahead of it. kopf takes long to
load, so a backlog's first binds go by the first lists alone.
"""

import asyncio
from collections.abc import Awaitable, Callable, Iterable
from contextlib import suppress
from importlib import import_module

from gangsched.client.api import Api
from gangsched.client.fast_import import as_if_missing
from gangsched.client.watch import Watch
from gangsched.operator.custom_resources import CustomResourceCache

_PATIENCE = 1.0
"""No step waits much longer for the one before it. A watch that cannot open is found stale soon after."""
_TIME_TO_REPLAY = 0.02
_BACKLOG = 100
"""With fewer waiting pods, little is gained by binding first, and those that arrive meanwhile would go unseen."""


class WatchOrder:
    def __init__(self, api: Api, custom_resources: CustomResourceCache, pods: Watch) -> None:
        self._api, self._custom_resources, self._pods = api, custom_resources, pods
        self._is_due = asyncio.Event()
        api.may_watch.clear()
        pods.may_open = asyncio.Event()

    def begin(self) -> None:
        self._is_due.set()

    async def until_open_unless_busy(self, waiting_pods: int) -> None:
        if waiting_pods < _BACKLOG:
            self.begin()
            await self._pods.may_open.wait()

    async def run(self, others: Callable[[], Iterable[Watch]], reclaim_signals: Callable[[], None]) -> None:
        await _at_most(_PATIENCE, self._is_due.wait())
        async with asyncio.TaskGroup() as tasks:
            tasks.create_task(self._run_kopf(reclaim_signals))
            await _at_most(2 * _PATIENCE, self._custom_resources.all_watched.wait())
            self._api.may_watch.set()
            await _at_most(_PATIENCE, _until_opened(others()))
            await asyncio.sleep(_TIME_TO_REPLAY)
            self._pods.may_open.set()

    async def _run_kopf(self, reclaim_signals: Callable[[], None]) -> None:
        with as_if_missing("kubernetes_asyncio"):
            await asyncio.to_thread(import_module, "kopf")
        from gangsched.operator.kopf_operator import run_kopf

        await run_kopf(self._api, self._custom_resources, reclaim_signals)


async def _until_opened(watches: Iterable[Watch]) -> None:
    for watch in watches:
        await watch.has_opened.wait()


async def _at_most(seconds: float, awaited: Awaitable[object]) -> None:
    with suppress(TimeoutError):
        await asyncio.wait_for(awaited, seconds)
