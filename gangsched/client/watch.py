"""List-and-watch for one kind, decoded straight into typed structs.

A new list replaces all that was known, so objects that were deleted while the watch was down are noticed.
"""

import asyncio
from collections.abc import Callable, Iterator
from contextlib import aclosing
from typing import Any, Protocol

import aiohttp
import msgspec
import structlog

from gangsched.client.api import TRANSPORT_ERRORS, Api, Reply, retry_after
from gangsched.client.idle_limit import LONGEST_SILENCE
from gangsched.client.watch_health import Guard, WatchHealth
from gangsched.client.wire_format import Identity, WatchEvent, decode_event, pages
from gangsched.manifests.free_form import cutting_the_unreadable
from gangsched.manifests.meta import Meta
from gangsched.manifests.resources import Resource
from gangsched.manifests.workloads import WorkloadKind, read_faulty
from gangsched.model.errors import UserError
from gangsched.model.facts import Fact

log = structlog.get_logger()

_OBJECTS_BETWEEN_YIELDS = 250
_CHECKED_OFTEN = ("pods", "nodes", "resourceclaims")


class Sink(Protocol):
    def put(self, fact: Fact) -> None: ...
    def remove(self, fact: Fact) -> None: ...


class Unavailable(Exception):
    """An optional kind is not served (404), or we may not list or watch it (403)."""

    def __init__(self, status: int) -> None:
        super().__init__(status)
        self.status = status


class _Expired(Exception):
    """The server no longer has the history that we asked for."""


class _Refused(Exception):
    def __init__(self, reply: Reply) -> None:
        super().__init__(reply.message)
        self.reply = reply


class Watch:
    def __init__(
        self, api: Api, guard: Guard, kind: Resource | WorkloadKind, sink: Sink, is_optional: bool = False
    ) -> None:
        """Writes are blocked from now until the first list has loaded. Every kind of workload is optional."""
        self._workload = kind if isinstance(kind, WorkloadKind) else None
        self._is_optional = is_optional or self._workload is not None
        resource = kind.resource if isinstance(kind, WorkloadKind) else kind
        self._api, self.resource, self._sink = api, resource, sink
        self._decode = cutting_the_unreadable(msgspec.json.Decoder[Any](resource.manifest).decode)
        # Two groups may have one plural, as Kubernetes' and Volcano's Jobs do.
        name = f"{resource.plural}.{resource.group}" if self._workload else resource.plural
        self._health = WatchHealth(guard, name, 5 if name in _CHECKED_OFTEN else LONGEST_SILENCE)
        self._known: dict[str, tuple[str, Fact, str]] = {}
        """Each object's UID, value and resource version, by its namespace and name."""
        self._version: str | None = None
        self._listed = False
        self._response: aiohttp.ClientResponse | None = None
        self._current = asyncio.Event()
        """This event is clear while somebody waits for the watch to catch up."""
        self._current.set()
        self.may_open = api.may_watch
        self.has_opened = asyncio.Event()
        guard.block(name)

    def facts(self) -> Iterator[Fact]:
        """Yield each object in its latest version, so the caller may await between two of them."""
        return (known[1] for name in list(self._known) if (known := self._known.get(name)))

    def latest(self, namespace: str, name: str, uid: str) -> tuple[Fact, str] | None:
        """The object and its resource version, unless it is gone."""
        known = self._known.get(f"{namespace}/{name}")
        return known[1:] if known and known[0] == uid else None

    def close(self) -> None:
        """Remove every object from the sink, and block writes no longer. `run` must have ended."""
        while self._known:
            self._sink.remove(self._known.popitem()[1][1])
        self._health.caught_up()
        self._current.set()

    async def catch_up(self) -> None:
        """Wait until all changes up to now have been seen, which a new watch proves by ending on time."""
        self._current.clear()
        if self._response:
            self._response.close()
        await self._current.wait()

    async def run(self, on_listed: Callable[[], None] = lambda: None) -> None:
        """Run until cancelled, or until an optional kind is `Unavailable`. A new call then goes on from there."""
        pause = 0.0
        while True:
            try:
                if self._version:
                    await self._watch()
                else:
                    await self._list()
                    on_listed()
                pause = 0
                continue
            except _Expired:
                self._version = None
                self._health.failed("its history has expired")
            except _Refused as error:
                if self._is_optional and error.reply.status in (403, 404):
                    raise Unavailable(error.reply.status) from None
                if error.reply.status in (401, 403) and not self._listed:
                    raise UserError(f"{error}; grant it list and watch on {self.resource.plural}") from None
                self._health.failed(str(error))
                await asyncio.sleep(error.reply.retry_after)
            except (*TRANSPORT_ERRORS, msgspec.DecodeError) as error:
                if self._current.is_set() or pause:
                    self._health.failed(f"{type(error).__name__}: {error}")
            await asyncio.sleep(pause)
            pause = min(2 * pause + 0.1, 2)

    async def _list(self) -> None:
        absent = set(self._known)
        async with aclosing(pages(self._get, self.resource.path)) as listed:
            async for page in listed:
                for number, item in enumerate(page.items or ()):
                    if number % _OBJECTS_BETWEEN_YIELDS == 0:
                        await asyncio.sleep(0)
                    absent.discard(self._take(item, deleted=False))
        for name in absent:
            self._sink.remove(self._known.pop(name)[1])
        self._version, self._listed = page.metadata.resource_version, True
        self._health.caught_up()

    async def _get(self, path: str) -> bytes:
        """A throttled page is asked for again. To start the list anew would add to the load that throttled it."""
        pause = 0.1
        while (reply := await self._api.send("GET", path)).status in (429, 503):
            await asyncio.sleep(max(reply.retry_after, pause))
            pause = min(2 * pause, 2)
        return _checked(reply).body

    async def _watch(self) -> None:
        await self.may_open.wait()
        hurry = not self._current.is_set()
        seconds = self._health.opening(hurry)
        query = f"watch=1&allowWatchBookmarks=true&resourceVersion={self._version}&timeoutSeconds={seconds}"
        timeout = aiohttp.ClientTimeout(sock_connect=5, sock_read=self._health.read_timeout)
        url = f"{self._api.server}{self.resource.path}?{query}"
        async with self._api.session.get(url, timeout=timeout) as response:
            if not hurry and not self._current.is_set():
                return
            self._response = response
            self.has_opened.set()
            if response.status != 200:
                _checked(Reply(response.status, await response.read(), retry_after(response)))
            unfinished = b""
            async for chunk in response.content.iter_chunked(2**19):
                *lines, unfinished = (unfinished + chunk).split(b"\n")
                for line in lines:
                    self._take_event(decode_event(line))
                if len(lines) > 20:
                    await asyncio.sleep(0)
        self._health.caught_up()
        if hurry:
            self._current.set()

    def _take_event(self, event: WatchEvent) -> None:
        if event.type == "ERROR":
            body = bytes(event.object)
            _checked(Reply(msgspec.json.decode(body).get("code", 500), body, 0))
        elif event.type == "BOOKMARK":
            self._version = msgspec.json.decode(event.object, type=Identity).metadata.resource_version
        else:
            self._take(event.object, deleted=event.type == "DELETED", streamed=True)

    def _take(self, raw: msgspec.Raw, deleted: bool, streamed: bool = False) -> str:
        fact: Fact | None
        try:
            manifest = self._decode(raw)
            fact = self.resource.read(manifest)
        except (ValueError, msgspec.ValidationError) as error:
            manifest, fact = msgspec.json.decode(raw, type=Identity), None
            log.error("cannot read object", kind=self.resource.kind, name=manifest.metadata.name, cause=str(error))
            if self._workload:  # Or the engine would wait for ever to see the workload that its pods name.
                fact = read_faulty(self._workload, manifest.metadata, str(error))
        meta: Meta = manifest.metadata
        name = f"{meta.namespace}/{meta.name}"
        if streamed:
            self._version = meta.resource_version
        if (known := self._known.get(name)) and known[0] != meta.uid:
            self._sink.remove(self._known.pop(name)[1])
            known = None
        if fact and not deleted:
            self._known[name] = (meta.uid, fact, meta.resource_version)
            self._sink.put(fact)
        elif known and deleted:
            self._sink.remove(self._known.pop(name)[1])
        return name


def _checked(reply: Reply) -> Reply:
    # After a restore from backup, the version that we hold may lie in the server's future.
    if reply.status == 410 or (reply.status == 504 and b"Too large resource version" in reply.body):
        raise _Expired
    if not reply.ok:
        raise _Refused(reply)
    return reply
