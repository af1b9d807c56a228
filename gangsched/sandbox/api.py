"""A small, patient API client. It shares no code with the scheduler's, whose work it is used to judge."""

import asyncio
import ssl
import time
from collections.abc import AsyncIterator, Container
from contextlib import suppress
from typing import Any, Self

import aiohttp
import msgspec

from gangsched.sandbox.credentials import Endpoint

Json = dict[str, Any]
MERGE = "application/merge-patch+json"
STRATEGIC = "application/strategic-merge-patch+json"
_PATIENCE_SECONDS = 90
_RETRY_SECONDS = 0.2


class ApiError(Exception):
    def __init__(self, request: str, status: int, text: str) -> None:
        super().__init__(f"{request}: {status} {text}")
        self.status = status


class Api:
    """Requests wait out throttling and a restart of the server."""

    def __init__(self, endpoint: Endpoint) -> None:
        self.http = aiohttp.ClientSession(
            endpoint.url,
            connector=aiohttp.TCPConnector(ssl=ssl.create_default_context(cafile=endpoint.certificate), limit=0),
            headers={"Authorization": f"Bearer {endpoint.token}"},
            timeout=aiohttp.ClientTimeout(total=None),
            read_bufsize=2**22,
        )
        self._lanes = asyncio.Semaphore(16)

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.http.close()

    async def request(
        self,
        method: str,
        path: str,
        body: Json | None = None,
        *,
        content_type: str = "application/json",
        tolerate: Container[int] = (),
    ) -> Json:
        """The decoded reply, or an empty one for a tolerated error."""
        data = None if body is None else msgspec.json.encode(body)
        async with self._lanes:
            status, reply = await self._send(method, path, data, content_type)
        if status in tolerate:
            return {}
        if status >= 400:
            raise ApiError(f"{method} {path}", status, reply.decode(errors="replace"))
        return msgspec.json.decode(reply, type=Json)

    async def _send(self, method: str, path: str, data: bytes | None, content_type: str) -> tuple[int, bytes]:
        deadline = time.monotonic() + _PATIENCE_SECONDS
        while True:
            last_try = time.monotonic() > deadline
            try:
                async with self.http.request(method, path, data=data, headers={"Content-Type": content_type}) as reply:
                    # A disruption budget also answers 429, but without asking for patience.
                    if last_try or not (reply.status in (503, 504) or "Retry-After" in reply.headers):
                        return reply.status, await reply.read()
            except aiohttp.ClientError:
                if last_try:
                    raise
            await asyncio.sleep(_RETRY_SECONDS)

    async def items(self, path: str) -> list[Json]:
        """A collection's objects; none if its kind is not served."""
        return list((await self.request("GET", path, tolerate=(404,))).get("items") or ())

    async def follow(self, path: str) -> AsyncIterator[tuple[Json, bool]]:
        """Every version of every object in a collection, for ever, and whether the object is now gone."""
        known: dict[str, Json] = {}
        while True:
            listing = await self.request("GET", path)
            listed = {body["metadata"]["uid"]: body for body in listing["items"]}
            # After a gap, what frees room is told before what takes it.
            for uid in sorted(known, key=listed.__contains__):
                yield listed.get(uid, known[uid]), uid not in listed
            for uid, body in listed.items():
                if uid not in known:
                    yield body, False
            known = listed
            query = {"watch": "true", "resourceVersion": listing["metadata"]["resourceVersion"]}
            with suppress(aiohttp.ClientError):
                async with self.http.get(path, params=query, raise_for_status=True) as stream:
                    async for line in stream.content:
                        event = msgspec.json.decode(line)
                        if event["type"] == "ERROR":
                            break
                        body, gone = event["object"], event["type"] == "DELETED"
                        known[body["metadata"]["uid"]] = body
                        if gone:
                            del known[body["metadata"]["uid"]]
                        yield body, gone
            await asyncio.sleep(_RETRY_SECONDS)
