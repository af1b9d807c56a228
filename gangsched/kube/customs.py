"""The custom resources that kopf feeds us, and the two things that kopf does not tell.

It never reports what was deleted while a watch was down, nor whether a watch is alive. Its requests pass through a
middleware of ours, which learns both from them.
"""

import asyncio
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import aiohttp
import msgspec

from gangsched.kube.api import TRANSPORT_ERRORS, Api
from gangsched.kube.envelopes import Identity, Page
from gangsched.kube.gate import Gate, Pulse
from gangsched.kube.watch import Sink
from gangsched.manifests.resources import CUSTOM_RESOURCES, CustomResource
from gangsched.model.facts import Fact

_WATCH_PERIOD = 5


class Stored(NamedTuple):
    fact: Fact
    version: int
    status: Mapping[str, Any]


@dataclass
class _Feed:
    resource: CustomResource
    pulse: Pulse
    counts: bool = False
    """Whether scheduling waits for it: once its definition is known to exist and we may read it."""
    has_status_subresource: bool = True
    objects: dict[str, Stored] = field(default_factory=dict)
    listed: set[str] | None = None
    """The UIDs in the pages of a list so far."""
    undelivered: set[str] = field(default_factory=set)


class Customs:
    def __init__(self, api: Api, gate: Gate, sink: Sink) -> None:
        self._api, self._gate, self._sink = api, gate, sink
        self._feeds = {each.path: _Feed(each, Pulse(gate, each.name, _WATCH_PERIOD)) for each in CUSTOM_RESOURCES}

    def expect(self, resource: CustomResource) -> None:
        self._feeds[resource.path].counts = True
        self._gate.hold(resource.name)

    def facts(self) -> Iterator[Fact]:
        """Each as it is when its turn comes, so the caller may pause in between."""
        for feed in self._feeds.values():
            yield from (stored.fact for uid in list(feed.objects) if (stored := feed.objects.get(uid)))

    def status(self, resource: CustomResource, uid: str) -> Mapping[str, Any] | None:
        stored = self._feeds[resource.path].objects.get(uid)
        return stored.status if stored else None

    def status_suffix(self, resource: CustomResource) -> str:
        return "/status" if self._feeds[resource.path].has_status_subresource else ""

    def note_status(self, resource: CustomResource, body: Mapping[str, Any]) -> None:
        """The reply to a write is newer than the watch, and saves writing the same again."""
        objects, meta = self._feeds[resource.path].objects, body["metadata"]
        if (stored := objects.get(meta["uid"])) and stored.version <= (version := int(meta["resourceVersion"])):
            objects[meta["uid"]] = Stored(stored.fact, version, body.get("status") or {})

    def deliver(self, resource: CustomResource, body: Mapping[str, Any], deleted: bool, subresource: bool) -> None:
        feed, uid = self._feeds[resource.path], body["metadata"]["uid"]
        feed.has_status_subresource = subresource
        try:
            fact = resource.read(body)
            if deleted:
                feed.objects.pop(uid, None)
                self._sink.remove(fact)
            else:
                known = feed.objects.get(uid)
                feed.objects[uid] = known._replace(fact=fact) if known else Stored(fact, 0, {})
                self.note_status(resource, body)
                self._sink.put(fact)
        finally:
            if uid in feed.undelivered:
                feed.undelivered.remove(uid)
                self._check_delivery(feed)

    async def overhear(self, request: aiohttp.ClientRequest, send: aiohttp.ClientHandlerType) -> aiohttp.ClientResponse:
        feed = next((feed for path, feed in self._feeds.items() if request.url.path.endswith(path)), None)
        if feed is None:
            return await send(request)
        watching = "watch" in request.url.query
        if watching and feed.counts:
            request.url = request.url.update_query(timeoutSeconds=feed.pulse.opening())
        try:
            response = await send(request)
            if response.status == 404:
                self._forget(feed)
            elif response.status != 200:
                self._fail(feed, f"status {response.status}")
            elif watching:
                give_up = asyncio.get_running_loop().call_later(feed.pulse.patience, response.close)
                response.content.on_eof(give_up.cancel)
                response.content.on_eof(lambda: self._check_delivery(feed))
            else:
                self._take_page(feed, "continue" not in request.url.query, await response.read())
        except TRANSPORT_ERRORS as error:
            self._fail(feed, f"{type(error).__name__}: {error}")
            raise
        return response

    def interrupt(self) -> None:
        for feed in self._feeds.values():
            self._fail(feed, "the operator is restarting")

    async def drop_removed_kinds(self) -> None:
        """When a definition is deleted kopf just stops watching, which must not pass for a stale watch for ever."""
        while True:
            await self._gate.until(lambda _: any(feed.pulse.stale for feed in self._feeds.values()))
            await asyncio.sleep(1)
            for feed in self._feeds.values():
                if feed.pulse.stale and (await self._api.read(f"{feed.resource.path}?limit=1")).status == 404:
                    self._forget(feed)

    def _take_page(self, feed: _Feed, first: bool, body: bytes) -> None:
        page = msgspec.json.decode(body, type=Page[Identity])
        if first or feed.listed is None:
            feed.listed, feed.undelivered = set(), set()
        self.expect(feed.resource)
        uids = {item.metadata.uid for item in page.items or ()}
        feed.listed |= uids
        feed.undelivered |= uids
        if not page.metadata.continue_:
            for uid in feed.objects.keys() - feed.listed:
                self._sink.remove(feed.objects.pop(uid).fact)
            feed.listed = None
            self._check_delivery(feed)

    def _check_delivery(self, feed: _Feed) -> None:
        if feed.listed is None and not feed.undelivered:
            feed.pulse.caught_up()

    def _fail(self, feed: _Feed, cause: str) -> None:
        if feed.counts:
            feed.pulse.failed(cause)

    def _forget(self, feed: _Feed) -> None:
        for stored in feed.objects.values():
            self._sink.remove(stored.fact)
        feed.objects, feed.listed, feed.undelivered, feed.counts = {}, None, set(), False
        feed.pulse.caught_up()
