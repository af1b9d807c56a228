"""The least that any scheduler must do: one watch, and one request for each pod.

It hands out each pool's slots in turn. It reads no requests, knows no gangs, and writes no status and no events.
"""

import asyncio
import base64
import os
import ssl
from collections import defaultdict
from pathlib import Path
from typing import Generic, TypeVar

import aiohttp
import msgspec
import uvloop
import yaml

from hack.benchmark.marks import POOL, SLOTS

T = TypeVar("T")
_PODS = "/api/v1/namespaces/default/pods"
_BINDS_AT_ONCE = 32


class _Meta(msgspec.Struct, rename="camel"):
    name: str = ""
    resource_version: str = ""


class _NodeMeta(_Meta):
    labels: dict[str, str] = {}
    annotations: dict[str, str] = {}


class _Node(msgspec.Struct):
    metadata: _NodeMeta


class _Spec(msgspec.Struct, rename="camel"):
    node_selector: dict[str, str]
    node_name: str = ""


class _Pod(msgspec.Struct):
    metadata: _Meta
    spec: _Spec


class _List(msgspec.Struct, Generic[T]):
    metadata: _Meta
    items: list[T]


class _Event(msgspec.Struct):
    type: str
    object: _Pod


class _Floor:
    def __init__(self, http: aiohttp.ClientSession) -> None:
        self._http = http
        self._waiting: defaultdict[str, asyncio.Queue[str]] = defaultdict(asyncio.Queue)
        self._slots: defaultdict[str, asyncio.Queue[str]] = defaultdict(asyncio.Queue)
        """By pool, a node's name for each of its free slots."""
        self._sending = asyncio.Semaphore(_BINDS_AT_ONCE)

    async def run(self) -> None:
        nodes, pods = await asyncio.gather(self._get("/api/v1/nodes", _List[_Node]), self._get(_PODS, _List[_Pod]))
        taken: defaultdict[str, int] = defaultdict(int)
        for pod in pods.items:
            taken[pod.spec.node_name] += 1
            self._note("ADDED", pod)
        for meta in (node.metadata for node in nodes.items):
            for _ in range(int(meta.annotations[SLOTS]) - taken[meta.name]):
                self._slots[meta.labels[POOL]].put_nowait(meta.name)
        binders = [
            self._bind(pool)
            for pool in {node.metadata.labels[POOL] for node in nodes.items}
            for _ in range(_BINDS_AT_ONCE)
        ]
        await asyncio.gather(self._watch(pods.metadata.resource_version), *binders)

    async def _get(self, path: str, kind: type[T]) -> T:
        async with self._http.get(path) as reply:
            return msgspec.json.decode(await reply.read(), type=kind)

    async def _watch(self, version: str) -> None:
        decode = msgspec.json.Decoder(_Event).decode
        while True:
            async with self._http.get(_PODS, params={"watch": "true", "resourceVersion": version}) as stream:
                async for line in stream.content:
                    event = decode(line)
                    version = event.object.metadata.resource_version
                    self._note(event.type, event.object)

    def _note(self, change: str, pod: _Pod) -> None:
        pool = pod.spec.node_selector[POOL]
        if change == "ADDED" and not pod.spec.node_name:
            self._waiting[pool].put_nowait(pod.metadata.name)
        elif change == "DELETED" and pod.spec.node_name:
            self._slots[pool].put_nowait(pod.spec.node_name)

    async def _bind(self, pool: str) -> None:
        while True:
            pod, node = await self._waiting[pool].get(), await self._slots[pool].get()
            binding = msgspec.json.encode({"metadata": {"name": pod}, "target": {"kind": "Node", "name": node}})
            async with self._sending, self._http.post(f"{_PODS}/{pod}/binding", data=binding) as reply:
                await reply.read()


async def _main() -> None:
    kubeconfig = yaml.safe_load(Path(os.environ["KUBECONFIG"]).read_text())
    server, user = kubeconfig["clusters"][0]["cluster"], kubeconfig["users"][0]["user"]
    trust = ssl.create_default_context(cadata=base64.b64decode(server["certificate-authority-data"]).decode())
    async with aiohttp.ClientSession(
        server["server"],
        connector=aiohttp.TCPConnector(ssl=trust),
        headers={
            "Authorization": f"Bearer {user['token']}",
            "Content-Type": "application/json",
            "Accept-Encoding": "identity",
        },
        timeout=aiohttp.ClientTimeout(),
        raise_for_status=True,
    ) as http:
        await _Floor(http).run()


if __name__ == "__main__":
    uvloop.run(_main())
