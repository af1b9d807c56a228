"""A cache of the custom resources that kopf watches for us.

kopf reports neither what was deleted while a watch was down, nor whether a watch is alive. So its requests pass
through our `middleware`, which learns both from the lists and watches that it sees.

kopf needs a millisecond for each object. So we load a kind's first list ourselves, and kopf watches from there on.
"""

import asyncio
from collections.abc import Iterator, Mapping
from contextlib import aclosing, suppress
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import aiohttp
import msgspec

from gangsched.client.api import TRANSPORT_ERRORS, Api
from gangsched.client.watch import Sink
from gangsched.client.watch_health import WatchHealth
from gangsched.client.wire_format import Identity, Page, pages
from gangsched.manifests.resources import CUSTOM_RESOURCES, CustomResource
from gangsched.model.facts import Fact
from gangsched.model.groups import Dialect
from gangsched.operator.write_guard import WriteGuard

_WATCH_PERIOD = 5
_OBJECTS_BETWEEN_YIELDS = 250
_TIME_TO_NOTICE = 3
"""For kopf to list a kind whose CRD has been installed."""


class _Stored(NamedTuple):
    fact: Fact
    version: int
    status: Mapping[str, Any]


@dataclass
class _KindCache:
    resource: CustomResource
    health: WatchHealth
    required: bool = False
    """Whether scheduling waits for this kind. It does once we know that its CRD exists and that we may read it."""
    has_status_subresource: bool = True
    objects: dict[str, _Stored] = field(default_factory=dict)
    listed: set[str] | None = None
    """The UIDs seen so far in a list that is under way."""
    undelivered: set[str] = field(default_factory=set)
    """The UIDs that were listed, but that kopf has not yet passed to its handler."""
    was_watched: bool = False
    loading: asyncio.Lock = field(default_factory=asyncio.Lock)
    loaded_at: str | None = None
    """The resource version of our own first list, until kopf has asked for one."""


class CustomResourceCache:
    def __init__(self, api: Api, guard: WriteGuard, sink: Sink) -> None:
        self._api, self._guard, self._sink = api, guard, sink
        self._kinds = {
            each.path: _KindCache(each, WatchHealth(guard, _watch_name(each), _WATCH_PERIOD))
            for each in CUSTOM_RESOURCES
        }
        self._discovery = asyncio.Semaphore(4)
        """kopf asks about all API groups at once, which would cost a TLS handshake each."""
        self._changed_crds: set[str] = set()
        self._crd_changed = asyncio.Event()
        self.all_watched = asyncio.Event()
        self.restart_due = asyncio.Event()
        """It is set when kopf must start anew, to discover a kind that it has overlooked."""

    def expect(self, resource: CustomResource) -> None:
        self._kinds[resource.path].required = True
        self._guard.block(_watch_name(resource))

    async def load(self, resource: CustomResource) -> None:
        """List the kind for the first time. If that fails, it is left to kopf, which tries for as long as it takes."""
        kind = self._kinds[resource.path]

        async def get(path: str) -> bytes:
            if not (reply := await self._api.send("GET", path)).ok:
                raise ConnectionError(reply.message)
            return reply.body

        with suppress(*TRANSPORT_ERRORS, msgspec.DecodeError):
            async with kind.loading, aclosing(pages(get, resource.path)) as listed:
                served = msgspec.json.decode(await get(resource.path.rpartition("/")[0]))["resources"]
                has_status = any(each["name"] == f"{resource.plural}/status" for each in served)
                # The items of a built-in kind lack these.
                common = {"apiVersion": f"{resource.group}/{resource.version}", "kind": resource.kind}
                async for page in listed:
                    for number, item in enumerate(page.items or (), 1):
                        self.deliver(resource, common | msgspec.json.decode(item), False, has_status)
                        if number % _OBJECTS_BETWEEN_YIELDS == 0:
                            await asyncio.sleep(0)
                kind.loaded_at = page.metadata.resource_version
                kind.health.caught_up()
                kind.health.opening()

    def facts(self) -> Iterator[Fact]:
        """Yield each object in its latest version, so the caller may await between two of them."""
        for kind in self._kinds.values():
            yield from (stored.fact for uid in list(kind.objects) if (stored := kind.objects.get(uid)))

    def status(self, resource: CustomResource, uid: str) -> Mapping[str, Any] | None:
        stored = self._kinds[resource.path].objects.get(uid)
        return stored.status if stored else None

    def version(self, resource: CustomResource, uid: str) -> str:
        """The resource version to which `status` belongs."""
        return str(self._kinds[resource.path].objects[uid].version)

    def status_suffix(self, resource: CustomResource) -> str:
        return "/status" if self._kinds[resource.path].has_status_subresource else ""

    def note_status(self, resource: CustomResource, body: Mapping[str, Any]) -> None:
        """Keep the newest status. The reply to our write comes before the watch event, and prevents a repeat write."""
        objects, meta = self._kinds[resource.path].objects, body["metadata"]
        if (stored := objects.get(meta["uid"])) and stored.version <= (version := int(meta["resourceVersion"])):
            objects[meta["uid"]] = _Stored(stored.fact, version, body.get("status") or {})

    def deliver(self, resource: CustomResource, body: Mapping[str, Any], deleted: bool, subresource: bool) -> None:
        kind, uid = self._kinds[resource.path], body["metadata"]["uid"]
        kind.has_status_subresource = subresource
        try:
            fact = resource.read(body)
            if deleted:
                kind.objects.pop(uid, None)
                self._sink.remove(fact)
            else:
                known = kind.objects.get(uid)
                kind.objects[uid] = known._replace(fact=fact) if known else _Stored(fact, 0, {})
                self.note_status(resource, body)
                self._sink.put(fact)
        finally:
            if uid in kind.undelivered:
                kind.undelivered.remove(uid)
                self._check_delivery(kind)

    async def middleware(
        self, request: aiohttp.ClientRequest, send: aiohttp.ClientHandlerType
    ) -> aiohttp.ClientResponse:
        kind = next((kind for path, kind in self._kinds.items() if request.url.path.endswith(path)), None)
        if kind is None:
            async with self._discovery:
                response = _unless_refused(await send(request))
                if "watch" not in request.url.query:
                    await response.read()
                return response
        watching = "watch" in request.url.query
        if watching and kind.required:
            request.url = request.url.update_query(timeoutSeconds=kind.health.opening())
        async with kind.loading:
            loaded_at, kind.loaded_at = kind.loaded_at, None
        if loaded_at:  # An empty list at the version of ours.
            pinned = {"resourceVersion": loaded_at, "resourceVersionMatch": "Exact"}
            request.url = request.url.update_query(pinned).update_query(fieldSelector="metadata.name=.")
        try:
            response = _unless_refused(await send(request))
            if loaded_at and response.status not in (200, 404):  # That version is gone, so kopf must list all.
                response.release()
                raise aiohttp.ClientConnectionError(f"status {response.status}")
            if response.status == 404:
                self._forget(kind)
            elif response.status != 200:
                self._fail(kind, f"status {response.status}")
            elif watching:
                kind.was_watched = True
                if all(each.was_watched for each in self._kinds.values() if each.required):
                    self.all_watched.set()
                give_up = asyncio.get_running_loop().call_later(kind.health.read_timeout, response.close)
                response.content.on_eof(give_up.cancel)
                response.content.on_eof(lambda: self._check_delivery(kind))
            elif not loaded_at:
                self._take_page(kind, "continue" not in request.url.query, await response.read())
        except TRANSPORT_ERRORS as error:
            self._fail(kind, f"{type(error).__name__}: {error}")
            raise
        return response

    def interrupt(self) -> None:
        for kind in self._kinds.values():
            self._fail(kind, "the operator is restarting")

    async def drop_removed_kinds(self) -> None:
        """Forget kinds whose CRD is deleted. kopf just stops watching them, which would block writes for ever."""
        while True:
            await self._guard.until(lambda _: any(kind.health.stale for kind in self._kinds.values()))
            await asyncio.sleep(1)
            for kind in self._kinds.values():
                if kind.health.stale and (await self._api.read(f"{kind.resource.path}?limit=1")).status == 404:
                    self._forget(kind)

    def note_crd(self, name: str) -> None:
        if any(kind.resource.name == name for kind in self._kinds.values()):
            self._changed_crds.add(name)
            self._crd_changed.set()

    def note_missing_group(self, dialect: Dialect) -> None:
        """No CRD announces a built-in kind that has been turned on. The first sign is a pod that names one."""
        kinds = [kind for kind in self._kinds.values() if kind.resource.group == dialect.api_group]
        if dialect.is_built_in and not any(kind.required for kind in kinds):
            self.note_crd(kinds[0].resource.name)

    async def find_overlooked_kinds(self) -> None:
        """kopf never notices a CRD that is installed between its discovery of the API and its list of CRDs."""
        while True:
            await self._crd_changed.wait()
            self._crd_changed.clear()
            names, self._changed_crds = self._changed_crds, set()
            await asyncio.sleep(_TIME_TO_NOTICE)
            for kind in (kind for kind in self._kinds.values() if kind.resource.name in names and not kind.required):
                # A CRD that has changed again has its turn in the next round.
                is_served = (await self._api.read(f"{kind.resource.path}?limit=1")).ok
                if is_served and not kind.required and kind.resource.name not in self._changed_crds:
                    self.restart_due.set()

    def _take_page(self, kind: _KindCache, first: bool, body: bytes) -> None:
        page = msgspec.json.decode(body, type=Page[Identity])
        if first or kind.listed is None:
            kind.listed, kind.undelivered = set(), set()
        self.expect(kind.resource)
        uids = {item.metadata.uid for item in page.items or ()}
        kind.listed |= uids
        kind.undelivered |= uids
        if not page.metadata.continue_:
            for uid in kind.objects.keys() - kind.listed:
                self._sink.remove(kind.objects.pop(uid).fact)
            kind.listed = None
            self._check_delivery(kind)

    def _check_delivery(self, kind: _KindCache) -> None:
        if kind.listed is None and not kind.undelivered:
            kind.health.caught_up()

    def _fail(self, kind: _KindCache, cause: str) -> None:
        if kind.required:
            kind.health.failed(cause)

    def _forget(self, kind: _KindCache) -> None:
        for stored in kind.objects.values():
            self._sink.remove(stored.fact)
        kind.objects, kind.listed, kind.undelivered, kind.required = {}, None, set(), False
        kind.health.caught_up()


def _watch_name(resource: CustomResource) -> str:
    """The end of one version's watch must not vouch for another's."""
    is_only = sum(each.name == resource.name for each in CUSTOM_RESOURCES) == 1
    return resource.name if is_only else f"{resource.plural}.{resource.version}.{resource.group}"


def _unless_refused(response: aiohttp.ClientResponse) -> aiohttp.ClientResponse:
    """On a 401, kopf closes its session under its other requests and logs in again, which `Api` has tried already."""
    if response.status == 401:
        response.release()
        raise aiohttp.ClientConnectionError("status 401")
    return response
