"""Finds out whether each scheduler that has published itself is alive, from the Lease that it names. It only reads.

A Lease's age is measured on the API server's clock alone, since the reader's and the scheduler's may both be wrong.
"""

import asyncio
import time
from contextlib import suppress
from datetime import datetime
from email.utils import parsedate_to_datetime
from urllib.parse import quote

import aiohttp
import msgspec

from gangsched.client.api import TRANSPORT_ERRORS, Api
from gangsched.manifests.meta import Wire
from gangsched.manifests.observing.observation import Heartbeat
from gangsched.manifests.scheduler_object import PATH, PUBLISHER

_POLL_EVERY = 3
_SLACK = 2
"""Both times are whole seconds."""
_MOST_SCHEDULERS = 32


class _Name(Wire):
    name: str = ""
    namespace: str = ""


class _Status(Wire):
    lease: _Name | None = None


class _Scheduler(Wire):
    metadata: _Name
    status: _Status | None = None


class _Schedulers(Wire):
    items: list[_Scheduler]


class _Write(Wire):
    time: datetime | None = None


class _LeaseMeta(Wire):
    annotations: dict[str, str] = {}
    managed_fields: tuple[_Write, ...] = ()


class _LeaseSpec(Wire):
    holder_identity: str = ""
    lease_duration_seconds: int = 0
    renew_time: datetime | None = None


class _Lease(Wire):
    metadata: _LeaseMeta
    spec: _LeaseSpec = msgspec.field(default_factory=_LeaseSpec)


async def read_heartbeats(api: Api) -> dict[str, Heartbeat]:
    """By the name of the GangScheduler. What cannot be asked is left out, and so is unknown."""
    with suppress(*TRANSPORT_ERRORS, msgspec.DecodeError):
        return await _read_all(api)
    return {}


class HeartbeatPoller:
    """A watch would report every renewal, and never the one that fails to come."""

    def __init__(self, api: Api, first: dict[str, Heartbeat], changed: asyncio.Event) -> None:
        self._api, self.latest, self._changed = api, first, changed

    async def run(self) -> None:
        while True:
            await asyncio.sleep(_POLL_EVERY)
            with suppress(Exception):  # The watches tell of an outage or a failed login.
                if (found := await _read_all(self._api)) != self.latest:
                    self.latest = found
                    self._changed.set()


async def _read_all(api: Api) -> dict[str, Heartbeat]:
    if not (reply := await api.send("GET", PATH)).ok:
        return {}
    listed = msgspec.json.decode(reply.body, type=_Schedulers).items[:_MOST_SCHEDULERS]
    leases = {each.metadata.name: each.status.lease for each in listed if each.status and each.status.lease}
    return dict(zip(leases, await asyncio.gather(*(_read(api, each) for each in leases.values())), strict=True))


async def _read(api: Api, name: _Name) -> Heartbeat:
    path = f"/apis/coordination.k8s.io/v1/namespaces/{quote(name.namespace, '')}/leases/{quote(name.name, '')}"
    timeout = aiohttp.ClientTimeout(total=api.request_timeout or 10)
    async with api.session.get(api.server + path, timeout=timeout) as response:
        status, body, date = response.status, await response.read(), response.headers.get("Date")
    if status != 200:
        what = f"the Lease {name.name} in namespace {name.namespace}"
        causes = {403: f"you may not get {what}", 404: f"{what} does not exist"}
        return Heartbeat("Unseen", cause=causes.get(status, f"the API server answered {status} for {what}"))
    lease, now = msgspec.json.decode(body, type=_Lease), time.time()
    with suppress(ValueError):
        now = parsedate_to_datetime(date or "").timestamp()
    written = [each.time for each in lease.metadata.managed_fields] or [lease.spec.renew_time]
    renewed, holder = max((each.timestamp() for each in written if each), default=0), lease.spec.holder_identity
    if not holder or now - renewed > lease.spec.lease_duration_seconds + _SLACK:
        return Heartbeat("Lapsed", last_seen=renewed or None)
    return Heartbeat("Renewed" if lease.metadata.annotations.get(PUBLISHER) == holder else "Foreign")
