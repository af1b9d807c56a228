"""Sends requests to the API server, with the credentials that kubernetes-asyncio loads.

That library's generated calls are not used: they cost three times the CPU, and raise on a bind that has succeeded.
"""

import asyncio
import os
import ssl
import time
import urllib.request
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple

import aiohttp
import msgspec
from kubernetes_asyncio.client import Configuration
from kubernetes_asyncio.config import load_incluster_config, load_kube_config
from kubernetes_asyncio.config.incluster_config import SERVICE_TOKEN_FILENAME
from yarl import URL

from gangsched.client.connections import Connections, basic_login
from gangsched.client.idle_limit import LONGEST_SILENCE
from gangsched.client.metrics import API_ERRORS
from gangsched.manifests.files.sources import MIB, read_bytes
from gangsched.manifests.files.syntax import check_limits
from gangsched.model.errors import UserError

TRANSPORT_ERRORS = (aiohttp.ClientError, OSError)
"""After one of these, a request may or may not have taken effect."""

_TIMEOUT = aiohttp.ClientTimeout(total=65, sock_connect=5)  # The server gives up on a request after 60 s.
_HEADERS = "User-Agent: gangsched\r\nAccept: application/json\r\n"
_LONGEST_PAUSE = 32.0
_LARGEST_KUBECONFIG = 16 * MIB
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


class Api:
    def __init__(self, kubeconfig: str | None, context: str | None) -> None:
        self._kubeconfig = kubeconfig or os.environ.get("KUBECONFIG") or "~/.kube/config"
        self._context, self._named = context, kubeconfig is not None
        self._config = Configuration()
        self.namespace = "default"
        """The namespace of the kubeconfig's context, or of our own pod."""
        self._loaded_at = 0.0
        self._loading = asyncio.Lock()

    async def __aenter__(self) -> "Api":
        try:
            await self._load()
            config = self._config
            self._tls = ssl.create_default_context(cafile=config.ssl_ca_cert)
            if not config.verify_ssl:
                self._tls.check_hostname, self._tls.verify_mode = False, ssl.CERT_NONE
            self._load_certificate()
            self.server = str(config.host)
            url = URL(self.server)
        except UserError:
            raise
        except Exception as error:  # A malformed file can make the loader raise any kind of exception.
            cause = f"{type(error).__name__}: {error}"
            raise UserError(f"cannot use the kubeconfig {self._kubeconfig} ({cause}); try `kubectl version`") from None
        # The proxy is looked up once, since aiohttp's own look-up costs more than the rest of a request.
        from_environment = None if urllib.request.proxy_bypass(url.host or "") else urllib.request.getproxies()
        self._proxy = config.proxy or (from_environment or {}).get(url.scheme)
        self._connector = aiohttp.TCPConnector(ssl=self._tls, limit=0, keepalive_timeout=LONGEST_SILENCE)
        self.session = self.new_session()
        """Watches use this session. Single requests take the cheaper `Connections`."""
        self._connections = Connections(
            url, self._tls, config.tls_server_name, URL(self._proxy) if self._proxy else None
        )
        self._basic_login = basic_login(url)
        return self

    async def __aexit__(self, *_: object) -> None:
        self._connections.close()
        await self.session.close()
        await self._connector.close()

    def new_session(self, *middlewares: aiohttp.ClientMiddlewareType) -> aiohttp.ClientSession:
        return aiohttp.ClientSession(
            connector=self._connector,
            connector_owner=False,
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
    ) -> Reply:
        """Send one request, if `may_send` is still true once it has a connection. Raises `TRANSPORT_ERRORS`."""
        data, headers = (
            (b"", _HEADERS) if body is None else (_encode(body), f"{_HEADERS}Content-Type: {content_type}\r\n")
        )
        started = time.monotonic()
        try:
            response = await self._connections.request(
                method, path, headers + await self._authorization_header(), data, may_send
            )
            if response.status == 401 and await self._renew(started):
                response = await self._connections.request(
                    method, path, headers + await self._authorization_header(), data, may_send
                )
        except OSError:
            API_ERRORS.labels("none").inc()
            raise
        _count(response.status)
        return Reply(response.status, response.body, _pause(response.retry_after.decode("latin-1")))

    async def read(self, path: str) -> Reply:
        """Send a GET, and retry until the server gives an answer that is neither throttling nor a server error."""
        pause = 0.1
        while True:
            with suppress(*TRANSPORT_ERRORS):
                reply = await self.send("GET", path)
                if not reply.busy and reply.status < 500:
                    return reply
                pause = max(pause, reply.retry_after)
            await asyncio.sleep(pause)
            pause = min(2 * pause, 2)

    def unreachable(self, error: Exception) -> UserError:
        cause = str(error) or "no answer"
        return UserError(f"cannot reach the API server at {self.server} ({cause}); try `kubectl version`")

    def refusal(self, reply: Reply) -> UserError:
        if reply.status in (401, 403):
            return UserError(f"the API server at {self.server} refused the credentials ({reply.message}); log in again")
        return UserError(f"the API server at {self.server} failed to answer ({reply.message}); try again")

    async def _authenticate(
        self, request: aiohttp.ClientRequest, send: aiohttp.ClientHandlerType
    ) -> aiohttp.ClientResponse:
        request.server_hostname = self._config.tls_server_name
        await self._add_authorization(request)
        started = time.monotonic()
        try:
            response = await send(request)
            if response.status == 401 and await self._renew(started):
                response.release()
                await self._add_authorization(request)
                response = await send(request)
        except TRANSPORT_ERRORS:
            API_ERRORS.labels("none").inc()
            raise
        _count(response.status)
        return response

    async def _add_authorization(self, request: aiohttp.ClientRequest) -> None:
        if token := await self._token():
            request.headers["Authorization"] = token

    async def _authorization_header(self) -> str:
        token = await self._token()
        return f"Authorization: {token}\r\n" if token else ""

    async def _token(self) -> str | None:
        # In a cluster, this call also rereads the rotating token's file once a minute.
        token: str | None = await self._config.get_api_key_with_prefix("BearerToken") or self._basic_login
        return token and " ".join(token.split())  # A line break would end the header.

    async def _renew(self, refused_at: float) -> bool:
        """Reload the credentials, which reruns an exec plugin. Returns whether they are newer than those refused."""
        async with self._loading:
            if self._loaded_at < refused_at and time.monotonic() - self._loaded_at > 1:
                with suppress(Exception):  # If reloading fails, the caller reports the original refusal.
                    await self._load()
                    self._load_certificate()
            return self._loaded_at >= refused_at

    async def _load(self) -> None:
        config, self._loaded_at = Configuration(), time.monotonic()
        paths = (Path(path).expanduser() for path in self._kubeconfig.split(os.pathsep) if path)
        if files := [str(path) for path in paths if path.is_file()]:
            for file in files:
                _check_kubeconfig(file)
            loader = await load_kube_config(self._kubeconfig, self._context, config, persist_config=False)
            self.namespace = (loader.current_context or {}).get("context", {}).get("namespace") or "default"
        elif "KUBERNETES_SERVICE_HOST" in os.environ and not self._named:
            load_incluster_config(config)
            self.namespace = Path(SERVICE_TOKEN_FILENAME).with_name("namespace").read_text(encoding="utf-8").strip()
        else:
            cure = "set KUBECONFIG or --kubeconfig, or start a local cluster with `gangsched sandbox`"
            raise UserError(f"no kubeconfig at {self._kubeconfig}; {cure}")
        self._config = config

    def _load_certificate(self) -> None:
        if self._config.cert_file:
            self._tls.load_cert_chain(self._config.cert_file, self._config.key_file)


def _check_kubeconfig(file: str) -> None:
    """The library's parser has no limits, and a few lines of aliases can keep it busy for ever."""
    source = read_bytes(file, _LARGEST_KUBECONFIG).decode()
    if "*" in source.text:
        check_limits(source)


def retry_after(response: aiohttp.ClientResponse) -> float:
    return _pause(response.headers.get("Retry-After", ""))


def _pause(written: str) -> float:
    return min(float(written), _LONGEST_PAUSE) if written.isdecimal() else 0


def _count(status: int) -> None:
    if status >= 400 and status not in (404, 409):
        API_ERRORS.labels(status).inc()
