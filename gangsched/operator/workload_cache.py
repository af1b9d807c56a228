"""Watches each kind of workload for as long as it is installed and we may list and watch it.

Nothing polls for a kind that is not watched. It is tried again when its CRD changes. We may not watch the roles that
would grant a missing permission, so that is asked about again when a pod comes to be scheduled.
"""

import asyncio
from collections.abc import Iterator

import structlog

from gangsched.client.api import Api
from gangsched.client.watch import Sink, Watch
from gangsched.manifests.resources import Resource
from gangsched.manifests.workloads import KINDS, WorkloadKind, kind_of
from gangsched.model.facts import Fact
from gangsched.model.provisioning import ProvisioningServed
from gangsched.model.workloads import WatchedKind, Workload
from gangsched.operator.optional_kinds import is_served, watch_until_refused
from gangsched.operator.permissions import Permission, denied
from gangsched.operator.write_guard import WriteGuard

log = structlog.get_logger()

_TIME_TO_SERVE = 2
"""A kind may be served only a moment after the last change to its CRD."""
_LONGEST_PAUSE = 60
"""The pause between two checks of missing permissions doubles up to this."""


class WorkloadCache:
    def __init__(self, api: Api, guard: WriteGuard, sink: Sink) -> None:
        self.forbidden: set[str] = set()
        """The names of the kinds that are installed, but that we may not list or watch."""
        self._kinds = {
            kind.name: KindCache(api, guard, sink, kind, WatchedKind(kind.name), self.forbidden) for kind in KINDS
        }
        self._by_crd = {self._kinds[each.name].crd: self._kinds[each.name] for each in KINDS if not each.is_built_in}
        self._check_due = asyncio.Event()

    def start(self, tasks: asyncio.TaskGroup) -> None:
        for each in self._kinds.values():
            tasks.create_task(each.run())
        tasks.create_task(self._check_permissions())

    def facts(self) -> Iterator[Fact]:
        """Yield each object in its latest version, so the caller may await between two of them."""
        for each in self._kinds.values():
            yield from each.facts()

    def watches(self) -> list[Watch]:
        return [each.watch for each in self._kinds.values() if each.watch and each.is_listed]

    def watched(self) -> list[WorkloadKind]:
        return [each for each in KINDS if self._kinds[each.name].is_listed]

    def latest(self, workload: Workload) -> tuple[Workload, str] | None:
        """The workload and its resource version, unless it is gone or its kind is no longer watched."""
        watch = self._kinds[kind_of(workload).name].watch
        latest = watch.latest(workload.namespace, workload.name, workload.uid) if watch else None
        return (latest[0], latest[1]) if latest and isinstance(latest[0], Workload) else None

    def note_crd(self, name: str) -> None:
        if each := self._by_crd.get(name):
            each.note_crd()

    def check_permissions_soon(self) -> None:
        self._check_due.set()

    async def _check_permissions(self) -> None:
        pause = 1
        while True:
            await self._check_due.wait()
            self._check_due.clear()
            for name in self.forbidden:
                self._kinds[name].try_again.set()
            await asyncio.sleep(pause)
            pause = min(2 * pause, _LONGEST_PAUSE)


class KindCache:
    """Watches one kind that a cluster may lack. The sink has the fact `listed` for as long as it does."""

    def __init__(
        self,
        api: Api,
        guard: WriteGuard,
        sink: Sink,
        kind: WorkloadKind | Resource,
        listed: WatchedKind | ProvisioningServed,
        forbidden: set[str],
    ) -> None:
        self._api, self._guard, self._sink, self._kind, self._forbidden = api, guard, sink, kind, forbidden
        self._listed, self._name = listed, listed.name
        self._resource = resource = kind.resource if isinstance(kind, WorkloadKind) else kind
        self._needs = [Permission(verb, resource.group, resource.plural) for verb in ("list", "watch")]
        self.crd = f"{resource.plural}.{resource.group}"
        self.watch: Watch | None = self._new_watch()
        self.is_listed = False
        self.try_again = asyncio.Event()

    def facts(self) -> Iterator[Fact]:
        yield from self.watch.facts() if self.watch else ()
        if self.is_listed:
            yield self._listed

    def note_crd(self) -> None:
        self.try_again.set()
        asyncio.get_running_loop().call_later(_TIME_TO_SERVE, self.try_again.set)

    async def run(self) -> None:
        while True:
            if self.watch:
                is_forbidden = await watch_until_refused(self._api, self.watch, self._note_list)
                self._end(self.watch)
                self._set_forbidden(is_forbidden)
            await self.try_again.wait()
            self.try_again.clear()
            # A watch blocks writes until it has listed, so none is begun that is sure to be refused.
            if not await is_served(self._api, self._resource):
                self._set_forbidden(False)
            elif await denied(self._api, self._needs):
                self._set_forbidden(True)
            else:
                self.watch = self._new_watch()

    def _new_watch(self) -> Watch:
        return Watch(self._api, self._guard, self._kind, self._sink, is_optional=True)

    def _note_list(self) -> None:
        if not self.is_listed:
            self.is_listed = True
            self._sink.put(self._listed)
            if self._name in self._forbidden:
                log.info("watching workloads again", kind=self._name)
            self._set_forbidden(False)

    def _end(self, watch: Watch) -> None:
        if self.is_listed:
            self._sink.remove(self._listed)
        self.watch, self.is_listed = None, False
        watch.close()

    def _set_forbidden(self, is_forbidden: bool) -> None:
        if not is_forbidden:
            self._forbidden.discard(self._name)
        elif self._name not in self._forbidden:
            self._forbidden.add(self._name)
            group, plural = self._resource.group, self._resource.plural
            log.warning(
                "may not watch workloads; going by what their pods show",
                kind=self._name,
                add_rule=f"{{apiGroups: [{group}], resources: [{plural}], verbs: [get, list, watch]}}",
            )
