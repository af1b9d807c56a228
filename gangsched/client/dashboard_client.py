"""Asks a dashboard's server in place of the API server, for a user who may not read the whole cluster.

The token is good for the API server too, so it goes only to the URL that the user named, over verified TLS or to
loopback. No redirect is followed.
"""

import asyncio
import ssl
from collections.abc import Iterator, Mapping, Sequence
from contextlib import closing
from datetime import date
from typing import TYPE_CHECKING, TypeVar

import aiohttp
import msgspec
from yarl import URL

from gangsched.client.api import TRANSPORT_ERRORS
from gangsched.client.dashboard_api import MOST_BODY, PlanRequest
from gangsched.client.dashboard_login import DashboardLogin
from gangsched.client.proxy import choose_proxy, is_loopback
from gangsched.client.tls import tls_context
from gangsched.explain.answers import Explanation, Findings, Plan, QueueTree, Status, UsageReport
from gangsched.manifests.files.objects import Manifest
from gangsched.manifests.files.sources import MIB, read_bytes
from gangsched.model.errors import UserError

if TYPE_CHECKING:  # It would bring in the engine, which takes longer than the server's answer.
    from gangsched.explain.usage_report import Period

T = TypeVar("T")
_Query = Mapping[str, str | Sequence[str]]

_LONGEST_SILENCE = 300


class _Failure(msgspec.Struct):
    error: str | None = None


class DashboardClient:
    """Synchronous, like the commands. Every failure is a `UserError`."""

    def __init__(self, url: str, authority: str | None, login: DashboardLogin, timeout: float | None) -> None:
        self._url, self._login, self._tls = _checked(url), login, _trusting(authority)
        self._timeout = aiohttp.ClientTimeout(total=timeout, sock_connect=10, sock_read=_LONGEST_SILENCE)
        self._runner = asyncio.Runner()
        self._session: aiohttp.ClientSession | None = None
        self.namespace = login.namespace

    def close(self) -> None:
        with self._runner:
            if self._session:
                self._runner.run(self._session.close())
            self._runner.run(self._login.close())

    def status(self, namespace: str | None, running: bool) -> Status:
        return self._ask(Status, "status", {"namespace": namespace or ""} | ({"all": ""} if running else {}))

    def queues(self) -> QueueTree:
        return self._ask(QueueTree, "queues", {"namespace": self.namespace})

    def explain(self, namespace: str, name: str) -> Explanation:
        return self._ask(Explanation, "explanation", {"gang": f"{namespace}/{name}"})

    def suggest(self, namespace: str, name: str, seconds: float | None) -> Iterator[Findings]:
        """The explanation stands without suggestions, so a failure here only ends the search, with a note."""
        found, query = Findings(), {"gang": f"{namespace}/{name}"}
        if seconds is not None:
            query["budget"] = f"{seconds:.3f}"
        try:
            with closing(self._runner.run(self._send("suggestions", query))) as response:
                while not found.done:
                    yield (found := self._decoded(Findings, self._runner.run(self._line(response))))
        except UserError as error:
            notes = [f"The search for suggestions has failed: {error}."]
            yield msgspec.structs.replace(found, done=True, cut_short=True, notes=notes)

    def plan(self, manifests: list[Manifest]) -> Plan:
        """The files go as they are written, so that an error can name its line."""
        files = [(each.name, each.text) for each in dict.fromkeys(each.source for each in manifests)]
        names = [(name.encode(errors="replace").decode(), text) for name, text in files]
        if len(body := msgspec.json.encode(PlanRequest(self.namespace, names))) > MOST_BODY:
            raise UserError(f"the manifests are larger than the limit of {MOST_BODY // MIB} MiB for --server")
        return self._ask(Plan, "plan", {}, body)

    def usage(
        self, by: Sequence[str], period: "Period", resources: Sequence[str], namespace: str | None
    ) -> UsageReport:
        days = {name: str(x) if isinstance(x, date) else f"{x:.3f}" for name, x in period._asdict().items()}
        query = {"by": ",".join(by), "resource": list(resources), "namespace": namespace or "", **days}
        return self._ask(UsageReport, "usage", query)

    def _ask(self, kind: type[T], route: str, query: _Query, body: bytes | None = None) -> T:
        async def read() -> bytes:
            with closing(await self._send(route, query, body)) as response:
                return await self._rest(response)

        return self._decoded(kind, self._runner.run(read()))

    async def _send(self, route: str, query: _Query, body: bytes | None = None) -> aiohttp.ClientResponse:
        response = await self._request(route, query, body)
        if response.status == 401 and await self._login.renew():
            response.close()
            response = await self._request(route, query, body)
        if response.status == 200:
            return response
        with closing(response):
            raise self._refusal(response, await self._rest(response))

    async def _request(self, route: str, query: _Query, body: bytes | None) -> aiohttp.ClientResponse:
        self._session = self._session or aiohttp.ClientSession(
            headers={"User-Agent": "gangsched", "Accept": "application/json"},
            cookie_jar=aiohttp.DummyCookieJar(),
            proxy=choose_proxy(self._url, ""),
            timeout=self._timeout,
            read_bufsize=4 * MIB,
        )
        headers = {"Content-Type": "application/json"} if body else {}
        if token := await self._login.token():
            headers["Authorization"] = f"Bearer {token}"
        url, method = (self._url / "api" / route).with_query(query), "POST" if body else "GET"
        try:
            return await self._session.request(
                method, url, data=body, headers=headers, allow_redirects=False, ssl=self._tls
            )
        except aiohttp.ClientConnectorCertificateError as error:
            cause = getattr(error.certificate_error, "verify_message", "it is not trusted")
            raise UserError(f"the certificate of {self._url} is refused ({cause}); see --server-ca") from None
        except TRANSPORT_ERRORS as error:
            raise self._unreachable(error) from None

    async def _rest(self, response: aiohttp.ClientResponse) -> bytes:
        try:
            return await response.read()
        except TRANSPORT_ERRORS as error:
            raise self._unreachable(error) from None

    async def _line(self, response: aiohttp.ClientResponse) -> bytes:
        try:
            if line := await response.content.readline():
                return line
        except TRANSPORT_ERRORS as error:
            raise self._unreachable(error) from None
        raise UserError(f"{self._url} has broken off its answer")

    def _decoded(self, kind: type[T], body: bytes) -> T:
        if said := _said_in(body):
            raise UserError(said)
        try:
            return msgspec.json.decode(body, type=kind)
        except msgspec.DecodeError as error:
            cure = "is it a gangsched dashboard, and no newer than this command?"
            raise UserError(f"the answer of {self._url} cannot be read ({error}); {cure}") from None

    def _refusal(self, response: aiohttp.ClientResponse, body: bytes) -> UserError:
        status, said = response.status, _said_in(body)
        if self._login.why_no_token and (status == 401 or (not said and status in (302, 403))):
            return UserError(f"{self._url} wants a bearer token, but {self._login.why_no_token}")
        if 300 <= status < 400:
            cure = "name the dashboard's own URL, or have the proxy before it let bearer tokens through"
            return UserError(f"{self._url} answers with a redirect, which the token does not follow; {cure}")
        if said:
            return UserError(said)
        if status >= 500:
            return UserError(f"{self._url} failed to answer ({status} {response.reason}); try again")
        hint = "a proxy before it may refuse the token, or else " * (status in (401, 403))
        return UserError(f"{self._url} answers {status} {response.reason}; {hint}it is not a gangsched dashboard")

    def _unreachable(self, error: Exception) -> UserError:
        # The text of an error about a response would quote the request, whose headers hold the token.
        cause = error.message if isinstance(error, aiohttp.ClientResponseError) else str(error)
        return UserError(f"cannot reach the dashboard at {self._url} ({cause or 'no answer'})")


def _checked(written: str) -> URL:
    try:
        url = URL(written.strip())
    except ValueError:
        url = URL()
    if url.scheme not in ("http", "https") or not url.host or url.user or url.password:
        raise UserError("--server must be a URL without a login, such as https://gangsched.example.com")
    if url.scheme == "http" and not is_loopback(url):
        cure = "use https://, or a tunnel to 127.0.0.1 such as `kubectl port-forward`"
        raise UserError(f"the token would travel to {url.host} in the clear; {cure}")
    return url.with_query(None).with_fragment(None)


def _trusting(authority: str | None) -> ssl.SSLContext:
    """Never with the kubeconfig's client certificate or its insecure-skip-tls-verify, which are for the API server."""
    try:
        return tls_context((read_bytes(authority, MIB).data or b"\n") if authority else b"")
    except (ssl.SSLError, ValueError):
        raise UserError(f"{authority} holds no certificate in PEM") from None


def _said_in(body: bytes) -> str | None:
    try:
        return msgspec.json.decode(body, type=_Failure).error
    except (msgspec.DecodeError, ValueError):
        return None
