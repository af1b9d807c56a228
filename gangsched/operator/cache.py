"""The cache of the cluster: every watch, and the objects that it has seen. A standby fills it without an engine."""

import asyncio
from collections.abc import Callable, Iterator

from gangsched.client.api import Api
from gangsched.client.watch import Sink, Watch
from gangsched.manifests.resources import JOBS, PODS, RESOURCES, CustomResource
from gangsched.model.context import Job
from gangsched.model.facts import Fact
from gangsched.operator.custom_resources import CustomResourceCache
from gangsched.operator.kopf_operator import run_kopf
from gangsched.operator.write_guard import WriteGuard

_OBJECTS_BETWEEN_YIELDS = 1000


class ClusterCache:
    def __init__(self, api: Api, guard: WriteGuard) -> None:
        self._api = api
        self._sink: Sink | None = None
        self._watches = {resource: Watch(api, guard, resource, self) for resource in RESOURCES}
        self.custom_resources = CustomResourceCache(api, guard, self)

    def start(
        self, tasks: asyncio.TaskGroup, served: list[CustomResource], reclaim_signals: Callable[[], None]
    ) -> None:
        for custom in served:
            self.custom_resources.expect(custom)
        for watch in self._watches.values():
            tasks.create_task(watch.run())
        tasks.create_task(run_kopf(self._api, self.custom_resources, reclaim_signals))
        tasks.create_task(self.custom_resources.drop_removed_kinds())

    def put(self, fact: Fact) -> None:
        if self._sink:
            self._sink.put(fact)

    def remove(self, fact: Fact) -> None:
        if self._sink:
            self._sink.remove(fact)

    async def attach(self, sink: Sink) -> None:
        """Give the sink every cached object, and every change from now on."""
        self._sink = sink
        for number, fact in enumerate(self._facts(), 1):
            sink.put(fact)
            if number % _OBJECTS_BETWEEN_YIELDS == 0:
                await asyncio.sleep(0)

    def detach(self) -> None:
        self._sink = None

    async def catch_up(self) -> None:
        """Wait until the binds that a former leader made have been seen."""
        await self._watches[PODS].catch_up()

    def is_suspended(self, job: Job) -> bool:
        latest = self._watches[JOBS].latest(job.namespace, job.name)
        return isinstance(latest, Job) and latest.uid == job.uid and latest.suspended

    def _facts(self) -> Iterator[Fact]:
        for watch in self._watches.values():
            yield from watch.facts()
        yield from self.custom_resources.facts()
