"""Observes a cluster, once or as it changes, under the user's own credentials. It only reads."""

import asyncio
import time
from collections.abc import AsyncGenerator, Callable, Iterable
from contextlib import suppress
from typing import Any, TypeVar

import aiohttp
import msgspec

from gangsched.client.api import TRANSPORT_ERRORS, Api, Reply
from gangsched.client.heartbeats import HeartbeatPoller, read_heartbeats
from gangsched.client.idle_limit import LONGEST_SILENCE
from gangsched.client.lister import Lister, Listing, list_all
from gangsched.client.overrides import NO_OVERRIDES, Overrides
from gangsched.client.wire_format import Identity, WatchEvent, decode_event, selecting
from gangsched.manifests.observing.kinds import CLASS_KIND, DEVICE_KINDS, KINDS, Kind
from gangsched.manifests.observing.observation import UPDATES, MissingKind, Observation
from gangsched.manifests.observing.observed_objects import Capture, ObservedObject, assemble, read_object
from gangsched.model.errors import UserError
from gangsched.model.queues import GangQueue
from gangsched.model.times import format_time

T = TypeVar("T")

_REFRESH_EVERY = 10
_WATCH_SECONDS = LONGEST_SILENCE
"""A silent connection looks like a quiet cluster, so each watch is asked to end soon."""
_WATCH_TIMEOUT = aiohttp.ClientTimeout(sock_connect=5, sock_read=_WATCH_SECONDS + 5)
_RELIST_EVERY = 10
"""How often a kind that cannot be watched is listed again, in case its CRD or the user's permissions have changed."""


async def observe(
    kubeconfig: str | None,
    context: str | None,
    namespace: str | None = None,
    overrides: Overrides = NO_OVERRIDES,
    kinds: tuple[Kind, ...] = KINDS,
) -> Observation:
    """Kinds that may not be listed everywhere are listed in `namespace`, or else in that of the context."""
    return assemble(await capture(kubeconfig, context, namespace, read_object, overrides, kinds))


async def capture(
    kubeconfig: str | None,
    context: str | None,
    namespace: str | None,
    take: Callable[[Kind, Any], T],
    overrides: Overrides,
    kinds: tuple[Kind, ...] = KINDS,
) -> Capture[T]:
    async with Api(kubeconfig, context, overrides) as api:
        lister = Lister(api, namespace, take)
        captured = _gather(lister.namespace, (await list_all(lister, kinds)).values())
        captured.heartbeats = await read_heartbeats(api)
        return captured


async def group_names(
    kubeconfig: str | None, context: str | None, namespace: str | None, overrides: Overrides
) -> set[str]:
    async with Api(kubeconfig, context, overrides) as api:
        lister = Lister(api, namespace, lambda kind, manifest: None)
        listings = await list_all(lister, tuple(kind for kind in KINDS if kind.name == "PodGroup"))
        return {name for each in listings.values() for where, name in each.objects if where == lister.namespace}


async def queues(kubeconfig: str | None, context: str | None, overrides: Overrides) -> list[GangQueue]:
    async with Api(kubeconfig, context, overrides) as api:
        lister = Lister(api, None, read_object)
        listings = await list_all(lister, tuple(kind for kind in KINDS if kind.name == "GangQueue"))
        facts = assemble(_gather(lister.namespace, listings.values())).facts
        return [each for each in facts if isinstance(each, GangQueue)]


async def follow(
    kubeconfig: str | None,
    context: str | None,
    namespace: str | None = None,
    overrides: Overrides = NO_OVERRIDES,
    kinds: tuple[Kind, ...] = KINDS,
) -> AsyncGenerator[Observation, None]:
    """Yield an observation now, after each change, and every few seconds as waits grow. Only the first can fail."""
    async with Api(kubeconfig, context, overrides) as api:
        lister, changed = Lister(api, namespace, read_object), asyncio.Event()
        listings = await list_all(lister, kinds)
        watchers: dict[Kind, _KindWatcher] = {}
        tasks: list[asyncio.Task[None]] = []  # A TaskGroup must not span a yield: it would cancel the consumer.

        def watch(kind: Kind, listing: Listing[ObservedObject] | None) -> None:
            watchers[kind] = _KindWatcher(lister, kind, listing, changed)
            tasks.append(asyncio.create_task(watchers[kind].run()))
            tasks[-1].add_done_callback(lambda _: changed.set())

        heartbeats = HeartbeatPoller(api, await read_heartbeats(api), changed)
        tasks.append(asyncio.create_task(heartbeats.run()))
        for kind, listing in listings.items():
            watch(kind, listing)
        try:
            while True:
                for task in tasks:
                    if task.done():
                        task.result()
                changed.clear()
                for kind in DEVICE_KINDS if watchers[CLASS_KIND].listing.objects else ():
                    if kind not in watchers:
                        watch(kind, None)
                # The first class is shown only once the claims are, or taken devices would look free.
                is_whole = all(each.has_listed for each in watchers.values())
                shown = [each.listing for kind, each in watchers.items() if is_whole or kind is not CLASS_KIND]
                seen = assemble(_gather(lister.namespace, shown))
                seen.heartbeats = heartbeats.latest
                if stale := [each.stale for each in watchers.values() if each.stale]:
                    since, cause = min(stale)
                    seen.gaps.append(
                        MissingKind(UPDATES, f"this may be out of date since {format_time(since)}: {cause}")
                    )
                due = asyncio.get_running_loop().time() + _REFRESH_EVERY
                yield seen
                await asyncio.sleep(0)  # The watches get a turn, however eager the consumer is.
                with suppress(TimeoutError):
                    async with asyncio.timeout_at(due):
                        await changed.wait()
        finally:
            for task in tasks:
                task.cancel()
            await asyncio.wait(tasks)


def _gather(namespace: str, listings: Iterable[Listing[T]]) -> Capture[T]:
    gathered = Capture[T](time.time(), [], namespace)
    for listing in listings:
        gathered.items += listing.objects.values()
        if listing.gap:
            gathered.gaps.append(listing.gap)
    return gathered


class _KindWatcher:
    """Keeps one kind's listing up to date."""

    def __init__(
        self,
        lister: Lister[ObservedObject],
        kind: Kind,
        listing: Listing[ObservedObject] | None,
        changed: asyncio.Event,
    ):
        self._lister, self._kind, self._changed = lister, kind, changed
        self.listing, self.has_listed = listing or Listing(), listing is not None
        self.stale: tuple[float, str] | None = None
        """Since when the listing may be out of date, and why. None while it is up to date."""

    async def run(self) -> None:
        must_list = not self.has_listed
        while True:
            try:
                if must_list:
                    await self._list()
                    must_list = False
                if self.listing.path:
                    must_list = not await self._watch()
                else:
                    await asyncio.sleep(_RELIST_EVERY)
                    must_list = True
                continue
            except UserError as error:
                self._set_stale(str(error))
            except (*TRANSPORT_ERRORS, msgspec.DecodeError) as error:
                self._set_stale(str(self._lister.api.unreachable(error)))
            await asyncio.sleep(1)

    async def _list(self) -> None:
        listing = await self._lister.list(self._kind)
        if not self.has_listed or (listing.objects, listing.gap) != (self.listing.objects, self.listing.gap):
            self._changed.set()
        self.listing, self.has_listed = listing, True
        if not listing.path:
            self._set_stale(None)

    async def _watch(self) -> bool:
        """Apply the events of one watch. Returns False if the kind must be listed again."""
        api, listing = self._lister.api, self.listing
        query = f"watch=1&allowWatchBookmarks=true&resourceVersion={listing.version}&timeoutSeconds={_WATCH_SECONDS}"
        query += selecting(self._kind.selector)
        async with api.session.get(f"{api.server}{listing.path}?{query}", timeout=_WATCH_TIMEOUT) as response:
            if response.status != 200:
                return await self._refused(Reply(response.status, await response.read(), 0))
            self._set_stale(None)
            unfinished = b""
            async for chunk in response.content.iter_any():
                *lines, unfinished = (unfinished + chunk).split(b"\n")
                for event in map(decode_event, lines):
                    if event.type == "ERROR":
                        await asyncio.sleep(1)
                        return False
                    self._take(event)
        await asyncio.sleep(0.1)  # A server that shuts down ends each watch at once.
        return True

    async def _refused(self, reply: Reply) -> bool:
        if reply.status == 403:
            self._set_stale(f"you may not watch {self._kind.resource}, so they are listed every {_RELIST_EVERY} s")
            await asyncio.sleep(_RELIST_EVERY)
        elif reply.status in (404, 410, 504):  # The kind is gone, or our resource version has expired.
            await asyncio.sleep(1)
        else:
            raise self._lister.api.refusal(reply)
        return False

    def _take(self, event: WatchEvent) -> None:
        objects = self.listing.objects
        if event.type == "BOOKMARK":
            manifest = msgspec.json.decode(event.object, type=Identity)
        else:
            manifest = self._kind.decode(event.object)
            name = manifest.metadata.namespace, manifest.metadata.name
            if event.type == "DELETED":
                objects.pop(name, None)
                self._changed.set()
            elif objects.get(name) != (observed := read_object(self._kind, manifest)):
                objects[name] = observed
                self._changed.set()
        self.listing.version = manifest.metadata.resource_version

    def _set_stale(self, cause: str | None) -> None:
        if bool(cause) != bool(self.stale):
            self._changed.set()
        self.stale = (self.stale[0] if self.stale else time.time(), cause) if cause else None
