"""Tells which CRDs change. It asks for their metadata alone, since a CRD's schema can take a megabyte."""

import asyncio
from collections.abc import Callable
from contextlib import suppress

import aiohttp
import msgspec

from gangsched.client.api import TRANSPORT_ERRORS, Api, retry_after
from gangsched.client.idle_limit import LONGEST_SILENCE
from gangsched.client.wire_format import Identity, decode_event

_PATH = "/apis/apiextensions.k8s.io/v1/customresourcedefinitions"
_METADATA_ONLY = {"Accept": "application/json;as=PartialObjectMetadata;g=meta.k8s.io;v=v1"}
_TIMEOUT = aiohttp.ClientTimeout(sock_connect=5, sock_read=LONGEST_SILENCE + 7)


class CrdWatch:
    """A watch with no version begins with every CRD that exists, so no list is needed. A change may be told twice."""

    def __init__(self, api: Api, on_change: Callable[[str], None]) -> None:
        self._api, self._on_change = api, on_change
        self._version = ""

    async def run(self) -> None:
        await self._api.may_watch.wait()
        while True:
            pause = 0.0
            with suppress(*TRANSPORT_ERRORS, msgspec.DecodeError):
                pause = await self._watch()
            await asyncio.sleep(max(pause, 1))

    async def _watch(self) -> float:
        """Returns the seconds for which the server asked to be left alone."""
        query = f"watch=1&allowWatchBookmarks=true&resourceVersion={self._version}&timeoutSeconds={LONGEST_SILENCE}"
        url = f"{self._api.server}{_PATH}?{query}"
        async with self._api.session.get(url, headers=_METADATA_ONLY, timeout=_TIMEOUT) as response:
            if response.status != 200:
                self._version = ""
                return retry_after(response)
            async for line in response.content:
                event = decode_event(line)
                if event.type == "ERROR":
                    self._version = ""
                    break
                meta = msgspec.json.decode(event.object, type=Identity).metadata
                if event.type == "BOOKMARK":  # The first events come in no order, so only this is safe to go on from.
                    self._version = meta.resource_version
                else:
                    self._on_change(meta.name)
        return 0
