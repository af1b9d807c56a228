"""Lists the objects of a kind, as far as the user's permissions allow. It only reads."""

import asyncio
from collections.abc import Callable
from contextlib import aclosing
from dataclasses import dataclass, field, replace
from typing import Any, Generic, TypeVar
from urllib.parse import quote

import msgspec

from gangsched.client.api import TRANSPORT_ERRORS, Api, Reply
from gangsched.client.wire_format import pages
from gangsched.manifests.observing.kinds import CLASS_KIND, DEVICE_KINDS, Kind
from gangsched.manifests.observing.observation import MissingKind
from gangsched.model.errors import UserError

T = TypeVar("T")

_TIMEOUT = 5
_TRIES = 4
_OBJECTS_BETWEEN_YIELDS = 250


@dataclass
class Listing(Generic[T]):
    objects: dict[tuple[str, str], T] = field(default_factory=dict)
    """By namespace and name."""
    path: str | None = None
    """The path at which they were listed. None if the kind is not installed, or the user may not list it."""
    version: str = ""
    gap: MissingKind | None = None


@dataclass
class _NotListable(Exception):
    status: int


class Lister(Generic[T]):
    """Every failure is a `UserError`."""

    def __init__(self, api: Api, namespace: str | None, take: Callable[[Kind, Any], T]) -> None:
        self.api, self.take = api, take
        self.namespace = namespace or api.namespace

    async def check_reachable(self) -> None:
        """Fail early if the server is unreachable. A list may rightly take long, so it cannot have a short timeout."""
        try:
            async with asyncio.timeout(self.api.request_timeout or _TIMEOUT):
                reply = await self._get("/api")
        except TimeoutError as error:
            raise self.api.unreachable(error) from None
        if not reply.ok:
            raise self.api.refusal(reply)

    async def list(self, kind: Kind) -> Listing[T]:
        for version in (kind.api_version, *kind.older_versions):
            listing = await self._list(kind if version == kind.api_version else replace(kind, api_version=version))
            if listing.path or listing.gap:
                break
        return listing

    async def _list(self, kind: Kind) -> Listing[T]:
        listing = Listing[T]()
        status = await self._fill(listing, kind, f"{kind.root}/{kind.plural}")
        # The server checks permissions first, so it also answers 403 for a kind that is not installed.
        if status != 403 or (kind.optional and not await self._is_installed(kind)):
            return listing
        cause = f"you may not list {kind.resource}"
        if kind.namespaced:
            path = f"{kind.root}/namespaces/{quote(self.namespace, safe='')}/{kind.plural}"
            if await self._fill(listing, kind, path) == 200:
                cause += " in all namespaces"
            else:
                cause += f", not even in namespace {self.namespace}"
        listing.gap = MissingKind(kind.resource, cause)
        return listing

    async def _fill(self, listing: Listing[T], kind: Kind, path: str) -> int:
        """List the objects at this path into `listing`. Returns the status, which is 200, 403 or 404."""
        objects = {}
        try:
            async with aclosing(pages(self._page, path, kind.selector)) as listed:
                async for page in listed:
                    for number, manifest in enumerate(map(kind.decode, page.items or ())):
                        if number % _OBJECTS_BETWEEN_YIELDS == 0:
                            await asyncio.sleep(0)
                        objects[manifest.metadata.namespace, manifest.metadata.name] = self.take(kind, manifest)
        except _NotListable as refused:
            return refused.status
        except msgspec.DecodeError as error:
            raise UserError(f"cannot read the {kind.resource} at {self.api.server} ({error})") from None
        listing.objects, listing.path, listing.version = objects, path, page.metadata.resource_version
        return 200

    async def _page(self, path: str) -> bytes:
        reply = await self._get(path)
        if not reply.ok:
            raise _NotListable(reply.status) if reply.status in (403, 404) else self.api.refusal(reply)
        return reply.body

    async def _is_installed(self, kind: Kind) -> bool:
        reply = await self._get(kind.root)
        return any(each["name"] == kind.plural for each in reply.json()["resources"]) if reply.ok else False

    async def _get(self, path: str) -> Reply:
        """Send a GET, and retry a few times if the server throttles it."""
        try:
            for _ in range(_TRIES):
                reply = await self.api.send("GET", path)
                if reply.status not in (429, 503):
                    break
                await asyncio.sleep(min(reply.retry_after, 2) or 0.5)
        except (*TRANSPORT_ERRORS, ValueError) as error:
            raise self.api.unreachable(error) from None
        return reply


async def list_all(lister: Lister[T], kinds: tuple[Kind, ...]) -> dict[Kind, Listing[T]]:
    await lister.check_reachable()
    try:
        async with asyncio.TaskGroup() as group:
            tasks = {kind: group.create_task(lister.list(kind)) for kind in kinds}
            if CLASS_KIND in tasks and (await tasks[CLASS_KIND]).objects:
                tasks |= {kind: group.create_task(lister.list(kind)) for kind in DEVICE_KINDS}
    except* UserError as errors:
        raise errors.exceptions[0] from None
    return {kind: task.result() for kind, task in tasks.items()}
