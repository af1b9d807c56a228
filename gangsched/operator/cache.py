"""The cache of the cluster: every watch, and the objects that it has seen. A standby fills it without an engine."""

import asyncio
from collections.abc import Callable, Iterator
from contextlib import suppress
from importlib import import_module

from gangsched.client.api import Api
from gangsched.client.crd_watch import CrdWatch
from gangsched.client.fast_import import as_if_missing
from gangsched.client.watch import Sink, Watch
from gangsched.manifests.provisioning import REQUESTS, TEMPLATES
from gangsched.manifests.resources import PODS, RESOURCES, CustomResource
from gangsched.model.facts import Fact
from gangsched.model.pods import Pod
from gangsched.model.policy import Policy
from gangsched.model.provisioning import ProvisioningServed
from gangsched.operator.custom_resources import CustomResourceCache
from gangsched.operator.device_cache import DeviceCache
from gangsched.operator.workload_cache import KindCache, WorkloadCache
from gangsched.operator.write_guard import WriteGuard

_OBJECTS_BETWEEN_YIELDS = 1000
_KOPF_AT_THE_LATEST = 1.0
_TIME_TO_REPLAY = 0.02
_BACKLOG = 100


class ClusterCache:
    def __init__(self, api: Api, guard: WriteGuard, policy: Policy) -> None:
        self._api, self._scheduler_names = api, policy.scheduler_names
        self._sink: Sink | None = None
        self._watches = {resource: Watch(api, guard, resource, self) for resource in RESOURCES}
        self.custom_resources = CustomResourceCache(api, guard, self)
        self.workloads = WorkloadCache(api, guard, self)
        self._devices = DeviceCache(api, guard, self)
        self.kopf_due = asyncio.Event()
        """kopf and the watches take long to start, so a backlog's first binds go by the first lists alone."""
        self.requests: KindCache | None = None
        if policy.provisioning_class:
            self._watches[TEMPLATES] = Watch(api, guard, TEMPLATES, self)
            self.requests = KindCache(api, guard, self, REQUESTS, ProvisioningServed(), set())

    def start(
        self, tasks: asyncio.TaskGroup, served: list[CustomResource], reclaim_signals: Callable[[], None]
    ) -> None:
        self._api.may_watch.clear()
        self._watches[PODS].may_open = asyncio.Event()
        tasks.create_task(self._open_watches_in_turn())
        for watch in self._watches.values():
            tasks.create_task(watch.run())
        for custom in served:
            self.custom_resources.expect(custom)
            tasks.create_task(self.custom_resources.load(custom))
        self.workloads.start(tasks)
        tasks.create_task(self._devices.run())
        if self.requests:
            tasks.create_task(self.requests.run())
        tasks.create_task(self._run_kopf(reclaim_signals))
        tasks.create_task(self.custom_resources.drop_removed_kinds())
        tasks.create_task(self.custom_resources.find_overlooked_kinds())
        tasks.create_task(CrdWatch(self._api, self._note_crd).run())

    def put(self, fact: Fact) -> None:
        if self._sink:
            self._sink.put(fact)
        if isinstance(fact, Pod):
            is_waiting = self._waits(fact)
            self._devices.note_pod(fact, is_waiting)
            if is_waiting and self.workloads.forbidden:
                self.workloads.check_permissions_soon()

    def remove(self, fact: Fact) -> None:
        if self._sink:
            self._sink.remove(fact)
        if isinstance(fact, Pod):
            self._devices.note_pod(fact, is_waiting=False)

    async def until_watching_or_needed(self) -> None:
        """Wait for the watches, unless a backlog of pods waits for us.

        Gangs that arrive before the watches are open are all seen in one instant, and so lose their order of age.
        """
        pods = (each for each in self._watches[PODS].facts() if isinstance(each, Pod))
        if sum(map(self._waits, pods)) < _BACKLOG:
            self.kopf_due.set()
            await self._watches[PODS].may_open.wait()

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
        """Wait until the binds and allocations that a former leader made have been seen."""
        await asyncio.gather(self._watches[PODS].catch_up(), self._devices.catch_up())

    def latest_pod(self, pod: Pod) -> Pod | None:
        latest = self._watches[PODS].latest(pod.namespace, pod.name, pod.uid)
        return latest[0] if latest and isinstance(latest[0], Pod) else None

    def pod_version(self, pod: Pod) -> str:
        """The resource version of `latest_pod`, or else an empty one."""
        latest = self._watches[PODS].latest(pod.namespace, pod.name, pod.uid)
        return latest[1] if latest else ""

    async def _open_watches_in_turn(self) -> None:
        """Pods come last, or a new one could be seen well before the queue or the storage that it came after."""
        with suppress(TimeoutError):
            await asyncio.wait_for(self.custom_resources.all_watched.wait(), 2 * _KOPF_AT_THE_LATEST)
        self._api.may_watch.set()
        with suppress(TimeoutError):
            async with asyncio.timeout(_KOPF_AT_THE_LATEST):
                others = (watch for kind, watch in self._watches.items() if kind is not PODS)
                for watch in (*others, *self.workloads.watches()):
                    await watch.has_opened.wait()
        await asyncio.sleep(_TIME_TO_REPLAY)
        self._watches[PODS].may_open.set()

    async def _run_kopf(self, reclaim_signals: Callable[[], None]) -> None:
        with suppress(TimeoutError):
            await asyncio.wait_for(self.kopf_due.wait(), _KOPF_AT_THE_LATEST)
        with as_if_missing("kubernetes_asyncio"):
            await asyncio.to_thread(import_module, "kopf")
        from gangsched.operator.kopf_operator import run_kopf

        await run_kopf(self._api, self.custom_resources, reclaim_signals)

    def _waits(self, pod: Pod) -> bool:
        return pod.node is None and pod.traits.scheduler in self._scheduler_names

    def _note_crd(self, name: str) -> None:
        self.workloads.note_crd(name)
        if self.requests and name == self.requests.crd:
            self.requests.note_crd()
        self.custom_resources.note_crd(name)

    def _facts(self) -> Iterator[Fact]:
        yield from self.workloads.facts()
        yield from self._devices.facts()
        yield from self.requests.facts() if self.requests else ()
        for watch in self._watches.values():
            yield from watch.facts()
        yield from self.custom_resources.facts()
