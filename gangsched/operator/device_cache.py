"""Watches the kinds of Dynamic Resource Allocation. Until a DeviceClass exists, that is the only kind watched.

The classes are passed on only while all the other kinds are listed and watched. Without the claims, taken devices would
look free. If classes are not served, that is asked about again after an outage, as in an upgrade, and while pods have
claims. A missing permission is also asked about when a pod comes to be scheduled.
"""

import asyncio
from collections.abc import Iterator
from dataclasses import replace

import structlog

from gangsched.client.api import Api
from gangsched.client.watch import Sink, Watch
from gangsched.manifests.resources import DEVICE_CLAIMS, DEVICE_CLASSES, DEVICE_RESOURCES, Resource
from gangsched.model.facts import Fact
from gangsched.model.pods import Pod
from gangsched.operator.optional_kinds import is_served, watch_until_refused
from gangsched.operator.permissions import ADVICE, Permission, denied
from gangsched.operator.write_guard import LEASE, WriteGuard

log = structlog.get_logger()

_LOADING = "devices"
"""It blocks writes from the first class until all other kinds are listed."""
_LONGEST_PAUSE = 60
_GROUP = DEVICE_CLASSES.group
_WRITES = {
    "pods with claims cannot start": [
        *(Permission(verb, _GROUP, "resourceclaims") for verb in ("get", "patch", "update")),
        *(
            Permission(verb, _GROUP, f"resourceclaims/{part}")
            for part in ("status", "binding")
            for verb in ("patch", "update")
        ),
    ],
    "devices cannot meet plain requests for extended resources": [
        *(Permission(verb, _GROUP, "resourceclaims") for verb in ("create", "delete")),
    ],
}


class _Lost(Exception):
    def __init__(self, resource: Resource, is_forbidden: bool) -> None:
        self.resource, self.is_forbidden = resource, is_forbidden


class DeviceCache:
    def __init__(self, api: Api, guard: WriteGuard, sink: Sink) -> None:
        self._api, self._guard, self._sink = api, guard, sink
        self._classes = Watch(api, guard, DEVICE_CLASSES, self, is_optional=True)
        self._others: dict[str, Watch] = {}
        self._unlisted = {each.kind for each in DEVICE_RESOURCES}
        """Classes are passed on only while this is empty."""
        self._has_class, self._is_loaded, self._try_again = asyncio.Event(), asyncio.Event(), asyncio.Event()
        self._lost: _Lost | None = None
        self._claimants: set[str] = set()
        """The UIDs of the waiting pods that have claims."""

    def facts(self) -> Iterator[Fact]:
        """Yield each object in its latest version, so the caller may await between two of them."""
        for watch in list(self._others.values()):
            yield from watch.facts()
        yield from (each for each in self._classes.facts() if not self._unlisted)

    def put(self, fact: Fact) -> None:
        """Take a class from its watch."""
        if self._unlisted:
            self._guard.block(_LOADING)
            self._has_class.set()
        else:
            self._sink.put(fact)

    def remove(self, fact: Fact) -> None:
        if not self._unlisted:
            self._sink.remove(fact)

    def note_pod(self, pod: Pod, is_waiting: bool) -> None:
        if is_waiting and pod.claims:
            self._claimants.add(pod.uid)
        elif self._claimants:
            self._claimants.discard(pod.uid)
        if is_waiting and self._lost and (pod.claims or self._lost.is_forbidden):
            self._try_again.set()

    async def catch_up(self) -> None:
        """Wait until the allocations that a former leader made have been seen."""
        if watch := self._others.get(DEVICE_CLAIMS.kind):
            await watch.catch_up()

    async def run(self) -> None:
        while True:
            lost = await self._watch_until_lost()
            self._end()
            if lost.resource.older_versions and not lost.is_forbidden:  # An upgrade has moved it to another version.
                self._watch_classes_anew()
                await asyncio.sleep(1)
                continue
            if lost.is_forbidden:
                plurals = ", ".join(each.plural for each in (DEVICE_CLASSES, *DEVICE_RESOURCES))
                log.warning(
                    "may not watch devices; pods that need them wait",
                    kind=lost.resource.kind,
                    add_rule=f"{{apiGroups: [{_GROUP}], resources: [{plurals}], verbs: [list, watch]}}",
                    advice=ADVICE,
                )
            self._lost = lost
            await self._until_available(lost)
            self._lost = None
            self._watch_classes_anew()

    def _watch_classes_anew(self) -> None:
        self._classes = Watch(self._api, self._guard, DEVICE_CLASSES, self, is_optional=True)

    async def _watch_until_lost(self) -> _Lost:
        try:
            async with asyncio.TaskGroup() as tasks:
                tasks.create_task(self._watch_classes())
                await self._has_class.wait()
                for resource in DEVICE_RESOURCES:
                    tasks.create_task(self._watch_other(resource))
                await self._is_loaded.wait()
                log.info("watching devices")
                for effect, needed in _WRITES.items():
                    if missing := [str(each) for each in await denied(self._api, needed)]:
                        log.warning("permissions are missing", missing=missing, effect=effect, advice=ADVICE)
        except* _Lost as group:
            lost = group.exceptions[0]
        assert isinstance(lost, _Lost)
        return lost

    async def _watch_classes(self) -> None:
        raise _Lost(DEVICE_CLASSES, await watch_until_refused(self._api, self._classes, lambda: None))

    async def _watch_other(self, resource: Resource) -> None:
        """A kind with several versions is not yet served by every cluster that has classes."""
        served: Resource | None = resource
        while resource.older_versions and not (served := await self._in_served_version(resource)):
            self._note_list(resource)
            await self._until_outage_ends()
        assert served
        watch = self._others[resource.kind] = Watch(self._api, self._guard, served, self._sink, is_optional=True)
        is_forbidden = await watch_until_refused(self._api, watch, lambda: self._note_list(resource))
        raise _Lost(served, is_forbidden)

    async def _in_served_version(self, resource: Resource) -> Resource | None:
        for version in (resource.api_version, *resource.older_versions):
            if await is_served(self._api, candidate := replace(resource, api_version=version)):
                return candidate
        return None

    def _note_list(self, resource: Resource) -> None:
        self._unlisted.discard(resource.kind)
        if not self._unlisted and not self._is_loaded.is_set():
            self._is_loaded.set()
            for each in self._classes.facts():
                self._sink.put(each)
            self._guard.unblock(_LOADING)

    def _end(self) -> None:
        """The classes go first."""
        for watch in (self._classes, *self._others.values()):
            watch.close()
        self._others, self._unlisted = {}, {each.kind for each in DEVICE_RESOURCES}
        self._has_class.clear()
        self._is_loaded.clear()
        self._guard.unblock(_LOADING)

    async def _until_available(self, lost: _Lost) -> None:
        """A watch blocks writes until it has listed, so none is begun that is sure to be refused."""

        async def try_after_outages() -> None:
            while True:
                await self._until_outage_ends()
                self._try_again.set()

        needs, pause = [Permission(verb, _GROUP, lost.resource.plural) for verb in ("list", "watch")], 1
        async with asyncio.TaskGroup() as tasks:
            outages = tasks.create_task(try_after_outages())
            while True:
                if not self._claimants:
                    await self._try_again.wait()
                self._try_again.clear()
                await asyncio.sleep(pause)
                pause = min(2 * pause, _LONGEST_PAUSE)
                if await is_served(self._api, DEVICE_CLASSES) and not (
                    lost.is_forbidden and await denied(self._api, needs)
                ):
                    break
            outages.cancel()

    async def _until_outage_ends(self) -> None:
        await self._guard.until(lambda blockers: blockers <= {LEASE})
        await self._guard.until(lambda blockers: blockers - {LEASE})
        await self._guard.until(lambda blockers: blockers <= {LEASE})
