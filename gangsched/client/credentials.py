"""Keeps the token, the client certificate and the trusted authorities current.

Files are reread every minute, and after a refusal or a failed connection. A plugin is rerun when what it issued has
expired or is refused. The context and the server stay those of the start, so that `kubectl config use-context` in
another terminal never sends one cluster's credentials to another.
"""

import asyncio
import base64
import math
import ssl
import time
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple
from urllib.parse import quote

import structlog

from gangsched.client.auth_provider import provide
from gangsched.client.connections import basic_login
from gangsched.client.exec_plugin import Issued, run_plugin
from gangsched.client.kubeconfig import Kubeconfig, Target, User
from gangsched.client.tls import tls_context

log = structlog.get_logger()

_REREAD_EVERY = 60
_SHORTEST_LIFE = 1
"""However often connections fail, and whatever expiry a plugin gives, a login is kept for so many seconds."""


class Login(NamedTuple):
    headers: tuple[tuple[str, str], ...]
    header_lines: str
    tls: ssl.SSLContext
    """A connection proves its certificate only once, so it must not be used after this has been replaced."""


class Credentials:
    _login: Login

    def __init__(self, kubeconfig: Kubeconfig, target: Target) -> None:
        self._kubeconfig, self._target = kubeconfig, target
        self._tls_inputs: tuple[bytes, bytes, bytes, bool] | None = None
        self._issued: tuple[User, Issued] | None = None
        self._provider_configs: dict[str, dict[str, str]] = {}
        """The refreshed tokens of an auth-provider, by what the kubeconfig says of it."""
        self._loaded_at = self._due = self._reissued_at = -math.inf
        self._renewal: asyncio.Task[None] | None = None
        self._failure = ""

    async def load(self) -> Login:
        """Raises whatever a bad file or plugin causes."""
        cluster, user = self._target.cluster, self._target.user
        authority = certificate = key = b""
        authorization, life = basic_login(cluster.url), math.inf
        if cluster.url.scheme == "https":  # kubectl never sends the user's secrets in the clear.
            authority = _content(cluster.certificate_authority, cluster.certificate_authority_data)
            if certificate := _content(user.client_certificate, user.client_certificate_data):
                key = _content(user.client_key, user.client_key_data)
            if not (own := _authorization(user)) and (user.auth_provider or (user.exec and not certificate)):
                issued = await self._issue(authority)
                own, life = issued.token and f"Bearer {issued.token}", _life(issued)
                certificate = (issued.client_certificate_data or "").encode() or certificate
                key = (issued.client_key_data or "").encode() or key
            authorization = own or authorization
            if not (authorization or certificate):
                raise ValueError("the context has no user with credentials")
        headers = _headers(authorization, user)
        inputs = (authority, certificate, key, not cluster.insecure_skip_tls_verify)
        tls = self._login.tls if inputs == self._tls_inputs else tls_context(*inputs)
        self._login = Login(headers, "".join(f"{name}: {value}\r\n" for name, value in headers), tls)
        self._tls_inputs = inputs
        self._keep_for(min(life, _REREAD_EVERY))
        return self._login

    async def current(self) -> Login:
        if time.monotonic() >= self._due:
            await self._renew(reissue=False)
        return self._login

    async def replace(self, refused: Login, sent_at: float) -> bool:
        """Returns whether there is now another login to try."""
        if self._login == refused and self._reissued_at < sent_at:
            await self._renew(reissue=True)
        return self._login != refused

    def doubt(self) -> None:
        """A connection has failed, perhaps because a certificate on either side has changed."""
        self._due = min(self._due, self._loaded_at + _SHORTEST_LIFE)

    async def close(self) -> None:
        if self._renewal and self._renewal.cancel():
            await asyncio.wait([self._renewal])

    async def _renew(self, reissue: bool) -> None:
        """Callers share one renewal, which outlives them: a slow plugin would never end if each timeout killed it."""
        if not self._renewal or self._renewal.done():
            self._renewal = asyncio.create_task(self._reload(reissue))
        await asyncio.shield(self._renewal)

    async def _reload(self, reissue: bool) -> None:
        if reissue:
            self._issued = None
        with suppress(Exception):  # A kubeconfig that is gone or half written must not keep a plugin from running.
            if self._target.context and self._kubeconfig.can_be_reread:
                target = self._kubeconfig.choose(self._target.context)
                if target.cluster.url == self._target.cluster.url:
                    self._target = target
        try:
            await self.load()
            self._failure = ""
        except Exception as error:
            if str(error) != self._failure:
                log.warning("cannot renew the credentials; the old ones stay in use", cause=str(error))
            self._failure = str(error)
            self._keep_for(5)
        if reissue:
            self._reissued_at = time.monotonic()

    async def _issue(self, authority: bytes) -> Issued:
        cluster, user = self._target.cluster, self._target.user
        if not self._issued or self._issued[0] != user or _life(self._issued[1]) <= 0:
            if user.exec:
                self._issued = user, await run_plugin(user.exec, cluster, authority)
            elif provider := user.auth_provider:
                config = self._provider_configs.setdefault(repr(provider), dict(provider.config))
                self._issued = user, await provide(provider.name, config)
        assert self._issued
        return self._issued[1]

    def _keep_for(self, seconds: float) -> None:
        self._loaded_at = time.monotonic()
        self._due = self._loaded_at + max(seconds, _SHORTEST_LIFE)


def _life(issued: Issued) -> float:
    return issued.expiration_timestamp.timestamp() - time.time() if issued.expiration_timestamp else math.inf


def _content(path: str, data: str) -> bytes:
    return Path(path).read_bytes() if path else base64.b64decode(data)


def _authorization(user: User) -> str | None:
    token = user.token
    if user.token_file:
        if not token or Path(user.token_file).exists():
            token = Path(user.token_file).read_text(encoding="utf-8").strip() or token
        if not token:
            raise ValueError(f"{user.token_file} is empty")
    if token:
        return f"Bearer {token.strip()}"
    return "Basic " + base64.b64encode(f"{user.username}:{user.password}".encode()).decode() if user.username else None


def _headers(authorization: str | None, user: User) -> tuple[tuple[str, str], ...]:
    headers = [("Authorization", authorization), ("Impersonate-User", user.as_user), ("Impersonate-Uid", user.as_uid)]
    headers += [("Impersonate-Group", group) for group in user.as_groups]
    for key, values in user.as_user_extra.items():
        headers += [(f"Impersonate-Extra-{quote(key, safe='')}", value) for value in values]
    for name, value in headers:
        if value and not value.isprintable():
            raise ValueError(f"the value for {name} holds a line break or another control character")
    return tuple((name, value) for name, value in headers if value)
