"""The requests for one write to one claim. Each names a version, so repeating one whose reply was lost is safe."""

import asyncio
from collections.abc import Callable, Sequence
from http import HTTPStatus
from typing import Any

import msgspec

from gangsched.client.api import TRANSPORT_ERRORS, Api, Reply
from gangsched.manifests.devices.protobuf import PROTOBUF, with_consumers, with_finalizers
from gangsched.manifests.devices.writes import (
    Consumer,
    StoredClaim,
    claim_path,
    consumers_patch,
    finalizers_patch,
    read_stored_claim,
    read_version,
)
from gangsched.manifests.podspec import PodManifest
from gangsched.manifests.status import Json
from gangsched.model.devices import DeviceClaim
from gangsched.operator.bind_traffic import BindTraffic
from gangsched.operator.writer import NoLongerWanted

_MOST_FAILURES = 5
"""After so many conflicts and errors, each followed by a read that did not show the write, it counts as refused."""
_read_pod = msgspec.json.Decoder(PodManifest).decode


class Refused(Exception):
    """The write has not happened, or not whole."""


class ReadAgain(Exception):
    """The claim has changed, or the outcome of a request is unknown."""


class _Immutable(Refused):
    """The API server says that an immutable field would change."""


class ClaimRequests:
    def __init__(self, api: Api, traffic: BindTraffic, claim: DeviceClaim, is_wanted: Callable[[], bool]) -> None:
        self._api, self._traffic, self._is_wanted = api, traffic, is_wanted
        self._pods = f"/api/v1/namespaces/{claim.namespace}/pods"
        self.path = claim_path(claim)
        self.failures: list[str] = []

    async def read_claim(self) -> StoredClaim | None:
        body = await self._read(self.path)
        return read_stored_claim(body) if body else None

    async def read_pod(self, name: str, uid: str) -> PodManifest | None:
        body = await self._read(f"{self._pods}/{name}")
        return pod if body and (pod := _read_pod(body)).metadata.uid == uid else None

    async def patch_pod_status(self, name: str, patch: Json) -> PodManifest:
        return _read_pod((await self.send("PATCH", f"{self._pods}/{name}/status", patch)).body)

    async def set_finalizers(self, uid: str, version: int, finalizers: Sequence[str]) -> int:
        """Returns the new version."""
        patch = finalizers_patch(uid, version, finalizers)
        return await self._patch_or_put(self.path, patch, lambda body: with_finalizers(body, version, finalizers))

    async def set_consumers(self, uid: str, version: int, consumers: Sequence[Consumer]) -> int:
        """Returns the new version."""
        path, patch = f"{self.path}/status", consumers_patch(uid, version, consumers)
        return await self._patch_or_put(path, patch, lambda body: with_consumers(body, version, consumers))

    async def send(self, method: str, path: str, body: Any, content_type: str = "application/json") -> Reply:
        """Returns a reply that is a success. Raises `Refused` or `ReadAgain`."""
        if len(self.failures) >= _MOST_FAILURES:
            raise Refused(self.failures[-1])
        content_type = "application/merge-patch+json" if method == "PATCH" else content_type
        try:
            reply, _ = await self._traffic.send(method, path, body, content_type, self._is_wanted)
        except NoLongerWanted:
            raise Refused("it is no longer wanted") from None
        except TRANSPORT_ERRORS as error:
            raise await self._failed(f"{type(error).__name__}: {error}") from None
        if reply.ok:
            return reply
        if reply.status >= 500 or reply.status in (HTTPStatus.NOT_FOUND, HTTPStatus.CONFLICT):
            raise await self._failed(reply.message)
        is_immutable = reply.status == HTTPStatus.UNPROCESSABLE_ENTITY and b"immutable" in reply.body
        raise (_Immutable if is_immutable else Refused)(reply.message)

    async def _failed(self, why: str) -> ReadAgain:
        await asyncio.sleep(0.05 * (2 ** len(self.failures) - 1))
        self.failures.append(why)
        return ReadAgain()

    async def _patch_or_put(self, path: str, patch: Json, edit: Callable[[bytes], bytes]) -> int:
        try:
            reply = await self.send("PATCH", path, patch)
        except _Immutable as refusal:
            if not (stored := await self._read(self.path, PROTOBUF)):
                raise await self._failed(str(refusal)) from None
            try:
                edited = edit(stored)
            except ValueError as error:
                raise Refused(f"its opaque parameters cannot be kept as JSON, and {error}") from None
            reply = await self.send("PUT", path, edited, PROTOBUF)
        return read_version(reply.body)

    async def _read(self, path: str, accept: str = "application/json") -> bytes | None:
        async with self._traffic.in_flight:
            reply = await self._api.read(path, accept)
        if not reply.ok and reply.status != HTTPStatus.NOT_FOUND:
            raise Refused(reply.message)
        return reply.body if reply.ok else None
