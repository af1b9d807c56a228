"""Asks the API server who a token stands for, and what that user may read. Without its answer nobody gets anything."""

import asyncio
import hashlib
import re
from collections.abc import Awaitable, Callable, Collection, Hashable, Mapping
from typing import Any, Generic, NamedTuple, TypeVar

import msgspec
import structlog
from cachetools import TLRUCache

from gangsched.client.api import TRANSPORT_ERRORS, Api
from gangsched.dashboard.refusals import Refusal
from gangsched.model.errors import UserError

K = TypeVar("K", bound=Hashable)
V = TypeVar("V")
log = structlog.get_logger()

TOKEN_SECONDS, GRANT_SECONDS, DENIAL_SECONDS = 10.0, 30.0, 60.0
"""For how long an answer is remembered. Most are denials, one for each viewer and each other team's namespace."""
_MOST_TOKENS, _MOST_RIGHTS = 4096, 100_000
_MOST_IN_FLIGHT = 8
_MOST_TOKENS_WAITING = 256
_TIMEOUT = 10
_TOKEN = re.compile(r"[!-~]+")
_TOKEN_REVIEWS = "/apis/authentication.k8s.io/v1/tokenreviews"
_ACCESS_REVIEWS = "/apis/authorization.k8s.io/v1/subjectaccessreviews"


class Viewer(NamedTuple):
    name: str
    subject: bytes
    """The JSON with which an access review names the user, with groups and extras such as a token's scopes."""


class Right(NamedTuple):
    """To list a resource."""

    resource: str
    group: str = ""
    namespace: str = ""


def bearer_token(headers: Mapping[str, str]) -> str:
    """A proxy passes an ID token in the first header, or an access token in the second. Its word for a name is void."""
    scheme, _, token = headers.get("Authorization", "").partition(" ")
    token = (token if scheme.lower() == "bearer" else headers.get("X-Forwarded-Access-Token", "")).strip()
    if not _TOKEN.fullmatch(token):
        raise Refusal(401, "the request has no bearer token; sign in, or have the proxy pass the user's token on")
    return token


class Reviewer:
    def __init__(self, api: Api) -> None:
        self._api = api
        self._viewers = _Answers[bytes, Viewer | None](_MOST_TOKENS, lambda _: TOKEN_SECONDS)
        self._rights = _Answers[tuple[Viewer, Right], bool](
            _MOST_RIGHTS, lambda allowed: GRANT_SECONDS if allowed else DENIAL_SECONDS
        )

    async def check_own_rights(self) -> None:
        trials = {_TOKEN_REVIEWS: {"token": "none"}, _ACCESS_REVIEWS: {"user": "none", "resourceAttributes": {}}}
        for path, spec in trials.items():
            try:
                reply = await asyncio.wait_for(self._api.send("POST", path, {"spec": spec}), _TIMEOUT)
            except TRANSPORT_ERRORS as error:
                raise self._api.unreachable(error) from None
            if reply.status == 403:
                cure = "grant it, as the chart does, or bind the ClusterRole system:auth-delegator"
                raise UserError(f"a shared dashboard needs the right to create {path.rpartition('/')[2]}; {cure}")
            if not reply.ok:
                raise self._api.refusal(reply)

    async def viewer_of(self, token: str) -> Viewer:
        key = hashlib.sha256(token.encode()).digest()
        if self._viewers.waiting >= _MOST_TOKENS_WAITING and key not in self._viewers.known:
            raise Refusal(429, "too many tokens wait to be checked; try again", retry_after=1)
        if viewer := await self._viewers.get(key, lambda: self._review_token(token)):
            return viewer
        raise Refusal(401, "the API server does not accept the token, which may have expired; sign in again")

    async def may(self, viewer: Viewer, right: Right) -> bool:
        return await self._rights.get((viewer, right), lambda: self._review_access(viewer, right))

    async def readable(self, viewer: Viewer, namespaces: Collection[str]) -> frozenset[str]:
        """Those in which the viewer may list pods."""
        known = {name: self._rights.known.get((viewer, Right("pods", "", name))) for name in namespaces}
        unknown = [name for name, allowed in known.items() if allowed is None]
        answers = await asyncio.gather(*(self.may(viewer, Right("pods", "", name)) for name in unknown))
        return frozenset(name for name, allowed in (*known.items(), *zip(unknown, answers, strict=True)) if allowed)

    async def _review_token(self, token: str) -> Viewer | None:
        status = await self._review(_TOKEN_REVIEWS, {"token": token})
        user = status.get("user", {})
        if status.get("authenticated") is not True or not user.get("username"):
            return None
        subject = {"user": user["username"]} | {name: user[name] for name in ("uid", "groups", "extra") if name in user}
        return Viewer(user["username"], msgspec.json.encode(subject))

    async def _review_access(self, viewer: Viewer, right: Right) -> bool:
        spec = msgspec.json.decode(viewer.subject) | {"resourceAttributes": {"verb": "list", **right._asdict()}}
        return (await self._review(_ACCESS_REVIEWS, spec)).get("allowed") is True

    async def _review(self, path: str, spec: dict[str, Any]) -> dict[str, Any]:
        try:
            reply = await asyncio.wait_for(self._api.send("POST", path, {"spec": spec}), _TIMEOUT)
            if reply.ok:
                return dict(reply.json()["status"])
            cause = reply.message
        except (*TRANSPORT_ERRORS, msgspec.DecodeError) as error:
            cause = str(error) or "no answer"
        log.warning("a review failed", kind=path.rpartition("/")[2], cause=cause)
        raise Refusal(503, "the API server does not say what you may see, so nothing is shown", retry_after=5)


class _Answers(Generic[K, V]):
    """Remembers answers for a while, and failures not at all. Those who ask at once share one request."""

    def __init__(self, most: int, seconds: Callable[[V], float]) -> None:
        self.known: TLRUCache[K, V] = TLRUCache(most, lambda _, answer, now: now + seconds(answer))
        self._asked: dict[K, asyncio.Task[V]] = {}
        self._slots = asyncio.Semaphore(_MOST_IN_FLIGHT)

    @property
    def waiting(self) -> int:
        return len(self._asked)

    async def get(self, key: K, ask: Callable[[], Awaitable[V]]) -> V:
        try:
            return self.known[key]
        except KeyError:
            if key not in self._asked:
                self._asked[key] = asyncio.create_task(self._learn(key, ask))
                self._asked[key].add_done_callback(lambda task: task.cancelled() or task.exception())
        return await asyncio.shield(self._asked[key])

    async def _learn(self, key: K, ask: Callable[[], Awaitable[V]]) -> V:
        try:
            async with self._slots:
                answer = self.known[key] = await ask()
            return answer
        finally:
            del self._asked[key]
