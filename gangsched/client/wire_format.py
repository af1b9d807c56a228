"""The pages of a list and the events of a watch. The objects in them are left for their kind's reader to decode."""

import asyncio
from collections.abc import AsyncGenerator, Callable, Coroutine
from typing import Any, Generic, TypeVar
from urllib.parse import quote

import msgspec

from gangsched.manifests.free_form import cutting_the_unreadable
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


_decode_page = cutting_the_unreadable(msgspec.json.Decoder(Page[msgspec.Raw]).decode)
decode_event = cutting_the_unreadable(msgspec.json.Decoder(WatchEvent).decode)


def selecting(labels: str) -> str:
    """A label selector as one more part of a query."""
    return f"&labelSelector={quote(labels, safe='')}" if labels else ""


async def pages(
    get: Callable[[str], Coroutine[Any, Any, bytes]], path: str, selector: str = ""
) -> AsyncGenerator[Page[msgspec.Raw], None]:
    """Yield the pages of one list. The next page is requested ahead of time, so the caller must close the generator."""
    first = f"{path}?limit={_PAGE_SIZE}{selecting(selector)}"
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
