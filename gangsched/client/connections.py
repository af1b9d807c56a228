"""A pool of keep-alive connections to one server. Each carries one request at a time, and httptools parses replies.

Every bind is one request, and aiohttp needs three times as much CPU for each, which would be a third of all that the
scheduler uses. Watches are few and long, so they do use aiohttp.
"""

import asyncio
import base64
import ssl
from collections import deque
from collections.abc import Callable
from typing import NamedTuple, cast

import httptools
import msgspec
from yarl import URL

from gangsched.client.idle_limit import LONGEST_SILENCE

_CONNECT_TIMEOUT = 5
_FEWEST = 4
_PATIENCE = 0.02
"""Reads wait for a busy connection, since a handshake costs as much CPU as fifty requests. While they do, the number of
connections doubles in each such period."""
_REPLY_TIMEOUT = 65
"""The API server gives up on a request after 60 s."""
_LARGEST_HEAD = 2**20
_LARGEST_REPLY = 2**30
"""A page of a list has 2,000 objects, so this allows half a megabyte for each."""


class Response(NamedTuple):
    status: int
    body: bytes
    retry_after: bytes


class _Connection(asyncio.Protocol):
    transport: asyncio.Transport

    def __init__(self) -> None:
        self.loop = asyncio.get_running_loop()
        self.reusable, self.idle_since = True, 0.0
        self._parser = httptools.HttpResponseParser(self)
        self._answer: asyncio.Future[Response] | None = None
        self._body: list[bytes] = []
        self._retry_after = b""
        self._received = 0
        self._in_body = self._has_length = False

    async def exchange(self, request: bytes) -> Response:
        self._answer, self._received = self.loop.create_future(), 0
        alarm = self.loop.call_later(_REPLY_TIMEOUT, self.fail, TimeoutError())
        try:
            self.transport.write(request)
            return await self._answer
        except BaseException:
            self.fail(ConnectionAbortedError())  # A late reply must not be taken for the next request's.
            raise
        finally:
            alarm.cancel()
            self._answer, self._body = None, []

    def fail(self, error: Exception) -> None:
        self.reusable = False
        self.transport.abort()
        if self._answer and not self._answer.done():
            self._answer.set_exception(error)

    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        self.transport = cast(asyncio.Transport, transport)

    def connection_lost(self, error: Exception | None) -> None:
        if error is None and self._in_body and not self._has_length and self._looks_whole():
            self.on_message_complete()
        self.fail(ConnectionResetError(str(error or "the server closed the connection")))
        del self._parser  # It refers back to us, and a frozen cycle is never collected.

    def data_received(self, data: bytes) -> None:
        self._received += len(data)
        try:
            self._parser.feed_data(data)
        except (httptools.HttpParserError, httptools.HttpParserUpgrade) as error:
            self.fail(ConnectionError(f"the reply is not HTTP ({error})"))
        limit = _LARGEST_REPLY if self._in_body else _LARGEST_HEAD
        if self._received > limit and self._answer and not self._answer.done():
            self.fail(ConnectionError(f"the reply is too large (over {limit:,} bytes)"))

    def on_message_begin(self) -> None:
        self._body, self._retry_after, self._has_length = [], b"", False
        if self._answer is None or self._answer.done():  # Its rest would be taken for the next request's reply.
            self.fail(ConnectionError("a reply came that was not asked for"))

    def on_header(self, name: bytes, value: bytes) -> None:
        if (name := name.lower()) == b"retry-after":
            self._retry_after = value.strip()
        elif name in (b"content-length", b"transfer-encoding"):
            self._has_length = True

    def on_headers_complete(self) -> None:
        self._in_body = True

    def on_body(self, part: bytes) -> None:
        self._body.append(part)

    def on_message_complete(self) -> None:
        self._in_body = False
        if (status := self._parser.get_status_code()) >= 200:
            awaited = self._answer is not None and not self._answer.done()
            self.reusable = awaited and self._parser.should_keep_alive()
            if self._answer and awaited:
                self._answer.set_result(Response(status, b"".join(self._body), self._retry_after))

    def _looks_whole(self) -> bool:
        """A reply with no length ends with its connection, so only its content can show that it was not cut short."""
        try:
            msgspec.json.decode(b"".join(self._body), type=msgspec.Raw)
        except (msgspec.DecodeError, RecursionError):
            return self._parser.get_status_code() >= 400  # A gateway's error page, whose status says enough.
        return True


class _Tunnel(_Connection):
    """A proxy's answer to CONNECT ends with its headers."""

    def on_headers_complete(self) -> None:
        self.on_message_complete()


class Connections:
    def __init__(self, server: URL, tls: ssl.SSLContext, tls_name: str | None, proxy: URL | None) -> None:
        self._server, self._tls, self._tls_name, self._proxy = server, tls, tls_name, proxy
        self._prefix, self._host = server.raw_path.rstrip("/"), server.host_port_subcomponent
        self._idle: list[_Connection] = []
        self._busy = 0
        self._waiting: deque[asyncio.Future[None]] = deque()
        self._growth: asyncio.TimerHandle | None = None

    async def request(
        self, method: str, path: str, headers: str, body: bytes, may_send: Callable[[], bool]
    ) -> Response:
        """Send the request, if `may_send` is still true once it has a connection. Raises `OSError`."""
        head = f"{method} {self._prefix}{path} HTTP/1.1\r\nHost: {self._host}\r\n{headers}"
        request = f"{head}Content-Length: {len(body)}\r\n\r\n".encode() + body
        while True:
            if method == "GET" and not self._idle and self._busy >= _FEWEST:
                await self._until_one_is_free()
            connection, kept = None, self._take()
            self._busy += 1
            try:
                connection = kept or await self._connect()
                if not may_send():
                    raise ConnectionAbortedError("the Lease has lapsed")
                return await connection.exchange(request)
            except ConnectionResetError:
                if not (kept and method == "GET"):  # The server may have closed it just as it was taken.
                    raise
            finally:
                self._busy -= 1
                if connection:
                    self._give_back(connection)

    def close(self) -> None:
        while self._idle:
            self._idle.pop().transport.abort()

    async def _until_one_is_free(self) -> None:
        loop = asyncio.get_running_loop()
        self._waiting.append(turn := loop.create_future())
        self._growth = self._growth or loop.call_later(_PATIENCE, self._grow)
        await turn

    def _grow(self) -> None:
        self._release(max(self._busy, _FEWEST))
        self._growth = asyncio.get_running_loop().call_later(_PATIENCE, self._grow) if self._waiting else None

    def _release(self, count: int) -> None:
        while self._waiting and count:
            if not (turn := self._waiting.popleft()).done():
                turn.set_result(None)
                count -= 1
        if self._growth and not self._waiting:
            self._growth.cancel()
            self._growth = None

    def _take(self) -> _Connection | None:
        while self._idle:
            connection = self._idle.pop()
            is_fresh = connection.loop.time() < connection.idle_since + LONGEST_SILENCE
            if connection.reusable and is_fresh and not connection.transport.is_closing():
                return connection
            connection.transport.abort()
        return None

    def _give_back(self, connection: _Connection) -> None:
        if connection.reusable:
            connection.idle_since = connection.loop.time()
            self._idle.append(connection)
            self._release(1)
        else:
            connection.transport.abort()

    async def _connect(self) -> _Connection:
        server, name = self._server, self._tls_name or self._server.raw_host
        async with asyncio.timeout(_CONNECT_TIMEOUT):
            if self._proxy is None:
                return await self._open(server, _Connection, name)
            tunnel, connection = await self._open(self._proxy, _Tunnel, self._proxy.raw_host), _Connection()
            target, login = f"{server.host_subcomponent}:{server.port}", basic_login(self._proxy)
            headers = f"Host: {target}\r\n" + f"Proxy-Authorization: {login}\r\n" * bool(login)
            status = (await tunnel.exchange(f"CONNECT {target} HTTP/1.1\r\n{headers}\r\n".encode())).status
            if status != 200:
                tunnel.transport.abort()
                raise ConnectionRefusedError(f"the proxy at {self._proxy.host} answered {status}")
            if server.scheme == "https":
                secured = await tunnel.loop.start_tls(tunnel.transport, connection, self._tls, server_hostname=name)
                connection.connection_made(cast(asyncio.Transport, secured))
            else:
                tunnel.transport.set_protocol(connection)
                connection.connection_made(tunnel.transport)
            return connection

    async def _open(self, url: URL, kind: type[_Connection], name: str | None) -> _Connection:
        if url.scheme not in ("http", "https") or not url.raw_host or not url.port:
            raise ConnectionError("its address must start with https:// or http://")
        tls, name = (self._tls, name) if url.scheme == "https" else (None, None)
        opening = asyncio.get_running_loop().create_connection(
            kind, url.raw_host, url.port, ssl=tls, server_hostname=name
        )
        return (await opening)[1]


def basic_login(url: URL) -> str | None:
    """The value of an Authorization header, if the address has a user."""
    return url.user and "Basic " + base64.b64encode(f"{url.user}:{url.password or ''}".encode()).decode()
