"""What lists and watches wrap their objects in. The objects stay undecoded, for the reader of their kind."""

from typing import Generic, TypeVar

import msgspec

from gangsched.manifests.meta import Meta

T = TypeVar("T")

PAGE_SIZE = 2000


class _ListMeta(msgspec.Struct, rename="camel"):
    resource_version: str = ""
    continue_: str = msgspec.field(default="", name="continue")


class Page(msgspec.Struct, Generic[T]):
    metadata: _ListMeta
    items: list[T] | None = None


class Identity(msgspec.Struct):
    metadata: Meta


class Event(msgspec.Struct, gc=False):
    type: str
    object: msgspec.Raw


decode_page = msgspec.json.Decoder(Page[msgspec.Raw]).decode
decode_event = msgspec.json.Decoder(Event).decode
