"""Tells the tally of each bind and each end of a pod.

It watches table rows, as `kubectl get --watch` does. A row is small whatever the pod's size. And the API server shares
one encoding of a pod among watchers of the same format, so watching whole pods would favour schedulers that read JSON.
"""

import time
from collections.abc import Coroutine
from typing import Any, NoReturn

import msgspec

from gangsched.model.errors import UserError
from gangsched.sandbox.api import Api
from hack.benchmark.tally import Tally

PODS = "/api/v1/namespaces/default/pods"
_AS_TABLE = {"Accept": "application/json;as=Table;g=meta.k8s.io;v=v1"}
_ON_A_NODE = "spec.nodeName!=,status.phase!=Succeeded"


class _Version(msgspec.Struct, rename="camel"):
    resource_version: str = ""


class _Column(msgspec.Struct):
    name: str


class _Row(msgspec.Struct):
    cells: list[Any]


class _Table(msgspec.Struct, rename="camel"):
    metadata: _Version
    column_definitions: list[_Column] | None = None
    rows: list[_Row] | None = None


class _Event(msgspec.Struct):
    type: str
    object: _Table


async def observe(api: Api, tally: Tally) -> Coroutine[None, None, NoReturn]:
    """Returns the work of following all that happens from now on."""
    async with api.http.get(PODS, params={"limit": 1}, headers=_AS_TABLE, raise_for_status=True) as reply:
        table = msgspec.json.decode(await reply.read(), type=_Table)
    column = [each.name for each in table.column_definitions or ()].index("Node")
    return _follow(api, tally, table.metadata.resource_version, column)


async def _follow(api: Api, tally: Tally, version: str, node_column: int) -> NoReturn:
    decode = msgspec.json.Decoder(_Event).decode
    notes = {"ADDED": tally.bound, "DELETED": tally.ended}
    while True:
        query = {"watch": "true", "resourceVersion": version, "fieldSelector": _ON_A_NODE, "includeObject": "None"}
        async with api.http.get(PODS, params=query, headers=_AS_TABLE, raise_for_status=True) as stream:
            async for line in stream.content:
                event = decode(line)
                if event.type == "ERROR":
                    raise UserError(f"the benchmark's own watch failed: {line.decode()}")
                version = event.object.metadata.resource_version
                if event.type in notes:
                    for row in event.object.rows or ():
                        notes[event.type](row.cells[0], row.cells[node_column], time.monotonic())
