"""Sends requests to the API server, with the current credentials.

kubernetes-asyncio's generated calls are not used: they cost three times the CPU, and raise on a successful bind.
"""

import asyncio
import ssl
import time
from collections.abc import Callable
from contextlib import suppress
from typing import Any, NamedTuple, cast

import aiohttp
import msgspec
from aiohttp.client_reqrep import ConnectionKey

from gangsched.client.connections import Connections, Response
from gangsched.client.credentials import Credentials, Login
from gangsched.client.idle_limit import LONGEST_SILENCE
from gangsched.client.kubeconfig import Kubeconfig
from gangsched.client.login_backoff import LoginBackoff
from gangsched.client.metrics import API_ERRORS
from gangsched.client.overrides import NO_OVERRIDES, Overrides
from gangsched.client.proxy import choose_proxy
from gangsched.model.errors import UserError

TRANSPORT_ERRORS = (aiohttp.ClientError, OSError)
"""After one of these, a request may or may not have taken effect."""

_TIMEOUT = aiohttp.ClientTimeout(total=65, sock_connect=5)  # The server gives up on a request after 60 s.
_HEADERS = "User-Agent: gangsched\r\nAccept: {}\r\n"
_LONGEST_PAUSE = 32.0
_encode = msgspec.json.Encoder().encode


class Reply(NamedTuple):
    status: int
    body: bytes
    retry_after: float

    @property
    def ok(self) -> bool:
        return self.status < 300

    @property
    def busy(self) -> bool:
        """Whether the server did not get to the request. A disruption budget's 429 is an answer, not throttling."""
        return self.status in (401, 503) or (self.status == 429 and b"DisruptionBudget" not in self.body)

    @property
    def message(self) -> str:
        with suppress(msgspec.DecodeError, KeyError, TypeError):
            return str(self.json()["message"])[:600]
        return f"{self.status} {self.body[:200].decode(errors='replace').strip()}"

    def json(self) -> Any:
        return msgspec.json.decode(self.body)


class _Request(aiohttp.ClientRequest):
    """Takes a connection that was made with its own TLS context, which a renewal replaces."""

    tls: ssl.SSLContext

    @property
    def ssl(self) -> ssl.SSLContext:
        return self.tls

    @property
    def connection_key(self) -> ConnectionKey:
        return super().connection_key._replace(ssl=self.tls)


class Api:
    def __init__(self, kubeconfig: str | None, context: str | None, overrides: Overrides = NO_OVERRIDES) -> None:
        self._kubeconfig, self._context = Kubeconfig(kubeconfig, overrides), context
        self.request_timeout = overrides.request_timeout
        self.namespace = "default"
        """The namespace of the kubeconfig's context, or of our own pod."""
        self.may_watch = asyncio.Event()
        """While it is clear, a first list is not yet followed by its watch."""
        self.may_watch.set()
        self._backoff = LoginBackoff()

    async def __aenter__(self) -> "Api":
        try:
            target = self._kubeconfig.choose(self._context)
            self._url, self._tls_name = target.cluster.url, target.cluster.tls_server_name or None
            self._proxy = choose_proxy(self._url, target.cluster.proxy_url)
            self._credentials = Credentials(self._kubeconfig, target)
            self._tls = (await self._credentials.load()).tls
        except UserError:
            raise
        except Exception as error:  # Files, certificates and an OIDC issuer can each fail in many ways.
            name = self._kubeconfig.name
            raise UserError(f"cannot use the kubeconfig {name} ({error}); try `kubectl version`") from None
        self.server, self.namespace = str(self._url.with_user(None)).rstrip("/"), target.namespace
        self._connector = aiohttp.TCPConnector(limit=0, keepalive_timeout=LONGEST_SILENCE)
        self.session = self.new_session()
        """Watches use this session. Single requests take the cheaper `Connections`."""
        self._connections = self._new_connections()
        return self

    async def __aexit__(self, *_: object) -> None:
        self._connections.close()
        await self._credentials.close()
        await self.session.close()
        await self._connector.close()

    def new_session(self, *middlewares: aiohttp.ClientMiddlewareType) -> aiohttp.ClientSession:
        return aiohttp.ClientSession(
            connector=self._connector,
            connector_owner=False,
            request_class=_Request,
            middlewares=(*middlewares, self._authenticate),
            headers={"User-Agent": "gangsched", "Accept-Encoding": "identity"},
            cookie_jar=aiohttp.DummyCookieJar(),
            proxy=self._proxy,
            timeout=_TIMEOUT,
            read_bufsize=2**20,
        )

    async def send(
        self,
        method: str,
        path: str,
        body: Any = None,
        content_type: str = "application/json",
        may_send: Callable[[], bool] = lambda: True,
        accept: str = "application/json",
    ) -> Reply:
        """Send one request, if `may_send` is still true once it has a connection. Raises `TRANSPORT_ERRORS`.

        A body of bytes is sent as it is, and any other as JSON.
        """
        data, headers = b"", _HEADERS.format(accept)
        if body is not None:
            data, headers = (
                body if isinstance(body, bytes) else _encode(body),
                f"{headers}Content-Type: {content_type}\r\n",
            )
        await self._backoff.wait()
        login, started = await self._credentials.current(), time.monotonic()
        try:
            response = await self._request(login, method, path, headers, data, may_send)
            if response.status == 401 and await self._credentials.replace(login, started):
                response = await self._request(await self._credentials.current(), method, path, headers, data, may_send)
        except OSError:
            self._failed()
            raise
        self._answered(response.status)
        return Reply(response.status, response.body, _pause(response.retry_after.decode("latin-1")))

    async def read(self, path: str, accept: str = "application/json") -> Reply:
        """Send a GET, and retry until the server gives an answer that is neither throttling nor a server error."""
        pause = 0.1
        while True:
            with suppress(*TRANSPORT_ERRORS):
                reply = await self.send("GET", path, accept=accept)
                if not reply.busy and reply.status < 500:
                    return reply
                pause = max(pause, reply.retry_after)
            await asyncio.sleep(pause)
            pause = min(2 * pause, 2)

    def unreachable(self, error: Exception) -> UserError:
        cause = str(error) or "no answer"
        route = f" through the proxy {self._proxy.with_user(None)}" if self._proxy else ""
        return UserError(f"cannot reach the API server at {self.server}{route} ({cause}); try `kubectl version`")

    def refusal(self, reply: Reply) -> UserError:
        if reply.status in (401, 403):
            return UserError(f"the API server at {self.server} refused the credentials ({reply.message}); log in again")
        return UserError(f"the API server at {self.server} failed to answer ({reply.message}); try again")

    def _new_connections(self) -> Connections:
        return Connections(self._url, self._tls, self._tls_name, self._proxy)

    async def _request(
        self, login: Login, method: str, path: str, headers: str, data: bytes, may_send: Callable[[], bool]
    ) -> Response:
        if login.tls is not self._tls:
            self._connections.close()
            self._tls = login.tls
            self._connections = self._new_connections()
        connections = self._connections
        request = connections.request(method, path, headers + login.header_lines, data, may_send)
        try:
            return await (asyncio.wait_for(request, self.request_timeout) if self.request_timeout else request)
        finally:
            if connections is not self._connections:  # A request in flight outlives a renewal; its connection does not.
                connections.close()

    async def _authenticate(
        self, request: aiohttp.ClientRequest, send: aiohttp.ClientHandlerType
    ) -> aiohttp.ClientResponse:
        request.server_hostname = self._tls_name
        await self._backoff.wait()
        login, started = await self._credentials.current(), time.monotonic()
        try:
            response = await send(self._signed(request, login))
            if response.status == 401 and await self._credentials.replace(login, started):
                response.release()
                response = await send(self._signed(request, await self._credentials.current()))
        except TRANSPORT_ERRORS:
            self._failed()
            raise
        self._answered(response.status)
        return response

    def _signed(self, request: aiohttp.ClientRequest, login: Login) -> aiohttp.ClientRequest:
        cast(_Request, request).tls = login.tls
        for name, _ in login.headers:
            request.headers.popall(name, None)
        if (request.url.host, request.url.port) == (self._url.host, self._url.port):  # A redirect may lead elsewhere.
            request.headers.extend(login.headers)
        return request

    def _failed(self) -> None:
        self._credentials.doubt()
        API_ERRORS.labels("none").inc()

    def _answered(self, status: int) -> None:
        self._backoff.answered(status)
        if status >= 400 and status not in (404, 409):
            API_ERRORS.labels(status).inc()


def retry_after(response: aiohttp.ClientResponse) -> float:
    return _pause(response.headers.get("Retry-After", ""))


def _pause(written: str) -> float:
    return min(float(written), _LONGEST_PAUSE) if written.isdecimal() else 0
