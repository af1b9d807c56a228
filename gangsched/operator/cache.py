"""The cache of the cluster: every watch, and the objects that it has seen. A standby fills it without an engine."""

import asyncio
from collections.abc import Callable, Iterator

from gangsched.client.api import Api
from gangsched.client.crd_watch import CrdWatch
from gangsched.client.watch import Sink, Watch
from gangsched.manifests.provisioning import REQUESTS, TEMPLATES
from gangsched.manifests.resources import PODS, RESOURCES, CustomResource
from gangsched.model.facts import Fact
from gangsched.model.pods import Pod
from gangsched.model.policy import Policy
from gangsched.model.provisioning import ProvisioningServed
from gangsched.operator.custom_resources import CustomResourceCache
from gangsched.operator.device_cache import DeviceCache
from gangsched.operator.watch_order import WatchOrder
from gangsched.operator.workload_cache import KindCache, WorkloadCache
from gangsched.operator.write_guard import WriteGuard

_OBJECTS_BETWEEN_YIELDS = 1000


class ClusterCache:
    def __init__(self, api: Api, guard: WriteGuard, policy: Policy) -> None:
        self._api, self._scheduler_names = api, policy.scheduler_names
        self._sink: Sink | None = None
        self._watches = {resource: Watch(api, guard, resource, self) for resource in RESOURCES}
        self.custom_resources = CustomResourceCache(api, guard, self)
        self.workloads = WorkloadCache(api, guard, self)
        self._devices = DeviceCache(api, guard, self)
        self.watch_order = WatchOrder(api, self.custom_resources, self._watches[PODS])
        self.requests: KindCache | None = None
        if policy.provisioning_class:
            self._watches[TEMPLATES] = Watch(api, guard, TEMPLATES, self)
            self.requests = KindCache(api, guard, self, REQUESTS, ProvisioningServed(), set())

    def start(
        self, tasks: asyncio.TaskGroup, served: list[CustomResource], reclaim_signals: Callable[[], None]
    ) -> None:
        for kind in sorted(self._watches, key=lambda kind: kind is not PODS):  # Their list takes longest.
            tasks.create_task(self._watches[kind].run())
        for custom in served:
            self.custom_resources.expect(custom)
            tasks.create_task(self.custom_resources.load(custom))
        self.workloads.start(tasks)
        tasks.create_task(self._devices.run())
        if self.requests:
            tasks.create_task(self.requests.run())
        tasks.create_task(self.watch_order.run(self._watches_but_pods, reclaim_signals))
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

    def count_waiting_pods(self) -> int:
        return sum(self._waits(each) for each in self._watches[PODS].facts() if isinstance(each, Pod))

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

    def _watches_but_pods(self) -> list[Watch]:
        return [*(watch for kind, watch in self._watches.items() if kind is not PODS), *self.workloads.watches()]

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
