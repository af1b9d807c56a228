"""A proxy on loopback that stands between a client and the API server, records requests and injects faults.

Every fault takes a regular expression, which is searched for in lines of this form:

    GET /api/v1/pods
    WATCH /api/v1/pods
    POST /api/v1/namespaces/default/pods/train-0/binding
"""

import asyncio
import json
import re
import ssl
import time
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager, suppress
from dataclasses import dataclass, field, replace
from enum import Enum, auto
from http import HTTPStatus
from typing import Self

import aiohttp
from aiohttp import web

from gangsched.sandbox.api import Json
from gangsched.sandbox.control_plane import ControlPlane
from gangsched.sandbox.credentials import LOOPBACK, Endpoint

_REQUEST_HEADERS = ("Accept", "Authorization", "Content-Type", "User-Agent")
_REPLY_HEADERS = ("Content-Type", "Retry-After", "Warning")


@dataclass
class Exchange:
    method: str
    path: str
    query: dict[str, str]
    body: bytes
    status: int | None = None  # The server's answer or our refusal; None until there is one.
    began: float = field(default_factory=time.time)

    @property
    def line(self) -> str:
        return f"{self.method} {self.path}"

    @property
    def is_write(self) -> bool:
        return self.method not in ("GET", "WATCH") and "dryRun" not in self.query


class _Effect(Enum):
    DELAY = auto()
    HOLD = auto()
    REFUSE = auto()
    LOSE_REPLY = auto()
    SILENCE = auto()


@dataclass
class Fault:
    """In force until it is lifted, or its `with` block ends."""

    effect: _Effect
    pattern: str
    after: int = 0  # So many matching requests pass first.
    times: int | None = None
    status: int = 0
    seconds: float = 0
    struck: list[Exchange] = field(default_factory=list)
    lifted: asyncio.Event = field(default_factory=asyncio.Event)

    @property
    def hits(self) -> int:
        return len(self.struck)

    def lift(self) -> None:
        self.lifted.set()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.lift()

    def covers(self, exchange: Exchange) -> bool:
        return not self.lifted.is_set() and re.search(self.pattern, exchange.line) is not None

    def strikes(self, exchange: Exchange) -> bool:
        if not self.covers(exchange) or self.hits == self.times:
            return False
        if self.after:
            self.after -= 1
            return False
        self.struck.append(exchange)
        return True


@dataclass(eq=False)
class _Watch:
    exchange: Exchange
    silent: bool
    broken: bool = False
    ended: asyncio.Event = field(default_factory=asyncio.Event)


class FaultProxy:
    endpoint: Endpoint

    def __init__(self, upstream: aiohttp.ClientSession) -> None:
        self.exchanges: list[Exchange] = []
        self.rewrite_path: Callable[[str], str] = str
        self.rewrite_reply: Callable[[bytes], bytes] = bytes
        """With these two, the server can pass for one that has other kinds or fields. A watch is rewritten by line."""
        self._upstream = upstream
        self._faults: list[Fault] = []
        self._watches: set[_Watch] = set()
        self._expired: set[str] = set()  # Paths whose watches get 410 until they are listed again.

    def seen(self, pattern: str) -> list[Exchange]:
        return [exchange for exchange in self.exchanges if re.search(pattern, exchange.line)]

    def delay(self, pattern: str, seconds: float) -> Fault:
        """Forward each request late."""
        return self._add(Fault(_Effect.DELAY, pattern, seconds=seconds))

    def hold(self, pattern: str, *, after: int = 0) -> Fault:
        """Keep requests back until lifted, and the events of open watches too. If its client leaves, one is dropped."""
        return self._add(Fault(_Effect.HOLD, pattern, after))

    def refuse(self, pattern: str, status: int, *, after: int = 0, times: int | None = None) -> Fault:
        """Answer in the server's place. Open watches are cut, so that they meet the refusal."""
        self.cut(pattern)
        return self._add(Fault(_Effect.REFUSE, pattern, after, times, status))

    def lose_reply(self, pattern: str, *, after: int = 0, times: int | None = 1) -> Fault:
        """Let the server act, then close the connection without an answer."""
        return self._add(Fault(_Effect.LOSE_REPLY, pattern, after, times))

    def silence(self, pattern: str) -> Fault:
        """Watches stay open and never speak again, like a dead connection. Lifting spares only new ones."""
        for watch in self._open(pattern):
            watch.silent = True
        return self._add(Fault(_Effect.SILENCE, pattern))

    def watching(self, pattern: str) -> bool:
        return bool(self._open(pattern))

    def cut(self, pattern: str, *, abruptly: bool = False) -> int:
        """End the open watches, as the server would or by breaking their connections. Returns how many there were."""
        watches = self._open(pattern)
        for watch in watches:
            watch.broken = abruptly
            watch.ended.set()
        return len(watches)

    def expire(self, pattern: str) -> None:
        """Answer watches with 410 Gone until their client has listed again."""
        self._expired |= {exchange.path for exchange in self.seen(pattern) if exchange.method == "WATCH"}
        self.cut(pattern)

    def _add(self, fault: Fault) -> Fault:
        self._faults = [*(other for other in self._faults if not other.lifted.is_set()), fault]
        return fault

    def _open(self, pattern: str) -> list[_Watch]:
        return [watch for watch in self._watches if re.search(pattern, watch.exchange.line)]

    async def handle(self, request: web.BaseRequest) -> web.StreamResponse:
        method = "WATCH" if request.query.get("watch", "").lower() in ("1", "true") else request.method
        exchange = Exchange(method, request.path, dict(request.query), await request.read())
        self.exchanges.append(exchange)
        faults = [fault for fault in self._faults if fault.strikes(exchange)]
        for fault in faults:
            if fault.effect is _Effect.DELAY:
                await asyncio.sleep(fault.seconds)
            elif fault.effect is _Effect.HOLD:
                await fault.lifted.wait()
            elif fault.effect is _Effect.REFUSE:
                exchange.status = fault.status
                return _refusal(fault.status)
        with suppress(aiohttp.ClientError, ConnectionError):
            response = await self._forward(request, exchange, {fault.effect for fault in faults})
            if response is not None:
                return response
        # The client must see what it would see of a server that is away.
        if request.transport:
            request.transport.abort()
        return web.Response(status=502)

    async def _forward(
        self, request: web.BaseRequest, exchange: Exchange, effects: set[_Effect]
    ) -> web.StreamResponse | None:
        headers = {name: request.headers[name] for name in _REQUEST_HEADERS if name in request.headers}
        url = request.rel_url.with_path(self.rewrite_path(request.path)).with_query(request.query)
        async with self._upstream.request(request.method, url, data=exchange.body or None, headers=headers) as reply:
            exchange.status = reply.status
            if _Effect.LOSE_REPLY in effects:
                return None
            headers = {name: reply.headers[name] for name in _REPLY_HEADERS if name in reply.headers}
            if exchange.method == "WATCH" and reply.ok:
                response = web.StreamResponse(headers=headers)
                await response.prepare(request)
                watch = _Watch(exchange, _Effect.SILENCE in effects)
                await self._stream(watch, reply, response)
                return None if watch.broken else response
            if exchange.method == "GET":
                self._expired.discard(exchange.path)
            return web.Response(status=reply.status, body=self.rewrite_reply(await reply.read()), headers=headers)

    async def _stream(self, watch: _Watch, reply: aiohttp.ClientResponse, response: web.StreamResponse) -> None:
        if watch.exchange.path not in self._expired:
            self._watches.add(watch)
            relay = asyncio.create_task(self._relay(watch, reply, response))
            try:
                await watch.ended.wait()
            finally:
                relay.cancel()
                self._watches.discard(watch)
        if watch.exchange.path in self._expired:
            await response.write(json.dumps({"type": "ERROR", "object": _status(410, "Expired")}).encode() + b"\n")

    async def _relay(self, watch: _Watch, reply: aiohttp.ClientResponse, response: web.StreamResponse) -> None:
        with suppress(aiohttp.ClientError, ConnectionError):
            async for line in reply.content:
                for fault in self._faults:
                    if fault.effect is _Effect.HOLD and fault.covers(watch.exchange):
                        await fault.lifted.wait()
                if not watch.silent:
                    await response.write(self.rewrite_reply(line))
        if not watch.silent:
            watch.ended.set()


@asynccontextmanager
async def fault_proxy(plane: ControlPlane) -> AsyncIterator[FaultProxy]:
    """The proxy shows the server's own certificate, and passes on each client's own credentials."""
    certificate = plane.endpoint.certificate
    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    tls.load_cert_chain(certificate, plane.key)
    async with aiohttp.ClientSession(
        plane.endpoint.url,
        connector=aiohttp.TCPConnector(ssl=ssl.create_default_context(cafile=certificate), limit=0),
        timeout=aiohttp.ClientTimeout(total=None),
        read_bufsize=2**22,
    ) as upstream:
        proxy = FaultProxy(upstream)
        server = web.Server(proxy.handle, handler_cancellation=True, access_log=None)
        runner = web.ServerRunner(server, shutdown_timeout=0.1)
        await runner.setup()
        try:
            await web.TCPSite(runner, LOOPBACK, 0, ssl_context=tls).start()
            proxy.endpoint = replace(plane.endpoint, url=f"https://{LOOPBACK}:{runner.addresses[0][1]}")
            yield proxy
        finally:
            await runner.cleanup()


def _refusal(status: int) -> web.Response:
    if status == HTTPStatus.TOO_MANY_REQUESTS:  # Flow control answers in plain text.
        return web.Response(status=status, text="Too many requests\n", headers={"Retry-After": "1"})
    return web.json_response(_status(status, HTTPStatus(status).phrase.replace(" ", "")), status=status)


def _status(code: int, reason: str) -> Json:
    message = "refused by the fault proxy"
    return {
        "kind": "Status",
        "apiVersion": "v1",
        "status": "Failure",
        "code": code,
        "reason": reason,
        "message": message,
    }
