"""Edits a ResourceClaim as protobuf, for the claims that no JSON write can change.

The API server compares opaque parameters as bytes, and encodes them anew for every JSON write. If they were stored with
spaces or an unescaped `<`, it then refuses the write for changing an immutable field. Protobuf keeps the bytes.
Each edit names a version, so it is refused like a patch if the claim has changed.
"""

from collections.abc import Iterable, Iterator, Sequence

from gangsched.manifests.devices.writes import Consumer

PROTOBUF = "application/vnd.kubernetes.protobuf"

_PREFIX = b"k8s\0"
_OBJECT = 2  # of the envelope
_METADATA, _STATUS = 1, 3  # of the claim
_RESOURCE_VERSION, _FINALIZERS = 6, 14  # of its metadata
_RESERVED_FOR = 2  # of its status
_API_GROUP, _RESOURCE, _NAME, _UID = 1, 3, 4, 5  # of a consumer
_VARINT, _DELIMITED = 0, 2
_FIXED_SIZES = {1: 8, 5: 4}


def with_finalizers(body: bytes, version: int, finalizers: Sequence[str]) -> bytes:
    """Raises ValueError."""
    return _edit(body, version, (_METADATA, _FINALIZERS), [each.encode() for each in finalizers])


def with_consumers(body: bytes, version: int, consumers: Sequence[Consumer]) -> bytes:
    """Raises ValueError."""
    return _edit(body, version, (_STATUS, _RESERVED_FOR), [_consumer(each) for each in consumers])


def _consumer(consumer: Consumer) -> bytes:
    texts = {_API_GROUP: consumer.api_group, _RESOURCE: consumer.resource, _NAME: consumer.name, _UID: consumer.uid}
    return b"".join(_field(number, text.encode()) for number, text in texts.items())


def _edit(body: bytes, version: int, path: tuple[int, ...], values: Sequence[bytes]) -> bytes:
    if not body.startswith(_PREFIX):
        raise ValueError("the reply is not protobuf")
    envelope = _set(body.removeprefix(_PREFIX), (_OBJECT, _METADATA, _RESOURCE_VERSION), [str(version).encode()])
    return _PREFIX + _set(envelope, (_OBJECT, *path), values)


def _set(message: bytes, path: tuple[int, ...], values: Iterable[bytes]) -> bytes:
    """Replace a nested field. All others keep their bytes, including those that a later Kubernetes adds."""
    fields = list(_fields(message))
    if path[1:]:
        values = [_set(b"".join(value for number, value, _ in fields if number == path[0]), path[1:], values)]
    kept = (whole for number, _, whole in fields if number != path[0])
    return b"".join((*kept, *(_field(path[0], value) for value in values)))


def _fields(message: bytes) -> Iterator[tuple[int, bytes, bytes]]:
    """Each field's number, its value, and all its bytes."""
    end = 0
    while (start := end) < len(message):
        tag, at = _read_varint(message, start)
        number, kind = divmod(tag, 8)
        if kind == _VARINT:
            _, end = _read_varint(message, at)
        elif kind == _DELIMITED:
            size, at = _read_varint(message, at)
            end = at + size
        elif kind in _FIXED_SIZES:
            end = at + _FIXED_SIZES[kind]
        else:
            raise ValueError(f"the protobuf has the unknown wire type {kind}")
        if end > len(message):
            raise ValueError("the protobuf is cut short")
        yield number, message[at:end], message[start:end]


def _read_varint(message: bytes, at: int) -> tuple[int, int]:
    """The number, and where it ends."""
    number = 0
    for index, byte in enumerate(message[at : at + 10]):
        number |= (byte & 0x7F) << 7 * index
        if byte < 0x80:
            return number, at + index + 1
    raise ValueError("the protobuf is cut short")


def _field(number: int, value: bytes) -> bytes:
    return _varint(number * 8 + _DELIMITED) + _varint(len(value)) + value


def _varint(number: int) -> bytes:
    return bytes([number]) if number < 0x80 else bytes([number & 0x7F | 0x80]) + _varint(number >> 7)
