"""What lists and watches wrap their objects in. The objects stay undecoded, for the reader of their kind."""

import asyncio
from collections.abc import AsyncGenerator, Callable, Coroutine
from typing import Any, Generic, TypeVar
from urllib.parse import quote

import msgspec

from gangsched.manifests.meta import Meta

T = TypeVar("T")

_PAGE_SIZE = 2000


class _ListMeta(msgspec.Struct, rename="camel"):
    resource_version: str = ""
    continue_: str = msgspec.field(default="", name="continue")


class Page(msgspec.Struct, Generic[T]):
    metadata: _ListMeta
    items: list[T] | None = None


class Identity(msgspec.Struct):
    metadata: Meta


class WatchEvent(msgspec.Struct, gc=False):
    type: str
    object: msgspec.Raw


_decode_page = msgspec.json.Decoder(Page[msgspec.Raw]).decode
decode_event = msgspec.json.Decoder(WatchEvent).decode


async def pages(get: Callable[[str], Coroutine[Any, Any, bytes]], path: str) -> AsyncGenerator[Page[msgspec.Raw], None]:
    """Of one list. The server prepares the next while the caller reads this one, so close the generator."""
    first = f"{path}?limit={_PAGE_SIZE}"
    request = asyncio.create_task(get(first))
    try:
        while True:
            page = _decode_page(await request)
            if token := page.metadata.continue_:
                request = asyncio.create_task(get(f"{first}&continue={quote(token, safe='')}"))
            yield page
            if not token:
                return
    finally:
        request.cancel()
